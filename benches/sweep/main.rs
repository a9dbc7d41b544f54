//! `make bench`: the release binary on a real API server, beside the floor and the baseline script.
//!
//! `cargo bench --bench sweep [-- CASE...]`
//!
//! | variable | effect |
//! | --- | --- |
//! | `BENCH_RUNS` | Repeats of each measurement. The default is 3. |
//! | `BASELINE_SCRIPT` | The shell script to compare with. |
//! | `KUEUE_BIN`, `KUEUE_CRDS` | The real Kueue, for the cases `job` and `handover`. |
//! | `SWEEP_*` | Passed on to the binary. |
//!
//! Every contender goes through RBAC, API Priority and Fairness and the audit log, which also
//! counts its requests. Peak memory comes from GNU time.

#[path = "../../tests/support/mod.rs"]
mod support;

mod cases;
mod contenders;
mod figures;
mod fill;
mod leftovers;
mod plans;
mod relay;
mod restore;

use std::process::ExitCode;

/// The name, whether it runs without being named, and the case.
const CASES: &[(&str, bool, fn())] = &[
    ("530", true, cases::small),
    ("5030", true, cases::medium),
    ("50000", true, cases::large),
    ("crowded", true, cases::crowded),
    ("nothing", true, cases::nothing_to_do),
    ("leftovers", true, leftovers::case),
    ("draft", true, leftovers::draft),
    ("labelled", true, plans::labelled),
    ("large-neighbours", true, plans::large_neighbours),
    ("large-orphans", true, plans::large_orphans),
    ("phases", true, plans::phases),
    ("chain", true, plans::chain),
    ("guards", true, plans::guards),
    ("job", true, cases::running_job),
    ("restore", true, restore::case),
    ("handover", true, cases::handover),
    ("concurrency", false, cases::concurrency),
    ("limit", false, cases::past_the_limit),
    ("both-limits", false, plans::both_limits),
];

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let named: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    let names = Vec::from_iter(CASES.iter().map(|(name, ..)| *name));
    if let Some(unknown) = named.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("There is no case {unknown:?}. The cases: {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    if cfg!(debug_assertions) {
        println!("This is a debug build, so its figures mean little.");
    }
    let cores = std::thread::available_parallelism().unwrap();
    println!("Medians of {} runs, on {cores} cores that the API server shares.", figures::runs());
    for &(name, by_default, case) in CASES {
        if named.iter().any(|wanted| wanted == name) || (named.is_empty() && by_default) {
            print!("\n[{name}] ");
            case();
        }
    }
    ExitCode::SUCCESS
}

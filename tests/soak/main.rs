//! `make soak`: random clusters under random faults, judged by an oracle written from the manual.
//!
//! `SOAK_SEEDS` is a range such as `0..200`, which is the default, or one seed. A seed fixes the
//! cluster, the settings and the disturbance. Which request meets which fault also depends on
//! timing, so a failure may take a few tries to repeat.

#[path = "../support/mod.rs"]
mod support;

mod check_end;
mod check_run;
mod faults;
mod figures;
mod fill;
mod oracle;
mod random;
mod random_pools;
mod random_references;
mod scenario;
mod trial;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Instant;

use figures::Figures;
use support::{Cluster, Crds};
use trial::Trial;

fn main() -> ExitCode {
    let wanted = std::env::var("SOAK_SEEDS").ok().filter(|seeds| !seeds.is_empty());
    let Some(seeds) = parse_seeds(wanted.as_deref().unwrap_or("0..200")) else {
        eprintln!("SOAK_SEEDS must be one seed, or a range such as 0..200 that is not empty");
        return ExitCode::from(2);
    };
    let (started, figures) = (Instant::now(), Figures::default());
    let cluster = Cluster::dedicated(Crds::Default);
    // The harness has only so many accounts, so all seeds share these two.
    let users = [cluster.user(&[]), cluster.user(&[])];
    let mut failed = Vec::new();
    for seed in seeds {
        let (began, scenario) = (Instant::now(), random::scenario(seed));
        let mut trial = Trial::new(&cluster, &users, &scenario, &figures);
        // A check that fails panics, and has printed why by the time it is caught.
        let passed = catch_unwind(AssertUnwindSafe(|| trial.run())).is_ok();
        let result = if passed { "ok" } else { "FAILED" };
        println!("seed {seed}: {result} in {:.1?} ({})", began.elapsed(), scenario.headline());
        if !passed {
            println!("{scenario}");
            for (n, run) in trial.runs.iter().enumerate() {
                println!("=== run {} of seed {seed}: {run}", n + 1);
            }
            failed.push(seed);
        }
    }
    println!("\n{figures}{:>7.0} seconds", started.elapsed().as_secs_f64());
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    println!("These seeds failed: {failed:?}. Repeat one: make soak SOAK_SEEDS={}", failed[0]);
    ExitCode::FAILURE
}

fn parse_seeds(text: &str) -> Option<Range<u64>> {
    let seeds = match text.split_once("..") {
        Some((start, end)) => start.parse().ok()?..end.parse().ok()?,
        None => text.parse().ok().and_then(|seed: u64| Some(seed..seed.checked_add(1)?))?,
    };
    (!seeds.is_empty()).then_some(seeds)
}

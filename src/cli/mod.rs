//! The command: flags, settings and plan in; a report and an exit code out.

mod check;
mod hooks;
mod leftovers;
mod lines;
mod moving;
mod preview;
mod restore;

use std::{io::Write, path::PathBuf, process::ExitCode, rc::Rc};

use clap::{Arg, Command, value_parser};

use crate::{
    cluster::{Budget, Connection},
    commands::{
        sweep,
        sweep::{Metrics, Report, ReportFile},
    },
    config,
    config::{Plan, Settings},
    engine::{Ending, Halt, Signals},
    output,
    output::text,
};

const VALUES: &str = "\
Values:
  An empty value is an unset one. NO_COLOR turns colour off.
  A duration is 90, 90s, 1m30s or 1.5m. A number may be 1_000_000 or 1e+06.
  A size is bytes, or 64Mi, 64MiB, 100M or 1Gi.
  A regex has Rust's syntax, and matches anywhere unless it has ^ and $.";

const EXIT_CODES: &str = "\
Exit codes:
  0      clean, dry-run or not-upgraded
  1      residue: orphans remain
  2      bad setting or plan
  3      failed: the run could not start, could not verify, or could not write its output
  128+n  interrupted by signal n";

/// Runs `upgrade-sweep` with this process's arguments and environment.
///
/// It installs the global log subscriber and signal handlers.
pub fn main() -> ExitCode {
    let flags = match command().try_get_matches() {
        Ok(flags) => flags,
        Err(mistake) if mistake.use_stderr() => mistake.exit(),
        Err(help) => return exit_after_write(help.print(), 0),
    };
    let (mut settings, mistakes) = Settings::read(std::env::vars_os());
    settings.dry_run |= flags.contains_id("dry-run");
    let own_flags = flags.subcommand_matches("move").filter(|own| own.contains_id("plan"));
    if let Some(path) = own_flags.unwrap_or(&flags).get_one::<PathBuf>("plan") {
        (settings.plan, settings.has_plan_flag) = (Some(path.clone()), true);
    }
    let is_dash = |flag| flags.get_one::<String>(flag).is_some_and(|value| value == "-");
    if is_dash("check") || is_dash("dry-run") {
        if settings.has_plan_flag {
            return print(vec![Err("with -, each hook brings its own plan; remove --plan".into())]);
        }
        return match hooks::read(std::io::stdin()) {
            Err(mistake) => print(vec![Err(mistake)]),
            Ok(hooks) if flags.contains_id("check") => print(check::hooks(hooks)),
            Ok(hooks) => block_on(&settings, preview::run(hooks, settings.log_format)),
        };
    }
    if flags.contains_id("check") {
        return print(check::environment(&settings, mistakes));
    }
    match flags.subcommand() {
        Some(("move", flags)) => {
            settings.dry_run |= flags.get_flag("dry-run");
            // `move` checks work as a handover does, whatever the hook's settings are.
            (settings.busy, settings.forward) = Default::default();
            block_on(&settings, moving::run(flags, &settings, mistakes))
        }
        Some(("restore", flags)) => block_on(&settings, restore::run(flags, &settings, mistakes)),
        Some((name, flags)) => {
            block_on(&settings, leftovers::run(name, flags, &settings, mistakes))
        }
        None => {
            if settings.logs_to_stdout {
                output::send_log_to_stdout();
            }
            block_on(&settings, run(&settings, mistakes))
        }
    }
}

/// Starts the log, and runs a command that returns its exit code.
fn block_on(settings: &Settings, command: impl Future<Output = u8>) -> ExitCode {
    output::start_log(settings.log.clone(), settings.log_format);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.expect("the process can start a runtime");
    let code = runtime.block_on(command);
    // A name lookup or a credential plugin may still be blocking a thread.
    runtime.shutdown_background();
    code.into()
}

async fn run(settings: &Settings, mut mistakes: Vec<String>) -> u8 {
    let budget = Rc::new(Budget::start(settings.timeout));
    // Opening a file can block, as on a named pipe, so signals keep their default until then.
    let plan = Plan::load(settings).map_err(|mistake| mistakes.push(mistake.to_string())).ok();
    let file = ReportFile::create(settings).map_err(|mistake| mistakes.push(mistake)).ok();
    let connection = Connection::find();
    let mut signals = Signals::listen();
    // Also for a run that never reaches the cluster, so that the next run replaces its metrics.
    let namespace = connection.as_ref().map_or("", Connection::namespace).to_owned();
    let mut report = match plan.as_ref().filter(|_| mistakes.is_empty()) {
        Some(plan) => sweep::run(connection, settings, plan, &budget, &mut signals).await,
        None => Report::unstarted("", &Ending::Halted(Halt::Invalid(mistakes.join("; ")))),
    };
    if settings.is_post_delete && report.calls_for_retry() {
        report.retry_command = plan.as_ref().map(|plan| settings.retry_command(plan));
    }
    let name = plan.as_ref().map_or("", |plan| &plan.name);
    let metrics = Metrics::new(settings, name, &namespace);
    let publishing = report.publish(settings.log_format, file.flatten(), metrics, &budget);
    signals.listen_during(&budget, publishing).await
}

/// The plan, or an error that lists every mistake in the plan and the settings.
fn collect_mistakes(
    plan: Result<Plan, impl ToString>,
    mut mistakes: Vec<String>,
) -> Result<Plan, String> {
    let plan = plan.map_err(|mistake| mistakes.push(mistake.to_string())).ok();
    plan.filter(|_| mistakes.is_empty()).ok_or_else(|| mistakes.join("; "))
}

fn print(verdicts: Vec<check::Verdict>) -> ExitCode {
    let lines = verdicts.iter().map(|verdict| match verdict {
        Ok(words) => format!("{words}\n"),
        Err(mistake) => format!("invalid: {}\n", text::printable(mistake)),
    });
    let written = std::io::stdout().write_all(lines.collect::<String>().as_bytes());
    exit_after_write(written, if verdicts.iter().all(Result::is_ok) { 0 } else { 2 })
}

fn exit_after_write(written: std::io::Result<()>, code: u8) -> ExitCode {
    let Err(why) = output::unless_unread(written) else { return code.into() };
    _ = writeln!(std::io::stderr(), "failed: {why}");
    3.into()
}

fn command() -> Command {
    let [dry_run, check] = ["dry-run", "check"].map(|name| {
        let flag = Arg::new(name).long(name).value_name("-").num_args(0..=1);
        flag.default_missing_value("").value_parser(["-", ""]).hide_possible_values(true)
    });
    let plan = Arg::new("plan").long("plan").value_name("FILE");
    let plan = plan
        .value_parser(value_parser!(PathBuf))
        .help("The plan, in place of SWEEP_PLAN. With -, read it from standard input");
    Command::new(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommands(leftovers::commands())
        .subcommand_precedence_over_arg(true)
        .arg(dry_run.help(
            "The same as SWEEP_DRY_RUN=true. \
             With -, preview every hook in `helm template`'s output on standard input",
        ))
        .arg(check.help(
            "Check the settings and the plan with no cluster, and list the permissions that they need. \
             It cannot tell whether a cluster serves the plan's resources. \
             With -, check every hook in `helm template`'s output on standard input",
        ))
        .arg(plan.clone())
        .subcommand(moving::command().arg(plan))
        .subcommand(restore::command())
        .after_help(format!("{}\n{VALUES}\n\n{EXIT_CODES}", config::help()))
}

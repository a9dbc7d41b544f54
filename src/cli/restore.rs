//! The command line of `restore`.

use std::rc::Rc;

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::lines::{dns_label, print_lines};
use crate::{
    cluster::{Budget, Connection},
    commands::restore::{Options, Restore, Summary},
    config::Settings,
    engine::{Halt, Signals},
};

const DETAILS: &str = "\
It needs list on the backup, and list, create and update on what it restores, with delete for queues.
SWEEP_TIMEOUT limits it, as it does a run.

Exit codes:
  0      every object is restored or named as left out, or it was a dry run
  1      some are not restored, or a part of the backup is damaged, missing or refused
  2      bad argument or setting, or no such backup
  3      failed: the restore could not start, or could not verify
  128+n  interrupted by signal n";

pub fn command() -> Command {
    let namespace =
        |id: &'static str| Arg::new(id).long(id).value_name("NAMESPACE").value_parser(dns_label);
    let flag = |id: &'static str| Arg::new(id).long(id).action(ArgAction::SetTrue).requires("run");
    let run = Arg::new("run").value_name("RUN").value_parser(dns_label);
    Command::new("restore")
        .about("List the backups, or undo a run from its backup")
        .arg(run.help("The run to undo. Without it, the backups are listed"))
        .arg(
            namespace("namespace")
                .short('n')
                .help("Where the backups are, in place of the context's namespace"),
        )
        .arg(
            namespace("only-namespace")
                .requires("run")
                .help("Restore only this namespace's objects, and the cluster-wide ones"),
        )
        .arg(
            flag("overwrite")
                .help("Apply a saved object over another that has its name and differs"),
        )
        .arg(flag("dry-run").help("Print what would be restored. Only reads"))
        .after_help(DETAILS)
}

pub async fn run(flags: &ArgMatches, settings: &Settings, mistakes: Vec<String>) -> u8 {
    let budget = Rc::new(Budget::start(settings.timeout));
    // Opening a file can block, as on a named pipe, so signals keep their default until then.
    let connection = Connection::find();
    let mut signals = Signals::listen();
    let work = async {
        if !mistakes.is_empty() {
            return Err(Halt::Invalid(mistakes.join("; ")));
        }
        let cluster = connection?.open(settings, budget.clone()).await?;
        let value = |id: &str| flags.get_one::<String>(id).cloned();
        let options = Options {
            namespace: value("namespace").unwrap_or(cluster.own_namespace().to_owned()),
            only_namespace: value("only-namespace"),
            overwrite: flags.get_flag("overwrite"),
            dry_run: settings.dry_run || flags.get_flag("dry-run"),
        };
        let restore = Restore { cluster: &cluster, settings, budget: &budget, options: &options };
        match value("run") {
            Some(run) => restore.undo(&run).await,
            None => restore.list().await,
        }
    };
    let summary = signals.unless_signalled(&budget, work).await;
    let summary = summary.unwrap_or_else(|ending| Summary::of_ending(&ending));
    signals
        .listen_during(
            &budget,
            print_lines(&summary.lines, summary.exit_code, settings.log_format, &budget),
        )
        .await
}

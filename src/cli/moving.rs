//! The command line of `move`.

use std::rc::Rc;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::lines::{dns_label, print_lines};
use crate::{
    cluster::{Budget, Catalog, Connection},
    commands::move_work,
    config::{Plan, Settings},
    engine::{Context, Halt, Signals, Warnings},
    kueue::{self, Target},
};

const DETAILS: &str = "\
The work's LocalQueue must have been forwarded. A Deployment's move stops if a new Pod is not ready
within SWEEP_DRAIN_TIMEOUT.

It needs the reads of a dry run, and patch on Workloads or create on pods/eviction.

Exit codes:
  0      Kueue has admitted the work in its new queue, or it was a list or a dry run
  1      the work was not moved
  2      bad argument or setting, or no such work
  3      failed: the command could not start, or could not verify
  128+n  interrupted by signal n";

pub fn command() -> Command {
    let work = Arg::new("work").value_name("KIND/NAME").value_parser(value_parser!(Target));
    let namespace = Arg::new("namespace").long("namespace").short('n').value_name("NAMESPACE");
    let dry_run = Arg::new("dry-run").long("dry-run").action(ArgAction::SetTrue);
    Command::new("move")
        .about("List the work that is still in old queues, or move one piece of it")
        .arg(work.help("The work to move, such as deployment/web. Without it, the command only lists"))
        .arg(namespace.value_parser(dns_label).help("Where the work is. By default a move looks in the context's namespace, and a list in all"))
        .arg(dry_run.help("Say whether the work can be moved, and what that does to its Pods. Only reads"))
        .after_help(DETAILS)
}

pub async fn run(flags: &ArgMatches, settings: &Settings, mistakes: Vec<String>) -> u8 {
    let budget = Rc::new(Budget::start(settings.timeout));
    // Opening a file can block, as on a named pipe, so signals keep their default until then.
    let (plan, connection) =
        (super::collect_mistakes(Plan::load(settings), mistakes), Connection::find());
    let mut signals = Signals::listen();
    let connecting = async {
        let (plan, cluster) =
            (plan.map_err(Halt::Invalid)?, connection?.open(settings, budget.clone()).await?);
        Ok((Catalog::discover(&plan, &cluster, &kueue::KINDS).await?, plan, cluster))
    };
    let answer = match signals.unless_signalled(&budget, connecting).await {
        Ok((catalog, plan, cluster)) => {
            let context = Context {
                settings,
                plan: &plan,
                budget: &budget,
                warnings: &Warnings::default(),
                cluster: &cluster,
                catalog: &catalog,
            };
            let target = flags.get_one::<Target>("work").cloned();
            let namespace = flags.get_one::<String>("namespace").map(String::as_str);
            let namespace = namespace.or(target.is_some().then(|| cluster.own_namespace()));
            move_work::run(context, &mut signals, target, namespace).await
        }
        Err(ending) => ending.into(),
    };
    signals
        .listen_during(
            &budget,
            print_lines(&answer.lines, answer.exit_code, settings.log_format, &budget),
        )
        .await
}

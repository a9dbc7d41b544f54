//! The command lines of `snapshot` and `leftovers`.

use std::{path::PathBuf, rc::Rc};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::lines::dns_label;
use crate::{
    cluster::{Budget, Connection},
    commands::{
        leftovers,
        leftovers::{IgnoredByFlag, Options, Release, SnapshotFile},
        snapshot,
    },
    config::Settings,
    engine::{Ending, Halt},
    model::is_dns_name,
    output::log_outlet,
};

const EVENTS: [&str; 8] = [
    "post-delete",
    "pre-delete",
    "post-upgrade",
    "pre-upgrade",
    "post-install",
    "pre-install",
    "post-rollback",
    "pre-rollback",
];

const DETAILS: &str = "\
It first waits up to SWEEP_DRAIN_TIMEOUT for what is Terminating or has just lost its owner.
For nodes and namespaces, --ignore also skips the keys that match, and unschedulable stands for a cordon.

Exit codes:
  0  nothing is left
  1  there are leftovers
  2  bad setting or snapshot
  3  the cluster or one of its kinds could not be read; the draft has the rest, not checked for what is in use";

pub fn commands() -> [Command; 2] {
    let file = Arg::new("SNAPSHOT").required(true).value_parser(value_parser!(PathBuf));
    let flag = |name: &'static str, value| Arg::new(name).long(name).value_name(value);
    let release = flag("release", "NAME").requires("namespace").value_parser(release_name);
    let namespace =
        flag("namespace", "NAMESPACE").short('n').requires("release").value_parser(dns_label);
    let hook = flag("hook", "EVENT").requires("release").value_parser(EVENTS);
    let ignore = flag("ignore", "RESOURCE[/REGEX]")
        .action(ArgAction::Append)
        .value_parser(value_parser!(IgnoredByFlag));
    [
        Command::new("snapshot").about("Print the name of every object in the cluster, as JSON"),
        Command::new("leftovers")
            .about("Print a plan that removes what the cluster has and a snapshot lacks")
            .arg(file.help("A file from `upgrade-sweep snapshot`"))
            .arg(release.help(
                "The Helm release that left them. \
                 The output is then values for its chart, which fit every cluster",
            ))
            .arg(namespace.help("The release's namespace"))
            .arg(hook.help("When the hook runs [default: post-delete]"))
            .arg(ignore.help("Skip a resource, or the names that match. May be repeated"))
            .after_help(DETAILS),
    ]
}

fn release_name(text: &str) -> Result<String, &'static str> {
    let is_valid = text.len() <= 53 && is_dns_name(text);
    is_valid
        .then(|| text.to_owned())
        .ok_or("it takes up to 53 lower-case letters, digits, dashes and dots")
}

fn release(flags: &ArgMatches) -> Option<Release> {
    let text = |flag| flags.get_one::<String>(flag).cloned();
    let (name, namespace) = text("release").zip(text("namespace"))?;
    if name == namespace {
        tracing::warn!(
            "the release and its namespace are both {name}, so the draft takes it for the release's name wherever it is part of a name or a label; use two names"
        );
    }
    Some(Release { name, namespace, hook: text("hook").unwrap_or(EVENTS[0].to_owned()) })
}

pub async fn run(name: &str, flags: &ArgMatches, settings: &Settings, mistakes: Vec<String>) -> u8 {
    let budget = Rc::new(Budget::start(settings.timeout));
    let command = async {
        if !mistakes.is_empty() {
            return Err(Halt::Invalid(mistakes.join("; ")));
        }
        let options = (name == "leftovers").then(|| options(flags)).transpose()?;
        let cluster = Connection::find()?.open(settings, budget.clone()).await?;
        match options {
            Some(options) => leftovers::run(&cluster, settings, &budget, options).await,
            None => snapshot::run(&cluster, settings).await,
        }
    };
    let code = command.await.unwrap_or_else(|halt| {
        let ending = Ending::Halted(halt);
        tracing::error!("{}", ending.words());
        ending.exit_code(true)
    });
    _ = log_outlet().drain(|| budget.end_of_run()).await;
    code
}

fn options(flags: &ArgMatches) -> Result<Options, Halt> {
    let path = flags.get_one::<PathBuf>("SNAPSHOT").expect("the argument is required");
    let snapshot = SnapshotFile::read(path)
        .map_err(|why| Halt::Invalid(format!("{}: {why}", path.display())))?;
    let ignored = flags.get_many("ignore").into_iter().flatten().cloned().collect();
    Ok(Options { snapshot, release: release(flags), ignored })
}

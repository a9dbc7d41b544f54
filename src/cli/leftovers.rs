//! The command lines of `snapshot` and `leftovers`.

use std::{io::Write, path::PathBuf, rc::Rc};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::lines::dns_label;
use crate::{
    budget::Budget,
    config::Settings,
    connection::Connection,
    halt::Halt,
    leftovers::{self, Ignored, IgnoredByFlag, Release, Search, SnapshotFile},
    model::is_dns_name,
    terminal::STDERR,
    text,
};

/// The draft has them all. The log is for a CI that shows nothing else.
const MOST_LOGGED: usize = 50;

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

const EXIT_CODES: &str = "\
Exit codes:
  0  nothing is left
  1  there are leftovers
  2  bad setting or snapshot
  3  the cluster or one of its kinds could not be read";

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
.arg(release.help("The Helm release that left them. The output is then values for its chart, which fit every cluster"))
.arg(namespace.help("The release's namespace"))
.arg(hook.help("When the hook runs [default: post-delete]"))
.arg(ignore.help("Pass over a resource, or the names that match. May be repeated"))
            .after_help(EXIT_CODES),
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
    let result = match name {
        _ if !mistakes.is_empty() => Err(Halt::Invalid(mistakes.join("; "))),
        "snapshot" => snapshot(settings, &budget).await,
        _ => find(flags, settings, &budget).await,
    };
    let code = result.unwrap_or_else(|halt| {
        let (word, code) =
            if matches!(halt, Halt::Invalid(_)) { ("invalid", 2) } else { ("failed", 3) };
        tracing::error!("{word}: {halt}");
        code
    });
    _ = STDERR.drain(|| budget.end_of_run()).await;
    code
}

async fn snapshot(settings: &Settings, budget: &Rc<Budget>) -> Result<u8, Halt> {
    let cluster = Connection::find()?.open(settings, budget.clone()).await?;
    let snapshot = SnapshotFile::take(&cluster, settings.concurrency).await?;
    print(&snapshot.to_json())?;
    snapshot.unread.values().for_each(|why| tracing::error!("{why}"));
    Ok(if snapshot.unread.is_empty() { 0 } else { 3 })
}

async fn find(flags: &ArgMatches, settings: &Settings, budget: &Rc<Budget>) -> Result<u8, Halt> {
    let path = flags.get_one::<PathBuf>("SNAPSHOT").expect("the argument is required");
    let snapshot = SnapshotFile::read(path).map_err(Halt::Invalid)?;
    let cluster = Connection::find()?.open(settings, budget.clone()).await?;
    let ignored = &Ignored::new(flags.get_many("ignore").into_iter().flatten().cloned().collect());
    let release = release(flags);
    let search = Search {
        cluster: &cluster,
        concurrency: settings.concurrency,
        snapshot: &snapshot,
        ignored,
        release: release.as_ref(),
    };
    let mut findings = search.run(budget.end_of_wait(settings.drain_timeout)).await?;
    leftovers::rehearse(&mut findings, ignored, &cluster, budget).await;
    print(&leftovers::draft(&findings, release.as_ref(), ignored))?;

    findings.leftovers().take(MOST_LOGGED).for_each(|leftover| tracing::warn!("left: {leftover}"));
    findings.unread.values().for_each(|why| tracing::error!("{why}"));
    let count = findings.leftovers().count();
    let verdict = text::count(count, "leftover");
    if findings.unread.is_empty() {
        tracing::info!("{verdict}");
        return Ok(u8::from(count > 0));
    }
    tracing::error!("failed: {verdict} in the kinds that could be compared");
    Ok(3)
}

/// The output is the result, so a full disk is a failure.
fn print(output: &str) -> Result<(), Halt> {
    let mut stdout = std::io::stdout();
    let written = stdout.write_all(output.as_bytes()).and_then(|()| stdout.flush());
    written.map_err(|error| Halt::CannotStart(format!("could not write the output: {error}")))
}

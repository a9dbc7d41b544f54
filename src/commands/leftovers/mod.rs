//! The command `leftovers`: finds what is new since a snapshot, and drafts a plan that removes it.
//! It only reads.

mod draft;
mod findings;
mod ignored;
mod marks;
mod order;
mod ownership;
mod rehearsal;
mod release;
mod scan;
mod search;
mod selection;
mod snapshot_file;
mod yaml;

use self::{draft::draft, ignored::Ignored, rehearsal::rehearse, search::Search};
pub use self::{ignored::IgnoredByFlag, release::Release, snapshot_file::SnapshotFile};
use crate::{
    cluster::{Budget, Cluster},
    config::Settings,
    engine::Halt,
    output::{self, text},
};

/// The draft lists all leftovers. The log lists some, for a CI job that shows only stderr.
const MOST_LOGGED: usize = 50;

pub struct Options {
    pub snapshot: SnapshotFile,
    pub release: Option<Release>,
    pub ignored: Vec<IgnoredByFlag>,
}

/// Returns the exit code.
pub async fn run(
    cluster: &Cluster,
    settings: &Settings,
    budget: &Budget,
    options: Options,
) -> Result<u8, Halt> {
    let (snapshot, release, ignored) =
        (&options.snapshot, options.release.as_ref(), &Ignored::new(options.ignored));
    let search = Search { cluster, concurrency: settings.concurrency, snapshot, ignored, release };
    let mut findings = search.run(budget.end_of_wait(settings.drain_timeout)).await?;
    rehearse(&mut findings, ignored, cluster, budget).await;
    output::print_whole(&draft(&findings, release, ignored))?;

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

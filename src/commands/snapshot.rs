//! The command `snapshot`: prints the name of every object, for `leftovers` to compare with later.

use super::leftovers::SnapshotFile;
use crate::{cluster::Cluster, config::Settings, engine::Halt, output};

/// Returns the exit code.
pub async fn run(cluster: &Cluster, settings: &Settings) -> Result<u8, Halt> {
    let snapshot = SnapshotFile::take(cluster, settings.concurrency).await?;
    output::print_whole(&snapshot.to_json())?;
    snapshot.unread.values().for_each(|why| tracing::error!("{why}"));
    Ok(if snapshot.unread.is_empty() { 0 } else { 3 })
}

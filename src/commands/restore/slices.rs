//! Processes a large backup one slice at a time, so that memory does not grow with the backup's
//! size.

use std::collections::BTreeMap;

use super::{
    entry::{Entry, Status},
    saved::MOST_LOADED_BYTES,
};
use crate::{
    backup::{SavedCopy, stored::StoredBackup},
    cluster::{Cluster, Error},
};

/// Splits the entries of one kind into slices whose objects fit into memory together.
pub fn of(entries: &mut [Entry]) -> Vec<&mut [Entry]> {
    let mut bytes = 0;
    let fits = |last: &Entry, _: &Entry| {
        bytes += last.saved.bytes;
        let fits = bytes < MOST_LOADED_BYTES;
        bytes *= usize::from(fits);
        fits
    };
    entries.chunk_by_mut(fits).collect()
}

/// Reads the objects that are not in memory. An entry whose part is no longer there has failed.
pub async fn load(
    cluster: &Cluster,
    backup: &StoredBackup,
    entries: &mut [Entry],
) -> Result<(), Error> {
    let mut wanted = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (place, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.saved.json.is_none())
    {
        let (part, index) = entry.saved.source;
        wanted.entry(part).or_default().insert(index, place);
    }
    let names = if wanted.is_empty() { Vec::new() } else { backup.usable_parts().0 };
    for (part, places) in wanted {
        let add = |index, copy: SavedCopy| {
            entries[places[&index]].saved.load(copy.object);
            Ok(places.keys().next_back() != Some(&index))
        };
        if let Err(why) =
            backup.read(cluster, names[part], |index| places.contains_key(&index), add).await?
        {
            for &place in places.values() {
                entries[place].status = Status::Failed(why.clone());
            }
        }
    }
    Ok(())
}

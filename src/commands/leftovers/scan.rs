//! Reads every object of every kind that can be listed and deleted.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, stream};

use super::marks::Marked;
use crate::{
    cluster::{Cluster, Error, Query},
    model::{Metadata, Resource, ResourceName},
};

/// A dead webhook or APIService is a common leftover, and must not use up all of the time.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// In place of a plural, for a group whose kinds are not all known.
pub const ANY_KIND: &str = "*";

pub struct Scan<T> {
    pub kinds: Vec<(Resource, T)>,
    /// What could not be read, and why.
    pub unread: BTreeMap<ResourceName, String>,
}

/// Folds the objects of each kind into a `T`. Only Nodes and Namespaces come with their marks.
pub async fn scan<T: Default>(
    cluster: &Cluster,
    concurrency: usize,
    add: impl Fn(&mut T, &Resource, Metadata, Option<Marked>),
) -> Result<Scan<T>, Error> {
    let (resources, failed_groups) = cluster.discover_deletable(PATIENCE).await?;
    let read = async |resource: Resource| {
        // Taints are not in the metadata.
        let metadata_only = !resource.name.is("nodes", "");
        let query = Query { metadata_only, patience: Some(PATIENCE), ..Query::all(&resource) };
        let folded = cluster.fold(query, |folded, json| {
            let unreadable = |error| Error::unreadable(&resource, error);
            let metadata = Metadata::of(json).map_err(unreadable)?;
            let marked = Marked::of(&resource, &metadata, json).map_err(unreadable)?;
            add(folded, &resource, metadata, marked);
            Ok::<_, Error>(())
        });
        let folded = folded.await;
        (resource, folded)
    };
    let reads: Vec<_> =
        stream::iter(resources).map(read).buffer_unordered(concurrency).collect().await;

    let mut scan = Scan { kinds: Vec::new(), unread: BTreeMap::new() };
    for (group, error) in failed_groups {
        scan.unread.insert(ResourceName::new(ANY_KIND, &group), error.to_string());
    }
    for (resource, folded) in reads {
        match folded {
            Ok(folded) => scan.kinds.push((resource, folded)),
            Err(error) => _ = scan.unread.insert(resource.name, error.to_string()),
        }
    }
    Ok(scan)
}

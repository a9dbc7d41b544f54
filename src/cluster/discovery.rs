//! Finds the version in which each resource is served.
//!
//! Only the wanted groups are asked, so a broken aggregated API elsewhere does no harm.

use std::{collections::BTreeSet, time::Duration};

use futures::future::{join_all, try_join_all};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use serde::Deserialize;
use tokio::time::Instant;

use super::{Cause, Cluster, Error, send::Request, version_path};
use crate::{
    budget::Backoff,
    model::{Resource, ResourceName},
};

/// After a CRD is deleted, its paths answer 404 for a moment before discovery stops listing them.
pub(super) const DISCOVERY_LAG: Duration = Duration::from_secs(3);

pub struct Served {
    /// Every group, with "" for the core one.
    pub groups: Vec<String>,
    /// The resources of the wanted groups, the preferred version first.
    pub resources: Vec<Resource>,
}

impl Served {
    pub fn find(&self, name: &ResourceName) -> Option<&Resource> {
        self.resources.iter().find(|resource| resource.name == *name)
    }
}

/// k8s-openapi reads any JSON object as an empty list, which would look like nothing to do.
#[derive(Deserialize)]
struct GroupList {
    #[serde(rename = "kind")]
    _kind: String,
    #[serde(flatten)]
    list: APIGroupList,
}

impl Cluster {
    /// A wanted resource is left out only if a server that is ready does not serve it.
    pub async fn discover(&self, wanted: &[ResourceName]) -> Result<Served, Error> {
        let ask = async || {
            let (mut backoff, until) = (Backoff::default(), self.budget.end_of_wait(DISCOVERY_LAG));
            loop {
                match self.discover_once(wanted).await {
                    Err(error) if error.cause == Cause::NotServed && Instant::now() < until => {}
                    served => return served,
                }
                backoff.pause(Duration::ZERO, until).await;
            }
        };
        let lacks_any = |served: &Served| wanted.iter().any(|name| served.find(name).is_none());
        self.settled("discover the plan's resources", ask, lacks_any).await
    }

    /// The resources of every group that answers promptly, to suggest what a plan may have meant.
    pub async fn discover_all(&self) -> Vec<Resource> {
        let (groups, until) =
            (self.groups().await.unwrap_or_default(), self.budget.end_of_wait(DISCOVERY_LAG));
        let searches = groups.iter().map(|(group, versions)| {
            // No resource has this name, so every version is searched.
            tokio::time::timeout_at(until, self.search_group(group, versions, [""].into()))
        });
        join_all(searches).await.into_iter().flatten().flatten().flatten().collect()
    }

    async fn discover_once(&self, wanted: &[ResourceName]) -> Result<Served, Error> {
        let groups = self.groups().await?;
        let searches = groups.iter().map(|(group, versions)| {
            let in_group = wanted.iter().filter(|name| name.group == *group);
            self.search_group(group, versions, in_group.map(|name| name.plural.as_str()).collect())
        });
        let resources = try_join_all(searches).await?.concat();
        Ok(Served { groups: groups.into_iter().map(|(group, _)| group).collect(), resources })
    }

    /// Each group with its versions, the preferred one first.
    async fn groups(&self) -> Result<Vec<(String, Vec<String>)>, Error> {
        let request = Request::get("list the API groups".to_owned(), "/apis")?;
        let listed = self.settled(
            &request.what,
            async || self.fetch(&request).await,
            |root: &GroupList| root.list.groups.is_empty(),
        );
        let listed = listed.await?.list.groups;
        if listed.is_empty() {
            return Err(Error::malformed(&request.what, "no groups"));
        }
        let mut groups = vec![(String::new(), vec!["v1".to_owned()])];
        for group in listed {
            let versions = group.preferred_version.into_iter().chain(group.versions);
            groups.push((group.name, versions.map(|version| version.version).collect()));
        }
        Ok(groups)
    }

    /// A kind may be served in an older version than the rest of its group.
    async fn search_group(
        &self,
        group: &str,
        versions: &[String],
        mut missing: BTreeSet<&str>,
    ) -> Result<Vec<Resource>, Error> {
        let (mut resources, mut asked) = (Vec::new(), BTreeSet::new());
        for version in versions.iter().filter(|version| asked.insert(*version)) {
            if missing.is_empty() {
                break;
            }
            let path = version_path(group, version);
            let list: APIResourceList =
                self.fetch(&Request::get(format!("discover {path}"), &path)?).await?;
            for served in list.resources.into_iter().filter(|served| !served.name.contains('/')) {
                missing.remove(served.name.as_str());
                resources.push(Resource {
                    name: ResourceName::new(&served.name, group),
                    version: version.clone(),
                    kind: served.kind,
                    namespaced: served.namespaced,
                });
            }
        }
        Ok(resources)
    }
}

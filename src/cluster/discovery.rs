//! Finds the version in which each resource is served.
//!
//! Only the wanted groups are asked, so a broken aggregated API elsewhere does no harm.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use futures::future::{join_all, try_join_all};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::{Backoff, Budget, Cause, Cluster, Error, RetryWindow, send::Request, version_path};
use crate::model::{Resource, ResourceName};

const DISCOVERY_LAG: Duration = Duration::from_secs(3);
const CHECK_FOR_DEAD_EVERY: Duration = Duration::from_millis(500);
/// Only this form of discovery tells that a version is a dead APIService. It needs Kubernetes 1.27.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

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

/// What to do if the versions that answer lack a resource, and another version is a dead
/// APIService.
#[derive(Clone, Copy, PartialEq)]
enum DeadVersion {
    /// Wait for the dead version, which may have the resource.
    Await,
    Ignore,
}

/// After a CRD is deleted, its paths answer 404 for a moment before discovery stops listing them.
#[derive(Default)]
pub(super) struct DiscoveryLag {
    /// Counted from the first 404, so that an outage before it does not use up the time.
    ends: Option<Instant>,
    backoff: Backoff,
}

impl DiscoveryLag {
    /// Call it after a 404. Pauses and returns true while the request is worth repeating.
    pub async fn wait(&mut self, budget: &Budget) -> bool {
        let ends = *self.ends.get_or_insert_with(|| budget.end_of_wait(DISCOVERY_LAG));
        let has_time = Instant::now() < ends;
        self.backoff.pause(Duration::ZERO, ends).await;
        has_time
    }
}

impl Cluster {
    /// A wanted resource is left out only if a server that is ready does not serve it.
    pub async fn discover(&self, wanted: &[ResourceName]) -> Result<Served, Error> {
        self.discover_settled(wanted, DeadVersion::Await).await
    }

    /// Call it when a resource's version answers 404. A dead APIService is ignored, since it did
    /// not serve the resource before either.
    pub(super) async fn still_serves(&self, name: &ResourceName) -> Result<bool, Error> {
        let served = self.discover_settled(std::slice::from_ref(name), DeadVersion::Ignore).await?;
        Ok(served.find(name).is_some())
    }

    async fn discover_settled(
        &self,
        wanted: &[ResourceName],
        dead: DeadVersion,
    ) -> Result<Served, Error> {
        let ask = async || {
            let mut lag = DiscoveryLag::default();
            loop {
                match self.discover_once(wanted, dead).await {
                    Err(error)
                        if error.cause == Cause::NotServed && lag.wait(&self.budget).await => {}
                    served => return served,
                }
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
            tokio::time::timeout_at(
                until,
                self.search_group(group, versions, [""].into(), DeadVersion::Ignore),
            )
        });
        join_all(searches).await.into_iter().flatten().flatten().flatten().collect()
    }

    /// Every resource that can be listed and deleted, at the preferred version that has it, and
    /// each group of which a version keeps failing.
    pub async fn discover_deletable(
        &self,
        patience: Duration,
    ) -> Result<(Vec<Resource>, Vec<(String, Error)>), Error> {
        // Any group may be missing from the answer of a server that is not ready.
        let groups =
            self.settled("list the API groups", async || self.groups().await, |_| true).await?;
        let reads = groups.iter().flat_map(|(group, versions)| {
            versions.iter().map(move |version| async move {
                let window = self.budget.retry_window(patience);
                (group, self.resources_at(group, version, Some(window)).await)
            })
        });
        let (mut resources, mut names, mut failures) = (Vec::new(), BTreeSet::new(), Vec::new());
        for (group, listed) in join_all(reads).await {
            let listed = match listed {
                Ok(listed) => listed,
                // Its last CRD has just been deleted.
                Err(error) if error.cause == Cause::NotServed => continue,
                Err(error) => {
                    failures.push((group.clone(), error));
                    continue;
                }
            };
            for (served, resource) in listed {
                let has = |verb| served.verbs.iter().any(|own| own == verb);
                if has("list") && has("delete") && names.insert((group, served.name.clone())) {
                    resources.push(resource);
                }
            }
        }
        Ok((resources, failures))
    }

    async fn discover_once(
        &self,
        wanted: &[ResourceName],
        dead: DeadVersion,
    ) -> Result<Served, Error> {
        let groups = self.groups().await?;
        let searches = groups.iter().map(|(group, versions)| {
            let in_group = wanted.iter().filter(|name| name.group == *group);
            self.search_group(
                group,
                versions,
                in_group.map(|name| name.plural.as_str()).collect(),
                dead,
            )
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
            let (versions, mut seen) = (versions.map(|version| version.version), BTreeSet::new());
            groups.push((
                group.name,
                versions.filter(|version| seen.insert(version.clone())).collect(),
            ));
        }
        Ok(groups)
    }

    /// A kind may be served in an older version than the rest of its group. A version that is a
    /// dead APIService comes last, since the same group may have CRDs at another.
    async fn search_group(
        &self,
        group: &str,
        versions: &[String],
        mut missing: BTreeSet<&str>,
        dead: DeadVersion,
    ) -> Result<Vec<Resource>, Error> {
        let mut queue: VecDeque<_> = versions.iter().map(|version| (version, true)).collect();
        let mut resources = Vec::new();
        while !missing.is_empty()
            && let Some((version, can_be_put_off)) = queue.pop_front()
        {
            let listed = tokio::select! {
                listed = self.resources_at(group, version, None) => listed?,
                () = self.until_dead(group, version), if can_be_put_off => {
                    queue.extend((dead == DeadVersion::Await).then_some((version, false)));
                    continue;
                }
            };
            for (served, resource) in listed {
                missing.remove(served.name.as_str());
                resources.push(resource);
            }
        }
        Ok(resources)
    }

    async fn resources_at(
        &self,
        group: &str,
        version: &str,
        window: Option<RetryWindow>,
    ) -> Result<Vec<(APIResource, Resource)>, Error> {
        let path = version_path(group, version);
        let request = Request { window, ..Request::get(format!("discover {path}"), &path)? };
        let list: APIResourceList = self.fetch(&request).await?;
        Ok(resources_in(group, version, list))
    }

    /// Returns only if the server marks this version as stale. A mere failure must not switch the
    /// run to another version, whose fields may have other names. Polls only while requests are
    /// failing.
    async fn until_dead(&self, group: &str, version: &str) {
        let request = Request::get("list the API groups".to_owned(), "/apis");
        let request = request.expect("a valid request").accepting(AGGREGATED);
        loop {
            let retries = self.retries();
            tokio::time::sleep(CHECK_FOR_DEAD_EVERY).await;
            if self.retries() > retries
                && let Ok(list) = self.fetch::<Value>(&request).await
            {
                let groups = list["items"].as_array().into_iter().flatten();
                let own = groups.filter(|listed| listed["metadata"]["name"] == group);
                let mut versions = own.filter_map(|own| own["versions"].as_array()).flatten();
                if versions.any(|own| own["version"] == version && own["freshness"] == "Stale") {
                    return;
                }
            }
        }
    }
}

/// Each entry that is no subresource, with its resource.
pub(super) fn resources_in(
    group: &str,
    version: &str,
    list: APIResourceList,
) -> Vec<(APIResource, Resource)> {
    let (parts, whole): (Vec<_>, Vec<_>) =
        list.resources.into_iter().partition(|served| served.name.contains('/'));
    let with_resource = |served: APIResource| {
        let resource = Resource {
            name: ResourceName::new(&served.name, group),
            version: version.to_owned(),
            kind: served.kind.clone(),
            namespaced: served.namespaced,
            is_status_data: !parts
                .iter()
                .any(|part| part.name == format!("{}/status", served.name)),
        };
        (served, resource)
    };
    whole.into_iter().map(with_resource).collect()
}

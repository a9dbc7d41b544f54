//! Finds the version in which each resource is served.
//!
//! Only the wanted groups are asked, so a broken aggregated API elsewhere does no harm.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use serde::Deserialize;

use super::{Cluster, Error, send::Request, version_path};
use crate::model::{Resource, ResourceName};

pub struct Served {
    /// Every group, with "" for the core one.
    pub groups: Vec<String>,
    /// Those of the wanted groups, the preferred version first.
    pub resources: Vec<Resource>,
}

impl Served {
    pub fn find(&self, name: &ResourceName) -> Option<&Resource> {
        self.resources.iter().find(|resource| resource.name == *name)
    }
}

/// k8s-openapi reads any JSON object as an empty list, which would look like nothing to do.
#[derive(Deserialize)]
struct Root {
    #[serde(rename = "kind")]
    _kind: String,
    #[serde(flatten)]
    list: APIGroupList,
}

impl Cluster {
    pub async fn discover(&self, wanted: &[ResourceName]) -> Result<Served, Error> {
        let request = Request::get("list the API groups".to_owned(), "/apis")?;
        let root: Root = self.fetch(&request).await?;
        if root.list.groups.is_empty() {
            return Err(Error::malformed(&request.what, "no groups"));
        }
        let mut groups = vec![(String::new(), vec!["v1".to_owned()])];
        for group in root.list.groups {
            let versions = group.preferred_version.into_iter().chain(group.versions);
            groups.push((group.name, versions.map(|version| version.version).collect()));
        }
        let searches = groups.iter().map(|(group, versions)| {
            let in_group = wanted.iter().filter(|name| name.group == *group);
            self.search_group(group, versions, in_group.map(|name| name.plural.as_str()).collect())
        });
        let resources = try_join_all(searches).await?.concat();
        Ok(Served { groups: groups.into_iter().map(|(group, _)| group).collect(), resources })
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

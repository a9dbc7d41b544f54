//! Finds the LocalQueues that CronJobs, Deployments and StatefulSets name for their later work.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    batch::v1::CronJob,
};
use serde_json::Value;

use crate::{
    cluster::{Cluster, Error, Query},
    kueue::objects::{QUEUE_LABEL, WorkOwner},
    model::{Key, Resource},
};

/// By LocalQueue, what names it. No namespace means all.
pub async fn read_templates(
    cluster: &Cluster,
    namespace: Option<&str>,
) -> Result<BTreeMap<Key, Vec<WorkOwner>>, Error> {
    // The labels that count, the strongest first.
    let of_apps = ["/metadata/labels", "/spec/template/metadata/labels"];
    let of_cron_jobs =
        ["/spec/jobTemplate/metadata/labels", "/spec/jobTemplate/spec/template/metadata/labels"];
    let kinds = [
        (Resource::built_in::<CronJob>(), of_cron_jobs),
        (Resource::built_in::<Deployment>(), of_apps),
        (Resource::built_in::<StatefulSet>(), of_apps),
    ];
    let lists = kinds.iter().map(|(resource, places)| {
        cluster.fold(
            Query { namespace, ..Query::all(resource) },
            move |found: &mut Vec<_>, json| {
                if json.contains(QUEUE_LABEL) {
                    let object = serde_json::from_str(json)
                        .map_err(|why| Error::unreadable(resource, why))?;
                    found.extend(named_queue(&resource.kind, &object, places));
                }
                Ok::<_, Error>(())
            },
        )
    });
    let mut templates = BTreeMap::<_, Vec<_>>::new();
    for (queue, owner) in try_join_all(lists).await?.into_iter().flatten() {
        templates.entry(queue).or_default().push(owner);
    }
    Ok(templates)
}

fn named_queue(kind: &str, object: &Value, places: &[&str]) -> Option<(Key, WorkOwner)> {
    let queue = places.iter().find_map(|labels| object.pointer(labels)?[QUEUE_LABEL].as_str())?;
    let metadata = &object["metadata"];
    let owner = WorkOwner { kind: kind.into(), name: metadata["name"].as_str()?.into() };
    Some((Key::new(metadata["namespace"].as_str(), queue), owner))
}

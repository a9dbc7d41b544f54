//! The hand-made Endpoints and EndpointSlices of a Service with no selector. Kubernetes may delete
//! them with the Service, and nothing would recreate them, so they are backed up with it.

use std::{collections::BTreeSet, rc::Rc};

use futures::future::try_join_all;
use k8s_openapi::api::{core::v1::Endpoints, discovery::v1::EndpointSlice};

use super::Context;
use crate::{
    backup::manifest,
    cluster::{Error, Query},
    model::{Detail, Metadata, Record, Resource},
};

const SERVICE_LABEL: &str = "kubernetes.io/service-name";
const NOT_MADE_BY_KUBERNETES: &str = "endpointslice.kubernetes.io/managed-by notin \
    (endpointslice-controller.k8s.io, endpointslicemirroring-controller.k8s.io)";

/// The manifests of the Endpoints and EndpointSlices of any Services among these objects.
pub async fn of(context: Context<'_>, records: &[Rc<Record>]) -> Result<Vec<String>, Error> {
    let has_any = |record: &&Rc<Record>| {
        record.is_orphan() && record.detail.as_deref() == Some(&Detail::NoSelector)
    };
    let services = &BTreeSet::from_iter(records.iter().filter(has_any).map(|service| &service.key));
    let kinds = [
        (Resource::built_in::<Endpoints>(), None),
        (Resource::built_in::<EndpointSlice>(), Some(NOT_MADE_BY_KUBERNETES)),
    ];
    let namespaces = BTreeSet::from_iter(services.iter().map(|key| key.namespace()));
    let lists =
        namespaces.iter().flat_map(|&namespace| kinds.iter().map(move |kind| (namespace, kind)));
    let reads = lists.map(async |(namespace, (resource, labels))| {
        let add = |found: &mut Vec<String>, json: &str| {
            let own = Metadata::of(json)?;
            let service = match labels {
                Some(_) => own.labels.get(SERVICE_LABEL).map(|name| name.as_str().into()),
                None => Some(own.name.clone()),
            };
            if service.is_some_and(|name| services.contains(&own.key().sibling(&name))) {
                found.push(manifest(serde_json::from_str(json)?, resource));
            }
            Ok(())
        };
        let add = |found: &mut _, json: &str| {
            add(found, json).map_err(|why| Error::unreadable(resource, why))
        };
        context
            .cluster
            .fold(Query { namespace, labels: *labels, ..Query::all(resource) }, add)
            .await
    });
    Ok(try_join_all(reads).await?.concat())
}

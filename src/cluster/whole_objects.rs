//! The requests of a restore, which writes whole objects in the version that they were saved in.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::core::params::PostParams;
use serde_json::Value;

use super::{
    Cause, Cluster, Error, RetryWindow, collection, discovery::resources_in, send::Request,
    version_path,
};
use crate::model::{Key, Resource};

/// Who writes, as `managedFields` records it.
pub const RESTORE_MANAGER: &str = "upgrade-sweep-restore";

impl Cluster {
    /// The resource of a manifest's `apiVersion` and `kind`, if it is served.
    pub async fn find_kind(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Resource>, Error> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let path = version_path(group, version);
        let request = Request::get(format!("discover {path}"), &path)?;
        let ask = async || {
            let list = match self.fetch::<APIResourceList>(&request).await {
                Err(error) if error.cause == Cause::NotServed => return Ok(None),
                list => list?,
            };
            let mut resources =
                resources_in(group, version, list).into_iter().map(|(_, resource)| resource);
            Ok(resources.find(|resource| resource.kind == kind))
        };

        self.settled(&request.what, ask, Option::is_none).await
    }

    /// Creates the object or, if it has a `resourceVersion`, replaces that version of it.
    /// Unlike a merge patch, this can write a null. Returns a transient error within seconds.
    pub async fn put(
        &self,
        resource: &Resource,
        key: &Key,
        object: Value,
        window: RetryWindow,
    ) -> Result<(), Error> {
        self.send_whole(resource, key, object, window, false).await
    }

    /// Fails if the server would refuse to create the object once its name is free.
    pub async fn try_create(
        &self,
        resource: &Resource,
        key: &Key,
        object: Value,
        window: RetryWindow,
    ) -> Result<(), Error> {
        match self.send_whole(resource, key, object, window, true).await {
            // The name is looked at last, after validation and admission.
            Err(error) if error.cause == Cause::AlreadyExists => Ok(()),
            answer => answer,
        }
    }

    async fn send_whole(
        &self,
        resource: &Resource,
        key: &Key,
        object: Value,
        window: RetryWindow,
        dry_run: bool,
    ) -> Result<(), Error> {
        let params = PostParams { field_manager: Some(RESTORE_MANAGER.into()), dry_run };

        let (builder, body) = (collection(resource, key.namespace()), object.to_string().into());
        let (verb, built) = match object["metadata"].get("resourceVersion") {
            Some(_) => ("update", builder.replace(&key.name, &params, body)),
            None => ("create", builder.create(&params, body)),
        };
        drop(object);
        let request = Request::new(format!("{verb} {} {key}", resource.kind), built)?;
        self.send_counted(&Request { window: Some(window), ..request }).await.map(drop)
    }
}

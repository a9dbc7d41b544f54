//! Writes. A write to an existing object succeeds only if the object is still as it was read.

use k8s_openapi::api::core::v1::Pod;
use kube::core::{
    params::{DeleteParams, Patch, PatchParams, Preconditions},
    subresource::EvictParams,
};
use serde::Deserialize;
use serde_json::Value;

use super::{Access, Cause, Cluster, Error, RetryWindow, collection, send::Request};
use crate::{
    config::plan::Propagation,
    model::{Key, Resource},
};

/// Asks for a short reply, since the server would otherwise echo each megabyte of a backup.
const REPLY_WITH_METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

#[derive(Debug, PartialEq)]
pub enum Change {
    Delete(Propagation),
    /// A JSON merge patch.
    Patch(Value),
    /// The same as a dry run on the server, which also refuses unknown fields.
    TrialPatch(Value),
}

/// One version of one object.
pub struct Target<'a> {
    pub resource: &'a Resource,
    pub key: &'a Key,
    pub uid: &'a str,
    pub version: &'a str,
}

pub enum Reply {
    Gone,
    /// The object's JSON after the write.
    Remains(String),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    metadata: Lifecycle,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Lifecycle {
    deletion_timestamp: Option<String>,
}

impl Cluster {
    /// Returns a transient error within seconds. The caller should then read and decide again,
    /// and call this with the same window.
    pub async fn write(
        &self,
        object: Target<'_>,
        change: Change,
        window: RetryWindow,
    ) -> Result<Reply, Error> {
        let (resource, namespace) = (object.resource, object.key.namespace());
        let (builder, name) = (collection(resource, namespace), &*object.key.name);
        let (uid, version) = (object.uid.to_string(), object.version.to_string());
        let is_trial = matches!(change, Change::TrialPatch(_));
        let (verb, built) = match change {
            Change::Delete(propagation) => {
                let params = match propagation {
                    Propagation::Background => DeleteParams::background(),
                    Propagation::Foreground => DeleteParams::foreground(),
                    Propagation::Orphan => DeleteParams::orphan(),
                };
                let guard = Preconditions { uid: Some(uid), resource_version: Some(version) };
                ("delete", builder.delete(name, &params.preconditions(guard)))
            }
            Change::Patch(mut patch) | Change::TrialPatch(mut patch) => {
                let params = PatchParams::default();
                let params = if is_trial { params.dry_run().validation_strict() } else { params };
                patch["metadata"]["uid"] = uid.into();
                patch["metadata"]["resourceVersion"] = version.into();
                ("patch", builder.patch(name, &params, &Patch::Merge(patch)))
            }
        };
        let request = Request::new(format!("{verb} {} {}", resource.kind, object.key), built)?;
        let request = Request { window: Some(window), ..request };

        let access = Access { verb, resource: &resource.name, namespace, name: Some(name) };
        let body = match self.send_write(&request, access).await {
            Err(error) if error.cause == Cause::Gone && error.subject.as_deref() == Some(name) => {
                return Ok(Reply::Gone);
            }
            reply => reply?,
        };
        let answer: Answer =
            serde_json::from_slice(&body).map_err(|why| Error::malformed(&request.what, why))?;
        // A finished delete is answered with a Status, or for some kinds with the object as it was.
        if verb == "delete" && answer.metadata.deletion_timestamp.is_none() {
            return Ok(Reply::Gone);
        }
        Ok(Reply::Remains(String::from_utf8_lossy(&body).into_owned()))
    }

    /// `AlreadyExists` can also mean that an earlier attempt succeeded and its reply was lost.
    pub async fn create(
        &self,
        resource: &Resource,
        namespace: &str,
        object: &impl serde::Serialize,
        window: RetryWindow,
    ) -> Result<(), Error> {
        let body = serde_json::to_vec(object).expect("objects have string keys");
        let built = collection(resource, Some(namespace)).create(&Default::default(), body);
        let request = Request::new(format!("create a {} in {namespace}", resource.kind), built)?;
        let request = Request { window: Some(window), ..request }.accepting(REPLY_WITH_METADATA);
        let (resource, namespace) = (&resource.name, Some(namespace));
        let access = Access { verb: "create", resource, namespace, name: None };
        loop {
            match self.send_write(&request, access).await {
                Err(error) if error.cause == Cause::Transient && !window.is_over() => {}
                reply => return reply.map(drop),
            }
        }
    }

    /// Creates an object in the run's own namespace. Its name must be unique to this run, so
    /// that `AlreadyExists` can only mean that the reply to an earlier attempt was lost.
    pub async fn create_own(
        &self,
        resource: &Resource,
        object: &Value,
        window: RetryWindow,
    ) -> Result<(), Error> {
        match self.create(resource, self.own_namespace(), object, window).await {
            Err(error) if error.cause == Cause::AlreadyExists => Ok(()),
            created => created,
        }
    }

    /// Evicts a Pod, unless a PodDisruptionBudget forbids it now. That is a transient error.
    pub async fn evict(&self, pod: &Key, uid: &str, window: RetryWindow) -> Result<(), Error> {
        let guard = Preconditions { uid: Some(uid.to_owned()), resource_version: None };
        let delete_options = Some(DeleteParams::default().preconditions(guard));
        let params = EvictParams { delete_options, ..EvictParams::default() };
        let built =
            collection(&Resource::built_in::<Pod>(), pod.namespace()).evict(&pod.name, &params);
        let request =
            Request { window: Some(window), ..Request::new(format!("evict Pod {pod}"), built)? };
        match self.send_counted(&request).await {
            Err(error) if error.cause == Cause::Gone => Ok(()),
            reply => reply.map(drop),
        }
    }

    /// A read that overlaps a write may miss it, so the count changes before and after the write.
    pub(super) async fn send_counted(&self, request: &Request) -> Result<Vec<u8>, Error> {
        self.writes.update(|count| count + 1);
        let reply = self.send(request).await;
        self.writes.update(|count| count + 1);
        reply
    }

    async fn send_write(&self, request: &Request, access: Access<'_>) -> Result<Vec<u8>, Error> {
        let is_trial = request.http.uri().query().is_some_and(|query| query.contains("dryRun="));
        let mut reply =
            if is_trial { self.send(request).await } else { self.send_counted(request).await };
        match &mut reply {
            // An Event only repeats the report, so it does not count as a change to the cluster.
            Ok(_) if is_trial || access.resource.is("events", "") => {}
            Ok(_) => self.has_changed.set(true),
            // Admission policies and webhooks deny with 403 too, but only for that one object.
            Err(error) if error.cause == Cause::Denied => match self.allows(access).await {
                Ok(true) => error.cause = Cause::Refused,
                Err(check) if check.is_transient() && check.failed_webhook().is_none() => {
                    error.cause = check.cause
                }
                _ => {}
            },
            Err(_) => {}
        }
        reply
    }
}

//! Asks the API server what this run may do.

use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use serde_json::json;

use super::{Cluster, Error, collection, send::Request};
use crate::model::{Resource, ResourceName};

/// `None` is every namespace, or every name.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    pub verb: &'static str,
    pub resource: &'a ResourceName,
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
}

impl Cluster {
    pub async fn allows(&self, access: Access<'_>) -> Result<bool, Error> {
        let Access { verb, resource, namespace, name } = access;
        let body = json!({"spec": {"resourceAttributes": {
            "verb": verb, "group": resource.group, "resource": resource.plural,
            "namespace": namespace, "name": name,
        }}});
        let what = format!("check the permission to {verb} {resource}");
        let reviews = collection(&Resource::built_in::<SelfSubjectAccessReview>(), None);
        let request =
            Request::new(what, reviews.create(&Default::default(), body.to_string().into()))?;
        let ask = async || {
            let review: SelfSubjectAccessReview = self.fetch(&request).await?;
            Ok(review.status.is_some_and(|status| status.allowed))
        };
        self.settled(&request.what, ask, |is_allowed| !is_allowed).await
    }
}

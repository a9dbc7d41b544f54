//! Asks the API server what this run may do.

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};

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
        let attributes = ResourceAttributes {
            verb: Some(access.verb.to_owned()),
            group: Some(access.resource.group.clone()),
            resource: Some(access.resource.plural.clone()),
            namespace: access.namespace.map(str::to_owned),
            name: access.name.map(str::to_owned),
            ..Default::default()
        };
        let spec = SelfSubjectAccessReviewSpec {
            resource_attributes: Some(attributes),
            ..Default::default()
        };
        let what = format!("check the permission to {} {}", access.verb, access.resource);
        let body = serde_json::json!(SelfSubjectAccessReview { spec, ..Default::default() });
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

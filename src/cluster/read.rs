//! Lists, one page at a time.

use std::time::Duration;

use http::{HeaderValue, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::core::params::ListParams;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{Cause, Cluster, Error, collection, discovery::DISCOVERY_LAG, send::Request};
use crate::{budget::Backoff, model::Resource};

/// Unlike kube's own header, this also accepts whole objects from a server that has nothing else.
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
/// The first page is small, since the size of the objects is not known yet.
const FIRST_PAGE_ITEMS: usize = 250;
const PAGE_BYTES: usize = 2 << 20;

/// Which objects to list. Even one object is read by a list: that needs no `get` permission, and
/// an empty list, unlike a 404, can only mean that the object is gone.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub resource: &'a Resource,
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
    pub labels: Option<&'a str>,
    pub metadata_only: bool,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    /// May be null, but a reply without it is no list.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'a RawValue>>,
}

impl<'a> Query<'a> {
    pub fn all(resource: &'a Resource) -> Self {
        Self { resource, namespace: None, name: None, labels: None, metadata_only: false }
    }

    fn request(&self, limit: usize, token: Option<String>) -> Result<Request, Error> {
        let escape = |name: &str| name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let params = ListParams {
            field_selector: self.name.map(|name| format!("metadata.name={}", escape(name))),
            label_selector: self.labels.map(str::to_owned),
            limit: Some(limit as u32),
            continue_token: token,
            ..ListParams::default()
        };
        let built = collection(self.resource, self.namespace).list(&params);
        let mut request = Request::new(format!("list {}", self.resource.name), built)?;
        if self.metadata_only {
            let accept = HeaderValue::from_static(METADATA_ONLY);
            request.http.headers_mut().insert(header::ACCEPT, accept);
        }
        Ok(request)
    }
}

impl Cluster {
    /// Folds the JSON of each object into a `T`. A page is dropped before the next is read, and
    /// the fold starts afresh if the list has to.
    pub async fn fold<T: Default, E: From<Error>>(
        &self,
        query: Query<'_>,
        mut add: impl FnMut(&mut T, &str) -> Result<(), E>,
    ) -> Result<T, E> {
        let (mut folded, mut token, mut limit) = (T::default(), None, FIRST_PAGE_ITEMS);
        let (mut restarts, mut lag_ends) = (Backoff::default(), None);
        loop {
            let request = query.request(limit, token.take())?;
            let body = match self.send(&request).await {
                Err(mut error) if error.cause == Cause::Expired => {
                    restarts.pause(Duration::ZERO, self.budget.deadline()).await;
                    if self.budget.left().is_zero() {
                        error.cause = Cause::Transient;
                        return Err(error.into());
                    }
                    folded = T::default();
                    continue;
                }
                Err(error) if error.cause == Cause::NotServed => {
                    // Without its CRD a kind has no objects, but a 404 alone does not prove that.
                    let name = &query.resource.name;
                    if self.discover(std::slice::from_ref(name)).await?.find(name).is_none() {
                        return Ok(T::default());
                    }
                    let until =
                        *lag_ends.get_or_insert_with(|| self.budget.end_of_wait(DISCOVERY_LAG));
                    if Instant::now() >= until {
                        return Err(error.into());
                    }
                    restarts.pause(Duration::ZERO, until).await;
                    folded = T::default();
                    continue;
                }
                reply => reply?,
            };
            let page: Page = serde_json::from_slice(&body)
                .map_err(|error| Error::malformed(&request.what, error))?;
            let items = page.items.unwrap_or_default();
            items.iter().try_for_each(|item| add(&mut folded, item.get()))?;
            token = page.metadata.continue_.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(folded);
            }
            limit = (PAGE_BYTES * items.len() / body.len()).max(10);
        }
    }

    /// For lists that are known to be short.
    pub async fn list<K: DeserializeOwned>(&self, query: Query<'_>) -> Result<Vec<K>, Error> {
        self.fold(query, |all: &mut Vec<K>, json| {
            all.push(
                serde_json::from_str(json)
                    .map_err(|error| Error::unreadable(query.resource, error))?,
            );
            Ok(())
        })
        .await
    }
}

impl Error {
    /// For an object that cannot be parsed, which must fail its whole list.
    pub fn unreadable(resource: &Resource, error: serde_json::Error) -> Self {
        Self::malformed(&format!("read {}", resource.name), error)
    }
}

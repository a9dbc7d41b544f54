//! Lists, one page at a time.

use std::time::Duration;

use http::{HeaderValue, header};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::params::ListParams;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::{
    Cause, Cluster, Error, collection,
    discovery::DISCOVERY_LAG,
    page::Page,
    send::{Request, Sink},
};
use crate::{
    budget::Backoff,
    model::{Key, Metadata, Resource},
};

/// Unlike kube's own header, this also accepts whole objects from a server that has nothing else.
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
/// The first page is small, since the size of the objects is not known yet.
const FIRST_PAGE_ITEMS: usize = 250;
const LEAST_PAGE_ITEMS: usize = 10;
/// The API server builds a page in its own memory.
const PAGE_BYTES: usize = 8 << 20;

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

/// Folds the items of one list as they arrive.
struct Folding<T, E, F> {
    folded: T,
    add: F,
    page: Page,
    is_first_page: bool,
    /// In the present attempt at this page.
    items: usize,
    bytes: usize,
    /// In any attempt at it.
    items_added: usize,
    failure: Option<E>,
    malformed: Option<serde_json::Error>,
}

impl<T: Default, E, F: FnMut(&mut T, &str) -> Result<(), E>> Folding<T, E, F> {
    fn visitor(&mut self) -> (&mut Page, impl FnMut(&str)) {
        let Self { folded, add, page, items, items_added, failure, .. } = self;
        let visit = move |json: &str| {
            *items += 1;
            if *items > *items_added && failure.is_none() {
                (*items_added, *failure) = (*items, add(folded, json).err());
            }
        };
        (page, visit)
    }
}

impl<T: Default, E, F: FnMut(&mut T, &str) -> Result<(), E>> Sink for Folding<T, E, F> {
    /// A page token fixes the page, so a new attempt skips what it has had. The first has no token.
    fn restart(&mut self) {
        (self.page, self.items, self.bytes) = (Page::default(), 0, 0);
        if self.is_first_page {
            (self.folded, self.items_added) = (T::default(), 0);
        }
    }

    fn take(&mut self, bytes: &[u8]) -> bool {
        self.bytes += bytes.len();
        let (page, mut visit) = self.visitor();
        let taken = page.take(bytes, &mut visit);
        drop(visit);
        self.malformed = taken.err();
        self.failure.is_none() && self.malformed.is_none()
    }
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
    /// Folds the JSON of each object into a `T`. The fold starts afresh if the list has to.
    pub async fn fold<T: Default, E: From<Error>>(
        &self,
        query: Query<'_>,
        add: impl FnMut(&mut T, &str) -> Result<(), E>,
    ) -> Result<T, E> {
        let (mut token, mut limit) = (None, FIRST_PAGE_ITEMS);
        let (folded, page, is_first_page, items, bytes, items_added, failure, malformed) =
            Default::default();
        let mut folding = Folding {
            folded,
            add,
            page,
            is_first_page,
            items,
            bytes,
            items_added,
            failure,
            malformed,
        };
        let (mut restarts, mut lag_ends) = (Backoff::default(), None);
        loop {
            (folding.is_first_page, folding.items_added) = (token.is_none(), 0);
            let request = query.request(limit, token.take())?;
            match self.send_to(&request, &mut folding).await {
                Err(mut error) if error.cause == Cause::Expired => {
                    restarts.pause(Duration::ZERO, self.budget.deadline()).await;
                    if self.budget.left().is_zero() {
                        error.cause = Cause::Transient;
                        return Err(error.into());
                    }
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
                    continue;
                }
                reply => reply?,
            }
            let malformed = folding.malformed.take();
            let (page, mut visit) = folding.visitor();
            let next = malformed.map_or_else(|| std::mem::take(page).finish(&mut visit), Err);
            drop(visit);
            folding.failure.take().map_or(Ok(()), Err)?;
            token = next.map_err(|error| Error::malformed(&request.what, error))?;
            if token.is_none() {
                return Ok(folding.folded);
            }
            limit = (PAGE_BYTES * folding.items / folding.bytes).max(LEAST_PAGE_ITEMS);
        }
    }

    /// Stops reading at the first object.
    pub async fn has_any(&self, query: Query<'_>) -> Result<bool, Error> {
        match self.fold(query, |(), _| Err(None)).await {
            Ok(()) => Ok(false),
            Err(None) => Ok(true),
            Err(Some(error)) => Err(error),
        }
    }

    /// What `find` finds in the metadata of each object.
    pub async fn search_metadata<T>(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        find: impl Fn(Metadata) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let query = Query { namespace, metadata_only: true, ..Query::all(resource) };
        self.fold(query, |found: &mut Vec<T>, json| {
            let metadata =
                Metadata::of(json).map_err(|error| Error::unreadable(resource, error))?;
            found.extend(find(metadata));
            Ok(())
        })
        .await
    }

    pub async fn config_map(&self, key: &Key) -> Result<Option<ConfigMap>, Error> {
        let resource = Resource::built_in::<ConfigMap>();
        let query =
            Query { namespace: key.namespace(), name: Some(&key.name), ..Query::all(&resource) };
        Ok(self.list(query).await?.pop())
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

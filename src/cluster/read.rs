//! Lists, one page at a time.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::params::ListParams;
use serde::de::DeserializeOwned;

use super::{
    Backoff, Cause, Cluster, Error, collection, discovery::DiscoveryLag, page::Page, send::Request,
};
use crate::model::{Key, Metadata, Resource};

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
    /// How long a failing page is retried. `None` is until the run's time is up.
    pub patience: Option<Duration>,
}

impl<'a> Query<'a> {
    pub fn all(resource: &'a Resource) -> Self {
        Self {
            resource,
            namespace: None,
            name: None,
            labels: None,
            metadata_only: false,
            patience: None,
        }
    }

    pub(super) fn request(&self, limit: usize, token: Option<String>) -> Result<Request, Error> {
        let escape = |name: &str| name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let params = ListParams {
            field_selector: self.name.map(|name| format!("metadata.name={}", escape(name))),
            label_selector: self.labels.map(str::to_owned),
            limit: Some(limit as u32),
            continue_token: token,
            ..ListParams::default()
        };
        let built = collection(self.resource, self.namespace).list(&params);
        let request = Request::new(format!("list {}", self.resource.name), built)?;
        Ok(if self.metadata_only { request.accepting(METADATA_ONLY) } else { request })
    }
}

impl Cluster {
    /// Folds the JSON of each object into a `T`. If the list must restart, so does the fold.
    pub async fn fold<T: Default, E: From<Error>>(
        &self,
        query: Query<'_>,
        add: impl FnMut(&mut T, &str) -> Result<(), E>,
    ) -> Result<T, E> {
        Ok(self.fold_with_version(query, add).await?.0)
    }

    /// As [`Self::fold`], with the resourceVersion from which a watch can continue.
    pub async fn fold_with_version<T: Default, E: From<Error>>(
        &self,
        query: Query<'_>,
        mut add: impl FnMut(&mut T, &str) -> Result<(), E>,
    ) -> Result<(T, Option<u64>), E> {
        let (mut folded, mut token, mut limit) = (T::default(), None, FIRST_PAGE_ITEMS);
        let (mut restarts, mut lag) = (Backoff::default(), DiscoveryLag::default());
        loop {
            let is_first_page = token.is_none();
            let window = query.patience.map(|patience| self.budget.retry_window(patience));
            let request = Request { window, ..query.request(limit, token.take())? };
            let malformed = |why| Error::malformed(&request.what, why);
            let (mut page, mut added, mut outcome) = (Page::default(), 0, Ok(()));
            // A token always gives the same page, so a new attempt skips the items that have been
            // added. The first page has no token and may have changed, so it starts from nothing.
            let mut add_new_items = |page: &mut Page, folded: &mut T, added: &mut usize| {
                while let Some((index, json)) = page.next_item().map_err(malformed)? {
                    if index == *added {
                        *added += 1;
                        add(folded, json)?;
                    }
                }
                Ok::<_, E>(())
            };
            let mut sink = |piece: Option<&[u8]>| {
                match piece {
                    None if is_first_page => (page, folded, added) = Default::default(),
                    None => page = Page::default(),
                    Some(bytes) if !page.push(bytes) => {}
                    Some(_) => outcome = add_new_items(&mut page, &mut folded, &mut added),
                }
                outcome.is_ok()
            };
            match self.send_to(&request, &mut sink).await {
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
                    if !self.still_serves(&query.resource.name).await? {
                        return Ok((T::default(), None));
                    }
                    if !lag.wait(&self.budget).await {
                        return Err(error.into());
                    }
                    continue;
                }
                reply => reply?,
            }
            outcome?;
            add_new_items(&mut page, &mut folded, &mut added)?;
            limit = (PAGE_BYTES * page.items / page.bytes.max(1)).max(LEAST_PAGE_ITEMS);
            let version = page.version();
            token = page.next_token().map_err(malformed)?;
            if token.is_none() {
                return Ok((folded, version));
            }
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

    /// Calls `find` on each object's metadata, and collects what it returns.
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
            let object = serde_json::from_str(json);
            all.push(object.map_err(|why| Error::unreadable(query.resource, why))?);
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

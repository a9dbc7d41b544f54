//! Brings an earlier list up to date through a watch, for a kind whose list takes long.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::core::params::WatchParams;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Backoff, Cause, Cluster, Error, Query, collection, send::Request};
use crate::model::Resource;

/// The server sends a bookmark two seconds before a watch ends, and otherwise only once a minute.
const WATCH_SECONDS: u32 = 3;

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: ListMeta,
}

impl Cluster {
    /// Calls `apply` with each object that has changed since the list of version `since`, and with
    /// whether the object still exists. Returns the version after those changes.
    ///
    /// A watch can lag, so this returns only once an event or a bookmark shows that the watch has
    /// reached the present version. On a quiet cluster that may never happen: limit the wait.
    pub async fn catch_up(
        &self,
        resource: &Resource,
        since: u64,
        mut apply: impl FnMut(&str, bool) -> Result<(), Error>,
    ) -> Result<u64, Error> {
        let what = format!("watch {}", resource.name);
        let one = Query { metadata_only: true, ..Query::all(resource) }.request(1, None)?;
        let present = version(&what, &self.send(&one).await?)?;
        let (mut reached, mut backoff) = (since, Backoff::default());
        while reached < present {
            let params = WatchParams::default().timeout(WATCH_SECONDS);
            let built = collection(resource, None).watch(&params, &reached.to_string());
            let (request, mut unparsed, mut outcome) =
                (Request::new(what.clone(), built)?, Vec::new(), Ok(false));
            let mut on_line = |line: &[u8]| {
                let event: Event =
                    serde_json::from_slice(line).map_err(|why| Error::malformed(&what, why))?;
                match event.r#type {
                    "ADDED" | "MODIFIED" | "DELETED" => {
                        apply(event.object.get(), event.r#type != "DELETED")?
                    }
                    "BOOKMARK" => {}
                    _ => {
                        return Err(Error::new(
                            &what,
                            Cause::Expired,
                            "the server has ended the watch",
                        ));
                    }
                }
                reached = reached.max(version(&what, event.object.get().as_bytes())?);
                Ok(reached >= present || event.r#type == "BOOKMARK")
            };
            let mut sink = |piece: Option<&[u8]>| {
                unparsed.extend_from_slice(piece.unwrap_or_default());
                while let Ok(false) = outcome
                    && let Some(end) = unparsed.iter().position(|&byte| byte == b'\n')
                {
                    outcome = on_line(unparsed.drain(..=end).as_slice());
                }
                matches!(outcome, Ok(false))
            };
            self.attempt(&request, self.budget.left(), &mut sink)
                .await
                .map_err(|(error, _)| error)?;
            if !outcome? {
                backoff.pause(Duration::ZERO, self.budget.deadline()).await;
            }
        }
        Ok(reached)
    }
}

fn version(what: &str, json: &[u8]) -> Result<u64, Error> {
    let Versioned { metadata } =
        serde_json::from_slice(json).map_err(|why| Error::malformed(what, why))?;
    metadata.resource_version.unwrap_or_default().parse().map_err(|why| Error::malformed(what, why))
}

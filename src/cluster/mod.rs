//! Talks to the API server: connecting, discovery, paged lists, guarded writes, retries and deadlines.

mod access;
mod budget;
mod catalog;
mod connection;
mod discovery;
mod error;
mod openapi;
mod pace;
mod page;
mod read;
mod readiness;
mod send;
mod transport;
mod watch;
mod webhooks;
mod whole_objects;
mod write;

use std::{cell::Cell, num::NonZeroU32, rc::Rc};

use governor::{DefaultDirectRateLimiter, Quota};
use tokio::{sync::Semaphore, time::Instant};

pub use self::{
    access::Access,
    budget::{Backoff, Budget, RetryWindow, Stage, Waiting},
    catalog::{Catalog, CatalogError, DrainedKind, Scope},
    connection::{Connection, ConnectionError},
    discovery::Served,
    error::{Cause, Error},
    openapi::Schemas,
    pace::Pace,
    read::Query,
    whole_objects::RESTORE_MANAGER,
    write::{Change, Reply, Target},
};
use crate::{config::Settings, model::Resource};

pub struct Cluster {
    client: kube::Client,
    budget: Rc<Budget>,
    in_flight: Semaphore,
    rate: Option<DefaultDirectRateLimiter>,
    readiness: readiness::Readiness,
    leftover_webhooks: webhooks::Leftovers,
    retries: Cell<u64>,
    writes: Cell<u64>,
    has_changed: Cell<bool>,
    last_warning: Cell<Option<Instant>>,
}

impl Cluster {
    pub fn new(client: kube::Client, settings: &Settings, budget: Rc<Budget>) -> Self {
        let burst = match settings.burst {
            0 => settings.request_interval.as_secs_f64().recip() as u32,
            burst => burst as u32,
        };
        let quota = Quota::with_period(settings.request_interval)
            .map(|quota| quota.allow_burst(NonZeroU32::new(burst).unwrap_or(NonZeroU32::MIN)));
        Self {
            client,
            budget,
            in_flight: Semaphore::new(settings.concurrency),
            rate: quota.map(DefaultDirectRateLimiter::direct),
            readiness: Default::default(),
            leftover_webhooks: Default::default(),
            retries: Cell::new(0),
            writes: Cell::new(0),
            has_changed: Cell::new(false),
            last_warning: Cell::new(None),
        }
    }

    /// The Pod's namespace, or the kubeconfig context's.
    pub fn own_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// How many requests have been sent again so far.
    pub fn retries(&self) -> u64 {
        self.retries.get()
    }

    /// Whether a write is known to have taken effect.
    pub fn has_changed(&self) -> bool {
        self.has_changed.get()
    }

    /// A number that changes whenever a write begins or ends.
    pub fn writes(&self) -> u64 {
        self.writes.get()
    }
}

/// kube's request builder for a resource, in one namespace or in all.
fn collection(resource: &Resource, namespace: Option<&str>) -> kube::core::Request {
    let root = version_path(&resource.name.group, &resource.version);
    let namespace = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    kube::core::Request::new(format!("{root}{namespace}/{}", resource.name.plural))
}

fn version_path(group: &str, version: &str) -> String {
    if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") }
}

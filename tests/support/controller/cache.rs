//! A stand-in's view of the cluster, kept fresh by watches and by its own writes.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use futures::{AsyncBufReadExt, StreamExt};
use http::{Method, Request};
use serde_json::{Value, json};
use tokio::task::AbortHandle;

use crate::support::api::{Api, Id, Reply, items, text};
use crate::support::wait::RUNTIME;

/// Changes that come this close together are handled in one round.
const BATCH: Duration = Duration::from_millis(15);

pub struct Cache {
    api: Api,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with its resourceVersion. A deleted object stays as `None`, so that a late reply to
    /// a write cannot bring it back.
    objects: BTreeMap<Id, (u64, Option<Arc<Value>>)>,
    watches: Vec<AbortHandle>,
    dirty: bool,
    stopped: bool,
}

impl Cache {
    pub fn watch(api: &Api, kinds: &[&'static str]) -> Arc<Self> {
        let cache =
            Arc::new(Self { api: api.clone(), state: Mutex::default(), changed: Condvar::new() });
        for &kind in kinds {
            let path = api.collection_path(kind, "");
            let list = api.request(Method::GET, &path, None).expect("the kind can be listed");
            cache.replace(kind, &list);
            let watch = RUNTIME.spawn(cache.clone().follow(kind, path, version(&list)));
            cache.state.lock().unwrap().watches.push(watch.abort_handle());
        }
        cache
    }

    async fn follow(self: Arc<Self>, kind: &'static str, path: String, mut since: u64) {
        loop {
            self.watch_once(&path, since).await;
            // A server that has restarted cannot resume a watch (410), so each new one follows a list.
            since = loop {
                tokio::time::sleep(Duration::from_millis(100)).await;
                if let Ok(list) = self.api.send(Method::GET, &path, None).await {
                    self.replace(kind, &list);
                    break version(&list);
                }
            };
        }
    }

    /// Stores the events of one watch, until it ends or fails.
    async fn watch_once(&self, path: &str, since: u64) -> Option<()> {
        let request =
            Request::get(format!("{path}?watch=true&resourceVersion={since}")).body(Vec::new());
        let stream = self.api.client.request_stream(request.unwrap()).await.ok()?;
        let mut lines = std::pin::pin!(stream.lines());
        loop {
            let mut event: Value = serde_json::from_str(&lines.next().await?.ok()?).ok()?;
            if event["type"] == "ERROR" {
                return None;
            }
            self.store(event["object"].take(), event["type"] != "DELETED");
        }
    }

    /// Stores a list, and forgets the older objects of its kind that it lacks.
    fn replace(&self, kind: &str, list: &Value) {
        let mut listed = HashSet::new();
        for mut object in items(&list["items"]).iter().cloned() {
            object["kind"] = json!(kind);
            object["apiVersion"] = list["apiVersion"].clone();
            listed.insert(Id::of(&object));
            self.store(object, true);
        }
        for known in self.all(kind) {
            if !listed.contains(&Id::of(&known)) && version(&known) <= version(list) {
                self.store(Value::clone(&known), false);
            }
        }
    }

    fn store(&self, object: Value, exists: bool) {
        let mut state = self.state.lock().unwrap();
        let entry = state.objects.entry(Id::of(&object)).or_default();
        if version(&object) > entry.0 || (!exists && version(&object) == entry.0) {
            *entry = (version(&object), exists.then(|| Arc::new(object)));
            state.dirty = true;
            self.changed.notify_one();
        }
    }

    /// Sleeps until something has changed or `alarm` is due. False once the cache is stopped.
    pub fn wait_for_change(&self, alarm: Option<Instant>) -> bool {
        let limit = alarm
            .map_or(Duration::from_secs(3600), |at| at.saturating_duration_since(Instant::now()));
        let is_quiet = |state: &mut State| !state.dirty && !state.stopped;
        drop(self.changed.wait_timeout_while(self.state.lock().unwrap(), limit, is_quiet));
        std::thread::sleep(BATCH);
        let mut state = self.state.lock().unwrap();
        state.dirty = false;
        !state.stopped
    }

    pub fn stop(&self) {
        let mut state = self.state.lock().unwrap();
        state.stopped = true;
        state.watches.iter().for_each(AbortHandle::abort);
        self.changed.notify_one();
    }

    pub fn all(&self, kind: &str) -> Vec<Arc<Value>> {
        let state = self.state.lock().unwrap();
        let of_kind =
            state.objects.range(Id::new(kind, "")..).take_while(|(id, _)| id.kind == kind);
        of_kind.filter_map(|(_, (_, object))| object.clone()).collect()
    }

    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Arc<Value>> {
        self.state.lock().unwrap().objects.get(&Id::namespaced(kind, namespace, name))?.1.clone()
    }

    pub fn create(&self, mut object: Value) {
        let id = Id::of(&object);
        object["apiVersion"] = json!(self.api.served(&id.kind).unwrap().api_version);
        self.write(Method::POST, &self.api.collection_path(&id.kind, &id.namespace), &object);
    }

    /// The watch reports the result, since the reply may be a Status and not the object.
    pub fn delete(&self, object: &Value) {
        self.delete_with(object, json!({}));
    }

    pub fn delete_at_once(&self, pod: &Value) {
        self.delete_with(pod, json!({"gracePeriodSeconds": 0}));
    }

    fn delete_with(&self, object: &Value, mut options: Value) {
        options["preconditions"] = json!({"uid": object["metadata"]["uid"]});
        let reply =
            self.api.request(Method::DELETE, &self.api.path(&Id::of(object)), Some(&options));
        if reply.is_err_and(|refusal| refusal.code != 404) {
            self.state.lock().unwrap().dirty = true;
        }
    }

    pub fn patch(&self, object: &Value, patch: Value) -> bool {
        self.patch_at(object, "", patch)
    }

    pub fn patch_status(&self, object: &Value, status: Value) -> bool {
        self.patch_at(object, "/status", json!({"status": status}))
    }

    fn patch_at(&self, object: &Value, subresource: &str, mut patch: Value) -> bool {
        patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        self.write(Method::PATCH, &(self.api.path(&Id::of(object)) + subresource), &patch)
    }

    fn write(&self, method: Method, path: &str, body: &Value) -> bool {
        match self.api.request(method, path, Some(body)) {
            Ok(object) => {
                self.store(object, true);
                true
            }
            Err(refusal) if matches!(refusal.code, 400 | 422) => {
                panic!("{path}: {}", refusal.message)
            }
            // A conflict, or a webhook that is down: the next round tries again.
            Err(_) => {
                std::thread::sleep(BATCH);
                self.state.lock().unwrap().dirty = true;
                false
            }
        }
    }
}

fn version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap()
}

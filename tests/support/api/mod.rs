//! Reading and writing objects as the admin. Each call panics if the API server refuses it.

mod id;
mod transport;

use http::Method;
use serde_json::{Value, json};

pub use self::id::{Id, items, text};
pub use self::transport::{Api, Refusal, Reply, Served};

impl Api {
    /// Creates an object, and its namespace if need be. `apiVersion` may be left out.
    #[track_caller]
    pub fn create(&self, object: Value) -> Id {
        self.create_all([object]).remove(0)
    }

    /// Like [`Api::create`], side by side. Takes an iterator, so that few are in memory at once.
    #[track_caller]
    pub fn create_all(&self, objects: impl IntoIterator<Item = Value>) -> Vec<Id> {
        let mut objects = objects.into_iter().peekable();
        let mut ids = Vec::new();
        while objects.peek().is_some() {
            let batch: Vec<_> =
                objects.by_ref().take(1000).map(|object| self.creation(object)).collect();
            for reply in self.request_all(batch) {
                ids.push(Id::of(&reply.expect("the object is created")));
            }
        }
        ids
    }

    fn creation(&self, mut object: Value) -> (Method, String, Option<Value>) {
        let id = Id::of(&object);
        self.ensure_namespace(&id.namespace);
        let mut served = self.served(&id.kind).unwrap_or_else(|| panic!("no kind for {id}"));
        match object["apiVersion"].as_str() {
            Some(version) => served.api_version = version.into(),
            None => object["apiVersion"] = json!(served.api_version),
        }
        (Method::POST, served.collection_path(&id.namespace), Some(object))
    }

    pub fn ensure_namespace(&self, name: &str) {
        if name.is_empty() || self.namespaces.lock().unwrap().contains(name) {
            return;
        }
        let namespace = json!({"metadata": {"name": name}});
        match self.request(Method::POST, "/api/v1/namespaces", Some(&namespace)) {
            Ok(_) | Err(Refusal { code: 409, .. }) => {}
            Err(refusal) => panic!("namespace {name}: {refusal:?}"),
        }
        self.namespaces.lock().unwrap().insert(name.into());
    }

    /// The API server refuses a Pod until its namespace has the `default` ServiceAccount.
    pub fn ensure_service_account(&self, namespace: &str) {
        let account = json!({"kind": "ServiceAccount", "metadata": {"namespace": namespace, "name": "default"}});
        let (method, path, body) = self.creation(account);
        match self.request(method, &path, body.as_ref()) {
            Ok(_) | Err(Refusal { code: 409, .. }) => {}
            Err(refusal) => panic!("the ServiceAccount in {namespace}: {refusal:?}"),
        }
    }

    #[track_caller]
    pub fn find(&self, id: &Id) -> Option<Value> {
        match self.request(Method::GET, &self.path(id), None) {
            Err(Refusal { code: 404, .. }) => None,
            reply => Some(reply.expect("the object can be read")),
        }
    }

    #[track_caller]
    pub fn get(&self, id: &Id) -> Value {
        let Some(object) = self.find(id) else { panic!("{id} does not exist") };
        object
    }

    /// True also for an object that is Terminating.
    #[track_caller]
    pub fn exists(&self, id: &Id) -> bool {
        self.find(id).is_some()
    }

    /// Every object of a kind, in all namespaces.
    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        let list = self.request(Method::GET, &self.collection_path(kind, ""), None);
        let mut list = list.expect("the kind can be listed");
        let Value::Array(mut objects) = list["items"].take() else { return Vec::new() };
        // The items of a built-in kind leave these out.
        for object in &mut objects {
            object["kind"] = json!(kind);
            object["apiVersion"] = list["apiVersion"].clone();
        }
        objects
    }

    /// Applies a merge patch, and returns the new object.
    #[track_caller]
    pub fn patch(&self, id: &Id, patch: Value) -> Value {
        self.request(Method::PATCH, &self.path(id), Some(&patch)).expect("the patch is accepted")
    }

    /// Merges `status` into the object's status.
    #[track_caller]
    pub fn patch_status(&self, id: &Id, status: Value) -> Value {
        let path = format!("{}/status", self.path(id));
        let patch = json!({"status": status});
        self.request(Method::PATCH, &path, Some(&patch)).expect("the status is accepted")
    }

    #[track_caller]
    pub fn annotate(&self, id: &Id, key: &str, value: &str) {
        self.patch(id, json!({"metadata": {"annotations": {key: value}}}));
    }

    #[track_caller]
    pub fn set_finalizers(&self, id: &Id, finalizers: &[&str]) {
        self.patch(id, json!({"metadata": {"finalizers": finalizers}}));
    }

    /// Asks for the deletion, as kubectl does, and does not wait for finalizers.
    #[track_caller]
    pub fn delete(&self, id: &Id) {
        let options = json!({"propagationPolicy": "Background"});
        self.request(Method::DELETE, &self.path(id), Some(&options))
            .expect("the delete is accepted");
    }

    /// An entry for `ownerReferences` that names this object as the controller.
    #[track_caller]
    pub fn owner_reference(&self, owner: &Id) -> Value {
        owner_reference(&self.get(owner))
    }
}

pub fn owner_reference(owner: &Value) -> Value {
    json!({
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": true,
        "blockOwnerDeletion": true,
    })
}

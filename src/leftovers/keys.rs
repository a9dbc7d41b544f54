//! What operators put on Nodes and Namespaces: labels, annotations, taints and finalizers.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use serde::Deserialize;

use super::ignored;
use crate::model::{Metadata, Resource, shared};

/// The keys of one object, under the word that a phase's `remove` has for them.
pub type Keys = BTreeMap<Rc<str>, BTreeSet<Rc<str>>>;
/// By the object's name.
pub type KeysByName = BTreeMap<Rc<str>, Keys>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct TaintedNode {
    spec: NodeSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    taints: Vec<Taint>,
}

#[derive(Deserialize)]
struct Taint {
    key: String,
}

/// `None` for any other kind.
pub fn of(resource: &Resource, own: &Metadata, json: &str) -> serde_json::Result<Option<Keys>> {
    let node: TaintedNode = match (&*resource.name.plural, &*resource.name.group) {
        ("nodes", "") => serde_json::from_str(json)?,
        ("namespaces", "") => TaintedNode::default(),
        _ => return Ok(None),
    };
    let labels = own.labels.keys().map(|key| ("labels", key));
    let annotations = own.annotations.keys().map(|key| ("annotations", key));
    let taints = node.spec.taints.iter().map(|taint| ("taints", &taint.key));
    let finalizers = own.finalizers.iter().map(|name| ("finalizers", name));
    let all = labels.chain(annotations).chain(taints).chain(finalizers);
    Ok(Some(gather(all.map(|(word, key)| (word, key.as_str())))))
}

/// The keys that the objects of both have gained.
pub fn gained(before: &KeysByName, now: &KeysByName) -> KeysByName {
    select(now, |name, word, key| before.get(name).is_some_and(|keys| !has(keys, word, key)))
}

/// The leftover keys of the Nodes that the snapshot lacks. Such a Node may differ from the others
/// for good reasons, so a key counts only if they have gained it too. On another cluster there is
/// nothing to tell that by, and every key counts that none of the snapshot's Nodes has.
pub fn on_new_nodes(before: &KeysByName, now: &KeysByName, gained: &KeysByName) -> KeysByName {
    let [expected, gained] = [before, gained].map(|nodes| gather(nodes.values().flat_map(entries)));
    let is_another_cluster =
        !before.is_empty() && !now.keys().any(|name| before.contains_key(name));
    select(now, |name, word, key| {
        !before.contains_key(name)
            && !has(&expected, word, key)
            && (is_another_cluster || has(&gained, word, key))
    })
}

/// Leaves out Kubernetes' own keys, and the objects that then have none.
fn select(objects: &KeysByName, is_wanted: impl Fn(&str, &str, &str) -> bool) -> KeysByName {
    let selected = objects.iter().map(|(name, keys)| {
        let wanted = entries(keys).filter(|(word, key)| is_wanted(name, word, key));
        (name.clone(), gather(wanted.filter(|(_, key)| !ignored::has_key(key))))
    });
    selected.filter(|(_, keys)| !keys.is_empty()).collect()
}

pub fn entries(keys: &Keys) -> impl Iterator<Item = (&str, &str)> {
    keys.iter().flat_map(|(word, keys)| keys.iter().map(move |key| (&**word, &**key)))
}

fn gather<'a>(entries: impl Iterator<Item = (&'a str, &'a str)>) -> Keys {
    let mut keys = Keys::new();
    for (word, key) in entries {
        keys.entry(shared(word)).or_default().insert(shared(key));
    }
    keys
}

fn has(keys: &Keys, word: &str, key: &str) -> bool {
    keys.get(word).is_some_and(|keys| keys.contains(key))
}

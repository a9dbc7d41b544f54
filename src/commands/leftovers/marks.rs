//! What operators do to Nodes and Namespaces: they add labels, annotations, taints and finalizers,
//! which this module calls marks, change the values of labels, and cordon.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use ring::digest::{SHA256, digest};
use serde::Deserialize;

use super::{Ignored, SnapshotFile};
use crate::model::{Metadata, Resource, shared};

/// An annotation can be large, and only a short value can be a release's name.
const LONGEST_VALUE: usize = 253;
const LABELS: &str = "labels";

/// The keys of one object, under the word that a phase's `remove` has for them.
pub type Keys = BTreeMap<Rc<str>, BTreeSet<Rc<str>>>;
pub type ByName<T> = BTreeMap<Rc<str>, T>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    /// As a phase's `remove` has it, such as `labels`.
    pub word: &'static str,
    pub key: Rc<str>,
    /// Empty if the mark has no value, or a long value.
    pub value: Rc<str>,
}

/// One Node or Namespace.
pub struct Marked {
    pub marks: Vec<Mark>,
    pub is_cordoned: bool,
}

#[derive(Default)]
pub struct MarkFindings {
    pub gained: ByName<Vec<Mark>>,
    /// The marks that some object had in the snapshot already.
    pub others: BTreeSet<Mark>,
    /// Changed label values and cordons, in words. They count as leftovers, but no phase can undo
    /// them.
    pub changes: Vec<String>,
    /// In words, the marks that an object has lost.
    pub vanished: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    spec: NodeSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    taints: Vec<Taint>,
    unschedulable: bool,
}

#[derive(Deserialize)]
struct Taint {
    key: String,
    #[serde(default)]
    value: String,
}

impl Marked {
    /// `None` for any other kind.
    pub fn of(resource: &Resource, own: &Metadata, json: &str) -> serde_json::Result<Option<Self>> {
        let Node { spec } = match (&*resource.name.plural, &*resource.name.group) {
            ("nodes", "") => serde_json::from_str(json)?,
            ("namespaces", "") => Node::default(),
            _ => return Ok(None),
        };
        let mark = |word, key: &str, value: &str| {
            let value = if value.len() > LONGEST_VALUE { "" } else { value };
            Mark { word, key: shared(key), value: shared(value) }
        };
        let labels = own.labels.iter().map(|(key, value)| mark(LABELS, key, value));
        let annotations =
            own.annotations.iter().map(|(key, value)| mark("annotations", key, value));
        let taints = spec.taints.iter().map(|taint| mark("taints", &taint.key, &taint.value));
        let finalizers = own.finalizers.iter().map(|name| mark("finalizers", name, ""));
        let marks = labels.chain(annotations).chain(taints).chain(finalizers).collect();
        Ok(Some(Self { marks, is_cordoned: spec.unschedulable }))
    }

    pub fn keys(&self) -> Keys {
        gather(self.marks.iter().map(|mark| (mark.word, &*mark.key)))
    }

    /// A hash of each label's value, which shows a change without storing the value.
    pub fn label_digests(&self) -> ByName<Rc<str>> {
        self.labels().map(|label| (label.key.clone(), digest_of(&label.value))).collect()
    }

    fn labels(&self) -> impl Iterator<Item = &Mark> {
        self.marks.iter().filter(|mark| mark.word == LABELS)
    }
}

impl Mark {
    fn is_among(&self, keys: &Keys) -> bool {
        keys.get(self.word).is_some_and(|keys| keys.contains(&self.key))
    }
}

pub fn compare(
    resource: &Resource,
    snapshot: &SnapshotFile,
    now: &ByName<Marked>,
    ignored: &Ignored,
) -> MarkFindings {
    let mut findings = MarkFindings::default();
    let Some(before) = snapshot.keys.get(&resource.name.to_string()) else { return findings };
    let counts = |name: &str, key: &str| !ignored.has_mark(&resource.name, name, key);
    let is_leftover_on_a_new_node = rule_for_new_nodes(before, now);
    for (name, object) in now {
        let is_leftover = |mark: &Mark| match before.get(name) {
            Some(keys) => !mark.is_among(keys),
            None => resource.name.is("nodes", "") && is_leftover_on_a_new_node(mark),
        };
        for mark in &object.marks {
            match is_leftover(mark) && counts(name, &mark.key) {
                true => findings.gained.entry(name.clone()).or_default().push(mark.clone()),
                false => _ = findings.others.insert(mark.clone()),
            }
        }
        let Some(keys) = before.get(name) else { continue };
        let (title, present) = (format!("{} {name}", resource.kind), object.keys());
        let lost = entries(keys).filter(|&(word, key)| {
            !present.get(word).is_some_and(|keys| keys.contains(key)) && counts(name, key)
        });
        findings.vanished.extend(lost.map(|(_, key)| format!("{key} on {title}")));

        for Mark { key, value, .. } in object.labels().filter(|label| counts(name, &label.key)) {
            let earlier = snapshot.label_digest(&resource.name, name, key);
            if earlier.is_some_and(|earlier| *earlier != digest_of(value)) {
                findings.changes.push(format!("the label {key} on {title} has changed to {value}"));
            }
        }
        let was_cordoned = snapshot.was_cordoned(&resource.name, name);
        if was_cordoned == Some(!object.is_cordoned) && counts(name, "unschedulable") {
            let state = if object.is_cordoned { "cordoned" } else { "uncordoned" };
            findings.changes.push(format!("{title} has been {state}"));
        }
    }
    findings
}

/// A Node that has joined since the snapshot may have labels of its own, so its mark counts only if
/// an older Node has gained that mark too. On another cluster there is no older Node, and every
/// mark counts that no Node of the snapshot has.
fn rule_for_new_nodes(
    before: &ByName<Keys>,
    now: &ByName<Marked>,
) -> impl Fn(&Mark) -> bool + use<> {
    let expected = gather(before.values().flat_map(entries));
    let older = || now.iter().filter(|(name, _)| before.contains_key(*name));
    let on_older = older().flat_map(|(_, node)| &node.marks).map(|mark| (mark.word, &*mark.key));
    let (on_older, is_another_cluster) =
        (gather(on_older), !before.is_empty() && older().next().is_none());
    move |mark| !mark.is_among(&expected) && (is_another_cluster || mark.is_among(&on_older))
}

fn entries(keys: &Keys) -> impl Iterator<Item = (&str, &str)> {
    keys.iter().flat_map(|(word, keys)| keys.iter().map(move |key| (&**word, &**key)))
}

fn gather<'a>(entries: impl Iterator<Item = (&'a str, &'a str)>) -> Keys {
    let mut keys = Keys::new();
    for (word, key) in entries {
        keys.entry(shared(word)).or_default().insert(shared(key));
    }
    keys
}

fn digest_of(value: &str) -> Rc<str> {
    let digest = digest(&SHA256, value.as_bytes());
    shared(&String::from_iter(digest.as_ref()[..6].iter().map(|byte| format!("{byte:02x}"))))
}

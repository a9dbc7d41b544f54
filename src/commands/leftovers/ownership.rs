//! How ownership changes findings: an object with a live owner is no leftover, and objects that own
//! each other are treated alike.

use std::collections::{HashMap, HashSet};

use petgraph::unionfind::UnionFind;

use super::findings::{KindFindings, NewObject, Treatment};
use crate::{
    kueue,
    model::{Owner, Resource, Uid, shared},
};

/// Kubernetes' own controllers make these for their owners.
const REPLICAS: [&str; 5] = ["ReplicaSet", "Pod", "Job", "ControllerRevision", "EndpointSlice"];

/// Moves to `others` each object that a live object owns, directly or through new objects. Objects
/// that only own each other stay leftovers. `may_exist` judges an owner that is not new.
pub fn exclude_owned_by_live(kinds: &mut [KindFindings], may_exist: impl Fn(&Owner) -> bool) {
    let new = || kinds.iter().flat_map(|kind| &kind.new);
    let owners: HashSet<_> =
        new().flat_map(|object| &object.owners).map(|owner| &owner.uid).collect();
    let new_owners: HashSet<Uid> =
        new().map(|object| &object.uid).filter(|uid| owners.contains(uid)).cloned().collect();
    let (mut children, mut open) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for object in new() {
        for owner in &object.owners {
            match new_owners.contains(&owner.uid) {
                true => children.entry(&owner.uid).or_default().push(&object.uid),
                false => open.extend(may_exist(owner).then_some(&object.uid)),
            }
        }
    }
    let mut live = HashSet::new();
    while let Some(uid) = open.pop() {
        if live.insert(uid.clone()) {
            open.extend(children.get(uid).into_iter().flatten());
        }
    }
    for KindFindings { resource, new, others, .. } in kinds {
        let owned = new.extract_if(.., |object| live.contains(&object.uid));
        others.extend(owned.map(|object| (object.key, object.labels)));
        for object in new {
            let exists = |owner: &Owner| new_owners.contains(&owner.uid);
            let controller = object.owners.iter().find(|owner| owner.controller == Some(true));
            object.has_lost_controller = controller.is_some_and(|owner| !exists(owner));
            object.is_replica =
                controller.is_some_and(|owner| exists(owner) && makes(owner, resource));
        }
    }
}

fn makes(controller: &Owner, resource: &Resource) -> bool {
    let is_built_in = matches!(controller.group(), "" | "apps" | "batch");
    (is_built_in && REPLICAS.contains(&&*resource.kind))
        || (&*controller.kind == "Pod" && resource.kind.ends_with("Claim"))
        || kueue::drafts::is_made_for_owners(&resource.name)
}

/// Deleting an owner deletes its children, and an owner that stays recreates them. So objects that
/// are connected by ownership all get the most cautious of their treatments.
pub fn treat_families_alike(kinds: &mut [KindFindings]) {
    let new = || kinds.iter().flat_map(|kind| kind.new.iter().map(move |object| (kind, object)));
    let owners: HashSet<_> =
        new().flat_map(|(_, object)| &object.owners).map(|owner| &owner.uid).collect();
    let is_related = |object: &NewObject| !object.owners.is_empty() || owners.contains(&object.uid);
    let members: Vec<_> = new().filter(|(_, object)| is_related(object)).collect();
    let numbers: HashMap<Uid, usize> =
        members.iter().map(|(_, object)| object.uid.clone()).zip(0..).collect();
    let mut families = UnionFind::new(members.len());
    for (_, object) in &members {
        for &owner in object.owners.iter().filter_map(|owner| numbers.get(&owner.uid)) {
            families.union(numbers[&object.uid], owner);
        }
    }
    let mut most_careful = vec![Treatment::Remove; members.len()];
    for (kind, object) in &members {
        let family = &mut most_careful[families.find(numbers[&object.uid])];
        if object.treatment.care() > family.care() {
            let why =
                || shared(&format!("it owns or is owned by {}, which stays", kind.name_of(object)));
            *family = if object.is_counted() {
                Treatment::CommentOut(why())
            } else {
                Treatment::OnlyName(why())
            };
        }
    }
    for object in kinds.iter_mut().flat_map(|kind| &mut kind.new) {
        if let Some(&number) = numbers.get(&object.uid) {
            object.treatment.raise_to(most_careful[families.find(number)].clone());
        }
    }
}

impl Treatment {
    fn care(&self) -> u8 {
        match self {
            Self::Remove => 0,
            Self::CommentOut(_) => 1,
            Self::OnlyName(_) => 2,
        }
    }

    /// Replaces this treatment with `other` if `other` is more cautious.
    pub fn raise_to(&mut self, other: Self) {
        if other.care() > self.care() {
            *self = other;
        }
    }
}

//! The Pods behind Workloads. Evicting a Pod deletes it, so it matters whether it is made again.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use crate::{
    kueue::objects::WorkOwner,
    model::{Metadata, Record, Uid},
};

#[derive(Default)]
pub struct Pods {
    /// Every Pod that was seen, also if it has been deleted since.
    seen: HashMap<Uid, Pod>,
    /// The run may not list Pods, so it does not try again.
    pub is_forbidden: bool,
}

pub struct Pod {
    pub name: Rc<str>,
    /// A Deployment stands in for its ReplicaSet.
    pub controller: Option<WorkOwner>,
    /// It is Terminating, or it was gone at the last read.
    pub is_leaving: bool,
}

impl Pod {
    pub fn new(metadata: &Metadata) -> Self {
        let controller = metadata.controller().map(|owner| {
            let hash =
                metadata.labels.get("pod-template-hash").filter(|_| &*owner.kind == "ReplicaSet");
            match hash.and_then(|hash| owner.name.strip_suffix(&format!("-{hash}"))) {
                Some(name) => WorkOwner { kind: "Deployment".into(), name: name.into() },
                None => WorkOwner { kind: owner.kind.clone(), name: owner.name.clone() },
            }
        });
        let is_leaving = metadata.deletion_timestamp.is_some();
        Self { name: metadata.name.clone(), controller, is_leaving }
    }

    pub fn is_made_again(&self) -> bool {
        let kind = self.controller.as_ref().map(|controller| &*controller.kind);
        matches!(kind, Some("Deployment" | "ReplicaSet" | "StatefulSet"))
    }
}

impl Pods {
    /// The Pods that own this Workload, of those that have been seen.
    pub fn of(&self, workload: &Record) -> Vec<&Pod> {
        let uids = workload.workload().into_iter().flat_map(|workload| &workload.pods);
        uids.filter_map(|uid| self.seen.get(uid)).collect()
    }

    /// What the user has submitted: the controller of the Workload's Pods, or else its owner.
    pub fn submitter_of(&self, record: &Record) -> Option<WorkOwner> {
        let owner = record.workload()?.owner.as_ref()?;
        let controller = self.of(record).into_iter().find_map(|pod| pod.controller.clone());
        let own = WorkOwner { kind: owner.kind.clone(), name: owner.name.clone() };
        Some(controller.filter(|_| &*owner.kind == "Pod").unwrap_or(own))
    }

    /// As `submitter_of`, but only for a submitter that runs until someone stops it.
    pub fn service_of(&self, record: &Record) -> Option<WorkOwner> {
        self.submitter_of(record).filter(|owner| WorkOwner::is_service_kind(&owner.kind))
    }

    /// Notes a read that looked for the Pods in `wanted`.
    pub fn note_read(&mut self, wanted: &BTreeSet<&Uid>, found: impl Iterator<Item = (Uid, Pod)>) {
        let earlier = self.seen.iter_mut().filter(|(uid, _)| wanted.contains(uid));
        earlier.for_each(|(_, pod)| pod.is_leaving = true);
        self.seen.extend(found);
    }
}

//! Part of the guard `in-use`: an orphan that stays as residue keeps the orphans that make it work.
//! A ServiceAccount keeps its bindings. A Service keeps the workloads behind it, unless one of them
//! is live.
//!
//! A live or kept object does not keep them, since removing an old backend or old rights is a
//! cleanup.

use crate::{
    config::plan::Allowance,
    decide::{GraphBuilder, Relation, Role},
    model::{Detail, Record},
};

impl GraphBuilder<'_> {
    pub(in crate::decide) fn add_support_of(&mut self, record: &Record) {
        if !self.is_guarded(record) {
            return;
        }
        let Self { snapshot, catalog, .. } = *self;
        if let Some(Detail::Selector(selector)) = record.detail.as_deref() {
            let picks = |workload: &&Record| match workload.detail.as_deref() {
                Some(Detail::PodLabels(labels)) => {
                    selector.iter().all(|pair| labels.contains(pair))
                }
                _ => false,
            };
            let kinds = 0..catalog.kinds.len();
            let near = kinds.flat_map(|kind| snapshot.in_namespace(kind, &record.key.namespace));
            let picked: Vec<_> = near.map(|workload| &**workload).filter(picks).collect();
            if !picked.iter().any(|workload| self.node(workload).role == Role::Live) {
                picked.into_iter().for_each(|workload| self.add_support(record, workload));
            }
        } else if catalog.resource_of(record).name.group == "rbac.authorization.k8s.io" {
            let accounts = catalog.find_kind("", "ServiceAccount");
            let subjects = record.links.iter().filter(|link| Some(link.kind) == accounts);
            for account in subjects.filter_map(|link| snapshot.get(link.kind, &link.key)) {
                self.add_support(account, record);
            }
        }
    }

    fn is_guarded(&self, record: &Record) -> bool {
        !record.is_terminating && !self.allows(record, Allowance::InUse)
    }

    fn add_support(&mut self, supported: &Record, by: &Record) {
        if self.is_guarded(supported) && self.is_guarded(by) {
            self.add_use(supported, by, Relation::Support);
        }
    }
}

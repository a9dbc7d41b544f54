//! What a delete cascades to.

use std::{collections::BTreeMap, fmt, rc::Rc};

use serde::Serialize;

use super::{Detail, KeepMarker, ObjectName, Uid};
use crate::output::text;

/// An object that is read only because deleting an orphan may delete it too.
#[derive(Clone)]
pub struct Content {
    pub name: ObjectName,
    pub uid: Uid,
    pub owners: Box<[Uid]>,
    pub marker: Option<KeepMarker>,
    pub detail: Option<Detail>,
    pub is_terminating: bool,
    /// False for a Pod or a ReplicaSet, which only link an owner to an object that is counted.
    pub counts: bool,
}

/// What Kubernetes deletes with one orphan, apart from other orphans.
#[derive(Default, PartialEq, Serialize)]
#[serde(transparent)]
pub struct AlsoRemoves {
    pub by_kind: BTreeMap<Rc<str>, usize>,
    #[serde(skip)]
    pub bound_claims: Vec<ObjectName>,
}

/// "2 Deployments, 1 StatefulSet".
impl fmt::Display for AlsoRemoves {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.by_kind.iter().map(|(kind, &count)| text::count(count, kind));
        out.write_str(&text::some_of(counts, self.by_kind.len()))
    }
}

/// The warning for bound claims that are deleted.
pub const NO_BACKUP_OF_DATA: &str =
    "no backup has the data of a bound claim, which a reclaim policy of Delete destroys";

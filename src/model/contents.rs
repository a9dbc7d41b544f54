//! What a delete takes along.

use std::{collections::BTreeMap, fmt, rc::Rc};

use serde::Serialize;

use super::{Detail, KeepMarker, ObjectName, Uid};
use crate::output::text;

/// An object that is read only because it may go along with an orphan.
#[derive(Clone)]
pub struct Content {
    pub name: ObjectName,
    pub uid: Uid,
    pub owners: Box<[Uid]>,
    pub marker: Option<KeepMarker>,
    pub detail: Option<Detail>,
    pub is_terminating: bool,
    /// False for a Pod and the like, which only lead from an owner to what counts.
    pub counts: bool,
}

/// What goes along with one orphan, apart from other orphans.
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

/// What is said of bound claims that go.
pub const NO_BACKUP_OF_DATA: &str =
    "no backup has the data of a bound claim, which a reclaim policy of Delete destroys";

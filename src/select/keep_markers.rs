//! The annotations by which other tools mark an object that must not be deleted.

use crate::model::{Metadata, StayReason};

const KEEP_MARKERS: [(&str, &str); 4] = [
    ("helm.sh/resource-policy", "keep"),
    ("cli-utils.sigs.k8s.io/on-remove", "keep"),
    ("client.lifecycle.config.k8s.io/deletion", "detach"),
    ("kapp.k14s.io/delete-strategy", "orphan"),
];

pub fn find(metadata: &Metadata) -> Option<StayReason> {
    // Helm, too, ignores case and spaces.
    let is_set = |(key, keep): &&(&str, &str)| {
        metadata.annotations.get(*key).is_some_and(|value| value.trim().eq_ignore_ascii_case(keep))
    };
    KEEP_MARKERS.iter().find(is_set).map(|(key, _)| StayReason::KeepMarker(key))
}

//! The phases that take labels, annotations, taints and finalizers off Nodes or Namespaces.

use std::collections::{BTreeMap, BTreeSet};

use super::{Phase, opening};
use crate::commands::leftovers::{
    Release,
    findings::KindFindings,
    marks::Mark,
    release::{Piece, Ties},
    selection::{MAY_BE_SHARED, split_name},
    yaml::{any_of, template},
};

const HAD_IT_BEFORE: &str = "Some Nodes had one of these before, so the phase names the others.";

/// What the marks of one phase have in common.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Common<'a> {
    may_be_shared: bool,
    /// The objects that have gained them. `None` is every Node, since another cluster has other Nodes.
    names: Option<BTreeSet<&'a str>>,
    /// Set if the value ties the marks to the release.
    value: Option<&'a str>,
}

pub fn phases(kind: &KindFindings, release: Option<&Release>) -> Vec<Phase> {
    let is_nodes = kind.resource.name.is("nodes", "");
    let mut names_by_mark = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, marks) in &kind.marks.gained {
        for mark in marks {
            let value = release.and_then(|release| value_that_ties(release, mark));
            let is_tied = |release: &Release| {
                let place = if is_nodes { Vec::new() } else { release.split_namespace(name) };
                value.is_some()
                    || Ties::of(&[place, release.split_key(&mark.key)].concat()) != Ties::NONE
            };
            let may_be_shared = release.is_some_and(|release| !is_tied(release));
            names_by_mark
                .entry((mark.word, &*mark.key, value, may_be_shared))
                .or_default()
                .insert(&**name);
        }
    }
    let mut groups = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for ((word, key, value, may_be_shared), names) in names_by_mark {
        let is_the_same = |other: &Mark| {
            (other.word, &*other.key) == (word, key)
                && value.is_none_or(|value| *other.value == *value)
        };
        let fits_every_node =
            is_nodes && release.is_some() && !kind.marks.others.iter().any(is_the_same);
        let common = Common { may_be_shared, names: (!fits_every_node).then_some(names), value };
        groups.entry(common).or_default().entry(word).or_default().push(key);
    }
    let phase =
        |(Common { may_be_shared, names, value }, keys_by_word): (_, BTreeMap<_, Vec<_>>)| {
            let mut keys = opening(&kind.resource);
            keys += if names.is_none() {
                "    allow: [every-object]\n    remove:\n"
            } else {
                "    remove:\n"
            };
            for (word, own) in keys_by_word {
                let split =
                    |key| release.map_or(vec![Piece::Text(key)], |release| release.split_key(key));
                keys += &format!("      {word}: {}\n", any_of(own.into_iter().map(split)));
            }
            if let Some((release, value)) = release.zip(value) {
                keys += &format!("      values: {}\n", any_of([release.split(value)]));
            }
            let names_nodes = is_nodes && release.is_some() && names.is_some();
            let name =
                |name| template(&split_name(release.filter(|_| !is_nodes), &kind.resource, name));
            Phase {
                notes: Vec::from_iter(names_nodes.then(|| HAD_IT_BEFORE.to_owned())),
                objection: may_be_shared.then(|| MAY_BE_SHARED.to_owned()),
                keys,
                names: names.into_iter().flatten().map(name).collect(),
            }
        };
    groups.into_iter().map(phase).collect()
}

/// An annotation's value may be private, so it counts only if it is nothing but the release's name.
fn value_that_ties<'a>(release: &Release, mark: &'a Mark) -> Option<&'a str> {
    let ties = match mark.word {
        "annotations" => release.is_named_by(&mark.value),
        _ => Ties::of(&release.split(&mark.value)) != Ties::NONE,
    };
    ties.then_some(&mark.value)
}

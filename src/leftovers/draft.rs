//! Writes the findings as a plan. Text from the cluster goes in only through [`quoted`].

use std::collections::{BTreeMap, BTreeSet};

use super::{
    ignored,
    keys::KeysByName,
    order,
    search::{Findings, NewObject},
};
use crate::{
    model::{Resource, is_dns_name},
    text,
};

/// What a plan may take with its values counted, less some for the lines that are always there.
const ROOM: usize = (4 << 20) - (64 << 10);
/// The labels that most likely tell a chart's objects from others, the best first.
const TELLING_LABELS: [&str; 4] = [
    "app.kubernetes.io/instance=",
    "app.kubernetes.io/name=",
    "app.kubernetes.io/part-of=",
    "app=",
];
const NO_PHASE: &str = "  # A plan needs a phase. This one changes nothing.
  - {resource: configmaps, namespaces: [default], names: [upgrade-sweep-placeholder], patch: {metadata: {labels: {none: null}}}}
";

struct Draft {
    text: String,
    room: usize,
    /// How many names did not fit.
    omitted: usize,
    has_phase: bool,
}

pub fn draft(findings: &Findings) -> String {
    let mut draft = Draft { text: String::new(), room: ROOM, omitted: 0, has_phase: false };
    for (resource, why) in &findings.unread {
        draft.add_comment(format!("Not compared: {}: {}", quoted(resource), quoted(why)));
    }
    draft.text += "apiVersion: upgrade-sweep/v2\nphases:\n";
    for kind in &findings.kinds {
        draft.add_key_phases(&kind.resource, &kind.keys);
        for objects in kind.left.chunk_by(|a, b| a.key.namespace == b.key.namespace) {
            let (plain, odd): (Vec<_>, Vec<_>) =
                objects.iter().partition(|object| fits_names(object));
            draft.add_deleting_phase(&kind.resource, &plain);
            draft.add_deleting_phase(&kind.resource, &odd);
        }
    }
    if !draft.has_phase {
        draft.text += NO_PHASE;
    }
    for kind in &findings.kinds {
        for object in &kind.kept {
            let name = quoted(&format!("{} {}", kind.resource.kind, object.key));
            draft.add_comment(format!("Not counted, since it has a keep marker: {name}"));
        }
    }
    if draft.omitted > 0 {
        let omitted = draft.omitted;
        draft.text +=
            &format!("# {omitted} more do not fit in a plan. Run this one, and draft another.\n");
    }
    draft.text
}

impl Draft {
    fn add_comment(&mut self, comment: String) {
        for comment in self.fitting("", vec![comment]) {
            self.text += &format!("# {comment}\n");
        }
    }

    /// `objects` are of one namespace, and either all or none of them fit `names`.
    fn add_deleting_phase(&mut self, resource: &Resource, objects: &[&NewObject]) {
        let Some(first) = objects.first() else { return };
        let is_commented_out = order::holds_data(&resource.name);
        let mut notes = notes(objects);
        if is_commented_out {
            notes += "  # This can destroy data, so it is commented out.\n";
        }
        let mut phase = opening(resource);
        if let Some(namespace) = first.key.namespace() {
            phase += &format!("    namespaces: [{}]\n", quoted(namespace));
        }
        phase += match (&*resource.name.plural, &*resource.name.group) {
            ("secrets", "") => "    backup: true\n",
            // The CRDs of the other kinds that the drain reads may be gone.
            ("clusterqueues", "kueue.x-k8s.io") => "    drain: kueue\n    optional: true\n",
            ("namespaces", "") => "    allow: [namespaces]\n",
            ("customresourcedefinitions", "apiextensions.k8s.io") => {
                "    allow: [customresourcedefinitions]\n"
            }
            _ => "",
        };
        let names = objects.iter().map(|object| &*object.key.name).collect();
        let names = self.fitting(&format!("{notes}{phase}"), names);
        if names.is_empty() {
            return;
        }
        phase += &match fits_names(first) {
            true => names_key(&names),
            false => format!("    match: {}\n", any_of(names)),
        };
        self.has_phase |= !is_commented_out;
        self.text += &notes;
        let prefix = if is_commented_out { "#" } else { "" };
        self.text.extend(phase.lines().map(|line| format!("{prefix}{line}\n")));
    }

    /// One phase for each set of keys, since a key may be a leftover on only some of its objects.
    fn add_key_phases(&mut self, resource: &Resource, keys: &KeysByName) {
        let mut names_by_keys = BTreeMap::<_, Vec<_>>::new();
        for (name, keys) in keys {
            names_by_keys.entry(keys).or_default().push(&**name);
        }
        for (keys, names) in names_by_keys {
            let mut phase = opening(resource) + "    remove:\n";
            for (word, keys) in keys {
                phase += &format!("      {word}: {}\n", any_of(keys.iter().map(|key| &**key)));
            }
            let names = self.fitting(&phase, names);
            if !names.is_empty() {
                self.text += &(phase + &names_key(&names));
                self.has_phase = true;
            }
        }
    }

    /// Those of `items` that fit in the plan after `head`. Once one does not, no later one does,
    /// so that the order stays safe.
    fn fitting<T: AsRef<str>>(&mut self, head: &str, mut items: Vec<T>) -> Vec<T> {
        // The file may have a quarter of the room. A dot counts as a value, and a phase as a map.
        let cost = |text: &str| 4 * (text.len() + 9) + 32 * (1 + text.matches('.').count());
        self.room = self.room.saturating_sub(cost(head) + if head.is_empty() { 0 } else { 1536 });
        let count = items.len();
        items.retain(|item| {
            self.room = self.room.saturating_sub(cost(&quoted(item.as_ref())));
            self.room > 0
        });
        self.omitted += count - items.len();
        items
    }
}

fn opening(resource: &Resource) -> String {
    let name = resource.name.to_string();
    format!("  - resource: {}\n", if is_dns_name(&name) { name } else { quoted(&name) })
}

/// What the plan's author should know about a phase's objects, as comments.
fn notes(objects: &[&NewObject]) -> String {
    let mut notes = String::new();
    let labels = objects[0].labels.iter();
    let labels = labels.filter(|label| objects.iter().all(|object| object.labels.contains(label)));
    let rank = |label: &str| TELLING_LABELS.iter().position(|key| label.starts_with(key));
    if let Some(label) = labels.min_by_key(|label| rank(label).unwrap_or(usize::MAX)) {
        notes += &format!("  # Shared label: {}\n", quoted(label));
    }
    let finalizers = objects.iter().flat_map(|object| &object.finalizers);
    let finalizers: BTreeSet<_> = finalizers.filter(|name| !ignored::has_key(name)).collect();
    if !finalizers.is_empty() {
        let finalizers = text::some_of(finalizers.into_iter().map(|name| quoted(name)), 3);
        notes += &format!("  # If its controller is gone, add to `finalizers`: {finalizers}\n");
    }
    if objects.iter().any(|object| object.is_helms) {
        notes += "  # What Helm has installed stays without `allow: [helm-managed]`.\n";
    }
    notes
}

/// A role can have a name that `names` refuses as a likely mistake.
fn fits_names(object: &NewObject) -> bool {
    let name = &*object.key.name;
    name.trim() == name && !name.contains(['*', char::REPLACEMENT_CHARACTER])
}

fn names_key(names: &[&str]) -> String {
    let names: Vec<_> = names.iter().map(|name| quoted(name)).collect();
    match names.join(", ") {
        line if line.len() <= 80 => format!("    names: [{line}]\n"),
        _ => format!("    names:\n      - {}\n", names.join("\n      - ")),
    }
}

/// A regex for exactly these texts.
fn any_of<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let escape = |text| regex::escape(text).replace(char::REPLACEMENT_CHARACTER, r"\uFFFD");
    quoted(&format!("^({})$", texts.into_iter().map(escape).collect::<Vec<_>>().join("|")))
}

/// A YAML string on one line, in ASCII. It has no `{`, since Helm renders a plan as a template.
fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            ' '..='~' if character != '{' => quoted.push(character),
            ..='\u{ffff}' => quoted += &format!("\\u{:04x}", u32::from(character)),
            _ => quoted += &format!("\\U{:08x}", u32::from(character)),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::json;

    use super::*;
    use crate::{
        config::{Plan, Settings},
        leftovers::search::KindFindings,
        model::Metadata,
    };

    #[test]
    fn a_draft_of_more_than_a_plan_can_hold_is_cut_and_stays_valid() {
        for (per_namespace, stem) in [(1, "a"), (40_000, "a"), (40_000, &"a.".repeat(100))] {
            let object = |n: usize| {
                let (namespace, name) = (format!("n{}", n / per_namespace), format!("{stem}{n}"));
                let own =
                    json!({"namespace": namespace, "name": name, "uid": "", "resourceVersion": ""});
                NewObject::from(serde_json::from_value::<Metadata>(own).unwrap())
            };
            let (resource, left) =
                (Resource::built_in::<ConfigMap>(), (0..70_000).map(object).collect());
            let mut findings = Findings::default();
            findings.kinds.push(KindFindings {
                resource,
                left,
                kept: Vec::new(),
                keys: KeysByName::new(),
            });

            let text = draft(&findings);

            let plan = Plan::parse(&text, &Settings::read([]).0).unwrap();
            let named = plan.phases.iter().flat_map(|phase| phase.names.iter().flatten()).count();
            assert!(text.len() <= 1 << 20 && named > 500, "{named} in {} bytes", text.len());
            assert!(text.contains(&format!("\n# {} more do not fit", 70_000 - named)));
        }
    }
}

//! Writes the findings as a plan or, for a release, as the values of its chart.

mod marks;
mod objects;

use super::{
    Ignored, Release,
    findings::{Findings, Treatment},
    yaml::{escaped, quoted},
};
use crate::model::{Resource, is_dns_name};

/// A plan's limit on its expanded size, less a margin for the draft's fixed lines.
const ROOM: usize = (4 << 20) - (64 << 10);
/// Pods with generated names can vanish by the hundred.
const MOST_VANISHED_OF_A_KIND: usize = 20;
const NO_PHASE: &str = "  # A plan needs a phase. This one changes nothing.
  - {resource: configmaps, namespaces: [default], names: [upgrade-sweep-placeholder], patch: {metadata: {labels: {none: null}}}}
";

struct Draft<'a> {
    release: Option<&'a Release>,
    text: String,
    room: usize,
    /// How many names and comments did not fit.
    omitted: usize,
    has_phase: bool,
}

/// A phase, before it is known how much of it fits.
struct Phase {
    /// Comments for the plan's author.
    notes: Vec<String>,
    /// Why the phase is commented out, if it is.
    objection: Option<String>,
    /// The phase's lines, except `names`.
    keys: String,
    /// Quoted. Empty if the phase selects in another way.
    names: Vec<String>,
}

pub fn draft(findings: &Findings, release: Option<&Release>, ignored: &Ignored) -> String {
    let mut draft =
        Draft { release, text: String::new(), room: ROOM, omitted: 0, has_phase: false };
    for (resource, why) in &findings.unread {
        draft.add_comment(format!("Not compared: {}: {}", quoted(resource), quoted(why)));
    }
    if findings.lacks_values {
        draft.add_comment(
            "Not compared: label values and cordons. Take a new snapshot, which has them.".into(),
        );
    }
    draft.text += "apiVersion: upgrade-sweep/v2\nphases:\n";
    for kind in &findings.kinds {
        let phases = marks::phases(kind, release).into_iter();
        phases
            .chain(objects::phases(findings, kind, release, ignored))
            .for_each(|phase| draft.add_phase(phase));
    }
    // The chart renders no hook for a plan with no phases.
    if !draft.has_phase && release.is_none() {
        draft.text += NO_PHASE;
    }
    draft.add_what_needs_no_phase(findings);
    if draft.omitted > 0 {
        let omitted = draft.omitted;
        draft.text +=
            &format!("# {omitted} more do not fit in a plan. Run this one, and draft another.\n");
    }
    draft.finish()
}

impl Draft<'_> {
    fn add_what_needs_no_phase(&mut self, findings: &Findings) {
        for change in findings.kinds.iter().flat_map(|kind| &kind.marks.changes) {
            self.add_comment(format!("No phase undoes this: {}", escaped(change)));
        }
        for kind in &findings.kinds {
            for object in kind.new.iter().filter(|object| !object.is_replica) {
                if let Treatment::OnlyName(why) = &object.treatment {
                    let name = quoted(&kind.name_of(object));
                    self.add_comment(format!("Not counted, since {}: {name}", escaped(why)));
                }
            }
        }
        let objects = findings
            .vanished
            .iter()
            .map(|(kind, keys)| Vec::from_iter(keys.iter().map(|key| format!("{kind} {key}"))));
        for vanished in objects.chain(findings.kinds.iter().map(|kind| kind.marks.vanished.clone()))
        {
            for name in vanished.iter().take(MOST_VANISHED_OF_A_KIND) {
                self.add_comment(format!("Not counted, since it has vanished: {}", quoted(name)));
            }
            if let more @ 1.. = vanished.len().saturating_sub(MOST_VANISHED_OF_A_KIND) {
                self.add_comment(format!("... and {more} more like it"));
            }
        }
    }

    fn add_comment(&mut self, comment: String) {
        match self.take_room_for(&comment) {
            true => self.text += &format!("# {comment}\n"),
            false => self.omitted += 1,
        }
    }

    fn add_phase(&mut self, Phase { mut notes, objection, mut keys, mut names }: Phase) {
        notes.extend(objection.iter().map(|why| format!("Commented out, since {}.", escaped(why))));
        let notes = String::from_iter(notes.iter().map(|note| format!("  # {note}\n")));
        // A phase is up to three maps.
        self.room = self.room.saturating_sub(1536);
        let (fits, count) = (self.take_room_for(&format!("{notes}{keys}")), names.len());
        names.retain(|name| self.take_room_for(name));
        if !fits || (names.is_empty() && count > 0) {
            self.omitted += count.max(1);
            return;
        }
        self.omitted += count - names.len();
        match names.join(", ") {
            line if line.is_empty() => {}
            line if line.len() <= 80 => keys += &format!("    names: [{line}]\n"),
            _ => keys += &format!("    names:\n      - {}\n", names.join("\n      - ")),
        }
        self.has_phase |= objection.is_none();
        self.text += &notes;
        let prefix = if objection.is_some() { "#" } else { "" };
        self.text.extend(keys.lines().map(|line| format!("{prefix}{line}\n")));
    }

    /// Whether `text` fits in the plan. After the first miss nothing fits, so no phase skips an
    /// earlier one.
    fn take_room_for(&mut self, text: &str) -> bool {
        // The file may have a quarter of the room. Each step of a path or a selector counts as a value.
        let cost = 4 * (text.len() + 9) + 32 * (1 + text.matches(['.', '[', ',']).count());
        self.room = self.room.saturating_sub(cost);
        self.room > 0
    }

    fn finish(self) -> String {
        let Some(Release { hook, .. }) = self.release else { return self.text };
        let plan = String::from_iter(self.text.lines().map(|line| format!("    {line}\n")));
        format!("upgrade-sweep:\n  hook: {hook}\n  inlinePlan: |\n{plan}")
    }
}

fn opening(resource: &Resource) -> String {
    let name = resource.name.to_string();
    format!("  - resource: {}\n", if is_dns_name(&name) { name } else { quoted(&name) })
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::json;

    use super::*;
    use crate::{
        commands::leftovers::findings::{KindFindings, NewObject},
        config::{Plan, Settings},
        model::Metadata,
    };

    #[test]
    fn a_draft_of_more_than_a_plan_can_hold_is_cut_and_stays_valid() {
        for (per_namespace, stem) in [(1, "a"), (40_000, "a"), (40_000, &"a.".repeat(100))] {
            let resource = Resource::built_in::<ConfigMap>();
            let object = |n: usize| {
                let (namespace, name) = (format!("n{}", n / per_namespace), format!("{stem}{n}"));
                let own =
                    json!({"namespace": namespace, "name": name, "uid": "", "resourceVersion": ""});
                NewObject::new(serde_json::from_value::<Metadata>(own).unwrap(), &resource)
            };
            let new = (0..70_000).map(object).collect();
            let mut findings = Findings::default();
            findings.kinds.push(KindFindings {
                resource,
                new,
                others: Vec::new(),
                marks: Default::default(),
            });

            let text = draft(&findings, None, &Ignored::new(Vec::new()));

            let plan = Plan::parse(&text, &Settings::read([]).0).unwrap();
            let named = plan.phases.iter().flat_map(|phase| phase.names.iter().flatten()).count();
            assert!(text.len() <= 1 << 20 && named > 500, "{named} in {} bytes", text.len());
            assert!(text.contains(&format!("\n# {} more do not fit", 70_000 - named)));
        }
    }
}

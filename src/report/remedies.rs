//! For each reason to stay: its fixed word, what it means, and what to do about it.

use std::time::Duration;

use crate::{
    model::{Explanation, KeepMarker as Marker, ObjectName, StayReason},
    output::text,
};

pub const NOT_IN_PLAN: &str = "not-in-plan";

#[rustfmt::skip]
pub fn explain(reason: &StayReason, enough_time: Duration) -> Explanation {
    use StayReason::*;
    let more_time = format!(
        "Set SWEEP_TIMEOUT={} (the chart's timeout), and give Helm a longer --timeout than that.",
        text::duration(enough_time)
    );
    let raise = |setting: &str| format!("Wait, or raise {setting}.");
    let (cause, state, remedy, verb): (_, String, &str, _) = match reason {
        KeepMarker(marker @ (Marker::Annotation(key) | Marker::Label(key) | Marker::InList(key))) => ("keep-marker",
            format!("has the keep marker {key}"),
            "To delete it, remove the marker, or name it in a phase with `allow: [keep-marker]`.",
            Some(verb_to_remove(marker))),
        KeptContent(_, marker @ (Marker::Annotation(key) | Marker::Label(key) | Marker::InList(key))) => ("keep-marker",
            format!("would be deleted with it, and has the keep marker {key}"),
            "To delete both, remove the marker, or add `allow: [contents]`.", Some(verb_to_remove(marker))),
        Controlled(controller) => ("controlled", format!("is controlled by {controller}"),
            "To delete it, remove its controller too, or add `allow: [controlled]`.", None),
        HelmManaged(manager) => ("helm-managed", format!("belongs to {manager}"),
            "To delete it, take it out of its chart or manifests, or add `allow: [helm-managed]`.", None),
        HasObjects(objects) => ("has-objects", format!("has objects that are not orphans: {objects}"),
            "To delete it, remove them, select them in an earlier phase, or add `allow: [data]`.", None),
        HasData => ("data", "has data that would be deleted, and that no backup can bring back".into(),
            "Set its volume's reclaim policy, or its content's deletionPolicy, to Retain. To delete the data, add `allow: [data]`.", Some("describe")),
        CascadesToData(_) => ("data", "would be deleted with it, and has data that no backup can bring back".into(),
            "Delete it yourself, or take it from its owner. To delete the data, add `allow: [data]`.", Some("describe")),
        NotServed => ("data", "serves no version, so its objects cannot be seen".into(),
            "Serve one of its versions. To delete its objects unseen, add `allow: [contents, data]`.", Some("describe")),
        Protected => ("protected", "matches SWEEP_PROTECT".into(),
            "To delete it, change SWEEP_PROTECT.", None),
        NotOwned(None) => ("not-owned", "is owned by no inventory".into(), CHANGE_POLICY, None),
        NotOwned(Some(id)) => ("not-owned", format!("is owned by the inventory {id}"), CHANGE_POLICY, None),
        WorkerIsOld => ("worker-is-old", "the old worker still uses it".into(),
            "Upgrade the worker's image; --reuse-values keeps a pinned tag.", None),
        InUse => ("in-use", "is live and refers to an orphan".into(),
            "Point it at a current object, or delete it.", Some("edit")),
        InUseByGuard => ("in-use", "is live and refers to an orphan".into(),
            "Point it at a current object, or delete it. If it does not need the orphan, add `allow: [in-use]`.", Some("edit")),
        StillDeparting(setting) => ("in-use", "refers to an orphan, and is still being deleted".into(), &raise(setting), Some("describe")),
        UnfinishedPhase(why) => ("unfinished-phase",
            format!("leaves an earlier phase unfinished: it {}", why.as_ref().map_or("is still Terminating".into(), |why| explain(why, enough_time).state)),
            "Finish that first. If the later phases need not wait, add `allow: [unfinished-phase]`.", Some("describe")),
        StillExists(setting) => ("still-exists", "still exists, where the plan expects none".into(),
            &format!("Remove it first. If its deletion is only slow, raise {setting}."), Some("describe")),
        AwaitsNone(_) => ("unfinished-phase", "still exists, where an earlier phase expects none".into(),
            "The later phases run once it is gone.", None),
        OwnedByOrphan => ("owns-live-object", "is live and is owned by an orphan".into(),
            "Remove that ownerReference, or delete it.", Some("edit")),
        HoldsBackup => ("holds-backup", "holds the run's backup, which would be deleted with it".into(),
            "Run in another namespace, or set SWEEP_BACKUP=false.", None),
        WriteFailed(message, _) => ("write-failed", format!("refused a write: {message}"),
            "Fix the error in the message. The message hides all values; the command shows them.", Some("describe")),
        KeepsChanging => ("keeps-changing", "changed under every write".into(),
            "Stop whatever keeps changing it.", Some("describe")),
        NextPass => ("keeps-changing", "it came back or changed in every pass".into(),
            "Stop whatever makes or changes it.", None),
        Terminating(finalizers) if finalizers.names.is_empty() => ("finalizer", "is still Terminating".into(),
            &raise(finalizers.limit), Some("describe")),
        Terminating(finalizers) => {
            let state = format!("is Terminating, held by the finalizer {}", finalizers.names.join(", "));
            match finalizers.are_in_plan {
                true => ("finalizer", state, "Remove the finalizer, or set SWEEP_STRIP_FINALIZERS=true.", Some("edit")),
                false => ("finalizer", state, &format!("Have the finalizer's controller release it. If it is only slow, raise {}.", finalizers.limit), Some("describe")),
            }
        }
        AwaitsObject(_, finalizers) => ("finalizer",
            format!("keeps its CRD Terminating, since it is held by the finalizer {}", finalizers.names.join(", ")),
            &format!("Have the finalizer's controller release it, or remove it in an earlier phase. If it is only slow, raise {}.", finalizers.limit), Some("describe")),
        NoTimeForGrace(finalizers) => ("no-time",
            format!("is Terminating, with too little time left for the grace of {}", finalizers.names.join(", ")),
            &more_time, None),
        NoTime => ("no-time", "there was no time to finish".into(), &more_time, None),
        RunEnded => ("run-ended", "the run ended before it was seen to be gone".into(), "Run again.", None),
        NotInPlan(entries) => (NOT_IN_PLAN, format!("lists what no phase covers: {entries}"),
            "Add a phase for it, or delete it and its entry.", Some("edit")),
        OfDrain(_, words) => return (**words).clone(),
        NotStarted => ("not-started", "a follow-up starts no removal".into(),
            "Run the hook again: repeat the helm upgrade.", None),
        };
    Explanation { cause, state, preface: None, remedy: remedy.into(), verb }
}

const CHANGE_POLICY: &str = "To delete it, change the plan's inventory.policy.";

pub fn command(holder: &ObjectName, reason: &StayReason, verb: Option<&str>) -> Option<String> {
    let command = holder.kubectl(verb?);
    Some(match reason {
        StayReason::KeepMarker(Marker::Annotation(key) | Marker::Label(key))
        | StayReason::KeptContent(_, Marker::Annotation(key) | Marker::Label(key)) => {
            format!("{command} {key}-")
        }
        StayReason::WriteFailed(_, Some(trial)) => trial.to_string(),
        _ => command,
    })
}

fn verb_to_remove(marker: &Marker) -> &'static str {
    match marker {
        Marker::Annotation(_) => "annotate",
        Marker::Label(_) => "label",
        Marker::InList(_) => "edit",
    }
}

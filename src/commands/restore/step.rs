//! Decides the next write for one saved object, from the live object of the same name. It does no
//! I/O.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{entry::Entry, fields, generated, live::Owners, saved::Saved};
use crate::{
    backup,
    backup::{Extras, managers},
    cluster::RESTORE_MANAGER,
    kueue,
    model::{FieldChange, json},
    output::text,
};

pub enum Need {
    Create,
    /// Write this object: the live object with changes.
    Update(Value),
    /// Write this Terminating object, which has lost its finalizer, and then create the saved
    /// object.
    Release(Value),
    ReplaceForwarder,
    LeaveOut(&'static str),
    AwaitRemoval(String),
    Refuse(String),
    Done,
}

pub fn next(entry: &Entry, live: Option<&Value>, owners: &Owners, overwrite: bool) -> Need {
    let is_terminating = |live: &Value| live["metadata"]["deletionTimestamp"].is_string();
    if entry.was_created && live.is_none_or(is_terminating) {
        return Need::Refuse("it was made again, and something else has deleted it".to_owned());
    }
    let Some(live) = live else {
        return match &entry.saved.extras {
            Extras { only_patched: true, .. } => {
                Need::LeaveOut("the run only patched it, and it has gone since")
            }
            Extras { finished: true, .. } => Need::LeaveOut("it had finished, and would run again"),
            _ => Need::Create,
        };
    };
    if is_terminating(live) {
        let finalizers = &live["metadata"]["finalizers"];
        let held =
            if finalizers.is_null() { String::new() } else { format!(", held by {finalizers}") };
        let waiting = format!("it is Terminating{held}; restore again when it is gone");
        return kueue::restore::released(&entry.saved.type_name, live)
            .map_or(Need::AwaitRemoval(waiting), Need::Release);
    }
    if entry.saved.queue.iter().any(|queue| kueue::restore::is_forwarder_from(queue, live)) {
        return Need::ReplaceForwarder;
    }
    let mut resumed = live.clone();
    kueue::restore::resume(&entry.saved.type_name, &mut resumed);
    match reverted_object(entry, resumed.clone(), owners, overwrite) {
        Ok(wanted) if wanted != *live => Need::Update(wanted),
        Ok(_) => with_saved_managers(&entry.saved, live)
            .or_else(|| with_automatic_fields_disowned(&entry.saved, live))
            .map_or(Need::Done, Need::Update),
        Err(_) if resumed != *live => Need::Update(resumed),
        Err(why) => Need::Refuse(why),
    }
}

/// The object to create.
pub fn new_object(saved: &Saved, owners: &Owners) -> Value {
    let mut object = saved.object();
    set_owners(&mut object, saved, owners, |_| true);
    object
}

/// The live object with the run's changes reverted, or why it is left alone.
fn reverted_object(
    entry: &Entry,
    live: Value,
    owners: &Owners,
    overwrite: bool,
) -> Result<Value, String> {
    let saved = &entry.saved;
    let is_original = live["metadata"]["uid"] == saved.extras.uid;
    let is_restored = entry.was_written || managers(&live).iter().any(is_own);
    let mut wanted = live.clone();
    fields::revert(&mut wanted, &saved.extras.patch);
    // A later run may have deleted what this run patched, and that run's restore recreated it.
    let keeps_changes =
        is_original || (saved.extras.only_patched && is_restored && !entry.was_created);
    // The server and its webhooks may add to what a restore writes.
    let differences =
        if keeps_changes { Vec::new() } else { differences(saved, &wanted, !is_restored) };
    if !differences.is_empty() && (!overwrite || entry.was_created) {
        let fields = text::some_of(differences.iter().map(|change| change.path.join(".")), 3);
        return Err(match entry.was_created {
            true => format!("it was made again, but the cluster has changed {fields}"),
            false => format!(
                "the object that has its name differs in {fields}; --overwrite applies the saved one"
            ),
        });
    }
    for change in differences {
        json::set(&mut wanted, &change.path, change.after);
    }
    // An object with no content has no field managers, so a killed restore has left no trace on it.
    let is_anothers = !is_original && !is_restored && wanted == live && !managers(&live).is_empty();
    if !is_anothers {
        // An owner that someone else has removed from the original since is not added back.
        let present = references(&wanted);
        let is_due = |old: &OwnerReference| {
            !is_original
                || present.contains(old)
                || owners.renew(old, &saved.key).as_ref() != Some(old)
        };
        set_owners(&mut wanted, saved, owners, is_due);
    }
    Ok(wanted)
}

fn differences(saved: &Saved, live: &Value, is_strict: bool) -> Vec<FieldChange> {
    let object = saved.object();
    let has_status = object.get("status").is_some();
    let [live, saved] = [live.clone(), object].map(|mut object| {
        generated::remove_from(&mut object);
        saved.extras.automatic.iter().for_each(|pointer| json::remove(&mut object, pointer));
        backup::strip(&mut object, has_status);
        object
    });
    fields::differences(&live, &saved, is_strict)
}

fn references(object: &Value) -> Vec<OwnerReference> {
    Deserialize::deserialize(&object["metadata"]["ownerReferences"]).unwrap_or_default()
}

/// Points the saved references at the owners' present UIDs. A reference to a missing owner is left
/// out, since the garbage collector would delete the object.
fn set_owners(
    object: &mut Value,
    saved: &Saved,
    owners: &Owners,
    is_due: impl Fn(&OwnerReference) -> bool,
) {
    let before = references(object);
    let mut after = before.clone();
    for old in saved.extras.owners.iter().filter(|old| is_due(old)) {
        let new = owners.renew(old, &saved.key);
        after.retain(|present| {
            present.uid != old.uid || new.as_ref().is_some_and(|new| new.uid == old.uid)
        });
        let clashes = |new: &OwnerReference, present: &OwnerReference| {
            present.uid == new.uid
                || (present.controller == Some(true) && new.controller == Some(true))
        };
        after.extend(new.filter(|new| !after.iter().any(|present| clashes(new, present))));
    }
    if after != before {
        json::set(
            object,
            &["metadata", "ownerReferences"],
            (!after.is_empty()).then(|| json!(after)),
        );
    }
}

fn is_own(manager: &Value) -> bool {
    manager["manager"] == RESTORE_MANAGER
}

/// Otherwise the next server-side apply would conflict on each field that the restore wrote.
fn with_saved_managers(saved: &Saved, live: &Value) -> Option<Value> {
    let (own, mut others): (Vec<_>, Vec<_>) = managers(live).iter().cloned().partition(is_own);
    let is_present = |old: &Value| {
        others.iter().any(|entry| {
            ["manager", "operation", "subresource"].iter().all(|key| entry[key] == old[key])
        })
    };
    let lost: Vec<_> =
        saved.extras.managed_fields.iter().filter(|old| !is_present(old)).cloned().collect();
    let is_applied = !lost.is_empty() || others.iter().any(|entry| entry["operation"] == "Apply");
    others.extend(lost);
    (is_applied && !own.is_empty()).then(|| {
        let mut object = live.clone();
        object["metadata"]["managedFields"] = others.into();
        object
    })
}

/// Leaves the fields that the server picked for a Service without a manager again. Otherwise the
/// next backup would take them for someone's choice.
fn with_automatic_fields_disowned(saved: &Saved, live: &Value) -> Option<Value> {
    let automatic = Some(&saved.extras.automatic).filter(|all| !all.is_empty())?;
    let mut object = live.clone();
    let entries = object["metadata"]["managedFields"].as_array_mut()?;
    for own in entries.iter_mut().filter(|entry| is_own(entry)) {
        let picked =
            backup::pickable(live).into_iter().filter(|(field, _)| automatic.contains(field));
        picked.for_each(|(_, managed)| json::remove(own, &managed));
    }
    (object != *live).then_some(object)
}

//! What to do about work that was deleted, is stranded or stalled, or never ends.

use super::{Concern, Observer, WorkEntry, WorkState};
use crate::{
    kueue::{
        objects::{POD_GROUP_KEY, QUEUE_LABEL, WorkOwner},
        pools::{NoRoute, Queues, route, successor},
    },
    model::{Key, ObjectName, Record},
    output::text::shell_word,
};

const FORWARD: &str = "Run again with SWEEP_FORWARD=used (the chart's forward): all of it then continues in the new queues.";
const NAME_A_SUCCESSOR: &str = "Once its pool has a successor, the next run or follow-up that forwards sends it there. \
    An admin can name one in SWEEP_SUCCESSORS (the chart's successors).";
const MAKE_THE_QUEUE: &str =
    "Make its LocalQueue again under the same name, on a current ClusterQueue.";
const SET_QUEUE: &str =
    "To move just one, set QUEUE to a LocalQueue of its namespace and run its command.";
const RUN_THE_COMMAND: &str = "To move just one, run its command.";
const MOVE_WHEN_READY: &str =
    "When its owner is ready, run its command: its Pods then start again in the new queue.";
const MOVE_LATER: &str = "Once that queue admits work, run its command.";
const HAND_OVER_FIRST: &str =
    "An admin must first fix what keeps its pool, and run the hook again.";
const SUBMIT_AGAIN: &str = "It must be submitted again, in a form that fits a current queue.";
const START_AGAIN: &str =
    "Evicting a Pod deletes it. Unless it has a controller, start it again on a new queue.";
const RELEASE_THE_GROUP: &str = "Evicting a Pod group deletes its Pods. They stay Terminating until its command deletes \
    their Workload. Then start them again on a new queue.";
const CLEAR_THE_TEMPLATE: &str = "This elastic Job has scaled up, so its Pod template still names the old \
    queue. It can start again only after its command has removed that.";

/// Fills in the remedy and the command, where the work needs a person.
pub fn add(report: Observer<'_>, workload: &Record, entry: &mut WorkEntry) {
    let queues = report.engine.queues();
    let (Some(facts), Some(key)) = (workload.workload(), workload.queue_key()) else { return };
    if matches!(entry.concern, Concern::Stalled | Concern::NeverEnds) {
        return add_way_to_move(report, workload, entry);
    }
    if entry.concern == Concern::Deleted {
        let is_group = facts.is_pod_group();
        entry.remedy = Some(if is_group { RELEASE_THE_GROUP } else { START_AGAIN }.to_owned());
        entry.command = is_group.then(|| queues.catalog.name_of(workload).kubectl("delete"));
        return;
    }
    if let Some(obstacles) =
        report.handover.obstacles.get(&workload.uid).filter(|_| entry.concern == Concern::Waiting)
    {
        entry.remedy = Some(submit_again(obstacles));
        return;
    }
    let successor = successor(queues, &entry.cluster_queue).ok();
    let mut remedies = Vec::new();
    let has_local_queue = queues.local_queue(&key).is_some_and(|queue| !queue.is_orphan());
    if entry.state == WorkState::Stranded && !has_local_queue {
        remedies.push(
            match (report.forwarding.is_recorded(&key, queues.settings.dry_run), successor) {
                (true, Some(_)) => FORWARD,
                (true, None) => NAME_A_SUCCESSOR,
                (false, _) => MAKE_THE_QUEUE,
            },
        );
        let known = successor.and_then(|successor| local_queue_on(queues, successor, &key));
        let queue = known.map_or("\"${QUEUE:?}\"".to_owned(), |key| shell_word(&key.name));
        entry.command = relabel_command(report, workload, entry, &queue);
        remedies.extend(
            entry
                .command
                .as_ref()
                .map(|_| if known.is_some() { RUN_THE_COMMAND } else { SET_QUEUE }),
        );
    }
    if facts.replaces.is_some() && entry.state == WorkState::Stranded {
        remedies.push(CLEAR_THE_TEMPLATE);
        entry.command = owner_of(workload)
            .map(|job| format!("{} --type=merge -p '{STALE_TEMPLATE}'", job.kubectl("patch")));
    }
    entry.remedy = (!remedies.is_empty()).then(|| remedies.join(" "));
}

/// For work that is left running in an old queue, or whose Pod cannot start.
fn add_way_to_move(report: Observer<'_>, record: &Record, entry: &mut WorkEntry) {
    let queues = report.engine.queues();
    let pool = record.reserved_in().filter(|pool| queues.is_old(pool));
    let command = || Some(move_command(&record.key, report.pods.submitter_of(record)));
    let remedy;
    (remedy, entry.command) = match (pool, report.handover.obstacles.get(&record.uid)) {
        (_, Some(obstacles)) => (submit_again(obstacles), None),
        (None, None) => (SUBMIT_AGAIN.to_owned(), None),
        (Some(pool), None) => match route(queues, record, pool) {
            Err(NoRoute::NoSuccessor(why))
                if !(queues.kueue.assumed.has_successors && why.may_appear()) =>
            {
                (format!("Its pool has no successor: {why}. {NAME_A_SUCCESSOR}"), None)
            }
            Err(NoRoute::NotForwarded) => (HAND_OVER_FIRST.to_owned(), None),
            Err(NoRoute::NotAdmitting(why)) => {
                (format!("Its new queue {why}. {MOVE_LATER}"), command())
            }
            _ => (MOVE_WHEN_READY.to_owned(), command()),
        },
    };
    entry.remedy = Some(remedy);
}

fn submit_again(obstacles: &[String]) -> String {
    format!("{SUBMIT_AGAIN} It {}.", obstacles.join(", and "))
}

/// The command that moves a Workload, with all else that its submitter has in old queues.
pub fn move_command(workload: &Key, submitter: Option<WorkOwner>) -> String {
    let WorkOwner { kind, name } = submitter
        .unwrap_or_else(|| WorkOwner { kind: "Workload".into(), name: workload.name.clone() });
    // An owner's kind is free text, and must not be able to pass for a flag.
    let work = shell_word(&format!("{}/{name}", kind.to_lowercase().trim_start_matches('-')));
    format!("upgrade-sweep move {work} -n {}", shell_word(workload.namespace().unwrap_or_default()))
}

/// A LocalQueue beside `old` that points at the successor, and is no forwarder.
fn local_queue_on<'a>(queues: Queues<'a>, successor: &'a Record, old: &Key) -> Option<&'a Key> {
    let mut neighbours = queues.local_queues_on(&successor.key.name, old);
    neighbours.find(|queue| queue.forwarded().is_none()).map(|queue| &queue.key)
}

/// `None` where only a forwarder can move the work.
fn relabel_command(
    report: Observer<'_>,
    record: &Record,
    entry: &WorkEntry,
    queue: &str,
) -> Option<String> {
    let (workload, facts) = (report.engine.context.catalog.name_of(record), record.workload()?);
    let relabel = |object: &ObjectName| {
        format!("{} {QUEUE_LABEL}={queue}", object.kubectl("label --overwrite"))
    };
    let named = |resource: &str, name| ObjectName {
        resource: resource.into(),
        key: record.key.sibling(name),
        ..workload.clone()
    };
    let Some(owner) = owner_of(record) else {
        return Some(format!(
            "{} --type=merge -p '{{\"spec\":{{\"queueName\":\"'{queue}'\"}}}}'",
            workload.kubectl("patch")
        ));
    };
    match (&*owner.kind, &entry.controller) {
        // Kueue refuses to change an elastic Job's label.
        _ if facts.is_elastic => None,
        // Kueue copies a Deployment's own label over that of its template.
        ("Pod", Some(controller)) if &*controller.kind == "Deployment" => {
            Some(relabel(&named("deployment.apps", &controller.name)))
        }
        ("Pod", None) if facts.is_pod_group() => {
            let namespace = shell_word(record.key.namespace()?);
            let group = shell_word(&format!("{POD_GROUP_KEY}={}", record.key.name));
            Some(format!(
                "kubectl label --overwrite -n {namespace} pods -l {group} {QUEUE_LABEL}={queue}"
            ))
        }
        // If the Pod could not be read, it may have a controller that would undo the change.
        ("Pod", None) if !report.pods.of(record).is_empty() => Some(relabel(&owner)),
        ("Pod", _) => None,
        ("StatefulSet", _) => Some(relabel(&owner)),
        // With the label alone, an evicted Job stays stuck.
        _ => Some(format!("{} && {}", relabel(&owner), workload.kubectl("delete"))),
    }
}

fn owner_of(workload: &Record) -> Option<ObjectName> {
    let owner = workload.workload()?.owner.as_ref()?;
    let group = owner.api_version.rsplit_once('/').map(|(group, _)| format!(".{group}"));
    let resource = format!("{}{}", owner.kind.to_lowercase(), group.unwrap_or_default());
    // An owner's kind is free text, and must not be able to pass for a flag.
    let resource = resource.trim_start_matches('-').into();
    Some(ObjectName {
        resource,
        kind: (*owner.kind).into(),
        key: workload.key.sibling(&owner.name),
    })
}

const STALE_TEMPLATE: &str = concat!(
    r#"{"spec":{"template":{"metadata":{"labels":{"kueue.x-k8s.io/cluster-queue-name":null},"#,
    r#""annotations":{"kueue.x-k8s.io/workload":null,"kueue.x-k8s.io/workload-slice-name":null}}}}}"#,
);

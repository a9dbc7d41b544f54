//! What must hold for each run: its writes were allowed, and what it says is true.

use crate::check_end;
use crate::fill::{self, Objects};
use crate::oracle;
use crate::scenario::{Disturbance, JobState};
use crate::support::*;
use crate::trial::Trial;

pub fn check(trial: &Trial, run: &Outcome) {
    let now = fill::read(trial.cluster, trial.scenario);
    for id in trial.scenario.objects.iter().map(|object| &object.id) {
        let may_go = trial.expected.gone.contains(id) && !trial.expected.finishing.contains(id);
        assert!(may_go || trial.is_left(&now, id), "{id} must stay");
    }
    run.writes().into_iter().for_each(|write| check_write(trial, write));
    check_order(trial, run);
    if run.killed {
        let was_sent = matches!(trial.scenario.disturbance, Disturbance::Sigkill(_));
        assert!(was_sent && run.code == 137, "the run died of a signal");
    } else {
        check_verdict(trial, run, &now);
    }
}

/// Whether the run has a right to leave something for the next one.
pub fn was_cut_short(trial: &Trial, run: &Outcome) -> bool {
    // The short drain timeout of these seeds also ends a slow drain, and the retries of a write.
    let is_timeout = |hold: &Value| {
        ["still-busy", "stop-unconfirmed", "write-failed"].contains(&text(&hold["cause"]))
    };
    let has_timed_out = oracle::may_wait_for_a_successor(trial.scenario)
        && (run.code == 3 || items(&run.report["holds"]).iter().any(is_timeout));
    let was_signalled = matches!(trial.scenario.disturbance, Disturbance::Sigterm(_));
    run.killed || (was_signalled && run.code == 143) || has_timed_out
}

fn check_write(trial: &Trial, write: &Request) {
    // The audit log has no body for a request that the server did not get to read.
    if write.body.is_null() && !(200..300).contains(&write.code) {
        return;
    }
    if write.verb == "create" {
        let id = Id::of(&write.body);
        let is_forwarder = write.resource == "localqueues"
            && (trial.expected.forwarders.keys())
                .any(|queue| queue.namespace == write.namespace && queue.name == id.name);
        let is_for_old_work =
            check_end::is_placeholder(&write.body) && is_name_of_old_work(trial, write, &id.name);
        return assert!(
            is_forwarder || is_for_old_work || is_own(write, &id.name),
            "it must not create: {write:?}"
        );
    }
    let guard = &write.body[if write.verb == "delete" { "preconditions" } else { "metadata" }];
    let is_guarded = guard["uid"].is_string() && guard["resourceVersion"].is_string();
    assert!(is_guarded, "a write lacks its preconditions: {write:?}");
    let target = trial.before.iter().find(|(_, object)| object["metadata"]["uid"] == guard["uid"]);
    let is_allowed = match target {
        Some((id, workload)) if id.kind == "Workload" => is_deactivation(trial, workload, write),
        Some((id, _)) => trial.expected.gone.contains(id),
        None => is_own(write, &write.name) || is_name_of_old_work(trial, write, &write.name),
    };
    assert!(is_allowed, "a write to an object that must stay as it is: {write:?}");
}

/// Where a handover may put a placeholder, and take it away again.
fn is_name_of_old_work(trial: &Trial, write: &Request, name: &str) -> bool {
    let id = Id::namespaced("LocalQueue", &write.namespace, name);
    write.resource == "localqueues"
        && trial.scenario.hands_over()
        && trial.expected.gone.contains(&id)
        && !trial.expected.forwarders.contains_key(&id)
        && trial
            .scenario
            .jobs
            .iter()
            .any(|job| job.local_queue == id && job.state == JobState::Running)
}

fn is_own(write: &Request, name: &str) -> bool {
    matches!(&*write.resource, "configmaps" | "secrets")
        && write.namespace == "default"
        && name.starts_with("upgrade-sweep-")
}

/// Or its undoing. It is only for running work that the drain of its queue cannot reach.
fn is_deactivation(trial: &Trial, workload: &Value, write: &Request) -> bool {
    let owner = &workload["metadata"]["ownerReferences"][0]["name"];
    let job = trial.scenario.jobs.iter().find(|job| *owner == job.name).unwrap();
    let spec = write.body["spec"].as_object();
    spec.is_some_and(|spec| spec.keys().eq(["active"]))
        && !trial.scenario.hands_over()
        && job.state == JobState::Running
        && trial.expected.gone.contains(&job.local_queue)
        && trial.scenario.object(&job.local_queue).stop_policy.is_some()
}

/// A delete that succeeds shows that its object was still there.
fn check_order(trial: &Trial, run: &Outcome) {
    let scenario = trial.scenario;
    let deleted: Vec<_> = (run.requests.iter())
        .filter(|request| request.verb == "delete" && (200..300).contains(&request.code))
        .filter_map(|delete| {
            // A placeholder has the name of the LocalQueue that it follows.
            let has_its_uid =
                |id| trial.before[id]["metadata"]["uid"] == delete.body["preconditions"]["uid"];
            scenario.objects.iter().find(|object| has_its_uid(&object.id))
        })
        .collect();
    for (n, used) in deleted.iter().enumerate() {
        for user in &deleted[n + 1..] {
            let is_wrong = oracle::goes_first(scenario, user, used);
            assert!(!is_wrong, "{} was deleted before its user, {}", used.id, user.id);
        }
    }
}

fn check_verdict(trial: &Trial, run: &Outcome, now: &Objects) {
    let Trial { scenario, expected, .. } = trial;
    let outcome = text(&run.report["outcome"]);
    let codes = [("clean", 0), ("residue", 1), ("failed", 3), ("interrupted", 143)];
    assert!(codes.contains(&(outcome, run.code)), "exit {} with the outcome {outcome:?}", run.code);
    let verdict = run.stdout.lines().last().unwrap_or_default();
    let start =
        if outcome == "clean" && run.has_stuck_work() { "needs attention" } else { outcome };
    assert!(verdict.starts_with(start), "the verdict is not the report's outcome, {outcome}");
    for id in scenario.objects.iter().map(|object| &object.id) {
        let is_false = run.reported(id)["result"] == "deleted" && trial.is_left(now, id);
        assert!(!is_false, "{id} is reported as deleted, but is there");
    }
    // The other of two runs may still be draining, and a run may own up to a queue left stopped.
    if scenario.disturbance != Disturbance::SecondRun && !verdict.contains("have been resumed") {
        check_end::check_given_back(trial, now);
    }
    if outcome != "clean" && was_cut_short(trial, run) {
        return;
    }
    assert_eq!(outcome, expected.outcome(), "the outcome (left) is not the oracle's (right)");
    for id in scenario.objects.iter().filter(|object| object.is_orphan).map(|object| &object.id) {
        if expected.finishing.contains(id) {
            assert_eq!(run.reported(id)["cause"], "finishing", "the report's cause for {id}");
        } else if expected.gone.contains(id) {
            assert!(!trial.is_left(now, id), "{id} must be gone");
        } else {
            let result = if expected.residue.contains(id) { "residue" } else { "kept" };
            assert_eq!(run.reported(id)["result"], result, "the report's result for {id}");
        }
    }
}

//! What must hold once the last run of a seed has ended.

use std::io::Read;

use base64::prelude::*;
use flate2::read::MultiGzDecoder;

use crate::fill::{self, Objects};
use crate::oracle;
use crate::scenario::{Job, JobState};
use crate::support::kueue::reserved_queue;
use crate::support::*;
use crate::trial::Trial;

pub fn check(trial: &Trial) {
    let now = fill::read(trial.cluster, trial.scenario);
    for id in trial.scenario.objects.iter().map(|object| &object.id) {
        let must_go = trial.expected.gone.contains(id);
        let fate = if must_go { "be gone" } else { "stay" };
        assert!(trial.is_left(&now, id) != must_go, "{id} must {fate}");
        if !must_go {
            assert_eq!(whole(&now[id]), whole(&trial.before[id]), "{id} has changed");
        }
    }
    check_given_back(trial, &now);
    check_forwarders(trial, &now);
    check_backup(trial);
    trial.scenario.jobs.iter().for_each(|job| check_job(trial, job, &now));
}

/// Each queue and Workload that is not on its way out is as it was, with no trace of a run.
pub fn check_given_back(trial: &Trial, now: &Objects) {
    for (id, object) in now {
        if ["ClusterQueue", "Workload"].contains(&id.kind.as_str())
            && object["metadata"]["deletionTimestamp"].is_null()
        {
            assert_eq!(content(object), content(&trial.before[id]), "{id} was not given back");
        }
    }
}

/// The part of an object that a backup brings back.
fn content(object: &Value) -> Value {
    let map = |value: &Value| value.as_object().cloned().unwrap_or_default();
    json!({
        "spec": map(&object["spec"]),
        "data": map(&object["data"]),
        "labels": map(&object["metadata"]["labels"]),
        "annotations": map(&object["metadata"]["annotations"]),
    })
}

fn whole(object: &Value) -> Value {
    let rest = ["finalizers", "ownerReferences", "deletionTimestamp"];
    json!([content(object), rest.map(|field| &object["metadata"][field])])
}

fn check_forwarders(trial: &Trial, now: &Objects) {
    let placeholder = now.values().find(|object| is_placeholder(object));
    assert!(placeholder.is_none(), "a placeholder has outlived the old work: {placeholder:?}");
    for (id, successor) in &trial.expected.forwarders {
        let Some(forwarder) = now.get(id) else { panic!("{id} must be forwarded") };
        let mut spec = trial.before[id]["spec"].clone();
        spec["clusterQueue"] = json!(successor.name);
        assert_eq!(forwarder["spec"], spec, "the spec of the forwarder {id}");
        let (metadata, old) = (&forwarder["metadata"], &trial.scenario.queue_of(id).id);
        let is_marked = metadata["labels"]["upgrade-sweep/forwarded"] == "true"
            && metadata["annotations"]["upgrade-sweep/forwarded-from"] == old.name;
        assert!(is_marked && metadata["ownerReferences"].is_null(), "a bad forwarder: {forwarder}");
    }
}

fn check_backup(trial: &Trial) {
    let secrets = trial.cluster.list("Secret");
    let parts = secrets.iter().filter_map(|part| part["data"]["objects.v3.yaml.gz"].as_str());
    let mut saved = Vec::<Value>::new();
    for part in parts {
        let (zipped, mut yaml) = (BASE64_STANDARD.decode(part).unwrap(), String::new());
        MultiGzDecoder::new(&zipped[..]).read_to_string(&mut yaml).unwrap();
        let objects = yaml.lines().filter(|line| line.starts_with('{'));
        saved.extend(objects.map(|line| serde_json::from_str::<Value>(line).unwrap()));
    }
    for id in &trial.expected.gone {
        let copies: Vec<_> = saved.iter().filter(|copy| Id::of(copy) == *id).collect();
        assert!(!copies.is_empty(), "{id} is in no backup");
        for copy in copies {
            assert_eq!(content(copy), content(&trial.before[id]), "the backup of {id}");
        }
    }
}

fn workload_of<'a>(job: &Job, now: &'a Objects) -> &'a Value {
    let is_its = |object: &&Value| {
        object["kind"] == "Workload" && object["metadata"]["ownerReferences"][0]["name"] == job.name
    };
    now.values().find(is_its).unwrap_or_else(|| panic!("{} lost its Workload", job.name))
}

/// Returns its Workload.
pub fn assert_runs_on(trial: &Trial, job: &Job, now: &Objects) -> Id {
    let (workload, old) = (workload_of(job, now), &trial.scenario.queue_of(&job.local_queue).id);
    let was_evicted = !condition(workload, "Evicted").is_null();
    assert!(
        reserved_queue(workload) == Some(&old.name) && !was_evicted,
        "{} was evicted",
        job.name
    );
    Id::of(workload)
}

fn check_job(trial: &Trial, job: &Job, now: &Objects) {
    let Trial { cluster, scenario, expected, .. } = trial;
    let (Job { name, local_queue, state }, workload) = (job, workload_of(job, now));
    let old = scenario.queue_of(local_queue).id.name.as_str();
    let has_successor = oracle::successor(scenario, scenario.queue_of(local_queue)).is_some();
    if has_successor && scenario.forward != Some("none") && *state != JobState::Finished {
        assert!(now.contains_key(local_queue), "{name} is stranded");
    }
    if *state != JobState::Running {
        return;
    }
    if !expected.gone.contains(local_queue) {
        assert_runs_on(trial, job, now);
        return;
    } else if scenario.hands_over() {
        return;
    }
    assert!(reserved_queue(workload) != Some(old), "{old} went from under {name}");
    if let Some(successor) = expected.forwarders.get(local_queue)
        && scenario.object(local_queue).stop_policy.is_none()
    {
        wait_until(&format!("{name} runs in {successor}"), || {
            reserved_queue(&cluster.get(&Id::of(workload))) == Some(&successor.name)
        });
    }
}

pub fn is_placeholder(object: &Value) -> bool {
    object["metadata"]["labels"]["upgrade-sweep/placeholder"].is_string()
}

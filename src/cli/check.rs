//! `--check`: whether settings and plans are valid, with no cluster, and which permissions they need.

use std::{collections::BTreeMap, io, path::Path};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    config::{
        Plan, Settings,
        permissions::{self, Purpose},
    },
    model::OWN_LABEL,
    text::printable,
};

/// What to print, or what is wrong.
pub type Verdict = Result<String, String>;

/// Checks this process's own settings.
pub fn environment(settings: &Settings, mistakes: Vec<String>) -> Vec<Verdict> {
    vec![check(settings, mistakes, Plan::load(settings), "<own namespace>")]
}

/// Checks every hook in the output of `helm template`.
pub fn manifests(input: impl io::Read) -> Vec<Verdict> {
    let documents = serde_yaml::Deserializer::from_reader(input).map(Value::deserialize);
    let objects: Vec<_> = match documents.collect() {
        Ok(objects) => objects,
        Err(error) => return vec![Err(format!("standard input is not YAML: {error}"))],
    };
    let is_hook = |object: &&Value| {
        object["kind"] == "Job" && object["metadata"]["labels"][OWN_LABEL.0] == OWN_LABEL.1
    };
    let verdicts: Vec<_> = objects.iter().filter(is_hook).map(|job| hook(job, &objects)).collect();
    if verdicts.is_empty() {
        // Otherwise a `helm template` that failed would pass, since a pipe hides its exit code.
        return vec![Err("standard input has no hook of upgrade-sweep".to_owned())];
    }
    verdicts
}

fn hook(job: &Value, objects: &[Value]) -> Verdict {
    let pod = &job["spec"]["template"]["spec"];
    // The kubelet turns $$ into $.
    let variable = |entry: &Value| {
        (text(&entry["name"]).into(), text(&entry["value"]).replace("$$", "$").into())
    };
    let (settings, mistakes) = Settings::read(items(&pod["containers"][0]["env"]).map(variable));
    let volume = items(&pod["volumes"]).find(|volume| volume["name"] == "plan");
    let config_map = objects.iter().find(|object| {
        object["kind"] == "ConfigMap"
            && Some(&object["metadata"]["name"])
                == volume.map(|volume| &volume["configMap"]["name"])
    });
    let path = settings.plan.as_deref().unwrap_or(Path::new(""));
    let source = config_map
        .zip(path.file_name())
        .and_then(|(map, file)| map["data"][file.to_str()?].as_str());
    let plan = source.ok_or("the ConfigMap with its plan is not in the input".to_owned());
    let plan = plan.and_then(|source| Plan::parse_file(path, source, &settings));
    let name = |words| format!("Job {}: {words}", printable(text(&job["metadata"]["name"])));
    check(&settings, mistakes, plan, text(&job["metadata"]["namespace"])).map(name).map_err(name)
}

fn check(
    settings: &Settings,
    mut mistakes: Vec<String>,
    plan: Result<Plan, String>,
    namespace: &str,
) -> Verdict {
    let plan = plan.map_err(|mistake| mistakes.push(mistake)).ok();
    let Some(plan) = plan.filter(|_| mistakes.is_empty()) else { return Err(mistakes.join("; ")) };
    let mut is_optional = BTreeMap::new();
    for permission in permissions::needed(&plan, settings, namespace) {
        *is_optional.entry(permission.to_string()).or_insert(true) &=
            permission.purpose == Purpose::Optional;
    }
    let lines = is_optional.iter().map(|(words, &optional)| {
        format!("\n  {}{}", printable(words), if optional { " (optional)" } else { "" })
    });
    Ok(format!("plan {} is valid, and needs:{}", printable(&plan.name), lines.collect::<String>()))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

//! The hooks in the output of `helm template`.

use std::{io, path::Path};

use regex::Regex;
use serde_json::Value;

use crate::{
    config::{Plan, Settings, plan},
    model::OWN_LABEL,
    output::text::printable,
};

const NO_HOOK: &str = "standard input has no hook of upgrade-sweep; the chart renders none if it is disabled, or if its plan has no phases";

/// One Job of the chart, as its Pod would start.
pub struct Hook {
    /// Such as "Job shop-upgrade-sweep".
    pub title: String,
    pub namespace: String,
    pub settings: Settings,
    /// The error lists every mistake in the plan and the settings.
    pub plan: Result<Plan, String>,
}

pub fn read(mut input: impl io::Read) -> Result<Vec<Hook>, String> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).map_err(|error| format!("standard input: {error}"))?;
    let yaml = encoding_rs::UTF_8.decode(&bytes).0;
    let (mut objects, mut first_mistake) = (Vec::<Value>::new(), None);
    let separator = Regex::new(r"(?m)^---(\s|$)").expect("a valid regex");
    let documents = separator.split(&yaml).filter(|document| !document.trim().is_empty());
    for (number, document) in (1..).zip(documents) {
        match plan::objects(document) {
            Ok(found) => objects.extend(found),
            Err(why) => {
                let mistake = format!("standard input is not YAML: document {number}: {why}");
                // The parent's own objects may pass the parser's limits, and are not needed.
                if document.contains(OWN_LABEL.0) && document.contains(OWN_LABEL.1) {
                    return Err(mistake);
                }
                first_mistake.get_or_insert(mistake);
            }
        }
    }

    let is_hook = |object: &&Value| {
        object["kind"] == "Job" && object["metadata"]["labels"][OWN_LABEL.0] == OWN_LABEL.1
    };
    let hooks: Vec<_> = objects.iter().filter(is_hook).map(|job| hook(job, &objects)).collect();
    if hooks.is_empty() {
        // Otherwise a `helm template` that failed would pass, since a pipe hides its exit code.
        return Err(first_mistake.unwrap_or(NO_HOOK.into()));
    }
    Ok(hooks)
}

fn hook(job: &Value, objects: &[Value]) -> Hook {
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
    let plan = plan.and_then(|source| {
        Plan::parse_file(path, source, &settings).map_err(|why| why.to_string())
    });
    Hook {
        title: format!("Job {}", printable(text(&job["metadata"]["name"]))),
        namespace: text(&job["metadata"]["namespace"]).to_owned(),
        plan: super::collect_mistakes(plan, mistakes),
        settings,
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

//! `helm template`, and ways to look at its result.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::helm::{Helm, chart, write_parent};
use crate::support::api::{items, text};
use crate::support::plane::process::Scratch;

/// The release `demo` in the namespace `ops`.
pub const RELEASE: [&str; 3] = ["demo", "--namespace", "ops"];

#[derive(Debug, PartialEq)]
pub struct Rendered(pub Vec<Value>);

/// The chart as a release of its own.
#[track_caller]
pub fn render(values: Value) -> Rendered {
    render_with(&chart(), &RELEASE, values)
}

/// The chart as a dependency of another.
#[track_caller]
pub fn render_in_parent(values: Value, global: Value) -> Rendered {
    let parent = Scratch::new();
    write_parent(&parent, &["upgrade-sweep"]);
    render_with(parent.path(), &RELEASE, json!({"upgrade-sweep": values, "global": global}))
}

#[track_caller]
pub fn render_with(chart: &Path, args: &[&str], values: Value) -> Rendered {
    let [v3, v4] = [Helm::V3, Helm::V4].map(|helm| template(helm, chart, args, &values));
    assert_eq!(v3, v4, "Helm 3 and Helm 4 differ");
    v4.unwrap()
}

#[track_caller]
pub fn assert_refused(values: Value, complaint: &str) {
    assert_refused_by(&chart(), values, complaint);
}

#[track_caller]
pub fn assert_refused_by(chart: &Path, values: Value, complaint: &str) {
    for helm in [Helm::V3, Helm::V4] {
        let Err(error) = template(helm, chart, &RELEASE, &values) else {
            panic!("{helm:?} accepts {values}");
        };
        assert!(error.contains(complaint), "{helm:?} does not say {complaint:?}: {error}");
    }
}

/// Values with an inline plan that has `keys` beside its apiVersion.
pub fn inline(mut keys: Value) -> Value {
    if keys["apiVersion"].is_null() {
        keys["apiVersion"] = json!("upgrade-sweep/v2");
        // So that a test sees only the rules that it is about.
        keys.as_object_mut()
            .unwrap()
            .entry("allow")
            .or_insert(json!(["in-use", "contents", "data"]));
    }
    json!({"inlinePlan": keys})
}

/// `values` with the top-level keys of `more`.
pub fn with(values: &Value, more: Value) -> Value {
    let mut values = values.as_object().unwrap().clone();
    values.extend(more.as_object().unwrap().clone());
    values.into()
}

fn template(helm: Helm, chart: &Path, args: &[&str], values: &Value) -> Result<Rendered, String> {
    let home = Scratch::new();
    let mut command = helm.command(home.path());
    command.arg("template").args(args).arg(chart);
    command.arg("--values").arg(home.write("values.json", values.to_string()));
    let output = command.output().unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    // A warning counts too: users would see it at every upgrade.
    if !output.status.success() || !complaint.is_empty() {
        return Err(complaint);
    }
    let documents = serde_yaml::Deserializer::from_slice(&output.stdout);
    let objects = documents.map(|document| Value::deserialize(document).unwrap());
    Ok(Rendered(objects.filter(|object| !object.is_null()).collect()))
}

impl Rendered {
    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.0.iter().filter(|object| object["kind"] == kind).collect()
    }

    #[track_caller]
    pub fn only(&self, kind: &str) -> &Value {
        let [object] = self.all(kind)[..] else { panic!("not exactly one {kind}: {self:#?}") };
        object
    }

    /// One of several hooks: the Job of this name, and the ConfigMap that its `plan` volume names.
    #[track_caller]
    pub fn hook(&self, name: &str) -> Self {
        let find = |kind, name: &str| {
            let found =
                self.all(kind).into_iter().find(|object| object["metadata"]["name"] == name);
            found.unwrap_or_else(|| panic!("no {kind} {name}: {self:#?}")).clone()
        };
        let job = find("Job", name);
        let volume = &job["spec"]["template"]["spec"]["volumes"][0];
        assert_eq!(volume["name"], "plan");
        Self(vec![find("ConfigMap", text(&volume["configMap"]["name"])), job])
    }

    pub fn pod(&self) -> &Value {
        &self.only("Job")["spec"]["template"]
    }

    pub fn container(&self) -> &Value {
        &self.pod()["spec"]["containers"][0]
    }

    pub fn env(&self) -> BTreeMap<&str, &str> {
        let variables = items(&self.container()["env"]).iter();
        variables.map(|pair| (text(&pair["name"]), pair["value"].as_str().unwrap())).collect()
    }

    /// The variables that begin with `SWEEP_`.
    pub fn settings(&self) -> BTreeMap<&str, &str> {
        self.env().into_iter().filter(|(name, _)| name.starts_with("SWEEP_")).collect()
    }

    /// The text of the file that `SWEEP_PLAN` names.
    pub fn plan(&self) -> &str {
        let (folder, file) = self.env()["SWEEP_PLAN"].rsplit_once('/').unwrap();
        let config_map = self.only("ConfigMap");
        assert_eq!(self.container()["volumeMounts"][0]["mountPath"], folder);
        let volume = &self.pod()["spec"]["volumes"][0];
        assert_eq!(volume["configMap"]["name"], config_map["metadata"]["name"]);
        config_map["data"][file].as_str().unwrap()
    }

    /// Each rule as `<namespace or "cluster">: <verbs> <resource> [<names>]`.
    pub fn rules(&self) -> BTreeSet<String> {
        let joined = |list| items(list).iter().map(text).collect::<Vec<_>>().join(",");
        let mut lines = BTreeSet::new();
        for role in [self.all("ClusterRole"), self.all("Role")].concat() {
            let scope = role["metadata"]["namespace"].as_str().unwrap_or("cluster");
            for rule in items(&role["rules"]) {
                let [verbs, plural, group, names] =
                    ["verbs", "resources", "apiGroups", "resourceNames"]
                        .map(|key| joined(&rule[key]));
                let resource = format!("{plural}.{group}");
                let line = format!("{scope}: {verbs} {} {names}", resource.trim_end_matches('.'));
                lines.insert(line.trim_end().to_owned());
            }
        }
        lines
    }
}

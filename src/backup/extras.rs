//! What a restore needs and `kubectl apply` must not get. Format 2 has a line of it for each manifest.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::FieldChange;

/// Later releases must be able to read this.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Extras {
    pub uid: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<OwnerReference>,
    /// For an object of a Helm release: Helm's entries, and those of others who apply.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub managed_fields: Vec<Value>,
    /// For a Service: JSON pointers to the addresses and ports that the server picked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub automatic: Vec<String>,
    /// What the next patch was to change. `before` is left out where the manifest has it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patch: Vec<FieldChange>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub terminating: bool,
    /// No phase was to delete it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_patched: bool,
}

impl Extras {
    /// They count toward a record's digest, so they hold nothing that a status update changes.
    pub fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let is_helms = metadata["annotations"]["meta.helm.sh/release-name"].is_string();
        let is_needed = |entry: &&Value| {
            let applies = entry["manager"] == "helm" || entry["operation"] == "Apply";
            is_helms && applies && entry["subresource"].is_null()
        };
        let mut managed_fields = Vec::from_iter(managers(object).iter().filter(is_needed).cloned());
        for entry in managed_fields.iter_mut().filter_map(Value::as_object_mut) {
            entry.remove("time");
        }
        Self {
            uid: metadata["uid"].as_str().unwrap_or_default().to_owned(),
            owners: Deserialize::deserialize(&metadata["ownerReferences"]).unwrap_or_default(),
            managed_fields,
            automatic: automatic(object),
            ..Self::default()
        }
    }
}

/// The entries of an object's `managedFields`.
pub fn managers(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"].as_array().map_or(&[], Vec::as_slice)
}

/// What the server picks for a Service belongs to no manager.
fn automatic(object: &Value) -> Vec<String> {
    if object["kind"] != "Service" || object["apiVersion"] != "v1" {
        return Vec::new();
    }
    let spec = &object["spec"];
    let is_managed = |pointer: &str| {
        managers(object).iter().any(|entry| entry["fieldsV1"]["f:spec"].pointer(pointer).is_some())
    };
    let mut pointers = Vec::new();
    if spec["clusterIP"] != "None" && !is_managed("/f:clusterIP") && !is_managed("/f:clusterIPs") {
        pointers.extend(["/spec/clusterIP", "/spec/clusterIPs"].map(String::from));
    }
    if !is_managed("/f:healthCheckNodePort") {
        pointers.push("/spec/healthCheckNodePort".to_owned());
    }
    for (index, port) in spec["ports"].as_array().into_iter().flatten().enumerate() {
        let key = format!(r#"k:{{"port":{},"protocol":{}}}"#, port["port"], port["protocol"]);
        if !is_managed(&format!("/f:ports/{key}/f:nodePort")) {
            pointers.push(format!("/spec/ports/{index}/nodePort"));
        }
    }
    pointers.retain(|pointer| object.pointer(pointer).is_some());
    pointers
}

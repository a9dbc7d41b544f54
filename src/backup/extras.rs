//! What a restore needs beside a manifest, and `kubectl apply` must not get. Format 1 has none.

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
    /// The run only patched the object, and no phase was to delete it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_patched: bool,
    /// A Job or a Pod that has ended, and would run again if it were recreated.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub finished: bool,
}

impl Extras {
    /// Extras are part of a record's digest, so the object is saved again whenever they change.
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
            finished: is_finished(object),
            ..Self::default()
        }
    }
}

/// The entries of an object's `managedFields`.
pub fn managers(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"].as_array().map_or(&[], Vec::as_slice)
}

fn is_finished(object: &Value) -> bool {
    let status = &object["status"];
    let has_ended = |condition: &Value| {
        condition["status"] == "True"
            && matches!(condition["type"].as_str(), Some("Complete" | "Failed"))
    };
    match (object["apiVersion"].as_str(), object["kind"].as_str()) {
        (Some("v1"), Some("Pod")) => {
            matches!(status["phase"].as_str(), Some("Succeeded" | "Failed"))
        }
        (Some("batch/v1"), Some("Job")) => {
            status["conditions"].as_array().into_iter().flatten().any(has_ended)
        }
        _ => false,
    }
}

/// The fields of a Service that the server can pick: each one's JSON pointer, and its pointer in
/// an entry of `managedFields`.
pub fn pickable(service: &Value) -> Vec<(String, String)> {
    let own = ["clusterIP", "clusterIPs", "healthCheckNodePort"]
        .map(|key| (key.to_owned(), format!("f:{key}")));
    let ports = service["spec"]["ports"].as_array().into_iter().flatten().enumerate().map(
        |(index, port)| {
            let key = format!(r#"k:{{"port":{},"protocol":{}}}"#, port["port"], port["protocol"]);
            (format!("ports/{index}/nodePort"), format!("f:ports/{key}/f:nodePort"))
        },
    );
    let pointers =
        |(field, managed)| (format!("/spec/{field}"), format!("/fieldsV1/f:spec/{managed}"));
    own.into_iter().chain(ports).map(pointers).collect()
}

/// The fields that the server picked for a Service: those that no field manager owns.
fn automatic(object: &Value) -> Vec<String> {
    if object["kind"] != "Service" || object["apiVersion"] != "v1" {
        return Vec::new();
    }
    let is_managed =
        |pointer: &str| managers(object).iter().any(|entry| entry.pointer(pointer).is_some());
    let (mut fields, is_address) =
        (pickable(object), |field: &str| field.starts_with("/spec/clusterIP"));
    let has_own_address = object["spec"]["clusterIP"] == "None"
        || fields.iter().any(|(field, managed)| is_address(field) && is_managed(managed));
    fields.retain(|(field, managed)| {
        object.pointer(field).is_some()
            && !is_managed(managed)
            && !(has_own_address && is_address(field))
    });
    fields.into_iter().map(|(field, _)| field).collect()
}

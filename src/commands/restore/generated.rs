//! Fields that were generated for the old object, and would break or mislead a new one.

use serde_json::Value;

use crate::model::json::remove;

pub fn remove_from(object: &mut Value) {
    let text = |key: &str| object[key].as_str().unwrap_or_default();
    let pointers: &[&str] = match (text("apiVersion"), text("kind")) {
        ("batch/v1", "Job") if object["spec"]["manualSelector"] != true => &[
            "/spec/selector",
            "/metadata/labels/controller-uid",
            "/metadata/labels/batch.kubernetes.io~1controller-uid",
            "/spec/template/metadata/labels/controller-uid",
            "/spec/template/metadata/labels/batch.kubernetes.io~1controller-uid",
        ],
        // With the old claim's UID the volume is Released, and may then be reclaimed.
        ("v1", "PersistentVolume") => &["/spec/claimRef/uid", "/spec/claimRef/resourceVersion"],
        // A claim that says that it is bound, and is not, is Lost.
        ("v1", "PersistentVolumeClaim") => &[
            "/metadata/annotations/pv.kubernetes.io~1bind-completed",
            "/metadata/annotations/pv.kubernetes.io~1bound-by-controller",
        ],
        // Admission writes the last three from the Pod's classes, and refuses other values.
        ("v1", "Pod") => &[
            "/spec/ephemeralContainers",
            "/spec/priority",
            "/spec/preemptionPolicy",
            "/spec/overhead",
        ],
        // With the old account's UID the token would be deleted. The token controller fills it in
        // again.
        ("v1", "Secret") if object["type"] == "kubernetes.io/service-account-token" => &[
            "/metadata/annotations/kubernetes.io~1service-account.uid",
            "/data/token",
            "/data/ca.crt",
            "/data/namespace",
        ],
        (_, "CertificateSigningRequest") => {
            &["/spec/username", "/spec/uid", "/spec/groups", "/spec/extra"]
        }
        ("apps/v1", "Deployment") => &["/metadata/annotations/deployment.kubernetes.io~1revision"],
        ("apps/v1", "DaemonSet") => {
            &["/metadata/annotations/deprecated.daemonset.template.generation"]
        }
        (_, "ClusterRole") if object["aggregationRule"].is_object() => &["/rules"],
        _ => &[],
    };
    pointers.iter().for_each(|pointer| remove(object, pointer));
    match object["kind"].as_str().filter(|_| object["apiVersion"] == "v1") {
        Some("Pod") => object.pointer_mut("/spec").into_iter().for_each(remove_merged_label_keys),
        Some("ServiceAccount") => remove_tokens(object),
        _ => {}
    }
}

/// The server adds the keys of `matchLabelKeys` to the selector beside it, and refuses to add one twice.
fn remove_merged_label_keys(value: &mut Value) {
    let lists = ["matchLabelKeys", "mismatchLabelKeys"]
        .map(|list| value.get(list).and_then(Value::as_array));
    let keys: Vec<_> = lists.into_iter().flatten().flatten().cloned().collect();
    if let Some(Value::Array(terms)) = value.pointer_mut("/labelSelector/matchExpressions") {
        terms.retain(|term| !keys.contains(&term["key"]));
        if terms.is_empty() {
            remove(value, "/labelSelector/matchExpressions");
        }
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(remove_merged_label_keys),
        Value::Array(items) => items.iter_mut().for_each(remove_merged_label_keys),
        _ => {}
    }
}

/// Before Kubernetes 1.24, a controller gives each account a token, and deletes it with the account.
fn remove_tokens(account: &mut Value) {
    let prefix = format!("{}-token-", account["metadata"]["name"].as_str().unwrap_or_default());
    let is_token = |secret: &Value| {
        secret["name"]
            .as_str()
            .and_then(|name| name.strip_prefix(&prefix))
            .is_some_and(|end| end.len() == 5)
    };
    if let Some(Value::Array(secrets)) = account.get_mut("secrets") {
        secrets.retain(|secret| !is_token(secret));
        if secrets.is_empty() {
            remove(account, "/secrets");
        }
    }
}

/// The automatic addresses and ports of a Service that a refusal names.
pub fn refused_addresses<'a>(
    service: &Value,
    automatic: &'a [String],
    refusal: &str,
) -> Vec<&'a String> {
    let is_named = |pointer: &str| match pointer.split('/').collect::<Vec<_>>()[..] {
        [_, _, "ports", index, _] => refusal.contains(&format!("spec.ports[{index}].nodePort")),
        [_, _, "healthCheckNodePort"] => refusal.contains("HealthCheck NodePort"),
        _ => refusal.contains("spec.clusterIP"),
    };
    let is_taken = |pointer: &&String| service.pointer(pointer).is_some() && is_named(pointer);
    automatic.iter().filter(is_taken).collect()
}

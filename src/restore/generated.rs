//! Fields that were generated for the old object, and would break or mislead a new one.

use serde_json::Value;

use super::fields::remove;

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
        ("v1", "Pod") => &["/spec/ephemeralContainers"],
        ("apps/v1", "Deployment") => &["/metadata/annotations/deployment.kubernetes.io~1revision"],
        ("apps/v1", "DaemonSet") => {
            &["/metadata/annotations/deprecated.daemonset.template.generation"]
        }
        (_, "ClusterRole") if object["aggregationRule"].is_object() => &["/rules"],
        _ => &[],
    };
    pointers.iter().for_each(|pointer| remove(object, pointer));
}

/// Takes out of a Service the automatic address or ports that a refusal names, so that the
/// server picks others. Returns whether there were any.
pub fn give_up_taken(service: &mut Value, automatic: &[String], refusal: &str) -> bool {
    let is_named = |pointer: &str| match pointer.split('/').collect::<Vec<_>>()[..] {
        [_, _, "ports", index, _] => refusal.contains(&format!("spec.ports[{index}].nodePort")),
        [_, _, "healthCheckNodePort"] => refusal.contains("HealthCheck NodePort"),
        _ => refusal.contains("spec.clusterIP"),
    };
    let is_taken = |pointer: &&String| service.pointer(pointer).is_some() && is_named(pointer);
    let taken: Vec<_> = automatic.iter().filter(is_taken).collect();
    taken.iter().for_each(|pointer| remove(service, pointer));
    !taken.is_empty()
}

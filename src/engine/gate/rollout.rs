//! A Deployment's version, and how far it has rolled out.

use std::sync::LazyLock;

use k8s_openapi::api::apps::v1::Deployment;
use regex::Regex;

use crate::model::Pattern;

#[derive(Debug, PartialEq, Eq)]
pub enum ImageAge {
    Old,
    New,
    /// The tag is no version, such as `vdev`, or there is only a digest.
    Unknown,
}

pub fn image(deployment: &Deployment) -> &str {
    let pod = deployment.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
    pod.and_then(|pod| pod.containers.first()?.image.as_deref()).unwrap_or_default()
}

pub fn age(image: &str, old_tags: &Pattern) -> ImageAge {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(v?\d+\.\d+|v\d+$)").expect("a valid regex"));
    let without_digest = image.split('@').next().unwrap_or_default();
    // A registry's port has a colon too, but a slash after it.
    let tag = without_digest.rsplit_once(':').map(|(_, tag)| tag).filter(|tag| !tag.contains('/'));
    match tag {
        Some(tag) if old_tags.is_match(tag) => ImageAge::Old,
        Some(tag) if VERSION.is_match(tag) => ImageAge::New,
        _ => ImageAge::Unknown,
    }
}

/// What `kubectl rollout status` would still wait for. The `Progressing` condition is left out:
/// it can be stale, or clear later.
pub fn unfinished_rollout(deployment: &Deployment) -> Option<String> {
    let status = deployment.status.clone().unwrap_or_default();
    let wanted = deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
    let [all, updated, available] =
        [status.replicas, status.updated_replicas, status.available_replicas]
            .map(Option::unwrap_or_default);
    if status.observed_generation < deployment.metadata.generation {
        Some("its controller has not seen the new spec".to_owned())
    } else if updated < wanted {
        Some(format!("{updated} of {wanted} replicas are updated"))
    } else if all > updated {
        Some(format!("{} of its {all} replicas are still old", all - updated))
    } else if available < updated {
        Some(format!("{available} of {updated} updated replicas are available"))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_tag_tells_the_version() {
        let old_tags = r"^v?0\.[0-5]\b".to_owned().try_into().unwrap();
        for (image, expected) in [
            ("worker:v0.5.3", ImageAge::Old),
            ("worker:0.5", ImageAge::Old),
            ("registry.test:5000/a/worker:v0.4.0@sha256:00", ImageAge::Old),
            ("worker:v0.6.0-rc1", ImageAge::New),
            ("worker:v0.50.0", ImageAge::New),
            ("worker:v2", ImageAge::New),
            ("worker:vdev", ImageAge::Unknown),
            ("worker:1234567", ImageAge::Unknown),
            ("worker@sha256:00", ImageAge::Unknown),
            ("registry.test:5000/worker", ImageAge::Unknown),
        ] {
            assert_eq!(age(image, &old_tags), expected, "{image}");
        }
    }

    #[test]
    fn the_rollout_rule_is_kubectls() {
        for ([observed, all, updated, available], is_done) in [
            ([2, 2, 2, 2], true),
            ([1, 2, 2, 2], false),
            ([2, 1, 1, 1], false),
            ([2, 3, 2, 2], false),
            ([2, 2, 2, 1], false),
        ] {
            let deployment = serde_json::from_value(json!({
                "metadata": {"generation": 2},
                "spec": {"replicas": 2},
                "status": {"observedGeneration": observed, "replicas": all, "updatedReplicas": updated, "availableReplicas": available},
            }));
            assert_eq!(unfinished_rollout(&deployment.unwrap()).is_none(), is_done);
        }
    }
}

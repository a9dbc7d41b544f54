//! Small CRDs with the names, versions and defaults of Kueue's and KAI Scheduler's.

use std::path::PathBuf;

use http::Method;
use serde_json::{Value, json};

use crate::support::api::{items, text};
use crate::support::plane::Plane;

const KUEUE: &str = "kueue.x-k8s.io";
const KAI: &str = "scheduling.run.ai";

#[derive(Clone, Copy, PartialEq)]
pub enum Crds {
    /// Kueue 0.18's, or those in `KUEUE_CRDS`; and KAI's.
    Default,
    /// Kueue 0.18's, whatever `KUEUE_CRDS` says: v1beta2 and v1beta1.
    Kueue018,
    /// Kueue 0.12's: v1beta1, with Cohort at v1alpha1 only.
    Kueue012,
    /// v1beta1, from before there was a Cohort CRD.
    NoCohort,
    /// None at all.
    NoKueue,
}

pub fn real_crds() -> Option<PathBuf> {
    std::env::var_os("KUEUE_CRDS").filter(|path| !path.is_empty()).map(PathBuf::from)
}

impl Crds {
    /// Creates the CRDs, and waits until discovery lists them.
    pub fn install(self, plane: &Plane) {
        let mut crds = match (self, real_crds()) {
            (Self::Default, Some(folder)) => {
                plane.kubectl(&["create", "--validate=false", "-f", folder.to_str().unwrap()], "");
                Vec::new()
            }
            (Self::Default | Self::Kueue018, _) => {
                kueue(&["v1beta2", "v1beta1"], &["v1beta2", "v1beta1"])
            }
            (Self::Kueue012, _) => kueue(&["v1beta1"], &["v1alpha1"]),
            (Self::NoCohort, _) => kueue(&["v1beta1"], &[]),
            (Self::NoKueue, _) => Vec::new(),
        };
        if self == Self::Default {
            crds.push(crd(KAI, "Queue", "Cluster", &["v2"], json!({})));
            crds.push(crd(KAI, "PodGroup", "Namespaced", &["v2alpha2"], json!({})));
        }
        plane.api.create_all(crds);

        let installed = plane.api.list("CustomResourceDefinition");
        for spec in installed.iter().map(|crd| &crd["spec"]) {
            for version in
                items(&spec["versions"]).iter().filter(|version| version["served"] == true)
            {
                let path = format!("/apis/{}/{}", text(&spec["group"]), text(&version["name"]));
                plane.wait_on_servers(&format!("discovery lists {path}"), || {
                    let list = plane.api.request(Method::GET, &path, None).unwrap_or_default();
                    items(&list["resources"])
                        .iter()
                        .any(|found| found["name"] == spec["names"]["plural"])
                });
            }
        }
        plane.wait_on_servers("discovery lists every group", || {
            plane.api.discover();
            installed
                .iter()
                .all(|crd| plane.api.known(text(&crd["spec"]["names"]["kind"])).is_some())
        });
        // A kind's first requests wait, or get a 429, while its cache fills.
        for crd in &installed {
            let path = plane.api.collection_path(text(&crd["spec"]["names"]["kind"]), "");
            plane.wait_on_servers(&format!("{path} answers"), || {
                plane.api.request(Method::GET, &path, None).is_ok()
            });
        }
    }
}

fn kueue(versions: &[&str], cohort_versions: &[&str]) -> Vec<Value> {
    let stop_policy =
        json!({"type": "string", "enum": ["None", "Hold", "HoldAndDrain"], "default": "None"});
    let immutable =
        json!({"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]});
    let local_queue = json!({"stopPolicy": stop_policy, "clusterQueue": immutable});
    let workload = json!({"active": {"type": "boolean", "default": true}});
    let mut crds = vec![
        crd(KUEUE, "ResourceFlavor", "Cluster", versions, json!({})),
        crd(KUEUE, "AdmissionCheck", "Cluster", versions, json!({})),
        crd(KUEUE, "ClusterQueue", "Cluster", versions, json!({"stopPolicy": stop_policy})),
        crd(KUEUE, "LocalQueue", "Namespaced", versions, local_queue),
        crd(KUEUE, "Workload", "Namespaced", versions, workload),
    ];
    if !cohort_versions.is_empty() {
        crds.push(crd(KUEUE, "Cohort", "Cluster", cohort_versions, json!({})));
    }
    crds
}

/// Stored at the first version. Its spec takes any field, and checks those in `properties`.
fn crd(group: &str, kind: &str, scope: &str, versions: &[&str], properties: Value) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let open = |properties| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let schema = json!({"type": "object", "properties": {"spec": open(properties), "status": open(json!({}))}});
    let version = |name: &&str| {
        json!({
            "name": name,
            "served": true,
            "storage": *name == versions[0],
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema},
        })
    };
    json!({
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": versions.iter().map(version).collect::<Value>(),
        },
    })
}

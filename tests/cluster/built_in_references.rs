//! The references of the `in-use` guard, checked against the API server's OpenAPI schema.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use http::Method;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::scenario::*;
use crate::support::plane::PlaneOptions;

/// Fields that only look like references: what they hold, and how their paths end.
const NAMES_OF_OTHER_THINGS: &[(&str, &[&str])] = &[
    (
        "an owner or a child, which the rules on ownership cover",
        &["ownerReferences.name", "status.active.name"],
    ),
    (
        "a volume of the same Pod",
        &["volumes.name", "volumeMounts.name", "volumeDevices.name", "fileKeyRef.volumeName"],
    ),
    (
        "a container or a port",
        &["resourceFieldRef.containerName", "ports.name", "service.port.name"],
    ),
    (
        "a part of a claim on devices",
        &[
            "claims.name",
            "claims.request",
            "resourceClaims.name",
            "resourceClaimStatuses.name",
            "allocatedResourcesStatus.name",
            "requestMappings.requestName",
            "requests.name",
            "firstAvailable.name",
            "constraints.requests",
            "results.request",
            "spec.extendedResourceName",
        ],
    ),
    (
        "a custom resource that only an ingress controller reads",
        &["backend.resource.name", "defaultBackend.resource.name"],
    ),
    (
        "a driver that has no object, or an image",
        &["driver", "spec.controller", "handler", "loadBalancerClass", "image.reference"],
    ),
    (
        "a node's id, or its devices",
        &["nodeID", "providerID", "pool.name", "pool", "device", "devices.name", "interfaceName"],
    ),
    (
        "the namespace beside a name",
        &[
            "service.namespace",
            "subjects.namespace",
            "dataSourceRef.namespace",
            "parameters.namespace",
            "paramRef.namespace",
            "secrets.namespace",
            "active.namespace",
            "endpointsNamespace",
        ],
    ),
    (
        "a container",
        &[
            "containerName",
            "targetContainerName",
            "containers.name",
            "initContainers.name",
            "containerResource.container",
            "containerStatuses.name",
            "initContainerStatuses.name",
            "ephemeralContainerStatuses.name",
        ],
    ),
    ("a host", &["host", "hostname", "hostnames", "hostnameOverride", "nameservers", "searches"]),
    (
        "a disk or a policy of a storage system",
        &["diskName", "shareName", "datasetName", "pdName", "storagePolicyID", "storagePolicyName"],
    ),
    (
        "a user, a signer or a scheduler, which have no objects",
        &["username", "runAsUserName", "holderIdentity", "signerName", "schedulerName"],
    ),
    (
        "a filter, which works whether or not anything passes it",
        &["resourceNames", "namespaces", "topologyKey"],
    ),
    ("a custom resource that only Windows nodes read", &["gmsaCredentialSpecName"]),
    (
        "a part of the object itself",
        &[
            "webhooks.name",
            "runtimeHandlers.name",
            "schedulingGates.name",
            "options.name",
            "auditAnnotations.key",
            "conditionType",
            "fieldPath",
            "resourceName",
        ],
    ),
    ("a CRD's own names", &["spec.group", "plural", "shortNames"]),
    (
        "a choice among fixed words",
        &[
            "restartPolicy",
            "selectPolicy",
            "failurePolicy",
            "matchPolicy",
            "reinvocationPolicy",
            "allocationMode",
            "parameterNotFoundAction",
            "parameters.scope",
            "addresses.type",
            "os.name",
        ],
    ),
    (
        "a value of another sort",
        &["caBundle", "timeZone", "kernelVersion", "localhostProfile", "seLinuxOptions.level"],
    ),
    (
        "the namespace of a Secret, which the reference takes too",
        &[
            "secretRef.namespace",
            "controllerExpandSecretRef.namespace",
            "controllerPublishSecretRef.namespace",
            "nodeExpandSecretRef.namespace",
            "nodePublishSecretRef.namespace",
            "nodeStageSecretRef.namespace",
            "secretNamespace",
        ],
    ),
    (
        "a workload or a metric",
        &[
            "scaleTargetRef.name",
            "describedObject.name",
            "containerResource.name",
            "metrics.resource.name",
            "currentMetrics.resource.name",
        ],
    ),
    ("a part of a CRD", &["versions.name", "additionalPrinterColumns.name"]),
    (
        "something inside a storage system",
        &[
            "csi.volumeHandle",
            "volumesAttached.name",
            "iscsi.initiatorName",
            "quobyte.volume",
            "scaleIO.volumeName",
            "storageos.volumeName",
            "storageos.volumeNamespace",
        ],
    ),
    (
        "an address, or a service inside a gRPC server",
        &[
            "tls.hosts",
            "clientConfig.url",
            "grpc.service",
            "nonResourceURLs",
            "clusterIP",
            "clusterIPs",
            "externalName",
        ],
    ),
    ("a setting", &["seLinuxOptions.role", "seLinuxChangePolicy", "fsGroupPolicy", "appProtocol"]),
    ("a subject's type", &["subjects.apiGroup", "subjects.kind"]),
    ("a directory", &["volumeMounts.subPathExpr", "gitRepo.directory"]),
    ("free text", &["env.value", "expression", "ports.error", "spec.selector.*"]),
];

/// Fields that may name an object, and are left out on purpose: why, and how their paths start.
const LEFT_OUT: &[(&str, &[&str])] = &[
    (
        "the Pods that are made from it are users",
        &["podtemplates: .template.spec.", "replicationcontrollers: .spec.template.spec."],
    ),
    (
        "it reports on the object, and does not need it",
        &[
            "csistoragecapacities.storage.k8s.io: .storageClassName",
            "csinodes.storage.k8s.io: .spec.drivers.name",
            "endpoints: .subsets.addresses.",
            "endpoints: .subsets.notReadyAddresses.",
            "endpointslices.discovery.k8s.io: .endpoints.",
            "leasecandidates.coordination.k8s.io: .spec.leaseName",
            "pods: .status.nominatedNodeName",
            "resourceslices.resource.k8s.io: .spec.nodeName",
            "resourceslices.resource.k8s.io: .spec.devices.nodeName",
            "resourceslices.resource.k8s.io: .spec.devices.basic.nodeName",
            "events.events.k8s.io: ",
            "events: ",
            "ipaddresses.networking.k8s.io: .spec.parentRef.",
            "resourceclaims.resource.k8s.io: .status.reservedFor.",
        ],
    ),
    ("the claim is the user of its volume", &["persistentvolumes: .spec.claimRef."]),
    (
        "the Pod that it is attached for is the user",
        &[
            "volumeattachments.storage.k8s.io: .spec.source.inlineVolumeSpec.",
            "volumeattachments.storage.k8s.io: .spec.nodeName",
        ],
    ),
    (
        "the Pod is the controller of this claim, so `controlled` keeps it",
        &[
            "pods: .status.extendedResourceClaimStatus.resourceClaimName",
            "pods: .status.resourceClaimStatuses.resourceClaimName",
        ],
    ),
    ("it only sorts requests", &["flowschemas.flowcontrol.apiserver.k8s.io: .spec.rules."]),
    ("no kubelet reads it since 1.24", &["nodes: .spec.configSource.", "nodes: .status.config."]),
    ("only its driver knows its keys", &["volumeattributesclasses.storage.k8s.io: .parameters."]),
];

/// How the schema's descriptions call these kinds.
const SHORT_NAMES: [(&str, &str); 2] =
    [("PersistentVolumeClaim", "VolumeClaim"), ("CSIDriver", "Driver")];

#[test]
fn the_users_that_are_in_no_namespace_are_listed() {
    let listed: BTreeSet<String> =
        serde_yaml::from_value(in_use_file()["clusterScoped"].clone()).unwrap();

    let users = references().into_iter().map(|reference| reference.from);
    let cluster_scoped = users.filter(|user| !BUILT_IN[user].namespaced);

    assert_eq!(listed, cluster_scoped.chain([format!("resourceflavors.{KUEUE}")]).collect());
}

#[test]
fn every_path_ends_at_a_string() {
    let users = &*BUILT_IN;

    for reference in references() {
        let user = &users[&reference.from];
        for path in reference.full_paths() {
            assert_eq!(user.type_at(&path), Some("string"), "{}: {path}", reference.from);
        }
        for (path, pattern) in &reference.unless {
            let found = user.type_at(path);
            assert!(matches!(found, Some("string" | "integer")), "{}: {path}", reference.from);
            Regex::new(pattern).unwrap();
        }
    }
}

#[test]
fn every_path_names_the_kind_that_it_protects() {
    let users = &*BUILT_IN;

    for reference in references() {
        let kind = reference.used().0;
        for path in reference.full_paths() {
            let fits = if path.contains("[kind=") {
                path.contains(&format!("[kind={kind}]"))
            } else if ["spec.paramRef.name", "provisioner"].contains(&&*path) {
                // A parameter can be of any kind, and a provisioner need not be a CSI driver.
                true
            } else {
                let field = &users[&reference.from].fields[&plain(&path)];
                let words = format!("{path} {}", field.description).replace(['-', '.'], "");
                let word = SHORT_NAMES
                    .iter()
                    .fold(kind.to_owned(), |word, (long, short)| word.replace(long, short));
                // The description of `subdomain` shows its Service only as part of a DNS name.
                words.replace("svc", "service").to_lowercase().contains(&word.to_lowercase())
            };
            assert!(fits, "{}: {path} does not name a {kind}", reference.from);
        }
    }
}

#[test]
fn users_are_read_in_every_namespace_from_which_they_can_use_an_object() {
    let users = &*BUILT_IN;

    for reference in references() {
        let user = &users[&reference.from];
        let both_are_namespaced = user.namespaced && reference.used().1;
        let takes_a_namespace = reference.full_paths().any(|path| {
            // Kubernetes ignores the namespace in a ServiceAccount's secrets, and a template's name
            // is not a reference.
            !["secrets[].name", "spec.volumeClaimTemplates[].metadata.name"].contains(&&*path)
                && path.ends_with(".name")
                && user.type_at(&format!("{path}space")).is_some()
        });
        let expected = both_are_namespaced && !takes_a_namespace;
        assert_eq!(reference.same_namespace, expected, "{reference:?}");
    }
}

#[test]
fn no_field_that_names_an_object_is_missed() {
    let mut found = BTreeSet::new();
    for (name, user) in &*BUILT_IN {
        let fields = user.fields.iter().filter(|(path, field)| field.may_name_an_object(path));
        found.extend(fields.map(|(path, _)| format!("{name}: .{path}")));
    }

    let mut missed = found.clone();
    for reference in references() {
        for path in reference.full_paths() {
            let field = format!("{}: .{}", reference.from, plain(&path));
            // The search must find what is known to be there, or its silence would mean nothing.
            // The next test covers the references in metadata and in other maps.
            let is_in_a_map = path.contains("metadata.") || path.starts_with("parameters");
            assert!(found.contains(&field) || is_in_a_map, "not found: {field}");
            missed.remove(&field);
        }
    }
    let mut needless = Vec::new();
    for (reason, starts) in LEFT_OUT {
        for start in *starts {
            let before = missed.len();
            missed.retain(|path| !path.starts_with(start));
            needless.extend((missed.len() == before).then_some((start, reason)));
        }
    }
    for (reason, endings) in NAMES_OF_OTHER_THINGS {
        for ending in *endings {
            let before = missed.len();
            missed.retain(|path| !path.ends_with(&format!(".{ending}")));
            needless.extend((missed.len() == before).then_some((ending, reason)));
        }
    }

    assert!(missed.is_empty(), "add these to the file or to the exceptions: {missed:#?}");
    assert!(needless.is_empty(), "these need no exception: {needless:#?}");
}

/// The schema does not say which annotations Kubernetes reads, nor which kinds a `roleRef` takes.
#[test]
fn the_uses_that_the_schema_cannot_show_are_there() {
    let storage_class = r#"metadata.annotations["volume.beta.kubernetes.io/storage-class"]"#;
    let expected = [
        ("persistentvolumeclaims", storage_class),
        ("statefulsets.apps", &format!("spec.volumeClaimTemplates[].{storage_class}")),
        ("pods", &format!("spec.volumes[].ephemeral.volumeClaimTemplate.{storage_class}")),
        ("ingresses.networking.k8s.io", r#"metadata.annotations["kubernetes.io/ingress.class"]"#),
        ("statefulsets.apps", "spec.volumeClaimTemplates[].metadata.name"),
        (
            "storageclasses.storage.k8s.io",
            r#"parameters["csi.storage.k8s.io/node-stage-secret-name"]"#,
        ),
        ("rolebindings.rbac.authorization.k8s.io", "roleRef[kind=Role].name"),
        ("rolebindings.rbac.authorization.k8s.io", "roleRef[kind=ClusterRole].name"),
    ];

    let references = references();
    for (from, path) in expected {
        let of_user = references.iter().filter(|reference| reference.from == from);
        assert!(of_user.flat_map(Reference::full_paths).any(|p| p == path), "{from}: {path}");
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    from: String,
    to: String,
    under: Option<String>,
    paths: Vec<String>,
    #[serde(default)]
    unless: BTreeMap<String, String>,
    #[serde(default)]
    same_namespace: bool,
}

impl Reference {
    /// The kind that it names, and whether that is namespaced.
    fn used(&self) -> (&'static str, bool) {
        match &*self.to {
            // The server has these only with an add-on or a feature gate.
            "volumesnapshots.snapshot.storage.k8s.io" => ("VolumeSnapshot", true),
            "clustertrustbundles.certificates.k8s.io" => ("ClusterTrustBundle", false),
            to => (&BUILT_IN[to].kind, BUILT_IN[to].namespaced),
        }
    }
    fn full_paths(&self) -> impl Iterator<Item = String> {
        self.paths.iter().map(|path| match &self.under {
            Some(prefix) => format!("{prefix}.{path}"),
            None => path.clone(),
        })
    }
}

/// Those between Kubernetes' own kinds. The scenarios in `in_use.rs` cover Kueue's.
fn references() -> Vec<Reference> {
    let file = in_use_file();

    let all: Vec<Reference> = serde_yaml::from_value(file["references"].clone()).unwrap();
    all.into_iter().filter(|reference| !reference.from.ends_with(KUEUE)).collect()
}

fn in_use_file() -> serde_yaml::Value {
    let mut file: serde_yaml::Value =
        serde_yaml::from_str(&project_file("chart-hook/in-use.yaml")).unwrap();
    file.apply_merge().unwrap();
    file
}

/// A path as [`Schema::fields`] has it: without lists and filters, and with `*` for a map's key.
fn plain(path: &str) -> String {
    static MAP_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\["[^"]+"\]"#));
    static LIST_OR_FILTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[(\w+=\w+)?\]"));
    LIST_OR_FILTER.replace_all(&MAP_KEY.replace_all(path, ".*"), "").into_owned()
}

fn pattern(text: &str) -> Regex {
    RegexBuilder::new(text).case_insensitive(true).build().unwrap()
}

/// Every built-in kind that can be listed, by its resource, with the fields of all of its versions.
static BUILT_IN: LazyLock<BTreeMap<String, Schema>> = LazyLock::new(|| {
    let flags = ["--runtime-config=api/beta=true", "--feature-gates=MutatingAdmissionPolicy=true"];
    let api_server_flags = flags.map(String::from).into();
    let plane = PlaneOptions { api_server_flags, ..PlaneOptions::default() };
    let setup = Setup { crds: Crds::NoKueue, garbage_collector: false, plane, ..Setup::default() };
    let cluster = Cluster::dedicated_with(setup);
    // A server that has just started may not have gathered every group's schema yet.
    let get = |path: &str| wait_for(path, || cluster.request(Method::GET, path, None).ok());

    let groups = get("/apis");
    let versions = items(&groups["groups"]).iter().flat_map(|group| {
        let path = |version: &Value| format!("apis/{}", text(&version["groupVersion"]));
        items(&group["versions"]).iter().map(move |version| (text(&group["name"]), path(version)))
    });
    let mut schemas = BTreeMap::<_, Schema>::new();
    for (group, path) in versions.chain([("", "api/v1".to_owned())]) {
        let (served, document) = (get(&format!("/{path}")), get(&format!("/openapi/v3/{path}")));
        let types = &document["components"]["schemas"];
        let can_be_listed = |resource: &&Value| items(&resource["verbs"]).contains(&json!("list"));
        for resource in items(&served["resources"]).iter().filter(can_be_listed) {
            let is_the_kind = |schema: &&Value| {
                schema["x-kubernetes-group-version-kind"][0]["kind"] == resource["kind"]
            };
            let root = types.as_object().unwrap().values().find(is_the_kind).unwrap();
            let name = format!("{}.{group}", text(&resource["name"]));
            let schema = schemas.entry(name.trim_end_matches('.').to_owned()).or_default();
            schema.kind = text(&resource["kind"]).to_owned();
            schema.namespaced = resource["namespaced"] == true;
            schema.add_fields(types, root, "", "", "");
        }
    }
    schemas
});

#[derive(Default)]
struct Schema {
    kind: String,
    namespaced: bool,
    /// Every scalar field, by its [`plain`] path.
    fields: BTreeMap<String, Field>,
}

impl Schema {
    /// Adds the fields at and below `path`. `holder` is the name of the nearest named type.
    fn add_fields(&mut self, types: &Value, node: &Value, path: &str, holder: &str, about: &str) {
        let target = node["$ref"].as_str().or(node["allOf"][0]["$ref"].as_str());
        if holder == "JSONSchemaProps" {
            // A CRD's own schema names no object, and nests without end.
        } else if let Some(name) = target.and_then(|target| target.rsplit('/').next()) {
            self.add_fields(types, &types[name], path, name.rsplit('.').next().unwrap(), about);
        } else if let Some(item) = node.get("items") {
            self.add_fields(types, item, path, holder, about);
        } else if let Some(value) = node.get("additionalProperties") {
            self.add_fields(types, value, &format!("{path}.*"), holder, about);
        } else if let Some(properties) = node["properties"].as_object() {
            for (key, child) in properties {
                let about = text(&child["description"]);
                self.add_fields(types, child, &format!("{path}.{key}"), holder, about);
            }
        } else {
            let field = Field {
                scalar: text(&node["type"]).to_owned(),
                is_enum: node.get("enum").is_some(),
                holder: holder.to_owned(),
                description: about.to_owned(),
            };
            self.fields.insert(path[1..].to_owned(), field);
        }
    }

    /// The type at a path, if the path exists and each of its filters is on a string.
    fn type_at(&self, path: &str) -> Option<&str> {
        static FILTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[(\w+)=\w+\]"));
        for filter in FILTER.captures_iter(path) {
            let filtered = &path[..filter.get(0).unwrap().start()];
            self.type_at(&format!("{filtered}.{}", &filter[1])).filter(|t| *t == "string")?;
        }
        self.fields.get(&plain(path)).map(|field| field.scalar.as_str())
    }
}

struct Field {
    scalar: String,
    is_enum: bool,
    /// The type that has this field, such as `LocalObjectReference`.
    holder: String,
    description: String,
}

impl Field {
    /// Errs towards yes, by any of three signs: the field's type, its key or its description.
    fn may_name_an_object(&self, path: &str) -> bool {
        const KINDS: &str = "config ?map|secret|claim|pvc|volume|service|svc|account|role|class|driver|\
            provisioner|attacher|node|policy|binding|bundle|endpoint|level|pod|namespace|lease|slice|template";
        static HOLDER: LazyLock<Regex> =
            LazyLock::new(|| pattern(&format!("{KINDS}|ref|subject|selector|source")));
        static KEY: LazyLock<Regex> =
            LazyLock::new(|| pattern(&format!(r"({KINDS})(\.?name|ref)?s?$|\wnames?$")));
        static KIND: LazyLock<Regex> = LazyLock::new(|| {
            let all = Vec::from_iter(BUILT_IN.values().map(|schema| &*schema.kind));
            pattern(&format!(r"({KINDS}|{})(e?s)?\b", all.join("|")))
        });
        static NAMING: LazyLock<Regex> = LazyLock::new(|| pattern(r"names?\b|\brefer"));

        // A link to the manual has words such as "volumes" and "names" whatever the field is.
        let description = self.description.split("More info").next().unwrap();
        self.scalar == "string"
            && !self.is_enum
            && self.holder != "ObjectMeta"
            && self.holder != "Time"
            && ((path.ends_with(".name") && HOLDER.is_match(&self.holder))
                || KEY.is_match(path)
                || (KIND.is_match(description) && NAMING.is_match(description)))
    }
}

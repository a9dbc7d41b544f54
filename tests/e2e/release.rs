//! A Helm release on the node, and the charts that it can be made from.

use std::path::Path;
use std::process::Command;

use crate::command::{Finished, Run};
use crate::helm::{Helm, write_parent};
use crate::node::images::REGISTRY;
use crate::node::on_a_node;
use crate::support::plane::process::Scratch;
use crate::support::{Cluster, Id, Value, json, text};

pub const NAME: &str = "gpustack-operator";
const HOOK: &str = "gpustack-operator-upgrade-sweep";

/// A parent chart with a stand-in worker and no hook.
pub fn operator() -> Scratch {
    operator_with(&[])
}

pub fn operator_with_hook() -> Scratch {
    operator_with(&["upgrade-sweep"])
}

/// The parent chart, with the hook once under each of these names.
pub fn operator_with(dependencies: &[&str]) -> Scratch {
    let chart = Scratch::new();
    write_parent(&chart, dependencies);
    chart.write("templates/worker.yaml", include_str!("worker.yaml"));
    chart
}

pub fn on_a_node_with_each_helm(test: impl Fn(&Cluster, Release)) {
    on_a_node(|cluster| {
        for helm in [Helm::V3, Helm::V4] {
            test(cluster, Release::new(cluster, helm));
        }
    });
}

pub struct Release<'a> {
    cluster: &'a Cluster,
    pub helm: Helm,
    pub namespace: String,
    home: Scratch,
}

impl<'a> Release<'a> {
    /// In a new namespace that enforces the `restricted` Pod Security level.
    pub fn new(cluster: &'a Cluster, helm: Helm) -> Self {
        let number = cluster.list("Namespace").len();
        let namespace = format!("helm-{helm:?}-{number}").to_lowercase();
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        cluster.create(
            json!({"kind": "Namespace", "metadata": {"name": namespace, "labels": labels}}),
        );
        Self { cluster, helm, namespace, home: Scratch::new() }
    }

    pub fn install(&self, chart: &Path, flags: &[&str]) {
        self.try_to_install(chart, flags).succeeded();
    }

    pub fn try_to_install(&self, chart: &Path, flags: &[&str]) -> Finished {
        let registry = format!("--set=global.imageRegistry={REGISTRY}");
        self.helm("install").arg(chart).args([&registry, "--wait"]).args(flags).run()
    }

    pub fn upgrade(&self, chart: &Path, flags: &[&str]) -> Finished {
        self.helm("upgrade").arg(chart).arg("--reuse-values").args(flags).run()
    }

    /// Runs the `helm upgrade` of the README, with its values, on this release and this chart.
    pub fn upgrade_as_in_the_readme(&self, chart: &Path, flags: &[&str]) -> Finished {
        const README: &str = include_str!("../../README.md");
        let between =
            |start: &str| README.split_once(start).unwrap().1.split_once("```").unwrap().0;
        let values =
            between("# The operator's values.yaml").replace("registry.example.com/team/", "");
        let words =
            between("helm upgrade --install").split_whitespace().filter(|word| *word != "\\");
        let words = words.map(|word| match word {
            "./operator" => chart.as_os_str(),
            "gpustack-system" => self.namespace.as_ref(),
            word => word.as_ref(),
        });
        let mut helm = self.helm.command(self.home.path());
        helm.env("KUBECONFIG", self.cluster.plane().admin_kubeconfig());
        helm.args(["upgrade", "--install"]).args(words).args(flags);
        helm.arg("--values").arg(self.home.write("readme.yaml", values)).run()
    }

    pub fn uninstall(&self) -> Finished {
        self.helm("uninstall").run()
    }

    /// The flag that passes `values` to Helm.
    pub fn values(&self, values: Value) -> String {
        format!("--values={}", self.home.write("values.json", values.to_string()).display())
    }

    fn helm(&self, verb: &str) -> Command {
        let mut helm = self.helm.command(self.home.path());
        helm.env("KUBECONFIG", self.cluster.plane().admin_kubeconfig());
        helm.args([verb, "--timeout=10m", "--namespace", &self.namespace, NAME]);
        helm
    }

    /// Creates a ConfigMap in the release's namespace.
    pub fn config_map(&self, name: &str, labels: Value) -> Id {
        let metadata = json!({"namespace": self.namespace, "name": name, "labels": labels});
        self.cluster.create(json!({"kind": "ConfigMap", "metadata": metadata}))
    }

    pub fn hook_job(&self) -> Option<Value> {
        self.cluster.find(&Id::namespaced("Job", &self.namespace, HOOK))
    }

    /// The Pod of the present Job.
    pub fn hook_pod(&self) -> Value {
        let job = self.hook_job().expect("the hook has run");
        let is_owned =
            |pod: &Value| pod["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"];
        self.cluster.list("Pod").into_iter().find(is_owned).expect("the Job has a Pod")
    }

    /// Empty until the Pod has started.
    pub fn hook_log(&self) -> String {
        let args = ["logs", "--namespace", &self.namespace, &format!("job/{HOOK}")];
        String::from_utf8(self.cluster.plane().try_kubectl(&args, "").stdout).unwrap()
    }

    /// The ServiceAccount, the RBAC and the plan that the hook's chart has in the cluster.
    pub fn hook_resources(&self) -> Vec<Id> {
        let kinds = [
            "ServiceAccount",
            "ConfigMap",
            "Role",
            "RoleBinding",
            "ClusterRole",
            "ClusterRoleBinding",
        ];
        let objects = kinds.into_iter().flat_map(|kind| self.cluster.list(kind));
        let is_ours = |object: &Value| {
            let metadata = &object["metadata"];
            // A role's name starts with the release's namespace.
            metadata["labels"]["app.kubernetes.io/component"] == "hook"
                && (metadata["namespace"] == self.namespace
                    || text(&metadata["name"]).starts_with(&format!("{}:", self.namespace)))
        };
        objects.filter(is_ours).map(|object| Id::of(&object)).collect()
    }

    pub fn backups(&self) -> usize {
        let is_backup = |object: &&Value| {
            let metadata = &object["metadata"];
            metadata["labels"]["app.kubernetes.io/component"] == "backup"
                && metadata["namespace"] == self.namespace
        };
        self.cluster.list("Secret").iter().filter(is_backup).count()
    }
}

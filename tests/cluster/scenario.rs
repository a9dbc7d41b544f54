//! What the scenarios have in common.

use std::sync::atomic::{AtomicUsize, Ordering};
pub use std::time::Duration;

pub use crate::support::*;

pub const KUEUE: &str = "kueue.x-k8s.io";
pub const KEEP: (&str, &str) = ("helm.sh/resource-policy", "keep");
pub const FOREIGN: &str = "example.com/theirs";

/// An empty cluster whose gate is open.
pub fn upgraded() -> Cluster {
    let cluster = Cluster::lease();
    cluster.upgraded_worker();
    cluster
}

/// With Kueue, and the controllers of Deployments and StatefulSets.
pub fn upgraded_with_controllers() -> Cluster {
    let cluster = Cluster::with_controllers();
    cluster.upgraded_worker();
    cluster.start_kueue();
    cluster
}

/// A cluster in which Pods run, with Kueue, the old pool and its successor. Submit the work, then
/// call `start_new_worker`.
pub fn before_the_upgrade() -> (Cluster, Pool, Pool) {
    let cluster = Cluster::with_scheduler();
    cluster.start_kueue();
    let (old, new) = cluster.pools_on_a_node();
    (cluster, old, new)
}

pub fn upgraded_with_kueue() -> Cluster {
    let cluster = upgraded();
    cluster.start_kueue();
    cluster
}

/// A file of the project, by its path from the root.
pub fn project_file(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn config_map(namespace: &str, name: &str) -> Value {
    json!({"kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name}})
}

/// A Deployment, a StatefulSet or a Service.
pub fn app(kind: &str, namespace: &str, name: &str, labels: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let spec = match kind {
        "Service" => json!({"ports": [{"port": 80}]}),
        _ => json!({"selector": {"matchLabels": {"app": "a"}}, "template": template}),
    };
    json!({"kind": kind, "metadata": {"namespace": namespace, "name": name, "labels": labels}, "spec": spec})
}

pub fn version_1(body: &str) -> String {
    format!("apiVersion: upgrade-sweep/v1\n{body}")
}

/// A version 1 plan with the words that the changelog gives for its results under 0.1.
pub fn unguarded(body: &str) -> String {
    version_1(&format!(
        "allow: [in-use, controlled, helm-managed, unfinished-phase, contents, data]\n{body}"
    ))
}

pub fn version_2(body: &str) -> String {
    format!("apiVersion: upgrade-sweep/v2\n{body}")
}

/// One phase for each resource, which selects what [`retired`] has labelled in `namespace`.
pub fn retired_phases(namespace: &str, resources: &[&str]) -> String {
    let phase = |resource| {
        format!("  - {{resource: {resource}, namespaces: [{namespace}], labels: retired=true}}\n")
    };
    format!("phases:\n{}", resources.iter().map(phase).collect::<String>())
}

/// Labels an object, and the Pods that it makes, `retired=true`.
pub fn retired(mut object: Value) -> Value {
    object["metadata"]["labels"]["retired"] = json!("true");
    if let Some(template) = object.pointer_mut("/spec/template") {
        template["metadata"]["labels"]["retired"] = json!("true");
    }
    object
}

/// Gives a Pod, or the Pods of a workload, a volume with this ConfigMap.
pub fn mounting(mut object: Value, config_map: &Id) -> Value {
    let spec = if object["kind"] == "Pod" { "/spec" } else { "/spec/template/spec" };
    object.pointer_mut(spec).unwrap()["volumes"] =
        json!([{"name": "v", "configMap": {"name": config_map.name}}]);
    object
}

impl Seen {
    /// Whether this request sets a queue's `stopPolicy` to `policy`.
    pub fn sets(&self, policy: &str) -> bool {
        self.is("patch", "clusterqueues") && self.body["spec"]["stopPolicy"] == policy
    }
}

impl Cluster {
    pub fn keep(&self, id: &Id) {
        self.annotate(id, KEEP.0, KEEP.1);
    }

    /// Marks an object as Helm does when it applies one for the release `shop`.
    pub fn adopt_into_release(&self, id: &Id) {
        self.annotate(id, "meta.helm.sh/release-name", "shop");
    }

    /// A Pod's manifest. The ServiceAccount that it needs is created here.
    pub fn pod_manifest(&self, namespace: &str, name: &str) -> Value {
        self.ensure_service_account(namespace);
        let spec = json!({"containers": [{"name": "a", "image": "a"}]});
        json!({"kind": "Pod", "metadata": {"namespace": namespace, "name": name}, "spec": spec})
    }

    pub fn create_controlled_by(&self, controller: &Id, mut object: Value) -> Id {
        object["metadata"]["ownerReferences"] = json!([self.owner_reference(controller)]);
        self.create(object)
    }

    /// Waits until the object is Terminating, and then until a grace of one second is well over.
    pub fn outlast_the_grace(&self, id: &Id) {
        wait_until("the object is Terminating", || {
            self.get(id)["metadata"]["deletionTimestamp"].is_string()
        });
        std::thread::sleep(Duration::from_secs(3));
    }

    /// Previews a plan and then runs it. The preview must have foretold each object's result.
    #[track_caller]
    pub fn preview_and_run(&self, plan: &str) -> Outcome {
        let preview = self.sweep().plan(plan).arg("--dry-run").run();
        let run = self.sweep().plan(plan).run();
        run.assert_foretold_by(&preview);
        run
    }

    pub fn set_stop_policy(&self, queue: &Id, policy: &str) {
        self.patch(queue, json!({"spec": {"stopPolicy": policy}}));
    }

    /// The pool is whole, has this `stopPolicy`, and bears no trace of a run.
    #[track_caller]
    pub fn assert_given_back(&self, pool: &Pool, policy: &str) {
        self.assert_whole(pool);
        let queue = self.get(&pool.queue);
        assert_eq!(queue["spec"]["stopPolicy"], policy);
        assert!(queue["metadata"]["annotations"]["upgrade-sweep/stop-policy"].is_null(), "{queue}");
    }

    /// A proxy that kills the run after its `nth` write, counted from one.
    pub fn kill_after_write(&self, nth: usize) -> FaultProxy {
        let writes = AtomicUsize::new(0);
        self.proxy(move |seen, _| {
            match seen.is_write() && writes.fetch_add(1, Ordering::SeqCst) + 1 == nth {
                true => seen.pass_then_signal(Signal::KILL),
                false => Action::Pass,
            }
        })
    }

    pub fn backups(&self) -> Vec<Value> {
        self.left_by_runs("backup")
    }

    /// The text of the first part of the first backup.
    pub fn saved_text(&self) -> String {
        let part = self.backups().remove(0);
        self.shell(
            "echo \"$PART\" | base64 -d | gunzip",
            &[("PART", text(&part["data"][BACKUP_KEY]))],
        )
        .stdout
    }

    /// What runs have left: `backup`, `seal`, `report`, `forwarding` or `names`.
    pub fn left_by_runs(&self, component: &str) -> Vec<Value> {
        let is_wanted =
            |map: &Value| map["metadata"]["labels"]["app.kubernetes.io/component"] == component;
        ["Secret", "ConfigMap"].iter().flat_map(|kind| self.list(kind)).filter(is_wanted).collect()
    }

    pub fn moving(&self) -> product::Sweep<'_> {
        self.sweep().env("SWEEP_BUSY", "move")
    }

    /// Evicts running work, and forwards nothing.
    pub fn evicting(&self) -> product::Sweep<'_> {
        self.sweep().env("SWEEP_BUSY", "evict").env("SWEEP_FORWARD", "none")
    }

    /// A handover that soon stops waiting for a successor, or for a Pod to be scheduled.
    pub fn impatient(&self) -> product::Sweep<'_> {
        self.sweep().env("SWEEP_DRAIN_TIMEOUT", "8s")
    }

    /// `upgrade-sweep move`, with these arguments.
    pub fn move_command(&self, args: &str) -> product::Sweep<'_> {
        args.split_whitespace().fold(self.sweep().arg("move"), product::Sweep::arg)
    }

    pub fn following_up(&self) -> product::Sweep<'_> {
        self.sweep().env("SWEEP_FOLLOW_UP", "true")
    }

    #[track_caller]
    pub fn assert_forwarded(&self, local_queue: &Id, old: &Pool, new: &Pool) {
        let Value::Object(metadata) = &self.get(local_queue)["metadata"] else { unreachable!() };
        assert_eq!(self.get(local_queue)["spec"]["clusterQueue"], new.queue.name);
        assert_eq!(metadata["labels"]["upgrade-sweep/forwarded"], "true");
        assert_eq!(metadata["annotations"]["upgrade-sweep/forwarded-from"], old.queue.name);
        assert!(!metadata.contains_key("ownerReferences"));
    }

    /// Runs a command just as a run has printed it. It must succeed.
    #[track_caller]
    pub fn run_command(&self, command: &str) {
        assert!(!command.is_empty(), "no command was printed");
        self.shell(command, &[]).assert_exit(0);
    }

    /// Runs a shell script as an admin would, with kubectl and the binary at hand.
    pub fn shell(&self, script: &str, variables: &[(&str, &str)]) -> Outcome {
        let own = std::path::Path::new(product::BINARY).parent().unwrap().display();
        let path = format!("{own}:{}:/usr/bin:/bin", plane::tools::cluster_tools().display());
        let shell = self.sweep().program("/bin/sh").arg("-ec").arg(script).env("PATH", path);
        variables.iter().fold(shell, |shell, (name, value)| shell.env(name, value)).run()
    }
}

impl Outcome {
    /// The exit code and the outcome agree, and each write to an object carried its preconditions.
    #[track_caller]
    pub fn assert_outcome(&self, outcome: &str) -> &Self {
        self.assert_exit(match outcome {
            "residue" => 1,
            "invalid" => 2,
            "failed" => 3,
            "interrupted" => 143,
            _ => 0,
        });
        assert_eq!(self.report["outcome"], outcome, "{self}");
        let start =
            if outcome == "clean" && self.has_stuck_work() { "needs attention" } else { outcome };
        assert!(self.stdout.lines().last().unwrap().starts_with(start), "{self}");
        let has_told = self.requests.iter().any(|request| request.is("create", "events"));
        assert!(!(has_told && outcome == "dry-run"), "a dry run has made an Event: {self}");
        let unguarded = self.unguarded_writes();
        assert!(unguarded.is_empty(), "these writes lack their preconditions: {unguarded:#?}");
        self
    }

    /// The writes to existing objects that do not name both a UID and a resourceVersion.
    pub fn unguarded_writes(&self) -> Vec<&Request> {
        // The audit log has no body if the server never read it: it was killed (0), did not know
        // or allow the user, did not serve the kind, or was overloaded or starting.
        const BEFORE_READING: [u16; 6] = [0, 401, 403, 404, 429, 503];
        // Nor does that of Kubernetes 1.23 have the body of a delete.
        let may_be_old = std::env::var_os("CLUSTER_TOOLS").is_some();
        let mut writes = self.writes();
        writes.retain(|write| {
            let is_unlogged = may_be_old && write.verb == "delete";
            let unread =
                write.body.is_null() && (is_unlogged || BEFORE_READING.contains(&write.code));
            let guard =
                &write.body[if write.verb == "delete" { "preconditions" } else { "metadata" }];
            let guarded = guard["uid"].is_string() && guard["resourceVersion"].is_string();
            write.verb != "create" && !unread && !guarded
        });
        writes
    }

    #[track_caller]
    pub fn assert_untouched(&self, ids: &[Id]) -> &Self {
        assert!(
            ids.iter().all(|id| self.writes_to(id).is_empty()),
            "expected no write to {ids:?} in {self}"
        );
        self
    }

    #[track_caller]
    pub fn assert_stays(&self, id: &Id, result: &str, cause: &str) -> &Self {
        let entry = self.reported(id);
        assert_eq!(
            (text(&entry["result"]), text(&entry["cause"])),
            (result, cause),
            "{id} in {self}"
        );
        self
    }

    #[track_caller]
    pub fn assert_foretold_by(&self, preview: &Outcome) -> &Self {
        let results = |run: &Outcome| {
            let result = |entry: &Value| {
                ["resource", "namespace", "name", "result", "cause"]
                    .map(|field| text(&entry[field]))
                    .join(" ")
                    .replace("would-delete", "deleted")
                    .replace("would-patch", "patched")
            };
            let mut results: Vec<_> = items(&run.report["objects"]).iter().map(result).collect();
            results.sort();
            results.join("\n")
        };
        preview.assert_outcome("dry-run").assert_no_writes();
        assert!(!preview.requests.iter().any(Request::is_dry_run), "{preview}");
        let foretold = results(preview);
        assert_eq!(foretold, results(self), "the preview was {preview}\nand the run {self}");
        self
    }

    /// The remedy for the report's first hold with this cause has these words.
    #[track_caller]
    pub fn assert_remedy(&self, cause: &str, words: &str) -> &Self {
        let hold = items(&self.report["holds"]).iter().find(|hold| hold["cause"] == cause);
        assert!(
            hold.is_some_and(|hold| text(&hold["remedy"]).contains(words)),
            "expected {words:?} in the remedy for {cause} in {self}"
        );
        self
    }

    #[track_caller]
    pub fn assert_warns(&self, words: &str) -> &Self {
        assert!(
            items(&self.report["warnings"]).iter().any(|warning| text(warning).contains(words)),
            "expected a warning with {words:?} in {self}"
        );
        self
    }

    /// The report's result for a Job's Workload, which must name the Job as its owner.
    #[track_caller]
    pub fn assert_work(&self, job: &Job, result: &str) -> &Self {
        let entry = items(&self.report["workloads"])
            .iter()
            .find(|entry| entry["name"] == job.workload.name);
        let found = entry.map(|entry| (text(&entry["result"]), text(&entry["owner"]["name"])));
        assert_eq!(found, Some((result, &*job.job.name)), "{self}");
        self.assert_says(&format!(
            "Workload {}/{} of Job {}",
            job.workload.namespace, job.workload.name, job.job.name
        ))
    }

    /// The report's first entry for the work of this name, by its owner or its Pod's controller.
    #[track_caller]
    pub fn work(&self, name: &str) -> &Value {
        let is_about = |entry: &&Value| {
            [&entry["owner"]["name"], &entry["controller"]["name"], &entry["name"]]
                .contains(&&json!(name))
        };
        let Some(entry) = items(&self.report["workloads"]).iter().find(is_about) else {
            panic!("no {name} in {self}")
        };
        entry
    }

    /// The deletes that took effect, in order.
    pub fn deletes(&self) -> Vec<&Request> {
        self.requests
            .iter()
            .filter(|request| request.verb == "delete" && request.code < 300)
            .collect()
    }

    /// Each `stopPolicy` that the run set on a queue, in order.
    pub fn policies_set(&self, queue: &Id) -> Vec<&str> {
        let patches = self.writes_to(queue).into_iter().filter(|write| write.code == 200);
        patches.filter_map(|patch| patch.body["spec"]["stopPolicy"].as_str()).collect()
    }

    #[track_caller]
    pub fn assert_deleted_in_order(&self, ids: &[&Id]) -> &Self {
        let deletes = self.deletes();
        let places: Option<Vec<_>> =
            ids.iter().map(|id| deletes.iter().position(|delete| delete.is_about(id))).collect();
        assert!(
            places.is_some_and(|places| places.is_sorted()),
            "expected the order {ids:?} in {self}"
        );
        self
    }
}

pub const BACKUP_KEY: &str = "objects.v3.yaml.gz";

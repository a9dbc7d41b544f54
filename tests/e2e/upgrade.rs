//! The operator's upgrade from v0.5.x, with the default plan, from install to switching off.

use std::path::Path;

use crate::helm::Helm;
use crate::node::{ADDRESS, on_a_node};
use crate::release::{NAME, Release, operator, operator_with_hook};
use crate::support::{Cluster, Id, Work, json, text, wait_until};

#[test]
fn with_helm_3() {
    on_a_node(|cluster| go_through_every_step(cluster, Helm::V3, &["--force"]));
}

#[test]
fn with_helm_4() {
    let force = ["--force-replace", "--server-side=false"];
    on_a_node(|cluster| go_through_every_step(cluster, Helm::V4, &force));
}

/// Each step starts from the release that the one before has left.
fn go_through_every_step(cluster: &Cluster, helm: Helm, force: &[&str]) {
    cluster.start_kueue();
    let chart = operator_with_hook();
    let story = Story { cluster, release: Release::new(cluster, helm), chart: chart.path() };
    story.an_install_runs_no_hook();
    story.an_upgrade_waits_for_the_rollout_and_then_cleans_up();
    story.residue_fails_the_upgrade_until_its_cause_is_mended();
    story.a_forced_upgrade_runs_the_hook_again(force);
    story.busy_move_has_the_work_go_on_in_the_new_queue();
    story.switching_off_runs_nothing_and_removes_the_rbac();
}

struct Story<'a> {
    cluster: &'a Cluster,
    release: Release<'a>,
    chart: &'a Path,
}

impl Story<'_> {
    fn an_install_runs_no_hook(&self) {
        let Self { release, chart, .. } = self;
        release.install(chart, &["--set=tag=v0.7.0"]);
        assert_eq!(release.hook_job(), None);
        assert_ne!(release.hook_resources(), []);
        release.uninstall().succeeded();
        assert_eq!(release.hook_resources(), []);
    }

    fn an_upgrade_waits_for_the_rollout_and_then_cleans_up(&self) {
        let Self { cluster, release, chart } = self;
        release.install(operator().path(), &["--set=tag=v0.5.4"]);
        let [idle, busy] = [0, 1].map(|n| cluster.old_pool(n).create());
        let work = cluster.running_job(&busy, "training");
        let current = cluster.current_pool().create();
        let current_versions = || current.ids().into_iter().map(|id| cluster.get(&id));
        let before: Vec<_> = current_versions().collect();

        // The new worker cannot be scheduled until the node gets this label.
        let flags = [
            "--set=tag=v0.7.0",
            "--set=nodeSelector.worker=welcome",
            "--set=upgrade-sweep.busy=evict",
        ];
        std::thread::scope(|scope| {
            let upgrade = scope.spawn(|| release.upgrade(chart, &flags));
            let worker = format!("{NAME}-worker");
            wait_until("the hook waits", || {
                release.hook_log().contains(&worker) || upgrade.is_finished()
            });
            assert!(!upgrade.is_finished(), "the upgrade did not wait for the worker");
            cluster.assert_whole(&idle);
            assert!(cluster.is_running(&work));

            let labels = json!({"metadata": {"labels": {"worker": "welcome"}}});
            cluster.patch(&Id::new("Node", ADDRESS), labels);
            upgrade.join().unwrap().succeeded().printed("training");
        });

        cluster.assert_gone(&idle);
        cluster.assert_gone(&busy);
        assert!(!cluster.is_running(&work));
        assert_eq!(current_versions().collect::<Vec<_>>(), before);
        assert_eq!(release.backups(), 1);
        let pod = release.hook_pod();
        assert_eq!(pod["spec"]["serviceAccountName"], format!("{NAME}-upgrade-sweep"));
        let verdict =
            text(&pod["status"]["containerStatuses"][0]["state"]["terminated"]["message"]);
        assert!(
            verdict.starts_with("needs attention: 10 deleted"),
            "the termination message is {verdict:?}"
        );
    }

    fn residue_fails_the_upgrade_until_its_cause_is_mended(&self) {
        let Self { cluster, release, chart } = self;
        let pool = cluster.old_pool(2).create();
        let users = cluster.user_queue("research").flavor_of(&pool).create();

        release.upgrade(chart, &[]).failed().printed(&pool.flavor.name).printed("research");
        assert_eq!(cluster.left_of(&pool), std::slice::from_ref(&pool.flavor));
        cluster.assert_whole(&users);

        cluster.delete(&users.queue);
        wait_until("the user's queue is gone", || !cluster.exists(&users.queue));
        release.upgrade(chart, &[]).succeeded();
        cluster.assert_gone(&pool);
    }

    fn a_forced_upgrade_runs_the_hook_again(&self, force: &[&str]) {
        let Self { cluster, release, chart } = self;
        let pool = cluster.old_pool(3).create();
        release.upgrade(chart, force).succeeded();
        cluster.assert_gone(&pool);
    }

    fn busy_move_has_the_work_go_on_in_the_new_queue(&self) {
        let Self { cluster, release, chart } = self;
        let old = cluster.old_pool(5).create();
        let new = cluster.successor_pool().named("gpustack--nvidia-tesla-t4-linux-amd64").create();
        let job = Work::from(&cluster.running_job(&old, "moving"));

        let upgrade = release.upgrade(chart, &["--set=upgrade-sweep.busy=move"]);

        // The Job that the first upgrade left stranded is forwarded too.
        upgrade.succeeded().printed("2 Workloads moved");
        cluster.wait_until_runs_in(&job, &new);
        assert_eq!(cluster.left_of(&old), old.local_queues[..1]);
    }

    fn switching_off_runs_nothing_and_removes_the_rbac(&self) {
        let Self { cluster, release, chart } = self;
        let pool = cluster.old_pool(4).create();
        let last_job = release.hook_job();
        release.upgrade(chart, &["--set=upgrade-sweep.enabled=false"]).succeeded();
        assert_eq!(release.hook_job(), last_job);
        assert_eq!(release.hook_resources(), []);
        cluster.assert_whole(&pool);
    }
}

//! The real API server is killed and started again. While it starts, it denies what it should
//! allow and hides CRDs, but only for a moment, so each test goes through that several times.

use crate::scenario::*;

const ROUNDS: usize = 3;

/// With no garbage collector, which would only slow the restarts down.
fn cluster() -> Cluster {
    Cluster::dedicated_with(Setup { garbage_collector: false, ..Setup::default() })
}

#[test]
fn runs_that_start_while_the_server_is_down_end_as_with_no_restart() {
    let cluster = cluster();
    cluster.upgraded_worker();
    let plan = |n| {
        format!(
            "apiVersion: upgrade-sweep/v1
phases: [{{resource: configmaps, namespaces: [shop-{n}], match: ^old-}}]
references: [{{from: podgroups.scheduling.run.ai, to: configmaps, paths: [spec.config]}}]"
        )
    };
    let used = [0, 1, 2, 3, 4, 5].map(|n| {
        let metadata = json!({"namespace": format!("shop-{n}"), "name": "user"});
        cluster.create(
            json!({"kind": "PodGroup", "metadata": metadata, "spec": {"config": "old-used"}}),
        );
        cluster.create(config_map(&format!("shop-{n}"), "old-used"))
    });
    for round in 0..ROUNDS {
        let pool = cluster.old_pool(round).create();
        cluster.kill_api_server();

        // Each run retries at its own moments, so that together they hit the short window.
        let sweep = || cluster.evicting().env("SWEEP_TIMEOUT", "4m");
        let runs = [0, 1, 2, 3, 4, 5].map(|n| sweep().plan(plan(n)).spawn());
        let built_in = [(); 3].map(|()| sweep().spawn());
        built_in[2].wait_for_log("trying again");
        cluster.start_api_server();

        for (run, used) in runs.into_iter().zip(&used) {
            run.wait().assert_outcome("residue").assert_stays(used, "residue", "in-use");
        }
        for run in built_in {
            let run = run.wait();
            run.assert_outcome("clean");
            assert!(!run.stdout.contains("does not serve"), "{run}");
            cluster.assert_gone(&pool);
        }
    }
}

#[test]
fn a_restart_in_mid_delete_or_mid_drain_ends_clean() {
    let cluster = cluster();
    cluster.upgraded_worker();
    cluster.start_stand_in(StandIn::default());
    let moments: [fn(&Seen) -> bool; 2] =
        [|seen| seen.is("delete", "localqueues"), |seen| seen.sets("HoldAndDrain")];
    for (round, moment) in moments.into_iter().cycle().take(ROUNDS + 1).enumerate() {
        let pools = [0, 1].map(|n| cluster.old_pool(n).namespaces(20).create());
        let job = cluster.running_job(&pools[0], &format!("train-{round}"));
        let proxy = cluster.proxy_once(moment, |_, cluster| {
            let cluster = cluster.clone();
            Action::then(move || {
                cluster.kill_api_server();
                cluster.start_api_server();
            })
        });

        let run = cluster.evicting().via(&proxy).env("SWEEP_TIMEOUT", "4m").run();

        run.assert_outcome("clean").assert_work(&job, "evicted").assert_says("trying again");
        pools.iter().for_each(|pool| cluster.assert_gone(pool));
        cluster.delete(&job.job);
        cluster.delete(&job.workload);
    }
}

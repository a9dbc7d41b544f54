//! One seed from start to end: fill the cluster, run the binary, and judge it.

use crate::figures::Figures;
use crate::fill::{self, Objects};
use crate::oracle::{self, Expected};
use crate::scenario::{Disturbance, JobState, Scenario};
use crate::support::product::Sweep;
use crate::support::*;
use crate::{check_end, check_run, faults};

pub struct Trial<'a> {
    pub cluster: &'a Cluster,
    pub scenario: &'a Scenario,
    pub expected: Expected,
    /// The cluster before the first run.
    pub before: Objects,
    pub runs: Vec<Outcome>,
    users: &'a [User; 2],
    figures: &'a Figures,
}

impl<'a> Trial<'a> {
    pub fn new(
        cluster: &'a Cluster,
        users: &'a [User; 2],
        scenario: &'a Scenario,
        figures: &'a Figures,
    ) -> Self {
        let (expected, before, runs) = (Expected::of(scenario), Objects::new(), Vec::new());
        Self { cluster, scenario, expected, before, runs, users, figures }
    }

    /// Panics at the first check that fails.
    pub fn run(&mut self) {
        self.prepare();
        self.run_disturbed();
        if self.runs.iter().any(|run| check_run::was_cut_short(self, run)) {
            self.finish(self.sweep(0).spawn());
            let last = self.runs.last().unwrap();
            assert!(!check_run::was_cut_short(self, last), "the undisturbed run did not finish");
        }
        if !self.expected.finishing.is_empty() {
            self.end_the_old_work();
        }
        check_end::check(self);
    }

    /// Whether the object from before the first run is in `now`. A forwarder has only its name.
    pub fn is_left(&self, now: &Objects, id: &Id) -> bool {
        let uid = &self.before[id]["metadata"]["uid"];
        now.get(id).is_some_and(|object| object["metadata"]["uid"] == *uid)
    }

    /// After a handover every Job must still run. Once the old ones end, a run removes the rest.
    fn end_the_old_work(&mut self) {
        let Self { cluster, scenario, .. } = *self;
        let now = fill::read(cluster, scenario);
        for job in scenario.jobs.iter().filter(|job| job.state == JobState::Running) {
            let workload = check_end::assert_runs_on(self, job, &now);
            if self.expected.gone.contains(&job.local_queue) {
                cluster.finish(&Job { job: workload.clone(), workload });
                self.figures.add("Jobs: ran on after a handover", 1);
            }
        }
        self.expected.finishing.clear();
        self.finish(self.sweep(0).spawn());
    }

    fn prepare(&mut self) {
        let Self { cluster, scenario, figures, .. } = *self;
        // A seed that failed may have left the server down.
        cluster.start_api_server();
        cluster.wait_for_api_server();
        cluster.reset();
        self.users.iter().for_each(|user| user.grant(&fill::rules(scenario)));
        fill::fill(cluster, scenario);
        self.before = fill::read(cluster, scenario);

        let subject = if scenario.plan.is_some() { "references" } else { "Kueue pools" };
        figures.add("clusters", 1);
        figures.add(&format!("clusters: {subject}"), 1);
        figures.add("objects", scenario.objects.len());
        figures.add("objects: must go", self.expected.gone.len());
        figures.add("objects: must be forwarded", self.expected.forwarders.len());
        figures.add("objects: must be residue", self.expected.residue.len());
        figures.add("Jobs", scenario.jobs.len());
    }

    fn run_disturbed(&mut self) {
        let Self { cluster, scenario, figures, .. } = *self;
        let proxy = faults::proxy(cluster, scenario, figures);
        if scenario.disturbance == Disturbance::StartWhileDown {
            cluster.kill_api_server();
            figures.add("restarts: as the run starts", 1);
        }
        let mut runs = vec![self.sweep(0).via(&proxy).spawn()];
        if scenario.disturbance == Disturbance::SecondRun {
            runs.push(self.sweep(1).via(&proxy).spawn());
            figures.add("runs: beside another", 1);
        }
        cluster.start_api_server();
        runs.into_iter().for_each(|run| self.finish(run));
    }

    fn finish(&mut self, run: Running) {
        self.runs.push(run.wait());
        self.cluster.wait_for_api_server();
        let run = self.runs.last().unwrap();
        self.figures.add("runs", 1);
        let outcome = if run.killed { "killed" } else { text(&run.report["outcome"]) };
        self.figures.add(&format!("runs: {outcome}"), 1);
        check_run::check(self, run);
    }

    fn sweep(&self, user: usize) -> Sweep<'a> {
        let scenario = self.scenario;
        let drain_timeout = match oracle::may_wait_for_a_successor(scenario) {
            true if self.runs.is_empty() => "3s",
            // No run follows this one, so it must not give up on a machine that is only slow.
            true => "10s",
            false => "2m",
        };
        let sweep = (self.cluster.sweep().as_user(&self.users[user]))
            .env("SWEEP_TIMEOUT", "4m")
            .env("SWEEP_FINALIZER_GRACE", "0.3s")
            .env("SWEEP_DRAIN_TIMEOUT", drain_timeout)
            .env("SWEEP_CONCURRENCY", scenario.concurrency.to_string())
            // An empty value is an unset one.
            .env("SWEEP_BUSY", scenario.busy.unwrap_or_default())
            .env("SWEEP_FORWARD", scenario.forward.unwrap_or_default());
        scenario.plan.iter().fold(sweep, Sweep::plan)
    }
}

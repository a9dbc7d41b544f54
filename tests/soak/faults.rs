//! The proxy that disturbs a run.

use std::sync::Mutex;

use http::Method;

use crate::figures::Figures;
use crate::random::Dice;
use crate::scenario::{Disturbance, Scenario};
use crate::support::*;

/// Each fault costs the run a pause. This many keep a seed short.
const MOST_FAULTS: usize = 10;

struct Injector {
    dice: Dice,
    fault_percent: u32,
    disturbance: Disturbance,
    figures: Figures,
    faults_left: usize,
    writes: usize,
}

enum Choice {
    Act(Action),
    ShortPage,
}

pub fn proxy(cluster: &Cluster, scenario: &Scenario, figures: &Figures) -> FaultProxy {
    let injector = Mutex::new(Injector {
        dice: Dice::new(!scenario.seed),
        fault_percent: scenario.fault_percent,
        disturbance: scenario.disturbance,
        figures: figures.clone(),
        faults_left: MOST_FAULTS,
        writes: 0,
    });
    cluster.proxy(move |seen, cluster| {
        let choice = injector.lock().unwrap().choose(seen, cluster);
        match choice {
            Choice::Act(action) => action,
            Choice::ShortPage => short_page(seen, cluster),
        }
    })
}

impl Injector {
    fn choose(&mut self, seen: &Seen, cluster: &Cluster) -> Choice {
        if seen.is_write() {
            self.writes += 1;
            if let Some(action) = self.disturb(seen, cluster) {
                return Choice::Act(action);
            }
        }
        if let Some((name, action)) = self.fault(seen) {
            self.faults_left -= 1;
            self.figures.add(&format!("faults: {name}"), 1);
            return Choice::Act(action);
        }
        match seen.verb == "list" && self.dice.percent(self.fault_percent) {
            true => Choice::ShortPage,
            false => Choice::Act(Action::Pass),
        }
    }

    fn disturb(&mut self, seen: &Seen, cluster: &Cluster) -> Option<Action> {
        let (name, action) = match self.disturbance {
            Disturbance::Sigkill(write) if write == self.writes => {
                ("kills: SIGKILL", seen.pass_then_signal(Signal::KILL))
            }
            Disturbance::Sigterm(write) if write == self.writes => {
                // The run has two seconds to give queues back, which faults could use up.
                self.faults_left = 0;
                ("kills: SIGTERM", seen.pass_then_signal(Signal::TERM))
            }
            Disturbance::Restart(write) if write == self.writes => {
                let cluster = cluster.clone();
                let restart = move || {
                    cluster.kill_api_server();
                    cluster.start_api_server();
                };
                ("restarts: after a write", Action::then(restart))
            }
            _ => return None,
        };
        self.figures.add(name, 1);
        Some(action)
    }

    fn fault(&mut self, seen: &Seen) -> Option<(&'static str, Action)> {
        if self.faults_left == 0 {
            return None;
        }
        if seen.query("continue").is_some() && self.dice.percent(30) {
            return Some(("expired page", Action::expired()));
        }
        // Reads far outnumber writes, and would otherwise use up the faults before the first write.
        let is_hit =
            self.dice.percent(self.fault_percent * 2) && (seen.is_write() || self.dice.percent(20));
        is_hit.then(|| match self.dice.between(0, 11) {
            0..2 => ("dropped connection", Action::Drop),
            2..6 => ("lost reply", Action::LoseReply),
            6 => ("429", Action::too_many_requests(1)),
            7 => ("429", Action::status(429, "too many requests")),
            8..10 => ("500", Action::status(500, "etcdserver: leader changed")),
            _ => ("503", Action::status(503, "the server is unavailable")),
        })
    }
}

/// The server's own answer, but with two items at most. These clusters would never fill a page.
fn short_page(seen: &Seen, cluster: &Cluster) -> Action {
    let mut query = form_urlencoded::Serializer::new(String::new());
    for key in ["labelSelector", "fieldSelector", "continue"] {
        query.extend_pairs(seen.query(key).map(|value| (key, value)));
    }
    let path = format!("{}?{}", seen.path, query.append_pair("limit", "2").finish());
    match cluster.request(Method::GET, &path, None) {
        Ok(body) => Action::Reply { code: 200, body, retry_after: None },
        Err(_) => Action::Pass,
    }
}

//! Lists what is still in old queues, and what still names each forwarder. It only reads.

use std::collections::{BTreeMap, BTreeSet};

use super::{Mover, old_queue_of};
use crate::{
    engine::{Context, Halt},
    kueue::{
        move_check, move_command,
        objects::KueueKind,
        pools::{Pods, route},
        read_templates,
    },
    model::{Key, Record},
    output::text,
};

impl Mover<'_> {
    /// Returns the last line.
    pub async fn list(&mut self) -> Result<String, Halt> {
        let (in_old_queues, forwarders) =
            (self.list_old_work().await?, self.list_forwarders().await?);
        Ok(format!(
            "{} in old queues, {}",
            text::count(in_old_queues, "Workload"),
            text::count(forwarders, "forwarder")
        ))
    }

    async fn list_old_work(&mut self) -> Result<usize, Halt> {
        let queues = self.engine.queues();
        let old: Vec<_> =
            queues.work().filter_map(|work| Some((work, old_queue_of(queues, work)?))).collect();
        let check = move_check(self.engine.context.cluster, queues, &mut self.pods, &old).await?;
        // Each Pod of a Deployment has a Workload, and one command moves them all.
        let mut by_queue = BTreeMap::<_, BTreeMap<_, _>>::new();
        for &(work, pool) in &old {
            let way = match (route(queues, work, pool), &check.forecast(work, pool)[..]) {
                (Ok(_), []) => move_command(&work.key, check.pods.submitter_of(work)),
                (Err(why), []) => format!("cannot be moved, since {why}"),
                (_, obstacles) => format!("cannot be moved, since it {}", obstacles.join(", and ")),
            };
            let state = if work.reserved_in().is_some() { "running" } else { "pending" };
            by_queue
                .entry(pool)
                .or_default()
                .insert(format!("{} ({state})", name_of(work, check.pods)), way);
        }
        for (queue, work) in by_queue {
            self.lines.push(format!("In the old queue {queue}:"));
            self.lines.extend(
                work.iter().flat_map(|(name, way)| [format!("- {name}"), format!("    {way}")]),
            );
            self.lines.push(String::new());
        }
        Ok(old.len())
    }

    async fn list_forwarders(&mut self) -> Result<usize, Halt> {
        let (Context { cluster, catalog, .. }, queues) =
            (self.engine.context, self.engine.queues());
        let mut users = BTreeMap::<Key, BTreeSet<String>>::new();
        for (key, owners) in read_templates(cluster, self.namespace.as_deref()).await? {
            let names = Vec::from_iter(
                owners.iter().map(|own| format!("{} {}", own.kind, key.sibling(&own.name))),
            );
            users.entry(key).or_default().extend(names);
        }
        for (work, key) in queues.work().filter_map(|work| Some((work, work.queue_key()?))) {
            users.entry(key).or_default().insert(name_of(work, &self.pods));
        }
        let forwarders: Vec<_> =
            queues.all(KueueKind::LocalQueue).filter(|queue| queue.forwarded().is_some()).collect();
        for forwarder in &forwarders {
            let queue = forwarder.pool().map_or("", |name| name);
            self.lines.push(format!("The forwarder {}, to {queue}, is named by:", forwarder.key));
            let mut names = users.remove(&forwarder.key).unwrap_or_default();
            names.extend(
                (&*forwarder.key.name == "default")
                    .then(|| "each Job that names no queue".to_owned()),
            );
            if names.is_empty() {
                self.lines.push(
                    "- nothing in the cluster. Unless Git or a pipeline names it, you can delete it:"
                        .to_owned(),
                );
                self.lines.push(format!("    {}", catalog.name_of(forwarder).kubectl("delete")));
            }
            self.lines.extend(names.iter().map(|name| format!("- {name}")));
            self.lines.push(String::new());
        }
        Ok(forwarders.len())
    }
}

/// "Deployment team/web".
fn name_of(work: &Record, pods: &Pods) -> String {
    match pods.submitter_of(work) {
        Some(owner) => format!("{} {}", owner.kind, work.key.sibling(&owner.name)),
        None => format!("Workload {}", work.key),
    }
}

//! Flavors: which one each pod set gets, and the node labels that its Pods then select.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::Reconciler;
use super::queues::cohort;
use crate::support::api::{items, text};
use crate::support::kueue::objects::*;

impl Reconciler {
    /// The `podSetAssignments` of a reservation in this queue, or why there is no room for it.
    pub(super) fn assign_flavors(
        &self,
        workload: &Value,
        queue: &Value,
    ) -> Result<Vec<Value>, String> {
        let mut assignments = Vec::new();
        for pod_set in items(&workload["spec"]["podSets"]) {
            let flavors = self.choose_flavors(pod_set, queue, &assignments).map_err(|why| {
                format!("couldn't assign flavors to pod set {}: {why}", text(&pod_set["name"]))
            })?;
            assignments.push(assignment(pod_set, &flavors));
        }
        Ok(assignments)
    }

    /// For each resource, the first flavor of its group that fits beside the `earlier` pod sets.
    fn choose_flavors(
        &self,
        pod_set: &Value,
        queue: &Value,
        earlier: &[Value],
    ) -> Result<BTreeMap<String, String>, String> {
        let (mut chosen, mut uncovered) = (BTreeMap::new(), requests(pod_set));
        for group in items(&queue["spec"]["resourceGroups"]) {
            let covered = items(&group["coveredResources"]).iter();
            let wanted: Vec<_> =
                covered.filter_map(|resource| uncovered.remove_entry(text(resource))).collect();
            if wanted.is_empty() {
                continue;
            }
            let mut obstacles = Vec::new();
            let mut flavors = items(&group["flavors"]).iter().map(|flavor| text(&flavor["name"]));
            let fitting = flavors.find(|flavor| {
                let obstacle = self.obstacle(pod_set, &wanted, queue, flavor, earlier);
                obstacle.map(|obstacle| obstacles.push(obstacle)).is_none()
            });
            let flavor = fitting.ok_or_else(|| obstacles.join(", "))?;
            chosen.extend(wanted.into_iter().map(|(resource, _)| (resource, flavor.into())));
        }
        // Even a Kueue that ignores undeclared resources admits no pod set that has only those.
        let is_ignored = self.options.ignore_undeclared && !chosen.is_empty();
        match uncovered.keys().next().filter(|_| !is_ignored) {
            Some(resource) => Err(format!("resource {resource} unavailable in ClusterQueue")),
            None => Ok(chosen),
        }
    }

    fn obstacle(
        &self,
        pod_set: &Value,
        wanted: &[(String, u64)],
        queue: &Value,
        flavor: &str,
        earlier: &[Value],
    ) -> Option<String> {
        let own = &pod_set["template"]["spec"]["nodeSelector"];
        let labels = self.node_labels(flavor).unwrap_or_default();
        if labels.iter().any(|(key, value)| !own[key].is_null() && own[key] != *value) {
            return Some(format!("flavor {flavor} doesn't match node affinity"));
        }
        let (resource, _) = wanted.iter().find(|(resource, amount)| {
            amount + usage(earlier, flavor, resource) > self.free_quota(queue, flavor, resource)
        })?;
        Some(format!("insufficient quota for {resource} in flavor {flavor}"))
    }

    /// What is unused in the queue and in those that it can borrow from.
    fn free_quota(&self, queue: &Value, flavor: &str, resource: &str) -> u64 {
        let mut sharing = self.cache.all("ClusterQueue");
        sharing.retain(|other| {
            let lends = cohort(queue).is_some()
                && cohort(other) == cohort(queue)
                && self.queue_state(other) == "Ready";
            lends || name(other) == name(queue)
        });
        let total: u64 = sharing.iter().map(|queue| nominal_quota(queue, flavor, resource)).sum();
        let reservations = sharing.iter().flat_map(|queue| self.reservations(queue));
        let used = reservations.map(|workload| usage(assignments(&workload), flavor, resource));
        total.saturating_sub(used.sum())
    }

    /// What Kueue adds to the node selector of an admitted Workload's Pods. `None` if one of its
    /// flavors is gone: Kueue then starts no more of its Pods.
    pub(super) fn added_node_selector(&self, workload: &Value) -> Option<Map<String, Value>> {
        let (mut added, pod_set) = (Map::new(), &workload["spec"]["podSets"][0]);
        let flavors = assignments(workload).first().and_then(|first| first["flavors"].as_object());
        for flavor in flavors.into_iter().flat_map(Map::values) {
            added.extend(self.node_labels(text(flavor))?);
        }
        added.retain(|key, _| pod_set["template"]["spec"]["nodeSelector"][key].is_null());
        Some(added)
    }

    fn node_labels(&self, flavor: &str) -> Option<Map<String, Value>> {
        let flavor = self.cache.get("ResourceFlavor", "", flavor)?;
        Some(flavor["spec"]["nodeLabels"].as_object().cloned().unwrap_or_default())
    }
}

fn assignments(workload: &Value) -> &[Value] {
    items(&workload["status"]["admission"]["podSetAssignments"])
}

fn usage(assignments: &[Value], flavor: &str, resource: &str) -> u64 {
    let in_flavor = assignments.iter().filter(|assigned| assigned["flavors"][resource] == flavor);
    in_flavor.map(|assigned| quantity(&assigned["resourceUsage"][resource])).sum()
}

fn nominal_quota(queue: &Value, flavor: &str, resource: &str) -> u64 {
    let groups = items(&queue["spec"]["resourceGroups"]).iter();
    let flavors = groups.flat_map(|group| items(&group["flavors"]));
    let quotas = flavors.filter(|found| found["name"] == flavor);
    quotas
        .flat_map(|found| items(&found["resources"]))
        .filter(|quota| quota["name"] == resource)
        .map(|quota| quantity(&quota["nominalQuota"]))
        .sum()
}

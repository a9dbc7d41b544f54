//! Saves the report in the cluster, since the next upgrade deletes the Job and its log.

use std::{iter::Peekable, mem};

use k8s_openapi::api::core::v1::ConfigMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::Report;
use crate::{
    backup::RUN_LABEL,
    cluster::{Budget, Cluster, Error},
    kueue::WorkEntry,
    model::{COMPONENT_LABEL, Key, OWN_LABEL, Resource},
    report::{HoldEntry, ObjectEntry, ObjectStatus},
};

/// A ConfigMap's limit, less room for the key and for the field that counts what was cut.
const MOST_BYTES: usize = (1 << 20) - 1024;
const MOST_SUMMARY_BYTES: usize = 64 << 10;

/// One ConfigMap's share of the report.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ReportPart<'a> {
    /// The report's other fields, which every part repeats.
    #[serde(flatten)]
    frame: Option<&'a Value>,
    workloads: Vec<&'a WorkEntry>,
    holds: Vec<&'a HoldEntry>,
    forwarders: Vec<&'a Key>,
    objects: Vec<&'a ObjectEntry>,
    objects_cut: usize,
}

impl Report {
    /// A failure is only a warning, since the run's own work is done.
    pub async fn save(&mut self, cluster: &Cluster, budget: &Budget) {
        let name = format!("upgrade-sweep-report-{}", self.run);
        self.saved_as = Some(Key::new(Some(cluster.own_namespace()), &name));
        let mut summary = self.summary(false);
        summary.truncate(summary.floor_char_boundary(MOST_SUMMARY_BYTES));
        let parts = self.parts(MOST_BYTES - summary.len());
        // `saved_as` is cleared during the save, so that an interrupted save is not reported as
        // done.
        let key = self.saved_as.take();
        match self.create(&name, parts, &summary, cluster, budget).await {
            Ok(()) => self.saved_as = key,
            Err(error) => {
                self.warnings.push(format!("the report was not saved in the cluster: {error}"))
            }
        }
    }

    async fn create(
        &self,
        name: &str,
        parts: Vec<String>,
        summary: &str,
        cluster: &Cluster,
        budget: &Budget,
    ) -> Result<(), Error> {
        let window = budget.retry_window(budget.for_optional_step());
        for (index, part) in parts.into_iter().enumerate() {
            let name =
                if index == 0 { name.to_owned() } else { format!("{name}-{:03}", index + 1) };
            let labels = json!({OWN_LABEL.0: OWN_LABEL.1, COMPONENT_LABEL: "report", RUN_LABEL: self.run, "upgrade-sweep/report-of": self.run});
            let metadata = json!({"name": name, "labels": labels});
            let mut object = json!({"metadata": metadata, "immutable": true});
            // Moved in, since `json!` would copy the megabyte.
            object["data"]["report.json"] = part.into();
            if index == 0 {
                object["data"]["summary.txt"] = format!("{summary}\n").into();
            }
            cluster.create_own(&Resource::built_in::<ConfigMap>(), &object, window).await?;
        }
        Ok(())
    }

    /// The report as JSON of at most `limit` bytes. Objects are cut to fit, deleted objects first.
    /// Workloads are never cut: they continue in further parts.
    pub(super) fn parts(&mut self, limit: usize) -> Vec<String> {
        let (objects, work) = (mem::take(&mut self.objects), mem::take(&mut self.work.workloads));
        let (holds, forwarders) =
            (mem::take(&mut self.holds), mem::take(&mut self.work.forwarders));
        let (mut frame, lists) = (json!(self), json!(ReportPart::default()));
        let room_for_lists = limit.saturating_sub(frame.to_string().len());
        if let Some(fields) = frame.as_object_mut() {
            fields.retain(|key, _| lists.get(key).is_none());
        }
        let (mut parts, mut work_left) = (Vec::new(), work.iter().peekable());
        while parts.is_empty() || work_left.peek().is_some() {
            let mut room = room_for_lists;
            let workloads = take(&mut work_left, &mut room);
            let mut part = ReportPart { frame: Some(&frame), workloads, ..ReportPart::default() };
            if part.workloads.is_empty() {
                part.workloads.extend(work_left.next());
            }
            if parts.is_empty() {
                let staying =
                    objects.iter().filter(|object| object.result != ObjectStatus::Deleted);
                let deleted =
                    objects.iter().filter(|object| object.result == ObjectStatus::Deleted);
                part.holds = take(&mut holds.iter().peekable(), &mut room);
                part.forwarders = take(&mut forwarders.iter().peekable(), &mut room);
                part.objects = take(&mut staying.chain(deleted).peekable(), &mut room);
            }
            part.objects_cut = objects.len() - part.objects.len();
            parts.push(to_json(&part));
        }
        (self.objects, self.work.workloads, self.holds, self.work.forwarders) =
            (objects, work, holds, forwarders);
        parts
    }
}

/// As many items as fit into `room` bytes.
fn take<T: Serialize>(items: &mut Peekable<impl Iterator<Item = T>>, room: &mut usize) -> Vec<T> {
    let mut taken = Vec::new();
    while let Some(left) = items.peek().and_then(|item| room.checked_sub(to_json(item).len() + 1)) {
        *room = left;
        taken.extend(items.next());
    }
    taken
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a report has string keys")
}

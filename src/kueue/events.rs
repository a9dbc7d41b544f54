//! Tells the owners of stalled and stranded work, since they do not read the hook's log.

use futures::future::join_all;
use k8s_openapi::{api::core::v1::Event, apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value, json};

use super::{
    objects::KueueKind,
    pools::Queues,
    report::{WorkEntry, WorkState},
};
use crate::{cluster::Cause, engine::Context, model::Resource, output::text};

/// Puts a Warning Event on each Workload's owner. Returns a warning for the admin if that fails.
pub async fn tell_owners(
    context: Context<'_>,
    queues: Queues<'_>,
    stuck: &[WorkEntry],
) -> Option<String> {
    let Context { cluster, budget, .. } = context;
    let (resource, window) =
        (Resource::built_in::<Event>(), budget.retry_window(budget.for_optional_step()));
    let creates = stuck.iter().map(async |work| {
        let created =
            cluster.create(&resource, work.key.namespace()?, &event(queues, work)?, window).await;
        created
            .err()
            .filter(|error| !matches!(error.cause, Cause::AlreadyExists | Cause::NoNamespace))
    });
    let error = join_all(creates).await.into_iter().flatten().next()?;
    Some(format!("the owners of stalled or stranded work have not all been told: {error}"))
}

fn event(queues: Queues<'_>, work: &WorkEntry) -> Option<Value> {
    let record = queues.get(KueueKind::Workload, &work.key)?;
    let own = queues.catalog.resource_of(record);
    let mut subject = match &record.workload()?.owner {
        Some(owner) => {
            json!({"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid})
        }
        None => {
            json!({"apiVersion": own.api_version(), "kind": own.kind, "name": work.key.name, "uid": record.uid})
        }
    };
    subject["namespace"] = json!(work.key.namespace);
    let (reason, cause) = match work.state {
        WorkState::Stalled => {
            ("Stalled", format!("A Pod cannot start: {}", work.reason.as_deref()?))
        }
        _ => (
            "Stranded",
            format!("It cannot start: an upgrade has removed its queue {}", work.cluster_queue),
        ),
    };
    let remedy = work.remedy.iter().map(|remedy| format!(" {remedy}"));
    let advice: String =
        remedy.chain(work.command.iter().map(|command| format!(" Command: {command}"))).collect();
    let now = Time(Timestamp::now());
    Some(json!({
        // The name is fixed, so a later run repeats the Event only once it has expired.
        "metadata": {"name": format!("upgrade-sweep.{}.{}", reason.to_lowercase(), record.uid)},
        "involvedObject": subject,
        "type": "Warning",
        "reason": reason,
        "message": text::printable(&format!("{cause}.{advice}")),
        "source": {"component": "upgrade-sweep"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }))
}

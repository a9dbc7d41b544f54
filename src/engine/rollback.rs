//! Keeps a Helm rollback from deleting the plan's `keepCrds`, and with them all of their objects.
//!
//! A rollback deletes the CRDs that the upgrade has adopted, and `--atomic` starts a rollback as
//! soon as the hook fails. So this step comes before any step that can fail slowly.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::json;

use super::{Context, Halt, Store, patch_metadata};
use crate::{
    cluster::Stage,
    decide::keep_markers::{HELM_KEEP, HELM_RELEASE},
    model::{Metadata, Resource},
};

/// Marks the CRDs that a Helm release manages, unless the run can see that there is no orphan.
///
/// A marker that cannot be set is only a warning, since a failure would start the rollback.
pub async fn keep_crds(store: &mut Store<'_>) -> Result<(), Halt> {
    let context @ Context { settings, plan, budget, .. } = store.context;
    if plan.keep_crds.is_empty() || settings.dry_run || settings.follow_up {
        return Ok(());
    }
    let found = store.read_selected().await;
    match found {
        Ok(false) => return Ok(()),
        Ok(true) => {}
        // That read may have used up the time for work.
        Err(_) => budget.enter(Stage::FinalRead),
    }
    let (key, keep) = HELM_KEEP;
    let mark = |crd: &mut Metadata| {
        let is_at_risk = plan.keep_crds.iter().any(|name| **name == *crd.name)
            && crd.annotations.contains_key(HELM_RELEASE)
            && crd.annotations.get(key).is_none_or(|policy| policy != keep);
        is_at_risk.then(|| {
            tracing::info!("marking the CRD {} with {key}: {keep}", crd.name);
            json!({"metadata": {"annotations": {key: keep}}})
        })
    };
    let marked =
        patch_metadata(context, &Resource::built_in::<CustomResourceDefinition>(), mark).await;
    if let Some(error) = marked.map_or_else(Some, |failed| failed.into_values().next()) {
        context.warn(format!(
            "do not roll the release back, which could delete CRDs with all their objects: {error}"
        ));
    }
    found.map(drop)
}

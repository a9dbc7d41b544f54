//! Reaches the cluster, and finds out how it serves the plan's resources.

use std::rc::Rc;

use crate::{
    budget::Budget,
    cluster::{Cluster, Connection},
    config::{Plan, Settings},
    engine::Halt,
    store::Catalog,
};

pub async fn connect(
    connection: Connection,
    settings: &Settings,
    plan: &Plan,
    budget: Rc<Budget>,
) -> Result<(Cluster, Catalog), Halt> {
    let cluster = connection.open(settings, budget).await?;
    let mut served = cluster.discover(&Catalog::wanted(plan)).await?;
    let mut catalog = Catalog::new(plan, &served);
    if !catalog.as_ref().is_ok_and(|catalog| catalog.warnings.is_empty()) {
        // With all groups known, the error can say what was probably meant.
        served.resources.extend(cluster.discover_all().await);
        catalog = Catalog::new(plan, &served);
    }
    let invalid = |why| Halt::Invalid(format!("plan {}: {why}", plan.name));
    let mut catalog = catalog.map_err(invalid)?;
    catalog.check_paths(plan, &cluster).await.map_err(invalid)?;
    catalog.add_owners_of_pods(plan, &served, &cluster).await?;
    Ok((cluster, catalog))
}

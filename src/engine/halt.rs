//! Why a run stops before it has a verified result.

use std::time::Duration;

use crate::{
    backup, cluster,
    cluster::{CatalogError, ConnectionError},
    output::{OutputError, text},
};

#[derive(Debug, thiserror::Error)]
pub enum Halt {
    /// A bad setting or plan, which is exit 2. All others are exit 3.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    CannotStart(String),
    #[error(transparent)]
    Request(#[from] cluster::Error),
    #[error("the gate stayed shut for {}: {why}", text::duration(*waited))]
    GateShut { waited: Duration, why: String },
    #[error("{0} changed during the run, as in a rollback; the run stopped deleting and evicting")]
    WorkerChanged(String),
    #[error(
        "{found} objects would be deleted, and SWEEP_MAX_DELETES is {limit}; \
         check the plan with a dry run, then raise the limit"
    )]
    TooMany { found: String, limit: usize },
    #[error("missing permissions: {0}")]
    MissingPermissions(String),
    #[error("the backup failed, so what it was to hold was not deleted: {0}")]
    Backup(#[from] backup::Error),
    #[error("what the run stopped may not all have been resumed; run it again: {0}")]
    NotUndone(String),
    #[error(transparent)]
    Output(#[from] OutputError),
    /// A forwarder could not be made, or the forwarding record could not be read.
    #[error("{0}")]
    NotForwarded(String),
}

impl From<CatalogError> for Halt {
    fn from(error: CatalogError) -> Self {
        match error {
            CatalogError::Request(error) => error.into(),
            CatalogError::Unknown { .. } => Self::Invalid(error.to_string()),
        }
    }
}

impl From<ConnectionError> for Halt {
    fn from(error: ConnectionError) -> Self {
        match error {
            ConnectionError::NoCluster(_) => Self::CannotStart(error.to_string()),
            ConnectionError::BadProxy(..) => Self::Invalid(error.to_string()),
        }
    }
}

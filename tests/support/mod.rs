//! The test harness: a real control plane, and all that a scenario needs around it.
//!
//! A test leases a [`Cluster`], fills it with [`fixtures`], runs the binary with
//! [`Cluster::sweep`], and judges the [`Outcome`] and what is left. Every call blocks.
//!
//! | variable | effect |
//! | --- | --- |
//! | `KUEUE_CRDS` | A folder of real Kueue CRDs, in place of the harness's small ones. |
//! | `KUEUE_BIN` | A real Kueue manager, in place of the stand-in. Needs all of its CRDs. |
//! | `CLUSTER_TOOLS` | A folder with the servers of another version of Kubernetes. |
// The tests, the demo and the benchmark each use a different part.
#![allow(dead_code, unused_imports)]

pub mod api;
pub mod cluster;
pub mod controller;
pub mod faults;
pub mod fixtures;
pub mod kueue;
pub mod plane;
pub mod product;
pub mod tcp_server;
pub mod wait;

pub use rustix::process::Signal;
pub use serde_json::{Value, json};

pub use self::api::{Id, items, text};
pub use self::cluster::{Cluster, Crds, Setup, State, User, rule};
pub use self::faults::{Action, ConnectProxy, FaultProxy, Seen};
pub use self::fixtures::{
    GPU, Job, NEW_NODE_LABEL, OLD_NODE_LABEL, OLD_QUOTA, Pool, Rollout, RunningPods, WORKER_NAME,
    WORKER_NAMESPACE, Work,
};
pub use self::kueue::{IN_USE, StandIn, condition, holds_reservation, is_true};
pub use self::product::{Outcome, Request, Running, Signaller};
pub use self::wait::{wait_for, wait_until};

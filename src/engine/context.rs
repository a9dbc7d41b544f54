//! What every step of a run is given.

use std::cell::RefCell;

use crate::{
    cluster::{Budget, Catalog, Cluster},
    config::{Plan, Settings},
};

/// A step that has only this can neither change what the run has seen, nor what it has decided.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub settings: &'a Settings,
    pub plan: &'a Plan,
    pub budget: &'a Budget,
    pub cluster: &'a Cluster,
    pub catalog: &'a Catalog,
    pub warnings: &'a Warnings,
}

/// The warnings for the report, each once.
#[derive(Default)]
pub struct Warnings(RefCell<Vec<String>>);

impl Warnings {
    pub fn all(&self) -> Vec<String> {
        self.0.borrow().clone()
    }
}

impl Context<'_> {
    pub fn warn(self, warning: String) {
        let mut warnings = self.warnings.0.borrow_mut();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
}

//! What goes along with a deleted object.

use crate::{catalog::Catalog, model::Record};

const CRDS: (&str, &str) = ("customresourcedefinitions", "apiextensions.k8s.io");

impl Catalog {
    /// Whether it is a Namespace or a CRD.
    pub fn is_container(&self, record: &Record) -> bool {
        let name = &self.resource_of(record).name;
        name.is("namespaces", "") || name.is(CRDS.0, CRDS.1)
    }

    /// Whether `outer` is the Namespace or the CRD of `inner`.
    pub fn contains(&self, outer: &Record, inner: &Record) -> bool {
        let (resource, name) = (&self.resource_of(outer).name, &*outer.key.name);
        (resource.is("namespaces", "") && inner.key.namespace() == Some(name))
            || (resource.is(CRDS.0, CRDS.1) && self.kinds[inner.kind].resource_name() == name)
    }
}

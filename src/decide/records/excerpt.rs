//! The fields of an object that a record keeps, in order to patch the object and predict the
//! result.

use serde_json::{Value, json};

use crate::{
    config::plan::Propagation,
    decide::{MergePatch, Reducer, patches::merge_patch},
    model::{KindId, Metadata},
};

impl Reducer<'_> {
    /// A record made from the excerpt gets the same decision as a record made from the whole
    /// object.
    pub(in crate::decide) fn excerpt(&self, id: KindId, object: &Value) -> Box<str> {
        if self.catalog.kinds[id].drained.is_some() {
            return object.to_string().into();
        }
        let mut excerpt = json!({"metadata": object["metadata"]});
        if merge_patch::disown_patch(object).is_none() {
            merge_patch::drop_managers(&mut excerpt);
        }
        self.paths(id).for_each(|path| copy(object, &mut excerpt, &path.leading_keys()));
        self.path_of_detail(id).inspect(|path| copy(object, &mut excerpt, path));
        for patch in self.phases(id).filter_map(|(_, phase)| MergePatch::of(phase, object)) {
            patch.fields().iter().for_each(|(path, _)| copy(object, &mut excerpt, path));
        }
        excerpt.to_string().into()
    }

    /// Whether the plan can remove an owner of this object, which could change the object's
    /// decision.
    pub(in crate::decide) fn depends_on_owners(&self, id: KindId, own: &Metadata) -> bool {
        !own.owner_references.is_empty()
            && self.plan.phases.iter().any(|phase| phase.propagation == Propagation::Orphan)
            && self.paths(id).any(|path| path.leading_keys().contains(&"ownerReferences"))
    }
}

/// Copies the field at `path`, or the first list on the way to it.
fn copy(from: &Value, to: &mut Value, path: &[&str]) {
    let (Value::Object(fields), [key, rest @ ..]) = (from, path) else {
        return to.clone_from(from);
    };
    if to.is_null() {
        *to = json!({});
    }
    if let Some(inner) = fields.get(*key) {
        copy(inner, &mut to[key], rest);
    }
}

//! Finds the misspelt paths of a plan, each of which would select or protect nothing.

use super::{CatalogError, unknown};
use crate::{
    cluster::{Catalog, Cluster, Schemas},
    config::{Plan, plan::FieldPath},
    model::{KindId, Resource},
    output::text,
};

impl Catalog {
    /// Fails on a path that the cluster's schema lacks.
    pub async fn check_paths(
        &mut self,
        plan: &Plan,
        cluster: &Cluster,
    ) -> Result<(), CatalogError> {
        for id in 0..self.kinds.len() {
            let (lists, resource) = (self.path_lists(plan, id), &self.kinds[id].resource.clone());
            let known = self.kinds[id].drained.map_or(&[][..], |kind| kind.paths_of_any_version);
            let needs_check = |path: &&&FieldPath| !known.contains(&&*path.to_string());

            if !lists.iter().flat_map(|(_, paths)| paths).any(|path| needs_check(&path)) {
                continue;
            }

            let schemas = match cluster.schemas(resource).await {
                Ok(schemas) => schemas,
                Err(why) => {
                    self.warnings
                        .push(format!("the paths in {} were not checked: {why}", resource.name));
                    continue;
                }
            };
            for (place, paths) in lists {
                let mut doubtful = paths.iter().filter(needs_check);
                if let Some(flaw) = doubtful.find_map(|path| flaw(&schemas, resource, path, &paths))
                {
                    return Err(unknown(plan, place)(super::Mismatch::Misspelt(flaw)));
                }
            }
        }

        Ok(())
    }

    fn path_lists<'a>(&self, plan: &'a Plan, id: KindId) -> Vec<(String, Vec<&'a FieldPath>)> {
        let references = self.kinds[id].references.iter().filter_map(|&(index, _)| {
            let own = Some(&plan.references[index]).filter(|reference| !reference.is_guard)?;
            Some((format!("references[{index}]"), own.all_paths().collect()))
        });
        let exceptions = self.kinds[id].all_phases.iter().filter_map(|&index| {
            let paths = plan.phases[index].except.as_ref()?.selectors().paths();
            Some((format!("phases[{index}].except"), paths.collect()))
        });
        // Every selector must match, so one cannot be another's spelling for a different version.
        let selectors = self.kinds[id].all_phases.iter().flat_map(|&index| {
            let paths = plan.selectors(&plan.phases[index]).paths();
            paths.map(move |path| (format!("phases[{index}]"), vec![path]))
        });
        references
            .chain(exceptions)
            .chain(selectors)
            .filter(|(_, paths): &(_, Vec<_>)| !paths.is_empty())
            .collect()
    }
}

/// `beside` are the other paths of the same list. One may be this field's name in the served
/// version.
fn flaw(
    schemas: &Schemas,
    resource: &Resource,
    path: &FieldPath,
    beside: &[&FieldPath],
) -> Option<String> {
    let (mut schema, mut corrected) = (schemas.of(resource)?, path.clone());
    let lacks = format!("a {} has no field {path}", resource.kind);
    for (key, enters) in corrected.keys_mut() {
        let Some(fields) = schemas.fields(schema) else { break };
        if !fields.contains_key(key) {
            match text::closest(key, fields.keys().map(String::as_str)) {
                Some(meant) => *key = meant.to_owned(),
                None => return Some(format!("{lacks}: `{key}` is unknown")),
            }
        }
        if enters {
            schema = &fields[key];
        }
    }
    (!beside.contains(&&corrected)).then(|| format!("{lacks}; did you mean {corrected}?"))
}

//! Reverts a patch in a list that someone else has changed since.

use serde_json::Value;

use crate::model::FieldChange;

/// The keys by which Kubernetes' lists tell their entries apart.
const IDENTITIES: [&[&str]; 5] =
    [&["uid"], &["key", "effect"], &["mountPath"], &["name"], &["port", "protocol"]];

/// `None` if the field is not a list, or there is nothing to revert. Later changes stay.
pub fn reverted(live: Option<&Value>, change: &FieldChange) -> Option<Vec<Value>> {
    let [live, before, after] = [live, change.before.as_ref(), change.after.as_ref()]
        .map(|field| field.map_or(Some(&[][..]), |value| value.as_array().map(Vec::as_slice)));
    let (live, before, after) = (live?, before?, after?);
    // A list of plain values, such as `args`, that has lost an entry was rewritten as a whole.
    let is_a_set = change.path.last().is_some_and(|key| key == "finalizers");
    if !is_a_set && after.iter().any(|entry| identity(entry).is_none() && !live.contains(entry)) {
        return None;
    }
    let is_same =
        |a: &Value, b: &Value| a == b || identity(a).is_some_and(|own| Some(own) == identity(b));
    let mut list = live.to_vec();
    list.retain(|entry| before.contains(entry) || !after.contains(entry));
    for (index, old) in before.iter().enumerate().filter(|(_, old)| !after.contains(old)) {
        let was_deleted_since =
            after.iter().any(|new| is_same(old, new) && !live.iter().any(|own| is_same(own, new)));
        if !was_deleted_since && !list.iter().any(|entry| is_same(entry, old)) {
            list.insert(index.min(list.len()), old.clone());
        }
    }
    (list != live).then_some(list)
}

fn identity(entry: &Value) -> Option<Vec<&Value>> {
    let keys = IDENTITIES.iter().find(|keys| entry.get(keys[0]).is_some())?;
    Some(keys.iter().map(|key| &entry[key]).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_patchs_own_entries_are_undone() {
        let named = |name, value| json!({"name": name, "value": value});
        let (a1, a2, a3, b) = (named("a", 1), named("a", 2), named("a", 3), named("b", 1));
        for (before, after, live, wanted) in [
            (json!([a1]), json!([]), json!([b]), json!([a1, b])),
            (json!([a1]), json!([a2]), json!([a2, b]), json!([a1, b])),
            (json!([a1]), json!([a2]), json!([a3, b]), Value::Null),
            (json!([a1]), json!([a2]), json!([b]), Value::Null),
            (json!([]), json!([a1]), json!([a1, b]), json!([b])),
            (json!(["x"]), json!(["y"]), json!(["y", "z"]), json!(["x", "z"])),
            (json!(["x"]), json!(["y"]), json!(["z"]), Value::Null),
        ] {
            let change =
                FieldChange { path: vec!["list".into()], before: Some(before), after: Some(after) };

            let undone = json!(reverted(Some(&live), &change));

            assert_eq!(undone, wanted, "{change:?} on {live}");
            assert!(undone.is_null() || reverted(Some(&undone), &change).is_none());
        }
    }
}

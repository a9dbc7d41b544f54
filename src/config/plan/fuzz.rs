//! Damaged input never makes a parser panic. `FUZZ_ROUNDS=100000` makes for a long run.

use fastrand::Rng;
use serde::Deserialize;
use serde_json::json;

use super::{FieldPath, LabelSelector, Plan, source};
use crate::config::{Settings, help};

const PLANS: [&str; 4] = [
    include_str!("../../../chart-hook/plans/gpustack-v0.5.yaml"),
    include_str!("../../../chart-hook/plans/kai-queues.yaml"),
    "apiVersion: upgrade-sweep/v1\nphases:\n- &a {resource: pods, labels: 'a in (b,c)'}\n\
     - <<: [*a]\n  fields: {'a[\"b\"]': \"^c\\t\"}\n  match: >-\n    old\n",
    r#"{"apiVersion": "upgrade-sweep/v1", "phases": [{"resource": "pods", "names": ["a"]}]}"#,
];
const PIECES: &str = "\n|\r\n|\t| |  |- |: |? |,|.|[|]|{|}|(|)|'|\"|\\|#|&a |*a|<<: |!|!!str |>|=|\
    !=| in |[]|*|~|---\n|%|/|_|-|+|0|1|9999999999|e|e99|1e-9|inf|nan|ms|h|y|a|é|😀|\0|\u{feff}";

/// Each round damages one of the samples in up to three places.
fn damaged(samples: &[&str]) -> impl Iterator<Item = String> {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(500, |rounds| rounds.parse().unwrap());
    let (mut random, pieces) = (Rng::with_seed(1), Vec::from_iter(PIECES.split('|')));
    (0..rounds).map(move |_| {
        let mut text: Vec<_> = random.choice(samples).unwrap().chars().collect();
        for _ in 0..random.usize(1..=3) {
            let start = random.usize(..=text.len());
            let end = text.len().min(start + random.choice([0, 0, 1, 5]).unwrap());
            let piece = if random.u8(..4) == 0 { "" } else { random.choice(&pieces).unwrap() };
            text.splice(start..end, piece.chars());
        }
        String::from_iter(text)
    })
}

#[test]
fn a_plan_loads_or_gets_a_short_message() {
    let settings = Settings::read([]).0;
    for text in damaged(&PLANS) {
        if let Err(message) = Plan::parse(&text, &settings).map_err(|mistake| mistake.to_string()) {
            assert!((1..700).contains(&message.chars().count()), "{message} for {text:?}");
        }
    }
}

#[test]
fn yaml_means_what_it_means_to_serde_yaml() {
    for text in damaged(&PLANS) {
        let theirs = serde_yaml::Value::deserialize(serde_yaml::Deserializer::from_str(&text));
        if let (Ok(ours), Ok(mut theirs)) = (source::document(&text), theirs)
            // Each call resolves one level of a merge that merges another.
            && (0..4).all(|_| theirs.apply_merge().is_ok())
        {
            assert_eq!(ours, theirs, "{text:?}");
        }
    }
}

#[test]
fn a_field_path_finds_only_what_is_there() {
    let object = json!({"a": [{"b": "c"}, {"name": "c"}], "m": {"x.y/z": "c"}});
    for text in damaged(&["a[].b", "a[*].name", "m['x.y/z']", ".m[\"x.y/z\"]"]) {
        if let Ok(path) = FieldPath::try_from(text.clone()) {
            assert_eq!(path.is_in_metadata(), text.contains("metadata"), "{text}");
            assert!(path.texts(&object).iter().all(|found| found == "c"), "{text}");
            assert!(path.named(&object).iter().all(|found| found.name == "c"), "{text}");
        }
    }
}

#[test]
fn a_label_selector_is_sent_as_it_was_read() {
    for text in damaged(&["a=b,c!=d", "a in (b, c),!d", "x.y/z notin (b),c", "a == b"]) {
        if let Ok(selector) = LabelSelector::try_from(json!(text)) {
            let again = LabelSelector::try_from(json!(selector.to_string())).expect(&text);
            assert_eq!(format!("{again:?}"), format!("{selector:?}"), "{text}");
        }
    }
}

#[test]
fn a_setting_is_taken_or_named_in_a_mistake() {
    let help = help();
    let names: Vec<_> = help.split_whitespace().filter(|word| word.starts_with("SWEEP_")).collect();
    assert!(names.contains(&"SWEEP_TIMEOUT"));
    let values = ["true", "1m30s", "1.5h", "18446744073709551615s", "1e+06", "^a$", "warn,a=debug"];
    for value in damaged(&values) {
        for name in &names {
            let (_, mistakes) = Settings::read([(name.into(), (&value).into())]);
            assert!(mistakes.iter().all(|mistake| mistake.contains(name)), "{mistakes:?}");
        }
    }
}

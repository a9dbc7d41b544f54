//! The manual says what the binary does. `tests/chart` holds the chart to the same `--help`.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// The groups of each match.
fn find(pattern: &str, text: &str) -> Vec<Vec<String>> {
    let groups = |found: regex::Captures| {
        found.iter().skip(1).flatten().map(|group| group.as_str().to_owned()).collect()
    };
    let found: Vec<_> = Regex::new(pattern).unwrap().captures_iter(text).map(groups).collect();
    assert!(!found.is_empty(), "nothing matches {pattern}");
    found
}

fn binary() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_upgrade-sweep"));
    command.env_clear();
    command
}

#[test]
fn the_settings_page_has_each_variable_with_its_default_and_its_chart_value() {
    let help = String::from_utf8(binary().arg("--help").output().unwrap().stdout).unwrap();
    let page = read("docs/settings.md");

    let rows = BTreeSet::from_iter(find(r"(?m)^\| `SWEEP_(\w+)` \| `?([^` ]+)", &page));
    assert_eq!(rows, BTreeSet::from_iter(find(r"(?m)^  SWEEP_(\w+) +(\S+)", &help)));
    let values: serde_yaml::Value = serde_yaml::from_str(&read("chart-hook/values.yaml")).unwrap();
    let word_start = Regex::new("_(.)").unwrap();
    for name in rows.iter().map(|row| row[0].to_lowercase()) {
        let in_camel_case =
            word_start.replace_all(&name, |at: &regex::Captures| at[1].to_uppercase());
        assert!(values.get(&*in_camel_case).is_some(), "the chart has no {in_camel_case}");
    }
}

#[test]
fn the_results_page_has_each_cause() {
    let set = |found: Vec<Vec<String>>| found.concat().into_iter().collect::<BTreeSet<_>>();

    let heads = find(r"(?m)^- (`[a-z`, -]+`):", &read("docs/results.md")).concat().concat();
    let documented = set(find("`([a-z-]+)`", &heads));

    let sources = read("src/report/remedies.rs") + &read("src/kueue/objects/holds.rs");
    // A cause is a constant, or the first item of a tuple.
    let causes = r#"(?:&str = |=> \()"([a-z-]+)""#;
    assert_eq!(documented, set(find(causes, &sources)));
}

#[test]
fn the_plans_page_has_each_key_and_a_sound_example() {
    let page = read("docs/plans.md");
    let schema: serde_json::Value =
        serde_json::from_str(&read("chart-hook/plan.schema.json")).unwrap();
    let maps = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    for key in maps.filter_map(|map| map["properties"].as_object()).flat_map(|keys| keys.keys()) {
        find(&format!(r"`[^`\n]*\b({key})\b[^`\n]*`"), &page);
    }

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("plan"), &find(r"(?s)```yaml\n(.*?)```", &page)[0][0]).unwrap();
    let run = binary()
        .current_dir(&folder)
        .env("SWEEP_PLAN", "plan")
        .env("KUBECONFIG", "missing")
        .output()
        .unwrap();

    let summary = String::from_utf8(run.stdout).unwrap();
    assert!(
        summary.contains("plan shop-v1") && summary.contains("failed: no cluster"),
        "{summary}"
    );
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let pages =
        fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let links = Regex::new(r"\]\(([^:#)]*)#?([^:)]*)\)").unwrap();
    for page in pages.chain(
        ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|page| Path::new(ROOT).join(page)),
    ) {
        for link in links.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target =
                if link[1].is_empty() { page.clone() } else { page.with_file_name(&link[1]) };
            let text =
                fs::read_to_string(target).unwrap_or_else(|_| panic!("{page:?}: {}", &link[0]));
            let slug =
                |heading: &str| heading.to_lowercase().replace(' ', "-").replace(['`', '\''], "");
            let mut headings = text
                .lines()
                .filter_map(|line| line.trim_start_matches('#').strip_prefix(' '))
                .map(slug);
            assert!(
                link[2].is_empty() || headings.any(|heading| heading == link[2]),
                "{page:?}: {}",
                &link[0]
            );
        }
    }
}

#[test]
fn the_admins_page_has_the_command_that_the_readme_has() {
    let command = |page| find(r"(?s)```sh\n(helm dependency update.*?)```", &read(page));

    assert_eq!(command("docs/gpustack.md"), command("README.md"));
}

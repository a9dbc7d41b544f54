//! `helm template … | upgrade-sweep --dry-run -`

use super::*;
use crate::released::helm::chart;

fn render(cluster: &Cluster, values: Value) -> String {
    let (chart, values) = (chart(), values.to_string());
    let script =
        r#"printf %s "$VALUES" | $HELM template shop "$CHART" --namespace shop --values -"#;
    let run =
        cluster.shell_with_helm(script, &[("CHART", chart.to_str().unwrap()), ("VALUES", &values)]);
    run.assert_exit(0);
    run.stdout
}

fn preview(cluster: &Cluster, manifests: impl AsRef<[u8]>) -> Outcome {
    let folder = Scratch::new();
    let path = folder.write("manifests.yaml", manifests);
    cluster
        .shell_with_helm(r#"$BINARY --dry-run - <"$INPUT""#, &[("INPUT", path.to_str().unwrap())])
}

fn with_plan(body: &str) -> Value {
    json!({"inlinePlan": version_2(body), "hook": ["post-upgrade", "pre-delete"]})
}

#[test]
fn each_hook_is_previewed_with_its_own_settings() {
    let cluster = Cluster::lease();
    cluster.create_all(["old", "spared"].map(|name| retired(config_map("shop", name))));
    let mut values = with_plan(&retired_phases("'{{ .Release.Namespace }}'", &["configmaps"]));
    values["protect"] = json!("^spared$");
    let folder = Scratch::new();
    values["report"] = json!(folder.join("report.json"));
    let manifests = render(&cluster, values);
    let as_powershell_saves_it = format!("\u{feff}{}", manifests.replace('\n', "\r\n"));

    for input in [
        manifests.into_bytes(),
        as_powershell_saves_it.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        let run = preview(&cluster, input);

        run.assert_exit(0).assert_no_writes().assert_says("Job shop-upgrade-sweep-pre-delete:\n");
        assert_eq!(run.stderr.matches("would delete ConfigMap shop/old").count(), 2, "{run}");
        assert_eq!(run.stderr.matches("kept: ConfigMap shop/spared").count(), 2, "{run}");
    }
    assert!(!folder.join("report.json").exists());
}

#[test]
fn a_hook_is_previewed_in_its_own_namespace() {
    let cluster = Cluster::lease();
    cluster.old_pool(0).create();

    let run = preview(&cluster, render(&cluster, json!({})));

    run.assert_exit(0).assert_no_writes().assert_says("would delete ClusterQueue");
    let mut records =
        run.requests.iter().filter(|request| request.is("list", "configmaps")).peekable();
    assert!(
        records.peek().is_some() && records.all(|request| request.namespace == "shop"),
        "{run}"
    );
}

#[test]
fn a_mistake_in_one_hook_or_input_with_none_is_exit_2() {
    let cluster = Cluster::lease();
    let [misspelt, sound] = ["deployments.app", "configmaps"]
        .map(|resource| json!({"inlinePlan": version_2(&retired_phases("shop", &[resource]))}));
    let sound = render(&cluster, sound).replace("shop-upgrade-sweep", "other-upgrade-sweep");

    let both = preview(&cluster, render(&cluster, misspelt) + &sound);

    both.assert_exit(2).assert_says("did you mean deployments.apps?").assert_says("\ndry-run");
    preview(&cluster, "").assert_exit(2).assert_says("standard input has no hook");
}

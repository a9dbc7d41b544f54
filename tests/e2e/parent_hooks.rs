//! A parent chart that makes hooks from its own templates.

use crate::release::{on_a_node_with_each_helm, operator_with_hook};
use crate::support::json;

#[test]
fn each_runs_at_its_own_event_with_the_parents_values() {
    on_a_node_with_each_helm(|cluster, release| {
        let chart = operator_with_hook();
        chart.write("templates/hooks.yaml", include_str!("parent_hooks.yaml"));
        let all = ["shop-cache", "shop-lock", "team-cache"];
        let all = all.map(|name| release.config_map(name, json!({})));
        let left = || all.iter().filter(|id| cluster.exists(id)).map(|id| id.name.as_str());

        release.install(chart.path(), &["--set=tag=v0.7.0,prefix=shop,upgrade-sweep.plan=none"]);
        assert_eq!(left().count(), 3);

        release.upgrade(chart.path(), &[]).succeeded();
        assert_eq!(left().collect::<Vec<_>>(), ["shop-lock", "team-cache"]);
        assert_eq!(release.hook_job(), None, "the default hook has run too");

        release.uninstall().succeeded();
        assert_eq!(left().collect::<Vec<_>>(), ["team-cache"]);
        assert_eq!(release.backups(), 1);
        assert_eq!(release.hook_resources(), []);
    });
}

//! An inline plan cannot see its parent's values, and must not read one as empty.

use serde_json::{Value, json};

use crate::render::{assert_refused, inline, render};

/// A plan with `action` in a pattern, as a string and as a map.
fn both_forms(action: &str) -> [Value; 2] {
    let pattern = format!("^{action}-cache$");
    let text = format!(
        "# Not .Values.prefix\napiVersion: upgrade-sweep/v1\nphases:\n- resource: pods\n  match: '{pattern}'"
    );
    [
        json!({"inlinePlan": text}),
        inline(json!({"phases": [{"resource": "pods", "match": pattern}]})),
    ]
}

#[test]
fn a_value_that_the_chart_lacks_is_refused_however_it_is_read() {
    for action in [
        "{{ .Values.prefix }}",
        "{{ $.Values.prefix.deep }}",
        r#"{{ .Values.prefix | default "shop" }}"#,
        r#"{{ index .Values "prefix" "deep" }}"#,
        "{{ with .Values.prefix }}{{ . }}{{ end }}",
        "{{ with .Values }}{{ .prefix }}{{ end }}",
        "{{ $values := $.Values }}{{ ($values.prefix).deep }}",
        r#"{{ dig "prefix" "" .Values.AsMap }}"#,
    ] {
        for values in both_forms(action) {
            assert_refused(values, "reads .Values.prefix, which this chart does not have");
        }
    }
    let [values, _] = both_forms("{{ .Values.prefix }}");
    assert_refused(values, "include the template \"upgrade-sweep.hook\"");
}

#[test]
fn global_and_the_charts_own_values_are_fine() {
    for (action, result) in [
        ("{{ .Values.global.prefix }}{{ .Values.global.missing }}", "shop"),
        (r#"{{ index .Values "global" "prefix" }}"#, "shop"),
        ("{{ with .Values }}{{ .global.prefix }}-{{ .busy }}{{ end }}", "shop-handover"),
        ("{{ with .Values.global }}{{ .prefix }}{{ end }}", "shop"),
        (r#"{{ dig "global" "prefix" "" .Values.AsMap }}"#, "shop"),
        ("{{/* .Values.prefix */}}{{ .Values.hostNetwork }}a", "a"),
        ("{{ toJson .Values | sha256sum | len }}", "64"),
    ] {
        for mut values in both_forms(action) {
            values["global"] = json!({"prefix": "shop"});
            // A value of the chart counts even if --reuse-values has left it out.
            values["hostNetwork"] = Value::Null;
            assert!(render(values).plan().contains(&format!("^{result}-cache$")), "{action}");
        }
    }
}

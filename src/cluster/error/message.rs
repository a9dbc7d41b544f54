//! Cuts the values out of the API server's messages. A refusal can quote a whole object.

use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::StatusCause;
use regex::Regex;

pub fn without_values(message: &str) -> String {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?<label>(Invalid|Unsupported|Duplicate) value): ").expect("a valid regex")
    });
    let (mut kept, mut rest) = (String::new(), message);
    while let Some(found) = LABEL.captures(rest) {
        let label = found.name("label").expect("the group is not optional");
        kept += &rest[..label.end()];
        rest = after_value(&rest[label.end() + ": ".len()..]);
    }
    kept + rest
}

/// What follows a value as Go prints it: in quotes, in brackets, or bare.
fn after_value(text: &str) -> &str {
    let (mut depth, mut is_quoted, mut is_escaped) = (0_usize, false, false);
    for (at, character) in text.char_indices() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            ':' | ',' | ']' if depth == 0 => return &text[at..],
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    ""
}

/// A webhook or a policy can put a Secret's data anywhere in its message, in any encoding. So only
/// the fields and these phrases of the server's own are kept.
pub fn about_a_secret(message: &str, causes: &[StatusCause]) -> String {
    static PHRASES: LazyLock<Regex> = LazyLock::new(|| {
        let phrases = [
            r#"unknown field "[\w.]+""#,
            r#"(admission|failed calling) webhook "[\w.-]+""#,
            r"ValidatingAdmissionPolicy '[\w.-]+'",
            r"cannot unmarshal \w+ into Go struct field [\w.]+",
            "field is immutable|illegal base64 data|exceeded quota",
        ];
        Regex::new(&phrases.join("|")).expect("a valid regex")
    });
    let message = without_values(message);
    let fields = causes.iter().filter_map(|cause| cause.field.as_deref());
    let phrases = PHRASES.find_iter(&message).map(|phrase| phrase.as_str());
    let last = "the rest is left out, since it may quote the Secret";
    Vec::from_iter(fields.chain(phrases).chain([last])).join(": ")
}

pub fn is_path_of_secrets(path: &str) -> bool {
    matches!(
        path.split('/').collect::<Vec<_>>()[1..],
        ["api", _, "secrets"] | ["api", _, "namespaces", _, "secrets", ..]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_cut_however_it_is_printed() {
        for value in [
            r#""{\"data\":{\"a\":\"b: \\\"]\"}}""#,
            r#"{"a":["}: ",1]}"#,
            r#"v1.Selector{Labels:map[string]string{"a":"b"}, More:[]v1.Term(nil)}"#,
            "-1",
        ] {
            let message = format!("[a: Invalid value: {value}: why, b: Duplicate value: {value}]");
            assert_eq!(without_values(&message), "[a: Invalid value: why, b: Duplicate value]");
        }
        assert_eq!(without_values(r#"a: Invalid value: "cut off"#), "a: Invalid value");
    }
}

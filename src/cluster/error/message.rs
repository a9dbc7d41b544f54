//! Cuts the values out of the API server's messages. A refusal can quote a whole object.

use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::StatusCause;
use regex::Regex;

/// A read carries no object, so only a conversion webhook can quote one.
pub fn of_a_read(message: &str) -> String {
    static CONVERSION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)(conversion webhook for \S+, Kind=\w+ \w+).*").expect("a valid regex")
    });
    match CONVERSION.captures(message) {
        Some(found) => format!("{}: {}", &found[1], of_a_write(&found[0], &[])),
        None => without_values(message),
    }
}

fn without_values(message: &str) -> String {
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

/// Who refused. What follows is a webhook's or a policy's own text.
const REFUSER: &str =
    r#"admission webhook "[\w.-]+" denied the request|ValidatingAdmissionPolicy '[\w.-]+'"#;

/// Fixed phrases of the server that hold only names and fields, and so are safe to show.
const PHRASES: &[&str] = &[
    r#"unknown field "[\w.\[\]/-]+""#,
    r"cannot unmarshal \w+ into Go struct field [\w.]+",
    r"field is immutable|pod updates may not change fields|illegal base64 data",
    r"(Invalid|Unsupported|Duplicate|Required) value|Too long|too large",
    r"(exceeded|failed) quota: [\w.-]+",
    r#"violates PodSecurity "[\w:.]+""#,
    r"no PriorityClass with name [\w.-]+",
    r#"[\w.]+ "[\w.:-]+" (not found|already exists|is forbidden)"#,
    r#"User "[^"]+" cannot \w+ resource "[\w/]+" in API group "[\w.-]*"( in the namespace "[\w-]+"| at the cluster scope)"#,
    r"attempting to grant RBAC permissions not currently held",
    r"because it is being terminated|the object has been modified|the pod's disruption budget",
    r"HealthCheck NodePort|(IP|port) is already allocated|not in the valid range",
    r#"failed calling webhook "[\w.-]+""#,
    r"conversion webhook for \S+, Kind=\w+ failed",
    r"connection refused|no endpoints available|context deadline exceeded|x509|etcdserver: [a-z ]+",
];

/// The server, a webhook or a policy can put an object's values anywhere in a refusal, in any
/// encoding. So only its fields, who refused, and known phrases are kept.
pub fn of_a_write(message: &str, causes: &[StatusCause]) -> String {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [REFUSER, &PHRASES.join("|")].map(|pattern| Regex::new(pattern).expect("a valid regex"))
    });
    let [refuser, phrases] = &*PATTERNS;
    // A diff of the object follows on further lines.
    let message = without_values(message.lines().next().unwrap_or_default());
    if let Some(refuser) = refuser.find(&message) {
        return refuser.as_str().to_owned();
    }
    let fields = causes.iter().filter_map(|cause| cause.field.as_deref());
    let mut words = Vec::new();
    for word in fields.chain(phrases.find_iter(&message).map(|phrase| phrase.as_str())) {
        if !words.contains(&word) {
            words.push(word);
        }
    }
    if words.is_empty() {
        "the answer is left out, since it may quote the object".to_owned()
    } else {
        words.join(": ")
    }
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

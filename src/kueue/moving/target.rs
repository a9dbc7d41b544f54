//! `KIND/NAME`: the work that a user wants moved.

use std::{fmt, str::FromStr};

use crate::{kueue::pools::Pods, model::Record};

/// kubectl's short names.
const SHORT_NAMES: [(&str, &str); 6] = [
    ("deploy", "deployment"),
    ("sts", "statefulset"),
    ("rs", "replicaset"),
    ("po", "pod"),
    ("lws", "leaderworkerset"),
    ("wl", "workload"),
];

#[derive(Clone)]
pub struct Target {
    /// In lower case, with no API group. It may be a plural.
    kind: String,
    name: String,
}

impl Target {
    /// Whether the Workload is the target, or belongs to it.
    pub fn has(&self, work: &Record, pods: &Pods) -> bool {
        let owner = work.workload().and_then(|own| own.owner.as_ref());
        self.is("Workload", &work.key.name)
            || owner.is_some_and(|owner| self.is(&owner.kind, &owner.name))
            || pods.submitter_of(work).is_some_and(|owner| self.is(&owner.kind, &owner.name))
    }

    pub fn is(&self, kind: &str, name: &str) -> bool {
        let mut spellings = [Some(&*self.kind), self.kind.strip_suffix('s')].into_iter().flatten();
        self.name == name && spellings.any(|spelling| spelling.eq_ignore_ascii_case(kind))
    }
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts =
            text.trim().split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty());
        let (resource, name) = parts.ok_or("write KIND/NAME, such as deployment/web")?;
        let kind = resource.split('.').next().unwrap_or_default().to_lowercase();
        let long =
            SHORT_NAMES.iter().find(|(short, _)| *short == kind).map(|(_, long)| long.to_string());
        Ok(Self { kind: long.unwrap_or(kind), name: name.to_owned() })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.kind, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_taken_as_kubectl_takes_it() {
        for typed in [
            "deployment/web",
            "Deployment/web",
            "deploy/web",
            "deployments.apps/web",
            " deployment.v1.apps/web ",
        ] {
            let target: Target = typed.parse().unwrap();
            assert!(
                target.is("Deployment", "web")
                    && !target.is("Job", "web")
                    && !target.is("Deployment", "Web"),
                "{typed}"
            );
        }
        for typed in ["web", "/web", "deployment/"] {
            assert!(typed.parse::<Target>().is_err(), "{typed}");
        }
    }
}

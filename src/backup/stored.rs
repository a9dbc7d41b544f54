//! Finds the backups of one namespace, and which of their parts can be trusted.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{
    api::core::v1::{ConfigMap, Secret},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    DATA_KEY, FORMAT_3_MARK, PARTS_ANNOTATION, PLAN_ANNOTATION, RUN_LABEL, SEAL_KEY, SavedCopy,
    Seal, checksum, part_name,
    reading::{Files, Format, OLD_DATA_KEY, each_copy},
    seal_name,
};
use crate::{
    cluster::{Cluster, Error, Query},
    model::Resource,
};

/// Far more than etcd has room for. It bounds the search for missing parts.
const MOST_PARTS: usize = 10_000;
const REPORT_LABEL: &str = "upgrade-sweep/report-of";

/// One run's backup, without its contents.
#[derive(Default)]
pub struct StoredBackup {
    pub run: String,
    pub namespace: String,
    pub plan: String,
    pub bytes: u64,
    /// The parts that exist, each with its checksum.
    parts: BTreeMap<String, String>,
    /// How many parts the run has announced.
    announced: usize,
    pub seal: Option<Seal>,
    is_seal_damaged: bool,
    /// In formats 1 and 2, only the report shows which part is the last.
    has_report: bool,
}

/// A Secret or a ConfigMap.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Holder {
    metadata: ObjectMeta,
    data: Option<Value>,
    binary_data: Option<Value>,
}

impl Holder {
    fn files(&mut self, is_secret: bool) -> Files {
        let files = if is_secret { self.data.take() } else { self.binary_data.take() };
        files.and_then(|files| serde_json::from_value(files).ok()).unwrap_or_default()
    }
}

fn is_in_secrets(run: &str) -> bool {
    run.contains(FORMAT_3_MARK)
}

fn resource(is_secret: bool) -> Resource {
    if is_secret { Resource::built_in::<Secret>() } else { Resource::built_in::<ConfigMap>() }
}

fn checksum_of(files: &Files) -> String {
    checksum(&Vec::from_iter(files.values().map(|file| &file.0[..])).concat())
}

/// Each backup by its run, or only that of `run`.
pub async fn list(
    cluster: &Cluster,
    namespace: &str,
    run: Option<&str>,
) -> Result<BTreeMap<String, StoredBackup>, Error> {
    let selector = |label: &str| run.map_or(label.to_owned(), |run| format!("{label}={run}"));
    let (mut backups, parts) = (BTreeMap::<String, StoredBackup>::new(), selector(RUN_LABEL));
    for is_secret in [true, false] {
        if run.is_some_and(|run| is_in_secrets(run) != is_secret) {
            continue;
        }
        let resource = resource(is_secret);
        let add_part = |found: &mut BTreeMap<String, StoredBackup>, json: &str| {
            let mut holder: Holder =
                serde_json::from_str(json).map_err(|why| Error::unreadable(&resource, why))?;
            let run = holder
                .metadata
                .labels
                .take()
                .unwrap_or_default()
                .remove(RUN_LABEL)
                .unwrap_or_default();
            if is_in_secrets(&run) == is_secret {
                let new = StoredBackup {
                    run: run.clone(),
                    namespace: namespace.to_owned(),
                    ..Default::default()
                };
                found.entry(run).or_insert(new).add(holder);
            }
            Ok::<_, Error>(())
        };
        let query =
            Query { namespace: Some(namespace), labels: Some(&parts), ..Query::all(&resource) };
        backups.extend(cluster.fold(query, add_part).await?);
    }
    if backups.keys().all(|run| is_in_secrets(run)) {
        return Ok(backups);
    }

    let (resource, reports) = (resource(false), selector(REPORT_LABEL));
    let read_report = |(): &mut (), json: &str| {
        let holder: Value =
            serde_json::from_str(json).map_err(|why| Error::unreadable(&resource, why))?;
        let report =
            holder["data"]["report.json"].as_str().and_then(|json| serde_json::from_str(json).ok());
        let report: Value = report.unwrap_or_default();
        let run =
            report["backup"]["selector"].as_str().and_then(|selector| selector.split_once('='));
        if let Some(backup) =
            run.and_then(|(_, run)| backups.get_mut(run)).filter(|own| !own.is_in_secrets())
        {
            // Format 1 has the plan's name nowhere else.
            backup.plan = report["plan"].as_str().unwrap_or_default().to_owned();
            let listed = report["backup"]["configMaps"].as_array().map_or(0, Vec::len);
            (backup.announced, backup.has_report) = (backup.announced.max(listed), true);
        }
        Ok::<_, Error>(())
    };
    let query =
        Query { namespace: Some(namespace), labels: Some(&reports), ..Query::all(&resource) };
    cluster.fold(query, read_report).await?;
    Ok(backups)
}

impl StoredBackup {
    fn add(&mut self, mut holder: Holder) {
        let files = holder.files(self.is_in_secrets());
        let name = holder.metadata.name.unwrap_or_default();
        let mut annotations = holder.metadata.annotations.unwrap_or_default();
        self.bytes += files.values().map(|file| file.0.len() as u64).sum::<u64>();
        self.plan = annotations.remove(PLAN_ANNOTATION).unwrap_or(std::mem::take(&mut self.plan));
        if self.is_in_secrets() && name == seal_name(&self.run) {
            self.seal = files.get(SEAL_KEY).and_then(|file| serde_json::from_slice(&file.0).ok());
            self.is_seal_damaged = self.seal.is_none();
            return;
        }
        self.parts.insert(name, checksum_of(&files));
        let announced = annotations.get(PARTS_ANNOTATION).and_then(|count| count.parse().ok());
        self.announced = self.announced.max(announced.unwrap_or(0));
    }

    pub fn is_in_secrets(&self) -> bool {
        is_in_secrets(&self.run)
    }

    /// Whether a missing part would be noticed, even the last part.
    pub fn is_end_known(&self) -> bool {
        self.seal.is_some() || self.has_report
    }

    /// The command that removes all that the run has left.
    pub fn removal(&self) -> String {
        let Self { run, namespace, .. } = self;
        let delete =
            |kinds, label| format!("kubectl delete {kinds} -n {namespace} -l {label}={run}");
        match self.is_in_secrets() {
            true => delete("secrets,configmaps", RUN_LABEL),
            false => {
                [RUN_LABEL, REPORT_LABEL].map(|label| delete("configmaps", label)).join(" && ")
            }
        }
    }

    /// The command that prints the saved objects.
    pub fn printing(&self) -> String {
        let (kinds, field, key) = match self.is_in_secrets() {
            true => ("secrets", "data", DATA_KEY),
            false => ("configmaps", "binaryData", OLD_DATA_KEY),
        };
        format!(
            r#"kubectl get {kinds} -n {} -l {RUN_LABEL}={} -o jsonpath='{{range .items[*]}}{{.{field}.{}}}{{"\n"}}{{end}}' | base64 -d | gunzip"#,
            self.namespace,
            self.run,
            key.replace('.', r"\.")
        )
    }

    fn problem(&self, name: &str, state: &str) -> String {
        format!("{} {name} {state}", resource(self.is_in_secrets()).kind)
    }

    /// The parts to restore from, the oldest first, and what is wrong with the others.
    pub fn usable_parts(&self) -> (Vec<&str>, Vec<String>) {
        let number = |name: &str| name.rsplit('-').next()?.parse::<usize>().ok();
        let own_number =
            |name: &str| number(name).filter(|&n| n > 0 && part_name(&self.run, n) == name);
        let last = match &self.seal {
            Some(seal) => seal.parts.len(),
            None => self
                .parts
                .keys()
                .filter_map(|name| own_number(name))
                .fold(self.announced, usize::max),
        };
        let expected = (1..=last.min(MOST_PARTS)).map(|number| part_name(&self.run, number));
        let mut names =
            Vec::from_iter(BTreeSet::from_iter(expected.chain(self.parts.keys().cloned())));
        names.sort_by_key(|name| number(name));
        let (mut usable, mut problems) = (Vec::new(), Vec::new());
        problems.extend(
            self.is_seal_damaged.then(|| self.problem(&seal_name(&self.run), "is damaged")),
        );
        for name in names {
            let Some((name, checksum)) = self.parts.get_key_value(&name) else {
                problems.push(self.problem(
                    &name,
                    "is missing: it was deleted, or the run ended before saving it",
                ));
                continue;
            };
            let is_the_runs = match (&self.seal, own_number(name)) {
                (Some(seal), Some(number)) => {
                    seal.parts.iter().chain(&seal.unconfirmed).nth(number - 1) == Some(checksum)
                }
                (_, number) => number.is_some() || !self.is_in_secrets(),
            };
            match is_the_runs && !self.is_seal_damaged {
                true => usable.push(name.as_str()),
                false => problems.push(self.problem(
                    name,
                    "is refused: the run did not write it, or it has changed since",
                )),
            }
        }
        (usable, problems)
    }

    /// Reads one of [`Self::usable_parts`] as [`each_copy`] does. The inner error is the part's own fault.
    pub async fn read(
        &self,
        cluster: &Cluster,
        name: &str,
        is_wanted: impl Fn(usize) -> bool,
        add: impl FnMut(usize, SavedCopy) -> Result<bool, String>,
    ) -> Result<Result<(), String>, Error> {
        let resource = resource(self.is_in_secrets());
        let query =
            Query { namespace: Some(&self.namespace), name: Some(name), ..Query::all(&resource) };
        let Some(mut holder) = cluster.list::<Holder>(query).await?.pop() else {
            return Ok(Err(self.problem(name, "is missing: it was deleted during the restore")));
        };
        let files = holder.files(self.is_in_secrets());
        if self.parts.get(name) != Some(&checksum_of(&files)) {
            return Ok(Err(self.problem(name, "is refused: it has changed during the restore")));
        }
        let format = match holder.metadata.annotations {
            _ if self.is_in_secrets() => Format::Three,
            Some(all) if all.contains_key(PARTS_ANNOTATION) => Format::Two,
            _ => Format::One,
        };
        let damaged = |why| self.problem(name, &format!("is damaged: {why}"));
        Ok(each_copy(&files, format, is_wanted, add).map_err(damaged))
    }
}

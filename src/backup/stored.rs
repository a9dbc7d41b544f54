//! Reads the backups of one namespace, in either format.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufRead, BufReader, Read},
};

use flate2::read::GzDecoder;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::Value;

use super::{
    DATA_KEY, EXTRAS_KEY, Extras, PARTS_ANNOTATION, PLAN_ANNOTATION, RUN_LABEL, part_name,
    parts::MOST_UNZIPPED_BYTES,
};
use crate::{
    cluster::{Cluster, Error, Query},
    model::{Key, Resource},
    text,
};

/// Far more than etcd has room for. It bounds the search for missing parts.
const MOST_PARTS: usize = 10_000;

/// One run's backup, without its contents.
#[derive(Default)]
pub struct StoredBackup {
    pub plan: String,
    pub bytes: u64,
    /// The ConfigMaps that exist.
    names: BTreeSet<String>,
    /// How many the run has said that there are.
    announced: usize,
}

/// One save of one object.
pub struct SavedCopy {
    pub object: Value,
    /// `None` in format 1.
    pub extras: Option<Extras>,
}

/// Each backup by its run, or only that of `run`.
pub async fn list(
    cluster: &Cluster,
    namespace: &str,
    run: Option<&str>,
) -> Result<BTreeMap<String, StoredBackup>, Error> {
    let resource = Resource::built_in::<ConfigMap>();
    let in_namespace = Query { namespace: Some(namespace), ..Query::all(&resource) };
    let selector = |label: &str| run.map_or(label.to_owned(), |run| format!("{label}={run}"));
    let parse = |json: &str| {
        serde_json::from_str::<ConfigMap>(json).map_err(|why| Error::unreadable(&resource, why))
    };
    let add_part = |backups: &mut BTreeMap<String, StoredBackup>, json: &str| {
        let ConfigMap { metadata, binary_data, .. } = parse(json)?;
        let run = metadata.labels.unwrap_or_default().remove(RUN_LABEL).unwrap_or_default();
        let mut annotations = metadata.annotations.unwrap_or_default();
        let backup = backups.entry(run).or_default();
        backup.bytes +=
            binary_data.iter().flatten().map(|(_, file)| file.0.len() as u64).sum::<u64>();
        backup.names.extend(metadata.name);
        backup.plan = annotations.remove(PLAN_ANNOTATION).unwrap_or_default();
        let announced = annotations.get(PARTS_ANNOTATION).and_then(|count| count.parse().ok());
        backup.announced = backup.announced.max(announced.unwrap_or(0));
        Ok::<_, Error>(())
    };
    let parts = selector(RUN_LABEL);
    let mut backups =
        cluster.fold(Query { labels: Some(&parts), ..in_namespace }, add_part).await?;

    // Only a run's report knows of its very last part, and in format 1 of its plan.
    let read_report = |(): &mut (), json: &str| {
        let data = parse(json)?.data.unwrap_or_default();
        let report = data.get("report.json").and_then(|json| serde_json::from_str(json).ok());
        let report: Value = report.unwrap_or_default();
        let run =
            report["backup"]["selector"].as_str().and_then(|selector| selector.split_once('='));
        if let Some(backup) = run.and_then(|(_, run)| backups.get_mut(run)) {
            backup.plan = report["plan"].as_str().unwrap_or_default().to_owned();
            let listed = report["backup"]["configMaps"].as_array().map_or(0, Vec::len);
            backup.announced = backup.announced.max(listed);
        }
        Ok::<_, Error>(())
    };
    let reports = selector("upgrade-sweep/report-of");
    cluster.fold(Query { labels: Some(&reports), ..in_namespace }, read_report).await?;
    Ok(backups)
}

impl StoredBackup {
    /// Hands `add` each copy, the oldest first. Returns what is wrong with the parts, if anything.
    pub async fn read(
        &self,
        cluster: &Cluster,
        namespace: &str,
        run: &str,
        mut add: impl FnMut(SavedCopy) -> Result<(), String>,
    ) -> Result<Vec<String>, Error> {
        let number = |name: &str| name.rsplit('-').next()?.parse::<usize>().ok();
        let own = self
            .names
            .iter()
            .filter_map(|name| number(name).filter(|&n| part_name(run, n) == *name));
        let last = own.fold(self.announced, usize::max).min(MOST_PARTS);
        let mut names = self.names.clone();
        names.extend((1..=last).map(|number| part_name(run, number)));
        let mut names = Vec::from_iter(names);
        names.sort_by_key(|name| number(name));
        let mut problems = Vec::new();
        for name in names {
            let found = match self.names.contains(&name) {
                true => cluster.config_map(&Key::new(Some(namespace), &name)).await?,
                false => None,
            };
            match found.map(|part| read_part(&part, &mut add)) {
                Some(Ok(())) => {}
                Some(Err(why)) => problems.push(format!("ConfigMap {name} is damaged: {why}")),
                None => problems.push(format!(
                    "ConfigMap {name} is missing: it was deleted, or the run ended before saving it"
                )),
            }
        }
        Ok(problems)
    }
}

/// Uses as much as it can. Where only the extras are damaged, the part counts as format 1.
fn read_part(
    part: &ConfigMap,
    add: &mut impl FnMut(SavedCopy) -> Result<(), String>,
) -> Result<(), String> {
    let is_format_2 =
        part.metadata.annotations.iter().any(|all| all.contains_key(PARTS_ANNOTATION));
    let documents = || {
        lines(part, DATA_KEY).map(|all| all.filter(|line| !matches!(line.as_slice(), b"---" | b"")))
    };
    let read_extras = || {
        let all = lines(part, EXTRAS_KEY)?.map(|line| serde_json::from_slice(&line));
        let all: Result<Vec<Extras>, _> = all.collect();
        let all = all.map_err(|why| format!("{EXTRAS_KEY}: {why}"))?;
        let fits = all.len() == documents()?.count();
        fits.then_some(all).ok_or(format!("{EXTRAS_KEY} does not match {DATA_KEY}"))
    };
    let (objects, mut outcome) = (documents()?, Ok(()));
    let extras =
        is_format_2.then(read_extras).and_then(|read| read.map_err(|why| outcome = Err(why)).ok());
    let mut extras = extras.into_iter().flatten();
    for (index, line) in objects.enumerate() {
        let extras = extras.next();
        let object = serde_json::from_slice(&line).map_err(|why| why.to_string());
        let added = object.and_then(|object| add(SavedCopy { object, extras }));
        outcome = outcome.and(added.map_err(|why| format!("object {}: {why}", index + 1)));
    }
    outcome
}

/// Unzips the file once without keeping anything, so that its size and its checksum are known
/// to be right before a line of it is used.
fn lines(part: &ConfigMap, key: &str) -> Result<impl Iterator<Item = Vec<u8>>, String> {
    let file = part.binary_data.as_ref().and_then(|files| files.get(key));
    let zipped = file.ok_or(format!("it has no {key}"))?.0.as_slice();
    let size = io::copy(&mut GzDecoder::new(zipped).take(MOST_UNZIPPED_BYTES + 1), &mut io::sink());
    if size.map_err(|why| format!("{key}: {why}"))? > MOST_UNZIPPED_BYTES {
        return Err(format!("{key} unzips to more than {}", text::bytes(MOST_UNZIPPED_BYTES)));
    }
    Ok(BufReader::new(GzDecoder::new(zipped)).split(b'\n').map_while(Result::ok))
}

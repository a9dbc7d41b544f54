//! From the files of a part to its objects, in any format, within limits.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read},
};

use flate2::read::GzDecoder;
use k8s_openapi::ByteString;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    DATA_KEY, Extras,
    parts::{MOST_LINE_BYTES, MOST_LINE_WEIGHT, MOST_UNZIPPED_BYTES, weight},
};
use crate::output::text;

pub const OLD_DATA_KEY: &str = "objects.yaml.gz";
const FORMAT_2_EXTRAS_KEY: &str = "extras.v2.jsonl.gz";

pub type Files = BTreeMap<String, ByteString>;
type Line = Result<Vec<u8>, &'static str>;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    One,
    Two,
    Three,
}

/// One save of one object.
pub struct SavedCopy {
    pub object: Value,
    /// `None` in format 1.
    pub extras: Option<Extras>,
}

/// Passes `add` each copy whose index `is_wanted`, until `add` returns false. Reads all that is
/// intact, and returns the first damage as the error.
pub fn each_copy(
    files: &Files,
    format: Format,
    is_wanted: impl Fn(usize) -> bool,
    mut add: impl FnMut(usize, SavedCopy) -> Result<bool, String>,
) -> Result<(), String> {
    let key = if format == Format::Three { DATA_KEY } else { OLD_DATA_KEY };
    let documents = || {
        lines(files, key).map(|all| all.filter(|line| !matches!(line.as_deref(), Ok(b"---" | b""))))
    };
    let (mut objects, mut outcome) = (documents()?, Ok(()));
    // Where only format 2's extras are damaged, the part counts as format 1.
    let second_file = || {
        let mut count = 0;
        for line in lines(files, FORMAT_2_EXTRAS_KEY)? {
            parse::<Extras>(line).map_err(|why| format!("{FORMAT_2_EXTRAS_KEY}: {why}"))?;
            count += 1;
        }
        match count == documents()?.count() {
            true => lines(files, FORMAT_2_EXTRAS_KEY),
            false => Err(format!("{FORMAT_2_EXTRAS_KEY} does not match {key}")),
        }
    };
    let second_file = (format == Format::Two).then(second_file);
    let mut second_file = second_file.and_then(|read| read.map_err(|why| outcome = Err(why)).ok());
    for index in 0.. {
        let extras = match format {
            Format::Three => objects
                .next()
                .map(|line| line.map(|comment| comment.get(1..).unwrap_or_default().to_vec())),
            _ => second_file.as_mut().and_then(Iterator::next),
        };
        let Some(object) = objects.next() else { break };
        if !is_wanted(index) {
            continue;
        }
        let copy =
            || Ok(SavedCopy { object: parse(object)?, extras: extras.map(parse).transpose()? });
        match copy().and_then(|copy| add(index, copy)) {
            Ok(true) => {}
            Ok(false) => break,
            Err(why) => {
                outcome = outcome.and_then(|()| Err(format!("object {}: {why}", index + 1)))
            }
        }
    }
    outcome
}

/// The error does not say what the parser found, since that would quote the line.
fn parse<T: DeserializeOwned>(line: Line) -> Result<T, String> {
    let line = line?;
    if weight(&line) > MOST_LINE_WEIGHT {
        return Err(TOO_LARGE.to_owned());
    }
    serde_json::from_slice(&line)
        .map_err(|why| format!("it is not valid at column {}", why.column()))
}

const TOO_LARGE: &str = "it is larger than any object that a run saves";

/// Unzips the file once without keeping anything, so that its size and its checksum are known
/// to be right before a line of it is used.
fn lines(files: &Files, key: &str) -> Result<impl Iterator<Item = Line>, String> {
    let zipped = files.get(key).ok_or(format!("it has no {key}"))?.0.as_slice();
    let size = io::copy(&mut GzDecoder::new(zipped).take(MOST_UNZIPPED_BYTES + 1), &mut io::sink());
    if size.map_err(|why| format!("{key}: {why}"))? > MOST_UNZIPPED_BYTES {
        return Err(format!("{key} unzips to more than {}", text::bytes(MOST_UNZIPPED_BYTES)));
    }
    let mut file = BufReader::new(GzDecoder::new(zipped));
    Ok(std::iter::from_fn(move || {
        let mut line = Vec::new();
        let length =
            (&mut file).take(MOST_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).ok()?;
        if line.pop_if(|last| *last == b'\n').is_none() && length > MOST_LINE_BYTES {
            return file.skip_until(b'\n').ok().map(|_| Err(TOO_LARGE));
        }
        (length > 0).then_some(Ok(line))
    }))
}

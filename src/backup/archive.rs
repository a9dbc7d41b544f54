//! The manifests of the orphans as they were read, kept compressed until they are backed up.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashSet},
    io::{BufRead, BufReader, Write},
};

use flate2::{Compression, bufread::MultiGzDecoder, write::GzEncoder};

use super::IN_MEMORY;
use crate::model::Record;

const CHUNK_BYTES: usize = 256 << 10;

/// By phase.
#[derive(Default)]
pub struct Archive(RefCell<BTreeMap<Option<usize>, Manifests>>);

#[derive(Default)]
struct Manifests {
    digests: HashSet<u64>,
    /// Lines of a digest, a space and a manifest.
    plain: Vec<u8>,
    compressed: Vec<u8>,
}

impl Archive {
    pub fn add(&self, record: &Record, manifest: &str) {
        let mut phases = self.0.borrow_mut();
        let Manifests { digests, plain, compressed } = phases.entry(record.phase).or_default();
        if digests.insert(record.digest) {
            writeln!(plain, "{} {manifest}", record.digest).expect(IN_MEMORY);
        }
        if plain.len() > CHUNK_BYTES {
            let mut encoder = GzEncoder::new(compressed, Compression::fast());
            encoder.write_all(plain).and_then(|()| encoder.try_finish()).expect(IN_MEMORY);
            plain.clear();
        }
    }

    /// Visits the wanted manifests. Later phases come first, which is the order to restore in.
    pub(super) fn each(&self, wanted: &HashSet<u64>, mut visit: impl FnMut(&str)) {
        for Manifests { plain, compressed, .. } in self.0.borrow().values().rev() {
            let older = (!compressed.is_empty())
                .then(|| BufReader::new(MultiGzDecoder::new(&compressed[..])));
            for line in older.into_iter().flat_map(BufRead::lines).chain(plain.lines()) {
                let line = line.expect(IN_MEMORY);
                let (digest, manifest) = line.split_once(' ').expect(IN_MEMORY);
                if wanted.contains(&digest.parse().expect(IN_MEMORY)) {
                    visit(manifest);
                }
            }
        }
    }
}

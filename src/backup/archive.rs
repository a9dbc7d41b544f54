//! The manifests of the orphans as they were read, kept compressed until they are backed up.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap, HashSet},
    io::{Read, Write},
    rc::Rc,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};

use super::{IN_MEMORY, manifest::with_extras};
use crate::model::Record;

const CHUNK_BYTES: usize = 256 << 10;

pub struct Archive {
    phases: RefCell<BTreeMap<Option<usize>, Manifests>>,
    digests: RefCell<HashSet<u64>>,
    /// How many more compressed bytes the archive can take.
    room: Cell<u64>,
    /// The compressed size of each manifest for which there was no room.
    dropped: RefCell<HashMap<u64, u64>>,
}

/// Lines of a digest, a space and a manifest.
#[derive(Default)]
struct Manifests {
    plain: String,
    chunks: Vec<Rc<[u8]>>,
}

impl Archive {
    /// The archive takes a little more than a backup of `limit` bytes needs.
    pub fn new(limit: u64) -> Self {
        let (phases, digests, dropped) = Default::default();
        Self { phases, digests, dropped, room: limit.saturating_add(limit / 8).into() }
    }

    pub fn add(&self, record: &Record, manifest: &str) {
        if !self.digests.borrow_mut().insert(record.digest) {
            return;
        }
        // These marks stay out of the digest. Otherwise each delete would cause a second save.
        let marks = (record.is_terminating, !record.is_orphan());
        let marked = (marks != (false, false)).then(|| {
            with_extras(manifest, |extras| (extras.terminating, extras.only_patched) = marks)
        });
        let manifest = marked.as_deref().unwrap_or(manifest);
        let mut phases = self.phases.borrow_mut();
        let Manifests { plain, chunks } = phases.entry(record.phases().max()).or_default();
        plain.extend([&record.digest.to_string(), " ", manifest, "\n"]);
        if plain.len() < CHUNK_BYTES {
            return;
        }
        let plain = std::mem::take(plain);
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        let chunk =
            encoder.write_all(plain.as_bytes()).and_then(|()| encoder.finish()).expect(IN_MEMORY);
        match self.room.get().checked_sub(chunk.len() as u64) {
            Some(left) => {
                self.room.set(left);
                chunks.push(chunk.into());
            }
            None => {
                let share = |manifest: &str| (manifest.len() * chunk.len() / plain.len()) as u64;
                let shares = lines(&plain).map(|(digest, manifest)| (digest, share(manifest)));
                self.dropped.borrow_mut().extend(shares);
            }
        }
    }

    pub fn has_dropped(&self, digest: u64) -> bool {
        self.dropped.borrow().contains_key(&digest)
    }

    pub(super) fn dropped_bytes(&self, wanted: &HashSet<u64>) -> u64 {
        let dropped = self.dropped.borrow();
        wanted.iter().filter_map(|digest| dropped.get(digest)).sum()
    }

    /// Allows these manifests to be added again, after objects that stay have used up the room.
    pub fn make_room_for(&self, wanted: impl Iterator<Item = u64>) {
        for digest in wanted {
            self.dropped.borrow_mut().remove(&digest);
            self.digests.borrow_mut().remove(&digest);
        }
        self.room.set(u64::MAX);
    }

    /// The wanted manifests, with their digests. Later phases come first, which is the order to restore in.
    pub(super) fn manifests(&self, wanted: &HashSet<u64>) -> impl Iterator<Item = (u64, String)> {
        let phases = self.phases.borrow();
        let phases = phases.values().rev().map(|phase| (phase.chunks.clone(), phase.plain.clone()));
        let texts = Vec::from_iter(phases).into_iter().flat_map(|(chunks, plain)| {
            chunks.into_iter().map(|chunk| decompress(&chunk)).chain([plain])
        });
        texts.flat_map(|text| {
            let own = lines(&text).filter(|(digest, _)| wanted.contains(digest));
            Vec::from_iter(own.map(|(digest, manifest)| (digest, manifest.to_owned())))
        })
    }
}

fn decompress(chunk: &[u8]) -> String {
    let mut text = String::new();
    GzDecoder::new(chunk).read_to_string(&mut text).expect(IN_MEMORY);
    text
}

fn lines(text: &str) -> impl Iterator<Item = (u64, &str)> {
    text.lines().map(|line| {
        let (digest, manifest) = line.split_once(' ').expect(IN_MEMORY);
        (digest.parse().expect(IN_MEMORY), manifest)
    })
}

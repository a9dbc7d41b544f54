//! Splits manifests into gzip files that each fit a ConfigMap and can each be applied alone.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::IN_MEMORY;

/// A ConfigMap's limit, less room for the key.
const MOST_BYTES: usize = (1 << 20) - 1024;
/// More than gzip's framing adds to a part, or to text that does not compress.
const GZIP_SLACK: usize = 4096;

pub struct Parts {
    done: Vec<Vec<u8>>,
    open: GzEncoder<Vec<u8>>,
    /// The bytes that the encoder has taken and may not have written yet.
    unflushed: usize,
    is_empty: bool,
}

impl Parts {
    pub fn new() -> Self {
        Self {
            done: Vec::new(),
            open: GzEncoder::new(Vec::new(), Compression::fast()),
            unflushed: 0,
            is_empty: true,
        }
    }

    pub fn add(&mut self, manifest: &str) {
        let document = format!("---\n{manifest}\n");
        let may_overflow = |parts: &Self| {
            parts.open.get_ref().len() + parts.unflushed + document.len() + GZIP_SLACK > MOST_BYTES
        };
        if !self.is_empty && may_overflow(self) {
            self.open.flush().expect(IN_MEMORY);
            self.unflushed = 0;
            if may_overflow(self) {
                self.close();
            }
        }
        self.open.write_all(document.as_bytes()).expect(IN_MEMORY);
        (self.unflushed, self.is_empty) = (self.unflushed + document.len(), false);
    }

    fn close(&mut self) {
        let Self { mut done, open, .. } = std::mem::replace(self, Self::new());
        done.push(open.finish().expect(IN_MEMORY));
        self.done = done;
    }

    /// `None` if one object alone is too large.
    pub fn finish(mut self) -> Option<Vec<Vec<u8>>> {
        self.close();
        self.done.iter().all(|part| part.len() <= MOST_BYTES).then_some(self.done)
    }
}

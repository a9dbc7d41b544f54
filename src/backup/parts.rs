//! Splits manifests into gzip files that each fit a ConfigMap and can each be applied alone.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::IN_MEMORY;

/// A ConfigMap's limit, less room for the key.
pub const MOST_BYTES: usize = (1 << 20) - 1024;
/// More than gzip's framing adds to a part, or to text that does not compress.
const GZIP_SLACK: usize = 4096;

/// Makes each part only when it is asked for. One with a single object may exceed [`MOST_BYTES`].
pub fn of(manifests: impl Iterator<Item = String>) -> impl Iterator<Item = Vec<u8>> {
    let mut documents = manifests.map(|manifest| format!("---\n{manifest}\n")).peekable();
    std::iter::from_fn(move || {
        let mut part = GzEncoder::new(Vec::new(), Compression::fast());
        // The bytes that the encoder has taken and may not have written yet.
        let mut unflushed = 0;
        let mut next = Some(documents.next()?);
        while let Some(document) = next {
            part.write_all(document.as_bytes()).expect(IN_MEMORY);
            unflushed += document.len();
            next = documents.next_if(|document| {
                let most = MOST_BYTES.saturating_sub(document.len() + GZIP_SLACK);
                if part.get_ref().len() + unflushed > most {
                    part.flush().expect(IN_MEMORY);
                    unflushed = 0;
                }
                part.get_ref().len() + unflushed <= most
            });
        }
        Some(part.finish().expect(IN_MEMORY))
    })
}

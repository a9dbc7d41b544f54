//! Splits manifests into gzip files that each fit a ConfigMap and can each be applied alone.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::{IN_MEMORY, manifest::split};

/// A ConfigMap's limit, less room for the keys.
pub const MOST_BYTES: usize = (1 << 20) - 1024;
/// A restore refuses a file that unzips to more. Format 1 had no limit, so this is generous.
pub const MOST_UNZIPPED_BYTES: u64 = 128 << 20;
/// A part ends here however well it compresses, which keeps it far below that limit.
const FULL_AT_UNZIPPED_BYTES: usize = 32 << 20;
/// More than gzip's framing adds to a part, or to text that does not compress.
const GZIP_SLACK: usize = 4096;

pub struct Part {
    pub objects: Vec<u8>,
    pub extras: Vec<u8>,
}

impl Part {
    pub fn bytes(&self) -> usize {
        self.objects.len() + self.extras.len()
    }
}

/// Makes each part only when it is asked for. One with a single object may exceed [`MOST_BYTES`].
pub fn of(manifests: impl Iterator<Item = String>) -> impl Iterator<Item = Part> {
    let mut manifests = manifests.peekable();
    std::iter::from_fn(move || {
        let mut files = [(); 2].map(|()| GzEncoder::new(Vec::new(), Compression::fast()));
        // The encoders may not have written the bytes that they took since the last flush.
        let (mut unzipped, mut unflushed) = (0, 0);
        let mut next = Some(manifests.next()?);
        while let Some(manifest) = next {
            let (object, extras) = split(&manifest);
            for (file, text) in
                files.iter_mut().zip([format!("---\n{object}\n"), format!("{extras}\n")])
            {
                file.write_all(text.as_bytes()).expect(IN_MEMORY);
                (unzipped, unflushed) = (unzipped + text.len(), unflushed + text.len());
            }
            next = manifests.next_if(|manifest| {
                let most = MOST_BYTES.saturating_sub(manifest.len() + GZIP_SLACK);
                if written(&files) + unflushed > most {
                    files.iter_mut().for_each(|file| file.flush().expect(IN_MEMORY));
                    unflushed = 0;
                }
                written(&files) + unflushed <= most && unzipped < FULL_AT_UNZIPPED_BYTES
            });
        }
        let [objects, extras] = files.map(|file| file.finish().expect(IN_MEMORY));
        Some(Part { objects, extras })
    })
}

fn written(files: &[GzEncoder<Vec<u8>>]) -> usize {
    files.iter().map(|file| file.get_ref().len()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_compresses_well_is_still_split_before_a_restore_would_refuse_it() {
        let manifest = format!("{}\t{{}}", "0".repeat(FULL_AT_UNZIPPED_BYTES));
        let mut parts = of([manifest, "{}\t{}".to_owned()].into_iter());
        assert!(parts.next().unwrap().bytes() < MOST_BYTES / 2 && parts.next().is_some());
    }
}

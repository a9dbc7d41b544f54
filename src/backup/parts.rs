//! Splits manifests into gzip files that each fit a Secret and can each be applied alone.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::{
    Error, IN_MEMORY,
    manifest::{name_in, split},
};
use crate::output::text;

/// A Secret's limit, less room for the key.
const MOST_BYTES: usize = (1 << 20) - 1024;
/// A restore refuses a file that unzips to more. Format 1 had no limit, so this is generous.
pub const MOST_UNZIPPED_BYTES: u64 = 128 << 20;
/// A part ends at this size however well it compresses, far below `MOST_UNZIPPED_BYTES`.
const FULL_AT_UNZIPPED_BYTES: usize = 32 << 20;
/// More than gzip's framing adds to a part, or to text that does not compress.
const GZIP_SLACK: usize = 4096;
/// The most memory that one line may take once it is parsed. It is more than etcd's largest object needs.
pub const MOST_LINE_WEIGHT: usize = 160 << 20;
pub const MOST_LINE_BYTES: usize = 10 << 20;

/// About the memory that this JSON takes once it is parsed, where each map costs far more than its text.
pub fn weight(json: &[u8]) -> usize {
    let maps = json.windows(2).filter(|pair| pair == b"{\"").count();
    let values = json.iter().filter(|byte| matches!(byte, b',' | b'[')).count();
    json.len() + 640 * maps + 32 * values
}

/// Makes each part lazily, to save memory.
pub fn of(manifests: impl Iterator<Item = String>) -> impl Iterator<Item = Result<Vec<u8>, Error>> {
    let mut manifests = manifests.peekable();
    std::iter::from_fn(move || {
        let mut file = GzEncoder::new(Vec::new(), Compression::fast());
        // The encoder may not have written the bytes that it took since the last flush.
        let (mut unzipped, mut unflushed) = (0, 0);
        let mut manifest = manifests.next()?;
        let too_large = |manifest: &str| Some(Err(Error::ObjectTooLarge(name_in(manifest))));
        loop {
            let (object, extras) = split(&manifest);
            // The extras are a comment, so kubectl applies a part as it is.
            let document = format!("---\n# {}\n{object}\n", text::printable_json(extras));
            if document.len() > MOST_LINE_BYTES || weight(document.as_bytes()) > MOST_LINE_WEIGHT {
                return too_large(&manifest);
            }
            file.write_all(document.as_bytes()).expect(IN_MEMORY);
            (unzipped, unflushed) = (unzipped + document.len(), unflushed + document.len());
            let next = manifests.next_if(|next| {
                let most = MOST_BYTES.saturating_sub(next.len() + GZIP_SLACK);
                if file.get_ref().len() + unflushed > most {
                    file.flush().expect(IN_MEMORY);
                    unflushed = 0;
                }
                file.get_ref().len() + unflushed <= most && unzipped < FULL_AT_UNZIPPED_BYTES
            });
            let Some(next) = next else { break };
            manifest = next;
        }
        let part = file.finish().expect(IN_MEMORY);
        if part.len() > MOST_BYTES { too_large(&manifest) } else { Some(Ok(part)) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_compresses_well_is_still_split_before_a_restore_would_refuse_it() {
        let manifest = format!("{}\t{{}}", "0".repeat(FULL_AT_UNZIPPED_BYTES / 128));
        let parts: Result<Vec<_>, _> = of(vec![manifest; 129].into_iter()).collect();
        assert!(parts.is_ok_and(|parts| parts.len() == 2 && parts[0].len() < MOST_BYTES / 2));
    }

    #[test]
    fn what_a_restore_would_not_parse_is_refused_by_name() {
        let maps = r#"{"":0},"#.repeat(300_000);
        let manifest =
            format!(r#"{{"kind":"Cart","metadata":{{"name":"a"}},"spec":[{maps}0]}}"#) + "\t{}";
        let error = of([manifest].into_iter()).next().unwrap().unwrap_err();
        assert!(error.to_string().starts_with("Cart a is too large"), "{error}");
    }
}

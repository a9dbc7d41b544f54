//! Splits a list into its items as its bytes arrive, since one page can hold hundreds of megabytes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::de::Error as _;
use serde_json::{Deserializer, Error, value::RawValue};

#[derive(Default)]
pub struct Page {
    /// How many have arrived so far.
    pub items: usize,
    pub bytes: usize,
    buffer: Vec<u8>,
    /// How much of the buffer has been parsed.
    offset: usize,
    /// A value that was cut off is parsed again only once this much has arrived.
    worth_parsing: usize,
    position: Position,
    has_items: bool,
    metadata: Option<ListMeta>,
}

#[derive(Default)]
enum Position {
    #[default]
    Start,
    BeforeKey,
    BeforeValue(String),
    InItems,
    End,
}

impl Page {
    /// Returns whether enough has arrived to ask for items.
    pub fn push(&mut self, bytes: &[u8]) -> bool {
        self.buffer.drain(..std::mem::take(&mut self.offset));
        self.buffer.extend_from_slice(bytes);
        self.bytes += bytes.len();
        self.buffer.len() >= self.worth_parsing
    }

    /// The index and the JSON of the next item, if all of it has arrived.
    pub fn next_item(&mut self) -> Result<Option<(usize, &str)>, Error> {
        use Position::*;
        while let rest @ [first, ..] = &self.buffer[self.offset..] {
            let mut length = 1;
            match (&self.position, first) {
                (_, b' ' | b'\t' | b'\r' | b'\n') => {}
                (BeforeKey | InItems, b',') | (BeforeValue(_), b':') => {}
                (Start, b'{') | (InItems, b']') => self.position = BeforeKey,
                (BeforeKey, b'}') => self.position = End,
                (BeforeValue(key), b'[') if key == "items" => {
                    (self.position, self.has_items) = (InItems, true);
                }
                (Start | End, _) => return Err(Error::custom("it is not a JSON object")),
                (position, _) => {
                    // A value that is cut off can look invalid, as `1.` does, so wait for more.
                    // If it really is invalid, `next_token` fails.
                    let mut values = Deserializer::from_slice(rest).into_iter::<&RawValue>();
                    let Some(Ok(value)) = values.next() else { break };
                    let json = value.get();
                    length = json.len();
                    match position {
                        InItems => {
                            (self.offset, self.items) = (self.offset + length, self.items + 1);
                            return Ok(Some((self.items - 1, json)));
                        }
                        BeforeValue(key) => {
                            self.has_items |= key == "items" && json == "null";
                            if key == "metadata" {
                                self.metadata = Some(serde_json::from_str(json)?);
                            }
                            self.position = BeforeKey;
                        }
                        _ => self.position = BeforeValue(serde_json::from_str(json)?),
                    }
                }
            }
            self.offset += length;
        }
        self.worth_parsing = (self.buffer.len() - self.offset) * 2;
        Ok(None)
    }

    /// The resourceVersion of the whole list, once that has arrived.
    pub fn version(&self) -> Option<u64> {
        self.metadata.as_ref()?.resource_version.as_ref()?.parse().ok()
    }

    /// The token for the next page, if there is one. Call it after the last item.
    pub fn next_token(self) -> Result<Option<String>, Error> {
        match (self.position, self.metadata) {
            (Position::End, Some(metadata)) if self.has_items => {
                Ok(metadata.continue_.filter(|token| !token.is_empty()))
            }
            _ => Err(Error::custom("it is not a whole list")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, chunk: usize) -> Result<(Vec<String>, Option<String>), Error> {
        let (mut page, mut items) = (Page::default(), Vec::new());
        let mut chunks = text.as_bytes().chunks(chunk).peekable();
        while let Some(bytes) = chunks.next() {
            if page.push(bytes) || chunks.peek().is_none() {
                while let Some((_, item)) = page.next_item()? {
                    items.push(item.to_owned());
                }
            }
        }
        Ok((items, page.next_token()?))
    }

    #[test]
    fn the_items_are_the_same_wherever_the_bytes_are_cut() {
        let items = [r#"{"a":"]},\"é\u00e9","n":-1.5e3}"#, r#"{"items":[{},null,true]}"#];
        let list = format!(
            r#"{{"kind": "List", "items": [ {} ], "metadata": {{"continue": "next"}}}}"#,
            items.join(",\n")
        );
        for chunk in 1..=list.len() {
            let (found, token) = read(&list, chunk).unwrap();
            assert!(found == items && token.as_deref() == Some("next"), "{chunk}: {found:?}");
        }
        assert_eq!(read(r#"{"metadata":{},"items":null}"#, 3).unwrap(), (vec![], None));
    }

    #[test]
    fn anything_but_a_whole_list_is_refused() {
        let list = r#"{"metadata":{},"items":[{"a":1}]}"#;
        let others = [
            "<html>",
            "[]",
            r#"{"metadata":{}}"#,
            r#"{"items":[]}"#,
            r#"{"metadata":{},"items":{}}"#,
        ];
        for text in (0..list.len()).map(|end| &list[..end]).chain(others) {
            assert!(read(text, 4).is_err(), "{text}");
        }
    }
}

//! Splits a list into its items as its bytes arrive, since one page can hold hundreds of megabytes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::de::Error as _;
use serde_json::{Deserializer, Error, value::RawValue};

#[derive(Default)]
pub struct Page {
    unread: Vec<u8>,
    /// A value that was cut off is parsed again only once this much has arrived.
    worth_parsing: usize,
    place: Place,
    has_items: bool,
    metadata: Option<ListMeta>,
}

#[derive(Default)]
enum Place {
    #[default]
    Start,
    BeforeKey,
    BeforeValue(String),
    InItems,
    End,
}

impl Page {
    pub fn take(&mut self, bytes: &[u8], visit: &mut impl FnMut(&str)) -> Result<(), Error> {
        self.unread.extend_from_slice(bytes);
        if self.unread.len() >= self.worth_parsing { self.parse(visit) } else { Ok(()) }
    }

    /// Returns the token for the next page, if there is one.
    pub fn finish(mut self, visit: &mut impl FnMut(&str)) -> Result<Option<String>, Error> {
        self.parse(visit)?;
        match (self.place, self.metadata) {
            (Place::End, Some(metadata)) if self.has_items => {
                Ok(metadata.continue_.filter(|token| !token.is_empty()))
            }
            _ => Err(Error::custom("it is not a whole list")),
        }
    }

    fn parse(&mut self, visit: &mut impl FnMut(&str)) -> Result<(), Error> {
        let mut rest = &self.unread[..];
        while let Some(&first) = rest.first() {
            let mut length = 1;
            match (&self.place, first) {
                (_, b' ' | b'\t' | b'\r' | b'\n') => {}
                (Place::BeforeKey | Place::InItems, b',') | (Place::BeforeValue(_), b':') => {}
                (Place::Start, b'{') | (Place::InItems, b']') => self.place = Place::BeforeKey,
                (Place::BeforeKey, b'}') => self.place = Place::End,
                (Place::BeforeValue(key), b'[') if key == "items" => {
                    (self.place, self.has_items) = (Place::InItems, true);
                }
                (Place::Start | Place::End, _) => {
                    return Err(Error::custom("it is not a JSON object"));
                }
                (place, _) => {
                    // A value that is cut off can look invalid, as `1.` does. `finish` tells.
                    let mut values = Deserializer::from_slice(rest).into_iter::<&RawValue>();
                    let Some(Ok(value)) = values.next().map(|one| one.map(RawValue::get)) else {
                        break;
                    };
                    length = value.len();
                    match place {
                        Place::InItems => visit(value),
                        Place::BeforeValue(key) => {
                            self.has_items |= key == "items" && value == "null";
                            if key == "metadata" {
                                self.metadata = Some(serde_json::from_str(value)?);
                            }
                            self.place = Place::BeforeKey;
                        }
                        _ => self.place = Place::BeforeValue(serde_json::from_str(value)?),
                    }
                }
            }
            rest = &rest[length..];
        }
        let left = rest.len();
        self.unread.drain(..self.unread.len() - left);
        self.worth_parsing = left * 2;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, chunk: usize) -> Result<(Vec<String>, Option<String>), Error> {
        let (mut page, mut items) = (Page::default(), Vec::new());
        let mut visit = |item: &str| items.push(item.to_owned());
        text.as_bytes().chunks(chunk).try_for_each(|bytes| page.take(bytes, &mut visit))?;
        let token = page.finish(&mut visit)?;
        Ok((items, token))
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

//! Rewrites the few things that Helm and kubectl accept, but that serde-saphyr refuses or reads
//! in another way. No line moves, so an error still has the line that the user sees.

use std::sync::LazyLock;

use regex::Regex;
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput, options};
use serde_yaml::Number;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: a value that starts with ! needs quotes")]
pub struct UnquotedTag {
    line: usize,
}

/// The namespace of tags such as `!!str`.
const YAML_TAGS: &str = "tag:yaml.org,2002:";
/// Each fix of an error means reading the file again, so this bounds how many are made.
const MOST_BYTES_READ: usize = 1 << 20;

pub fn normalized(source: &str) -> Result<String, UnquotedTag> {
    // An appended file brings its own byte-order mark.
    let mut text = source.replace("\n\u{feff}", "\n ");
    let first_error = |text: &str| parser(text).find_map(Result::err);
    for _ in 0..MOST_BYTES_READ / (text.len() + 1) {
        let Some(error) = first_error(&text) else { break };
        let Some(at) = error.marker().byte_offset() else { break };
        let line_start = text[..at].rfind('\n').map_or(0, |end| end + 1);
        let is_in_brackets = || {
            let kind = first_error(&text[..line_start]).map(|error| error.kind().clone());
            matches!(kind, Some(ErrorKind::UnclosedFlowCollection { .. }))
        };
        match error.kind() {
            ErrorKind::CommentNotSeparated => text.insert(at, ' '),
            ErrorKind::TabInBlockIndentation if is_in_brackets() => {
                text.replace_range(line_start..at, &text[line_start..at].replace('\t', " "));
            }
            _ => break,
        }
    }
    with_unambiguous_scalars(&text)
}

fn with_unambiguous_scalars(text: &str) -> Result<String, UnquotedTag> {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([|>])\+?(\d?)\+?(( +#.*)?\s*)$").expect("a valid regex"));
    let (mut result, mut copied) = (String::new(), 0);
    for (event, span) in parser(text).map_while(Result::ok) {
        // serde-saphyr would drop the tag, and so read the selector `! keep` as its opposite.
        if event.tag().is_some_and(|tag| tag.suffix_in_namespace(YAML_TAGS).is_none()) {
            return Err(UnquotedTag { line: span.start.line() });
        }
        let (Event::Scalar(value, style, ..), Some(bytes)) = (event, span.byte_range()) else {
            continue;
        };
        match style {
            // A commit's hash such as 12e4567 is too large for a number, and so is text.
            ScalarStyle::Plain
                if value.parse::<f64>().is_ok() && value.parse::<Number>().is_err() =>
            {
                result += &format!("{}'{value}'", &text[copied..bytes.start]);
                copied = bytes.end;
            }
            // A block at the very end of the file would get a line break that the file lacks.
            ScalarStyle::Literal | ScalarStyle::Folded
                if bytes.end == text.len() && !value.ends_with('\n') =>
            {
                result += &HEADER.replace(&text[copied..bytes.start], "$1-$2$3");
                copied = bytes.start;
            }
            _ => {}
        }
    }
    Ok(result + &text[copied..])
}

pub fn parser(source: &str) -> Parser<'_, StrInput<'_>> {
    let options = options! {
        emit_comments: false,
        bom_inside_document_as_content: true,
        block_scalar_eof_without_line_feed: true,
    };
    Parser::new_from_str_with_options(source, options)
}

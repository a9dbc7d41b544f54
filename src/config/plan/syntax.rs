//! YAML's syntax: the parser, the slips that it is made to accept, and the words for the others.

use granit_parser::{ErrorKind, Parser, ScanError, StrInput};

pub const TOO_DEEP: &str = "the file nests too deeply; the limit is 128 levels";
/// Each slip means reading the file again, so this bounds how many are mended.
const MOST_BYTES_READ: usize = 1 << 20;

pub fn parser(source: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! {
        emit_comments: false,
        // These two are as in libyaml.
        bom_inside_document_as_content: true,
        block_scalar_eof_without_line_feed: true,
    };
    Parser::new_from_str_with_options(source, options)
}

/// Mends what Helm and kubectl accept and YAML forbids: a comment with no space before it, tabs
/// that indent inside brackets, and the byte-order mark of an appended file. No line moves.
pub fn mended(source: &str) -> String {
    let first_error = |text: &str| parser(text).find_map(Result::err);
    let mut text = source.replace("\n\u{feff}", "\n ");
    for _ in 0..MOST_BYTES_READ / (text.len() + 1) {
        let Some(error) = first_error(&text) else { break };
        let Some(at) = error.marker().byte_offset() else { break };
        let line_start = text[..at].rfind('\n').map_or(0, |end| end + 1);
        let is_in_brackets = || {
            let error = first_error(&text[..line_start]);
            error.is_some_and(|one| matches!(one.kind(), ErrorKind::UnclosedFlowCollection { .. }))
        };
        match error.kind() {
            ErrorKind::CommentNotSeparated => text.insert(at, ' '),
            ErrorKind::TabInBlockIndentation if is_in_brackets() => {
                text.replace_range(line_start..at, &text[line_start..at].replace('\t', " "));
            }
            _ => break,
        }
    }
    text
}

pub fn describe(error: &ScanError, source: &str) -> String {
    let (line, column) = (error.marker().line(), error.marker().col() + 1);
    // The parser may notice a tab at the value before it, or only at the line after it.
    let suspects = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return format!("line {line}: {TOO_DEEP}"),
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInIndentation
        | ErrorKind::TabAtBlockScalarStart
        | ErrorKind::TabInPlainScalar => line..usize::MAX,
        ErrorKind::ExpectedBlockMappingKey
        | ErrorKind::ExpectedBlockSequenceEntry
        | ErrorKind::SimpleKeyExpected
        | ErrorKind::MappingValueNotAllowed => line.saturating_sub(1)..line + 1,
        _ => 0..0,
    };
    let lines = (1..).zip(source.lines()).filter(|(number, _)| suspects.contains(number));
    for (line, text) in lines.filter(|(_, text)| !text.trim().is_empty()) {
        let text = text.trim_start_matches(' ');
        if text.starts_with('\t') {
            return format!("line {line}: a tab cannot indent YAML; use spaces");
        }
        if text.starts_with('\u{a0}') || text.contains(":\u{a0}") {
            return format!("line {line}: a no-break space is text to YAML; use a plain space");
        }
    }
    format!("line {line}, column {column}: {}", error.info())
}

//! Text from the cluster as YAML strings. It enters a draft in no other way.

use super::{
    findings::{GENERATED_LENGTH, GENERATED_LETTERS},
    release::Piece,
};

/// A string on one line, in ASCII.
pub fn quoted(text: &str) -> String {
    template(&[Piece::Text(text)])
}

/// The same, with the release's name and namespace as Helm's placeholders.
pub fn template(pieces: &[Piece<'_>]) -> String {
    format!("\"{}\"", spelt(pieces, escaped))
}

/// A regex for exactly these texts.
pub fn any_of<'a>(texts: impl IntoIterator<Item = Vec<Piece<'a>>>) -> String {
    let texts: Vec<_> = texts.into_iter().map(|pieces| spelt(&pieces, literal)).collect();
    match &texts[..] {
        [only] => format!("\"^{only}$\""),
        _ => format!("\"^({})$\"", texts.join("|")),
    }
}

/// A regex for the names that the API server makes of this prefix.
pub fn generated(prefix: &[Piece<'_>]) -> String {
    format!("\"^{}[{GENERATED_LETTERS}]{{{GENERATED_LENGTH}}}$\"", spelt(prefix, literal))
}

fn spelt(pieces: &[Piece<'_>], escape: fn(&str) -> String) -> String {
    let spell = |piece: &Piece| match piece {
        Piece::Text(text) => escape(text),
        Piece::Name => "{{ .Release.Name }}".to_owned(),
        Piece::Namespace => "{{ .Release.Namespace }}".to_owned(),
    };
    pieces.iter().map(spell).collect()
}

fn literal(text: &str) -> String {
    escaped(
        &regex::escape(text).replace(r"\-", "-").replace(char::REPLACEMENT_CHARACTER, r"\uFFFD"),
    )
}

/// The result is safe in a comment too. It has no `{`, since Helm renders a plan as a template.
pub fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '"' | '\\' => escaped.extend(['\\', character]),
            ' '..='~' if character != '{' => escaped.push(character),
            ..='\u{ffff}' => escaped += &format!("\\u{:04x}", u32::from(character)),
            _ => escaped += &format!("\\U{:08x}", u32::from(character)),
        }
    }
    escaped
}

//! The Helm release for which a draft is made, and where its name and namespace occur in a text.

use std::ops::BitOr;

pub struct Release {
    pub name: String,
    pub namespace: String,
    /// The Helm event at which the draft is to run.
    pub hook: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Piece<'a> {
    Text(&'a str),
    Name,
    Namespace,
}

/// Whether a text contains the release's name, and its namespace. Both together identify the
/// release.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Ties {
    name: bool,
    namespace: bool,
}

impl Ties {
    pub const NONE: Self = Self { name: false, namespace: false };
    pub const BOTH: Self = Self { name: true, namespace: true };

    pub fn of(pieces: &[Piece<'_>]) -> Self {
        Self { name: pieces.contains(&Piece::Name), namespace: pieces.contains(&Piece::Namespace) }
    }
}

impl BitOr for Ties {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { name: self.name || other.name, namespace: self.namespace || other.namespace }
    }
}

impl Release {
    /// The name and the namespace count only as whole words, and the longer of the two first.
    pub(super) fn split<'a>(&self, text: &'a str) -> Vec<Piece<'a>> {
        let mut words = [(&self.name, Piece::Name), (&self.namespace, Piece::Namespace)];
        words.sort_by_key(|(word, _)| std::cmp::Reverse(word.len()));
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (start, _) in text.char_indices() {
            let begins_here = |(word, _): &&(&String, _)| {
                text[start..]
                    .strip_prefix(*word)
                    .is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
            };
            if start >= done
                && !text[..start].ends_with(char::is_alphanumeric)
                && let Some((word, piece)) = words.iter().find(begins_here)
            {
                pieces.extend([Piece::Text(&text[done..start]), *piece]);
                done = start + word.len();
            }
        }
        pieces.push(Piece::Text(&text[done..]));
        pieces
    }

    pub(super) fn split_namespace<'a>(&self, name: &'a str) -> Vec<Piece<'a>> {
        if name == self.namespace { vec![Piece::Namespace] } else { self.split(name) }
    }

    /// The domain in a label's key is the same for every release.
    pub(super) fn split_key<'a>(&self, key: &'a str) -> Vec<Piece<'a>> {
        let (domain, name) = key.split_at(key.find('/').map_or(0, |slash| slash + 1));
        [vec![Piece::Text(domain)], self.split(name)].concat()
    }

    /// Whether `value` is the name, the namespace or both, and nothing else.
    pub(super) fn is_named_by(&self, value: &str) -> bool {
        let pieces = self.split(value);
        let is_a_word = |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains(char::is_alphanumeric));
        Ties::of(&pieces) != Ties::NONE && !pieces.iter().any(is_a_word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_and_the_namespace_are_found_as_whole_words() {
        let release =
            Release { name: "web".into(), namespace: "web-ns".into(), hook: String::new() };
        let spelt = |pieces: Vec<Piece>| {
            String::from_iter(pieces.iter().map(|piece| match piece {
                Piece::Text(text) => text,
                Piece::Name => "N",
                Piece::Namespace => "S",
            }))
        };
        for (text, expected) in [
            ("web", "N"),
            ("web-ns", "S"),
            ("web-ns.web:web_x", "S.N:N_x"),
            ("web-nsx", "N-nsx"),
            ("webhook-cobweb-éweb", "webhook-cobweb-éweb"),
        ] {
            assert_eq!(spelt(release.split(text)), expected);
        }
        assert_eq!(spelt(release.split_key("web.example.com/web")), "web.example.com/N");
    }
}

//! Reads members, and notes what does not fit.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{Json, Path, Record, Shape};
use crate::{Id, nearest};

/// Something about the shape of a value that its author should hear of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShapeError {
    pub kind: ShapeErrorKind,
    /// A JSON pointer from the decoded value.
    pub pointer: String,
    pub message: String,
    /// What belongs at this place.
    pub expected: String,
    /// The valid word nearest to the one written.
    pub suggestion: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShapeErrorKind {
    /// A member is missing or has the wrong JSON type. The decoded value holds a placeholder for
    /// it.
    Malformed,
    DuplicateKey,
    /// A key that means nothing here, and is spelled almost like one that does.
    MisspeltKey,
    /// A word outside its list.
    UnknownWord(Unknown),
}

/// Who reports a word outside its list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// Validation has a code for it.
    Validated,
    /// It makes the value malformed.
    Malformed,
    /// Axiom 0.9 accepts it, and takes the default or does nothing.
    Linted,
    /// Axiom 0.9 accepts it, although no type can be given to what holds it.
    Untypable,
}

#[derive(Default)]
pub struct Decoder {
    problems: Vec<ShapeError>,
    /// The keys that the open objects asked for and did not have, innermost last.
    missed_keys: Vec<&'static str>,
}

impl Decoder {
    pub(super) fn run<T: Shape>(json: &Json) -> (T, Vec<ShapeError>) {
        let mut decoder = Self::default();
        decoder.find_duplicate_keys(json, &Path::Root);
        (T::decode(json, &Path::Root, &mut decoder), decoder.problems)
    }

    fn note(
        &mut self,
        kind: ShapeErrorKind,
        at: &Path,
        message: String,
        expected: &str,
    ) -> &mut ShapeError {
        self.problems.push_mut(ShapeError {
            kind,
            pointer: at.to_string(),
            message,
            expected: expected.into(),
            suggestion: None,
        })
    }

    fn find_duplicate_keys(&mut self, json: &Json, at: &Path) {
        /// Below this, comparing every pair beats hashing.
        const FEW: usize = 16;
        match json {
            Json::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.find_duplicate_keys(item, &at.index(index));
                }
            }
            Json::Object(members) => {
                let mut seen = (members.len() > FEW).then(HashSet::new);
                for (index, (key, value)) in members.iter().enumerate() {
                    let repeated = match &mut seen {
                        Some(seen) => !seen.insert(key),
                        None => members[..index].iter().any(|(earlier, _)| earlier == key),
                    };
                    if repeated {
                        let message = format!("the key `{key}` is written twice in one object");
                        self.note(
                            ShapeErrorKind::DuplicateKey,
                            &at.key(key),
                            message,
                            "each key once",
                        );
                    }
                    self.find_duplicate_keys(value, &at.key(key));
                }
            }
            _ => {}
        }
    }

    pub(crate) fn mismatch<T: Shape>(&mut self, json: &Json, at: &Path) -> T {
        let message = format!("expected {}, found {}", T::EXPECTED, json.description());
        self.note(ShapeErrorKind::Malformed, at, message, T::EXPECTED);
        T::fallback()
    }

    pub(crate) fn unknown_word(
        &mut self,
        word: &str,
        at: &Path,
        known: &[&'static str],
        who: Unknown,
    ) -> Id {
        let expected = format!("one of {}", known.join(", "));
        let message = format!("`{word}` is not {expected}");
        let kind = if who == Unknown::Malformed {
            ShapeErrorKind::Malformed
        } else {
            ShapeErrorKind::UnknownWord(who)
        };
        self.note(kind, at, message, &expected).suggestion = nearest(word, known.iter().copied());
        Id::new(word)
    }

    pub(crate) fn record<T: Record>(&mut self, json: &Json, at: &Path) -> T {
        let Json::Object(members) = json else { return self.mismatch(json, at) };
        let first_missed = self.missed_keys.len();
        let mut reader = Members { members, at, decoder: self, read: 0 };
        let record = T::from_members(&mut reader);
        let read = reader.read;
        for (_, (key, _)) in
            members.iter().enumerate().take(64).filter(|(index, _)| read & (1 << index) == 0)
        {
            if let Some(meant) = nearest(key, self.missed_keys[first_missed..].iter().copied()) {
                let message = format!("the key `{key}` means nothing here, and is ignored");
                self.note(ShapeErrorKind::MisspeltKey, &at.key(key), message, meant).suggestion =
                    Some(meant);
            }
        }
        self.missed_keys.truncate(first_missed);
        record
    }
}

/// One object that is being decoded.
pub struct Members<'a, 'text> {
    members: &'a [(Cow<'text, str>, Json<'text>)],
    at: &'a Path<'a>,
    decoder: &'a mut Decoder,
    /// One bit for each of the first 64 members, set once it has been read.
    read: u64,
}

impl<'a, 'text> Members<'a, 'text> {
    /// Of a repeated key the last counts, as in JavaScript.
    fn find(&mut self, key: &'static str) -> Option<&'a Json<'text>> {
        let Some(index) = self.members.iter().rposition(|(found, _)| found == key) else {
            self.decoder.missed_keys.push(key);
            return None;
        };
        self.read |= 1 << index.min(63);
        Some(&self.members[index].1)
    }

    pub(crate) fn kind(&mut self, tag: &'static str) -> &'a str {
        self.find(tag).and_then(Json::as_str).unwrap_or_default()
    }

    pub(crate) fn unknown_kind(
        &mut self,
        tag: &'static str,
        kind: &str,
        known: &[&'static str],
        who: Unknown,
    ) -> Id {
        // Without a kind there is no telling which keys belong.
        self.read = u64::MAX;
        let at = if kind.is_empty() { *self.at } else { self.at.key(tag) };
        let word = self.decoder.unknown_word(kind, &at, known, who);
        if let Some(problem) = self.decoder.problems.last_mut().filter(|_| kind.is_empty()) {
            problem.message = format!("`{tag}` is missing; expected {}", problem.expected);
        }
        word
    }

    pub(crate) fn read_member<T: Shape>(&mut self, key: &'static str) -> T {
        match (self.find(key), T::absent()) {
            (Some(json), Some(absent)) if T::is_blank(json) => absent,
            (Some(json), _) => T::decode(json, &self.at.key(key), self.decoder),
            (None, Some(absent)) => absent,
            (None, None) => {
                let message = format!("`{key}` is missing; expected {}", T::EXPECTED);
                self.decoder.note(
                    ShapeErrorKind::Malformed,
                    self.at,
                    message,
                    &format!("`{key}`: {}", T::EXPECTED),
                );
                T::fallback()
            }
        }
    }

    pub(crate) fn read_default<T: Shape + Default>(&mut self, key: &'static str) -> T {
        self.read_member::<Option<T>>(key).unwrap_or_default()
    }

    pub(crate) fn read_unless_null<T: Shape>(&mut self, key: &'static str) -> Option<T> {
        let json = self.find(key).filter(|json| !matches!(json, Json::Null))?;
        Some(T::decode(json, &self.at.key(key), self.decoder))
    }

    pub(crate) fn read_verbatim<T: Shape>(&mut self, key: &'static str) -> Option<T> {
        self.find(key).map(|json| T::decode(json, &self.at.key(key), self.decoder))
    }
}

//! A small grammar of JSON values. One description gives both the errors in a value and its JSON
//! Schema.

use schemars::Schema;
use serde_json::{Map, Value, json};

use super::FormatKind;
use crate::shape::{Json, Path};

/// A part of a presentation or a theme that is outside its grammar.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GrammarError {
    pub kind: GrammarErrorKind,
    /// Whether Axiom 0.9 accepts it, so that it cannot make a graph invalid.
    pub is_tolerated: bool,
    /// Dotted, starting with `presentation` or `theme`.
    pub path: String,
    /// A JSON pointer from the presentation or the theme.
    pub pointer: String,
    /// The key or the value that is wrong; nothing if it is missing.
    pub value: Option<Value>,
    pub allowed: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GrammarErrorKind {
    /// A key that is not among `allowed`.
    Key,
    /// A value that is not among `allowed`.
    Token,
    /// A value that is not what `allowed` describes.
    Type,
    /// Something else than an object with the keys in `allowed`.
    NotAnObject,
    /// A currency format that names no currency.
    NoCurrency,
}

/// A key, its description, and what it holds.
pub(super) type Member = (&'static str, &'static str, Form);

#[derive(Clone, Copy)]
pub(super) enum Form {
    Words(&'static [&'static str]),
    Text,
    Number,
    Flag,
    HeadingLevel,
    ColumnCount,
    /// An object with fixed keys. Those in the second list are checked first, in that order.
    Record(&'static [Member], &'static [&'static str]),
    /// An object whose keys are words and whose values are all alike.
    Table(&'static [&'static str], &'static Form),
    AnyObject,
    /// A shorthand, or else an object.
    Either(&'static Form, &'static Form),
    /// An object whose members depend on its `kind`; one record for each `FormatKind`.
    Format(&'static [Form; 7]),
    /// Any error in here is tolerated.
    Tolerant(&'static Form),
    /// An object; that it is something else is tolerated.
    Skippable(&'static Form),
}

struct ErrorCollector {
    root: &'static str,
    is_tolerant: bool,
    found: Vec<GrammarError>,
}

impl ErrorCollector {
    fn note(
        &mut self,
        kind: GrammarErrorKind,
        at: &Path,
        value: Option<Value>,
        allowed: &[&'static str],
    ) {
        let (mut keys, mut step) = (Vec::new(), at);
        while let Path::Key(parent, key) = step {
            keys.push(*key);
            step = parent;
        }
        keys.push(self.root);
        keys.reverse();
        let (path, pointer, allowed) = (keys.join("."), at.to_string(), allowed.to_vec());
        self.found.push(GrammarError {
            kind,
            is_tolerated: self.is_tolerant,
            path,
            pointer,
            value,
            allowed,
        });
    }

    fn keys(
        &mut self,
        json: &Json,
        at: &Path,
        allowed: impl Iterator<Item = &'static str> + Clone,
    ) {
        let all = || allowed.clone().collect::<Vec<_>>();
        if !matches!(json, Json::Object(_)) {
            self.note(GrammarErrorKind::NotAnObject, at, Some(json.to_value()), &all());
        }
        for (key, _) in
            json.members().iter().filter(|(key, _)| allowed.clone().all(|known| known != key))
        {
            self.note(GrammarErrorKind::Key, &at.key(key), Some(key.as_ref().into()), &all());
        }
    }

    fn check(&mut self, form: &Form, json: &Json, at: &Path) {
        use GrammarErrorKind::{Token, Type};
        let is_object = matches!(json, Json::Object(_));
        let count = if let Json::Number(number) = json { number.as_f64() } else { None };
        let count = count.filter(|count| count.fract() == 0.0 && *count >= 1.0);
        let (fits, kind, allowed): (_, _, &[_]) = match form {
            Form::Words(words) => {
                (json.as_str().is_some_and(|word| words.contains(&word)), Token, words)
            }
            Form::Text => (json.as_str().is_some(), Type, &["a string"]),
            Form::Number => (matches!(json, Json::Number(_)), Type, &["a number"]),
            Form::Flag => (matches!(json, Json::Bool(_)), Type, &["true", "false"]),
            Form::AnyObject => (is_object, Type, &["an object"]),
            Form::ColumnCount => (count.is_some(), Type, &["a positive whole number", "adaptive"]),
            Form::HeadingLevel => {
                let fits = count.is_some_and(|level| level <= 6.0) || json.as_str() == Some("none");
                (fits, Type, &["1", "2", "3", "4", "5", "6", "none"])
            }
            Form::Record(members, first) => return self.record(members, first, json, at),
            Form::Table(keys, entry) => {
                self.keys(json, at, keys.iter().copied());
                for (key, value) in json.members() {
                    self.check(entry, value, &at.key(key));
                }
                return;
            }
            Form::Either(short, object) => {
                return self.check(if is_object { object } else { short }, json, at);
            }
            Form::Format(records) => return self.format(records, json, at),
            Form::Skippable(form) if is_object => return self.check(form, json, at),
            Form::Tolerant(form) | Form::Skippable(form) => {
                let was_tolerant = std::mem::replace(&mut self.is_tolerant, true);
                self.check(form, json, at);
                self.is_tolerant = was_tolerant;
                return;
            }
        };
        if !fits {
            self.note(kind, at, Some(json.to_value()), allowed);
        }
    }

    fn record(&mut self, members: &[Member], first: &[&str], json: &Json, at: &Path) {
        self.keys(json, at, members.iter().map(|member| member.0));
        let start = self.found.len();
        // The position in `first` of the member that each error is about.
        let mut ranks = Vec::new();
        for (key, _, form) in members {
            let Some(value) = json.member(key) else { continue };
            self.check(form, value, &at.key(key));
            if self.found.len() > start + ranks.len() {
                let rank = first.iter().position(|early| early == key).unwrap_or(first.len());
                ranks.resize(self.found.len() - start, rank);
            }
        }
        let mut ranked: Vec<_> = ranks.into_iter().zip(self.found.drain(start..)).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        self.found.extend(ranked.into_iter().map(|(_, error)| error));
    }

    fn format(&mut self, records: &[Form; 7], json: &Json, at: &Path) {
        let written = json.member("kind");
        let Some(kind) = written.and_then(<FormatKind as super::Read>::read) else {
            let value = if matches!(json, Json::Object(_)) { written } else { Some(json) };
            self.note(
                GrammarErrorKind::Token,
                &at.key("kind"),
                value.map(Json::to_value),
                FormatKind::WORDS,
            );
            if let (None, Some(error)) = (written, self.found.last_mut()) {
                error.pointer = at.to_string();
            }
            return;
        };
        self.check(&records[kind as usize], json, at);
        if kind == FormatKind::Currency && json.member("currency").and_then(Json::as_str).is_none()
        {
            let pointer = at.key("currency").to_string();
            self.found.retain(|error| error.pointer != pointer);
            self.note(GrammarErrorKind::NoCurrency, at, None, &[]);
        }
    }
}

impl Form {
    pub(super) fn errors(&self, json: &Json, root: &'static str) -> Box<[GrammarError]> {
        let mut collector = ErrorCollector { root, is_tolerant: false, found: Vec::new() };
        collector.check(self, json, &Path::Root);
        collector.found.into()
    }

    pub(super) fn described(&self, description: &str) -> Schema {
        let mut schema = self.schema();
        schema.insert("description".into(), description.into());
        schema
    }

    fn schema(&self) -> Schema {
        let object = |properties: Map<String, Value>| {
            schemars::json_schema!({
                "type": "object", "properties": properties, "additionalProperties": false
            })
        };
        match self {
            Self::Words(words) => schemars::json_schema!({"type": "string", "enum": words}),
            Self::Text => schemars::json_schema!({"type": "string"}),
            Self::Number => schemars::json_schema!({"type": "number"}),
            Self::Flag => schemars::json_schema!({"type": "boolean"}),
            Self::AnyObject => schemars::json_schema!({"type": "object"}),
            Self::HeadingLevel => schemars::json_schema!({"enum": [1, 2, 3, 4, 5, 6, "none"]}),
            Self::ColumnCount => schemars::json_schema!({"type": "integer", "minimum": 1}),
            Self::Record(members, _) => object(
                members
                    .iter()
                    .map(|(key, text, form)| (key.to_string(), form.described(text).into()))
                    .collect(),
            ),
            Self::Table(keys, entry) => schemars::json_schema!({
                "type": "object",
                "propertyNames": {"enum": keys},
                "additionalProperties": entry.schema(),
            }),
            Self::Either(short, object) => {
                schemars::json_schema!({"anyOf": [short.schema(), object.schema()]})
            }
            Self::Format(records) => {
                let cases = records.iter().zip(FormatKind::WORDS).map(|(record, kind)| {
                    let mut case = record.schema().to_value();
                    case["properties"]["kind"]["const"] = json!(kind);
                    case["required"] = if *kind == "currency" {
                        json!(["kind", "currency"])
                    } else {
                        json!(["kind"])
                    };
                    case
                });
                schemars::json_schema!({"oneOf": cases.collect::<Vec<_>>()})
            }
            Self::Tolerant(form) | Self::Skippable(form) => form.schema(),
        }
    }
}

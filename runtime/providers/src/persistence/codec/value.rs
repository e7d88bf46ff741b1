//! A value as JSON that reads back exactly. Plain JSON would turn NaN into null, and a restart
//! would change the data.
//!
//! A number that JSON lacks is written as a *marker*, such as `{"$":"NaN"}`. A record that looks
//! like a marker gets one more `$` before its text. In a store, `{"$":"list"}` stands for a long
//! list whose members are rows of their own.

use axiom_runtime::{List, Record, Value};
use axiom_schema::json::{self, SyntaxError};
use serde::{Serialize, Serializer};

const KEY: &str = "$";
const LIST: &str = "list";
const NUMBERS: [(&str, f64); 4] = [
    ("NaN", f64::NAN),
    ("Infinity", f64::INFINITY),
    ("-Infinity", f64::NEG_INFINITY),
    ("-0", -0.0),
];

pub(crate) struct Exact<'a>(pub &'a Value);

impl Serialize for Exact<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Number(number) => match name_of(*number) {
                Some(name) => serializer.collect_map([(KEY, name)]),
                None => self.0.serialize(serializer),
            },
            Value::List(list) if list.is_placeholder() => serializer.collect_map([(KEY, LIST)]),
            Value::List(list) => serializer.collect_seq(list.iter().map(Exact)),
            Value::Record(record) => match marker(record) {
                Some(text) => serializer.collect_map([(KEY, format!("{KEY}{text}"))]),
                None => {
                    serializer.collect_map(record.iter().map(|(key, value)| (key, Exact(value))))
                }
            },
            plain => plain.serialize(serializer),
        }
    }
}

fn name_of(number: f64) -> Option<&'static str> {
    let is_same =
        |other: f64| other.to_bits() == number.to_bits() || other.is_nan() && number.is_nan();
    NUMBERS.iter().find(|(_, other)| is_same(*other)).map(|(name, _)| *name)
}

fn marker(record: &Record) -> Option<&str> {
    if record.len() == 1 { record.get(KEY)?.as_text() } else { None }
}

/// Reads text that `Exact` wrote.
pub(super) fn parse(text: &str) -> Result<Value, SyntaxError> {
    let value = json::parse_shallow(text)?;
    Ok(if text.contains(r#"{"$":""#) { unmarked(&value, true) } else { value })
}

/// Replaces the markers in a value of an export, in which every list is written out.
pub(crate) fn without_markers(value: &Value) -> Value {
    unmarked(value, false)
}

fn unmarked(value: &Value, has_placeholders: bool) -> Value {
    let inner = |member| unmarked(member, has_placeholders);
    match value {
        Value::List(list) => Value::List(list.iter().map(inner).collect()),
        Value::Record(record) => match marker(record) {
            Some(LIST) if has_placeholders => List::placeholder().into(),
            Some(text) => match NUMBERS.iter().find(|(name, _)| *name == text) {
                Some((_, number)) => Value::Number(*number),
                None => {
                    Record::from_iter([(KEY, text.strip_prefix(KEY).unwrap_or(text).into())]).into()
                }
            },
            None => Value::Record(
                record.iter().map(|(key, value)| (key.clone(), inner(value))).collect(),
            ),
        },
        plain => plain.clone(),
    }
}

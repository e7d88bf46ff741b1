//! JSON values that keep every digit of their numbers, for diffs and merges.
//!
//! A `Value` rounds a number that has more digits than a double or a 64-bit integer holds, so two
//! such numbers would look equal. Here each is read as a stand-in: a string with a random prefix,
//! which no document holds. Printing turns it back into the number.

use std::borrow::Cow;
use std::sync::LazyLock;

use axiom_schema::json;
use serde_json::Value;

static PREFIX: LazyLock<String> = LazyLock::new(|| format!("{:032x}", fastrand::u128(..)));

/// A value that equals nothing in any document. If `content` is a number, that is what it prints
/// as.
pub fn stand_in(content: &str) -> Value {
    format!("{}{content}", *PREFIX).into()
}

/// What the stand-in `text` was made from, if it is one.
pub fn content_of(text: &str) -> Option<&str> {
    text.strip_prefix(&*PREFIX)
}

/// The value of `text`, which must be JSON, with a stand-in for each number that would be rounded.
pub fn parse(text: &str) -> Value {
    json::parse(&json::well_formed(&with_stand_ins(text)))
        .expect("the text was parsed before it was stored")
}

/// The JSON `text` with a stand-in for each number that a `Value` would round.
pub(crate) fn with_stand_ins(text: &str) -> Cow<'_, str> {
    let (mut replaced, mut done) = (String::new(), 0);
    for (offset, literal) in
        json::number_literals(text).filter(|(_, literal)| loses_digits(literal))
    {
        replaced += &text[done..offset];
        replaced += &stand_in(literal).to_string();
        done = offset + literal.len();
    }
    if done == 0 { text.into() } else { (replaced + &text[done..]).into() }
}

/// The inverse of [`with_stand_ins`].
pub(crate) fn with_numbers(text: String) -> String {
    let (mut restored, mut done) = (String::new(), 0);
    for (offset, _) in text.match_indices(&*PREFIX) {
        let content = text[offset + PREFIX.len()..].split('"').next().unwrap_or_default();
        if number(content).is_some() {
            restored += &text[done..offset - 1];
            restored += content;
            done = offset + PREFIX.len() + content.len() + 1;
        }
    }
    if done == 0 { text } else { restored + &text[done..] }
}

/// `value` without stand-ins, for a report. A number that is all of it becomes text, so that two of
/// them still differ.
pub fn reported(value: &Value) -> Value {
    match value.as_str().and_then(content_of) {
        Some(content) => content.into(),
        None => rounded(value),
    }
}

fn rounded(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(rounded).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key.clone(), rounded(member))).collect()
        }
        _ => match value.as_str().and_then(content_of) {
            Some(content) => number(content).map_or_else(|| content.into(), Value::Number),
            None => value.clone(),
        },
    }
}

fn number(content: &str) -> Option<serde_json::Number> {
    content.parse().ok()
}

fn loses_digits(literal: &str) -> bool {
    /// A double keeps this many digits of any number.
    const KEPT_DIGITS: usize = 15;
    if literal.len() <= KEPT_DIGITS
        || literal.parse::<i64>().is_ok()
        || literal.parse::<u64>().is_ok()
    {
        return false;
    }
    let printed = format!("{:e}", literal.parse::<f64>().unwrap_or_default());
    significant_digits(literal) != significant_digits(&printed)
}

fn significant_digits(literal: &str) -> String {
    let mantissa = literal.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

//! JSON text: parsing under our nesting limit, and slicing objects without copying them.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// How deep arrays and objects may nest. A chain of `and`s takes one level per term.
pub const MAX_DEPTH: usize = 2048;

/// Runs `work` with enough stack to recurse over values nested `MAX_DEPTH` deep. It costs nothing
/// on a thread that already has that much.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(48 << 20, 96 << 20, work)
}

/// Text that is not the JSON that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} at line {line} column {column}")]
#[non_exhaustive]
pub struct SyntaxError {
    /// In bytes, on a character boundary.
    pub offset: usize,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    pub message: String,
}

impl SyntaxError {
    pub fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let offset = text.floor_char_boundary(offset);
        let before = &text[..offset];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let (line, column) =
            (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1);
        Self { offset, line, column, message: message.into() }
    }

    fn from_serde(text: &str, error: &serde_json::Error) -> Self {
        if error.is_eof() {
            let message = if text.trim().is_empty() {
                "the text is empty"
            } else {
                "the text is cut short: it ends before the JSON does"
            };
            return Self::at(text, text.trim_end().len(), message);
        }
        let line_start: usize =
            text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let offset = text.floor_char_boundary(line_start + error.column().saturating_sub(1));
        // serde_json words this differently when it skips a value than when it reads one.
        let before = text[..offset].trim_end();
        if error.is_syntax() && before.ends_with(',') && text[offset..].starts_with(['}', ']']) {
            return Self::at(text, before.len() - 1, "trailing comma");
        }
        let message = error.to_string();
        let message = message.trim_end_matches(&format!(
            " at line {} column {}",
            error.line(),
            error.column()
        ));
        // It places a control character one early when it skips, and a line break on the next line
        // when it reads.
        let offset = match message.starts_with("control character") {
            true if error.column() == 0 => offset.saturating_sub(1),
            true => offset + text[offset..].find(|it| it < ' ').unwrap_or(0),
            false => offset,
        };
        let likely_cause =
            if error.is_syntax() { likely_cause(text, offset, message) } else { None };
        Self::at(text, offset, likely_cause.unwrap_or_else(|| message.to_owned()))
    }
}

/// What a text with git's conflict markers is told.
pub const UNRESOLVED_CONFLICT: &str =
    "a merge conflict is not resolved: keep one side, and remove the conflict markers";

/// The likely cause of the error at `offset`, where serde_json's `message` only says what it wanted
/// instead.
fn likely_cause(text: &str, offset: usize, message: &str) -> Option<String> {
    let (before, rest) = text.split_at(offset);
    let starts_with = |starts: &[&str]| starts.iter().any(|start| rest.starts_with(start));
    let found = rest.chars().next()?;
    let cause = match found {
        _ if message.contains("hex escape") => {
            "a `\\u` escape is half of a character (a lone surrogate)"
        }
        _ if message == "invalid escape" => "invalid escape; a backslash is written `\\\\`",
        _ if message.starts_with("control character") => {
            "a string is not closed, or holds a raw line break or tab; write `\\n` or `\\t`"
        }
        _ if starts_with(&["//", "/*", "#"]) => "JSON has no comments",
        _ if starts_with(&["<<<", "|||", ">>>"])
            || (starts_with(&["==="]) && before.ends_with('\n')) =>
        {
            UNRESOLVED_CONFLICT
        }
        _ if starts_with(&["```"]) => "a Markdown code fence is no part of JSON",
        _ if starts_with(&["NaN", "Infinity"]) => "JSON has only finite numbers",
        _ if starts_with(&["True", "False", "None", "undefined"]) => {
            "JSON's words are `true`, `false` and `null`"
        }
        '\'' | '‘' | '’' | '“' | '”' | '„' => {
            "strings and keys take straight double quotes"
        }
        '"' | '{' | '['
            if message.starts_with("expected `,`") && before.ends_with(char::is_whitespace) =>
        {
            "a comma is missing before this"
        }
        _ if !found.is_ascii() => {
            return Some(format!("{message}, found U+{:04X}", u32::from(found)));
        }
        _ => return None,
    };
    Some(cause.to_owned())
}

/// `text` with U+FFFD for each escape of a lone surrogate, which JavaScript writes for a string cut
/// inside an emoji and a Rust string cannot hold. Offsets stay the same.
pub fn well_formed(text: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut next) = (Cow::Borrowed(text), 0);
    for at in memchr::memchr_iter(b'\\', text.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match (unit(at), unit(at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => next = at + 12,
            (Some(0xd800..=0xdfff), _) => mended.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    mended
}

/// `serde_json::from_str`, with `MAX_DEPTH` in place of its limit of 128.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, SyntaxError> {
    check_depth(text)?;
    with_stack(|| parse_shallow(text))
}

/// For a `T` that does not recurse, or bounds its own recursion.
pub fn parse_shallow<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, SyntaxError> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    deserializer.disable_recursion_limit();
    let parsed =
        T::deserialize(&mut deserializer).and_then(|value| deserializer.end().map(|()| value));
    parsed.map_err(|error| SyntaxError::from_serde(text, &error))
}

/// As [`parse`], for text whose numbers become an application's values: see [`check_integers`].
pub fn parse_exact<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, SyntaxError> {
    parse(text).and_then(|value| check_integers(text).map(|()| value))
}

/// Refuses the first integer literal of the JSON `text` that a double cannot hold. Two such ids
/// would otherwise be read as one number. The message does not quote it.
pub fn check_integers(text: &str) -> Result<(), SyntaxError> {
    match number_literals(text).find(|(_, literal)| is_rounded_integer(literal)) {
        Some((offset, _)) => Err(SyntaxError::at(text, offset, ROUNDED_INTEGER)),
        None => Ok(()),
    }
}

/// Each number of the JSON `text` as it is written, with its offset.
pub fn number_literals(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (bytes, mut offset) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        loop {
            let (start, rest) = (offset, bytes.get(offset..)?);
            match rest.first()? {
                b'"' => offset += string_length(rest),
                b'-' | b'0'..=b'9' => {
                    let is_part =
                        |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
                    offset += rest.iter().take_while(is_part).count();
                    return Some((start, &text[start..offset]));
                }
                _ => offset += 1,
            }
        }
    })
}

/// Whether `value` has, at any depth, an integer that a double cannot hold. One past 64 bits was
/// rounded when it was parsed, so only [`check_integers`] finds those.
pub fn holds_rounded_integer(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            number.as_i128().is_some_and(|integer| integer as f64 as i128 != integer)
        }
        Value::Array(items) => items.iter().any(holds_rounded_integer),
        Value::Object(members) => members.values().any(holds_rounded_integer),
        _ => false,
    }
}

/// Why [`check_integers`] refuses a text.
pub const ROUNDED_INTEGER: &str =
    "this integer is past 2^53, and a number would round it; send it as text";

/// Whether `literal` is written as an integer, with at most zeros after a point, and the nearest
/// double is another one.
pub fn is_rounded_integer(literal: &str) -> bool {
    /// Every integer with fewer digits than 2^53 is exact.
    const EXACT_DIGITS: usize = 15;
    let whole = literal.split_once('.').filter(|(_, rest)| rest.bytes().all(|byte| byte == b'0'));
    let whole = whole.map_or(literal, |(whole, _)| whole);
    let digits = whole.strip_prefix(['-', '+']).unwrap_or(whole).trim_start_matches('0');
    digits.len() > EXACT_DIGITS
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && digits.parse::<f64>().is_ok_and(|number| format!("{number:.0}") != digits)
}

/// Of the string that `text` starts with, both quotes included.
fn string_length(text: &[u8]) -> usize {
    let mut length = 1;
    while let Some(found) = text.get(length..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        length += found + 1;
        if text[length - 1] == b'"' {
            return length;
        }
        length += 1;
    }
    text.len()
}

fn check_depth(text: &str) -> Result<(), SyntaxError> {
    // Nearly every text has too few brackets to be too deep, and counting them is quick.
    if text.len() <= MAX_DEPTH
        || memchr::memchr2_iter(b'[', b'{', text.as_bytes()).nth(MAX_DEPTH).is_none()
    {
        return Ok(());
    }
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'[' | b'{' if depth == MAX_DEPTH => {
                return Err(SyntaxError::at(
                    text,
                    offset,
                    format!("values nest deeper than the limit of {MAX_DEPTH}"),
                ));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// A string that is borrowed from the text unless it has escapes.
#[derive(Deserialize)]
pub struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// The members of an object, each value left as its text. Repeated keys are kept.
#[derive(Default)]
pub struct Members<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Key(key), value)) = map.next_entry::<Key, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}

/// The members of the object that `text` holds: each key with the slice of `text` that is its
/// value.
pub fn members(text: &str) -> Result<Vec<(Cow<'_, str>, &str)>, SyntaxError> {
    parse_shallow::<Members>(text).map(|members| members.0)
}

/// The text of the object's member `key`. Of two with that key the last counts, as it does in
/// parsing.
pub fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    members(object).ok()?.into_iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
}

/// The keys and indexes that a JSON pointer passes.
pub fn pointer_keys(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"))
}

/// `key` as one step of a JSON pointer, with its slash.
pub fn pointer_step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// For `deserialize_with` on a member whose `null` is a value, not the same as leaving it out.
pub fn even_if_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

#[cfg(test)]
mod tests {
    use super::check_integers;

    #[test]
    fn only_an_integer_that_would_be_rounded_is_refused() {
        let exact = r#"[9007199254740992, -9007199254740994, 100000000000000000000, 1.2345678901234567891e18,
            0.12345678901234567891, "1234567890123456781", "\\\"1234567890123456781", {"1234567890123456781": 0}]"#;
        assert_eq!(check_integers(exact), Ok(()));
        for rounded in [
            "9007199254740993",
            "9007199254740993.0",
            "-1234567890123456781",
            "123456789012345678901234567890",
        ] {
            let error = check_integers(&format!(r#"{{"a\\": {rounded}}}"#)).unwrap_err();
            assert_eq!(error.column, 9, "{rounded}");
        }
    }
}

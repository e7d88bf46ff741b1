//! Conversions to and from text, which follow JavaScript's.

use axiom_schema::graph::is_whitespace;
use smol_str::SmolStr;

use super::Value;

/// The order in which the keys of a record are printed, and those of `arguments` are evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyOrder {
    Written,
    /// Keys that look like array indexes come first, ascending. Conformance fixtures were recorded
    /// so.
    JavaScript,
}

impl KeyOrder {
    /// A key for a stable sort.
    pub(crate) fn rank(self, key: &str) -> u32 {
        let index = || key.parse().ok().filter(|index: &u32| index.to_string() == key);
        if self == Self::JavaScript { index().unwrap_or(u32::MAX) } else { 0 }
    }
}

impl Value {
    /// The value as `to-string` gives it.
    pub fn text(&self) -> SmolStr {
        self.text_in(KeyOrder::Written)
    }

    /// Compact JSON with the keys of every record sorted.
    pub fn canonical(&self) -> String {
        let mut json = String::new();
        self.write_json(&mut json, &|entries| entries.sort_by_key(|(key, _)| *key));
        json
    }

    pub(crate) fn text_in(&self, keys: KeyOrder) -> SmolStr {
        match self {
            Self::Null => SmolStr::default(),
            Self::Bool(flag) => SmolStr::new_static(if *flag { "true" } else { "false" }),
            Self::Number(number) => ryu_js::Buffer::new().format(*number).into(),
            Self::Text(text) => text.clone(),
            Self::List(_) | Self::Record(_) => {
                let mut json = String::new();
                self.write_json(&mut json, &|entries| {
                    entries.sort_by_key(|(key, _)| keys.rank(key))
                });
                json.into()
            }
        }
    }

    pub(crate) fn number(&self) -> f64 {
        match self {
            Self::Null => 0.0,
            Self::Bool(flag) => f64::from(*flag),
            Self::Number(number) => *number,
            Self::Text(text) => parse_number(text),
            // JavaScript goes by way of the list's text.
            Self::List(list) if list.len() <= 1 => match list.iter().next() {
                Some(Self::Bool(_)) => f64::NAN,
                Some(Self::Number(0.0)) | None => 0.0,
                Some(only) => only.number(),
            },
            Self::List(_) | Self::Record(_) => f64::NAN,
        }
    }

    /// What `is-empty` gives.
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Text(text) => text.chars().all(is_whitespace),
            Self::List(list) => list.is_empty(),
            _ => false,
        }
    }

    fn write_json(&self, json: &mut String, arrange: &impl Fn(&mut [(&SmolStr, &Self)])) {
        let quoted = |text: &str| serde_json::to_string(text).unwrap_or_default();
        match self {
            Self::Number(number) if !number.is_finite() => json.push_str("null"),
            Self::Null => json.push_str("null"),
            Self::Bool(_) | Self::Number(_) => json.push_str(&self.text()),
            Self::Text(text) => json.push_str(&quoted(text)),
            Self::List(list) => {
                json.push('[');
                for (index, member) in list.iter().enumerate() {
                    json.push_str(if index == 0 { "" } else { "," });
                    member.write_json(json, arrange);
                }
                json.push(']');
            }
            Self::Record(record) => {
                let mut entries: Vec<_> = record.iter().collect();
                arrange(&mut entries);
                json.push('{');
                for (index, (key, value)) in entries.into_iter().enumerate() {
                    json.extend([if index == 0 { "" } else { "," }, &quoted(key), ":"]);
                    value.write_json(json, arrange);
                }
                json.push('}');
            }
        }
    }
}

fn parse_number(text: &str) -> f64 {
    let text = text.trim_matches(is_whitespace);
    match text.as_bytes() {
        [] => 0.0,
        b"Infinity" | b"+Infinity" => f64::INFINITY,
        b"-Infinity" => f64::NEG_INFINITY,
        [b'0', b'x' | b'X', _, ..] => parse_bits(&text[2..], 4),
        [b'0', b'o' | b'O', _, ..] => parse_bits(&text[2..], 3),
        [b'0', b'b' | b'B', _, ..] => parse_bits(&text[2..], 1),
        // Rust would also take `inf` and `nan`.
        bytes if bytes.iter().all(|byte| b"0123456789+-.eE".contains(byte)) => {
            text.parse().unwrap_or(f64::NAN)
        }
        _ => f64::NAN,
    }
}

/// An integer of any length in a radix that is a power of two, rounded once.
fn parse_bits(digits: &str, bits_per_digit: u32) -> f64 {
    let (mut leading, mut scale) = (0_u128, 1.0);
    for digit in digits.chars() {
        let Some(digit) = digit.to_digit(1 << bits_per_digit) else { return f64::NAN };
        if leading.leading_zeros() >= bits_per_digit {
            leading = leading << bits_per_digit | u128::from(digit);
        } else {
            // Far below the last bit of a double, a digit can only break a tie.
            leading |= u128::from(digit != 0);
            scale *= f64::from(1 << bits_per_digit);
        }
    }
    leading as f64 * scale
}

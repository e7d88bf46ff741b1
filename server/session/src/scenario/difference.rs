//! Where two values first differ, and how to show that.

use axiom_runtime::Value;
use axiom_schema::json::pointer_step;
use serde::Serialize;

use super::update::{Correction, in_shape_of};

/// Values up to this many bytes are shown whole.
const SMALL: usize = 100;

/// How many characters are shown of the part that differs.
const SHOWN: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keys {
    All,
    /// A record may have more keys than were expected, unless none were.
    Expected,
}

/// An expectation that does not hold.
pub(super) struct ExpectationError {
    /// A JSON pointer to the expectation, from the step or the file that holds it.
    pub pointer: String,
    pub message: String,
    /// `None` if no other expectation would mend it.
    pub correction: Option<Correction>,
}

impl ExpectationError {
    pub(super) fn plain(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), message: message.into(), correction: None }
    }

    pub(super) fn mended_by(self, correction: Correction) -> Self {
        Self { correction: Some(correction), ..self }
    }

    pub(super) fn new(
        pointer: impl Into<String>,
        subject: &str,
        expected: impl Serialize,
        actual: impl Serialize,
    ) -> Self {
        let (pointer, is_absent) = (pointer.into(), text(&actual) == "null");
        let correction = if is_absent {
            Correction::removal(&pointer)
        } else {
            Correction::to(&pointer, &actual)
        };
        Self::of_texts(pointer, subject, &text(expected), &text(actual)).mended_by(correction)
    }

    fn of_texts(pointer: String, subject: &str, expected: &str, actual: &str) -> Self {
        let alike =
            expected.chars().zip(actual.chars()).take_while(|(one, other)| one == other).count();
        let skipped = if alike < SHOWN / 2 { 0 } else { alike - SHOWN / 10 };
        let shown = |text: &str| {
            let mut rest = text.chars().skip(skipped);
            let middle: String = rest.by_ref().take(SHOWN).collect();
            format!(
                "{}{middle}{}",
                if skipped > 0 { "…" } else { "" },
                if rest.next().is_some() { "…" } else { "" }
            )
        };
        let (expected, actual) = (shown(expected), shown(actual));
        Self::plain(pointer, format!("{subject}\nexpected: {expected}\nactual:   {actual}"))
    }
}

fn text(value: impl Serialize) -> String {
    serde_json::to_string(&value).unwrap_or_default()
}

/// `pointer` leads to `expected`, and the message calls it `name`.
pub(super) fn compare(
    pointer: &str,
    name: &str,
    expected: &Value,
    actual: &Value,
    keys: Keys,
) -> Option<ExpectationError> {
    let Difference { steps, parts } = first_difference(expected, actual, keys)?;
    let within: String = steps.iter().rev().map(|step| pointer_step(step)).collect();
    let subject = if within.is_empty() {
        format!("{name} differs")
    } else {
        format!("{name} differs at {within}")
    };
    let mut texts = [expected, actual].map(text);
    if texts.iter().any(|text| text.len() > SMALL) {
        texts = parts.map(|part| part.map_or_else(|| "nothing".to_owned(), text));
    }
    let corrected = if keys == Keys::All { actual.clone() } else { in_shape_of(expected, actual) };
    let error =
        ExpectationError::of_texts(format!("{pointer}{within}"), &subject, &texts[0], &texts[1]);
    Some(error.mended_by(Correction::to(pointer, corrected)))
}

struct Difference<'a> {
    /// Innermost first.
    steps: Vec<String>,
    /// The expected part, and the actual one.
    parts: [Option<&'a Value>; 2],
}

fn first_difference<'a>(
    expected: &'a Value,
    actual: &'a Value,
    keys: Keys,
) -> Option<Difference<'a>> {
    let below = |step: &dyn ToString, parts: [Option<&'a Value>; 2]| {
        let mut found = match parts {
            [Some(expected), Some(actual)] => first_difference(expected, actual, keys)?,
            _ => Difference { steps: Vec::new(), parts },
        };
        found.steps.push(step.to_string());
        Some(found)
    };
    match (expected, actual) {
        (Value::List(expected), Value::List(actual)) => {
            let length = expected.len().max(actual.len());
            let (mut expected, mut actual) = (expected.iter(), actual.iter());
            (0..length).find_map(|index| below(&index, [expected.next(), actual.next()]))
        }
        (Value::Record(expected), Value::Record(actual)) => expected
            .iter()
            .find_map(|(key, value)| below(key, [Some(value), actual.get(key)]))
            .or_else(|| {
                let is_closed = keys == Keys::All || expected.is_empty();
                let (key, value) =
                    actual.iter().find(|(key, _)| is_closed && expected.get(key).is_none())?;
                below(key, [None, Some(value)])
            }),
        // JSON has no other way to write it.
        (Value::Null, Value::Number(number)) if !number.is_finite() => None,
        _ => (expected != actual)
            .then(|| Difference { steps: Vec::new(), parts: [Some(expected), Some(actual)] }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn message(
        expected: serde_json::Value,
        actual: serde_json::Value,
        keys: Keys,
    ) -> Option<String> {
        compare("", "it", &Value::from(&expected), &Value::from(&actual), keys)
            .map(|error| error.message)
    }

    #[test]
    fn small_values_are_shown_whole_and_big_ones_where_they_differ() {
        let small = message(json!({"a/b": [1, 2]}), json!({"a/b": [1]}), Keys::All);
        assert_eq!(
            small.unwrap(),
            "it differs at /a~1b/1\nexpected: {\"a/b\":[1,2]}\nactual:   {\"a/b\":[1]}"
        );
        let big = message((0..99).collect(), (0..100).collect(), Keys::All);
        assert_eq!(big.unwrap(), "it differs at /99\nexpected: nothing\nactual:   99");
        let long = |middle| json!(format!("{0}{middle}{0}", "é".repeat(1000)));
        let shown = message(long("one"), long("two"), Keys::All).unwrap();
        assert!(
            shown.contains("éoneé") && shown.contains("étwoé") && shown.chars().count() < 700,
            "{shown}"
        );
    }

    #[test]
    fn an_absent_key_is_not_null_and_an_empty_record_is_not_a_wildcard() {
        for keys in [Keys::All, Keys::Expected] {
            assert_eq!(message(json!({"a": 1.0, "b": 2}), json!({"b": 2, "a": 1}), keys), None);
            assert!(message(json!({"a": null}), json!({}), keys).is_some());
            assert!(message(json!({}), json!({"a": null}), keys).is_some());
            assert!(message(json!(1), json!(true), keys).is_some());
            assert_eq!(
                message(json!([{"a": 1}]), json!([{"a": 1, "b": 2}]), keys).is_some(),
                keys == Keys::All
            );
        }
    }
}

//! Rewriting a scenario's expectations to what the application does now.

use axiom_runtime::{Record, Value};
use axiom_schema::json::pointer_keys;
use serde::Serialize;
use serde_json::Value as Json;

/// How an expectation that does not hold would have to read.
pub(super) struct Correction {
    /// A JSON pointer to the expectation, from the step or the file that holds it.
    pub pointer: String,
    /// `None` removes it.
    pub value: Option<Json>,
}

impl Correction {
    pub(super) fn to(pointer: &str, actual: impl Serialize) -> Self {
        Self { pointer: pointer.to_owned(), value: serde_json::to_value(actual).ok() }
    }

    pub(super) fn removal(pointer: &str) -> Self {
        Self { pointer: pointer.to_owned(), value: None }
    }

    /// `stage` is the pointer of the step or the file.
    pub(super) fn apply(&self, scenario: &mut Json, stage: &str) -> Option<()> {
        let pointer = format!("{stage}{}", self.pointer);
        let holder = scenario.pointer_mut(&pointer[..pointer.rfind('/')?])?.as_object_mut()?;
        let key = pointer_keys(&pointer).last()?;
        match &self.value {
            Some(value) => holder.insert(key, value.clone()),
            None => holder.shift_remove(&key),
        };
        Some(())
    }
}

/// `actual`, with only those keys of its records that `expected` asks about. So an expectation that
/// left the wording of an answer out still does. A new item of a list is cut like the last old one.
pub(super) fn in_shape_of(expected: &Value, actual: &Value) -> Value {
    match (expected, actual) {
        (Value::Record(expected), Value::Record(actual)) => {
            let kept = expected.iter().filter_map(|(key, value)| {
                Some((key.clone(), in_shape_of(value, actual.get(key)?)))
            });
            let cut: Record = kept.collect();
            // An empty record demands that there is no key.
            if cut.is_empty() { actual.clone() } else { cut }.into()
        }
        (Value::List(expected), Value::List(actual)) => {
            let (mut models, mut model) = (expected.iter(), &Value::Null);
            let items = actual.iter().map(|item| {
                model = models.next().unwrap_or(model);
                in_shape_of(model, item)
            });
            Value::List(items.collect())
        }
        _ => actual.clone(),
    }
}

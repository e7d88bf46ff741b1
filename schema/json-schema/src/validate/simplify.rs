//! Rewrites a schema so that the first error that `jsonschema` finds is the one worth telling.
//!
//! When no choice of a `oneOf` or an `anyOf` fits, `jsonschema` collects every error of every
//! choice, which is slow for a huge value and does not say which choice was meant. So choices
//! become conditions, and only the choice that was meant can fail.
//!
//! The content of an open object is left unchecked. Those are the graph's own objects, for which
//! validating the graph gives better findings, and they are the only ones that nest deeply.

use serde_json::{Map, Value, json};

use crate::{Tag, choices, is_closed, properties, referenced, required, tag, words};

/// The annotation that lists an object's required keys beside the keyword that refuses unknown
/// ones, since an unknown key is often a required one that is misnamed.
pub(super) const REQUIRED_KEYS: &str = "x-required";

/// The simpler schema. Its `$defs` hold only the definitions that it still refers to.
pub(super) fn simplified(schema: &Value, definitions: &Map<String, Value>) -> Value {
    let mut simplifier = Simplifier { definitions, kept: Map::new() };
    let mut root = simplifier.simplify(schema);
    root["$defs"] = simplifier.kept.into();
    root
}

struct Simplifier<'s> {
    definitions: &'s Map<String, Value>,
    kept: Map<String, Value>,
}

impl Simplifier<'_> {
    fn simplify(&mut self, schema: &Value) -> Value {
        if let Some(name) = referenced(schema) {
            return self.reference(name);
        }
        if let Some(words) = words(schema) {
            return json!({"enum": words});
        }
        if let Some(choices) = choices(schema) {
            return self.tagged_choice(choices).unwrap_or_else(|| self.plain_choice(choices));
        }
        let mut simple = json!({});
        for keyword in ["type", "minimum"] {
            if let Some(value) = schema.get(keyword) {
                simple[keyword] = value.clone();
            }
        }
        for keyword in ["items", "additionalProperties"] {
            if schema[keyword].is_object() {
                simple[keyword] = self.simplify(&schema[keyword]);
            }
        }
        if is_closed(schema) {
            simple["allOf"] = self.closed_object(schema);
        }
        simple
    }

    fn reference(&mut self, name: &str) -> Value {
        if !self.kept.contains_key(name) {
            // The name is entered first, so that a definition that refers to itself is visited
            // once.
            self.kept.insert(name.to_owned(), json!({}));
            if let Some(definition) = self.definitions.get(name) {
                self.kept[name] = self.simplify(definition);
            }
        }
        json!({"$ref": format!("#/$defs/{name}")})
    }

    /// For closed objects that a tag tells apart: the tag is checked, and then its form alone.
    fn tagged_choice(&mut self, choices: &[Value]) -> Option<Value> {
        let tags: Vec<Tag> = choices.iter().map(tag).collect::<Option<_>>()?;
        let key = tags.first()?.key;
        if !choices.iter().all(is_closed) || tags.iter().any(|tag| tag.key != key) {
            return None;
        }
        let words: Vec<_> = tags.iter().map(|tag| tag.word).collect();
        let mut steps = vec![
            json!({"type": "object"}),
            json!({"required": [key]}),
            json!({"properties": {key: {"enum": words}}}),
        ];
        for (word, choice) in words.iter().zip(choices) {
            let has_tag = json!({"properties": {key: {"const": word}}});
            steps.push(json!({"if": has_tag, "then": self.simplify(choice)}));
        }
        Some(json!({"allOf": steps}))
    }

    /// If no choice fits, the error is that of the first, since the other is usually `null`.
    fn plain_choice(&mut self, choices: &[Value]) -> Value {
        let mut simple = Vec::new();
        for choice in choices {
            let choice = self.simplify(choice);
            if !simple.contains(&choice) {
                simple.push(choice);
            }
        }
        match simple.as_slice() {
            [] => json!({}),
            [only] => only.clone(),
            [first, others @ ..] => json!({"if": {"anyOf": others}, "else": first}),
        }
    }

    /// Checks for an unknown key, then for a missing one, and then the value of each.
    fn closed_object(&mut self, schema: &Value) -> Value {
        let required: Vec<_> = required(schema).collect();
        let (mut keys, mut values) = (Map::new(), Map::new());
        for (key, value) in properties(schema) {
            keys.insert(key.clone(), true.into());
            values.insert(key.clone(), self.simplify(value));
        }
        json!([
            {"properties": keys, "additionalProperties": false, REQUIRED_KEYS: required},
            {"required": required},
            {"properties": values},
        ])
    }
}

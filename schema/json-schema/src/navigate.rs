//! Following references and choices, and reading what one schema allows.
//!
//! Wherever a function takes `definitions`, that is the object in which references are looked up by
//! name: the `$defs` of a schema, or the `components.schemas` of an OpenRPC document.

use serde_json::Value;

/// The keys by whose value the forms of an object are told apart.
const TAG_KEYS: [&str; 4] = ["op", "kind", "provider", "do"];

/// The member that marks an object as one form among several, such as `"op": "addNode"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag<'s> {
    pub key: &'static str,
    pub word: &'s str,
}

/// The name of the definition that `schema` refers to.
pub fn referenced(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

/// The definition that `schema` refers to, or else `schema` itself.
pub fn resolved<'s>(schema: &'s Value, definitions: &'s Value) -> &'s Value {
    referenced(schema).map_or(schema, |name| &definitions[name])
}

/// The schemas of a `oneOf` or an `anyOf`.
pub fn choices(schema: &Value) -> Option<&[Value]> {
    schema["oneOf"].as_array().or(schema["anyOf"].as_array()).map(Vec::as_slice)
}

/// The alternatives that `schema` allows. None of them is a reference or a choice.
pub fn forms<'s>(schema: &'s Value, definitions: &'s Value) -> Vec<&'s Value> {
    if let Some(name) = referenced(schema) {
        return forms(&definitions[name], definitions);
    }
    match choices(schema) {
        Some(choices) => choices.iter().flat_map(|choice| forms(choice, definitions)).collect(),
        None => vec![schema],
    }
}

/// Every schema that may say something about one value: `schemas`, and all that they refer to,
/// choose from or combine, outermost first. One that `is_wanted` rejects is left out with all that
/// lies within it.
pub fn unfold<'s>(
    schemas: &[&'s Value],
    definitions: &'s Value,
    is_wanted: &dyn Fn(&Value) -> bool,
) -> Vec<&'s Value> {
    let mut found = Vec::<&Value>::new();
    let mut pending: Vec<_> = schemas.iter().rev().copied().collect();
    while let Some(schema) = pending.pop() {
        if !is_wanted(schema) || found.iter().any(|known| std::ptr::eq(*known, schema)) {
            continue;
        }
        found.push(schema);
        for keyword in ["allOf", "oneOf", "anyOf"] {
            pending.extend(list(&schema[keyword]).iter().rev());
        }
        if let Some(definition) = referenced(schema).and_then(|name| definitions.get(name)) {
            pending.push(definition);
        }
    }
    found
}

/// The tag that `schema` demands of an object.
pub fn tag(schema: &Value) -> Option<Tag<'_>> {
    let properties = schema.get("properties")?;
    TAG_KEYS.into_iter().find_map(|key| Some(Tag { key, word: properties[key]["const"].as_str()? }))
}

/// Whether `schema` allows an object with a wanted tag, itself or in one of its `oneOf`. A schema
/// that demands no tag allows any.
pub fn has_form(schema: &Value, is_wanted: &dyn Fn(Tag) -> bool) -> bool {
    let forms = list(&schema["oneOf"]);
    tag(schema).is_none_or(is_wanted)
        && (forms.is_empty() || forms.iter().any(|form| has_form(form, is_wanted)))
}

/// The values in the `enum` or the `const` of `schema`.
pub fn listed_values(schema: &Value) -> impl Iterator<Item = &Value> {
    list(&schema["enum"]).iter().chain(schema.get("const"))
}

/// The strings that `schema` allows, if it allows nothing else.
pub fn words(schema: &Value) -> Option<Vec<&str>> {
    if listed_values(schema).next().is_some() {
        return listed_values(schema).map(Value::as_str).collect();
    }
    let mut all = Vec::new();
    for choice in choices(schema)? {
        all.extend(words(choice)?);
    }
    Some(all)
}

/// The names in the `type` of `schema`. There are none if it allows every type.
pub fn types(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        name => name.as_str().into_iter().collect(),
    }
}

/// Each key that `schema` names, with the schema of its value.
pub fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// The keys that an object must have.
pub fn required(schema: &Value) -> impl Iterator<Item = &str> {
    list(&schema["required"]).iter().filter_map(Value::as_str)
}

pub fn is_required(schema: &Value, key: &str) -> bool {
    required(schema).any(|name| name == key)
}

/// Whether `schema` refuses the keys that it does not name.
pub fn is_closed(schema: &Value) -> bool {
    schema["additionalProperties"] == false
}

/// The `description` of `schema` on one line. It is empty if there is none.
pub fn description(schema: &Value) -> String {
    let text = schema["description"].as_str().unwrap_or_default();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_that_refers_to_itself_is_unfolded_once() {
        let definitions = json!({"Tree": {"anyOf": [{"$ref": "#/$defs/Tree"}, {"type": "null"}]}});
        let root = json!({"$ref": "#/$defs/Tree"});
        let tree = &definitions["Tree"];
        assert_eq!(
            unfold(&[&root], &definitions, &|_| true),
            [&root, tree, &tree["anyOf"][0], &tree["anyOf"][1]]
        );
    }

    #[test]
    fn there_are_words_only_if_nothing_else_is_allowed() {
        let colours = json!({"oneOf": [{"enum": ["red", "green"]}, {"const": "blue"}]});
        assert_eq!(words(&colours).unwrap(), ["red", "green", "blue"]);
        assert_eq!(words(&json!({"enum": ["red", null]})), None);
        assert_eq!(words(&json!({"anyOf": [colours, {"type": "string"}]})), None);
    }
}

//! Explaining parameters that did not parse.
//!
//! serde decides what is accepted. Its errors lose their place inside a tagged enum and suggest
//! nothing, so after a failure the value is held against the schema to find the part at fault.

use axiom_schema::json::{self, SyntaxError, pointer_step};
use axiom_schema::nearest;
use schemars::SchemaGenerator;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::failure::{Failure, quoted};

/// `text` gave `error`, and should have fitted the schema that `schema` makes.
pub(crate) fn diagnose(
    text: &str,
    error: &SyntaxError,
    schema: impl FnOnce(&mut SchemaGenerator) -> Value,
) -> Failure {
    explain(text, error, "parameter", schema)
}

/// The same for a file, whose members are keys and not parameters.
pub(crate) fn diagnose_file(
    text: &str,
    error: &SyntaxError,
    schema: impl FnOnce(&mut SchemaGenerator) -> Value,
) -> Failure {
    explain(text, error, "key", schema)
}

fn explain(
    text: &str,
    error: &SyntaxError,
    noun: &str,
    schema: impl FnOnce(&mut SchemaGenerator) -> Value,
) -> Failure {
    if let Err(too_deep) = json::parse::<IgnoredAny>(text) {
        return Failure::refused("LIMIT_EXCEEDED", too_deep.message);
    }
    let mut generator = SchemaGenerator::default();
    let schema = schema(&mut generator);
    let checker = Checker { definitions: generator.definitions(), noun };
    let mismatch =
        json::parse(text).ok().and_then(|value| checker.check(&value, &schema, "").err());
    mismatch.unwrap_or_else(|| Failure::invalid_params(&error.message))
}

struct Checker<'a> {
    definitions: &'a Map<String, Value>,
    /// What a member of an object is called.
    noun: &'a str,
}

impl<'a> Checker<'a> {
    /// Descends only into lists, maps and closed objects. The graph's own objects are open, and
    /// validation judges those.
    fn check(&self, value: &Value, schema: &'a Value, pointer: &str) -> Result<(), Failure> {
        if let Some(name) = referenced(schema) {
            return self
                .definitions
                .get(name)
                .map_or(Ok(()), |schema| self.check(value, schema, pointer));
        }
        if let Some(words) = words(schema) {
            return check_word(value, &words, pointer);
        }
        if let Some(choices) = choices(schema) {
            return self.check_choices(value, choices, pointer);
        }
        let types = types(schema);
        let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
        let fits = |name: &&str| *name == type_of(value) || (*name == "integer" && is_whole);
        if !types.is_empty() && !types.iter().any(fits) {
            let expected: Vec<_> = types.into_iter().filter(|name| *name != "null").collect();
            return Err(wrong(
                pointer,
                format!("expected {}, found {}", expected.join(" or "), type_of(value)),
            ));
        }
        match value {
            Value::Number(number) if number.as_f64() < schema["minimum"].as_f64() => Err(wrong(
                pointer,
                format!("expected at least {}, found {number}", schema["minimum"]),
            )),
            Value::Array(items) => items.iter().enumerate().try_for_each(|(index, item)| {
                self.check(item, &schema["items"], &format!("{pointer}/{index}")).map_err(
                    |failure| {
                        if pointer.ends_with("/operations") {
                            failure.with("index", index)
                        } else {
                            failure
                        }
                    },
                )
            }),
            Value::Object(members) if schema["additionalProperties"] == false => {
                self.check_members(members, schema, pointer)
            }
            Value::Object(entries) if schema["additionalProperties"].is_object() => {
                entries.iter().try_for_each(|(key, value)| {
                    self.check(
                        value,
                        &schema["additionalProperties"],
                        &format!("{pointer}{}", pointer_step(key)),
                    )
                })
            }
            _ => Ok(()),
        }
    }

    fn check_choices(
        &self,
        value: &Value,
        choices: &'a [Value],
        pointer: &str,
    ) -> Result<(), Failure> {
        let tagged = ["op", "kind"].into_iter().find_map(|tag| {
            let word = |it: &'a Value| {
                it["properties"][tag]["const"]
                    .as_str()
                    .filter(|_| it["additionalProperties"] == false)
            };
            Some((tag, choices.iter().map(word).collect::<Option<Vec<_>>>()?))
        });
        if let (Some((tag, words)), Value::Object(members)) = (tagged, value) {
            let word = members
                .get(tag)
                .ok_or_else(|| wrong(pointer, format!("missing {} `{tag}`", self.noun)))?;
            check_word(word, &words, &format!("{pointer}/{tag}"))?;
            let chosen = choices.iter().find(|choice| choice["properties"][tag]["const"] == *word);
            return chosen.map_or(Ok(()), |schema| self.check(value, schema, pointer));
        }
        // Where nothing fits, the first choice is the telling one: the last is `null`.
        let results = choices.iter().map(|choice| self.check(value, choice, pointer));
        results
            .reduce(|first, other| first.or_else(|failure| other.map_err(|_| failure)))
            .unwrap_or(Ok(()))
    }

    fn check_members(
        &self,
        members: &Map<String, Value>,
        schema: &'a Value,
        pointer: &str,
    ) -> Result<(), Failure> {
        let known: Vec<_> = properties(schema).map(|(name, _)| name.as_str()).collect();
        let missing: Vec<_> =
            required(schema).filter(|name| !members.contains_key(*name)).collect();
        if let Some(key) = members.keys().find(|key| !known.contains(&key.as_str())) {
            let suggestion = nearest(key, known.iter().copied())
                .or(missing.first().copied().filter(|_| missing.len() == 1));
            let hint = match suggestion {
                Some(_) => String::new(),
                None if known.is_empty() => "; there are none".to_owned(),
                None => format!("; expected {}", list(&known)),
            };
            let failure = wrong(pointer, format!("unknown {} {}{hint}", self.noun, quoted(key)));
            return Err(failure
                .with("pointer", format!("{pointer}{}", pointer_step(key)))
                .suggesting(suggestion));
        }
        if let Some(name) = missing.first() {
            return Err(wrong(pointer, format!("missing {} `{name}`", self.noun)));
        }
        members.iter().try_for_each(|(key, value)| {
            self.check(
                value,
                &schema["properties"][key],
                &format!("{pointer}{}", pointer_step(key)),
            )
        })
    }
}

fn check_word(value: &Value, words: &[&str], pointer: &str) -> Result<(), Failure> {
    match value.as_str() {
        Some(word) if words.contains(&word) => Ok(()),
        Some(word) => {
            let suggestion = nearest(word, words.iter().copied());
            let hint = if suggestion.is_none() {
                format!("; expected {}", list(words))
            } else {
                String::new()
            };
            Err(wrong(pointer, format!("unknown value {}{hint}", quoted(word)))
                .suggesting(suggestion))
        }
        None => Err(wrong(pointer, format!("expected {}, found {}", list(words), type_of(value)))),
    }
}

fn wrong(pointer: &str, problem: impl std::fmt::Display) -> Failure {
    let place = if pointer.is_empty() { String::new() } else { format!("{pointer}: ") };
    Failure::invalid_params(format!("{place}{problem}")).with("pointer", pointer)
}

fn list(words: &[&str]) -> String {
    format!("one of `{}`", words.join("`, `"))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// The name of the definition that `schema` stands for.
pub(crate) fn referenced(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

pub(crate) fn choices(schema: &Value) -> Option<&[Value]> {
    schema["oneOf"].as_array().or(schema["anyOf"].as_array()).map(Vec::as_slice)
}

/// The strings that `schema` allows, if it allows nothing else.
pub(crate) fn words(schema: &Value) -> Option<Vec<&str>> {
    match (schema["const"].as_str(), schema["enum"].as_array()) {
        (Some(word), _) => Some(vec![word]),
        (_, Some(words)) => words.iter().map(Value::as_str).collect(),
        _ => choices(schema)?
            .iter()
            .map(words)
            .collect::<Option<Vec<_>>>()
            .map(|words| words.concat()),
    }
}

pub(crate) fn types(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        name => name.as_str().into_iter().collect(),
    }
}

pub(crate) fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub(crate) fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

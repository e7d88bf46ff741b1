//! An interface as a list of small promises, so that two of them can be compared.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Said of an input that a caller must give. Unlike any other word, it may go but not come.
const NEEDED: &str = "needed";

/// Said of an output that is never left out.
const ALWAYS: &str = "always";

/// Each place, such as `method graph/open .path`, with the words that hold of it.
#[derive(Default)]
pub struct Promises(BTreeMap<String, BTreeSet<String>>);

/// Reads the JSON Schemas of one document that go one way.
pub struct Schemas<'a> {
    document: &'a Value,
    /// Starts the place of a named type.
    prefix: String,
    presence: &'static str,
    seen: BTreeSet<&'a str>,
}

impl Promises {
    pub fn add(&mut self, place: &str, words: impl IntoIterator<Item = String>) {
        self.0.entry(place.into()).or_default().extend(words);
    }

    pub fn parse(text: &str) -> Self {
        let entry = |line: &str| {
            let mut cells = line.split('\t').map(String::from);
            (cells.next().unwrap(), cells.collect())
        };
        Self(text.lines().map(entry).collect())
    }

    pub fn text(&self) -> String {
        let cells = |words: &BTreeSet<String>| words.iter().map(|word| format!("\t{word}")).collect::<String>();
        self.0.iter().map(|(place, words)| format!("{place}{}\n", cells(words))).collect()
    }

    /// What a user of `self` would trip over in `present`.
    pub fn broken_by(&self, present: &Self) -> Vec<String> {
        let mut broken = Vec::new();
        for (place, words) in &self.0 {
            let Some(kept) = present.0.get(place) else {
                broken.push(format!("{place} is gone"));
                continue;
            };
            let lost = words.difference(kept).filter(|word| *word != NEEDED);
            broken.extend(lost.map(|word| format!("{place} has lost {word}")));
        }
        for (place, _) in present.0.iter().filter(|(_, words)| words.contains(NEEDED)) {
            let is_in_use = place.rsplit_once(' ').is_some_and(|(owner, _)| self.0.contains_key(owner));
            if is_in_use && !self.0.get(place).is_some_and(|words| words.contains(NEEDED)) {
                broken.push(format!("{place} must now be given"));
            }
        }
        broken
    }

    pub fn add_input(&mut self, place: &str, is_needed: bool) {
        self.add(place, is_needed.then(|| NEEDED.into()));
    }
}

impl<'a> Schemas<'a> {
    pub fn inputs(document: &'a Value, prefix: &str) -> Self {
        Self { document, prefix: prefix.into(), presence: NEEDED, seen: BTreeSet::new() }
    }

    pub fn outputs(document: &'a Value, prefix: &str) -> Self {
        Self { presence: ALWAYS, ..Self::inputs(document, prefix) }
    }

    pub fn read(&mut self, place: &str, schema: &'a Value, promises: &mut Promises) {
        promises.add(place, each(&schema["type"]).map(|name| name.as_str().unwrap().into()));
        promises.add(place, each(&schema["enum"]).chain(each(&schema["const"])).map(Value::to_string));
        if let Some(target) = schema["$ref"].as_str() {
            let name = target.rsplit('/').next().unwrap();
            promises.add(place, [name.into()]);
            if self.seen.insert(target) {
                let definition = self.document.pointer(&target[1..]).unwrap();
                self.read(&format!("{} {name}", self.prefix), definition, promises);
            }
        }
        for choice in ["oneOf", "anyOf", "allOf"].into_iter().flat_map(|key| each(&schema[key])) {
            let tag = members(choice).find_map(|(key, member)| Some(format!(" {key}={}", member.get("const")?)));
            self.read(&format!("{place}{}", tag.unwrap_or_default()), choice, promises);
        }
        for (key, member) in members(schema) {
            let place = format!("{place} .{key}");
            promises.add(&place, each(&schema["required"]).any(|name| name == key).then(|| self.presence.into()));
            self.read(&place, member, promises);
        }
        for (key, mark) in [("items", "[]"), ("additionalProperties", "{}")] {
            for part in each(&schema[key]).filter(|part| part.is_object()) {
                self.read(&format!("{place} {mark}"), part, promises);
            }
        }
    }
}

/// JSON Schema lets one value stand for a list of one.
pub fn each(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter(|item| !item.is_null())
}

fn members(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

#[test]
fn growth_is_allowed_and_each_kind_of_loss_is_named() {
    let of = |text: &str| {
        let (schema, mut promises) = (crate::support::parse(text), Promises::default());
        Schemas::inputs(&schema, "type").read("f", &schema, &mut promises);
        Promises::parse(&promises.text())
    };
    let released = of(r#"{"properties": {"a": {"enum": [1, 2]}, "b": {}}, "required": ["a"]}"#);
    for (present, broken) in [
        (
            r#"{"properties": {"a": {"enum": [1, 2, 3]}, "b": {}, "c": {"properties": {"d": {}}, "required": ["d"]}}}"#,
            "",
        ),
        (r#"{"properties": {"a": {"enum": [1, 2]}}}"#, "f .b is gone"),
        (r#"{"properties": {"a": {"enum": [1]}, "b": {}}}"#, "f .a has lost 2"),
        (r#"{"properties": {"a": {"enum": [1, 2]}, "b": {}}, "required": ["b"]}"#, "f .b must now be given"),
        (r#"{"properties": {"a": {"enum": [1, 2]}, "b": {}, "c": {}}, "required": ["c"]}"#, "f .c must now be given"),
    ] {
        assert_eq!(released.broken_by(&of(present)).concat(), broken);
    }
}

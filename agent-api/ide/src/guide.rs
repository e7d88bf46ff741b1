//! What a JSON Schema allows at a place. Keys, words and their documentation all come from the
//! generated schemas.

use std::sync::LazyLock;

use axiom_syntax::tree::{Step, Syntax, Tree, quoted};
use serde_json::Value;

/// The keys that tell the forms of an object apart.
const TAGS: [&str; 2] = ["kind", "op"];

pub(crate) static GRAPH_SCHEMA: LazyLock<Value> = LazyLock::new(axiom_schema::graph_schema);
pub(crate) static POLICIES_SCHEMA: LazyLock<Value> = LazyLock::new(axiom_schema::policies_schema);

/// The schemas that may apply to one value.
#[derive(Clone)]
pub(crate) struct Guide<'s> {
    root: &'s Value,
    schemas: Vec<&'s Value>,
}

pub(crate) struct Key<'s> {
    pub name: &'s str,
    pub is_required: bool,
    pub guide: Guide<'s>,
}

/// The key and the value by which a schema is one form among several.
fn tag(schema: &Value) -> Option<(&'static str, &str)> {
    TAGS.into_iter().find_map(|key| Some((key, schema["properties"][key]["const"].as_str()?)))
}

/// Whether a schema allows a wanted tag, itself or in one of its forms.
fn has_form(schema: &Value, is_wanted: &dyn Fn(&str, &str) -> bool) -> bool {
    let forms = list(&schema["oneOf"]);
    tag(schema).is_none_or(|(key, word)| is_wanted(key, word))
        && (forms.is_empty() || forms.iter().any(|form| has_form(form, is_wanted)))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], |items| items)
}

impl<'s> Guide<'s> {
    pub(crate) fn new(root: &'s Value) -> Self {
        Self { root, schemas: vec![root] }
    }

    /// That of the `nodes` of a graph.
    pub(crate) fn nodes() -> Self {
        Self { root: &GRAPH_SCHEMA, schemas: vec![&GRAPH_SCHEMA["properties"]["nodes"]] }
    }

    /// These schemas and those that they refer to or choose from, outermost first.
    fn unfolded(&self, is_chosen: &dyn Fn(&Value) -> bool) -> Vec<&'s Value> {
        let (mut found, mut pending) =
            (Vec::<&Value>::new(), self.schemas.iter().rev().copied().collect::<Vec<_>>());
        while let Some(schema) = pending.pop() {
            if is_chosen(schema) && !found.iter().any(|known| std::ptr::eq(*known, schema)) {
                found.push(schema);
                pending.extend(
                    ["anyOf", "oneOf", "allOf"]
                        .into_iter()
                        .flat_map(|key| list(&schema[key]))
                        .rev(),
                );
                pending.extend(
                    schema["$ref"]
                        .as_str()
                        .and_then(|path| self.root.pointer(path.strip_prefix('#')?)),
                );
            }
        }
        found
    }

    /// Without the forms whose tag `object` does not have.
    fn fitting(&self, tree: &Tree, object: &Syntax) -> Vec<&'s Value> {
        self.unfolded(&|schema| {
            has_form(schema, &|key, word| tree.string_at(object, key).is_some_and(|it| it == word))
        })
    }

    fn with(&self, schemas: Vec<&'s Value>) -> Self {
        Self { root: self.root, schemas }
    }

    /// The guide to the value that `trail` leads to from here.
    pub(crate) fn along(self, tree: &Tree, trail: &[Step]) -> Self {
        trail.iter().fold(self, |guide, step| {
            let schemas = guide.fitting(tree, step.container).into_iter();
            let inner = |schema: &'s Value| match tree.key(step) {
                Some(key) => schema["properties"].get(&*key).or(schema.get("additionalProperties")),
                None => schema.get("items"),
            };
            guide.with(schemas.filter_map(inner).filter(|schema| schema.is_object()).collect())
        })
    }

    /// The keys that `object` may have, the tag and the required ones first.
    pub(crate) fn keys(&self, tree: &Tree, object: &Syntax) -> Vec<Key<'s>> {
        let mut keys = self.keys_in(&self.fitting(tree, object));
        if let Some(name) = self.tag_key().filter(|name| keys.iter().all(|key| key.name != *name)) {
            keys.insert(0, Key { name, is_required: true, guide: self.with(Vec::new()) });
        }
        keys.sort_by_key(|key| !key.is_required);
        keys
    }

    fn keys_in(&self, schemas: &[&'s Value]) -> Vec<Key<'s>> {
        let mut keys = Vec::<Key>::new();
        for (name, property) in
            schemas.iter().filter_map(|schema| schema["properties"].as_object()).flatten()
        {
            if keys.iter().all(|key| key.name != name) {
                let is_required = schemas
                    .iter()
                    .flat_map(|schema| list(&schema["required"]))
                    .any(|key| key == name);
                keys.push(Key { name, is_required, guide: self.with(vec![property]) });
            }
        }
        keys
    }

    pub(crate) fn tag_key(&self) -> Option<&'static str> {
        self.unfolded(&|_| true).into_iter().find_map(tag).map(|(key, _)| key)
    }

    /// Each value of the tag, with its documentation.
    pub(crate) fn forms(&self) -> Vec<(&'s str, Option<&'s str>)> {
        let form = |schema: &'s Value| Some((tag(schema)?.1, schema["description"].as_str()));
        self.unfolded(&|_| true).into_iter().filter_map(form).collect()
    }

    /// The scalars that are listed for this value.
    pub(crate) fn words(&self) -> Vec<Value> {
        let mut words = Vec::new();
        for schema in self.unfolded(&|_| true) {
            words.extend(
                list(&schema["enum"])
                    .iter()
                    .chain(schema.get("const"))
                    .filter(|word| !word.is_null())
                    .cloned(),
            );
            words.extend(
                has_type(schema, "boolean")
                    .then_some([true, false].map(Value::from))
                    .into_iter()
                    .flatten(),
            );
        }
        words
    }

    pub(crate) fn description(&self) -> Option<&'s str> {
        self.unfolded(&|schema| tag(schema).is_none())
            .into_iter()
            .find_map(|schema| schema["description"].as_str())
    }

    /// The tag and the required members of one form, as the lines of a snippet. `stops` counts its
    /// tab stops.
    pub(crate) fn snippet(&self, form: &str, stops: &mut usize) -> Vec<String> {
        let schemas = self.unfolded(&|schema| has_form(schema, &|_, word| word == form));
        let required = self.keys_in(&schemas).into_iter().filter(|key| key.is_required);
        let member = |key: Key| match key.name {
            name if TAGS.contains(&name) => format!("\"{name}\": {}", quoted(form)),
            "id" if *stops == 1 => "\"id\": \"$1\"".to_owned(),
            name => format!("\"{name}\": {}", key.guide.blank(stops)),
        };
        required.map(member).collect()
    }

    /// An empty value with one tab stop.
    pub(crate) fn blank(&self, stops: &mut usize) -> String {
        *stops += 1;
        let schemas = self.unfolded(&|schema| tag(schema).is_none());
        let is = |name| schemas.iter().any(|schema| has_type(schema, name));
        match self.tag_key() {
            _ if is("string") => format!("\"${stops}\""),
            Some(key) => format!("{{ \"{key}\": \"${stops}\" }}"),
            None if is("array") => format!("[${stops}]"),
            None if is("object") => format!("{{${stops}}}"),
            None => format!("${stops}"),
        }
    }
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || list(&schema["type"]).iter().any(|one| one == name)
}

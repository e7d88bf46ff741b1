//! What a JSON Schema allows at a place. Keys, words and their documentation all come from the
//! generated schemas.

use std::sync::LazyLock;

use axiom_json_schema::{
    Tag, has_form, is_required, listed_values, properties, tag, types, unfold,
};
use axiom_schema::FileId;
use axiom_syntax::tree::{Step, Syntax, Tree, quoted};
use serde_json::Value;

static GRAPH_SCHEMA: LazyLock<Value> = LazyLock::new(axiom_schema::graph_schema);
static NODES_SCHEMA: LazyLock<Value> = LazyLock::new(axiom_schema::nodes_schema);
static POLICIES_SCHEMA: LazyLock<Value> = LazyLock::new(axiom_schema::policies_schema);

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

impl<'s> Guide<'s> {
    pub(crate) fn new(root: &'s Value) -> Self {
        Self { root, schemas: vec![root] }
    }

    /// The guide to the whole of a file of an application.
    pub(crate) fn of_file(file: FileId) -> Self {
        Self::new(match file {
            FileId::Document(_) => &GRAPH_SCHEMA,
            FileId::Nodes(_) => &NODES_SCHEMA,
            FileId::Policies(_) => &POLICIES_SCHEMA,
        })
    }

    /// The guide to `nodes`, which is the same in a document and in an included file.
    pub(crate) fn nodes() -> Self {
        Self { root: &GRAPH_SCHEMA, schemas: vec![&GRAPH_SCHEMA["properties"]["nodes"]] }
    }

    /// These schemas and those that they refer to or choose from, outermost first.
    fn unfolded(&self, is_chosen: &dyn Fn(&Value) -> bool) -> Vec<&'s Value> {
        unfold(&self.schemas, &self.root["$defs"], is_chosen)
    }

    /// The schemas that apply to `object`, which leaves out the forms whose tag it does not have.
    fn fitting(&self, tree: &Tree, object: &Syntax) -> Vec<&'s Value> {
        let has_tag = |tag: Tag| tree.string_at(object, tag.key).is_some_and(|it| it == tag.word);
        self.unfolded(&|schema| has_form(schema, &has_tag))
    }

    fn with(&self, schemas: Vec<&'s Value>) -> Self {
        Self { root: self.root, schemas }
    }

    /// The guide to the value that `trail` leads to from here.
    pub(crate) fn along(self, tree: &Tree, trail: &[Step]) -> Self {
        let mut guide = self;
        for step in trail {
            let key = tree.key(step);
            let inner = |schema: &'s Value| match &key {
                Some(key) => {
                    schema["properties"].get(&**key).or(schema.get("additionalProperties"))
                }
                None => schema.get("items"),
            };
            let outer = guide.fitting(tree, step.container).into_iter();
            guide.schemas = outer.filter_map(inner).filter(|schema| schema.is_object()).collect();
        }
        guide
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
        for (name, property) in schemas.iter().copied().flat_map(properties) {
            if keys.iter().all(|key| key.name != name) {
                let is_required = schemas.iter().any(|schema| is_required(schema, name));
                keys.push(Key { name, is_required, guide: self.with(vec![property]) });
            }
        }
        keys
    }

    pub(crate) fn tag_key(&self) -> Option<&'static str> {
        self.unfolded(&|_| true).into_iter().find_map(tag).map(|tag| tag.key)
    }

    /// Whether `step` is the member that tells the forms of this object apart.
    pub(crate) fn is_tag(&self, tree: &Tree, step: &Step) -> bool {
        self.tag_key().is_some_and(|tag| tree.key(step).is_some_and(|key| key == tag))
    }

    /// Each value of the tag, with its documentation.
    pub(crate) fn forms(&self) -> Vec<(&'s str, Option<&'s str>)> {
        let form = |schema: &'s Value| Some((tag(schema)?.word, schema["description"].as_str()));
        self.unfolded(&|_| true).into_iter().filter_map(form).collect()
    }

    /// The scalars that are listed for this value.
    pub(crate) fn words(&self) -> Vec<Value> {
        let mut words = Vec::new();
        for schema in self.unfolded(&|_| true) {
            words.extend(listed_values(schema).filter(|word| !word.is_null()).cloned());
            if types(schema).contains(&"boolean") {
                words.extend([Value::Bool(true), Value::Bool(false)]);
            }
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
        let schemas = self.unfolded(&|schema| has_form(schema, &|tag| tag.word == form));
        let is_tag = |name| schemas.iter().copied().filter_map(tag).any(|tag| tag.key == name);
        let required = self.keys_in(&schemas).into_iter().filter(|key| key.is_required);
        let member = |key: Key<'s>| match key.name {
            name if is_tag(name) => format!("\"{name}\": {}", quoted(form)),
            "id" if *stops == 1 => "\"id\": \"$1\"".to_owned(),
            name => format!("\"{name}\": {}", key.guide.blank(stops)),
        };
        required.map(member).collect()
    }

    /// An empty value with one tab stop.
    pub(crate) fn blank(&self, stops: &mut usize) -> String {
        *stops += 1;
        let schemas = self.unfolded(&|schema| tag(schema).is_none());
        let is = |name| schemas.iter().any(|schema| types(schema).contains(&name));
        match self.tag_key() {
            _ if is("string") => format!("\"${stops}\""),
            Some(key) => format!("{{ \"{key}\": \"${stops}\" }}"),
            None if is("array") => format!("[${stops}]"),
            None if is("object") => format!("{{${stops}}}"),
            None => format!("${stops}"),
        }
    }
}

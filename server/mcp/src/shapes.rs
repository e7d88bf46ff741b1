//! A JSON Schema as something like a TypeScript type, which says the same in a third of the bytes.

use axiom_json_schema::{
    choices, description, is_closed, is_required, properties, referenced, types, words,
};
use indexmap::IndexSet;
use serde_json::Value;

/// Large and needed everywhere, so a page only names them, with the topic that has them.
const ELSEWHERE: [(&str, &str); 7] = [
    ("Expression", "compact"),
    ("Location", "compact"),
    ("Type", "compact"),
    ("Node", "kinds"),
    ("Operation", "operations"),
    ("Presentation", "Presentation"),
    ("Theme", "Theme"),
];

/// Writes types, and remembers the names that they use.
pub(super) struct Shapes<'a> {
    definitions: &'a Value,
    named: IndexSet<&'a str>,
}

impl<'a> Shapes<'a> {
    pub(super) fn new(definitions: &'a Value) -> Self {
        Self { definitions, named: IndexSet::new() }
    }

    /// The definition of each name that was used, and of those that they use.
    pub(super) fn glossary(mut self) -> String {
        let (mut glossary, mut done) = (String::new(), 0);
        while let Some(&name) = self.named.get_index(done) {
            glossary += &match ELSEWHERE.iter().find(|it| it.0 == name) {
                Some((_, topic)) => format!("// {name}: see the topic `{topic}`\n"),
                None => format!("{name} = {}\n", self.shape(&self.definitions[name], 0)),
            };
            done += 1;
        }
        glossary
    }

    pub(super) fn shape(&mut self, schema: &'a Value, depth: usize) -> String {
        let mut parts = Vec::new();
        if properties(schema).next().is_some() {
            parts.push(self.members(schema, depth));
        }
        if let Some(name) = referenced(schema) {
            self.named.insert(name);
            parts.push(name.to_owned());
        }
        if let Some(choices) = choices(schema) {
            parts.push(self.union(choices, depth));
        }
        parts.extend(
            schema["allOf"].as_array().into_iter().flatten().map(|part| self.shape(part, depth)),
        );
        if parts.is_empty() { self.leaf(schema, depth) } else { parts.join(" & ") }
    }

    fn members(&mut self, schema: &'a Value, depth: usize) -> String {
        let members = properties(schema).map(|(name, member)| {
            let mark = if is_required(schema, name) { "" } else { "?" };
            (format!("{name}{mark}: {}", self.shape(member, depth + 1)), comment(member))
        });
        let members: Vec<_> = members.collect();
        if members.iter().all(|(member, comment)| comment.is_empty() && !member.contains('\n')) {
            return format!(
                "{{{}}}",
                members.into_iter().map(|it| it.0).collect::<Vec<_>>().join(", ")
            );
        }
        let indent = "  ".repeat(depth);
        let lines: String = members
            .iter()
            .map(|(member, comment)| format!("{indent}  {member}{comment}\n"))
            .collect();
        format!("{{\n{lines}{indent}}}")
    }

    fn union(&mut self, choices: &'a [Value], depth: usize) -> String {
        let choices: Vec<_> = choices.iter().filter(|choice| choice["type"] != "null").collect();
        if choices.iter().all(|choice| comment(choice).is_empty()) {
            return choices
                .into_iter()
                .map(|choice| self.shape(choice, depth))
                .collect::<Vec<_>>()
                .join(" | ");
        }
        let indent = "  ".repeat(depth + 1);
        let lines = choices
            .into_iter()
            .map(|it| format!("\n{indent}| {}{}", self.shape(it, depth + 1), comment(it)));
        lines.collect()
    }

    fn leaf(&mut self, schema: &'a Value, depth: usize) -> String {
        if let Some(values) = schema["enum"].as_array() {
            return values.iter().map(Value::to_string).collect::<Vec<_>>().join(" | ");
        }
        if let Some(words) = words(schema) {
            return format!("\"{}\"", words.concat());
        }
        let mut names = types(schema);
        if names.len() > 1 {
            names.retain(|name| *name != "null");
        }
        match names[..] {
            [] => "any".to_owned(),
            ["array"] => format!("[{}]", self.shape(&schema["items"], depth)),
            ["object"] if is_closed(schema) => "{}".to_owned(),
            ["object"] if schema["additionalProperties"].is_object() => {
                format!("{{[key]: {}}}", self.shape(&schema["additionalProperties"], depth))
            }
            _ => names.join(" | "),
        }
    }
}

fn comment(schema: &Value) -> String {
    if schema["description"].is_string() {
        format!(" // {}", description(schema))
    } else {
        String::new()
    }
}

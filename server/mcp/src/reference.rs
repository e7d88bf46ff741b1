//! The manual that a model reads a page at a time. All but the guides is made from the tables and
//! the schemas.

use std::sync::LazyLock;

use axiom_agent_api::Rule;
use axiom_json_schema::{choices, description, is_required, properties, referenced, words};
use axiom_schema::{json, nearest};
use axiom_session::CallError;
use axiom_session::wording::quoted;
use serde_json::Value;

use super::catalog::{Catalog, Entry};
use super::shapes::Shapes;
use super::tools::Tool;

/// In a guide, a block that is fenced as `json TOOL` is a call. The tests make each one.
const TUTORIAL: &str = include_str!("../guides/tutorial.md");
const EDITING: &str = include_str!("../guides/editing.md");
const TABLES: &str = include_str!("../guides/tables.md");
const MIGRATIONS: &str = include_str!("../guides/migrations.md");
const WORKFLOWS: &str = include_str!("../guides/workflows.md");
const FUNCTIONS: &str = include_str!("../guides/functions.md");

/// The types other than nodes whose forms have a `kind`, with what to call one of those forms.
const TAGGED_PARTS: [(&str, &str); 2] =
    [("ActionOperation", "One of an action's `operations`."), ("Location", "A location.")];

static GRAPH_SCHEMA: LazyLock<Value> = LazyLock::new(axiom_schema::graph_schema);
static POLICIES_SCHEMA: LazyLock<Value> = LazyLock::new(axiom_schema::policies_schema);

pub(super) struct Topic {
    pub name: &'static str,
    pub about: &'static str,
    page: fn(&Catalog) -> String,
}

pub(super) const TOPICS: [Topic; 15] = [
    Topic {
        name: "tutorial",
        about: "Build an application, try it, and save a test.",
        page: |_| TUTORIAL.into(),
    },
    Topic {
        name: "editing",
        about: "Find your way in an application, and change it.",
        page: |_| EDITING.into(),
    },
    Topic {
        name: "tables",
        about: "Tables, read policies, queries, joins, totals and live queries.",
        page: |_| TABLES.into(),
    },
    Topic {
        name: "table-rules",
        about: "The exact rules of queries and their policies, and what a page costs.",
        page: |_| include_str!("../../../docs/reference/tables.md").into(),
    },
    Topic {
        name: "migrations",
        about: "Change an application that has stored data.",
        page: |_| MIGRATIONS.into(),
    },
    Topic {
        name: "workflows",
        about: "Work that waits for time or for events, and schedules.",
        page: |_| WORKFLOWS.into(),
    },
    Topic { name: "functions", about: "Every built-in function.", page: |_| FUNCTIONS.into() },
    Topic {
        name: "compact",
        about: "The syntax of expressions, locations and types.",
        page: |_| include_str!("../../../docs/reference/compact.md").into(),
    },
    Topic {
        name: "kinds",
        about: "Every kind of node.",
        page: |_| lines(kinds().map(|kind| (kind_name(kind).to_owned(), description(kind)))),
    },
    Topic {
        name: "queries",
        about: "Every question that the tool `query` can ask about the graph.",
        page: |catalog| {
            entries(catalog.methods.iter().filter(|method| Tool::of(&method.name) == Tool::Query))
        },
    },
    Topic {
        name: "operations",
        about: "Every operation of `change`.",
        page: |it| entries(it.operations.iter()),
    },
    Topic {
        name: "methods",
        about: "The methods of `inspect`, `write` and `authority`.",
        page: methods,
    },
    Topic {
        name: "scenarios",
        about: "Test files, and scripting the outside world for an authority.",
        page: |_| include_str!("../../../docs/reference/scenarios.md").into(),
    },
    Topic {
        name: "policies",
        about: "HTTP calls, caches, batches, uploads, streams and telemetry. For access, see `tables`.",
        page: policies,
    },
    Topic {
        name: "findings",
        about: "Every error, warning and lint.",
        page: |_| lines(Rule::all().map(|rule| (rule.code().to_owned(), rule.summary()))),
    },
];

pub(super) fn page(topic: &str, catalog: &Catalog) -> Result<String, CallError> {
    let (topic, definitions) = (topic.trim(), &GRAPH_SCHEMA["$defs"]);
    if topic.is_empty() {
        return Ok(lines(
            TOPICS.iter().map(|topic| (topic.name.to_owned(), topic.about.to_owned())),
        ));
    }
    // `event` is a kind of node and a method, and a reader may mean either.
    let pages = [
        TOPICS.iter().find(|it| it.name == topic).map(|topic| (topic.page)(catalog)),
        kinds().find(|kind| kind_name(kind) == topic).map(kind_page),
        part_page(topic),
        function_page(topic),
        catalog
            .operations
            .iter()
            .find(|it| it.name == topic)
            .map(|operation| entry_page(operation, catalog)),
        catalog.method_called(topic).map(|method| entry_page(method, catalog)),
        definitions.get(topic).map(|schema| type_page(topic, schema)),
        Rule::find(topic).map(|rule| rule.page().to_owned()),
        // These refuse a commit, and are no findings about a graph.
        matches!(topic, "MIGRATION_REQUIRED" | "MIGRATION_INCOMPLETE").then(|| MIGRATIONS.into()),
    ];
    let page = pages.into_iter().flatten().reduce(|page, other| format!("{page}\n{other}"));
    page.or_else(|| key_page(topic)).ok_or_else(|| {
        let kind_names: Vec<&str> = kinds().map(kind_name).collect();
        let names = (TOPICS.iter().map(|topic| topic.name))
            .chain(kind_names)
            .chain(parts().map(|(part, _)| kind_name(part)).collect::<Vec<&str>>())
            .chain(words(&definitions["Function"]).unwrap_or_default())
            .chain(
                catalog
                    .operations
                    .iter()
                    .chain(&catalog.methods)
                    .flat_map(|it| [it.last_word(), &it.name]),
            )
            .chain(Rule::all().map(|rule| rule.code()));
        let topics = TOPICS.map(|topic| topic.name).join("`, `");
        CallError::refused("UNKNOWN_TOPIC", format!("unknown topic {}", quoted(topic)))
            .suggesting(nearest(topic, names))
            .with("next", format!("Read one of `{topics}`, or a name that they list."))
    })
}

fn lines(rows: impl Iterator<Item = (String, String)>) -> String {
    rows.map(|(name, about)| format!("- `{name}`: {about}\n")).collect()
}

fn entries<'a>(entries: impl Iterator<Item = &'a Entry>) -> String {
    lines(entries.map(|entry| (entry.signature(), entry.about.clone())))
}

fn methods(catalog: &Catalog) -> String {
    let section = |tool: Tool| {
        let methods = catalog.methods.iter().filter(|method| Tool::of(&method.name) == tool);
        format!("## {}\n\n{}", tool.name(), entries(methods))
    };
    [Tool::Inspect, Tool::Write, Tool::Authority].map(section).join("\n")
}

fn policies(_: &Catalog) -> String {
    let mut shapes = Shapes::new(&POLICIES_SCHEMA["$defs"]);
    let types = format!("{}\n{}", shapes.shape(&POLICIES_SCHEMA, 0), shapes.glossary());
    format!(
        "{}\n## Keys\n\n```ts\n{types}```\n",
        include_str!("../../../docs/reference/policies.md")
    )
}

fn entry_page(entry: &Entry, catalog: &Catalog) -> String {
    let mut shapes = Shapes::new(&catalog.definitions);
    let (name, params) = (entry.name.as_str(), shapes.shape(&entry.params, 0));
    let (usage, types, example) = match &entry.result {
        Some(result) => {
            let tool = Tool::of(name);
            let is_call = |(called, arguments): &(&str, Value)| {
                let method =
                    arguments["method"].as_str().and_then(|method| catalog.method_called(method));
                *called == tool.name() && method.is_none_or(|method| method.name == name)
            };
            let types = format!("params = {params}\nresult = {}\n", shapes.shape(result, 0));
            (
                format!("The tool `{}` calls it.", tool.name()),
                types,
                examples().filter(is_call).map(|it| it.1).min_by_key(length),
            )
        }
        None => (
            "An operation of `change`.".to_owned(),
            params + "\n",
            operation_examples().find(|it| it["op"] == name),
        ),
    };
    document(name, &format!("{} {usage}", entry.about), &(types + &shapes.glossary()), example)
}

/// The schema of each kind of node.
fn kinds() -> impl Iterator<Item = &'static Value> {
    let of = |name: &str| choices(&GRAPH_SCHEMA["$defs"][name]).unwrap_or_default().iter();
    of("Node").filter(|kind| referenced(kind) != Some("Ui")).chain(of("Ui"))
}

fn kind_name(kind: &Value) -> &str {
    kind["properties"]["kind"]["const"].as_str().unwrap_or_default()
}

fn kind_page(kind: &'static Value) -> String {
    let (name, definitions) = (kind_name(kind), &GRAPH_SCHEMA["$defs"]);
    let is_ui = choices(&definitions["Ui"]).unwrap_or_default().contains(kind);
    let common = if is_ui {
        "`name`, `metadata`, `visibleWhen` and `presentation`"
    } else {
        "`name` and `metadata`"
    };
    let about =
        format!("{} A kind of node: it has an `id`, and may have {common}.", description(kind));
    let mut shapes = Shapes::new(definitions);
    let types = format!("{}\n{}", shapes.shape(kind, 0), shapes.glossary());
    document(name, &about, &types, operation_examples().find(|it| it["node"]["kind"] == name))
}

/// The schema of each operation of an action and each location, with what to call it.
fn parts() -> impl Iterator<Item = (&'static Value, &'static str)> {
    TAGGED_PARTS.into_iter().flat_map(|(name, about)| {
        let forms = choices(&GRAPH_SCHEMA["$defs"][name]).unwrap_or_default();
        forms.iter().map(move |form| (form, about))
    })
}

fn part_page(name: &str) -> Option<String> {
    let (part, about) = parts().find(|(part, _)| kind_name(part) == name)?;
    let mut shapes = Shapes::new(&GRAPH_SCHEMA["$defs"]);
    let types = format!("{}\n{}", shapes.shape(part, 0), shapes.glossary());
    let example = operation_examples().find_map(|operation| part_within(&operation, name).cloned());
    Some(document(name, &format!("{} {about}", description(part)), &types, example))
}

/// The first object of this `kind` that is not a node.
fn part_within<'a>(value: &'a Value, kind: &str) -> Option<&'a Value> {
    match value {
        Value::Object(_) if value["kind"] == kind && value["id"].is_null() => Some(value),
        Value::Object(members) => members.values().find_map(|it| part_within(it, kind)),
        Value::Array(items) => items.iter().find_map(|it| part_within(it, kind)),
        _ => None,
    }
}

/// Takes either spelling of a function's name.
fn function_page(name: &str) -> Option<String> {
    let letters = |text: &str| text.replace(['-', '_'], "").to_lowercase();
    let call = format!("`{}(", letters(name));
    let line =
        FUNCTIONS.lines().find(|line| line.starts_with("- ") && letters(line).contains(&call))?;
    Some(format!("# {name}\n\nA function; the topic `functions` has them all.\n\n{line}\n"))
}

/// Says which kinds of node, or whose fields, have this key.
fn key_page(key: &str) -> Option<String> {
    let definitions = &GRAPH_SCHEMA["$defs"];
    let owners =
        kinds().map(|kind| (kind_name(kind), kind)).chain([("Field", &definitions["Field"])]);
    let mut rows = Vec::new();
    for (owner, schema) in owners {
        let own = referenced(schema).map(|name| &definitions[name]);
        for form in [schema].into_iter().chain(own) {
            let Some((_, member)) = properties(form).find(|(name, _)| *name == key) else {
                continue;
            };
            let mark = if is_required(form, key) { "" } else { "?" };
            let shape = Shapes::new(definitions).shape(member, 0);
            rows.push((
                owner.to_owned(),
                format!("`{key}{mark}: {shape}` {}", description(member)),
            ));
        }
    }
    let has_owners = !rows.is_empty();
    has_owners.then(|| {
        format!("# {key}\n\nA key. Each of these is a topic:\n\n{}", lines(rows.into_iter()))
    })
}

fn type_page(name: &str, schema: &'static Value) -> String {
    let mut shapes = Shapes::new(&GRAPH_SCHEMA["$defs"]);
    let types = format!("{name} = {}\n{}", shapes.shape(schema, 0), shapes.glossary());
    document(name, &description(schema), &types, None)
}

fn document(name: &str, about: &str, types: &str, example: Option<Value>) -> String {
    let example = example
        .map(|example| format!("\nExample:\n\n```json\n{example}\n```\n"))
        .unwrap_or_default();
    format!("# {name}\n\n{about}\n\n```ts\n{types}```\n{example}")
}

/// The calls in the guides: each tool's name, and its arguments.
fn examples() -> impl Iterator<Item = (&'static str, Value)> {
    [TUTORIAL, EDITING, TABLES, MIGRATIONS, WORKFLOWS]
        .into_iter()
        .flat_map(|guide| guide.split("```"))
        .filter_map(|block| {
            let (tool, arguments) = block.strip_prefix("json ")?.split_once('\n')?;
            Some((tool, json::parse(arguments).ok()?))
        })
}

fn operation_examples() -> impl Iterator<Item = Value> {
    examples()
        .flat_map(|(_, arguments)| arguments["operations"].as_array().cloned().unwrap_or_default())
}

fn length(example: &Value) -> usize {
    example.to_string().len()
}

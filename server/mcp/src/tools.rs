//! The tools, and which of them reaches which method.

use std::path::PathBuf;

use axiom_json_schema::{choices, description, properties, referenced, required, types, words};
use axiom_session::methods::writes;
use rmcp::model::{self, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::catalog::{Catalog, Entry};
use super::pages::PageSize;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tool {
    Reference,
    OpenGraph,
    Query,
    Inspect,
    Change,
    Write,
    Authority,
    SaveScenario,
    RunScenarios,
    NextPage,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reference {
    /// The list of topics if left out.
    pub topic: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct SaveScenario {
    pub authority_id: String,
    /// It ends in `.axiom-test.json`.
    pub path: PathBuf,
    /// Replaces the file if it exists.
    pub overwrite: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunScenarios {
    /// A scenario, or a folder of them; the server's folder if left out.
    pub path: Option<PathBuf>,
    /// Rewrites the expectations that fail to what happens now, and lists them for you to review.
    pub update: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NextPage {
    /// The `nextPage` of an answer.
    pub page: String,
}

impl Tool {
    pub(super) const ALL: [Self; 10] = [
        Self::Reference,
        Self::OpenGraph,
        Self::Query,
        Self::Inspect,
        Self::Change,
        Self::Write,
        Self::Authority,
        Self::SaveScenario,
        Self::RunScenarios,
        Self::NextPage,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Reference => "reference",
            Self::OpenGraph => "open_graph",
            Self::Query => "query",
            Self::Inspect => "inspect",
            Self::Change => "change",
            Self::Write => "write",
            Self::Authority => "authority",
            Self::SaveScenario => "save_scenario",
            Self::RunScenarios => "run_scenarios",
            Self::NextPage => "next_page",
        }
    }

    fn about(self) -> &'static str {
        match self {
            Self::Reference => {
                "The manual, with working examples. Topics: `tutorial` (build and test an \
                 application), `editing` (change one), `tables` (queries and who may read which rows), \
                 `migrations` (change one that has data), `workflows` (waiting and schedules), \
                 `compact` (the syntax of expressions), `functions`, `policies`, `kinds`, or the \
                 name of any kind of node, key, function, query, operation, method or finding \
                 code."
            }
            Self::OpenGraph => {
                "Opens an application graph for the other tools, and drops the transactions and \
                 authorities of the previous one. Paths are relative to the server's folder and \
                 stay inside it."
            }
            Self::Query => {
                "Asks the open graph a question. Start with getOverview, findNodes, getNode and \
                 findReferences. Lists give summaries and single nodes compact text; `detail` \
                 (id, summary, compact, full) in `params` changes that, and `transactionId` asks \
                 a staged graph. To read an application's rows, use `authority`."
            }
            Self::Inspect => {
                "Validates or compiles the graph, lists what changed and the risks to access and \
                 data (graph/diff), reads the history, or stages a transaction in memory to try \
                 it before a commit. Changes no file."
            }
            Self::Change => {
                "Changes the open graph: applies all operations or none, validates the result, \
                 and saves it. Put everything that belongs together in one call. Prefer patchNode \
                 to resending a node. renameId, addField, addParameter and removeNode with \
                 cascade also mend the places that they affect. If a server has stored data, add \
                 `migrate: true`. Write expressions, locations and \
                 types as {\"$expr\": \"count(state_orders) > 0\"}, {\"$loc\": \
                 \"state_orders[field_id = param_id].field_status\"} and {\"$type\": \
                 \"entity_order[]\"}."
            }
            Self::Write => {
                "Creates or saves a graph file, commits a staged transaction, or reverts an \
                 earlier change."
            }
            Self::Authority => {
                "Runs the application in memory against test adapters; nothing real is touched. \
                 `start` gives the `authorityId` that all other methods take in `params`; start \
                 with `requiresPrincipal: true` to treat anonymous callers as a real server does. \
                 An authority keeps the graph that it started with, so after a change start \
                 another, or `migrate` this one."
            }
            Self::SaveScenario => {
                "Writes an authority's calls so far, with their outcomes as expectations, to a \
                 scenario file that `axiom test` runs."
            }
            Self::RunScenarios => {
                "Runs scenario files, *.axiom-test.json, against the graph files that they name."
            }
            Self::NextPage => "Continues an answer that was too long for one page.",
        }
    }

    /// The tool that offers a method.
    pub(super) fn of(method: &str) -> Self {
        let dedicated = Self::ALL.into_iter().find(|tool| tool.sole_method() == Some(method));
        dedicated.unwrap_or(match method.split_once('/') {
            _ if writes(method) => Self::Write,
            Some(("query", _)) => Self::Query,
            Some(("authority", _)) => Self::Authority,
            _ => Self::Inspect,
        })
    }

    /// The method whose parameters are this tool's arguments.
    pub(super) fn sole_method(self) -> Option<&'static str> {
        match self {
            Self::OpenGraph => Some("graph/open"),
            Self::Change => Some("transaction/run"),
            _ => None,
        }
    }

    pub(super) fn writes(self) -> bool {
        matches!(self, Self::Write | Self::SaveScenario) || self.sole_method().is_some_and(writes)
    }

    pub(super) fn listing(self, catalog: &Catalog) -> model::Tool {
        let annotations = ToolAnnotations::new()
            .read_only(!self.writes())
            .destructive(self.writes())
            .open_world(false);
        model::Tool::new(self.name(), self.about(), self.input_schema(catalog))
            .annotate(annotations)
    }

    fn input_schema(self, catalog: &Catalog) -> Map<String, Value> {
        let schema = match (self, self.sole_method().and_then(|name| catalog.method(name))) {
            (_, Some(method)) => method.params.clone(),
            (Self::Reference, _) => schemars::schema_for!(Reference).into(),
            (Self::SaveScenario, _) => schemars::schema_for!(SaveScenario).into(),
            (Self::RunScenarios, _) => schemars::schema_for!(RunScenarios).into(),
            (Self::NextPage, _) => schemars::schema_for!(NextPage).into(),
            _ => {
                let methods =
                    catalog.methods.iter().filter(|method| Self::of(&method.name) == self);
                let names = format!("The name of one of: {}", signatures(methods));
                let params = "The method's parameters, by name.";
                json!({"required": ["method"], "properties": {
                    "method": {"type": "string", "description": names},
                    "params": {"type": "object", "description": params},
                }})
            }
        };
        let mut members: Map<_, _> =
            properties(&schema).map(|(name, it)| (name.clone(), plain(it, catalog))).collect();
        if !matches!(self, Self::NextPage | Self::SaveScenario | Self::OpenGraph) {
            let about = "A longer answer comes in pages. From 10000, the default, to 1000000.";
            members.insert(
                PageSize::ARGUMENT.to_owned(),
                json!({"type": "integer", "description": about}),
            );
        }
        Map::from_iter([
            ("type".to_owned(), "object".into()),
            ("properties".to_owned(), members.into()),
            ("required".to_owned(), required(&schema).collect()),
        ])
    }
}

fn signatures<'a>(entries: impl Iterator<Item = &'a Entry>) -> String {
    entries.map(Entry::signature).collect::<Vec<_>>().join(" ")
}

/// A parameter's schema in the subset that every model's API takes: one type, no references and no
/// unions.
fn plain(schema: &Value, catalog: &Catalog) -> Value {
    let mut plain = match (referenced(schema), words(schema), choices(schema)) {
        (Some("Operation"), ..) => json!({
            "type": "object",
            "description": format!(
                "{{\"op\": NAME, …parameters}}: {}",
                signatures(catalog.operations.iter())
            ),
            "properties": {"op": {"type": "string"}},
            "required": ["op"],
            "additionalProperties": true,
        }),
        (Some(name), ..) => plain(&catalog.definitions[name], catalog),
        (_, Some(words), _) => json!({"type": "string", "enum": words}),
        (.., Some([first, ..])) => plain(first, catalog),
        _ => match types(schema).first().copied().unwrap_or("object") {
            "array" => json!({"type": "array", "items": plain(&schema["items"], catalog)}),
            "object" => json!({"type": "object", "additionalProperties": true}),
            name => json!({"type": name}),
        },
    };
    if schema["description"].is_string() {
        plain["description"] = description(schema).into();
    }
    plain
}

//! A first look at a graph, in a fixed number of bytes.

use axiom_schema::graph::{Entity, Field, InvocationSource, NodeKind, State};
use axiom_schema::shape::decode_value;
use axiom_schema::{FieldId, Id};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::QueryContext;
use crate::index::List;

const MOST_BYTES: usize = 7_900;
/// For the keys, brackets and counts that are written whatever else fits.
const FRAME_BYTES: usize = 900;
/// No list can show more than this, so no more are looked at.
const MOST_CANDIDATES: usize = 500;
/// Likewise, for each list of the surface that is written only if it has members.
const SECTION_BYTES: usize = 70;
const LABEL_BYTES: usize = 200;

/// A first look at a graph. Long names and types are cut short.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Overview {
    #[serde(flatten)]
    counts: OverviewCounts,
    entities: Vec<EntityOutline>,
    /// The ids through which the outside world meets the application, under
    /// `clientInvocableActions`, `observableStates`, `subscriptions`, `events`, `triggers`,
    /// `integrationOperations`, `storages` and `routes`, and under `tables`, `queries` and
    /// `workflows` if there are any.
    surface: IndexMap<&'static str, Vec<Id>>,
    /// How many items did not fit, under `entities`, `fields` or a key of `surface`.
    omitted: Counts,
}

type Counts = IndexMap<&'static str, usize>;

/// The part of an overview that is always whole.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct OverviewCounts {
    id: String,
    name: String,
    /// The version of the stored data's schema, if it is above 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    schema_version: Option<u32>,
    node_count: usize,
    /// How many nodes there are of each kind that has any.
    kinds: Counts,
    findings: FindingCounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    principal_entity_id: Option<String>,
    /// How many declarations the policies have under each key.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    policies: Counts,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct FindingCounts {
    errors: usize,
    warnings: usize,
    lints: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct EntityOutline {
    id: Id,
    /// The type of each field, followed by `identity`, `required` and `unique` where they apply.
    fields: IndexMap<FieldId, String>,
}

/// The most that a character takes in JSON, however the writer escapes it.
fn width(character: char) -> usize {
    match character {
        '"' | '\\' => 2,
        ' '..='~' => 1,
        _ => 6 * character.len_utf16(),
    }
}

/// Names and types are cut short. Ids never are, since half an id is of no use.
fn label(text: &str) -> String {
    let mut taken = 0;
    for (end, character) in text.char_indices() {
        taken += width(character);
        if taken > LABEL_BYTES {
            return format!("{}…", &text[..end]);
        }
    }
    text.to_owned()
}

/// The most that a value takes on lines of its own, indented to `depth`, so that the limit holds
/// for a printed answer.
fn bytes(value: &Value, depth: usize) -> usize {
    let text = |text: &str| 2 + text.chars().take(MOST_BYTES).map(width).sum::<usize>();
    let line = 2 * depth + 2;
    line + match value {
        Value::String(string) => text(string),
        Value::Object(members) => {
            line + members
                .iter()
                .map(|(key, member)| text(key) + 2 + bytes(member, depth + 1))
                .sum::<usize>()
        }
        other => other.to_string().len(),
    }
}

/// How many bytes the answer may still grow by.
struct ByteBudget(usize);

impl ByteBudget {
    /// Returns whether that many were left.
    fn take(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.0;
        if fits {
            self.0 -= bytes;
        }
        fits
    }
}

/// One list of the external surface.
struct Section {
    key: &'static str,
    total: usize,
    candidates: Vec<Id>,
    shown: Vec<Id>,
}

impl Section {
    fn new(key: &'static str, mut ids: impl Iterator<Item = Id>) -> Self {
        let candidates: Vec<_> = ids.by_ref().take(MOST_CANDIDATES).collect();
        Self { key, total: candidates.len() + ids.count(), candidates, shown: Vec::new() }
    }
}

fn listed_bytes(id: Id) -> usize {
    bytes(&json!(id), 3)
}

fn described(field: &Field, entity: &Entity) -> String {
    let identity = if entity.identity_field_id == Some(field.id) { ", identity" } else { "" };
    let required = if field.required { ", required" } else { "" };
    let unique = if field.unique { ", unique" } else { "" };
    format!("{}{identity}{required}{unique}", label(&field.value_type.to_string()))
}

impl QueryContext<'_> {
    pub(super) fn overview(&self) -> Overview {
        let counts = self.counts();
        let mut budget = ByteBudget(MOST_BYTES - FRAME_BYTES - bytes(&json!(counts), 0));
        let (mut sections, mut omitted) = (Vec::from(self.surface()), Counts::new());
        for section in self.optional_surface().into_iter().filter(|section| section.total > 0) {
            budget.take(SECTION_BYTES);
            sections.push(section);
        }

        // Up to two fifths are held back, so that the entities cannot crowd out the surface. It
        // also gets whatever they leave.
        let wanted: usize =
            sections.iter().flat_map(|it| &it.candidates).map(|id| listed_bytes(*id)).sum();
        let set_aside = wanted.min(budget.0 * 2 / 5);
        budget.0 -= set_aside;
        let entities = self.entities(&mut budget, &mut omitted);
        budget.0 += set_aside;

        // The lists take turns, so that a long one cannot crowd out the others.
        for turn in 0..MOST_CANDIDATES {
            for section in &mut sections {
                if let Some(&id) = section.candidates.get(turn)
                    && budget.take(listed_bytes(id))
                {
                    section.shown.push(id);
                }
            }
        }
        let mut surface = IndexMap::new();
        for Section { key, total, shown, .. } in sections {
            omitted.insert(key, total - shown.len());
            surface.insert(key, shown);
        }
        omitted.retain(|_, count| *count != 0);
        Overview { counts, entities, surface, omitted }
    }

    fn counts(&self) -> OverviewCounts {
        let graph = self.index.graph();
        let mut policies = Counts::new();
        for (id, _) in graph.declarations() {
            *policies.entry(id.key.as_str()).or_default() += 1;
        }
        OverviewCounts {
            id: label(graph.id()),
            name: label(graph.name()),
            schema_version: Some(self.read.schema_version()).filter(|version| *version > 1),
            node_count: graph.node_count(),
            kinds: self.kind_counts(),
            findings: FindingCounts {
                errors: self.verdict.error_count(None),
                warnings: self.verdict.warning_count(),
                lints: self.verdict.lint_count(),
            },
            principal_entity_id: graph.header().principal_entity_id.map(|id| label(id.as_str())),
            policies,
        }
    }

    fn kind_counts(&self) -> Counts {
        let count = |word: &str| self.index.list(List::Kind(decode_value(&json!(word)).0)).len();
        let mut counts: Counts = NodeKind::WORDS.iter().map(|word| (*word, count(word))).collect();
        let known: usize = counts.values().sum();
        counts.insert("unknown", self.index.graph().node_count() - known);
        counts.retain(|_, count| *count > 0);
        counts
    }

    fn entities(&self, budget: &mut ByteBudget, omitted: &mut Counts) -> Vec<EntityOutline> {
        let (mut shown, mut omitted_fields) = (Vec::new(), 0);
        for node in self.index.nodes_of(NodeKind::Entity).take(MOST_CANDIDATES) {
            let Some(entity) = node.as_entity() else { continue };
            let mut outline = EntityOutline { id: node.key(), fields: IndexMap::new() };
            if !budget.take(bytes(&json!(outline), 2)) {
                continue;
            }
            for field in entity.fields.iter().take(MOST_CANDIDATES) {
                let description = described(field, entity);
                if budget.take(bytes(&json!(field.id), 0) + bytes(&json!(description), 4)) {
                    outline.fields.insert(field.id, description);
                }
            }
            omitted_fields += entity.fields.len() - outline.fields.len();
            shown.push(outline);
        }
        let total = self.index.list(List::Kind(NodeKind::Entity)).len();
        omitted.extend([("entities", total - shown.len()), ("fields", omitted_fields)]);
        shown
    }

    fn optional_surface(&self) -> [Section; 3] {
        let is_table = |id: &Id| self.state(*id).is_some_and(|state| state.table);
        let declared = self.index.list(List::ServerStates).filter(is_table);
        [
            Section::new("tables", declared.chain(self.hidden_tables())),
            Section::new("queries", self.index.list(List::Kind(NodeKind::Query))),
            Section::new("workflows", self.index.list(List::Kind(NodeKind::Workflow))),
        ]
    }

    fn surface(&self) -> [Section; 8] {
        let all = |key, kind| Section::new(key, self.index.list(List::Kind(kind)));
        let is_open = |id: &Id| {
            self.action(*id).is_some_and(|action| action.allows(InvocationSource::Client))
        };
        let is_observable = |id: &Id| self.state(*id).is_some_and(State::is_observable);
        [
            Section::new("clientInvocableActions", self.server_actions().filter(is_open)),
            Section::new(
                "observableStates",
                self.index.list(List::ServerStates).filter(is_observable),
            ),
            all("subscriptions", NodeKind::Subscription),
            all("events", NodeKind::Event),
            all("triggers", NodeKind::Trigger),
            all("integrationOperations", NodeKind::IntegrationOperation),
            all("storages", NodeKind::Storage),
            all("routes", NodeKind::Route),
        ]
    }
}

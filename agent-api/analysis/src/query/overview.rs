//! A first look at a graph, in a fixed number of bytes.

use axiom_schema::Id;
use axiom_schema::graph::{Entity, Field, InvocationSource, NodeKind, State};
use axiom_schema::shape::decode_value;
use serde_json::{Map, Value, json};

use super::Inquiry;
use crate::index::List;

const MOST_BYTES: usize = 7_900;
/// For the keys, brackets and counts that are written whatever else fits.
const FRAME_BYTES: usize = 900;
/// No list can show more than this, so no more are looked at.
const MOST_CANDIDATES: usize = 500;
const LABEL_BYTES: usize = 200;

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
    let end = text.char_indices().find(|(_, character)| {
        taken += width(*character);
        taken > LABEL_BYTES
    });
    end.map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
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

struct Room(usize);

impl Room {
    fn take(&mut self, bytes: usize) -> bool {
        self.0.checked_sub(bytes).map(|left| self.0 = left).is_some()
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
    format!("{}{identity}{required}", label(&field.value_type.to_string()))
}

impl Inquiry<'_> {
    pub(super) fn overview(&self) -> Value {
        let graph = self.index.graph();
        let mut overview = json!({
            "id": label(graph.id()),
            "name": label(graph.name()),
            "nodeCount": graph.node_count(),
            "kinds": self.kind_counts(),
            "findings": {
                "errors": self.verdict.error_count(None),
                "warnings": self.verdict.warning_count(),
                "lints": self.verdict.lint_count(),
            },
        });
        if let Some(principal) = graph.header().principal_entity_id {
            overview["principalEntityId"] = label(principal.as_str()).into();
        }
        for (id, _) in graph.declarations() {
            let count = &mut overview["policies"][id.key.as_str()];
            *count = (count.as_u64().unwrap_or(0) + 1).into();
        }
        let mut room = Room(MOST_BYTES - FRAME_BYTES - bytes(&overview, 0));
        let (mut sections, mut omitted) = (self.surface(), Map::new());

        // The entities cannot crowd out the surface, and it gets what they leave.
        let wanted: usize =
            sections.iter().flat_map(|it| &it.candidates).map(|id| listed_bytes(*id)).sum();
        let set_aside = wanted.min(room.0 * 2 / 5);
        room.0 -= set_aside;
        overview["entities"] = self.entities(&mut room, &mut omitted).into();
        room.0 += set_aside;
        for turn in 0..MOST_CANDIDATES {
            for section in &mut sections {
                section.shown.extend(
                    section.candidates.get(turn).filter(|id| room.take(listed_bytes(**id))),
                );
            }
        }
        overview["surface"] =
            sections.iter().map(|section| (section.key, json!(section.shown))).collect();
        omitted.extend(
            sections.iter().map(|it| (it.key.to_owned(), json!(it.total - it.shown.len()))),
        );
        omitted.retain(|_, count| *count != 0);
        overview["omitted"] = omitted.into();
        overview
    }

    fn kind_counts(&self) -> Map<String, Value> {
        let count = |word: &str| self.index.list(List::Kind(decode_value(&json!(word)).0)).len();
        let mut counts: Vec<_> = NodeKind::WORDS.iter().map(|word| (*word, count(word))).collect();
        let known: usize = counts.iter().map(|(_, count)| count).sum();
        counts.push(("unknown", self.index.graph().node_count() - known));
        counts
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .map(|(word, count)| (word.into(), count.into()))
            .collect()
    }

    fn entities(&self, room: &mut Room, omitted: &mut Map<String, Value>) -> Vec<Value> {
        let (mut shown, mut omitted_fields) = (Vec::new(), 0);
        for node in self.index.nodes_of(NodeKind::Entity).take(MOST_CANDIDATES) {
            let Some(entity) = node.as_entity() else { continue };
            let mut entry = json!({"id": node.key(), "fields": {}});
            if !room.take(bytes(&entry, 2)) {
                continue;
            }
            let mut fields = Map::new();
            for field in entity.fields.iter().take(MOST_CANDIDATES) {
                let description = Value::from(described(field, entity));
                if room.take(bytes(&json!(field.id), 0) + bytes(&description, 4)) {
                    fields.insert(field.id.to_string(), description);
                }
            }
            omitted_fields += entity.fields.len() - fields.len();
            entry["fields"] = fields.into();
            shown.push(entry);
        }
        let total = self.index.list(List::Kind(NodeKind::Entity)).len();
        omitted.extend([
            ("entities".into(), (total - shown.len()).into()),
            ("fields".into(), omitted_fields.into()),
        ]);
        shown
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

//! A committed change, and how its records are written out.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use axiom_schema::{FieldId, Id, with_stack};
use axiom_syntax::graph::{Declaration, Graph, Member, PolicyKey, StoredNode, Style};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::companions::{CompanionEdit, Refactoring};
use super::record::{DeclaredField, PolicyEdit, Record};
use super::step::Step;
use super::{CommitOptions, Draft, ReportForm, WorkspaceError, random_id};

/// One commit.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ChangeSet {
    /// What a revert takes.
    pub id: String,
    /// Milliseconds since 1970.
    pub timestamp: u64,
    /// What changed, in order.
    pub(super) operations: Records,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    #[serde(skip)]
    pub(super) steps: Arc<[Step]>,
    /// What it does to the files beside the graph.
    #[serde(skip)]
    pub companions: Arc<[CompanionEdit]>,
    /// Kept until it is saved, since those files may change meanwhile.
    #[serde(skip)]
    pub(crate) refactoring: Option<Arc<Refactoring>>,
}

impl ChangeSet {
    pub(crate) fn new(draft: &Draft, options: &CommitOptions) -> Self {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let records = draft.records.as_slice().into();
        Self {
            id: random_id("change"),
            timestamp: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64),
            operations: Records {
                records,
                style: draft.graph().style().clone(),
                form: ReportForm::Full,
            },
            reason: given(&options.reason),
            actor: given(&options.actor),
            steps: draft.data_steps().into(),
            companions: Arc::default(),
            refactoring: None,
        }
    }

    /// As [`ReportForm::Delta`], it is written without its nodes.
    pub fn in_form(&self, form: ReportForm) -> Self {
        let mut change = self.clone();
        change.operations.form = form;
        change
    }

    /// `graph` with this change made to it.
    pub(crate) fn redo(&self, graph: &Graph) -> Result<Draft, WorkspaceError> {
        let Records { records, style, .. } = &self.operations;
        Draft::replay(graph, records.iter().cloned(), style)
    }
}

#[derive(Clone)]
pub(super) struct Records {
    pub records: Arc<[Record]>,
    /// That of the document that their text was written for.
    pub style: Style,
    pub form: ReportForm,
}

impl fmt::Debug for Records {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} records", self.records.len())
    }
}

impl Serialize for Records {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        with_stack(|| {
            serializer
                .collect_seq(self.records.iter().map(|record| Written::new(record, self.form)))
        })
    }
}

impl JsonSchema for Records {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "ChangeRecords".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Vec::<Written>::json_schema(generator)
    }
}

/// One step of a change. Beside a delta report it has only its kind and ids.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[schemars(rename = "ChangeRecord")]
enum Written {
    AddNode(WholeNode),
    RemoveNode(WholeNode),
    UpdateNode {
        node_id: Id,
        #[serde(flatten)]
        values: Values,
    },
    AddField(WholeField),
    RemoveField(WholeField),
    RenameId {
        from: Id,
        to: Id,
    },
    AddEdge(WholeEdge),
    RemoveEdge(WholeEdge),
    SetTheme(Values),
    SetProperty {
        key: Id,
        #[serde(flatten)]
        values: Values,
    },
    SetPolicy(WholePolicy),
    RemovePolicy(WholePolicy),
    AddFile {
        file: Id,
    },
    RemoveFile {
        file: Id,
    },
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct WholePolicy {
    key: PolicyKey,
    /// Its `operationId` or `path`.
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Id>,
    #[serde(flatten)]
    values: Values,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct WholeNode {
    node_id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<Value>,
    /// The included file that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<Id>,
    /// The node that followed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    before_id: Option<Id>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct WholeField {
    entity_id: Id,
    field_id: FieldId,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct WholeEdge {
    edge_id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    edge: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Values {
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Value>,
}

impl Written {
    fn new(record: &Record, form: ReportForm) -> Self {
        let is_full = form == ReportForm::Full;
        let json = |node: &StoredNode| is_full.then(|| node.to_value());
        let whole_field = |DeclaredField { entity, id }: &DeclaredField| {
            let declared = |entity: Value| {
                entity["fields"]
                    .as_array()?
                    .iter()
                    .rfind(|field| field["id"] == id.as_str())
                    .cloned()
            };
            WholeField {
                entity_id: entity.key(),
                field_id: *id,
                field: json(entity).and_then(declared),
            }
        };
        match record {
            Record::AddNode { node, place } | Record::RemoveNode { node, place } => {
                let before_id = place.spot.and_then(|(_, next)| next);
                let whole = WholeNode {
                    node_id: node.key(),
                    node: json(node),
                    file: place.file,
                    before_id,
                };
                if matches!(record, Record::AddNode { .. }) {
                    Self::AddNode(whole)
                } else {
                    Self::RemoveNode(whole)
                }
            }
            Record::UpdateNode { before, after } => Self::UpdateNode {
                node_id: after.key(),
                values: Values { before: json(before), after: json(after) },
            },
            Record::AddField(field) => Self::AddField(whole_field(field)),
            Record::RemoveField(field) => Self::RemoveField(whole_field(field)),
            &Record::Rename { from, to } => Self::RenameId { from, to },
            &Record::AddFile(file) => Self::AddFile { file },
            &Record::RemoveFile(file) => Self::RemoveFile { file },
            Record::AddEdge { edge, .. }
            | Record::KeepEdge(edge)
            | Record::RemoveEdge { edge, .. } => {
                let whole =
                    WholeEdge { edge_id: edge.key(), edge: is_full.then(|| edge.to_value()) };
                if matches!(record, Record::RemoveEdge { .. }) {
                    Self::RemoveEdge(whole)
                } else {
                    Self::AddEdge(whole)
                }
            }
            Record::EditPolicy(PolicyEdit { before, after, .. }) => {
                let json = |it: &Option<Arc<Declaration>>| {
                    it.as_ref().filter(|_| is_full).map(|it| it.to_value())
                };
                let id =
                    after.as_ref().or(before.as_ref()).expect("an edit has a declaration").id();
                let values = Values { before: json(before), after: json(after) };
                let whole = WholePolicy {
                    key: id.key,
                    target: id.key.target_key().map(|_| id.target),
                    values,
                };
                if after.is_some() { Self::SetPolicy(whole) } else { Self::RemovePolicy(whole) }
            }
            Record::SetProperty { key, before, after, .. } => {
                let json = |member: &Option<Member>| {
                    member.as_ref().filter(|_| is_full).map(Member::to_value)
                };
                let values = Values { before: json(before), after: json(after) };
                if key.as_str() == "theme" {
                    Self::SetTheme(values)
                } else {
                    Self::SetProperty { key: *key, values }
                }
            }
        }
    }
}

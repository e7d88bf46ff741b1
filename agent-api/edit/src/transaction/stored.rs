//! A commit in a form that outlives its process. It holds the text of what changed, so undoing
//! stays exact.
//!
//! This is a stored format: whoever keeps it must raise their version when a step is added or
//! changed.

use std::sync::Arc;

use axiom_schema::{FieldId, Id, with_stack};
use axiom_syntax::graph::{
    Declaration, Member, Order, PolicyKey, Splice, StoredEdge, StoredNode, Style, is_hollow,
};
use axiom_syntax::include::plain_path;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::change::Records;
use super::companions::CompanionEdit;
use super::record::{DeclaredField, Place, PolicyEdit, Record};
use super::step::StoredStep;
use super::{ChangeSet, ReportForm};

/// A [`ChangeSet`] as plain data.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredChange {
    pub id: String,
    timestamp: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    actor: Option<String>,
    /// The document's line break and one level of its indentation; empty if it is on one line.
    layout: String,
    steps: Vec<Step>,
    /// Each is one `"key": value` with the whitespace around it.
    texts: Vec<String>,
    /// What it meant for data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    data: Vec<StoredStep>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    companions: Vec<CompanionEdit>,
}

/// An index into `texts`.
type Text = usize;

/// A [`Record`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
enum Step {
    AddNode {
        node: Text,
        place: Option<(Order, Option<Id>)>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        file: Option<Id>,
    },
    RemoveNode {
        node: Text,
        place: Option<(Order, Option<Id>)>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        file: Option<Id>,
    },
    UpdateNode {
        before: Text,
        after: Text,
    },
    AddField {
        entity: Text,
        id: FieldId,
    },
    RemoveField {
        entity: Text,
        id: FieldId,
    },
    Rename {
        from: Id,
        to: Id,
    },
    AddEdge {
        edge: Text,
        position: Option<usize>,
    },
    KeepEdge {
        edge: Text,
    },
    RemoveEdge {
        edge: Text,
        position: Option<usize>,
    },
    SetProperty {
        key: Id,
        before: Option<Text>,
        after: Option<Text>,
        position: Option<usize>,
    },
    EditPolicy {
        key: PolicyKey,
        before: Option<String>,
        after: Option<String>,
        position: usize,
        splice: Splice,
    },
    AddFile {
        path: Id,
    },
    RemoveFile {
        path: Id,
    },
}

impl From<&ChangeSet> for StoredChange {
    fn from(change: &ChangeSet) -> Self {
        let mut texts = IndexSet::new();
        let steps =
            change.operations.records.iter().map(|record| Step::new(record, &mut texts)).collect();
        Self {
            id: change.id.clone(),
            timestamp: change.timestamp,
            reason: change.reason.clone(),
            actor: change.actor.clone(),
            layout: change.operations.style.line_start(1),
            steps,
            texts: texts.into_iter().map(str::to_owned).collect(),
            data: change.steps.iter().map(|step| step.stored()).collect(),
            companions: change.companions.to_vec(),
        }
    }
}

impl StoredChange {
    /// `None` if it was damaged.
    pub fn restore(self) -> Option<ChangeSet> {
        let Self { id, timestamp, reason, actor, layout, steps, texts, data, companions } = self;
        with_stack(|| {
            let members = texts.iter().map(|text| Member::parse(text)).collect::<Option<_>>()?;
            let mut texts = Texts { members, nodes: vec![None; texts.len()] };
            let records =
                steps.into_iter().map(|step| step.record(&mut texts)).collect::<Option<_>>()?;
            let operations =
                Records { records, style: Style::of_line(&layout), form: ReportForm::Full };
            let steps = data.into_iter().map(StoredStep::restore).collect();
            let (companions, refactoring) = (companions.into(), None);
            Some(ChangeSet {
                id,
                timestamp,
                operations,
                reason,
                actor,
                steps,
                companions,
                refactoring,
            })
        })
    }
}

struct Texts {
    members: Vec<Member>,
    /// Each text is decoded once. An update that changed nothing is recognised by its two sides
    /// being the same `Arc`.
    nodes: Vec<Option<Arc<StoredNode>>>,
}

impl Texts {
    fn node(&mut self, text: Text) -> Option<Arc<StoredNode>> {
        let node = self.nodes.get_mut(text)?;
        if node.is_none() {
            *node = StoredNode::new(self.members[text].clone()).ok().map(Arc::new);
        }
        node.clone()
    }

    fn edge(&self, text: Text) -> Option<Arc<StoredEdge>> {
        StoredEdge::new(self.members.get(text)?.clone()).ok().map(Arc::new)
    }

    fn property(&self, key: Id, text: Option<Text>) -> Option<Option<Member>> {
        text.map_or(Some(None), |text| {
            self.members.get(text).filter(|member| member.key == key).cloned().map(Some)
        })
    }
}

/// A step has no `file` if the application had no included files. If it had, this is the document.
const DOCUMENT: &str = ".";

fn stored_file(place: &Place) -> Option<Id> {
    (!place.was_only_file).then(|| place.file.unwrap_or(Id::new(DOCUMENT)))
}

impl Step {
    fn new<'a>(record: &'a Record, texts: &mut IndexSet<&'a str>) -> Self {
        let mut text = |member: &'a Member| texts.insert_full(member.text()).0;
        match record {
            Record::AddNode { node, place } => Self::AddNode {
                node: text(node.member()),
                place: place.spot,
                file: stored_file(place),
            },
            Record::RemoveNode { node, place } => Self::RemoveNode {
                node: text(node.member()),
                place: place.spot,
                file: stored_file(place),
            },
            Record::UpdateNode { before, after } => {
                Self::UpdateNode { before: text(before.member()), after: text(after.member()) }
            }
            Record::AddField(field) => {
                Self::AddField { entity: text(field.entity.member()), id: field.id }
            }
            Record::RemoveField(field) => {
                Self::RemoveField { entity: text(field.entity.member()), id: field.id }
            }
            &Record::Rename { from, to } => Self::Rename { from, to },
            &Record::AddFile(path) => Self::AddFile { path },
            &Record::RemoveFile(path) => Self::RemoveFile { path },
            Record::AddEdge { edge, position } => {
                Self::AddEdge { edge: text(edge.member()), position: *position }
            }
            Record::KeepEdge(edge) => Self::KeepEdge { edge: text(edge.member()) },
            Record::RemoveEdge { edge, position } => {
                Self::RemoveEdge { edge: text(edge.member()), position: *position }
            }
            Record::EditPolicy(PolicyEdit { before, after, position, splice }) => {
                let key =
                    before.as_ref().or(after.as_ref()).expect("an edit has a declaration").key;
                let [before, after] =
                    [before, after].map(|it| it.as_ref().map(|it| it.text.to_string()));
                Self::EditPolicy { key, before, after, position: *position, splice: splice.clone() }
            }
            Record::SetProperty { key, before, after, position } => {
                let [before, after] = [before, after].map(|member| member.as_ref().map(&mut text));
                Self::SetProperty { key: *key, before, after, position: *position }
            }
        }
    }

    fn record(self, texts: &mut Texts) -> Option<Record> {
        // Each process numbers the nodes anew, so an order key is only a hint for when `next` is
        // gone. The last node has no `next`, and its key must not put it ahead of any other.
        let placed = |spot: Option<(Order, Option<Id>)>, file: Option<Id>| Place {
            file: file.filter(|path| path.as_str() != DOCUMENT),
            spot: spot.filter(|(_, next)| next.is_some()),
            was_only_file: file.is_none(),
        };
        Some(match self {
            Self::AddNode { node, place, file } => {
                Record::AddNode { node: texts.node(node)?, place: placed(place, file) }
            }
            Self::RemoveNode { node, place, file } => {
                Record::RemoveNode { node: texts.node(node)?, place: placed(place, file) }
            }
            Self::UpdateNode { before, after } => {
                let (before, after) = (texts.node(before)?, texts.node(after)?);
                (before.key() == after.key()).then_some(Record::UpdateNode { before, after })?
            }
            Self::AddField { entity, id } => {
                Record::AddField(DeclaredField { entity: texts.node(entity)?, id })
            }
            Self::RemoveField { entity, id } => {
                Record::RemoveField(DeclaredField { entity: texts.node(entity)?, id })
            }
            Self::Rename { from, to } => Record::Rename { from, to },
            // A history may come with a checkout, and must not lead a save out of the folder.
            Self::AddFile { path } | Self::RemoveFile { path }
                if plain_path(path.as_str()).as_deref() != Ok(path.as_str()) =>
            {
                return None;
            }
            Self::AddFile { path } => Record::AddFile(path),
            Self::RemoveFile { path } => Record::RemoveFile(path),
            Self::AddEdge { edge, position } => {
                Record::AddEdge { edge: texts.edge(edge)?, position }
            }
            Self::KeepEdge { edge } => Record::KeepEdge(texts.edge(edge)?),
            Self::RemoveEdge { edge, position } => {
                Record::RemoveEdge { edge: texts.edge(edge)?, position }
            }
            Self::EditPolicy { before: None, after: None, .. } => return None,
            Self::EditPolicy { key, before, after, position, splice } => {
                let read = |text: Option<String>| {
                    text.map(|text| Declaration::new(key, &text).map(Arc::new)).transpose()
                };
                Record::EditPolicy(PolicyEdit {
                    before: read(before).ok()?,
                    after: read(after).ok()?,
                    position,
                    splice,
                })
            }
            Self::SetProperty { key, .. } if is_hollow(key.as_str()) => return None,
            Self::SetProperty { key, before, after, position } => {
                let (before, after) = (texts.property(key, before)?, texts.property(key, after)?);
                Record::SetProperty { key, before, after, position }
            }
        })
    }
}

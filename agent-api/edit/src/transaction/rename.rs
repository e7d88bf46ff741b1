//! `renameId`. Only the strings that spell the id change, so renaming back restores the text.

use std::sync::Arc;

use axiom_analysis::index::{Index, List};
use axiom_analysis::references::Name;
use axiom_analysis::rule::Wanted;
use axiom_schema::graph::{Change, Def, NodeKind, Persistence};
use axiom_schema::shape::{Path, Shape};
use axiom_schema::{FieldId, Id, Mention, Role, nearest};
use axiom_syntax::graph::StoredNode;
use serde_json::{Value, json};

use super::OperationError;
use super::edit::{Edited, Editor};
use super::record::Record;
use crate::table::Table;

impl Editor<'_> {
    pub(super) fn rename(&mut self, from: Id, to: Id) -> Edited {
        let index = self.index();
        let name = Name::new(index, from);
        super::names::check_renamable(name, index)?;
        super::names::check_free(Name::new(index, to), index)?;
        let (holders, references) = (name.holders(index), name.references(index));
        let mut result = json!({"references": references.len()});
        let note = index.node(from).and_then(|node| changed_default(node, to));
        if let Some(note) = note.or_else(|| hidden_rows_left(index, from)) {
            result["note"] = note.into();
        }

        let steps = steps_of_rename(index, from, to);
        if steps.iter().any(|step| step.entity_id().is_some()) {
            super::names::check_unused_by_migrations(index, holders.iter().map(|it| it.key()))?;
        }

        for change in steps {
            self.imply(change);
        }
        self.draft.records.push(Record::Rename { from, to });
        for before in holders {
            let is_itself = before.key() == from;
            match before
                .renamed(|it| name.is_meant(it), if is_itself { to } else { before.key() }, to)?
                .map(Arc::new)
            {
                Some(after) if is_itself => self.draft.replace_node(from, after),
                Some(after) => self.draft.update_node(before, after),
                None => {}
            }
        }
        if references
            .iter()
            .any(|reference| reference.node_id.is_none() && reference.file.is_document())
        {
            self.rename_in_frame(name, to)?;
        }
        self.rename_in_policies(name, to)?;
        self.keep_feed(from, to)?;
        Ok(result)
    }

    /// A subscription without a `source` asks for the feed that has its id. The default is written
    /// down, and taken away again when the subscription gets that id back.
    fn keep_feed(&mut self, from: Id, to: Id) -> Edited<()> {
        let Some(node) = self.draft.graph().node(to).cloned() else { return Ok(()) };
        let source = match node.as_subscription().map(|feed| feed.source.as_deref()) {
            Some(None) => Some(from.as_str().to_owned()),
            Some(Some(source)) if source == to.as_str() => None,
            _ => return Ok(()),
        };
        self.edit(node, |node, _| {
            if let Def::Subscription(feed) = &mut node.def {
                feed.source = source;
            }
        })
    }

    /// An instance keeps the steps that it started with, so nothing that is stored follows.
    pub(super) fn rename_step(&mut self, workflow_id: Id, from: Id, to: Id) -> Edited {
        let node = self.target(workflow_id, Wanted::Kind(NodeKind::Workflow))?;
        let workflow = node.as_workflow().expect("its kind was checked");
        if workflow.step(from).is_none() {
            let steps = workflow.steps.iter().map(|step| step.id.as_str());
            let reason = format!("`{workflow_id}` has no step `{from}`");
            return Err(OperationError::suggesting(reason, nearest(from.as_str(), steps)));
        }
        super::names::check_unreserved(to.as_str())?;
        if workflow.step(to).is_some() || self.draft.graph().node(to).is_some() {
            return Err(format!("the id `{to}` is taken by a node or another step").into());
        }
        let is_meant = |mention: &Mention| {
            let is_step_id = matches!(
                mention.path,
                Path::Key(Path::Index(Path::Key(Path::Root, "steps"), _), "id")
            );
            mention.id == from && (mention.role == Role::Step || is_step_id)
        };
        let mut references = 0;
        node.for_each_mention(|it| {
            references += usize::from(it.id == from && it.role == Role::Step)
        });
        // Scenarios do not say whose step they mean.
        if self.index().list(List::Declaring(from)).len() == 1 {
            self.imply(Change::RenameId { from, to });
        }
        if let Some(after) = node.renamed(is_meant, workflow_id, to)? {
            self.draft.update_node(node, Arc::new(after));
        }
        Ok(json!({"references": references}))
    }

    fn rename_in_frame(&mut self, name: Name, to: Id) -> Edited<()> {
        let frame = self.draft.graph().frame().clone();
        if frame.header.principal_entity_id == Some(name.id) {
            self.set_property("principalEntityId", Some(Value::from(to.as_str())))?;
        }
        for (position, edge) in
            frame.edges.iter().enumerate().filter(|(_, edge)| edge.key() != name.id)
        {
            if let Some(after) = edge.renamed(|it| name.is_meant(it), edge.key(), to)? {
                self.draft.remove_edge(position);
                self.draft.add_edge(Arc::new(after), Some(position));
            }
        }
        Ok(())
    }
}

/// An id may be that of a field and of something else at once.
fn steps_of_rename(index: &Index, from: Id, to: Id) -> Vec<Change> {
    let entities = index.list(List::EntitiesDeclaring(FieldId(from)));
    let field = |entity_id| Change::RenameField { entity_id, from: FieldId(from), to: FieldId(to) };
    let mut steps: Vec<_> = entities.map(field).collect();
    let declarations =
        index.list(List::Declaring(from)).len() + usize::from(index.node(from).is_some());
    if steps.is_empty() || declarations > steps.len() {
        steps.push(Change::RenameId { from, to });
    }
    steps
}

fn hidden_rows_left(index: &Index, from: Id) -> Option<String> {
    index.node(from)?.as_entity()?;
    Table::of(index, from).is_hidden().then(|| {
        format!(
            "no state declares its table, so a server has stored its rows under `{from}`; \
             `migrate: true` moves them"
        )
    })
}

/// What the outside world knew under the node's old id.
fn changed_default(node: &StoredNode, to: Id) -> Option<String> {
    let from = node.key();
    if node.as_subscription().is_some_and(|subscription| subscription.source.is_none()) {
        return Some(format!(
            "`source` was left out, and is now `{from}`, so that `{to}` keeps its feed"
        ));
    }
    matches!(node.as_state()?.persistence, Some(Persistence::LocalStorage { key: None })).then(
        || {
            format!(
                "the local-storage `key` is left out, so browsers no longer find what they stored \
             under `{from}`"
            )
        },
    )
}

//! `renameId`. Only the strings that spell the id change, so renaming back restores the text.

use std::sync::Arc;

use axiom_analysis::index::Index;
use axiom_analysis::references::Name;
use axiom_schema::Id;
use axiom_schema::graph::Persistence;
use axiom_syntax::graph::StoredNode;
use serde_json::{Value, json};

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
        Ok(result)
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

fn hidden_rows_left(index: &Index, from: Id) -> Option<String> {
    index.node(from)?.as_entity()?;
    Table::of(index, from).is_hidden().then(|| {
        format!("no state declares its table, so a server has stored its rows under `{from}`")
    })
}

/// What the outside world knew under the node's old id.
fn changed_default(node: &StoredNode, to: Id) -> Option<String> {
    let from = node.key();
    if node.as_subscription().is_some_and(|subscription| subscription.source.is_none()) {
        return Some(format!(
            "`source` is left out, so the feed is now `{to}`; set it to `{from}` to keep the old \
             feed"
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

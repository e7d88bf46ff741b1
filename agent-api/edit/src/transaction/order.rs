//! `moveNode`. A move is logged as a removal and an insertion, which is all that undoing it needs.

use axiom_analysis::rule::Wanted;
use axiom_schema::Id;

use super::edit::{Edited, Editor};

impl Editor<'_> {
    pub(super) fn move_node(&mut self, id: Id, before: Option<Id>) -> Edited<()> {
        let node = self.target(id, Wanted::Node)?;
        if let Some(next) = before {
            self.target(next, Wanted::Node)?;
        }
        if before != Some(id) && before != self.draft.graph().node_after(id) {
            self.draft.move_node(node, before);
        }
        Ok(())
    }
}

//! The names under which the world outside the store knows a node.

use axiom_schema::Id;
use axiom_schema::graph::Change;

use crate::Program;

impl Program {
    /// The id that a node had before any migration renamed it. A storage keeps its files under this
    /// id, and a subscription its session at a broker, so that a rename has nothing to move which
    /// the store's one commit could not cover.
    pub fn first_id(&self, mut id: Id) -> Id {
        let mut migrations: Vec<_> = self.ir().migrations.iter().collect();
        migrations.sort_by_key(|migration| migration.source());
        for op in migrations.iter().flat_map(|migration| &migration.operations).rev() {
            match op.change {
                Change::RenameId { from, to } if to == id => id = from,
                // The node took an id that another had given up, and must not share its files.
                Change::RenameId { from, .. } if from == id => {
                    return Id::new(&format!("{id}@{}", op.id));
                }
                _ => {}
            }
        }
        id
    }
}

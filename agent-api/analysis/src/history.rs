//! What the migrations do to an id after one of their steps.

use axiom_schema::Id;
use axiom_schema::graph::{Change, Migration, MigrationOp};

use crate::db::Reader;
use crate::index::{List, subjects_of};

impl<'db> Reader<'db> {
    /// The changes to `subject` that run after `op`, which is an operation of `migration`.
    pub(crate) fn changes_after<'m>(
        &self,
        migration: &'m Migration,
        op: &MigrationOp,
        subject: Id,
    ) -> impl Iterator<Item = &'m Change>
    where
        'db: 'm,
    {
        let own = migration.operations.iter().skip_while(|it| !std::ptr::eq(*it, op)).skip(1);
        let others = self.all(List::MigrationsAbout(subject));
        let others = others.filter_map(|id| self.body(*id)?.as_migration());
        let later = others.filter(|other| other.source() > migration.source());
        let changes = own.chain(later.flat_map(|it| &it.operations)).map(|op| &op.change);
        changes.filter(move |change| subjects_of(change).contains(&subject))
    }
}

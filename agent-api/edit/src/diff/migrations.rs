//! The risks in migrations themselves.

use axiom_schema::graph::{Change, Migration, Type};
use axiom_schema::shape::Shape;

use super::RiskCode::{DataLoss, MigrationChanged};
use super::risks::RiskFinder;

impl RiskFinder<'_> {
    pub(super) fn destructive_steps(&mut self) {
        for &(migration, op) in &self.types.migrated.steps {
            if op.is_destructive() {
                self.id = migration;
                let (id, kind) = (op.id, op.change.kind());
                self.report(DataLoss, format!("its step `{id}`, a `{kind}`, loses stored data"));
            }
        }
    }

    /// A store runs a migration once, so stores that ran different versions of it differ for good.
    pub(super) fn migration(&mut self, old: &Migration, new: Option<&Migration>) {
        let what = match new {
            None => "it is gone",
            Some(new) if what_runs(old) != what_runs(new) => "it differs",
            Some(_) => {
                let transforms = old.operations.iter().filter_map(|op| op.change.transform());
                match transforms.filter_map(|it| self.altered_formula_in(it)).next() {
                    Some(_) => "a named expression that it uses differs",
                    None => return,
                }
            }
        };
        self.report(MigrationChanged, format!("a store may have run it already, and {what}"));
    }
}

/// A `toType` converts nothing, and has to follow the field's present type.
fn what_runs(migration: &Migration) -> impl PartialEq {
    let mut operations = migration.operations.clone();
    operations.for_each_mut(|op: &mut axiom_schema::graph::MigrationOp, _| {
        if let Change::TransformField { to_type, .. } = &mut op.change {
            *to_type = Type::STRING;
        }
    });
    (migration.from_schema, migration.to_schema, operations)
}

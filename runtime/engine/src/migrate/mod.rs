//! Applies the operations of migrations to values, at any depth.
//!
//! A value is walked by its own shape and not along a type, since the types that it had between two
//! operations are written nowhere. A record belongs to the entity that owns its keys.

mod names;
mod owners;
mod states;
#[cfg(test)]
mod tests;
mod walk;
mod workflows;
mod written;

use std::fmt;

use axiom_schema::evolution::Projection;
use axiom_schema::graph::{Change, MigrationOp, Type};
use axiom_schema::{Id, reserved, with_stack};

pub use crate::program::{hidden_table_entity, hidden_table_of};
use crate::{Formula, Formulas, Record, Value};
use owners::{Entity, Owners};
pub use states::RowError;
pub use written::Written;

/// A list of operations, ready to be applied to any number of values.
pub struct Rewriter {
    steps: Vec<Step>,
    owners: Owners,
    target: Projection,
}

struct Step {
    position: usize,
    op: MigrationOp,
    entity: Option<Entity>,
    /// The later removal of its entity, if nothing tells which fields that had.
    blind_removal: Option<Id>,
    formula: Option<Formula>,
    constants: Vec<Value>,
}

/// Why an operation cannot be applied.
#[derive(Clone, Debug, PartialEq)]
pub struct RewriteError {
    /// `MIGRATION_TRANSFORM_FAILED` or `MIGRATION_FAILED`.
    pub code: &'static str,
    pub operation_id: Id,
    pub message: String,
}

impl fmt::Display for RewriteError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the operation `{}` failed: {}", self.operation_id, self.message)
    }
}

impl std::error::Error for RewriteError {}

/// What the operations have done so far.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// By the position of the operation. It ends at the last one that has met anything.
    pub operations: Vec<OperationTrace>,
    /// How many samples to keep for each operation.
    pub max_samples: usize,
}

/// What one operation has done so far.
#[derive(Clone, Debug, Default)]
pub struct OperationTrace {
    /// How many records or values it changed or deleted. A transform counts each that it met.
    pub count: u64,
    /// The first few that it changed, before and after. `None` is one that it deleted.
    pub samples: Vec<(Value, Option<Value>)>,
}

impl Trace {
    fn of(&mut self, step: &Step) -> &mut OperationTrace {
        if self.operations.len() <= step.position {
            self.operations.resize_with(step.position + 1, OperationTrace::default);
        }
        &mut self.operations[step.position]
    }

    fn note(&mut self, step: &Step, before: &Value, after: Option<&Value>) {
        let max_samples = self.max_samples;
        let trace = self.of(step);
        trace.count += 1;
        if trace.samples.len() < max_samples {
            trace.samples.push((before.clone(), after.cloned()));
        }
    }
}

impl Step {
    fn error(&self, code: &'static str, message: impl Into<String>) -> RewriteError {
        RewriteError { code, operation_id: self.op.id, message: message.into() }
    }

    /// What `id` is called after this step.
    fn renamed(&self, id: Id) -> Id {
        match self.op.change {
            Change::RenameId { from, to } if from == id => to,
            _ => id,
        }
    }
}

impl Rewriter {
    /// `target` is the schema after the operations. `source` is the one before them, if it is
    /// known: it tells the fields of an entity that they remove without naming those.
    pub fn new<'a>(
        operations: impl IntoIterator<Item = &'a MigrationOp>,
        target: &Projection,
        source: Option<&Projection>,
        formulas: &Formulas,
    ) -> Result<Self, RewriteError> {
        let operations: Vec<_> = operations.into_iter().collect();
        let mut steps = Vec::new();
        for (position, &op) in operations.iter().enumerate() {
            let locals = op.constants.iter().map(|constant| constant.id);
            let locals = std::iter::once(Id::new(reserved::MIGRATION_OLD)).chain(locals);
            let entity = op.change.entity_id().map(|id| Entity::named(id, position, &operations));
            let unlisted = entity.filter(|_| source.is_none());
            let step = Step {
                position,
                op: op.clone(),
                entity,
                blind_removal: unlisted.and_then(|it| it.removal_without_fields(&operations)),
                formula: op.change.transform().map(|expr| formulas.compile(locals, expr)),
                constants: op.constants.iter().map(|constant| (&constant.value).into()).collect(),
            };
            if let Change::Unknown(kind) = op.change {
                let message = format!("this axiom does not know the kind `{kind}`");
                return Err(step.error("MIGRATION_FAILED", message));
            }
            steps.push(step);
        }
        let owners = Owners::new(&operations, target, source);
        Ok(Self { steps, owners, target: target.clone() })
    }

    /// What the `rename-id` operations make of an id.
    pub fn renamed(&self, id: Id) -> Id {
        self.steps.iter().fold(id, |id, step| step.renamed(id))
    }

    /// The value after all operations, or `None` if they leave it as it is.
    ///
    /// `holder` is the state, field, parameter, input or binding that holds it, by the id that it
    /// had before the operations. It lets `rename-enum-value` and `transform-state` reach the value
    /// itself. `declared` is its type in the target, which tells whose record `{}` is.
    pub fn value(
        &self,
        value: &Value,
        mut holder: Option<Id>,
        declared: Option<&Type>,
        trace: &mut Trace,
    ) -> Result<Option<Value>, RewriteError> {
        let place = declared.and_then(Entity::held_in_target);
        with_stack(|| {
            let mut changed = None;
            for step in &self.steps {
                let current = changed.as_ref().unwrap_or(value);
                changed = self.apply(step, current, holder, place, trace)?.or(changed);
                holder = holder.map(|id| match step.op.change.renaming() {
                    Some((from, to)) if from == id => to,
                    _ => id,
                });
            }
            Ok(changed)
        })
    }

    /// As [`value`](Self::value), for a record that is keyed by the ids of parameters, inputs or
    /// bindings. `declared` is asked about each by its id in the target.
    pub fn arguments<'t>(
        &self,
        arguments: &Value,
        declared: impl Fn(Id) -> Option<&'t Type>,
        trace: &mut Trace,
    ) -> Result<Option<Value>, RewriteError> {
        let Value::Record(record) = arguments else {
            return self.value(arguments, None, None, trace);
        };
        let (mut entries, mut is_changed) = (Vec::new(), false);
        for (key, value) in record.iter() {
            let holder = Id::existing(key);
            let renamed = holder.map(|id| self.renamed(id));
            let changed = self.value(value, holder, renamed.and_then(&declared), trace)?;
            is_changed |= changed.is_some() || renamed != holder;
            let key = renamed.map_or_else(|| key.clone(), |id| id.as_str().into());
            entries.push((key, changed.unwrap_or_else(|| value.clone())));
        }
        Ok(is_changed.then(|| Record::from_iter(entries).into()))
    }
}

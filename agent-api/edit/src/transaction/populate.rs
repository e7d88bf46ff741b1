//! A step that computes a field, applied to the records that the graph itself spells out or builds.
//! Those then agree with the stored ones.

use std::sync::Arc;

use axiom_analysis::index::{Index, List};
use axiom_analysis::references::Reference;
use axiom_analysis::rule::Wanted;
use axiom_schema::graph::{
    Change, Def, Expr, Field, Function, Kind, Location, Node, ObjectEntry, Op, Origin,
    ProjectedField, Type,
};
use axiom_schema::shape::{Path, Shape};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::StoredNode;
use serde_json::Value;

use super::OperationError;
use super::edit::{Edited, Editor};
use super::fields::RecordSearch;
use super::formula::for_constructor;
use super::rewriting::Rewriting;
use super::step::Step;
use crate::transform::{coalesce, fills_gaps, reads_old};

/// A node as it is to be.
type Changed = (Arc<StoredNode>, Node);

impl Editor<'_> {
    /// Stages those that differ.
    pub(super) fn stage_all(&mut self, changed: Vec<Changed>) -> Edited<()> {
        for (before, after) in changed {
            if after != **before {
                let node = self.target(before.key(), Wanted::Node)?;
                self.edit(node, |node, _| *node = after)?;
            }
        }
        Ok(())
    }

    /// Applies the step to every seed and literal. It uses no named expression.
    pub(super) fn rewrite_constants(&mut self, step: Step) -> Edited<()> {
        let (index, change) = (self.index(), &step.op.change);
        let holders = match (change.entity_id().and_then(|id| index.node(id)), change) {
            (Some(entity), _) => RecordSearch::of(entity).candidates(index),
            (_, Change::TransformState { state_id, .. }) => {
                index.node(*state_id).into_iter().collect()
            }
            _ => Vec::new(),
        };
        let (rewriting, mut changed) = (Rewriting::new(step)?, Vec::new());
        for node in holders {
            let (mut after, mut fault) = (Node::clone(node), None);
            let mut note = |result: Result<(), String>| fault = fault.take().or(result.err());
            after.for_each_mut(|part: &mut Expr, _| {
                if let Expr::Literal { value } = part {
                    note(rewriting.apply(value, None));
                }
            });
            match &mut after.def {
                Def::State(state) => {
                    let declared = Some(&state.value_type);
                    match &mut state.initial_value {
                        Some(seed) if state.draft && rewriting.change().entity_id().is_some() => {
                            rewriting.apply_to_part(seed);
                        }
                        Some(seed) => note(rewriting.apply_as(seed, Some(node.key()), declared)),
                        None => {}
                    }
                }
                Def::Entity(entity) => {
                    for value in entity.fields.iter_mut().filter_map(|it| it.default_value.as_mut())
                    {
                        note(rewriting.apply(value, None));
                    }
                }
                _ => {}
            }
            if let Some(fault) = fault {
                return Err(format!("it fails on a value in `{}`: {fault}", node.key()).into());
            }
            changed.push((node.clone(), after));
        }
        self.stage_all(changed)
    }

    /// Gives each field its value wherever a record of the entity is built without it. A value that
    /// only fills gaps also stands in wherever null may be written.
    pub(super) fn populate_constructors(
        &mut self,
        entity: &StoredNode,
        values: &[(FieldId, &Expr)],
    ) -> Edited<()> {
        let (database, search) = (&*self.database(), RecordSearch::of(entity));
        let index = database.index();
        let (mut changed, mut undecided) = (Vec::new(), Vec::new());
        for node in search.candidates(index) {
            let constructors = search.records(node, database).constructors;
            let (filling, mut after) = (Filling { index, node, values }, Node::clone(node));
            let mut refuse = |at: &dyn ToString| {
                undecided.push(Reference::at(index.graph(), node.key(), &at.to_string()));
            };
            after.for_each_mut(|part: &mut Expr, at: &Path| {
                if let Expr::Object { entries, .. } = part
                    && constructors.contains(&at.to_string())
                    && filling.constructor(entries).is_none()
                {
                    refuse(at);
                }
            });
            after.for_each_mut(|op: &mut Op, at: &Path| {
                if let Op::Set { target: Location::Field { field_id, .. }, value } = op
                    && filling.write(*field_id, value).is_none()
                {
                    refuse(at);
                }
            });
            if filling.projection(entity.key(), &mut after).is_none() {
                refuse(&"/projection");
            }
            changed.push((node.clone(), after));
        }
        if !undecided.is_empty() {
            let cause = "some places need a value for the field, and that of stored rows cannot \
                         be written there";
            return Err(OperationError::about(cause, undecided));
        }
        self.stage_all(changed)
    }
}

/// Gives fields their values in one node. Each method gives `None` if that needs a decision.
struct Filling<'a> {
    index: &'a Index,
    node: &'a Node,
    values: &'a [(FieldId, &'a Expr)],
}

/// What stands in for null, if `value` keeps all else.
fn fallback(field: FieldId, value: &Expr) -> Option<&Expr> {
    match value {
        Expr::Call { arguments, .. } if fills_gaps(field, value) && arguments.len() == 2 => {
            arguments.last()
        }
        _ => None,
    }
}

fn is_null(expr: &Expr) -> bool {
    matches!(expr, Expr::Literal { value } if value.is_null())
}

impl Filling<'_> {
    fn constructor(&self, entries: &mut Vec<ObjectEntry>) -> Option<()> {
        let old = entries.clone();
        for &(field_id, value) in self.values {
            let fallback = fallback(field_id, value);
            let moved = || for_constructor(fallback.unwrap_or(value), &old);
            match entries.iter_mut().find(|entry| entry.field_id == field_id) {
                None => entries.push(ObjectEntry { field_id, value: moved()? }),
                Some(_) if fallback.is_none() => {}
                Some(entry) if is_null(&entry.value) => entry.value = moved()?,
                Some(entry) if self.may_be_null(&entry.value) => {
                    entry.value = coalesce(entry.value.clone(), moved()?);
                }
                Some(_) => {}
            }
        }
        Some(())
    }

    fn write(&self, field: FieldId, written: &mut Expr) -> Option<()> {
        let value = self.values.iter().find(|(id, _)| *id == field);
        let Some(fallback) = value.and_then(|(_, value)| fallback(field, value)) else {
            return Some(());
        };
        let is_required = declaration(self.index, field).is_some_and(|field| field.required);
        if is_required && self.may_be_null(written) {
            // An action that is there to clear the field has lost its purpose.
            (!is_null(written) && !reads_old(fallback)).then_some(())?;
            *written = coalesce(written.clone(), fallback.clone());
        }
        Some(())
    }

    /// A projection from another entity builds a record too.
    fn projection(&self, entity: Id, node: &mut Node) -> Option<()> {
        let Def::Query(query) = &mut node.def else { return Some(()) };
        let is_built = query.source != entity;
        let Some(projection) =
            query.projection.as_mut().filter(|it| is_built && it.entity_id == entity)
        else {
            return Some(());
        };
        let entry = |it: &ProjectedField| ObjectEntry { field_id: it.id, value: it.value.clone() };
        let mut entries = projection.fields.iter().map(entry).collect();
        self.constructor(&mut entries)?;
        let field = |ObjectEntry { field_id: id, value }| ProjectedField { id, value };
        projection.fields = entries.into_iter().map(field).collect();
        Some(())
    }

    fn may_be_null(&self, expr: &Expr) -> bool {
        let declared = |id: Id| self.index.node(id).and_then(|node| node.facts().value_type);
        match expr {
            Expr::Literal { value } => **value == Value::Null,
            Expr::Ref { target_id } => {
                match self.node.parameters().iter().find(|it| it.id == *target_id) {
                    Some(parameter) => !parameter.required,
                    None => declared(*target_id).is_some_and(Type::is_optional),
                }
            }
            Expr::Field { source, field_id } => {
                let is_optional = |it: &Field| !it.required || it.value_type.is_optional();
                declaration(self.index, *field_id).is_some_and(is_optional)
                    || self.may_be_null(source)
            }
            Expr::Find(_) => true,
            Expr::Conditional { when_true, when_false, .. } => {
                self.may_be_null(when_true) || self.may_be_null(when_false)
            }
            Expr::ExpressionRef { expression_id, .. } => {
                declared(*expression_id).is_none_or(Type::is_optional)
            }
            Expr::Call { function: Function::Coalesce, arguments } => {
                arguments.iter().all(|argument| self.may_be_null(argument))
            }
            Expr::Call { function, arguments } if function.origin() == Origin::Addition => {
                arguments.iter().any(|argument| self.may_be_null(argument))
            }
            _ => false,
        }
    }
}

pub(super) fn declaration(index: &Index, id: FieldId) -> Option<&Field> {
    index.nodes_on(List::EntitiesDeclaring(id)).next_back()?.as_entity()?.field(id)
}

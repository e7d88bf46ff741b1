//! Which code a part of the wrong shape gets. Most get `INVALID_SHAPE`, but for some validation has
//! a code of its own.

use axiom_schema::graph::{Change, Def, Expr, Migration, NodeKind, Workflow};
use axiom_schema::shape::{ShapeError, ShapeErrorKind};

use crate::checker::Check;
use crate::rule;
use crate::steps::has_id;

impl Check<'_> {
    /// Reports what decoding the node noticed. Returns whether the node can be checked further.
    pub(super) fn shape(&mut self) -> bool {
        let errors = self.stored.shape_errors();
        if !self.stored.is_malformed() {
            self.findings.report_shape(self.node, errors);
            return true;
        }
        let has_own_code = |error: &ShapeError| {
            let keys: Vec<_> = error.pointer.split('/').skip(1).collect();
            error.kind == ShapeErrorKind::Malformed
                && match &self.node.def {
                    Def::AuthorizationPolicy(_) => keys.first() == Some(&"allow"),
                    Def::Workflow(workflow) => is_refused_in_workflow(workflow, &keys),
                    Def::Migration(migration) => is_refused_in_migration(migration, &keys),
                    _ => false,
                }
        };
        let (own, others): (Vec<_>, Vec<_>) = errors.iter().cloned().partition(has_own_code);
        if self.node.as_authorization_policy().is_some() {
            self.findings.report_shape(self.node, &others);
            // An `allow` gets one finding, however much is wrong with it.
            if let Some(error) = own.first() {
                self.findings.report_error(&rule::AUTHORIZATION_INVALID_POLICY, self.node, error);
            }
            return false;
        }
        let goes_on = others.iter().all(|error| error.kind != ShapeErrorKind::Malformed);
        self.findings.report_shape(self.node, if goes_on { &others } else { errors });
        goes_on
    }
}

/// Whether the check of a workflow refuses the placeholder at these keys.
fn is_refused_in_workflow(workflow: &Workflow, keys: &[&str]) -> bool {
    match keys {
        ["steps" | "entry" | "startPolicy" | "instanceAccessPolicy"]
        | ["bindings", _, "producedBy"]
        | ["steps", _, "next" | "onError" | "onTimeout" | "then" | "else" | "action" | "event"]
        | ["steps", _, "retry" | "after" | "timeout", ..] => true,
        ["steps", position, ..] => item(&workflow.steps, position).is_some_and(|it| !has_id(it)),
        _ => false,
    }
}

fn is_refused_in_migration(migration: &Migration, keys: &[&str]) -> bool {
    let (op, inner) = match keys {
        ["fromSchema" | "toSchema"] => return true,
        ["operations", at, inner @ ..] => (item(&migration.operations, at), inner),
        ["reverseOperations", at, inner @ ..] => (item(&migration.reverse_operations, at), inner),
        _ => return false,
    };
    match (op.map(|op| &op.change), inner) {
        (Some(Change::ChangeField { .. }), ["to"]) | (_, ["relationshipId"]) => true,
        (Some(Change::TransformRecord { produce, .. }), ["produce"]) => {
            !matches!(produce, Some(Expr::Object { .. }))
        }
        (Some(Change::AddRelationship { relationship }), ["relationship", ..]) => {
            relationship.as_ref().is_none_or(|it| it.kind != Some(NodeKind::Relationship))
        }
        _ => false,
    }
}

fn item<'a, T>(list: &'a [T], position: &str) -> Option<&'a T> {
    list.get(position.parse::<usize>().ok()?)
}

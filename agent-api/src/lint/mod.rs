//! Mistakes that Axiom 0.9 accepts. Validation's one walk over a node calls in here.

use axiom_schema::graph::{Expr, Location, Op};

use crate::check::Check;

crate::rule::rules! {
    ALL, lints: true;
    Warning HIDDEN_DESTRUCTIVE_ACTION,
    Warning INVALID_PRESENTATION_VALUE,
}

/// Called once the node's own checks are done, with the locals of its start in scope.
pub(crate) fn node(_: &mut Check) {}

/// Called for every expression, sub-expressions too, with its locals in scope.
pub(crate) fn expression(_: &mut Check, _: &Expr) {}

pub(crate) fn operation(_: &mut Check, _: &Op) {}

/// Called for each whole location.
pub(crate) fn location(_: &mut Check, _: &Location) {}

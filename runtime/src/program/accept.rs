//! Taking a value in: from a client, or from an outside system.

use axiom_schema::graph::Type;

use super::{Misfit, Program};
use crate::Value;

/// Who wrote a value that enters the authority.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sender {
    /// It is written against this graph, so a key that is not declared is its mistake.
    Client,
    /// It adds keys on its own schedule, so those that are not declared are dropped.
    Outside,
}

impl Program {
    /// The value as the authority keeps it, or the first hundred ways in which it is not of its type.
    pub(crate) fn accept(&self, value: &Value, declared: &Type, _sender: Sender) -> Result<Value, Vec<Misfit>> {
        let misfits = self.misfits(value, declared);
        if misfits.is_empty() { Ok(value.clone()) } else { Err(misfits) }
    }
}

//! The few ways in which an expression means something else in a rule or in a query.

use axiom_schema::graph::Function;

use crate::Value;

/// Where the expression that is being evaluated stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// In an action, a derivation or a constraint.
    Ordinary,
    /// In an `authorization`, or a rule of a storage or a stream. What the principal lacks is
    /// unknown.
    AccessRule,
    /// In a clause of a query. Nothing fails, and a comparison with null is false.
    Query,
    /// As in a query, and what the principal lacks is unknown.
    ReadPolicy,
    /// A claim that is missing or null is unknown, and no function can make it known.
    AuthorizationPolicy,
}

impl Mode {
    pub(super) fn is_of_rows(self) -> bool {
        matches!(self, Self::Query | Self::ReadPolicy)
    }

    pub(super) fn has_unknown_claims(self) -> bool {
        matches!(self, Self::AccessRule | Self::ReadPolicy)
    }

    /// Whether the value passes as a condition.
    #[inline]
    pub(crate) fn is_true(self, value: &Value) -> bool {
        if self.is_of_rows() {
            !matches!(value, Value::Null | Value::Bool(false))
        } else {
            value.is_truthy()
        }
    }

    /// What a query gives for a call, if that is not what an action would give.
    pub(super) fn call_in_query(self, function: Function, first: &Value) -> Option<Value> {
        if !self.is_of_rows() {
            return None;
        }
        let is_sequence = matches!(first, Value::Text(_) | Value::List(_));
        match (function, first) {
            (Function::IsEmpty, Value::Text(text)) => Some(text.is_empty().into()),
            (Function::NonEmpty, Value::Text(text)) => Some((!text.is_empty()).into()),
            (Function::Length, _) if !is_sequence => Some(0.0.into()),
            (Function::Contains, _) if !is_sequence => Some(false.into()),
            (Function::Lowercase, _) if first.as_text().is_none() => Some(first.clone()),
            _ => None,
        }
    }

    pub(super) fn ignores_case(self) -> bool {
        matches!(self, Self::Ordinary | Self::AccessRule)
    }
}

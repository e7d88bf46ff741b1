//! Whether a caller is let in, and why.

use axiom_schema::Diagnostic;

use crate::Value;

/// What an access rule gave.
#[derive(Clone, Debug, PartialEq)]
pub enum RuleResult {
    Value(Value),
    /// It turns on something that the caller lacks.
    Unknown,
    Error(Box<Diagnostic>),
}

/// What each rule of an action or a query gave, if it has that rule. Both must let the caller in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    pub policy: Option<RuleResult>,
    pub authorization: Option<RuleResult>,
}

impl Decision {
    /// For rules that passed a limit of the evaluator.
    pub(crate) fn failed(limit: Diagnostic) -> Self {
        Self { policy: None, authorization: Some(RuleResult::Error(limit.into())) }
    }

    pub fn is_allowed(&self) -> bool {
        matches!(self.reason(), "no-policy" | "allowed")
    }

    /// Axiom 1.0 calls an action's `authorization` its legacy rule.
    pub fn reason(&self) -> &'static str {
        match (&self.policy, &self.authorization) {
            (None, None) => "no-policy",
            (Some(RuleResult::Error(_)), _) => "policy-error",
            (Some(result), _) if !matches!(result, RuleResult::Value(Value::Bool(true))) => {
                "policy-denied"
            }
            (_, Some(RuleResult::Error(_))) => "legacy-error",
            (_, Some(RuleResult::Value(value))) if value.is_truthy() => "allowed",
            (_, Some(_)) => "legacy-denied",
            (_, None) => "allowed",
        }
    }

    /// The failure that is the reason, if one is.
    pub(crate) fn error(&self) -> Option<&Diagnostic> {
        match (self.reason(), &self.policy, &self.authorization) {
            ("policy-error", Some(RuleResult::Error(error)), _)
            | ("legacy-error", _, Some(RuleResult::Error(error))) => Some(error),
            _ => None,
        }
    }
}

//! Who invokes an action or runs a query.

use axiom_schema::Diagnostic;

use crate::applied::Detail;
use crate::decision::Decision;
use crate::{Program, Value};

/// The default is an anonymous client that is told of no state.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// A record of the principal entity. It is null for an anonymous client and for the system.
    pub principal: Value,
    /// Whether the source of the invocation is `system`, as a trigger's is, and not `client`.
    pub is_system: bool,
    /// The system acts for a client, as in a step of a workflow that one has started. Read policies
    /// then guard what it writes.
    pub acts_for_client: bool,
    /// Keeps an anonymous client from every action and query without a rule of its own, in an
    /// application that has a principal entity. A server sets it.
    pub anonymous_needs_rule: bool,
    pub detail: Detail,
    pub page_limit: PageLimit,
}

/// The most items that a query gives at once, whatever its own `maxPageSize`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageLimit(pub usize);

impl Default for PageLimit {
    fn default() -> Self {
        Self(100)
    }
}

impl Caller {
    /// Whether read policies guard what this caller writes.
    pub fn is_guarded(&self) -> bool {
        !self.is_system || self.acts_for_client
    }

    /// Whether this caller reaches only what has a rule of its own.
    pub fn needs_rule(&self, program: &Program) -> bool {
        !self.is_system
            && self.principal.is_null()
            && self.anonymous_needs_rule
            && program.ir().principal_entity_id.is_some()
    }
}

/// What a caller asks to do.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    Invoke(axiom_schema::Id),
    Read(axiom_schema::Id),
}

impl Access {
    /// What an authorization policy sees as `axiom_operation` and `axiom_resource`.
    pub(crate) fn policy_locals(self) -> [Value; 2] {
        let (id, kind) = match self {
            Self::Invoke(id) => (id, "action"),
            Self::Read(id) => (id, "query"),
        };
        let resource = [("id", id.as_str().into()), ("kind", kind.into())];
        [self.operation().into(), Value::Record(resource.into_iter().collect())]
    }

    /// For an anonymous caller of something that has no rule.
    pub(crate) fn needs_principal(self) -> Diagnostic {
        let message = match self {
            Self::Invoke(id) => format!("`{id}` has no `authorization`"),
            Self::Read(id) => format!("`{id}` has no `authorizationPolicy`"),
        };
        self.denial(format!("{message}, so it needs a caller who is signed in."), "anonymous")
    }

    pub(crate) fn check(
        self,
        decision: Decision,
        program: &Program,
        principal: &Value,
    ) -> Result<(), Diagnostic> {
        if decision.is_allowed() {
            return Ok(());
        }
        let message = match (self, decision.error()) {
            (Self::Invoke(id) | Self::Read(id), Some(_)) => {
                format!("The rule of `{id}` failed to evaluate, so it admits nobody.")
            }
            (Self::Invoke(id), None) => format!("The caller may not invoke `{id}`."),
            (Self::Read(id), None) => format!("The caller may not run `{id}`."),
        };
        let mut denial = self.denial(message, decision.reason());
        if let Some(identity) = program.identity(principal) {
            denial = denial.with("principal", identity);
        }
        if let Some(cause) = decision.error() {
            denial = denial.with("cause", cause);
        }
        Err(denial)
    }

    fn operation(self) -> &'static str {
        match self {
            Self::Invoke(_) => "action.invoke",
            Self::Read(_) => "query.read",
        }
    }

    fn denial(self, message: String, reason: &str) -> Diagnostic {
        let denial = Diagnostic::error("AUTHORIZATION_DENIED", message);
        let denial = match self {
            Self::Invoke(id) => denial.with("actionId", id),
            Self::Read(id) => denial.with("queryId", id),
        };
        denial.with("operation", self.operation()).with("reason", reason)
    }
}

//! Who may invoke an action.

use axiom_schema::Diagnostic;

use crate::program::ActionCode;
use crate::{Detail, Draws, Program, State, Value};

/// Who invokes an action. The default is an anonymous client that is told of no state.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// A record of the principal entity. It is null for an anonymous client and for the system.
    pub principal: Value,
    /// Whether the source of the invocation is `system`, as a trigger's is, and not `client`.
    pub is_system: bool,
    /// Keeps an anonymous client from every action without an `authorization`, in an application
    /// that has a principal entity. A server sets it.
    pub anonymous_needs_rule: bool,
    pub detail: Detail,
}

impl Caller {
    /// Whether this caller reaches only what has a rule of its own.
    pub fn needs_rule(&self, program: &Program) -> bool {
        !self.is_system
            && self.principal.is_null()
            && self.anonymous_needs_rule
            && program.ir().principal_entity_id.is_some()
    }
}

/// The action, if it exists and is open to this kind of caller.
pub(super) fn open_action<'p>(
    program: &'p Program,
    action_id: &str,
    caller: &Caller,
) -> Result<&'p ActionCode, Diagnostic> {
    let Some(action) = program.action(action_id) else {
        let message = "The authority has no action with this id.";
        return Err(Diagnostic::error("UNKNOWN_SERVER_ACTION", message).with("actionId", action_id));
    };
    let id = action.id;
    let (source, is_allowed) = if caller.is_system {
        ("system", action.allows_system)
    } else {
        ("client", action.allows_client)
    };
    if !is_allowed {
        let message = format!("The {source} may not invoke `{id}`.");
        let denial = Diagnostic::error("INVOCATION_SOURCE_NOT_ALLOWED", message);
        return Err(denial.with("actionId", id).with("source", source));
    }
    if action.authorization.is_none() && caller.needs_rule(program) {
        let message =
            format!("`{id}` has no `authorization`, so it needs a caller who is signed in.");
        return Err(denial(action, message));
    }
    Ok(action)
}

/// Evaluates the action's rule, if it has one.
pub(super) fn authorize(
    state: &mut State,
    action: &ActionCode,
    caller: &Caller,
    draws: &mut dyn Draws,
) -> Result<(), Diagnostic> {
    let Some(rule) = &action.authorization else { return Ok(()) };
    let id = action.id;
    match state.admits(rule, &[], &caller.principal, draws) {
        Ok(true) => Ok(()),
        Ok(false) => {
            let denial = denial(action, format!("The caller may not invoke `{id}`."));
            Err(match state.program().identity(&caller.principal) {
                Some(identity) => denial.with("principal", identity),
                None => denial,
            })
        }
        Err(cause) => {
            let message = format!("The rule of `{id}` failed to evaluate, so it admits nobody.");
            Err(denial(action, message).with("cause", cause))
        }
    }
}

fn denial(action: &ActionCode, message: String) -> Diagnostic {
    Diagnostic::error("AUTHORIZATION_DENIED", message).with("actionId", action.id)
}

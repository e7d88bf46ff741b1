//! Who may invoke an action.

use axiom_schema::Diagnostic;

use crate::caller::Access;
use crate::decision::Decision;
use crate::program::ActionCode;
use crate::{Caller, Draws, Program, State};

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
    if action.rules.is_empty() && caller.needs_rule(program) {
        return Err(Access::Invoke(id).needs_principal());
    }
    Ok(action)
}

/// Evaluates the action's rules, if it has any.
pub(super) fn authorize(
    state: &mut State,
    action: &ActionCode,
    caller: &Caller,
    draws: &mut dyn Draws,
) -> Result<(), Diagnostic> {
    if action.rules.is_empty() {
        return Ok(());
    }
    let (access, principal) = (Access::Invoke(action.id), &caller.principal);
    let decision = state
        .compute(principal, draws, &[], |run| run.decide(&action.rules, || access.policy_locals()))
        .unwrap_or_else(Decision::failed);
    access.check(decision, state.program(), principal)
}

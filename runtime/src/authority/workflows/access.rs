//! Who may start a workflow, and who may see or cancel an instance.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use axiom_engine::workflow::{Instance, InstanceOperation};
use axiom_schema::{Diagnostic, Id};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::authority::callers::caller_name;
use crate::authority::codes::as_denial;
use crate::authority::{Authority, core};
use crate::{Program, Value};

/// Where a call about workflows comes from. That decides what holds where no policy is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asker {
    /// Whoever runs the server. No policy keeps them from seeing or cancelling an instance.
    Operator,
    /// The program that holds the authority. It may start any workflow and see any instance.
    Host,
    /// Anyone. Steps run as the system, so a client starts only a workflow whose policy says so.
    Client,
}

/// Finds the principal of a credential. An authenticator that fails denies.
pub(super) fn admit(
    authority: &mut Authority,
    credential: Option<String>,
    asker: Asker,
    then: impl FnOnce(&mut Authority, Result<Value, Diagnostic>) + Send + 'static,
) {
    if asker == Asker::Operator {
        return core::admit_trusted(authority, |authority, admission| {
            then(authority, admission.map(|()| Value::Null));
        });
    }
    core::admit(authority, credential, |authority, principal| {
        then(authority, principal.map_err(|why| as_denial(why, None)));
    });
}

fn denial(message: String, operation: &str, reason: &str) -> Diagnostic {
    let denial = Diagnostic::error("AUTHORIZATION_DENIED", message);
    denial.with("operation", operation).with("reason", reason)
}

pub(super) fn check_start(
    program: &Arc<Program>,
    id: Id,
    principal: &Value,
    asker: Asker,
) -> Result<(), Diagnostic> {
    let (message, reason) = match program.decide_start(id, principal) {
        Some(decision) if decision.is_allowed() => return Ok(()),
        Some(decision) => (format!("The caller may not start `{id}`."), decision.reason()),
        None if asker != Asker::Client => return Ok(()),
        None => (format!("`{id}` has no `startPolicy`, so no client may start it."), "no-policy"),
    };
    Err(denial(message, "workflow.start", reason))
}

/// A caller who asks about instances.
pub(super) struct Viewer<'a> {
    pub program: &'a Arc<Program>,
    pub principal: &'a Value,
    pub asker: Asker,
}

impl Viewer<'_> {
    pub(super) fn check(
        &self,
        id: &str,
        instance: &Instance,
        operation: InstanceOperation,
    ) -> Result<(), Diagnostic> {
        let Self { program, principal, asker } = *self;
        if asker == Asker::Operator {
            return Ok(());
        }
        let resource = || resource(id, instance);
        let reason =
            match program.decide_access(instance.workflow_id, principal, operation, resource) {
                Some(decision) if decision.is_allowed() => return Ok(()),
                Some(decision) => decision.reason(),
                None if asker == Asker::Host && operation != InstanceOperation::Cancel => {
                    return Ok(());
                }
                None if self.owns(instance) => return Ok(()),
                None => "owner-mismatch",
            };
        let message = "The caller may not reach this workflow instance.".to_owned();
        Err(denial(message, operation.as_str(), reason))
    }

    /// Anonymous clients cannot be told apart, so they own nothing.
    fn can_own(&self) -> bool {
        self.asker == Asker::Host || !self.principal.is_null()
    }

    fn owns(&self, instance: &Instance) -> bool {
        self.can_own()
            && caller_name(self.program, self.principal)
                == caller_name(self.program, &instance.principal)
    }
}

/// What a policy sees as `axiom_resource`.
fn resource(id: &str, instance: &Instance) -> Value {
    let entries = [
        ("id", id.into()),
        ("kind", "workflow-instance".into()),
        ("workflowId", instance.workflow_id.as_str().into()),
        ("status", instance.status.as_str().into()),
        ("ownerFingerprint", fingerprint(&instance.principal).as_str().into()),
    ];
    Value::Record(entries.into_iter().collect())
}

fn fingerprint(principal: &Value) -> String {
    let text = if principal.is_null() { r#""anon""#.to_owned() } else { principal.canonical() };
    let mut fingerprint = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()));
    fingerprint.truncate(22);
    fingerprint
}

//! A caller's start of a workflow.

use std::sync::Arc;

use axiom_engine::Caller;
use axiom_engine::workflow::{Status, WorkflowStart};
use axiom_schema::protocol::StartWorkflow;
use axiom_schema::{Diagnostic, Id, nearest};
use smol_str::SmolStr;

use super::access::{self, Asker};
use super::view::StartedWorkflow;
use crate::authority::Authority;
use crate::authority::blobs::Claims;
use crate::authority::callers::caller_name;
use crate::authority::core::Core;
use crate::authority::instances::{self, Instances};
use crate::{Program, Value};

const MAX_KEY_BYTES: usize = 1024;

pub(super) type Reply = Box<dyn FnOnce(Result<StartedWorkflow, Diagnostic>) + Send>;

/// A start that has passed every check which needs no state.
struct Admitted {
    start: WorkflowStart,
    caller: Caller,
    key: Option<String>,
    claims: Claims,
}

impl Authority {
    /// Starts an instance, and answers once it waits or has ended.
    pub fn start_workflow(
        &mut self,
        request: StartWorkflow<Value>,
        asker: Asker,
        reply: impl FnOnce(Result<StartedWorkflow, Diagnostic>) + Send + 'static,
    ) {
        access::admit(self, request.credential.clone(), asker, move |authority, principal| {
            let mut admitted = match principal.and_then(|it| admit(authority, request, asker, it)) {
                Ok(admitted) => admitted,
                Err(why) => return reply(Err(why)),
            };
            let claims = std::mem::take(&mut admitted.claims);
            claims.look_up(authority, move |authority, claims, error| match error {
                Some(why) => reply(Err(why)),
                None => Admitted { claims, ..admitted }.queue(&mut authority.core, Box::new(reply)),
            });
        });
    }
}

fn admit(
    Authority { core, blobs, .. }: &mut Authority,
    StartWorkflow { workflow_id, arguments, idempotency_key, .. }: StartWorkflow<Value>,
    asker: Asker,
    principal: Value,
) -> Result<Admitted, Diagnostic> {
    let program = Arc::clone(&core.program);
    let workflow = program.workflow(&workflow_id);
    let workflow = workflow.ok_or_else(|| not_found(&program, &workflow_id, asker))?;
    access::check_start(&program, workflow.id, &principal, asker)?;
    let start = program.bind_inputs(workflow, &arguments)?;
    let key = idempotency_key.filter(|key| !key.is_empty());
    if key.as_ref().is_some_and(|key| key.len() > MAX_KEY_BYTES) {
        let message = format!("An idempotency key may have at most {MAX_KEY_BYTES} bytes.");
        return Err(Diagnostic::error("MALFORMED_REQUEST", message));
    }
    let claims = blobs.claim(core, &program.blobs_in(&start)?);
    Ok(Admitted { start, caller: core.client(principal), key, claims })
}

fn not_found(program: &Program, id: &str, asker: Asker) -> Diagnostic {
    let known = program.ir().workflows.iter().map(|workflow| workflow.id.as_str());
    // A client is not told the names of workflows that it may not start.
    let hint = nearest(id, known).filter(|_| asker == Asker::Host);
    let hint = hint.map(|id| format!(" Did you mean `{id}`?")).unwrap_or_default();
    Diagnostic::error("WORKFLOW_NOT_FOUND", format!("There is no workflow `{id:.200}`.{hint}"))
}

impl Admitted {
    fn queue(self, core: &mut Core, reply: Reply) {
        let decide = move |authority: &mut Authority| self.decide(authority);
        core.queue.request("workflow", decide, |authority, decided| match decided.flatten() {
            Ok((started, true)) if started.status == Status::Running => {
                wait_for(authority, started.instance_id, reply);
            }
            outcome => reply(outcome.map(|(started, _)| started)),
        });
    }

    /// Also says whether the instance is new.
    fn decide(&self, authority: &mut Authority) -> Result<(StartedWorkflow, bool), Diagnostic> {
        let Authority { core, instances, .. } = authority;
        let (workflow_id, key) = (self.start.workflow_id, self.key.as_deref());
        if let Some(key) = key {
            let owner = caller_name(&core.program, &self.caller.principal);
            if let Some(id) = instances.index(core).started_with(workflow_id, owner, key) {
                return Ok((self.repeat(core, workflow_id, id)?, false));
            }
        }
        if !self.claims.hold(core, &self.caller) {
            return Err(axiom_engine::blob_denial());
        }
        instances.check_room(core, std::slice::from_ref(&self.start))?;
        let (instance_id, status) =
            instances.stage_start(core, self.start.clone(), &self.caller, key);
        Ok((StartedWorkflow { instance_id, status }, true))
    }

    fn repeat(
        &self,
        core: &Core,
        workflow_id: Id,
        id: &SmolStr,
    ) -> Result<StartedWorkflow, Diagnostic> {
        let instance = &instances::find(core, id).expect("the index follows the ledger").instance;
        let workflow = core.program.workflow(workflow_id.as_str());
        let mut inputs =
            workflow.into_iter().flat_map(|it| it.inputs.iter()).map(|it| it.id.as_str());
        if inputs.any(|input| instance.values.get(input) != self.start.inputs.get(input)) {
            let message = "This idempotency key has started the workflow with other arguments.";
            return Err(Diagnostic::error("REQUEST_ID_REUSED", message));
        }
        Ok(StartedWorkflow { instance_id: id.clone(), status: instance.status })
    }
}

/// Answers once a turn of the instance has found it no longer running.
fn wait_for(authority: &mut Authority, id: SmolStr, reply: Reply) {
    let Authority { core, instances, workflows, .. } = authority;
    if workflows.is_running
        && is_attended(core, instances, &id)
        && !workflows.resting.contains_key(&id)
    {
        workflows.starters.insert(id, reply);
    } else {
        answer_as_running(id, reply);
    }
}

/// Whether this authority has given the instance a turn, or is about to.
pub(super) fn is_attended(core: &mut Core, instances: &mut Instances, id: &SmolStr) -> bool {
    instances.index(core).is_taken(id)
        || instances::find(core, id).is_some_and(|stored| {
            let is_foreign =
                stored.lease.as_ref().is_some_and(|it| core.instance.is_of_another(it));
            stored.instance.status == Status::Running && !is_foreign
        })
}

/// A turn of the instance is durable, and has left it with this status.
pub(super) fn note_turn(authority: &mut Authority, id: &SmolStr, status: Option<Status>) {
    if status != Some(Status::Running)
        && let Some(reply) = authority.workflows.starters.remove(id)
    {
        let status = status.unwrap_or(Status::Running);
        reply(Ok(StartedWorkflow { instance_id: id.clone(), status }));
    }
}

pub(super) fn answer_as_running(instance_id: SmolStr, reply: Reply) {
    reply(Ok(StartedWorkflow { instance_id, status: Status::Running }));
}

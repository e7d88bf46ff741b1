//! Inspecting and cancelling instances, for the host and for clients.

use std::collections::BTreeMap;
use std::sync::Arc;

use axiom_engine::workflow::{InstanceOperation, Status};
use axiom_schema::Diagnostic;
use axiom_schema::protocol::{InspectWorkflows, InstanceRequest, WorkflowCall, WorkflowResult};
use serde::Serialize;
use smol_str::SmolStr;

use super::access::{self, Asker, Viewer};
use super::start;
use super::view::{CancelledWorkflow, WorkflowHistoryEntry, WorkflowView};
use crate::Value;
use crate::adapter::StoredInstance;
use crate::authority::Authority;
use crate::authority::callers::caller_name;
use crate::authority::core::Core;
use crate::authority::instances::{self, Instances, Listing};

const DEFAULT_LIST_LENGTH: u64 = 100;
const MAX_LIST_LENGTH: u64 = 10_000;

impl Authority {
    /// Prevents all further steps of an instance. It undoes nothing.
    pub fn cancel_workflow(
        &mut self,
        InstanceRequest { instance_id, credential }: InstanceRequest,
        asker: Asker,
        reply: impl FnOnce(Result<CancelledWorkflow, Diagnostic>) + Send + 'static,
    ) {
        let id = SmolStr::from(instance_id);
        let own_id = id.clone();
        let decide = move |authority: &mut Authority, viewer: &Viewer| {
            cancel(&mut authority.core, viewer, &id)
        };
        ask(self, credential, asker, decide, move |authority, status| {
            if let Ok(status) = status {
                start::note_turn(authority, &own_id, Some(status));
            }
            reply(status.map(|status| CancelledWorkflow { ok: true, status }));
        });
    }

    /// `None` if there is no such instance, or the caller may not see it.
    pub fn get_workflow(
        &mut self,
        InstanceRequest { instance_id, credential }: InstanceRequest,
        asker: Asker,
        reply: impl FnOnce(Result<Option<WorkflowView>, Diagnostic>) + Send + 'static,
    ) {
        let id = SmolStr::from(instance_id);
        let decide = move |authority: &mut Authority, viewer: &Viewer| {
            let is_shown = reach(&authority.core, viewer, &id, InstanceOperation::Inspect).is_ok();
            let Authority { core, instances, .. } = authority;
            instances.index(core);
            Ok(view(core, instances, &id).filter(|_| is_shown))
        };
        ask(self, credential, asker, decide, |_, view| reply(nothing_if_denied(view)));
    }

    /// Oldest first. It is empty if there is no such instance, or the caller may not see it.
    pub fn workflow_history(
        &mut self,
        InstanceRequest { instance_id, credential }: InstanceRequest,
        asker: Asker,
        reply: impl FnOnce(Result<Vec<WorkflowHistoryEntry>, Diagnostic>) + Send + 'static,
    ) {
        let id = SmolStr::from(instance_id);
        let decide = move |Authority { core, .. }: &mut Authority, viewer: &Viewer| {
            let stored = reach(core, viewer, &id, InstanceOperation::History).ok();
            let entries = stored.into_iter().flat_map(|it| instances::history(core, &id, it));
            Ok(entries
                .enumerate()
                .map(|(seq, it)| WorkflowHistoryEntry::new(&id, seq, it))
                .collect())
        };
        ask(self, credential, asker, decide, |_, entries| reply(nothing_if_denied(entries)));
    }

    /// The instances that the caller may see, last updated first.
    pub fn inspect_workflows(
        &mut self,
        request: InspectWorkflows,
        asker: Asker,
        reply: impl FnOnce(Result<Vec<WorkflowView>, Diagnostic>) + Send + 'static,
    ) {
        self.inspect_workflows_where(request, asker, |_| true, reply);
    }

    /// The same, of those that are wanted. It costs all that it passes over.
    pub fn inspect_workflows_where(
        &mut self,
        InspectWorkflows { limit, credential }: InspectWorkflows,
        asker: Asker,
        is_wanted: fn(&WorkflowView) -> bool,
        reply: impl FnOnce(Result<Vec<WorkflowView>, Diagnostic>) + Send + 'static,
    ) {
        let limit = limit.unwrap_or(DEFAULT_LIST_LENGTH);
        if limit > MAX_LIST_LENGTH {
            let message = format!("`limit` may be at most {MAX_LIST_LENGTH}.");
            return reply(Err(Diagnostic::error("LIMIT_EXCEEDED", message)));
        }
        let decide = move |authority: &mut Authority, viewer: &Viewer| {
            let Authority { core, instances, .. } = authority;
            instances.index(core);
            Ok(newest(core, instances, viewer, limit as usize, is_wanted))
        };
        ask(self, credential, asker, decide, |_, views| reply(nothing_if_denied(views)));
    }
}

/// Answers a client's message.
pub(in crate::authority) fn answer_request(
    authority: &mut Authority,
    call: WorkflowCall<Value>,
    reply: impl FnOnce(WorkflowResult<Value>) + Send + 'static,
) {
    fn result_of(outcome: Result<impl Serialize, Diagnostic>) -> WorkflowResult<Value> {
        let value = |result| Value::from(&serde_json::to_value(result).unwrap_or_default());
        WorkflowResult::new(outcome.map(value))
    }
    macro_rules! pass_to {
        ($method:ident, $request:ident) => {
            authority.$method($request, Asker::Client, |outcome| reply(result_of(outcome)))
        };
    }
    match call {
        WorkflowCall::StartWorkflow(request) => pass_to!(start_workflow, request),
        WorkflowCall::CancelWorkflow(request) => pass_to!(cancel_workflow, request),
        WorkflowCall::GetWorkflow(request) => pass_to!(get_workflow, request),
        WorkflowCall::InspectWorkflows(request) => pass_to!(inspect_workflows, request),
        WorkflowCall::WorkflowHistory(request) => pass_to!(workflow_history, request),
    }
}

/// Authenticates a caller, and decides in a turn, so that the answer tells only what is durable.
fn ask<T: Send + 'static>(
    authority: &mut Authority,
    credential: Option<String>,
    asker: Asker,
    decide: impl Fn(&mut Authority, &Viewer) -> Result<T, Diagnostic> + Send + 'static,
    then: impl FnOnce(&mut Authority, Result<T, Diagnostic>) + Send + 'static,
) {
    access::admit(authority, credential, asker, move |authority, principal| {
        let principal = match principal {
            Ok(principal) => principal,
            Err(why) => return then(authority, Err(why)),
        };
        let program = Arc::clone(&authority.core.program);
        let decide = move |authority: &mut Authority| {
            decide(authority, &Viewer { program: &program, principal: &principal, asker })
        };
        let then =
            |authority: &mut Authority, decided: Result<_, _>| then(authority, decided.flatten());
        authority.core.queue.request("workflow", decide, then);
    });
}

fn nothing_if_denied<T: Default>(outcome: Result<T, Diagnostic>) -> Result<T, Diagnostic> {
    outcome
        .or_else(|why| if why.code == "AUTHORIZATION_DENIED" { Ok(T::default()) } else { Err(why) })
}

/// A client cannot tell an instance that is denied to it from one that does not exist.
fn reach<'a>(
    core: &'a Core,
    viewer: &Viewer,
    id: &str,
    operation: InstanceOperation,
) -> Result<&'a Arc<StoredInstance>, Diagnostic> {
    let not_found = || {
        let message = format!("There is no workflow instance `{id:.200}`.");
        Diagnostic::error("WORKFLOW_INSTANCE_NOT_FOUND", message)
    };
    let stored = instances::find(core, id).ok_or_else(not_found)?;
    match viewer.check(id, &stored.instance, operation) {
        Ok(()) => Ok(stored),
        Err(_) if viewer.asker == Asker::Client => Err(not_found()),
        Err(why) => Err(why),
    }
}

fn cancel(core: &mut Core, viewer: &Viewer, id: &SmolStr) -> Result<Status, Diagnostic> {
    let stored = reach(core, viewer, id, InstanceOperation::Cancel)?;
    if stored.instance.status.has_ended() {
        return Ok(stored.instance.status);
    }
    let mut stored = StoredInstance::clone(stored);
    stored.instance.cancel(instances::now(core));
    instances::stage(core, id, stored, 0.0);
    Ok(Status::Cancelled)
}

/// The index must be up to date.
fn view(core: &Core, instances: &Instances, id: &SmolStr) -> Option<WorkflowView> {
    let stored = instances::find(core, id)?;
    Some(WorkflowView::new(id, &stored.instance, instances.definition_of(stored).map(Arc::as_ref)))
}

/// The last updated instances that the viewer may see. The index must be up to date.
fn newest(
    core: &Core,
    instances: &Instances,
    viewer: &Viewer,
    limit: usize,
    is_wanted: fn(&WorkflowView) -> bool,
) -> Vec<WorkflowView> {
    let (index, own) =
        (instances.last_index(), Listing::OfOwner(caller_name(&core.program, viewer.principal)));
    let mut newest = BTreeMap::new();
    for workflow_id in index.workflows() {
        let workflow = core.program.workflow(workflow_id.as_str());
        let has_policy = workflow.is_some_and(|it| it.instance_access_policy.is_some());
        let only = (!has_policy && viewer.asker == Asker::Client).then_some(&own);
        let is_alike = !core.program.access_turns_on_instance(workflow_id);
        for listing in index.listings(workflow_id, only) {
            for (key, id) in listing {
                if newest.len() == limit && newest.keys().next().is_none_or(|oldest| key < *oldest)
                {
                    break;
                }
                if reach(core, viewer, id, InstanceOperation::Inspect).is_ok() {
                    newest.extend(view(core, instances, id).filter(is_wanted).map(|it| (key, it)));
                } else if is_alike {
                    // The answer is the same for the rest of this listing.
                    break;
                }
                if newest.len() > limit {
                    newest.pop_first();
                }
            }
        }
    }
    newest.into_values().rev().collect()
}

//! Invocations and snapshots, as callers ask for them.

use std::sync::Arc;

use axiom_schema::Diagnostic;
use axiom_schema::protocol::{
    ErrorResponse, InvokeRequest, InvokeResult, Request, Response, SnapshotRequest, SnapshotResult,
};

use super::call::{Call, Invoker, Step};
use super::query::Question;
use super::receipts::Fingerprint;
use super::turns::Work;
use super::{Authority, Lists, public_response};
use crate::Value;
use crate::adapter::{Report, ReportKind};
use crate::engine::{Detail, Shown};

const MAX_REQUEST_ID_BYTES: usize = 1024;

/// What only the host may ask of an invocation.
#[derive(Clone, Copy, Debug, Default)]
pub struct InvokeOptions {
    /// Invokes as a trigger does: with the source `system`, and no principal.
    pub as_system: bool,
    /// Runs the queries and the action, answers, and keeps nothing.
    pub dry_run: bool,
}

type Reply = Box<dyn FnOnce(InvokeResult<Value>, Option<Lists>) + Send>;

enum Draft {
    Waits(Box<(Call, Question)>),
    Answer(InvokeResult<Value>, Option<Lists>),
}

struct Invocation {
    action_id: String,
    arguments: Value,
    invoker: Invoker,
    fingerprint: Option<Fingerprint>,
    /// Set once it has waited for an adapter.
    call: Option<Call>,
    draft: Option<Draft>,
    reply: Reply,
}

impl Work for Invocation {
    fn is_turn(&self) -> bool {
        true
    }

    fn decide(&mut self, authority: &mut Authority) {
        let detail = self.invoker.detail;
        if let Some((result, lists)) =
            self.fingerprint.as_ref().and_then(|request| authority.replay(request, detail))
        {
            authority.stage_report(|authority| Report {
                kind: if result.replayed { ReportKind::Replay } else { ReportKind::Reject },
                action_id: authority.program.action(&self.action_id).map(|action| action.id),
                request_id: self.invoker.request_id.clone(),
                ok: Some(result.ok),
                diagnostics: result.diagnostics.clone(),
                ..Report::default()
            });
            self.draft = Some(Draft::Answer(result, lists));
            return;
        }
        let step = match self.call.clone() {
            Some(call) => authority.continue_call(call),
            None => authority.begin_call(&self.action_id, &self.arguments, self.invoker.clone()),
        };
        self.draft = Some(match step {
            Step::Waits(waiting) => Draft::Waits(waiting),
            Step::Ended(ending) => {
                let mut result = InvokeResult::new(
                    ending.ok,
                    ending.diagnostics,
                    ending.changes,
                    authority.pipeline.revision,
                );
                result.failed = ending.failed;
                if let Some(fingerprint) = self
                    .fingerprint
                    .as_ref()
                    .filter(|_| ending.is_final && !self.invoker.is_dry_run)
                {
                    authority.stage_receipt(
                        fingerprint,
                        &result,
                        ending.lists.as_ref(),
                        ending.weight,
                    );
                }
                Draft::Answer(result, ending.lists)
            }
        });
    }

    fn conclude(mut self: Box<Self>, authority: &mut Authority) {
        match self.draft.take().expect("work is decided before it is concluded") {
            Draft::Answer(result, lists) => (self.reply)(result, lists),
            Draft::Waits(waiting) => authority.put_question(*waiting, |authority, call| {
                self.call = Some(call);
                authority.resume(self);
            }),
        }
    }

    fn abort(self: Box<Self>, authority: &mut Authority, why: Diagnostic) {
        (self.reply)(authority.refusal(why.with("actionId", self.action_id)), None);
    }
}

impl Authority {
    /// The entry for anyone: it takes no event, and its answers are filtered by
    /// [`public_response`].
    pub fn request(
        &mut self,
        request: Request<Value>,
        reply: impl FnOnce(Response<Value>) + Send + 'static,
    ) {
        let reply = |response| reply(public_response(response));
        match request {
            Request::Invoke(request) => self.invoke(request, InvokeOptions::default(), |result| {
                reply(Response::Result(result))
            }),
            Request::Snapshot(request) => self.snapshot(request, reply),
            _ => reply(Response::Error(ErrorResponse::malformed(
                "A client may only invoke an action or ask for a snapshot.",
            ))),
        }
    }

    /// Runs an action. The answer's diagnostics are unfiltered.
    pub fn invoke(
        &mut self,
        request: InvokeRequest<Value>,
        options: InvokeOptions,
        reply: impl FnOnce(InvokeResult<Value>) + Send + 'static,
    ) {
        self.invoke_for(request, options, false, |result, _| reply(result));
    }

    pub(super) fn invoke_for(
        &mut self,
        request: InvokeRequest<Value>,
        options: InvokeOptions,
        wants_rows: bool,
        reply: impl FnOnce(InvokeResult<Value>, Option<Lists>) + Send + 'static,
    ) {
        let InvokeRequest { action_id, arguments, credential, request_id } = request;
        let request_id = request_id.filter(|id| !id.is_empty());
        if request_id.as_ref().is_some_and(|id| id.len() > MAX_REQUEST_ID_BYTES) {
            let message = format!("A request id may have at most {MAX_REQUEST_ID_BYTES} bytes.");
            return reply(self.refusal(Diagnostic::error("MALFORMED_REQUEST", message)), None);
        }
        let echoed = request_id.clone();
        let reply = move |mut result: InvokeResult<Value>, lists| {
            result.request_id = echoed;
            reply(result, lists);
        };
        let trace = self.incoming_trace;
        let enqueue = move |authority: &mut Self, principal: Result<Value, Diagnostic>| {
            let principal = match principal {
                Ok(principal) => principal,
                Err(why) => return reply(authority.refusal(why), None),
            };
            let (is_system, is_dry_run) = (options.as_system, options.dry_run);
            let detail = match authority.may_observe(&principal) {
                true if wants_rows => Detail::Rows,
                true => Detail::States,
                false => Detail::Nothing,
            };
            let invoker = Invoker {
                principal,
                is_system,
                request_id,
                detail,
                is_dry_run,
                trace,
                ..Invoker::default()
            };
            let fingerprint = authority.fingerprint(&invoker, &action_id, &arguments);
            let reply = Box::new(reply);
            authority.enqueue(Box::new(Invocation {
                action_id,
                arguments,
                invoker,
                fingerprint,
                call: None,
                draft: None,
                reply,
            }));
        };
        if options.as_system {
            self.admit_trusted(|authority, admission| {
                enqueue(authority, admission.map(|()| Value::Null))
            });
        } else {
            self.admit(credential, enqueue);
        }
    }

    fn refusal(&self, why: Diagnostic) -> InvokeResult<Value> {
        InvokeResult::new(false, vec![why], Vec::new(), self.revision())
    }

    pub(super) fn may_observe(&self, principal: &Value) -> bool {
        !self.settings.requires_principal || !principal.is_null()
    }

    /// Reads the observable states, without waiting behind turns. The answer is a snapshot or an
    /// error.
    pub fn snapshot(
        &mut self,
        request: SnapshotRequest,
        reply: impl FnOnce(Response<Value>) + Send + 'static,
    ) {
        let SnapshotRequest { since_revision, credential } = request;
        let reply =
            |answer: Result<_, _>| {
                reply(answer.map_or_else(
                    |why| Response::Error(ErrorResponse::new(why)),
                    Response::Snapshot,
                ))
            };
        let read =
            move |authority: &mut Self, is_admitted: Result<bool, Diagnostic>| match is_admitted {
                Ok(true) => authority.chore(
                    move |authority| authority.observe(since_revision),
                    |_, snapshot| reply(snapshot),
                ),
                Ok(false) => reply(Err(Diagnostic::error(
                    "AUTHORIZATION_DENIED",
                    "An anonymous caller may not read state.",
                ))),
                Err(why) => reply(Err(why)),
            };
        self.admit(credential, |authority, principal| {
            let is_admitted = principal.map(|principal| authority.may_observe(&principal));
            read(authority, is_admitted)
        });
    }

    /// Answers once a read would: the authority is serving and has room, and a shared store has
    /// been reached.
    pub fn probe(&mut self, reply: impl FnOnce(Result<(), Diagnostic>) + Send + 'static) {
        self.admit_trusted(|authority, admission| match admission {
            Ok(()) => authority.chore(|_| (), |_, outcome| reply(outcome)),
            Err(why) => reply(Err(why)),
        });
    }

    pub(crate) fn observe(&mut self, since_revision: Option<u64>) -> SnapshotResult<Value> {
        let (program, revision) = (Arc::clone(&self.program), self.pipeline.revision);
        let since_revision = since_revision.filter(|since| *since <= revision);
        let wanted = program.ir().observable_state_ids.iter().copied().filter(|id| {
            let is_derived = program
                .state_position(id.as_str())
                .is_some_and(|at| program.states[at].derivation.is_some());
            let written_in = self.pipeline.state_revisions.get(id).copied().unwrap_or(0);
            is_derived || since_revision.is_none_or(|since| written_in > since)
        });
        let Shown { values, failed } =
            self.engine.snapshot(wanted, self.counters.caller(&Value::Null));
        self.stage_report(|_| Report {
            kind: ReportKind::Snapshot,
            revision: Some(revision),
            ..Report::default()
        });
        SnapshotResult::new(revision, values, failed, since_revision.is_some())
    }
}

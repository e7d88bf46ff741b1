//! The requests of the protocol, and the turn that an invocation takes.

use std::sync::Arc;

use axiom_engine::{Caller, Detail};
use axiom_schema::protocol::{ErrorResponse, InvokeRequest, InvokeResult, Request, Response};
use axiom_schema::{Diagnostic, Id};

use super::Authority;
use super::actions::{self, Ending, Invoker, OpenQuestion, Progress, Suspended};
use super::core::{Core, Work, admit, admit_trusted};
use super::lists::{Lists, RowResponse};
use super::public::public_response;
use super::receipts::{Answer, Fingerprint};
use super::workflows;
use crate::adapter::{Report, ReportKind};
use crate::{Program, Value};

const MAX_REQUEST_ID_BYTES: usize = 1024;

/// What only the host may ask of an invocation.
#[derive(Clone, Copy, Debug, Default)]
pub struct InvokeOptions {
    /// Invokes as a trigger does: with the source `system`, and no principal.
    pub as_system: bool,
    /// Runs the queries and the action, answers, and keeps nothing.
    pub dry_run: bool,
}

impl Authority {
    /// Answers a request from anyone. It takes no event, and its answers are filtered by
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
            Request::Query(request) => self.query(request, |result| reply(Response::Query(result))),
            Request::Workflow(call) => {
                workflows::answer_request(self, call, |result| reply(Response::Workflow(result)));
            }
            Request::Event(_) => reply(Response::Error(ErrorResponse::malformed(
                "A client may only invoke an action, run a query, call about workflows or ask for a \
                 snapshot.",
            ))),
        }
    }

    /// As [`request`](Self::request), but a stored collection comes as rows under their ids, and an
    /// invocation works out no derived collection.
    pub fn request_rows(
        &mut self,
        request: Request<Value>,
        reply: impl FnOnce(RowResponse) + Send + 'static,
    ) {
        if let Request::Invoke(request) = request {
            return submit(self, request, InvokeOptions::default(), Detail::Rows, |answer| {
                let response = public_response(Response::Result(answer.result));
                let lists = answer.lists.unwrap_or_else(|| Lists::new([], Vec::new()));
                reply(RowResponse { response, lists: Some(lists) });
            });
        }
        let program = Arc::clone(&self.core.program);
        self.request(request, move |mut response| {
            let lists = match &mut response {
                Response::Snapshot(result) => {
                    Some(Lists::take_from(&mut result.snapshot.states, &program))
                }
                _ => None,
            };
            reply(RowResponse { response, lists });
        });
    }

    /// Runs an action. The answer's diagnostics are unfiltered.
    pub fn invoke(
        &mut self,
        request: InvokeRequest<Value>,
        options: InvokeOptions,
        reply: impl FnOnce(InvokeResult<Value>) + Send + 'static,
    ) {
        submit(self, request, options, Detail::States, |answer| reply(answer.result));
    }
}

/// Authenticates an invocation and queues it. `detail` applies if the caller may see any state.
fn submit(
    authority: &mut Authority,
    request: InvokeRequest<Value>,
    options: InvokeOptions,
    detail: Detail,
    reply: impl FnOnce(Answer) + Send + 'static,
) {
    let InvokeRequest { action_id, arguments, credential, request_id } = request;
    let request_id = request_id.filter(|id| !id.is_empty());
    if request_id.as_ref().is_some_and(|id| id.len() > MAX_REQUEST_ID_BYTES) {
        let message = format!("A request id may have at most {MAX_REQUEST_ID_BYTES} bytes.");
        return reply(refuse(&authority.core, Diagnostic::error("MALFORMED_REQUEST", message)));
    }
    let echoed = request_id.clone();
    let reply = move |mut answer: Answer| {
        answer.result.request_id = echoed;
        reply(answer);
    };
    let trace = authority.core.admission.trace;
    let enqueue = move |authority: &mut Authority, principal: Result<Value, Diagnostic>| {
        let core = &mut authority.core;
        let principal = match principal {
            Ok(principal) => principal,
            Err(why) => return reply(refuse(core, why)),
        };
        let detail = if core.may_observe(&principal) { detail } else { Detail::Nothing };
        let caller = Caller { is_system: options.as_system, detail, ..core.client(principal) };
        let fingerprint = request_id
            .as_deref()
            .map(|id| Fingerprint::new(&core.program, &caller, id, &action_id, &arguments));
        let is_dry_run = options.dry_run;
        core.queue.push(Box::new(InvokeWork {
            action_id,
            arguments,
            invoker: Invoker { caller, request_id, is_dry_run, trace, ..Invoker::default() },
            fingerprint,
            suspended: None,
            decision: None,
            reply: Box::new(reply),
        }));
    };
    if options.as_system {
        admit_trusted(authority, |authority, admission| {
            enqueue(authority, admission.map(|()| Value::Null))
        });
    } else {
        admit(authority, credential, enqueue);
    }
}

fn refuse(core: &Core, why: Diagnostic) -> Answer {
    let result = InvokeResult::new(false, vec![why], Vec::new(), core.commits.durable_revision());
    Answer { result, lists: None }
}

enum Decision {
    Waits(Box<OpenQuestion>),
    Answers(Answer),
}

struct InvokeWork {
    action_id: String,
    arguments: Value,
    invoker: Invoker,
    /// `None` for a request without an id.
    fingerprint: Option<Fingerprint>,
    /// Set once it has waited for an adapter.
    suspended: Option<Suspended>,
    decision: Option<Decision>,
    reply: Box<dyn FnOnce(Answer) + Send>,
}

impl InvokeWork {
    fn replay(&self, authority: &mut Authority) -> Option<Answer> {
        let (core, detail) = (&mut authority.core, self.invoker.caller.detail);
        let answer = authority.receipts.replay(core, self.fingerprint.as_ref()?, detail)?;
        core.stage_report(|core| Report {
            kind: if answer.result.replayed { ReportKind::Replay } else { ReportKind::Reject },
            action_id: core.program.action_id(&self.action_id),
            request_id: self.invoker.request_id.clone(),
            ok: Some(answer.result.ok),
            diagnostics: answer.result.diagnostics.clone(),
            ..Report::default()
        });
        Some(answer)
    }

    /// Makes the answer, and stages its receipt if a repeat should get it too.
    fn answer(&self, authority: &mut Authority, ending: Ending) -> Answer {
        let Ending { ok, diagnostics, changes, failed, value, lists, weight, is_final } = ending;
        let core = &mut authority.core;
        let mut result = InvokeResult::new(ok, diagnostics, changes, core.commits.revision());
        (result.failed, result.value) = (failed, value);
        let answer = Answer { result, lists };
        if let Some(fingerprint) = &self.fingerprint
            && is_final
            && !self.invoker.is_dry_run
        {
            authority.receipts.stage(core, fingerprint, &answer, weight);
        }
        answer
    }
}

impl Work for InvokeWork {
    fn kind(&self) -> &'static str {
        "invoke"
    }

    fn subject(&self, program: &Program) -> Option<Id> {
        program.action_id(&self.action_id)
    }

    fn waits_in_line(&self) -> bool {
        true
    }

    fn decide(&mut self, authority: &mut Authority) {
        if let Some(answer) = self.replay(authority) {
            self.decision = Some(Decision::Answers(answer));
            return;
        }
        let progress = match self.suspended.clone() {
            Some(suspended) => actions::resume(authority, suspended),
            None => {
                actions::begin(authority, &self.action_id, &self.arguments, self.invoker.clone())
            }
        };
        self.decision = Some(match progress {
            Progress::Waits(question) => Decision::Waits(question),
            Progress::Ended(ending) => Decision::Answers(self.answer(authority, ending)),
        });
    }

    fn conclude(mut self: Box<Self>, authority: &mut Authority) {
        match self.decision.take().expect("work is decided before it is concluded") {
            Decision::Answers(answer) => (self.reply)(answer),
            Decision::Waits(question) => question.put(authority, |authority, suspended| {
                self.suspended = Some(suspended);
                authority.core.queue.resume(self);
            }),
        }
    }

    fn abort(self: Box<Self>, authority: &mut Authority, why: Diagnostic) {
        (self.reply)(refuse(&authority.core, why.with("actionId", self.action_id)));
    }
}

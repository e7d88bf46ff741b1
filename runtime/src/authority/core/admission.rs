//! Lets requests in while the authority is serving, and finds out whose they are.

use std::mem::{replace, take};

use axiom_schema::Diagnostic;

use super::inbox::{self, Deadline, Job};
use super::{Core, queue};
use crate::Value;
use crate::adapter::Completion;
use crate::authority::Authority;
use crate::authority::codes::{AUTHENTICATION_FAILED, BUSY, stopped};
use crate::telemetry::Span;

#[derive(Default, PartialEq)]
enum Phase {
    #[default]
    Starting,
    Serving,
    Stopped,
}

#[derive(Default)]
pub(in crate::authority) struct Admission {
    phase: Phase,
    /// The requests that came before the authority was serving.
    early: Vec<Job>,
    /// The step of a trace under which requests are being submitted at this moment.
    pub trace: Option<Span>,
}

impl Admission {
    pub(in crate::authority) fn is_serving(&self) -> bool {
        self.phase == Phase::Serving
    }

    pub(in crate::authority) fn is_stopped(&self) -> bool {
        self.phase == Phase::Stopped
    }

    pub(super) fn waiting(&self) -> usize {
        self.early.len()
    }
}

/// Begins to serve. `first` runs before the requests that have waited for this.
pub(in crate::authority) fn open(authority: &mut Authority, first: impl FnOnce(&mut Authority)) {
    authority.core.admission.phase = Phase::Serving;
    first(authority);
    release_early_requests(authority);
}

/// Stops for good: aborts all that is queued, and gives up every call but those to the store.
/// `first` runs before any of that.
pub(in crate::authority) fn close(authority: &mut Authority, first: impl FnOnce(&mut Authority)) {
    authority.core.admission.phase = Phase::Stopped;
    authority.core.commits.cancel_recheck();
    first(authority);
    queue::abort_all(authority, &stopped());
    inbox::give_up_calls(authority);
    // The turns that were waiting for those calls have come back to the queue.
    while authority.core.queue.len() > 0 {
        queue::abort_all(authority, &stopped());
    }
    release_early_requests(authority);
}

fn release_early_requests(authority: &mut Authority) {
    for job in take(&mut authority.core.admission.early) {
        job(authority);
    }
}

/// Lets a request in, and gives its principal.
pub(in crate::authority) fn admit(
    authority: &mut Authority,
    credential: Option<String>,
    then: impl FnOnce(&mut Authority, Result<Value, Diagnostic>) + Send + 'static,
) {
    let then = in_request_span(then);
    when_serving(authority, move |authority, admission| match admission {
        Ok(()) => authenticate(&mut authority.core, credential.as_deref(), then),
        Err(why) => then(authority, Err(why)),
    });
}

/// Finds the principal of a credential. `then` never runs within this call.
pub(in crate::authority) fn authenticate(
    core: &mut Core,
    credential: Option<&str>,
    then: impl FnOnce(&mut Authority, Result<Value, Diagnostic>) + Send + 'static,
) {
    let authenticator = core.adapters.authenticator.clone();
    let deadline = if authenticator.is_some() { Deadline::Lookup } else { Deadline::UntilStopped };
    let call = |done: Completion<Value>| match authenticator {
        Some(authenticator) => authenticator.authenticate(credential, done),
        None => done.succeed(Value::Null),
    };
    core.ask(deadline, call, |authority, answer| {
        let principal = match answer {
            Ok(principal) => Ok(authority.core.program.principal_in_utc(principal)),
            Err(_) if authority.core.admission.is_stopped() => Err(stopped()),
            Err(error) => {
                let message = format!("Authentication failed: {error}");
                let why = Diagnostic::error(AUTHENTICATION_FAILED, message);
                Err(why.with("operation", "authentication").with("reason", "authentication-error"))
            }
        };
        then(authority, principal);
    });
}

/// Lets in a request that has no caller. It passes through the inbox once, as one that is
/// authenticated does, so that the two kinds keep their order.
pub(in crate::authority) fn admit_trusted(
    authority: &mut Authority,
    then: impl FnOnce(&mut Authority, Result<(), Diagnostic>) + Send + 'static,
) {
    let then = in_request_span(then);
    when_serving(authority, |authority, admission| match admission {
        Ok(()) => authority.core.ask(
            Deadline::UntilStopped,
            |done| done.succeed(()),
            |authority, passed| then(authority, passed.map_err(|_| stopped())),
        ),
        Err(why) => then(authority, Err(why)),
    });
}

/// Admission ends in a later step than the one in which the host submitted the request. This
/// carries the host's tracing span there, and makes it the parent of the turns that `then` queues.
fn in_request_span<T>(
    then: impl FnOnce(&mut Authority, T) + Send + 'static,
) -> impl FnOnce(&mut Authority, T) + Send + 'static {
    let span = tracing::Span::current();
    move |authority, admission| {
        let outer = replace(&mut authority.core.queue.request_span, span.clone());
        span.in_scope(|| then(authority, admission));
        authority.core.queue.request_span = outer;
    }
}

fn when_serving(
    authority: &mut Authority,
    then: impl FnOnce(&mut Authority, Result<(), Diagnostic>) + Send + 'static,
) {
    let core = &mut authority.core;
    let limit = core.settings.max_pending_requests;
    if core.admission.is_stopped() {
        then(authority, Err(stopped()));
    } else if core.pending() >= limit {
        let message = format!("{limit} requests are waiting already. Try again later.");
        then(authority, Err(Diagnostic::error(BUSY, message)));
    } else if core.admission.is_serving() {
        then(authority, Ok(()));
    } else {
        core.admission.early.push(Box::new(|authority| {
            let admission =
                if authority.core.admission.is_stopped() { Err(stopped()) } else { Ok(()) };
            then(authority, admission);
        }));
    }
}

//! What a host needs to serve the `streamPolicy` declarations. A stream is named by its position
//! among them.
//!
//! Every answer here comes through a chore. So it tells only what is durable, and on a shared store
//! it includes what other instances have committed.

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};

use super::Authority;
use super::core::{Core, Deadline, admit, admit_trusted};
use crate::clock::Clock;
use crate::stream::{Frames, Recent, ShownState, Subject, Touched, View};
use crate::{Program, Value};

pub(super) struct Streams(Vec<Stream>);

struct Stream {
    /// `None` for a stream of states.
    event_id: Option<Id>,
    recent: Recent,
    watcher: Option<Watcher>,
}

/// A host that has seen a stream up to some point, and waits for more.
struct Watcher {
    revision: u64,
    next_payload: u64,
    wake: Box<dyn FnOnce() + Send>,
}

impl Streams {
    pub(super) fn new(program: &Program, clock: &dyn Clock) -> Self {
        // Payloads are numbered from beyond those of an authority that this one replaces, so that
        // the listeners of that one see a gap.
        let first_serial = (clock.elapsed_ms() * 1000.0) as u64;
        let mut streams = Vec::new();
        for policy in &program.policies().stream_policy {
            let recent = Recent::new(policy.id_field, first_serial);
            streams.push(Stream { event_id: policy.event_id, recent, watcher: None });
        }
        Self(streams)
    }

    /// Takes the payload of an event whose triggers have all committed.
    pub(super) fn publish(&mut self, event_id: Id, payload: &Value) {
        for stream in &mut self.0 {
            if stream.event_id == Some(event_id) {
                stream.recent.push(payload.clone());
            }
        }
    }

    /// Wakes each watcher that has not seen this durable revision, or the newest payload.
    pub(super) fn wake(&mut self, revision: u64) {
        for Stream { recent, watcher, .. } in &mut self.0 {
            let is_behind =
                |it: &mut Watcher| it.revision != revision || it.next_payload != recent.end();
            if let Some(watcher) = watcher.take_if(is_behind) {
                (watcher.wake)();
            }
        }
    }

    /// Replaces the stream's watcher with one that has seen `view`, or with none.
    fn watch(&mut self, stream: usize, view: Option<&View>, wake: impl FnOnce() + Send + 'static) {
        let Stream { recent, watcher, .. } = &mut self.0[stream];
        *watcher = view.map(|view| {
            let seen = if let Subject::Event(seen) = &view.subject { seen } else { &*recent };
            Watcher { revision: view.revision, next_payload: seen.end(), wake: Box::new(wake) }
        });
    }

    fn view(&self, core: &mut Core, stream: usize) -> View {
        let program = Arc::clone(&core.program);
        let policy = &program.policies().stream_policy[stream];
        let subject = match policy.event_id {
            Some(_) => Subject::Event(self.0[stream].recent.clone()),
            None => Subject::States(show(core, &policy.state_ids)),
        };
        let max_frame_bytes = policy.max_frame_bytes() as usize;
        View { revision: core.commits.revision(), subject, max_frame_bytes }
    }
}

fn show(core: &mut Core, state_ids: &[Id]) -> Vec<ShownState> {
    let mut shown = Vec::new();
    for &id in state_ids {
        // The policies may be unchecked, and a state that is not observable must never leave.
        if core.program.is_observable(id) {
            let is_stored = core.program.state(id).is_some_and(|state| state.derivation.is_none());
            let written_in = core.commits.revision_of(id).filter(|_| is_stored);
            shown.push(ShownState { id, value: core.value_of(id.as_str()), written_in });
        }
    }
    shown
}

fn may_listen(core: &mut Core, stream: usize, principal: &Value) -> bool {
    if let Some(is_admitted) = core.state.stream_rule_admits(stream, principal, &mut core.draws) {
        return is_admitted;
    }
    // Without a rule, a stream of states is open to whoever may take a snapshot. No snapshot shows
    // the payloads of an event, so a stream of those is as closed as an action without a rule.
    let is_of_states = core.program.policies().stream_policy[stream].event_id.is_none();
    core.may_observe(principal)
        && (is_of_states || !core.client(principal.clone()).needs_rule(&core.program))
}

fn take_view(
    authority: &mut Authority,
    stream: usize,
    then: impl FnOnce(&mut Authority, Result<View, Diagnostic>) + Send + 'static,
) {
    let view = move |authority: &mut Authority| authority.streams.view(&mut authority.core, stream);
    admit_trusted(authority, move |authority, admission| match admission {
        Ok(()) => authority.core.queue.chore("stream-view", view, then),
        Err(why) => then(authority, Err(why)),
    });
}

impl Authority {
    /// Verifies the credential and judges the stream's rule, both afresh. The answer says whether
    /// the credential names a principal; with `needs_principal`, one that does not is refused.
    pub fn admit_listener(
        &mut self,
        stream: usize,
        credential: Option<String>,
        needs_principal: bool,
        reply: impl FnOnce(Result<bool, Diagnostic>) + Send + 'static,
    ) {
        admit(self, credential, move |authority, principal| {
            let principal = match principal {
                Ok(principal) => principal,
                Err(why) => return reply(Err(why)),
            };
            let judge = move |authority: &mut Self| {
                let is_named = !principal.is_null();
                if (is_named || !needs_principal)
                    && may_listen(&mut authority.core, stream, &principal)
                {
                    return Ok(is_named);
                }
                let message = "The caller may not listen to this stream.";
                Err(Diagnostic::error("AUTHORIZATION_DENIED", message))
            };
            authority
                .core
                .queue
                .chore("stream-access", judge, |_, verdict| reply(verdict.flatten()));
        });
    }

    /// The stream as it is now, and the frames that bring a new listener there. `last_id` is that
    /// of the last frame that it had on another connection.
    pub fn open_stream(
        &mut self,
        stream: usize,
        last_id: Option<String>,
        reply: impl FnOnce(Result<(View, Frames), Diagnostic>) + Send + 'static,
    ) {
        take_view(self, stream, move |authority, view| {
            let view = match view {
                Ok(view) => view,
                Err(why) => return reply(Err(why)),
            };
            let since = view
                .resumes_from(last_id.as_deref())
                .filter(|&since| view.has_rows_written_after(since));
            let answer = move |touched: Touched| {
                let frames = view.opening(last_id.as_deref(), &touched);
                reply(Ok((view, frames)));
            };
            let Some(since) = since else { return answer(Touched::default()) };
            let store = Arc::clone(&authority.core.adapters.persistence);
            // If the log cannot be read the listener gets whole collections, which is only slower.
            authority.core.ask(
                Deadline::Lookup,
                |done| store.changes_after_revision(since, done),
                move |_, commits| {
                    answer(Touched::after(since, &commits.ok().flatten().unwrap_or_default()))
                },
            );
        });
    }

    /// The stream as it is now. `wake` is called once when this instance has committed something
    /// later, unless another call takes its place. Only another call finds what other instances
    /// have committed.
    pub fn watch_stream(
        &mut self,
        stream: usize,
        wake: impl FnOnce() + Send + 'static,
        reply: impl FnOnce(Result<View, Diagnostic>) + Send + 'static,
    ) {
        take_view(self, stream, move |authority, view| {
            authority.streams.watch(stream, view.as_ref().ok(), wake);
            reply(view);
        });
    }
}

//! What a host needs to serve the `streamPolicy` declarations. A stream is named by its position
//! among them.
//!
//! Every answer here comes through a chore, so it tells only what is durable, and on a shared store
//! all that is.

use std::sync::Arc;

use axiom_schema::transport::StreamPolicy;
use axiom_schema::{Diagnostic, Id};

use super::Authority;
use super::inbox::Patience;
use crate::adapter::Clock;
use crate::stream::{Frames, Recent, ShownState, Subject, Touched, View};
use crate::{Program, Value};

pub(super) struct Stream {
    recent: Recent,
    watcher: Option<Watcher>,
}

struct Watcher {
    revision: u64,
    payloads: u64,
    wake: Box<dyn FnOnce() + Send>,
}

pub(super) fn of(program: &Program, clock: &dyn Clock) -> Vec<Stream> {
    // Beyond those of an authority whose place this one takes, so that its listeners see a gap.
    let first_serial = (clock.elapsed_ms() * 1000.0) as u64;
    let stream = |policy: &StreamPolicy| Stream {
        recent: Recent::new(policy.id_field, first_serial),
        watcher: None,
    };
    program.policies().stream_policy.iter().map(stream).collect()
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
        let judge = move |authority: &mut Self, principal: &Value| {
            let program = Arc::clone(&authority.program);
            let is_admitted = match &program.stream_rules[stream] {
                _ if needs_principal && principal.is_null() => false,
                Some(rule) => authority
                    .engine
                    .admits(rule, &[], authority.counters.caller(principal))
                    .unwrap_or(false),
                // A stream of states shows no more than a snapshot does. No snapshot shows the
                // payloads of an event.
                None => {
                    let is_of_states = program.policies().stream_policy[stream].event_id.is_none();
                    authority.may_observe(principal)
                        && (is_of_states || !authority.needs_rule(principal))
                }
            };
            is_admitted.then(|| !principal.is_null())
        };
        let denial = || {
            Diagnostic::error("AUTHORIZATION_DENIED", "The caller may not listen to this stream.")
        };
        self.admit(credential, move |authority, principal| match principal {
            Ok(principal) => authority.chore(
                move |authority| judge(authority, &principal),
                move |_, verdict| reply(verdict.and_then(|verdict| verdict.ok_or_else(denial))),
            ),
            Err(why) => reply(Err(why)),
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
        self.take_view(stream, move |authority, view| {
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
            let store = Arc::clone(&authority.adapters.persistence);
            // Without the log the listener gets whole collections, which is as right.
            authority.ask(
                Patience::Lookup,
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
        self.take_view(stream, move |authority, view| {
            let Stream { recent, watcher } = &mut authority.streams[stream];
            *watcher = view.as_ref().ok().map(|view| {
                let payloads = if let Subject::Event(seen) = &view.subject {
                    seen.end()
                } else {
                    recent.end()
                };
                Watcher { revision: view.revision, payloads, wake: Box::new(wake) }
            });
            reply(view);
        });
    }

    /// Whether other instances commit to the same store.
    pub fn shares_store(&self) -> bool {
        self.pipeline.is_shared
    }

    fn take_view(
        &mut self,
        stream: usize,
        then: impl FnOnce(&mut Self, Result<View, Diagnostic>) + Send + 'static,
    ) {
        self.admit_trusted(move |authority, admission| match admission {
            Ok(()) => authority.chore(move |authority| authority.view(stream), then),
            Err(why) => then(authority, Err(why)),
        });
    }

    fn view(&mut self, stream: usize) -> View {
        let program = Arc::clone(&self.program);
        let policy = &program.policies().stream_policy[stream];
        // The policies may be unchecked, and a state that is not observable must never leave.
        let shown = |&id: &Id| {
            let code = &program.states[program.state_position(id.as_str())?];
            let written_in = self
                .pipeline
                .state_revisions
                .get(&id)
                .copied()
                .filter(|_| code.derivation.is_none());
            code.observable.map(|_| ShownState { id, value: self.state(id.as_str()), written_in })
        };
        let subject = match policy.event_id {
            None => Subject::States(policy.state_ids.iter().filter_map(shown).collect()),
            Some(_) => Subject::Event(self.streams[stream].recent.clone()),
        };
        View {
            revision: self.pipeline.revision,
            subject,
            max_frame_bytes: policy.max_frame_bytes() as usize,
        }
    }

    /// For an event whose triggers have all committed.
    pub(super) fn stream_event(&mut self, event_id: Id, payload: &Value) {
        let streams = self.streams.iter_mut().zip(&self.program.policies().stream_policy);
        for (stream, _) in streams.filter(|(_, policy)| policy.event_id == Some(event_id)) {
            stream.recent.push(payload.clone());
        }
    }

    pub(super) fn wake_streams(&mut self) {
        let revision = self.revision();
        for Stream { recent, watcher } in &mut self.streams {
            if let Some(watcher) =
                watcher.take_if(|it| (it.revision, it.payloads) != (revision, recent.end()))
            {
                (watcher.wake)();
            }
        }
    }
}

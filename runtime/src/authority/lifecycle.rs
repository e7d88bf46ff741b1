//! Starting, admitting and stopping.

use std::mem::take;
use std::sync::Arc;

use axiom_schema::Diagnostic;

use super::dispatch::{Dispatch, Origin};
use super::inbox::{Job, Patience};
use super::{Authority, SubscriptionState};
use crate::Value;

pub(super) const STOPPED: &str = "AUTHORITY_STOPPED";
pub(super) const BUSY: &str = "AUTHORITY_BUSY";
pub(super) const AUTHENTICATION_FAILED: &str = "AUTHENTICATION_FAILED";

type StartReply = Box<dyn FnOnce(Result<(), Vec<Diagnostic>>) + Send>;

#[derive(Default, PartialEq)]
enum Phase {
    #[default]
    New,
    /// Loading, then firing the startup triggers.
    Starting,
    /// Waiting for this subscription's connection.
    Connecting(usize),
    Serving,
    Stopped,
}

#[derive(Default)]
pub(super) struct Life {
    phase: Phase,
    /// Requests that came before the authority was serving.
    pub early: Vec<Job>,
    starters: Vec<StartReply>,
    stoppers: Vec<Box<dyn FnOnce() + Send>>,
}

pub(super) fn stopped() -> Diagnostic {
    Diagnostic::error(STOPPED, "The authority has stopped.")
}

impl Authority {
    /// Loads the state, resumes unfinished effects, fires the startup triggers, arms the timers and
    /// connects the subscriptions. Requests wait until then. A start that fails leaves the
    /// authority stopped.
    pub fn start(&mut self, reply: impl FnOnce(Result<(), Vec<Diagnostic>>) + Send + 'static) {
        match self.life.phase {
            Phase::Serving => reply(Ok(())),
            Phase::Stopped => reply(Err(vec![stopped()])),
            Phase::Starting | Phase::Connecting(_) => self.life.starters.push(Box::new(reply)),
            Phase::New => {
                self.life.phase = Phase::Starting;
                self.life.starters.push(Box::new(reply));
                self.resume_effects(|authority, outcome| {
                    authority.fire_startup_trigger(0, outcome)
                });
            }
        }
    }

    /// Goes on with the start once what came before the trigger at `position` has ended.
    pub(super) fn fire_startup_trigger(&mut self, position: usize, before: Result<(), Diagnostic>) {
        if let Err(why) = before {
            return self.fail_start(why);
        }
        if let Some(&trigger) = self.wiring.startup_triggers.get(position) {
            return self
                .enqueue(Box::new(Dispatch::of_trigger(trigger, Origin::Startup(position))));
        }
        if !self.is_stopped() {
            self.arm_triggers();
            self.connect_from(0);
        }
    }

    fn connect_from(&mut self, first: usize) {
        let Some(index) = (first..self.subscriptions.len())
            .find(|&index| self.subscriptions[index].starts_itself)
        else {
            return self.serve();
        };
        self.life.phase = Phase::Connecting(index);
        self.connect(index, 1);
    }

    /// Whether the start waits for this subscription.
    pub(super) fn is_connecting(&self, index: usize) -> bool {
        self.life.phase == Phase::Connecting(index)
    }

    /// A connection attempt has ended. The start waits out the retries of a required subscription
    /// only.
    pub(super) fn note_attempt(&mut self, index: usize) {
        if !self.is_connecting(index) {
            return;
        }
        let subscription = &self.subscriptions[index];
        match (subscription.is_required, subscription.record.state) {
            (true, SubscriptionState::Reconnecting) => {}
            (true, SubscriptionState::Failed) => self.fail_start(subscription.start_failure()),
            _ => {
                // Through the inbox, so that a long list of subscriptions does not recurse.
                self.life.phase = Phase::Starting;
                self.inbox.handle.post(move |authority| {
                    if !authority.is_stopped() {
                        authority.connect_from(index + 1);
                    }
                });
            }
        }
    }

    fn serve(&mut self) {
        self.life.phase = Phase::Serving;
        if self.pipeline.is_shared {
            self.recheck_later();
        }
        self.take_up_retries();
        take(&mut self.life.starters).into_iter().for_each(|reply| reply(Ok(())));
        take(&mut self.life.early).into_iter().for_each(|job| job(self));
    }

    fn fail_start(&mut self, why: Diagnostic) {
        let starters = take(&mut self.life.starters);
        self.stop(|| ());
        starters.into_iter().for_each(|reply| reply(Err(vec![why.clone()])));
    }

    /// Refuses all that has not had its turn, cancels every timer and closes every connection.
    /// `reply` is called once the turns that have ended are durable and answered. Unfinished
    /// effects stay in the store for the next start.
    pub fn stop(&mut self, reply: impl FnOnce() + Send + 'static) {
        self.life.stoppers.push(Box::new(reply));
        if self.is_stopped() {
            return;
        }
        self.life.phase = Phase::Stopped;
        (self.ticks, self.pipeline.recheck) = Default::default();
        self.outbox.cancel_retries();
        self.stop_subscriptions();
        self.abort_queued(&stopped());
        self.give_up_calls();
        take(&mut self.life.early).into_iter().for_each(|job| job(self));
        take(&mut self.life.starters).into_iter().for_each(|reply| reply(Err(vec![stopped()])));
    }

    pub(super) fn finish_stopping(&mut self) {
        if !self.life.stoppers.is_empty() && self.pending() == 0 {
            take(&mut self.life.stoppers).into_iter().for_each(|reply| reply());
        }
    }

    pub fn is_serving(&self) -> bool {
        self.life.phase == Phase::Serving
    }

    pub fn is_stopped(&self) -> bool {
        self.life.phase == Phase::Stopped
    }

    /// Lets a request in once the authority is serving, or refuses it.
    fn when_serving(
        &mut self,
        then: impl FnOnce(&mut Self, Result<(), Diagnostic>) + Send + 'static,
    ) {
        let limit = self.settings.max_pending_requests;
        if self.is_stopped() {
            then(self, Err(stopped()));
        } else if self.pending() >= limit {
            then(
                self,
                Err(Diagnostic::error(
                    BUSY,
                    format!("{limit} requests are waiting already. Try again later."),
                )),
            );
        } else if self.is_serving() {
            then(self, Ok(()));
        } else {
            let job = |authority: &mut Self| {
                then(authority, if authority.is_stopped() { Err(stopped()) } else { Ok(()) })
            };
            self.life.early.push(Box::new(job));
        }
    }

    /// Lets in a request that has no caller. Like any other it passes through the inbox once, which
    /// keeps their order.
    pub(super) fn admit_trusted(
        &mut self,
        then: impl FnOnce(&mut Self, Result<(), Diagnostic>) + Send + 'static,
    ) {
        self.when_serving(|authority, admission| match admission {
            Ok(()) => authority.ask(
                Patience::Transfer,
                |done| done.succeed(()),
                |authority, passed| {
                    then(authority, passed.map_err(|_| stopped()));
                },
            ),
            Err(why) => then(authority, Err(why)),
        });
    }

    /// Lets a request in, and finds out whose it is.
    pub(super) fn admit(
        &mut self,
        credential: Option<String>,
        then: impl FnOnce(&mut Self, Result<Value, Diagnostic>) + Send + 'static,
    ) {
        let Some(authenticator) = self.adapters.authenticator.as_ref().map(Arc::clone) else {
            return self.admit_trusted(|authority, admission| {
                then(authority, admission.map(|()| Value::Null))
            });
        };
        self.when_serving(move |authority, admission| match admission {
            Ok(()) => authority.ask(
                Patience::Lookup,
                |done| authenticator.authenticate(credential.as_deref(), done),
                |authority, principal| {
                    let refusal = |failure| match authority.is_stopped() {
                        true => stopped(),
                        false => Diagnostic::error(
                            AUTHENTICATION_FAILED,
                            format!("Authentication failed: {failure}"),
                        ),
                    };
                    let principal = principal
                        .map(|principal| authority.program.principal_in_utc(principal))
                        .map_err(refusal);
                    then(authority, principal);
                },
            ),
            Err(why) => then(authority, Err(why)),
        });
    }
}

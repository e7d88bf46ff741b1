//! The connection of a subscription: making it, losing it, trying again and stopping.

use std::sync::Arc;

use axiom_schema::Diagnostic;
use axiom_schema::ir::SubscriptionNode;

use super::{Continuation, Subscription, SubscriptionState, sessions};
use crate::adapter::{Connection, Feed, FeedMessage, Report, ReportKind, SourceRequest, Timer};
use crate::authority::Authority;
use crate::authority::backoff::Backoff;
use crate::authority::core::{Core, Deadline};

const START_FAILED: &str = "SUBSCRIPTION_START_FAILED";
const CONNECTION_LOST: &str = "SUBSCRIPTION_CONNECTION_LOST";

/// A subscription's connection, and its attempts to have one.
pub(super) struct Link {
    starts_itself: bool,
    is_required: bool,
    declares_reconnect: bool,
    backoff: Backoff,
    /// Rises when a connection or an attempt ends. A feed, an answer or a timer of an earlier
    /// generation is ignored.
    generation: u64,
    /// Counted from the activation, or from the last loss.
    attempt: u32,
    connection: Option<Connection>,
    reconnect: Option<Timer>,
    /// Set while the start of the authority waits for this subscription.
    waiting_start: Option<Continuation>,
}

impl Link {
    pub(super) fn new(node: &SubscriptionNode) -> Self {
        let lifecycle = node.lifecycle.as_ref();
        let reconnect = lifecycle.and_then(|lifecycle| lifecycle.reconnect.as_ref());
        Self {
            starts_itself: lifecycle.and_then(|lifecycle| lifecycle.auto_start).unwrap_or(true),
            is_required: lifecycle.is_some_and(|lifecycle| lifecycle.required),
            declares_reconnect: reconnect.is_some(),
            backoff: Backoff::of_reconnects(reconnect),
            generation: 0,
            attempt: 0,
            connection: None,
            reconnect: None,
            waiting_start: None,
        }
    }

    pub(super) fn starts_itself(&self) -> bool {
        self.starts_itself
    }

    fn hang_up(&mut self) {
        self.generation += 1;
        (self.connection, self.reconnect) = (None, None);
    }
}

/// Runs `job` on a subscription, unless its connection or attempt of this generation has ended.
fn if_current(
    authority: &mut Authority,
    index: usize,
    generation: u64,
    job: impl FnOnce(&mut Subscription, &mut Core),
) {
    let subscription = &mut authority.subscriptions.0[index];
    if subscription.link.generation == generation {
        job(subscription, &mut authority.core);
    }
}

impl Subscription {
    /// `then` is called after the first attempt, or for a required subscription after the last.
    pub(super) fn connect_for_start(&mut self, core: &mut Core, then: Continuation) {
        self.link.waiting_start = Some(then);
        self.connect(core, 1);
    }

    pub(super) fn activate(&mut self, core: &mut Core) {
        if matches!(self.record.state, SubscriptionState::Inactive | SubscriptionState::Failed) {
            self.link.hang_up();
            self.connect(core, 1);
        }
    }

    /// Closes the connection, and answers `stopped` to every delivery that waits.
    pub(super) fn halt(&mut self, core: &Core, state: SubscriptionState) {
        self.enter(core, state);
        self.intake.turn_away();
        self.link.hang_up();
    }

    pub(super) fn stop(&mut self, core: &Core) {
        self.link.waiting_start = None;
        match self.record.state {
            SubscriptionState::Inactive => self.intake.turn_away(),
            _ => self.halt(core, SubscriptionState::Stopped),
        }
    }

    /// What to tell whoever starts the authority, if this subscription is required and has failed.
    pub(super) fn start_error(&self) -> Option<Diagnostic> {
        let error = self.record.last_failure.as_ref().filter(|_| self.link.is_required)?;
        let id = self.record.subscription_id;
        let message = format!("The required subscription `{id}` is down: {}", error.message);
        let mut diagnostic = Diagnostic::error(START_FAILED, message);
        diagnostic.node_id = Some(id);
        Some(diagnostic)
    }

    fn connect(&mut self, core: &mut Core, attempt: u32) {
        use SubscriptionState::{Reconnecting, Starting};
        self.enter(core, if attempt == 1 { Starting } else { Reconnecting });
        self.link.attempt = attempt;
        self.record.attempts += 1;
        let arguments = match core.state.subscription_arguments(self.index, &mut core.draws) {
            Ok(arguments) => arguments,
            Err(why) => {
                self.note_error(core, START_FAILED, why.message);
                return self.give_up(core);
            }
        };
        let request = SourceRequest {
            subscription_id: self.record.subscription_id,
            source: self.record.source.clone(),
            arguments,
            max_queued: self.intake.max_queued(),
            bookmark: sessions::bookmark(core, self.record.subscription_id),
        };
        let source = Arc::clone(&core.adapters.sources[&self.record.integration_id]);
        let (feed, index, generation) = (self.feed(core), self.index, self.link.generation);
        let connect = |done| source.connect(request, feed, done);
        core.ask(Deadline::Lookup, connect, move |authority, answer| {
            if_current(authority, index, generation, |subscription, core| match answer {
                Ok(connection) => {
                    subscription.link.connection = Some(connection);
                    subscription.enter(core, SubscriptionState::Active);
                    subscription.end_attempt(core);
                }
                Err(error) => subscription.fail_attempt(core, START_FAILED, error.message),
            });
        });
    }

    /// The feed for the attempt that is about to be made.
    fn feed(&self, core: &Core) -> Feed {
        let (handle, index, generation) = (core.handle(), self.index, self.link.generation);
        Feed::new(move |message| {
            handle.post(move |authority| {
                if_current(authority, index, generation, |it, core| it.take_message(core, message));
            });
        })
    }

    fn take_message(&mut self, core: &mut Core, message: FeedMessage) {
        match message {
            FeedMessage::Delivery(delivery) => self.receive(core, delivery),
            FeedMessage::SessionBegan(session) => sessions::note(core, &mut self.record, session),
            FeedMessage::ConnectionLost(reason) => {
                // Losing a working connection counts as the failure of a first attempt.
                if self.record.state == SubscriptionState::Active {
                    self.link.attempt = 1;
                }
                self.fail_attempt(core, CONNECTION_LOST, reason);
            }
        }
    }

    fn fail_attempt(&mut self, core: &Core, code: &'static str, message: String) {
        self.note_error(core, code, message);
        self.link.hang_up();
        let Some(delay_ms) = self.link.backoff.delay_after(self.link.attempt) else {
            return self.give_up(core);
        };
        self.connect_later(core, self.link.attempt + 1, delay_ms);
        self.enter(core, SubscriptionState::Reconnecting);
        self.end_attempt(core);
    }

    fn give_up(&mut self, core: &Core) {
        // A required subscription starts anew unless it is about to fail the start. Any other does
        // unless a declared `reconnect` has said when to give up.
        let Link { is_required, declares_reconnect, waiting_start, .. } = &self.link;
        let starts_anew = if *is_required { waiting_start.is_none() } else { !declares_reconnect };
        if starts_anew && let Some(delay_ms) = core.settings.restart_subscriptions_after_ms {
            self.connect_later(core, 1, delay_ms);
        }
        self.enter(core, SubscriptionState::Failed);
        self.end_attempt(core);
    }

    /// Lets the start go on, unless it must wait for another attempt of a required subscription.
    fn end_attempt(&mut self, core: &Core) {
        let outcome = match self.record.state {
            SubscriptionState::Reconnecting if self.link.is_required => return,
            SubscriptionState::Failed => self.start_error().map_or(Ok(()), Err),
            _ => Ok(()),
        };
        // It goes through the inbox, so that a long list of subscriptions does not recurse.
        if let Some(then) = self.link.waiting_start.take() {
            core.handle().post(|authority| then(authority, outcome));
        }
    }

    fn connect_later(&mut self, core: &Core, attempt: u32, delay_ms: f64) {
        let (handle, index, generation) = (core.handle(), self.index, self.link.generation);
        let connect = move |authority: &mut Authority| {
            if_current(authority, index, generation, |it, core| it.connect(core, attempt));
        };
        let is_awaited = self.link.is_required && self.link.waiting_start.is_some();
        let timer = core.adapters.timers.once(delay_ms, is_awaited, move || handle.post(connect));
        self.link.reconnect = Some(timer);
    }

    fn enter(&mut self, core: &Core, state: SubscriptionState) {
        self.record.state = state;
        let record = &self.record;
        let with_cause = |kind| match &record.last_failure {
            Some(error) => Report {
                diagnostics: vec![Diagnostic::error(error.code, error.message.clone())],
                ..record.report(kind, Some(error.code))
            },
            None => record.report(kind, None),
        };
        core.report(|| match state {
            SubscriptionState::Starting => record.report(ReportKind::SubscriptionStarting, None),
            SubscriptionState::Active => record.report(ReportKind::SubscriptionActive, None),
            SubscriptionState::Reconnecting => with_cause(ReportKind::SubscriptionReconnecting),
            SubscriptionState::Failed => with_cause(ReportKind::SubscriptionFailed),
            SubscriptionState::Inactive | SubscriptionState::Stopped => {
                record.report(ReportKind::SubscriptionStopped, None)
            }
        });
    }
}

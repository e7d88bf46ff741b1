//! The life of a subscription: connecting, losing the connection, trying again, stopping.

use std::sync::Arc;

use axiom_schema::ir::SubscriptionNode;
use axiom_schema::{Diagnostic, Id};
use schemars::JsonSchema;
use serde::Serialize;

use super::delivery::Intake;
use super::inbox::Patience;
use super::wiring::{Backoff, Wiring};
use super::{Authority, Feed};
use crate::Value;
use crate::adapter::{Connection, Report, ReportKind, SourceRequest, Timer, Timestamp};

const START_FAILED: &str = "SUBSCRIPTION_START_FAILED";
const CONNECTION_LOST: &str = "SUBSCRIPTION_CONNECTION_LOST";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SubscriptionState {
    Inactive,
    Starting,
    Active,
    Reconnecting,
    /// Out of attempts, or paused by a delivery that failed.
    Failed,
    Stopped,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct LastFailure {
    pub code: &'static str,
    pub message: String,
    pub at: Timestamp,
}

/// How a subscription has fared since this authority started.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubscriptionRecord {
    pub subscription_id: Id,
    pub integration_id: Id,
    pub event_id: Id,
    pub source: String,
    pub state: SubscriptionState,
    /// Attempts to connect.
    pub attempts: u64,
    /// Deliveries that entered the queue.
    pub received: u64,
    pub applied: u64,
    /// Invalid, duplicate and refused deliveries.
    pub rejected: u64,
    pub failed: u64,
    pub dropped: u64,
    /// How often the broker had forgotten the session, with the messages that it held.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub sessions_lost: u64,
    /// How often the broker would keep the session for less time than was asked for.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub sessions_shortened: u64,
    /// The deliveries that wait, without the one being dispatched.
    pub queued: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_delivery_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<LastFailure>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

pub(super) struct Subscription {
    pub record: SubscriptionRecord,
    pub starts_itself: bool,
    pub is_required: bool,
    declares_reconnect: bool,
    pub intake: Intake,
    backoff: Backoff,
    /// Rises when a connection or an attempt ends, which makes its feed, its answer and its timer
    /// void.
    pub generation: u64,
    /// Counted from the activation, or from the last loss.
    attempt: u32,
    connection: Option<Connection>,
    reconnect: Option<Timer>,
}

impl Subscription {
    pub(super) fn new(node: &SubscriptionNode, wiring: &Wiring) -> Self {
        let lifecycle = node.lifecycle.as_ref();
        let (attempts, received, applied, rejected, failed, dropped, queued) = Default::default();
        Self {
            record: SubscriptionRecord {
                subscription_id: node.id,
                integration_id: node.integration_id,
                event_id: node.event_id,
                source: node.source.clone().unwrap_or_else(|| node.id.to_string()),
                state: SubscriptionState::Inactive,
                attempts,
                received,
                applied,
                rejected,
                failed,
                dropped,
                sessions_lost: 0,
                sessions_shortened: 0,
                queued,
                last_delivery_at: None,
                last_failure: None,
            },
            starts_itself: lifecycle.and_then(|lifecycle| lifecycle.auto_start).unwrap_or(true),
            is_required: lifecycle.is_some_and(|lifecycle| lifecycle.required),
            declares_reconnect: lifecycle.is_some_and(|lifecycle| lifecycle.reconnect.is_some()),
            intake: Intake::new(node, wiring),
            backoff: Backoff::of_reconnects(
                lifecycle.and_then(|lifecycle| lifecycle.reconnect.as_ref()),
            ),
            generation: 0,
            attempt: 0,
            connection: None,
            reconnect: None,
        }
    }

    pub(super) fn start_failure(&self) -> Diagnostic {
        let (id, failure) = (self.record.subscription_id, self.record.last_failure.as_ref());
        let cause = failure.map_or("", |failure| &failure.message);
        let mut diagnostic = Diagnostic::error(
            START_FAILED,
            format!("The required subscription `{id}` is down: {cause}"),
        );
        diagnostic.node_id = Some(id);
        diagnostic
    }

    pub(super) fn report(&self, kind: ReportKind, code: Option<&'static str>) -> Report {
        let (subscription_id, event_id) =
            (Some(self.record.subscription_id), Some(self.record.event_id));
        Report { kind, code, subscription_id, event_id, ..Report::default() }
    }

    fn hang_up(&mut self) {
        self.generation += 1;
        (self.connection, self.reconnect) = (None, None);
    }

    fn current_record(&self) -> SubscriptionRecord {
        SubscriptionRecord { queued: self.intake.queued() as u64, ..self.record.clone() }
    }
}

impl Authority {
    pub fn subscription_log(&self) -> Vec<SubscriptionRecord> {
        self.subscriptions.iter().map(Subscription::current_record).collect()
    }

    pub fn subscription_status(&self, subscription_id: &str) -> Option<SubscriptionRecord> {
        Some(self.subscriptions[self.subscription_index(subscription_id)?].current_record())
    }

    /// Why the required subscriptions that have failed to connect did so.
    pub(crate) fn required_failures(&self) -> Vec<Diagnostic> {
        let is_down = |it: &&Subscription| it.is_required && it.record.last_failure.is_some();
        self.subscriptions.iter().filter(is_down).map(Subscription::start_failure).collect()
    }

    pub(super) fn subscription_index(&self, id: &str) -> Option<usize> {
        self.subscriptions
            .iter()
            .position(|subscription| subscription.record.subscription_id.as_str() == id)
    }

    /// Connects a subscription that is inactive or has failed; any other is left as it is. Returns
    /// false if there is no such subscription, or the authority is not serving.
    pub fn activate(&mut self, subscription_id: &str) -> bool {
        let Some(index) = self.subscription_index(subscription_id).filter(|_| self.is_serving())
        else {
            return false;
        };
        if matches!(
            self.subscriptions[index].record.state,
            SubscriptionState::Inactive | SubscriptionState::Failed
        ) {
            self.subscriptions[index].hang_up();
            self.connect(index, 1);
        }
        true
    }

    pub(super) fn connect(&mut self, index: usize, attempt: u32) {
        self.enter(
            index,
            if attempt == 1 {
                SubscriptionState::Starting
            } else {
                SubscriptionState::Reconnecting
            },
        );
        let bookmark = self.bookmark(index);
        let subscription = &mut self.subscriptions[index];
        (subscription.attempt, subscription.record.attempts) =
            (attempt, subscription.record.attempts + 1);
        let (generation, record) = (subscription.generation, &subscription.record);
        let code = &self.program.subscription_arguments[index];
        let request =
            match self.engine.evaluate_arguments(code, &[], self.counters.caller(&Value::Null)) {
                Ok(arguments) => SourceRequest {
                    subscription_id: record.subscription_id,
                    source: record.source.clone(),
                    arguments,
                    max_queued: subscription.intake.max_queued,
                    bookmark,
                },
                Err(failure) => {
                    self.note_failure(index, START_FAILED, failure.message);
                    return self.give_up(index);
                }
            };
        let source = Arc::clone(&self.adapters.sources[&record.integration_id]);
        let feed = Feed::new(self.handle(), index, generation);
        self.ask(
            Patience::Lookup,
            |done| source.connect(request, feed, done),
            move |authority, connection| match connection {
                _ if authority.subscriptions[index].generation != generation => {}
                Ok(connection) => {
                    authority.subscriptions[index].connection = Some(connection);
                    authority.enter(index, SubscriptionState::Active);
                    authority.note_attempt(index);
                }
                Err(failure) => authority.fail_attempt(index, START_FAILED, failure.message),
            },
        );
    }

    /// A loss counts as the failure of a first attempt, unless the connection was still being made.
    pub(super) fn lose_connection(&mut self, index: usize, reason: String) {
        let subscription = &mut self.subscriptions[index];
        if subscription.record.state == SubscriptionState::Active {
            subscription.attempt = 1;
        }
        self.fail_attempt(index, CONNECTION_LOST, reason);
    }

    fn fail_attempt(&mut self, index: usize, code: &'static str, message: String) {
        self.note_failure(index, code, message);
        self.subscriptions[index].hang_up();
        let Subscription { backoff, attempt, .. } = self.subscriptions[index];
        let Some(delay_ms) = backoff.delay_after(attempt) else { return self.give_up(index) };
        self.connect_later(index, attempt + 1, delay_ms);
        self.enter(index, SubscriptionState::Reconnecting);
        self.note_attempt(index);
    }

    fn give_up(&mut self, index: usize) {
        let Subscription { is_required, declares_reconnect, .. } = self.subscriptions[index];
        // The start fails without a required one. For any other, a declared `reconnect` says when
        // to give up.
        let is_restarted =
            if is_required { !self.is_connecting(index) } else { !declares_reconnect };
        if let Some(delay_ms) =
            self.settings.restart_subscriptions_after_ms.filter(|_| is_restarted)
        {
            self.connect_later(index, 1, delay_ms);
        }
        self.enter(index, SubscriptionState::Failed);
        self.note_attempt(index);
    }

    fn connect_later(&mut self, index: usize, attempt: u32, delay_ms: f64) {
        let Subscription { generation, is_required, .. } = self.subscriptions[index];
        let (handle, is_awaited) = (self.handle(), is_required && self.is_connecting(index));
        let connect = move |authority: &mut Self| {
            if authority.subscriptions[index].generation == generation {
                authority.connect(index, attempt);
            }
        };
        let timer = self.adapters.timers.once(delay_ms, is_awaited, move || handle.post(connect));
        self.subscriptions[index].reconnect = Some(timer);
    }

    pub(super) fn note_failure(&mut self, index: usize, code: &'static str, message: String) {
        self.subscriptions[index].record.last_failure =
            Some(LastFailure { code, message, at: self.counters.clock.now() });
    }

    fn enter(&mut self, index: usize, state: SubscriptionState) {
        self.subscriptions[index].record.state = state;
        let subscription = &self.subscriptions[index];
        let code = subscription.record.last_failure.as_ref().map(|failure| failure.code);
        let with_cause = |kind| {
            let causes = subscription
                .record
                .last_failure
                .iter()
                .map(|it| Diagnostic::error(it.code, it.message.clone()));
            Report { diagnostics: causes.collect(), ..subscription.report(kind, code) }
        };
        self.report(|| match state {
            SubscriptionState::Starting => {
                subscription.report(ReportKind::SubscriptionStarting, None)
            }
            SubscriptionState::Active => subscription.report(ReportKind::SubscriptionActive, None),
            SubscriptionState::Reconnecting => with_cause(ReportKind::SubscriptionReconnecting),
            SubscriptionState::Failed => with_cause(ReportKind::SubscriptionFailed),
            SubscriptionState::Inactive | SubscriptionState::Stopped => {
                subscription.report(ReportKind::SubscriptionStopped, None)
            }
        });
    }

    pub(super) fn halt_subscription(&mut self, index: usize, state: SubscriptionState) {
        self.enter(index, state);
        self.subscriptions[index].intake.turn_away();
        self.subscriptions[index].hang_up();
    }

    pub(super) fn stop_subscriptions(&mut self) {
        for index in 0..self.subscriptions.len() {
            match self.subscriptions[index].record.state {
                SubscriptionState::Inactive => self.subscriptions[index].intake.turn_away(),
                _ => self.halt_subscription(index, SubscriptionState::Stopped),
            }
        }
    }
}

//! A delivery, from its arrival to its acknowledgement.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use axiom_schema::graph::{Backpressure, OnFailure};
use axiom_schema::ir::SubscriptionNode;
use axiom_schema::{FieldId, Id};
use smol_str::SmolStr;

use super::dispatch::{Dispatch, Origin, PAYLOAD_INVALID, Verdict, pointer_of};
use super::feed::{Acknowledgement, Delivery, Sequence};
use super::lifecycle::STOPPED;
use super::pipeline::PERSISTENCE_FAILED;
use super::wiring::{EventWiring, Wiring};
use super::{Authority, DeliveryOutcome, DeliveryStatus, Firing, SubscriptionState};
use crate::Value;
use crate::adapter::{Bookmark, EntryKey, Fact, Progress, Report, ReportKind, Table};

/// How many deliveries may wait outside the queue, for room or for the fate of an earlier one with
/// their key. Only a source that ignores backpressure gets there.
pub(crate) const MAX_HELD_BACK: usize = 100_000;
/// Attempts follow each other without delay, so more would only hold up everything else.
const MAX_ATTEMPTS: u32 = 1000;
const DELIVERY_FAILED: &str = "SUBSCRIPTION_DELIVERY_FAILED";

impl Verdict {
    pub(super) fn status(&self) -> DeliveryStatus {
        match self {
            Self::Applied => DeliveryStatus::Applied,
            Self::Duplicate => DeliveryStatus::Duplicate,
            Self::Invalid(_) => DeliveryStatus::Rejected,
            Self::Failed => DeliveryStatus::Failed,
            Self::Aborted(why) if why.code == STOPPED => DeliveryStatus::Stopped,
            Self::Aborted(_) => DeliveryStatus::Refused,
        }
    }
}

/// A delivery that is being dispatched.
pub(super) struct Receiving {
    index: usize,
    pub subscription_id: Id,
    key: Option<SmolStr>,
    sequence: Option<Sequence>,
    bookmark: Option<Box<Bookmark>>,
    acknowledgement: Acknowledgement,
    /// The next delivery has been let go.
    has_released: bool,
}

impl Receiving {
    /// Whether a delivery that must come before it has been refused.
    pub(super) fn would_overtake(&self) -> bool {
        self.sequence.as_ref().is_some_and(Sequence::is_broken)
    }
}

/// The deliveries of one subscription that have no outcome yet.
pub(super) struct Intake {
    event: Arc<EventWiring>,
    pub max_queued: usize,
    backpressure: Backpressure,
    deduplicate_by: Option<FieldId>,
    window: usize,
    max_attempts: u32,
    pauses: bool,
    queue: VecDeque<Delivery>,
    blocked: VecDeque<Delivery>,
    /// The keys in flight, each with the later deliveries that bear it too.
    repeats: HashMap<SmolStr, VecDeque<Delivery>>,
    repeat_count: usize,
    is_dispatching: bool,
}

impl Intake {
    pub(super) fn new(node: &SubscriptionNode, wiring: &Wiring) -> Self {
        let policy = node.delivery.as_ref();
        let (queue, blocked, repeats, repeat_count, is_dispatching) = Default::default();
        Self {
            event: wiring.event(node.event_id),
            max_queued: policy
                .and_then(|it| it.max_queued)
                .map_or(64, |count| (count.ceil() as usize).max(1)),
            backpressure: policy.and_then(|it| it.backpressure).unwrap_or(Backpressure::Block),
            deduplicate_by: policy.and_then(|it| it.deduplicate_by),
            window: policy
                .and_then(|it| it.deduplication_window)
                .map_or(512, |count| count as usize),
            max_attempts: policy
                .and_then(|it| it.max_attempts)
                .map_or(1, |count| (count.ceil() as u32).min(MAX_ATTEMPTS)),
            pauses: policy.is_some_and(|it| it.on_failure == Some(OnFailure::Pause)),
            queue,
            blocked,
            repeats,
            repeat_count,
            is_dispatching,
        }
    }

    pub(super) fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Answers `stopped` to every delivery that is not being dispatched.
    pub(super) fn turn_away(&mut self) {
        for delivery in self.queue.drain(..).chain(self.blocked.drain(..)) {
            delivery.key.map(|key| self.repeats.remove(&key));
        }
        self.repeats.values_mut().for_each(VecDeque::clear);
        self.repeat_count = 0;
    }
}

impl Authority {
    /// Offers a delivery as if it came from the subscription's source. One for an unknown
    /// subscription is `stopped`.
    pub fn deliver(
        &mut self,
        subscription_id: &str,
        payload: Value,
        acknowledge: impl FnOnce(DeliveryOutcome) + Send + 'static,
    ) {
        let acknowledgement = Acknowledgement(Some(Box::new(acknowledge)));
        if let Some(index) = self.subscription_index(subscription_id) {
            self.receive(
                index,
                Delivery {
                    payload,
                    key: None,
                    unreadable: None,
                    sequence: None,
                    bookmark: None,
                    acknowledgement,
                },
            );
        }
    }

    pub(super) fn receive(&mut self, index: usize, mut delivery: Delivery) {
        let field = self.subscriptions[index].intake.deduplicate_by;
        delivery.key = field.and_then(|field| match delivery.payload.field(field.as_str()) {
            identity @ (Value::Text(_) | Value::Number(_)) => Some(identity.text()),
            _ => delivery.key.take(),
        });
        self.offer(index, delivery);
    }

    fn is_accepting(&self, index: usize) -> bool {
        !self.is_stopped() && self.subscriptions[index].record.state != SubscriptionState::Failed
    }

    fn offer(&mut self, index: usize, delivery: Delivery) {
        if !self.is_accepting(index) {
            return;
        }
        let subscription_id = self.subscriptions[index].record.subscription_id;
        let intake = &mut self.subscriptions[index].intake;
        let may_hold_back = intake.blocked.len() + intake.repeat_count < MAX_HELD_BACK;
        let refused =
            || DeliveryOutcome::bare(DeliveryStatus::Refused, Some("SUBSCRIPTION_QUEUE_FULL"));
        if let Some(key) = &delivery.key {
            // A key that is not in flight is in the ledger only if it is durable.
            let is_known = matches!(
                self.ledger.get(&mark_of(subscription_id, key)),
                Some(Fact::Dispatch(Progress::Complete))
            );
            match intake.repeats.get_mut(key) {
                Some(_) if !may_hold_back => {
                    return self.answer(index, delivery.acknowledgement, refused());
                }
                Some(repeats) => {
                    intake.repeat_count += 1;
                    return repeats.push_back(delivery);
                }
                None if is_known => {
                    return self.answer(
                        index,
                        delivery.acknowledgement,
                        DeliveryOutcome::bare(DeliveryStatus::Duplicate, None),
                    );
                }
                None => {}
            }
        }
        let intake = &mut self.subscriptions[index].intake;
        let dropped = || {
            DeliveryOutcome::bare(DeliveryStatus::Dropped, Some("SUBSCRIPTION_DELIVERY_DROPPED"))
        };
        let oldest = match intake.backpressure {
            _ if intake.queue.len() < intake.max_queued => None,
            Backpressure::DropNewest => {
                return self.answer(index, delivery.acknowledgement, dropped());
            }
            Backpressure::DropOldest => intake.queue.pop_front(),
            Backpressure::Block if may_hold_back => None,
            _ => return self.answer(index, delivery.acknowledgement, refused()),
        };
        if let Some(key) = &delivery.key {
            intake.repeats.insert(key.clone(), VecDeque::new());
        }
        intake.blocked.push_back(delivery);
        self.move_up(index);
        if let Some(Delivery { key, acknowledgement, .. }) = oldest {
            // Repeats of a dropped delivery were sent before the one that displaces it, and go the
            // same way.
            let repeats = self.take_repeats(index, key);
            self.answer(index, acknowledgement, dropped());
            repeats
                .into_iter()
                .for_each(|repeat| self.answer(index, repeat.acknowledgement, dropped()));
        }
    }

    /// Fills the queue from the blocked deliveries, in order, and dispatches its head unless one is
    /// being dispatched.
    fn move_up(&mut self, index: usize) {
        let is_accepting = self.is_accepting(index);
        let subscription = &mut self.subscriptions[index];
        let intake = &mut subscription.intake;
        while intake.queue.len() < intake.max_queued
            && let Some(delivery) = intake.blocked.pop_front()
        {
            if is_accepting {
                subscription.record.received += 1;
                intake.queue.push_back(delivery);
            } else {
                intake.repeat_count -= delivery
                    .key
                    .and_then(|key| intake.repeats.remove(&key))
                    .map_or(0, |all| all.len());
            }
        }
        let Some(Delivery { payload, key, unreadable, sequence, bookmark, acknowledgement }) =
            intake.queue.pop_front_if(|_| !intake.is_dispatching)
        else {
            return;
        };
        intake.is_dispatching = true;
        let (event, window, max_attempts) =
            (intake.event.clone(), intake.window, intake.max_attempts);
        let yields = self.settings.is_lockstep && intake.deduplicate_by.is_some();
        let subscription_id = subscription.record.subscription_id;
        let mark = key.as_ref().map(|key| (mark_of(subscription_id, key), window));
        let receiving = Receiving {
            index,
            subscription_id,
            key,
            sequence,
            bookmark,
            acknowledgement,
            has_released: false,
        };
        let mut dispatch =
            Box::new(Dispatch::of_event(event, payload, Origin::Delivery(receiving)));
        (dispatch.mark, dispatch.max_attempts, dispatch.unreadable) =
            (mark, max_attempts, unreadable);
        // In lockstep a keyed delivery yields to a request that follows the same advance.
        if yields {
            self.inbox.handle.post(|authority| authority.enqueue(dispatch))
        } else {
            self.enqueue(dispatch)
        }
        self.move_up(index);
    }

    /// For the commit that settles the delivery.
    pub(super) fn stage_bookmark(&mut self, receiving: &Receiving) {
        if let Some(bookmark) = &receiving.bookmark {
            self.stage_fact(
                self.bookmark_key(receiving.index),
                Some(Fact::Bookmark(Bookmark::clone(bookmark))),
            );
        }
    }

    /// Lets the next delivery take its turn before this one is durable, so that their commits
    /// group. That keeps their order only if neither can leave the queue of turns, and is safe only
    /// if a failure does not pause.
    pub(super) fn release_early(&mut self, receiving: &mut Receiving) {
        let intake = &self.subscriptions[receiving.index].intake;
        if !intake.pauses && !intake.event.may_wait {
            self.release(receiving);
        }
    }

    fn release(&mut self, receiving: &mut Receiving) {
        if !std::mem::replace(&mut receiving.has_released, true) {
            self.subscriptions[receiving.index].intake.is_dispatching = false;
            self.move_up(receiving.index);
        }
    }

    pub(super) fn end_delivery(
        &mut self,
        mut receiving: Receiving,
        verdict: Verdict,
        firings: Vec<Firing>,
    ) {
        let (index, status) = (receiving.index, verdict.status());
        let (code, diagnostics) = match verdict {
            Verdict::Applied | Verdict::Duplicate => (None, Vec::new()),
            Verdict::Aborted(_) if status == DeliveryStatus::Stopped => (None, Vec::new()),
            Verdict::Aborted(why) => (Some(PERSISTENCE_FAILED), vec![why]),
            Verdict::Invalid(why) => (Some(PAYLOAD_INVALID), vec![why]),
            Verdict::Failed => (Some(DELIVERY_FAILED), Vec::new()),
        };
        let cause =
            diagnostics.iter().chain(firings.iter().flat_map(|firing| &firing.diagnostics)).next();
        let message = cause.map(|cause| cause.message.clone()).unwrap_or_default();
        match code {
            Some(code) => self.note_failure(index, code, message.clone()),
            None if status == DeliveryStatus::Applied => {
                self.subscriptions[index].record.last_delivery_at = Some(self.counters.clock.now());
            }
            None => {}
        }
        let acknowledgement =
            std::mem::replace(&mut receiving.acknowledgement, Acknowledgement(None));
        self.answer(index, acknowledgement, DeliveryOutcome { status, code, diagnostics, firings });
        if status == DeliveryStatus::Failed
            && self.subscriptions[index].intake.pauses
            && !self.is_stopped()
        {
            self.note_failure(index, DELIVERY_FAILED, message);
            self.halt_subscription(index, SubscriptionState::Failed);
        }
        let mut repeats = self.take_repeats(index, receiving.key.take());
        while let Some(repeat) = repeats.pop_front() {
            match status {
                DeliveryStatus::Applied | DeliveryStatus::Duplicate => {
                    self.answer(
                        index,
                        repeat.acknowledgement,
                        DeliveryOutcome::bare(DeliveryStatus::Duplicate, None),
                    );
                }
                _ => self.offer_in_place(index, repeat, &mut repeats),
            }
        }
        self.release(&mut receiving);
    }

    /// Offers a repeat of a delivery that was not applied. If it is taken, the other repeats wait
    /// for it instead.
    fn offer_in_place(&mut self, index: usize, repeat: Delivery, others: &mut VecDeque<Delivery>) {
        let key = repeat.key.clone();
        self.offer(index, repeat);
        let intake = &mut self.subscriptions[index].intake;
        if let Some(waiting) = key.and_then(|key| intake.repeats.get_mut(&key)) {
            intake.repeat_count += others.len();
            *waiting = std::mem::take(others);
        }
    }

    fn take_repeats(&mut self, index: usize, key: Option<SmolStr>) -> VecDeque<Delivery> {
        let intake = &mut self.subscriptions[index].intake;
        let repeats = key.and_then(|key| intake.repeats.remove(&key)).unwrap_or_default();
        intake.repeat_count -= repeats.len();
        repeats
    }

    fn answer(
        &mut self,
        index: usize,
        mut acknowledgement: Acknowledgement,
        outcome: DeliveryOutcome,
    ) {
        let record = &mut self.subscriptions[index].record;
        let (counter, kind) = match outcome.status {
            DeliveryStatus::Applied => (&mut record.applied, ReportKind::SubscriptionDelivery),
            DeliveryStatus::Duplicate => {
                (&mut record.rejected, ReportKind::SubscriptionDeliveryDuplicate)
            }
            DeliveryStatus::Rejected | DeliveryStatus::Refused => {
                (&mut record.rejected, ReportKind::SubscriptionDeliveryRejected)
            }
            DeliveryStatus::Failed => (&mut record.failed, ReportKind::SubscriptionDeliveryFailed),
            DeliveryStatus::Dropped => {
                (&mut record.dropped, ReportKind::SubscriptionDeliveryDropped)
            }
            DeliveryStatus::Stopped => return acknowledgement.send(|| outcome),
        };
        *counter += 1;
        let pointer = || outcome.diagnostics.first().and_then(pointer_of);
        self.report(|| Report {
            pointer: pointer(),
            ..self.subscriptions[index].report(kind, outcome.code)
        });
        acknowledgement.send(|| outcome);
    }
}

fn mark_of(subscription_id: Id, key: &SmolStr) -> EntryKey {
    EntryKey {
        table: Table::Deliveries,
        scope: SmolStr::new_static(subscription_id.as_str()),
        key: key.clone(),
    }
}

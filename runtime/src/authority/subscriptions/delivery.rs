//! A delivery, from its arrival to its acknowledgement. A delivery that is dropped without an
//! answer is acknowledged as `stopped`.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use axiom_schema::graph::{Backpressure, OnFailure};
use axiom_schema::ir::SubscriptionNode;
use axiom_schema::{Diagnostic, FieldId, Id};
use smol_str::SmolStr;

use super::{Subscription, SubscriptionState, sessions};
use crate::Value;
use crate::adapter::{
    Acknowledgement, Bookmark, Delivery, DeliveryOutcome, DeliveryStatus, EntryKey, Fact, Firing,
    Progress, Report, ReportKind, Sequence, Table,
};
use crate::authority::Authority;
use crate::authority::codes::{PAYLOAD_INVALID, PERSISTENCE_FAILED};
use crate::authority::core::{Core, Deferrable};
use crate::authority::dispatch::{Dispatch, DispatchEnd, Event, Origin, pointer_of};

/// How many deliveries may wait outside the queue, for room or for the outcome of an earlier one
/// with their key. Only a source that ignores backpressure gets there.
pub(crate) const MAX_HELD_BACK: usize = 100_000;
/// Attempts follow each other without delay, so more would only hold up everything else.
const MAX_ATTEMPTS: u32 = 1000;
const DELIVERY_FAILED: &str = "SUBSCRIPTION_DELIVERY_FAILED";

/// The deliveries of one subscription that have no outcome yet.
pub(super) struct Intake {
    event: Arc<Event>,
    max_queued: usize,
    backpressure: Backpressure,
    deduplicate_by: Option<FieldId>,
    /// How many keys are remembered.
    window: usize,
    max_attempts: u32,
    /// Whether a delivery that fails stops the feed.
    pauses: bool,
    queue: VecDeque<Delivery>,
    /// Those that wait for room in the queue.
    blocked: VecDeque<Delivery>,
    /// The keys in flight, each with the later deliveries that bear it too.
    repeats: HashMap<SmolStr, VecDeque<Delivery>>,
    repeat_count: usize,
    is_dispatching: bool,
}

impl Intake {
    pub(super) fn new(node: &SubscriptionNode, event: Arc<Event>) -> Self {
        let declared = node.delivery.as_ref();
        let (queue, blocked, repeats, repeat_count, is_dispatching) = Default::default();
        Self {
            event,
            max_queued: declared
                .and_then(|it| it.max_queued)
                .map_or(64, |count| (count.ceil() as usize).max(1)),
            backpressure: declared.and_then(|it| it.backpressure).unwrap_or(Backpressure::Block),
            deduplicate_by: declared.and_then(|it| it.deduplicate_by),
            window: declared
                .and_then(|it| it.deduplication_window)
                .map_or(512, |count| count as usize),
            max_attempts: declared
                .and_then(|it| it.max_attempts)
                .map_or(1, |count| (count.ceil() as u32).min(MAX_ATTEMPTS)),
            pauses: declared.is_some_and(|it| it.on_failure == Some(OnFailure::Pause)),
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

    pub(super) fn max_queued(&self) -> usize {
        self.max_queued
    }

    /// Answers `stopped` to every delivery that is not being dispatched.
    pub(super) fn turn_away(&mut self) {
        for delivery in self.queue.drain(..).chain(self.blocked.drain(..)) {
            if let Some(key) = &delivery.key {
                self.repeats.remove(key);
            }
        }
        for repeats in self.repeats.values_mut() {
            repeats.clear();
        }
        self.repeat_count = 0;
    }

    /// Ends the flight of a key, and returns the deliveries that waited for it.
    fn take_repeats(&mut self, key: Option<SmolStr>) -> VecDeque<Delivery> {
        let repeats = key.and_then(|key| self.repeats.remove(&key)).unwrap_or_default();
        self.repeat_count -= repeats.len();
        repeats
    }
}

/// A delivery that is being dispatched.
struct Receiving {
    /// The position of its subscription.
    index: usize,
    subscription_id: Id,
    key: Option<SmolStr>,
    sequence: Option<Sequence>,
    bookmark: Option<Box<Bookmark>>,
    acknowledgement: Acknowledgement,
    /// Whether the next delivery has been let go.
    has_released: bool,
}

impl Origin for Receiving {
    const KIND: &str = "delivery";

    fn preempt(&self, _: &Core) -> Option<DispatchEnd> {
        let why = "An earlier delivery was refused, and must be offered again first.";
        let would_overtake = self.sequence.as_ref().is_some_and(Sequence::is_broken);
        would_overtake.then(|| DispatchEnd::Aborted(Diagnostic::error(PERSISTENCE_FAILED, why)))
    }

    fn subscription_id(&self) -> Option<Id> {
        Some(self.subscription_id)
    }

    fn decided(&mut self, authority: &mut Authority, ending: Option<&DispatchEnd>) {
        let core = &mut authority.core;
        if let Some(bookmark) = &self.bookmark
            && !matches!(ending, None | Some(DispatchEnd::Aborted(_)))
        {
            sessions::stage_bookmark(core, self.subscription_id, Bookmark::clone(bookmark));
        }
        // The next delivery may take its turn before this one is durable, so that they share a
        // commit. That keeps their order only if neither can leave the queue to wait for an
        // adapter, and it is safe only if a failure does not pause the feed.
        let subscription = &mut authority.subscriptions.0[self.index];
        if !subscription.intake.pauses && !subscription.intake.event.may_wait {
            subscription.release(core, self);
        }
    }

    fn end(self, authority: &mut Authority, ending: DispatchEnd, firings: Vec<Firing>) {
        let subscription = &mut authority.subscriptions.0[self.index];
        subscription.end_delivery(&mut authority.core, self, ending, firings);
    }
}

impl Subscription {
    pub(super) fn receive(&mut self, core: &mut Core, mut delivery: Delivery) {
        // Only a subscription that deduplicates has keys. The payload's own comes before the one
        // that the source gave.
        let field = self.intake.deduplicate_by;
        match field.map(|field| delivery.payload.field(field.as_str())) {
            Some(key @ (Value::Text(_) | Value::Number(_))) => delivery.key = Some(key.text()),
            Some(_) => {}
            None => delivery.key = None,
        }
        self.offer(core, delivery);
    }

    fn is_accepting(&self, core: &Core) -> bool {
        !core.admission.is_stopped() && self.record.state != SubscriptionState::Failed
    }

    fn offer(&mut self, core: &mut Core, delivery: Delivery) {
        if !self.is_accepting(core) {
            return;
        }
        let intake = &mut self.intake;
        let may_hold_back = intake.blocked.len() + intake.repeat_count < MAX_HELD_BACK;
        if let Some(key) = &delivery.key {
            if let Some(repeats) = intake.repeats.get_mut(key) {
                if !may_hold_back {
                    return self.answer(core, delivery.acknowledgement, refused());
                }
                intake.repeat_count += 1;
                return repeats.push_back(delivery);
            }
            // This key is not in flight, so what the ledger says of it is durable.
            let mark = core.ledger.get(&mark_of(self.record.subscription_id, key));
            if let Some(Fact::Dispatch(Progress::Complete)) = mark {
                return self.answer(core, delivery.acknowledgement, duplicate());
            }
        }
        let displaced = match intake.backpressure {
            _ if intake.queue.len() < intake.max_queued => None,
            Backpressure::DropNewest => {
                return self.answer(core, delivery.acknowledgement, dropped());
            }
            Backpressure::DropOldest => intake.queue.pop_front(),
            Backpressure::Block if may_hold_back => None,
            _ => return self.answer(core, delivery.acknowledgement, refused()),
        };
        if let Some(key) = &delivery.key {
            intake.repeats.insert(key.clone(), VecDeque::new());
        }
        intake.blocked.push_back(delivery);
        self.move_up(core);
        if let Some(Delivery { key, acknowledgement, .. }) = displaced {
            // Repeats of a dropped delivery were sent before the one that displaces it, so they are
            // dropped too.
            let repeats = self.intake.take_repeats(key);
            self.answer(core, acknowledgement, dropped());
            for repeat in repeats {
                self.answer(core, repeat.acknowledgement, dropped());
            }
        }
    }

    /// Fills the queue from the blocked deliveries, and dispatches its head unless a delivery is
    /// being dispatched.
    fn move_up(&mut self, core: &mut Core) {
        self.fill_queue(core);
        if !self.intake.is_dispatching
            && let Some(delivery) = self.intake.queue.pop_front()
        {
            self.dispatch(core, delivery);
            self.fill_queue(core);
        }
    }

    fn fill_queue(&mut self, core: &Core) {
        while self.intake.queue.len() < self.intake.max_queued
            && let Some(delivery) = self.intake.blocked.pop_front()
        {
            if self.is_accepting(core) {
                self.record.received += 1;
                self.intake.queue.push_back(delivery);
            } else {
                self.intake.take_repeats(delivery.key);
            }
        }
    }

    fn dispatch(&mut self, core: &mut Core, delivery: Delivery) {
        let Delivery { payload, key, unreadable, sequence, bookmark, acknowledgement } = delivery;
        let (intake, subscription_id) = (&mut self.intake, self.record.subscription_id);
        intake.is_dispatching = true;
        let mark = key.as_ref().map(|key| (mark_of(subscription_id, key), intake.window));
        let receiving = Receiving {
            index: self.index,
            subscription_id,
            key,
            sequence,
            bookmark,
            acknowledgement,
            has_released: false,
        };
        let mut dispatch =
            Box::new(Dispatch::of_event(Arc::clone(&intake.event), payload, receiving));
        dispatch.mark = mark;
        dispatch.max_attempts = intake.max_attempts;
        dispatch.unreadable = unreadable;
        if intake.deduplicate_by.is_some() && core.queue.order.defers(Deferrable::KeyedDelivery) {
            core.handle().post(|authority| authority.core.queue.push(dispatch));
        } else {
            core.queue.push(dispatch);
        }
    }

    /// Lets the delivery after this one go, unless that has been done.
    fn release(&mut self, core: &mut Core, receiving: &mut Receiving) {
        if !std::mem::replace(&mut receiving.has_released, true) {
            self.intake.is_dispatching = false;
            self.move_up(core);
        }
    }

    fn end_delivery(
        &mut self,
        core: &mut Core,
        mut receiving: Receiving,
        ending: DispatchEnd,
        firings: Vec<Firing>,
    ) {
        let status = ending.status();
        let (code, diagnostics) = match ending {
            DispatchEnd::Applied | DispatchEnd::Duplicate => (None, Vec::new()),
            DispatchEnd::Aborted(_) if status == DeliveryStatus::Stopped => (None, Vec::new()),
            DispatchEnd::Aborted(why) => (Some(PERSISTENCE_FAILED), vec![why]),
            DispatchEnd::Invalid(why) => (Some(PAYLOAD_INVALID), vec![why]),
            DispatchEnd::Failed => (Some(DELIVERY_FAILED), Vec::new()),
        };
        let cause =
            diagnostics.iter().chain(firings.iter().flat_map(|firing| &firing.diagnostics)).next();
        let message = cause.map(|cause| cause.message.clone()).unwrap_or_default();
        if let Some(code) = code {
            self.note_error(core, code, message.clone());
        } else if status == DeliveryStatus::Applied {
            self.record.last_delivery_at = Some(core.clock().now());
        }
        let acknowledgement = std::mem::take(&mut receiving.acknowledgement);
        self.answer(core, acknowledgement, DeliveryOutcome { status, code, diagnostics, firings });
        if status == DeliveryStatus::Failed && self.intake.pauses && !core.admission.is_stopped() {
            self.note_error(core, DELIVERY_FAILED, message);
            self.halt(core, SubscriptionState::Failed);
        }
        let mut repeats = self.intake.take_repeats(receiving.key.take());
        while let Some(repeat) = repeats.pop_front() {
            if matches!(status, DeliveryStatus::Applied | DeliveryStatus::Duplicate) {
                self.answer(core, repeat.acknowledgement, duplicate());
            } else {
                self.offer_instead(core, repeat, &mut repeats);
            }
        }
        self.release(core, &mut receiving);
    }

    /// Offers a repeat of a delivery that was not applied. If it is taken, the other repeats wait
    /// for its outcome in turn.
    fn offer_instead(
        &mut self,
        core: &mut Core,
        repeat: Delivery,
        others: &mut VecDeque<Delivery>,
    ) {
        let key = repeat.key.clone();
        self.offer(core, repeat);
        if let Some(waiting) = key.and_then(|key| self.intake.repeats.get_mut(&key)) {
            self.intake.repeat_count += others.len();
            *waiting = std::mem::take(others);
        }
    }

    fn answer(
        &mut self,
        core: &Core,
        mut acknowledgement: Acknowledgement,
        outcome: DeliveryOutcome,
    ) {
        let record = &mut self.record;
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
        core.report(|| Report {
            pointer: outcome.diagnostics.first().and_then(pointer_of),
            ..record.report(kind, outcome.code)
        });
        acknowledgement.send(|| outcome);
    }
}

fn refused() -> DeliveryOutcome {
    DeliveryOutcome::bare(DeliveryStatus::Refused, Some("SUBSCRIPTION_QUEUE_FULL"))
}

fn dropped() -> DeliveryOutcome {
    DeliveryOutcome::bare(DeliveryStatus::Dropped, Some("SUBSCRIPTION_DELIVERY_DROPPED"))
}

fn duplicate() -> DeliveryOutcome {
    DeliveryOutcome::bare(DeliveryStatus::Duplicate, None)
}

fn mark_of(subscription_id: Id, key: &SmolStr) -> EntryKey {
    EntryKey {
        table: Table::Deliveries,
        scope: SmolStr::new_static(subscription_id.as_str()),
        key: key.clone(),
    }
}

//! Subscriptions: the connection of each to its source, and the deliveries that come through it.

mod connection;
mod delivery;
mod record;
mod sessions;

use axiom_schema::Diagnostic;
use axiom_schema::ir::SubscriptionNode;

use self::connection::Link;
use self::delivery::Intake;
pub(crate) use self::delivery::MAX_HELD_BACK;
pub use self::record::{LastError, SubscriptionRecord, SubscriptionState};
use super::Authority;
use super::core::Core;
use super::dispatch::Events;
use crate::adapter::{Delivery, DeliveryOutcome};
use crate::{Program, Value};

/// Goes on with the start, or fails it.
type Continuation = Box<dyn FnOnce(&mut Authority, Result<(), Diagnostic>) + Send>;

/// In the order of the IR's subscriptions.
pub(super) struct Subscriptions(Vec<Subscription>);

struct Subscription {
    /// Its position among the subscriptions.
    index: usize,
    record: SubscriptionRecord,
    link: Link,
    intake: Intake,
}

impl Subscriptions {
    pub(super) fn new(program: &Program, events: &Events) -> Self {
        let subscription = |(index, node): (usize, &SubscriptionNode)| Subscription {
            index,
            record: SubscriptionRecord::new(node),
            link: Link::new(node),
            intake: Intake::new(node, events.named(node.event_id)),
        };
        Self(program.ir().subscriptions.iter().enumerate().map(subscription).collect())
    }

    pub(super) fn stop(&mut self, core: &Core) {
        for subscription in &mut self.0 {
            subscription.stop(core);
        }
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.0.iter().position(|it| it.record.subscription_id.as_str() == id)
    }
}

/// Connects the subscriptions that start by themselves, one after another. `then` gets an error if
/// a required one fails, and is not called if the authority stops first.
pub(super) fn start(
    authority: &mut Authority,
    then: impl FnOnce(&mut Authority, Result<(), Diagnostic>) + Send + 'static,
) {
    start_from(authority, 0, Box::new(then));
}

fn start_from(authority: &mut Authority, first: usize, then: Continuation) {
    let later = &mut authority.subscriptions.0[first..];
    let Some(subscription) = later.iter_mut().find(|it| it.link.starts_itself()) else {
        return then(authority, Ok(()));
    };
    let next = subscription.index + 1;
    let go_on = move |authority: &mut Authority, outcome| match outcome {
        _ if authority.core.admission.is_stopped() => {}
        Ok(()) => start_from(authority, next, then),
        Err(why) => then(authority, Err(why)),
    };
    subscription.connect_for_start(&mut authority.core, Box::new(go_on));
}

impl Subscription {
    fn status(&self) -> SubscriptionRecord {
        SubscriptionRecord { queued: self.intake.queued() as u64, ..self.record.clone() }
    }

    fn note_error(&mut self, core: &Core, code: &'static str, message: String) {
        self.record.last_failure = Some(LastError { code, message, at: core.clock().now() });
    }
}

impl Authority {
    pub fn subscription_log(&self) -> Vec<SubscriptionRecord> {
        self.subscriptions.0.iter().map(Subscription::status).collect()
    }

    pub fn subscription_status(&self, subscription_id: &str) -> Option<SubscriptionRecord> {
        Some(self.subscriptions.0[self.subscriptions.position(subscription_id)?].status())
    }

    /// Why the required subscriptions that have failed to connect did so.
    pub(crate) fn required_subscription_errors(&self) -> Vec<Diagnostic> {
        self.subscriptions.0.iter().filter_map(Subscription::start_error).collect()
    }

    /// Connects a subscription that is inactive or has failed; any other is left as it is. Returns
    /// false if there is no such subscription, or the authority is not serving.
    pub fn activate(&mut self, subscription_id: &str) -> bool {
        match self.subscriptions.position(subscription_id) {
            Some(index) if self.core.admission.is_serving() => {
                self.subscriptions.0[index].activate(&mut self.core);
                true
            }
            _ => false,
        }
    }

    /// Offers a delivery as if it came from the subscription's source. One for an unknown
    /// subscription is `stopped`.
    pub fn deliver(
        &mut self,
        subscription_id: &str,
        payload: Value,
        acknowledge: impl FnOnce(DeliveryOutcome) + Send + 'static,
    ) {
        let delivery = Delivery::new(payload, acknowledge);
        if let Some(index) = self.subscriptions.position(subscription_id) {
            self.subscriptions.0[index].receive(&mut self.core, delivery);
        }
    }
}

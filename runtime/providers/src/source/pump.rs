//! Turns a connection's messages into a subscription's deliveries: in order, and no faster than
//! they are committed.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use axiom_runtime::Value;
use axiom_runtime::adapter::{
    AdapterError, Bookmark, Completion, Connection, Feed, Offer, Session, Source, SourceRequest,
    Unreadable,
};
use axiom_runtime::authority::DeliveryStatus;
use axiom_schema::graph::Backpressure;
use axiom_schema::ir::ServerIr;
use axiom_schema::{Id, IntegerCheck};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::Subscriptions;
use crate::Context;
use crate::remote::json_text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How far past its queue a subscription that drops deliveries is fed. Held to its queue, it would
/// never drop one.
const LOSSY_SURPLUS: usize = 1024;

#[derive(Debug, PartialEq)]
pub(super) enum Body {
    Bytes(Bytes),
    TooLarge,
    /// Nothing for the subscription, though it must be acknowledged in its turn.
    Ignored,
    /// No message, but what the broker has said of the connection's session.
    Session(Session),
}

pub(super) struct Message {
    pub body: Body,
    pub key: Option<String>,
    /// The place just after it, if the stream can be resumed from there.
    pub bookmark: Option<Bookmark>,
    /// Called once this message and all before it need never be sent again.
    pub acknowledge: Box<dyn FnOnce() + Send>,
}

/// An error says why the connection was lost, and is the last item that is asked for.
pub(super) type Messages = BoxStream<'static, Result<Message, String>>;

/// One protocol's way to connect.
pub(super) trait Dial: Send + Sync + 'static {
    /// At most `window` messages are read and not yet acknowledged.
    fn dial(
        &self,
        request: &SourceRequest,
        window: usize,
    ) -> impl Future<Output = Result<Messages, String>> + Send;
}

pub(super) struct Pumped<D> {
    dialer: Arc<D>,
    lossy: HashSet<Id>,
    /// The check of each subscription's payloads.
    integers: HashMap<Id, Arc<IntegerCheck>>,
    tokio: tokio::runtime::Handle,
    tasks: TaskTracker,
}

impl<D: Dial> Pumped<D> {
    pub(super) fn source(
        context: &Context,
        ir: &ServerIr,
        nodes: &Subscriptions,
        dialer: D,
    ) -> Arc<dyn Source> {
        let lossy = nodes.0.iter().filter(|node| {
            let backpressure = node.delivery.as_ref().and_then(|delivery| delivery.backpressure);
            matches!(backpressure, Some(Backpressure::DropNewest | Backpressure::DropOldest))
        });
        let lossy = lossy.map(|node| node.id).collect();
        let mut integers = HashMap::new();
        for node in &nodes.0 {
            if let Some(event) = ir.events.iter().find(|event| event.id == node.event_id) {
                integers.insert(node.id, Arc::new(IntegerCheck::new(ir, &event.payload_type)));
            }
        }
        Arc::new(Self {
            dialer: Arc::new(dialer),
            lossy,
            integers,
            tokio: context.tokio.clone(),
            tasks: context.connections.clone(),
        })
    }
}

impl<D: Dial> Source for Pumped<D> {
    fn connect(&self, request: SourceRequest, feed: Feed, done: Completion<Connection>) {
        let (dialer, subscription) = (Arc::clone(&self.dialer), request.subscription_id);
        let surplus = if self.lossy.contains(&subscription) { LOSSY_SURPLUS } else { 0 };
        let integers = self.integers.get(&subscription).cloned();
        let window = request.max_queued.saturating_add(surplus);
        self.tokio.spawn(self.tasks.track_future(async move {
            let attempt =
                tokio::time::timeout(CONNECT_TIMEOUT, dialer.dial(&request, window)).await;
            let messages =
                match attempt.unwrap_or_else(|_| Err("the server did not answer in time".into())) {
                    Ok(messages) => messages,
                    Err(reason) => {
                        tracing::warn!(
                            subscriptionId = %subscription,
                            cause = reason,
                            "a source cannot connect"
                        );
                        return done.fail(AdapterError::new("SUBSCRIPTION_START_FAILED", reason));
                    }
                };
            let (close, closed) = oneshot::channel::<()>();
            done.succeed(Connection::new(|| drop(close)));
            let mut pump =
                Pump { feed: feed.in_order(), integers, window, pending: VecDeque::new() };
            if let Some(reason) = pump.run(messages, closed).await {
                tracing::warn!(
                    subscriptionId = %subscription,
                    cause = reason,
                    "a source lost its connection"
                );
                pump.feed.connection_lost(reason);
            }
        }));
    }
}

enum Progress {
    Awaited(oneshot::Receiver<DeliveryStatus>),
    Known(DeliveryStatus),
}

fn read(bytes: &[u8], integers: Option<&IntegerCheck>) -> Result<Value, Unreadable> {
    let parse = || {
        let text = json_text(bytes).map_err(|error| format!("it is not UTF-8: {error}"))?;
        let payload =
            serde_json::from_str(&text).map_err(|error| format!("it is not JSON: {error}"))?;
        integers.map_or(Ok(()), |integers| integers.check(&text))?;
        Ok(payload)
    };
    parse().map_err(|why| Unreadable { text: String::from_utf8_lossy(bytes).into_owned(), why })
}

/// A message that is not yet acknowledged.
struct Pending {
    offer: Offer,
    progress: Progress,
    acknowledge: Box<dyn FnOnce() + Send>,
}

impl Pending {
    fn offer(&mut self, feed: &Feed) {
        let (answer, outcome) = oneshot::channel();
        feed.offer(self.offer.clone(), |outcome| _ = answer.send(outcome.status));
        self.progress = Progress::Awaited(outcome);
    }

    /// Waits for the outcome of the delivery. It is safe to cancel.
    async fn status(&mut self) -> DeliveryStatus {
        let status = match &mut self.progress {
            Progress::Awaited(outcome) => outcome.await.unwrap_or(DeliveryStatus::Stopped),
            Progress::Known(status) => *status,
        };
        self.progress = Progress::Known(status);
        status
    }
}

struct Pump {
    feed: Feed,
    integers: Option<Arc<IntegerCheck>>,
    window: usize,
    pending: VecDeque<Pending>,
}

impl Pump {
    /// Says why the connection was lost, unless the authority closed it. Either way it first sees
    /// its deliveries to their end, so that the next connection is not sent what this one got
    /// committed.
    async fn run(
        &mut self,
        mut messages: Messages,
        mut closed: oneshot::Receiver<()>,
    ) -> Option<String> {
        let (mut is_open, mut loss, mut pause) = (true, None, FIRST_PAUSE);
        while is_open || !self.pending.is_empty() {
            let has_room = self.pending.len() < self.window;
            let oldest = async { Some(self.pending.front_mut()?.status().await) };
            tokio::select! {
                biased;
                Some(status) = oldest => match status {
                    DeliveryStatus::Stopped => break,
                    DeliveryStatus::Refused => {
                        self.offer_again(pause).await;
                        pause = LONGEST_PAUSE.min(pause * 2);
                    }
                    _ => {
                        (self.pending.pop_front()?.acknowledge)();
                        pause = FIRST_PAUSE;
                    }
                },
                _ = &mut closed, if is_open => is_open = false,
                message = messages.next(), if is_open && has_room => {
                    let closed = || Err("the server closed the connection".into());
                    match message.unwrap_or_else(closed) {
                        Ok(message) => self.take(message),
                        Err(reason) => (is_open, loss) = (false, Some(reason)),
                    }
                }
            }
        }
        loss
    }

    /// A message that can never be read becomes a dead letter and is acknowledged, or it would come
    /// back for ever.
    fn take(&mut self, Message { body, key, bookmark, acknowledge }: Message) {
        let is_ignored = body == Body::Ignored;
        let payload = match body {
            Body::Bytes(bytes) => read(&bytes, self.integers.as_deref()),
            Body::TooLarge => Err(Unreadable {
                text: String::new(),
                why: "it is larger than `maxMessageBytes`".into(),
            }),
            Body::Ignored => Ok(Value::Null),
            Body::Session(session) => return self.feed.session_began(session),
        };
        let offer = Offer { payload, key, bookmark };
        let mut pending =
            Pending { offer, progress: Progress::Known(DeliveryStatus::Rejected), acknowledge };
        if !is_ignored {
            pending.offer(&self.feed);
        }
        self.pending.push_back(pending);
    }

    /// Waits and then offers again, in their order, the deliveries that a failing store refused.
    /// Nothing more is read meanwhile.
    async fn offer_again(&mut self, pause: Duration) {
        for pending in &mut self.pending {
            pending.status().await;
        }
        tokio::time::sleep(pause).await;
        self.feed = self.feed.in_order();
        for pending in &mut self.pending {
            if matches!(pending.progress, Progress::Known(DeliveryStatus::Refused)) {
                pending.offer(&self.feed);
            }
        }
    }
}

//! The settings of the public port and of the sweep.

use std::time::Duration;

use axiom_schema::Id;

/// When the uploads that no action claimed are deleted.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SweepSettings {
    pub every: Duration,
    pub older_than: Duration,
}

impl Default for SweepSettings {
    fn default() -> Self {
        Self { every: Duration::from_secs(3600), older_than: Duration::from_secs(24 * 3600) }
    }
}

#[derive(Clone)]
#[non_exhaustive]
pub struct HttpSettings {
    pub webhooks: Vec<Webhook>,
    /// The origins whose pages may call, as a browser writes them: `https://app.example.com`.
    pub allowed_origins: Vec<String>,
    /// The HTML that is served at `/`.
    pub page: Option<String>,
    /// Refuses a `Host` header that is not a loopback name, so that no web page can reach the port
    /// by DNS rebinding.
    pub is_loopback_only: bool,
    /// The limit on the body of a protocol request or a webhook. An upload's limit is its
    /// storage's.
    pub max_body_bytes: usize,
    /// Beyond this many open connections, the next waits to be accepted.
    pub max_connections: usize,
    /// Beyond this many WebSockets of live queries, the next gets 503. They do not count among
    /// `max_connections`.
    pub max_live_connections: usize,
    /// The time between the pings of such a WebSocket.
    pub live_heartbeat: Duration,
    /// How long its listener may take no bytes, or leave a ping unanswered.
    pub live_stall_timeout: Duration,
    /// Beyond this many uploads and downloads at a time, the next gets 503.
    pub max_transfers: usize,
    /// How long the head of a request may take, from its first byte or from the start of a new
    /// connection.
    pub header_timeout: Duration,
    /// How long a connection may be idle between requests, unless `header_timeout` is longer. A
    /// load balancer must give a connection up first, or it may send a request just as that is
    /// closed.
    pub keep_alive_timeout: Duration,
    /// How long the whole body of a protocol request or a webhook may take.
    pub body_timeout: Duration,
    /// How long an upload, a download or an answer may make no progress, and how long a WebSocket
    /// of live queries may have none open.
    pub idle_timeout: Duration,
    /// How long a shutdown waits for work in progress.
    pub drain_timeout: Duration,
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            webhooks: Vec::new(),
            allowed_origins: Vec::new(),
            page: None,
            is_loopback_only: false,
            max_body_bytes: 1 << 20,
            max_connections: 10_000,
            max_live_connections: 16_384,
            live_heartbeat: Duration::from_secs(30),
            live_stall_timeout: Duration::from_secs(30),
            max_transfers: 128,
            header_timeout: Duration::from_secs(30),
            keep_alive_timeout: Duration::from_secs(75),
            body_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(60),
            drain_timeout: Duration::from_secs(25),
        }
    }
}

/// A path at which an outside system raises an event. The JSON body is the event's payload.
///
/// The host refuses to start with a path, a header name or an event that cannot work, and says
/// which.
#[derive(Clone)]
#[non_exhaustive]
pub struct Webhook {
    pub path: String,
    /// The HMAC-SHA256 key.
    pub secret: Vec<u8>,
    pub event_id: Id,
    pub delivery_id: DeliveryId,
    /// Holds the signature in hex or base64, with or without `sha256=` before it.
    pub signature_header: String,
}

impl Webhook {
    const SIGNATURE_HEADER: &str = "x-axiom-signature";

    pub fn new(path: String, secret: Vec<u8>, event_id: Id, delivery_id: DeliveryId) -> Self {
        Self {
            path,
            secret,
            event_id,
            delivery_id,
            signature_header: Self::SIGNATURE_HEADER.into(),
        }
    }
}

/// What tells a repeat from a new delivery.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum DeliveryId {
    /// A header, where the sender signs the body alone. Whoever has seen a delivery can send it
    /// again under another id.
    Header(String),
    /// A header, where the sender signs its value, a dot and the body.
    SignedHeader(String),
    /// A key of the body, whose value is text or a number.
    Field(String),
}

//! The packets of one connection.
//!
//! rumqttc's event loop reads whether or not there is room, and cannot get past a packet that is
//! too large. So only its codec is used, and a PUBLISH is read here, piece by piece.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::{Packet, PingReq, PubAck};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, ReadHalf, WriteHalf};
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc, watch};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::remote::{Socket, cause};
use crate::setup::CLOSE_TIMEOUT;
use crate::source::pump::{Body, Message};

const PUBLISH: u8 = 3;
const DISCONNECT: u8 = 14;
const MAX_CONTROL_BYTES: usize = 1 << 18;
const MALFORMED: &str = "the server does not speak MQTT 5";

#[expect(clippy::large_enum_variant, reason = "it is matched as soon as it is made")]
pub(super) enum Incoming {
    Message(Message),
    Control(Packet),
}

pub(super) struct Wire {
    /// The writer takes it over once this is dropped.
    reader: OwnedMutexGuard<BufReader<ReadHalf<Box<dyn Socket>>>>,
    /// Holds no more than an acknowledgement for each message that was read.
    outgoing: mpsc::UnboundedSender<Packet>,
    keep_alive: watch::Sender<Duration>,
    limit: usize,
    /// What is left of the packet being read.
    unread: usize,
}

impl Wire {
    pub(super) fn new(
        socket: Box<dyn Socket>,
        limit: usize,
        keep_alive: Duration,
        tasks: &TaskTracker,
    ) -> Self {
        let (reader, writer) = tokio::io::split(socket);
        let ((outgoing, packets), (keep_alive, period)) =
            (mpsc::unbounded_channel(), watch::channel(keep_alive));
        let rest = Arc::new(Mutex::new(BufReader::with_capacity(1 << 16, reader)));
        let reader = Arc::clone(&rest).try_lock_owned().expect("nobody else has it yet");
        tasks.spawn(async move {
            write(writer, packets, period).await;
            // Closing a socket with unread input resets it, and the broker would lose the last
            // acknowledgements.
            _ = timeout(CLOSE_TIMEOUT, async {
                tokio::io::copy(&mut *rest.lock().await, &mut tokio::io::sink()).await
            })
            .await;
        });
        Self { reader, outgoing, keep_alive, limit, unread: 0 }
    }

    pub(super) fn keep_alive(&self, period: Duration) {
        self.keep_alive.send_replace(period);
    }

    /// Queues a packet. If it cannot be written, a later read fails.
    pub(super) fn send(&self, packet: Packet) {
        _ = self.outgoing.send(packet);
    }

    pub(super) async fn next_message(&mut self) -> Result<Message, String> {
        loop {
            if let Incoming::Message(message) = self.receive().await? {
                return Ok(message);
            }
        }
    }

    pub(super) async fn receive(&mut self) -> Result<Incoming, String> {
        self.unread = usize::MAX;
        let mut packet = BytesMut::new();
        self.read(1, Some(&mut packet)).await?;
        self.unread = self.length(&mut packet).await?;
        if packet[0] >> 4 == PUBLISH {
            return self.publication(packet[0] >> 1 & 3).await.map(Incoming::Message);
        }
        if self.unread > MAX_CONTROL_BYTES {
            return Err(MALFORMED.into());
        }
        let body = packet.len();
        self.read(self.unread, Some(&mut packet)).await?;
        match (packet[0] >> 4, packet.get(body).copied().unwrap_or(0)) {
            (DISCONNECT, 0x8e) => {
                Err("another client took the session; give each instance its own `clientId`".into())
            }
            (DISCONNECT, reason) => {
                Err(format!("the broker ended the connection with reason {reason:#04x}"))
            }
            _ => {
                Packet::read(&mut packet, None).map(Incoming::Control).map_err(|_| MALFORMED.into())
            }
        }
    }

    async fn publication(&mut self, quality: u8) -> Result<Message, String> {
        let topic_bytes = self.number().await?;
        self.read(topic_bytes.into(), None).await?;
        let id = match quality {
            0 => None,
            1 => Some(self.number().await?),
            _ => {
                return Err(
                    "the broker sent a message above the quality of service that it granted".into(),
                );
            }
        };
        let property_bytes = self.length(&mut BytesMut::new()).await?;
        self.read(property_bytes, None).await?;
        let mut payload = (self.unread <= self.limit).then(|| BytesMut::with_capacity(self.unread));
        self.read(self.unread, payload.as_mut()).await?;
        let outgoing = self.outgoing.clone();
        Ok(Message {
            body: payload.map_or(Body::TooLarge, |payload| Body::Bytes(payload.freeze())),
            // Packet ids are used again, so they identify nothing.
            key: None,
            bookmark: None,
            acknowledge: Box::new(move || {
                if let Some(id) = id {
                    _ = outgoing.send(Packet::PubAck(PubAck::new(id, None)));
                }
            }),
        })
    }

    async fn number(&mut self) -> Result<u16, String> {
        let mut bytes = BytesMut::new();
        self.read(2, Some(&mut bytes)).await?;
        Ok(u16::from_be_bytes([bytes[0], bytes[1]]))
    }

    /// A variable byte integer, whose bytes are added to `packet`.
    async fn length(&mut self, packet: &mut BytesMut) -> Result<usize, String> {
        let mut length = 0;
        for shift in [0, 7, 14, 21] {
            self.read(1, Some(packet)).await?;
            let byte = packet[packet.len() - 1];
            length |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(length);
            }
        }
        Err(MALFORMED.into())
    }

    /// Reads `count` bytes of the current packet. Without `into`, they are skipped.
    async fn read(
        &mut self,
        mut count: usize,
        mut into: Option<&mut BytesMut>,
    ) -> Result<(), String> {
        self.unread = self.unread.checked_sub(count).ok_or(MALFORMED)?;
        while count > 0 {
            let silence_timeout = *self.keep_alive.borrow() * 2;
            let filled = timeout(silence_timeout, self.reader.fill_buf())
                .await
                .map_err(|_| "the broker has gone silent")?;
            let bytes = filled.map_err(|error| cause(&error))?;
            let taken = count.min(bytes.len());
            if taken == 0 {
                return Err("the broker closed the connection".into());
            }
            if let Some(into) = &mut into {
                into.extend_from_slice(&bytes[..taken]);
            }
            self.reader.consume(taken);
            count -= taken;
        }
        Ok(())
    }
}

/// Runs beside the reader, so that pings go on while backpressure holds it. It ends after the last
/// acknowledgement.
async fn write(
    mut writer: WriteHalf<Box<dyn Socket>>,
    mut packets: mpsc::UnboundedReceiver<Packet>,
    keep_alive: watch::Receiver<Duration>,
) -> Option<()> {
    let (mut batch, mut bytes) = (Vec::new(), BytesMut::new());
    let mut last_ping = tokio::time::Instant::now();
    loop {
        let period = *keep_alive.borrow();
        // Pings go out even while other packets do, since the reader takes a silent broker for a
        // lost one.
        let is_last = tokio::select! {
            count = packets.recv_many(&mut batch, 1024) => count == 0,
            () = tokio::time::sleep_until(last_ping + period / 2) => {
                last_ping = tokio::time::Instant::now();
                batch.push(Packet::PingReq(PingReq));
                false
            }
        };
        for packet in batch.drain(..) {
            packet.write(&mut bytes, None).ok()?;
        }
        if is_last {
            bytes.extend_from_slice(&[DISCONNECT << 4, 0]);
        }
        let sent = async {
            writer.write_all_buf(&mut bytes).await?;
            if is_last { writer.shutdown().await } else { writer.flush().await }
        };
        timeout(period * 2, sent).await.ok()?.ok()?;
        if is_last {
            return Some(());
        }
    }
}

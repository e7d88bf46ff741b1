//! The frames that a channel is writing.
//!
//! They go straight to the socket. tungstenite's own buffer keeps the size of the largest message
//! for good, which thousands of idle connections cannot afford.

use std::io::ErrorKind;

use axiom_runtime::Value;
use axiom_runtime::authority::LiveNews;
use axiom_schema::protocol::LiveServerFrame;
use futures::SinkExt;
use tokio::io::AsyncWriteExt;
use tokio_tungstenite::tungstenite::Error;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::routes::websocket::{Close, Socket};

/// No further message is taken into one write beyond this.
const FULL_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Outgoing {
    bytes: Vec<u8>,
    written: usize,
    /// They count against the memory of live queries until they are written.
    held: Vec<LiveNews>,
}

impl Outgoing {
    pub(super) fn is_full(&self) -> bool {
        self.bytes.len() >= FULL_BYTES
    }

    pub(super) fn add(&mut self, frame: &LiveServerFrame<Value>) {
        self.add_text(|json| serde_json::to_writer(json, frame).expect("a frame has text keys"));
    }

    /// Adds the frame `message`, with JSON that other streams may share.
    pub(super) fn add_news(&mut self, id: &str, news: LiveNews) {
        self.add_text(|json| {
            json.extend(br#"{"t":"message","id":"#);
            serde_json::to_writer(&mut *json, id).expect("an id is text");
            json.extend(br#","message":"#);
            news.append_json(json);
            json.push(b'}');
        });
        self.held.push(news);
    }

    fn add_text(&mut self, append: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        append(&mut self.bytes);
        let header = FrameHeader { opcode: OpCode::Data(Data::Text), ..FrameHeader::default() };
        let (length, mut head) = (self.bytes.len() - start, Vec::new());
        header.format(length as u64, &mut head).expect("a vector takes any bytes");
        self.bytes.splice(start..start, head);
    }

    /// Writes all, and frees the buffer. If it fails or is cancelled, another call goes on where it
    /// stopped, so the frames stay whole.
    pub(super) async fn write(&mut self, socket: &mut Socket<'_>) -> Result<(), Close> {
        self.try_write(socket).await.map_err(|error| match error {
            Error::Io(error) if error.kind() == ErrorKind::TimedOut => Close::stalled(),
            error => error.into(),
        })
    }

    async fn try_write(&mut self, socket: &mut Socket<'_>) -> Result<(), Error> {
        // A ping or a pong may be half written.
        socket.flush().await?;
        while self.written < self.bytes.len() {
            match socket.get_mut().write(&self.bytes[self.written..]).await? {
                0 => return Err(Error::ConnectionClosed),
                count => self.written += count,
            }
        }
        *self = Self::default();
        Ok(())
    }
}

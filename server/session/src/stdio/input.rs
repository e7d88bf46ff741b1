//! Reading one message of `axiom rpc`, `mcp` or `lsp`, or passing over one that is too large.

use std::io::{self, BufRead};

use axiom_schema::json;

use super::memory::{self, Reservation};
use super::outline::Outline;
use crate::locate::without_bom;

const MAX_MESSAGE_BYTES: usize = 256 << 20;

pub struct Message {
    pub bytes: Vec<u8>,
    /// Keep this until the work that the message asks for is done.
    pub reservation: Reservation,
}

/// A message that was read to its end, and not kept.
pub struct Skipped {
    pub cause: String,
    /// Its outer objects as JSON, with `null` for each large part. It is empty if even those are
    /// large.
    pub outline: String,
}

impl Skipped {
    /// The JSON text of its `id`, if that can be told. The error needs it, or the client goes on
    /// waiting for an answer.
    pub fn id(&self) -> Option<&str> {
        json::member(without_bom(&self.outline), "id").filter(|id| !id.starts_with(['{', 't', 'f']))
    }
}

/// The next line, without its end. `None` at the end of the input.
pub fn read_line(input: &mut impl BufRead) -> io::Result<Option<Result<Message, Skipped>>> {
    let (mut buffer, mut has_begun) = (MessageBuffer::new(1), false);
    loop {
        let available = match input.fill_buf() {
            Ok([]) => return Ok(has_begun.then(|| buffer.finish())),
            Ok(available) => available,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        };
        has_begun = true;
        let end = memchr::memchr(b'\n', available);
        let length = end.unwrap_or(available.len());
        buffer.push(&available[..length]);
        input.consume(length + usize::from(end.is_some()));
        if end.is_some() {
            return Ok(Some(buffer.finish()));
        }
    }
}

/// Collects the bytes of one message. Once they exceed a limit, it keeps only an outline of them.
pub struct MessageBuffer {
    bytes: Vec<u8>,
    length: usize,
    /// Takes the bytes once they no longer fit.
    outline: Option<Outline>,
    outline_depth: usize,
}

impl MessageBuffer {
    /// If the message is skipped, its outline keeps the objects that nest up to `outline_depth`
    /// deep.
    pub fn new(outline_depth: usize) -> Self {
        Self { bytes: Vec::new(), length: 0, outline: None, outline_depth }
    }

    fn push(&mut self, more: &[u8]) {
        self.length = self.length.saturating_add(more.len());
        if self.outline.is_none()
            && self.length <= MAX_MESSAGE_BYTES
            && memory::grow(&mut self.bytes, more.len())
        {
            self.bytes.extend_from_slice(more);
        } else {
            self.give_up().push(more);
        }
    }

    /// Stops keeping the bytes, and moves those that it has into the outline.
    fn give_up(&mut self) -> &mut Outline {
        let outline = self.outline.get_or_insert_with(|| Outline::new(self.outline_depth));
        outline.push(&std::mem::take(&mut self.bytes));
        outline
    }

    pub fn finish(mut self) -> Result<Message, Skipped> {
        if self.outline.is_none()
            && let Some(reservation) = Reservation::for_message(&self.bytes)
        {
            return Ok(Message { bytes: self.bytes, reservation });
        }
        let cause = match self.length {
            length if length > MAX_MESSAGE_BYTES => {
                format!("the message is longer than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)
            }
            length => format!(
                "a message of {length} bytes may need more memory than this process is allowed; \
                 send less at once, or raise its `ulimit -v` and `ulimit -d`"
            ),
        };
        Err(Skipped { cause, outline: self.give_up().text() })
    }
}

impl io::Write for MessageBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

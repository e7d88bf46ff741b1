//! Frames as they go on the wire, in one piece for one write.

use std::sync::Arc;

use axiom_runtime::stream::Frames;
use axiom_schema::transport::{StreamPolicy, Transport};
use bytes::Bytes;

pub(super) struct Batch {
    bytes: Bytes,
    frames: Vec<FrameEnd>,
    /// What did not fit. It is encoded only once its reader has taken this.
    pub rest: Frames,
}

struct FrameEnd {
    end: usize,
    has_more: bool,
}

impl Batch {
    /// Encodes at most as many bytes as `buffer` frames of the largest size would take.
    pub(super) fn encode(mut rest: Frames, policy: &StreamPolicy) -> Arc<Self> {
        let full = ((policy.buffer() - 1) * policy.max_frame_bytes()) as usize;
        let (mut bytes, mut frames) = (Vec::new(), Vec::new());
        while bytes.len() <= full
            && let Some(frame) = rest.next()
        {
            wrap(policy.transport, frame.id.as_deref(), &frame.json, &mut bytes);
            frames.push(FrameEnd { end: bytes.len(), has_more: frame.has_more });
        }
        Arc::new(Self { bytes: bytes.into(), frames, rest })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// The frames up to the one that uses up `allowance`, and whether there is one. A change is
    /// never cut short, or a large one could never arrive.
    pub(super) fn within(self: Arc<Self>, allowance: u64) -> (Delivery, bool) {
        let last = (1..)
            .zip(&self.frames)
            .position(|(count, frame)| count >= allowance && !frame.has_more);
        (
            Delivery { count: last.map_or(self.frames.len(), |last| last + 1), batch: self },
            last.is_some(),
        )
    }
}

/// The first frames of a batch, of which there is at least one.
pub(super) struct Delivery {
    batch: Arc<Batch>,
    pub count: usize,
}

impl Delivery {
    pub(super) fn bytes(&self) -> Bytes {
        self.batch.bytes.slice(..self.batch.frames[self.count - 1].end)
    }

    pub(super) fn frames(&self) -> impl Iterator<Item = Bytes> {
        let ends = self.batch.frames[..self.count].iter().map(|frame| frame.end);
        [0].into_iter()
            .chain(ends.clone())
            .zip(ends)
            .map(|(start, end)| self.batch.bytes.slice(start..end))
    }
}

pub(super) fn wrap(transport: Transport, id: Option<&str>, json: &[u8], out: &mut Vec<u8>) {
    let parts: &[&[u8]] = match (transport, id) {
        (Transport::Sse, Some(id)) => &[b"id: ", id.as_bytes(), b"\ndata: ", json, b"\n\n"],
        (Transport::Sse, None) => &[b"data: ", json, b"\n\n"],
        (Transport::Websocket, _) => &[json],
        _ => &[json, b"\n"],
    };
    for part in parts {
        out.extend_from_slice(part);
    }
}

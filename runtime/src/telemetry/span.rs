//! W3C trace context.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// One step of a trace. As text it is the `traceparent` that names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    trace_id: u128,
    id: u64,
    parent_id: Option<u64>,
    is_sampled: bool,
}

impl Span {
    /// The first step of a new trace, or the next one under `parent`.
    pub(super) fn under(parent: Option<Self>) -> Self {
        let id = fastrand::u64(1..);
        match parent {
            Some(parent) => Self { id, parent_id: Some(parent.id), ..parent },
            None => Self {
                trace_id: uuid::Uuid::new_v4().as_u128(),
                id,
                parent_id: None,
                is_sampled: true,
            },
        }
    }

    /// Reads a `traceparent`. A later version may have more parts, which are ignored.
    pub fn parse(traceparent: &str) -> Option<Self> {
        let mut parts = traceparent.split('-');
        let mut hex = |digits: usize| {
            let is_hex =
                |part: &&str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            u128::from_str_radix(
                parts.next().filter(|part| part.len() == digits).filter(is_hex)?,
                16,
            )
            .ok()
        };
        let (version, trace_id, id, flags) = (hex(2)?, hex(32)?, hex(16)? as u64, hex(2)?);
        let is_valid =
            version != 0xff && trace_id != 0 && id != 0 && (version != 0 || parts.next().is_none());
        is_valid.then_some(Self { trace_id, id, parent_id: None, is_sampled: flags & 1 == 1 })
    }

    pub fn trace_id(self) -> String {
        format!("{:032x}", self.trace_id)
    }

    pub(super) fn id(self) -> String {
        format!("{:016x}", self.id)
    }

    pub(super) fn parent_id(self) -> Option<String> {
        self.parent_id.map(|id| format!("{id:016x}"))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "00-{:032x}-{:016x}-{:02x}",
            self.trace_id,
            self.id,
            u8::from(self.is_sampled)
        )
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?)
            .ok_or_else(|| serde::de::Error::custom("not a traceparent"))
    }
}

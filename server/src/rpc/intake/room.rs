//! Whether the process has the memory for a message.
//!
//! A failed allocation aborts the process, and a message is decoded by many small ones. So under a cap, the most
//! that a message may need is asked for beforehand, in one allocation that is allowed to fail.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use axiom_schema::json::MAX_DEPTH;

// The costliest use of a message is a transaction that is decoded, indented, validated, saved and logged. These are
// upper bounds of what that was measured to take.
const COST_OF_A_BYTE: usize = 14;
const COST_OF_A_VALUE: usize = 640;
const COST_OF_AN_INDENT: usize = 48;
/// The cost of a value covers this many.
const USUAL_INDENTS: usize = 8;
/// In compact text, where each operator becomes several objects, and may nest all that came before it.
const COST_OF_AN_OPERATOR: usize = 4_000;
const INDENTS_OF_AN_OPERATOR: usize = 3;

const COMPACT_KEYS: [&[u8]; 3] = [b"$expr", b"$loc", b"$type"];

/// A process that cannot spare this much cannot write a refusal either.
const NEGLIGIBLE_BYTES: usize = 4 << 20;

/// The sum of all rooms. A message may be read while earlier ones have yet to take their memory.
static PROMISED: AtomicUsize = AtomicUsize::new(0);

/// The estimates are generous, so they must not refuse anything where there is no cap. Only Linux says so in a file.
static MAY_BE_CAPPED: LazyLock<bool> = LazyLock::new(|| {
    let limits = std::fs::read_to_string("/proc/self/limits").unwrap_or_default();
    let soft_limit = |name| limits.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    soft_limit("Max data size") != Some("unlimited") || soft_limit("Max address space") != Some("unlimited")
});

/// Memory that is promised to one message, until this is dropped.
#[derive(Default)]
pub(crate) struct Room(usize);

impl Room {
    pub(super) fn for_message(message: &[u8]) -> Option<Self> {
        let bytes = if *MAY_BE_CAPPED { cost(message) } else { 0 };
        if bytes < NEGLIGIBLE_BYTES {
            return Some(Self::default());
        }
        is_available(bytes).then(|| {
            PROMISED.fetch_add(bytes, Ordering::Relaxed);
            Self(bytes)
        })
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        PROMISED.fetch_sub(self.0, Ordering::Relaxed);
    }
}

/// Makes room in `buffer` for `more` bytes, unless a message of that size would be refused in the end.
pub(super) fn grow(buffer: &mut Vec<u8>, more: usize) -> bool {
    let length = buffer.len() + more;
    let least_cost = length.saturating_mul(COST_OF_A_BYTE);
    let is_in_doubt = length > buffer.capacity() && least_cost >= NEGLIGIBLE_BYTES && *MAY_BE_CAPPED;
    (!is_in_doubt || is_available(least_cost)) && buffer.try_reserve(more).is_ok()
}

fn is_available(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let is_granted = probe.try_reserve_exact(bytes.saturating_add(PROMISED.load(Ordering::Relaxed))).is_ok();
    // The optimiser would remove an allocation that nothing uses.
    std::hint::black_box(&mut probe);
    is_granted
}

/// Punctuation counts inside strings too, since a string may hold a document, compact text or more JSON.
fn cost(message: &[u8]) -> usize {
    let (mut cost, mut depth) = (message.len().saturating_mul(COST_OF_A_BYTE), 0_usize);
    // How many operators the compact text that is being read has had.
    let mut operators = None;
    for (offset, &byte) in message.iter().enumerate() {
        match byte {
            b'[' | b'{' => depth = MAX_DEPTH.min(depth + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'$' if COMPACT_KEYS.iter().any(|key| message[offset..].starts_with(key)) => operators = Some(0),
            _ => {}
        }
        let indents = depth.saturating_sub(USUAL_INDENTS);
        let more = match (byte, &mut operators) {
            (b'}', Some(_)) if message[..offset].trim_ascii_end().ends_with(b"\"") => {
                operators = None;
                0
            }
            (b'_' | b'"' | b'\\' | b'$' | b':' | b')' | b']', Some(_)) => 0,
            (_, Some(count)) if byte.is_ascii_punctuation() => {
                *count = MAX_DEPTH.min(*count + 1);
                COST_OF_AN_OPERATOR + (indents + *count * INDENTS_OF_AN_OPERATOR) * COST_OF_AN_INDENT
            }
            (b'[' | b'{' | b',' | b':', _) => COST_OF_A_VALUE + indents * COST_OF_AN_INDENT,
            _ => 0,
        };
        cost = cost.saturating_add(more);
    }
    cost
}

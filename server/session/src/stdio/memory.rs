//! Whether the process has the memory for a message.
//!
//! A failed allocation aborts the process, and decoding a message makes many small ones, which
//! cannot each be checked. So under a cap such as `ulimit -v`, the most that a message may need is
//! estimated beforehand and compared with what is left.

use std::fs::read_to_string;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use axiom_schema::json::MAX_DEPTH;

// The costliest use of a message is a transaction that is decoded, indented, validated, saved and
// logged. These are upper bounds of what that was measured to take.
const COST_OF_A_BYTE: usize = 14;
const COST_OF_A_VALUE: usize = 640;
const COST_OF_AN_INDENT: usize = 48;
/// `COST_OF_A_VALUE` already covers this many levels of indentation.
const USUAL_INDENTS: usize = 8;
/// The cost of an operator in compact text. Each becomes several objects, and may nest all that
/// came before it a few levels deeper.
const COST_OF_AN_OPERATOR: usize = 4_000;
const INDENTS_OF_AN_OPERATOR: usize = 3;

const COMPACT_KEYS: [&[u8]; 3] = [b"$expr", b"$loc", b"$type"];

/// A message that costs less is always taken. A process that cannot spare this much could not write
/// an error either.
const NEGLIGIBLE_BYTES: usize = 4 << 20;

/// The sum of all reservations. It is needed because a message may be read before earlier ones have
/// taken their memory.
static PROMISED: AtomicUsize = AtomicUsize::new(0);

/// Each cap on this process in bytes, with the line of `/proc/self/status` that counts against it.
/// Only Linux has these files, so elsewhere it is `None`.
static CAPS: LazyLock<Option<Vec<(usize, &str)>>> = LazyLock::new(|| {
    let limits = read_to_string("/proc/self/limits").ok()?;
    let kinds = [("Max address space", "VmSize:"), ("Max data size", "VmData:")];
    Some(
        kinds
            .into_iter()
            .filter_map(|(limit, usage)| Some((number_after(limit, &limits)?, usage)))
            .collect(),
    )
});

/// Memory that is promised to one message, until this is dropped.
#[derive(Default)]
pub struct Reservation(usize);

impl Reservation {
    pub(super) fn for_message(message: &[u8]) -> Option<Self> {
        let bytes = if may_be_capped() { cost(message) } else { 0 };
        if bytes < NEGLIGIBLE_BYTES {
            return Some(Self::default());
        }
        is_available(bytes).then(|| {
            PROMISED.fetch_add(bytes, Ordering::Relaxed);
            Self(bytes)
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        PROMISED.fetch_sub(self.0, Ordering::Relaxed);
    }
}

/// Makes room in `buffer` for `more` bytes, unless a message of that size would be refused in the
/// end.
pub(super) fn grow(buffer: &mut Vec<u8>, more: usize) -> bool {
    let length = buffer.len() + more;
    let least_cost = length.saturating_mul(COST_OF_A_BYTE);
    let is_in_doubt =
        length > buffer.capacity() && least_cost >= NEGLIGIBLE_BYTES && may_be_capped();
    (!is_in_doubt || is_available(least_cost)) && buffer.try_reserve(more).is_ok()
}

/// The estimates are generous, so they must not refuse anything where there is no cap.
fn may_be_capped() -> bool {
    CAPS.as_ref().is_none_or(|caps| !caps.is_empty())
}

fn is_available(bytes: usize) -> bool {
    let bytes = bytes.saturating_add(PROMISED.load(Ordering::Relaxed));
    // Unmapped memory is asked about before the allocator is tried. The allocator keeps what it has
    // mapped, which the stack of an authority could then not use.
    if left_to_map().is_some_and(|left| left >= bytes) {
        return true;
    }
    // The allocator may have that much in what it has mapped already.
    let mut probe = Vec::<u8>::new();
    let is_granted = probe.try_reserve_exact(bytes).is_ok();
    // The optimiser would remove an allocation that nothing uses.
    std::hint::black_box(&mut probe);
    is_granted
}

/// How many more bytes this process may map, under the tighter of its caps. `None` if it has no
/// cap, or the system does not tell.
pub fn left_to_map() -> Option<usize> {
    let status = read_to_string("/proc/self/status").ok()?;
    let left = |&(cap, usage): &(usize, &str)| {
        Some(cap.saturating_sub(number_after(usage, &status)? * 1024))
    };
    CAPS.as_ref()?.iter().map(left).min()?
}

/// The number that follows `name` at the start of a line. `None` for `unlimited`.
fn number_after(name: &str, lines: &str) -> Option<usize> {
    lines.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

/// An upper bound on the bytes that handling `message` takes. Punctuation counts inside strings
/// too, since a string may hold a document, compact text or more JSON.
fn cost(message: &[u8]) -> usize {
    let (mut cost, mut depth) = (message.len().saturating_mul(COST_OF_A_BYTE), 0_usize);
    // How many operators the compact text that is being read has had.
    let mut operators = None;
    for (offset, &byte) in message.iter().enumerate() {
        match byte {
            b'[' | b'{' => depth = MAX_DEPTH.min(depth + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'$' if COMPACT_KEYS.iter().any(|key| message[offset..].starts_with(key)) => {
                operators = Some(0)
            }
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
                COST_OF_AN_OPERATOR
                    + (indents + *count * INDENTS_OF_AN_OPERATOR) * COST_OF_AN_INDENT
            }
            (b'[' | b'{' | b',' | b':', _) => COST_OF_A_VALUE + indents * COST_OF_AN_INDENT,
            _ => 0,
        };
        cost = cost.saturating_add(more);
    }
    cost
}

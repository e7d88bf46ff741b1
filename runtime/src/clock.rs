//! Time and fresh ids.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use axiom_engine::Draws;
use base64::display::Base64Display;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Serialize, Serializer};
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

/// 2026-01-01T00:00:00Z.
const VIRTUAL_START_MS: u64 = 1_767_225_600_000;
/// The last millisecond of the year 9999, after which a timestamp has no spelling.
const LAST_MS: u64 = 253_402_300_799_999;

/// A moment. It becomes text only when somebody reads it.
#[derive(Clone, Copy, Debug, PartialEq, schemars::JsonSchema)]
#[schemars(inline)]
pub struct Timestamp(#[schemars(with = "String")] Moment);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    UnixMs(u64),
    Draw(u64),
}

impl Timestamp {
    pub(crate) fn from_unix_ms(ms: u64) -> Self {
        Self(Moment::UnixMs(ms.min(LAST_MS)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Moment::UnixMs(ms) => {
                humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(ms))
                    .fmt(formatter)
            }
            Moment::Draw(count) => write!(formatter, "2026-01-01T00:00:{count:02}.000Z"),
        }
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub trait Clock: Send + Sync {
    /// What timers count in. It starts at 0 or above and never goes back.
    fn elapsed_ms(&self) -> f64;

    /// What leases and the ages of blobs count in.
    fn unix_ms(&self) -> u64;

    /// What an application sees as `now()`.
    fn now(&self) -> Timestamp {
        Timestamp::from_unix_ms(self.unix_ms())
    }

    /// An id that was never given before, across restarts too.
    fn uuid(&self) -> SmolStr;

    /// The id of a new instance of a workflow. It has 120 random bits, and is short enough to need
    /// no allocation.
    fn instance_id(&self) -> SmolStr {
        let mut random = [0; 15];
        aws_lc_rs::rand::fill(&mut random).expect("the system gives random bytes");
        format_smolstr!("wf_{}", Base64Display::new(&random, &BASE64_URL_SAFE_NO_PAD))
    }
}

/// Real time, and random UUIDs.
pub struct SystemClock(Instant);

impl Default for SystemClock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    fn elapsed_ms(&self) -> f64 {
        self.0.elapsed().as_secs_f64() * 1000.0
    }

    fn unix_ms(&self) -> u64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
    }

    fn uuid(&self) -> SmolStr {
        uuid::Uuid::new_v4().to_smolstr()
    }
}

/// Time that starts with 2026 and moves only when told to, and ids that count up from `id-1` and
/// `wf_1`.
#[derive(Default)]
pub struct VirtualClock {
    elapsed_bits: AtomicU64,
    draws: AtomicU64,
    instances: AtomicU64,
    counts_timestamps: bool,
    start_unix_ms: Option<u64>,
}

impl VirtualClock {
    pub(crate) const MAX_ELAPSED_MS: f64 = (LAST_MS - VIRTUAL_START_MS) as f64;

    /// The clock of conformance fixtures, whose `now` is a draw from the id counter.
    pub fn conformance() -> Self {
        Self { counts_timestamps: true, ..Self::default() }
    }

    pub(crate) fn starting_at(self, unix_ms: u64) -> Self {
        Self { start_unix_ms: Some(unix_ms), ..self }
    }

    /// Moves the clock forward. It fires no timer.
    pub fn move_to(&self, elapsed_ms: f64) {
        self.elapsed_bits.store(elapsed_ms.max(self.elapsed_ms()).to_bits(), Relaxed);
    }

    fn draw(&self) -> u64 {
        self.draws.fetch_add(1, Relaxed) + 1
    }
}

impl Clock for VirtualClock {
    fn elapsed_ms(&self) -> f64 {
        f64::from_bits(self.elapsed_bits.load(Relaxed))
    }

    fn unix_ms(&self) -> u64 {
        self.start_unix_ms.unwrap_or(VIRTUAL_START_MS).saturating_add(self.elapsed_ms() as u64)
    }

    fn now(&self) -> Timestamp {
        if self.counts_timestamps {
            Timestamp(Moment::Draw(self.draw()))
        } else {
            Timestamp::from_unix_ms(self.unix_ms())
        }
    }

    fn uuid(&self) -> SmolStr {
        format_smolstr!("id-{}", self.draw())
    }

    fn instance_id(&self) -> SmolStr {
        format_smolstr!("wf_{}", self.instances.fetch_add(1, Relaxed) + 1)
    }
}

/// Gives the engine the time and the ids of a clock, and numbers its transactions.
pub(crate) struct ClockDraws {
    clock: Arc<dyn Clock>,
    transactions: u64,
}

impl ClockDraws {
    pub(crate) fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, transactions: 0 }
    }

    /// Axiom 0.9 uses up transaction ids for more than actions, and conformance fixtures record the
    /// ids that result.
    pub(crate) fn skip_transaction_ids(&mut self, count: u64) {
        self.transactions += count;
    }
}

impl Draws for ClockDraws {
    fn now(&mut self) -> SmolStr {
        self.clock.now().to_smolstr()
    }

    fn uuid(&mut self) -> SmolStr {
        self.clock.uuid()
    }

    fn transaction_id(&mut self) -> SmolStr {
        self.transactions += 1;
        format_smolstr!("tx_{}", self.transactions)
    }
}

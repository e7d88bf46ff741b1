//! The host's part: settling, moving the clock and waiting, all within an allowance of work.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Clock, Error, Testbed};
use crate::adapter::{Timestamp, VirtualClock};
use crate::authority::Authority;

const MAX_TIMERS: u64 = 250_000;
const MAX_STEPS: u64 = 250_000;
/// What each timer or payload adds to the steps that a call may take.
const STEPS_PER_INPUT: u64 = 32;
/// The longest that one call waits on the real clock.
const MAX_REAL_WAIT_MS: f64 = 600_000.0;

/// What one call may still do.
pub(super) struct Allowance {
    steps: u64,
    timers: u64,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { steps: MAX_STEPS, timers: MAX_TIMERS }
    }
}

impl Allowance {
    pub(super) fn add_inputs(&mut self, count: usize) {
        self.steps += STEPS_PER_INPUT * count as u64;
    }

    fn take_timer(&mut self) -> Result<(), Error> {
        self.add_inputs(1);
        self.timers = self.timers.checked_sub(1).ok_or_else(too_many_timers)?;
        Ok(())
    }
}

fn too_many_timers() -> Error {
    Error::Limit(format!(
        "One call may fire at most {MAX_TIMERS} timers. Advance in smaller steps, or look for \
         a loop without delay."
    ))
}

/// Where an answer arrives.
pub(super) struct Slot<T>(Arc<Mutex<Option<T>>>);

impl<T: Send + 'static> Slot<T> {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    pub(super) fn filler(&self) -> impl FnOnce(T) + Send + use<T> {
        let slot = Arc::clone(&self.0);
        move |answer| *slot.lock() = Some(answer)
    }

    pub(super) fn take(&self) -> Option<T> {
        self.0.lock().take()
    }
}

/// The clock after an advance.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Advanced {
    pub now: String,
}

pub(super) fn stalled(clock: Clock) -> Error {
    Error::Stalled(match clock {
        Clock::Conformance => {
            "No answer came: it waits for a query that never answers, or for the clock to advance."
                .into()
        }
        _ => "No answer can come: it waits for a query that never answers and has no `timeoutMs`."
            .into(),
    })
}

impl Testbed {
    /// Runs all work that needs no time to pass.
    pub fn settle(&mut self) -> Result<(), Error> {
        self.settle_within(&mut Allowance::default())
    }

    /// On the real clock, fires the timers that are due and settles.
    pub fn poll(&mut self) -> Result<(), Error> {
        if self.clock == Clock::Real { self.settle() } else { Ok(()) }
    }

    /// On the real clock, how long until `poll` has something to do.
    pub fn until_next_timer(&self) -> Option<Duration> {
        let due_ms =
            self.environment.adapters.timers.next_due_ms().filter(|_| self.clock == Clock::Real)?;
        Some(Duration::from_secs_f64(
            (due_ms - self.elapsed_ms()).clamp(0.0, MAX_REAL_WAIT_MS) / 1000.0,
        ))
    }

    /// Lets time pass, by the rule of the clock.
    pub fn advance(&mut self, ms: f64) -> Result<Advanced, Error> {
        if ms.is_nan() || ms < 0.0 {
            return Err(Error::Refused(
                "`ms` should be 0 or more: the clock does not go back.".into(),
            ));
        }
        let allowance = &mut Allowance::default();
        self.settle_within(allowance)?;
        self.pass_time(self.elapsed_ms() + ms, allowance)?;
        Ok(Advanced {
            now: Timestamp::from_unix_ms(self.environment.adapters.timers.clock().unix_ms())
                .to_string(),
        })
    }

    fn elapsed_ms(&self) -> f64 {
        self.environment.adapters.timers.clock().elapsed_ms()
    }

    pub(super) fn settle_within(&mut self, allowance: &mut Allowance) -> Result<(), Error> {
        if self.clock == Clock::Real {
            self.environment.adapters.timers.fire_due();
        }
        while self.authority.step() {
            allowance.steps = allowance.steps.checked_sub(1).ok_or_else(|| {
                Error::Limit(format!(
                    "The work of one call passed {MAX_STEPS} turns. Look for effects whose \
                     outcomes ask for more effects."
                ))
            })?;
        }
        Ok(())
    }

    fn pass_time(&mut self, target_ms: f64, allowance: &mut Allowance) -> Result<(), Error> {
        let timers = self.environment.adapters.timers.clone();
        if self.clock == Clock::Real && target_ms - self.elapsed_ms() > MAX_REAL_WAIT_MS {
            return Err(Error::Limit(format!(
                "On the real clock, one call waits at most {MAX_REAL_WAIT_MS} ms."
            )));
        } else if target_ms > VirtualClock::MAX_ELAPSED_MS {
            return Err(Error::Limit("The clock cannot pass the year 9999.".into()));
        } else if timers.ticks_until(target_ms) > allowance.timers as f64 {
            return Err(too_many_timers());
        }
        while let Some(due_ms) = timers.next_due_ms().filter(|due_ms| *due_ms <= target_ms) {
            allowance.take_timer()?;
            self.reach(due_ms);
            if self.clock != Clock::Real {
                timers.fire_next(due_ms);
            }
            if !self.clock.is_of_fixture() {
                self.settle_within(allowance)?;
            }
        }
        self.reach(target_ms);
        Ok(())
    }

    fn reach(&self, elapsed_ms: f64) {
        match &self.environment.virtual_clock {
            Some(clock) => clock.move_to(elapsed_ms),
            None => std::thread::sleep(Duration::from_secs_f64(
                (elapsed_ms - self.elapsed_ms()).max(0.0) / 1000.0,
            )),
        }
    }

    /// Settles, and lets time pass up to each timer that an answer waits for, until `answer` gives
    /// one.
    pub(super) fn wait_for<T>(
        &mut self,
        allowance: &mut Allowance,
        mut answer: impl FnMut() -> Option<T>,
    ) -> Result<T, Error> {
        self.settle_within(allowance)?;
        loop {
            if let Some(answer) = answer() {
                return Ok(answer);
            }
            let awaited_ms = self
                .environment
                .adapters
                .timers
                .next_awaited_ms()
                .filter(|_| !self.clock.is_of_fixture());
            self.pass_time(awaited_ms.ok_or_else(|| stalled(self.clock))?, allowance)?;
        }
    }

    /// Finishes the work that is due, submits more, and waits for its answer.
    pub(super) fn call<T: Send + 'static>(
        &mut self,
        submit: impl FnOnce(&mut Authority, Box<dyn FnOnce(T) + Send>),
    ) -> Result<T, Error> {
        let (slot, allowance) = (Slot::new(), &mut Allowance::default());
        self.settle_within(allowance)?;
        submit(&mut self.authority, Box::new(slot.filler()));
        self.wait_for(allowance, || slot.take())
    }
}

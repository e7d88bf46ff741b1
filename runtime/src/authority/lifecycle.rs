//! Starting and stopping the components, in their order.

use std::mem::{replace, take};

use axiom_schema::Diagnostic;
use axiom_schema::graph::{LifecycleEvent, When};

use super::codes::stopped;
use super::core::{self, Core};
use super::dispatch::{Dispatch, DispatchEnd, Origin};
use super::{Authority, effects, retries, schedules, subscriptions, workflows};
use crate::Program;
use crate::adapter::Firing;

type StartReply = Box<dyn FnOnce(Result<(), Vec<Diagnostic>>) + Send>;

/// Who waits for the start, and for the stop.
#[derive(Default)]
pub(super) struct Lifecycle {
    has_begun: bool,
    starters: Vec<StartReply>,
    stoppers: Vec<Box<dyn FnOnce() + Send>>,
}

impl Lifecycle {
    /// Answers those who wait for the stop, once nothing is pending.
    pub(super) fn finish_stopping(&mut self, core: &Core) {
        if !self.stoppers.is_empty() && core.pending() == 0 {
            for reply in take(&mut self.stoppers) {
                reply();
            }
        }
    }

    fn answer_starters(&mut self, outcome: &Result<(), Vec<Diagnostic>>) {
        for reply in take(&mut self.starters) {
            reply(outcome.clone());
        }
    }
}

impl Authority {
    /// Loads the state, passes the gate, resumes unfinished effects, fires the startup triggers,
    /// arms the timers, connects the subscriptions and resumes the workflows. Requests wait until
    /// then. A start that fails leaves the authority stopped.
    pub fn start(&mut self, reply: impl FnOnce(Result<(), Vec<Diagnostic>>) + Send + 'static) {
        if self.is_serving() {
            return reply(Ok(()));
        }
        if self.is_stopped() {
            return reply(Err(vec![stopped()]));
        }
        self.lifecycle.starters.push(Box::new(reply));
        if !replace(&mut self.lifecycle.has_begun, true) {
            // This is the first work of all, so the core loads the store for it.
            if self.core.program.ir().declares_schema() {
                self.core.queue.chore("gate", pass_gate, |authority, verdict| {
                    match verdict.flatten() {
                        Ok(()) => resume(authority),
                        Err(why) => stop_with(authority, why),
                    }
                });
            } else {
                resume(self);
            }
        }
    }

    /// Refuses all that has not had its turn, cancels every timer and closes every connection.
    /// `reply` is called once the turns that have ended are durable and answered. Unfinished
    /// effects stay in the store for the next start.
    pub fn stop(&mut self, reply: impl FnOnce() + Send + 'static) {
        self.lifecycle.stoppers.push(Box::new(reply));
        stop_with(self, stopped());
    }

    pub fn is_serving(&self) -> bool {
        self.core.admission.is_serving()
    }

    pub fn is_stopped(&self) -> bool {
        self.core.admission.is_stopped()
    }
}

/// Refuses data of another schema, and stamps a store that is new to this one.
fn pass_gate(Authority { core, .. }: &mut Authority) -> Result<(), Diagnostic> {
    let verdict = core.gate();
    if let Some(why) = verdict.refusal() {
        return Err(why);
    }
    if let Some((key, stamp)) = verdict.new_stamp {
        core.stage_fact(key, Some(stamp.fact));
    }
    Ok(())
}

fn resume(authority: &mut Authority) {
    effects::resume(&mut authority.core, |authority, outcome| match outcome {
        Ok(()) => Startup::of(&authority.core.program).go_on(authority),
        Err(why) => stop_with(authority, why),
    });
}

/// The startup triggers that have yet to fire, as positions in the IR's triggers.
struct Startup(std::vec::IntoIter<usize>);

impl Startup {
    fn of(program: &Program) -> Self {
        let mut triggers = Vec::new();
        for moment in [LifecycleEvent::ApplicationStart, LifecycleEvent::RuntimeReady] {
            for (position, trigger) in program.ir().triggers.iter().enumerate() {
                if matches!(&trigger.when, When::Lifecycle { event, .. } if *event == moment) {
                    triggers.push(position);
                }
            }
        }
        Self(triggers.into_iter())
    }

    /// Fires the next trigger. After the last, it starts the timers and the subscriptions.
    fn go_on(mut self, authority: &mut Authority) {
        if authority.core.admission.is_stopped() {
            return;
        }
        if let Some(trigger) = self.0.next() {
            return authority.core.queue.push(Box::new(Dispatch::of_trigger(trigger, self)));
        }
        authority.timers.start(&mut authority.core);
        subscriptions::start(authority, |authority, outcome| match outcome {
            Ok(()) => serve(authority),
            Err(why) => stop_with(authority, why),
        });
    }
}

impl Origin for Startup {
    const KIND: &str = "startup";
    const WAITS_IN_LINE: bool = false;

    /// A startup trigger that fails does not fail the start.
    fn end(self, authority: &mut Authority, _: DispatchEnd, _: Vec<Firing>) {
        self.go_on(authority);
    }
}

fn serve(authority: &mut Authority) {
    core::open(authority, |authority| {
        if authority.core.commits.is_shared() {
            authority.core.recheck_later();
        }
        retries::take_up(authority);
        schedules::start(authority);
        workflows::start(authority);
        authority.lifecycle.answer_starters(&Ok(()));
    });
}

/// Stops, unless that has been done. `why` is the answer to those who wait for the start.
fn stop_with(authority: &mut Authority, why: Diagnostic) {
    if !authority.core.admission.is_stopped() {
        core::close(authority, |authority| {
            authority.scans.stop(&authority.core);
            authority.live.stop(&authority.core);
            authority.timers.stop();
            authority.schedules.stop();
            authority.workflows.stop();
            authority.effects.stop();
            authority.subscriptions.stop(&authority.core);
        });
    }
    authority.lifecycle.answer_starters(&Err(vec![why]));
}

//! Triggers that fire at the times of a cron expression.
//!
//! The store says since when each has not fired, and a firing moves that on in the commit that
//! holds its action's writes. So it fires once across a fleet, and once for all that an outage
//! missed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axiom_schema::Id;
use axiom_schema::graph::When;
use axiom_schema::schedule::Schedule;
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::{SmolStr, format_smolstr};

use super::Authority;
use super::core::{Core, RECHECK_MS};
use super::dispatch::{Dispatch, DispatchEnd, Origin};
use crate::adapter::{CronMark, EntryKey, Fact, Firing, Timer};

/// By position among the IR's triggers: the wait before the next look at it.
#[derive(Default)]
pub(super) struct Schedules(FxHashMap<usize, Timer>);

struct Scheduled {
    position: usize,
    key: EntryKey,
    schedule: Schedule,
    pattern: SmolStr,
    /// The time of this start, and then what its mark last said. An instance of a graph without
    /// this schedule removes the mark.
    known_since_unix_ms: AtomicU64,
}

/// One firing, which began at this time.
struct Due(Arc<Scheduled>, u64);

pub(super) fn start(authority: &mut Authority) {
    let program = Arc::clone(&authority.core.program);
    for (position, trigger) in program.ir().triggers.iter().enumerate() {
        let When::Schedule { cron, time_zone } = &trigger.when else { continue };
        let schedule = Schedule::parse(cron, time_zone.as_deref());
        let scheduled = Scheduled {
            position,
            key: EntryKey::of_timer(trigger.id),
            schedule: schedule.expect("admission has read it"),
            pattern: format_smolstr!("{cron} {}", time_zone.as_deref().unwrap_or("UTC")),
            known_since_unix_ms: authority.core.clock().unix_ms().into(),
        };
        begin(authority, Arc::new(scheduled));
    }
    if !marks_of_removed(&authority.core).is_empty() {
        let remove = |Authority { core, .. }: &mut Authority| {
            marks_of_removed(core).into_iter().for_each(|key| core.stage_fact(key, None));
        };
        authority.core.queue.chore("schedule", remove, |_, _| {});
    }
}

/// If these stayed, a schedule that is added again would have missed its times.
fn marks_of_removed(core: &Core) -> Vec<EntryKey> {
    let triggers = core.program.ir().triggers.iter();
    let scheduled = triggers.filter(|it| matches!(it.when, When::Schedule { .. }));
    let kept: FxHashSet<_> = scheduled.map(|it| it.id.as_str()).collect();
    let is_removed = |key: &EntryKey| {
        matches!(core.ledger.get(key), Some(Fact::Cron(_))) && !kept.contains(&*key.key)
    };
    core.ledger.scope_of(&EntryKey::of_timer(Id::new(""))).filter(is_removed).collect()
}

impl Schedules {
    pub(super) fn stop(&mut self) {
        self.0.clear();
    }
}

/// A schedule that is new or has been edited counts from this start.
fn begin(authority: &mut Authority, scheduled: Arc<Scheduled>) {
    let own = Arc::clone(&scheduled);
    let stage = move |Authority { core, .. }: &mut Authority| {
        if own.mark(core).is_none_or(|mark| mark.pattern != own.pattern) {
            own.stage(core, own.known_since_unix_ms.load(Ordering::Relaxed), false);
        }
    };
    authority.core.queue.chore("schedule", stage, |authority, saved| match saved {
        Ok(()) => look(authority, scheduled),
        Err(_) => again_soon(authority, scheduled, begin),
    });
}

/// Fires the trigger if it is due, and else waits until it is.
fn look(authority: &mut Authority, scheduled: Arc<Scheduled>) {
    let (core, position) = (&mut authority.core, scheduled.position);
    let now = core.clock().unix_ms();
    match scheduled.due(core).filter(|_| !core.admission.is_stopped()) {
        Some(due) if due <= now => {
            core.queue.push(Box::new(Dispatch::of_trigger(position, Due(scheduled, now))));
        }
        Some(due) => {
            let timer = core.at(due as i64, |authority| look(authority, scheduled));
            authority.schedules.0.insert(position, timer);
        }
        None => {}
    }
}

fn again_soon(
    authority: &mut Authority,
    scheduled: Arc<Scheduled>,
    job: fn(&mut Authority, Arc<Scheduled>),
) {
    if !authority.core.admission.is_stopped() {
        let position = scheduled.position;
        let timer = authority.core.after(RECHECK_MS, move |authority| job(authority, scheduled));
        authority.schedules.0.insert(position, timer);
    }
}

impl Scheduled {
    fn mark<'a>(&self, core: &'a Core) -> Option<&'a CronMark> {
        if let Fact::Cron(mark) = core.ledger.get(&self.key)? { Some(mark) } else { None }
    }

    fn since(&self, core: &Core) -> u64 {
        if let Some(mark) = self.mark(core) {
            self.known_since_unix_ms.store(mark.since_unix_ms, Ordering::Relaxed);
        }
        self.known_since_unix_ms.load(Ordering::Relaxed)
    }

    fn due(&self, core: &Core) -> Option<u64> {
        Some(self.schedule.next_after(self.since(core) as f64)? as u64)
    }

    fn is_leased(&self, core: &Core) -> bool {
        let lease = self.mark(core).and_then(|mark| mark.lease.as_deref());
        lease.is_some_and(|lease| core.instance.must_respect(lease))
    }

    fn stage(&self, core: &mut Core, since_unix_ms: u64, is_leased: bool) {
        let lease = is_leased.then(|| core.instance.lease(core.settings.call_timeout_ms).into());
        let mark = CronMark { since_unix_ms, pattern: self.pattern.clone(), lease };
        core.stage_fact(self.key.clone(), Some(Fact::Cron(mark)));
    }
}

impl Origin for Due {
    const KIND: &str = "schedule";

    fn preempt(&self, core: &Core) -> Option<DispatchEnd> {
        let Self(scheduled, at) = self;
        let has_fired = scheduled.due(core).is_none_or(|due| due > *at);
        (has_fired || scheduled.is_leased(core)).then_some(DispatchEnd::Duplicate)
    }

    /// A firing that waits for an adapter only takes a lease, to keep other instances away.
    fn decided(&mut self, authority: &mut Authority, ending: Option<&DispatchEnd>) {
        let (core, Self(scheduled, at)) = (&mut authority.core, &*self);
        match ending {
            Some(DispatchEnd::Duplicate) => {}
            Some(_) => scheduled.stage(core, *at, false),
            None if core.commits.is_shared() => scheduled.stage(core, scheduled.since(core), true),
            None => {}
        }
    }

    fn end(self, authority: &mut Authority, ending: DispatchEnd, _: Vec<Firing>) {
        match ending {
            DispatchEnd::Aborted(_) | DispatchEnd::Duplicate => again_soon(authority, self.0, look),
            _ => look(authority, self.0),
        }
    }
}

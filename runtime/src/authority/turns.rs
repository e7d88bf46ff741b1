//! The queues of work, and the loop that runs them.

use std::collections::VecDeque;

use axiom_schema::Diagnostic;

use super::Authority;
use super::inserts::Refused;
use super::lifecycle::stopped;

/// How much mail is read between two turns, so that a flood of it cannot starve them.
const JOBS_PER_TURN: usize = 4096;

/// Something that reads or changes state. Whatever it decides is a draft until the store has
/// confirmed it.
pub(super) trait Work: Send {
    /// Whether it waits in the one queue of requests, firings and deliveries. Other work goes ahead
    /// of that.
    fn is_turn(&self) -> bool;

    /// Reads state and stages changes, and does nothing else that lasts: after a conflict it runs
    /// again.
    fn decide(&mut self, authority: &mut Authority);

    /// All that the last `decide` read and staged is durable.
    fn conclude(self: Box<Self>, authority: &mut Authority);

    /// The last `decide`, if any, was undone, and there will be no other.
    fn abort(self: Box<Self>, authority: &mut Authority, why: Diagnostic);
}

pub(super) struct Ticket {
    pub work: Box<dyn Work>,
    pub conflicts: u32,
    pub refused: Vec<Refused>,
}

impl Ticket {
    fn new(work: Box<dyn Work>) -> Self {
        Self { work, conflicts: 0, refused: Vec::new() }
    }
}

#[derive(Default)]
pub(super) struct Queues {
    turns: VecDeque<Ticket>,
    chores: VecDeque<Ticket>,
    /// In lockstep, a turn is waiting for a query.
    is_held: bool,
}

impl Queues {
    pub(super) fn len(&self) -> usize {
        self.turns.len() + self.chores.len()
    }

    fn has_undone(&self) -> bool {
        [&self.chores, &self.turns]
            .iter()
            .any(|queue| queue.front().is_some_and(|ticket| ticket.conflicts > 0))
    }

    fn of(&mut self, work: &dyn Work) -> &mut VecDeque<Ticket> {
        if work.is_turn() { &mut self.turns } else { &mut self.chores }
    }
}

struct Chore<D, C, T> {
    decide: D,
    then: C,
    draft: Option<T>,
}

impl<T, D, C> Work for Chore<D, C, T>
where
    T: Send,
    D: FnMut(&mut Authority) -> T + Send,
    C: FnOnce(&mut Authority, Result<T, Diagnostic>) + Send,
{
    fn is_turn(&self) -> bool {
        false
    }

    fn decide(&mut self, authority: &mut Authority) {
        self.draft = Some((self.decide)(authority));
    }

    fn conclude(self: Box<Self>, authority: &mut Authority) {
        (self.then)(authority, Ok(self.draft.expect("work is decided before it is concluded")));
    }

    fn abort(self: Box<Self>, authority: &mut Authority, why: Diagnostic) {
        (self.then)(authority, Err(why));
    }
}

impl Authority {
    /// Does all that can be done without waiting for an adapter or a timer.
    pub fn settle(&mut self) {
        while self.step() {}
    }

    /// Reads the inbox and runs one turn, so that a host can do its own work between turns. Returns
    /// false once there is nothing left to do.
    pub fn step(&mut self) -> bool {
        let limit = if self.settings.is_lockstep { usize::MAX } else { JOBS_PER_TURN };
        let mut jobs = 0;
        while jobs < limit
            && let Some(job) = self.inbox.next()
        {
            job(self);
            jobs += 1;
        }
        let has_run = self.run_next();
        // The loser of a conflict is sure of one commit only, so all that was undone goes into it.
        let has_sent = !(has_run && self.queues.has_undone()) && self.send_commit();
        self.finish_stopping();
        jobs > 0 || has_run || has_sent
    }

    /// How much work is queued, or waits for an adapter. A host that drains waits for 0 before it
    /// stops.
    pub fn pending(&self) -> usize {
        self.queues.len() + self.pipeline.len() + self.inbox.open_calls() + self.life.early.len()
    }

    fn run_next(&mut self) -> bool {
        if self.queues.len() == 0 || !self.pipeline.has_room() {
            return false;
        }
        if self.pipeline.is_stale() {
            return self.catch_up();
        }
        let is_blocked =
            self.settings.is_lockstep && (self.queues.is_held || self.pipeline.len() > 0);
        let takes_turns = self.is_serving() && !is_blocked;
        let next = self
            .queues
            .chores
            .pop_front()
            .or_else(|| self.queues.turns.pop_front_if(|_| takes_turns));
        let Some(mut ticket) = next else { return false };
        self.pipeline.refused = std::mem::take(&mut ticket.refused);
        ticket.work.decide(self);
        ticket.refused = std::mem::take(&mut self.pipeline.refused);
        self.pipeline.park(ticket);
        true
    }

    pub(super) fn enqueue(&mut self, work: Box<dyn Work>) {
        if self.is_stopped() {
            return work.abort(self, stopped());
        }
        self.queues.of(&*work).push_back(Ticket::new(work));
    }

    /// Puts work back at the head of its queue.
    pub(super) fn requeue(&mut self, ticket: Ticket) {
        if self.is_stopped() {
            return ticket.work.abort(self, stopped());
        }
        self.queues.of(&*ticket.work).push_front(ticket);
    }

    /// Notes that some work has left the queue to wait for a query. It comes back through `resume`.
    pub(super) fn suspend(&mut self) {
        self.queues.is_held = self.settings.is_lockstep;
    }

    pub(super) fn resume(&mut self, work: Box<dyn Work>) {
        if std::mem::take(&mut self.queues.is_held) {
            self.requeue(Ticket::new(work))
        } else {
            self.enqueue(work)
        }
    }

    /// Work outside the queue of turns, as two closures: `decide`, and `conclude` or `abort`.
    pub(super) fn chore<T: Send + 'static>(
        &mut self,
        decide: impl FnMut(&mut Self) -> T + Send + 'static,
        then: impl FnOnce(&mut Self, Result<T, Diagnostic>) + Send + 'static,
    ) {
        self.enqueue(Box::new(Chore { decide, then, draft: None }));
    }

    pub(super) fn abort_queued(&mut self, why: &Diagnostic) {
        let (chores, turns) =
            (std::mem::take(&mut self.queues.chores), std::mem::take(&mut self.queues.turns));
        chores.into_iter().chain(turns).for_each(|ticket| ticket.work.abort(self, why.clone()));
    }
}

//! The work that waits to be decided.

use std::collections::VecDeque;

use axiom_schema::{Diagnostic, Id};
use tracing::Span;

use super::order::{Overlapping, TurnOrder};
use crate::Program;
use crate::authority::Authority;

/// Something that reads or changes state. Whatever it decides is provisional until the store has
/// confirmed it.
pub(in crate::authority) trait Work: Send {
    /// What sort of work this is, for its tracing span.
    fn kind(&self) -> &'static str;

    /// The node that it is about, for its tracing span. It must be one that the program declares,
    /// so that nothing which a caller wrote reaches a log.
    fn subject(&self, program: &Program) -> Option<Id>;

    /// Whether it waits in line with requests, firings and deliveries, and for the start. Any other
    /// work is a *chore*, which goes ahead of those.
    fn waits_in_line(&self) -> bool;

    /// Reads state and stages changes. It must do nothing else that lasts, because it runs again
    /// after a conflict.
    fn decide(&mut self, authority: &mut Authority);

    /// All that the last `decide` read and staged is durable.
    fn conclude(self: Box<Self>, authority: &mut Authority);

    /// The last `decide`, if any, was undone, and there will be no other.
    fn abort(self: Box<Self>, authority: &mut Authority, why: Diagnostic);
}

/// A piece of work, and what became of its earlier tries.
pub(super) struct Turn {
    pub work: Box<dyn Work>,
    pub conflicts: u32,
    pub insert_errors: Vec<InsertError>,
    /// The tracing span of the request that queued it, if one did.
    pub request_span: Span,
    /// The tracing span of its latest try.
    pub span: Span,
}

/// An insert that the store refused, so that the action which asked for it must fail.
pub(super) struct InsertError {
    /// Tells apart the actions of one turn, which can fire several triggers.
    pub trigger_id: Option<Id>,
    pub why: Diagnostic,
}

impl Turn {
    fn new(work: Box<dyn Work>, request_span: Span) -> Self {
        Self { work, conflicts: 0, insert_errors: Vec::new(), request_span, span: Span::none() }
    }

    pub(super) fn conclude(self, authority: &mut Authority) {
        self.span.in_scope(|| self.work.conclude(authority));
    }

    pub(super) fn abort(self, authority: &mut Authority, why: &Diagnostic) {
        self.span.in_scope(|| self.work.abort(authority, why.clone()));
    }
}

/// Work that is queued after the authority has stopped is aborted in the next step.
pub(in crate::authority) struct Queue {
    line: VecDeque<Turn>,
    chores: VecDeque<Turn>,
    pub order: Box<dyn TurnOrder>,
    /// The tracing span of the request that is being admitted at this moment, if any.
    pub(super) request_span: Span,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            line: VecDeque::new(),
            chores: VecDeque::new(),
            order: Box::new(Overlapping),
            request_span: Span::none(),
        }
    }
}

impl Queue {
    pub(in crate::authority) fn push(&mut self, work: Box<dyn Work>) {
        let turn = Turn::new(work, self.request_span.clone());
        self.place_of(&*turn.work).push_back(turn);
    }

    /// Queues a chore, as two closures. `then` gets the result of the last `decide` once that is
    /// durable, or why the chore was aborted.
    pub(in crate::authority) fn chore<T: Send + 'static>(
        &mut self,
        kind: &'static str,
        decide: impl FnMut(&mut Authority) -> T + Send + 'static,
        then: impl FnOnce(&mut Authority, Result<T, Diagnostic>) + Send + 'static,
    ) {
        self.push(Box::new(Chore { kind, waits_in_line: false, decide, then, decision: None }));
    }

    /// As [`chore`](Self::chore), for work that waits in line.
    pub(in crate::authority) fn request<T: Send + 'static>(
        &mut self,
        kind: &'static str,
        decide: impl FnMut(&mut Authority) -> T + Send + 'static,
        then: impl FnOnce(&mut Authority, Result<T, Diagnostic>) + Send + 'static,
    ) {
        self.push(Box::new(Chore { kind, waits_in_line: true, decide, then, decision: None }));
    }

    /// Takes back work that had left the queue to wait for a query.
    pub(in crate::authority) fn resume(&mut self, work: Box<dyn Work>) {
        if self.order.resume() {
            self.put_back(Turn::new(work, Span::none()))
        } else {
            self.push(work)
        }
    }

    /// Puts a turn ahead of all others of its sort.
    pub(super) fn put_back(&mut self, turn: Turn) {
        self.place_of(&*turn.work).push_front(turn);
    }

    pub(super) fn pop(&mut self, may_take_from_line: bool) -> Option<Turn> {
        self.chores.pop_front().or_else(|| self.line.pop_front_if(|_| may_take_from_line))
    }

    pub(super) fn len(&self) -> usize {
        self.line.len() + self.chores.len()
    }

    /// Whether some work that a conflict undid has yet to be decided again.
    pub(super) fn has_undone(&self) -> bool {
        let is_undone = |turn: &Turn| turn.conflicts > 0;
        self.chores.front().is_some_and(is_undone) || self.line.front().is_some_and(is_undone)
    }

    fn place_of(&mut self, work: &dyn Work) -> &mut VecDeque<Turn> {
        if work.waits_in_line() { &mut self.line } else { &mut self.chores }
    }
}

/// Aborts all that is queued at this moment. That may queue more.
pub(super) fn abort_all(authority: &mut Authority, why: &Diagnostic) {
    let queue = &mut authority.core.queue;
    let (chores, line) = (std::mem::take(&mut queue.chores), std::mem::take(&mut queue.line));
    for turn in chores.into_iter().chain(line) {
        turn.abort(authority, why);
    }
}

struct Chore<D, C, T> {
    kind: &'static str,
    waits_in_line: bool,
    decide: D,
    then: C,
    decision: Option<T>,
}

impl<T, D, C> Work for Chore<D, C, T>
where
    T: Send,
    D: FnMut(&mut Authority) -> T + Send,
    C: FnOnce(&mut Authority, Result<T, Diagnostic>) + Send,
{
    fn kind(&self) -> &'static str {
        self.kind
    }

    fn subject(&self, _: &Program) -> Option<Id> {
        None
    }

    fn waits_in_line(&self) -> bool {
        self.waits_in_line
    }

    fn decide(&mut self, authority: &mut Authority) {
        self.decision = Some((self.decide)(authority));
    }

    fn conclude(self: Box<Self>, authority: &mut Authority) {
        (self.then)(authority, Ok(self.decision.expect("work is decided before it is concluded")));
    }

    fn abort(self: Box<Self>, authority: &mut Authority, why: Diagnostic) {
        (self.then)(authority, Err(why));
    }
}

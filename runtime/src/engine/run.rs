//! The context of one call into the engine, and the limits on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::store::Store;
use super::watch::{Source, Subject};
use super::{Caller, Draws, Intent};
use crate::{Program, RowId, Value};

/// The steps that any call may take. A step is one expression, or one unit of a value's weight.
const BASE_STEPS: u64 = 20_000_000;
/// What it may take besides for each unit of stored weight, so that a few passes over all state
/// always fit.
const STEPS_PER_STORED_WEIGHT: u64 = 32;
/// How many budgets the derived states of one call may use up between them, besides that of the
/// call.
const BUDGETS_OF_DERIVED: u64 = 4;
/// The weight of the derived states in one answer, besides the same share of the stored weight.
/// Values share their parts, so a few steps can make many that are too big to send.
const BASE_SHOWN_WEIGHT: u64 = 2_000_000;
/// The weight that one action may write. It does not grow with the state, or the state could double
/// with each action.
const MAX_WRITTEN_WEIGHT: u64 = 16_000_000;
/// How deep expressions may nest, counting through named expressions, derivations and invocations.
const MAX_NESTING: u32 = 100_000;
/// Half of what JSON text may have, so that a value can be read back from any message or record
/// that holds it.
const MAX_VALUE_DEPTH: u32 = 1024;
const MAX_DIAGNOSTICS: usize = 1000;
const MAX_INTENTS: usize = 10_000;

pub(super) const TOO_DEEP: &str =
    "invocations, derivations or named expressions nest too deep, or without end";

/// Why there is no value.
#[derive(Clone)]
pub(super) enum Fault {
    /// An access rule turns on something that is not known about the caller.
    Unknown,
    Failed(Arc<Diagnostic>),
    /// It ends the whole call. Only a derived state that had a whole budget to itself remembers
    /// one.
    Limit(&'static str),
}

pub(super) type Outcome<T = Value> = Result<T, Fault>;

impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Failed(diagnostic.into())
    }
}

impl Fault {
    pub(super) fn into_diagnostic(self) -> Diagnostic {
        match self {
            Self::Unknown => Diagnostic::error("AUTHORIZATION_DENIED", "the caller is not known"),
            Self::Failed(diagnostic) => Arc::unwrap_or_clone(diagnostic),
            Self::Limit(message) => Diagnostic::error("LIMIT_EXCEEDED", message),
        }
    }
}

/// Tells an outcome that can be reported or remembered from a limit, which must be passed on.
pub(super) fn within_limits<T>(outcome: Outcome<T>) -> Outcome<Outcome<T>> {
    if let Err(Fault::Limit(limit)) = outcome { Err(Fault::Limit(limit)) } else { Ok(outcome) }
}

/// A value as it goes into a diagnostic's details: left out if it is too big to help.
pub(super) fn detail(value: &Value) -> Option<&Value> {
    (value.weight() <= 1000).then_some(value)
}

/// What each row that a transaction changed held when it opened.
pub(super) type Entry = BTreeMap<(usize, RowId), Option<Value>>;

#[derive(Default)]
pub(super) struct Transaction {
    pub id: Option<SmolStr>,
    pub entry: Entry,
    pub written: IndexSet<usize, FxBuildHasher>,
    pub intents: Vec<Intent>,
    pub invoked: FxHashSet<Id>,
    pub errors: Vec<Diagnostic>,
    /// It keeps counting after `errors` is full.
    pub error_count: usize,
    written_weight: u64,
}

pub(super) struct Run<'a> {
    pub program: &'a Program,
    pub store: &'a mut Store,
    pub principal: &'a Value,
    pub draws: &'a mut dyn Draws,
    /// The locals of every open frame. `None` is an argument that is unknown.
    pub stack: SmallVec<[Option<Value>; 8]>,
    pub frame: usize,
    /// Whether an access rule is being evaluated, in which what the principal lacks is unknown.
    pub is_rule: bool,
    /// Whose result is being computed, and so must hear when anything that is read now changes.
    pub subject: Option<Subject>,
    /// Set by whatever can change while no state does.
    pub was_volatile: bool,
    pub transaction: Transaction,
    /// The period since which stored data is being checked, if it is. That is no invocation's work,
    /// so each rule has a budget for each row.
    pub settling_since: Option<u64>,
    budget: u64,
    steps_left: u64,
    /// What derived states may still take on budgets of their own.
    steps_for_derived: u64,
    nesting: u32,
}

impl<'a> Run<'a> {
    pub(super) fn new<'c: 'a>(
        program: &'a Program,
        store: &'a mut Store,
        caller: Caller<'c>,
        locals: &[Value],
    ) -> Self {
        store.drop_volatile();
        store.period += 1;
        let budget = BASE_STEPS + STEPS_PER_STORED_WEIGHT * store.weight;
        Self {
            program,
            store,
            principal: caller.principal,
            draws: caller.draws,
            stack: locals.iter().cloned().map(Some).collect(),
            frame: 0,
            is_rule: false,
            subject: None,
            was_volatile: false,
            transaction: Transaction::default(),
            budget,
            steps_left: budget,
            steps_for_derived: BUDGETS_OF_DERIVED * budget,
            settling_since: None,
            nesting: 0,
        }
    }

    pub(super) fn spend(&mut self, steps: u64) -> Outcome<()> {
        #[cfg(test)]
        (self.store.steps_spent += steps);
        let left = self.steps_left.checked_sub(steps);
        self.steps_left = left.unwrap_or(0);
        left.map(drop).ok_or(Fault::Limit("the work of one invocation passed its limit"))
    }

    pub(super) fn has_budget_for_derived(&self) -> bool {
        self.steps_for_derived > 0
    }

    /// Runs the `work` of a derived state on a whole budget, which takes nothing from that of its
    /// reader.
    pub(super) fn on_own_budget<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let of_reader = std::mem::replace(&mut self.steps_left, self.budget);
        let result = work(self);
        self.steps_for_derived =
            self.steps_for_derived.saturating_sub(self.budget - self.steps_left);
        self.steps_left = of_reader;
        result
    }

    pub(super) fn room_to_show(&self) -> u64 {
        BASE_SHOWN_WEIGHT + STEPS_PER_STORED_WEIGHT * self.store.weight
    }

    pub(super) fn renew_budget(&mut self) {
        (self.steps_left, self.steps_for_derived) = (self.budget, BUDGETS_OF_DERIVED * self.budget);
        self.store.period += 1;
    }

    /// Runs `work` one step and `levels` of nesting further on.
    #[inline]
    pub(super) fn nested<T>(
        &mut self,
        levels: u32,
        work: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        self.spend(1)?;
        if self.nesting + levels > MAX_NESTING {
            return Err(Fault::Limit(TOO_DEEP));
        }
        self.nesting += levels;
        let outcome = work(self);
        self.nesting -= levels;
        outcome
    }

    /// Runs `work` with these locals alone. Chains of frames are as long as the graph's, so the
    /// stack grows on demand.
    pub(super) fn in_frame<T>(
        &mut self,
        locals: impl IntoIterator<Item = Option<Value>>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.frame, self.stack.len());
        self.stack.extend(locals);
        let result = axiom_schema::with_stack(|| work(self));
        self.stack.truncate(self.frame);
        self.frame = outer;
        result
    }

    /// Runs `work` with one more local.
    pub(super) fn with_local<T>(&mut self, local: Value, work: impl FnOnce(&mut Self) -> T) -> T {
        self.stack.push(Some(local));
        let result = work(self);
        self.stack.pop();
        result
    }

    /// Runs `work`, recording what it reads as what `subject` depends on.
    pub(super) fn on_behalf_of<T>(
        &mut self,
        subject: Option<Subject>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.subject, subject);
        let result = work(self);
        self.subject = outer;
        result
    }

    pub(super) fn depend_on(&mut self, source: Source) {
        if let Some(subject) = self.subject {
            self.store.watches.add(source, subject);
        }
    }

    /// Refuses a value that sharing has made too big to walk.
    pub(super) fn built(&self, value: impl Into<Value>) -> Outcome {
        let value = value.into();
        if value.size().depth > MAX_VALUE_DEPTH {
            return Err(Fault::Limit("a value nests deeper than the limit of 1024"));
        }
        if value.weight() > self.budget {
            Err(Fault::Limit("a value is bigger than the limit"))
        } else {
            Ok(value)
        }
    }

    pub(super) fn count_as_written(&mut self, value: &Value) -> Outcome<()> {
        self.transaction.written_weight += value.weight();
        let fits = self.transaction.written_weight <= MAX_WRITTEN_WEIGHT;
        if fits { Ok(()) } else { Err(Fault::Limit("one invocation wrote more than the limit")) }
    }

    pub(super) fn intend(&mut self, intent: Intent) -> Outcome<()> {
        if self.transaction.intents.len() == MAX_INTENTS {
            return Err(Fault::Limit("one invocation asked for more than 10,000 effects"));
        }
        self.count_as_written(&intent.arguments.clone().into())?;
        self.transaction.intents.push(intent);
        Ok(())
    }

    /// Records an error that fails the transaction.
    pub(super) fn report(&mut self, diagnostic: impl FnOnce() -> Diagnostic) {
        self.transaction.error_count += 1;
        if self.transaction.errors.len() < MAX_DIAGNOSTICS {
            self.transaction.errors.push(diagnostic());
        }
    }

    pub(super) fn text(&mut self, value: &Value) -> Outcome<SmolStr> {
        self.spend(value.weight())?;
        Ok(value.text_in(self.program.keys))
    }

    pub(super) fn equals(&mut self, one: &Value, other: &Value) -> Outcome<bool> {
        self.spend(one.weight().min(other.weight()))?;
        Ok(one.equals(other))
    }
}

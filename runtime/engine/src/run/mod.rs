//! The evaluator. A [`Run`] is one call into it, with a principal, locals and a budget of steps.
//! This file has that context and its limits, and each file below adds one part of the language.

mod access;
mod action;
mod changes;
mod checks;
mod clauses;
mod collections;
mod evaluate;
mod formula;
mod functions;
mod lookup;
mod memo;
mod mode;
mod mutate;
#[cfg(test)]
mod naive;
mod transitions;
mod written;

use std::collections::BTreeSet;

use axiom_schema::{Diagnostic, Id};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;
use smol_str::SmolStr;

pub(crate) use checks::{ConstraintError, Dependence};
pub(crate) use mode::Mode;
pub(crate) use written::is_about_stored_data;

use crate::applied::WorkflowStart;
use crate::error::{EvaluationError, Outcome};
use crate::store::{OldRows, Source, Store, Subject};
use crate::{Draws, Intent, Program, RowId, Value};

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
/// The weight of an action's `result`, which is kept with its receipt.
const MAX_RESULT_WEIGHT: u64 = 250_000;
const MAX_DIAGNOSTICS: usize = 1000;
const MAX_INTENTS: usize = 10_000;
const MAX_STARTS: usize = 100_000;

const TOO_DEEP: &str =
    "invocations, derivations or named expressions nest too deep, or without end";

/// A value as it goes into a diagnostic's details: left out if it is too big to help.
fn detail(value: &Value) -> Option<&Value> {
    (value.weight() <= 1000).then_some(value)
}

#[derive(Default)]
struct Transaction {
    id: Option<SmolStr>,
    old_rows: OldRows,
    written: IndexSet<usize, FxBuildHasher>,
    /// The rows that were written under a read policy, and have yet to be held against it.
    guarded_rows: BTreeSet<(usize, RowId)>,
    /// Whether an operation under a read policy found no row, be it hidden or missing.
    has_missed_guarded_row: bool,
    intents: Vec<Intent>,
    starts: Vec<WorkflowStart>,
    invoked: FxHashSet<Id>,
    errors: Vec<Diagnostic>,
    /// It keeps counting after `errors` is full.
    error_count: usize,
    written_weight: u64,
}

pub(crate) struct Run<'a> {
    pub program: &'a Program,
    store: &'a mut Store,
    principal: &'a Value,
    draws: &'a mut dyn Draws,
    /// The locals of every open frame. `None` is an argument that is unknown.
    stack: SmallVec<[Option<Value>; 8]>,
    frame: usize,
    mode: Mode,
    /// Whether read policies apply to what the current action writes.
    pub guards_writes: bool,
    /// Whose result is being computed, and so must hear when anything that is read now changes.
    subject: Option<Subject>,
    /// Set by whatever can change while no state does.
    was_volatile: bool,
    transaction: Transaction,
    /// The period since which stored data is being checked, if it is. That is no invocation's work,
    /// so each rule has a budget for each row.
    settling_since: Option<u64>,
    budget: u64,
    steps_left: u64,
    /// What derived states may still take on budgets of their own.
    steps_for_derived: u64,
    nesting: u32,
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        program: &'a Program,
        store: &'a mut Store,
        principal: &'a Value,
        draws: &'a mut dyn Draws,
        locals: &[Value],
    ) -> Self {
        store.drop_volatile();
        store.period += 1;
        let budget = BASE_STEPS + STEPS_PER_STORED_WEIGHT * store.weight;
        Self {
            program,
            store,
            principal,
            draws,
            stack: locals.iter().cloned().map(Some).collect(),
            frame: 0,
            mode: Mode::Ordinary,
            guards_writes: false,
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

    pub(crate) fn spend(&mut self, steps: u64) -> Outcome<()> {
        #[cfg(test)]
        (self.store.steps_spent += steps);
        let left = self.steps_left.checked_sub(steps);
        self.steps_left = left.unwrap_or(0);
        left.map(drop).ok_or(EvaluationError::Limit("the work of one invocation passed its limit"))
    }

    fn has_budget_for_derived(&self) -> bool {
        self.steps_for_derived > 0
    }

    /// Runs the `work` of a derived state on a whole budget, which takes nothing from that of its
    /// reader.
    fn on_own_budget<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let of_reader = std::mem::replace(&mut self.steps_left, self.budget);
        let result = work(self);
        self.steps_for_derived =
            self.steps_for_derived.saturating_sub(self.budget - self.steps_left);
        self.steps_left = of_reader;
        result
    }

    fn room_to_show(&self) -> u64 {
        BASE_SHOWN_WEIGHT + STEPS_PER_STORED_WEIGHT * self.store.weight
    }

    fn renew_budget(&mut self) {
        (self.steps_left, self.steps_for_derived) = (self.budget, BUDGETS_OF_DERIVED * self.budget);
        self.store.period += 1;
    }

    /// Runs `work` one step and `levels` of nesting further on.
    #[inline]
    fn nested<T>(&mut self, levels: u32, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.spend(1)?;
        if self.nesting + levels > MAX_NESTING {
            return Err(EvaluationError::Limit(TOO_DEEP));
        }
        self.nesting += levels;
        let outcome = work(self);
        self.nesting -= levels;
        outcome
    }

    /// Runs `work` with these locals alone. Chains of frames are as long as the graph's, so the
    /// stack grows on demand.
    fn in_frame<T>(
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

    pub(crate) fn in_mode<T>(&mut self, mode: Mode, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.mode, mode);
        let result = work(self);
        self.mode = outer;
        result
    }

    /// Runs `work` with one more local.
    fn with_local<T>(&mut self, local: Value, work: impl FnOnce(&mut Self) -> T) -> T {
        self.stack.push(Some(local));
        let result = work(self);
        self.stack.pop();
        result
    }

    /// Runs `work`, recording what it reads as what `subject` depends on.
    fn on_behalf_of<T>(
        &mut self,
        subject: Option<Subject>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.subject, subject);
        let result = work(self);
        self.subject = outer;
        result
    }

    fn depend_on(&mut self, source: Source) {
        if let Some(subject) = self.subject {
            self.store.watches.add(source, subject);
        }
    }

    /// Refuses a value that sharing has made too big to walk.
    fn built(&self, value: impl Into<Value>) -> Outcome {
        let value = value.into();
        if value.size().depth > MAX_VALUE_DEPTH {
            return Err(EvaluationError::Limit("a value nests deeper than the limit of 1024"));
        }
        if value.weight() > self.budget {
            Err(EvaluationError::Limit("a value is bigger than the limit"))
        } else {
            Ok(value)
        }
    }

    fn count_as_written(&mut self, value: &Value) -> Outcome<()> {
        self.transaction.written_weight += value.weight();
        let fits = self.transaction.written_weight <= MAX_WRITTEN_WEIGHT;
        if fits {
            Ok(())
        } else {
            Err(EvaluationError::Limit("one invocation wrote more than the limit"))
        }
    }

    fn intend(&mut self, intent: Intent) -> Outcome<()> {
        if self.transaction.intents.len() == MAX_INTENTS {
            return Err(EvaluationError::Limit(
                "one invocation asked for more than 10,000 effects",
            ));
        }
        self.count_as_written(&intent.arguments.clone().into())?;
        self.transaction.intents.push(intent);
        Ok(())
    }

    fn start_workflow(&mut self, id: Id, arguments: &Value) -> Outcome<()> {
        if self.transaction.starts.len() == MAX_STARTS {
            let limit = "one invocation started more than 100,000 workflow instances";
            return Err(EvaluationError::Limit(limit));
        }
        self.count_as_written(arguments)?;
        let workflow = self.program.workflow(id.as_str()).ok_or_else(|| {
            Diagnostic::error("WORKFLOW_NOT_FOUND", format!("there is no workflow `{id}`"))
        })?;
        self.transaction.starts.push(self.program.bind_inputs(workflow, arguments)?);
        Ok(())
    }

    /// Records an error that fails the transaction.
    fn report(&mut self, diagnostic: impl FnOnce() -> Diagnostic) {
        self.transaction.error_count += 1;
        if self.transaction.errors.len() < MAX_DIAGNOSTICS {
            self.transaction.errors.push(diagnostic());
        }
    }

    fn text(&mut self, value: &Value) -> Outcome<SmolStr> {
        self.spend(value.weight())?;
        Ok(value.text_in(self.program.keys))
    }

    fn equals(&mut self, one: &Value, other: &Value) -> Outcome<bool> {
        self.spend(one.weight().min(other.weight()))?;
        Ok(one.equals(other))
    }
}

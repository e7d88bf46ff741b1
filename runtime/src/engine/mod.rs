//! Holds an application's state, and runs one action at a time on it, at a cost that follows what
//! the action touches.
//!
//! `store` keeps the rows and all that is known about them; every change goes through `Store::put`.
//! A `Run` is one call into the engine, with its caller, its locals and its budget.

mod action;
mod changes;
mod checks;
mod collections;
mod evaluate;
mod functions;
mod identities;
mod judge;
mod lookup;
mod memo;
mod mutate;
mod run;
mod store;
#[cfg(test)]
mod tests;
mod transitions;
mod watch;

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id, with_stack};
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub(crate) use judge::is_about_stored_data;
use run::{Entry, Fault, Run};
use store::Store;

use crate::program::{ActionCode, Arguments, Code};
use crate::{Program, Record, RowId, StateWrite, Value};

/// What the host supplies afresh each time it is asked.
pub(crate) trait Draws {
    fn now(&mut self) -> SmolStr;
    fn uuid(&mut self) -> SmolStr;
    fn transaction_id(&mut self) -> SmolStr;
}

pub(crate) struct Caller<'a> {
    /// Null for an anonymous caller and for the system.
    pub principal: &'a Value,
    pub draws: &'a mut dyn Draws,
}

/// What a caller is told of the observable states.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Detail {
    #[default]
    Nothing,
    States,
    /// As `States`, but no collection is compared or derived.
    Rows,
}

/// An action that succeeded. The engine's state already shows it.
pub(crate) struct Applied {
    pub transaction_id: SmolStr,
    /// In the order of first writes. A state that was written with the value it had is listed
    /// without rows.
    pub writes: Vec<StateWrite>,
    pub intents: Vec<Intent>,
    /// The observable states that differ, if the caller asked.
    pub changes: Vec<(Id, Value)>,
    /// The observable derived states that have no value after it, if the caller asked.
    pub failed: Vec<Id>,
    /// For `Detail::Rows`: the observable derived collections that may differ, and the records with
    /// long lists.
    pub stale: Vec<Id>,
    /// The actions that ran within it.
    pub invoked: FxHashSet<Id>,
    pub undo: Undo,
}

/// Some states at one moment.
pub(crate) struct Shown {
    pub values: Vec<(Id, Value)>,
    /// The derived states that have no value.
    pub failed: Vec<Id>,
}

/// A way in which stored data breaks a rule.
pub(crate) struct Breach {
    pub row: Option<(Id, RowId)>,
    pub dependence: Dependence,
    pub diagnostic: Diagnostic,
}

/// What the verdict of a rule turned on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dependence {
    Data,
    /// On `now` or `uuid` too.
    Moment,
    /// Perhaps on the principal too.
    Caller,
}

/// Serves a check that discards every verdict that drew, so that the host's own draws stay as they
/// were.
struct NoDraws;

impl Draws for NoDraws {
    fn now(&mut self) -> SmolStr {
        SmolStr::default()
    }

    fn uuid(&mut self) -> SmolStr {
        SmolStr::default()
    }

    fn transaction_id(&mut self) -> SmolStr {
        SmolStr::default()
    }
}

/// Takes back one action. Several must be undone newest first.
pub(crate) struct Undo {
    entry: Entry,
    first_persisted: Vec<usize>,
}

/// Work to be done outside, once the action is committed.
#[derive(Debug, PartialEq)]
pub(crate) struct Intent {
    pub id: SmolStr,
    /// The action that holds the operation, which may be a nested one.
    pub action_id: Id,
    pub operation_id: Id,
    pub arguments: Record,
    pub idempotency_key: Option<SmolStr>,
    pub storage: Option<StorageIntent>,
    pub succeeded_event_id: Option<Id>,
    pub failed_event_id: Option<Id>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StorageIntent {
    pub storage_id: Id,
    pub operation: StorageOperation,
    pub key: SmolStr,
}

/// What a committed action has a blob store do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StorageOperation {
    Commit,
    Delete,
}

pub(crate) struct Engine {
    program: Arc<Program>,
    store: Store,
}

impl Engine {
    /// Every state starts at its initial value.
    pub(crate) fn new(program: Arc<Program>) -> Self {
        Self { store: with_stack(|| Store::new(program.clone())), program }
    }

    /// Takes in rows that persistence holds, unchecked: rules judge them when the engine next
    /// settles.
    pub(crate) fn apply(&mut self, write: &StateWrite) {
        let state = self.program.state_position(write.state_id.as_str());
        if let Some(state) = state.filter(|&state| self.program.states[state].derivation.is_none())
        {
            with_stack(|| self.store.load(state, write));
        }
    }

    /// Checks the rows that no action has checked yet, and builds the indexes that every write
    /// needs. It reports nothing: a broken rule fails each action that leaves it broken. An action
    /// does this first, outside its budget, so calling it after a load only spares the first caller
    /// the wait.
    pub(crate) fn settle(&mut self) {
        if !std::mem::take(&mut self.store.is_unsettled) || !self.program.shortcuts.are_taken {
            return;
        }
        for index in self.program.states.iter().filter_map(|state| state.identity_index) {
            self.store.built_index(index);
        }
        self.with_run(Caller { principal: &Value::Null, draws: &mut NoDraws }, &[], |run| {
            run.settle()
        });
    }

    pub(crate) fn undo(&mut self, undo: Undo) {
        with_stack(|| self.store.restore(undo.entry));
        undo.first_persisted
            .into_iter()
            .for_each(|state| self.store.states[state].is_persisted = false);
    }

    /// `None` if there is no such state, and an error if its derivation fails.
    pub(crate) fn read(
        &mut self,
        state_id: &str,
        caller: Caller,
    ) -> Option<Result<Value, Diagnostic>> {
        let state = self.program.state_position(state_id)?;
        Some(
            self.with_run(caller, &[], |run| run.state_value(state))
                .map_err(Fault::into_diagnostic),
        )
    }

    /// As [`read`](Self::read) for each. It names those that fail.
    pub(crate) fn snapshot(&mut self, ids: impl Iterator<Item = Id>, caller: Caller) -> Shown {
        self.with_run(caller, &[], |run| run.snapshot(ids))
    }

    /// Whether this is an observable stored state that holds a collection now.
    pub(crate) fn shows_rows(&self, state_id: Id) -> bool {
        self.program.state_position(state_id.as_str()).is_some_and(|state| {
            self.program.states[state].observable.is_some()
                && self.store.states[state].rows.whole.is_none()
        })
    }

    pub(crate) fn evaluate(
        &mut self,
        code: &Code,
        locals: &[Value],
        caller: Caller,
    ) -> Result<Value, Diagnostic> {
        self.with_run(caller, locals, |run| run.evaluate(code)).map_err(Fault::into_diagnostic)
    }

    pub(crate) fn evaluate_arguments(
        &mut self,
        arguments: &Arguments,
        locals: &[Value],
        caller: Caller,
    ) -> Result<Record, Diagnostic> {
        self.with_run(caller, locals, |run| run.record(arguments)).map_err(Fault::into_diagnostic)
    }

    /// Whether an access rule lets the caller in. One that turns on something unknown about the
    /// caller does not.
    pub(crate) fn admits(
        &mut self,
        rule: &Code,
        locals: &[Value],
        caller: Caller,
    ) -> Result<bool, Diagnostic> {
        self.with_run(caller, locals, |run| run.admits(rule)).map_err(Fault::into_diagnostic)
    }

    /// Runs an action whose caller was admitted and whose queries were answered. If it fails,
    /// nothing has changed.
    pub(crate) fn run(
        &mut self,
        action: &ActionCode,
        locals: Vec<Value>,
        caller: Caller,
        detail: Detail,
    ) -> Result<Applied, Vec<Diagnostic>> {
        self.settle();
        self.with_run(caller, &locals, |run| run.outermost(action, detail))
    }

    /// Tells of each rule that the state breaks.
    pub(crate) fn find_breaches(&mut self, caller: Caller, mut found: impl FnMut(Breach)) {
        self.with_run(caller, &[], |run| run.find_breaches(&mut found));
    }

    fn with_run<T>(
        &mut self,
        caller: Caller,
        locals: &[Value],
        work: impl FnOnce(&mut Run) -> T,
    ) -> T {
        with_stack(|| work(&mut Run::new(&self.program, &mut self.store, caller, locals)))
    }
}

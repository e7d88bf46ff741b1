//! The data of one application, and the ways to read it.

use std::fmt;
use std::sync::Arc;

use axiom_schema::{Diagnostic, Id, with_stack};

use crate::draws::NoDraws;
use crate::error::{EvaluationError, Outcome};
use crate::program::{ActionCode, Code};
use crate::run::Run;
use crate::store::Store;
use crate::{Applied, Caller, Draws, Program, Record, Shown, StateWrite, Tables, Undo, Value};

/// The values of all states of one application, with the indexes and caches over them. An action
/// changes it through [`step`](crate::step). Reading takes `&mut self` because it fills caches.
///
/// A clone shares the rows and indexes of its original, and neither sees what is later done to the
/// other. Once a state has [settled](Self::settle), the cost of a clone follows the number of
/// declarations and not the number of rows.
#[derive(Clone)]
pub struct State {
    program: Arc<Program>,
    pub(crate) store: Store,
    /// Built when the state first settles. It may be one action behind the store.
    tables: Option<Tables>,
    version: Version,
}

/// Tells whether a state still holds the data that it held earlier. A counter would not do, since
/// two clones can reach the same count with different data.
#[derive(Clone, Debug, Default)]
pub(crate) struct Version(Arc<()>);

impl Version {
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn advance(&mut self) {
        // Nobody can compare with a version of which there is no copy, so that one can be reused.
        if Arc::strong_count(&self.0) > 1 {
            *self = Self::default();
        }
    }
}

impl State {
    /// Every state starts at its initial value.
    pub fn new(program: Arc<Program>) -> Self {
        let store = with_stack(|| Store::new(Arc::clone(&program)));
        Self { program, store, tables: None, version: Version::default() }
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Takes in rows that were committed elsewhere, without checking them. A write to anything but
    /// a stored state is ignored.
    pub fn apply(&mut self, write: &StateWrite) {
        if let Some(state) = self.program.stored_state(write.state_id) {
            self.version.advance();
            with_stack(|| self.store.load(state, write));
        }
    }

    /// Checks the rows that no action has checked yet, and builds the indexes that writes and
    /// queries need. It reports nothing: a broken rule fails each action that leaves it broken.
    ///
    /// Every action begins with this, outside its budget. Calling it after a load only spares the
    /// first action the wait, and spares each clone doing the same work again.
    pub fn settle(&mut self) {
        if std::mem::take(&mut self.store.is_unsettled) && self.program.shortcuts.are_taken {
            for state in &self.program.states {
                let of_unique = state.unique.iter().filter_map(|(.., index)| *index);
                for index in state.identity_index.into_iter().chain(of_unique) {
                    self.store.built_index(index);
                }
            }
            self.with_run(&Value::Null, &mut NoDraws, &[], |run| run.settle());
        }
        if !self.program.queried_states.is_empty() {
            self.current_tables();
        }
    }

    /// The tables as they are now, for queries to read. While a snapshot is held, the next write
    /// has to copy a few nodes of each index.
    pub fn tables(&mut self) -> Tables {
        self.current_tables().clone()
    }

    fn current_tables(&mut self) -> &Tables {
        let tables = self.tables.get_or_insert_with(|| Tables::of(&self.program, &self.store));
        tables.catch_up(&self.program, &self.store);
        tables
    }

    /// Takes back an action of this state. Several must be undone newest first.
    pub fn undo(&mut self, undo: Undo) {
        self.version.advance();
        with_stack(|| self.store.restore(undo.old_rows));
        for state in undo.first_persisted {
            self.store.states[state].is_persisted = false;
        }
    }

    /// The value of any state, observable or not, with nobody as the principal. `None` if there is
    /// no such state, and an error if its derivation fails.
    pub fn read(
        &mut self,
        state_id: &str,
        draws: &mut dyn Draws,
    ) -> Option<Result<Value, Diagnostic>> {
        let state = self.program.state_position(state_id)?;
        Some(self.compute(&Value::Null, draws, &[], |run| run.state_value(state)))
    }

    /// Reads several states as [`read`](Self::read) does, within one limit on work and size.
    pub fn snapshot(&mut self, ids: impl Iterator<Item = Id>, draws: &mut dyn Draws) -> Shown {
        self.with_run(&Value::Null, draws, &[], |run| run.snapshot(ids))
    }

    /// Whether this is an observable stored state that holds a collection at the moment.
    pub fn shows_rows(&self, state_id: Id) -> bool {
        self.program.state_position(state_id.as_str()).is_some_and(|state| {
            self.program.states[state].observable.is_some()
                && self.store.states[state].rows.whole.is_none()
        })
    }

    /// The arguments with which the trigger at this position of the IR invokes its action, or
    /// `None` if it is not enabled. `payload` is that of its event, or null.
    pub fn trigger_arguments(
        &mut self,
        trigger: usize,
        payload: &Value,
        draws: &mut dyn Draws,
    ) -> Result<Option<Record>, Diagnostic> {
        let program = Arc::clone(&self.program);
        let (code, locals) = (&program.triggers[trigger], std::slice::from_ref(payload));
        if let Some(condition) = &code.enabled_when
            && !self
                .compute(&Value::Null, draws, locals, |run| run.evaluate(condition))?
                .is_truthy()
        {
            return Ok(None);
        }
        self.compute(&Value::Null, draws, locals, |run| run.record(&code.arguments)).map(Some)
    }

    /// The arguments with which the subscription at this position of the IR connects.
    pub fn subscription_arguments(
        &mut self,
        subscription: usize,
        draws: &mut dyn Draws,
    ) -> Result<Record, Diagnostic> {
        self.compute(&Value::Null, draws, &[], |run| {
            run.record(&run.program.subscription_arguments[subscription])
        })
    }

    /// Whether the upload rule of the storage at this position of the IR admits the principal.
    /// `None` if the storage has no such rule. A rule that fails admits nobody.
    pub fn upload_rule_admits(
        &mut self,
        storage: usize,
        principal: &Value,
        draws: &mut dyn Draws,
    ) -> Option<bool> {
        let program = Arc::clone(&self.program);
        let rule = program.storages[storage].upload.as_ref()?;
        Some(self.admits(rule, &[], principal, draws).unwrap_or(false))
    }

    /// As [`upload_rule_admits`](Self::upload_rule_admits), for reading the blob that `reference`
    /// describes.
    pub fn read_rule_admits(
        &mut self,
        storage: usize,
        reference: Value,
        principal: &Value,
        draws: &mut dyn Draws,
    ) -> Option<bool> {
        let program = Arc::clone(&self.program);
        let rule = program.storages[storage].read.as_ref()?;
        Some(self.admits(rule, &[reference], principal, draws).unwrap_or(false))
    }

    /// As [`upload_rule_admits`](Self::upload_rule_admits), for listening to the stream at this
    /// position of the transport policies.
    pub fn stream_rule_admits(
        &mut self,
        stream: usize,
        principal: &Value,
        draws: &mut dyn Draws,
    ) -> Option<bool> {
        let program = Arc::clone(&self.program);
        let rule = program.stream_rules[stream].as_ref()?;
        Some(self.admits(rule, &[], principal, draws).unwrap_or(false))
    }

    pub(crate) fn version(&self) -> &Version {
        &self.version
    }

    /// Whether an access rule lets the principal in. A rule whose value depends on something that
    /// the principal lacks does not.
    fn admits(
        &mut self,
        rule: &Code,
        locals: &[Value],
        principal: &Value,
        draws: &mut dyn Draws,
    ) -> Result<bool, Diagnostic> {
        self.compute(principal, draws, locals, |run| run.admits(rule))
    }

    /// Runs an action whose caller was admitted and whose queries were answered. If it fails,
    /// nothing has changed.
    pub(crate) fn run(
        &mut self,
        action: &ActionCode,
        locals: &[Value],
        caller: &Caller,
        draws: &mut dyn Draws,
    ) -> Result<Applied, Vec<Diagnostic>> {
        self.settle();
        let outcome = self.with_run(&caller.principal, draws, locals, |run| {
            run.guards_writes = caller.is_guarded();
            run.outermost(action, caller.detail)
        });
        if outcome.as_ref().is_ok_and(Applied::has_work_to_commit) {
            self.version.advance();
        }
        outcome
    }

    /// Evaluates something that writes no state.
    pub(crate) fn compute<T>(
        &mut self,
        principal: &Value,
        draws: &mut dyn Draws,
        locals: &[Value],
        work: impl FnOnce(&mut Run) -> Outcome<T>,
    ) -> Result<T, Diagnostic> {
        self.with_run(principal, draws, locals, work).map_err(EvaluationError::into_diagnostic)
    }

    pub(crate) fn with_run<T>(
        &mut self,
        principal: &Value,
        draws: &mut dyn Draws,
        locals: &[Value],
        work: impl FnOnce(&mut Run) -> T,
    ) -> T {
        with_stack(|| work(&mut Run::new(&self.program, &mut self.store, principal, draws, locals)))
    }
}

impl fmt::Debug for State {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut map = formatter.debug_map();
        for (node, held) in self.program.ir().states.iter().zip(&self.store.states) {
            if node.derivation.is_none() {
                map.entry(&node.id, &held.rows.value());
            }
        }
        map.finish()
    }
}

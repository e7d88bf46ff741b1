//! Results that are remembered between actions: derived states and tallies.

use std::sync::Arc;

use axiom_schema::graph::Function;

use super::{Run, TOO_DEEP};
use crate::Value;
use crate::error::{EvaluationError, Outcome, within_limits};
use crate::program::{Code, EachKind};
use crate::store::{Share, Source, Subject, Tally};
use crate::value::Key;

impl Run<'_> {
    pub(crate) fn state_value(&mut self, state: usize) -> Outcome {
        match self.program.states[state].derivation {
            Some(_) => self.derived(state),
            None => Ok(self.store.states[state].rows.value()),
        }
    }

    /// Its first computation in a call has a budget of its own, so whether it fails does not turn
    /// on who reads it first.
    pub(super) fn derived(&mut self, state: usize) -> Outcome {
        let code = &self.program.states[state];
        if code.is_volatile {
            self.was_volatile = true;
        } else {
            self.depend_on(Source::State(state as u32));
        }
        let Some(derivation) = &code.derivation else { return Ok(Value::Null) };
        let held = &mut self.store.states[state];
        match &held.cached {
            // Checking stored data has more steps than the reader that met this limit.
            Some(Err(EvaluationError::Limit(_)))
                if self.settling_since.is_some_and(|period| held.computed_in < period) => {}
            Some(outcome) => return outcome.clone(),
            None => {}
        }
        // This is what the state reads as during its own computation.
        held.cached = Some(Ok(Value::Null));
        let is_first =
            std::mem::replace(&mut held.computed_in, self.store.period) != self.store.period;
        let has_own_budget = is_first && self.has_budget_for_derived();
        let subject = (!code.is_volatile).then_some(Subject::Derived(state as u32));
        let compute = |run: &mut Self| {
            run.on_behalf_of(subject, |run| run.in_frame([], |run| run.evaluate(derivation)))
        };
        let mut outcome = if has_own_budget { self.on_own_budget(compute) } else { compute(self) };
        if let Err(EvaluationError::Failed(diagnostic)) = &mut outcome
            && diagnostic.state_id.is_none()
        {
            Arc::make_mut(diagnostic).state_id = Some(self.program.ir().states[state].id);
        }
        // A limit that was passed on the reader's budget, or at the reader's depth, says nothing
        // about this state, so it is not cached.
        let is_readers_limit = match outcome {
            Err(EvaluationError::Limit(limit)) => !has_own_budget || limit == TOO_DEEP,
            _ => false,
        };
        self.store.states[state].cached = (!is_readers_limit).then(|| outcome.clone());
        if code.is_volatile {
            self.store.volatile.push(state);
        }
        outcome
    }

    /// The value of `total`, from the rows that changed since it was last asked for.
    pub(super) fn tally(&mut self, tally: usize, total: &Code) -> Outcome {
        let state = self.program.shortcuts.tallies[tally];
        if self.store.states[state].rows.whole.is_some() {
            return self.evaluate(total);
        }
        if self.store.tallies[tally].is_none() {
            let stored = &mut self.store.states[state];
            let rows = stored.rows.table.rows().keys().copied().collect();
            self.store.tallies[tally] = Some(Tally::over(rows));
            stored.tallies.push(tally);
        }
        self.depend_on(Source::Tally(tally as u32));
        while let Some(row) = self.store.tallies[tally].as_ref().and_then(Tally::first_unknown_row)
        {
            let value = self.store.states[state].rows.get(row).cloned().unwrap_or_default();
            let subject = Subject::Share(tally as u32, row);
            if self.settling_since.is_some() {
                // The total may have grown over many actions, each of which paid for its own rows.
                self.renew_budget();
            }
            let share =
                within_limits(self.on_behalf_of(Some(subject), |run| run.share(total, value)))?;
            if let Some(tally) = &mut self.store.tallies[tally] {
                tally.deposit(row, share.unwrap_or(Share::Irregular));
            }
        }
        match (self.store.tallies[tally].as_ref().and_then(Tally::exact_total), total) {
            (None, _) => self.evaluate(total),
            (Some(deciding), Code::Each(each)) => {
                Ok(((deciding == 0.0) == (each.kind == EachKind::Every)).into())
            }
            (Some(total), _) => Ok(total.into()),
        }
    }

    /// What one row adds. To a quantifier, a row that would decide it adds one.
    fn share(&mut self, total: &Code, row: Value) -> Outcome<Share> {
        let Some(members) = total.operands().next() else { return Ok(Share::Whole(0)) };
        let Some(member) = self.member_from(members, row)? else { return Ok(Share::Whole(0)) };
        Ok(match (total, member) {
            (Code::Each(each), member) => {
                let passes = self.with_local(member, |run| run.evaluate(&each.body))?.is_truthy();
                Share::Whole((passes == (each.kind == EachKind::Some)).into())
            }
            (Code::Call(Function::Sum, _), Value::Number(number)) => Share::of(number),
            (Code::Call(Function::Sum, _), _) => Share::Irregular,
            (_, key) if matches!(members, Code::Each(stage) if stage.kind == EachKind::Group) => {
                self.spend(key.weight())?;
                Share::Key(Key(key))
            }
            _ => Share::Whole(1),
        })
    }

    /// What a chain of filters and maps makes of one row. A grouping at its end makes the row's
    /// key.
    fn member_from(&mut self, members: &Code, row: Value) -> Outcome<Option<Value>> {
        if let Code::Derived(state) = members
            && let Some(derivation) = &self.program.states[*state].derivation
        {
            return self.in_frame([], |run| run.member_from(derivation, row));
        }
        let Code::Each(stage) = members else { return Ok(Some(row)) };
        let Some(member) = self.member_from(&stage.source, row)? else { return Ok(None) };
        let result = self.with_local(member.clone(), |run| run.evaluate(&stage.body))?;
        Ok(if stage.kind == EachKind::Filter {
            result.is_truthy().then_some(member)
        } else {
            Some(result)
        })
    }
}

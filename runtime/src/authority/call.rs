//! One invocation of an action, from the checks at the door to what it stages.

use std::collections::BTreeMap;
use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};

use super::claims::Claim;
use super::ledger::Group;
use super::lifecycle::BUSY;
use super::pipeline::Sequel;
use super::query::Question;
use super::round::Answer;
use super::{Authority, Lists, MutationRecord};
use crate::adapter::{Budget, Report, ReportKind};
use crate::engine::{Applied, Detail};
use crate::program::{ActionCode, Misfit, Sender};
use crate::telemetry::Span;
use crate::{Program, StateWrite, Value};

/// A client may send any number of undeclared keys.
const MAX_UNDECLARED_REPORTED: usize = 100;

/// Who starts an action, and what they want back.
#[derive(Clone, Default)]
pub(super) struct Invoker {
    pub principal: Value,
    pub is_system: bool,
    pub trigger_id: Option<Id>,
    /// How many effect outcomes led here.
    pub depth: u32,
    pub request_id: Option<String>,
    pub detail: Detail,
    pub is_dry_run: bool,
    /// The step that led here. Once the call has begun, its own.
    pub trace: Option<Span>,
}

/// An invocation whose arguments fit, with what it has learned from adapters so far.
#[derive(Clone)]
pub(super) struct Call {
    pub action_id: Id,
    pub invoker: Invoker,
    /// The arguments, then the answers to the queries.
    pub locals: Vec<Value>,
    /// The answers that came before their turn, by the local that each binds.
    pub early: BTreeMap<usize, Answer>,
    /// The blobs that the arguments refer to.
    pub claims: Vec<Claim>,
    /// Why the last question got no answer.
    pub failure: Option<Box<Diagnostic>>,
    /// Made for its first query.
    pub budget: Option<Budget>,
    authorized_in_epoch: Option<u64>,
    started_ms: f64,
}

impl Call {
    /// Takes the answer to the next query, then the early ones that follow it.
    pub(super) fn take_answer(&mut self, answer: Answer) {
        let mut next = Some(answer);
        while let Some(answer) = next {
            match answer {
                Ok(value) => self.locals.push(value),
                Err(failure) => return self.failure = Some(failure),
            }
            next = self.early.remove(&self.locals.len());
        }
    }
}

pub(super) enum Step {
    /// It cannot go on without an adapter's answer.
    Waits(Box<(Call, Question)>),
    Ended(Ending),
}

#[derive(Default)]
pub(super) struct Ending {
    pub ok: bool,
    pub diagnostics: Vec<Diagnostic>,
    pub changes: Vec<(Id, Value)>,
    pub failed: Vec<Id>,
    pub lists: Option<Lists>,
    /// Of the values in `changes` and `lists`.
    pub weight: u64,
    /// The action itself gave this answer, so a repeat of the request should get it too.
    pub is_final: bool,
}

impl Ending {
    fn refusal(diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics, ..Self::default() }
    }
}

impl Authority {
    /// Checks the source and the arguments, then goes as far as `advance` can.
    pub(super) fn begin_call(
        &mut self,
        action_id: &str,
        arguments: &Value,
        mut invoker: Invoker,
    ) -> Step {
        invoker.trace = self.adapters.telemetry.span(invoker.trace);
        self.counters.transactions += 1;
        let program = Arc::clone(&self.program);
        let Some(action) = program.action(action_id) else {
            let unknown = Diagnostic::error(
                "UNKNOWN_SERVER_ACTION",
                "The authority has no action with this id.",
            );
            return self.reject(None, &invoker, vec![unknown.with("actionId", action_id)]);
        };
        let id = action.id;
        let (source, is_allowed) = if invoker.is_system {
            ("system", action.allows_system)
        } else {
            ("client", action.allows_client)
        };
        if !is_allowed {
            let refusal = Diagnostic::error(
                "INVOCATION_SOURCE_NOT_ALLOWED",
                format!("The {source} may not invoke `{id}`."),
            );
            return self.reject(
                Some(id),
                &invoker,
                vec![refusal.with("actionId", id).with("source", source)],
            );
        }
        if !invoker.is_system
            && let Err(denial) = self.admit_if_anonymous(action, &invoker.principal)
        {
            return self.reject(Some(id), &invoker, vec![*denial]);
        }
        let bound = bind(&program, action, arguments);
        match bound.and_then(|locals| Ok((self.pin_claims(action, &locals)?, locals))) {
            Ok((claims, locals)) => {
                let started_ms =
                    if self.is_reporting() { self.counters.clock.elapsed_ms() } else { 0.0 };
                let call = Call {
                    action_id: id,
                    invoker,
                    locals,
                    early: BTreeMap::new(),
                    claims,
                    failure: None,
                    budget: None,
                    authorized_in_epoch: None,
                    started_ms,
                };
                self.advance(action, call)
            }
            Err(diagnostics) => self.reject(Some(id), &invoker, diagnostics),
        }
    }

    pub(super) fn continue_call(&mut self, call: Call) -> Step {
        let program = Arc::clone(&self.program);
        self.advance(program.action(call.action_id.as_str()).expect("a call names an action"), call)
    }

    fn advance(&mut self, action: &ActionCode, mut call: Call) -> Step {
        // Other turns run while a call waits, and may take the caller's right away.
        if call.authorized_in_epoch.replace(self.pipeline.epoch) != Some(self.pipeline.epoch)
            && let Err(denial) = self.authorize(action, &call.invoker.principal)
        {
            return self.reject(Some(action.id), &call.invoker, vec![*denial]);
        }
        let ending =
            match call.failure.take().map_or_else(|| self.next_question(action, &call), Err) {
                Ok(Some(question)) => return Step::Waits(Box::new((call, question))),
                Ok(None) => self.run(action, &mut call),
                Err(mut failure) => {
                    (failure.node_id, failure.action_id) = (Some(action.id), Some(action.id));
                    Ending::refusal(vec![*failure])
                }
            };
        if !ending.ok {
            self.report_call(&call, &ending, &[]);
        }
        Step::Ended(ending)
    }

    /// Whether this caller reaches only what has a rule of its own.
    pub(super) fn needs_rule(&self, principal: &Value) -> bool {
        principal.is_null()
            && self.settings.anonymous_needs_rule
            && self.program.ir().principal_entity_id.is_some()
    }

    /// Refuses an anonymous client an action that has no rule. [`authorize`](Self::authorize)
    /// judges one that has.
    pub(super) fn admit_if_anonymous(
        &self,
        action: &ActionCode,
        principal: &Value,
    ) -> Result<(), Box<Diagnostic>> {
        if action.authorization.is_some() || !self.needs_rule(principal) {
            return Ok(());
        }
        let message = format!(
            "`{}` has no `authorization`, so it needs a caller who is signed in.",
            action.id
        );
        Err(Box::new(
            Diagnostic::error("AUTHORIZATION_DENIED", message).with("actionId", action.id),
        ))
    }

    pub(super) fn authorize(
        &mut self,
        action: &ActionCode,
        principal: &Value,
    ) -> Result<(), Box<Diagnostic>> {
        let Some(rule) = &action.authorization else { return Ok(()) };
        let id = action.id;
        let denial =
            |message| Diagnostic::error("AUTHORIZATION_DENIED", message).with("actionId", id);
        Err(Box::new(match self.engine.admits(rule, &[], self.counters.caller(principal)) {
            Ok(true) => return Ok(()),
            Ok(false) => {
                let denial = denial(format!("The caller may not invoke `{id}`."));
                self.identity(principal)
                    .into_iter()
                    .fold(denial, |denial, identity| denial.with("principal", identity))
            }
            Err(cause) => {
                denial(format!("The rule of `{id}` failed to evaluate, so it admits nobody."))
                    .with("cause", cause)
            }
        }))
    }

    fn run(&mut self, action: &ActionCode, call: &mut Call) -> Ending {
        // Judged before the action runs, or storing a reference would satisfy a "referenced by"
        // read rule. Reported after, so that the action's own refusals come first.
        let bad_claim = self.judge_claims(call).err();
        let (locals, invoker) = (std::mem::take(&mut call.locals), &call.invoker);
        let applied = match self.engine.run(
            action,
            locals,
            self.counters.caller(&invoker.principal),
            invoker.detail,
        ) {
            Ok(applied) => applied,
            // Whether the written rows can be stored is judged last of all, and may tell of a row
            // that holds the blob.
            Err(diagnostics) => match bad_claim
                .filter(|_| diagnostics.iter().all(crate::engine::is_about_stored_data))
            {
                Some(mut refusal) => {
                    refusal.action_id = Some(action.id);
                    return Ending::refusal(vec![*refusal]);
                }
                None => return Ending { is_final: true, ..Ending::refusal(diagnostics) },
            },
        };
        let refusal = bad_claim.or_else(|| self.refuse_intents(&applied, invoker));
        let Applied { transaction_id, writes, intents, changes, failed, stale, invoked, undo } =
            applied;
        if let Some(mut refusal) = refusal {
            self.engine.undo(undo);
            refusal.action_id = Some(action.id);
            return Ending::refusal(vec![*refusal]);
        }
        let is_shown = |write: &&StateWrite| {
            (write.replace || !write.rows.is_empty()) && self.engine.shows_rows(write.state_id)
        };
        let lists = (invoker.detail == Detail::Rows)
            .then(|| Lists::new(writes.iter().filter(is_shown).cloned(), stale));
        let rows = writes.iter().filter(|_| lists.is_some()).flat_map(|write| &write.rows);
        let values = changes
            .iter()
            .map(|(_, value)| value)
            .chain(rows.filter_map(|(_, value)| value.as_ref()));
        let weight = values.map(Value::weight).sum();
        let ending = Ending {
            ok: true,
            diagnostics: Vec::new(),
            changes,
            failed,
            lists,
            weight,
            is_final: true,
        };
        if !invoker.is_dry_run {
            self.stage_invalidation(invoked.into_iter().chain([action.id]));
        }
        if invoker.is_dry_run {
            self.engine.undo(undo);
        } else if writes.is_empty() && intents.is_empty() {
            self.report_call(call, &ending, &[]);
        } else {
            let state_ids: smallvec::SmallVec<_> =
                writes.iter().map(|write| write.state_id).collect();
            let revision = self.stage_action(writes, undo);
            self.report_call(call, &ending, &state_ids);
            intents
                .into_iter()
                .for_each(|intent| self.stage_effect(intent, &transaction_id, invoker));
            let (trigger_id, principal) =
                (invoker.trigger_id, self.identity(&invoker.principal).cloned());
            let record = MutationRecord {
                transaction_id,
                action_id: action.id,
                trigger_id,
                principal,
                revision,
                state_ids,
            };
            self.pipeline.stage_sequel(Sequel::Mutation(record));
        }
        ending
    }

    fn refuse_intents(&self, applied: &Applied, invoker: &Invoker) -> Option<Box<Diagnostic>> {
        let limit = self.settings.max_pending_effects;
        if !applied.intents.is_empty()
            && self.ledger.group(Group::Effects).len() + applied.intents.len() > limit
        {
            return Some(Box::new(Diagnostic::error(
                BUSY,
                format!("No more than {limit} effects may be unfinished."),
            )));
        }
        applied.intents.iter().find_map(|intent| {
            self.refuse_swept(intent).or_else(|| self.refuse_insert(intent, invoker))
        })
    }

    fn reject(
        &mut self,
        action_id: Option<Id>,
        invoker: &Invoker,
        diagnostics: Vec<Diagnostic>,
    ) -> Step {
        self.stage_report(|authority| Report {
            kind: ReportKind::Reject,
            trace: invoker.trace,
            action_id,
            ok: Some(false),
            principal: authority.identity(&invoker.principal).cloned(),
            diagnostics: diagnostics.clone(),
            ..Report::default()
        });
        Step::Ended(Ending::refusal(diagnostics))
    }

    fn report_call(&mut self, call: &Call, ending: &Ending, committed: &[Id]) {
        self.stage_report(|authority| Report {
            kind: ReportKind::Invoke,
            trace: call.invoker.trace,
            action_id: Some(call.action_id),
            ok: Some(ending.ok),
            principal: authority.identity(&call.invoker.principal).cloned(),
            request_id: call.invoker.request_id.clone(),
            duration_ms: Some(authority.counters.clock.elapsed_ms() - call.started_ms),
            revision: Some(authority.pipeline.revision),
            committed: committed.to_vec(),
            diagnostics: ending.diagnostics.clone(),
            ..Report::default()
        });
    }

    pub(super) fn identity<'a>(&self, principal: &'a Value) -> Option<&'a Value> {
        principal
            .get(self.wiring.identity_field_id?.as_str())
            .filter(|identity| !identity.is_null())
    }
}

/// One value for each parameter, or every way in which the arguments do not fit.
fn bind(
    program: &Program,
    action: &ActionCode,
    arguments: &Value,
) -> Result<Vec<Value>, Vec<Diagnostic>> {
    let mismatch = |message: String| Diagnostic::error("ARGUMENT_TYPE_MISMATCH", message);
    let id = action.id;
    if !arguments.is_null() && arguments.as_record().is_none() {
        return Err(vec![mismatch(
            "`arguments` should be an object keyed by parameter id.".into(),
        )]);
    }
    let keys =
        arguments.as_record().into_iter().flat_map(|record| record.iter().map(|(key, _)| key));
    let undeclared =
        keys.filter(|key| action.parameters.iter().all(|parameter| parameter.id.as_str() != *key));
    let mut problems: Vec<_> = (undeclared.take(MAX_UNDECLARED_REPORTED))
        .map(|key| {
            mismatch(format!("`{id}` has no parameter `{key:.200}`.")).with("parameterId", key)
        })
        .collect();
    let mut locals = Vec::with_capacity(action.parameters.len() + action.queries.len());
    for parameter in &action.parameters {
        let (name, mut value) = (parameter.id, arguments.field(parameter.id.as_str()).clone());
        if value.is_null() && parameter.required {
            problems.push(
                mismatch(format!("`{id}` needs the argument `{name}`.")).with("parameterId", name),
            );
        } else if let Some(declared) = parameter.value_type.as_ref().filter(|_| !value.is_null()) {
            match program.accept(&value, declared, Sender::Client) {
                Ok(accepted) => value = accepted,
                Err(misfits) => problems.extend(misfits.into_iter().map(
                    |Misfit { pointer, message, entity_id }| {
                        let problem =
                            mismatch(format!("The argument `{name}{pointer}` {message}."));
                        let problem = problem.with("parameterId", name).with("pointer", pointer);
                        entity_id
                            .into_iter()
                            .fold(problem, |problem, entity_id| problem.with("entityId", entity_id))
                    },
                )),
            }
        }
        locals.push(value);
    }
    if problems.is_empty() { Ok(locals) } else { Err(problems) }
}

//! What an invocation asks adapters before its action runs. It waits outside the queue of turns.

use std::sync::Arc;

use axiom_schema::ir::IntegrationOperationNode;
use axiom_schema::{Diagnostic, Id};
use smol_str::SmolStr;

use super::Authority;
use super::call::Call;
use super::fetch::Terms;
use super::round::Answer;
use crate::adapter::{
    AdapterError, BlobInfo, BlobLifecycle, Cancellation, Integration, Report, ReportKind,
};
use crate::policy::outbound;
use crate::program::{ActionCode, QueryCode, Sender};
use crate::{Record, Value};

pub(super) const QUERY_FAILED: &str = "INTEGRATION_QUERY_FAILED";
pub(super) const METADATA_FAILED: &str = "BLOB_METADATA_FAILED";

/// A provider's code is passed on only if it is one of ours.
const EXECUTION_CODES: &str = "ACTION_NOT_FOUND PARAMETER_MISSING PRECONDITION_FAILED POSTCONDITION_FAILED \
    REQUIRED_FIELD_MISSING ENUM_VALUE_INVALID TYPE_MISMATCH CONSTRAINT_VIOLATION TRANSITION_CONSTRAINT_VIOLATION \
    EXPRESSION_EVALUATION_FAILED UNRESOLVED_REFERENCE UNSUPPORTED_EXPRESSION LOCATION_RESOLUTION_FAILED MUTATION_FAILED \
    UNKNOWN_STATE DERIVED_STATE_WRITE UNSUPPORTED_OPERATION ROUTE_NOT_FOUND NATIVE_OPERATION_MISSING INTEGRATION_TIMEOUT \
    INTEGRATION_RESULT_INVALID BLOB_METADATA_FAILED INTEGRATION_UNAVAILABLE BLOB_STORAGE_UNAVAILABLE SERVER_STATE_WRITE \
    REMOTE_ACTION_UNAVAILABLE AUTHORITY_UNREACHABLE PERSISTED_STATE_UNREADABLE INPUT_REJECTED UI_NODE_MISSING \
    UNSUPPORTED_UI_NODE";

pub(super) enum Question {
    Integration {
        operation_id: Id,
        arguments: Record,
        timeout_ms: Option<f64>,
        /// Later queries that go into the same batch.
        companions: Vec<(usize, Record)>,
    },
    BlobMetadata {
        storage_id: Id,
        key: SmolStr,
    },
    /// What the stores hold under the keys that the arguments name.
    Claims,
}

impl Authority {
    pub(super) fn next_question(
        &mut self,
        action: &ActionCode,
        call: &Call,
    ) -> Result<Option<Question>, Box<Diagnostic>> {
        let caller = self.counters.caller(&call.invoker.principal);
        Ok(match action.queries.get(call.locals.len() - action.parameters.len()) {
            Some(&QueryCode::Integration { operation_id, ref arguments, timeout_ms }) => {
                let arguments = self.engine.evaluate_arguments(arguments, &call.locals, caller)?;
                let is_batched = self.reads.batchers.contains_key(&operation_id);
                let companions = if is_batched {
                    self.companions(action, call, (operation_id, timeout_ms))
                } else {
                    Vec::new()
                };
                Some(Question::Integration { operation_id, arguments, timeout_ms, companions })
            }
            Some(&QueryCode::BlobMetadata { storage_id, ref key }) => {
                Some(Question::BlobMetadata {
                    storage_id,
                    key: self.engine.evaluate(key, &call.locals, caller)?.text(),
                })
            }
            None => {
                call.claims.iter().any(|claim| !claim.is_looked_up()).then_some(Question::Claims)
            }
        })
    }

    /// Puts the question, and hands the call back with the answer or the failure in it.
    pub(super) fn put_question(
        &mut self,
        (mut call, question): (Call, Question),
        then: impl FnOnce(&mut Self, Call) + Send + 'static,
    ) {
        self.suspend();
        match question {
            Question::Integration { operation_id, arguments, timeout_ms: declared, companions } => {
                let timeout_ms = declared.unwrap_or_else(|| {
                    self.safety_net_ms(operation_id, self.settings.call_timeout_ms)
                });
                let (budget, trace) =
                    (call.budget.get_or_insert_default().clone(), call.invoker.trace);
                let terms = Terms {
                    operation_id,
                    timeout_ms,
                    is_declared: declared.is_some(),
                    budget,
                    trace,
                };
                if !self.reads.caches.contains_key(&operation_id)
                    && !self.reads.batchers.contains_key(&operation_id)
                {
                    let (cancellation, interest) = Cancellation::new();
                    return self.send_query(
                        terms,
                        (arguments, None),
                        cancellation,
                        move |authority, answer| {
                            drop(interest);
                            call.take_answer(authority.check_answer(operation_id, answer));
                            then(authority, call);
                        },
                    );
                }
                let (locals, later): (Vec<_>, Vec<_>) = companions.into_iter().unzip();
                let (principal, queries) =
                    (call.invoker.principal.clone(), [arguments].into_iter().chain(later));
                self.put_round(terms, &principal, queries, move |authority, answers| {
                    let mut answers = answers.into_iter();
                    let first = answers.next().expect("a round gives an answer or a failure");
                    call.early.extend(locals.into_iter().zip(answers));
                    call.take_answer(first);
                    then(authority, call);
                });
            }
            Question::BlobMetadata { storage_id, key } => {
                self.ask_metadata(storage_id, &key, move |authority, answer| {
                    call.take_answer(stored_ref(storage_id, answer));
                    then(authority, call);
                });
            }
            Question::Claims => self.look_up_claims(call, 0, Box::new(then)),
        }
    }

    pub(super) fn operation(&self, id: Id) -> Option<&IntegrationOperationNode> {
        let operations = self.program.ir().integration_operations.iter().as_slice();
        self.wiring.operations.get(&id).map(|&position| &operations[position].1)
    }

    pub(super) fn integration(&self, operation_id: Id) -> Option<Arc<dyn Integration>> {
        self.adapters.integrations.get(&self.operation(operation_id)?.integration_id).cloned()
    }

    /// The deadline of a call that declares none. It leaves an `outbound` policy all of its time.
    pub(super) fn safety_net_ms(&self, operation_id: Id, least_ms: f64) -> f64 {
        self.wiring
            .outbound
            .get(&operation_id)
            .map_or(least_ms, |rule| rule.safety_net_ms().max(least_ms))
    }

    /// The authority's own deadline, or a panic, ends a call behind its policy's back.
    pub(super) fn conclude_failure(&self, operation_id: Id, failure: AdapterError) -> AdapterError {
        self.wiring
            .outbound
            .get(&operation_id)
            .into_iter()
            .fold(failure, |failure, rule| rule.conclude(failure))
    }

    pub(super) fn check_answer(&self, id: Id, answer: Result<Value, AdapterError>) -> Answer {
        let (diagnostic, retryable) = match answer
            .map_err(|failure| self.conclude_failure(id, failure))
        {
            Ok(value) => {
                let Some(operation) = self.operation(id) else { return Ok(value) };
                let misfit =
                    match self.program.accept(&value, &operation.result_type, Sender::Outside) {
                        Ok(accepted) => return Ok(accepted),
                        Err(mut misfits) => misfits.swap_remove(0),
                    };
                self.report(|| Report {
                    kind: ReportKind::AnswerRejected,
                    operation_id: Some(id),
                    pointer: Some(misfit.pointer.clone()),
                    ..Report::default()
                });
                let message = format!(
                    "The answer of `{id}` does not fit its type: `answer{}` {}.",
                    misfit.pointer, misfit.message
                );
                (
                    Diagnostic::error("INTEGRATION_RESULT_INVALID", message)
                        .with("pointer", misfit.pointer),
                    false,
                )
            }
            Err(AdapterError { code, message, retryable, .. }) => {
                let ours =
                    EXECUTION_CODES.split(' ').find(|ours| *ours == code).unwrap_or(QUERY_FAILED);
                let public = outbound::CODES.into_iter().filter(|public| *public == code);
                let diagnostic =
                    public.fold(Diagnostic::error(ours, message), |it, code| it.with("code", code));
                (diagnostic.with("providerCode", code), retryable == Some(true))
            }
        };
        Err(Box::new(diagnostic.with("operationId", id).with("retryable", retryable)))
    }
}

pub(super) fn unknown_operation(id: Id) -> AdapterError {
    AdapterError::new("UNKNOWN_INTEGRATION_OPERATION", format!("No adapter carries out `{id}`."))
        .retryable(false)
}

fn stored_ref(
    storage_id: Id,
    answer: Result<BlobInfo, AdapterError>,
) -> Result<Value, Box<Diagnostic>> {
    match answer {
        Ok(info) if info.lifecycle == BlobLifecycle::Stored => Ok(info.blob_ref()),
        Ok(_) => Err(metadata_failure(
            storage_id,
            AdapterError::new("BLOB_NOT_FOUND", "The object is only staged."),
        )),
        Err(failure) => Err(metadata_failure(storage_id, failure)),
    }
}

pub(super) fn metadata_failure(
    storage_id: Id,
    AdapterError { code, message, .. }: AdapterError,
) -> Box<Diagnostic> {
    let code = if code == AdapterError::ABANDONED { METADATA_FAILED } else { &code };
    Box::new(
        Diagnostic::error(METADATA_FAILED, message)
            .with("storageId", storage_id)
            .with("code", code),
    )
}

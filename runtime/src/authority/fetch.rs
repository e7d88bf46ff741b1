//! Requests to an integration on behalf of rounds and fills: one for each, or in batches.

use std::sync::Arc;

use axiom_schema::Id;

use super::Authority;
use super::inbox::Patience;
use super::query::unknown_operation;
use super::reads::Hold;
use super::round::Seat;
use crate::adapter::{AdapterError, Batch, Budget, Cancellation, OperationCall};
use crate::policy::batch::{self, MAX_REQUESTS};
use crate::policy::cache::FillId;
use crate::program::Sender;
use crate::telemetry::Span;
use crate::{Record, Value};

/// Who gets an answer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Asker {
    Seat(Seat),
    Fill(FillId),
}

/// What the requests for one invocation's query have in common.
#[derive(Clone)]
pub(super) struct Terms {
    pub operation_id: Id,
    pub timeout_ms: f64,
    pub is_declared: bool,
    pub budget: Budget,
    pub trace: Option<Span>,
}

/// How far some items have got with their attempts.
#[derive(Clone, Copy)]
struct Tries {
    number: u64,
    first_at_ms: f64,
    first_timeout_ms: f64,
}

impl Authority {
    /// Puts one call, or one batch, to its adapter.
    pub(super) fn send_query(
        &mut self,
        terms: Terms,
        (arguments, batch): (Record, Option<Batch>),
        cancellation: Cancellation,
        then: impl FnOnce(&mut Self, Result<Value, AdapterError>) + Send + 'static,
    ) {
        let Terms { operation_id, timeout_ms, is_declared, budget, trace } = terms;
        let is_single_attempt = batch.is_some();
        let call = OperationCall::new(operation_id, arguments, timeout_ms);
        let call = OperationCall { budget, trace, cancellation, is_single_attempt, batch, ..call };
        let adapter = self.integration(operation_id);
        let put = |done| match adapter {
            Some(adapter) => adapter.query(call, done),
            None => done.fail(unknown_operation(operation_id)),
        };
        self.ask(Patience::Operation { timeout_ms, is_declared }, put, then);
    }

    pub(super) fn fetch(&mut self, terms: Terms, wanted: Vec<(Asker, Record)>) {
        let operation_id = terms.operation_id;
        if self.reads.batchers.contains_key(&operation_id) {
            self.reads
                .wanted
                .extend(wanted.iter().map(|(asker, _)| ((operation_id, *asker), None)));
            for (asker, input) in &wanted {
                if let Some(Err(failure)) =
                    self.wiring.outbound.get(&operation_id).map(|it| it.idempotency_key(input))
                {
                    self.hand_over(operation_id, *asker, Err(failure));
                }
            }
            let first_at_ms = self.counters.clock.elapsed_ms();
            return self.send_batches(
                &terms,
                wanted,
                Tries { number: 1, first_at_ms, first_timeout_ms: terms.timeout_ms },
            );
        }
        for (asker, arguments) in wanted {
            let then = move |authority: &mut Self, answer| {
                authority.hand_over(operation_id, asker, answer)
            };
            let (cancellation, interest) = Cancellation::new();
            self.send_query(terms.clone(), (arguments, None), cancellation, then);
            self.reads.wanted.insert((operation_id, asker), Some(Arc::new(interest) as Hold));
        }
    }

    fn send_batches(&mut self, terms: &Terms, mut items: Vec<(Asker, Record)>, tries: Tries) {
        let id = terms.operation_id;
        items.retain(|(asker, _)| self.reads.is_wanted(id, *asker));
        let batch::Packed { requests, oversized } =
            batch::pack(&self.reads.batchers[&id].policy, items);
        oversized.into_iter().for_each(|(asker, failure)| self.hand_over(id, asker, Err(failure)));
        for (batch, askers) in requests {
            if !askers.iter().any(|asker| self.reads.is_wanted(id, *asker)) {
                continue;
            }
            if self.reads.open_batches == MAX_REQUESTS {
                let busy = AdapterError::new(
                    "BATCH_BUSY",
                    format!("{MAX_REQUESTS} batches are under way already."),
                );
                askers
                    .into_iter()
                    .for_each(|asker| self.hand_over(id, asker, Err(busy.clone().retryable(true))));
                self.adapters.telemetry.count("batch.dispatch", id.as_str(), "refused");
                continue;
            }
            self.reads.open_batches += 1;
            self.reads.count_batch(id, |status| {
                status.requests += 1;
                status.items += askers.len() as u64;
            });
            let inputs = batch.items.iter().map(|item| item.input.clone());
            let (items, own_terms) = (askers.iter().copied().zip(inputs).collect(), terms.clone());
            let sent_at_ms = self.counters.clock.elapsed_ms();
            let then = move |authority: &mut Self, reply| {
                authority.end_batch(own_terms, items, tries, sent_at_ms, reply)
            };
            let (cancellation, interest) = Cancellation::new();
            self.send_query(terms.clone(), (Record::default(), Some(batch)), cancellation, then);
            let interest = Arc::new(interest);
            askers.into_iter().for_each(|asker| self.reads.hold(id, asker, interest.clone()));
        }
    }

    fn end_batch(
        &mut self,
        terms: Terms,
        items: Vec<(Asker, Record)>,
        tries: Tries,
        sent_at_ms: f64,
        reply: Result<Value, AdapterError>,
    ) {
        let (id, now_ms, has_reply) =
            (terms.operation_id, self.counters.clock.elapsed_ms(), reply.is_ok());
        self.reads.open_batches -= 1;
        let misfit = |value: &Value| {
            let misfits = self
                .program
                .accept(value, &self.operation(id)?.result_type, Sender::Outside)
                .err()?;
            let misfit = misfits.first()?;
            Some(format!("`value{}` {}", misfit.pointer, misfit.message))
        };
        let outcomes = reply.and_then(|reply| batch::unpack(&reply, items.len(), misfit));
        let is_malformed = has_reply && outcomes.is_err();
        self.reads.count_batch(id, |status| status.malformed += u64::from(is_malformed));
        let word = if is_malformed {
            "malformed"
        } else if has_reply {
            "ok"
        } else {
            "failed"
        };
        self.adapters.telemetry.observe("batch.dispatch", id.as_str(), word, now_ms - sent_at_ms);

        let rule = self.wiring.outbound.get(&id).filter(|_| !self.is_stopped());
        let retry = rule.and_then(|it| {
            it.retry_of_item(tries.number, now_ms - tries.first_at_ms, tries.first_timeout_ms)
        });
        // A pause that the service asks for comes out of the call's time, and ends the call if it
        // takes all of that.
        let asked_ms =
            outcomes.as_ref().err().and_then(|failure| failure.retry_after_ms).unwrap_or(0.0);
        let retry = retry.and_then(|(delay_ms, left_ms)| {
            let extra_ms = (asked_ms - delay_ms).max(0.0);
            (extra_ms < left_ms).then_some((delay_ms + extra_ms, left_ms - extra_ms))
        });
        let (outcomes, mut again) =
            (outcomes.unwrap_or_else(|failure| vec![Err(failure); items.len()]), Vec::new());
        for ((asker, input), outcome) in items.into_iter().zip(outcomes) {
            match outcome {
                Err(AdapterError { retryable: None | Some(true), .. }) if retry.is_some() => {
                    again.push((asker, input))
                }
                outcome => self.hand_over(id, asker, outcome),
            }
        }
        if let Some((delay_ms, timeout_ms)) = retry.filter(|_| !again.is_empty()) {
            let (askers, handle): (Vec<_>, _) =
                (again.iter().map(|(asker, _)| *asker).collect(), self.handle());
            let (terms, tries) =
                (Terms { timeout_ms, ..terms }, Tries { number: tries.number + 1, ..tries });
            let resend =
                move || handle.post(move |authority| authority.send_batches(&terms, again, tries));
            let timer = Arc::new(self.adapters.timers.once(delay_ms, true, resend));
            askers.into_iter().for_each(|asker| self.reads.hold(id, asker, timer.clone()));
        }
    }

    /// An answer that is no longer wanted is dropped.
    fn hand_over(&mut self, operation_id: Id, asker: Asker, answer: Result<Value, AdapterError>) {
        if self.reads.wanted.remove(&(operation_id, asker)).is_none() {
            return;
        }
        let answer = self.check_answer(operation_id, answer);
        match asker {
            Asker::Seat(seat) => self.answer_seat(seat, answer),
            Asker::Fill(fill) => {
                let (now_ms, cache) =
                    (self.counters.clock.elapsed_ms(), self.reads.caches.get_mut(&operation_id));
                let waiters = cache
                    .map(|cache| cache.finish(fill, answer.as_ref().ok(), now_ms))
                    .unwrap_or_default();
                waiters.into_iter().for_each(|seat| self.answer_seat(seat, answer.clone()));
                self.note_cache_levels(operation_id);
            }
        }
    }
}

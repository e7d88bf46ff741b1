//! Getting the answers that no cache has from an integration: in a request each, or in batches.

use std::sync::Arc;

use axiom_schema::Id;

use super::{Context, KeepAlive, Reads, Recipient, answers};
use crate::adapter::{AdapterError, Batch, Cancellation, Completion, OperationCall};
use crate::authority::Authority;
use crate::authority::core::{Core, Deadline};
use crate::authority::integrations::adapter_of;
use crate::transport::batch::{self, MAX_REQUESTS};
use crate::{Record, Value};

/// The arguments of some queries, each with who waits for its answer.
type Items = Vec<(Recipient, Record)>;

/// How far the items of a batch have got with their attempts.
#[derive(Clone, Copy)]
struct Tries {
    /// From 1.
    number: u64,
    first_at_ms: f64,
    first_timeout_ms: f64,
}

/// A batch that waits for its reply.
struct SentBatch {
    context: Context,
    items: Items,
    tries: Tries,
    sent_at_ms: f64,
}

/// Puts one call, or one batch, to its adapter.
pub(super) fn send(
    core: &mut Core,
    context: Context,
    arguments: Record,
    batch: Option<Batch>,
    cancellation: Cancellation,
    then: impl FnOnce(&mut Authority, Result<Value, AdapterError>) + Send + 'static,
) {
    let Context { operation_id, timeout_ms, is_declared, budget, trace } = context;
    // A batch is not repeated whole. Those of its items that fail are sent again in a new one.
    let is_single_attempt = batch.is_some();
    let call = OperationCall::new(operation_id, arguments, timeout_ms);
    let call = OperationCall { budget, trace, cancellation, is_single_attempt, batch, ..call };
    let adapter = adapter_of(core, operation_id);
    let put = |done: Completion<Value>| match adapter {
        Ok(adapter) => adapter.query(call, done),
        Err(error) => done.fail(error),
    };
    core.ask(Deadline::Operation { timeout_ms, is_declared }, put, then);
}

impl Reads {
    pub(super) fn fetch(&mut self, core: &mut Core, context: Context, items: Items) {
        let id = context.operation_id;
        if self.batchers.contains_key(&id) {
            return self.fetch_in_batches(core, &context, items);
        }
        for (recipient, arguments) in items {
            let (cancellation, interest) = Cancellation::new();
            send(core, context.clone(), arguments, None, cancellation, move |authority, answer| {
                authority.reads.hand_over(&authority.core, id, recipient, answer);
            });
            self.wanted.insert((id, recipient), Some(Arc::new(interest)));
        }
    }

    fn fetch_in_batches(&mut self, core: &mut Core, context: &Context, items: Items) {
        let id = context.operation_id;
        // All are registered first, because an error for one item gives up those after it.
        for (recipient, _) in &items {
            self.wanted.insert((id, *recipient), None);
        }
        for (recipient, input) in &items {
            if let Some(rule) = self.integrations.rule(id)
                && let Err(error) = rule.idempotency_key(input)
            {
                self.hand_over(core, id, *recipient, Err(error));
            }
        }
        let (first_at_ms, first_timeout_ms) = (core.clock().elapsed_ms(), context.timeout_ms);
        self.send_batches(core, context, items, Tries { number: 1, first_at_ms, first_timeout_ms });
    }

    fn send_batches(&mut self, core: &mut Core, context: &Context, mut items: Items, tries: Tries) {
        let id = context.operation_id;
        items.retain(|(recipient, _)| self.wanted.contains_key(&(id, *recipient)));
        let batch::Packed { requests, oversized } = batch::pack(&self.batchers[&id].policy, items);
        for (recipient, error) in oversized {
            self.hand_over(core, id, recipient, Err(error));
        }
        for (batch, recipients) in requests {
            if !recipients.iter().any(|recipient| self.wanted.contains_key(&(id, *recipient))) {
                continue;
            }
            if self.open_batches == MAX_REQUESTS {
                let message = format!("{MAX_REQUESTS} batches are under way already.");
                let busy = AdapterError::new("BATCH_BUSY", message).retryable(true);
                for recipient in recipients {
                    self.hand_over(core, id, recipient, Err(busy.clone()));
                }
                core.adapters.telemetry.count("batch.dispatch", id.as_str(), "refused");
                continue;
            }
            self.open_batches += 1;
            if let Some(batcher) = self.batchers.get_mut(&id) {
                batcher.status.requests += 1;
                batcher.status.items += recipients.len() as u64;
            }
            let inputs = batch.items.iter().map(|item| item.input.clone());
            let sent = SentBatch {
                context: context.clone(),
                items: recipients.iter().copied().zip(inputs).collect(),
                tries,
                sent_at_ms: core.clock().elapsed_ms(),
            };
            let then = move |authority: &mut Authority, reply| {
                authority.reads.end_batch(&authority.core, sent, reply);
            };
            let (cancellation, interest) = Cancellation::new();
            send(core, context.clone(), Record::default(), Some(batch), cancellation, then);
            self.keep_alive(id, recipients, Arc::new(interest));
        }
    }

    fn end_batch(&mut self, core: &Core, sent: SentBatch, reply: Result<Value, AdapterError>) {
        let SentBatch { context, items, tries, sent_at_ms } = sent;
        let (id, now_ms) = (context.operation_id, core.clock().elapsed_ms());
        self.open_batches -= 1;
        let check_type = |value: &Value| {
            let error = answers::accept(core, id, value).err()?;
            Some(format!("`value{}` {}", error.pointer, error.message))
        };
        let (outcomes, word) = match reply.map(|it| batch::unpack(&it, items.len(), check_type)) {
            Ok(Ok(outcomes)) => (Ok(outcomes), "ok"),
            Ok(Err(error)) => {
                if let Some(batcher) = self.batchers.get_mut(&id) {
                    batcher.status.malformed += 1;
                }
                (Err(error), "malformed")
            }
            Err(error) => (Err(error), "failed"),
        };
        core.adapters.telemetry.observe("batch.dispatch", id.as_str(), word, now_ms - sent_at_ms);

        let pause_ms = outcomes.as_ref().err().and_then(|error| error.retry_after_ms);
        let retry = self.retry_of(core, id, tries, now_ms, pause_ms.unwrap_or(0.0));
        let outcomes = outcomes.unwrap_or_else(|error| vec![Err(error); items.len()]);
        let mut again = Vec::new();
        for ((recipient, input), outcome) in items.into_iter().zip(outcomes) {
            match outcome {
                Err(AdapterError { retryable: None | Some(true), .. }) if retry.is_some() => {
                    again.push((recipient, input));
                }
                outcome => self.hand_over(core, id, recipient, outcome),
            }
        }
        if let Some((delay_ms, timeout_ms)) = retry
            && !again.is_empty()
        {
            let recipients = again.iter().map(|(recipient, _)| *recipient).collect();
            let context = Context { timeout_ms, ..context };
            let tries = Tries { number: tries.number + 1, ..tries };
            let resend = move |authority: &mut Authority| {
                authority.reads.send_batches(&mut authority.core, &context, again, tries);
            };
            let handle = core.handle();
            let timer = core.adapters.timers.once(delay_ms, true, move || handle.post(resend));
            self.keep_alive(id, recipients, Arc::new(timer));
        }
    }

    /// The wait before failed items are sent again and the time that is then left, if they may be.
    /// `pause_ms` is a wait that the service asked for. It comes out of the call's time, and ends
    /// the call if it takes all of that.
    fn retry_of(
        &self,
        core: &Core,
        id: Id,
        tries: Tries,
        now_ms: f64,
        pause_ms: f64,
    ) -> Option<(f64, f64)> {
        let rule = self.integrations.rule(id).filter(|_| !core.admission.is_stopped())?;
        let (delay_ms, left_ms) =
            rule.retry_of_item(tries.number, now_ms - tries.first_at_ms, tries.first_timeout_ms)?;
        let extra_ms = (pause_ms - delay_ms).max(0.0);
        (extra_ms < left_ms).then_some((delay_ms + extra_ms, left_ms - extra_ms))
    }

    fn keep_alive(&mut self, id: Id, recipients: Vec<Recipient>, request: KeepAlive) {
        for recipient in recipients {
            if let Some(held) = self.wanted.get_mut(&(id, recipient)) {
                *held = Some(Arc::clone(&request));
            }
        }
    }

    /// Gives an answer to its recipient, unless that has stopped waiting.
    fn hand_over(
        &mut self,
        core: &Core,
        id: Id,
        recipient: Recipient,
        answer: Result<Value, AdapterError>,
    ) {
        if self.wanted.remove(&(id, recipient)).is_none() {
            return;
        }
        let answer = answers::check(core, &self.integrations, id, answer);
        match recipient {
            Recipient::Query(query) => self.answer_query(query, answer),
            Recipient::Fill(fill) => {
                let Some(cache) = self.caches.get_mut(&id) else { return };
                for query in cache.finish(fill, answer.as_ref().ok(), core.clock().elapsed_ms()) {
                    self.answer_query(query, answer.clone());
                }
                self.note_cache_levels(core, id);
            }
        }
    }
}

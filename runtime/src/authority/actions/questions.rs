//! Putting an invocation's question to an adapter. The invocation waits outside the queue of turns.

use axiom_engine::Question;

use super::{OpenQuestion, Suspended};
use crate::authority::reads::Query;
use crate::authority::{Authority, blobs};

impl OpenQuestion {
    /// `then` gets the invocation back, with the answer or the error in it.
    pub(in crate::authority) fn put(
        self,
        authority: &mut Authority,
        then: impl FnOnce(&mut Authority, Suspended) + Send + 'static,
    ) {
        let Self { question, mut suspended } = self;
        let core = &mut authority.core;
        core.queue.order.suspend();
        match question {
            Question::Integration { operation_id, arguments, timeout_ms, companions } => {
                let invocation = &mut suspended.invocation;
                let query = Query {
                    operation_id,
                    arguments,
                    companions,
                    timeout_ms,
                    principal: invocation.invoker.caller.principal.clone(),
                    budget: invocation.budget.get_or_insert_default().clone(),
                    trace: invocation.invoker.trace,
                };
                authority.reads.query(core, query, move |authority, answers| {
                    suspended.waiting.answer_batch(answers);
                    then(authority, suspended);
                });
            }
            Question::BlobMetadata { storage_id, key } => {
                blobs::stored_reference(core, storage_id, &key, move |authority, answer| {
                    suspended.waiting.answer(answer);
                    then(authority, suspended);
                });
            }
            Question::BlobAccess => {
                let claims = suspended.invocation.claims.take().unwrap_or_default();
                claims.look_up(authority, move |authority, claims, error| {
                    suspended.invocation.claims = Some(claims);
                    if let Some(why) = error {
                        suspended.waiting.answer(Err(why));
                    }
                    then(authority, suspended);
                });
            }
        }
    }
}

//! What an operator does with dead letters: listing them, dropping them, and having them tried
//! again.
//!
//! Asking for a retry is a change to the stored letter. So it outlives a crash, and `axiom data`
//! can ask while no server runs.

use std::collections::HashSet;

use axiom_schema::{Diagnostic, IntegerCheck, json};

use super::Authority;
use super::core::{Core, Group, admit_trusted};
use super::dispatch::{Dispatch, DispatchEnd, Event, Origin};
use crate::Value;
use crate::adapter::{
    DeadLetter, DeadLetterRecord, EffectRecord, EffectStatus, EntryKey, Firing, Message, Outbound,
    Undelivered,
};

/// What an operator can have done with a dead letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    Retry,
    Drop,
}

/// The dead letters that this instance is trying again.
#[derive(Default)]
pub(super) struct Retries(HashSet<EntryKey>);

impl Authority {
    /// Every dead letter in the store, oldest first and without its contents.
    pub fn dead_letters(
        &mut self,
        reply: impl FnOnce(Result<Vec<DeadLetterRecord>, Diagnostic>) + Send + 'static,
    ) {
        let list = |authority: &mut Self| {
            let ledger = &authority.core.ledger;
            let keys = ledger.group(Group::DeadLetters);
            keys.filter_map(|key| Some(ledger.dead_letter(key)?.record(key))).collect()
        };
        admit_trusted(self, move |authority, admission| match admission {
            Ok(()) => authority.core.queue.chore("dead-letters", list, |_, records| reply(records)),
            Err(why) => reply(Err(why)),
        });
    }

    /// Retries or drops the dead letter with this id, or all of them, and answers how many there
    /// were. The answer to a retry comes once the request for it is durable. A letter that fails
    /// again stays, under its id.
    pub fn handle_dead_letters(
        &mut self,
        id: Option<&str>,
        handling: Handling,
        reply: impl FnOnce(Result<usize, Diagnostic>) + Send + 'static,
    ) {
        let chosen = id.map(|id| DeadLetter::key(id.into()));
        let stage = move |authority: &mut Self| {
            stage_handling(&mut authority.core, chosen.clone(), handling)
        };
        admit_trusted(self, move |authority, admission| match admission {
            Ok(()) => authority.core.queue.chore("dead-letters", stage, |authority, count| {
                take_up(authority);
                reply(count);
            }),
            Err(why) => reply(Err(why)),
        });
    }
}

/// Returns how many letters it has changed.
fn stage_handling(core: &mut Core, chosen: Option<EntryKey>, handling: Handling) -> usize {
    let keys = match chosen {
        Some(key) => vec![key],
        None => core.ledger.group(Group::DeadLetters).cloned().collect(),
    };
    let mut count = 0;
    for key in keys {
        let Some(letter) = core.ledger.dead_letter(&key) else { continue };
        let fact = match handling {
            Handling::Retry => Some(letter.with_retry_asked()),
            Handling::Drop => None,
        };
        core.stage_fact(key, fact);
        count += 1;
    }
    count
}

/// Begins each retry that has been asked for, and that this instance is not making already.
pub(super) fn take_up(authority: &mut Authority) {
    if !authority.core.admission.is_serving() {
        return;
    }
    let asked: Vec<_> = authority.core.ledger.retries().cloned().collect();
    for key in asked {
        let Some(letter) = authority.core.ledger.dead_letter(&key).cloned() else { continue };
        if !authority.retries.0.insert(key.clone()) {
            continue;
        }
        match &letter.subject {
            Undelivered::Message(message) => retry_message(authority, key, message),
            Undelivered::Effect(_) => retry_effect(&mut authority.core, key),
        }
    }
}

impl Retries {
    fn end(&mut self, core: &mut Core, key: &EntryKey, is_aborted: bool) {
        self.0.remove(key);
        // A letter that is still marked was asked for again while this retry ran.
        if is_aborted || is_retry_asked(core, key) {
            core.recheck_later();
        }
    }
}

fn is_retry_asked(core: &Core, key: &EntryKey) -> bool {
    core.ledger.dead_letter(key).is_some_and(|letter| letter.is_retry_asked)
}

/// Another attempt at the message of the dead letter under this key.
struct Retry(EntryKey);

impl Origin for Retry {
    const KIND: &str = "retry";

    fn preempt(&self, core: &Core) -> Option<DispatchEnd> {
        (!is_retry_asked(core, &self.0)).then_some(DispatchEnd::Duplicate)
    }

    fn dead_letter_key(&self) -> Option<&EntryKey> {
        Some(&self.0)
    }

    fn end(self, authority: &mut Authority, ending: DispatchEnd, _: Vec<Firing>) {
        authority.retries.end(
            &mut authority.core,
            &self.0,
            matches!(ending, DispatchEnd::Aborted(_)),
        );
    }
}

fn retry_message(authority: &mut Authority, key: EntryKey, message: &Message) {
    let core = &mut authority.core;
    // In a later version of the graph, the subscription may raise another event.
    let mut subscriptions = core.program.ir().subscriptions.iter();
    let subscription = subscriptions.find(|node| Some(node.id) == message.subscription_id);
    let event = authority.events.named(subscription.map_or(message.event_id, |node| node.event_id));
    let (payload, unreadable) = match read_payload(core, &event, &message.text) {
        Ok(payload) => (payload, None),
        Err(why) => (message.text.as_str().into(), Some(why.into())),
    };
    let mut dispatch = Dispatch::of_event(event, payload, Retry(key));
    dispatch.unreadable = unreadable;
    dispatch.mark = message.mark.clone();
    dispatch.depth = message.depth;
    core.queue.push(Box::new(dispatch));
}

fn read_payload(core: &Core, event: &Event, text: &str) -> Result<Value, String> {
    let payload = json::parse(text).map_err(|error| error.to_string())?;
    if let Some(declared) = &event.payload_type {
        IntegerCheck::new(core.program.ir(), declared).check(text)?;
    }
    Ok(payload)
}

fn retry_effect(core: &mut Core, key: EntryKey) {
    let letter_key = key.clone();
    core.queue.chore(
        "retry",
        move |authority| stage_effect_anew(&mut authority.core, &letter_key),
        move |authority, staged| authority.retries.end(&mut authority.core, &key, staged.is_err()),
    );
}

/// Moves a letter back to the outbox. The effect keeps its id and its idempotency key, and has all
/// of its attempts again.
fn stage_effect_anew(core: &mut Core, key: &EntryKey) {
    let letter = core.ledger.dead_letter(key).filter(|letter| letter.is_retry_asked);
    let Some(Undelivered::Effect(failed)) = letter.map(|letter| &letter.subject) else { return };
    // The failed effect keeps its place in the outbox until its outcome event has run.
    if core.ledger.effect(&failed.key()).is_some() {
        return;
    }
    let record = EffectRecord {
        status: EffectStatus::Pending,
        attempts: 0,
        last_error: None,
        ..failed.clone()
    };
    core.stage_fact(key.clone(), None);
    let outbound = Outbound::new(record, core.instance.lease(0.0), None);
    core.stage_effect(Outbound { is_retried: true, ..outbound });
}

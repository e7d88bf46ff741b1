//! Keeping the messages and effects that could not be carried through, and trying them again when
//! an operator asks.
//!
//! Asking is a change to the stored letter. So it outlives a crash, and `axiom data` can ask while
//! no server runs.

use std::collections::HashSet;
use std::sync::Arc;

use axiom_schema::{Diagnostic, Id, IntegerCheck, json};
use smol_str::{ToSmolStr, format_smolstr};
use xxhash_rust::xxh3::xxh3_128;

use super::Authority;
use super::dispatch::{Dispatch, Origin, Verdict};
use super::ledger::Group;
use super::outbox::effect_key;
use crate::Value;
use crate::adapter::{
    Cause, DeadLetter, DeadLetterRecord, EffectRecord, EffectStatus, EntryKey, Fact, Message,
    Outbound, Report, ReportKind, Undelivered,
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

/// For the message that this mark identifies.
pub(super) fn letter_key_of(mark: &EntryKey) -> EntryKey {
    let name = serde_json::to_vec(mark).expect("a key is text");
    DeadLetter::key(format_smolstr!("{:032x}", xxh3_128(&name)))
}

/// It is not drawn from the clock, whose ids belong to the application.
pub(super) fn new_letter_key() -> EntryKey {
    DeadLetter::key(uuid::Uuid::new_v4().simple().to_smolstr())
}

fn letter_report(kind: ReportKind, key: &EntryKey, letter: &DeadLetter) -> Report {
    let DeadLetterRecord { id, code, pointer, subscription_id, event_id, operation_id, .. } =
        letter.record(key);
    let diagnostics = vec![Diagnostic::error(code, letter.cause.message.clone())];
    let dead_letter_id = Some(id);
    Report {
        kind,
        dead_letter_id,
        pointer,
        subscription_id,
        event_id,
        operation_id,
        diagnostics,
        ..Report::default()
    }
}

impl Authority {
    /// Every dead letter in the store, oldest first and without its contents.
    pub fn dead_letters(
        &mut self,
        reply: impl FnOnce(Result<Vec<DeadLetterRecord>, Diagnostic>) + Send + 'static,
    ) {
        let list = |authority: &mut Self| {
            let keys = authority.ledger.group(Group::DeadLetters);
            keys.filter_map(|key| Some(authority.dead_letter(key)?.record(key))).collect()
        };
        self.admit_trusted(move |authority, admission| match admission {
            Ok(()) => authority.chore(list, |_, records| reply(records)),
            Err(why) => reply(Err(why)),
        });
    }

    /// Retries or drops the dead letter with this id, or all of them, and answers how many there
    /// were. The answer to a retry comes once the asking is durable. A letter that fails again
    /// stays, under its id.
    pub fn handle_dead_letters(
        &mut self,
        id: Option<&str>,
        handling: Handling,
        reply: impl FnOnce(Result<usize, Diagnostic>) + Send + 'static,
    ) {
        let chosen = id.map(|id| DeadLetter::key(id.into()));
        let stage = move |authority: &mut Self| {
            let all = || authority.ledger.group(Group::DeadLetters).cloned().collect();
            let keys: Vec<_> = chosen.clone().map_or_else(all, |key| vec![key]);
            let mut count = 0;
            for key in keys {
                let Some(letter) = authority.dead_letter(&key) else { continue };
                let fact = (handling == Handling::Retry).then(|| letter.with_retry_asked());
                authority.stage_fact(key, fact);
                count += 1;
            }
            count
        };
        self.admit_trusted(move |authority, admission| match admission {
            Ok(()) => authority.chore(stage, |authority, count| {
                authority.take_up_retries();
                reply(count);
            }),
            Err(why) => reply(Err(why)),
        });
    }

    pub(super) fn has_dead_letters(&self) -> bool {
        self.ledger.group(Group::DeadLetters).len() > 0
    }

    pub(super) fn dead_letter(&self, key: &EntryKey) -> Option<&Arc<DeadLetter>> {
        if let Some(Fact::DeadLetter(letter)) = self.ledger.get(key) { Some(letter) } else { None }
    }

    /// Keeps a letter, and evicts the oldest ones if there is no room.
    pub(super) fn stage_dead_letter(&mut self, key: EntryKey, cause: Cause, subject: Undelivered) {
        let letter = DeadLetter::new(self.counters.clock.unix_ms(), cause, subject);
        self.stage_report(|_| letter_report(ReportKind::DeadLetterKept, &key, &letter));
        // One that could never fit must not push all the others out.
        if letter.bytes > self.settings.max_dead_letter_bytes {
            self.stage_report(|_| letter_report(ReportKind::DeadLetterEvicted, &key, &letter));
            return self.stage_fact(key, None);
        }
        self.stage_fact(key, Some(Fact::DeadLetter(Arc::new(letter))));
        while (self.ledger.group(Group::DeadLetters).len() > self.settings.max_dead_letters
            || self.ledger.bytes(Group::DeadLetters) > self.settings.max_dead_letter_bytes)
            && let Some(oldest) = self.ledger.oldest(Group::DeadLetters)
        {
            if let Some(evicted) = self.dead_letter(&oldest).cloned() {
                self.stage_report(|_| {
                    letter_report(ReportKind::DeadLetterEvicted, &oldest, &evicted)
                });
            }
            self.stage_fact(oldest, None);
        }
    }

    /// Records the triggers of a letter's message that have committed, so that no later attempt
    /// fires them.
    pub(super) fn stage_passed(&mut self, key: &EntryKey, letter: &DeadLetter, passed: &[Id]) {
        if let Undelivered::Message(message) = &letter.subject
            && message.passed.len() < passed.len()
        {
            let subject =
                Undelivered::Message(Message { passed: passed.to_vec(), ..message.clone() });
            let letter = DeadLetter { subject, cause: letter.cause.clone(), ..*letter };
            self.stage_fact(key.clone(), Some(Fact::DeadLetter(Arc::new(letter))));
        }
    }

    /// Begins each retry that has been asked for, and that this instance is not making already.
    pub(super) fn take_up_retries(&mut self) {
        if !self.is_serving() {
            return;
        }
        let waiting: Vec<_> =
            self.ledger.retries().filter(|key| !self.retries.0.contains(key)).cloned().collect();
        for key in waiting {
            let Some(letter) = self.dead_letter(&key).cloned() else { continue };
            self.retries.0.insert(key.clone());
            match &letter.subject {
                Undelivered::Message(message) => self.retry_message(key, message),
                Undelivered::Effect(_) => self.retry_effect(key),
            }
        }
    }

    fn retry_message(&mut self, key: EntryKey, message: &Message) {
        // The subscription may raise another event by now.
        let subscription =
            message.subscription_id.and_then(|id| self.subscription_index(id.as_str()));
        let event_id = subscription
            .map_or(message.event_id, |index| self.subscriptions[index].record.event_id);
        let event = self.wiring.event(event_id);
        let read = || {
            let payload = json::parse::<Value>(&message.text).map_err(|error| error.to_string())?;
            if let Some(declared) = &event.payload_type {
                IntegerCheck::new(self.program.ir(), declared).check(&message.text)?;
            }
            Ok::<_, String>(payload)
        };
        let (payload, unreadable) = match read() {
            Ok(payload) => (payload, None),
            Err(why) => (message.text.as_str().into(), Some(why.into())),
        };
        let mut dispatch = Dispatch::of_event(event, payload, Origin::Retry(key));
        (dispatch.unreadable, dispatch.mark, dispatch.depth) =
            (unreadable, message.mark.clone(), message.depth);
        self.enqueue(Box::new(dispatch));
    }

    pub(super) fn end_retry(&mut self, key: &EntryKey, verdict: &Verdict) {
        self.retries.0.remove(key);
        // It was cut short, or it was asked for again while it ran.
        if matches!(verdict, Verdict::Aborted(_))
            || self.dead_letter(key).is_some_and(|it| it.is_retry_asked)
        {
            self.recheck_later();
        }
    }

    fn retry_effect(&mut self, key: EntryKey) {
        let letter_key = key.clone();
        self.chore(
            move |authority| authority.stage_effect_anew(&letter_key),
            move |authority, staged| {
                authority
                    .end_retry(&key, &staged.map_or_else(Verdict::Aborted, |()| Verdict::Applied))
            },
        );
    }

    /// Moves a letter back to the outbox, with its id and its idempotency key, and all its attempts
    /// to make.
    fn stage_effect_anew(&mut self, key: &EntryKey) {
        let letter = self.dead_letter(key).filter(|letter| letter.is_retry_asked);
        let Some(Undelivered::Effect(failed)) = letter.map(|letter| &letter.subject) else {
            return;
        };
        // Its place in the outbox is taken until the event of its failure has run.
        let place = effect_key(failed);
        if self.outbound(&place).is_some() {
            return;
        }
        let record = EffectRecord {
            status: EffectStatus::Pending,
            attempts: 0,
            last_error: None,
            ..failed.clone()
        };
        self.stage_fact(key.clone(), None);
        self.stage_outbound(Outbound {
            is_retried: true,
            ..Outbound::new(record, self.lease(0.0), None)
        });
    }
}

//! What a dispatch does about the dead letter of its message: it keeps one when it fails, and
//! clears it when it succeeds.

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};
use smol_str::ToSmolStr;

use super::{
    Cursor, DEPTH_EXCEEDED, Decision, Dispatch, DispatchEnd, MAX_DEPTH, Origin, pointer_of,
};
use crate::adapter::{Cause, DeadLetter, EntryKey, Fact, Message, Table, Undelivered};
use crate::authority::codes::PAYLOAD_INVALID;
use crate::authority::core::{Core, Group};
use crate::authority::dead_letters;

impl<O: Origin> Dispatch<O> {
    /// The mark, if it is one that the sender of the message chose.
    fn senders_mark(&self) -> Option<&(EntryKey, usize)> {
        self.mark.as_ref().filter(|(key, _)| key.table != Table::Effects)
    }

    /// Where the dead letter of this message is kept, if that is known. All repeats of a message
    /// share one.
    fn letter_key(&self) -> Option<EntryKey> {
        if let Some(key) = self.origin.dead_letter_key() {
            return Some(key.clone());
        }
        self.senders_mark().map(|(mark, _)| DeadLetter::key_of_mark(mark))
    }

    pub(super) fn dead_letter(&self, core: &Core) -> Option<(EntryKey, Arc<DeadLetter>)> {
        // Most stores have no letters, and this spares each of their deliveries a hash.
        if core.ledger.group(Group::DeadLetters).len() == 0 {
            return None;
        }
        let key = self.letter_key()?;
        core.ledger.dead_letter(&key).cloned().map(|letter| (key, letter))
    }

    /// Keeps a message that has failed, in the commit after which its sender may forget it.
    /// `earlier` is the letter that already holds it.
    pub(super) fn stage_letter(
        &self,
        core: &mut Core,
        event_id: Id,
        decision: &Decision,
        cursor: &Cursor,
        earlier: Option<(EntryKey, Arc<DeadLetter>)>,
    ) {
        let cause = match (decision, &earlier) {
            (Decision::Ends(DispatchEnd::Invalid(why)), _) => cause_of(Some(why)),
            (Decision::Ends(DispatchEnd::Failed), _) => {
                cause_of(cursor.firings.iter().flat_map(|it| &it.diagnostics).next())
            }
            (Decision::Ends(DispatchEnd::Applied), Some((key, _))) => {
                return core.stage_fact(key.clone(), None);
            }
            (Decision::Waits(_), Some((key, letter))) => {
                return stage_passed(core, key, letter, &cursor.passed);
            }
            _ => return,
        };
        if self.mark.is_none() && !O::KEEPS_UNMARKED_MESSAGES {
            return;
        }
        let earlier_subscription_id = match earlier.as_ref().map(|(_, letter)| &letter.subject) {
            Some(Undelivered::Message(message)) => message.subscription_id,
            _ => None,
        };
        let text = match (&self.unreadable, self.payload.as_text()) {
            (Some(_), Some(text)) => text.to_owned(),
            _ => serde_json::to_string(&self.payload).expect("a value has only text keys"),
        };
        let message = Message {
            subscription_id: self.origin.subscription_id().or(earlier_subscription_id),
            event_id,
            text,
            mark: self.senders_mark().cloned(),
            passed: cursor.passed.to_vec(),
            depth: self.depth,
        };
        // A new id is not drawn from the clock, whose ids belong to the application.
        let new_key = || DeadLetter::key(uuid::Uuid::new_v4().simple().to_smolstr());
        let key = self.letter_key().unwrap_or_else(new_key);
        dead_letters::stage(core, key, cause, Undelivered::Message(message));
    }
}

/// Records the triggers of a letter's message that have committed, so that no later attempt fires
/// them.
fn stage_passed(core: &mut Core, key: &EntryKey, letter: &DeadLetter, passed: &[Id]) {
    if let Undelivered::Message(message) = &letter.subject
        && message.passed.len() < passed.len()
    {
        let subject = Undelivered::Message(Message { passed: passed.to_vec(), ..message.clone() });
        let letter = DeadLetter { subject, cause: letter.cause.clone(), ..*letter };
        core.stage_fact(key.clone(), Some(Fact::DeadLetter(Arc::new(letter))));
    }
}

/// Only a chain that is too deep fails without a diagnostic.
fn cause_of(first: Option<&Diagnostic>) -> Cause {
    match first {
        Some(first) => Cause {
            code: first.code.to_string(),
            pointer: pointer_of(first).filter(|_| first.code == PAYLOAD_INVALID),
            message: first.message.clone(),
        },
        None => {
            let message = format!("A chain of effect outcomes may be {MAX_DEPTH} actions deep.");
            Cause { code: DEPTH_EXCEEDED.into(), pointer: None, message }
        }
    }
}

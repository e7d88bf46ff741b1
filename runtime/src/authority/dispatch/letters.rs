//! What a dispatch does about the dead letter of its message: it keeps one when it fails, and
//! clears it when it succeeds.

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};

use super::{
    Cursor, DEPTH_EXCEEDED, Dispatch, Draft, MAX_DEPTH, Origin, PAYLOAD_INVALID, Verdict,
    pointer_of,
};
use crate::adapter::{Cause, DeadLetter, EntryKey, Message, Table, Undelivered};
use crate::authority::Authority;
use crate::authority::dead_letters::{letter_key_of, new_letter_key};

impl Dispatch {
    /// The mark, if it is one that the sender of the message chose.
    fn senders_mark(&self) -> Option<&(EntryKey, usize)> {
        self.mark.as_ref().filter(|(key, _)| key.table != Table::Effects)
    }

    /// Where the dead letter of this message is kept, if that is known. All repeats of a message
    /// share one.
    fn letter_key(&self) -> Option<EntryKey> {
        match &self.origin {
            Origin::Retry(key) => Some(key.clone()),
            _ => self.senders_mark().map(|(mark, _)| letter_key_of(mark)),
        }
    }

    pub(super) fn dead_letter(&self, authority: &Authority) -> Option<(EntryKey, Arc<DeadLetter>)> {
        let key = authority.has_dead_letters().then(|| self.letter_key())??;
        authority.dead_letter(&key).cloned().map(|letter| (key, letter))
    }

    /// Keeps a message that has failed, in the commit after which its sender may forget it.
    pub(super) fn stage_letter(
        &self,
        authority: &mut Authority,
        event_id: Id,
        draft: &Draft,
        cursor: &Cursor,
        earlier: Option<(EntryKey, Arc<DeadLetter>)>,
    ) {
        let cause = match (draft, &earlier) {
            (Draft::Ends(Verdict::Invalid(why)), _) => cause_of(Some(why)),
            (Draft::Ends(Verdict::Failed), _) => {
                cause_of(cursor.firings.iter().flat_map(|it| &it.diagnostics).next())
            }
            (Draft::Ends(Verdict::Applied), Some((key, _))) => {
                return authority.stage_fact(key.clone(), None);
            }
            (Draft::Waits(_), Some((key, letter))) => {
                return authority.stage_passed(key, letter, &cursor.passed);
            }
            _ => return,
        };
        let subscription_id =
            match (&self.origin, earlier.as_ref().map(|(_, letter)| &letter.subject)) {
                // Whoever raises an event without a key is at hand, and is told.
                (Origin::Event(_), _) if self.mark.is_none() => return,
                (Origin::Delivery(receiving), _) => Some(receiving.subscription_id),
                (_, Some(Undelivered::Message(message))) => message.subscription_id,
                _ => None,
            };
        let text = match (&self.unreadable, self.payload.as_text()) {
            (Some(_), Some(text)) => text.to_owned(),
            _ => serde_json::to_string(&self.payload).expect("a value has only text keys"),
        };
        let (mark, passed) = (self.senders_mark().cloned(), cursor.passed.to_vec());
        let message = Message { subscription_id, event_id, text, mark, passed, depth: self.depth };
        authority.stage_dead_letter(
            self.letter_key().unwrap_or_else(new_letter_key),
            cause,
            Undelivered::Message(message),
        );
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

//! Keeping the messages and effects that could not be carried through.

use std::sync::Arc;

use axiom_schema::Diagnostic;

use super::core::{Core, Group};
use crate::adapter::{
    Cause, DeadLetter, DeadLetterRecord, EntryKey, Fact, Report, ReportKind, Undelivered,
};

/// Keeps a letter, and evicts the oldest ones if there is no room.
pub(super) fn stage(core: &mut Core, key: EntryKey, cause: Cause, subject: Undelivered) {
    let letter = DeadLetter::new(core.clock().unix_ms(), cause, subject);
    core.stage_report(|_| report(ReportKind::DeadLetterKept, &key, &letter));
    // One that could never fit must not push all the others out.
    if letter.bytes > core.settings.max_dead_letter_bytes {
        core.stage_report(|_| report(ReportKind::DeadLetterEvicted, &key, &letter));
        return core.stage_fact(key, None);
    }
    core.stage_fact(key, Some(Fact::DeadLetter(Arc::new(letter))));
    while is_over_limit(core)
        && let Some(oldest) = core.ledger.oldest(Group::DeadLetters)
    {
        if let Some(evicted) = core.ledger.dead_letter(&oldest).cloned() {
            core.stage_report(|_| report(ReportKind::DeadLetterEvicted, &oldest, &evicted));
        }
        core.stage_fact(oldest, None);
    }
}

fn is_over_limit(core: &Core) -> bool {
    core.ledger.group(Group::DeadLetters).len() > core.settings.max_dead_letters
        || core.ledger.bytes(Group::DeadLetters) > core.settings.max_dead_letter_bytes
}

fn report(kind: ReportKind, key: &EntryKey, letter: &DeadLetter) -> Report {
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

//! What a subscription's source keeps in the store: the sessions that it has at a broker, and its
//! place in a stream.

use axiom_schema::{Diagnostic, Id};
use smol_str::{SmolStr, format_smolstr};

use super::record::SubscriptionRecord;
use crate::adapter::{Bookmark, EntryKey, Fact, Report, ReportKind, Session, Table};
use crate::authority::core::Core;

/// How many sessions are remembered for one subscription. Each instance of a fleet has its own.
const MAX_SESSIONS: usize = 256;

fn key_of(subscription_id: Id, kind: &str, name: SmolStr) -> EntryKey {
    let scope = format_smolstr!("{kind}:{subscription_id}");
    EntryKey { table: Table::Sources, scope, key: name }
}

/// Stores a new session, and reports one that the broker has lost or shortened. A broker cannot
/// tell a session that it has lost from one that it never had, but the store can.
pub(super) fn note(core: &mut Core, record: &mut SubscriptionRecord, session: Session) {
    let key = key_of(record.subscription_id, "session", session.name.into());
    if core.ledger.get(&key).is_none() {
        core.queue.chore(
            "session",
            move |authority| authority.core.stage_within(MAX_SESSIONS, &key, Fact::Session),
            |_, _| (),
        );
    } else if !session.is_resumed {
        record.sessions_lost += 1;
        let cause = "The broker has lost the session, so the messages sent since the last \
            connection are gone.";
        let kind = ReportKind::SubscriptionSessionLost;
        report(core, record, kind, "SUBSCRIPTION_SESSION_LOST", cause.into());
    }
    if let Some(seconds) = session.shortened_to_seconds {
        record.sessions_shortened += 1;
        let cause = format!(
            "The broker keeps the session for only {seconds} s, so a longer absence loses messages."
        );
        let kind = ReportKind::SubscriptionSessionShortened;
        report(core, record, kind, "SUBSCRIPTION_SESSION_SHORTENED", cause);
    }
}

fn report(
    core: &Core,
    record: &SubscriptionRecord,
    kind: ReportKind,
    code: &'static str,
    cause: String,
) {
    let diagnostics = vec![Diagnostic::error(code, cause)];
    core.report(|| Report { diagnostics, ..record.report(kind, Some(code)) });
}

pub(super) fn bookmark(core: &Core, subscription_id: Id) -> Option<Bookmark> {
    let key = key_of(subscription_id, "bookmark", SmolStr::default());
    let Fact::Bookmark(bookmark) = core.ledger.get(&key)? else { return None };
    Some(bookmark.clone())
}

pub(super) fn stage_bookmark(core: &mut Core, subscription_id: Id, bookmark: Bookmark) {
    let key = key_of(subscription_id, "bookmark", SmolStr::default());
    core.stage_fact(key, Some(Fact::Bookmark(bookmark)));
}

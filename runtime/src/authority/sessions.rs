//! What a subscription's source keeps in the store: the sessions that it has at a broker, and its
//! place in a stream.

use axiom_schema::Diagnostic;
use smol_str::{SmolStr, format_smolstr};

use super::Authority;
use crate::adapter::{Bookmark, EntryKey, Fact, Report, ReportKind, Session, Table};

/// For each subscription. Each instance of a fleet has one.
const MAX_SESSIONS: usize = 256;

impl Authority {
    fn source_key(&self, index: usize, kind: &str, name: SmolStr) -> EntryKey {
        let scope = format_smolstr!("{kind}:{}", self.subscriptions[index].record.subscription_id);
        EntryKey { table: Table::Sources, scope, key: name }
    }

    /// A broker cannot tell a session that it has lost from one that it never had. The store can.
    pub(super) fn note_session(
        &mut self,
        index: usize,
        Session { name, is_resumed, shortened_to_seconds }: Session,
    ) {
        let key = self.source_key(index, "session", name.into());
        if self.ledger.get(&key).is_none() {
            let stage = move |authority: &mut Self| {
                authority.stage_within(MAX_SESSIONS, &key, Fact::Session)
            };
            self.chore(stage, |_, _| ());
        } else if !is_resumed {
            self.subscriptions[index].record.sessions_lost += 1;
            let cause = "The broker has lost the session, so the messages sent since the last connection are gone.";
            self.report_session(
                index,
                ReportKind::SubscriptionSessionLost,
                "SUBSCRIPTION_SESSION_LOST",
                cause.into(),
            );
        }
        if let Some(seconds) = shortened_to_seconds {
            self.subscriptions[index].record.sessions_shortened += 1;
            let cause = format!(
                "The broker keeps the session for only {seconds} s, so a longer absence loses messages."
            );
            let kind = ReportKind::SubscriptionSessionShortened;
            self.report_session(index, kind, "SUBSCRIPTION_SESSION_SHORTENED", cause);
        }
    }

    fn report_session(&self, index: usize, kind: ReportKind, code: &'static str, cause: String) {
        let diagnostics = vec![Diagnostic::error(code, cause)];
        self.report(|| Report {
            diagnostics,
            ..self.subscriptions[index].report(kind, Some(code))
        });
    }

    pub(super) fn bookmark_key(&self, index: usize) -> EntryKey {
        self.source_key(index, "bookmark", SmolStr::default())
    }

    pub(super) fn bookmark(&self, index: usize) -> Option<Bookmark> {
        if let Some(Fact::Bookmark(it)) = self.ledger.get(&self.bookmark_key(index)) {
            Some(it.clone())
        } else {
            None
        }
    }
}

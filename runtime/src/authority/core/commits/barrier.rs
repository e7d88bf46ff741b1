//! Keeps an authority from a store that is being migrated, or has been.
//!
//! A commit names the version that it builds on, and a migration's lock moves that on. So it is
//! enough to look after each catching up: no commit gets past a lock that this instance has not
//! seen.

use axiom_schema::Diagnostic;

use super::Freshness;
use crate::adapter::{Entry, EntryKey, Fact, Report, ReportKind};
use crate::authority::Authority;
use crate::authority::core::{Core, queue};
use crate::migration;

#[derive(Default)]
pub(super) enum Barrier {
    #[default]
    Open,
    /// `is_fresh` says that no work has been refused since the store was last asked.
    Locked { why: Diagnostic, is_fresh: bool },
    /// The data is in another schema. None of it is read, and this never ends.
    Retired(Diagnostic),
}

impl Core {
    /// The gate's verdict on a start on what the ledger holds.
    pub(in crate::authority) fn gate(&self) -> migration::Verdict {
        let has_data = !self.commits.state_revisions.is_empty() || self.ledger.has_data();
        migration::gate(&self.program, |key| self.ledger.get(key), has_data, self.clock().unix_ms())
    }
}

/// Looks at the ledger, which has just caught up.
pub(super) fn look(core: &mut Core) {
    let why =
        migration::barrier(&core.program, |key| core.ledger.get(key), || core.clock().unix_ms());
    // A start is told what the gate says, which names the way out.
    let why = why
        .map(|why| core.gate().refusal().filter(|_| !core.admission.is_serving()).unwrap_or(why));
    core.commits.barrier = why.map_or(Barrier::Open, |why| Barrier::Locked { why, is_fresh: true });
}

/// Whether these entries of the store stamp it with another schema. The rows that come with them
/// must then not be taken in, since no rule of this program was written for them.
pub(super) fn retires<'a>(
    core: &mut Core,
    entries: impl Iterator<Item = (&'a EntryKey, &'a Entry)> + Clone,
) -> bool {
    let lookup = |key: &EntryKey| -> Option<&Fact> {
        entries.clone().find(|(other, _)| *other == key).map(|(_, entry)| &entry.fact)
    };
    let why = migration::barrier(&core.program, lookup, || 0);
    let Some(why) = why.filter(|why| why.code == migration::INCOMPATIBLE) else { return false };
    core.report(|| Report {
        kind: ReportKind::SchemaMoved,
        code: Some(migration::INCOMPATIBLE),
        diagnostics: vec![why.clone()],
        ..Report::default()
    });
    (core.commits.barrier, core.commits.freshness) = (Barrier::Retired(why), Freshness::Current);
    true
}

/// Refuses the queued work if the authority is barred, or first has it ask the store whether it
/// still is. Says whether it is barred.
pub(in crate::authority::core) fn refuse_if_barred(authority: &mut Authority) -> bool {
    let commits = &mut authority.core.commits;
    let why = match &mut commits.barrier {
        Barrier::Open => return false,
        Barrier::Locked { is_fresh: false, .. } => {
            commits.freshness = Freshness::Behind;
            return true;
        }
        Barrier::Locked { why, is_fresh } => {
            *is_fresh = false;
            why.clone()
        }
        Barrier::Retired(why) => why.clone(),
    };
    queue::abort_all(authority, &why);
    true
}

//! Reading the observable states. A read is a chore, so it does not wait behind invocations.

use std::sync::Arc;

use axiom_engine::Shown;
use axiom_schema::protocol::{ErrorResponse, Response, SnapshotRequest, SnapshotResult};
use axiom_schema::{Diagnostic, Id};

use super::Authority;
use super::core::{admit, admit_trusted};
use crate::Value;
use crate::adapter::{Report, ReportKind};

impl Authority {
    /// Reads the observable states, without waiting behind turns. The answer is a snapshot or an
    /// error.
    pub fn snapshot(
        &mut self,
        request: SnapshotRequest,
        reply: impl FnOnce(Response<Value>) + Send + 'static,
    ) {
        let SnapshotRequest { since_revision, credential } = request;
        let reply = |answer| match answer {
            Ok(snapshot) => reply(Response::Snapshot(snapshot)),
            Err(why) => reply(Response::Error(ErrorResponse::new(why))),
        };
        admit(self, credential, move |authority, principal| match principal {
            Ok(principal) if authority.core.may_observe(&principal) => authority.core.queue.chore(
                "snapshot",
                move |authority| authority.observe(since_revision),
                |_, snapshot| reply(snapshot),
            ),
            Ok(_) => {
                let message = "An anonymous caller may not read state.";
                reply(Err(Diagnostic::error("AUTHORIZATION_DENIED", message)));
            }
            Err(why) => reply(Err(why)),
        });
    }

    /// Answers once a read would: the authority is serving and has room, and a shared store has
    /// been reached.
    pub fn probe(&mut self, reply: impl FnOnce(Result<(), Diagnostic>) + Send + 'static) {
        admit_trusted(self, |authority, admission| match admission {
            Ok(()) => authority.core.queue.chore("probe", |_| (), |_, outcome| reply(outcome)),
            Err(why) => reply(Err(why)),
        });
    }

    /// The snapshot of this moment, whether or not that is durable.
    pub(crate) fn observe(&mut self, since_revision: Option<u64>) -> SnapshotResult<Value> {
        let core = &mut self.core;
        let (program, revision) = (Arc::clone(&core.program), core.commits.revision());
        let since_revision = since_revision.filter(|since| *since <= revision);
        // No revision is recorded for a derived state, so it is always told.
        let may_be_new = |id: &Id| {
            let is_derived = program.state(*id).is_some_and(|state| state.derivation.is_some());
            let written_in = core.commits.revision_of(*id).unwrap_or(0);
            is_derived || since_revision.is_none_or(|since| written_in > since)
        };
        let wanted = program.ir().observable_state_ids.iter().copied().filter(may_be_new);
        let Shown { values, failed } = core.state.snapshot(wanted, &mut core.draws);
        core.stage_report(|_| Report {
            kind: ReportKind::Snapshot,
            revision: Some(revision),
            ..Report::default()
        });
        SnapshotResult::new(revision, values, failed, since_revision.is_some())
    }
}

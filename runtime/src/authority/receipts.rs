//! The answers that are kept so that a request can be repeated safely.

use std::sync::Arc;

use axiom_schema::protocol::InvokeResult;
use axiom_schema::{Diagnostic, Id};
use smol_str::{SmolStr, format_smolstr};
use xxhash_rust::xxh3::xxh3_128;

use super::call::Invoker;
use super::{Authority, Lists, public_diagnostic};
use crate::Value;
use crate::adapter::{EntryKey, Fact, Receipt, Table};
use crate::engine::Detail;

/// For all callers together.
const MAX_RECEIPTS: usize = 100_000;

/// What tells one request from another.
pub(super) struct Fingerprint {
    key: EntryKey,
    hash: SmolStr,
}

fn digest(value: &Value) -> SmolStr {
    format_smolstr!("{:032x}", xxh3_128(value.canonical().as_bytes()))
}

impl Authority {
    /// A stable name for a caller. Anonymous callers share one.
    pub(super) fn caller_name(&self, principal: &Value) -> SmolStr {
        match self.identity(principal) {
            Some(identity) => identity.canonical().into(),
            None if principal.is_null() => SmolStr::new_static("anonymous"),
            None => format_smolstr!("principal-{}", digest(principal)),
        }
    }

    /// `None` for a request without an id.
    pub(super) fn fingerprint(&self, invoker: &Invoker, action_id: &str, arguments: &Value) -> Option<Fingerprint> {
        let key = invoker.request_id.as_deref()?.into();
        // The system has no principal either, but no client may replay its answers or take its ids.
        let scope =
            if invoker.is_system { SmolStr::new_static("system") } else { self.caller_name(&invoker.principal) };
        let key = EntryKey { table: Table::Receipts, scope, key };
        let arguments = if arguments.is_null() { Value::Record(Default::default()) } else { arguments.clone() };
        Some(Fingerprint { key, hash: digest(&vec![action_id.into(), arguments].into()) })
    }

    /// The answer to a request whose id was used before.
    pub(super) fn replay(
        &mut self,
        request: &Fingerprint,
        detail: Detail,
    ) -> Option<(InvokeResult<Value>, Option<Lists>)> {
        let Some(Fact::Receipt(receipt, exact)) = self.ledger.get(&request.key).cloned() else { return None };
        if receipt.request_hash != request.hash {
            let message = "This request id was used before, for another action or other arguments.";
            let refusal = vec![Diagnostic::error("REQUEST_ID_REUSED", message)];
            return Some((InvokeResult::new(false, refusal, Vec::new(), self.pipeline.revision), None));
        }
        let wants_rows = detail == Detail::Rows;
        let exact = exact.filter(|exact| exact.1.is_some() == wants_rows);
        let (mut result, lists) = exact.map(Arc::unwrap_or_clone).unwrap_or_else(|| {
            // The receipt may be older than the application, and name a state that has since been hidden: from
            // everyone, or from this caller.
            let program = Arc::clone(&self.program);
            let is_observable = |id: &Id| detail != Detail::Nothing && program.ir().observable_state_ids.contains(id);
            let is_stale =
                |id: &Id| wants_rows && program.state_position(id.as_str()).is_some_and(|at| program.is_list(at));
            let (stale, whole): (Vec<_>, _) =
                receipt.changed_state_ids.iter().copied().filter(is_observable).partition(is_stale);
            let changes = whole.into_iter().filter_map(|id| Some((id, self.state(id.as_str())?))).collect();
            let result = InvokeResult::new(receipt.ok, receipt.diagnostics.clone(), changes, receipt.revision);
            (result, wants_rows.then(|| Lists::new([], stale)))
        });
        result.replayed = true;
        Some((result, lists))
    }

    pub(super) fn stage_receipt(&mut self, request: &Fingerprint, result: &InvokeResult<Value>, lists: Option<&Lists>) {
        let whole = result.changes.0.iter().map(|(id, _)| *id);
        let receipt = Receipt {
            request_hash: request.hash.clone(),
            ok: result.ok,
            diagnostics: result.diagnostics.iter().cloned().map(public_diagnostic).collect(),
            revision: result.revision,
            changed_state_ids: whole.chain(lists.into_iter().flat_map(Lists::state_ids)).collect(),
        };
        let fact = Fact::Receipt(Arc::new(receipt), Some(Arc::new((result.clone(), lists.cloned()))));
        self.stage_within(self.settings.receipts_per_caller, &request.key, fact);
        let is_over = self.ledger.receipts().len() > MAX_RECEIPTS;
        let oldest = self.ledger.receipts().next().filter(|_| is_over).cloned();
        if let Some(oldest) = oldest {
            self.stage_fact(oldest, None);
        }
    }
}

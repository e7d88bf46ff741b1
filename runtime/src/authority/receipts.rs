//! The answers that are kept so that a request can be repeated safely.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use axiom_schema::Diagnostic;
use axiom_schema::protocol::InvokeResult;
use smol_str::{SmolStr, format_smolstr};
use xxhash_rust::xxh3::xxh3_128;

use super::call::Invoker;
use super::ledger::Group;
use super::{Authority, Lists, public_diagnostic};
use crate::Value;
use crate::adapter::{EntryKey, Fact, Receipt, Report, ReportKind, Table};
use crate::engine::Detail;

/// How long the receipt of a commit lasts, unless `Settings::max_receipt_bytes` is reached first.
const RECEIPT_LIFE_MS: u64 = 24 * 3_600_000;
/// More than one, so that the receipts of a busy day go on a quiet one.
const EXPIRED_PER_RECEIPT: usize = 4;
/// For all callers together.
const MAX_REFUSAL_BYTES: usize = 32 << 20;
const MAX_EXACT_BYTES: u64 = 16 << 20;
/// About what an answer takes apart from its values, and what a unit of their weight does.
const ANSWER_BYTES: u64 = 512;
const BYTES_PER_WEIGHT: u64 = 32;
/// At the limit every request evicts a receipt, so that is reported no more often than this.
const EVICTION_REPORT_MS: f64 = 60_000.0;

/// An answer with its values, which a receipt lacks.
#[derive(Debug)]
pub(crate) struct ExactAnswer(Box<(InvokeResult<Value>, Option<Lists>)>);

/// What this instance knows of receipts, beyond the ledger.
#[derive(Default)]
pub(super) struct Receipts {
    /// The newest answers, each with its size. A replay of any other gives the states' current
    /// values.
    exact: VecDeque<(Arc<ExactAnswer>, u64)>,
    exact_bytes: u64,
    eviction_reported_ms: Option<f64>,
}

impl Receipts {
    fn remember(
        &mut self,
        result: &InvokeResult<Value>,
        lists: Option<&Lists>,
        weight: u64,
    ) -> Weak<ExactAnswer> {
        let bytes =
            ANSWER_BYTES * (1 + result.diagnostics.len() as u64) + BYTES_PER_WEIGHT * weight;
        if bytes > MAX_EXACT_BYTES {
            return Weak::new();
        }
        self.exact_bytes += bytes;
        while self.exact_bytes > MAX_EXACT_BYTES
            && let Some((_, freed)) = self.exact.pop_front()
        {
            self.exact_bytes -= freed;
        }
        let answer = Arc::new(ExactAnswer(Box::new((result.clone(), lists.cloned()))));
        let handle = Arc::downgrade(&answer);
        self.exact.push_back((answer, bytes));
        handle
    }
}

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
    pub(super) fn fingerprint(
        &self,
        invoker: &Invoker,
        action_id: &str,
        arguments: &Value,
    ) -> Option<Fingerprint> {
        let key = invoker.request_id.as_deref()?.into();
        // The system has no principal either, but no client may replay its answers or take its ids.
        let scope = if invoker.is_system {
            SmolStr::new_static("system")
        } else {
            self.caller_name(&invoker.principal)
        };
        let key = EntryKey { table: Table::Receipts, scope, key };
        let arguments =
            if arguments.is_null() { Value::Record(Default::default()) } else { arguments.clone() };
        Some(Fingerprint { key, hash: digest(&vec![action_id.into(), arguments].into()) })
    }

    /// The answer to a request whose id was used before.
    pub(super) fn replay(
        &mut self,
        request: &Fingerprint,
        detail: Detail,
    ) -> Option<(InvokeResult<Value>, Option<Lists>)> {
        let Some(Fact::Receipt(receipt, exact)) = self.ledger.get(&request.key).cloned() else {
            return None;
        };
        if receipt.request_hash != request.hash {
            let message = "This request id was used before, for another action or other arguments.";
            let refusal = vec![Diagnostic::error("REQUEST_ID_REUSED", message)];
            return Some((
                InvokeResult::new(false, refusal, Vec::new(), self.pipeline.revision),
                None,
            ));
        }
        let exact = exact.upgrade().filter(|exact| exact.0.1.is_some() == (detail == Detail::Rows));
        let (mut result, lists) = match exact {
            Some(exact) => (*exact.0).clone(),
            None => self.answer_from(&receipt, detail),
        };
        result.replayed = true;
        Some((result, lists))
    }

    /// The receipt's answer, with the current values of the states that it names.
    fn answer_from(
        &mut self,
        receipt: &Receipt,
        detail: Detail,
    ) -> (InvokeResult<Value>, Option<Lists>) {
        let (program, wants_rows) = (Arc::clone(&self.program), detail == Detail::Rows);
        let mut result = InvokeResult::new(
            receipt.ok,
            receipt.diagnostics.clone(),
            Vec::new(),
            receipt.revision,
        );
        let mut stale = Vec::new();
        for &id in &receipt.changed_state_ids {
            // The receipt may be older than the application, and name a state that has since been
            // hidden: from everyone, or from this caller.
            if detail == Detail::Nothing || !program.ir().observable_state_ids.contains(&id) {
                continue;
            }
            if wants_rows
                && program.state_position(id.as_str()).is_some_and(|at| program.is_list(at))
            {
                stale.push(id);
                continue;
            }
            match self.state(id.as_str()) {
                Some(value) => result.changes.0.push((id, value)),
                None => result.failed.push(id),
            }
        }
        (result, wants_rows.then(|| Lists::new([], stale)))
    }

    /// `weight` is that of the values in the answer.
    pub(super) fn stage_receipt(
        &mut self,
        request: &Fingerprint,
        result: &InvokeResult<Value>,
        lists: Option<&Lists>,
        weight: u64,
    ) {
        let now_ms = self.counters.clock.unix_ms();
        let whole = result.changes.0.iter().map(|(id, _)| *id).chain(result.failed.iter().copied());
        let receipt = Receipt {
            at_unix_ms: Some(now_ms),
            request_hash: request.hash.clone(),
            ok: result.ok,
            diagnostics: result.diagnostics.iter().cloned().map(public_diagnostic).collect(),
            revision: result.revision,
            changed_state_ids: whole.chain(lists.into_iter().flat_map(Lists::state_ids)).collect(),
        };
        let fact = Fact::Receipt(Arc::new(receipt), self.receipts.remember(result, lists, weight));
        if result.ok {
            self.stage_expiries(now_ms);
            self.stage_fact(request.key.clone(), Some(fact));
            if self.stage_evictions(Group::Receipts, self.settings.max_receipt_bytes) {
                self.report_eviction();
            }
        } else {
            // A refused request did nothing, so it is safe to forget.
            self.stage_within(self.settings.refusals_per_caller, &request.key, fact);
            self.stage_evictions(Group::Refusals, MAX_REFUSAL_BYTES);
        }
    }

    fn stage_expiries(&mut self, now_ms: u64) {
        for _ in 0..EXPIRED_PER_RECEIPT {
            let Some(oldest) = self.ledger.oldest(Group::Receipts) else { return };
            let Some(Fact::Receipt(receipt, _)) = self.ledger.get(&oldest) else { return };
            if receipt
                .at_unix_ms
                .is_none_or(|at_ms| now_ms.saturating_sub(at_ms) <= RECEIPT_LIFE_MS)
            {
                return;
            }
            self.stage_fact(oldest, None);
        }
    }

    /// Removes the oldest of a group until the rest fit, and says whether any had to go.
    fn stage_evictions(&mut self, group: Group, max_bytes: usize) -> bool {
        let is_over = self.ledger.bytes(group) > max_bytes;
        while self.ledger.bytes(group) > max_bytes
            && let Some(oldest) = self.ledger.oldest(group)
        {
            self.stage_fact(oldest, None);
        }
        is_over
    }

    fn report_eviction(&mut self) {
        let now_ms = self.counters.clock.elapsed_ms();
        if self
            .receipts
            .eviction_reported_ms
            .is_some_and(|at_ms| now_ms - at_ms < EVICTION_REPORT_MS)
        {
            return;
        }
        self.receipts.eviction_reported_ms = Some(now_ms);
        let message = format!(
            "Receipts have reached `maxReceiptBytes` ({}), so the oldest go before their 24 hours are over.",
            self.settings.max_receipt_bytes
        );
        let diagnostics = vec![Diagnostic::error("LIMIT_EXCEEDED", message)];
        self.report(|| Report {
            kind: ReportKind::ReceiptsEvicted,
            diagnostics,
            ..Report::default()
        });
    }
}

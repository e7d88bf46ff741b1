//! The answers that are kept so that a request can be repeated safely.
//!
//! A *receipt* is stored, and holds no value of the application but the action's `result`. The
//! instance that gave an answer also keeps the whole of it in memory, for as long as there is room.

use std::collections::VecDeque;
use std::sync::Arc;

use axiom_engine::{Caller, Detail};
use axiom_schema::Diagnostic;
use axiom_schema::graph::Type;
use axiom_schema::protocol::InvokeResult;
use smol_str::SmolStr;

use super::callers::{caller_name, digest};
use super::core::{BYTES_PER_WEIGHT, Core, Group};
use super::lists::Lists;
use super::public::public_diagnostic;
use crate::adapter::{EntryKey, Fact, Receipt, Report, ReportKind, Table};
use crate::{Program, Value};

/// How long the receipt of a commit lasts, unless `Settings::max_receipt_bytes` is reached first.
const RECEIPT_LIFE_MS: u64 = 24 * 3_600_000;
/// How many expired receipts each new one removes. It is more than one, so that a quiet day clears
/// away those of a busy day.
const EXPIRED_PER_RECEIPT: usize = 4;
/// The room for the receipts of failed requests, for all callers together.
const MAX_FAILED_RECEIPT_BYTES: usize = 32 << 20;
/// The room for the answers that are kept whole.
const MAX_EXACT_BYTES: u64 = 16 << 20;
/// About what an answer takes apart from its values.
const ANSWER_BYTES: u64 = 512;
/// At the limit every request evicts a receipt, so that is reported no more often than this.
const EVICTION_REPORT_MS: f64 = 60_000.0;

/// The answer to an invocation.
#[derive(Clone)]
pub(super) struct Answer {
    pub result: InvokeResult<Value>,
    /// For a caller who follows collections row by row.
    pub lists: Option<Lists>,
}

/// What tells one request from another.
pub(super) struct Fingerprint {
    /// Made of the caller and the request id.
    key: EntryKey,
    /// The digest of the action and the arguments.
    hash: SmolStr,
    principal: Value,
}

impl Fingerprint {
    pub(super) fn new(
        program: &Program,
        caller: &Caller,
        request_id: &str,
        action_id: &str,
        arguments: &Value,
    ) -> Self {
        // The system has no principal either, but no client may replay its answers or take its ids.
        let scope = if caller.is_system {
            SmolStr::new_static("system")
        } else {
            caller_name(program, &caller.principal)
        };
        let key = EntryKey { table: Table::Receipts, scope, key: request_id.into() };
        let arguments =
            if arguments.is_null() { Value::Record(Default::default()) } else { arguments.clone() };
        let hash = digest(&vec![action_id.into(), arguments].into());
        Self { key, hash, principal: caller.principal.clone() }
    }
}

#[derive(Default)]
pub(super) struct Receipts {
    /// The newest answers, each with its size. They are numbered in the order they were given.
    exact: VecDeque<(Answer, u64)>,
    first_exact_number: u64,
    exact_bytes: u64,
    eviction_reported_ms: Option<f64>,
}

impl Receipts {
    /// The answer to a request whose id was used before.
    pub(super) fn replay(
        &self,
        core: &mut Core,
        request: &Fingerprint,
        detail: Detail,
    ) -> Option<Answer> {
        let Some(Fact::Receipt(receipt, number)) = core.ledger.get(&request.key).cloned() else {
            return None;
        };
        if receipt.request_hash != request.hash {
            let message = "This request id was used before, for another action or other arguments.";
            let why = vec![Diagnostic::error("REQUEST_ID_REUSED", message)];
            let result = InvokeResult::new(false, why, Vec::new(), core.commits.revision());
            return Some(Answer { result, lists: None });
        }
        let mut answer = match number.and_then(|number| self.recall(number)) {
            Some(exact) if exact.lists.is_some() == (detail == Detail::Rows) => exact.clone(),
            _ => answer_from(core, &receipt, detail),
        };
        answer.result.replayed = true;
        // A value may hold rows, which a caller whose claims have changed may no longer see.
        answer.result.value.take_if(|_| receipt.claims_hash != Some(digest(&request.principal)));
        Some(answer)
    }

    /// `weight` is that of the values in the answer.
    pub(super) fn stage(
        &mut self,
        core: &mut Core,
        request: &Fingerprint,
        answer: &Answer,
        weight: u64,
    ) {
        let (now_ms, Answer { result, lists }) = (core.clock().unix_ms(), answer);
        let whole = result.changes.0.iter().map(|(id, _)| *id).chain(result.failed.iter().copied());
        let receipt = Receipt {
            at_unix_ms: Some(now_ms),
            request_hash: request.hash.clone(),
            ok: result.ok,
            diagnostics: result.diagnostics.iter().cloned().map(public_diagnostic).collect(),
            value: result.value.clone(),
            claims_hash: result.value.as_ref().map(|_| digest(&request.principal)),
            revision: result.revision,
            changed_state_ids: whole.chain(lists.iter().flat_map(Lists::state_ids)).collect(),
        };
        let fact = Fact::Receipt(Arc::new(receipt), self.remember(answer, weight));
        if result.ok {
            stage_expiries(core, now_ms);
            core.stage_fact(request.key.clone(), Some(fact));
            if stage_evictions(core, Group::Receipts, core.settings.max_receipt_bytes) {
                self.report_eviction(core);
            }
        } else {
            // A failed request did nothing, so it is safe to forget.
            core.stage_within(core.settings.refusals_per_caller, &request.key, fact);
            stage_evictions(core, Group::FailedReceipts, MAX_FAILED_RECEIPT_BYTES);
        }
    }

    /// Keeps the whole answer and returns its number, unless it could never fit.
    fn remember(&mut self, answer: &Answer, weight: u64) -> Option<u64> {
        let diagnostics = answer.result.diagnostics.len() as u64;
        let bytes = ANSWER_BYTES * (1 + diagnostics) + BYTES_PER_WEIGHT * weight;
        if bytes > MAX_EXACT_BYTES {
            return None;
        }
        self.exact_bytes += bytes;
        while self.exact_bytes > MAX_EXACT_BYTES
            && let Some((_, freed)) = self.exact.pop_front()
        {
            self.exact_bytes -= freed;
            self.first_exact_number += 1;
        }
        let number = self.first_exact_number + self.exact.len() as u64;
        self.exact.push_back((answer.clone(), bytes));
        Some(number)
    }

    fn recall(&self, number: u64) -> Option<&Answer> {
        let position = number.checked_sub(self.first_exact_number)?;
        self.exact.get(position as usize).map(|(answer, _)| answer)
    }

    fn report_eviction(&mut self, core: &Core) {
        let now_ms = core.clock().elapsed_ms();
        if self.eviction_reported_ms.is_some_and(|at_ms| now_ms - at_ms < EVICTION_REPORT_MS) {
            return;
        }
        self.eviction_reported_ms = Some(now_ms);
        let message = format!(
            "Receipts have reached `maxReceiptBytes` ({}), so the oldest go before their 24 hours \
             are over.",
            core.settings.max_receipt_bytes
        );
        core.report(|| Report {
            kind: ReportKind::ReceiptsEvicted,
            diagnostics: vec![Diagnostic::error("LIMIT_EXCEEDED", message)],
            ..Report::default()
        });
    }
}

/// The receipt's answer, with the current values of the states that it names.
fn answer_from(core: &mut Core, receipt: &Receipt, detail: Detail) -> Answer {
    let wants_rows = detail == Detail::Rows;
    let diagnostics = receipt.diagnostics.clone();
    let mut result = InvokeResult::new(receipt.ok, diagnostics, Vec::new(), receipt.revision);
    result.value = receipt.value.clone();
    let mut stale = Vec::new();
    for &id in &receipt.changed_state_ids {
        // The receipt may be older than the application, and name a state that has since been
        // hidden: from everyone, or from this caller.
        if detail == Detail::Nothing || !core.program.is_observable(id) {
            continue;
        }
        let declared = core.program.state(id).map(|state| state.value_type.bare());
        if wants_rows && matches!(declared, Some(Type::Collection { .. })) {
            stale.push(id);
            continue;
        }
        match core.value_of(id.as_str()) {
            Some(value) => result.changes.0.push((id, value)),
            None => result.failed.push(id),
        }
    }
    Answer { result, lists: wants_rows.then(|| Lists::new([], stale)) }
}

fn stage_expiries(core: &mut Core, now_ms: u64) {
    for _ in 0..EXPIRED_PER_RECEIPT {
        let Some(oldest) = core.ledger.oldest(Group::Receipts) else { return };
        let Some(Fact::Receipt(receipt, _)) = core.ledger.get(&oldest) else { return };
        if receipt.at_unix_ms.is_none_or(|at_ms| now_ms.saturating_sub(at_ms) <= RECEIPT_LIFE_MS) {
            return;
        }
        core.stage_fact(oldest, None);
    }
}

/// Removes the oldest of a group until the rest fit, and says whether any had to go.
fn stage_evictions(core: &mut Core, group: Group, max_bytes: usize) -> bool {
    let is_over = core.ledger.bytes(group) > max_bytes;
    while core.ledger.bytes(group) > max_bytes
        && let Some(oldest) = core.ledger.oldest(group)
    {
        core.stage_fact(oldest, None);
    }
    is_over
}

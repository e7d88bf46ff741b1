//! Comparing answers with expectations. No expectation is ever skipped: one that cannot be compared
//! does not hold.

use axiom_runtime::Value;
use axiom_runtime::adapter::BlobInfo;
use axiom_runtime::authority::SubscriptionRecord;
use axiom_runtime::testbed::BlobAnswer;
use axiom_schema::protocol::{QueryResult, Response};
use axiom_schema::{Diagnostic, reserved};
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::json;

use super::difference::{ExpectationError, Keys, compare};
use super::file::{
    ExpectedAccess, ExpectedBlob, ExpectedQueryResult, ExpectedResponse, ExpectedSubscription,
};
use super::update::Correction;

/// How many diagnostics are quoted to explain an expectation that does not hold.
const EXPLANATIONS: usize = 3;

pub(super) fn response(
    expected: &ExpectedResponse,
    response: &Response<Value>,
) -> Vec<ExpectationError> {
    let (ok, diagnostics, result) = match response {
        Response::Result(result) => (result.ok, &result.diagnostics, Some(result)),
        Response::Event(result) => (result.ok, &result.diagnostics, None),
        other => {
            let message = format!("the answer is not a result: {}", json!(other));
            return vec![ExpectationError::plain("", message)];
        }
    };
    let modes = diagnostics
        .iter()
        .filter_map(|it| it.details.as_ref()?.get("failureMode")?.as_str())
        .collect();
    let changed = result.map(|result| sorted(result.changes.0.iter().map(|(id, _)| id.as_str())));
    let failed = result.map(|result| sorted(result.failed.iter().map(|id| id.as_str())));
    let errors = [
        equal("ok", expected.ok, ok),
        among("diagnosticCodes", expected.diagnostic_codes.as_deref(), codes(diagnostics)),
        among("failureModes", expected.failure_modes.as_deref(), modes),
        same_states("changedStates", expected.changed_states.as_deref(), changed),
        same_states("failedStates", expected.failed_states.as_deref(), failed),
        equal("replayed", expected.replayed, result.is_some_and(|result| result.replayed)),
        exactly("value", expected.value.as_ref(), result.and_then(|result| result.value.as_ref())),
    ];
    explained(errors, diagnostics)
}

pub(super) fn query(
    expected: ExpectedQueryResult,
    result: QueryResult<Value>,
) -> Vec<ExpectationError> {
    let QueryResult { ok, diagnostics, page, aggregate, .. } = result;
    let has_more = page.as_ref().map(|page| page.has_more);
    let has_next_cursor = page.as_ref().is_some_and(|page| page.next_cursor.is_some());
    let items = page.map(|page| list(page.items));
    let groups = aggregate.map(|aggregate| Value::from(&json!(aggregate.rows)));
    let errors = [
        equal("ok", expected.ok, ok),
        among("diagnosticCodes", expected.diagnostic_codes.as_deref(), codes(&diagnostics)),
        exactly("items", expected.items.map(list).as_ref(), items.as_ref()),
        exactly("aggregateRows", expected.aggregate_rows.map(list).as_ref(), groups.as_ref()),
        equal("hasMore", expected.has_more.map(Some), has_more),
        equal("hasNextCursor", expected.has_next_cursor, has_next_cursor),
    ];
    explained(errors, &diagnostics)
}

pub(super) fn list(items: Vec<Value>) -> Value {
    Value::List(items.into_iter().collect())
}

/// `actual` is `None` if the answer has no such part.
fn exactly(
    key: &str,
    expected: Option<&Value>,
    actual: Option<&Value>,
) -> Option<ExpectationError> {
    let (pointer, expected) = (format!("/expect/{key}"), expected?);
    match actual {
        Some(actual) => compare(&pointer, &format!("`{key}`"), expected, actual, Keys::All),
        None => {
            let error = ExpectationError::plain(&pointer, format!("the answer has no `{key}`"));
            Some(error.mended_by(Correction::removal(&pointer)))
        }
    }
}

pub(super) fn access(
    expected: &ExpectedAccess,
    key: Option<&str>,
    answer: &BlobAnswer,
) -> Vec<ExpectationError> {
    let diagnostics = answer.diagnostic.as_slice();
    let actual_key =
        answer.blob_ref.as_ref().and_then(|record| record.get(reserved::BLOB_KEY)?.as_text());
    let errors = [
        equal("ok", expected.ok, answer.ok),
        among("diagnosticCodes", expected.diagnostic_codes.as_deref(), codes(diagnostics)),
        (key.is_some() && key != actual_key)
            .then(|| ExpectationError::new("/expectKey", "the key differs", key, actual_key)),
    ];
    explained(errors, diagnostics)
}

pub(super) fn blob(expected: &ExpectedBlob, held: Option<&BlobInfo>) -> Vec<ExpectationError> {
    let present = equal("present", Some(expected.present), held.is_some());
    let lifecycle =
        equal("lifecycle", expected.lifecycle.map(Some), held.map(|held| held.lifecycle));
    present.into_iter().chain(lifecycle).collect()
}

pub(super) fn subscription(
    expected: &ExpectedSubscription,
    record: &SubscriptionRecord,
) -> Vec<ExpectationError> {
    let (expected, actual) = (Value::from(&json!(expected)), Value::from(&json!(record)));
    let given = expected
        .as_record()
        .into_iter()
        .flat_map(|record| record.iter())
        .filter(|(_, it)| !it.is_null());
    let error = |key: &str, expected| {
        let actual = actual.get(key).cloned().unwrap_or_default();
        compare(&format!("/expect/{key}"), &format!("`{key}`"), expected, &actual, Keys::Expected)
    };
    let mut errors: Vec<_> = given.filter_map(|(key, expected)| error(key, expected)).collect();
    if let (Some(error), Some(cause)) = (errors.last_mut(), &record.last_failure) {
        error.message += &format!("\nlast failure: {}", json!(cause));
    }
    errors
}

pub(super) fn equal<T: PartialEq + Serialize>(
    key: &str,
    expected: Option<T>,
    actual: T,
) -> Option<ExpectationError> {
    expected.filter(|expected| *expected != actual).map(|expected| differs(key, expected, actual))
}

/// `actual` is sorted, and absent from an answer that tells of no states.
fn same_states(
    key: &str,
    expected: Option<&[String]>,
    actual: Option<Vec<&str>>,
) -> Option<ExpectationError> {
    equal(key, expected.map(|ids| Some(sorted(ids.iter().map(String::as_str)))), actual)
}

/// Demands that each expected word is among the actual ones. An empty list demands that there are
/// none.
pub(super) fn among(
    key: &str,
    expected: Option<&[String]>,
    actual: Vec<&str>,
) -> Option<ExpectationError> {
    let expected = expected?;
    let holds = expected.is_empty() == actual.is_empty()
        && expected.iter().all(|word| actual.contains(&word.as_str()));
    let distinct: IndexSet<_> = actual.iter().collect();
    let correction = Correction::to(&format!("/expect/{key}"), distinct);
    (!holds).then(|| differs(key, expected, &actual).mended_by(correction))
}

fn differs(key: &str, expected: impl Serialize, actual: impl Serialize) -> ExpectationError {
    ExpectationError::new(format!("/expect/{key}"), &format!("`{key}` differs"), expected, actual)
}

fn codes(diagnostics: &[Diagnostic]) -> Vec<&str> {
    diagnostics.iter().map(|diagnostic| &*diagnostic.code).collect()
}

fn sorted<'a>(words: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut words: Vec<_> = words.collect();
    words.sort_unstable();
    words
}

/// Collects the errors, and ends the last one with what the authority said.
pub(super) fn explained(
    errors: impl IntoIterator<Item = Option<ExpectationError>>,
    diagnostics: &[Diagnostic],
) -> Vec<ExpectationError> {
    let mut errors: Vec<_> = errors.into_iter().flatten().collect();
    if let Some(last) = errors.last_mut() {
        for Diagnostic { code, message, .. } in diagnostics.iter().take(EXPLANATIONS) {
            last.message += &format!("\n{code}: {message}");
        }
    }
    errors
}

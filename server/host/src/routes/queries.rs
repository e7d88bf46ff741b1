//! Queries, which are what a server is asked most often.

use axiom_runtime::Value;
use axiom_runtime::authority::public_response;
use axiom_schema::protocol::{QueryRequest, Response};

use super::answer::HttpError;
use super::capacity::{BodyPermit, Capacity};
use crate::driver::RunOn;

/// The rows are read on this thread, so queries use every core and leave the authority to actions.
pub(super) async fn run(
    capacity: &Capacity,
    body_permit: BodyPermit,
    request: QueryRequest<Value>,
) -> Result<Response<Value>, HttpError> {
    let start = capacity
        .ask_at(RunOn::ReaderIfIdle, body_permit, |authority, reply| {
            authority.begin_query(request, reply)
        })
        .await?;
    let result = match start {
        Ok(mut run) => match run.advance() {
            Some(result) => result,
            None => capacity.ask((), |authority, reply| authority.finish_query(run, reply)).await?,
        },
        Err(refusal) => refusal,
    };
    Ok(public_response(Response::Query(result)))
}

/// Only the envelope goes through serde. `None` if the answer is no page of at most `max_bytes`.
pub(super) fn json_of_page(response: &mut Response<Value>, max_bytes: usize) -> Option<Vec<u8>> {
    /// No text before the items can hold this, since the quotes in a text are escaped.
    const START_OF_ITEMS: &[u8] = br#""items":["#;
    let items = items_of(response)?;
    let weight: u64 = items.iter().map(Value::weight).sum();
    if weight > max_bytes as u64 / 8 {
        return None;
    }
    let items = std::mem::take(items);
    let envelope = serde_json::to_vec(response).expect("an answer has only text keys");
    let start = envelope.windows(START_OF_ITEMS.len()).position(|it| it == START_OF_ITEMS);
    let (before, after) =
        envelope.split_at(start.expect("a page has items") + START_OF_ITEMS.len());

    let mut json = Vec::with_capacity(envelope.len() + 16 * weight as usize);
    json.extend_from_slice(before);
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            json.push(b',');
        }
        item.append_json(&mut json);
    }
    json.extend_from_slice(after);
    *items_of(response)? = items;
    (json.len() <= max_bytes).then_some(json)
}

fn items_of(response: &mut Response<Value>) -> Option<&mut Vec<Value>> {
    let Response::Query(result) = response else { return None };
    Some(&mut result.page.as_mut()?.items)
}

#[cfg(test)]
mod tests {
    use axiom_schema::protocol::{QueryPage, QueryResult};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_page_is_written_as_any_answer_is_unless_it_is_large() {
        for count in 0..3 {
            let items = vec![Value::from(&json!({"items": ["a \"b\""], "n": 1})); count];
            let page = QueryPage { items, next_cursor: Some("next".into()), has_more: true };
            let mut response = Response::Query(QueryResult::of_page(page, 7));
            let expected = serde_json::to_vec(&response).unwrap();
            assert_eq!(json_of_page(&mut response, expected.len() - 1), None);
            assert_eq!(json_of_page(&mut response, expected.len()), Some(expected));
        }
    }
}

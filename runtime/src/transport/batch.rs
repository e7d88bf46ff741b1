//! `batchPolicy`: which calls go into one request, and what its reply says of each. It does no I/O.

use axiom_schema::transport::BatchPolicy;
use schemars::JsonSchema;
use serde::Serialize;
use smol_str::ToSmolStr;

use crate::adapter::{AdapterError, Batch, BatchItem};
use crate::{Record, Value};

/// How many batches one authority may have under way.
pub(crate) const MAX_REQUESTS: usize = 256;
const MAX_CODE_BYTES: usize = 64;

/// What has been sent since the authority started.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct BatchStatus {
    pub requests: u64,
    /// In all of them together.
    pub items: u64,
    /// Replies that were refused whole.
    pub malformed: u64,
}

pub(crate) struct Batcher {
    pub policy: BatchPolicy,
    pub status: BatchStatus,
}

/// The requests, each with the owners of its items, and the calls that fit in no request.
pub(crate) struct Packed<T> {
    pub requests: Vec<(Batch, Vec<T>)>,
    pub oversized: Vec<(T, AdapterError)>,
}

/// Fills each request before it starts the next. `maxBytes` holds for the whole body.
pub(crate) fn pack<T>(
    policy: &BatchPolicy,
    calls: impl IntoIterator<Item = (T, Record)>,
) -> Packed<T> {
    const FRAME: usize = r#"{"itemId":"","input":},"#.len();
    let (max_items, max_bytes) = (policy.max_items() as usize, policy.max_bytes() as usize);
    let (mut packed, mut room) = (Packed { requests: Vec::new(), oversized: Vec::new() }, 0);
    // The body has two brackets, and one comma fewer than the items are counted with.
    let whole_room = max_bytes - 1;
    for (owner, input) in calls {
        let input_bytes = serde_json::to_vec(&input).map_or(max_bytes, |json| json.len());
        let bytes_at = |position: usize| FRAME + position.ilog10() as usize + 1 + input_bytes;
        if bytes_at(1) > whole_room {
            let why = format!("The arguments do not fit in the {max_bytes} bytes of a batch.");
            packed
                .oversized
                .push((owner, AdapterError::new("BATCH_ITEM_TOO_LARGE", why).retryable(false)));
            continue;
        }
        let held = packed.requests.last().map_or(max_items, |(batch, _)| batch.items.len());
        if held == max_items || bytes_at(held + 1) > room {
            packed
                .requests
                .push((Batch { path: policy.batch_path.clone(), items: Vec::new() }, Vec::new()));
            room = whole_room;
        }
        let (batch, owners) = packed.requests.last_mut().expect("a request has been started");
        let position = batch.items.len() + 1;
        room -= bytes_at(position);
        batch.items.push(BatchItem { item_id: position.to_smolstr(), input });
        owners.push(owner);
    }
    packed
}

/// The outcome of each of `count` items, in the request's order, or why the reply is refused whole.
/// `fit_error` says how a value is not of the operation's type. No message quotes the reply.
pub(crate) fn unpack(
    reply: &Value,
    count: usize,
    fit_error: impl Fn(&Value) -> Option<String>,
) -> Result<Vec<Result<Value, AdapterError>>, AdapterError> {
    let malformed = |why: String| {
        AdapterError::new(
            "INTEGRATION_RESULT_INVALID",
            format!("The reply to a batch is malformed: {why}."),
        )
        .retryable(false)
    };
    let list = reply
        .as_list()
        .ok_or_else(|| malformed(format!("it is {}, not a list", reply.description())))?;
    let mut outcomes = vec![None; count];
    for (index, item) in list.iter().enumerate() {
        let refuse = |why: &str| malformed(format!("`reply/{index}` {why}"));
        let id = item.field("itemId").as_text();
        let position = (1..=count).position(|number| Some(&*number.to_smolstr()) == id);
        let slot =
            &mut outcomes[position.ok_or_else(|| refuse("has no `itemId` that was sent"))?];
        if slot.replace(outcome(item, &fit_error).map_err(|why| refuse(&why))?).is_some() {
            return Err(refuse("repeats an `itemId`"));
        }
    }
    let answered = |(outcome, id): (Option<_>, usize)| {
        outcome.ok_or_else(|| malformed(format!("item {id} is missing")))
    };
    outcomes.into_iter().zip(1..).map(answered).collect()
}

/// A null counts as absent beside the other member, since many encoders write both. Other keys are
/// passed over.
fn outcome(
    item: &Value,
    fit_error: impl Fn(&Value) -> Option<String>,
) -> Result<Result<Value, AdapterError>, String> {
    match (item.get("value"), item.field("failure")) {
        (None, Value::Null) => Err("has neither a `value` nor a `failure`".into()),
        (Some(value), Value::Null) => fit_error(value).map_or_else(
            || Ok(Ok(value.clone())),
            |why| Err(format!("does not fit its type: {why}")),
        ),
        (None | Some(Value::Null), error) => item_error(error)
            .map(Err)
            .ok_or_else(|| "has a `failure` that is not {code, message?, retryable?}".into()),
        _ => Err("has both a `value` and a `failure`".into()),
    }
}

/// The prefix keeps a service from passing its code off as ours. Its message is dropped, as every
/// body is.
fn item_error(error: &Value) -> Option<AdapterError> {
    let is_word = |code: &&str| {
        code.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
    };
    let code =
        error.field("code").as_text().filter(|code| (1..=MAX_CODE_BYTES).contains(&code.len()));
    let code = code.filter(is_word)?;
    let is_retryable = error.field("retryable");
    let fits = matches!(error.field("message"), Value::Null | Value::Text(_))
        && matches!(is_retryable, Value::Null | Value::Bool(_));
    let message = format!("The service refused this item of a batch with `{code}`.");
    fits.then(|| {
        AdapterError::new(format!("ITEM_{code}"), message).retryable(is_retryable.is_truthy())
    })
}

//! An error as a model is told it: what went wrong, and what to do next.

use std::path::Path;

use axiom_session::files::{found_below, is_graph};
use axiom_session::{CallError, CallErrorKind};
use serde_json::json;

pub(super) const BLOCKED: &str = "Nothing was committed. Mend the findings in `blocking`, and \
    send all the operations again. `reference` explains each code. If the graph was broken \
    before, use gate `no-new-errors`.";

/// Points a complaint about parameters to the page of the method that takes them.
pub(super) fn about(error: CallError, method: &str) -> CallError {
    if error.kind != CallErrorKind::InvalidParams {
        return error;
    }
    let topic = if error.data.contains_key("index") {
        "the operation's name as topic".to_owned()
    } else {
        format!("topic `{method}`")
    };
    error.with(
        "next",
        format!("Correct that and call again. `reference` with {topic} gives the parameters."),
    )
}

/// The error as JSON text, with advice under `next`. An error may bring its own advice.
pub(super) fn explained(mut error: CallError, tool: &str) -> String {
    let code = match error.kind {
        CallErrorKind::Refused(code) => code,
        CallErrorKind::UnknownMethod => "UNKNOWN_METHOD",
        CallErrorKind::InvalidParams => "INVALID_PARAMS",
        CallErrorKind::Internal => "INTERNAL_ERROR",
    };
    let next = error.data.shift_remove("next").unwrap_or_else(|| next(code, tool).into());
    let mut answer = json!({"code": code, "message": error.message, "next": next});
    if matches!(code, "NO_GRAPH_OPEN" | "GRAPH_UNREADABLE") {
        let graphs = found_below(Path::new("."), is_graph);
        answer["graphFiles"] =
            graphs.take(20).map(|path| path.to_string_lossy().into_owned()).collect();
    }
    for (key, value) in *error.data {
        answer[key] = value;
    }
    answer.to_string()
}

fn next(code: &str, tool: &str) -> String {
    let advice = match code {
        "INVALID_PARAMS" => {
            return format!("Correct the arguments to fit the schema of `{tool}`, and call again.");
        }
        "UNKNOWN_METHOD" => "`reference` with topic `queries` or `methods` lists them all.",
        "INTERNAL_ERROR" => "Tell the user about this bug. Other calls still work.",
        "READ_ONLY" => {
            "Tell the user what you would change. To try it first, stage it with `inspect` \
             (transaction/begin, transaction/apply) and pass the transactionId to queries, \
             graph/validate and `authority`."
        }
        "NO_GRAPH_OPEN" => {
            "Call `open_graph` with one of `graphFiles`, or `write` with method graph/new."
        }
        "GRAPH_UNREADABLE" => {
            "Give one of `graphFiles`. If the message has a line number, mend the file's text \
             there."
        }
        "GRAPH_INVALID" => {
            "Mend `errors` with `change`, using gate `no-new-errors` to go step by step."
        }
        "SAVE_FAILED" => {
            "Give a path that mends the cause, in an existing folder inside the server's, or tell \
             the user."
        }
        "QUERY_REFUSED" if tool == "authority" => {
            "Check the id: the query `findNodes` finds nodes, and the method `inspectLiveQueries` \
             lists the live queries that are open."
        }
        "QUERY_REFUSED" => "Check the id and its kind with the query `findNodes`.",
        "UNKNOWN_TRANSACTION" => "Start again with `inspect`, method transaction/begin.",
        "UNKNOWN_CHANGE" => "Take an id from `inspect`, method graph/history.",
        "UNKNOWN_REVISION" => {
            "Give a revision in that range, or compare with a `path`. Opening a graph starts at \
             0."
        }
        "HISTORY_UNREADABLE" => {
            "Tell the user the cause. To undo a change without its record, use `change`."
        }
        "OPERATION_REFUSED" => {
            "No operation was applied. Correct the one at `index`, counting from 0, and send them \
             all again. If there are `references`, change those first, in the same call. \
             `reference` has a topic for each operation."
        }
        "TRANSACTION_CONFLICT" => {
            "Read those nodes again with the query `getNode`, and make the change anew."
        }
        "MIGRATION_REFUSED" => {
            "Ask the user whether any store has run the migration. `reference` with topic \
             `migrations` has the rest."
        }
        "UNKNOWN_AUTHORITY" => {
            "Call `authority` with method `start`, and use the authorityId that it gives."
        }
        "AUTHORITY_START_FAILED" => {
            "Mend what `diagnostics` says. `reference` with topic `scenarios` has the scripts."
        }
        "AUTHORITY_STALLED" => {
            "Start an authority whose `externalAdapters` answer; see the topic `scenarios`."
        }
        "LIMIT_EXCEEDED" => "Ask for less at once, or free what you no longer need.",
        _ => "Mend what the message says, and call again.",
    };
    advice.to_owned()
}

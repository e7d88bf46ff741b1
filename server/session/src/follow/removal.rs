//! What a scenario loses when its application loses a part.

use axiom_agent_api::Carrier;
use axiom_schema::Id;
use serde_json::Value;

use super::places::{Envelope, Place, subject_of};

/// The steps, and the methods of `call` steps, that change nothing.
const ONLY_LOOKING: [&str; 12] = [
    "query",
    "expect-subscription",
    "expect-blob",
    "read-blob",
    "authority/query",
    "authority/getState",
    "authority/subscriptionStatus",
    "authority/subscriptionLog",
    "authority/listBlobs",
    "authority/readBlob",
    "authority/authorizeBlobRead",
    "authority/authorizeBlobUpload",
];

/// Drops what only sets up or looks at these nodes. A step that runs one has consequences for the
/// rest of the scenario, so it stays and is named.
pub(super) fn drop_nodes(json: &mut Value, removed: &[Id], notes: &mut Vec<String>) {
    let lost_subject = |part: &Value| subject_of(part).filter(|id| removed.contains(id));
    let only_looks =
        |step: &Value| ONLY_LOOKING.iter().any(|it| step["kind"] == *it || step["method"] == *it);
    if let Some(Value::Array(states)) = json.get_mut("initialState") {
        states.retain(|state| lost_subject(state).is_none());
    }
    if let Some(Value::Array(steps)) = json.get_mut("steps") {
        for position in (0..steps.len()).rev() {
            if lost_subject(&steps[position]).is_some() && only_looks(&steps[position]) {
                steps.remove(position);
                steps.iter_mut().for_each(|step| renumber_cursor(step, position));
            }
        }
    }
    for key in ["invocations", "steps"] {
        for (position, step) in json[key].as_array().into_iter().flatten().enumerate() {
            if let Some(id) = lost_subject(step) {
                notes.push(format!("/{key}/{position} runs `{id}`, which is gone, so it fails"));
            }
        }
    }
    let is_removed = |id: &str| removed.iter().any(|it| it.as_str() == id);
    without_emptied_expectations(json, |json| {
        Envelope::root(true).walk(json, &mut |place| match place {
            Place::Keyed { members, owner: None } => members.retain(|id, _| !is_removed(id)),
            Place::Ids(Value::Array(ids)) => ids.retain(|id| !id.as_str().is_some_and(is_removed)),
            _ => {}
        });
    });
}

pub(super) fn drop_arguments(json: &mut Value, removed: &[Carrier]) {
    Envelope::root(true).walk(json, &mut |place| {
        if let Place::Keyed { members, owner: owner @ Some(_) } = place {
            members.retain(|id, _| !removed.contains(&Carrier { owner, id: Id::new(id) }));
        }
    });
}

/// A cursor such as `$3` counts the steps.
fn renumber_cursor(step: &mut Value, dropped: usize) {
    for pointer in ["/cursor", "/params/cursor"] {
        if let Some(cursor) = step.pointer_mut(pointer)
            && let Some(Ok(number)) =
                cursor.as_str().and_then(|it| it.strip_prefix('$')).map(str::parse::<usize>)
            && number > dropped
        {
            *cursor = format!("${}", number - 1).into();
        }
    }
}

/// Runs `edit`, which adds and drops no step. In the `expect` of a call, `{}` matches only `{}`, so
/// an object that has lost its last key must go too.
pub(super) fn without_emptied_expectations(json: &mut Value, edit: impl FnOnce(&mut Value)) {
    let before = json.get("steps").cloned().unwrap_or_default();
    edit(json);
    let steps = json.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten();
    for (step, old) in steps.zip(before.as_array().into_iter().flatten()) {
        if step["kind"] == "call"
            && let Some(step) = step.as_object_mut()
            && step.get_mut("expect").is_some_and(|expect| !still_expects(expect, &old["expect"]))
        {
            step.shift_remove("expect");
        }
    }
}

/// A list must have its length, so it goes whole with any of its members.
fn still_expects(new: &mut Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            new.retain(|key, value| old.get(key).is_none_or(|old| still_expects(value, old)));
            !new.is_empty() || old.is_empty()
        }
        (Value::Array(new), Value::Array(old)) => {
            new.iter_mut().zip(old).all(|(new, old)| still_expects(new, old))
        }
        _ => true,
    }
}

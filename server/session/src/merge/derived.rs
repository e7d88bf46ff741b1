//! Settling the merge conflicts of a JSON file, where they lie only in keys that a command writes
//! anew anyway.

use axiom_agent_api::{Side, markers};
use axiom_schema::shape::Path;
use axiom_schema::{json, with_stack};
use serde_json::Value;

use crate::locate::Position;

/// Why a person has to settle the conflicts. It quotes no value, since one may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum ConflictError {
    #[error("the sides of a merge conflict differ at {}", .0.join(", "))]
    Disputed(Vec<String>),
    #[error("a side of the merge conflicts from line {0} on is not JSON")]
    NotJson(usize),
}

/// Our side of `text`, if the sides of its conflicts differ only under the top-level keys that are
/// `derived`. `None` if it has no conflict markers.
pub fn our_side(text: &str, derived: &[&str]) -> Result<Option<String>, ConflictError> {
    let Some(first) = markers::find(text).into_iter().next() else { return Ok(None) };
    let [our_text, their_text] = [Side::Ours, Side::Theirs].map(|it| markers::resolved(text, it));
    let (Ok(ours), Ok(theirs)) = (json::parse(&our_text), json::parse(&their_text)) else {
        return Err(ConflictError::NotJson(Position::START.after(&text[..first.span.start]).line));
    };
    let mut places = Vec::new();
    with_stack(|| differences(&Path::Root, Some(&ours), Some(&theirs), derived, &mut places));
    if places.is_empty() { Ok(Some(our_text)) } else { Err(ConflictError::Disputed(places)) }
}

/// Adds each pointer at which the two values differ to `places`, in backticks.
fn differences(
    at: &Path,
    ours: Option<&Value>,
    theirs: Option<&Value>,
    derived: &[&str],
    places: &mut Vec<String>,
) {
    if ours == theirs || matches!(at, Path::Key(Path::Root, key) if derived.contains(key)) {
        return;
    }
    let (Some(Value::Object(ours)), Some(Value::Object(theirs))) = (ours, theirs) else {
        return places.push(format!("`{at}`"));
    };
    for key in ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(*key))) {
        differences(&at.key(key), ours.get(key), theirs.get(key), derived, places);
    }
}

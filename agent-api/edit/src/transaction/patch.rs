//! `patchNode`: one part of a node, named by a JSON pointer.

use axiom_analysis::rule::Wanted;
use axiom_schema::Id;
use axiom_schema::json::pointer_keys;
use axiom_syntax::compact::plain_node;
use axiom_syntax::equality::is_same;
use serde_json::Value;

use super::OperationError;
use super::edit::{Edited, Editor};

/// How many characters of a value an error quotes.
const QUOTED: usize = 300;

impl Editor<'_> {
    pub(super) fn patch(
        &mut self,
        id: Id,
        pointer: &str,
        value: Option<Value>,
        expect: Option<Value>,
    ) -> Edited<()> {
        let node = self.target(id, Wanted::Node)?;
        if !pointer.is_empty() && !pointer.starts_with('/') {
            return Err(format!("a pointer starts with a slash, as in `/{pointer}`").into());
        }
        if let Some(expected) = expect {
            check_expectation(id, node.to_value(), pointer, expected)?;
        }
        self.edit_json(node, |json| {
            let old_id = json.get("id").cloned();
            match value {
                Some(value) => set(json, pointer, value)?,
                None => delete(json, pointer)?,
            }
            match json.get("id") {
                new_id
                    if new_id == old_id.as_ref()
                        || new_id.is_some_and(|new| new == id.as_str()) =>
                {
                    Ok(())
                }
                _ => Err("the `id` has to stay; renameId changes it with its mentions"
                    .to_owned()
                    .into()),
            }
        })
    }
}

/// Only its place says whether a part of `expected` is compact text, so it is expanded there.
fn check_expectation(id: Id, mut node: Value, pointer: &str, expected: Value) -> Edited<()> {
    let found = node.pointer(pointer).cloned();
    let is_met = match &found {
        Some(found) => {
            set(&mut node, pointer, expected)?;
            let plain = plain_node(id, &node)
                .map_err(|reason| format!("`expect` is unreadable: {reason}"))?;
            plain.pointer(pointer).is_some_and(|expected| is_same(found, expected))
        }
        None => expected.is_null(),
    };
    if is_met {
        return Ok(());
    }
    let found = found
        .map_or("nothing".to_owned(), |found| axiom_schema::shortened(&found.to_string(), QUOTED));
    Err(format!("`expect` differs from what `{id}` has at {pointer}, which is {found}").into())
}

/// Replaces a value, adds a key, or appends an item under `-` or the list's length.
fn set(root: &mut Value, pointer: &str, value: Value) -> Edited<()> {
    if let Some(old) = root.pointer_mut(pointer) {
        *old = value;
        return Ok(());
    }
    match parent_of(root, pointer) {
        Some((Value::Object(members), key)) => _ = members.insert(key, value),
        Some((Value::Array(items), key)) if key == "-" || key == items.len().to_string() => {
            items.push(value)
        }
        _ => return Err(nothing_at(root, pointer)),
    }
    Ok(())
}

pub(super) fn delete(root: &mut Value, pointer: &str) -> Edited<()> {
    if root.pointer(pointer).is_none() {
        return Err(nothing_at(root, pointer));
    }
    match parent_of(root, pointer) {
        Some((Value::Object(members), key)) => _ = members.shift_remove(&key),
        Some((Value::Array(items), key)) => {
            _ = items.remove(key.parse().expect("it led to an item"))
        }
        _ => {
            return Err("the empty pointer is the whole node; removeNode removes that"
                .to_owned()
                .into());
        }
    }
    Ok(())
}

fn parent_of<'a>(root: &'a mut Value, pointer: &str) -> Option<(&'a mut Value, String)> {
    let (parent, last) = pointer.split_at(pointer.rfind('/')?);
    Some((root.pointer_mut(parent)?, pointer_keys(last).next()?))
}

/// Names the first step that leads nowhere.
fn nothing_at(mut value: &Value, pointer: &str) -> OperationError {
    let (mut end, mut missing) = (0, "");
    for step in pointer.split('/').skip(1) {
        let start = end;
        (end, missing) = (end + 1 + step.len(), step);
        let Some(inner) = value.pointer(&pointer[start..end]) else { break };
        value = inner;
    }
    let reason = format!("there is nothing at {}", &pointer[..end]);
    match value {
        Value::Object(members) => {
            let nearest = axiom_schema::nearest(missing, members.keys().map(String::as_str));
            OperationError::suggesting(reason, nearest.map(|key| Id::new(key).as_str()))
        }
        Value::Array(items) => {
            format!("{reason}: the list has a length of {}, and `-` appends", items.len()).into()
        }
        _ => format!("{reason}: its parent is neither an object nor a list").into(),
    }
}

//! One step of a change, applied to a file beside the graph.

use axiom_agent_api::{Carrier, Refactoring, Rewriting, with_id_renamed, with_value_renamed};
use axiom_schema::Id;
use axiom_schema::graph::Change;
use axiom_schema::json::pointer_step;
use serde_json::{Map, Value};

use super::places::{Envelope, Place, walk_script};
use super::removal::without_emptied_expectations;
use crate::store::CompanionKind;

/// For a scenario or a deployment.
pub(super) fn in_data_file(
    json: &mut Value,
    kind: CompanionKind,
    refactoring: &Refactoring,
    rewriting: &Rewriting,
    notes: &mut Vec<String>,
) {
    let mut first_error = None;
    without_emptied_expectations(json, |json| {
        Envelope::root(kind == CompanionKind::Scenario).walk(json, &mut |mut place| {
            if let Place::Data { holder: Some(holder), is_whole, .. } = &mut place {
                *is_whole &= !refactoring.withholds_fields(holder.id);
            }
            first_error = first_error.take().or(follow(place, rewriting).err());
        });
    });
    if let Some(error) = first_error {
        let kind = rewriting.change().kind();
        notes
            .push(format!("the `{kind}` fails on one of its values, which is left alone: {error}"));
    }
}

/// A script follows only renames. One that makes this very rename, or undoes it, stays as it is.
pub(super) fn in_script(json: &mut Value, rewriting: &Rewriting, notes: &mut Vec<String>) {
    let (op, from, to) = match (rewriting.change(), rewriting.change().renaming()) {
        (_, Some((from, to))) => ("renameId", from.as_str(), to.as_str()),
        (Change::RenameEnumValue { from, to, .. }, _) => ("renameEnumValue", &**from, &**to),
        _ => return,
    };
    let transactions = json.as_array().map_or(std::slice::from_ref(&*json), Vec::as_slice);
    let mut operations = transactions.iter().filter_map(|it| it["operations"].as_array()).flatten();
    let is_this = |it: &Value| {
        [[from, to], [to, from]].iter().any(|[a, b]| it["from"] == *a && it["to"] == *b)
    };
    if operations.any(|it| it["op"] == op && is_this(it)) {
        return;
    }
    // Only a rename is applied, and that cannot fail.
    walk_script("", json, None, &mut |place| _ = follow(place, rewriting));
    if let Change::RenameEnumValue { holder_ids, .. } = rewriting.change() {
        let text = json.to_string();
        let is_spelt = [format!("\"{from}\""), format!("\"{from}\\\""), format!("'{from}'")];
        if is_spelt.iter().any(|word| text.contains(word))
            && holder_ids.iter().any(|id| text.contains(id.as_str()))
        {
            notes.push(format!(
                "it still has `{from}`; change that where it means the enum's value"
            ));
        }
    }
}

fn follow(place: Place, rewriting: &Rewriting) -> Result<(), String> {
    let change = rewriting.change();
    if let Some((from, to)) = change.renaming() {
        rename(place, from.as_str(), to.as_str(), change.entity_id().is_some());
        return Ok(());
    }
    match (place, change) {
        (Place::Data { value, holder, .. }, Change::RenameEnumValue { holder_ids, .. }) => {
            // Any of the holders will do to say that the value itself is one of the enum.
            let is_held = holder.is_some_and(|holder| rewriting.is_carrier(holder));
            rewriting.apply(value, holder_ids.first().copied().filter(|_| is_held))?;
        }
        (Place::Compact(text), Change::RenameEnumValue { from, to, .. }) => {
            let is_holder =
                |id: &str| rewriting.is_carrier(Carrier { owner: None, id: Id::new(id) });
            *text = with_value_renamed(text, is_holder, from, to);
        }
        (Place::Data { value, holder, .. }, Change::TransformState { .. }) => {
            rewriting.apply(value, holder.filter(|it| it.owner.is_none()).map(|it| it.id))?;
        }
        (Place::Data { value, is_whole: true, .. }, _) => rewriting.apply(value, None)?,
        (Place::Data { value, .. }, _) => rewriting.apply_to_part(value),
        (Place::Keyed { members, owner: None }, Change::RemoveField { field_id, .. }) => {
            members.shift_remove(field_id.as_str());
        }
        _ => {}
    }
    Ok(())
}

fn rename(place: Place, from: &str, to: &str, is_field: bool) {
    match place {
        Place::Ids(Value::Array(ids)) => {
            ids.iter_mut().for_each(|id| rename(Place::Ids(id), from, to, is_field));
        }
        Place::Ids(id) if *id == from => *id = to.into(),
        Place::Keyed { members, .. } => rename_key(members, from, to),
        Place::Data { value, .. } if is_field => rename_field(value, from, to),
        Place::Compact(text) => *text = with_id_renamed(text, from, to),
        Place::Pointer(pointer) => {
            // Before one of these, the steps are keys of the node itself.
            let keyed = ["/arguments/", "/bind/", "/initialValue/"];
            let start = keyed.iter().find_map(|key| Some(pointer.find(key)? + key.len() - 1));
            if let Some(start) = start {
                let (from, to) = (pointer_step(from) + "/", pointer_step(to) + "/");
                let mut rest = format!("{}/", &pointer[start..]).replace(&from, &to);
                rest.pop();
                pointer.replace_range(start.., &rest);
            }
        }
        Place::Ids(_) | Place::Data { .. } => {}
    }
}

fn rename_key(members: &mut Map<String, Value>, from: &str, to: &str) {
    if let Some(position) = members.keys().position(|key| key == from)
        && !members.contains_key(to)
        && let Some(value) = members.shift_remove(from)
    {
        members.shift_insert(position, to.to_owned(), value);
    }
}

fn rename_field(value: &mut Value, from: &str, to: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename_field(item, from, to)),
        Value::Object(members) => {
            rename_key(members, from, to);
            members.values_mut().for_each(|member| rename_field(member, from, to));
        }
        _ => {}
    }
}

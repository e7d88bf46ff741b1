//! Writes a changed presentation over its JSON.
//!
//! Decoding expands aliases and shorthands, so the old and the new version are both spelled in
//! full, and only the members in which they differ are written.

use serde_json::{Map, Value, json};

use super::Presentation;

pub(super) fn write_presentation(new: &Presentation, old: Option<&Presentation>, json: &mut Value) {
    let new = in_full(new);
    match old {
        Some(old) => write_changes(&new, &in_full(old), json),
        None => {
            let mut members = new;
            members.retain(|_, member| *member != json!({}));
            *json = members.into();
        }
    }
}

fn in_full(presentation: &Presentation) -> Map<String, Value> {
    let Presentation { layer, responsive, renderer_overrides, errors: _ } = presentation;
    let Value::Object(mut members) = json!(layer) else { unreachable!("a layer is a struct") };
    let devices = responsive.iter().map(|(device, adaptation)| (&**device, json!(adaptation)));
    members.insert("responsive".into(), devices.collect());
    if let Some(overrides) = renderer_overrides {
        members.insert("rendererOverrides".into(), overrides.value().clone());
    }
    members
}

fn write_changes(new: &Map<String, Value>, old: &Map<String, Value>, json: &mut Value) {
    let Value::Object(members) = json else {
        // It was left out, or written as a shorthand that cannot hold the change.
        *json = new.clone().into();
        return;
    };
    // The shorthand `gap` would bring back a `layout.gap` that has been removed.
    let gap = |owner: &Map<String, Value>| owner.get("layout")?.get("gap").cloned();
    if gap(new) != gap(old) {
        members.shift_remove("gap");
    }
    members.retain(|key, _| new.contains_key(key) || !old.contains_key(key));
    for (key, value) in new {
        if old.get(key) == Some(value) {
            continue;
        }
        let member = members.entry(key).or_insert(Value::Null);
        match (value, old.get(key)) {
            (Value::Object(new), Some(Value::Object(old))) => write_changes(new, old, member),
            _ => member.clone_from(value),
        }
    }
}

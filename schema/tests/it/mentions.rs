//! The walk over every id that a node mentions.

use std::collections::{BTreeSet, HashSet};

use axiom_schema::graph::Node;
use axiom_schema::json::pointer_step;
use axiom_schema::shape::{Shape, decode_value};
use serde_json::Value;

/// Every key and string in `value`: its text, whether it is a key, and its pointer.
fn words(value: &Value, pointer: &str, found: &mut BTreeSet<(String, bool, String)>) {
    match value {
        Value::String(text) => _ = found.insert((text.clone(), false, pointer.into())),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                words(item, &format!("{pointer}/{index}"), found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                let pointer = format!("{pointer}{}", pointer_step(key));
                words(member, &pointer, found);
                found.insert((key.clone(), true, pointer));
            }
        }
        _ => {}
    }
}

/// In this example only literals use an id as free text, so a search of the JSON is a second way to
/// find mentions.
#[test]
fn the_walk_finds_what_a_search_of_the_text_finds() {
    let graph: Value =
        serde_json::from_str(include_str!("../../../fixtures/cold-chain.axiom.json")).unwrap();
    let mut all = BTreeSet::new();
    words(&graph["nodes"], "", &mut all);
    let declares =
        |pointer: &str| ["/id", "copeId", "/bindAs"].iter().any(|end| pointer.ends_with(end));
    let declared = all
        .iter()
        .filter(|(_, is_key, pointer)| !is_key && declares(pointer))
        .map(|(id, ..)| id.as_str());
    let ids: HashSet<_> =
        declared.chain(["axiom_principal", "field_group_key", "field_group_items"]).collect();

    let mut kinds = HashSet::new();
    for value in graph["nodes"].as_object().unwrap().values() {
        let (node, errors) = decode_value::<Node>(value);
        assert_eq!(errors, []);
        let (mut searched, mut walked) = (BTreeSet::new(), BTreeSet::new());
        words(value, "", &mut searched);
        searched.retain(|(text, _, pointer)| {
            ids.contains(text.as_str()) && !pointer.ends_with("/value")
        });
        node.for_each_mention(|found| {
            _ = walked.insert((found.id.to_string(), found.is_key, found.path.to_string()))
        });
        assert_eq!(walked, searched, "in {}", node.id);
        kinds.insert(node.kind());
    }
    assert_eq!(kinds.len(), 24);
}

//! What an editor knows of `axiom_resource` in an authorization policy.

use axiom_agent_api::editor::Application;
use serde_json::json;

use super::{apply, document};

/// A graph whose `allow` compares this field of the resource with this text. `|` is the cursor.
fn comparing(field: &str, text: &str) -> (Application, usize) {
    let resource = json!({"kind": "ref", "targetId": "axiom_resource"});
    let allow = json!({"kind": "binary", "operator": "eq",
        "left": {"kind": "field", "source": resource, "fieldId": field},
        "right": {"kind": "literal", "value": text}});
    let graph = json!({"id": "app", "nodes": {
        "rule": {"id": "rule", "kind": "authorization-policy", "allow": allow},
        "note": {"id": "note", "kind": "entity", "fields": [
            {"id": "id", "valueType": {"kind": "primitive", "primitive": "string"}}]},
        "notes": {"id": "notes", "kind": "query", "source": "note", "rowScopeId": "row"},
        "wipe": {"id": "wipe", "kind": "action", "operations": []}}});
    let marked = format!("{graph:#}");
    (Application::of_document(marked.replace('|', "")), marked.find('|').unwrap())
}

#[test]
fn its_fields_and_the_ids_that_it_may_have_are_offered() {
    for (field, text, expected) in [("|", "wipe", ["id", "kind"]), ("id", "|", ["wipe", "notes"])] {
        let (application, offset) = comparing(field, text);
        let items = application.complete(document(), offset).items;
        assert_eq!(items.iter().map(|item| &*item.label).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_text_that_is_compared_with_its_id_is_a_mention() {
    let (mut application, offset) = comparing("id", "wi|pe");
    assert_eq!(application.definition(document(), offset).unwrap().target.id.as_str(), "wipe");
    let edits = application.rename(document(), offset, "clear").unwrap();
    let expected = application.text(document()).replace("wipe", "clear");
    apply(&mut application, &edits);
    assert_eq!(application.text(document()), expected);

    let (application, offset) = comparing("kind", "wi|pe");
    assert_eq!(application.definition(document(), offset), None);
}

#[test]
fn its_id_is_no_field_of_an_entity() {
    let (application, offset) = comparing("i|d", "wipe");
    assert_eq!(application.definition(document(), offset), None);
    assert!(application.prepare_rename(document(), offset).is_err());
}

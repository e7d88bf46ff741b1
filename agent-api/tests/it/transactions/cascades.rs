use super::*;

const COLD_CHAIN: &str = include_str!("../../../../fixtures/cold-chain.axiom.json");
const SHOP: &str = include_str!("../editor/shop.axiom.json");

fn cascade(workspace: &mut Workspace, id: &str) -> Result<Outcome, WorkspaceError> {
    workspace.run(
        operations(json!([{"op": "removeNode", "id": id, "cascade": true}])),
        &gated(Gate::Strict),
        &mut saved,
    )
}

#[test]
fn any_cascade_refuses_with_references_or_leaves_no_mention_and_reverts() {
    for original in [COLD_CHAIN, SHOP] {
        let mut workspace = open(original);
        for id in json_of(&workspace, None)["nodes"].as_object().unwrap().keys() {
            match cascade(&mut workspace, id) {
                Ok(outcome) => {
                    let text = text_of(&workspace, None);
                    let removed = &outcome.results.unwrap()[0];
                    assert!(outcome.committed && removed[0] == *id, "{id}: {:?}", outcome.blocking);
                    assert!(
                        removed
                            .as_array()
                            .unwrap()
                            .iter()
                            .all(|id| !text.contains(&id.to_string())),
                        "{id}"
                    );
                    assert!(revert(&mut workspace, &outcome.change.unwrap().id).unwrap().committed);
                }
                Err(error) => {
                    assert!(error.data()["references"][0]["pointer"].is_string(), "{error}")
                }
            }
            assert!(text_of(&workspace, None) == original, "{id}");
        }
    }
}

#[test]
fn what_cannot_exist_alone_goes_too() {
    for (original, removed) in [
        (SHOP, &["feed"][..]),
        (SHOP, &["placed", "feed", "on_placed"]),
        (SHOP, &["place", "feed", "on_placed"]),
        (SHOP, &["row", "list"]),
        (SHOP, &["home", "root", "why", "list", "row"]),
        (COLD_CHAIN, &["trigger_send_alert"]),
        (COLD_CHAIN, &["event_alert_sent", "trigger_alert_sent"]),
        (COLD_CHAIN, &["action_add_parcel", "diagnostic_add_parcel", "button_add_parcel"]),
    ] {
        assert_eq!(
            cascade(&mut open(original), removed[0]).unwrap().results.unwrap(),
            [json!(removed)]
        );
    }
}

#[test]
fn a_child_that_is_shown_elsewhere_stays() {
    let mut workspace = notes();
    let container =
        json!({"op": "addContainer", "container": {"id": "box", "children": ["title"]}});
    let append = json!({"op": "appendChild", "parentId": "home", "childId": "box", "position": 0});
    commit(&mut workspace, json!([container, append, append]));
    assert_eq!(cascade(&mut workspace, "box").unwrap().results.unwrap(), [json!(["box"])]);
    assert_eq!(json_of(&workspace, None), document());
}

#[test]
fn mentions_that_need_a_decision_are_listed() {
    for (id, references) in [
        (
            "open_orders",
            json!([{"nodeId": "list", "file": "document", "pointer": "/source/targetId", "role": "value"}]),
        ),
        (
            "bank",
            json!([{"nodeId": "place", "file": "document", "pointer": "/operations/1/operationId", "role": "integration-operation"}]),
        ),
        (
            "user",
            json!([{"nodeId": null, "file": "document", "pointer": "/principalEntityId", "role": "entity"}]),
        ),
    ] {
        assert_eq!(cascade(&mut open(SHOP), id).unwrap_err().data()["references"], references);
    }
}

#[test]
fn a_cascade_that_would_break_a_rule_is_refused() {
    let mut workspace = open(COLD_CHAIN);
    let submit = json!({"op": "patchNode", "id": "form_new_parcel", "pointer": "/submitActionId", "value": "action_add_parcel"});
    commit(&mut workspace, json!([submit]));
    let error = cascade(&mut workspace, "button_add_parcel").unwrap_err();
    assert!(error.to_string().contains("MISSING_ACTION_ARGUMENT"), "{error}");
    let expected = json!([{"nodeId": "form_new_parcel", "file": "document", "pointer": "/submitActionId", "role": "action"}]);
    assert_eq!(error.data()["references"], expected);
    assert!(cascade(&mut workspace, "action_add_parcel").unwrap().committed);
}

#[test]
fn an_error_lists_a_bounded_number_of_references() {
    let mut workspace = notes();
    let text = json!({"op": "addText", "text": {"value": {"$expr": "draft"}}});
    commit(&mut workspace, json!(vec![text; 150]));
    let data = cascade(&mut workspace, "draft").unwrap_err().data();
    assert_eq!(
        (data["references"].as_array().unwrap().len(), &data["referenceCount"]),
        (100, &json!(150))
    );
}

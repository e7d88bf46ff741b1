use super::*;
use crate::transactions::revert;

fn cascade(id: &str) -> Value {
    json!({"op": "removeNode", "id": id, "cascade": true})
}

#[test]
fn compact_text_is_stored_as_json_and_printed_as_it_was_written() {
    let graph = graph(&desk());
    assert!(!graph.to_string().contains("\"$"));
    for node in nodes() {
        assert_eq!(compact(&graph, node["id"].as_str().unwrap()), node);
    }
}

#[test]
fn every_id_is_renamed_everywhere_and_back_byte_for_byte() {
    let mut workspace = desk();
    let original = graph(&workspace).to_string();
    for id in IDS {
        let change = run(&mut workspace, &[rename(id, "other")]).unwrap().change.unwrap().id;
        let expected = original.replace(&format!("\"{id}\""), "\"other\"");
        assert_eq!(graph(&workspace).to_string(), expected, "{id}");
        commit(&mut workspace, &[rename("other", id)]);
        assert_eq!(graph(&workspace).to_string(), original, "{id}");
        commit(&mut workspace, &[rename(id, "other")]);
        assert!(revert(&mut workspace, &change).unwrap().committed);
        assert_eq!(graph(&workspace).to_string(), original, "{id}");
    }
}

#[test]
fn a_rename_tells_of_hidden_rows_and_takes_no_reserved_id() {
    let note = |id| commit(&mut desk(), &[rename(id, "other")])["note"].clone();
    assert!(note("topic").as_str().unwrap().contains("stored its rows under `topic`"));
    assert_eq!(note("ticket"), Value::Null);
    for taken in ["axiom_resource", "axiom_provider_staging_topic", "all_hours"] {
        assert!(run(&mut desk(), &[rename("tickets", taken)]).is_err(), "{taken}");
    }
}

#[test]
fn a_cascade_never_takes_a_rule_from_what_relies_on_it() {
    let mut workspace = desk();
    let readers = ["about/from/entityId", "cards/source", "effort/source"];
    let writer = "log/operations/1/target/target/sourceEntityId";
    assert_eq!(
        refused(&mut workspace, cascade("own_team")),
        [&["tickets/table"][..], &readers].concat()
    );
    assert_eq!(
        refused(&mut workspace, cascade("tickets"))[2..],
        [&readers[..], &[writer]].concat()
    );
    assert_eq!(
        refused(&mut workspace, cascade("leads")),
        ["effort", "log", "purge"].map(|id| format!("{id}/authorizationPolicy"))
    );
    assert!(refused(&mut workspace, cascade("ticket"))[0].starts_with("tickets/valueType"));
    assert_eq!(refused(&mut workspace, cascade("about")), ["cards/relationships/0/relationshipId"]);

    // No lint asks for the read policy of a hidden table.
    let policy = json!({"id": "titled", "kind": "read-policy", "entityId": "topic",
        "rowScopeId": "t", "predicate": expr("t.topic_memo == axiom_principal.user_id")});
    commit(&mut workspace, &[add(policy)]);
    assert_eq!(refused(&mut workspace, cascade("titled")), ["about/to/entityId"]);
    commit(&mut workspace, &[remove("log"), remove("cards")]);
    assert_eq!(commit(&mut workspace, &[cascade("topic")]), json!(["topic", "about", "titled"]));
}

#[test]
fn a_new_parameter_of_a_query_is_stored_as_written_and_passed_by_its_callers() {
    let mut workspace = desk();
    let written = [
        json!({"id": "least", "valueType": {"$type": "number"}}),
        json!({"required": true, "id": "most", "x-note": 1, "valueType": {"$type": "number"}}),
    ];
    for (query, parameter) in [("cards", 0), ("cards", 1), ("effort", 0)] {
        let operation = json!({"op": "addParameter", "actionId": query,
            "parameter": written[parameter], "argument": expr("2")});
        commit(&mut workspace, &[operation]);
    }
    let after = graph(&workspace);
    let expected = json!([nodes()[8]["parameters"][0], written[0], written[1]]);
    assert_eq!(compact(&after, "cards")["parameters"].to_string(), expected.to_string());
    assert_eq!(compact(&after, "effort")["parameters"], json!([written[0]]));
    assert_eq!(
        compact(&after, "log")["operations"][0]["arguments"],
        json!({"prefix": expr("which"), "least": expr("2"), "most": expr("2")})
    );
    let unpassed = json!({"op": "addParameter", "actionId": "cards",
        "parameter": {"id": "third", "valueType": {"$type": "number"}}});
    assert_eq!(
        run(&mut workspace, &[unpassed]).unwrap().blocking[0].code,
        "INVALID_QUERY_OPERATION"
    );
}

#[test]
fn a_new_field_reaches_projections_but_is_not_shown_by_one_that_withholds_fields() {
    let mut workspace = desk();
    let showing = |id: &str, fields: &[&str]| {
        let fields = fields.iter().map(|it| json!({"id": it, "value": expr(&format!("t.{it}"))}));
        add(json!({"id": id, "kind": "query", "source": "topic", "rowScopeId": "t",
            "projection": {"entityId": "topic", "fields": fields.collect::<Vec<_>>()}}))
    };
    let add_field = |entity: &str| {
        json!({"op": "addField", "entityId": entity, "constructorValue": expr("7"),
            "field": {"id": format!("{entity}_rank"), "valueType": {"$type": "number"}}})
    };
    let all = ["topic_id", "topic_title", "topic_memo"];
    let queries = [showing("whole", &all), showing("part", &all[..2])];
    commit(&mut workspace, &[&queries[..], &[add_field("card"), add_field("topic")]].concat());
    let last_of = |id| {
        compact(&graph(&workspace), id)["projection"]["fields"]
            .as_array_mut()
            .unwrap()
            .pop()
            .unwrap()
    };
    assert_eq!(last_of("cards"), json!({"id": "card_rank", "value": expr("7")}));
    assert_eq!(last_of("whole"), json!({"id": "topic_rank", "value": expr("t.topic_rank")}));
    assert_eq!(last_of("part")["id"], "topic_title");
    let parameters = compact(&graph(&workspace), "cards")["parameters"].to_string();
    assert_eq!(parameters, nodes()[8]["parameters"].to_string());

    let outcome = run(&mut workspace, &[json!({"op": "removeField", "fieldId": "card_rank"})]);
    assert_eq!(outcome.unwrap().blocking[0].code, "INVALID_QUERY_PROJECTION");
}

#[test]
fn a_rename_reaches_the_texts_that_are_compared_with_the_resource() {
    for test in [
        "axiom_resource.id == \"@\"",
        "\"@\" != axiom_resource.id",
        "oneOf(axiom_resource.id, \"log\", \"@\")",
        "contains([\"log\", \"@\"], axiom_resource.id)",
        "includes(list(\"@\"), axiom_resource.id)",
    ] {
        for id in ["effort", "purge"] {
            let allow = |named| {
                let test = test.replace('@', named);
                [patch(
                    "leads",
                    "/allow",
                    expr(&format!("axiom_principal.user_role == '{id}' && {test}")),
                )]
            };
            let mut workspace = desk();
            commit(&mut workspace, &allow(id));
            let before = graph(&workspace);
            commit(&mut workspace, &[rename(id, "other")]);
            let after = graph(&workspace);
            assert_eq!(
                compact(&after, "leads"),
                compact(&edited(&before, &allow("other")), "leads")
            );
            assert_eq!(risks(&before, &after), [format!("CLIENT_BREAKING {id}")], "{test}");
            let stale = risks(&before, &edited(&after, &allow(id)));
            assert!(stale.contains(&"ACCESS_CHANGED other".into()), "{test}: {stale:?}");
            commit(&mut workspace, &[rename("other", id)]);
            assert_eq!(graph(&workspace).to_string(), before.to_string());
        }
    }
}

#[test]
fn the_fields_of_the_resource_are_not_those_of_an_entity() {
    let allow = expr("axiom_resource.id == \"log\" && axiom_resource.kind == \"action\"");
    let mut workspace = desk();
    commit(&mut workspace, &[patch("leads", "/allow", allow.clone())]);
    for id in ["id", "kind"] {
        commit(&mut workspace, &[rename("topic_memo", id), rename(id, "topic_memo")]);
    }
    assert_eq!(compact(&graph(&workspace), "leads")["allow"], allow);
}

use axiom_agent_api::Merge;

use super::*;

fn merge(ours: &Value, theirs: &Value) -> Merge {
    let base = graph(&desk());
    let [ours, theirs] = [ours, theirs].map(|it| edited(&base, std::slice::from_ref(it)));
    Merge::of(&base, &ours, &theirs, None).unwrap()
}

#[test]
fn parts_with_ids_merge_by_them() {
    let parameter = |id| json!({"id": id, "valueType": {"$type": "string"}, "required": false});
    let shown = |id, text| json!({"id": id, "value": expr(text)});
    let total = |name| json!({"function": "max", "key": expr("counted.ticket_hours"), "as": name});
    for (id, list, ours, theirs) in [
        ("cards", "/parameters/-", parameter("a"), parameter("b")),
        ("cards", "/projection/fields/-", shown("card_hours", "1"), shown("card_team", "''")),
        ("effort", "/aggregate/-", total("a"), total("b")),
    ] {
        let both = [patch(id, list, ours), patch(id, list, theirs)];
        let merged = merge(&both[0], &both[1]);
        assert_eq!((merged.clashes, merged.errors), (vec![], vec![]), "{list}");
        assert_eq!(merged.graph.to_string(), edited(&graph(&desk()), &both).to_string());
    }
    let edit = patch("effort", "/aggregate/1/function", json!("average"));
    let merged = merge(&edit, &patch("effort", "/aggregate/0", Value::Null));
    assert_eq!(merged.clashes, []);
    assert_eq!(
        compact(&merged.graph, "effort")["aggregate"],
        json!([{"function": "average", "key": expr("counted.ticket_hours"), "as": "all_hours"}])
    );
}

#[test]
fn no_rule_is_half_from_each_side() {
    let key = |text| json!({"key": expr(text)});
    let total = |function| json!({"function": function, "key": expr("1"), "as": "n"});
    let only = |id| json!({"entityId": "card", "fields": [{"id": id, "value": expr("''")}]});
    let identity = "/operations/1/target/target/identityValue";
    for (id, ours, theirs, place) in [
        (
            "own_team",
            ("/predicate/operator", json!("neq")),
            ("/predicate/right", expr("''")),
            "/predicate",
        ),
        ("own_team", ("/entityId", json!("topic")), ("/predicate", expr("true")), ""),
        ("leads", ("/allow/operator", json!("or")), ("/allow/right", expr("true")), "/allow"),
        ("cards", ("/filter/operator", json!("or")), ("/filter/left", expr("true")), "/filter"),
        ("cards", ("/sort/-", key("1")), ("/sort/-", key("2")), "/sort"),
        ("cards", ("/sort/0/direction", json!("desc")), ("/sort/0/key", expr("1")), "/sort"),
        ("effort", ("/groupBy/-", expr("1")), ("/groupBy/-", expr("2")), "/groupBy"),
        ("effort", ("/aggregate/-", total("min")), ("/aggregate/-", total("max")), "/aggregate/2"),
        (
            "effort",
            ("/aggregate/1/function", json!("max")),
            ("/aggregate/1/key", expr("1")),
            "/aggregate/1",
        ),
        (
            "effort",
            ("/projection", only("card_code")),
            ("/projection", only("card_team")),
            "/projection",
        ),
        ("about", ("/from/fieldId", json!("ticket_id")), ("/to/fieldId", json!("topic_memo")), ""),
        (
            "log",
            ("/result/function", json!("length")),
            ("/result/arguments/0", expr("which")),
            "/result",
        ),
        (
            "log",
            (identity, expr("'a'")),
            ("/operations/1/target/fieldId", json!("ticket_code")),
            "/operations/1",
        ),
    ] {
        let merged = merge(&patch(id, ours.0, ours.1), &patch(id, theirs.0, theirs.1));
        let places: Vec<_> = merged.clashes.iter().map(|clash| clash.pointer.as_str()).collect();
        assert_eq!(places, [place], "{id}{}", ours.0);
    }
}

#[test]
fn two_new_read_policies_for_one_entity_are_caught() {
    let [ours, theirs] = ["ours", "theirs"].map(|id| {
        add(json!({"id": id, "kind": "read-policy", "entityId": "topic", "rowScopeId": "t",
            "predicate": expr("true")}))
    });
    let errors = merge(&ours, &theirs).errors;
    assert_eq!(errors.iter().map(|it| it.code).collect::<Vec<_>>(), ["DUPLICATE_READ_POLICY"]);
}

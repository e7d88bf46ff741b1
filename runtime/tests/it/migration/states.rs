//! What a run does to states and tables, and what it refuses.

use axiom_runtime::adapter::Entry;

use super::*;

fn with_query(ir: Ir) -> Ir {
    ir.add("queries", json!({"id": "all", "source": "order", "rowScopeId": "row"}))
}

fn without_state(mut ir: Ir, position: usize) -> Ir {
    ir.0["states"].as_array_mut().unwrap().remove(position);
    ir
}

fn seal(store: &MemoryPersistence, ir: &Ir) {
    let (mut commit, (key, seal)) = (Commit::default(), Entry::of_seal(&ir.program().seal()));
    commit.base = load(store).version;
    commit.version = Version { sequence: commit.base.sequence + 1, ..commit.base };
    commit.entries.push((key, Some(seal)));
    wait(|done| store.commit(commit, done)).unwrap();
}

#[test]
fn a_path_runs_in_one_commit_that_leaves_other_states_unwritten() {
    let store = store_with(json!({"orders": orders(5, 1), "title": "Shop"}));
    let ir = shop().migrated([doubling()]).migrated([doubling()]);
    let report = migrate(&store, &ir, &["surplus"]).unwrap();
    assert_eq!((report.rows_transformed, report.resumed), (10, false));
    assert_eq!(
        as_json(&report.operations[1].samples[0]),
        json!({"before": {"id": "o1", "total": 2}, "after": {"id": "o1", "total": 4}})
    );
    assert_eq!(states_of(&store), json!({"orders": orders(5, 4), "title": "Shop"}));
    let stored = load(&store);
    assert_eq!(stored.states.iter().map(|state| state.revision).collect::<Vec<_>>(), [2, 1]);
    let history = Status::of(&stored).stamp.unwrap().history;
    assert_eq!(
        history.iter().map(|it| it.migration_id.as_str()).collect::<Vec<_>>(),
        ["to_2", "to_3"]
    );
    assert!(migrate(&store, &ir, &[]).unwrap().already_at_target);
    assert_eq!(load(&store).version, stored.version);
    assert_eq!(migrate(&store, &shop().migrated([]), &[]).unwrap_err().code, "SCHEMA_INCOMPATIBLE");
}

#[test]
fn a_transform_that_fails_on_one_row_names_it() {
    let store = store_with(json!({"orders": orders(5, 1)}));
    let is_third = op(get("axiom_migration_old.total"), "eq", lit(3));
    let value = json!({"kind": "conditional", "condition": is_third, "whenTrue": unevaluable(), "whenFalse": lit(0)});
    let error = migrate(&store, &shop().migrated([set_field("total", value)]), &[]).unwrap_err();
    assert_eq!(error.code, "MIGRATION_TRANSFORM_FAILED");
    assert!(error.message.starts_with(r#"orders/3 (id "o3"): the operation `op_0`"#), "{error}");
}

#[test]
fn what_a_transform_writes_is_checked_although_no_declaration_has_changed() {
    let limit = json!({"id": "small", "entityId": "order", "expression": op(get("order.total"), "lt", lit(5))});
    let ir = shop().add("constraints", limit).with("/entities/0/fields/0/required", json!(false));
    for (op, problem) in [
        (set_field("total", lit("many")), "should be number"),
        (set_field("total", lit(Json::Null)), "but is null"),
        (set_field("stray", lit(1)), "is not a field"),
        (set_field("id", lit("same")), "has the same `id`"),
        (set_field("id", lit(Json::Null)), "no value for its identity"),
        (
            json!({"kind": "transform-state", "stateId": "title", "expression": lit(1)}),
            "should be string",
        ),
        (doubling(), "breaks `small`"),
    ] {
        let store = store_with(json!({"orders": orders(5, 1), "title": ""}));
        seal(&store, &ir);
        let error = migrate(&store, &ir.clone().migrated([op]), &[]).unwrap_err();
        assert_eq!(error.code, "MIGRATION_VALIDATION_FAILED");
        assert!(error.problems[0].contains(problem), "{:?}", error.problems);
    }
}

#[test]
fn an_old_oddity_that_no_step_touches_stays() {
    let store = store_with(json!({"orders": orders(2, 1), "title": 7}));
    seal(&store, &shop());
    migrate(&store, &shop().migrated([doubling()]), &[]).unwrap();
    assert_eq!(states_of(&store), json!({"orders": orders(2, 2), "title": 7}));
}

#[test]
fn destructive_operations_and_dropped_states_are_asked_for_together() {
    let store = store_with(
        json!({"orders": [{"id": "a", "total": 1, "note": "x"}], "title": "Shop", "empty": []}),
    );
    let removal = json!({"kind": "remove-field", "entityId": "order", "fieldId": "note", "destructive": true});
    let ir = without_state(shop(), 1).migrated([removal]);
    for given in [&[][..], &["op_0"], &["title"]] {
        let error = migrate(&store, &ir, given).unwrap_err();
        assert_eq!(error.code, "MIGRATION_APPROVAL_REQUIRED");
        let approvals = error.report.unwrap().approvals;
        assert_eq!(
            approvals.iter().map(|it| it.id.as_str()).collect::<Vec<_>>(),
            ["op_0", "title"]
        );
    }
    migrate(&store, &ir, &["op_0", "title"]).unwrap();
    assert_eq!(states_of(&store), json!({"orders": [{"id": "a", "total": 1}]}));
    // A state that comes back starts afresh.
    let ir = ir.with("/states", shop().0["states"].take()).migrated([]);
    migrate(&store, &ir, &[]).unwrap();
    assert_eq!(states_of(&store)["title"], "");
}

#[test]
fn a_renamed_state_leaves_its_id_to_a_new_one() {
    let store = store_with(json!({"orders": orders(2, 1), "title": "Shop"}));
    let new = json!({"id": "orders", "authority": "server", "valueType": primitive("number"), "initialValue": 3});
    let ir = shop().respelled("orders", "sales").respelled("title", "name").add("states", new);
    migrate(&store, &ir.migrated([rename_id("orders", "sales"), rename_id("title", "name")]), &[])
        .unwrap();
    assert_eq!(states_of(&store), json!({"sales": orders(2, 1), "name": "Shop", "orders": 3}));
}

#[test]
fn a_hidden_table_becomes_a_declared_one_and_back() {
    let store = store_with(json!({HIDDEN: orders(3, 1), "title": ""}));
    let declared = with_query(shop()).with("/states/0/table", json!(true)).migrated([doubling()]);
    migrate(&store, &declared, &[]).unwrap();
    assert_eq!(states_of(&store), json!({"orders": orders(3, 2), "title": ""}));
    let hidden = without_state(declared, 0).migrated([doubling()]);
    migrate(&store, &hidden, &[]).unwrap();
    assert_eq!(states_of(&store), json!({HIDDEN: orders(3, 4), "title": ""}));

    // A store without a stamp does not say whose rows a state held.
    let store = store_with(json!({"orders": orders(3, 1), "title": ""}));
    migrate(&store, &without_state(with_query(shop()), 0).migrated([]), &[]).unwrap();
    assert_eq!(states_of(&store), json!({HIDDEN: orders(3, 1), "title": ""}));
}

#[test]
fn a_hidden_table_joins_the_rows_of_the_state_that_declares_it_unless_identities_repeat() {
    let declared = with_query(shop()).with("/states/0/table", json!(true)).migrated([]);
    let row = |id| json!({"id": id, "total": 0});
    let store = store_with(json!({HIDDEN: [row("a")], "orders": [row("b")]}));
    migrate(&store, &declared, &[]).unwrap();
    assert_eq!(states_of(&store)["orders"], json!([row("b"), row("a")]));
    let store = store_with(json!({HIDDEN: [row("a")], "orders": [row("a")]}));
    assert_eq!(migrate(&store, &declared, &[]).unwrap_err().code, "MIGRATION_VALIDATION_FAILED");
}

#[test]
fn a_transform_may_come_before_the_removal_of_its_entity() {
    let store = store_with(json!({HIDDEN: orders(3, 1), "title": ""}));
    let removal = json!({"kind": "remove-entity", "entityId": "order", "destructive": true});
    let ir = without_state(shop(), 0).with("/entities", json!([])).migrated([doubling(), removal]);
    assert_eq!(migrate(&store, &ir, &["op_1"]).unwrap().operations[1].count, 3);
    assert_eq!(states_of(&store), json!({"title": ""}));
}

use serde_json::{Value, json};

use super::{Detail, Query, answer};
use crate::database::Database;
use crate::edges::sample::*;

struct Shop(Database);

impl Shop {
    fn with(more: impl IntoIterator<Item = Value>) -> Self {
        Self(Database::new(&graph(shop(more), json!({}))))
    }

    fn ask_in(&mut self, detail: Detail, name: &str, parameters: Value) -> Value {
        let query: Query = serde_json::from_value(json!({name: parameters})).unwrap();
        json!(answer(&mut self.0, &query, detail).unwrap())
    }

    fn ask(&mut self, name: &str, parameters: Value) -> Value {
        self.ask_in(Detail::Id, name, parameters)
    }

    fn readers(&mut self, field: &str) -> Value {
        self.ask("getFieldReaders", json!({"fieldId": field}))
    }

    fn writers(&mut self, field: &str) -> Value {
        self.ask("getFieldWriters", json!({"fieldId": field}))
    }

    fn impact(&mut self, path: &str) -> Value {
        self.ask("getMutationImpact", json!({"location": location(path)}))
    }
}

fn for_each(operation: Value) -> Value {
    json!({"kind": "for-each", "collection": named("orders"), "scopeId": "one", "operations": [operation]})
}

fn remove(target: &str) -> Value {
    json!({"kind": "remove", "target": location(target)})
}

fn record(entity: &str, field: &str) -> Value {
    json!({"kind": "object", "entityId": entity, "entries": [{"fieldId": field, "value": named("x")}]})
}

fn insert(target: &str, value: Value) -> Value {
    json!({"kind": "insert", "target": location(target), "value": value})
}

fn transition(id: &str, entity: &str) -> Value {
    json!({"id": id, "kind": "transition-constraint", "entityId": entity, "previousScopeId": "old",
        "proposedScopeId": "new", "expression": {"kind": "literal", "value": true}})
}

fn derived(id: &str, derivation: Value) -> Value {
    json!({"id": id, "kind": "state", "valueType": list_of("order"), "derivation": derivation})
}

#[test]
fn detail_applies_to_every_node_of_an_answer() {
    let mut shop = Shop::with([]);
    let mut nodes =
        |detail| shop.ask_in(detail, "getSubgraph", json!({"root": "orders"}))["nodes"].take();
    assert_eq!(nodes(Detail::Id), json!(["orders", "order"]));
    let summaries = json!([{"id": "orders", "kind": "state"}, {"id": "order", "kind": "entity", "name": "Order"}]);
    assert_eq!(nodes(Detail::Summary), summaries);
    assert_eq!(nodes(Detail::Full)[0], state("orders", "order"));
}

#[test]
fn an_unknown_id_has_an_empty_answer_and_a_misspelt_kind_is_refused() {
    let mut shop = Shop::with([]);
    assert_eq!(shop.ask("getNode", json!({"id": "nothing"})), Value::Null);
    assert_eq!(shop.ask("isClientInvocable", json!({"actionId": "nothing"})), false);
    assert_eq!(
        shop.ask("getSubgraph", json!({"root": "nothing"})),
        json!({"nodes": [], "edges": []})
    );
    assert_eq!(shop.impact("nothing")["directWriters"], json!([]));
    let error =
        serde_json::from_value::<Query>(json!({"getEdges": {"id": "orders", "kinds": ["raeds"]}}))
            .unwrap_err();
    assert!(error.to_string().contains("reads"), "{error}");
}

#[test]
fn referenced_by_enters_a_definition_once_ahead_of_its_arguments() {
    let expression = either(using("d", named("a")), using("d", named("a")));
    let found = Shop::with([definition("d", named("orders"))])
        .ask("referencedBy", json!({"expression": expression}));
    assert_eq!(found, json!(["orders", "a", "a"]));
}

#[test]
fn field_readers_include_the_members_of_nested_repeats() {
    let mut shop = Shop::with([
        repeat("outer", named("orders"), "inner"),
        repeat("inner", field(named("outer"), "lines"), "label"),
        text("label", field(named("inner"), "qty")),
    ]);
    assert_eq!(shop.readers("qty"), json!(["label"]));
}

#[test]
fn field_readers_include_reads_through_named_expressions_and_projections() {
    let all = || using("all", named("x"));
    let mut sweep = for_each(set("other", field(named("one"), "status")));
    sweep["collection"] = all();
    let projected =
        json!({"kind": "map", "source": named("x"), "scopeId": "m", "projection": named("orders")});
    let mut shop = Shop::with([
        definition("all", named("orders")),
        definition("status_of", field(named("it"), "status")),
        text("label", using("status_of", named("payload"))),
        action("sweep", [sweep]),
        json!({"id": "shown", "kind": "field-display", "source": all(), "fieldId": "status"}),
        text("mapped", field(projected, "status")),
        text("unrelated", all()),
    ]);
    assert_eq!(shop.readers("status"), json!(["status_of", "label", "sweep", "shown", "mapped"]));
}

#[test]
fn field_readers_include_guards_authorization_and_callers() {
    let status = || field(named("orders"), "status");
    let mut shop = Shop::with([
        json!({"id": "guarded", "kind": "action", "guards": [{"condition": status()}]}),
        json!({"id": "authorized", "kind": "action", "authorization": status()}),
        action("caller", [invoke("guarded")]),
        action("writer", [set("orders.[number].status", named("x"))]),
    ]);
    assert_eq!(shop.readers("status"), json!(["guarded", "authorized", "caller"]));
    assert_eq!(shop.readers("number"), json!(["writer"]));
}

#[test]
fn an_input_reads_its_bound_value_and_its_option_fields() {
    let mut shop = Shop::with([json!({"id": "pick", "kind": "input",
        "binding": {"location": location("orders.[number].lines.[sku].qty")},
        "options": {"source": named("x"), "valueFieldId": "value", "labelFieldId": "status"}})]);
    for read in ["qty", "lines", "sku", "value", "status"] {
        assert_eq!(shop.readers(read), json!(["pick"]), "{read}");
    }
    assert_eq!(shop.writers("qty"), json!(["pick"]));
    assert_eq!(shop.writers("status"), json!([]));
}

#[test]
fn field_writers_include_whole_records_at_any_depth() {
    let effect = json!({"kind": "writes-state", "stateId": "orders"});
    let mut shop = Shop::with([
        action("replace", [set("orders.[number]", record("order", "number"))]),
        action("copy", [insert("orders", named("x"))]),
        action("with_lines", [insert("orders", record("order", "lines"))]),
        action("bare", [insert("orders", record("order", "number"))]),
        action("drop", [remove("orders.[number].lines.[sku]")]),
        action(
            "native",
            [json!({"kind": "native", "implementationId": "n", "declaredEffects": [effect]})],
        ),
    ]);
    assert_eq!(shop.writers("qty"), json!(["replace", "copy", "with_lines", "drop", "native"]));
    assert_eq!(shop.writers("status"), json!(["replace", "copy", "native"]));
}

#[test]
fn field_writers_include_fields_before_a_selector_loops_and_callers() {
    let mut shop = Shop::with([
        action("edit", [for_each(set("orders.[number].lines.[sku].qty", named("x")))]),
        action("caller", [invoke("edit")]),
    ]);
    assert_eq!(shop.writers("lines"), json!(["edit", "caller"]));
    assert_eq!(shop.writers("sku"), json!([]));
}

#[test]
fn actions_for_an_entity_include_nested_records_loops_definitions_and_callers() {
    let mut shop = Shop::with([
        definition("fresh", record("line", "sku")),
        action("edit", [set("orders.[number].lines.[sku].qty", named("x"))]),
        action("looped", [for_each(insert("other", record("line", "sku")))]),
        action("defined", [insert("other", using("fresh", named("x")))]),
        action("caller", [invoke("edit")]),
        action("unrelated", [set("orders.[number].status", named("x"))]),
    ]);
    let found = shop.ask("getActionsForEntity", json!({"entityId": "line"}));
    assert_eq!(found, json!(["edit", "looped", "defined", "caller"]));
}

#[test]
fn destructive_actions_include_loops_and_callers() {
    let mut shop = Shop::with([
        action("purge", [for_each(remove("orders.[number]"))]),
        action("caller", [invoke("purge")]),
        action("harmless", [insert("orders", named("x"))]),
    ]);
    assert_eq!(shop.ask("findDestructiveActions", json!({})), json!(["purge", "caller"]));
}

#[test]
fn impact_finds_writers_that_a_merged_edge_hides() {
    let status = || set("orders.[number].status", named("x"));
    let mut shop = Shop::with([
        action("both", [status(), remove("orders.[number]")]),
        action("container", [set("orders.[number].lines", named("x"))]),
        action("unrelated", [status()]),
        action("caller", [invoke("both")]),
    ]);
    assert_eq!(
        shop.impact("orders.[number].lines.[sku].qty")["directWriters"],
        json!(["both", "container", "caller"])
    );
}

#[test]
fn impact_follows_derived_state_to_rules_and_into_dialogs() {
    let mut shop = Shop::with([
        derived("open", named("orders")),
        derived("late", named("open")),
        constraint("few_late", None, named("late")),
        constraint("own", Some("order"), either(field(named("order"), "number"), named("late"))),
        constraint("unrelated", Some("order"), field(named("order"), "number")),
        text("label", named("late")),
        json!({"id": "box", "kind": "dialog", "openWhen": named("x"), "title": "T", "children": ["label"], "closeActionId": "x"}),
        json!({"id": "page", "kind": "view", "children": ["box"]}),
        json!({"id": "other_page", "kind": "view", "children": []}),
    ]);
    let impact = shop.impact("orders.[number].status");
    assert_eq!(impact["dependentDerivedStates"], json!(["open", "late"]));
    assert_eq!(impact["affectedConstraints"], json!(["few_late", "own"]));
    assert_eq!(impact["affectedViews"], json!(["page"]));
}

#[test]
fn rules_of_nested_and_enclosing_records_protect_a_location() {
    let mut shop = Shop::with([
        constraint("has_lines", Some("order"), field(named("order"), "lines")),
        constraint("has_qty", Some("line"), field(named("line"), "qty")),
        transition("line_moves", "line"),
        transition("order_moves", "order"),
        transition("unrelated", "other"),
    ]);
    let expected = json!({"constraints": ["has_lines", "has_qty"], "transitionConstraints": ["line_moves", "order_moves"]});
    for path in ["orders", "orders.[number].lines", "orders.[number].lines.[sku].qty"] {
        assert_eq!(
            shop.ask("getRulesProtecting", json!({"location": location(path)})),
            expected,
            "{path}"
        );
    }
}

#[test]
fn a_constraint_that_compares_whole_records_watches_every_field() {
    let whole =
        json!({"kind": "binary", "operator": "neq", "left": named("order"), "right": named("x")});
    let mut shop = Shop::with([constraint(
        "differs",
        Some("order"),
        either(field(named("order"), "number"), whole),
    )]);
    assert_eq!(shop.impact("orders.[number].status")["affectedConstraints"], json!(["differs"]));
}

#[test]
fn a_native_operation_without_effects_is_a_gap() {
    assert_eq!(Shop::with([]).impact("orders")["analysisComplete"], true);
    let impact =
        Shop::with([action("sync", [json!({"kind": "native", "implementationId": "crm"})])])
            .impact("orders");
    assert_eq!(impact["analysisComplete"], false);
    assert_eq!(
        impact["analysisGaps"],
        json!(["sync runs the native operation \"crm\" without declaring its effects"])
    );
}

#[test]
fn the_outside_world_is_reached_through_invoke() {
    let on = |id, event, action| json!({"id": id, "kind": "trigger", "actionId": action, "when": {"kind": "event", "eventId": event}});
    let mut shop = Shop::with([
        json!({"id": "mail", "kind": "integration"}),
        json!({"id": "send", "kind": "integration-operation", "integrationId": "mail", "mode": "effect"}),
        json!({"id": "files", "kind": "storage"}),
        json!({"id": "arrived", "kind": "event"}),
        json!({"id": "inbox", "kind": "subscription", "integrationId": "mail", "eventId": "arrived"}),
        on("on_arrived", "arrived", "caller"),
        on("on_sent", "sent", "settle"),
        action(
            "notify",
            [
                json!({"kind": "integration-effect", "operationId": "send", "succeededEventId": "sent"}),
            ],
        ),
        action(
            "keep",
            [json!({"kind": "blob-commit", "storageId": "files", "blobKey": named("x")})],
        ),
        action("caller", [invoke("notify"), invoke("keep")]),
        action("settle", []),
    ]);
    assert_eq!(shop.ask("getEffectsForAction", json!({"actionId": "caller"})), json!(["send"]));
    assert_eq!(
        shop.ask("getActionsUsingIntegration", json!({"integrationId": "mail"})),
        json!(["notify", "caller"])
    );
    assert_eq!(
        shop.ask("getActionsUsingStorage", json!({"storageId": "files"})),
        json!(["keep", "caller"])
    );
    let reached =
        shop.ask("getActionsReachableFromSubscription", json!({"subscriptionId": "inbox"}));
    assert_eq!(reached, json!(["caller", "notify", "keep", "settle"]));
    assert_eq!(shop.ask("getExternalDependencies", json!({}))["storages"], json!(["files"]));
    assert_eq!(shop.ask("getExternalEventSources", json!({}))["storages"], json!(["files"]));
}

#[test]
fn long_cycles_of_invokes_derivations_and_children_are_walked_whole() {
    const LENGTH: usize = 5000;
    let links = (0..LENGTH).flat_map(|n| {
        let next = (n + 1) % LENGTH;
        [
            action(&format!("a{n}"), [invoke(&format!("a{next}"))]),
            derived(&format!("s{n}"), named(&format!("s{next}"))),
            json!({"id": format!("v{n}"), "kind": "view", "children": [format!("v{next}")]}),
        ]
    });
    let mut shop = Shop::with(links.chain([
        json!({"id": "s0", "kind": "state", "valueType": list_of("order"), "authority": "server"}),
        action("a0", [set("s0", named("x")), invoke("a1")]),
        json!({"id": "v0", "kind": "view", "children": ["v1"], "visibleWhen": named("s1")}),
    ]));
    let impact = shop.impact("s0");
    let count = |key: &str| impact[key].as_array().unwrap().len();
    assert_eq!(
        ["directWriters", "dependentDerivedStates", "affectedViews"].map(count),
        [LENGTH, LENGTH - 1, LENGTH]
    );
    let entries = (0..LENGTH).map(|n| json!({"action": format!("a{n}"), "stateIds": ["s0"]}));
    assert_eq!(shop.ask("getActionsAffectingServerState", json!({})), Value::from_iter(entries));
}

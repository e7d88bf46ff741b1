use axiom_agent_api::Side;

use super::*;

#[track_caller]
fn gives(ours: Value, theirs: Value, both: Value) {
    let merged = merge(ours, theirs);
    assert_eq!(merged.clashes, []);
    assert_eq!(merged.graph.to_string(), format!("{:#}", edited(both)));
}

#[track_caller]
fn clashes(ours: Value, theirs: Value, place: &str) {
    for merged in [merge(ours.clone(), theirs.clone()), merge(theirs, ours)] {
        let places = merged
            .clashes
            .iter()
            .map(|it| format!("{}{}", it.node_id.map_or("", |id| id.as_str()), it.pointer));
        assert_eq!(places.collect::<Vec<_>>(), [place]);
    }
}

fn text(id: &str) -> Value {
    json!({"id": id, "kind": "text", "value": id})
}

#[test]
fn separate_changes_are_both_kept() {
    gives(
        json!({"a": text("a"), "home/children/+2": "a", "/name": "Store"}),
        json!({"b": text("b"), "home/children/+2": "b", "home/children/0": null, "title": null, "/version": "2"}),
        json!({"a": text("a"), "b": text("b"), "title": null, "home/children": ["note", "a", "b"], "/name": "Store", "/version": "2"}),
    );
    let edge = |id| json!({"id": id, "from": "home", "to": "orders", "kind": "reads"});
    gives(
        json!({"/edges/a": edge("a"), "title/presentation": {"role": "muted"}}),
        json!({"/edges/b": edge("b"), "title/presentation": {"textRole": "display"}, "/principalEntityId": null}),
        json!({"/edges/a": edge("a"), "/edges/b": edge("b"), "/principalEntityId": null,
            "title/presentation": {"role": "muted", "textRole": "display"}}),
    );
    let same = json!({"a": text("a"), "home/children/+0": "a"});
    gives(same.clone(), json!({"a": text("a"), "home/children/+2": "a"}), same);
}

#[test]
fn an_edit_follows_its_item() {
    gives(
        json!({"orders/initialValue": [{"number": "b", "status": "open"}, {"number": "a", "status": "open"}]}),
        json!({"orders/initialValue/0/status": "paid"}),
        json!({"orders/initialValue": [{"number": "b", "status": "open"}, {"number": "a", "status": "paid"}]}),
    );
    gives(
        json!({"reset/guards/0": null}),
        json!({"reset/guards/1/condition/right/value": 99}),
        json!({"reset/guards/0": null, "reset/guards/0/condition": binary(read("to"), "lt", literal(99))}),
    );
    // Another record in the same place is not the one that was edited.
    clashes(
        json!({"orders/initialValue/0/number": "c"}),
        json!({"orders/initialValue/0/status": "paid"}),
        "orders/initialValue/0",
    );
}

#[test]
fn a_true_conflict_is_named() {
    clashes(json!({"title/value": "A"}), json!({"title/value": "B"}), "title/value");
    clashes(json!({"/name": "A"}), json!({"/name": "B"}), "/name");
    clashes(json!({"positive": null}), json!({"positive/name": "B"}), "positive");
    clashes(json!({"a": text("a")}), json!({"a": text("a"), "a/name": "A"}), "a");
    clashes(
        json!({"may_edit/expression": literal(true)}),
        json!({"may_edit/expression/arguments": {}}),
        "may_edit/expression",
    );
    clashes(
        json!({"line/fields/+1": {"id": "x"}}),
        json!({"line/fields/+1": {"id": "x", "required": true}}),
        "line/fields/1",
    );
    let only = |source| json!({"wipe/invocation": {"allowedSources": [source]}});
    clashes(only("client"), only("system"), "wipe/invocation/allowedSources");
    let fields = |order: [usize; 3]| json!({"order/fields": order.map(|at| document()["nodes"]["order"]["fields"][at].clone())});
    clashes(fields([1, 0, 2]), fields([0, 2, 1]), "order/fields");
}

#[test]
fn two_edits_of_one_rule_type_or_operation_are_never_blended() {
    let nodes = &document()["nodes"];
    for (ours, theirs, place) in [
        (json!({"operator": "neq"}), json!({"right/value": "guest"}), "is_admin/expression"),
        (json!({"values/0": null}), json!({"values/+2": "lost"}), "order/fields/1/valueType"),
        (json!({"target/stateId": "zoom"}), json!({"value": literal(0)}), "reset/operations/0"),
        (
            json!({"condition/operator": "neq"}),
            json!({"failureMode/code": "tiny"}),
            "reset/guards/0",
        ),
        (json!({"kind": "interval"}), json!({"afterMs": 2}), "early/when"),
    ] {
        let below = |edits: Value| -> Value {
            edits
                .as_object()
                .unwrap()
                .iter()
                .map(|(key, value)| (format!("{place}/{key}"), value.clone()))
                .collect()
        };
        let (ours, theirs) = (below(ours), below(theirs));
        clashes(ours.clone(), theirs.clone(), place);
        let [base, ours, theirs] = [json!({}), ours, theirs].map(|edits| graph(&edited(edits)));
        for (side, whole) in [(Side::Ours, &ours), (Side::Theirs, &theirs)] {
            assert_eq!(
                json!(Merge::of(&base, &ours, &theirs, Some(side)).unwrap().graph),
                json!(whole)
            );
        }
    }
    let swapped = json!({"final/previousScopeId": "is", "final/proposedScopeId": "was"});
    clashes(swapped, json!({"final/expression": field("was", "status")}), "final");
    let zoom_to = |number| json!({"tick/operations/+1": set("zoom", literal(number))});
    clashes(zoom_to(1), zoom_to(2), "tick/operations");
    let invoking = |ids: [&str; 2]| json!({"tick/operations": ids.map(|id| json!({"kind": "invoke", "actionId": id}))});
    clashes(invoking(["a", "b"]), invoking(["c", "d"]), "tick/operations");

    let input = |state, field| {
        let location = json!({"kind": "field", "target": {"kind": "state", "stateId": state}, "fieldId": field});
        graph(&edited(
            json!({"edit": {"id": "edit", "kind": "input", "binding": {"location": location}}}),
        ))
    };
    let merged = Merge::of(&input("a", "x"), &input("b", "x"), &input("a", "y"), None).unwrap();
    assert_eq!(merged.clashes[0].pointer, "/binding/location");

    // Data that only looks like an expression is merged by key.
    let noted = |operator, role| {
        let mut rule = nodes["is_admin"]["expression"].clone();
        (rule["operator"], rule["right"]["value"]) = (json!(operator), json!(role));
        graph(&edited(json!({"title/metadata": rule})))
    };
    let merged = Merge::of(&noted("eq", "a"), &noted("neq", "a"), &noted("eq", "b"), None).unwrap();
    assert_eq!(json!(merged.graph), json!(noted("neq", "b")));
}

#[test]
fn an_edit_does_not_land_on_an_expression_that_was_put_around_its_own() {
    let (p, q, r) = (read("p"), read("q"), read("r"));
    let narrow = binary(p.clone(), "and", q.clone());
    let wide = binary(narrow.clone(), "and", r.clone());
    for rules in [
        [narrow.clone(), wide.clone(), binary(p, "or", q)],
        [wide, narrow.clone(), binary(narrow, "or", r)],
    ] {
        let [base, one, other] =
            rules.map(|rule| graph(&edited(json!({"reset/authorization": rule}))));
        for (ours, theirs) in [(&one, &other), (&other, &one)] {
            let clashes = Merge::of(&base, ours, theirs, None).unwrap().clashes;
            assert_eq!(
                clashes.iter().map(|it| &it.pointer).collect::<Vec<_>>(),
                ["/authorization"]
            );
        }
    }
}

#[test]
fn a_preferred_side_decides_only_the_conflict() {
    let [base, ours, theirs] = [
        json!({}),
        json!({"title/value": "A", "note/value": "A"}),
        json!({"title/value": "B", "/name": "B"}),
    ]
    .map(|edits| graph(&edited(edits)));
    for (side, title) in [(Side::Ours, "A"), (Side::Theirs, "B")] {
        let merged = Merge::of(&base, &ours, &theirs, Some(side)).unwrap().graph;
        assert_eq!(
            json!(merged),
            edited(json!({"title/value": title, "note/value": "A", "/name": "B"}))
        );
    }
}

#[test]
fn only_errors_of_neither_side_count() {
    let removal = json!({"note": null, "home/children/1": null});
    let merged = merge(
        removal.clone(),
        json!({"other": {"id": "other", "kind": "view", "children": ["note"]}}),
    );
    assert_eq!(
        merged.errors.iter().map(|error| &error.pointer).collect::<Vec<_>>(),
        ["/nodes/other/children/0"]
    );
    assert_eq!(merge(removal, json!({"root/viewId": "missing"})).errors, []);
}

#[test]
fn our_text_and_their_node_order_are_kept() {
    let windows = |document: Value| {
        format!("\u{feff}{document:#}\n")
            .replace("  ", "\t")
            .replace('\n', "\r\n")
            .replace(": 9", ": 9.00")
    };
    let ours = Graph::parse(&windows(edited(json!({"/name": "Store"})))).unwrap();
    let theirs = moved_first(edited(json!({"reset/name": "Reset", "a": text("a")})), "late");
    let merged =
        Merge::of(&graph(&document()), &ours, &Graph::parse(&theirs.to_string()).unwrap(), None)
            .unwrap();
    let both = moved_first(
        edited(json!({"/name": "Store", "reset/name": "Reset", "a": text("a")})),
        "late",
    );
    assert_eq!(merged.graph.to_string(), windows(both));
}

#[test]
fn a_repeated_key_is_refused_rather_than_dropped() {
    let base = graph(&document());
    let twice = Graph::parse(&base.to_string().replace("\"note\": {", "\"title\": {")).unwrap();
    assert!(
        Merge::of(&base, &base, &twice, None)
            .unwrap_err()
            .to_string()
            .starts_with("their graph has a key twice")
    );
}

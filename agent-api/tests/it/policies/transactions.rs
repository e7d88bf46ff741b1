use axiom_agent_api::{ChangeSet, Detail, Gate, ReportForm, StoredChange, Workspace};

use super::*;
use crate::transactions::{commit, finish, gated, operations, revert, saved, stage};

fn graph(workspace: &Workspace) -> &Graph {
    workspace.graph(None).unwrap()
}

fn ask(workspace: &mut Workspace, query: Value) -> Value {
    json!(workspace.query(None, &serde_json::from_value(query).unwrap(), Detail::Full).unwrap())
}

fn error_of(graph: Graph, operation: Value) -> String {
    Workspace::new(graph)
        .run(operations(json!([operation])), &gated(Gate::Valid), &mut saved)
        .unwrap_err()
        .to_string()
}

fn batch(items: u8) -> Value {
    json!({"op": "setPolicy", "key": "batchPolicy", "value": {"operationId": "price", "batchPath": "/prices", "maxItems": items}})
}

fn telemetry(series: u8) -> Value {
    json!({"op": "setPolicy", "key": "serverTelemetry", "value": {"maxSeries": series}})
}

#[test]
fn the_first_policy_makes_the_file_in_the_graphs_style_and_a_revert_removes_it() {
    let mut workspace = Workspace::new(shop().with_policies(None));
    let before = graph(&workspace).clone();
    let change = commit(&mut workspace, json!([batch(2), telemetry(1), batch(3)]));
    let expected = json!({"batchPolicy": [batch(3)["value"]], "serverTelemetry": {"maxSeries": 1}});
    assert_eq!(graph(&workspace).policies_text().unwrap(), format!("{expected:#}\n"));
    assert!(graph(&workspace).files_changed_since(&before) == [before.frame().policies_file]);
    assert_eq!(
        json!(workspace.history()[0].in_form(ReportForm::Delta))["operations"][0],
        json!({"kind": "set-policy", "key": "batchPolicy", "target": "price"})
    );
    revert(&mut workspace, &change).unwrap();
    assert_eq!(graph(&workspace).policies_text(), None);
}

#[test]
fn policies_are_read_back_with_their_defaults_and_take_compact_text() {
    let mut workspace = Workspace::new(shop());
    let stream = json!({"path": "/rows", "transport": "ndjson", "eventId": "added", "authorization": {"$expr": "true"}});
    commit(
        &mut workspace,
        json!([batch(2), {"op": "setPolicy", "key": "streamPolicy", "value": stream}]),
    );
    assert_eq!(written(graph(&workspace))["streamPolicy"][1]["authorization"], literal(true));
    assert_eq!(
        ask(&mut workspace, json!({"getPolicies": {"key": "batchPolicy"}})),
        json!([{"key": "batchPolicy", "target": "price", "file": "policies", "pointer": "/batchPolicy/0", "value": batch(2)["value"],
            "defaults": {"maxBytes": 65_536, "windowMs": 100}}])
    );
    let about_bump = ask(&mut workspace, json!({"getPolicies": {"id": "bump"}}));
    assert_eq!(
        Vec::from_iter(about_bump.as_array().unwrap().iter().map(|it| &it["target"])),
        ["price", "/scores"]
    );
    assert_eq!(ask(&mut workspace, json!({"getOverview": {}}))["policies"]["outbound"], 2);
    assert_eq!(
        ask(&mut workspace, json!({"findReferences": {"id": "token"}})),
        json!([{"nodeId": null, "file": "policies", "pointer": "/outbound/1/idempotencyField", "role": "parameter"}])
    );
}

#[test]
fn the_gate_covers_both_files_and_tells_declarations_apart() {
    let blocking = |graph: Graph, list: Value| {
        let outcome = Workspace::new(graph)
            .run(operations(list), &gated(Gate::NoNewErrors), &mut saved)
            .unwrap();
        Vec::from_iter(outcome.blocking.into_iter().map(|finding| finding.pointer))
    };
    assert_eq!(
        blocking(shop(), json!([{"op": "removeNode", "id": "charge"}])),
        ["/outbound/1/operationId"]
    );
    let broken = || edited(json!({"/outbound/1/attempts": 9}));
    // An old error that moves up its list, or follows a rename, is not new. The same error
    // elsewhere is.
    let moved = json!([{"op": "removePolicy", "key": "outbound", "target": "price"}, {"op": "renameId", "from": "charge", "to": "pay"}]);
    assert_eq!(blocking(broken(), moved), [""; 0]);
    let swapped = json!([{"op": "removePolicy", "key": "outbound", "target": "charge"}, batch(33)]);
    assert_eq!(blocking(broken(), swapped), ["/batchPolicy/0/maxItems"]);
}

#[test]
fn a_rename_reaches_every_mention_and_no_column() {
    let mut workspace = Workspace::new(shop());
    let ids = [
        "price", "token", "firm", "code", "bump", "rows", "photo", "files", "level", "added",
        "is_open",
    ];
    let renames = |pairs: [(String, String); 11]| {
        json!(pairs.map(|(from, to)| json!({"op": "renameId", "from": from, "to": to})))
    };
    commit(&mut workspace, renames(ids.map(|id| (id.into(), format!("{id}\"2")))));
    assert_eq!(findings(graph(&workspace)), [""; 0]);
    let insert = &written(graph(&workspace))["insertBatch"][0];
    assert_eq!(
        (&insert["fields"], &insert["values"]["code"]["field"]),
        (&json!({"code\"2": "code"}), &json!("code\"2"))
    );
    commit(&mut workspace, renames(ids.map(|id| (format!("{id}\"2"), id.into()))));
    assert_eq!(graph(&workspace).policies_text(), shop().policies_text());
}

#[test]
fn a_cascade_takes_declarations_along_trims_lists_and_leaves_rules_to_a_person() {
    let cascade = |id: &str| json!({"op": "removeNode", "id": id, "cascade": true});
    let after = |graph: Graph, id| {
        let mut workspace = Workspace::new(graph);
        commit(&mut workspace, json!([cascade(id)]));
        written(self::graph(&workspace))
    };
    for (id, edits) in [
        ("charge", json!({"/outbound/1": null})),
        ("attach", json!({"/multipart": null})),
        ("files", json!({"/multipart": null})),
        ("added", json!({"/streamPolicy/1": null})),
        (
            "bump",
            json!({"/serverCache/0/invalidateOn/0": null, "/streamPolicy/0/actionIds/0": null}),
        ),
    ] {
        assert_eq!(after(shop(), id), written(&edited(edits)), "{id}");
    }
    let alone = edited(
        json!({"/streamPolicy/0/stateIds": ["level"], "/nodes/is_open/expression": literal(true)}),
    );
    assert_eq!(after(alone, "level"), written(&edited(json!({"/streamPolicy/0": null}))));
    assert!(
        error_of(shop(), cascade("is_open"))
            .ends_with(", /streamPolicy/0/authorization/expressionId in policies")
    );
}

#[test]
fn what_cannot_be_told_or_would_be_lost_is_refused() {
    let remove = |target: Value| json!({"op": "removePolicy", "key": "outbound", "target": target});
    let rename = |to| json!({"op": "renameId", "from": "price", "to": to});
    let unreadable = || shop().with_policies(Some("{"));
    let twice = || edited(json!({"/outbound/-": policies()["outbound"][0]}));
    for (graph, operation, reason) in [
        (shop(), remove(json!("prize")), "no `outbound` for `prize`; did you mean `price`?"),
        (shop(), remove(Value::Null), "`target` must be the `operationId`"),
        (
            shop(),
            json!({"op": "setPolicy", "key": "multipart", "value": {}}),
            "needs a string `path`",
        ),
        (edited(json!({"/batchPolicy": 1})), batch(1), "is not a list"),
        (
            edited(json!({"/outbound/1/operationId": "gone"})),
            rename("gone"),
            "/outbound/1/operationId in policies mentions it",
        ),
        (twice(), remove(json!("price")), "twice"),
        (twice(), rename("cost_of"), "twice"),
        (unreadable(), batch(1), "must be mended first (not JSON"),
        (unreadable(), rename("cost_of"), "must be mended first"),
    ] {
        let found = error_of(graph, operation);
        assert!(found.contains(reason), "{found}");
    }
}

#[test]
fn transactions_conflict_only_over_one_declaration() {
    let mut workspace = Workspace::new(shop());
    let [first, second, third] =
        [batch(2), telemetry(3), batch(4)].map(|it| stage(&mut workspace, json!([it])));
    let change = finish(&mut workspace, &first).unwrap().change.unwrap().id;
    workspace.adopt(graph(&workspace).with_policies(Some(&written(graph(&workspace)).to_string())));
    assert!(finish(&mut workspace, &second).unwrap().committed);
    let conflict = finish(&mut workspace, &third).unwrap_err();
    assert_eq!(conflict.data()["policies"], json!([{"key": "batchPolicy", "target": "price"}]));
    revert(&mut workspace, &change).unwrap();
    let expected = written(&edited(json!({"/serverTelemetry/maxSeries": 3})));
    assert_eq!(graph(&workspace).policies_text().unwrap(), expected.to_string());
}

#[test]
fn random_edits_give_what_they_say_and_their_stored_form_undoes_them_exactly() {
    let stored = |change: &ChangeSet| {
        let text = serde_json::to_string(&StoredChange::from(change)).unwrap();
        serde_json::from_str::<StoredChange>(&text).unwrap().restore().unwrap()
    };
    let pretty = shop().policies_text().unwrap().to_owned();
    let odd = "\u{feff} { \"outbound\" : [ ] ,\r\n\t\"serverTelemetry\":null, \"batchPolicy\": null }\r\n";
    let files = [None, Some("{ }"), Some(odd), Some(&*pretty), Some(&*policies().to_string())]
        .map(|it| it.map(str::to_owned));
    let all = ask(&mut Workspace::new(shop()), json!({"getPolicies": {}}));
    for (seed, file) in files.iter().enumerate() {
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let (mut workspace, mut undo) =
            (Workspace::new(shop().with_policies(file.as_deref())), Vec::new());
        for _ in 0..60 {
            let (before, chosen) =
                (graph(&workspace).clone(), rng.choice(all.as_array().unwrap()).unwrap());
            let listed = |workspace: &mut Workspace| -> serde_json::Map<_, _> {
                let listed = ask(workspace, json!({"getPolicies": {}}));
                listed
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| (format!("{}{}", it["key"], it["target"]), it["value"].clone()))
                    .collect()
            };
            let (mut expected, name) =
                (listed(&mut workspace), format!("{}{}", chosen["key"], chosen["target"]));
            let mut value = chosen["value"].clone();
            if let Some((key, default)) = rng.choice(chosen["defaults"].as_object().unwrap()) {
                value[key] = default.clone();
            }
            let operation = match rng.bool() && expected.remove(&name).is_some() {
                true => {
                    json!({"op": "removePolicy", "key": chosen["key"], "target": chosen["target"]})
                }
                false => {
                    json!({"op": "setPolicy", "key": chosen["key"], "value": *expected.entry(name).and_modify(|old| *old = value.clone()).or_insert(value)})
                }
            };
            commit(&mut workspace, json!([operation]));
            assert_eq!(listed(&mut workspace), expected, "seed {seed}");
            undo.push((stored(workspace.history().last().unwrap()), before));
        }
        for (change, expected) in undo.into_iter().rev() {
            workspace.undo(&change, &gated(Gate::Valid), &mut saved).unwrap();
            assert_eq!(graph(&workspace).policies_text(), expected.policies_text(), "seed {seed}");
        }
    }
}

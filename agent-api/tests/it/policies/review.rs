use axiom_agent_api::{Diff, Merge, Side, Workspace, markers};

use super::*;
use crate::transactions::commit;

fn risks(old: &Graph, new: &Graph) -> Vec<String> {
    Diff::between(old, new)
        .risks
        .iter()
        .map(|risk| format!("{} {}", risk.code, risk.node_id))
        .collect()
}

#[test]
fn a_diff_goes_by_declaration_and_ignores_layout_and_order() {
    let swapped = json!({"/outbound": [policies()["outbound"][1], policies()["outbound"][0]]});
    let minified = shop().with_policies(Some(&written(&edited(swapped)).to_string()));
    assert!(Diff::between(&shop(), &minified).is_empty());
    let new = edited(
        json!({"/outbound/1/attempts": 2, "/outbound/0": null, "/serverTelemetry/maxSeries": 9}),
    );
    assert_eq!(
        json!(Diff::between(&shop(), &new).changes),
        json!([
            {"nodeId": null, "kind": "removed", "file": "policies", "pointer": "/outbound/0", "before": policies()["outbound"][0]},
            {"nodeId": null, "kind": "added", "file": "policies", "pointer": "/outbound/0/attempts", "after": 2},
            {"nodeId": null, "kind": "changed", "file": "policies", "pointer": "/serverTelemetry/maxSeries", "before": 8, "after": 9},
        ])
    );
    assert_eq!(Diff::between(&shop(), &shop().with_policies(Some("{"))).changes[0].pointer, "");
}

#[test]
fn risks_are_told_of_the_node_that_a_policy_is_about() {
    let cache = |isolation| json!({"operationId": "price", "isolation": isolation, "invalidateOn": ["bump", "tick"]});
    let cases = json!([
        ["/serverCache/0", cache("public"), ["ACCESS_WIDENED price"]],
        ["/serverCache/0", cache("principal"), []],
        ["/serverCache/0/tenantFieldId", "teams", ["ACCESS_CHANGED price"]],
        ["/serverCache/0/invalidateOn/0", null, ["RULE_REMOVED price"]],
        ["/outbound/0/attempts", 3, []],
        ["/insertBatch", null, ["DELIVERY_WEAKENED archive"]],
        ["/multipart/0/path", "/pictures", ["CLIENT_BREAKING attach"]],
        ["/multipart/0/maxBytes", 1, ["CLIENT_BREAKING attach"]],
        ["/multipart/0/fileField", "upload", ["CLIENT_BREAKING attach"]],
        ["/multipart/0/mediaTypes/0", null, ["CLIENT_BREAKING attach"]],
        ["/streamPolicy/0/authorization", null, ["ACCESS_WIDENED score"]],
        [
            "/streamPolicy/0/origins/0",
            "https://b.example",
            ["ACCESS_WIDENED score", "CLIENT_BREAKING score"]
        ],
        ["/streamPolicy/0/stateIds/1", null, ["CLIENT_BREAKING score"]],
        ["/streamPolicy/1/transport", "ndjson", ["CLIENT_BREAKING added"]],
        ["/streamPolicy/1/path", "/new", ["CLIENT_BREAKING added", "ACCESS_WIDENED added"]],
        ["/nodes/is_open/expression", literal(true), ["ACCESS_CHANGED score"]],
    ]);
    for case in cases.as_array().unwrap() {
        assert_eq!(
            json!(risks(&shop(), &edited(json!({case[0].as_str().unwrap(): case[1]})))),
            case[2],
            "{case}"
        );
    }
    let once =
        edited(json!({"/outbound/1/safety": "unsafe", "/outbound/1/idempotencyField": null}));
    assert_eq!(risks(&once, &shop()), ["DELIVERY_WEAKENED charge"]);

    let mut workspace = Workspace::new(shop());
    commit(
        &mut workspace,
        json!(
            ["price", "archive", "tick"]
                .map(|id| json!({"op": "renameId", "from": id, "to": format!("{id}2")}))
        ),
    );
    assert_eq!(risks(&shop(), workspace.graph(None).unwrap()), [""; 0]);
}

#[test]
fn a_merge_joins_declarations_and_their_keys_over_our_text() {
    let stream = |path| json!({"path": path, "transport": "sse", "stateIds": ["score"]});
    let ours =
        json!({"/outbound/1/attempts": 2, "/outbound/0": null, "/streamPolicy/-": stream("/ours")});
    let theirs = json!({"/outbound/1/backoffMs": 1, "/serverTelemetry": null, "/streamPolicy/-": stream("/theirs")});
    let merge = Merge::of(&shop(), &edited(ours), &edited(theirs), None).unwrap();
    let streams = [
        &policies()["streamPolicy"].as_array().unwrap()[..],
        &[stream("/ours"), stream("/theirs")],
    ]
    .concat();
    let both = json!({"/outbound/1/attempts": 2, "/outbound/1/backoffMs": 1, "/outbound/0": null, "/serverTelemetry": null,
        "/streamPolicy": streams});
    assert_eq!(
        (merge.graph.policies_text(), merge.clashes, merge.errors),
        (edited(both).policies_text(), vec![], vec![])
    );

    let [ours, theirs] = [2, 3].map(|count| edited(json!({"/outbound/1/attempts": count})));
    let merge = Merge::of(&shop(), &ours, &theirs, Some(Side::Theirs)).unwrap();
    assert_eq!(
        Vec::from_iter(merge.clashes.iter().map(|it| &it.pointer)),
        ["/outbound/1/attempts"]
    );
    assert_eq!(merge.graph.policies_text(), theirs.policies_text());

    let unreadable = Merge::of(&shop(), &ours, &shop().with_policies(Some("{")), None).unwrap_err();
    assert!(unreadable.to_string().starts_with("their policies cannot be merged"), "{unreadable}");
}

#[test]
fn a_merge_reports_what_the_graph_of_one_side_does_to_the_policies_of_the_other() {
    let (base, hidden) =
        (shop().with_policies(None), edited(json!({"/nodes/score/serverOnly": true})));
    let merge = Merge::of(&base, &hidden.with_policies(None), &shop(), None).unwrap();
    assert_eq!(
        Vec::from_iter(merge.errors.iter().map(|it| &it.pointer)),
        ["/streamPolicy/0/stateIds/0"]
    );
    let text = crate::review::conflicts::marked(&[base], &hidden.with_policies(None), &shop())
        .policies
        .unwrap();
    let [block] = &markers::find(&text)[..] else { panic!("{text}") };
    assert!(block.ours.is_empty() && text[block.theirs.clone()].contains("/scores"), "{text}");
}

#[test]
fn a_rule_or_a_request_comes_from_one_side() {
    for (ours, theirs, place) in [
        (
            json!({"/streamPolicy/1/authorization/operator": "neq"}),
            json!({"/streamPolicy/1/authorization/right/value": "x"}),
            "/streamPolicy/1/authorization",
        ),
        (
            json!({"/outbound/0/method": "head"}),
            json!({"/outbound/0/path": "/cost"}),
            "/outbound/0",
        ),
    ] {
        let ours = edited(ours);
        let merge = Merge::of(&shop(), &ours, &edited(theirs), Some(Side::Ours)).unwrap();
        assert_eq!(Vec::from_iter(merge.clashes.iter().map(|it| &it.pointer)), [place]);
        assert_eq!(merge.graph.policies_text(), ours.policies_text());
    }
}

//! Resolution, the findings about presentation, and its queries.

use axiom_agent_api::{Detail, Graph, Workspace, validate};
use serde_json::{Map, Value, json};

fn graph(theme: Value, nodes: Value) -> Graph {
    let nodes = nodes
        .as_array()
        .unwrap()
        .iter()
        .map(|node| (node["id"].as_str().unwrap().into(), node.clone()));
    Graph::parse(&json!({"id": "app", "theme": theme, "nodes": Map::from_iter(nodes)}).to_string())
        .unwrap()
}

fn ask(graph: &Graph, query: Value) -> Value {
    let query = serde_json::from_value(query).unwrap();
    json!(Workspace::new(graph.clone()).query(None, &query, Detail::Id).unwrap())
}

fn resolve(graph: &Graph, id: &str) -> Value {
    ask(graph, json!({"resolvePresentation": {"nodeId": id}}))
}

fn text(id: &str, presentation: Value) -> Value {
    json!({"id": id, "kind": "text", "value": id, "presentation": presentation})
}

fn container(id: &str, children: &[&str], presentation: Value) -> Value {
    json!({"id": id, "kind": "container", "children": children, "presentation": presentation})
}

fn button(id: &str, action: &str, presentation: Value) -> Value {
    json!({"id": id, "kind": "button", "label": id, "actionId": action, "presentation": presentation})
}

fn styled(presentation: Value) -> Graph {
    graph(Value::Null, json!([text("text", presentation)]))
}

fn error_paths(graph: &Graph) -> Vec<String> {
    let errors = validate(graph, None).errors;
    assert!(errors.iter().all(|error| error.code == "UNKNOWN_PRESENTATION_TOKEN"), "{errors:?}");
    errors.into_iter().map(|error| error.path.unwrap()).collect()
}

fn lints(graph: &Graph, code: &str) -> Vec<String> {
    validate(graph, None)
        .lints
        .into_iter()
        .filter(|lint| lint.code == code)
        .map(|lint| lint.pointer)
        .collect()
}

/// The details of each finding about presentation, under its code.
fn warnings(graph: &Graph) -> Value {
    let found = ask(graph, json!({"getPresentationWarnings": {}}));
    found
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| json!([finding["code"], finding["details"]]))
        .collect()
}

#[test]
fn any_json_in_a_presentation_is_an_unknown_token_at_its_path() {
    for (presentation, path) in [
        (json!({"colour": "red"}), "colour"),
        (json!({"role": null}), "role"),
        (json!({"layout": null}), "layout"),
        (json!({"padding": null}), "padding"),
        (json!({"sizing": "fill"}), "sizing"),
        (json!({"headingLevel": "1"}), "headingLevel"),
        (json!({"layout": {"wrap": "true"}}), "layout.wrap"),
        (json!({"layout": {"columns": 1.5}}), "layout.columns"),
        (json!({"layout": {"columns": {"minimum": "fill"}}}), "layout.columns.minimum"),
        (json!({"format": "date"}), "format.kind"),
        (json!({"format": {"kind": "date", "decimals": 2}}), "format.decimals"),
        (json!({"format": {"kind": "currency", "currency": 1}}), "format"),
        (json!({"responsive": {"compact": {"gap": [4]}}}), "responsive.compact.gap"),
    ] {
        let graph = styled(presentation);
        assert_eq!(error_paths(&graph), [format!("presentation.{path}")]);
        assert_eq!(resolve(&graph, "text")["nodeId"], "text");
    }
}

#[test]
fn an_unknown_token_is_located_and_gets_the_nearest_one() {
    let error = validate(&styled(json!({"emphasis": "strnog"})), None).errors.remove(0);
    assert_eq!(error.pointer, "/nodes/text/presentation/emphasis");
    assert_eq!(
        error.details,
        Some(json!({"value": "strnog", "allowed": ["subtle", "normal", "strong"]}))
    );
    assert_eq!(error.help.as_deref(), Some("Did you mean `strong`?"));
}

#[test]
fn keys_are_reported_first_then_tokens_then_parts() {
    let graph = styled(json!({"layout": "x", "gap": "x", "role": "x", "x": 1}));
    assert_eq!(
        error_paths(&graph),
        ["x", "role", "gap", "layout"].map(|key| format!("presentation.{key}"))
    );
}

#[test]
fn values_that_validation_leaves_unchecked_are_lints() {
    let theme =
        json!({"surfaces": {"base": {"radius": "round"}}, "spacing": 4, "radius": {"huge": 40}});
    let graph =
        graph(theme, json!([text("text", json!({"format": {"kind": "date", "style": "tiny"}}))]));
    assert_eq!(error_paths(&graph), ["theme.radius.huge"]);
    assert_eq!(
        lints(&graph, "INVALID_PRESENTATION_VALUE"),
        ["/theme/spacing", "/theme/surfaces/base/radius", "/nodes/text/presentation/format/style"]
    );
}

#[test]
fn the_completed_theme_keeps_defaults_and_is_itself_clean() {
    let theme = ask(&graph(json!({"spacing": {"small": 6}}), json!([])), json!({"getTheme": {}}));
    assert_eq!((&theme["spacing"]["small"], &theme["spacing"]["large"]), (&json!(6), &json!(22)));
    let report = validate(&graph(theme, json!([])), None);
    assert_eq!((report.errors, report.lints), (vec![], vec![]));
}

#[test]
fn aliases_are_expanded_and_only_an_unknown_role_or_density_is_dropped() {
    let nodes = json!([
        text("alias", json!({"role": "danger"})),
        text("odd", json!({"role": "x", "density": "x", "surface": ["x"]}))
    ]);
    let graph = graph(json!({"defaults": {"density": "normal"}}), nodes);
    let (alias, odd) = (resolve(&graph, "alias"), resolve(&graph, "odd"));
    assert_eq!(json!([alias["role"], alias["density"]]), json!(["destructive", "comfortable"]));
    assert_eq!(
        json!([odd["role"], odd["origins"]["density"], odd["surface"]]),
        json!([null, "theme", ["x"]])
    );
}

#[test]
fn a_layout_kind_brings_its_wrap_unless_one_was_stated() {
    let adaptive =
        json!({"layout": "grid", "responsive": {"compact": {"layout": "vertical", "gap": "none"}}});
    let bar = json!({"uxRole": "toolbar", "layout": "vertical"});
    let graph =
        graph(Value::Null, json!([container("grid", &[], adaptive), container("bar", &[], bar)]));
    let (grid, bar) = (resolve(&graph, "grid"), resolve(&graph, "bar"));
    assert_eq!(
        json!([grid["layout"]["wrap"], grid["origins"]["layout.wrap"]]),
        json!([true, "node"])
    );
    assert_eq!(
        json!([bar["layout"]["wrap"], bar["origins"]["layout.wrap"]]),
        json!([true, "inferred"])
    );
    let compact = json!({"kind": "vertical", "gap": "none", "align": "stretch", "justify": "start", "wrap": false});
    assert_eq!(grid["responsive"], json!({"compact": {"layout": compact}}));
}

#[test]
fn a_form_makes_its_submit_button_primary() {
    let form = json!({
        "id": "form", "kind": "form", "target": {"kind": "literal", "value": 1},
        "children": ["group"], "submitButtonId": "save",
    });
    let graph = graph(
        Value::Null,
        json!([
            form,
            container("group", &["save", "send", "erase"], json!({"uxRole": "toolbar"})),
            button("save", "saving", json!({"role": "muted"})),
            button("send", "sending", json!({"uxRole": "primary-action"})),
            button("erase", "erasing", Value::Null),
            {"id": "saving", "kind": "action"},
            {"id": "sending", "kind": "action"},
            {"id": "erasing", "kind": "action", "destructive": true},
        ]),
    );
    assert_eq!(
        warnings(&graph),
        json!([
            ["MULTIPLE_PRIMARY_ACTIONS", {"actionIds": ["saving", "sending"]}],
            ["PRESENTATION_SEMANTIC_CONFLICT", {"uxRole": "primary-action", "role": "muted"}],
        ])
    );
    assert_eq!(
        ask(&graph, json!({"getFormStructure": {"formId": "form"}})),
        json!({
            "formId": "form", "density": "comfortable", "submitActionId": "saving", "submitButtonId": "save",
            "sections": [], "ungroupedInputIds": [], "actionGroupIds": ["group"], "requiredInputIds": [],
            "primaryActionIds": ["saving", "sending"], "destructiveActionIds": ["erasing"],
        })
    );
    let query = serde_json::from_value(json!({"getFormStructure": {"formId": "group"}})).unwrap();
    let error = Workspace::new(graph).query(None, &query, Detail::Id).unwrap_err();
    assert!(error.to_string().contains("group is not a form"), "{error}");
}

#[test]
fn headings_are_counted_along_the_primary_path() {
    let nodes = json!([
        {"id": "view", "kind": "view", "children": ["title", "choice"]},
        {
            "id": "choice", "kind": "conditional", "condition": {"kind": "literal", "value": true},
            "whenTrue": ["section"], "whenFalse": ["other"],
        },
        text("title", json!({"textRole": "display"})),
        text("section", json!({"textRole": "heading"})),
        text("other", json!({"headingLevel": 1})),
    ]);
    let skip = json!({"levels": [1, 3], "from": 1, "to": 3});
    assert_eq!(warnings(&graph(Value::Null, nodes)), json!([["INVALID_HEADING_STRUCTURE", skip]]));
}

#[test]
fn a_removal_is_found_behind_loops_and_chains_of_invokes() {
    let list = json!({"kind": "state", "stateId": "list"});
    let first = json!({"kind": "index", "index": {"kind": "literal", "value": 0}});
    let remove = json!({"kind": "remove", "target": {"kind": "collection-item", "collection": list, "selector": first}});
    let each = json!({"kind": "for-each", "collection": {"kind": "ref", "targetId": "list"}, "scopeId": "item", "operations": [remove]});
    let invoking = |id, callee| json!({"id": id, "kind": "action", "operations": [{"kind": "invoke", "actionId": callee}]});
    let nodes = json!([
        {"id": "looping", "kind": "action", "operations": [each]},
        invoking("middle", "looping"),
        invoking("outer", "middle"),
        button("one", "looping", Value::Null),
        button("two", "outer", Value::Null),
    ]);
    let graph = graph(Value::Null, nodes);
    assert_eq!(
        lints(&graph, "HIDDEN_DESTRUCTIVE_ACTION"),
        ["/nodes/looping/operations/0/operations/0", "/nodes/outer/operations/0"]
    );
    assert_eq!(ask(&graph, json!({"getUxRole": {"nodeId": "one"}})), Value::Null);
}

#[test]
fn density_is_inherited_down_a_long_chain() {
    const DEPTH: usize = 10_000;
    let link = |depth: usize| {
        let own = if depth == 0 { json!({"density": "compact"}) } else { Value::Null };
        container(&format!("c{depth}"), &[&format!("c{}", depth + 1)], own)
    };
    let graph = graph(Value::Null, (0..DEPTH).rev().map(link).collect());
    let found = ask(&graph, json!({"findNodesByDensity": {"density": "compact"}}));
    assert_eq!(found.as_array().unwrap().len(), DEPTH);
}

#[test]
fn one_node_resolves_as_it_does_among_all_even_in_cycles() {
    let ids = ["a", "b", "c", "d", "e", "f"];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..60 {
        let nodes = ids.map(|id| {
            let children: Vec<_> = ids.into_iter().filter(|_| random.usize(..4) == 0).collect();
            container(
                id,
                &children,
                json!({"density": (["compact", "spacious", "x", "x"][random.usize(..4)])}),
            )
        });
        let graph = graph(Value::Null, json!(nodes));
        let all = ask(&graph, json!({"resolveAllPresentation": {}}));
        for id in ids.iter() {
            assert_eq!(resolve(&graph, id), all[id], "{graph}");
        }
    }
}

use super::{SHOP, apply, changed, document, marks};

#[test]
fn each_fix_leaves_no_finding() {
    let (bank, last) = ("    \"bank\": {", "\"order_id\" }\n  },");
    let unused = r#""spare": { "id": "spare", "kind": "state", "valueType": { "kind": "primitive", "primitive": "string" } }"#;
    let (in_between, at_end) =
        (format!("    {unused},\n{bank}"), format!("\"order_id\" }},\n    {unused}\n  }},"));
    for (old, new, title, restores) in [
        (r#""actionId": "place""#, r#""actionId": "plaec""#, "Change to `place`", true),
        (r#""mode": "effect""#, r#""mode": "efect""#, "Change to `effect`", true),
        (r#""authority""#, r#""authorty""#, "Change to `authority`", true),
        (r#""status": "open" }]"#, r#""staus": "open" }]"#, "Change to `status`", true),
        (r#", "status": "open" }]"#, " }]", "Add the field `status`", true),
        (
            r#"{ "fieldId": "status", "value": { "kind": "literal", "value": "open" } },"#,
            "",
            "Add the field `status`",
            false,
        ),
        (
            r#"{ "new_id": { "kind": "ref", "targetId": "on_placed" } }"#,
            "{}",
            "Add an argument for `new_id`",
            false,
        ),
        (
            r#""invocation": { "allowedSources": ["system"] },"#,
            "",
            "Make `place` system-only",
            false,
        ),
        (bank, &in_between, "Remove `spare`", true),
        (last, &at_end, "Remove `spare`", true),
    ] {
        let (mut application, _) = changed(old, new);
        let spans: Vec<_> =
            application.diagnostics(document(), 9).shown.into_iter().map(|it| it.span).collect();
        let fixes: Vec<_> = spans
            .into_iter()
            .flat_map(|span| application.fixes(document(), span.start..span.start))
            .collect();
        let fix = fixes
            .iter()
            .find(|fix| fix.title == title)
            .unwrap_or_else(|| panic!("no {title} in {fixes:?}"));
        apply(&mut application, &fix.edits);
        assert_eq!(marks(&mut application), [], "{title}");
        assert!(
            !restores || application.text(document()) == SHOP,
            "{title}:\n{}",
            application.text(document())
        );
    }
}

#[test]
fn removing_an_unreachable_node_takes_its_content_and_its_edges() {
    let text = |id: &str| format!(r#""{id}": {{ "id": "{id}", "kind": "text", "value": "a" }}"#);
    let container =
        r#""box": { "id": "box", "kind": "container", "children": ["one", "two", "why"] }"#;
    let edge = r#""old": { "id": "old", "from": "two", "to": "orders", "kind": "depends-on" }"#;
    let (mut application, _) = changed(
        "\"order_id\" }\n  },\n  \"edges\": {",
        &format!(
            "\"order_id\" }},\n    {},\n    {container},\n    {}\n  }},\n  \"edges\": {{\n    {edge},",
            text("one"),
            text("two")
        ),
    );
    let at = application.text(document()).find("\"box\"").unwrap();
    let fix = application.fixes(document(), at..at).remove(0);
    assert_eq!(fix.title, "Remove `box` and 2 nodes that go with it");
    apply(&mut application, &fix.edits);
    assert_eq!(application.text(document()), SHOP);
}

use axiom_agent_api::editor::{Application, Companion, Completions};
use serde_json::json;

use super::{SHOP, apply_to_document, changed, document, marks};

fn labels(completions: Completions) -> Vec<String> {
    completions.items.into_iter().map(|item| item.label).collect()
}

#[test]
fn only_what_belongs_is_offered() {
    let cases: &[(&str, &str, &[&str])] = &[
        (r#""actionId": "place","#, r#""actionId": "|","#, &["place", "audit"]),
        (r#""actionId": "place","#, r#""actionId": "AU|"#, &["audit"]),
        (r#""actionId": "place","#, r#""actionId": |"#, &["place", "audit"]),
        (
            r#""targetId": "each""#,
            r#""targetId": "|""#,
            &["each", "axiom_principal", "orders", "open_orders"],
        ),
        (
            r#""targetId": "orders""#,
            r#""targetId": "|""#,
            &["axiom_principal", "orders", "open_orders"],
        ),
        (
            r#""targetId": "new_id""#,
            r#""targetId": "|""#,
            &["new_id", "axiom_principal", "orders", "open_orders"],
        ),
        (r#""targetId": "list""#, r#""targetId": "|""#, &["list", "orders", "open_orders"]),
        (r#""targetId": "open_orders""#, r#""targetId": "|""#, &["orders", "open_orders"]),
        (r#""fieldId": "status" }"#, r#""fieldId": "|" }"#, &["order_id", "status"]),
        (r#""fieldId": "order_id" }"#, r#""fieldId": "|" }"#, &["order_id", "status"]),
        (r#""identityFieldId": "order_id""#, r#""identityFieldId": "|""#, &["order_id", "status"]),
        (r#""status": "open" }]"#, "| }]", &["status"]),
        (r#""status": "open" }]"#, r#""status": "|" }]"#, &["open", "paid"]),
        (r#"{ "new_id": { "kind": "ref", "targetId": "on_placed" } }"#, "{ |", &["new_id"]),
        (r#""why"]"#, r#""why", "r|"]"#, &["row"]),
        (r#""mode": "effect""#, r#""mode": "|""#, &["query", "effect"]),
        (r#""required": true"#, r#""required": t|"#, &["true", "false"]),
        (
            r#""when": { "kind": "event""#,
            r#""when": { "kind": "|""#,
            &["interval", "delay", "schedule", "lifecycle", "event"],
        ),
        (r#""actionId": "place","#, "|", &["actionId", "name", "metadata", "enabledWhen"]),
        (r#"{ "kind": "event", "eventId": "placed" }"#, "{ | }", &["kind"]),
        (r#""principalEntityId": "user""#, r#""principalEntityId": "|""#, &["user", "order"]),
    ];
    for (old, new, expected) in cases {
        let (application, offset) = changed(old, new);
        assert_eq!(labels(application.complete(document(), offset)), *expected, "{new}");
    }
}

#[test]
fn a_completion_finishes_its_token_whatever_quotes_it_has() {
    for typed in [r#""pl|ops""#, r#""pl|"#, "pl|", "|"] {
        let (mut application, offset) =
            changed(r#""actionId": "place""#, &format!(r#""actionId": {typed}"#));
        let edit = application.complete(document(), offset).items.remove(0).edit;
        apply_to_document(&mut application, edit);
        assert_eq!(application.text(document()), SHOP, "{typed}");
    }
}

#[test]
fn an_unclosed_id_does_not_take_the_next_string_of_its_line() {
    let minified = serde_json::from_str::<serde_json::Value>(SHOP).unwrap().to_string();
    for text in [SHOP, &minified] {
        for (key, id) in [("fieldId", "status"), ("targetId", "each"), ("actionId", "place")] {
            let gap = if text == SHOP { " " } else { "" };
            let member = format!(r#""{key}":{gap}"{id}""#);
            assert!(text.contains(&member), "{member}");
            for ((at, _), typed) in
                text.match_indices(&member).flat_map(|found| [(found, 0), (found, 2)])
            {
                let end = at + member.len();
                let cursor = end - 1 - id.len() + typed;
                let mut application =
                    Application::of_document([&text[..cursor], &text[end..]].concat());
                let offered = application
                    .complete(document(), cursor)
                    .items
                    .into_iter()
                    .find(|item| item.label == id);
                apply_to_document(
                    &mut application,
                    offered.unwrap_or_else(|| panic!("no {id} after {}", &text[..cursor])).edit,
                );
                assert_eq!(application.text(document()), text);
            }
        }
    }
}

#[test]
fn the_snippet_of_every_kind_of_node_is_json_with_that_kind() {
    let before = "    \"bank\": {";
    for (old, new) in [
        (before, format!("    |\n{before}")),
        ("\"order_id\" }\n  },", "\"order_id\" },\n    \"|\"\n  },".to_owned()),
    ] {
        let (application, offset) = changed(old, &new);
        let items = application.complete(document(), offset).items;
        assert_eq!(items.len(), 30);
        for mut item in items {
            item.edit.text = item.edit.text.replace("${1:", "").replace("_name}", "_name");
            let mut application = Application::of_document(application.text(document()).to_owned());
            // A tab stop that stands for a number has no quotes around it, and must be filled in.
            item.edit.text = item.edit.text.replace(": $", ": 1$");
            item.edit.text =
                (1..9).fold(item.edit.text, |text, stop| text.replace(&format!("${stop}"), ""));
            apply_to_document(&mut application, item.edit);
            assert!(
                marks(&mut application).iter().all(|(code, _)| *code != "INVALID_JSON"),
                "{}",
                application.text(document())
            );
            let id = format!("{}_name", item.label.replace('-', "_"));
            assert!(application.symbol(&id).unwrap().detail.starts_with(&item.label));
        }
    }
}

#[test]
fn a_long_list_is_cut_and_says_so() {
    let events = (0..150).map(|number| {
        format!("\"e{number}\": {{\"id\": \"e{number}\", \"kind\": \"event\"}},\n    ")
    });
    let (mut application, _) =
        changed("\"bank\": {", &(events.collect::<String>() + "\"bank\": {"));
    let offset = application.text(document()).find("placed\" },\n    \"on_placed").unwrap();
    let found = application.complete(document(), offset);
    assert_eq!((found.items.len(), found.is_incomplete), (100, true));
    application.edit(document(), offset..offset, "e149");
    assert_eq!(labels(application.complete(document(), offset + 4)), ["e149"]);
}

#[test]
fn a_companion_is_read_against_its_graph() {
    let (graph, schema) = (Application::of_document(SHOP.to_owned()), json!({}));
    let text = r#"{"steps": [{"actionId": "plase"}, {"actionId": "place", "arguments": {"new": {"stateId": "data"}}}],
        "expectedState": {"orders": [], "place": 1}}"#;
    let companion = Companion::new(text, &schema, Some(&graph));
    let unknown = companion.unknown_ids();
    assert_eq!(
        unknown.iter().map(|it| &text[it.span.clone()]).collect::<Vec<_>>(),
        ["\"plase\"", "\"new\"", "\"place\""]
    );
    assert_eq!(unknown[0].finding.help.as_deref(), Some("Did you mean `place`?"));
    assert_eq!(labels(companion.complete(text.find("plase").unwrap())), ["place", "audit"]);
    assert_eq!(labels(companion.complete(text.find("new").unwrap())), ["new_id"]);
    assert_eq!(
        companion.definition(text.find("orders").unwrap()).map(|link| link.target),
        graph.symbol("orders")
    );
}

use axiom_agent_api::Graph;
use axiom_agent_api::editor::{Application, Call, Sort};
use axiom_schema::graph::NodeKind;

use super::{SHOP, apply, at, changed, document, marks};

#[test]
fn each_sort_of_id_leads_to_its_declaration() {
    for (marked, id, container) in [
        (r#""stateId": "or|ders""#, "orders", None),
        (r#""stateId": |"orders""#, "orders", None),
        (r#""fieldId": "status|""#, "status", Some("order")),
        (r#"[{ "order|_id": "status""#, "order_id", Some("order")),
        (r#"{ "new|_id": {"#, "new_id", Some("place")),
        (r#""targetId": "new|_id""#, "new_id", Some("place")),
        (r#""targetId": "ea|ch""#, "each", Some("open_orders")),
        (r#""targetId": "axiom|_principal""#, "user", None),
        (r#""principalEntityId": "us|er""#, "user", None),
        (r#""from": "r|ow""#, "row", None),
    ] {
        let (application, offset) = at(marked);
        let target = application
            .definition(document(), offset)
            .unwrap_or_else(|| panic!("nothing at {marked}"))
            .target;
        assert_eq!(
            (
                &application.text(document())[target.name_span],
                target.container.map(|it| it.as_str())
            ),
            (id, container)
        );
    }
    let (application, offset) = at(r#""order_id": "sta|tus""#);
    assert_eq!(application.definition(document(), offset), None, "free text is no mention");
}

#[test]
fn a_broken_node_is_still_navigable() {
    let (application, offset) = changed(r#""actionId": "place","#, r#""actionId": "pla|ce" "#);
    assert_eq!(application.definition(document(), offset).unwrap().target.id.as_str(), "place");
    assert!(application.rename(document(), offset, "put").unwrap_err().contains("syntax error"));
}

#[test]
fn a_rename_reaches_keys_and_edges_and_spares_free_text() {
    let (mut application, offset) = at(r#""id": "sta|tus""#);
    let declarations =
        application.occurrences(document(), offset).into_iter().map(|it| it.is_declaration);
    assert_eq!(declarations.collect::<Vec<_>>(), [true, false, false, false, false]);
    let edits = application.rename(document(), offset, "a \"b\"").unwrap();
    apply(&mut application, &edits);
    assert_eq!(
        (application.text(document()).matches("status").count(), marks(&mut application)),
        (1, Vec::new())
    );
}

#[test]
fn a_rename_refuses_taken_and_reserved_ids() {
    let (application, offset) = at(r#""pla|ce": {"#);
    assert_eq!(
        application.rename(document(), offset, "status").unwrap_err(),
        "the id `status` is taken by a field of `order`"
    );
    assert!(
        application.rename(document(), offset, "field_blob_key").unwrap_err().contains("reserved")
    );
    assert!(application.rename(document(), offset, "").is_err());
    let (application, offset) = at(r#""axiom_|principal""#);
    assert!(application.prepare_rename(document(), offset).unwrap_err().contains("reserved"));
}

#[test]
fn a_scope_is_renamed_within_its_reach() {
    let (mut application, offset) = at(r#""targetId": "ea|ch""#);
    assert!(application.rename(document(), offset, "orders").is_err());
    let edits = application.rename(document(), offset, "new_id").unwrap();
    apply(&mut application, &edits);
    assert_eq!(
        (edits.len(), application.text(document()).matches("\"scopeId\": \"each\"").count()),
        (2, 1)
    );
    assert_eq!(marks(&mut application), []);
}

#[test]
fn calls_lead_from_a_subscription_to_an_effect_and_back() {
    let application = Application::of_document(SHOP.to_owned());
    let ids =
        |calls: Vec<Call>| calls.iter().map(|call| call.other.id.as_str()).collect::<Vec<_>>();
    for pair in ["feed", "placed", "on_placed", "place", "charge"].windows(2) {
        assert_eq!(
            (ids(application.callees(pair[0])), ids(application.callers(pair[1]))),
            (vec![pair[1]], vec![pair[0]])
        );
    }
}

#[test]
fn symbols_are_listed_and_found() {
    let application = Application::of_document(SHOP.to_owned());
    let outline = application.outline(document());
    assert_eq!(outline.len(), Graph::parse(SHOP).unwrap().node_count());
    let fields = outline[1].children.iter().map(|field| (field.id.as_str(), &*field.detail));
    assert_eq!(
        fields.collect::<Vec<_>>(),
        [("order_id", "string"), ("status", "enum(open, paid)")]
    );
    let found = |query| {
        application.find_symbols(query, 3).iter().map(|it| it.id.as_str()).collect::<Vec<_>>()
    };
    assert_eq!(
        (found("ORDER"), found("orders"), found("注文")),
        (vec!["order", "order_id", "orders"], vec!["orders", "open_orders"], vec!["order"])
    );
}

#[test]
fn hovers_tell_what_a_thing_is() {
    for (marked, parts) in [
        (
            r#""stateId": "or|ders""#,
            &[
                "state orders: order[]",
                "Authority: server",
                "Read by: `open_orders`",
                "Written by: `place`, `audit`",
            ][..],
        ),
        (
            r#""fieldId": "sta|tus""#,
            &["field status: enum(open, paid) (required)", "Declared by: `order`", "each.status"],
        ),
        (r#""entityId": "or|der""#, &["entity order", "Name: `` 注文 `x` ``"]),
        (r#""actionId": "pl|ace""#, &["new_id: string", "system-only", "Writes: `orders`"]),
        (r#""targetId": "ea|ch""#, &["scope each: order"]),
        (
            r#""deri|vation""#,
            &[
                "computed and read-only",
                "filter(orders, each => each.status == \"open\")",
                "Type: `order[]`",
            ],
        ),
        (r#""kind": "bin|ary""#, &["A comparison", "Type: `boolean`"]),
        (r#""mo|de""#, &["One of `query`, `effect`."]),
    ] {
        let (application, offset) = at(marked);
        let markdown = application.hover(document(), offset).unwrap().markdown;
        assert!(parts.iter().all(|part| markdown.contains(part)), "{marked}:\n{markdown}");
    }
}

#[test]
fn hints_tokens_and_folds() {
    let application = Application::of_document(SHOP.to_owned());
    let node = application.symbol("open_orders").unwrap().span;
    let labels: Vec<_> =
        application.hints(document(), node.clone()).into_iter().map(|hint| hint.label).collect();
    assert_eq!(labels, ["filter(orders, each => each.status == \"open\")", ": order"]);
    let (state, entity) = (Sort::Node(NodeKind::State), Sort::Node(NodeKind::Entity));
    let sorts: Vec<_> =
        application.tokens(document(), node).into_iter().map(|token| token.sort).collect();
    assert_eq!(sorts, [state, state, entity, state, Sort::Scope, Sort::Scope, Sort::Field]);
    let opened = |limit| {
        application
            .folds(document(), limit)
            .into_iter()
            .map(|span| SHOP[..span.start].rsplit('"').nth(1).unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(opened(2), ["user", "order"]);
    assert_eq!(opened(usize::MAX)[..4], ["nodes", "user", "order", "fields"]);
}

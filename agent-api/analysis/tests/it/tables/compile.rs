//! What each IR holds, and what a picture shows.

use axiom_analysis::compile::{CompileTarget, compile};
use axiom_analysis::database::Database;
use axiom_analysis::picture::{Focus, Picture, View};
use axiom_engine::{KeyOrder, Program};
use axiom_schema::Id;
use expect_test::expect;

use super::*;

fn ir(changes: &[Value], target: CompileTarget) -> Value {
    json!(compile(&mut Database::new(&graph(changes)), target).unwrap())
}

#[test]
fn the_server_gets_the_four_lists_in_order_and_admits_them() {
    let named = json!({"id": "named", "kind": "expression", "expression": x("1")});
    let act = with(action("act", &[retitle()]), json!({"result": x("named()")}));
    let ir = ir(&[named, act], CompileTarget::Server);
    let keys: Vec<_> = ir.as_object().unwrap().keys().skip_while(|key| *key != "queries").collect();
    let lists = ["queries", "relationships", "readPolicies", "authorizationPolicies"];
    assert_eq!(keys, [&lists[..], &["expressionDefs"]].concat());
    Program::admit(&ir.to_string(), KeyOrder::Written).unwrap();
}

#[test]
fn the_label_is_the_lowest_that_covers_the_document() {
    let label = |nodes: &[Value]| {
        let mut changes: Vec<_> = application().iter().map(|it| json!({"id": it["id"]})).collect();
        changes.extend([application().remove(0), application().remove(2)]);
        changes.extend_from_slice(nodes);
        ir(&changes, CompileTarget::Server)["contract"].take()
    };
    let titled = |value| action("act", &[set_field(row("job", "'a'"), "title", value)]);
    assert_eq!(label(&[]), "axiom.server.v1");
    assert_eq!(label(&[titled("'b'")]), "axiom.server.v6");
    assert_eq!(label(&[query(json!({}))]), "axiom.server.v6");
    assert_eq!(label(&[titled("trim('b')")]), "axiom.server.v7");
    assert_eq!(label(&[allow(x("true"))]), "axiom.server.v9");
    for addition in [titled("uppercase('b')"), table("jobs", "job"), application().remove(1)] {
        assert_eq!(label(&[addition]), "axiom.server.x1");
    }
}

#[test]
fn a_client_learns_nothing_of_queries_or_policies() {
    let local = with(action("local", &[]), json!({"authorizationPolicy": "admins"}));
    let outer = action("outer", &[invoke("purge")]);
    let ir = ir(&[local, outer], CompileTarget::Client);
    assert_eq!(ir["remoteActionIds"], json!(["add_job", "purge", "outer"]));
    let text = ir.to_string();
    for secret in ["list_jobs", "job_site", "own_jobs", "admins", "result", "bypass", "jobs"] {
        assert!(!text.contains(secret), "{secret}");
    }
}

#[test]
fn a_table_that_would_leak_or_be_refused_is_a_hazard() {
    let changes = [json!({"id": "own_sites"}), table("more", "job")];
    let ir = compile(&mut Database::new(&graph(&changes)), CompileTarget::Server).unwrap();
    let codes: Vec<_> = ir.hazards().iter().map(|finding| finding.code).collect();
    assert_eq!(codes, ["MISSING_READ_POLICY", "INVALID_TABLE"]);
}

fn arrows(view: View, focus: Option<&str>) -> String {
    let focus = focus.map(|id| Focus { id: Id::new(id), depth: Some(1) });
    let picture = Picture::of(&graph(&[json!({"id": "sites"})]), Some(view), focus).unwrap();
    let card = |at: usize| format!("{} ({})", picture.cards[at].title, picture.cards[at].caption);
    let lines = picture
        .arrows
        .iter()
        .map(|it| format!("{} -{}> {}\n", card(it.from), it.label, card(it.to)));
    lines.collect()
}

#[test]
fn pictures_show_what_leads_to_a_table_and_from_it() {
    expect![[r#"
        Any client (caller) -> list_jobs (query)
        Any client (caller) -> add_job (server action)
        site (hidden table) -joined> list_jobs (query)
        jobs (table) -> list_jobs (query)
        jobs (table) -> total_hours (query · totals)
        own_sites (read policy) -governs> site (hidden table)
        own_jobs (read policy) -governs> jobs (table)
        admins (authorization policy) -admits> total_hours (query · totals)
        admins (authorization policy) -admits> purge (server action)
        list_jobs (query) -> add_job (server action)
        add_job (server action) -> jobs (table)
        purge (server action) -> jobs (table)
    "#]]
    .assert_eq(&arrows(View::Flow, None));
    expect![[r#"
        job (entity) -job_site, to-one> site (entity)
        jobs (table · job[]) -> job (entity)
        own_sites (read policy) -governs> site (entity)
        own_jobs (read policy) -governs> job (entity)
        list_jobs (query) -reads> job (entity)
        total_hours (query · totals) -reads> job (entity)
    "#]]
    .assert_eq(&arrows(View::Data, Some("job_site")));
}

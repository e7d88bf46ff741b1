//! A database that follows edits must agree with a new one.

use axiom_analysis::database::Database;
use axiom_schema::Id;

use super::answers::ask_in;
use super::*;

/// Other versions of the application's nodes, and further nodes that depend on them.
fn variants() -> Vec<Value> {
    let counted = |body| json!({"id": "counted", "kind": "expression", "expression": x(body)});
    let inner = action("inner", &[retitle()]);
    let mut all = application();
    all.extend([
        with(table("jobs", "job"), json!({"table": false})),
        table("sites", "job"),
        read_policy("own_jobs", "job", "true"),
        read_policy("own_jobs", "job", "row.job_org != axiom_principal.org"),
        read_policy("own_sites", "job", "row.job_org == 'a'"),
        with(allow(x("true")), json!({"id": "admins"})),
        with(application().remove(2), json!({"identityFieldId": "title"})),
        with(application().remove(9), json!({"to": {"entityId": "job", "fieldId": "job_id"}})),
        query(json!({"filter": x("contains(row.title, 'a')")})),
        query(json!({"parameters": [typed("purged", "string")]})),
        counted("count(jobs)"),
        counted("1"),
        with(shared("total", "number"), json!({"derivation": x("counted()")})),
        with(inner.clone(), json!({"bypassReadPolicy": true})),
        inner,
        action("inner", &[run("q")]),
        action("outer", &[invoke("inner")]),
        with(shared("total", "string"), json!({"derivation": x("concat(counted())")})),
        with(shared("all", "job[]"), json!({"derivation": x("jobs")})),
        with(allow(x("oneOf(axiom_resource.id, 'q', 'purge', 'total')")), json!({"id": "admins"})),
        query(json!({"aggregate": [{"function": "count", "as": "n"}]})),
        with(action("asks", &[run("q")]), json!({"result": x("item(found, 0).values.n")})),
        json!({"id": "tick", "kind": "trigger", "actionId": "asks",
            "when": {"kind": "interval", "everyMs": 5}}),
        with(
            action("inner", &[json!({"kind": "for-each", "collection": x("jobs"), "scopeId": "each",
                "operations": [set_field(row("job", "each.job_id"), "title", "item(sites, 0).code")]})]),
            json!({"invocation": {"allowedSources": ["system"]}}),
        ),
    ]);
    // Twice as likely, so that the graph keeps coming back to one that works.
    all.extend(application());
    all.iter().map(plain).collect()
}

#[test]
fn findings_and_edges_after_any_edits_are_those_from_scratch() {
    let (variants, mut random) = (variants(), fastrand::Rng::with_seed(13));
    let mut graph = graph(&[]);
    let mut database = Database::new(&graph);
    database.verdict();
    let mut codes = std::collections::BTreeSet::new();
    for _ in 0..600 {
        let node = random.choice(&variants).unwrap();
        let id = Id::new(node["id"].as_str().unwrap());
        if random.usize(..8) == 0 {
            graph.remove_node(id);
        } else {
            graph.put_node(graph.write_node(id, node, None).unwrap());
        }
        database.switch_to(&graph);
        let report = validate(&graph, None);
        assert_eq!(database.verdict().report(database.index(), None), report, "after `{id}`");
        codes.extend(report.lints.iter().map(|finding| finding.code));

        let mut fresh = Database::new(&graph);
        let mut outgoing = Vec::new();
        for (_, node) in graph.nodes() {
            let edges = ask_in(&mut fresh, "getEdges", json!({"id": node.key()}));
            let leaves = |edge: &&Value| edge["from"] == json!(node.key()) && edge["to"] == "jobs";
            outgoing.extend(edges.as_array().unwrap().iter().filter(leaves).cloned());
        }
        let mut incoming = ask_in(&mut database, "getEdges", json!({"id": "jobs"}));
        incoming.as_array_mut().unwrap().retain(|edge| edge["to"] == "jobs");
        assert_eq!(incoming, json!(outgoing), "after `{id}`");
    }
    for code in [
        "LOOP_OVER_HIDDEN_ROWS",
        "MISSING_READ_POLICY",
        "QUERY_MUST_SCAN",
        "READ_POLICY_CIRCUMVENTED",
        "SERVER_ONLY_LEAK",
        "TRIGGER_HAS_NO_CALLER",
        "UNGUARDED_ROW_WRITE",
        "UNKNOWN_RESOURCE",
    ] {
        assert!(codes.contains(code), "the edits never raised {code}");
    }
}

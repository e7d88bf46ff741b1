use super::*;
use crate::transactions::revert;

fn state(id: &str, value_type: &str) -> Value {
    json!({"id": id, "kind": "state", "authority": "server", "valueType": {"$type": value_type}})
}

/// Every client is sent all of `state_jobs`, and a repeat lists each of `sources`.
fn board(sources: &[&str]) -> Workspace {
    let mut all = vec![
        nodes().remove(0),
        json!({"id": "job", "kind": "entity", "identityFieldId": "job_id", "fields": [
            {"id": "job_id", "valueType": {"$type": "string"}, "required": true},
            {"id": "owner", "valueType": {"$type": "string"}, "required": true},
            {"id": "title", "valueType": {"$type": "string"}},
            {"id": "hours", "valueType": {"$type": "number"}}]}),
        state("state_jobs", "job[]"),
        json!({"id": "search", "kind": "state", "valueType": {"$type": "string"}}),
        json!({"id": "drop", "kind": "action",
            "guards": [{"condition": expr("count(state_jobs) > 1")}],
            "operations": [{"kind": "remove", "target": {"$loc": "state_jobs[job_id = 'a']"}}]}),
    ];
    let mut children = Vec::new();
    for (number, source) in sources.iter().enumerate() {
        let (repeat, text) = (format!("repeat_{number}"), format!("text_{number}"));
        all.push(
            json!({"id": repeat, "kind": "repeat", "source": expr(source), "templateId": text}),
        );
        all.push(json!({"id": text, "kind": "text", "value": expr(&format!("{repeat}.title"))}));
        children.push(repeat);
    }
    all.push(json!({"id": "home", "kind": "view", "children": children}));
    all.push(json!({"id": "root", "kind": "route", "path": "/", "viewId": "home"}));
    with_nodes(all)
}

fn make_table(state: &str, predicate: &str) -> Value {
    json!({"op": "makeTable", "stateId": state,
        "readPolicy": {"rowScopeId": "row", "predicate": expr(predicate)}})
}

fn jobs() -> Value {
    make_table("state_jobs", "row.owner == axiom_principal.user_id")
}

#[test]
fn a_state_that_no_screen_lists_gets_one_query_and_keeps_its_rows() {
    let mut workspace = board(&[]);
    commit(&mut workspace, &[add(state("query_jobs", "number"))]);
    let before = graph(&workspace);
    let outcome = run(&mut workspace, &[jobs()]).unwrap();
    assert_eq!(
        outcome.results.unwrap(),
        [json!({"readPolicyId": "read_policy_jobs", "queryIds": ["query_jobs_2"]})]
    );
    let after = graph(&workspace);
    let table = compact(&after, "state_jobs");
    assert_eq!([&table["serverOnly"], &table["table"]], [true, true]);
    assert_eq!(compact(&after, "read_policy_jobs")["predicate"], jobs()["readPolicy"]["predicate"]);
    assert_eq!(
        compact(&after, "query_jobs_2"),
        json!({"id": "query_jobs_2", "kind": "query", "source": "job", "rowScopeId": "row",
            "pagination": {"strategy": "cursor"}, "readPolicyId": "read_policy_jobs"})
    );
    assert_eq!(risks(&before, &after), ["CLIENT_BREAKING state_jobs"]);
    revert(&mut workspace, &outcome.change.unwrap().id).unwrap();
    assert_eq!(graph(&workspace).to_string(), before.to_string());
}

#[test]
fn rows_that_no_client_saw_are_a_risk_once_a_query_reads_them() {
    let mut workspace = board(&[]);
    commit(&mut workspace, &[patch("state_jobs", "/serverOnly", json!(true))]);
    let before = graph(&workspace);
    assert_eq!(risks(&before, &edited(&before, &[jobs()])), ["ACCESS_WIDENED query_jobs"]);
}

#[test]
fn each_repeat_gets_a_query_that_keeps_the_same_rows() {
    let sorted = |key: &str| json!([{"key": expr(key)}]);
    let cases = [
        ("state_jobs", "", Value::Null, "@"),
        ("filter(state_jobs, j => j.title == 'a')", r#"row.title == "a""#, Value::Null, "@"),
        (
            "filter(filter(state_jobs, j => j.title != 'a'), k => k.hours < 2 && k.title != null)",
            r#"!(row.title == "a") && !(row.hours >= 2) && required(row.title)"#,
            Value::Null,
            "@",
        ),
        (
            "filter(state_jobs, j => contains(j.title, 'A') || isEmpty(j.title))",
            r#"contains(lowercase(row.title), lowercase("A")) || isEmpty(trim(row.title))"#,
            Value::Null,
            "@",
        ),
        (
            "sort(filter(state_jobs, j => j.hours > 0 && j.title == search), s => s.owner)",
            "row.hours > 0",
            sorted("row.owner"),
            "filter(@, j => j.hours > 0 && j.title == search)",
        ),
        (
            "sort(sort(state_jobs, a => a.owner), b => b.hours, desc)",
            "",
            json!([{"key": expr("row.hours"), "direction": "desc", "nulls": "last"},
                {"key": expr("row.owner")}]),
            "@",
        ),
        (
            "sort(sort(state_jobs, a => a.title == search), b => b.owner)",
            "",
            sorted("row.owner"),
            "sort(sort(@, a => a.title == search), b => b.owner)",
        ),
        ("filter(state_jobs, j => !j.hours)", "", Value::Null, "filter(@, j => !j.hours)"),
    ];
    let mut workspace = board(&cases.each_ref().map(|case| case.0));
    let result = commit(&mut workspace, &[jobs()]);
    assert!(result["note"].as_str().unwrap().contains("shows nothing until"));
    let after = graph(&workspace);
    for (number, (source, filter, sort, left)) in cases.into_iter().enumerate() {
        let [repeat, query, items] = [
            format!("repeat_{number}"),
            format!("query_{number}"),
            format!("state_{number}_items"),
        ];
        let screen = json!({"repeatId": repeat, "queryId": query, "stateId": items});
        assert_eq!(
            (&result["screens"][number], &result["queryIds"][number]),
            (&screen, &json!(query))
        );
        let query = compact(&after, &query);
        assert_eq!(query["filter"]["$expr"].as_str().unwrap_or_default(), filter, "{source}");
        assert_eq!(query["sort"], sort, "{source}");
        assert_eq!(compact(&after, &repeat)["source"], expr(&left.replace('@', &items)));
    }
}

#[test]
fn a_mention_that_needs_a_decision_refuses_it() {
    let derived = |id: &str, text: &str, is_hidden: bool| {
        let mut derived = state(id, "number");
        (derived["derivation"], derived["serverOnly"]) = (expr(text), is_hidden.into());
        add(derived)
    };
    let mut second = state("other", "job[]");
    (second["serverOnly"], second["table"]) = (true.into(), true.into());
    let policy = json!({"id": "other", "kind": "read-policy", "entityId": "job", "rowScopeId": "r",
        "predicate": expr("true")});
    let copy =
        json!({"kind": "set", "target": {"$loc": "search"}, "value": expr("toString(state_jobs)")});
    let input = json!({"id": "other", "kind": "input", "label": "Job", "binding": {"location": {"$loc": "search"}},
        "options": {"source": expr("state_jobs"), "valueFieldId": "job_id"}});
    let stream = json!({"path": "/jobs", "transport": "sse", "stateIds": ["state_jobs"]});
    for (earlier, place) in [
        (
            vec![add(json!({"id": "other", "kind": "action", "operations": [copy]}))],
            "other/operations/0/value/arguments/0/targetId",
        ),
        (vec![add(input)], "other/options/source/targetId"),
        (
            vec![patch("text_0", "/value", expr("count(state_jobs)"))],
            "text_0/value/arguments/0/targetId",
        ),
        (
            vec![patch("repeat_0", "/source", expr("map(state_jobs, j => j)"))],
            "repeat_0/source/source/targetId",
        ),
        (
            vec![derived("hidden", "count(state_jobs)", true), derived("other", "hidden", false)],
            "other/derivation/targetId",
        ),
        (
            vec![json!({"op": "setPolicy", "key": "streamPolicy", "value": stream})],
            "/streamPolicy/0/stateIds/0",
        ),
        (vec![remove("drop"), patch("job", "/identityFieldId", Value::Null)], "job"),
        (vec![add(second)], "other/table"),
        (vec![add(policy)], "other/entityId"),
        (
            vec![add(json!({"id": "other", "kind": "query", "source": "job", "rowScopeId": "r"}))],
            "other/source",
        ),
    ] {
        let mut workspace = Workspace::new(edited(&graph(&board(&["state_jobs"])), &earlier));
        assert_eq!(refused(&mut workspace, jobs()), [place]);
    }
}

#[test]
fn what_cannot_be_a_table_is_refused_with_its_cause() {
    let mut workspace = board(&[]);
    commit(&mut workspace, &[add(state("total", "number"))]);
    for (operations, cause) in [
        (vec![make_table("state_job", "true")], "did you mean `state_jobs`?"),
        (vec![make_table("search", "true")], "belongs to the client"),
        (vec![make_table("total", "true")], "is not a collection of an entity"),
        (vec![make_table("state_jobs", "row.")], "in `readPolicy.predicate`, at /$expr, column 5"),
        (
            vec![make_table("state_jobs", "row.owner")],
            "`readPolicy` would give INVALID_READ_POLICY",
        ),
        (vec![make_table("state_jobs", "total > 0")], "QUERY_STATE_REF_NOT_ALLOWED"),
        (vec![jobs(), jobs()], "is a table already"),
    ] {
        let error = run(&mut workspace, &operations).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn new_nodes_go_to_the_files_of_the_state_and_of_the_repeat() {
    let mut workspace = board(&["state_jobs"]);
    let moved =
        |id: &str| json!({"op": "moveNode", "id": id, "file": format!("{id}.axiom-nodes.json")});
    commit(&mut workspace, &[moved("state_jobs"), moved("repeat_0"), jobs()]);
    let file = |id| graph(&workspace).file_of(axiom_schema::Id::new(id));
    assert_eq!(["read_policy_jobs", "query_0"].map(file), [file("state_jobs"); 2]);
    assert_eq!(file("state_0_items"), file("repeat_0"));
}

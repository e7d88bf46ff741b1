//! Tables, queries and policies, tried on one application with many tenants.

pub(crate) mod answers;
mod compile;
mod incremental;
mod lints;
mod safety;
mod validation;

use axiom_analysis::database::validate;
use axiom_schema::graph::Node;
use axiom_schema::{Finding, Severity};
use axiom_syntax::compact;
use axiom_syntax::graph::Graph;
use serde_json::{Value, json};

pub(crate) fn x(text: &str) -> Value {
    json!({"$expr": text})
}

pub(crate) fn typed(id: &str, value_type: &str) -> Value {
    json!({"id": id, "valueType": {"$type": value_type}})
}

pub(crate) fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

fn table(id: &str, entity: &str) -> Value {
    let flags = json!({"kind": "state", "authority": "server", "serverOnly": true, "table": true});
    with(typed(id, &format!("{entity}[]")), flags)
}

pub(crate) fn shared(id: &str, value_type: &str) -> Value {
    with(typed(id, value_type), json!({"kind": "state", "authority": "server"}))
}

fn read_policy(id: &str, entity: &str, predicate: &str) -> Value {
    json!({"id": id, "kind": "read-policy", "entityId": entity, "rowScopeId": "row",
        "predicate": x(predicate)})
}

/// The query `q`, of jobs unless `more` says otherwise.
fn query(more: Value) -> Value {
    with(json!({"id": "q", "kind": "query", "source": "job", "rowScopeId": "row"}), more)
}

pub(crate) fn allow(rule: Value) -> Value {
    json!({"id": "rule", "kind": "authorization-policy", "allow": rule})
}

pub(crate) fn action(id: &str, operations: &[Value]) -> Value {
    json!({"id": id, "kind": "action", "operations": operations})
}

/// The row of an entity whose identity field is called `ENTITY_id`.
pub(crate) fn row(entity: &str, identity: &str) -> Value {
    json!({"kind": "provider-record", "sourceEntityId": entity,
        "identityFieldId": format!("{entity}_id"), "identityValue": x(identity)})
}

pub(crate) fn set_field(row: Value, field: &str, value: &str) -> Value {
    let target = json!({"kind": "field", "target": row, "fieldId": field});
    json!({"kind": "set", "target": target, "value": x(value)})
}

pub(crate) fn set(location: &str, value: &str) -> Value {
    json!({"kind": "set", "target": {"$loc": location}, "value": x(value)})
}

pub(crate) fn retitle() -> Value {
    set_field(row("job", "'a'"), "title", "'b'")
}

pub(crate) fn invoke(id: &str) -> Value {
    json!({"kind": "invoke", "actionId": id})
}

pub(crate) fn run(query: &str) -> Value {
    json!({"kind": "query", "queryId": query, "bindAs": "found"})
}

/// Jobs at sites. Each belongs to a tenant, and a caller sees only those of their own.
fn application() -> Vec<Value> {
    let required = |id, value_type| with(typed(id, value_type), json!({"required": true}));
    let new_job = "job {job_id: uuid(), job_org: axiom_principal.org, title: trim(new_title), \
         due: addTime(now(), 4, 'h')}";
    vec![
        json!({"id": "user", "kind": "entity",
            "fields": [typed("org", "string"), typed("role", "enum(member, admin)")]}),
        json!({"id": "site", "kind": "entity", "identityFieldId": "site_id", "fields": [
            required("site_id", "string"), required("site_org", "string"),
            with(typed("code", "string"), json!({"unique": true}))]}),
        json!({"id": "job", "kind": "entity", "identityFieldId": "job_id", "fields": [
            required("job_id", "string"), required("job_org", "string"), required("title", "string"),
            typed("at_site", "string"), typed("due", "datetime"), typed("hours", "number"),
            typed("tags", "string[]")]}),
        json!({"id": "line", "kind": "entity",
            "fields": [required("label", "string"), typed("place", "string")]}),
        table("sites", "site"),
        table("jobs", "job"),
        read_policy("own_sites", "site", "row.site_org == axiom_principal.org"),
        read_policy("own_jobs", "job", "row.job_org == axiom_principal.org"),
        json!({"id": "admins", "kind": "authorization-policy",
            "allow": x("axiom_principal.role == 'admin'")}),
        json!({"id": "job_site", "kind": "relationship", "cardinality": "to-one",
            "from": {"entityId": "job", "fieldId": "at_site"},
            "to": {"entityId": "site", "fieldId": "site_id"}}),
        query(json!({"id": "list_jobs",
            "parameters": [with(typed("search", "string"), json!({"required": false}))],
            "filter": x("isEmpty(search) || contains(row.title, search)"),
            "sort": [{"key": x("row.due"), "direction": "desc"}],
            "relationships": [{"relationshipId": "job_site", "bindAs": "its_site"}],
            "projection": {"entityId": "line", "fields": [
                {"id": "label", "value": x("row.title")},
                {"id": "place", "value": x("its_site.code")}]}})),
        query(json!({"id": "total_hours", "authorizationPolicy": "admins",
            "aggregate": [{"function": "sum", "key": x("row.hours"), "as": "total"}]})),
        json!({"id": "add_job", "kind": "action", "parameters": [required("new_title", "string")],
            "operations": [
                run("list_jobs"),
                {"kind": "insert", "target": {"$loc": "jobs"}, "value": x(new_job)}],
            "result": x("map(found, item => item.label)")}),
        json!({"id": "purge", "kind": "action", "authorizationPolicy": "admins",
            "bypassReadPolicy": true, "parameters": [required("purged", "string")],
            "operations": [{"kind": "remove", "target": row("job", "purged")}]}),
    ]
}

pub(crate) fn plain(node: &Value) -> Value {
    compact::expand::<Node>(node).unwrap().into_owned()
}

/// The application, with `changes` added or in the place of its own nodes. An id alone removes a
/// node, and an object without an id sets keys of the document.
pub(crate) fn graph(changes: &[Value]) -> Graph {
    let mut document = json!({"principalEntityId": "user", "nodes": {}});
    for item in application().iter().chain(changes) {
        match item["id"].as_str() {
            Some(id) if item["kind"].is_null() => {
                document["nodes"].as_object_mut().unwrap().shift_remove(id);
            }
            Some(id) => document["nodes"][id] = plain(item),
            None => document = with(document, item.clone()),
        }
    }
    Graph::parse(&document.to_string()).unwrap()
}

/// Requires exactly these findings, in order, each as `CODE /node/pointer`. That of a warning
/// starts with `~`. No screen uses the actions, so `UNUSED_NODE` is left out.
#[track_caller]
pub(crate) fn check(changes: &[Value], expected: &[&str]) {
    let report = validate(&graph(changes), None);
    let line = |finding: &Finding| {
        let mark = if finding.severity == Severity::Warning { "~" } else { "" };
        format!("{mark}{} {}", finding.code, finding.pointer.trim_start_matches("/nodes"))
    };
    let findings = report.errors.iter().chain(&report.warnings).chain(&report.lints);
    let found: Vec<_> = findings.filter(|it| it.code != "UNUSED_NODE").map(line).collect();
    assert_eq!(found, expected);
}

#[test]
fn a_correct_application_lacks_only_screens_for_its_actions() {
    check(&[], &[]);
    let unused: Vec<_> = validate(&graph(&[]), None).lints.iter().map(|it| it.node_id).collect();
    assert_eq!(json!(unused), json!(["add_job", "purge"]));
}

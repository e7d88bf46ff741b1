//! The forms and near misses of the lints, beyond the example on each page.

use axiom_analysis::database::validate;
use axiom_fixture::build::{binary, call, field, literal, named, primitive, read, set};
use axiom_schema::Severity;
use axiom_syntax::graph::Graph;
use serde_json::{Map, Value, json};

/// Adds `nodes` to a small shop, and requires exactly these findings, each written
/// `severity CODE /node/pointer`.
#[track_caller]
fn check(nodes: Value, expected: &[&str]) {
    let all = [shop(), nodes].into_iter().flat_map(|list| list.as_array().unwrap().clone());
    let nodes: Map<_, _> =
        all.map(|node| (node["id"].as_str().unwrap().to_owned(), node)).collect();
    let graph =
        Graph::parse(&json!({"nodes": nodes, "principalEntityId": "user"}).to_string()).unwrap();
    let report = validate(&graph, None);
    let ignored = ["UNUSED_NODE", "UNREACHABLE_UI_NODE", "AUTHORIZATION_WITHOUT_PRINCIPAL"];
    let findings = report.errors.iter().chain(&report.warnings).chain(&report.lints);
    let mut found: Vec<_> = findings
        .filter(|finding| ignored.iter().all(|code| finding.code != *code))
        .map(|finding| {
            let severity = if finding.severity == Severity::Error { "error" } else { "warning" };
            format!("{severity} {} {}", finding.code, finding.pointer.trim_start_matches("/nodes"))
        })
        .collect();
    found.sort();
    assert_eq!(found, expected);
}

fn shop() -> Value {
    let (string, order) = (primitive("string"), json!({"kind": "entity", "entityId": "order"}));
    json!([
        {"id": "user", "kind": "entity", "fields": [{"id": "role", "valueType": string}]},
        {"id": "order", "kind": "entity", "identityFieldId": "code", "fields": [
            {"id": "code", "valueType": string, "required": true},
            {"id": "status", "valueType": {"kind": "enum", "values": ["open", "paid"]}},
        ]},
        {"id": "orders", "kind": "state", "valueType": {"kind": "collection", "itemType": order}},
        {"id": "current", "kind": "state", "valueType": order},
        {"id": "draft", "kind": "state", "valueType": order, "draft": true},
        {"id": "search", "kind": "state", "valueType": string},
        {"id": "total", "kind": "state", "valueType": primitive("number"), "authority": "server"},
        {"id": "secret", "kind": "state", "valueType": string, "authority": "server", "serverOnly": true},
    ])
}

fn action(operations: &[Value]) -> Value {
    json!({"id": "act", "kind": "action", "operations": operations})
}

fn text(value: Value) -> Value {
    json!({"id": "text", "kind": "text", "value": value})
}

#[test]
fn fields_are_judged_by_the_known_type() {
    for source in ["current", "orders", "search"] {
        check(
            json!([text(field(source, "role"))]),
            &["error FIELD_OF_OTHER_ENTITY /text/value/fieldId"],
        );
    }
    check(
        json!([text(field("current", "none"))]),
        &["error DANGLING_FIELD_REF /text/value/fieldId"],
    );
    let list =
        json!({"id": "list", "kind": "repeat", "source": read("orders"), "templateId": "cell"});
    let cell =
        |id| json!({"id": "cell", "kind": "field-display", "source": read("list"), "fieldId": id});
    check(json!([list, cell("role")]), &["error FIELD_OF_OTHER_ENTITY /cell/fieldId"]);
    check(json!([list, cell("code")]), &[]);
    let input = json!({"id": "pick", "kind": "input", "label": "Order", "binding": {"location": {"kind": "state", "stateId": "search"}},
        "options": {"source": read("orders"), "valueFieldId": "role"}});
    check(json!([input]), &["error FIELD_OF_OTHER_ENTITY /pick/options/valueFieldId"]);
}

#[test]
fn only_canonical_state_needs_complete_records() {
    let empty = json!({"kind": "object", "entityId": "order", "entries": []});
    let build = json!({"id": "build", "kind": "expression", "expression": empty});
    for value in [empty.clone(), literal(json!({"code": null})), named("build")] {
        let pointer = if value["kind"] == "literal" { "value/value" } else { "value" };
        let expected = format!("error INCOMPLETE_RECORD /act/operations/0/{pointer}");
        check(json!([build, action(&[set("current", value.clone())])]), &[&expected]);
        check(json!([build, action(&[set("draft", value)])]), &[]);
    }
    let target = json!({"kind": "field", "target": {"kind": "state", "stateId": "current"}, "fieldId": "code"});
    let set_code = |value| json!({"kind": "set", "target": target, "value": value});
    check(json!([action(&[set("current", empty.clone()), set_code(literal("a"))])]), &[]);
    let mut clear_draft = set_code(literal(""));
    clear_draft["target"]["target"]["stateId"] = json!("draft");
    check(
        json!([action(&[set("current", empty), clear_draft])]),
        &["error INCOMPLETE_RECORD /act/operations/0/value"],
    );
    check(
        json!([action(&[set_code(literal(Value::Null))])]),
        &["error INCOMPLETE_RECORD /act/operations/0/value"],
    );
}

#[test]
fn each_kind_of_cycle_is_reported_once() {
    check(
        json!([action(&[json!({"kind": "invoke", "actionId": "act"})])]),
        &["error DEPENDENCY_CYCLE /act/operations/0/actionId"],
    );
    let container = |id, child| json!({"id": id, "kind": "container", "children": [child]});
    check(
        json!([container("a", "b"), container("b", "a")]),
        &["error DEPENDENCY_CYCLE /a/children/0"],
    );
    let definition = |body| json!({"id": "a", "kind": "expression", "expression": body});
    let derived = json!({"id": "b", "kind": "state", "valueType": primitive("number"), "derivation": named("a")});
    check(
        json!([definition(read("b")), derived]),
        &["error DEPENDENCY_CYCLE /a/expression/targetId"],
    );
    check(json!([definition(named("a"))]), &["error EXPRESSION_DEF_CYCLE /a/expression"]);
}

#[test]
fn a_name_has_a_value_in_its_own_scope_only() {
    let view = |id, children: &[&str]| json!({"id": id, "kind": "view", "children": children});
    let detail = json!({"id": "detail", "kind": "route", "path": "/:id", "viewId": "page", "parameters": [{"id": "id", "name": "id"}]});
    let home = json!({"id": "home", "kind": "route", "path": "/", "viewId": "start"});
    let out_of_scope = ["error REF_OUT_OF_SCOPE /text/value/targetId"];
    check(
        json!([
            detail,
            view("page", &["text"]),
            text(read("id")),
            action(&[set("search", read("id"))])
        ]),
        &[],
    );
    check(
        json!([detail, home, view("page", &[]), view("start", &["text"]), text(read("id"))]),
        &out_of_scope,
    );
    check(
        json!([detail, view("page", &[]), action(&[set("total", read("id"))])]),
        &["error REF_OUT_OF_SCOPE /act/operations/0/value/targetId"],
    );
    check(json!([text(read("order"))]), &out_of_scope);
    let list =
        json!({"id": "list", "kind": "repeat", "source": read("orders"), "templateId": "row"});
    let row = json!({"id": "row", "kind": "text", "value": field("list", "code")});
    check(
        json!([home, view("start", &["list", "text"]), list, row, text(read("list"))]),
        &out_of_scope,
    );
    check(
        json!([list, row, text(read("list"))]),
        &["warning REF_OUT_OF_SCOPE /text/value/targetId"],
    );
}

#[test]
fn operands_are_errors_only_when_they_cannot_work() {
    let status = || field("current", "status");
    for (value, severity, pointer) in [
        (binary(literal(1), "plus", literal(1)), "error", "/operator"),
        (binary(literal("a"), "add", literal(1)), "error", "/left"),
        (binary(read("search"), "multiply", literal(1)), "warning", "/left"),
        (binary(read("search"), "eq", read("total")), "error", "/right"),
        (binary(literal("payed"), "eq", status()), "error", "/left"),
        (call("one-of", &[status(), literal("open"), literal("shut")]), "error", "/arguments/2"),
        (call("contains", &[read("search")]), "error", ""),
        (call("count", &[read("search")]), "error", "/arguments/0"),
    ] {
        check(json!([text(value)]), &[&format!("{severity} TYPE_CONFUSION /text/value{pointer}")]);
    }
    check(
        json!([text(binary(
            call("coalesce", &[status(), literal("none")]),
            "eq",
            literal("none")
        ))]),
        &[],
    );
    check(json!([text(binary(status(), "eq", literal(Value::Null)))]), &[]);
    let shown = json!({"kind": "map", "source": read("orders"), "scopeId": "each", "projection": call("coalesce", &[field("each", "status"), literal("none")])});
    check(json!([text(call("contains", &[shown, literal("none")]))]), &[]);
}

#[test]
fn values_are_judged_against_their_target() {
    check(
        json!([action(&[set("search", literal(json!([])))])]),
        &["error TYPE_CONFUSION /act/operations/0/value/value"],
    );
    check(
        json!([action(&[set("search", literal(Value::Null))])]),
        &["warning TYPE_CONFUSION /act/operations/0/value"],
    );
    check(json!([action(&[set("current", literal(Value::Null))])]), &[]);
    check(
        json!([action(&[set("search", literal(1))])]),
        &["error ASSIGNMENT_TYPE_MISMATCH /act/operations/0/value"],
    );
    let callee = json!({"id": "callee", "kind": "action", "parameters": [{"id": "amount", "valueType": primitive("number")}]});
    let invoke =
        json!({"kind": "invoke", "actionId": "callee", "arguments": {"amount": read("search")}});
    check(
        json!([callee, action(&[invoke])]),
        &["error TYPE_CONFUSION /act/operations/0/arguments/amount"],
    );
}

#[test]
fn hidden_state_is_revealed_only_by_a_server_derivation() {
    check(
        json!([action(&[set("search", read("secret"))])]),
        &["error SERVER_ONLY_LEAK /act/operations/0/value/targetId"],
    );
    let button =
        json!({"id": "button", "kind": "button", "label": read("secret"), "actionId": "act"});
    check(json!([action(&[]), button]), &["error SERVER_ONLY_LEAK /button/label/targetId"]);
    check(
        json!([text(read("secret"))]),
        &["error SERVER_ONLY_STATE_OBSERVED /text/value/targetId"],
    );
    let hint = json!({"id": "hint", "kind": "state", "valueType": primitive("number"), "authority": "server", "derivation": call("length", &[read("secret")])});
    check(json!([hint, text(read("hint"))]), &[]);
}

#[test]
fn an_action_is_run_from_its_own_side() {
    let mut system_only = action(&[set("total", literal(1))]);
    system_only["invocation"] = json!({"allowedSources": ["system"]});
    let button = json!({"id": "button", "kind": "button", "label": "Go", "actionId": "act"});
    check(json!([system_only, button]), &["error AUTHORITY_MISMATCH /button/actionId"]);
    check(
        json!([
            {"id": "mail", "kind": "integration"},
            {"id": "send", "kind": "integration-operation", "integrationId": "mail", "mode": "effect", "resultType": primitive("boolean")},
            {"id": "notify", "kind": "action", "operations": [{"kind": "integration-effect", "operationId": "send"}]},
            action(&[json!({"kind": "invoke", "actionId": "notify"})]),
        ]),
        &["error AUTHORITY_MISMATCH /act/operations/0/actionId"],
    );
}

#[test]
fn a_navigation_supplies_what_its_path_binds() {
    let page = json!({"id": "page", "kind": "view", "children": []});
    let route = json!({"id": "detail", "kind": "route", "path": "/orders/:id", "viewId": "page", "parameters": [{"id": "id", "name": "id"}]});
    let navigate = |op: Value| json!([page, route, action(&[op])]);
    check(
        navigate(json!({"kind": "navigate", "routeId": "detail"})),
        &["error MISSING_ARGUMENT /act/operations/0/routeId"],
    );
    check(
        navigate(
            json!({"kind": "navigate", "routeId": "detail", "parameters": {"id": literal(7)}}),
        ),
        &[],
    );
    check(navigate(json!({"kind": "navigate", "path": "/orders/7?tab=lines"})), &[]);
}

#[test]
fn a_rule_is_tried_without_a_caller() {
    let role = || field("axiom_principal", "role");
    let not_banned = |role| binary(role, "neq", literal("banned"));
    let allowed = json!({"id": "allowed", "kind": "expression", "parameters": [{"id": "who"}], "expression": not_banned(read("who"))});
    for (rule, admits) in [
        (
            json!({"kind": "expression-ref", "expressionId": "allowed", "arguments": {"who": role()}}),
            true,
        ),
        (binary(role(), "neq", read("secret")), true),
        (binary(role(), "lt", literal("m")), true),
        (
            json!({"kind": "unary", "operator": "not", "operand": call("one-of", &[role(), literal("guest")])}),
            true,
        ),
        (binary(call("required", &[read("axiom_principal")]), "and", not_banned(role())), false),
        (binary(role(), "eq", read("secret")), false),
        (literal(true), false),
    ] {
        let mut guarded = action(&[set("total", literal(1))]);
        guarded["authorization"] = rule;
        let expected =
            admits.then_some("warning AUTHORIZATION_ADMITS_ANONYMOUS /act/authorization");
        check(json!([allowed, guarded]), expected.as_slice());
    }
}

#[test]
fn raw_io_is_told_from_ordinary_text() {
    let native = |input| {
        json!([action(&[
            json!({"kind": "native", "implementationId": "run", "inputs": {"path": literal(input)}})
        ])])
    };
    let files = ["/data/report.csv", "C:\\logs", "C:/logs", "/home/ops/out", "data/report.csv"];
    for raw in files.into_iter().chain([
        "10.0.0.5:502",
        "plc.example.org:502",
        "tar -xf backup",
        "cd out && make",
    ]) {
        check(native(raw), &["warning RAW_IO_IN_GRAPH /act/operations/0/inputs/path/value"]);
    }
    for ordinary in [
        "/orders",
        "12:30",
        "text/csv",
        "Paid - thank you",
        "é",
        "order.total",
        "https://a.test/b.png",
    ] {
        check(native(ordinary), &[]);
    }
}

#[test]
fn a_literal_list_is_held_against_what_is_sought_in_it() {
    let is_among =
        |values| json!([text(call("contains", &[literal(values), field("current", "status")]))]);
    check(is_among(json!(["open", "paid"])), &[]);
    check(
        is_among(json!(["open", "payed"])),
        &["error TYPE_CONFUSION /text/value/arguments/0/value/1"],
    );
}

#[test]
fn only_a_commit_commits_a_blob() {
    let fields = ["key", "media_type", "size", "filename", "checksum"].map(|name| {
        json!({"id": format!("field_blob_{name}"), "valueType": primitive(if name == "size" { "number" } else { "string" })})
    });
    let blob = json!({"kind": "entity", "entityId": "blob"});
    let blobs = json!({"kind": "collection", "itemType": blob});
    let keep = |id| json!({"kind": "insert", "target": {"kind": "state", "stateId": "files"}, "value": read(id)});
    let graph = |given: &Value, operations: &[Value], callee_does: &str| {
        json!([
            {"id": "blob", "kind": "entity", "identityFieldId": "field_blob_key", "fields": fields},
            {"id": "store", "kind": "storage", "blobEntityId": "blob",
                "readAuthorization": literal(true), "uploadAuthorization": literal(true)},
            {"id": "files", "kind": "state", "valueType": blobs, "authority": "server"},
            {"id": "callee", "kind": "action", "operations": [
                {"kind": callee_does, "storageId": "store", "blobKey": literal("key")}, set("total", literal(1))]},
            {"id": "act", "kind": "action", "parameters": [{"id": "upload", "valueType": given}], "operations": operations},
        ])
    };
    let keep_and_invoke = [keep("upload"), json!({"kind": "invoke", "actionId": "callee"})];
    check(graph(&blob, &keep_and_invoke, "blob-commit"), &[]);
    check(
        graph(&blob, &keep_and_invoke, "blob-delete"),
        &["warning BLOB_NEVER_COMMITTED /act/operations/0/value/targetId"],
    );
    let keep_each = json!({"kind": "for-each", "collection": read("upload"), "scopeId": "one", "operations": [keep("one")]});
    check(
        graph(&blobs, &[keep_each], "blob-commit"),
        &["warning BLOB_NEVER_COMMITTED /act/operations/0/operations/0/value/targetId"],
    );
}

fn seeded(value_type: &str, seed: impl Into<Value>) -> Value {
    json!({"id": "seeded", "kind": "state", "valueType": primitive(value_type), "initialValue": seed.into()})
}

#[test]
fn an_integer_must_survive_as_a_double() {
    check(
        json!([seeded("number", 9_007_199_254_740_993_u64)]),
        &["error ROUNDED_INTEGER /seeded/initialValue"],
    );
    check(json!([seeded("number", 9_007_199_254_740_994_u64), text(literal(1e30))]), &[]);
    let ids = literal(json!([1, -1_234_567_890_123_456_781_i64]));
    check(json!([text(ids)]), &["error ROUNDED_INTEGER /text/value/value/1"]);

    let file = json!({"nodes": {"seeded": seeded("number", 7)}}).to_string();
    for (number, count) in
        [("123456789012345678901234567890", 1), ("1.2345678901234567890123e29", 0)]
    {
        let report = validate(&Graph::parse(&file.replace('7', number)).unwrap(), None);
        assert!(report.valid);
        assert_eq!(
            report.lints.iter().filter(|lint| lint.code == "ROUNDED_INTEGER").count(),
            count
        );
    }
}

#[test]
fn a_date_has_one_form() {
    for (value_type, right, wrong) in [
        (
            "date",
            ["2024-02-29", "2000-02-29", ""],
            ["1900-02-29", "31/12/2020", "2024-01-01T00:00:00Z", "2024-1-1"],
        ),
        (
            "datetime",
            ["2024-01-01T08:00:00+09:00", "2024-01-01 23:59:60.5z", "2024-01-01T00:00:00.000Z"],
            ["2024-01-01", "2024-01-01T08:00:00", "2024-01-01T24:00:00Z", "2024-01-01T00:00:0éZ"],
        ),
    ] {
        for seed in right {
            check(json!([seeded(value_type, seed)]), &[]);
        }
        for seed in wrong {
            check(json!([seeded(value_type, seed)]), &["error INVALID_DATE /seeded/initialValue"]);
            let written = json!([seeded(value_type, ""), action(&[set("seeded", literal(seed))])]);
            check(written, &["error INVALID_DATE /act/operations/0/value"]);
        }
    }
    let compared =
        |operator, other: &str| json!([text(binary(call("now", &[]), operator, literal(other)))]);
    for bound in ["2024", "2024-06", "2024-06-01", "2024-06-01T00:00:00Z"] {
        check(compared("gt", bound), &[]);
    }
    check(compared("gt", "31/12/2020"), &["error INVALID_DATE /text/value/right"]);
    check(compared("eq", "2024-06-01"), &["error INVALID_DATE /text/value/right"]);
    check(compared("gt", "2024-06-01T08:00:00+09:00"), &[]);
    check(compared("eq", "2024-06-01T00:00:00Z"), &[]);
}

#[test]
fn a_write_of_a_date_that_the_server_would_refuse_is_an_error() {
    let (refused, now) = (&["error INVALID_DATE /act/operations/0/value"][..], call("now", &[]));
    let date = json!({"kind": "primitive", "primitive": "date"});
    let stored = |value_type: &Value, seed: Value| json!({"id": "days", "kind": "state", "authority": "server", "valueType": value_type, "initialValue": seed});
    check(json!([stored(&date, json!("")), action(&[set("days", now)])]), refused);
    check(json!([stored(&date, json!("")), action(&[set("days", literal(""))])]), &[]);
    let insert = json!({"kind": "insert", "target": {"kind": "state", "stateId": "days"}, "value": literal("")});
    check(
        json!([
            stored(&json!({"kind": "collection", "itemType": date}), json!([])),
            action(&[insert])
        ]),
        refused,
    );
}

#[test]
fn a_repeated_identity_is_an_error_where_the_server_stores_it() {
    for (authority, severity) in [("server", "error"), ("client", "warning")] {
        let twice = json!({"id": "twice", "kind": "state", "authority": authority, "initialValue": [{"code": "a"}, {"code": "a"}],
            "valueType": {"kind": "collection", "itemType": {"kind": "entity", "entityId": "order"}}});
        check(
            json!([twice]),
            &[&format!("{severity} DUPLICATE_IDENTITY /twice/initialValue/1/code")],
        );
    }
}

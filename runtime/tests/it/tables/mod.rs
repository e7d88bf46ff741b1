//! Queries, live queries and results, in an application with tenants.

mod bounds;
mod live;
mod properties;
mod queries;
mod results;
mod testbed;

use axiom_runtime::Value;
use axiom_runtime::adapter::MemoryPersistence;
use axiom_runtime::authority::{LiveStream, apply_live_changes};
use axiom_schema::Diagnostic;
use axiom_schema::protocol::{LiveMessage, LiveRequest, QueryRequest, Request};

use crate::simulation::*;
use crate::support::from_json;

/// The tables `orders` and `customers`, whose rows are seen by their `org`. The actions `add`,
/// `put` and `drop` write an order, and those with `_customer` a customer.
fn shop() -> Ir {
    let (text, number) = (primitive("string"), primitive("number"));
    let field =
        |id: &str| json!({"id": id, "valueType": if id == "total" { &number } else { &text }});
    let rows = |id, fields: &[&str]| json!({"id": id, "identityFieldId": "id", "fields": fields.iter().map(|id| field(id)).collect::<Json>()});
    let table = |id, of| json!({"id": id, "valueType": list_of(entity(of)), "table": true});
    let is_own = op(get("p.org"), "eq", get("axiom_principal.org"));
    let policy = |of: &str| json!({"id": format!("own_{of}"), "entityId": of, "rowScopeId": "p", "predicate": is_own});
    let buyer = json!({"id": "buyer", "cardinality": "to-one",
        "from": {"entityId": "order", "fieldId": "customer"}, "to": {"entityId": "customer", "fieldId": "id"}});
    let is_not_banned = op(get("axiom_principal.role"), "neq", lit("banned"));
    let mut ir = Ir::new()
        .with("/contract", json!("axiom.server.x1"))
        .add("entities", rows("order", &["id", "org", "customer", "status", "total"]))
        .add("entities", rows("customer", &["id", "org", "label"]))
        .add("states", table("orders", "order"))
        .add("states", table("customers", "customer"))
        .with("/readPolicies", json!([policy("order"), policy("customer")]))
        .with("/relationships", json!([buyer]))
        .with("/authorizationPolicies", json!([{"id": "not_banned", "allow": is_not_banned}]))
        .with("/queries", queries());
    ir.0["entities"][0]["fields"].as_array_mut().unwrap().extend(["org", "role"].map(field));
    for (suffix, table) in [("", "orders"), ("_customer", "customers")] {
        let row = || member(table, "id", get("x.id"));
        ir = ir
            .action(&format!("add{suffix}"), [push(table, get("x"))])
            .action(&format!("put{suffix}"), [set(row(), get("x"))])
            .action(&format!("drop{suffix}"), [json!({"kind": "remove", "target": row()})]);
    }
    ir
}

const QUERIES: [&str; 7] =
    ["by_total", "unsorted", "by_offset", "with_buyer", "statuses", "sum", "by_status"];

fn queries() -> Json {
    let by_total = json!([{"key": get("r.total"), "direction": "desc"}]);
    let totals = json!([{"function": "count", "as": "count"}, {"function": "sum", "key": get("r.total"), "as": "sum"}]);
    let project = |fields: &[(&str, &str)]| {
        let fields: Json =
            fields.iter().map(|(id, from)| json!({"id": id, "value": get(from)})).collect();
        json!({"entityId": "order", "fields": fields})
    };
    let clauses = [
        json!({"sort": by_total}),
        json!({}),
        json!({"sort": by_total, "pagination": {"strategy": "offset"}}),
        json!({"sort": [{"key": get("c.label")}], "projection": project(&[("id", "r.id"), ("customer", "c.label")]),
            "relationships": [{"relationshipId": "buyer", "bindAs": "c"}]}),
        json!({"sort": by_total, "projection": project(&[("status", "r.status")])}),
        json!({"aggregate": totals}),
        json!({"aggregate": totals, "groupBy": [get("r.status")]}),
    ];
    let query = |(id, mut query): (&str, Json)| {
        let shared = json!({"id": id, "source": "order", "rowScopeId": "r", "authorizationPolicy": "not_banned",
            "parameters": [{"id": "x", "valueType": primitive("string"), "required": false}]});
        query.as_object_mut().unwrap().extend(shared.as_object().unwrap().clone());
        query
    };
    QUERIES.into_iter().zip(clauses).map(query).collect()
}

fn order(id: impl ToString, org: &str, total: usize) -> Json {
    json!({"id": id.to_string(), "org": org, "status": "open", "total": total})
}

/// `ann` and `amy` are of the org `a`, and `bob` is of `b`.
fn start_on(ir: &Ir, store: MemoryPersistence, change: impl FnOnce(&mut Settings)) -> Host {
    let mut settings = Settings::default();
    change(&mut settings);
    let host = Host::new(ir.admit().unwrap(), Outside::new(store), settings).started();
    for (name, org) in [("ann", "a"), ("amy", "a"), ("bob", "b")] {
        host.set_claims(name, org, "staff");
    }
    host
}

fn start() -> Host {
    start_with(|_| ())
}

fn start_with(change: impl FnOnce(&mut Settings)) -> Host {
    start_on(&shop(), MemoryPersistence::default(), change)
}

fn fleet(change: impl FnOnce(&mut Settings)) -> [Host; 2] {
    let first = start_on(&shop(), MemoryPersistence::shared(), change);
    [first.twin().started(), first]
}

fn query_request(user: &str, query: &str, mut keys: Json) -> QueryRequest<Value> {
    (keys["credential"], keys["queryId"]) = (user.into(), query.into());
    from_json(keys)
}

fn code(answer: &Json) -> &str {
    answer["diagnostics"][0]["code"].as_str().unwrap_or("ok")
}

/// The identities of the rows, joined by spaces.
fn ids(rows: &Json) -> String {
    let rows = rows.as_array().unwrap_or_else(|| panic!("{rows}"));
    rows.iter().map(|row| row["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

impl Host {
    fn set_claims(&self, name: &str, org: &str, role: &str) {
        let principal = json!({"name": name, "org": org, "role": role});
        self.outside.principals.lock().insert(name.into(), principal);
    }

    #[track_caller]
    fn write(&mut self, user: &str, action: &str, row: Json) {
        assert_eq!(self.invoke_as(user, action, row).code(), "ok");
    }

    /// The answer that a client gets. `keys` are the request's other keys.
    fn query(&mut self, user: &str, query: &str, keys: Json) -> Json {
        self.public(Request::Query(query_request(user, query, keys)))
    }

    /// What a live query should hold.
    fn fresh(&mut self, user: &str, query: &str, limit: usize) -> Json {
        let mut answer = self.query(user, query, json!({"pageSize": limit}));
        match answer["aggregate"]["rows"].as_array() {
            Some(groups) => groups.iter().map(|group| group["values"].clone()).collect(),
            None => answer["page"]["items"].take(),
        }
    }

    fn open(&mut self, user: &str, query: &str, cursor: Option<&str>) -> Opened {
        let request: LiveRequest<Value> =
            from_json(json!({"queryId": query, "credential": user, "cursor": cursor}));
        let opened = self.ask(|authority, reply| authority.open_live_query(request, || (), reply));
        let (rows, cursor, revision) = Default::default();
        opened.get().map(|stream| Listener { stream, rows, cursor, revision })
    }

    /// A listener that has read its first message.
    #[track_caller]
    fn listen(&mut self, user: &str, query: &str) -> Listener {
        let mut listener = self.open(user, query, None).unwrap_or_else(|why| panic!("{why:?}"));
        assert_eq!(listener.kinds(), ["initial"]);
        listener
    }
}

type Opened = Result<Listener, Diagnostic>;

#[track_caller]
fn refusal(opened: Opened) -> String {
    opened.err().expect("it should be refused").code.into()
}

struct Listener {
    stream: LiveStream,
    rows: Vec<Value>,
    cursor: String,
    revision: Option<u64>,
}

impl Listener {
    /// Applies the unread messages, and gives them.
    fn read(&mut self) -> Vec<Json> {
        let mut messages = Vec::new();
        while let Some(news) = self.stream.take() {
            let (message, mut wire) = (news.message(), Vec::new());
            news.append_json(&mut wire);
            assert_eq!(String::from_utf8(wire).unwrap(), serde_json::to_string(&message).unwrap());
            messages.push(as_json(&message));
            if let Some(cursor) = message.cursor() {
                self.cursor = cursor.into();
            }
            let revision = match message {
                LiveMessage::Initial { revision, rows, .. }
                | LiveMessage::Reset { revision, rows, .. } => {
                    self.rows = rows;
                    revision
                }
                LiveMessage::Update { delta, .. } => {
                    assert_eq!(Some(delta.from_revision), self.revision);
                    apply_live_changes(&mut self.rows, "id", &delta.changes).unwrap();
                    delta.to_revision
                }
                _ => continue,
            };
            assert!(self.revision.replace(revision) < Some(revision), "{messages:?}");
        }
        messages
    }

    /// The kind of each unread message, or the code of an error.
    fn kinds(&mut self) -> Vec<String> {
        let name = |it: &Json| it.get("code").unwrap_or(&it["kind"]).as_str().unwrap().to_owned();
        self.read().iter().map(name).collect()
    }

    fn ids(&mut self) -> String {
        self.read();
        ids(&as_json(&self.rows))
    }
}

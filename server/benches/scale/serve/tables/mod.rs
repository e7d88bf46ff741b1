//! A table of orders under a read policy, served over HTTP to callers who each have a JWT.

mod live;
mod pages;
mod postgres;

use std::fmt::Write;
use std::fs;

use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use super::server::Server;

const ROWS_OF_TENANT: usize = 1000;
const SECRET: &str = "a secret that only the benchmark uses";

/// The row `n` belongs to the tenant `n % tenants`, so the rows of one are spread over the table.
struct Orders {
    server: Server,
    rows: usize,
}

struct Order {
    id: String,
    org: String,
    status: &'static str,
    created: String,
    title: String,
    total: usize,
}

fn tenants_of(rows: usize) -> usize {
    (rows / ROWS_OF_TENANT).max(1)
}

/// Half of a tenant's orders are open. The times are in no order.
fn order(n: usize, rows: usize) -> Order {
    let (tenants, second) = (tenants_of(rows), n * 7919 % 2_419_200);
    let (day, hour) = (1 + second / 86_400, second / 3600 % 24);
    Order {
        id: format!("order-{n}"),
        org: format!("org-{}", n % tenants),
        status: if (n / tenants).is_multiple_of(2) { "open" } else { "done" },
        created: format!(
            "2026-02-{day:02}T{hour:02}:{:02}:{:02}.000Z",
            second / 60 % 60,
            second % 60
        ),
        title: format!("Repair of unit {}", n % 9973),
        total: n % 500,
    }
}

fn token(tenant: usize, user: usize) -> String {
    let (sub, org) = (format!("user-{tenant}-{user}"), format!("org-{tenant}"));
    let claims = json!({"iss": "bench", "aud": "orders", "exp": u32::MAX, "sub": sub, "org": org});
    let key = EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
    jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap()
}

fn graph() -> String {
    let folder = super::scratch();
    let (graph, script) =
        (folder.path().join("orders.axiom.json"), folder.path().join("script.json"));
    fs::write(&graph, include_str!("orders.axiom.json")).unwrap();
    fs::write(&script, include_str!("orders.axiom-tx.json")).unwrap();
    let applied = crate::axiom().arg("apply").args([&graph, &script]).output().unwrap();
    assert!(applied.status.success(), "{applied:?}");
    fs::read_to_string(graph).unwrap()
}

impl Orders {
    fn start(rows: usize) -> Self {
        let mut states = String::from(r#"{"state_orders": ["#);
        for n in 0..rows {
            let Order { id, org, status, created, title, total } = order(n, rows);
            let row = json!({
                "field_id": id, "field_org": org, "field_status": status, "field_created": created,
                "field_title": title, "field_total": total,
            });
            write!(states, "{}{row}", if n == 0 { "" } else { "," }).unwrap();
        }
        let authentication = json!({
            "provider": "jwt", "algorithm": "HS256", "key": {"env": "KEY"}, "issuer": "bench",
            "audience": "orders", "claims": {"field_user_id": "sub", "field_user_org": "org"},
        });
        let bindings = json!({"authentication": authentication});
        let server =
            Server::holding(&graph(), "{}", bindings, &[("KEY", SECRET)], &(states + "]}"));
        Self { server, rows }
    }
}

fn query(id: &str, token: &str, cursor: &Value) -> Value {
    let arguments = if id == "query_orders" { json!({"param_status": "open"}) } else { json!({}) };
    json!({
        "kind": "query", "protocol": "axiom.protocol.v1", "queryId": id, "arguments": arguments,
        "cursor": cursor, "credential": token,
    })
}

pub fn run(sizes: &[usize]) {
    let cases: Vec<_> = sizes.iter().map(|&rows| Orders::start(rows)).collect();
    pages::latencies(&cases);
    println!();
    let largest = cases.into_iter().max_by_key(|case| case.rows).unwrap();
    pages::rates(&largest);
    println!();
    live::run(&largest);
}

//! How many requests reach a slow service, with and without a cache or batches.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::peer::{answer, listen, read_request};
use super::server::{STOCK, Server};

const BATCHED: usize = 32;
/// Long enough for every caller to arrive while the first is waiting.
const SLOW: Duration = Duration::from_secs(1);
const QUICK: Duration = Duration::from_millis(10);

/// The stock, with an action that looks up this many articles.
fn graph(queries: usize) -> Value {
    let number = json!({"kind": "primitive", "primitive": "number"});
    let query = |article| {
        json!({"kind": "integration-query", "operationId": "operation_price", "bindAs": format!("scope_{article}"),
            "arguments": {"param_article": {"kind": "literal", "value": article}}})
    };
    let nodes = [
        json!({"id": "integration_supplier", "kind": "integration"}),
        json!({"id": "operation_price", "kind": "integration-operation", "integrationId": "integration_supplier",
            "mode": "query", "parameters": [{"id": "param_article", "valueType": number}], "resultType": number}),
        json!({"id": "action_quote", "kind": "action", "operations": Value::from_iter((0..queries).map(query))}),
    ];
    let mut graph: Value = serde_json::from_str(STOCK).unwrap();
    for node in nodes {
        graph["nodes"][node["id"].as_str().unwrap()] = node.clone();
    }
    graph
}

fn report(name: &str, policies: &Value, callers: usize, queries: usize, delay: Duration) {
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&requests);
    let port = listen(None, move |_, mut line| {
        let request = read_request(&mut line).unwrap();
        let body: Value = serde_json::from_str(request.split_once("\r\n\r\n").unwrap().1).unwrap();
        let priced = |item: &Value| json!({"itemId": item["itemId"], "value": 250});
        let reply: Value =
            body.as_array().map_or(250.into(), |items| items.iter().map(priced).collect());
        counter.fetch_add(1, Relaxed);
        thread::sleep(delay);
        line.write_all(&answer("200 OK", reply.to_string())).unwrap();
    });
    let client = json!({"provider": "httpClient", "origin": {"env": "ORIGIN"}, "allowLoopback": {"env": "YES"}});
    let bindings = json!({"integrations": {"integration_supplier": client}, "limits": {"maxConnections": callers + 1}});
    let variables = [("ORIGIN", &*format!("http://127.0.0.1:{port}")), ("YES", "true")];
    let server = Server::start_on(
        &graph(queries).to_string(),
        &policies.to_string(),
        bindings,
        &variables,
        1,
    );

    let all_connected = Barrier::new(callers);
    let call = || {
        let mut connection = server.connect();
        all_connected.wait();
        let start = Instant::now();
        connection.invoke("action_quote", json!({}));
        (start, Instant::now())
    };
    let spans: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..callers).map(|_| scope.spawn(call)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let (starts, ends) = (spans.iter().map(|span| span.0), spans.iter().map(|span| span.1));
    let first_end = ends.clone().min().unwrap();
    let concurrent = starts.clone().filter(|start| *start < first_end).count();
    let total_ms = (ends.max().unwrap() - starts.min().unwrap()).as_millis();
    let (delay_ms, requests) = (delay.as_millis(), requests.load(Relaxed));
    println!("| {name} | {concurrent} | {queries} | {delay_ms} | {requests} | {total_ms} |");
}

pub fn run(sizes: &[usize]) {
    println!(
        "| Policy | Callers at once | Queries each | The service takes, ms | Requests | All answered, ms |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    let cache = json!({"serverCache": [{"operationId": "operation_price", "isolation": "public"}]});
    for &callers in sizes {
        report("none", &json!({}), callers, 1, SLOW);
        report("`serverCache`", &cache, callers, 1, SLOW);
    }
    let batch = json!({"batchPolicy": [{"operationId": "operation_price", "batchPath": "/many", "maxItems": BATCHED}]});
    report("none", &json!({}), 1, BATCHED, QUICK);
    report("`batchPolicy`", &batch, 1, BATCHED, QUICK);
}

//! An action that changes one order, while ten users of every tenant watch their open orders. Each
//! has a WebSocket of their own.

use std::net::TcpStream;
use std::time::Instant;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::client::client_with_config;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Message, WebSocket};

use super::{Orders, query, tenants_of, token};
use crate::client::median;

const USERS_OF_TENANT: usize = 10;
const ACTIONS: usize = 2000;

struct Listener(WebSocket<TcpStream>);

impl Listener {
    fn open(case: &Orders, tenant: usize, user: usize) -> Self {
        let address = &case.server.address;
        let (url, stream) =
            (format!("ws://{address}/axiom/live"), TcpStream::connect(address).unwrap());
        let config = WebSocketConfig::default().read_buffer_size(4096);
        let mut listener = Self(client_with_config(url, stream, Some(config)).unwrap().0);
        let open = json!({
            "t": "open", "id": "orders", "queryId": "query_orders",
            "arguments": {"param_status": "open"}, "credential": token(tenant, user),
        });
        listener.0.send(open.to_string().into()).unwrap();
        listener.expect("initial");
        listener
    }

    fn expect(&mut self, kind: &str) {
        loop {
            if let Message::Text(frame) = self.0.read().unwrap() {
                return assert!(frame.contains(&format!(r#""kind":"{kind}""#)), "{frame}");
            }
        }
    }
}

/// For each action, the milliseconds from sending it until its answer, and until all the listeners
/// have been told.
fn act(case: &Orders, listeners: &mut [Listener], totals: std::ops::Range<usize>) -> Vec<[f64; 2]> {
    let (mut connection, token) = (case.server.connect(), token(0, 0));
    let page = connection.request(&query("query_orders", &token, &Value::Null));
    let mut times = Vec::new();
    for total in totals {
        let id = &page["page"]["items"][total % 50]["field_id"];
        let request = json!({
            "kind": "invoke", "protocol": "axiom.protocol.v1", "actionId": "action_price",
            "arguments": {"param_id": id, "param_total": total}, "credential": token,
        });
        let start = Instant::now();
        connection.request(&request);
        let answered = start.elapsed();
        for listener in &mut *listeners {
            listener.expect("update");
        }
        times.push([answered, start.elapsed()].map(|time| time.as_secs_f64() * 1000.0));
    }
    times
}

pub fn run(case: &Orders) {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    // The actions with no listener come before and after the others, since the disk's speed drifts.
    let mut alone = act(case, &mut [], ACTIONS..ACTIONS * 3 / 2);
    let (resident, mut listeners) = (case.server.memory_mib("VmRSS:"), Vec::new());
    for tenant in 0..tenants_of(case.rows) {
        listeners.extend((0..USERS_OF_TENANT).map(|user| Listener::open(case, tenant, user)));
    }
    let (open, grown) = (listeners.len(), case.server.memory_mib("VmRSS:") - resident);
    let watched = act(case, &mut listeners[..USERS_OF_TENANT], 2 * ACTIONS..3 * ACTIONS);
    drop(listeners);
    alone.extend(act(case, &mut [], 3 * ACTIONS..ACTIONS * 7 / 2));

    let [alone, answered] = [&alone, &watched].map(|times| median(times.iter().map(|it| it[0])));
    let mut told: Vec<_> = watched.iter().map(|times| times[1]).collect();
    told.sort_by(f64::total_cmp);
    println!(
        "| Live queries | Affected | An action with none open, ms | With them, ms | Times (at most 2) \
         | All told, ms (at most 5) | The same, 99th percentile | Their memory, MiB |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    println!(
        "| {open} | {USERS_OF_TENANT} | {alone:.3} | {answered:.3} | {:.2} | {:.2} | {:.2} | {grown:.0} |",
        answered / alone,
        told[ACTIONS / 2],
        told[ACTIONS * 99 / 100],
    );
}

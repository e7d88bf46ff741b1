//! Opening, committing and querying, on a graph made of renamed copies of the cold-chain example.

pub mod check;
pub mod commits;
pub mod readers;
pub mod saves;
pub mod scenarios;
pub mod transactions;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::client::{Client, median};

/// The principal and the entities with reserved field ids exist once, so every copy leans on them.
const SHARED: [&str; 3] = ["entity_user", "entity_photo", "entity_alert_outcome"];

const OPENINGS: usize = 7;

fn declared_ids<'a>(value: &'a Value, ids: &mut HashSet<&'a str>) {
    ids.extend(value.get("id").and_then(Value::as_str));
    let parts = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(Map::values));
    parts.for_each(|part| declared_ids(part, ids));
}

fn renamed(value: &Value, ids: &HashSet<&str>, copy: usize) -> Value {
    let name =
        |text: &str| if ids.contains(text) { format!("{text}_{copy}") } else { text.to_owned() };
    match value {
        Value::String(path) if path.starts_with('/') => format!("/copy{copy}{path}").into(),
        Value::String(text) => name(text).into(),
        Value::Array(items) => items.iter().map(|item| renamed(item, ids, copy)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (name(key), renamed(member, ids, copy))).collect()
        }
        other => other.clone(),
    }
}

pub fn scaled(node_count: usize) -> Value {
    let mut graph: Value =
        serde_json::from_str(include_str!("../../../../fixtures/cold-chain.axiom.json")).unwrap();
    let all = std::mem::take(graph["nodes"].as_object_mut().unwrap());
    let (mut nodes, own): (Map<_, _>, Map<_, _>) =
        all.into_iter().partition(|(id, _)| SHARED.contains(&id.as_str()));
    let mut ids = HashSet::new();
    own.values().for_each(|node| declared_ids(node, &mut ids));
    for copy in 0..node_count.div_ceil(own.len()) {
        nodes.extend(
            own.iter().map(|(id, node)| (format!("{id}_{copy}"), renamed(node, &ids, copy))),
        );
    }
    graph["nodes"] = nodes.into();
    graph
}

/// A graph's file, alone in a folder.
pub struct OnDisk {
    folder: TempDir,
    pub path: PathBuf,
}

impl OnDisk {
    pub fn new(graph: &Value) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("scaled.axiom.json");
        std::fs::write(&path, format!("{graph:#}")).unwrap();
        Self { folder, path }
    }

    fn mib(&self) -> f64 {
        self.path.metadata().unwrap().len() as f64 / f64::from(1 << 20)
    }

    /// With the milliseconds that it took a process that had already started.
    fn open_and_validate(&self) -> (Client, f64) {
        let mut client = Client::start();
        client.call(
            "graph/open",
            json!({"document": {"id": "empty", "name": "Empty", "version": "0.9.0", "nodes": {}}}),
        );
        let (_, opening) = client.call("graph/open", json!({"path": self.path, "autosave": false}));
        let (report, validating) = client.call("graph/validate", json!({"report": "delta"}));
        assert_eq!(report["valid"], true);
        (client, opening + validating)
    }

    /// With a commit unsaved, the server never looks at the file again.
    fn open_unsaved(&self) -> Client {
        let mut client = Client::start();
        client.call("graph/open", json!({"path": self.path, "autosave": false}));
        committed(
            &mut client,
            json!([{"op": "setGraphProperty", "key": "name", "value": "Unsaved"}]),
        );
        client
    }
}

/// Milliseconds, without those that dropping the result takes.
fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _result = std::hint::black_box(work());
    start.elapsed().as_secs_f64() * 1000.0
}

/// A table of figures that should not grow: a column for each size, and the last over the first.
fn print_growth<const N: usize>(
    heading: &str,
    rows: [&str; N],
    unit: &str,
    sizes: &[usize],
    measure: impl FnMut(usize) -> [f64; N],
) {
    let columns: Vec<_> = sizes.iter().copied().map(measure).collect();
    let titles: Vec<_> = sizes.iter().map(|size| format!("{size} {unit}")).collect();
    println!("| {heading} | {} | Growth (1 is flat) |", titles.join(" | "));
    println!("|---|{}--:|", "--:|".repeat(sizes.len()));
    for (row, name) in rows.iter().enumerate() {
        let cells: Vec<_> = columns.iter().map(|column| format!("{:.1}", column[row])).collect();
        println!(
            "| {name} | {} | {:.2} |",
            cells.join(" | "),
            columns[sizes.len() - 1][row] / columns[0][row]
        );
    }
}

fn commit(client: &mut Client, action: &Value, serial: usize) -> f64 {
    let mut action = action.clone();
    let guard = json!({"condition": {"kind": "literal", "value": true}, "failureMode": {"code": format!("c{serial}")}});
    action["guards"].as_array_mut().unwrap().push(guard);
    committed(client, json!([{"op": "updateNode", "node": action}]))
}

fn committed(client: &mut Client, operations: Value) -> f64 {
    let (outcome, elapsed) =
        client.call("transaction/run", json!({"operations": operations, "report": "delta"}));
    assert_eq!(outcome["committed"], true, "{}", outcome["blocking"]);
    elapsed
}

pub fn run(sizes: &[usize]) {
    println!(
        "| Nodes | File, MiB | Open and validate, ms | Commit, ms | Impact query, ms | Peak, MiB |"
    );
    println!("|--:|--:|--:|--:|--:|--:|");
    for &size in sizes {
        let graph = scaled(size);
        let file = OnDisk::new(&graph);
        let nodes = || graph["nodes"].as_object().unwrap().values();
        let guarded = || nodes().filter(|node| node.get("guards").is_some()).cycle().enumerate();

        let opening = median((0..OPENINGS).map(|_| file.open_and_validate().1));
        let (mut client, _) = file.open_and_validate();
        let committing =
            median(guarded().take(500).map(|(serial, action)| commit(&mut client, action, serial)));
        let impact = median(nodes().filter(|node| node["kind"] == "state").take(90).map(|state| {
            let location = json!({"kind": "state", "stateId": state["id"]});
            client.call("query/getMutationImpact", json!({"location": location, "detail": "id"})).1
        }));
        let (count, mib, peak) = (nodes().count(), file.mib(), client.peak_mib());
        println!(
            "| {count} | {mib:.1} | {opening:.0} | {committing:.3} | {impact:.3} | {peak:.0} |"
        );
    }
}

//! Long transactions, and many open ones.

use serde_json::{Value, json};

use super::{OnDisk, SHARED, print_growth, scaled};
use crate::client::{Client, median};

const OPERATIONS: usize = 1_000;
const OPEN: usize = 50;

const LONG: [&str; 4] =
    ["Edits", "Additions to containers", "Additions and cascading removals", "Renames"];

/// The same ids at every size, from the start of the graph, where a change shifts the most. The
/// shared entities are left out, since their readers grow with the graph.
struct Targets {
    nodes: Vec<String>,
    containers: Vec<String>,
}

impl Targets {
    fn of(graph: &Value) -> Self {
        let nodes =
            || graph["nodes"].as_object().unwrap().iter().skip(SHARED.len()).take(10 * OPERATIONS);
        let containers = nodes()
            .filter(|(_, node)| node["kind"] == "container")
            .map(|(id, _)| id.clone())
            .collect();
        Self { nodes: nodes().map(|(id, _)| id.clone()).collect(), containers }
    }

    fn edit(&self, n: usize) -> Vec<Value> {
        vec![
            json!({"op": "patchNode", "id": self.nodes[n % self.nodes.len()], "pointer": "/name", "value": "New"}),
        ]
    }

    fn add(&self, n: usize) -> Vec<Value> {
        let (id, parent) = (format!("added_{n}"), &self.containers[n % self.containers.len()]);
        vec![
            json!({"op": "addText", "text": {"id": id, "value": "New"}}),
            json!({"op": "appendChild", "parentId": parent, "childId": id}),
        ]
    }

    fn add_and_remove(&self, n: usize) -> Vec<Value> {
        [
            self.add(n),
            vec![json!({"op": "removeNode", "id": format!("added_{n}"), "cascade": true})],
        ]
        .concat()
    }

    fn rename(&self, n: usize) -> Vec<Value> {
        let id =
            |round: usize| format!("{}{}", self.nodes[n % self.nodes.len()], "_x".repeat(round));
        vec![
            json!({"op": "renameId", "from": id(n / self.nodes.len()), "to": id(n / self.nodes.len() + 1)}),
        ]
    }

    /// Microseconds an operation, for each of [`LONG`].
    fn long(&self, client: &mut Client, count: usize) -> [f64; 4] {
        [Self::edit, Self::add, Self::add_and_remove, Self::rename].map(|step| {
            let operations: Vec<_> = (0..).flat_map(|n| step(self, n)).take(count).collect();
            let params = json!({"operations": operations, "report": "delta", "dryRun": true});
            median((0..3).map(|_| {
                let (outcome, elapsed) = client.call("transaction/run", params.clone());
                assert_eq!(outcome["accepted"], true, "{}", outcome["blocking"]);
                client.call("graph/validate", json!({"report": "delta"}));
                1000.0 * elapsed / count as f64
            }))
        })
    }

    /// Microseconds to query and to validate, each time in another transaction than the last.
    fn in_turn(&self, client: &mut Client) -> [f64; 2] {
        let open = (0..OPEN).map(|serial| {
            let id = client.call("transaction/begin", json!({})).0["transactionId"].take();
            let own = 5 * serial..5 * serial + 5;
            // Renames come last, since one may be of a container that is added to.
            let steps = own
                .clone()
                .flat_map(|n| [self.edit(n), self.add(n)])
                .chain(own.map(|n| self.rename(n + 300)));
            client.call(
                "transaction/apply",
                json!({"transactionId": id, "operations": steps.flatten().collect::<Value>()}),
            );
            id
        });
        let open: Vec<_> = open.collect();
        let impact =
            json!({"location": {"kind": "state", "stateId": "state_sensors_0"}, "detail": "id"});
        [("query/getMutationImpact", impact), ("graph/validate", json!({"report": "delta"}))].map(
            |(method, mut params)| {
                median(open.iter().cycle().take(10 * OPEN).map(|id| {
                    params["transactionId"] = id.clone();
                    1000.0 * client.call(method, params.clone()).1
                }))
            },
        )
    }
}

fn open(size: usize) -> (Targets, Client) {
    let graph = scaled(size);
    (Targets::of(&graph), OnDisk::new(&graph).open_unsaved())
}

pub fn run(sizes: &[usize]) {
    let (targets, mut client) = open(sizes[0]);
    let heading = format!("µs an operation, at {} nodes", sizes[0]);
    print_growth(&heading, LONG, "operations", &[OPERATIONS, 10 * OPERATIONS], |count| {
        targets.long(&mut client, count)
    });
    println!();
    let [edits, additions, removals, renames] = LONG;
    let rows = [
        edits,
        additions,
        removals,
        renames,
        "A query, 50 transactions in turn",
        "A validation, likewise",
    ];
    print_growth(
        &format!("µs an operation of {OPERATIONS}, or a call"),
        rows,
        "nodes",
        sizes,
        |size| {
            let (targets, mut client) = open(size);
            let [edits, additions, removals, renames] = targets.long(&mut client, OPERATIONS);
            let [query, validation] = targets.in_turn(&mut client);
            [edits, additions, removals, renames, query, validation]
        },
    );
}

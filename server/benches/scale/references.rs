//! Finding and renaming an id that has a handful of mentions, however large the graph around it.

use serde_json::json;

use crate::client::{Client, median};
use crate::graphs::scaled;

/// In the first copy, where a shift of the lists behind it would cost the most.
const NODE: &str = "text_dashboard_title_0";
const STATE: &str = "state_sensors_0";
const FIELD: &str = "field_sensor_battery_percent_0";
const ROUNDS: usize = 500;

fn rename(client: &mut Client, from: &str, to: &str) -> f64 {
    let operations = json!([{"op": "renameId", "from": from, "to": to}]);
    let (outcome, elapsed) =
        client.call("transaction/run", json!({"operations": operations, "report": "delta"}));
    assert_eq!(outcome["committed"], true);
    elapsed
}

pub fn run(sizes: &[usize]) {
    println!("| Nodes | Id | Mentions | findReferences, ms | Rename and commit, ms |");
    println!("|--:|---|--:|--:|--:|");
    for &size in sizes {
        let (folder, mut client) = (tempfile::tempdir().unwrap(), Client::start());
        let path = folder.path().join("scaled.axiom.json");
        std::fs::write(&path, format!("{:#}", scaled(size))).unwrap();
        let count =
            client.call("graph/open", json!({"path": path, "autosave": false})).0["nodeCount"]
                .take();
        // With a commit unsaved, no query stops to look at the file that was just written.
        rename(&mut client, NODE, "renamed");
        rename(&mut client, "renamed", NODE);
        for (sort, id) in [("A UI node", NODE), ("A state", STATE), ("A field", FIELD)] {
            let mut find = || client.call("query/findReferences", json!({"id": id}));
            let mentions = find().0.as_array().unwrap().len();
            let finding = median((0..ROUNDS).map(|_| find().1));
            let there_and_back =
                [(id, "renamed"), ("renamed", id)].into_iter().cycle().take(ROUNDS);
            let renaming = median(there_and_back.map(|(from, to)| rename(&mut client, from, to)));
            println!("| {count} | {sort} | {mentions} | {finding:.3} | {renaming:.3} |");
        }
    }
}

//! Changing an application that has data: `migrate`, and the files that follow a change.

mod chains;
mod files;
mod operations;
mod random;
mod reverting;
mod review;
mod workflows;

use serde_json::{Value, json};

use crate::support::{Folder, GRAPH, Ran, parse};

const SCENARIO: &str = "tests/orders.axiom-test.json";

/// Orders with receipts, and a scenario that uses all of it.
fn shop() -> Folder {
    let folder = Folder::with(
        "{\n  \"id\": \"shop\",\n  \"name\": \"Shop\",\n  \"version\": \"1\",\n  \"nodes\": {}\n}\n",
    );
    folder.pipe(&["apply", GRAPH, "-"], include_str!("shop.axiom-tx.json")).exits(0);
    folder.write(SCENARIO, include_str!("orders.scenario.json"));
    folder
}

fn rename(from: &str, to: &str) -> Value {
    json!({"op": "renameId", "from": from, "to": to})
}

fn expr(text: &str) -> Value {
    json!({"$expr": text})
}

impl Folder {
    fn run_script(&self, operations: Value, options: &[&str]) -> Ran {
        let arguments = [&["apply", GRAPH, "-", "--format", "json"], options].concat();
        self.pipe(&arguments, json!({"operations": operations}).to_string())
    }

    /// Commits with `--migrate`, and sees that the scenarios pass before the save and after it.
    #[track_caller]
    fn migrate(&self, operations: Value) -> Value {
        let answer = self.run_script(operations, &["--migrate", "--test", "tests"]).json();
        let causes = ["error", "blocking", "scenarios"].map(|key| answer[key].to_string());
        assert_eq!(answer["committed"], true, "{causes:?}");
        self.run(&["test"]).exits(0);
        answer
    }

    /// The message of the refusal, or of the first finding in the way with its help.
    #[track_caller]
    fn refusal(&self, operations: Value, options: &[&str]) -> String {
        let before = self.read(GRAPH);
        let answer = self.run_script(operations, options).exits(1).json();
        assert_eq!(self.read(GRAPH), before);
        answer.get("error").unwrap_or(&answer["blocking"][0]).to_string()
    }

    fn graph(&self) -> Value {
        parse(&self.read(GRAPH))
    }

    /// A part of a node, as compact text.
    fn compact(&self, id: &str, pointer: &str) -> String {
        let params = json!({"id": id, "pointer": pointer, "detail": "compact"}).to_string();
        let part = self.run(&["query", GRAPH, "getNode", &params]).exits(0).json();
        part.as_object().and_then(|it| it.values().next()?.as_str()).expect("it is text").to_owned()
    }

    /// The risks since the file `old.json`, one to a line.
    fn risks(&self) -> String {
        let diff = self.run(&["diff", "old.json", GRAPH, "--format", "json"]).json();
        let line = |risk: &Value| {
            let [code, id, message] =
                ["code", "nodeId", "message"].map(|key| risk[key].as_str().unwrap());
            format!("{code} {id}: {message}\n")
        };
        diff["risks"].as_array().unwrap().iter().map(line).collect()
    }

    fn remember(&self) {
        self.write("old.json", self.read(GRAPH));
    }
}

/// The kind of each step of the migration in an answer.
fn kinds(answer: &Value) -> Vec<&str> {
    let steps = answer["migration"]["operations"].as_array().into_iter().flatten();
    steps.map(|step| step["kind"].as_str().unwrap()).collect()
}

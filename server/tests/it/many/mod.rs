//! One application in many files.

mod commands;
mod git;
mod reading;
mod saving;
mod watching;

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, GRAPH, parse};

const STATE: &str = "parts/a.axiom-nodes.json";
const ACTION: &str = "parts/b.axiom-nodes.json";
const RULE: &str = "parts/c.axiom-nodes.json";

/// Each node mentions `count`, and so do the policies.
const APPLICATION: &str = r#"
//- /app.axiom.json
{
  "id": "counter", "name": "Counter", "version": "1",
  "include": ["parts/*.axiom-nodes.json"],
  "nodes": {},
  "edges": {}
}
//- /parts/a.axiom-nodes.json
{
  "nodes": {
    "count": {
      "id": "count", "kind": "state", "authority": "server", "initialValue": 0,
      "valueType": {"kind": "primitive", "primitive": "number"}
    }
  }
}
//- /parts/b.axiom-nodes.json
{
  "nodes": {
    "fill": {
      "id": "fill", "kind": "action", "name": "Fill",
      "operations": [{
        "kind": "set",
        "target": {"kind": "state", "stateId": "count"},
        "value": {"kind": "literal", "value": 10}
      }]
    }
  }
}
//- /parts/c.axiom-nodes.json
{
  "nodes": {
    "small": {
      "id": "small", "kind": "constraint", "name": "Small",
      "expression": {
        "kind": "binary", "operator": "lt",
        "left": {"kind": "ref", "targetId": "count"}, "right": {"kind": "literal", "value": 99}
      }
    }
  }
}
//- /app.policies.json
{"streamPolicy": [{"path": "/feed", "transport": "sse", "stateIds": ["count"]}]}
"#;

fn application() -> Folder {
    let folder = Folder::empty();
    for (path, text) in axiom_fixture::files(APPLICATION) {
        folder.write(&path, text);
    }
    folder
}

/// A file of nodes with one that is valid by itself.
fn lone_node(id: &str) -> String {
    format!("{:#}\n", json!({"nodes": {id: {"id": id, "kind": "integration"}}}))
}

fn rename(from: &str, to: &str) -> Value {
    json!({"op": "renameId", "from": from, "to": to})
}

fn moved(id: &str, file: &str) -> Value {
    json!({"op": "moveNode", "id": id, "file": file})
}

type Files = BTreeMap<String, String>;

impl Folder {
    fn of(files: &Files) -> Self {
        let folder = Self::empty();
        for (path, text) in files {
            folder.write(path, text);
        }
        folder
    }

    /// Hidden ones too. A folder that holds nothing is given as an empty file.
    fn files(&self) -> Files {
        let (mut files, mut waiting) = (Files::new(), vec![String::new()]);
        while let Some(prefix) = waiting.pop() {
            let entries: Vec<_> = fs::read_dir(self.path(&prefix)).unwrap().flatten().collect();
            if entries.is_empty() {
                files.insert(prefix.clone(), String::new());
            }
            for entry in entries {
                let path = format!("{prefix}{}", entry.file_name().to_str().unwrap());
                if entry.file_type().unwrap().is_dir() {
                    waiting.push(path + "/");
                } else {
                    files.insert(path.clone(), self.read(&path));
                }
            }
        }
        files
    }

    fn visible_files(&self) -> Files {
        let mut files = self.files();
        files.retain(|path, _| {
            !path.starts_with('.') && !path.contains("/.") && !path.ends_with('/')
        });
        files
    }

    fn edit(&self, name: &str, from: &str, to: &str) {
        assert!(self.read(name).contains(from), "no {from:?} in {name}");
        self.write(name, self.read(name).replace(from, to));
    }

    fn include(&self, globs: &[&str]) {
        let mut document = parse(&self.read(GRAPH));
        document["include"] = json!(globs);
        self.write(GRAPH, format!("{document:#}\n"));
    }

    fn apply(&self, operations: &[Value]) {
        self.pipe(&["apply", GRAPH, "-"], json!({"operations": operations}).to_string()).exits(0);
    }
}

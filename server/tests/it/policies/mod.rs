//! The policies file beside a graph.

mod commands;
mod review;
mod saving;
mod sessions;

use serde_json::{Value, json};

use crate::support::{Folder, STARTER};

pub const FILE: &str = "app.policies.json";

/// For the starter.
pub const POLICIES: &str = r#"{
  "streamPolicy": [
    { "path": "/feed", "transport": "sse", "stateIds": ["state_tasks"] }
  ]
}
"#;

pub fn application() -> Folder {
    let folder = Folder::with(STARTER);
    folder.write(FILE, POLICIES);
    folder
}

fn rename(from: &str, to: &str) -> Value {
    json!({"op": "renameId", "from": from, "to": to})
}

fn telemetry(series: usize) -> Value {
    json!({"op": "setPolicy", "key": "serverTelemetry", "value": {"maxSeries": series}})
}

fn misspelt() -> String {
    POLICIES.replace("state_tasks", "state_tsks")
}

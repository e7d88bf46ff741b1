//! A deployed application with one table of rows and one storage.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Instant;

use serde_json::Value;
use tempfile::TempDir;

use super::connection::Connection;
use crate::client::memory_mib;

const GRAPH: &str = "stock.axiom.json";
pub const STOCK: &str = include_str!("stock.axiom.json");

pub struct Server {
    process: Child,
    pub address: String,
    /// How long the process took until it listened.
    pub start_seconds: f64,
    _folder: TempDir,
}

impl Server {
    /// `bindings` replaces keys of the scaffolded deployment. The rows are `i0`, `i1` and so on.
    pub fn start(bindings: Value, variables: &[(&str, &str)], rows: usize) -> Self {
        Self::start_on(STOCK, include_str!("stock.policies.json"), bindings, variables, rows)
    }

    /// `graph` is [`STOCK`] with further nodes.
    pub fn start_on(
        graph: &str,
        policies: &str,
        bindings: Value,
        variables: &[(&str, &str)],
        rows: usize,
    ) -> Self {
        let items: Vec<_> =
            (0..rows).map(|row| format!(r#"{{"field_id": "i{row}", "field_count": 0}}"#)).collect();
        let states = format!(r#"{{"state_items": [{}]}}"#, items.join(","));
        Self::holding(graph, policies, bindings, variables, &states)
    }

    /// Any graph. `states` is the JSON of the states that are imported before it starts.
    pub fn holding(
        graph: &str,
        policies: &str,
        bindings: Value,
        variables: &[(&str, &str)],
        states: &str,
    ) -> Self {
        let folder = super::scratch();
        let file = |name: &str| folder.path().join(name);
        let axiom = |words: String| {
            let mut command = crate::axiom();
            command
                .args(words.split(' '))
                .current_dir(folder.path())
                .envs(variables.iter().copied());
            command.stdout(Stdio::piped()).stderr(File::create(file("log")).unwrap());
            command
        };
        let log = || fs::read_to_string(file("log")).unwrap();
        let run = |words| assert!(axiom(words).output().unwrap().status.success(), "{}", log());

        fs::write(file(GRAPH), graph).unwrap();
        fs::write(file("stock.policies.json"), policies).unwrap();
        run(format!("deployment {GRAPH}"));
        let mut deployment: Value =
            serde_json::from_slice(&fs::read(file("deployment.json")).unwrap()).unwrap();
        deployment["grants"] = deployment["grantsNeeded"].clone();
        deployment.as_object_mut().unwrap().extend(bindings.as_object().unwrap().clone());
        fs::write(file("deployment.json"), deployment.to_string()).unwrap();

        fs::write(
            file("rows.json"),
            format!(r#"{{"format": "axiom.data.v1", "states": {states}}}"#),
        )
        .unwrap();
        let place = "--data data --deployment deployment.json";
        run(format!("data import {GRAPH} rows.json {place}"));

        let start = Instant::now();
        let mut process =
            axiom(format!("serve {GRAPH} --listen 127.0.0.1:0 {place}")).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let address = line
            .trim()
            .strip_prefix("listening on http://")
            .unwrap_or_else(|| panic!("{}", log()))
            .into();
        Self { process, address, start_seconds: start.elapsed().as_secs_f64(), _folder: folder }
    }

    pub fn connect(&self) -> Connection {
        Connection::open(&self.address)
    }

    /// What it has written to files so far. Not a number where there is no `/proc`.
    pub fn written_bytes(&self) -> f64 {
        let counts =
            fs::read_to_string(format!("/proc/{}/io", self.process.id())).unwrap_or_default();
        counts
            .lines()
            .find_map(|line| line.strip_prefix("wchar: ")?.parse().ok())
            .unwrap_or(f64::NAN)
    }

    pub fn memory_mib(&self, key: &str) -> f64 {
        memory_mib(&self.process, key)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

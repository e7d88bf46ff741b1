//! A migration of many rows, beside an export and an import of them.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use axiom_test_services::Postgres;
use serde_json::json;
use tempfile::TempDir;

use crate::client::memory_mib;
use crate::serve::is_installed;

const GRAPH: &str = "app.axiom.json";
const PEAK: &str = "VmHWM:";

/// A deployed table of orders with six fields, and no query, so that its server holds no index but
/// that of the identities.
struct Orders {
    folder: TempDir,
    url: String,
}

struct Cost {
    seconds: f64,
    peak_mib: f64,
}

impl Orders {
    fn new(rows: usize, database: Option<&Postgres>) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let this = Self { folder, url: database.map(Postgres::url).unwrap_or_default() };
        this.write(GRAPH, &json!({"id": "orders", "name": "Orders", "version": "1", "nodes": {}}));
        let mut script: serde_json::Value =
            serde_json::from_str(include_str!("serve/tables/orders.axiom-tx.json")).unwrap();
        script["operations"].as_array_mut().unwrap().truncate(2);
        this.apply(&script);
        this.run(&format!("deployment {GRAPH}"), None);
        if database.is_some() {
            let text = fs::read(this.folder.path().join("deployment.json")).unwrap();
            let mut deployment: serde_json::Value = serde_json::from_slice(&text).unwrap();
            let schema = format!("rows_{rows}");
            deployment["persistence"] =
                json!({"provider": "postgres", "url": {"env": "URL"}, "schema": schema});
            this.write("deployment.json", &deployment);
        }
        let mut file = BufWriter::new(this.create("rows.json"));
        write!(file, r#"{{"format": "axiom.data.v2", "states": {{"state_orders": ["#).unwrap();
        for n in 0..rows {
            let row = json!({
                "field_id": format!("order-{n}"), "field_org": format!("org-{}", n % 1000),
                "field_status": "open", "field_created": "2026-02-01T00:00:00.000Z",
                "field_title": format!("Repair of unit {}", n % 9973), "field_total": n % 500,
            });
            write!(file, "{}{row}", if n == 0 { "" } else { "," }).unwrap();
        }
        write!(file, "]}}}}").and_then(|()| file.flush()).unwrap();
        this.data(&format!("import {GRAPH} rows.json"), None);
        this
    }

    fn create(&self, name: &str) -> File {
        File::create(self.folder.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, json: &serde_json::Value) {
        serde_json::to_writer(self.create(name), json).unwrap();
    }

    fn apply(&self, script: &serde_json::Value) {
        self.write("script.json", script);
        self.run(&format!("apply {GRAPH} script.json"), None);
    }

    fn command(&self, words: &str) -> Command {
        let mut command = crate::axiom();
        command.args(words.split(' ')).current_dir(self.folder.path()).env("URL", &self.url);
        command.stderr(self.create("log"));
        command
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// The peak is the last that was seen before the process ended.
    fn run(&self, words: &str, output: Option<&str>) -> Cost {
        let output = output.map_or(Stdio::null(), |name| self.create(name).into());
        let (start, mut peak_mib) = (Instant::now(), f64::NAN);
        let mut process = self.command(words).stdout(output).spawn().unwrap();
        while process.try_wait().unwrap().is_none() {
            peak_mib = peak_mib.max(memory_mib(&process, PEAK));
            sleep(Duration::from_millis(5));
        }
        assert!(process.wait().unwrap().success(), "{}", self.log());
        Cost { seconds: start.elapsed().as_secs_f64(), peak_mib }
    }

    fn data(&self, words: &str, output: Option<&str>) -> Cost {
        self.run(&format!("data {words} --deployment deployment.json"), output)
    }

    /// What a server holds once it listens, and its peak.
    fn server_mib(&self) -> [f64; 2] {
        let words = format!("serve {GRAPH} --listen 127.0.0.1:0 --deployment deployment.json");
        let mut process: Child = self.command(&words).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.starts_with("listening"), "{}", self.log());
        let memory = ["VmRSS:", PEAK].map(|key| memory_mib(&process, key));
        process.kill().and_then(|()| process.wait()).unwrap();
        memory
    }
}

fn measure(store: &str, rows: usize, database: Option<&Postgres>) {
    let orders = Orders::new(rows, database);
    let export = orders.data("export", Some("export.json"));
    let import = orders.data(&format!("import {GRAPH} export.json --replace"), None);
    let by_hand = export.seconds + import.seconds;
    let [resident, server_peak] = orders.server_mib();
    let cents = json!({
        "kind": "populate-field", "entityId": "entity_order", "fieldId": "field_total",
        "value": {"$expr": "axiom_migration_old.field_total * 100"},
    });
    orders.apply(&json!({"migrate": true, "operations": [
        {"op": "renameId", "from": "field_title", "to": "field_summary"},
        {"op": "addMigrationStep", "operation": cents},
    ]}));
    let dry_run = orders.data(&format!("migrate {GRAPH} --dry-run"), None);
    let Cost { seconds, peak_mib } = orders.data(&format!("migrate {GRAPH}"), None);
    println!(
        "| {store} | {rows} | {:.1} | {seconds:.1} | {by_hand:.1} | {:.2} | {peak_mib:.0} \
         | {resident:.0} | {server_peak:.0} | {:.2} |",
        dry_run.seconds,
        seconds / by_hand,
        peak_mib / resident,
    );
}

/// Each migration renames one field of every row, and computes another.
pub(crate) fn run(sizes: &[usize]) {
    println!(
        "| Store | Rows | Dry run, s | Migration, s | Export and import, s | Ratio | Migration's \
         peak, MiB | Server, MiB | Server's peak, MiB | Peak to server |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    let database = is_installed("PostgreSQL", "initdb").then(Postgres::start);
    for &rows in sizes {
        measure("SQLite", rows, None);
        if let Some(database) = &database {
            measure("PostgreSQL", rows, Some(database));
        }
    }
}

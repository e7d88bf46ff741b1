//! Runs that get `kill -9`, and a run beside a fleet.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use axiom_test_services::Postgres;

use super::*;
use crate::deployed::{DEPLOYMENT, deploy};

/// Enough to be written in parts.
const ROWS: usize = 21_000;

/// A deployed [`stock`] with its rows.
struct Deployed {
    folder: Folder,
    url: String,
}

impl Deployed {
    fn new(database: Option<&Postgres>) -> Self {
        let on_postgres = json!({"persistence": {"provider": "postgres", "url": {"env": "URL"}}});
        let this = Self { folder: stock(), url: database.map(Postgres::url).unwrap_or_default() };
        deploy(&this.folder, database.map_or(json!({}), |_| on_postgres));
        this.folder.write("export.json", export_of(items(ROWS, 0)));
        this.run(&["import", GRAPH, "export.json"]);
        this
    }

    fn command(&self, words: &[&str]) -> Command {
        let place = ["--data", "data", "--deployment", DEPLOYMENT];
        let mut command = self.folder.command(AXIOM, &[&["data"], words, &place].concat());
        command.env("URL", &self.url);
        command
    }

    #[track_caller]
    fn run(&self, words: &[&str]) -> Ran {
        Ran::of(self.command(words), b"").exits(0)
    }

    fn serve(&self) -> Server {
        Server::deployed(&self.folder, &[("URL", &self.url)])
    }
}

/// `AXIOM_KILLS` asks for more rounds. `is_locked` looks into the store.
fn kill_and_resume(stock: &Deployed, is_locked: impl Fn() -> bool) {
    let rounds = std::env::var("AXIOM_KILLS").map_or(4, |text| text.parse().unwrap());
    change(&stock.folder, json!([recount("COUNT + 1")]));
    let start = Instant::now();
    stock.run(&["migrate", GRAPH]);
    let (whole_run, mut has_resumed) = (start.elapsed(), false);
    for round in 1.. {
        change(&stock.folder, json!([recount("COUNT + 1")]));
        let mut run = stock.command(&["migrate", GRAPH]).spawn().unwrap();
        // The lock is held only at the end of a run, so most kills are aimed there.
        let is_aimed = round % 4 != 0 || !has_resumed;
        if is_aimed {
            wait_until("it has the lock", || is_locked() || run.try_wait().unwrap().is_some());
        }
        let share = if is_aimed { fastrand::f64().powi(3) / 2.0 } else { fastrand::f64() };
        thread::sleep(whole_run.mul_f64(share));
        run.kill().unwrap();
        run.wait().unwrap();

        let left = stock.run(&["export"]).json();
        let version = left["schema"]["version"].as_u64().unwrap() as usize;
        assert!(left["states"]["state_items"] == items(ROWS, version - 1), "at schema {version}");
        // The lease has 30 s to run, and the rerun does not wait for it.
        has_resumed |= stock.run(&["migrate", GRAPH, "--format", "json"]).json()["resumed"] == true;
        assert!(stock.run(&["export"]).json()["states"]["state_items"] == items(ROWS, round + 1));
        if round >= rounds && has_resumed {
            break;
        }
        assert!(round < rounds + 20, "no kill came while the lock was held");
    }
}

const LOCKS: &str = r#"count(*) FROM entries WHERE key = '["schema","","lock"]'"#;

#[test]
fn a_killed_run_resumes_to_the_same_data_on_sqlite() {
    let stock = Deployed::new(None);
    kill_and_resume(&stock, || {
        let database = rusqlite::Connection::open(stock.folder.path("data/state.sqlite")).unwrap();
        database.query_row(&format!("SELECT {LOCKS}"), [], |row| row.get(0)) == Ok(1)
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_killed_run_resumes_to_the_same_data_on_postgres() {
    let database = Postgres::start();
    let locks = || database.sql(&format!("SELECT {}", LOCKS.replace("entries", "axiom.entries")));
    kill_and_resume(&Deployed::new(Some(&database)), || locks().trim() == "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_busy_fleet_is_barred_and_loses_no_write() {
    let database = Postgres::start();
    let stock = Deployed::new(Some(&database));
    let (fleet, has_ended) = ([stock.serve(), stock.serve()], AtomicBool::new(false));
    change(&stock.folder, json!([recount("COUNT + 1")]));
    let write = |instance: usize| {
        let (mut acknowledged, mut refusals) = (Vec::new(), Vec::new());
        for number in 0.. {
            let (id, is_last) =
                (format!("w{instance}-{number}"), has_ended.load(Ordering::Relaxed));
            let request = invocation("", "action_add", json!({"param_id": id}));
            match fleet[instance].try_ask(&request).unwrap() {
                (200, answer) if answer["ok"] == true => acknowledged.push(id),
                (_, answer) => refusals.push(code(&answer).to_owned()),
            }
            if is_last {
                break;
            }
        }
        refusals.dedup();
        assert_eq!(refusals, ["MIGRATION_IN_PROGRESS", "SCHEMA_INCOMPATIBLE"]);
        acknowledged
    };
    let mut written: Vec<String> = thread::scope(|scope| {
        let writers = [0, 1].map(|instance| scope.spawn(move || write(instance)));
        let ran = Ran::of(stock.command(&["migrate", GRAPH]), b"");
        has_ended.store(true, Ordering::Relaxed);
        ran.exits(0);
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    let states = stock.serve().snapshot("")["states"].take();
    let added = &states["state_items"].as_array().unwrap()[ROWS..];
    assert!(!added.is_empty() && added.iter().all(|item| item["field_count"] == 1));
    let mut stored: Vec<_> = added.iter().map(|item| item["field_id"].as_str().unwrap()).collect();
    stored.sort_unstable();
    written.sort_unstable();
    assert_eq!(stored, written);
}

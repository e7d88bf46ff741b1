//! Whatever was acknowledged is there exactly once, whatever was killed meanwhile. `AXIOM_KILLS`
//! makes a run longer.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use axiom_test_services::{Mosquitto, Postgres, S3};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::journal::*;
use crate::support::*;

const WRITERS: usize = 4;
const BURST: usize = 16;

/// Callers who repeat what they began until it is acknowledged, as they should, on whichever
/// instance is up.
#[derive(Default)]
struct Load {
    instances: Mutex<Vec<Option<Client>>>,
    is_over: AtomicBool,
    writes: AtomicUsize,
    uploads: AtomicUsize,
    repeats: AtomicUsize,
}

impl Load {
    fn insist(&self, mut attempt: impl FnMut(&Client) -> bool) {
        wait_until("a request is acknowledged", || {
            let Some(client) = fastrand::choice(self.instances.lock().clone()).flatten() else {
                return false;
            };
            let is_done = attempt(&client);
            self.repeats.fetch_add(usize::from(!is_done), SeqCst);
            is_done
        });
    }

    /// Does `work` for one id after another until the run is over, and gives the ids.
    fn repeat(&self, prefix: &str, mut work: impl FnMut(&str)) -> Vec<String> {
        let ids = (0..).map(|number| format!("{prefix}-{number}"));
        ids.take_while(|_| !self.is_over.load(SeqCst)).inspect(|id| work(id)).collect()
    }

    fn write(&self, writer: usize) -> Vec<String> {
        self.repeat(&format!("writer-{writer}"), |id| {
            self.insist(|client| is_acknowledged(client, &record(id)));
            self.writes.fetch_add(1, SeqCst);
        })
    }

    fn upload(&self) -> Vec<String> {
        self.repeat("file", |name| {
            let mut file = Value::Null;
            self.insist(|client| {
                file = upload(client, name).unwrap_or_default();
                !file.is_null()
            });
            self.insist(|client| {
                is_acknowledged(
                    client,
                    &request(name, "action_attach", json!({"param_file": file})),
                )
            });
            self.uploads.fetch_add(1, SeqCst);
        })
    }

    fn feed(&self, port: u16) -> Vec<String> {
        let burst = |prefix: &str| {
            (0..BURST).map(|number| format!("{prefix}-{number}")).collect::<Vec<_>>()
        };
        let bursts = self.repeat("message", |prefix| {
            let writes = self.writes.load(SeqCst);
            wait_until("the broker acknowledges", || publish(port, &burst(prefix)));
            // It keeps pace with the writers, or a slow machine would never work off the backlog.
            wait_until("the writers move on", || {
                self.writes.load(SeqCst) > writes + 4 || self.is_over.load(SeqCst)
            });
        });
        bursts.iter().flat_map(|prefix| burst(prefix)).collect()
    }

    /// Returns at a random moment after both kinds of request have been served again.
    fn wait_for_progress(&self) {
        let (writes, uploads) = (self.writes.load(SeqCst), self.uploads.load(SeqCst));
        wait_until("the load moves on", || {
            self.writes.load(SeqCst) > writes + 20 && self.uploads.load(SeqCst) > uploads
        });
        thread::sleep(Duration::from_millis(fastrand::u64(..100)));
    }
}

/// Ends the load even if the test panics.
struct Running<'a>(&'a Load);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

fn contents(name: &str) -> String {
    format!("{name}\n").repeat(4000)
}

/// Gives the blob reference.
fn upload(client: &Client, name: &str) -> Option<Value> {
    let request = client.upload("", "storage_files", "text/plain").header("x-axiom-filename", name);
    let response = request.body(contents(name)).send().ok()?;
    let (status, mut answer) = (response.status(), parse(&response.text().ok()?));
    assert!(status.is_success() || status.is_server_error(), "{status} {answer}");
    status.is_success().then(|| answer["ref"].take())
}

fn assert_has_files(client: &Client, names: &[String]) {
    let files = read_states(client)["state_files"].as_array().unwrap().clone();
    let text = |file: &Value, field| file[field].as_str().unwrap().to_owned();
    assert_once_each(
        "attached",
        files.iter().map(|file| text(file, "field_blob_filename")).collect(),
        names,
    );
    for file in &files {
        let download = || client.download("", "storage_files", &text(file, "field_blob_key"));
        wait_until("the file is committed", || download().status() == 200);
        assert!(
            download().text().unwrap() == contents(&text(file, "field_blob_filename")),
            "{file} has changed"
        );
    }
}

/// Kills a random instance again and again under load. `disturb` is called with the count while the
/// instance is down.
fn survive_kills(
    journal: &Journal,
    instances: usize,
    broker_port: u16,
    mut disturb: impl FnMut(usize, &Load),
) {
    let kills = std::env::var("AXIOM_KILLS")
        .map_or(6, |kills| kills.parse().expect("AXIOM_KILLS is a number"));
    let mut fleet: Vec<_> = (0..instances).map(|instance| Some(journal.start(instance))).collect();
    let load = &Load::default();
    *load.instances.lock() = fleet.iter().map(|server| server.as_deref().cloned()).collect();
    let (written, fed, files) = thread::scope(|scope| {
        let running = Running(load);
        let writers: Vec<_> =
            (0..WRITERS).map(|writer| scope.spawn(move || load.write(writer))).collect();
        let (feeder, uploader) =
            (scope.spawn(|| load.feed(broker_port)), scope.spawn(|| load.upload()));
        for kill in 1..=kills {
            load.wait_for_progress();
            let victim = fastrand::usize(..instances);
            // Its port may go to someone else.
            load.instances.lock()[victim] = None;
            fleet[victim] = None;
            disturb(kill, load);
            fleet[victim] = Some(journal.start(victim));
            load.instances.lock()[victim] = fleet[victim].as_deref().cloned();
        }
        load.wait_for_progress();
        drop(running);
        let written: Vec<_> =
            writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect();
        (written, feeder.join().unwrap(), uploader.join().unwrap())
    });
    let (entries, repeats) = ([&written[..], &fed].concat(), load.repeats.load(SeqCst));
    for server in fleet.iter().flatten() {
        journal.assert_holds(server, &entries);
        assert_has_files(server, &files);
    }
    assert!(repeats > 0, "no kill interrupted a request");
    let resent = journal.receiver.keys().len() - entries.len();
    let (written, fed, files) = (written.len(), fed.len(), files.len());
    println!(
        "{kills} kills: {written} writes, {fed} messages, {files} uploads; {repeats} requests and {resent} effects repeated"
    );
}

#[test]
#[ignore = "needs Mosquitto"]
fn kills_lose_and_repeat_nothing_on_sqlite() {
    let broker = Mosquitto::start();
    survive_kills(&Journal::new().fed_by(&broker).deployed(), 1, broker.port(), |_, _| {});
}

#[test]
#[ignore = "needs PostgreSQL, Mosquitto and SeaweedFS"]
fn kills_and_restarts_of_the_database_and_the_broker_lose_and_repeat_nothing_in_a_fleet() {
    let (mut database, mut broker, bucket) = (Postgres::start(), Mosquitto::start(), S3::start());
    let journal = Journal::new().on(&database).fed_by(&broker).with_files_in(&bucket).deployed();
    survive_kills(&journal, 2, broker.port(), |kill, load| {
        // The other instance carries on alone, and then meets the outage.
        load.wait_for_progress();
        match kill % 6 {
            1 => database.restart(),
            3 => broker.restart(),
            5 => {
                database.crash();
                database.restart();
            }
            _ => {}
        }
    });
}

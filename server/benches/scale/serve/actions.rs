//! Durable actions that each set one field of one row, beside transactions that do so in a bare
//! table.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axiom_test_services::Postgres;
use serde_json::json;

use super::connection::Connection;
use super::server::Server;
use crate::client::median;

pub const CALLERS: usize = 64;
pub const ROUNDS: usize = 7;
const ROUND: Duration = Duration::from_millis(700);

/// Sets the count of the row with an id, durably.
type Bare = Box<dyn FnMut(&str, i64)>;

struct Case {
    rows: usize,
    server: Server,
    bare: Bare,
}

/// Every change writes a new count, so none can be skipped.
fn next_change(rows: usize) -> (String, i64) {
    static SERIAL: AtomicUsize = AtomicUsize::new(1);
    let serial = SERIAL.fetch_add(1, Relaxed);
    (format!("i{}", serial * 7919 % rows), serial as i64)
}

/// How many changes were made in a round, and when it began and ended.
fn repeat(rows: usize, mut change: impl FnMut(&str, i64)) -> (usize, Instant, Instant) {
    let (mut made, start) = (0, Instant::now());
    while start.elapsed() < ROUND {
        let (id, count) = next_change(rows);
        change(&id, count);
        made += 1;
    }
    (made, start, Instant::now())
}

fn per_second(callers: &[(usize, Instant, Instant)]) -> f64 {
    let (start, end) = (
        callers.iter().map(|it| it.1).min().unwrap(),
        callers.iter().map(|it| it.2).max().unwrap(),
    );
    callers.iter().map(|it| it.0).sum::<usize>() as f64 / (end - start).as_secs_f64()
}

impl Case {
    /// Changes a second: bare, by one caller, and by many.
    fn round(&mut self) -> [f64; 3] {
        let served = |callers| served(&self.server, self.rows, callers);
        [per_second(&[repeat(self.rows, &mut self.bare)]), served(1), served(CALLERS)]
    }
}

/// Actions a second, for one round.
pub fn served(server: &Server, rows: usize, callers: usize) -> f64 {
    rate(server, rows, callers, |connection, id, count| {
        let answer =
            connection.invoke("action_count", json!({"param_id": id, "param_count": count}));
        assert!(answer["rows"]["state_items"].is_object(), "nothing was committed: {answer}");
    })
}

/// How often a second the callers make a change, for one round.
pub fn rate(
    server: &Server,
    rows: usize,
    callers: usize,
    change: impl Fn(&mut Connection, &str, i64) + Sync,
) -> f64 {
    let all_connected = Barrier::new(callers);
    let call = || {
        let mut connection = server.connect();
        all_connected.wait();
        repeat(rows, |id, count| change(&mut connection, id, count))
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..callers).map(|_| scope.spawn(call)).collect();
        per_second(&threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Vec<_>>())
    })
}

fn table(name: &str, rows: usize) -> String {
    format!(
        "CREATE TABLE {name} (id TEXT PRIMARY KEY, count BIGINT NOT NULL);
         WITH RECURSIVE serial(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM serial WHERE n + 1 < {rows})
         INSERT INTO {name} SELECT 'i' || n, 0 FROM serial;"
    )
}

fn on_sqlite(rows: usize) -> Case {
    let folder = super::scratch();
    let database = rusqlite::Connection::open(folder.path().join("bare.sqlite")).unwrap();
    // As durable as the server's own file.
    let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;";
    database.execute_batch(&format!("{settings} {}", table("items", rows))).unwrap();
    let bare = move |id: &str, count| {
        let _kept_while_in_use = &folder;
        let mut update =
            database.prepare_cached("UPDATE items SET count = ?2 WHERE id = ?1").unwrap();
        assert_eq!(update.execute((id, count)).unwrap(), 1);
    };
    Case { rows, server: Server::start(json!({}), &[], rows), bare: Box::new(bare) }
}

fn on_postgres(postgres: &Postgres, rows: usize) -> Case {
    let (url, name) = (postgres.url(), format!("items_{rows}"));
    postgres.sql(&table(&name, rows));
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (client, connection) =
        tokio.block_on(tokio_postgres::connect(&url, tokio_postgres::NoTls)).unwrap();
    tokio.spawn(connection);
    let update = tokio
        .block_on(client.prepare(&format!("UPDATE {name} SET count = $2 WHERE id = $1")))
        .unwrap();
    let bare = move |id: &str, count: i64| {
        assert_eq!(tokio.block_on(client.execute(&update, &[&id, &count])).unwrap(), 1)
    };
    let bindings = json!({"persistence": {"provider": "postgres", "url": {"env": "DATABASE"}, "schema": name}});
    let server = Server::start(bindings, &[("DATABASE", &url)], rows);
    // Or the writing of the rows would go on during the rounds.
    postgres.sql("VACUUM ANALYZE");
    postgres.sql("CHECKPOINT");
    Case { rows, server, bare: Box::new(bare) }
}

/// The cases take turns, so that a slow spell of the machine or the disk falls on them all.
fn report(store: &str, mut cases: Vec<Case>) {
    // The first action after a start checks and indexes every row.
    cases.iter().for_each(|case| _ = served(&case.server, case.rows, 1));
    let rounds: Vec<Vec<_>> =
        (0..ROUNDS).map(|_| cases.iter_mut().map(Case::round).collect()).collect();
    let rates = |case: usize| {
        [0, 1, 2].map(|figure| median(rounds.iter().map(|round| round[case][figure])))
    };
    for (index, Case { rows, .. }) in cases.iter().enumerate() {
        let [bare, one, many] = rates(index);
        let (share, ms, growth, gain) = (one / bare, 1000.0 / one, rates(0)[1] / one, many / one);
        println!(
            "| {store} | {rows} | {bare:.0} | {one:.0} | {share:.2} | {ms:.3} | {growth:.2} | {many:.0} | {gain:.1} |"
        );
    }
}

pub fn run(sizes: &[usize]) {
    let has_postgres = super::is_installed("PostgreSQL", "initdb");
    println!(
        "| Store | Rows | Bare transactions a second | One caller, actions a second | Times bare | Action, ms \
         | Times the first size | {CALLERS} callers, actions a second | Times one caller |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    report("SQLite", sizes.iter().map(|&rows| on_sqlite(rows)).collect());
    if has_postgres {
        let postgres = Postgres::start();
        report("PostgreSQL", sizes.iter().map(|&rows| on_postgres(&postgres, rows)).collect());
    }
}

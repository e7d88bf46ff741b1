//! Stores of other formats, and schemas that hold none.

use axiom_runtime::adapter::{Commit, MemoryPersistence};

use super::super::sqlite::{sample_commits, sample_commits_2};
use super::*;

pub(super) const FORMAT_1: &str = include_str!("../v1.postgres.sql");

/// A commit of one row, as an instance of format 1 makes it on top of the sample.
const WRITE_IN_FORMAT_1: &str = "SET search_path = axiom;
    SELECT write_commit(2, 4, 3, 5, NULL, '{count}', '{5}', '{}', '{count}', '{0}', '{9}', '{}', '{}', 1024, 1048576)";

fn holding(sample: &str) -> Postgres {
    let database = Postgres::start();
    database.restore(sample);
    database
}

/// `commits` are those from which the sample was made.
fn assert_opens_whole(sample: &str, commits: &[Commit]) {
    let (database, model) = (holding(sample), MemoryPersistence::default());
    commits.iter().for_each(|commit| _ = apply(&model, commit.clone()));
    let store = &*open(&database, "axiom");
    assert_eq!(contents(store), contents(&model));
    let logged = wait(|done| store.changes_since(EMPTY, done)).unwrap().unwrap();
    // A long list is logged member by member, so only the first two commits come back as they were
    // given.
    assert_eq!(
        (format!("{:?}", &logged[..2]), logged.len()),
        (format!("{:?}", &commits[..2]), commits.len())
    );
    write(store, contents(&model).0);
}

/// Dumps a new store that has taken these commits. With `AXIOM_RECORD_SAMPLE=FILE` it saves the
/// dump, too.
fn make_sample(commits: &[Commit]) -> String {
    let database = Postgres::start();
    let store = open(&database, "axiom");
    commits.iter().for_each(|commit| _ = apply(&*store, commit.clone()));
    let format = database.sql("SELECT version FROM axiom.axiom_format");
    let mut sample =
        format!("-- A store of format {format}, from `pg_dump --inserts`. It never changes.\n");
    for line in database.dump(&["--inserts", "--no-owner", "--schema=axiom"]).lines() {
        let is_noise = ["--", "SET ", "SELECT pg_catalog.set_config", "\\"]
            .iter()
            .any(|start| line.starts_with(start));
        if !line.is_empty() && !is_noise {
            sample.extend([line, "\n"]);
        }
    }
    if let Some(file) = std::env::var_os("AXIOM_RECORD_SAMPLE") {
        std::fs::write(file, &sample).unwrap();
    }
    sample
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_sample_of_format_1_opens() {
    assert_opens_whole(FORMAT_1, &sample_commits());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_dump_of_the_current_format_opens() {
    let commits = sample_commits_2();
    assert_opens_whole(&make_sample(&commits), &commits);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_sample_of_format_2_opens() {
    assert_opens_whole(include_str!("../v2.postgres.sql"), &sample_commits_2());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_export_leaves_format_1_as_it_is() {
    let database = holding(FORMAT_1);
    database.sql("CREATE ROLE reader LOGIN IN ROLE pg_read_all_data");
    let mut exported = read(&database.url().replace("axiom@", "reader@"), json!({})).unwrap();
    read(&database.url(), json!({})).unwrap();
    assert_eq!(database.sql("SELECT version FROM axiom.axiom_format"), "1");
    let mut loaded = wait(|done| open(&database, "axiom").load(done)).unwrap();
    for stored in [&mut exported, &mut loaded] {
        stored.states.sort_by_key(|state| state.revision);
    }
    assert_eq!(format!("{exported:?}"), format!("{loaded:?}"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn instances_that_start_together_on_format_1_make_it_like_a_new_store() {
    let (old, new, start) = (holding(FORMAT_1), Postgres::start(), Barrier::new(6));
    old.sql("ALTER ROLE axiom SET default_transaction_isolation = serializable");
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                start.wait();
                assert_eq!(contents(&*open(&old, "axiom")).0, sample_commits()[1].version);
            });
        }
    });
    drop(open(&new, "axiom"));
    // A line for psql holds a random key.
    let [old_shape, new_shape] = [&old, &new].map(|database| {
        let dump = database.dump(&["--schema-only"]);
        dump.lines().filter(|line| !line.starts_with('\\')).collect::<Vec<_>>().join("\n")
    });
    assert_eq!(old_shape, new_shape);
    assert_eq!(old.sql("SELECT version FROM axiom.axiom_format"), "2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_instance_of_format_1_cannot_write_once_the_format_has_changed() {
    let database = &holding(FORMAT_1);
    assert_eq!(database.sql(&format!("BEGIN; {WRITE_IN_FORMAT_1}; ROLLBACK")), "t");
    let waiters =
        |count| until(database, &format!("count(*) = {count} FROM pg_locks WHERE NOT granted"));
    // The old instance is inside its function, and waits for the lock behind the new one.
    thread::scope(|scope| {
        scope.spawn(|| {
            database
                .try_sql("BEGIN; LOCK axiom.axiom_format IN EXCLUSIVE MODE; SELECT pg_sleep(600)")
        });
        until(database, "count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
        scope.spawn(|| open(database, "axiom"));
        waiters(1);
        let old = scope.spawn(|| database.try_sql(WRITE_IN_FORMAT_1));
        waiters(2);
        database.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
        );
        assert!(old.join().unwrap().unwrap_err().contains("violates not-null constraint"));
    });
    assert!(database.try_sql(WRITE_IN_FORMAT_1).unwrap_err().contains("does not exist"));
    assert_eq!(database.sql("SELECT value FROM axiom.rows WHERE state = 'count'"), "2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_change_of_format_that_fails_leaves_format_1() {
    let database = holding(FORMAT_1);
    database.sql("ALTER TABLE axiom.log ADD has_states text");
    assert_refused(&database.url(), json!({}), "cannot be brought to format 2");
    assert_eq!(database.sql("SELECT * FROM axiom.axiom_format"), "1");
    assert_eq!(database.sql(WRITE_IN_FORMAT_1), "t");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_schema_that_was_renamed_keeps_to_its_own_tables() {
    let database = Postgres::start();
    let first = write(&*open(&database, "axiom"), EMPTY);
    database.sql("ALTER SCHEMA axiom RENAME TO moved");
    let (moved, successor) = (&*open(&database, "moved"), &*open(&database, "axiom"));
    write(successor, EMPTY);
    let second = write(moved, first);
    assert_eq!((contents(moved).0, contents(successor).0), (second, first));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_schema_that_is_not_ours_to_write_is_refused_and_left_as_it_is() {
    let database = Postgres::start();
    let url = &database.url();
    drop(open(&database, "newer"));
    database.sql(
        "UPDATE newer.axiom_format SET version = 3; CREATE SCHEMA taken; CREATE TABLE taken.log ()",
    );
    assert_refused(url, json!({"schema": "newer"}), "its format is 3");
    assert_refused(url, json!({"schema": "taken"}), "a schema of its own");
    assert_eq!(database.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'taken'"), "log");
    database.sql("CREATE DATABASE old ENCODING LATIN1 TEMPLATE template0");
    assert_refused(&format!("{url}?dbname=old"), json!({}), "its encoding is LATIN1");
    assert!(read(url, json!({"schema": "misspelt"})).unwrap_err().0.ends_with("holds no store"));

    database.sql("CREATE ROLE app LOGIN; CREATE SCHEMA given AUTHORIZATION app");
    let url = &url.replace("axiom@", "app:hunter2@");
    assert_refused(url, json!({}), "permission denied");
    let version = write(&*open_with(url, json!({"schema": "given"})).unwrap(), EMPTY);
    assert_eq!(read(url, json!({"schema": "given"})).unwrap().version, version);
}

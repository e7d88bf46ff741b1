//! A database that goes back in time under a running instance.

use axiom_runtime::adapter::Commit;

use super::formats::FORMAT_1;
use super::*;

const DROP: &str = "DROP SCHEMA axiom CASCADE";

fn set(base: Version, value: &str) -> Commit {
    commit(base, vec![row("a", 0, value)], vec![])
}

/// Goes the way of an authority that is at `lost`, and gives what it then loads.
#[track_caller]
fn assert_reloads(store: &dyn Persistence, lost: Version) -> (Version, String) {
    for attempt in [commit(lost, vec![], vec![]), set(lost, "stale")] {
        assert_eq!(wait(|done| store.commit(attempt, done)), Ok(CommitOutcome::Conflict));
    }
    assert!(wait(|done| store.changes_since(lost, done)).unwrap().is_none());
    assert!(wait(|done| store.changes_after_revision(0, done)).unwrap().is_none());
    let stored = wait(|done| store.load(done)).unwrap();
    // A client that holds a lost revision must get every state again.
    assert!(
        stored.version.revision > lost.revision
            && stored.states.iter().all(|it| it.revision > lost.revision)
    );
    assert!(wait(|done| store.changes_after_revision(lost.revision, done)).unwrap().is_none());
    apply(store, commit(stored.version, vec![], vec![]));
    (stored.version, format!("{:?}", stored.states))
}

#[track_caller]
fn assert_unusable(store: &dyn Persistence, version: Version, cause: &str) {
    assert_ne!(wait(|done| store.commit(set(version, "stale"), done)), Ok(CommitOutcome::Durable));
    let message = wait(|done| store.load(done)).unwrap_err().message;
    assert!(message.contains(cause), "{message}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_restore_is_noticed_however_far_others_have_written_since() {
    let database = Postgres::start();
    let store = &*open(&database, "axiom");
    let saved = apply(store, set(EMPTY, "saved"));
    let dump = database.dump(&["--clean"]);
    for commits_since in 0..4 {
        database.restore(&dump);
        let store = &*open(&database, "axiom");
        let lost = apply(store, set(apply(store, set(saved, "lost")), "lost"));
        database.restore(&dump);
        let other = &*open(&database, "axiom");
        let others =
            (0..commits_since).fold(contents(other).0, |base, _| apply(other, set(base, "other")));

        let (version, states) = assert_reloads(store, lost);
        assert!(states.contains(if commits_since == 0 { "saved" } else { "other" }), "{states}");
        // The other instance has lost nothing, so it follows and skips no revision itself.
        assert!(wait(|done| other.changes_since(others, done)).unwrap().is_none());
        assert_eq!(contents(other).0, version);
        write(store, version);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_restore_that_loses_nothing_changes_nothing() {
    let database = Postgres::start();
    let store = &*open(&database, "axiom");
    let saved = apply(store, set(EMPTY, "saved"));
    database.restore(&database.dump(&["--clean"]));
    assert_eq!(contents(store).0, saved);
    write(store, saved);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_failover_to_a_standby_that_lagged_is_noticed() {
    let mut primary = Postgres::start();
    let saved = apply(&*open(&primary, "axiom"), set(EMPTY, "saved"));
    let standby = primary.lagging_standby();
    let url = format!("postgres://axiom@{},{}/postgres", primary.address(), standby.address());
    let store = &*open_with(&url, json!({})).unwrap();
    let lost = apply(store, set(saved, "lost"));
    primary.crash();
    assert_unusable(store, lost, "host 2: it is a standby");
    standby.sql("SELECT pg_promote()");
    assert_eq!(apply(&*open(&standby, "axiom"), set(saved, "other")), lost);
    assert!(assert_reloads(store, lost).1.contains("other"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_backup_of_format_1_can_be_restored_under_an_instance() {
    let database = Postgres::start();
    database.restore(FORMAT_1);
    let store = &*open(&database, "axiom");
    let lost = apply(store, set(contents(store).0, "lost"));
    database.sql(DROP);
    database.restore(FORMAT_1);
    // This fails, and the next connection changes the format again.
    wait(|done| store.changes_since(lost, done)).unwrap_err();
    let (_, states) = assert_reloads(store, lost);
    assert!(states.contains("first") && !states.contains("lost"), "{states}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nothing_is_loaded_or_written_halfway_through_a_restore() {
    let database = Postgres::start();
    let store = &*open(&database, "axiom");
    let saved =
        apply(store, commit(EMPTY, vec![row("a", 0, "saved")], vec![lease("k", Some("me"))]));
    let (whole, dump) = (contents(store), database.dump(&[]));
    // Each cut is before one object of the dump.
    for (cut, _) in dump.match_indices("\n-- Name: ").chain(dump.match_indices("\n-- Data for")) {
        database.sql("DROP SCHEMA IF EXISTS axiom CASCADE");
        database.restore(&dump[..cut]);
        assert!(wait(|done| store.load(done)).is_err(), "{}", &dump[cut..]);
        assert!(wait(|done| store.commit(set(saved, "early"), done)).is_err());
        assert!(read(&database.url(), json!({})).is_err());
    }
    database.sql(DROP);
    database.restore(&dump);
    assert_eq!(contents(store), whole);

    // This connection has seen no failure, and a removal alone needs no key of `entries`.
    database.sql(DROP);
    database.restore(&dump[..dump.find("\n-- Data for Name: rows").unwrap()]);
    assert!(
        wait(|done| store.commit(commit(saved, vec![], vec![lease("k", None)]), done)).is_err()
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_store_that_vanished_or_was_emptied_is_not_taken_for_a_new_one() {
    let database = Postgres::start();
    let store = &*open(&database, "axiom");
    let saved = apply(store, set(EMPTY, "saved"));
    let (whole, dump) = (contents(store), database.dump(&[]));
    for tables in [
        "axiom.axiom_format, axiom.log, axiom.states, axiom.rows",
        "axiom.log",
        "axiom.states, axiom.rows",
    ] {
        database.sql(&format!("TRUNCATE {tables}"));
        assert!(wait(|done| store.load(done)).unwrap_err().message.contains("were emptied"));
        assert_unusable(store, saved, "were emptied");
        assert_refused(&database.url(), json!({}), "were emptied");
        database.sql(DROP);
        database.restore(&dump);
    }

    database.sql(DROP);
    assert_unusable(store, saved, "holds no store");
    assert_eq!(database.sql("SELECT to_regnamespace('axiom')"), "");
    assert_eq!(apply(&*open(&database, "axiom"), set(EMPTY, "new")), saved);
    assert_unusable(store, saved, "replaced by a new one");
    database.sql(DROP);
    database.restore(&dump);
    assert_eq!(contents(store), whole);
}

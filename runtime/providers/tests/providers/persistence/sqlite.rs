use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axiom_providers::{Context, PersistenceConfig, SetupError, wait};
use axiom_runtime::adapter::{Commit, MemoryPersistence, Persistence, Version};
use axiom_runtime::{RowId, StateWrite, Value};
use axiom_schema::Id;
use rusqlite::Connection;
use serde_json::json;
use tempfile::{TempDir, tempdir};

use super::contract::{self, apply, awkward_values, commit, contents, lease, row};

const FILE: &str = "state.sqlite";

fn context(folder: &Path) -> Context {
    Context::new(
        tokio::runtime::Builder::new_current_thread().build().unwrap().handle().clone(),
        folder.into(),
    )
}

fn open(folder: &Path) -> Result<Arc<dyn Persistence>, SetupError> {
    PersistenceConfig::Sqlite {}.open(&context(folder))
}

fn refusal(folder: &Path) -> String {
    open(folder).err().expect("it was opened").0
}

fn sql(folder: &Path, statements: &str) {
    Connection::open(folder.join(FILE)).unwrap().execute_batch(statements).unwrap();
}

fn with_one_row() -> TempDir {
    let folder = tempdir().unwrap();
    apply(
        &*open(folder.path()).unwrap(),
        commit(Version::default(), vec![row("a", 7, "secret")], vec![]),
    );
    folder
}

#[test]
fn sqlite_keeps_the_contract() {
    let folder = tempdir().unwrap();
    contract::check(&|name| open(&folder.path().join(name)).unwrap());
}

#[test]
fn a_second_writer_is_refused_under_any_name_and_a_reader_is_not() {
    let (folder, other) = (with_one_row(), tempdir().unwrap());
    let first = open(folder.path()).unwrap();
    symlink(folder.path().join(FILE), other.path().join(FILE)).unwrap();
    for folder in [&folder, &other] {
        assert!(refusal(folder.path()).contains("another axiom process has it open"));
    }
    let version = apply(&*first, commit(contents(&*first).0, vec![row("a", 8, true)], vec![]));
    assert_eq!(
        PersistenceConfig::Sqlite {}.read(&context(folder.path())).unwrap().version,
        version
    );
    drop(first);
    assert_eq!(contents(&*open(other.path()).unwrap()).0, version);
}

#[test]
fn only_its_owner_can_read_a_store() {
    let parent = tempdir().unwrap();
    let folder = parent.path().join("data");
    let store = open(&folder).unwrap();
    apply(&*store, commit(Version::default(), vec![row("a", 7, "kept")], vec![]));
    let paths: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(paths.contains(&folder.join("state.sqlite-wal")));
    for path in paths.iter().chain([&folder]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_file_that_is_not_ours_to_write_is_refused_and_left_as_it_is() {
    let (newer, foreign, text) = (with_one_row(), tempdir().unwrap(), tempdir().unwrap());
    sql(newer.path(), "PRAGMA user_version = 3");
    sql(foreign.path(), "CREATE TABLE bookmarks (url)");
    fs::write(text.path().join(FILE), "some notes\n".repeat(100)).unwrap();
    for (folder, cause) in
        [(newer, "it has format 3"), (foreign, "another program's"), (text, "not a database")]
    {
        let before = fs::read(folder.path().join(FILE)).unwrap();
        let refusal = refusal(folder.path());
        assert!(refusal.contains(cause) && refusal.contains(FILE), "{refusal}");
        assert!(fs::read(folder.path().join(FILE)).unwrap() == before, "{cause}");
    }
}

#[test]
fn a_folder_that_has_held_a_store_never_starts_empty() {
    let losses: [&dyn Fn(&Path); 5] = [
        // As when all commits were in a log that has been deleted.
        &|folder| {
            let fresh = tempdir().unwrap();
            drop(open(fresh.path()).unwrap());
            fs::copy(fresh.path().join(FILE), folder.join(FILE)).unwrap();
        },
        &|folder| fs::write(folder.join(FILE), "").unwrap(),
        &|folder| fs::write(folder.join(FILE), "S").unwrap(),
        &|folder| {
            [FILE, "state.sqlite.lock"]
                .iter()
                .for_each(|name| fs::remove_file(folder.join(name)).unwrap())
        },
        // As a folder of format 1 is.
        &|folder| {
            [FILE, "axiom-store"]
                .iter()
                .for_each(|name| fs::remove_file(folder.join(name)).unwrap())
        },
    ];
    for lose in losses {
        let folder = with_one_row();
        lose(folder.path());
        for _ in 0..2 {
            assert!(refusal(folder.path()).contains("this folder has held a store"));
        }
        let restored =
            PersistenceConfig::Sqlite {}.open_to_restore(&context(folder.path())).unwrap();
        let version =
            apply(&*restored, commit(Version::default(), vec![row("a", 7, "restored")], vec![]));
        drop(restored);
        assert_eq!(contents(&*open(folder.path()).unwrap()).0, version);
    }
}

#[test]
fn a_damaged_row_is_named_and_not_quoted() {
    let folder = with_one_row();
    sql(folder.path(), "UPDATE rows SET value = 'secret'");
    let failure = wait(|done| open(folder.path()).unwrap().load(done)).unwrap_err();
    assert!(
        failure.message.starts_with("row 7 of `a` cannot be read")
            && !failure.message.contains("secret")
    );
}

#[test]
fn a_commit_that_fails_halfway_leaves_nothing() {
    let folder = with_one_row();
    sql(
        folder.path(),
        "CREATE TRIGGER full BEFORE INSERT ON entries BEGIN SELECT RAISE (ABORT, 'no room'); END",
    );
    let store = &*open(folder.path()).unwrap();
    let before = contents(store);
    let both = commit(before.0, vec![row("a", 7, "changed")], vec![lease("k", Some("me"))]);
    assert_eq!(wait(|done| store.commit(both.clone(), done)).unwrap_err().message, "no room");
    assert_eq!(contents(store), before);
    sql(folder.path(), "DROP TRIGGER full");
    apply(store, both);
}

#[test]
fn a_commit_writes_a_few_pages_however_many_rows_there_are() {
    let pages_at = |count: i32| {
        let folder = tempdir().unwrap();
        let rows: Vec<Value> = (0..count).map(|row| format!("row number {row}").into()).collect();
        let all =
            commit(Version::default(), vec![StateWrite::whole(Id::new("a"), &rows.into())], vec![]);
        let version = apply(&*open(folder.path()).unwrap(), all);
        // Closing emptied the write-ahead log.
        let store = open(folder.path()).unwrap();
        (0..20).fold(version, |base, at| {
            apply(&*store, commit(base, vec![row("a", at * 3, "other")], vec![]))
        });
        folder.path().join("state.sqlite-wal").metadata().unwrap().len() as f64 / 4096.0 / 20.0
    };
    for pages in [100, 50_000].map(pages_at) {
        assert!((3.0..4.0).contains(&pages), "{pages} pages a commit");
    }
}

/// What the sample of format 1 holds: every form of value and of entry.
pub fn sample_commits() -> [Commit; 2] {
    let record = json!({
        "id": "e-1", "transactionId": "tx_1", "actionId": "action", "outcome": "committed", "operationId": "files",
        "arguments": {"to": 1}, "storage": {"storageId": "files", "operation": "commit", "key": "k"},
        "idempotencyKey": "once", "succeededEventId": "yes", "failedEventId": "no", "status": "failed", "attempts": 2,
        "dispatchDepth": 1, "result": 3, "lastError": {"code": "DOWN", "message": "down", "retryable": false}
    });
    let refusal = json!({"code": "PRECONDITION_FAILED", "message": "no", "severity": "error"});
    let facts = json!([
        ["effects", {"effect.v1": {"record": record, "lease": {"holder": "me", "untilUnixMs": 9}, "fired": ["t"]}}],
        ["deliveries", {"dispatch.v1": "complete"}],
        ["events", {"dispatch.v1": {"partial": ["t"]}}],
        ["receipts", {"receipt.v1": [
            {"requestHash": "ab", "ok": false, "diagnostics": [refusal], "revision": 1, "changedStateIds": ["list"]}
        ]}],
        ["swept", {"swept.v1": {"createdUnixMs": 5, "sweeps": 1}}],
        ["seal", {"seal.v1": "cd"}]
    ]);
    let entries = facts.as_array().unwrap().iter().map(|fact| {
        let entry =
            json!([{"table": fact[0], "scope": "s", "key": "k"}, {"serial": 1, "fact": fact[1]}]);
        serde_json::from_value(entry).unwrap()
    });
    let whole = |id, value: Value| StateWrite::whole(Id::new(id), &value);
    let writes = vec![whole("list", awkward_values().into()), whole("count", 2.0.into())];
    let first =
        commit(Version::default(), writes, entries.chain([lease("gone", Some("me"))]).collect());
    let removal = StateWrite { rows: vec![(RowId(0), None)], ..row("list", 0, true) };
    let entries = vec![lease("gone", None), lease("kept", Some("me"))];
    let second = commit(first.version, vec![row("list", -1, "first"), removal], entries);
    [first, second]
}

/// What the sample of format 2 holds: those, a seed, a long list within a row, and the kinds of
/// entries that it adds.
pub fn sample_commits_2() -> [Commit; 3] {
    let [first, second] = sample_commits();
    let record = json!({
        "id": "e-2", "transactionId": "tx_2", "actionId": "action", "outcome": "committed", "operationId": "send",
        "arguments": {"to": 1}, "status": "running", "attempts": 1, "dispatchDepth": 0
    });
    let lease = json!({"holder": "me", "untilUnixMs": 9});
    let message = json!({"subscriptionId": "feed", "eventId": "heard", "text": "{\"n\": \"x\"}", "passed": ["t"], "depth": 0,
        "mark": [{"table": "deliveries", "scope": "feed", "key": "k"}, 512]});
    let letter = |subject: serde_json::Value| {
        let cause = json!({"code": "EVENT_PAYLOAD_INVALID", "pointer": "/n", "message": "no"});
        json!({"dead-letter.v1": {"failedUnixMs": 5, "cause": cause, "subject": subject, "isRetryAsked": true, "bytes": 600}})
    };
    let receipt = json!({"atUnixMs": 5, "requestHash": "ab", "ok": true, "diagnostics": [], "revision": 1, "changedStateIds": []});
    let facts = json!([
        ["effects", {"effect.v1": {"record": record, "lease": lease, "fired": [], "notBeforeUnixMs": 7}}],
        ["receipts", {"receipt.v2": [receipt]}],
        ["timers", {"schedule.v1": {"sinceUnixMs": 5.5, "isSpent": true, "lease": lease}}],
        ["seal", {"profile.v1": {"storeId": "id", "purpose": "deployment", "storageIds": ["files"], "retiredStateIds": ["old"]}}],
        ["dead-letters", letter(json!({"message": message}))],
        ["dead-letters", letter(json!({"effect": record}))],
        ["sources", "session.v1"],
        ["sources", {"bookmark.v1": {"stream": "ab", "position": "7"}}]
    ]);
    let entries = facts.as_array().unwrap().iter().zip(2..).map(|(fact, serial)| {
        let key = json!({"table": fact[0], "scope": "s", "key": format!("k{serial}")});
        serde_json::from_value(json!([key, {"serial": serial, "fact": fact[1]}])).unwrap()
    });
    let rows = json!([{"name": "long", "members": (0..300).collect::<Vec<_>>()}]);
    let writes = vec![
        StateWrite::whole(Id::new("seed"), &1.0.into()),
        StateWrite::whole(Id::new("nested"), &(&rows).into()),
    ];
    let mut third = commit(second.version, writes, entries.collect());
    third.states[0].revision = 0;
    [first, second, third]
}

/// Opens a copy of a sample, and holds it against the commits that made it.
fn assert_opens_whole(name: &str, commits: &[Commit], format: i32) {
    let sample =
        PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/providers/persistence").join(name);
    let (folder, model) = (tempdir().unwrap(), MemoryPersistence::default());
    commits.iter().for_each(|commit| _ = apply(&model, commit.clone()));
    fs::copy(sample, folder.path().join(FILE)).unwrap();
    let store = &*open(folder.path()).unwrap();
    assert_eq!(contents(store), contents(&model));
    let logged = wait(|done| store.changes_since(Version::default(), done)).unwrap().unwrap();
    assert_eq!(
        (format!("{:?}", &logged[..2]), logged.len()),
        (format!("{:?}", &commits[..2]), commits.len())
    );

    let database = Connection::open(folder.path().join(FILE)).unwrap();
    let stored_format = || database.query_row("PRAGMA user_version", [], |row| row.get(0));
    assert_eq!(stored_format(), Ok(format));
    let next = commit(contents(&model).0, vec![row("list", 99, true)], vec![]);
    apply(store, next.clone());
    apply(&model, next);
    assert_eq!((stored_format(), contents(store)), (Ok(2), contents(&model)));
}

#[test]
fn the_sample_of_format_1_opens_and_becomes_format_2_at_its_first_commit() {
    assert_opens_whole("v1.sqlite", &sample_commits(), 1);
}

#[test]
fn the_sample_of_format_2_opens() {
    assert_opens_whole("v2.sqlite", &sample_commits_2(), 2);
}

//! What every store must do. `MemoryPersistence` is the model that the others are held to.

use std::sync::Arc;

use axiom_providers::wait;
use axiom_runtime::adapter::{
    Commit, CommitOutcome, Entry, EntryKey, MemoryPersistence, Persistence, RevisedState, Table,
    Version,
};
use axiom_runtime::{Record, RowId, StateWrite, Value};
use axiom_schema::{Id, with_stack};
use serde_json::json;

/// Opens the store with this name, of lower-case letters. A new name gives an empty store; a name
/// that was used before gives the same data, as after a restart.
pub type Open<'a> = &'a dyn Fn(&str) -> Arc<dyn Persistence>;

pub fn check(open: Open) {
    with_stack(|| {
        compares_before_it_writes(open);
        keeps_every_value_exactly(open);
        agrees_with_the_model(open);
        bounds_its_log(open);
        writes_a_big_state_whole_or_not_at_all(open);
    });
}

/// The commit that follows `base`.
pub fn commit(
    base: Version,
    writes: Vec<StateWrite>,
    entries: Vec<(EntryKey, Option<Entry>)>,
) -> Commit {
    let mut commit = Commit::default();
    let revisions = base.revision + 1..;
    commit.states =
        revisions.zip(writes).map(|(revision, write)| RevisedState { revision, write }).collect();
    (commit.base, commit.entries) = (base, entries);
    let sequence = base.sequence + u64::from(!commit.is_empty());
    commit.version = Version { revision: base.revision + commit.states.len() as u64, sequence };
    commit
}

pub fn row(state: &str, row: i64, value: impl Into<Value>) -> StateWrite {
    StateWrite {
        state_id: Id::new(state),
        replace: false,
        rows: vec![(RowId(row), Some(value.into()))],
    }
}

pub fn lease(key: &str, holder: Option<&str>) -> (EntryKey, Option<Entry>) {
    let entry = holder.map(
        |holder| json!({"serial": 7, "fact": {"lease.v1": {"holder": holder, "untilUnixMs": 9}}}),
    );
    let key = EntryKey { table: Table::Timers, scope: key.into(), key: key.into() };
    (key, entry.map(|entry| serde_json::from_value(entry).unwrap()))
}

/// Stores a commit, and gives the version after it. Every other one is made in place.
pub fn apply(store: &dyn Persistence, commit: Commit) -> Version {
    let version = commit.version;
    let send = if version.sequence.is_multiple_of(2) {
        Persistence::commit_in_place
    } else {
        Persistence::commit
    };
    assert_eq!(wait(|done| send(store, commit, done)), Ok(CommitOutcome::Durable));
    version
}

/// In the `Debug` form, which shows key order, NaN and the sign of zero.
pub fn contents(store: &dyn Persistence) -> (Version, Vec<String>) {
    let stored = wait(|done| store.load(done)).unwrap();
    let states = stored.states.iter().map(|state| format!("{state:?}"));
    let mut lines: Vec<_> =
        states.chain(stored.entries.iter().map(|entry| format!("{entry:?}"))).collect();
    lines.sort();
    (stored.version, lines)
}

fn changes(store: &dyn Persistence, since: Version) -> Option<Vec<String>> {
    let commits = wait(|done| store.changes_since(since, done)).unwrap()?;
    Some(commits.iter().map(|commit| format!("{commit:?}")).collect())
}

fn compares_before_it_writes(open: Open) {
    let (store, empty) = (&*open("compare"), Version::default());
    assert_eq!((contents(store), changes(store, empty)), ((empty, vec![]), Some(vec![])));
    assert_eq!(apply(store, commit(empty, vec![], vec![])), empty);
    let first = apply(store, commit(empty, vec![row("a", 0, 1.0)], vec![]));
    let before = contents(store);
    for base in [empty, Version { sequence: 2, ..first }, Version { revision: 2, ..first }] {
        let full =
            commit(base, vec![row("a", 0, 2.0), row("b", 0, 2.0)], vec![lease("k", Some("late"))]);
        for stale in [full, commit(base, vec![], vec![])] {
            for send in [Persistence::commit_in_place, Persistence::commit] {
                assert_eq!(
                    wait(|done| send(store, stale.clone(), done)),
                    Ok(CommitOutcome::Conflict),
                    "at {base:?}"
                );
            }
        }
    }
    apply(store, commit(first, vec![], vec![]));
    assert_eq!((contents(store), changes(store, first)), (before, Some(vec![])));
}

fn writes_a_big_state_whole_or_not_at_all(open: Open) {
    let (store, model) = (&*open("big"), &MemoryPersistence::default());
    let mut rows: Vec<Value> = (0..21_000).map(|number| f64::from(number).into()).collect();
    rows[20_000] = Record::from_iter([("long", Value::from(rows[..300].to_vec()))]).into();
    let big = StateWrite::whole(Id::new("a"), &rows.into());
    let small =
        commit(Version::default(), vec![row("a", 30_000, 1.0)], vec![lease("k", Some("x"))]);
    let stale = commit(small.base, vec![big.clone()], vec![]);
    let next = commit(small.version, vec![big, row("b", 0, 2.0)], vec![lease("l", Some("y"))]);
    for store in [store, model] {
        apply(store, small.clone());
        assert_eq!(wait(|done| store.commit(stale.clone(), done)), Ok(CommitOutcome::Conflict));
        apply(store, next.clone());
        let keys = ["l", "absent"].map(|key| lease(key, None).0).to_vec();
        let found = wait(|done| store.load_entries(keys.clone(), done)).unwrap();
        let found_keys: Vec<_> = found.entries.into_iter().map(|(key, _)| key).collect();
        assert_eq!(
            (found.version, found.states.len(), &found_keys[..]),
            (next.version, 0, &keys[..1])
        );
    }
    assert!(contents(store) == contents(model));
    assert_eq!(changes(store, small.version), None);
}

pub fn awkward_values() -> Vec<Value> {
    let numbers = [
        0.1,
        -0.0,
        5e-324,
        f64::MAX,
        1e21,
        9007199254740994.0,
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
    ];
    let record = |key: &str, value: Value| Value::from(Record::from_iter([(key, value)]));
    let plain = json!([
        null, true, "", "nul \0 \\u0000 ' \" \\ \r\n", "日本語 مرحبا 🙂 e\u{301}", [], {}, [[null]], {"z": 1, "a": 2, "\0": 3},
        {"$": "NaN"}, {"$": "$NaN"}, {"$": ""}, {"$": {"$": "-0"}}, {"$": "NaN", "b": 1}, "{\"$\":\"NaN\"}"
    ]);
    let plain = plain.as_array().unwrap().iter().map(Value::from);
    let nested = [record("$", f64::NAN.into()), record("list", vec![Value::from(-0.0)].into())];
    numbers.into_iter().map(Value::from).chain(plain).chain(nested).collect()
}

fn keeps_every_value_exactly(open: Open) {
    let deep = (0..1024).fold(Value::Null, |inner, _| vec![inner].into());
    let values = awkward_values().into_iter().chain([deep, "long ".repeat(200_000).into()]);
    let mut writes: Vec<_> =
        (-5..).zip(values).map(|(id, value)| row("values", id, value)).collect();
    writes.push(row("values", i64::MAX - 1, true));
    writes.push(StateWrite::whole(Id::new("null"), &Value::Null));
    writes.push(StateWrite::whole(Id::new("an \"odd\" \0 näme\\"), &Vec::new().into()));
    let mut random = fastrand::Rng::with_seed(1);
    let long_key: String = (0..10_000).map(|_| random.alphanumeric()).collect();
    let entries = ["", "\0", "a", "A", "ключ \"'", &long_key].map(|key| lease(key, Some(key)));
    let commit = commit(Version::default(), writes, entries.into());

    let model = MemoryPersistence::default();
    apply(&model, commit.clone());
    apply(&*open("values"), commit.clone());
    let store = open("values");
    assert!(contents(&*store) == contents(&model), "a value changed in the store");
    assert!(
        changes(&*store, Version::default()) == Some(vec![format!("{commit:?}")]),
        "a value changed in the log"
    );
}

fn random_commit(base: Version, random: &mut fastrand::Rng, values: &[Value]) -> Commit {
    let writes = (0..random.usize(..4)).map(|_| {
        let rows = (0..random.usize(..5)).map(|_| {
            (
                RowId(random.i64(-3..4)),
                (random.u8(..3) > 0).then(|| random.choice(values).unwrap().clone()),
            )
        });
        let rows = rows.collect();
        StateWrite {
            state_id: Id::new(random.choice(["a", "b", "c"]).unwrap()),
            replace: random.u8(..6) == 0,
            rows,
        }
    });
    let writes = writes.collect();
    let entries = (0..random.usize(..4)).map(|_| {
        lease(
            random.choice(["x", "y"]).unwrap(),
            random.choice([None, Some("one"), Some("two")]).unwrap(),
        )
    });
    commit(base, writes, entries.collect())
}

fn agrees_with_the_model(open: Open) {
    let (mut random, values, model) =
        (fastrand::Rng::with_seed(6), awkward_values(), MemoryPersistence::default());
    let mut versions = vec![Version::default()];
    for _ in 0..4 {
        let store = &*open("model");
        for _ in 0..25 {
            let commit = random_commit(*versions.last().unwrap(), &mut random, &values);
            apply(&model, commit.clone());
            versions.push(apply(store, commit));
            assert_eq!(contents(store), contents(&model));
            let since = *random.choice(&versions).unwrap();
            assert_eq!(changes(store, since), changes(&model, since));
            let revision = random.u64(..=since.revision);
            let last_within =
                versions.iter().rfind(|version| version.revision <= revision).unwrap();
            for store in [store, &model] {
                let later =
                    wait(|done| store.changes_after_revision(revision, done)).unwrap().unwrap();
                assert_eq!(
                    Some(later.iter().map(|it| format!("{it:?}")).collect()),
                    changes(store, *last_within)
                );
            }
        }
    }
}

fn bounds_its_log(open: Open) {
    let (store, mut versions) = (&*open("log"), vec![Version::default()]);
    for count in 0..1200 {
        let writes = (0..2).map(|id| row("counter", id, f64::from(count))).collect();
        versions.push(apply(store, commit(*versions.last().unwrap(), writes, vec![])));
    }
    assert_eq!(changes(store, versions[1]), None);
    assert!(
        wait(|done| store.changes_after_revision(versions[1].revision, done)).unwrap().is_none()
    );
    assert_eq!(changes(store, versions[1100]).map(|commits| commits.len()), Some(100));
    // At the edge of the log, an answer is whole or absent.
    for (at, version) in versions.iter().enumerate().step_by(59) {
        assert!(changes(store, *version).is_none_or(|commits| commits.len() == 1200 - at));
    }
}

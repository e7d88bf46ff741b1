//! What the authority relies on, of every store.

use std::io::{Cursor, Read};

use aws_lc_rs::digest::{SHA256, digest};
use axiom_runtime::adapter::BlobLifecycle::{Staged, Stored};
use axiom_runtime::adapter::{AdapterError, Clock, SystemClock, Upload};
use serde_json::Value;

use super::{Process, Store, begin};

pub fn check(process: &Process, config: &Value) {
    let clauses = [
        an_object_is_staged_stored_and_deleted,
        bytes_of_every_length_come_back,
        a_range_has_its_bytes_alone,
        no_other_key_names_an_object,
        a_broken_body_blocks_nothing_and_leaves_nothing,
        an_object_is_never_missing_during_its_commit,
        a_delete_wins_over_a_commit,
    ];
    for (index, clause) in clauses.iter().enumerate() {
        clause(&process.try_open(config, &format!("storage_{index}")).unwrap());
    }
    storages_are_apart(
        ["storage_a", "storage_A", "storage_a/staged", ".."]
            .map(|id| process.try_open(config, id).unwrap()),
    );
}

#[track_caller]
fn assert_missing(store: &Store, key: &str) {
    for failure in [
        store.metadata(key).unwrap_err(),
        store.commit(key).unwrap_err(),
        store.read(key).unwrap_err(),
    ] {
        assert_eq!((&*failure.code, failure.retryable), ("BLOB_NOT_FOUND", Some(false)), "{key:?}");
    }
}

fn an_object_is_staged_stored_and_deleted(store: &Store) {
    let (media_type, filename) =
        ("Text/Plain; charset=\"utf-8\"", "../отчёт \"最終\"\\\r\n\0🙂.txt");
    let mut upload = Upload::new(media_type, Cursor::new("boot ok\n"));
    (upload.filename, upload.owner, upload.size) =
        (Some(filename.into()), Some("zoë".into()), Some(3));
    let before = SystemClock::default().unix_ms();
    let mut info = store.stage(upload).unwrap();
    assert_eq!((&*info.media_type, info.filename.as_deref()), (media_type, Some(filename)));
    assert_eq!((info.size, info.owner.as_deref(), info.lifecycle), (8, Some("zoë"), Staged));
    assert!((before..=SystemClock::default().unix_ms()).contains(&info.created_unix_ms));
    assert_eq!(store.metadata(&info.key).unwrap(), info);
    assert_eq!(store.staged(), [info.clone()]);

    info.lifecycle = Stored;
    for _ in 0..2 {
        assert_eq!(store.commit(&info.key).unwrap(), info);
    }
    assert_eq!(store.read(&info.key).unwrap(), (info.clone(), b"boot ok\n".to_vec()));
    let unclaimed = store.put(b"boot ok\n");
    assert_eq!(store.staged(), std::slice::from_ref(&unclaimed));

    for key in [&info.key, &unclaimed.key, &info.key] {
        store.delete(key);
        assert_missing(store, key);
    }
    assert_eq!(store.staged(), []);
}

/// Around the sizes of a chunk of a file and of a part in a bucket.
fn bytes_of_every_length_come_back(store: &Store) {
    let mut noise = vec![0; (24 << 20) + 1];
    fastrand::Rng::with_seed(6).fill(&mut noise);
    for length in [0, 1, 256 << 10, (8 << 20) - 1, 8 << 20, noise.len()] {
        let sent = &noise[..length];
        let (info, received) = store.read(&store.put(sent).key).unwrap();
        assert!(received == sent, "{length} bytes came back as {} others", received.len());
        assert_eq!(
            (info.size, info.checksum),
            (length as u64, Some(hex::encode(digest(&SHA256, sent))))
        );
    }
}

fn a_range_has_its_bytes_alone(store: &Store) {
    let info = store.put(b"0123456789");
    for (range, expected) in [(0..1, "0"), (2..5, "234"), (9..10, "9"), (0..10, "0123456789")] {
        let (mut download, mut text) =
            (begin(|done| store.0.read_range(&info.key, range, done))().unwrap(), String::new());
        download.body.read_to_string(&mut text).unwrap();
        assert_eq!((&download.info, text.as_str()), (&info, expected));
    }
}

fn no_other_key_names_an_object(store: &Store) {
    let (info, next) = (store.put(b"same"), store.put(b"same"));
    let key = &info.key;
    let differences = key.chars().zip(next.key.chars()).filter(|(one, other)| one != other).count();
    assert!(differences >= 16, "{key} gives {} away", next.key);
    let hyphenated = uuid::Uuid::parse_str(key).unwrap().to_string();
    let near = [
        format!("../staged/{key}"),
        format!("{key}.data"),
        format!("{key}/"),
        format!("{key}\0"),
        hyphenated,
    ];
    let far = ["", ".", "..", "../format", "blob-1", "ключ"].map(String::from);
    for other in
        near.into_iter().chain(far).chain([key.to_uppercase(), "0".repeat(32), "a".repeat(100_000)])
    {
        assert_missing(store, &other);
        store.delete(&other);
    }
    assert_eq!(store.metadata(key).unwrap(), info);
}

fn a_broken_body_blocks_nothing_and_leaves_nothing(store: &Store) {
    for length in [0, 1000, 9 << 20] {
        let break_off = store.stall(length);
        store.commit(&store.put(b"meanwhile").key).unwrap();
        assert_eq!(store.staged(), []);
        assert_eq!(break_off().code, "BLOB_BODY_UNREADABLE");
        assert_eq!(store.staged(), []);
    }
}

fn an_object_is_never_missing_during_its_commit(store: &Store) {
    for _ in 0..10 {
        let key = store.put(b"contended").key;
        let calls = (0..8).map(|turn| {
            begin(|done| {
                if turn % 4 == 2 {
                    store.0.commit(&key, done)
                } else {
                    store.0.metadata(&key, done)
                }
            })
        });
        for answer in calls.collect::<Vec<_>>() {
            assert_eq!(answer().unwrap().size, 9);
        }
        assert_eq!(store.metadata(&key).unwrap().lifecycle, Stored);
    }
}

fn a_delete_wins_over_a_commit(store: &Store) {
    for _ in 0..10 {
        let key = store.put(b"contended").key;
        let commit = begin(|done| store.0.commit(&key, done));
        store.delete(&key);
        assert!(commit().err().is_none_or(|AdapterError { code, .. }| code == "BLOB_NOT_FOUND"));
        assert_missing(store, &key);
    }
}

fn storages_are_apart([first, others @ ..]: [Store; 4]) {
    let info = first.put(b"private");
    for other in others {
        assert_missing(&other, &info.key);
        assert_eq!(other.staged(), []);
        other.delete(&info.key);
    }
    assert_eq!(first.staged(), [info]);
}

//! The clock, the timers, the completion handle and the memory blob store.

use std::io::Read;
use std::sync::{Arc, mpsc};

use axiom_runtime::adapter::{
    AdapterError, BlobErrors, BlobLifecycle, BlobStore, Clock, Completion, MemoryBlobStore, Timers,
    Upload, VirtualClock,
};

use crate::support::reply;

fn answer_of<T: Send + 'static>(call: impl FnOnce(Completion<T>)) -> Result<T, AdapterError> {
    let (reply, answer) = reply();
    call(Completion::new(reply));
    answer.try_recv().unwrap()
}

#[test]
fn a_dropped_completion_is_a_failure() {
    assert_eq!(answer_of::<()>(drop).unwrap_err().code, "ADAPTER_FAILED");
    assert_eq!(
        answer_of::<usize>(|done| drop(done.map(str::len))).unwrap_err().code,
        "ADAPTER_FAILED"
    );
    assert_eq!(answer_of(|done| done.map(str::len).succeed("four")), Ok(4));
}

#[test]
fn timers_fire_by_due_time_then_age_unless_dropped() {
    let (timers, (sender, fired)) =
        (Timers::new(Arc::new(VirtualClock::default())), mpsc::channel());
    let mut kept = Vec::from(
        [(20.0, "late"), (10.0, "older"), (10.0, "newer"), (21.0, "never"), (5.0, "dropped")].map(
            |(delay_ms, name)| {
                let sender = sender.clone();
                timers.after(delay_ms, move || sender.send(name).unwrap())
            },
        ),
    );
    kept.pop();
    while timers.fire_next(20.0) {}
    assert_eq!(fired.try_iter().collect::<Vec<_>>(), ["older", "newer", "late"]);
    assert_eq!(timers.next_due_ms(), Some(21.0));
}

#[test]
fn virtual_time_carries_and_conformance_time_counts() {
    let clock = VirtualClock::default();
    clock.move_to(86_400_000.0 * 31.0 + 61_001.5);
    clock.move_to(0.0);
    assert_eq!(
        (clock.now().to_string().as_str(), clock.uuid().as_str()),
        ("2026-02-01T00:01:01.001Z", "id-1")
    );
    let clock = VirtualClock::conformance();
    assert_eq!(
        (clock.now().to_string().as_str(), clock.uuid().as_str()),
        ("2026-01-01T00:00:01.000Z", "id-2")
    );
}

#[test]
fn a_memory_blob_is_staged_stored_read_and_deleted() {
    let store = MemoryBlobStore::new(Arc::new(VirtualClock::default()), BlobErrors::default());
    let staged =
        answer_of(|done| store.stage(Upload::new("text/plain", &b"foobar"[..]), done)).unwrap();
    assert_eq!(
        (staged.key.as_str(), staged.size, staged.checksum.as_deref()),
        ("blob-1", 6, Some("bf9cf968"))
    );
    assert_eq!(answer_of(|done| store.list_staged(done)), Ok(vec![staged]));

    assert_eq!(
        answer_of(|done| store.commit("blob-1", done)).unwrap().lifecycle,
        BlobLifecycle::Stored
    );
    assert_eq!(answer_of(|done| store.list_staged(done)), Ok(vec![]));
    let mut text = String::new();
    answer_of(|done| store.read("blob-1", done)).unwrap().body.read_to_string(&mut text).unwrap();
    assert_eq!(text, "foobar");

    for _ in 0..2 {
        assert_eq!(answer_of(|done| store.delete("blob-1", done)), Ok(()));
    }
    let missing = answer_of(|done| store.metadata("blob-1", done)).unwrap_err();
    assert_eq!((&*missing.code, missing.retryable), ("BLOB_NOT_FOUND", Some(false)));
}

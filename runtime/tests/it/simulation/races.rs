//! Races that take too many coincidences to leave to chance.

use std::io::Cursor;
use std::sync::Arc;

use axiom_runtime::adapter::{BlobErrors, MemoryBlobStore, Upload};

use super::*;

const DENIED: &str = "BLOB_ACCESS_DENIED";

#[test]
fn the_effects_of_a_commit_that_is_stored_late_are_carried_out() {
    for has_crashed in [false, true] {
        let mut host = Ir::new().start();
        host.port.set(Call::Commit, Mode::Hold);
        host.invoke("order", "late");
        let mut stray = host.port.take(Call::Commit).unwrap();
        stray.fail();
        if has_crashed {
            host.crash()
        } else {
            host.release(Call::Commit)
        }
        host.advance(60_000.0);
        stray.take_effect();
        assert_eq!(host.invoke("note", "next").code(), "ok");
        host.advance(1000.0);
        assert_eq!(host.log(), ["late", "next"]);
        assert_eq!([host.outside.effect_keys(), host.outside.texts("outcomes")], [["late"]; 2]);
    }
}

#[test]
fn an_upload_that_is_swept_before_it_is_answered_cannot_be_claimed() {
    let mut host = Ir::new().with_loose_references().start();
    host.port.set(Call::BlobStage, Mode::Hold);
    host.port.set(Call::BlobDelete, Mode::Hold);
    let upload = host.stage(Some("ann"), Upload::new("text/plain", Cursor::new("bytes")));
    host.port.held.lock()[0].take_effect();
    let sweep = host.sweep(0.0);
    host.release(Call::BlobStage);
    let reference = as_json(upload.get().unwrap().blob_ref());
    for action in ["keep", "attach"] {
        assert_eq!(host.invoke_as("ann", action, reference.clone()).code(), DENIED, "{action}");
    }
    host.release(Call::BlobDelete);
    assert_eq!(sweep.get().unwrap(), ["blob-1"]);
}

/// An upload that nothing refers to, its reference, and a commit of it that was given up and may
/// yet take effect.
fn with_stray_commit() -> (Host, Json, Held) {
    let mut host = Ir::new().with_loose_references().start();
    host.port.set(Call::BlobCommit, Mode::Hold);
    let reference = host.attach("bytes");
    let mut stray = host.port.take(Call::BlobCommit).unwrap();
    stray.fail();
    assert_eq!(host.invoke("unlink", "").code(), "ok");
    (host, reference, stray)
}

#[test]
fn an_object_that_is_stored_while_a_sweep_deletes_it_cannot_be_claimed() {
    let (mut host, reference, mut stray) = with_stray_commit();
    host.port.set(Call::BlobDelete, Mode::Hold);
    let deleting = host.sweep(0.0);
    host.port.set(Call::BlobMetadata, Mode::Hold);
    let sparing = host.sweep(0.0);
    stray.take_effect();
    host.release(Call::BlobMetadata);
    assert!(sparing.get().unwrap().is_empty());
    assert_eq!(host.invoke_as("ann", "keep", reference).code(), DENIED);
    host.release(Call::BlobDelete);
    assert_eq!(deleting.get().unwrap(), ["blob-1"]);
}

#[test]
fn an_object_that_every_sweep_spared_can_be_claimed() {
    let (mut host, reference, mut stray) = with_stray_commit();
    host.port.set(Call::BlobMetadata, Mode::Hold);
    let sweeps = [host.sweep(0.0), host.sweep(0.0)];
    stray.take_effect();
    host.release(Call::BlobMetadata);
    assert!(sweeps.iter().all(|sweep| sweep.get().unwrap().is_empty()));
    assert_eq!(host.invoke_as("ann", "keep", reference).code(), "ok");
}

#[test]
fn a_new_object_under_a_swept_key_can_be_claimed() {
    let mut host = Ir::new().start();
    host.upload("ann", "old");
    assert_eq!(host.sweep(0.0).get().unwrap(), ["blob-1"]);
    host.advance(1.0);

    // A memory store counts from 1 again after a restart.
    let (program, outside) = (Arc::clone(host.authority.program()), Arc::clone(&host.outside));
    drop(host);
    let mut outside = Arc::into_inner(outside).unwrap();
    outside.blobs = MemoryBlobStore::new(outside.clock.clone(), BlobErrors::default());
    let mut host = Host::new(program, Arc::new(outside), Settings::default()).started();
    assert_eq!(host.attach("new")["field_blob_key"], "blob-1");
}

//! Who may upload, claim and read an object.

use std::io::{self, Read};

use axiom_runtime::adapter::Upload;

use super::*;

const DENIED: &str = "BLOB_ACCESS_DENIED";

struct Untouchable;

impl Read for Untouchable {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        panic!("the body was read")
    }
}

#[test]
fn a_rule_never_admits_on_state_that_is_not_stored() {
    let mut host = Ir::new().with("/storages/0/readAuthorization", get("open")).start();
    host.attach("text");
    switch(&mut host, false);
    host.port.set(Call::Commit, Mode::Hold);
    host.invoke("switch", true);
    let reading =
        host.ask(|authority, reply| authority.authorize_blob_read("store", "blob-1", None, reply));
    host.port.take(Call::Commit).unwrap().fail();
    host.authority.settle();
    assert!(reading.get().is_err());
}

#[test]
fn a_reference_must_describe_an_object_that_exists() {
    let mut host = Ir::new().start();
    let real = host.upload("ann", "text");
    let changed = |field: &str, value: Json| {
        let mut reference = real.clone();
        reference[format!("field_blob_{field}")] = value;
        reference
    };
    for (field, value) in
        [("key", json!("blob-9")), ("media_type", json!("image/png")), ("size", json!(5))]
    {
        assert_eq!(
            host.invoke_as("ann", "attach", changed(field, value)).code(),
            DENIED,
            "{field}"
        );
    }
    assert_eq!(
        (host.outside.rows("files").len(), host.outside.lifecycle("blob-1")),
        (0, Some(BlobLifecycle::Staged))
    );

    let mut relabelled = changed("checksum", json!("0"));
    relabelled["field_blob_filename"] = json!("other.txt");
    assert_eq!(host.invoke_as("ann", "attach", relabelled.clone()).code(), "ok");
    assert_eq!(as_json(host.outside.rows("files")), json!([relabelled]));
}

#[test]
fn a_reference_must_be_to_an_object_that_the_caller_uploaded_or_may_read() {
    let unlink = || set(state("files"), lit(json!([])));
    let ir = Ir::new()
        .action("unlink", [unlink()])
        .action("relink", [unlink(), push("files", get("x"))]);
    let mut host = ir.with("/actions/relink/parameters/0/valueType", entity("blob")).start();
    let bobs = host.upload("bob", "text");
    assert_eq!(host.invoke_as("ann", "attach", bobs.clone()).code(), DENIED);
    assert_eq!(host.invoke_as("bob", "attach", bobs.clone()).code(), "ok");
    assert_eq!(host.invoke_as("eve", "attach", bobs.clone()).code(), DENIED);
    assert_eq!(host.invoke_as("ann", "relink", bobs.clone()).code(), "ok");

    // Attaching it would satisfy the rule that lets `ann` read what is attached.
    host.invoke("unlink", "");
    assert_eq!(host.invoke_as("ann", "attach", bobs).code(), DENIED);
}

#[test]
fn a_reference_inside_a_list_is_checked_too() {
    let ir = Ir::new().action("replace", [set(state("files"), get("x"))]);
    let mut host =
        ir.with("/actions/replace/parameters/0/valueType", list_of(entity("blob"))).start();
    let (anns, bobs) = (host.upload("ann", "a"), host.upload("bob", "b"));
    assert_eq!(host.invoke_as("ann", "replace", json!([anns, bobs])).code(), DENIED);
    assert_eq!(host.invoke_as("ann", "replace", json!([anns])).code(), "ok");
}

#[test]
fn a_missing_key_and_a_forbidden_one_get_the_same_answer() {
    let mut host = Ir::new().start();
    host.attach("text");
    for user in [None, Some("eve")] {
        let forbidden = host.download(user, "blob-1").unwrap_err();
        assert_eq!(forbidden.code, DENIED);
        assert_eq!(host.download(user, "blob-9").unwrap_err(), forbidden);
    }
}

/// Bytes 1 and 2 of an object, or the code of the refusal.
fn middle(host: &mut Host, user: &str, key: &str) -> String {
    let download = host.ask(|authority, reply| {
        authority.download_blob("store", key, Some(user.into()), |_| 1..3, reply)
    });
    download
        .get()
        .map_or_else(|why| why.code.into(), |download| io::read_to_string(download.body).unwrap())
}

#[test]
fn a_range_is_read_from_a_store_that_cannot_seek_and_an_outage_tells_nothing_of_the_key() {
    let mut host = Ir::new().start();
    host.attach("text");
    let seen = |host: &mut Host| {
        [("ann", "blob-1"), ("eve", "blob-1"), ("eve", "blob-9")]
            .map(|(user, key)| middle(host, user, key))
    };
    assert_eq!(seen(&mut host), ["ex", DENIED, DENIED]);
    host.port.set(Call::BlobRead, Mode::Fail);
    assert_eq!(seen(&mut host), ["BLOB_STORAGE_UNAVAILABLE", DENIED, DENIED]);
    host.port.set(Call::BlobMetadata, Mode::Fail);
    assert_eq!(seen(&mut host), ["BLOB_STORAGE_UNAVAILABLE"; 3]);
}

#[test]
fn a_staged_object_is_as_good_as_missing() {
    let mut host = Ir::new().with("/storages/0/readAuthorization", lit(true)).start();
    let reference = host.upload("ann", "text");
    assert_eq!(
        host.download(Some("ann"), "blob-1").unwrap_err(),
        host.download(Some("ann"), "blob-9").unwrap_err()
    );
    host.invoke_as("ann", "attach", reference);
    assert_eq!(host.download(None, "blob-1").unwrap(), "text");
}

#[test]
fn storage_rules_fail_closed() {
    let is_welcome = op(get("axiom_principal.name"), "neq", lit("eve"));
    let ir = Ir::new().with("/storages/0/readAuthorization", is_welcome.clone());
    let mut host = ir.with("/storages/0/uploadAuthorization", is_welcome).start();
    host.attach("text");
    assert_eq!(host.download(Some("bob"), "blob-1").unwrap(), "text");
    assert_eq!(host.download(None, "blob-1").unwrap_err().code, DENIED);
    assert_eq!(
        host.stage(None, Upload::new("text/plain", Untouchable)).get().unwrap_err().code,
        DENIED
    );
}

#[test]
fn an_upload_is_judged_before_it_is_read_and_cut_at_the_limit_of_its_storage() {
    let limit = 2 << 20;
    let ir = Ir::new().with("/storages/0/maxSizeBytes", json!(limit));
    let mut host = ir.with("/storages/0/acceptedMediaTypes", json!(["text/plain"])).start();
    let mut announced = Upload::new("text/plain", Untouchable);
    announced.size = Some(limit + 1);
    for (user, upload, code) in [
        (None, Upload::new("text/plain", Untouchable), DENIED),
        (Some("ann"), Upload::new("text/html", Untouchable), "BLOB_MEDIA_TYPE_REJECTED"),
        (Some("ann"), announced, "BLOB_TOO_LARGE"),
        (
            Some("ann"),
            Upload::new("text/plain", io::repeat(0).take(limit + 1).chain(Untouchable)),
            "BLOB_TOO_LARGE",
        ),
    ] {
        assert_eq!(host.stage(user, upload).get().unwrap_err().code, code);
    }
    assert_eq!(host.outside.blobs.list(), []);
    let largest = Upload::new("Text/Plain; charset=utf-8", io::repeat(0).take(limit));
    assert_eq!(host.stage(Some("ann"), largest).get().unwrap().size, limit);
}

#[test]
fn the_host_can_sweep_old_uploads_that_nothing_claimed() {
    let mut host = Ir::new().start();
    let abandoned = host.upload("ann", "abandoned");
    host.attach("stored");
    host.port.set(Call::BlobCommit, Mode::Fail);
    host.attach("attached, but still staged");
    host.advance(1000.0);
    host.upload("ann", "young");
    assert_eq!(host.sweep(1000.0).get().unwrap(), ["blob-1"]);
    assert!(
        host.outside.blobs.list().iter().map(|info| &info.key).eq(["blob-2", "blob-3", "blob-4"])
    );
    assert_eq!(host.invoke_as("ann", "attach", abandoned).code(), DENIED);
}

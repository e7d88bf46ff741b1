//! An authority on a store whose schema changes.

use std::sync::Arc;

use axiom_runtime::adapter::MemoryPersistence;
use axiom_runtime::migration::{self, Options, Progress};
use axiom_schema::protocol::Request;
use parking_lot::Mutex;

use super::*;

/// `log` has become `journal`.
fn renamed() -> Ir {
    let rename = json!({"id": "rename", "kind": "rename-id", "from": "log", "to": "journal"});
    Ir(serde_json::from_str(&ticking().0.to_string().replace("\"log\"", "\"journal\"")).unwrap())
        .with("/contract", json!("axiom.server.x1"))
        .with("/schemaVersion", json!(2))
        .with("/schemaFingerprint", json!("second"))
        .with(
            "/migrations",
            json!([{"id": "to_2", "fromSchema": 1, "toSchema": 2, "operations": [rename]}]),
        )
}

fn ticking() -> Ir {
    Ir::new().trigger("tick", "note", json!({"kind": "interval", "everyMs": 1000}))
}

fn on(outside: &Arc<Outside>, ir: &Ir) -> Host {
    Host::new(ir.admit().unwrap(), Arc::clone(outside), Settings::default())
}

fn start_error(outside: &Arc<Outside>, ir: &Ir) -> String {
    on(outside, ir).start().get().unwrap_err()[0].code.to_string()
}

fn note(host: &mut Host) -> (Json, Json) {
    let answer = host.public(Request::Invoke(request(None, None, "note", "late")));
    (answer["kind"].clone(), answer["diagnostics"][0]["code"].clone())
}

#[test]
fn a_start_stamps_a_new_store_and_refuses_one_of_another_schema() {
    let outside = Outside::new(MemoryPersistence::default());
    on(&outside, &ticking()).started().invoke("note", "a");
    assert_eq!(start_error(&outside, &renamed()), "SCHEMA_MIGRATION_REQUIRED");

    let outside = Outside::new(MemoryPersistence::default());
    on(&outside, &renamed()).started().invoke("note", "a");
    on(&outside, &renamed()).started();
    assert_eq!(start_error(&outside, &ticking()), "SCHEMA_IDENTITY_REQUIRED");
}

#[test]
fn a_running_authority_does_nothing_during_a_migration_or_after_it() {
    // The commit of the larger store is too big for the log.
    for rows in [1, 5000] {
        let outside = Outside::new(MemoryPersistence::shared());
        let many = ticking().action("fill", [set(state("log"), get("x"))]);
        let host = Mutex::new(on(&outside, &many).started());
        host.lock().invoke("fill", vec!["row"; rows]);
        let meanwhile = |progress| {
            if matches!(progress, Progress::Writing) {
                let host = &mut host.lock();
                assert_eq!(note(host), (json!("error"), json!("MIGRATION_IN_PROGRESS")));
                let before = outside.stored().version;
                host.advance(3000.0);
                assert_eq!(outside.stored().version, before);
            }
        };
        let mut options = Options::new(outside.clock.clone());
        options.on_progress = Some(&meanwhile);
        migration::migrate(&outside.store, &renamed().admit().unwrap(), &options).unwrap();

        let host = &mut host.lock();
        host.advance(3000.0);
        assert_eq!(note(host), (json!("error"), json!("SCHEMA_INCOMPATIBLE")));
        assert_eq!(host.snapshot(None)["diagnostics"][0]["code"], "SCHEMA_INCOMPATIBLE");
        assert_eq!(host.reported(ReportKind::SchemaMoved).len(), 1);
        assert_eq!((outside.rows("journal").len(), outside.rows("log").len()), (rows, 0));
    }
}

#[test]
fn it_goes_on_once_an_interrupted_migration_is_abandoned() {
    let outside = Outside::new(MemoryPersistence::shared());
    let mut host = on(&outside, &ticking()).started();
    host.invoke("note", "a");
    let mut options = Options::new(outside.clock.clone());
    let kill = |progress| assert!(!matches!(progress, Progress::Writing), "killed");
    options.on_progress = Some(&kill);
    let run = || migration::migrate(&outside.store, &renamed().admit().unwrap(), &options);
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).unwrap_err();

    host.advance(60_000.0);
    assert_eq!(note(&mut host).1, "MIGRATION_IN_PROGRESS");
    assert!(migration::abandon(&outside.store, &options).unwrap());
    assert_eq!(note(&mut host).0, "result");
    assert_eq!(host.log(), ["a", "late"]);
}

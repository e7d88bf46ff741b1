//! Which applications may start on a store.

use axiom_runtime::migration::{Lock, Stamp};

use super::*;

/// The status and the code, and whether the store is to be stamped.
fn verdict(ir: &Ir, stored: &Stored) -> (Json, Option<&'static str>, bool) {
    let verdict = migration::gate_of(&ir.program(), stored, 1000);
    (as_json(verdict.status), verdict.code, verdict.new_stamp.is_some())
}

fn stamped_by(ir: &Ir) -> Stored {
    let mut stored = load(&store_with(json!({"title": ""})));
    stored.entries.push(Stamp::at(1).for_program(&ir.program()).into_entry());
    stored
}

#[test]
fn the_first_condition_that_holds_decides() {
    let (second, third) = (shop().migrated([]), shop().migrated([]).migrated([]));
    let unstamped = load(&store_with(json!({"title": ""})));
    let locked = |lease_expires_at| {
        let (holder, token, mut stored) = ("ann".into(), "t".into(), stamped_by(&second));
        let lock = Lock { holder, acquired_at: 0, lease_expires_at, token, presence: None };
        stored.entries.push(lock.into_entry());
        stored
    };
    let with_gap = third.clone().with("/migrations", json!([]));
    for (ir, stored, status, code, is_stamped) in [
        (&second, locked(1001), "migration-in-progress", Some("MIGRATION_IN_PROGRESS"), false),
        (&second, locked(1000), "compatible", None, false),
        (
            &shop(),
            stamped_by(&second),
            "schema-identity-required",
            Some("SCHEMA_IDENTITY_REQUIRED"),
            false,
        ),
        (&shop(), unstamped.clone(), "not-applicable", None, false),
        (&second, Stored::default(), "fresh", None, true),
        (&second, unstamped, "migration-required", Some("SCHEMA_MIGRATION_REQUIRED"), false),
        (&second, stamped_by(&third), "incompatible", Some("SCHEMA_INCOMPATIBLE"), false),
        (&with_gap, stamped_by(&second), "incompatible", Some("MIGRATION_PATH_NOT_FOUND"), false),
    ] {
        assert_eq!(verdict(ir, &stored), (json!(status), code, is_stamped));
    }
}

#[test]
fn a_change_that_all_data_survives_needs_no_new_version() {
    let ir = shop().migrated([]);
    let (stored, changed) = (stamped_by(&ir), ir.with("/schemaFingerprint", json!("other")));
    let with_field = |required| {
        let mut ir = changed.clone();
        let field = json!({"id": "note", "valueType": primitive("string"), "required": required});
        ir.0["entities"][0]["fields"].as_array_mut().unwrap().push(field);
        ir
    };
    assert_eq!(verdict(&with_field(false), &stored), (json!("compatible"), None, true));
    let refused = (json!("corrupted"), Some("MIGRATION_FINGERPRINT_MISMATCH"), false);
    assert_eq!(verdict(&with_field(true), &stored), refused);
    assert_eq!(verdict(&changed.with("/states/1/authority", json!("client")), &stored), refused);
}

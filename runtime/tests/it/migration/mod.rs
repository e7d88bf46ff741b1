//! Migrating a store.

mod bookkeeping;
mod crashes;
mod gate;
mod states;

use std::collections::BTreeMap;
use std::sync::Arc;

use axiom_runtime::adapter::{
    Commit, MemoryPersistence, Persistence, RevisedState, Stored, Version, VirtualClock, wait,
};
use axiom_runtime::migration::{self, MigrationError, Options, Report, Status};
use axiom_runtime::{Program, StateWrite};
use axiom_schema::Id;

use crate::simulation::*;
use crate::support::value;

const HIDDEN: &str = "axiom_provider_staging_order";

fn field(id: &str, name: &str) -> Json {
    json!({"id": id, "valueType": primitive(name), "required": true})
}

/// The state `orders` holds orders with an `id` and a `total`, and `title` is a text.
fn shop() -> Ir {
    Ir(json!({
        "contract": "axiom.server.x1",
        "entities": [{"id": "order", "identityFieldId": "id", "fields": [field("id", "string"), field("total", "number")]}],
        "states": [
            {"id": "orders", "authority": "server", "serverOnly": true, "valueType": list_of(entity("order"))},
            {"id": "title", "authority": "server", "valueType": primitive("string")},
        ],
        "actions": {}, "constraints": [], "queries": [],
    }))
}

fn orders(count: usize, factor: usize) -> Json {
    (0..count).map(|n| json!({"id": format!("o{n}"), "total": n * factor})).collect()
}

fn set_field(field: &str, value: Json) -> Json {
    json!({"kind": "populate-field", "entityId": "order", "fieldId": field, "value": value})
}

/// Shows if it is applied twice.
fn doubling() -> Json {
    set_field("total", op(get("axiom_migration_old.total"), "multiply", lit(2)))
}

fn rename_id(from: &str, to: &str) -> Json {
    json!({"kind": "rename-id", "from": from, "to": to})
}

impl Ir {
    /// The next schema version. The operations get the ids `op_0`, `op_1` and so on.
    fn migrated(mut self, operations: impl IntoIterator<Item = Json>) -> Self {
        let from = self.0["schemaVersion"].as_u64().unwrap_or(1);
        let mut operations: Vec<_> = operations.into_iter().collect();
        for (number, op) in operations.iter_mut().enumerate() {
            op["id"] = format!("op_{}", number as u64 + (from - 1) * 100).into();
        }
        (self.0["contract"], self.0["schemaVersion"]) =
            ("axiom.server.x1".into(), (from + 1).into());
        self.0["schemaFingerprint"] = format!("schema-{}", from + 1).into();
        self.0.as_object_mut().unwrap().entry("migrations").or_insert(json!([]));
        let id = format!("to_{}", from + 1);
        self.add(
            "migrations",
            json!({"id": id, "fromSchema": from, "toSchema": from + 1, "operations": operations}),
        )
    }

    /// With one string of its JSON spelled otherwise.
    fn respelled(&self, from: &str, to: &str) -> Self {
        let text = self.0.to_string().replace(&format!("\"{from}\""), &format!("\"{to}\""));
        Self(serde_json::from_str(&text).unwrap())
    }

    fn program(&self) -> Arc<Program> {
        self.admit().unwrap()
    }
}

fn load(store: &dyn Persistence) -> Stored {
    wait(|done| store.load(done)).unwrap()
}

/// Writes whole states, as an action would.
fn write(store: &dyn Persistence, states: &Json) {
    let mut commit = Commit::default();
    commit.base = load(store).version;
    let revision = commit.base.revision + 1;
    commit.version = Version { revision, sequence: commit.base.sequence + 1 };
    for (id, state) in states.as_object().unwrap() {
        let write = StateWrite::whole(Id::new(id), &value(state.clone()));
        commit.states.push(RevisedState { revision, write });
    }
    wait(|done| store.commit(commit, done)).unwrap();
}

fn store_with(states: Json) -> MemoryPersistence {
    let store = MemoryPersistence::shared();
    write(&store, &states);
    store
}

/// The states that count, by id.
fn states_of(store: &dyn Persistence) -> Json {
    let mut stored = load(store);
    stored.drop_retired();
    let states = stored.states.iter().map(|it| (it.write.state_id, it.write.value()));
    as_json(states.collect::<BTreeMap<_, _>>())
}

fn options(approvals: &[&str]) -> Options<'static> {
    let mut options = Options::new(Arc::new(VirtualClock::conformance()));
    options.approvals = approvals.iter().map(|id| id.to_string()).collect();
    options
}

/// A run, which must agree with its dry run. After it the store starts, or is just as it was.
#[track_caller]
fn migrate(store: &dyn Persistence, ir: &Ir, approvals: &[&str]) -> Result<Report, MigrationError> {
    let (program, options, before) = (ir.program(), options(approvals), load(store));
    let previewed = migration::preview(before.clone(), &program, &options);
    let outcome = migration::migrate(store, &program, &options);
    assert_eq!(format!("{previewed:?}"), format!("{outcome:?}"));
    let after = load(store);
    if outcome.is_ok() {
        assert_eq!(migration::gate_of(&program, &after, 0).code, None);
        assert!(after.judge(&program).is_ok());
    } else {
        assert_eq!(after.version, before.version);
    }
    outcome
}

//! `insertBatch` policies, on the parcel scans example.

mod neighbours;
mod start;

use axiom_test_services::{PgBouncer, Postgres};
use serde_json::{Value, json};

use crate::deployed::{deploy, token};
use crate::support::*;

const SCANS: &str = include_str!("../../../../fixtures/parcel-scans.axiom.json");
const POLICIES: &str = include_str!("../../../../fixtures/parcel-scans.policies.json");
const TABLE: &str = include_str!("../../../../fixtures/parcel-scans.sql");

/// `edit` gets the graph's nodes and the policy. `ann` is of the depot `north`, `tom` of `south`,
/// and `tess` of none.
fn scans(edit: impl FnOnce(&mut Value, &mut Value)) -> Folder {
    let (mut graph, mut policies) = (parse(SCANS), parse(POLICIES));
    edit(&mut graph["nodes"], &mut policies["insertBatch"][0]);
    let folder = Folder::with(graph.to_string());
    folder.write("app.policies.json", policies.to_string());
    let tokens =
        [("ann", Some("north")), ("tom", Some("south")), ("tess", None)].map(|(name, depot)| {
            let mut principal = json!({"field_user_id": name, "field_user_role": "member"});
            depot.into_iter().for_each(|depot| principal["field_user_depot"] = json!(depot));
            json!({"token": {"env": format!("TOKEN_{name}")}, "principal": principal})
        });
    deploy(&folder, json!({"authentication": {"provider": "staticTokens", "tokens": tokens}}));
    folder
}

fn database() -> Postgres {
    let database = Postgres::start();
    database.sql(TABLE);
    database
}

#[track_caller]
fn serve(folder: &Folder, database: &Postgres) -> Server {
    Server::deployed(folder, &[("DATABASE_URL", &database.url())])
}

fn scan(barcode: impl ToString, grams: f64) -> Value {
    json!({"field_scan_barcode": barcode.to_string(), "field_scan_grams": grams})
}

/// Items that take this many bytes as JSON.
fn of_size(bytes: usize) -> Vec<Value> {
    let frame = r#"[{"field_scan_barcode":"","field_scan_grams":1}]"#.len();
    vec![scan("a".repeat(bytes - frame), 1.0)]
}

fn handing_in(caller: &str, request_id: &str, scans: impl IntoIterator<Item = Value>) -> Value {
    let arguments = json!({"param_scans": scans.into_iter().collect::<Value>()});
    let mut request = invocation(&token(caller), "action_hand_in", arguments);
    request["requestId"] = json!(request_id);
    request
}

/// Checks that the state agrees with the table.
#[track_caller]
fn count(server: &Client, database: &Postgres) -> usize {
    let rows: usize = database.sql("SELECT count(*) FROM app.scans").trim().parse().unwrap();
    assert_eq!(server.snapshot(&token("ann"))["states"]["state_scan_count"], rows);
    rows
}

#[test]
#[ignore = "needs PostgreSQL"]
fn rows_state_and_receipt_commit_together() {
    let (database, folder) = (database(), scans(|_, _| ()));
    let server = serve(&folder, &database);
    let awkward = "b'); --\"\\ посылка";
    let request = handing_in("ann", "first", [scan(awkward, 20.0), scan("a", 10.0)]);
    assert_eq!(server.ask(&request)["ok"], true);
    let entries = json!([{"field_entry_barcode": "a", "field_entry_number": 2},
        {"field_entry_barcode": awkward, "field_entry_number": 1}]);
    wait_until("the event has the rows", || {
        server.snapshot(&token("ann"))["states"]["state_latest"] == entries
    });
    assert_eq!(server.ask(&handing_in("tom", "first", [scan("a", 30.0)]))["ok"], true);
    let rows = database.sql("SELECT depot, barcode, grams FROM app.scans ORDER BY number");
    assert_eq!(rows.trim(), format!("north|{awkward}|20\nnorth|a|10\nsouth|a|30"));
    let together = "SELECT count(DISTINCT xmin::text) FROM (
        SELECT xmin FROM app.scans WHERE depot = 'north' UNION ALL
        SELECT xmin FROM axiom.entries WHERE key LIKE '%receipts%ann%' UNION ALL
        SELECT xmin FROM axiom.log WHERE sequence = (SELECT min(sequence) FROM axiom.log
          WHERE changes LIKE '%field_entry_number%')) AS written HAVING count(*) = 4";
    assert_eq!(database.sql(together).trim(), "1", "rows, receipt and the result for the event");

    drop(server);
    let server = serve(&folder, &database);
    assert_eq!(server.ask(&request)["replayed"], true);
    assert_eq!(count(&server, &database), 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_refused_batch_leaves_nothing() {
    let (database, folder) = (database(), scans(|_, policy| policy["maxItems"] = json!(64)));
    database.sql(
        "CREATE TABLE app.depots (name text PRIMARY KEY); INSERT INTO app.depots VALUES ('north');
        ALTER TABLE app.scans ADD FOREIGN KEY (depot) REFERENCES app.depots DEFERRABLE INITIALLY DEFERRED",
    );
    let server = serve(&folder, &database);
    let many = |count| (0..count).map(|number| scan(number, 1.0)).collect::<Vec<_>>();
    let good = || scan("good", 1.0);
    for (caller, request_id, items, expected, words) in [
        ("ann", "1", vec![good(), good()], "INSERT_REFUSED", "repeats a unique key"),
        ("ann", "1", vec![good(), scan("secret", 0.0)], "INSERT_REFUSED", "breaks a constraint"),
        (
            "ann",
            "1",
            vec![good(), scan("secret", 1.5)],
            "INSERT_REFUSED",
            "does not fit its column",
        ),
        (
            "ann",
            "1",
            vec![good(), scan("secret\0", 1.0)],
            "INSERT_REFUSED",
            "does not fit its column",
        ),
        ("tom", "1", vec![good()], "INSERT_REFUSED", "refers to one that does not exist"),
        ("tess", "1", vec![good()], "AUTHORIZATION_DENIED", "no `field_user_depot`"),
        ("ann", "", vec![good()], "REQUEST_ID_REQUIRED", "needs a `requestId`"),
        ("ann", "1", many(0), "LIMIT_EXCEEDED", "1 to 64 items"),
        ("ann", "1", many(65), "LIMIT_EXCEEDED", "1 to 64 items"),
        ("ann", "1", of_size(262_145), "LIMIT_EXCEEDED", "at most 262144 bytes"),
    ] {
        let answer = server.ask(&handing_in(caller, request_id, items));
        assert_eq!((&answer["ok"], code(&answer)), (&json!(false), expected), "{answer}");
        assert_has(&answer.to_string(), words);
        assert!(!format!("{answer} {}", server.log()).contains("secret"));
        assert_eq!((count(&server, &database), &answer["revision"]), (0, &json!(0)));
    }
    assert_eq!(server.ask(&handing_in("ann", "1", many(64)))["ok"], true);

    // A barcode this long fits no index, and is returned with a longer key.
    database.sql("ALTER TABLE app.scans DROP CONSTRAINT scans_pkey; ALTER TABLE app.scans ALTER number RESTART 100");
    let longer = r#"{"field_entry_barcode":"","field_entry_number":100}"#.len()
        - r#"{"field_scan_barcode":"","field_scan_grams":1}"#.len();
    for bytes in [262_144, 262_145 - longer] {
        let answer = server.ask(&handing_in("ann", "2", of_size(bytes)));
        assert_has(&answer.to_string(), "the returned rows take more than 262144 bytes");
    }
    assert_eq!(server.ask(&handing_in("ann", "2", of_size(262_144 - longer)))["ok"], true);
    assert_eq!(count(&server, &database), 65);

    database.sql("ALTER TABLE app.scans ALTER number DROP IDENTITY, ALTER number DROP NOT NULL");
    let answer = server.ask(&handing_in("ann", "3", [good()]));
    assert_has(&answer.to_string(), "lacks the required field `field_entry_number`");
    assert_eq!(count(&server, &database), 65);
    database.sql("DROP TABLE app.scans");
    assert_has(
        &server.ask(&handing_in("ann", "3", [good()])).to_string(),
        "has changed since the server started",
    );
    assert_eq!(server.get("/readyz").send().unwrap().status(), 200);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn without_fields_nothing_is_returned_and_items_may_take_256_kib() {
    let (database, folder) = (database(), scans(|_, policy| policy["fields"] = json!({})));
    database.sql("ALTER TABLE app.scans DROP CONSTRAINT scans_pkey");
    let server = serve(&folder, &database);
    assert_eq!(server.ask(&handing_in("ann", "1", of_size(262_144)))["ok"], true);
    wait_until("the event has run", || server.snapshot(&token("ann"))["revision"] == 2);
    assert_eq!(
        (count(&server, &database), &server.snapshot(&token("ann"))["states"]["state_latest"]),
        (1, &json!([]))
    );
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn inserts_work_behind_a_pooler_and_leave_nothing_in_its_session() {
    let (database, folder) = (database(), scans(|_, _| ()));
    let pooler = PgBouncer::start(&database, 1);
    let settings = "SELECT name, setting FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'";
    let session = || {
        pooler.sql(&format!(
            "{settings} UNION ALL SELECT name, statement FROM pg_prepared_statements"
        ))
    };
    let untouched = session();
    let servers = [(); 2].map(|()| Server::deployed(&folder, &[("DATABASE_URL", &pooler.url())]));
    for (server, barcode) in servers.iter().zip(["a", "b"]) {
        assert_eq!(server.ask(&handing_in("ann", barcode, [scan(barcode, 1.0)]))["ok"], true);
        assert_eq!(
            code(&server.ask(&handing_in("ann", "again", [scan("a", 1.0)]))),
            "INSERT_REFUSED"
        );
    }
    assert_eq!((count(&servers[0], &database), session()), (2, untouched));
}

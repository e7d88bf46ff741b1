//! Inserts that share a commit, or race on two instances.

use std::sync::Mutex;
use std::thread;

use super::*;
use crate::deployed::edit_deployment;

/// Each request goes to both instances at once, as a caller's repeat might. Each third breaks a
/// constraint.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_refusal_is_one_actions_alone_and_a_repeat_inserts_nothing() {
    let (database, folder) = (database(), scans(|_, _| ()));
    // Nothing but the receipts keeps a barcode from being inserted twice.
    database.sql("ALTER TABLE app.scans DROP CONSTRAINT scans_pkey");
    let servers = [serve(&folder, &database), serve(&folder, &database)];
    thread::scope(|scope| {
        for (caller, server) in
            (0..16).flat_map(|caller| servers.iter().map(move |server| (caller, &**server)))
        {
            scope.spawn(move || {
                for round in 0..6 {
                    let (id, is_bad) = (format!("{caller}-{round}"), (caller + round) % 3 == 0);
                    let items = [
                        scan(format!("{id}a"), 1.0),
                        scan(format!("{id}b"), if is_bad { 0.0 } else { 1.0 }),
                    ];
                    let answer = server.ask(&handing_in("ann", &id, items));
                    assert_eq!(
                        code(&answer),
                        if is_bad { "INSERT_REFUSED" } else { "" },
                        "{answer}"
                    );
                }
            });
        }
    });
    assert_eq!(count(&servers[0], &database), 128);
    assert_eq!(database.sql("SELECT count(DISTINCT barcode) FROM app.scans").trim(), "128");
    let shared = database
        .sql("SELECT max(size) > 2 FROM (SELECT count(*) AS size FROM app.scans GROUP BY xmin::text) AS commits");
    assert_eq!(shared.trim(), "t", "some actions shared a commit");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn of_the_actions_that_want_one_key_one_gets_it() {
    let (database, folder) = (database(), scans(|_, _| ()));
    let server = serve(&folder, &database);
    let (client, wanted): (&Client, _) =
        (&server, |caller: usize| [scan(caller, 1.0), scan(format!("key {}", caller % 4), 1.0)]);
    let winners = thread::scope(|scope| {
        let ask = |caller: usize| {
            scope.spawn(move || client.ask(&handing_in("ann", &caller.to_string(), wanted(caller))))
        };
        let answers =
            (0..32).map(ask).collect::<Vec<_>>().into_iter().map(|asking| asking.join().unwrap());
        answers.filter(|answer| answer["diagnostics"][0]["details"]["code"] != "23505").count()
    });
    assert_eq!((winners, count(&server, &database)), (4, 8));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_slow_table_fails_its_insert_and_not_the_store() {
    let (database, folder) = (database(), scans(|_, _| ()));
    database.sql(
        "CREATE FUNCTION app.stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); END';
        CREATE TRIGGER stall BEFORE INSERT ON app.scans FOR EACH ROW WHEN (NEW.barcode = 'slow') EXECUTE FUNCTION app.stall()",
    );
    let server = serve(&folder, &database);
    assert_has(
        &server.ask(&handing_in("ann", "1", [scan("slow", 1.0)])).to_string(),
        "too busy, so try again",
    );
    assert_eq!(server.ask(&handing_in("ann", "1", [scan("quick", 1.0)]))["ok"], true);
    assert_eq!(count(&server, &database), 1);
}

/// One turn fires both triggers.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_refused_trigger_fails_alone_and_its_twin_fires_once() {
    let folder = scans(|nodes, policy| {
        policy["values"]["depot"] = policy["values"]["barcode"].clone();
        nodes["action_hand_in"].as_object_mut().unwrap().remove("authorization");
        nodes["event_scanned"] = json!({"id": "event_scanned", "kind": "event",
            "payloadType": {"kind": "primitive", "primitive": "string"}});
        for (id, grams) in [("trigger_first", 0.0), ("trigger_second", 1.0)] {
            nodes[id] = json!({"id": id, "kind": "trigger", "actionId": "action_hand_in",
                "when": {"kind": "event", "eventId": "event_scanned"},
                "arguments": {"param_scans": {"kind": "literal", "value": [scan(id, grams)]}}});
        }
    });
    let webhook = json!({"path": "/scanned", "secret": {"env": "TOKEN_vic"}, "eventId": "event_scanned",
        "deliveryId": {"header": "x-id"}});
    edit_deployment(&folder, |file| file["webhooks"] = json!([webhook]));
    let database = database();
    database.sql("ALTER TABLE app.scans DROP CONSTRAINT scans_pkey");
    let server = serve(&folder, &database);
    let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, token("vic").as_bytes());
    let signature = hex::encode(aws_lc_rs::hmac::sign(&key, b"\"now\""));
    let deliver = || {
        let request =
            server.post("/scanned").header("x-id", "1").header("x-axiom-signature", &signature);
        request.body("\"now\"").send().unwrap().status().as_u16()
    };
    assert_eq!((deliver(), deliver(), count(&server, &database)), (500, 500, 1));
    database.sql("ALTER TABLE app.scans DROP CONSTRAINT scans_grams_check");
    assert_eq!((deliver(), deliver(), count(&server, &database)), (200, 200, 2));
}

/// The database or the server dies under callers who repeat each request until it is answered.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_crash_loses_no_row_and_doubles_none() {
    let (mut database, folder) = (database(), scans(|_, _| ()));
    database.sql("ALTER TABLE app.scans DROP CONSTRAINT scans_pkey");
    let mut server = serve(&folder, &database);
    let (client, answered, is_over) =
        (&Mutex::new(Client::clone(&server)), &Mutex::new(0), &Mutex::new(false));
    thread::scope(|scope| {
        for caller in 0..4 {
            scope.spawn(move || {
                let current = || client.lock().unwrap().clone();
                for id in (0..5000)
                    .map(|round| format!("{caller}-{round}"))
                    .take_while(|_| !*is_over.lock().unwrap())
                {
                    wait_until("the request is answered", || {
                        current()
                            .try_ask(&handing_in("ann", &id, [scan(&id, 1.0)]))
                            .is_ok_and(|(_, it)| it["ok"] == true)
                    });
                    *answered.lock().unwrap() += 1;
                }
            });
        }
        for round in 0..5 {
            let before = *answered.lock().unwrap();
            wait_until("some requests are answered", || *answered.lock().unwrap() > before + 10);
            match round {
                0 | 2 => {
                    database.crash();
                    database.restart();
                }
                1 | 3 => {
                    server = serve(&folder, &database);
                    *client.lock().unwrap() = Client::clone(&server);
                }
                _ => *is_over.lock().unwrap() = true,
            }
        }
    });
    let answered = *answered.lock().unwrap();
    assert_eq!(count(&server, &database), answered);
    assert_eq!(
        database.sql("SELECT count(DISTINCT barcode) FROM app.scans").trim(),
        answered.to_string()
    );
}

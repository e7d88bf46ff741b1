//! Dead letters from a real broker, as an operator lists, retries and drops them.

use std::process::Command;

use axiom_test_services::{Mosquitto, Postgres};
use serde_json::{Value, json};

use crate::deployed::{DEPLOYMENT, deploy, token};
use crate::support::*;

fn publish(broker: &Mosquitto, text: &str) {
    let url = format!("mqtt://127.0.0.1:{}/readings", broker.port());
    assert!(
        Command::new("mosquitto_pub")
            .args(["-L", &url, "-q", "1", "-m", text])
            .status()
            .unwrap()
            .success()
    );
}

fn listed(server: &Server) -> Vec<Value> {
    let (_, letters) =
        status_and_json(server.admin.as_ref().unwrap().get("/dead-letters").send().unwrap());
    letters.as_array().unwrap().clone()
}

fn outlive_a_kill_and_are_retried_under_a_mended_graph(persistence: Value, database_url: &str) {
    let (folder, broker) = (Folder::with(DEVICE_FEED), Mosquitto::start());
    let broker_url = format!("mqtt://127.0.0.1:{}", broker.port());
    let variables = [("BROKER", broker_url.as_str()), ("DATABASE", database_url)];
    let start = |graph: &Value| {
        folder.write(GRAPH, graph.to_string());
        let sources =
            json!({"integration_gateway": {"provider": "mqtt", "origin": {"env": "BROKER"}}});
        deploy(&folder, json!({"persistence": persistence, "sources": sources}));
        Server::spawn(
            Server::deployed_command(&folder, &variables).args(["--admin", "127.0.0.1:0"]),
        )
    };
    let offline = |words: &[&str]| {
        let words =
            [&["data", "dead-letters"], words, &["--data", "data", "--deployment", DEPLOYMENT]]
                .concat();
        let output = folder.command(AXIOM, &words).envs(variables).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let celsius = |server: &Server| {
        server.snapshot(&token("tess"))["states"]["state_devices"][0]["field_device_celsius"].take()
    };

    let mut too_strict = parse(DEVICE_FEED);
    let unit = json!({"id": "field_unit", "valueType": {"kind": "primitive", "primitive": "string"}, "required": true});
    too_strict["nodes"]["entity_reading"]["fields"].as_array_mut().unwrap().push(unit);
    let server = start(&too_strict);
    let messages = [
        reading("a", 61).to_string(),
        reading("b", 62).to_string(),
        "not JSON".into(),
        reading("c", 63).to_string().replace("63", "9007199254740993"),
    ];
    messages.iter().for_each(|text| publish(&broker, text));
    wait_until("all are dead letters", || listed(&server).len() == 4);
    let letters = listed(&server);
    let codes: Vec<_> = letters.iter().map(|letter| letter["code"].as_str().unwrap()).collect();
    assert_eq!(
        codes,
        [
            "EVENT_PAYLOAD_INVALID",
            "EVENT_PAYLOAD_INVALID",
            "MESSAGE_UNREADABLE",
            "MESSAGE_UNREADABLE"
        ]
    );
    assert!(!json!(letters).to_string().contains("boiler") && !server.log().contains("boiler"));
    assert_has(&server.log(), "dead-letter-kept");
    let whole = parse(&offline(&["list"]).1);
    assert!(
        whole
            .as_array()
            .unwrap()
            .iter()
            .map(|letter| letter["payload"].as_str().unwrap())
            .eq(&messages)
    );
    assert_has(whole[3]["message"].as_str().unwrap(), "send it as text");
    drop(server);

    let id = |position: usize| letters[position]["id"].as_str().unwrap();
    assert_eq!(offline(&["retry", id(0)]), (0, "A server will retry 1 dead letter.\n".into()));
    assert_eq!(offline(&["drop", id(2)]), (0, "Dropped 1 dead letter.\n".into()));
    assert_eq!(offline(&["drop", id(2)]).0, 1);
    let server = start(&parse(DEVICE_FEED));
    wait_until("the first is applied", || celsius(&server) == 61);
    let admin = server.admin.as_ref().unwrap();
    let retry = |id: &str| {
        status_and_json(admin.post(&format!("/dead-letters/{id}/retry")).send().unwrap())
    };
    assert_eq!(retry(id(1)), (200, json!({"count": 1})));
    wait_until("the second is applied", || celsius(&server) == 62);
    assert_eq!(admin.post(&format!("/dead-letters/{}/retry", id(1))).send().unwrap().status(), 404);
    assert_eq!(
        admin.http.delete(format!("{}/dead-letters", admin.url)).send().unwrap().status(),
        200
    );
    assert!(listed(&server).is_empty());
}

#[test]
#[ignore = "needs Mosquitto"]
fn on_sqlite() {
    outlive_a_kill_and_are_retried_under_a_mended_graph(json!({"provider": "sqlite"}), "");
}

#[test]
#[ignore = "needs Mosquitto and PostgreSQL"]
fn on_postgres() {
    let postgres = Postgres::start();
    let persistence = json!({"provider": "postgres", "url": {"env": "DATABASE"}});
    outlive_a_kill_and_are_retried_under_a_mended_graph(persistence, &postgres.url());
}

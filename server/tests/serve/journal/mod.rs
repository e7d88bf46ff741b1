//! An application in which whatever is lost or done twice shows, and the world that it is deployed
//! in.

mod receiver;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use axiom_test_services::{Mosquitto, Postgres, S3};
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Packet, PubAckReason};
use rumqttc::v5::{self, Event, MqttOptions};
use serde_json::{Value, json};

use crate::deployed::deploy;
use crate::support::*;
use receiver::Receiver;

pub const WEBHOOK_SECRET: &str = "a secret of the sender's";

pub struct Journal {
    folder: Folder,
    pub receiver: Receiver,
    deployment: Value,
    variables: Vec<(&'static str, String)>,
}

impl Journal {
    /// On SQLite and a local directory, with a silent feed. What a dead instance held is taken over
    /// within seconds.
    pub fn new() -> Self {
        let receiver = Receiver::start();
        let deployment = json!({
            "storages": {"storage_files": {"provider": "localDirectory"}},
            "integrations": {"integration_receiver": {
                "provider": "httpClient",
                "origin": {"env": "RECEIVER"},
                "allowLoopback": {"env": "YES"},
                "idempotencySupported": {"env": "YES"},
            }},
            "webhooks": [{
                "path": "/entries",
                "secret": {"env": "WEBHOOK_SECRET"},
                "eventId": "event_entry",
                "deliveryId": {"field": "field_entry_id"},
            }],
            // All the writers are one anonymous caller.
            "authority": {"leaseMs": 1000, "effectTimeoutMs": 2000, "receiptsPerCaller": 100_000},
        });
        let variables = vec![
            ("RECEIVER", receiver.origin()),
            ("YES", "true".into()),
            ("WEBHOOK_SECRET", WEBHOOK_SECRET.into()),
        ];
        Self {
            folder: Folder::with(include_str!("journal.axiom.json")),
            receiver,
            deployment,
            variables,
        }
    }

    pub fn on(mut self, database: &Postgres) -> Self {
        self.deployment["persistence"] =
            json!({"provider": "postgres", "url": {"env": "DATABASE_URL"}});
        self.deployment["storages"]["storage_files"] = json!({"provider": "memory"});
        self.variables.push(("DATABASE_URL", database.url()));
        self
    }

    pub fn with_files_in(mut self, bucket: &S3) -> Self {
        self.deployment["storages"]["storage_files"] = json!({
            "provider": "s3",
            "bucket": S3::BUCKET,
            "region": S3::REGION,
            "endpoint": {"env": "S3"},
            "accessKeyId": {"env": "KEY_ID"},
            "secretAccessKey": {"env": "KEY"},
        });
        let keys = [("KEY_ID", S3::ACCESS_KEY_ID.into()), ("KEY", S3::SECRET_ACCESS_KEY.into())];
        self.variables.extend(keys.into_iter().chain([("S3", bucket.endpoint())]));
        self
    }

    pub fn fed_by(mut self, broker: &Mosquitto) -> Self {
        self.deployment["sources"]["integration_feed"] = json!({"provider": "mqtt", "origin": {"env": "BROKER"}, "clientId": {"env": "INSTANCE"}});
        if self.deployment.get("persistence").is_some() {
            self.deployment["sources"]["integration_feed"]["sharedGroup"] = json!("journal");
        }
        self.variables.push(("BROKER", format!("mqtt://127.0.0.1:{}", broker.port())));
        self
    }

    /// However slow the machine, no lease lapses and nothing times out.
    pub fn patient(mut self) -> Self {
        for key in ["leaseMs", "effectTimeoutMs"] {
            self.deployment["authority"][key] = json!(600_000);
        }
        self.deployment["persistence"]["timeoutMs"] = json!(600_000);
        self
    }

    pub fn deployed(self) -> Self {
        deploy(&self.folder, self.deployment.clone());
        self
    }

    pub fn start(&self, instance: usize) -> Server {
        let name = format!("instance-{instance}");
        Server::spawn(
            Server::deployed_command(&self.folder, &[("INSTANCE", &name)])
                .envs(self.variables.clone()),
        )
    }

    /// Waits for the entries and their effects. Each must have been recorded once, sent,
    /// confirmed once, and followed up once by its workflow.
    #[track_caller]
    pub fn assert_holds(&self, client: &Client, ids: &[String]) {
        let deadline = Instant::now() + WAIT_LIMIT;
        let mut states = Value::Null;
        while list(&states["state_followed"]).len() < ids.len() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(100));
            states = read_states(client);
        }
        assert_once_each("recorded", list(&states["state_entries"]), ids);
        assert_eq!(states["state_count"], ids.len());
        assert_once_each("confirmed", list(&states["state_confirmed"]), ids);
        assert_once_each("followed up", list(&states["state_followed"]), ids);
        let mut sent = self.receiver.keys();
        sent.sort();
        sent.dedup();
        assert_once_each("sent", sent, ids);
    }
}

/// Outwaits a store that is away.
pub fn read_states(client: &Client) -> Value {
    let mut states = Value::Null;
    wait_until("a snapshot is answered", || {
        let (_, mut answer) =
            client.try_ask(&json!({"protocol": PROTOCOL, "kind": "snapshot"})).unwrap();
        states = answer["snapshot"]["states"].take();
        !states.is_null()
    });
    states
}

pub fn list(texts: &Value) -> Vec<String> {
    texts.as_array().into_iter().flatten().map(|text| text.as_str().unwrap().to_owned()).collect()
}

#[track_caller]
pub fn assert_once_each(what: &str, found: Vec<String>, expected: &[String]) {
    let mut surplus = BTreeMap::<_, i32>::new();
    for (id, count) in found.iter().map(|id| (id, 1)).chain(expected.iter().map(|id| (id, -1))) {
        *surplus.entry(id).or_default() += count;
    }
    surplus.retain(|_, count| *count != 0);
    assert!(
        surplus.is_empty(),
        "of {}, these were {what} too often or too seldom: {surplus:?}",
        expected.len()
    );
}

/// A request that can be repeated.
pub fn request(id: &str, action_id: &str, arguments: Value) -> Value {
    let mut request = invocation("", action_id, arguments);
    (request["requestId"], request["changes"]) = (json!(id), json!("rows"));
    request
}

pub fn record(id: &str) -> Value {
    request(id, "action_record", json!({"param_id": id}))
}

/// Says whether the request was acknowledged. It may fail only in a way that invites a repeat.
pub fn is_acknowledged(client: &Client, request: &Value) -> bool {
    let Ok((status, answer)) = client.try_ask(request) else { return false };
    let is_ok = answer["ok"] == true;
    assert!(is_ok || status == 503 || code(&answer) == "CONCURRENCY_CONFLICT", "{status} {answer}");
    is_ok
}

/// Publishes an entry for each id, and says whether the broker took them all for a subscriber.
/// Mosquitto forgets shared subscriptions when it restarts, and answers "no matching subscribers"
/// until an instance is back.
pub fn publish(port: u16, ids: &[String]) -> bool {
    let (client, mut connection) =
        v5::Client::new(MqttOptions::new("publisher", "127.0.0.1", port), ids.len());
    for id in ids {
        client
            .publish("entries", QoS::AtLeastOnce, false, json!({"field_entry_id": id}).to_string())
            .unwrap();
    }
    let reasons = connection.iter().map_while(Result::ok).filter_map(|event| match event {
        Event::Incoming(Packet::PubAck(answer)) => Some(answer.reason),
        _ => None,
    });
    reasons.take(ids.len()).filter(|reason| *reason == PubAckReason::Success).count() == ids.len()
}

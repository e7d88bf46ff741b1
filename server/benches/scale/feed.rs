//! Deliveries to the device feed example: each is deduplicated, passes a guard, and sets one field
//! of one row.

use serde_json::{Value, json};

use crate::client::{Client, median};

const BATCH: usize = 2000;

struct Feed {
    client: Client,
    authority: Value,
    rows: usize,
    sent: usize,
}

impl Feed {
    fn start(rows: usize) -> Self {
        let mut client = Client::start();
        let graph: Value =
            serde_json::from_str(include_str!("../../../fixtures/device-feed.axiom.json")).unwrap();
        client.call("graph/open", json!({"document": graph}));
        let device = |row| json!({"field_device_id": format!("d{row}"), "field_device_files": []});
        let devices = json!({"stateId": "state_devices", "value": (0..rows).map(device).collect::<Value>(), "revision": 1});
        let (mut started, _) = client.call("authority/start", json!({"initialState": [devices]}));
        Self { client, authority: started["authorityId"].take(), rows, sent: 0 }
    }

    /// The microseconds that each delivery of one batch took.
    fn deliver(&mut self) -> f64 {
        let reading = |serial: usize| {
            let (id, device) = (format!("r{serial}"), format!("d{}", serial * 7919 % self.rows));
            json!({"field_reading_id": id, "field_reading_device": device, "field_reading_celsius": serial % 101})
        };
        let payloads: Value = (self.sent..self.sent + BATCH).map(reading).collect();
        self.sent += BATCH;
        let params = json!({"authorityId": self.authority, "subscriptionId": "subscription_readings", "payloads": payloads});
        let (answer, elapsed) = self.client.call("authority/deliver", params);
        assert!(
            answer["outcomes"]
                .as_array()
                .unwrap()
                .iter()
                .all(|outcome| outcome["status"] == "applied")
        );
        elapsed * 1000.0 / BATCH as f64
    }
}

pub fn run(sizes: &[usize]) {
    println!(
        "| Rows | Delivery, µs | Peak after 100,000 deliveries, MiB | Peak after 1,000,000, MiB |"
    );
    println!("|--:|--:|--:|--:|");
    for &rows in sizes {
        let mut feed = Feed::start(rows);
        let delivery = median((0..100_000 / BATCH).map(|_| feed.deliver()));
        let early = feed.client.peak_mib();
        while feed.sent < 1_000_000 {
            feed.deliver();
        }
        println!("| {rows} | {delivery:.1} | {early:.1} | {:.1} |", feed.client.peak_mib());
    }
}

//! Memory over a long run of commits.

use serde_json::json;

use super::{OnDisk, committed, print_growth, scaled};
use crate::client::Client;

/// A saved commit waits for the disk, so there is time for only one in this many.
const UNSAVED_PER_SAVED: usize = 100;

pub fn run(sizes: &[usize]) {
    let files = [(); 2].map(|()| OnDisk::new(&scaled(1)));
    let mut clients = [(files[0].open_unsaved(), 1), (Client::start(), UNSAVED_PER_SAVED)];
    clients[1].0.call("graph/open", json!({"path": files[1].path}));
    let mut done = 0;
    print_growth(
        "Peak, MiB",
        ["Unsaved", "With autosave, a hundredth as many"],
        "commits",
        sizes,
        |count| {
            let serials = std::mem::replace(&mut done, count)..count;
            clients.each_mut().map(|(client, stride)| {
                for serial in serials.clone().step_by(*stride) {
                    let (id, value) = ("text_dashboard_title_0", format!("Title {serial}"));
                    committed(
                        client,
                        json!([{"op": "patchNode", "id": id, "pointer": "/value", "value": value}]),
                    );
                }
                client.peak_mib()
            })
        },
    );
}

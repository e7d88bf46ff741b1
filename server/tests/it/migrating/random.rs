//! After any refactorings, a migrated store holds what the same actions give on the new graph.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{expr, rename, shop};
use crate::support::Client;

const STATES: [&str; 4] = ["state_orders", "state_last", "state_door", "state_due"];

/// What the shop's ids and statuses are called by now.
struct Names {
    random: fastrand::Rng,
    now: HashMap<&'static str, String>,
    /// The text fields that have been added.
    added: Vec<String>,
    count: usize,
}

impl Names {
    fn of(&self, first: &str) -> String {
        self.now.get(first).cloned().unwrap_or_else(|| first.to_owned())
    }

    fn fresh(&mut self) -> String {
        self.count += 1;
        format!("name_{}", self.count)
    }

    /// One of these, with its present name and a new one.
    fn respell(&mut self, among: &[&'static str]) -> (String, String) {
        let (first, to) = (among[self.random.usize(..among.len())], self.fresh());
        let from = self.of(first);
        self.now.insert(first, to.clone());
        (from, to)
    }

    fn refactoring(&mut self) -> Value {
        let customer = format!("axiom_migration_old.{}", self.of("field_customer"));
        match self.random.u8(..7) {
            0 | 1 => {
                let (from, to) = self.respell(&[
                    "field_id",
                    "field_customer",
                    "field_status",
                    "field_note",
                    "entity_order",
                    "state_orders",
                    "state_last",
                    "action_add",
                    "param_status",
                    "storage_receipts",
                ]);
                rename(&from, &to)
            }
            2 => {
                let (from, to) = self.respell(&["open", "paid", "closed"]);
                json!({"op": "renameEnumValue", "fieldId": self.of("field_status"), "from": from, "to": to})
            }
            3 => json!({"op": "changeField", "fieldId": self.of("field_note"), "required": true,
                "populate": expr(&format!("concat('for ', {customer})"))}),
            4 if !self.added.is_empty() => {
                let id = self.added.swap_remove(self.random.usize(..self.added.len()));
                json!({"op": "removeField", "fieldId": id, "cascade": true})
            }
            _ => {
                let id = self.fresh();
                self.added.push(id.clone());
                json!({"op": "addField", "entityId": self.of("entity_order"),
                    "populate": expr(&format!("lowercase({customer})")),
                    "field": {"id": id, "valueType": {"$type": "string"}, "required": self.random.bool()}})
            }
        }
    }

    /// A new authority that has run the actions which `seed` picks.
    fn history(&self, client: &mut Client, seed: u64) -> Value {
        let (id, mut random) = (
            client.call("authority/start", json!({}))["authorityId"].take(),
            fastrand::Rng::with_seed(seed),
        );
        for order in 1..6 {
            let note = random.bool().then_some("open");
            let added = json!({"param_id": format!("o{order}"), "param_customer": format!("Customer {order}"), "param_note": note});
            let status = self.of(["open", "paid", "closed"][random.usize(..3)]);
            let moved = json!({"param_order": format!("o{}", random.usize(..=order)), self.of("param_status"): status});
            for (action, arguments) in [("action_add", added), ("action_set_status", moved)] {
                let call =
                    json!({"authorityId": id, "actionId": self.of(action), "arguments": arguments});
                let answer = client.call("authority/invoke", call);
                assert_eq!(answer["ok"], true, "seed {seed}: {answer}");
            }
        }
        id
    }

    fn data(&self, client: &mut Client, authority: &Value) -> [Value; 4] {
        STATES.map(|id| {
            client.call(
                "authority/getState",
                json!({"authorityId": authority, "stateId": self.of(id)}),
            )
        })
    }
}

#[test]
fn a_migrated_store_equals_what_the_same_actions_give_on_the_new_graph() {
    let seeds = std::env::var("AXIOM_SEEDS").map_or(12, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let folder = shop();
        let mut client = folder.serve();
        let mut names = Names {
            random: fastrand::Rng::with_seed(seed),
            now: HashMap::new(),
            added: Vec::new(),
            count: 0,
        };
        let (migrated, mut approvals) = (names.history(&mut client, seed), Vec::new());
        for _ in 0..names.random.usize(1..4) {
            let operations: Vec<_> =
                (0..names.random.usize(1..5)).map(|_| names.refactoring()).collect();
            let answer = client.call(
                "transaction/run",
                json!({"operations": operations, "migrate": true, "report": "delta"}),
            );
            assert_eq!(answer["committed"], true, "seed {seed}: {answer}");
            approvals.extend(
                answer["migration"]["needsApproval"].as_array().into_iter().flatten().cloned(),
            );
        }
        folder.run(&["test"]).exits(0);

        let answer = client
            .call("authority/migrate", json!({"authorityId": migrated, "approvals": approvals}));
        assert_eq!(answer["ok"], true, "seed {seed}: {answer}");
        client.call("authority/restart", json!({"authorityId": migrated}));
        let fresh = names.history(&mut client, seed);
        assert_eq!(
            names.data(&mut client, &migrated),
            names.data(&mut client, &fresh),
            "seed {seed}"
        );
    }
}

//! Digests of the text of a Server IR, from which the seal of a store is made.

use axiom_schema::json;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::Value;

#[derive(Clone, Default)]
pub(crate) struct Digests {
    pub text: u64,
    /// The digest of all the parts that stored data is judged by.
    pub whole: u128,
    /// For each constraint, the digest of what it demands.
    pub constraints: Vec<u64>,
}

impl Digests {
    pub(crate) fn of(ir_text: &str) -> Self {
        const PARTS: [&str; 6] = [
            "entities",
            "states",
            "constraints",
            "expressionDefs",
            "integrationOperations",
            "storages",
        ];
        let (mut whole, mut constraints) = (Xxh3::new(), Vec::new());
        for (key, part) in json::members(ir_text).unwrap_or_default() {
            if PARTS.contains(&key.as_ref()) {
                whole.update(part.as_bytes());
            }
            if key == "constraints" {
                for rule in json::parse::<Vec<Value>>(part).unwrap_or_default() {
                    let demand = ["entityId", "expression", "severity"]
                        .map(|key| rule.field(key).canonical());
                    constraints.push(xxh3_64(demand.concat().as_bytes()));
                }
            }
        }
        Self { text: xxh3_64(ir_text.as_bytes()), whole: whole.digest128(), constraints }
    }
}

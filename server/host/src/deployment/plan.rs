//! All that a deployment is reviewed against.

use aws_lc_rs::digest::{SHA256, digest};
use axiom_runtime::Value;
use axiom_schema::json::{self, SyntaxError};
use indexmap::IndexMap;
use serde::Serialize;

/// The Server IR and its policies, with their hash. It is private: it holds the server's rules and
/// hidden state.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    plan_hash: String,
    #[serde(flatten)]
    content: Value,
}

impl Plan {
    /// `policies` is the text of a policies file.
    pub fn new(server_ir: &str, policies: &str) -> Result<Self, SyntaxError> {
        // A kind of policy that is not declared must stay out, even as an empty list, or every hash
        // would change.
        let mut kinds: IndexMap<String, Value> = json::parse(policies)?;
        kinds.retain(|key, it| {
            key != "$schema" && !it.is_null() && it.as_list().is_none_or(|list| !list.is_empty())
        });
        let policies =
            Value::Record(kinds.iter().map(|(key, value)| (key.as_str(), value.clone())).collect());
        let members = [
            ("format", "axiom.plan.v1".into()),
            ("serverIR", json::parse(server_ir)?),
            ("policies", policies),
        ];
        let content = Value::Record(members.into_iter().collect());
        let canonical = axiom_schema::with_stack(|| content.canonical());
        Ok(Self {
            plan_hash: format!("sha256:{}", hex::encode(digest(&SHA256, canonical.as_bytes()))),
            content,
        })
    }

    /// The SHA-256 of the canonical JSON of all the rest.
    pub(crate) fn hash(&self) -> &str {
        &self.plan_hash
    }
}

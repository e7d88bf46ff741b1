//! The declarations beside the graph.

use axiom_schema::Id;
use axiom_syntax::graph::{DeclarationId, Listed, PolicyKey};
use serde_json::{Map, Value, json};

use super::Inquiry;

impl Inquiry<'_> {
    pub(super) fn policies(&self, key: Option<PolicyKey>, mentioned: Option<Id>) -> Value {
        let found: Vec<_> = match mentioned {
            Some(id) => self.index.declarations_mentioning(id).collect(),
            None => self.index.graph().declarations().collect(),
        };
        found
            .into_iter()
            .filter(|(id, _)| key.is_none_or(|key| key == id.key))
            .map(|found| described(self.index.graph().frame().policies_file, found))
            .collect()
    }
}

fn described(file: axiom_schema::FileId, (id, listed): (DeclarationId, &Listed)) -> Value {
    let left_out = listed
        .declaration
        .policy
        .settings()
        .into_iter()
        .filter(|setting| setting.written.is_none());
    let defaults: Map<_, _> =
        left_out.map(|setting| (setting.key.to_owned(), setting.bound.default.into())).collect();
    json!({
        "key": id.key,
        "target": id.key.target_key().map(|_| id.target),
        "file": file,
        "pointer": listed.pointer(),
        "value": listed.declaration.to_value(),
        "defaults": defaults,
    })
}

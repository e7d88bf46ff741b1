//! What the table of methods says about itself.

use axiom_json_schema::{choices, description, is_required, properties};
use axiom_session::methods::open_rpc;
use serde_json::{Map, Value, json};

pub(super) struct Catalog {
    pub methods: Vec<Entry>,
    pub operations: Vec<Entry>,
    /// What the entries' schemas refer to, by name.
    pub definitions: Value,
}

/// A method or an operation.
pub(super) struct Entry {
    pub name: String,
    pub about: String,
    /// The schema of a closed object.
    pub params: Value,
    /// An operation has none.
    pub result: Option<Value>,
}

impl Catalog {
    pub(super) fn new() -> Self {
        let mut document = open_rpc();
        let definitions = document["components"]["schemas"].take();
        let methods = list(&document["methods"]).map(Entry::of_method);
        let operations =
            choices(&definitions["Operation"]).unwrap_or_default().iter().map(|operation| Entry {
                name: text(&operation["properties"]["op"]["const"]),
                about: description(operation),
                params: operation.clone(),
                result: None,
            });
        Self { methods: methods.collect(), operations: operations.collect(), definitions }
    }

    pub(super) fn method(&self, name: &str) -> Option<&Entry> {
        self.methods.iter().find(|method| method.name == name)
    }

    /// Also takes `getNode` for `query/getNode`.
    pub(super) fn method_called(&self, name: &str) -> Option<&Entry> {
        self.method(name).or_else(|| self.methods.iter().find(|method| method.last_word() == name))
    }
}

impl Entry {
    /// `method` is as the OpenRPC document describes it, with its parameters in a list.
    fn of_method(method: &Value) -> Self {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for param in list(&method["params"]) {
            properties.insert(text(&param["name"]), param["schema"].clone());
            if param["required"] == true {
                required.push(&param["name"]);
            }
        }
        Self {
            name: text(&method["name"]),
            about: text(&method["summary"]),
            params: json!({
                "type": "object",
                "properties": properties,
                "required": required,
                "additionalProperties": false,
            }),
            result: Some(method["result"]["schema"].clone()),
        }
    }

    pub(super) fn last_word(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn takes(&self, parameter: &str) -> bool {
        self.params["properties"].get(parameter).is_some()
    }

    /// `getNode(id,pointer?)`, without the parameters that all of its family take.
    pub(super) fn signature(&self) -> String {
        let (name, common): (_, &[&str]) = match self.name.split_once('/') {
            Some(("query", name)) => (name, &["transactionId", "detail"]),
            Some(("authority", name)) => (name, &["authorityId"]),
            _ => (self.name.as_str(), &["op"]),
        };
        let own = properties(&self.params)
            .map(|(key, _)| key)
            .filter(|key| !common.contains(&key.as_str()));
        let mark = |key: &str| if is_required(&self.params, key) { "" } else { "?" };
        format!(
            "{name}({})",
            own.map(|key| format!("{key}{}", mark(key))).collect::<Vec<_>>().join(",")
        )
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

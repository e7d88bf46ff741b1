//! Where scenarios, deployments and scripts have ids and data. An id may be any word, such as
//! `value`, so a text counts as one only by the place where it stands.
//!
//! These files are walked as JSON, since a scenario may hold the answer of any method, and a script
//! any part of a node.

use axiom_agent_api::Carrier;
use axiom_schema::Id;
use serde_json::{Map, Value};

pub(super) enum Place<'a> {
    /// An id, or a list of them.
    Ids(&'a mut Value),
    /// Its keys are ids. `owner` is the node whose parameters they are, if they are.
    Keyed { members: &'a mut Map<String, Value>, owner: Option<Id> },
    /// A value of the application. One that is not whole may leave out fields.
    Data { value: &'a mut Value, holder: Option<Carrier>, is_whole: bool },
    /// An expression, a location or a type.
    Compact(&'a mut String),
    /// A JSON pointer into a node.
    Pointer(&'a mut String),
}

pub(super) type Visit<'a> = &'a mut dyn FnMut(Place);

/// The keys that say which node the values beside them belong to.
const SUBJECTS: [&str; 7] =
    ["actionId", "stateId", "eventId", "queryId", "workflowId", "subscriptionId", "storageId"];

/// The node that a step, a request or an answer is about.
pub(super) fn subject_of(object: &Value) -> Option<Id> {
    let own =
        |object: &Value| SUBJECTS.iter().find_map(|key| object.get(key)?.as_str().map(Id::new));
    own(object).or_else(|| own(object.get("params")?))
}

fn is_id_key(key: &str) -> bool {
    (key.ends_with("Id") || key.ends_with("Ids")) && !matches!(key, "requestId" | "clientId")
}

fn holder(owner: Option<Id>, id: &str) -> Option<Carrier> {
    Some(Carrier { owner, id: Id::new(id) })
}

/// A part of a scenario or a deployment that is no data itself.
#[derive(Clone, Copy)]
pub(super) struct Envelope {
    subject: Option<Id>,
    is_whole: bool,
    is_scenario: bool,
}

impl Envelope {
    pub(super) fn root(is_scenario: bool) -> Self {
        Self { subject: None, is_whole: true, is_scenario }
    }

    pub(super) fn walk(mut self, value: &mut Value, visit: Visit) {
        self.subject = subject_of(value).or(self.subject);
        let method = value.get("method").and_then(Value::as_str).map(str::to_owned);
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item, visit)),
            Value::Object(members) => {
                for (key, member) in members {
                    let Some(method) = method.as_ref().filter(|_| key == "expect") else {
                        self.member(key, member, visit);
                        continue;
                    };
                    // A call compares only the keys that its `expect` gives.
                    let key = if method.ends_with("getState") { "value" } else { "" };
                    Self { is_whole: false, ..self }.member(key, member, visit);
                }
            }
            _ => {}
        }
    }

    fn member(self, key: &str, value: &mut Value, visit: Visit) {
        let Self { subject, is_whole, is_scenario } = self;
        let own = subject.map(|id| Carrier { owner: None, id });
        match (key, value) {
            ("serverIR" | "policies" | "send" | "persistence", _) => {}
            (
                "dataset" | "expectedState" | "changes" | "states" | "values",
                Value::Object(members),
            ) => {
                for (id, value) in &mut *members {
                    visit(Place::Data { value, holder: holder(None, id), is_whole });
                }
                visit(Place::Keyed { members, owner: None });
            }
            ("arguments" | "output" | "failure", Value::Object(members)) => {
                for (id, value) in &mut *members {
                    match id.as_str() {
                        "action" | "event" | "stepId" if key == "failure" => {
                            visit(Place::Ids(value))
                        }
                        _ => visit(Place::Data { value, holder: holder(subject, id), is_whole }),
                    }
                }
                if key == "arguments" {
                    visit(Place::Keyed { members, owner: subject });
                }
            }
            (
                "externalAdapters"
                | "externalSubscriptions"
                | "blobStores"
                | "storages"
                | "integrations"
                | "sources"
                | "subscriptions"
                | "topics"
                | "feeds"
                | "claims",
                Value::Object(members),
            ) => {
                for (id, value) in &mut *members {
                    Self { subject: Some(Id::new(id)), ..self }.walk(value, visit);
                }
                visit(Place::Keyed { members, owner: None });
            }
            ("grants" | "grantsNeeded", Value::Object(members)) => {
                members.values_mut().for_each(|granted| visit(Place::Ids(granted)));
                visit(Place::Keyed { members, owner: None });
            }
            ("principals", Value::Object(members)) => {
                for value in members.values_mut() {
                    visit(Place::Data { value, holder: None, is_whole });
                }
            }
            ("principal", value) => visit(Place::Data { value, holder: None, is_whole }),
            ("aggregate", value) => {
                value.get_mut("rows").into_iter().for_each(|rows| self.walk(rows, visit));
            }
            ("key", value) if !is_scenario => self.walk(value, visit),
            (
                "value" | "payload" | "payloads" | "items" | "rows" | "key" | "before" | "after"
                | "previous",
                value,
            ) => visit(Place::Data { value, holder: own, is_whole }),
            ("changedStates" | "failedStates" | "failed" | "field", value) => {
                visit(Place::Ids(value))
            }
            ("action" | "event" | "to", value) if is_scenario => visit(Place::Ids(value)),
            (_, value) if is_id_key(key) && !value.is_object() => visit(Place::Ids(value)),
            (_, value) => self.walk(value, visit),
        }
    }
}

/// The keys of operations and nodes that hold ids, though they do not end in `Id`.
const NAMING_KEYS: [&str; 29] = [
    "id",
    "from",
    "to",
    "within",
    "before",
    "target",
    "children",
    "whenTrue",
    "whenFalse",
    "source",
    "as",
    "bindAs",
    "field",
    "idField",
    "deduplicateBy",
    "authorizationPolicy",
    "startPolicy",
    "instanceAccessPolicy",
    "entry",
    "action",
    "event",
    "next",
    "then",
    "else",
    "onError",
    "onTimeout",
    "producedBy",
    "addsFields",
    "removesFields",
];

/// `key` is the one under which `value` stands, or would stand in its node.
pub(super) fn walk_script(key: &str, value: &mut Value, owner: Option<Id>, visit: Visit) {
    match (key, value) {
        ("metadata", _) => {}
        ("$expr" | "$loc" | "$type", Value::String(text)) => visit(Place::Compact(text)),
        ("pointer", Value::String(text)) => visit(Place::Pointer(text)),
        ("initialValue" | "seedValue" | "defaultValue" | "literal", value) => {
            let holder = owner.filter(|_| key != "literal").map(|id| Carrier { owner: None, id });
            visit(Place::Data { value, holder, is_whole: true });
        }
        ("arguments" | "bind" | "parameters", Value::Object(members)) => {
            members.values_mut().for_each(|value| walk_script("", value, None, visit));
            visit(Place::Keyed { members, owner: None });
        }
        (_, value @ Value::String(_)) if is_id_key(key) || NAMING_KEYS.contains(&key) => {
            visit(Place::Ids(value));
        }
        (_, Value::Array(items)) => {
            items.iter_mut().for_each(|item| walk_script(key, item, owner, visit));
        }
        (_, Value::Object(members)) => {
            let text = |key: &str| members.get(key).and_then(Value::as_str).map(str::to_owned);
            let (kind, op) = (text("kind").unwrap_or_default(), text("op").unwrap_or_default());
            let field = members.get("field").and_then(|field| field.get("id")?.as_str());
            let owner = field.map(Id::new).or(text("id").as_deref().map(Id::new));
            let patched = text("pointer").or(text("key")).unwrap_or_default();
            let mut steps =
                patched.split('/').filter(|it| *it != "-" && it.parse::<u64>().is_err());
            let patched = match steps.clone().any(|step| step == "initialValue") {
                true => "initialValue",
                false => steps.next_back().unwrap_or_default(),
            };
            // A migration tells of its own time.
            for (key, member) in members.iter_mut().filter(|_| kind != "migration") {
                let key = match key.as_str() {
                    "value" if kind == "literal" => "literal",
                    "value" | "expect" if op == "patchNode" || op == "setGraphProperty" => patched,
                    "from" | "to" if op == "renameEnumValue" => "",
                    key => key,
                };
                walk_script(key, member, owner, visit);
            }
        }
        _ => {}
    }
}

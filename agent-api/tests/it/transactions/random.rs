//! Random edits of a real application. Most of them break it.

use fastrand::Rng;

use super::*;

const APPLICATION: &str = include_str!("../../../../fixtures/cold-chain.axiom.json");

pub struct Editor {
    pub rng: Rng,
    /// The application's nodes as they were at first.
    nodes: Vec<Value>,
    field_ids: Vec<Value>,
}

/// The pointer to everything inside `value` that satisfies `wanted`.
fn places(value: &Value, at: &str, wanted: &impl Fn(&Value) -> bool) -> Vec<String> {
    let inside: Vec<_> = match value {
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key.clone(), member)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        _ => Vec::new(),
    };
    let found = inside.into_iter().filter(|(key, _)| !at.is_empty() || key != "id").flat_map(
        |(key, inner)| {
            let pointer = format!("{at}{}", axiom_schema::json::pointer_step(&key));
            places(inner, &pointer, wanted).into_iter().chain(wanted(inner).then_some(pointer))
        },
    );
    found.collect()
}

impl Editor {
    pub fn new(seed: u64) -> Self {
        let document: Value = serde_json::from_str(APPLICATION).unwrap();
        let nodes: Vec<_> = document["nodes"].as_object().unwrap().values().cloned().collect();
        let fields = nodes.iter().filter_map(|node| node["fields"].as_array()).flatten();
        Self {
            rng: Rng::with_seed(seed),
            field_ids: fields.map(|field| field["id"].clone()).collect(),
            nodes,
        }
    }

    /// The application, saved in one of the ways that people do.
    pub fn file(&mut self) -> String {
        match self.rng.u8(..3) {
            0 => APPLICATION.to_owned(),
            1 => format!("\u{feff}{}", APPLICATION.replace("  ", "\t").replace('\n', "\r\n")),
            _ => APPLICATION.lines().map(str::trim).collect(),
        }
    }

    fn node(&mut self, kinds: &[&str]) -> Value {
        let nodes: Vec<_> = self
            .nodes
            .iter()
            .filter(|node| kinds.is_empty() || kinds.iter().any(|kind| node["kind"] == *kind))
            .collect();
        self.rng.choice(nodes).unwrap().clone()
    }

    pub fn id(&mut self, kinds: &[&str]) -> Value {
        self.node(kinds)["id"].take()
    }

    pub fn field_id(&mut self) -> Value {
        self.rng.choice(&self.field_ids).unwrap().clone()
    }

    fn word(&mut self, words: &[&'static str]) -> &'static str {
        self.rng.choice(words).unwrap()
    }

    /// Replaces one part of a node with a part of another. Returns the operation.
    fn graft(&mut self, mut node: Value, wanted: impl Fn(&Value) -> bool) -> Value {
        let donor = if self.rng.bool() {
            self.node(&[])
        } else {
            self.node(&[node["kind"].as_str().unwrap()])
        };
        let (to, from) = (
            self.rng.choice(places(&node, "", &wanted)),
            self.rng.choice(places(&donor, "", &wanted)),
        );
        if let Some((to, from)) = to.zip(from) {
            *node.pointer_mut(&to).unwrap() = donor.pointer(&from).unwrap().clone();
        }
        json!({"op": "updateNode", "node": node})
    }

    /// Makes one mention name another node of the same kind, which is how cycles and leaks come
    /// about.
    fn retarget(&mut self, mut node: Value) -> Value {
        let kind_of = |id: &Value| {
            self.nodes.iter().find(|node| node["id"] == *id).map(|node| node["kind"].clone())
        };
        if let Some(pointer) = self.rng.choice(places(&node, "", &|value| kind_of(value).is_some()))
        {
            let mention = node.pointer_mut(&pointer).unwrap();
            let kind = kind_of(mention).unwrap();
            *mention = self.id(&[kind.as_str().unwrap()]);
        }
        json!({"op": "updateNode", "node": node})
    }

    fn set(&mut self, kinds: &[&str], key: &str, value: Value) -> Value {
        let mut node = self.node(kinds);
        node[key] = value;
        json!({"op": "updateNode", "node": node})
    }

    /// Operations that belong together. They may well be refused.
    pub fn edit(&mut self) -> Value {
        const PARENTS: &[&str] = &["view", "container", "form", "dialog"];
        const UI: &[&str] = &["view", "container", "form", "text", "button", "input", "repeat"];
        let mut node = self.node(&[]);
        let remove = json!({"op": "removeNode", "id": node["id"]});
        json!([match self.rng.u8(..38) {
            0 | 1 => remove,
            2 => return json!([remove, {"op": "addNode", "node": node}]),
            3 => {
                node["id"] = format!("copy_{}", self.rng.u8(..)).into();
                json!({"op": "addNode", "node": node})
            }
            4 => {
                node["id"] = self.id(&[]);
                json!({"op": "updateNode", "node": node})
            }
            5..=8 => self.retarget(node),
            9 | 10 =>
                self.graft(node, |value| value.as_str().is_some_and(|text| text.contains('_'))),
            11 => self.graft(node, |value| value.get("kind").is_some()),
            12 => self.graft(node, |_| true),
            13 => {
                let call = json!([{"kind": "invoke", "actionId": self.id(&["action"])}]);
                self.set(&["action"], "operations", call)
            }
            14 => {
                let source = json!({"kind": "ref", "targetId": self.id(&["state"])});
                self.set(&["state"], "derivation", source)
            }
            15 => match self.rng.bool() {
                true => self.set(&["state"], "serverOnly", true.into()),
                false => self.set(&["state"], "authority", "client".into()),
            },
            16 => {
                let pair = [self.node(&["expression"]), self.node(&["expression"])];
                let calls = [0, 1].map(|index| {
                    let mut node = pair[index].clone();
                    node["expression"] =
                        json!({"kind": "expression-ref", "expressionId": pair[1 - index]["id"]});
                    json!({"op": "updateNode", "node": node})
                });
                return json!(calls);
            }
            17 =>
                json!({"op": "appendChild", "parentId": self.id(PARENTS), "childId": self.id(UI), "position": self.rng.i8(-3..3)}),
            18 => {
                let mut parent = self.node(PARENTS);
                let child = parent["children"].as_array_mut().unwrap().remove(0);
                return json!([{"op": "updateNode", "node": parent}, {"op": "appendChild", "parentId": self.id(PARENTS), "childId": child}]);
            }
            19 => json!({"op": "removeField", "fieldId": self.field_id()}),
            20 => {
                let (entity, id) = (
                    self.id(&["entity"]),
                    if self.rng.bool() { self.field_id() } else { "extra".into() },
                );
                let field = json!({"id": id, "valueType": {"kind": "primitive", "primitive": "number"}, "required": self.rng.bool()});
                return json!([
                    {"op": "addField", "entityId": entity, "field": field},
                    {"op": "addFieldToConstructors", "entityId": entity, "fieldId": id, "value": {"kind": "literal", "value": 1}},
                ]);
            }
            21 => {
                let edge = json!({"op": "addEdge", "from": self.id(&[]), "to": node["id"], "kind": self.word(&["reads", "writes", "contains"])});
                return if self.rng.bool() { json!([edge, edge]) } else { json!([edge, remove]) };
            }
            22 =>
                json!({"op": "setUxRole", "nodeId": self.id(UI), "uxRole": self.word(&["primary-action", "form-section", "toolbar", "x"])}),
            23 =>
                json!({"op": "setDensity", "nodeId": self.id(PARENTS), "density": self.word(&["compact", "spacious"])}),
            24 if self.rng.bool() => json!({"op": "setTheme"}),
            24 =>
                json!({"op": "mergeTheme", "patch": {"defaults": {"density": self.word(&["compact", "spacious", "x"])}}}),
            25 => {
                let entity = self.rng.bool().then(|| self.id(&["entity", "event"]));
                json!({"op": "setGraphProperty", "key": "principalEntityId", "value": entity})
            }
            26 =>
                json!({"op": "setGraphProperty", "key": self.word(&["name", "metadata"]), "value": self.rng.bool().then_some("x")}),
            27 | 28 => json!({"op": "removeNode", "id": node["id"], "cascade": true}),
            29 | 30 =>
                json!({"op": "moveNode", "id": node["id"], "before": self.rng.bool().then(|| self.id(&[]))}),
            31 | 32 => {
                let pointer = self.rng.choice(places(&node, "", &|_| true)).unwrap();
                let mut patch = json!({"op": "patchNode", "id": node["id"], "pointer": pointer, "expect": node.pointer(&pointer)});
                if self.rng.bool() {
                    patch["value"] = self.id(&[]);
                }
                patch
            }
            33 | 34 => {
                let declared = json!({"id": format!("extra_{}", self.rng.u8(..)), "valueType": {"$type": "number"}, "required": true});
                let value = self.rng.bool().then(|| json!({"$expr": "1"}));
                match self.rng.bool() {
                    true => {
                        json!({"op": "addField", "entityId": self.id(&["entity"]), "field": declared, "seedValue": 1, "constructorValue": value})
                    }
                    false => {
                        json!({"op": "addParameter", "actionId": self.id(&["action", "expression"]), "parameter": declared, "argument": value})
                    }
                }
            }
            35 => {
                let from = if self.rng.bool() { self.field_id() } else { node["id"].take() };
                json!({"op": "renameId", "from": from, "to": format!("renamed_{}", self.rng.u8(..))})
            }
            _ => json!({"op": "updateNode", "node": node}),
        }])
    }

    /// Sets or removes a declaration that may or may not fit the graph.
    pub fn policy_edit(&mut self) -> Value {
        let (operation, action) = (self.node(&["integration-operation"]), self.node(&["action"]));
        let (id, path, field) = (&operation["id"], self.word(&["/a", "/b", "/c"]), self.field_id());
        let (key, value) = match self.rng.u8(..7) {
            0 => (
                "outbound",
                json!({"operationId": id, "method": self.word(&["get", "post"]), "path": path,
                "safety": self.word(&["safe", "unsafe"]), "attempts": self.rng.u8(..3)}),
            ),
            1 => (
                "serverCache",
                json!({"operationId": id, "isolation": self.word(&["public", "tenant"]),
                "tenantFieldId": self.rng.bool().then_some(field), "invalidateOn": [action["id"]]}),
            ),
            2 => ("batchPolicy", json!({"operationId": id, "batchPath": path})),
            3 => (
                "insertBatch",
                json!({"operationId": id, "table": "t", "inputField": operation["parameters"][0]["id"],
                "values": {"c": {"kind": self.word(&["item", "principal"]), "field": field}}}),
            ),
            4 => (
                "multipart",
                json!({"path": path, "actionId": action["id"], "storageId": self.id(&["storage"]),
                "fileField": "f", "fileParameterId": action["parameters"][0]["id"], "mediaTypes": ["image/png"]}),
            ),
            5 => (
                "streamPolicy",
                json!({"path": path, "transport": "sse", "eventId": self.id(&["event"]), "idField": field,
                "authorization": action["authorization"]}),
            ),
            _ => (
                "streamPolicy",
                json!({"path": path, "transport": "websocket", "stateIds": [self.id(&["state"])],
                "actionIds": [action["id"]], "authorization": {"kind": "ref", "targetId": self.id(&["state"])}}),
            ),
        };
        match self.rng.u8(..4) {
            0 => {
                json!([{"op": "removePolicy", "key": key, "target": value.get("operationId").unwrap_or(&value["path"])}])
            }
            _ => json!([{"op": "setPolicy", "key": key, "value": value}]),
        }
    }

    /// The policies as an editor might save them: with a list reversed, a declaration doubled, cut
    /// short, or deleted.
    pub fn retyped(&mut self, policies: Option<&str>) -> Option<String> {
        let mut file: Value = serde_json::from_str(policies?).ok()?;
        for list in file.as_object_mut()?.values_mut().filter_map(Value::as_array_mut) {
            list.reverse();
            list.extend(list.first().filter(|_| self.rng.u8(..4) == 0).cloned());
        }
        match self.rng.u8(..12) {
            0 => None,
            1 => Some("{".to_owned()),
            _ => Some(file.to_string()),
        }
    }

    /// Stages a few edits, less those that are refused.
    pub fn stage(&mut self, workspace: &mut Workspace, id: &TransactionId) {
        for _ in 0..self.rng.u8(1..4) {
            if let Err(error) = workspace.apply(id, operations(self.edit())) {
                assert_eq!(error.code(), "OPERATION_REFUSED");
            }
        }
    }

    /// The document with one node moved, as an editor would save it.
    pub fn reordered(&mut self, mut document: Value) -> String {
        let nodes = document["nodes"].as_object_mut().unwrap();
        let id = self.rng.choice(nodes.keys()).unwrap().clone();
        let node = nodes.shift_remove(&id).unwrap();
        nodes.shift_insert(self.rng.usize(..=nodes.len()), id, node);
        format!("{document:#}")
    }
}

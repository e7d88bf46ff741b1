//! Tables, queries and policies, on an application with tenants.

mod agreement;
mod cost;
mod live;
mod oracle;
mod policies;
mod queries;
mod random;
mod writes;

use axiom_schema::Diagnostic;

use super::support::*;
use crate::{BoundQuery, Caller, Page, QueryAnswer, Value};

fn entity(id: &str) -> Json {
    json!({"kind": "entity", "entityId": id})
}

fn eq(left: &str, right: &str) -> Json {
    op(get(left), "eq", get(right))
}

fn record(entity: &str, identity: Json) -> Json {
    json!({"kind": "provider-record", "sourceEntityId": entity, "identityFieldId": "id", "identityValue": identity})
}

/// The tables `orders` and `notes`, whose rows belong to an `org`, with actions that write them.
/// The relationships are `notes_of` an order, `order_of` a note, and an order's `parent`.
fn shop() -> Ir {
    let [text, number, flag] = ["string", "number", "boolean"].map(primitive);
    let fields = |fields: &[(&str, &Json)]| -> Json {
        fields.iter().map(|(id, of)| json!({"id": id, "valueType": of})).collect()
    };
    let order = [
        ("id", &text),
        ("org", &text),
        ("owner", &text),
        ("status", &text),
        ("total", &number),
        ("done", &flag),
        ("parent", &text),
        ("code", &text),
    ];
    let note = [("id", &text), ("org", &text), ("order", &text), ("text", &text)];
    let user = [("id", &text), ("org", &text), ("role", &text), ("orgs", &list_of(text.clone()))];
    let table = |id, of| json!({"id": id, "valueType": list_of(entity(of)), "table": true});
    let link = |id, from: [&str; 2], to: [&str; 2], cardinality| {
        let [from, to] =
            [from, to].map(|[entity, field]| json!({"entityId": entity, "fieldId": field}));
        json!({"id": id, "from": from, "to": to, "cardinality": cardinality})
    };
    let policy = |id, of| json!({"id": id, "entityId": of, "rowScopeId": "p", "predicate": eq("p.org", "axiom_principal.org")});
    let mut ir = Ir(json!({
        "contract": "axiom.server.x1",
        "principalEntityId": "user",
        "entities": [
            {"id": "order", "identityFieldId": "id", "fields": fields(&order)},
            {"id": "note", "identityFieldId": "id", "fields": fields(&note)},
            {"id": "user", "identityFieldId": "id", "fields": fields(&user)},
        ],
        "states": [table("orders", "order"), table("notes", "note")],
        "relationships": [
            link("notes_of", ["order", "id"], ["note", "order"], "to-many"),
            link("order_of", ["note", "order"], ["order", "id"], "to-one"),
            link("parent", ["order", "parent"], ["order", "id"], "to-one"),
        ],
        "readPolicies": [policy("own_orders", "order"), policy("own_notes", "note")],
        "actions": {}, "constraints": [], "queries": [], "authorizationPolicies": [],
        "observableStateIds": [],
    }));
    ir.0["entities"][0]["fields"][7]["unique"] = true.into();
    for (name, table) in [("order", "orders"), ("note", "notes")] {
        ir = ir
            .does(&format!("add_{name}"), [insert(whole(table), get("x"))])
            .does(&format!("put_{name}"), [set(by_id(whole(table), get("x.id")), get("x"))])
            .does(&format!("drop_{name}"), [remove(record(name, get("x.id")))]);
    }
    ir
}

impl Ir {
    /// A query of orders whose row is `r`, with the optional parameters `x` and `y`.
    fn query(mut self, id: &str, keys: Json) -> Self {
        let parameters = ["x", "y"].map(|id| json!({"id": id, "required": false}));
        let mut query =
            json!({"id": id, "source": "order", "rowScopeId": "r", "parameters": parameters});
        query.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        self.0["queries"].as_array_mut().unwrap().push(query);
        self
    }

    /// Replaces the predicate for orders, whose row is `p`.
    fn read_policy(mut self, predicate: Json) -> Self {
        self.0["readPolicies"][0]["predicate"] = predicate;
        self
    }
}

impl App {
    fn signed_in(mut self, principal: Json) -> Self {
        self.principal = (&principal).into();
        self
    }

    fn caller(&self) -> Caller {
        Caller { principal: self.principal.clone(), ..Caller::default() }
    }

    fn bound(&self, query: &str, arguments: &Json) -> Result<BoundQuery, Vec<Diagnostic>> {
        BoundQuery::new(self.state.program(), query, &arguments.into(), &self.caller())
    }

    fn page(&mut self, query: &str, arguments: &Json, page: Page) -> Result<QueryAnswer, String> {
        let query = self.bound(query, arguments).map_err(|why| why[0].code.to_string())?;
        let answer = query.read(self.state.tables(), page).and_then(|it| it.finish());
        answer.map_err(|why| why.code.into())
    }

    /// The first hundred items or the groups, or else the code of the refusal.
    fn ask(&mut self, query: &str, arguments: Json) -> Json {
        match self.page(query, &arguments, Page { size: 100, ..Page::default() }) {
            Ok(answer) => json_of(&answer),
            Err(code) => code.into(),
        }
    }

    /// The identities of the items, joined by spaces.
    fn ids(&mut self, query: &str, arguments: Json) -> String {
        let items = self.ask(query, arguments);
        let items = items.as_array().unwrap_or_else(|| panic!("{items}"));
        items.iter().map(|item| item["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }
}

fn json_of(answer: &QueryAnswer) -> Json {
    match answer {
        QueryAnswer::Rows { items, .. } => serde_json::to_value(items).unwrap(),
        QueryAnswer::Groups(groups) => serde_json::to_value(groups).unwrap(),
    }
}

fn items_of(answer: QueryAnswer) -> Vec<Value> {
    let QueryAnswer::Rows { items, .. } = answer else { panic!("{answer:?}") };
    items
}

fn ann() -> Json {
    json!({"id": "ann", "org": "a", "role": "staff"})
}

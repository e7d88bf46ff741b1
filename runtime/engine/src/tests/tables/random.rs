//! Random queries, read policies, rows and callers. Values are few, so that they often meet.

use fastrand::Rng;

use super::*;
use crate::{Call, CountedDraws, Step, step};

pub(super) const QUERIES: [&str; 4] = ["q0", "q1", "q2", "q3"];

pub(super) struct Random(pub Rng);

impl Random {
    pub(super) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    /// A value that this field of an order may have.
    fn value(&mut self, field: &str) -> Json {
        let id = json!(format!("o{}", self.0.u8(..30)));
        self.pick(&match field {
            "org" => vec![json!("a"), json!("a"), json!("b"), json!("c"), Json::Null],
            "owner" => vec![json!("ann"), json!("bob"), Json::Null],
            "status" => vec![json!("new"), json!("Open"), json!("open"), json!(""), Json::Null],
            "total" => vec![json!(0), json!(1), json!(2), json!(-3), json!(7), Json::Null],
            "done" => vec![json!(true), json!(false), Json::Null],
            "id" => vec![id],
            _ => vec![id, Json::Null],
        })
    }

    fn order(&mut self) -> Json {
        let fields = ["id", "org", "owner", "status", "total", "done", "parent", "code"];
        let mut order: Json = fields.iter().map(|field| (*field, self.value(field))).collect();
        if self.0.u8(..25) == 0 {
            order["total"] = json!(0.1 * f64::from(self.0.u8(..9)));
        }
        order
    }

    fn note(&mut self) -> Json {
        let id = format!("n{}", self.0.u8(..30));
        json!({"id": id, "org": self.value("org"), "order": self.value("parent"), "text": self.value("status")})
    }

    /// An action and its argument.
    pub(super) fn write(&mut self) -> (String, Json) {
        let verb = self.pick(&["add", "add", "put", "put", "drop"]);
        if self.0.u8(..3) == 0 {
            (format!("{verb}_note"), self.note())
        } else {
            (format!("{verb}_order"), self.order())
        }
    }

    pub(super) fn principal(&mut self) -> Json {
        let orgs = self.pick(&[json!(["a", "b"]), json!([]), json!(["c", "c"]), Json::Null]);
        let role = self.pick(&[json!("admin"), json!("staff"), json!("staff"), Json::Null]);
        let principal = json!({"id": self.pick(&["ann", "bob"]), "org": self.value("org"), "role": role, "orgs": orgs});
        if self.0.u8(..10) == 0 { Json::Null } else { principal }
    }

    /// `x` is a status and `y` a total.
    pub(super) fn arguments(&mut self) -> Json {
        json!({"x": self.value("status"), "y": self.value("total")})
    }

    fn condition(&mut self, row: &str, depth: u8) -> Json {
        let field =
            self.pick(&["org", "org", "owner", "status", "total", "total", "done", "code", "id"]);
        let own = get(&format!("{row}.{field}"));
        let fixed = match field {
            "org" => get("axiom_principal.org"),
            "owner" => get("axiom_principal.id"),
            "status" if row == "r" => get("x"),
            "total" if row == "r" => get("y"),
            _ => lit(self.value(field)),
        };
        let fixed = if self.0.u8(..4) == 0 { lit(self.value(field)) } else { fixed };
        let mut inner = || self.condition(row, depth.saturating_sub(1));
        let is_admin = op(get("axiom_principal.role"), "eq", lit("admin"));
        if depth > 0 {
            let (left, right) = (inner(), inner());
            return match self.0.u8(..9) {
                0..=2 => op(left, "and", right),
                3 | 4 => op(left, "or", right),
                5 => op(is_admin, "or", left),
                6 => {
                    json!({"kind": "conditional", "condition": is_admin, "whenTrue": left, "whenFalse": right})
                }
                7 => not(left),
                _ => left,
            };
        }
        let operator = self.pick(&["eq", "neq", "lt", "lte", "gt", "gte"]);
        match self.0.u8(..14) {
            0..=2 => op(own, "eq", fixed),
            3 | 4 => op(own, operator, fixed),
            5 => op(fixed, operator, own),
            6 => op(call("is-empty", [fixed.clone()]), "or", op(own, "eq", fixed)),
            7 => call("one-of", [own, fixed, lit(self.value(field))]),
            8 => call("contains", [get("axiom_principal.orgs"), get(&format!("{row}.org"))]),
            9 => call(self.pick(&["contains", "includes"]), [fixed, own]),
            10 => call(self.pick(&["is-empty", "non-empty", "required"]), [own]),
            11 => not(call(self.pick(&["non-empty", "required"]), [own])),
            12 => not(own),
            _ => own,
        }
    }

    fn key(&mut self) -> Json {
        self.pick(&[
            get("r.total"),
            get("r.total"),
            get("r.total"),
            get("r.status"),
            get("r.done"),
            get("r.id"),
            call("lowercase", [get("r.status")]),
            get("up.total"),
            op(get("r.total"), "multiply", get("y")),
            call("length", [get("down")]),
        ])
    }

    fn query(&mut self) -> Json {
        let mut query = json!({
            "relationships": [
                {"relationshipId": "parent", "bindAs": "up"},
                {"relationshipId": "notes_of", "bindAs": "down", "maxPageSize": 2},
            ],
            "pagination": {"strategy": self.pick(&["cursor", "cursor", "offset"]), "maxPageSize": self.pick(&[2, 4, 100])},
        });
        let depth = self.0.u8(..3);
        let filter = self.condition("r", depth);
        query["filter"] = match self.0.u8(..8) {
            0 | 1 => Json::Null,
            2 => op(filter, "or", get("up.done")),
            3 => op(op(get("r.total"), "gte", get("y")), "and", op(get("r.total"), "lt", lit(7))),
            _ => filter,
        };
        if self.0.u8(..3) == 0 {
            query["groupBy"] = (0..self.0.u8(..3)).map(|_| self.key()).collect();
            let mut aggregates = vec![json!({"function": "count", "as": "n"})];
            for name in ["a", "b"] {
                let function = self.pick(&["sum", "average", "min", "max"]);
                aggregates.push(json!({"function": function, "key": get("r.total"), "as": name}));
            }
            aggregates.truncate(self.0.usize(1..4));
            query["aggregate"] = aggregates.into();
            return query;
        }
        let sort_key = |random: &mut Self| {
            let nulls = random.pick(&[json!("first"), json!("last"), Json::Null]);
            json!({"key": random.key(), "direction": random.pick(&["asc", "desc"]), "nulls": nulls})
        };
        query["sort"] = (0..self.0.u8(..3)).map(|_| sort_key(self)).collect();
        if self.0.bool() {
            let fields = [
                ("id", "r.id"),
                ("up", "up.status"),
                ("down", "down"),
                ("who", "axiom_principal.id"),
            ];
            let fields = fields[..self.0.usize(1..5)].iter();
            let fields: Json =
                fields.map(|(id, value)| json!({"id": id, "value": get(value)})).collect();
            query["projection"] = json!({"entityId": "order", "fields": fields});
        }
        query
    }

    /// The shop with random queries. With `isolates`, no caller sees an order of another `org`.
    pub(super) fn shop(&mut self, isolates: bool) -> Ir {
        let (own, depth) = (eq("p.org", "axiom_principal.org"), self.0.u8(..3));
        let other = self.condition("p", depth);
        let mut ir = shop().read_policy(match self.0.u8(..4) {
            0 => own,
            1 if !isolates => lit(true),
            2 if !isolates => other,
            _ => op(own, "and", op(other, "or", eq("p.owner", "axiom_principal.id"))),
        });
        for id in QUERIES {
            ir = ir.query(id, self.query());
        }
        ir
    }

    /// Makes some writes as the system, which no read policy guards. Some of them fail.
    pub(super) fn change(&mut self, app: &mut App, writes: usize) {
        for _ in 0..writes {
            let (action, argument) = self.write();
            if let Step::Applied(applied) = as_system(app, &action, argument)
                && self.0.u8(..10) == 0
            {
                app.state.tables();
                app.state.undo(applied.undo);
            }
        }
    }
}

pub(super) fn as_system(app: &mut App, action: &str, x: Json) -> Step {
    let caller = Caller { is_system: true, ..Caller::default() };
    let arguments = Value::from(&json!({"x": x}));
    step(&mut app.state, Call::new(action, &arguments, &caller, &mut CountedDraws::at("")))
}

//! Seeded expressions, locations and types, full of what could be mistaken for syntax.

use axiom_schema::graph::{
    BinaryOperator, Direction, Expr, Function, Location, Primitive, Type, UnaryOperator,
};
use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::compact::Form;

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "a", "b", "state_orders", "", " ", "1st", "7", "a-b", "a.b", "is", "empty", "is-empty", "isEmpty", "count", "all",
    "filter", "literal", "true", "null", "not", "and", "or", "order", "nothing", "desc", "string", "enum", "group",
    "$expr", "kind", "größe", "注文", "🙂", "a`b", "\"", "'", "\\", "\\u0041", "\n", "\r\t\0", "\u{7f}\u{85}",
    "\u{2028}", "\u{202e}", "\u{feff}", "=>", "a/~b", "min", "list", "size", "add_time", "includes", "table", "date", "of",
];

pub(super) struct Random(pub Rng);

impl Random {
    pub(super) fn any(&mut self, form: Form, depth: u32) -> Value {
        match form {
            Form::Expression => self.expression(depth),
            Form::Location => self.location(depth),
            Form::Type => self.value_type(depth),
        }
    }

    fn pick(&mut self, words: &[&'static str]) -> &'static str {
        words[self.0.usize(..words.len())]
    }

    fn word(&mut self) -> &'static str {
        self.pick(WORDS)
    }

    fn some<T, All: FromIterator<T>>(&mut self, mut one: impl FnMut(&mut Self) -> T) -> All {
        (0..self.0.u8(..3)).map(|_| one(self)).collect()
    }

    fn constant(&mut self, depth: u32) -> Value {
        match self.0.u8(..if depth == 0 { 6 } else { 8 }) {
            0 => json!([null, true, false])[self.0.usize(..3)].clone(),
            1 => self.0.i8(..).into(),
            2 => json!([1_u64 << 63, i64::MIN, -0.0, 1.0, 1e21, 5e-324])[self.0.usize(..6)].clone(),
            3 => f64::from_bits(self.0.u64(..)).into(),
            4 => self.word().into(),
            5 => self.some::<_, String>(|random| random.0.char(..)).into(),
            6 => self.some(|random| random.constant(depth - 1)),
            _ => self.some(|random| (random.word(), random.constant(depth - 1))),
        }
    }

    fn expression(&mut self, depth: u32) -> Value {
        let kind = match depth {
            0 => self.pick(&["literal", "ref"]),
            // Precedence has the most cases.
            _ if self.0.bool() => self.pick(&["binary", "binary", "unary", "conditional", "field"]),
            _ => self.pick(Expr::KINDS),
        };
        let inner = |random: &mut Self| {
            let depth = random.0.u32(..depth);
            random.expression(depth)
        };
        let mut value = match kind {
            "literal" => json!({"kind": kind, "value": self.constant(2)}),
            "ref" => json!({"kind": kind, "targetId": self.word()}),
            "field" => json!({"kind": kind, "source": inner(self), "fieldId": self.word()}),
            "object" => {
                let entries: Value =
                    self.some(|random| json!({"fieldId": random.word(), "value": inner(random)}));
                json!({"kind": kind, "entityId": self.word(), "entries": entries})
            }
            "binary" => {
                let operator = self.pick(BinaryOperator::WORDS);
                json!({"kind": kind, "operator": operator, "left": inner(self), "right": inner(self)})
            }
            "unary" => {
                json!({"kind": kind, "operator": self.pick(UnaryOperator::WORDS), "operand": inner(self)})
            }
            "call" => {
                json!({"kind": kind, "function": self.pick(Function::WORDS), "arguments": self.some::<_, Value>(inner)})
            }
            "flatten" => json!({"kind": kind, "source": inner(self)}),
            "conditional" => {
                json!({"kind": kind, "condition": inner(self), "whenTrue": inner(self), "whenFalse": inner(self)})
            }
            "expression-ref" => {
                let arguments: Map<_, _> =
                    self.some(|random| (random.word().to_owned(), inner(random)));
                json!({"kind": kind, "expressionId": self.word(), "arguments": arguments})
            }
            "map" => {
                json!({"kind": kind, "source": inner(self), "scopeId": self.word(), "projection": inner(self)})
            }
            "sort" | "group" => {
                json!({"kind": kind, "source": inner(self), "scopeId": self.word(), "by": inner(self)})
            }
            _ => {
                json!({"kind": kind, "source": inner(self), "scopeId": self.word(), "predicate": inner(self)})
            }
        };
        let members = value.as_object_mut().unwrap();
        match kind {
            _ if self.0.bool() => None,
            "object" => members.shift_remove("entityId"),
            "expression-ref" => members.shift_remove("arguments"),
            "sort" => members.insert("direction".into(), self.pick(Direction::WORDS).into()),
            _ => None,
        };
        value
    }

    fn location(&mut self, depth: u32) -> Value {
        match if depth == 0 { "state" } else { self.pick(Location::KINDS) } {
            kind @ "state" => json!({"kind": kind, "stateId": self.word()}),
            kind @ "field" => {
                json!({"kind": kind, "target": self.location(depth - 1), "fieldId": self.word()})
            }
            kind @ "provider-record" => {
                json!({"kind": kind, "sourceEntityId": self.word(), "identityFieldId": self.word(),
                    "identityValue": self.expression(2)})
            }
            kind => {
                let selector = match self.0.bool() {
                    true => {
                        json!({"kind": "identity", "fieldId": self.word(), "value": self.expression(2)})
                    }
                    false => json!({"kind": "index", "index": self.expression(2)}),
                };
                json!({"kind": kind, "collection": self.location(depth - 1), "selector": selector})
            }
        }
    }

    fn value_type(&mut self, depth: u32) -> Value {
        let inner = |random: &mut Self| random.value_type(depth - 1);
        match self.pick(if depth == 0 { &["primitive", "entity"] } else { Type::KINDS }) {
            kind @ "primitive" => json!({"kind": kind, "primitive": self.pick(Primitive::WORDS)}),
            kind @ "entity" => json!({"kind": kind, "entityId": self.word()}),
            kind @ "collection" => json!({"kind": kind, "itemType": inner(self)}),
            kind @ "optional" => json!({"kind": kind, "valueType": inner(self)}),
            kind @ "enum" => json!({"kind": kind, "values": self.some::<_, Value>(Self::word)}),
            kind => json!({"kind": kind, "keyType": inner(self), "itemType": inner(self)}),
        }
    }
}

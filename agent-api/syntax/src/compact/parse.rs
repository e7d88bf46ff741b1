//! From text to JSON, in one pass: locations, types and constants here, and expressions in a file
//! of their own.

mod expression;

use axiom_schema::graph::Primitive;
use axiom_schema::json::MAX_DEPTH;
use axiom_schema::with_stack;
use indexmap::IndexMap;
use serde_json::Value;

use super::Form;
use super::scan::{ParseError, Read, Scanner, shown};
use super::tree::Tree;

/// Printed text nests at most twice for each level of JSON, for an operand and its parentheses. So
/// with this limit, whatever was printed can be parsed again.
const MAX_RECURSION: usize = 2 * MAX_DEPTH;

/// `enclosing` is how many arrays and objects the result will stand in.
pub(super) fn parse(form: Form, text: &str, enclosing: usize) -> Read<Value> {
    let mut parser = Parser {
        text: Scanner::new(text),
        room: MAX_DEPTH.saturating_sub(enclosing),
        recursion: 0,
    };
    with_stack(|| {
        let (tree, may_follow) = match form {
            Form::Expression => (parser.expression()?, "an operator"),
            Form::Location => (parser.location()?, "`.`, `[`"),
            Form::Type => (parser.value_type()?, "`[]`, `?`"),
        };
        match parser.text.rest() {
            "" => Ok(tree.value),
            _ => Err(parser.text.expected(&format!("{may_follow} or the end of the text"))),
        }
    })
}

fn repeated_key(start: Scanner, key: &str) -> ParseError {
    start.error(format!("expected each key once, found {} again", shown(key)))
}

struct Parser<'a> {
    text: Scanner<'a>,
    /// How deep the resulting JSON may nest.
    room: usize,
    recursion: usize,
}

impl Parser<'_> {
    fn too_deep(&self) -> ParseError {
        self.text.error(format!("values nest deeper than the limit of {MAX_DEPTH}"))
    }

    fn tagged(
        &self,
        kind: &str,
        members: impl IntoIterator<Item = (&'static str, Tree)>,
    ) -> Read<Tree> {
        Some(Tree::tagged(kind, members))
            .filter(|tree| tree.depth <= self.room)
            .ok_or_else(|| self.too_deep())
    }

    /// All recursion passes through here, so this is the one place that limits it.
    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Read<Tree>) -> Read<Tree> {
        if self.recursion == MAX_RECURSION {
            return Err(self.too_deep());
        }
        self.recursion += 1;
        let tree = read(self);
        self.recursion -= 1;
        tree
    }

    fn id(&mut self, wanted: &str) -> Read<Tree> {
        self.text.id(wanted).map(Tree::scalar)
    }

    /// Reads a list into `items`, up to and including the `close` token.
    fn list(
        &mut self,
        mut items: Vec<Tree>,
        close: &str,
        item: fn(&mut Self) -> Read<Tree>,
    ) -> Read<Tree> {
        let known = items.len();
        while self.text.has_item(items.len() == known, close)? {
            items.push(item(self)?);
        }
        Ok(Tree::array(items))
    }

    /// `key: value` pairs up to `close`, as one object.
    fn members(
        &mut self,
        wanted: &str,
        close: &str,
        value: fn(&mut Self) -> Read<Tree>,
    ) -> Read<Tree> {
        let mut members = IndexMap::new();
        while self.text.has_item(members.is_empty(), close)? {
            let start = self.text;
            let key = self.label(wanted)?;
            if members.contains_key(&key) {
                return Err(repeated_key(start, &key));
            }
            members.insert(key, value(self)?);
        }
        Ok(Tree::object(members))
    }

    /// A key with its colon.
    fn label(&mut self, wanted: &str) -> Read<String> {
        let key = self.text.key(wanted)?;
        if !self.text.eat("=") {
            self.text.expect(":")?;
        }
        Ok(key)
    }

    /// JSON, with single quotes and bare keys allowed.
    fn constant(&mut self) -> Read<Tree> {
        let mut words =
            [("true", Value::Bool(true)), ("false", Value::Bool(false)), ("null", Value::Null)]
                .into_iter();
        if let Some((_, value)) = words.find(|(word, _)| self.text.eat(word)) {
            Ok(Tree::scalar(value))
        } else if self.text.sees_string() {
            self.text.quoted().map(Tree::scalar)
        } else if self.text.sees_number() {
            self.text.number().map(Tree::scalar)
        } else if self.text.eat("[") {
            self.nested(|parser| parser.list(Vec::new(), "]", Self::constant))
        } else if self.text.eat("{") {
            self.nested(|parser| parser.members("a key", "}", Self::constant))
        } else {
            Err(self.text.expected("a constant (a list or a `literal(…)` holds nothing else)"))
        }
    }

    fn location(&mut self) -> Read<Tree> {
        let (word, state) = (self.text.word(), self.id("a state's id")?);
        let mut location = if word == "table" && self.text.eat("(") {
            self.record_location()?
        } else {
            self.tagged("state", [("stateId", state)])?
        };
        loop {
            location = if self.text.eat(".") {
                let field = self.id("a field's id")?;
                self.tagged("field", [("target", location), ("fieldId", field)])?
            } else if self.text.eat("[") {
                let selector = self.selector()?;
                self.text.expect("]")?;
                self.tagged("collection-item", [("collection", location), ("selector", selector)])?
            } else {
                return Ok(location);
            };
        }
    }

    /// What follows `table(` in `table(entity)[field = value]`.
    fn record_location(&mut self) -> Read<Tree> {
        let entity = self.id("an entity's id")?;
        self.text.expect(")")?;
        if !self.text.eat("[") {
            return Err(self
                .text
                .expected("`[` and the identity of a row, as in `[field_id = …]`"));
        }
        let field = self.id("the id of the identity field")?;
        if !self.eat_equals() {
            return Err(self.text.expected("`=`"));
        }
        let identity = self.expression()?;
        self.text.expect("]")?;
        self.tagged(
            "provider-record",
            [("sourceEntityId", entity), ("identityFieldId", field), ("identityValue", identity)],
        )
    }

    fn eat_equals(&mut self) -> bool {
        !self.text.sees("=>") && ["===", "==", "="].into_iter().any(|equals| self.text.eat(equals))
    }

    fn selector(&mut self) -> Read<Tree> {
        if self.text.sees_id() {
            let start = self.text;
            let field = self.id("a field's id")?;
            if self.eat_equals() {
                let value = self.expression()?;
                return self.tagged("identity", [("fieldId", field), ("value", value)]);
            }
            self.text = start;
        }
        let index = self.expression()?;
        self.tagged("index", [("index", index)])
    }

    fn value_type(&mut self) -> Read<Tree> {
        let mut inner = self.nested(Self::core_type)?;
        loop {
            inner = if self.text.eat("?") {
                self.tagged("optional", [("valueType", inner)])?
            } else if self.text.eat("[") {
                self.text.expect("]")?;
                self.tagged("collection", [("itemType", inner)])?
            } else {
                return Ok(inner);
            };
        }
    }

    fn core_type(&mut self) -> Read<Tree> {
        if self.text.eat("(") {
            let inner = self.value_type()?;
            return self.text.expect(")").map(|()| inner);
        }
        let (word, id) = (self.text.word(), self.id("a type")?);
        match word {
            "enum" if self.text.eat("(") => {
                let values = self.list(Vec::new(), ")", |parser| {
                    parser.text.key("a string").map(Tree::scalar)
                })?;
                self.tagged("enum", [("values", values)])
            }
            "group" if self.text.eat("(") => {
                let key = self.value_type()?;
                self.text.expect(",")?;
                let item = self.value_type()?;
                self.text.expect(")")?;
                self.tagged("group", [("keyType", key), ("itemType", item)])
            }
            _ if Primitive::WORDS.contains(&word) => self.tagged("primitive", [("primitive", id)]),
            _ => self.tagged("entity", [("entityId", id)]),
        }
    }
}

//! Expressions, by precedence climbing.

use axiom_schema::graph::{Direction, Function};
use indexmap::IndexMap;

use super::{Parser, repeated_key};
use crate::compact::scan::{ParseError, Read, Scanner, shown};
use crate::compact::tree::Tree;
use crate::compact::words::{Builtin, Level, OPERATORS, Operator};

/// One `key: value` between braces, with the place where it starts.
type Entry<'a> = (Scanner<'a>, String, Tree);

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Read<Tree> {
        self.operand(Level::Conditional)
    }

    /// Reads an expression, and stops before any operator that binds less tightly than `loosest`.
    fn operand(&mut self, loosest: Level) -> Read<Tree> {
        self.nested(|parser| {
            let first = parser.prefixed(loosest)?;
            parser.infixes(first, loosest)
        })
    }

    fn prefixed(&mut self, loosest: Level) -> Read<Tree> {
        let (operator, operand) = if self.text.eat("!") {
            ("not", self.operand(Level::Prefix)?)
        } else if self.text.eat("not") {
            // As in Python and SQL, `not a == b` denies the comparison.
            ("not", self.operand(loosest.max(Level::Comparison))?)
        } else if !self.text.sees_number() && self.text.eat("-") {
            ("negate", self.operand(Level::Prefix)?)
        } else {
            let first = self.primary()?;
            return self.postfixes(first);
        };
        self.tagged("unary", [("operator", Tree::scalar(operator)), ("operand", operand)])
    }

    fn infixes(&mut self, mut left: Tree, loosest: Level) -> Read<Tree> {
        let mut previous = None;
        loop {
            if let Some((operator, spelling)) =
                self.operator().filter(|(operator, _)| operator.level >= loosest)
            {
                if previous.replace(operator.level) == Some(operator.level)
                    && operator.level == Level::Comparison
                {
                    return Err(self.text.error(
                        "expected `&&` or `||` between two comparisons, which do not chain",
                    ));
                }
                self.text.skip(spelling.len());
                let right = self.operand(operator.right)?;
                left = self.binary(operator, left, right)?;
            } else if loosest <= Level::Coalesce && self.text.eat("??") {
                let fallback = self.operand(Level::Or)?;
                left = self.call("coalesce", Tree::array(vec![left, fallback]))?;
            } else if loosest == Level::Conditional && self.text.eat("?") {
                return self.conditional(left);
            } else {
                return Ok(left);
            }
        }
    }

    fn operator(&self) -> Option<(&'static Operator, &'static str)> {
        let spellings = OPERATORS
            .iter()
            .flat_map(|operator| operator.spellings.iter().map(move |it| (operator, *it)));
        spellings
            .filter(|(_, spelling)| self.text.sees(spelling))
            .max_by_key(|(_, spelling)| spelling.len())
    }

    fn binary(&self, operator: &Operator, left: Tree, right: Tree) -> Read<Tree> {
        self.tagged(
            "binary",
            [("operator", Tree::scalar(operator.name)), ("left", left), ("right", right)],
        )
    }

    fn call(&self, function: &str, arguments: Tree) -> Read<Tree> {
        self.tagged("call", [("function", Tree::scalar(function)), ("arguments", arguments)])
    }

    fn conditional(&mut self, condition: Tree) -> Read<Tree> {
        let when_true = self.expression()?;
        self.text.expect(":")?;
        let when_false = self.expression()?;
        self.tagged(
            "conditional",
            [("condition", condition), ("whenTrue", when_true), ("whenFalse", when_false)],
        )
    }

    fn postfixes(&mut self, mut source: Tree) -> Read<Tree> {
        // A field of `null` is `null` anyway, so `?.` means the same.
        while self.text.eat(".") || self.text.eat("?.") {
            let start = self.text;
            source = match self.builtin(true) {
                Some(Builtin::Literal) => return Err(unknown_function(start, "")),
                Some(builtin) => self.applied(builtin, Some(source))?,
                None => {
                    let field = self.id("a field's id")?;
                    if self.text.sees("(") {
                        return Err(unknown_function(start, ""));
                    }
                    self.tagged("field", [("source", source), ("fieldId", field)])?
                }
            };
        }
        if self.text.sees("[") {
            return Err(self.text.error(
                "expected an operator; only a location takes `[…]`, so use `find(xs, x => …)`",
            ));
        }
        Ok(source)
    }

    fn primary(&mut self) -> Read<Tree> {
        let start = self.text;
        if self.text.eat("(") {
            let inner = self.expression()?;
            self.text.expect(")").map(|()| inner)
        } else if self.text.eat("{") {
            self.object(None)
        } else if let Some(builtin) = self.builtin(false) {
            match builtin {
                Builtin::Function(function) if !builtin.is_reserved() && self.text.eat("{") => {
                    self.applied_to_braces(start.word(), function)
                }
                _ => self.applied(builtin, None),
            }
        } else if self.text.sees_id() {
            self.named()
        } else if start.sees_string()
            || start.sees_number()
            || ["[", "true", "false", "null"].into_iter().any(|token| start.sees(token))
        {
            self.literal()
        } else {
            Err(start.expected("an expression"))
        }
    }

    fn literal(&mut self) -> Read<Tree> {
        let value = self.constant()?;
        self.tagged("literal", [("value", value)])
    }

    /// Reads an expression that starts with an id.
    fn named(&mut self) -> Read<Tree> {
        let (start, id) = (self.text, self.id("an id")?);
        if self.text.eat("{") {
            self.object(Some(id))
        } else if self.text.eat("(") {
            let arguments = self.named_arguments(start)?.map(|arguments| ("arguments", arguments));
            self.tagged("expression-ref", [("expressionId", id)].into_iter().chain(arguments))
        } else {
            self.tagged("ref", [("targetId", id)])
        }
    }

    fn named_arguments(&mut self, callee: Scanner) -> Read<Option<Tree>> {
        const WANTED: &str = "a parameter's id";
        if self.text.eat(")") {
            return Ok(None);
        }
        if self.text.eat("{") {
            let arguments = self.members(WANTED, "}", Self::expression)?;
            return self.text.expect(")").map(|()| Some(arguments));
        }
        if !sees_label(self.text) {
            return Err(unknown_function(
                callee,
                "; a named expression takes `(parameter: value)`",
            ));
        }
        self.members(WANTED, ")", Self::expression).map(Some)
    }

    fn object(&mut self, entity: Option<Tree>) -> Read<Tree> {
        let entries = self.entries()?;
        self.object_of(entity, entries)
    }

    /// Reads up to and including the `}`.
    fn entries(&mut self) -> Read<Vec<Entry<'a>>> {
        let mut entries = Vec::new();
        while self.text.has_item(entries.is_empty(), "}")? {
            entries.push((self.text, self.label("a field's id")?, self.expression()?));
        }
        Ok(entries)
    }

    fn object_of(&self, entity: Option<Tree>, entries: Vec<Entry>) -> Read<Tree> {
        let entry = |(_, field, value): Entry| {
            Tree::object([("fieldId", Tree::scalar(field)), ("value", value)])
        };
        let entries = Tree::array(entries.into_iter().map(entry).collect());
        self.tagged(
            "object",
            entity.map(|id| ("entityId", id)).into_iter().chain([("entries", entries)]),
        )
    }

    /// Takes the name of a built-in with its `(`, if they come next.
    fn builtin(&mut self, is_method: bool) -> Option<Builtin> {
        let mut ahead = self.text;
        let hyphenated = Function::WORDS
            .iter()
            .find(|name| name.contains('-') && ahead.rest().starts_with(**name));
        let name = hyphenated.copied().unwrap_or(ahead.word());
        ahead.skip(name.len());
        let builtin = ahead.eat("(").then(|| Builtin::named(name))??;
        let may_be_named = match hyphenated {
            // `date-of()` subtracts a named expression from `date`.
            Some(_) => ahead.sees(")") || ahead.sees("{") || sees_label(ahead),
            None => !is_method && (ahead.sees(")") || sees_label(ahead)),
        };
        if may_be_named && !builtin.is_reserved() {
            return None;
        }
        self.text = ahead;
        Some(builtin)
    }

    /// What follows `name({`. If the braces are all that is passed, they hold the arguments of the
    /// named expression `name`. Otherwise they are a record, which starts the function's arguments.
    fn applied_to_braces(&mut self, name: &str, function: &str) -> Read<Tree> {
        let entries = self.entries()?;
        if self.text.eat(")") {
            let mut arguments = IndexMap::new();
            for (start, key, value) in entries {
                if arguments.contains_key(&key) {
                    return Err(repeated_key(start, &key));
                }
                arguments.insert(key, value);
            }
            let arguments = ("arguments", Tree::object(arguments));
            return self
                .tagged("expression-ref", [("expressionId", Tree::scalar(name)), arguments]);
        }
        let record = self.object_of(None, entries)?;
        let operand = self.postfixes(record)?;
        let first = self.infixes(operand, Level::Conditional)?;
        let mut arguments = vec![first];
        while self.text.has_item(false, ")")? {
            arguments.push(self.expression()?);
        }
        self.call(function, Tree::array(arguments))
    }

    /// The arguments of a built-in, of which the first is `receiver` if it is written as a method.
    fn applied(&mut self, builtin: Builtin, receiver: Option<Tree>) -> Read<Tree> {
        let tree = match builtin {
            Builtin::Function(function) if receiver.is_none() && self.text.eat(",") => {
                self.call(function, Tree::array(Vec::new()))?
            }
            Builtin::Function(function) => {
                let arguments = self.list(Vec::from_iter(receiver), ")", Self::expression)?;
                return self.call(function, arguments);
            }
            Builtin::Literal => self.literal()?,
            Builtin::Flatten => {
                let source = receiver.map_or_else(|| self.expression(), Ok)?;
                self.tagged("flatten", [("source", source)])?
            }
            Builtin::Iteration { kind, body } => self.iteration(kind, body, receiver)?,
        };
        self.text.eat(",");
        self.text.expect(")").map(|()| tree)
    }

    fn iteration(
        &mut self,
        kind: &str,
        body_key: &'static str,
        receiver: Option<Tree>,
    ) -> Read<Tree> {
        let source = match receiver {
            Some(source) => source,
            None => self.expression().and_then(|source| self.text.expect(",").map(|()| source))?,
        };
        let (scope, body) = (self.binder()?, self.expression()?);
        let direction = if kind == "sort" { self.direction()? } else { None };
        self.tagged(
            kind,
            [("source", source), ("scopeId", scope), (body_key, body)].into_iter().chain(direction),
        )
    }

    /// `x =>` or `(x) =>`.
    fn binder(&mut self) -> Read<Tree> {
        let is_enclosed = self.text.eat("(");
        let scope = self.id("a name for the member, as in `x => …`")?;
        if is_enclosed {
            self.text.expect(")")?;
        }
        if !self.text.eat("->") {
            self.text.expect("=>")?;
        }
        Ok(scope)
    }

    fn direction(&mut self) -> Read<Option<(&'static str, Tree)>> {
        const WANTED: &str = "`asc` or `desc`";
        if !self.text.eat(",") || self.text.sees(")") {
            return Ok(None);
        }
        let (start, word) = (self.text, self.text.key(WANTED)?);
        match Direction::WORDS.contains(&word.as_str()) {
            true => Ok(Some(("direction", Tree::scalar(word)))),
            false => Err(start.error(format!("expected {WANTED}, found {}", shown(&word)))),
        }
    }
}

/// Whether `parameter:` or `parameter =` comes next.
fn sees_label(mut ahead: Scanner) -> bool {
    // An error costs the length of the text before it, so none is made here just to be dropped.
    let has_key = ahead.sees("`") || ahead.sees_string() || !ahead.word().is_empty();
    has_key && ahead.key("").is_ok() && ahead.rest().starts_with([':', '=']) && !ahead.sees("==")
}

fn unknown_function(name: Scanner, otherwise: &str) -> ParseError {
    let word = Scanner::clone(&name).id("").unwrap_or_default();
    let guess =
        Builtin::nearest(&word).map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
    name.error(format!("expected a built-in function, found {}{otherwise}{guess}", shown(&word)))
}

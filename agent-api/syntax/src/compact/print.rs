//! From JSON to text. It reads the JSON rather than the typed view, which hides what the text would
//! lose.

use std::fmt::Write;

use axiom_schema::graph::{Direction, Function, Primitive};
use axiom_schema::{json, with_stack};
use serde_json::Value;

use super::Form;
use super::words::{Builtin, ITERATIONS, KEYWORDS, Level, OPERATORS, function_name, leading_word};

/// The text that parses to `value`, if there is one.
pub(super) fn print(form: Form, value: &Value) -> Option<String> {
    let mut printer = Printer(String::new());
    with_stack(|| match form {
        Form::Expression => printer.expression(value, Level::Conditional),
        Form::Location => printer.location(value),
        Form::Type => printer.value_type(value),
    })?;
    // The parser refuses an integer that a double would round, so that text could not be read back.
    (!with_stack(|| json::holds_rounded_integer(value))).then_some(printer.0)
}

/// JSON on one line. Invisible characters in its strings are escaped, although JSON allows them.
pub(super) fn plain(value: &Value) -> String {
    let mut printer = Printer(String::new());
    with_stack(|| printer.constant(value));
    printer.0
}

pub(super) fn id(id: &str) -> String {
    let mut printer = Printer(String::new());
    printer.name(id, false);
    printer.0
}

pub(super) fn string(text: &str, quote: char) -> String {
    let mut printer = Printer(String::new());
    printer.quoted(text, quote);
    printer.0
}

/// The values of `keys`, if the object has all of them and exactly `others` further keys. Text
/// could not hold a key beyond those.
fn members<'a, const N: usize>(
    value: &'a Value,
    keys: [&str; N],
    others: usize,
) -> Option<[&'a Value; N]> {
    let object = value.as_object()?;
    let is_exact = object.len() == N + others && keys.iter().all(|key| object.contains_key(*key));
    is_exact.then(|| keys.map(|key| &object[key]))
}

/// The same for an object that has a `kind`, and may have the key `optional`.
fn with_optional<'a, const N: usize>(
    value: &'a Value,
    keys: [&str; N],
    optional: &str,
) -> Option<([&'a Value; N], Option<&'a Value>)> {
    let optional = value.get(optional);
    Some((members(value, keys, 1 + usize::from(optional.is_some()))?, optional))
}

fn tagged<'a, const N: usize>(value: &'a Value, keys: [&str; N]) -> Option<[&'a Value; N]> {
    members(value, keys, 1)
}

fn kind(value: &Value) -> Option<&str> {
    value.get("kind")?.as_str()
}

fn word_among<'a>(value: &'a Value, words: &[&str]) -> Option<&'a str> {
    value.as_str().filter(|word| words.contains(word))
}

fn level(value: &Value) -> Option<Level> {
    Some(match kind(value)? {
        "conditional" => Level::Conditional,
        "binary" => OPERATORS.iter().find(|operator| value["operator"] == operator.name)?.level,
        "unary" => Level::Prefix,
        // `-(1)` negates a literal, and `-1` is one.
        "literal" if value["value"].is_number() => Level::Prefix,
        _ => Level::Postfix,
    })
}

/// Line breaks, and what reorders or hides text on a screen.
fn is_unseen(found: char) -> bool {
    found.is_control()
        || matches!(found, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(found, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

struct Printer(String);

impl Printer {
    fn put(&mut self, text: &str) -> &mut Self {
        self.0.push_str(text);
        self
    }

    fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T) -> Option<&mut Self>,
    ) -> Option<&mut Self> {
        self.put(open);
        for (index, item) in items.into_iter().enumerate() {
            print(self.put(if index == 0 { "" } else { ", " }), item)?;
        }
        Some(self.put(close))
    }

    fn quoted(&mut self, text: &str, quote: char) -> &mut Self {
        self.0.push(quote);
        for found in text.chars() {
            match found {
                '\n' => self.0.push_str("\\n"),
                '\t' => self.0.push_str("\\t"),
                _ if found == quote || found == '\\' => self.0.extend(['\\', found]),
                _ if is_unseen(found) => _ = write!(self.0, "\\u{:04x}", u32::from(found)),
                _ => self.0.push(found),
            }
        }
        self.0.push(quote);
        self
    }

    /// `is_taken` says whether the bare word would mean something else here.
    fn name(&mut self, id: &str, is_taken: bool) -> &mut Self {
        let is_bare =
            !id.is_empty() && leading_word(id) == id && !KEYWORDS.contains(&id) && !is_taken;
        if is_bare { self.put(id) } else { self.quoted(id, '`') }
    }

    fn id(&mut self, id: &Value) -> Option<&mut Self> {
        Some(self.name(id.as_str()?, false))
    }

    fn constant(&mut self, value: &Value) -> Option<&mut Self> {
        match value {
            Value::String(text) => Some(self.quoted(text, '"')),
            Value::Array(items) => self.list(["[", "]"], items, Self::constant),
            Value::Object(members) => self.list(["{", "}"], members, |out, (key, value)| {
                out.quoted(key, '"').put(": ").constant(value)
            }),
            scalar => Some(self.put(&scalar.to_string())),
        }
    }

    fn whole(&mut self, value: &Value) -> Option<&mut Self> {
        self.expression(value, Level::Conditional)
    }

    /// Prints it in parentheses if it binds less tightly than `loosest`.
    fn expression(&mut self, value: &Value, loosest: Level) -> Option<&mut Self> {
        if level(value)? < loosest {
            Some(self.put("(").bare(value)?.put(")"))
        } else {
            self.bare(value)
        }
    }

    fn bare(&mut self, value: &Value) -> Option<&mut Self> {
        match kind(value)? {
            "literal" => match tagged(value, ["value"])? {
                [record @ Value::Object(_)] => {
                    Some(self.put("literal(").constant(record)?.put(")"))
                }
                [constant] => self.constant(constant),
            },
            "ref" => self.id(tagged(value, ["targetId"])?[0]),
            "field" => {
                let [source, field] = tagged(value, ["source", "fieldId"])?;
                self.expression(source, Level::Postfix)?.put(".").id(field)
            }
            "object" => {
                let ([entries], entity) = with_optional(value, ["entries"], "entityId")?;
                if let Some(entity) = entity {
                    self.id(entity)?.put(" ");
                }
                self.list(["{", "}"], entries.as_array()?, |out, entry| {
                    let [field, value] = members(entry, ["fieldId", "value"], 0)?;
                    out.id(field)?.put(": ").whole(value)
                })
            }
            "binary" => {
                let [name, left, right] = tagged(value, ["operator", "left", "right"])?;
                let operator = OPERATORS.iter().find(|operator| name == operator.name)?;
                // Comparisons do not chain.
                self.expression(
                    left,
                    if operator.level == Level::Comparison { Level::Sum } else { operator.level },
                )?;
                self.put(" ").put(operator.spellings[0]).put(" ").expression(right, operator.right)
            }
            "unary" => match tagged(value, ["operator", "operand"])? {
                [operator, operand] if operator == "not" => {
                    self.put("!").expression(operand, Level::Prefix)
                }
                [operator, operand] if operator == "negate" => {
                    self.put("-").expression(operand, Level::Postfix)
                }
                _ => None,
            },
            "call" => {
                let [function, arguments] = tagged(value, ["function", "arguments"])?;
                let word = function.as_str()?;
                let function = Function::WORDS.iter().find(|known| **known == word)?;
                self.call(function, arguments.as_array()?)
            }
            "flatten" => self.list(["flatten(", ")"], tagged(value, ["source"])?, Self::whole),
            "conditional" => {
                let [condition, when_true, when_false] =
                    tagged(value, ["condition", "whenTrue", "whenFalse"])?;
                self.expression(condition, Level::Or)?
                    .put(" ? ")
                    .expression(when_true, Level::Or)?;
                self.put(" : ").whole(when_false)
            }
            "expression-ref" => self.named_expression(value),
            kind => self.iteration(kind, value),
        }
    }

    fn call(&mut self, function: &'static str, arguments: &[Value]) -> Option<&mut Self> {
        for (index, word) in function_name(function).split('-').enumerate() {
            let (initial, rest) = word.split_at(usize::from(index > 0));
            self.put(&initial.to_uppercase()).put(rest);
        }
        // `list()` and `list({a: 1})` use a named expression, which takes no comma there.
        let looks_named = match arguments {
            [] => true,
            [only] => kind(only) == Some("object") && only.get("entityId").is_none(),
            _ => false,
        };
        let needs_comma = looks_named && !Builtin::Function(function).is_reserved();
        self.list(["(", if needs_comma { ",)" } else { ")" }], arguments, Self::whole)
    }

    fn named_expression(&mut self, value: &Value) -> Option<&mut Self> {
        let ([id], arguments) = with_optional(value, ["expressionId"], "arguments")?;
        let id = id.as_str()?;
        self.name(id, Builtin::named(id).is_some_and(Builtin::is_reserved));
        let Some(arguments) = arguments else { return Some(self.put("()")) };
        let arguments = arguments.as_object()?;
        let brackets = if arguments.is_empty() { ["({", "})"] } else { ["(", ")"] };
        self.list(brackets, arguments, |out, (parameter, value)| {
            out.name(parameter, false).put(": ").whole(value)
        })
    }

    fn iteration(&mut self, kind: &str, value: &Value) -> Option<&mut Self> {
        let (_, body) = ITERATIONS.into_iter().find(|(found, _)| *found == kind)?;
        let ([source, scope, body], direction) =
            with_optional(value, ["source", "scopeId", body], "direction")?;
        self.put(kind).put("(").whole(source)?.put(", ").id(scope)?.put(" => ").whole(body)?;
        if let Some(direction) = direction {
            self.put(", ").put(word_among(direction, Direction::WORDS).filter(|_| kind == "sort")?);
        }
        Some(self.put(")"))
    }

    fn location(&mut self, value: &Value) -> Option<&mut Self> {
        match kind(value)? {
            "state" => self.id(tagged(value, ["stateId"])?[0]),
            "field" => {
                let [target, field] = tagged(value, ["target", "fieldId"])?;
                self.location(target)?.put(".").id(field)
            }
            "collection-item" => {
                let [collection, selector] = tagged(value, ["collection", "selector"])?;
                Some(self.location(collection)?.put("[").selector(selector)?.put("]"))
            }
            "provider-record" => {
                let [entity, field, identity] =
                    tagged(value, ["sourceEntityId", "identityFieldId", "identityValue"])?;
                self.put("table(").id(entity)?.put(")[").id(field)?;
                Some(self.put(" = ").whole(identity)?.put("]"))
            }
            _ => None,
        }
    }

    fn selector(&mut self, value: &Value) -> Option<&mut Self> {
        match kind(value)? {
            "identity" => {
                let [field, value] = tagged(value, ["fieldId", "value"])?;
                self.id(field)?.put(" = ").whole(value)
            }
            // Without parentheses, `a == b` would select by identity.
            "index" => self.expression(tagged(value, ["index"])?[0], Level::Sum),
            _ => None,
        }
    }

    fn value_type(&mut self, value: &Value) -> Option<&mut Self> {
        match kind(value)? {
            "primitive" => {
                Some(self.put(word_among(tagged(value, ["primitive"])?[0], Primitive::WORDS)?))
            }
            "entity" => {
                let id = tagged(value, ["entityId"])?[0].as_str()?;
                Some(self.name(id, Primitive::WORDS.contains(&id)))
            }
            "collection" => Some(self.value_type(tagged(value, ["itemType"])?[0])?.put("[]")),
            "optional" => Some(self.value_type(tagged(value, ["valueType"])?[0])?.put("?")),
            "enum" => {
                let values = tagged(value, ["values"])?[0].as_array()?;
                self.list(["enum(", ")"], values, |out, value| {
                    Some(out.quoted(value.as_str()?, '"'))
                })
            }
            "group" => self.list(
                ["group(", ")"],
                tagged(value, ["keyType", "itemType"])?,
                Self::value_type,
            ),
            _ => None,
        }
    }
}

//! Mutations that keep a text JSON and mostly keep its shape, so that they reach what lies behind
//! the decoders.

use fastrand::Rng;
use serde_json::{Value, json};

/// Changes one section: its structure if it is JSON, and now and then its bytes.
pub fn mutate(input: &[u8], separator: u8, seed: u32) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed.into());
    let mut sections = split(input, separator);
    let at = rng.usize(..sections.len());
    match rng.u8(..20) {
        0 if separator == b'\n' => {
            sections.insert(rng.usize(..=sections.len()), sections[at].clone())
        }
        1..=3 => mutate_bytes(&mut sections[at]),
        _ => graft(&mut sections[at], &document(input, separator), &mut rng),
    }
    sections.join(&separator)
}

/// Changes one section of `one` with parts of `other`.
pub fn cross(one: &[u8], other: &[u8], separator: u8, seed: u32) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed.into());
    let mut sections = split(one, separator);
    let at = rng.usize(..sections.len());
    graft(&mut sections[at], &document(other, separator), &mut rng);
    sections.join(&separator)
}

fn split(input: &[u8], separator: u8) -> Vec<Vec<u8>> {
    input.split(|byte| *byte == separator).map(Vec::from).collect()
}

/// The sections that are JSON, as a list.
fn document(input: &[u8], separator: u8) -> Value {
    input
        .split(|byte| *byte == separator)
        .filter_map(|it| serde_json::from_slice::<Value>(it).ok())
        .collect()
}

fn mutate_bytes(bytes: &mut Vec<u8>) {
    let (size, room) = (bytes.len(), bytes.len() + 64);
    bytes.resize(room, 0);
    let size = libfuzzer_sys::fuzzer_mutate(bytes, size, room);
    bytes.truncate(size);
}

fn graft(section: &mut Vec<u8>, donor: &Value, rng: &mut Rng) {
    let Ok(mut value) = serde_json::from_slice::<Value>(section) else {
        return mutate_bytes(section);
    };
    mutate_value(&mut value, donor, rng);
    *section = if section.contains(&b'\n') { format!("{value:#}") } else { value.to_string() }
        .into_bytes();
}

/// A value, and the key that it or its list stands under.
type Part<'a> = (&'a str, &'a Value);

fn parts<'a>(key: &'a str, value: &'a Value, found: &mut Vec<Part<'a>>) {
    found.push((key, value));
    match value {
        Value::Array(items) => {
            for item in items.iter() {
                parts(key, item, found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members.iter() {
                parts(key, member, found);
            }
        }
        _ => {}
    }
}

/// The part at `position` in the order of [`parts`].
fn part_mut<'a>(value: &'a mut Value, position: &mut usize) -> Option<&'a mut Value> {
    let Some(rest) = position.checked_sub(1) else { return Some(value) };
    *position = rest;
    match value {
        Value::Array(items) => items.iter_mut().find_map(|item| part_mut(item, position)),
        Value::Object(members) => {
            members.values_mut().find_map(|member| part_mut(member, position))
        }
        _ => None,
    }
}

/// Makes one change to `value`, mostly with a part of `donor` that suits the place.
pub fn mutate_value(value: &mut Value, donor: &Value, rng: &mut Rng) {
    let (mut own, mut given) = (Vec::new(), Vec::new());
    parts("", value, &mut own);
    parts("", donor, &mut given);
    let mut position = rng.usize(..own.len());
    let new = changed(own[position], &given, rng);
    *part_mut(value, &mut position).expect("both walks count alike") = new;
}

fn changed((key, old): Part, given: &[Part], rng: &mut Rng) -> Value {
    let roll = rng.u8(..20);
    let mut pick = |suits: &dyn Fn(Part) -> bool| {
        let suited: Vec<_> = given.iter().filter(|part| suits(**part)).collect();
        rng.choice(suited).map(|(_, value)| (*value).clone())
    };
    let is_alike = |value: &Value| std::mem::discriminant(value) == std::mem::discriminant(old);
    let new = match (old, roll) {
        (_, 0) => None,
        (_, 1) => pick(&|_| true),
        (Value::Number(_), 2..=15) => Some(odd_number(rng)),
        (Value::Bool(flag), _) => Some((!flag).into()),
        // Ids of one sort tend to start alike.
        (Value::String(word), 2..=8) => {
            let start = word.split('_').next().unwrap_or_default();
            pick(&|(_, value)| {
                value != old && value.as_str().is_some_and(|it| it.starts_with(start))
            })
        }
        (Value::String(word), 9) => Some(format!("{word}{}", odd_word(rng)).into()),
        (Value::Array(items), 2..=13) => {
            let (mut items, item) =
                (items.clone(), pick(&|(other, value)| other == key && !value.is_array()));
            match item.filter(|_| roll > 5 || items.is_empty()) {
                Some(item) => items.insert(rng.usize(..=items.len()), item),
                None if items.is_empty() => items.push(odd(rng)),
                None => _ = items.remove(rng.usize(..items.len())),
            }
            Some(items.into())
        }
        (Value::Object(members), 2..=4) if !members.is_empty() => {
            let gone = rng.usize(..members.len());
            Some(
                members
                    .clone()
                    .into_iter()
                    .enumerate()
                    .filter(|(at, _)| *at != gone)
                    .map(|(_, it)| it)
                    .collect(),
            )
        }
        // Takes a member from an object of its own sort: an optional key, or a node.
        (Value::Object(members), 5..=10) => {
            let is_kin = |(other, it): Part| {
                old.get("kind").map_or(other == key, |kind| it.get("kind") == Some(kind))
            };
            pick(&|part| is_kin(part) && part.1.is_object() && part.1 != old).map(|kin| {
                let mut members = members.clone();
                members.extend(
                    kin.as_object()
                        .and_then(|kin| rng.choice(kin))
                        .map(|(k, v)| (k.clone(), v.clone())),
                );
                members.into()
            })
        }
        (Value::Object(_), 11..=14) if is_expression(old) => {
            pick(&|(_, value)| is_expression(value))
        }
        (Value::Object(_), 15..=17) if is_expression(old) => {
            pick(&|(_, value)| is_expression(value)).map(|other| enclosing(old, &other, rng))
        }
        _ => pick(&|(other, value)| other == key && value != old && is_alike(value)),
    };
    new.unwrap_or_else(|| odd(rng))
}

fn is_expression(value: &Value) -> bool {
    let kind = value.get("kind").and_then(Value::as_str);
    kind.is_some_and(|kind| axiom_schema::graph::Expr::KINDS.contains(&kind))
        && value.get("target").is_none()
}

/// An expression with `inner` and `other` as its operands.
fn enclosing(inner: &Value, other: &Value, rng: &mut Rng) -> Value {
    use axiom_schema::graph::{BinaryOperator, Function, UnaryOperator};
    let form = rng.u8(..7);
    let constant = json!({"kind": "literal", "value": odd(rng)});
    let other = if rng.bool() { other } else { &constant };
    let mut word = |words: &[&'static str]| words[rng.usize(..words.len())];
    match form {
        0 | 1 => {
            json!({"kind": "binary", "operator": word(BinaryOperator::WORDS), "left": inner, "right": other})
        }
        2 => json!({"kind": "unary", "operator": word(UnaryOperator::WORDS), "operand": inner}),
        3 => json!({"kind": "call", "function": word(Function::WORDS), "arguments": [inner]}),
        4 => {
            json!({"kind": "call", "function": word(Function::WORDS), "arguments": [inner, other]})
        }
        5 => {
            json!({"kind": "conditional", "condition": other, "whenTrue": inner, "whenFalse": other})
        }
        _ => {
            let kind = word(&["filter", "find", "every", "some", "map", "sort", "group"]);
            let body = match kind {
                "map" => "projection",
                "sort" | "group" => "by",
                _ => "predicate",
            };
            json!({"kind": kind, "source": inner, "scopeId": "each", body: other})
        }
    }
}

fn odd(rng: &mut Rng) -> Value {
    match rng.u8(..3) {
        0 => odd_number(rng),
        1 => odd_word(rng).into(),
        _ => json!([null, true, false, [], [null], [[]], {}, {"kind": null}, {"": {}}])
            [rng.usize(..9)]
        .take(),
    }
}

fn odd_number(rng: &mut Rng) -> Value {
    let whole = [
        0,
        1,
        2,
        3,
        100,
        65_536,
        u32::MAX.into(),
        1 << 32,
        (1 << 53) - 1,
        1 << 53,
        i64::MAX as u64,
        u64::MAX,
    ];
    let other = [-0.0, -1.0, 0.5, 1e-9, 5e-324, 1e19, 1e300, f64::MAX, f64::MIN];
    if rng.bool() {
        whole[rng.usize(..whole.len())].into()
    } else {
        other[rng.usize(..other.len())].into()
    }
}

fn odd_word(rng: &mut Rng) -> &'static str {
    const WORDS: &[&str] = &[
        "", " ", "\0", "\r\n", "/", "~", "/:", "{", "{}", "*", "%", "\"", "\\", "`", "é", "İ",
        "注", "😀", "\u{feff}",
    ];
    WORDS[rng.usize(..WORDS.len())]
}

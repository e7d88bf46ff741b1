mod nodes;
mod random;

use axiom_schema::json::MAX_DEPTH;
use axiom_schema::with_stack;
use fastrand::Rng;
use serde_json::{Value, json};

use super::Form::{self, Expression, Location, Type};
use super::parse::parse;
use super::print::print;
use random::Random;

#[track_caller]
fn reprinted(form: Form, text: &str) -> String {
    print(form, &parse(form, text, 0).unwrap_or_else(|error| panic!("{text}: {error}"))).unwrap()
}

#[test]
fn printing_then_parsing_gives_the_same_json() {
    for seed in 0..6000 {
        let form = [Expression, Expression, Location, Type][seed % 4];
        let value = Random(Rng::with_seed(seed as u64)).any(form, 5);
        let text = print(form, &value).unwrap_or_else(|| panic!("seed {seed}: {value}"));
        assert!(
            !text.contains(|found: char| found.is_control() || found == '\u{2028}'),
            "seed {seed}: {text}"
        );
        let parsed =
            parse(form, &text, 0).unwrap_or_else(|error| panic!("seed {seed}: {text}: {error}"));
        assert_eq!(parsed.to_string(), value.to_string(), "seed {seed}: {text}");
    }
}

#[test]
fn damaged_text_gives_a_place_or_a_value_that_prints() {
    for seed in 0..6000 {
        let (form, mut random) = (Form::ALL[seed % 3], Random(Rng::with_seed(seed as u64)));
        let mut chars: Vec<_> = print(form, &random.any(form, 3)).unwrap().chars().collect();
        let at = random.0.usize(..chars.len());
        match random.0.u8(..3) {
            0 => chars.truncate(at),
            1 => drop(chars.remove(at)),
            _ => chars.insert(
                at,
                random.0.choice("()[]{}`'\"\\.,:?=-!1é🙂".chars().collect::<Vec<_>>()).unwrap(),
            ),
        }
        let text = String::from_iter(&chars);
        match parse(form, &text, 0) {
            Ok(value) => {
                assert_eq!(parse(form, &print(form, &value).unwrap(), 0).unwrap(), value, "{text}")
            }
            Err(error) => assert!(
                error.0.column <= chars.len() + 1 && error.0.message.starts_with("expected"),
                "{text}"
            ),
        }
    }
}

#[test]
fn text_means_what_a_programmer_would_guess() {
    let read = |id: &str| json!({"kind": "ref", "targetId": id});
    let binary = |left: Value, operator: &str, right: Value| json!({"kind": "binary", "operator": operator, "left": left, "right": right});
    let symbols = "== != > >= < <= && || + - * /".split(' ');
    for (symbol, name) in
        symbols.zip("eq neq gt gte lt lte and or add subtract multiply divide".split(' '))
    {
        assert_eq!(
            parse(Expression, &format!("a{symbol}b"), 0).unwrap(),
            binary(read("a"), name, read("b"))
        );
    }
    for (text, grouped) in [
        ("a || b && c == d + e * -f.g", "a || (b && (c == (d + (e * (-(f.g))))))"),
        ("a - b - c / d / e", "(a - b) - ((c / d) / e)"),
        ("a || b ? c : d ? e : f", "(a || b) ? c : (d ? e : f)"),
        ("!a == b", "(!a) == b"),
    ] {
        assert_eq!(reprinted(Expression, grouped), text);
    }
    for (form, text) in [
        (Expression, r#"count(filter(state_orders, o => o.field_status == "open")) > 0"#),
        (Expression, "order {id: uuid(), total: total(of: o, `tax-rate`: -0.2)}"),
        (Expression, "sort(flatten(xs), x => toString(x), desc)"),
        (Expression, "`count`() + -(1) - (a - b)"),
        (Location, "state_orders[field_order_id = param_id].field_lines[i + 1]"),
        (Location, "table(entity_order)[field_order_id = param_id].field_lines[0]"),
        (Location, "table[table = table].table"),
        (Expression, r#"addTime(dateOf(t), min(list(1, size(xs))), "d")"#),
        (Expression, "includesExactly(substringAfter(a, b), trim(c))"),
        (Expression, "list(,) == list({a: 1},) || list({a: 1}.a + 1, {a: 2}) == list(e {a: 1})"),
        (Type, r#"group(enum("a", "b"), `string`?[])?"#),
    ] {
        assert_eq!(reprinted(form, text), text);
    }
}

#[test]
fn the_name_of_a_function_can_still_be_an_id() {
    let parsed = |text: &str| parse(Expression, text, 0).unwrap();
    for name in ["min", "list", "size", "item", "trim", "add_time", "startsWith", "includesExactly"]
    {
        for form in ["@", "@.@", "@()", "@(@: 1)", "@('p' = 1)", "@({p: 1})", "map(@, @ => @)"] {
            let quoted = form.replace('@', &format!("`{name}`"));
            assert_eq!(parsed(&form.replace('@', name)), parsed(&quoted), "{quoted}");
        }
        assert_eq!(parsed(&format!("{name}(a == 1)"))["kind"], "call");
    }
    for text in ["date-of()", "add-time(p: 1)", "a.starts-with({p: 1})"] {
        assert_eq!(parsed(text)["operator"], "subtract", "{text}");
    }
}

#[test]
fn variants_are_read() {
    for (form, variant, printed) in [
        (Expression, "add-time(t, 1, 'd') > xs.max()", r#"addTime(t, 1, "d") > max(xs)"#),
        (Location, "table ( e ) [ id == 1 ]", "table(e)[id = 1]"),
        (Expression, "a and not b == 1 or order", "a && !(b == 1) || order"),
        (Expression, r#"a === 'it\'s' && b !== "\ud83d\ude42""#, r#"a == "it's" && b != "🙂""#),
        (
            Expression,
            "xs.filter((x) => x?.ok).map(x -> x.n).sum()",
            "sum(map(filter(xs, x => x.ok), x => x.n))",
        ),
        (
            Expression,
            "xs.sortBy(x => x, 'desc').flat().any(x => x)",
            "some(flatten(sort(xs, x => x, desc)), x => x)",
        ),
        (
            Expression,
            "is-empty(a) || is_empty(b) || is-empty",
            "isEmpty(a) || isEmpty(b) || is - empty",
        ),
        (
            Expression,
            "a.one-of(1, 2,) ?? s.toLowerCase().includes('x')",
            r#"coalesce(oneOf(a, 1, 2), contains(lowercase(s), "x"))"#,
        ),
        (Expression, "total({of: a}) + total(of = a)-1", "total(of: a) + total(of: a) - 1"),
        (
            Expression,
            "\u{feff} {'a': [{b: 1}],\r\n\tc:\u{a0}1e2,}\n",
            r#"{a: [{"b": 1}], c: 100.0}"#,
        ),
        (Location, "xs [ id == 'a' ] . n", r#"xs[id = "a"].n"#),
        (Type, "(enum(open, 'paid')?)[ ]", r#"enum("open", "paid")?[]"#),
    ] {
        assert_eq!(reprinted(form, variant), printed);
    }
}

#[test]
fn a_mistake_gives_its_column_and_what_was_expected() {
    for (form, text, start) in [
        (Expression, "", "column 1: expected an expression, found the end"),
        (
            Expression,
            "größe = 1",
            "column 7: expected an operator or the end of the text, found `=`; equality is `==`",
        ),
        (Expression, "a &&\r\n  and", "line 2, column 3: expected an expression, found `and`"),
        (Expression, "count(a b)", "column 9: expected `,` or `)`, found `b`"),
        (Expression, "(a", "column 3: expected `)`"),
        (Expression, "a ? b", "column 6: expected `:`"),
        (Expression, "1 < a < 3", "column 7: expected `&&` or `||` between two comparisons"),
        (Expression, "a == 'b", "column 6: expected a closing quote"),
        (
            Expression,
            "a == “b”",
            "column 6: expected an expression, found U+201C; strings take straight quotes",
        ),
        (Expression, r"'a\ud83d'", "column 3: expected one of JSON's escapes"),
        (Expression, r"'\uZZZZn'", "column 2: expected one of JSON's escapes"),
        (Expression, "1e999", "column 1: expected a finite number"),
        (
            Expression,
            "xs.fliter(x => x)",
            "column 4: expected a built-in function, found `fliter`; did you mean `filter`?",
        ),
        (
            Expression,
            "total(a)",
            "column 1: expected a built-in function, found `total`; a named expression takes",
        ),
        (Expression, "total(a: 1, a: 2)", "column 13: expected each key once, found `a` again"),
        (Expression, "filter(xs, x.ok)", "column 13: expected `=>`, found `.`"),
        (Expression, "sort(xs, x => x, up)", "column 18: expected `asc` or `desc`, found `up`"),
        (Expression, "[1, a]", "column 5: expected a constant"),
        (Expression, "xs[0]", "column 3: expected an operator; only a location takes `[…]`"),
        (
            Location,
            "my-state",
            "column 3: expected `.`, `[` or the end of the text, found `-`; an id with `-`",
        ),
        (Location, "xs[id = 1", "column 10: expected `]`"),
        (Location, "table(e).f", "column 9: expected `[` and the identity of a row"),
        (Location, "table(e)[i + 1]", "column 12: expected `=`, found `+`"),
        (Expression, "min({a: 1, a: 2})", "column 12: expected each key once"),
        (Type, "group(string)", "column 13: expected `,`"),
    ] {
        let message = parse(form, text, 0).unwrap_err().to_string();
        assert!(message.starts_with(start), "{text}: {message}");
    }
}

#[test]
fn nesting_is_bounded_by_the_depth_of_the_json() {
    // What goes before and after the core, and how many levels of JSON that adds.
    for (form, before, core, after, levels) in [
        (Expression, "!", "a", "", 1),
        (Expression, "", "a", " && a", 1),
        (Expression, "", "a", ".b", 1),
        (Expression, "a - (", "a", ")", 1),
        (Expression, "-(", "a", ")", 1),
        (Expression, "a ? a : ", "a", "", 1),
        (Expression, "[", "1", "]", 1),
        (Expression, "map(a, x => ", "a", ")", 1),
        (Expression, "count(", "a", ")", 2),
        (Expression, "e(p: ", "a", ")", 2),
        (Expression, "min({p: ", "a", "})", 2),
        (Expression, "list({f: ", "a", "},)", 5),
        (Expression, "{f: ", "a", "}", 3),
        (Location, "", "a", ".b", 1),
        (Type, "", "a", "[]", 1),
        (Type, "group(a, ", "a", ")", 1),
    ] {
        let nested =
            |times: usize| format!("{}{core}{}", before.repeat(times), after.repeat(times));
        let most = (MAX_DEPTH - 1) / levels;
        with_stack(|| {
            let deepest = parse(form, &nested(most), 0).unwrap();
            axiom_schema::json::parse::<Value>(&deepest.to_string()).unwrap();
            assert!(parse(form, &print(form, &deepest).unwrap(), 0).unwrap() == deepest);
        });
        for (times, enclosing) in [(most + 1, 0), (most, levels), (100_000, 0)] {
            let error = parse(form, &nested(times), enclosing).unwrap_err();
            assert_eq!(
                error.0.message, "values nest deeper than the limit of 2048",
                "{before}{after}"
            );
        }
    }
    for form in [Expression, Type] {
        assert!(parse(form, &"(".repeat(100_000), 0).unwrap_err().0.message.contains("limit"));
    }
}

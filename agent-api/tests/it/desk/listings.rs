//! A repeat lists the same rows in the same order before and after `makeTable`.

use std::sync::Arc;

use axiom_agent_api::CompileTarget;
use axiom_engine::{BoundQuery, Caller, CountedDraws, KeyOrder, Page, Program, QueryAnswer, State};
use fastrand::Rng;

use super::*;

const TEXTS: &[&str] = &["", " ", "Ab", "ab", "AB c", "10", "9", "İ"];
const TIMES: &[&str] =
    &["2026-01-01T00:00:00.000Z", "2026-01-01T01:00:00+02:00", "2026-03-01T00:00:00.000Z"];

/// Each field with its type, and the values that rows and literals draw from.
fn fields() -> [(&'static str, &'static str, Value); 9] {
    let numbers = json!([0, -2, 0.5, 9, 10]);
    [
        ("text", "string?", json!(TEXTS)),
        ("name", "string", json!(TEXTS)),
        ("amount", "number?", numbers.clone()),
        ("rank", "number", numbers),
        ("flag", "boolean?", json!([true, false])),
        ("stage", "enum(open, shut)?", json!(["open", "shut"])),
        ("day", "date?", json!(["2026-01-01", "2026-02-01"])),
        ("due", "datetime?", json!(TIMES)),
        ("tags", "string[]?", json!([[], [""], ["Ab", "9"]])),
    ]
}

fn pick(rng: &mut Rng, values: &Value) -> Value {
    rng.choice(values.as_array().unwrap()).unwrap().clone()
}

/// Their identities ascend, so that rows which tie stand alike on both sides.
fn rows(rng: &mut Rng) -> Value {
    let mut rows = Vec::new();
    for number in 0..40 {
        let mut row = json!({"key": format!("r{number:02}")});
        for (id, value_type, values) in fields() {
            if !value_type.ends_with('?') || rng.u8(..3) > 0 {
                row[id] = pick(rng, &values);
            } else if rng.bool() {
                row[id] = Value::Null;
            }
        }
        rows.push(row);
    }
    rows.into()
}

/// Two values of one type, of which the first reads the row.
fn operands(rng: &mut Rng) -> (String, String) {
    let (id, value_type, values) = rng.choice(fields()).unwrap();
    let forms: &[&str] = match value_type {
        "string" | "string?" => &["@", "@", "lowercase(@)", "trim(@)", "concat(@, '')"],
        "number" | "number?" => &["@", "@", "-@", "(@ + 1)", "(10 / @)"],
        _ => &["@"],
    };
    let value = rng.choice(forms).unwrap().replace('@', &format!("x.{id}"));
    let other = match (rng.u8(..8), id) {
        (0, _) => "null".to_owned(),
        (1, "text" | "name") => rng.choice(["x.text", "x.name"]).unwrap().to_owned(),
        (1, "amount" | "rank") => rng.choice(["x.amount", "x.rank"]).unwrap().to_owned(),
        _ => pick(rng, &values).to_string(),
    };
    (value, other)
}

fn condition(rng: &mut Rng, depth: u8) -> String {
    let (value, other) = operands(rng);
    let operator = rng.choice(["==", "!=", "<", "<=", ">", ">="]).unwrap();
    match rng.u8(..if depth == 0 { 9 } else { 12 }) {
        0..4 => format!("{value} {operator} {other}"),
        4 => format!("{other} {operator} {value}"),
        5 => format!("{}({value})", rng.choice(["isEmpty", "nonEmpty", "required", ""]).unwrap()),
        6 => format!("oneOf({value}, {other}, {})", rng.choice(["null", "''", "0"]).unwrap()),
        7 | 8 => {
            let holder = rng.choice(["x.text", "x.name", "x.tags", "x.stage", "x.due"]).unwrap();
            format!("contains({holder}, {})", pick(rng, &json!(["", " ", "a", "Ab", "9", null])))
        }
        9 => format!("!({})", condition(rng, depth - 1)),
        choice => {
            let connective = if choice == 10 { "&&" } else { "||" };
            format!("({} {connective} {})", condition(rng, depth - 1), condition(rng, depth - 1))
        }
    }
}

fn source(rng: &mut Rng) -> String {
    let mut source = "state_rows".to_owned();
    for _ in 0..rng.u8(1..4) {
        source = match rng.u8(..4) {
            0 => format!("sort({source}, x => {})", operands(rng).0),
            1 => format!("sort({source}, x => {}, desc)", operands(rng).0),
            _ => format!("filter({source}, x => {})", condition(rng, 2)),
        };
    }
    source
}

/// The random expressions are often silly, so lints are let through.
fn with_rows(nodes: Vec<Value>) -> Workspace {
    let field = |id, value_type: &str| json!({"id": id, "valueType": {"$type": value_type}, "required": !value_type.ends_with('?')});
    let mut all = vec![field("key", "string")];
    all.extend(fields().map(|(id, value_type, _)| field(id, value_type)));
    let entity = json!({"id": "item", "kind": "entity", "identityFieldId": "key", "fields": all});
    let additions: Vec<_> = [entity].into_iter().chain(nodes).map(add).collect();
    let user = with_nodes(vec![super::nodes().remove(0)]);
    Workspace::new(edited(&graph(&user), &additions))
}

fn state(id: &str, key: &str, value: Value) -> Value {
    json!({"id": id, "kind": "state", "authority": "server", "valueType": {"$type": "item[]"},
        key: value})
}

fn start(workspace: &mut Workspace) -> State {
    let ir = json!(workspace.compile(None, CompileTarget::Server).unwrap()).to_string();
    State::new(Arc::new(Program::admit(&ir, KeyOrder::Written).unwrap()))
}

fn keys(state: &mut State, id: &str) -> Vec<Value> {
    let rows = json!(state.read(id, &mut CountedDraws::at(TIMES[0])).unwrap().unwrap());
    rows.as_array().unwrap().iter().map(|row| row["key"].clone()).collect()
}

fn items(state: &mut State, query_id: &str) -> Value {
    let caller = Caller { principal: (&json!({"user_id": "a"})).into(), ..Caller::default() };
    let query = BoundQuery::new(state.program(), query_id, &Default::default(), &caller).unwrap();
    let reading = query.read(state.tables(), Page { size: 100, ..Page::default() }).unwrap();
    let QueryAnswer::Rows { items, .. } = reading.finish().unwrap() else { panic!("no rows") };
    json!(items)
}

#[test]
fn a_query_and_what_stays_on_its_repeat_list_what_the_repeat_did() {
    let (mut moved, mut kept) = (0, 0);
    for seed in 0..std::env::var("AXIOM_SEEDS").map_or(4, |seeds| seeds.parse().unwrap()) {
        let rng = &mut Rng::with_seed(seed);
        let stored = state("state_rows", "initialValue", rows(rng));
        let sources: Vec<_> = (0..80).map(|_| source(rng)).collect();
        let mut screen = vec![stored.clone(), json!({"id": "line", "kind": "text", "value": "-"})];
        for (number, source) in sources.iter().enumerate() {
            screen.push(json!({"id": format!("repeat_{number}"), "kind": "repeat",
                "source": expr(source), "templateId": "line"}));
        }
        let operation = json!({"op": "makeTable", "stateId": "state_rows",
            "readPolicy": {"rowScopeId": "row", "predicate": expr("true")}});
        let after = edited(&graph(&with_rows(screen)), &[operation]);
        let mut after = Workspace::new(after);
        let mut server = start(&mut after);

        // A derivation is evaluated as a screen's expression is.
        let mut both = vec![stored];
        for (number, source) in sources.iter().enumerate() {
            let repeat = graph(&after)
                .node(axiom_schema::Id::new(&format!("repeat_{number}")))
                .unwrap()
                .to_value();
            *if repeat["source"]["kind"] == "ref" { &mut moved } else { &mut kept } += 1;
            let fetched = items(&mut server, &format!("query_{number}"));
            both.extend([
                state(&format!("state_{number}_items"), "initialValue", fetched),
                state(&format!("before_{number}"), "derivation", expr(source)),
                state(&format!("after_{number}"), "derivation", repeat["source"].clone()),
            ]);
        }
        let mut both = start(&mut with_rows(both));
        for (number, source) in sources.iter().enumerate() {
            let [before, after] =
                ["before", "after"].map(|side| keys(&mut both, &format!("{side}_{number}")));
            assert_eq!(after, before, "seed {seed}: {source}");
        }
    }
    assert!(moved > kept / 4 && kept > moved / 4, "{moved} moved whole, and {kept} did not");
}

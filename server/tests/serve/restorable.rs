//! What commits can be exported, imported and restarted.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use axiom_providers::{Context, Export, PersistenceConfig, Replacing, adopt, wait};
use axiom_runtime::adapter::{Adapters, Persistence, Purpose, SystemClock, Timers};
use axiom_runtime::authority::{Authority, InvokeOptions, Settings};
use axiom_runtime::{KeyOrder, Program};
use axiom_schema::protocol::InvokeRequest;
use fastrand::Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

const STATES: usize = 4;
const FIELDS: usize = 3;
const ACTIONS: usize = 40;
/// Enough members for a list in a row to be stored apart from it, until a few are removed.
const LONG: usize = 257;

/// Writes random applications, whose actions often try to store what is not of its type.
struct Author {
    random: Rng,
    /// The types of the fields `f0`, `f1` and so on of the entities `e0` and `e1`, which also have
    /// an `id`.
    entities: Vec<Vec<Value>>,
}

fn literal(value: Value) -> Value {
    json!({"kind": "literal", "value": value})
}

fn list_of(item: Value) -> Value {
    json!({"kind": "collection", "itemType": item})
}

fn primitive(name: &str) -> Value {
    json!({"kind": "primitive", "primitive": name})
}

impl Author {
    fn pick(&mut self, choices: Value) -> Value {
        self.random.choice(choices.as_array().unwrap()).unwrap().clone()
    }

    fn any_type(&mut self, depth: u8) -> Value {
        match self.random.u8(..if depth == 0 { 3 } else { 9 }) {
            0 | 1 => primitive(
                self.random.choice(["string", "number", "boolean", "date", "datetime"]).unwrap(),
            ),
            2 => json!({"kind": "enum", "values": ["a", "b"]}),
            3 => json!({"kind": "optional", "valueType": self.any_type(depth - 1)}),
            4 | 5 if !self.entities.is_empty() => {
                json!({"kind": "entity", "entityId": format!("e{}", self.random.usize(..self.entities.len()))})
            }
            _ => list_of(self.any_type(depth - 1)),
        }
    }

    fn fields_of(&self, entity: &Value) -> Vec<Value> {
        self.entities[usize::from(entity["entityId"] == "e1")].clone()
    }

    /// One part in `odds` is anything at all.
    fn value(&mut self, declared: &Value, odds: u32, may_be_long: bool) -> Value {
        if self.random.u32(..odds) == 0 {
            return self
                .pick(json!([null, 7, "c", "31/12/2020", true, [], [null], {"$": "list"}, {"id": "a", "x": 1}]));
        }
        match (declared["kind"].as_str().unwrap(), declared["primitive"].as_str()) {
            (_, Some("number")) => self.pick(json!([0, -0.0, 0.1, 1e300, 9007199254740994.0])),
            (_, Some("boolean")) => self.random.bool().into(),
            (_, Some("date")) => "2024-02-29".into(),
            (_, Some("datetime")) => {
                self.pick(json!(["2026-01-01 08:00:00+09:00", "9999-12-31T23:59:59Z"]))
            }
            (_, Some(_)) => self.pick(json!(["", "a", "\u{0}\"", r#"{"$":"list"}"#])),
            ("enum", _) => self.pick(json!(["a", "b"])),
            ("optional", _) if self.random.u8(..4) == 0 => Value::Null,
            ("optional", _) => self.value(&declared["valueType"], odds, may_be_long),
            ("collection", _) if may_be_long && self.random.bool() => {
                let mut members: Vec<_> =
                    (0..LONG).map(|_| self.value(&declared["itemType"], u32::MAX, false)).collect();
                for (position, member) in
                    members.iter_mut().enumerate().filter(|(_, it)| it.get("id").is_some())
                {
                    member["id"] = format!("i{position}").into();
                }
                members.into()
            }
            ("collection", _) => {
                let length = self.random.usize(..if odds == u32::MAX { 2 } else { 4 });
                (0..length).map(|_| self.value(&declared["itemType"], odds, may_be_long)).collect()
            }
            _ => {
                let mut record = json!({"id": format!("i{}", self.random.u8(..12))});
                for (position, declared) in self.fields_of(declared).iter().enumerate() {
                    record[format!("f{position}")] = self.value(declared, odds, may_be_long);
                }
                record
            }
        }
    }

    fn expression(&mut self, declared: &Value) -> Value {
        let binary = |left, operator, right| json!({"kind": "binary", "operator": operator, "left": literal(left), "right": literal(right)});
        match self.random.u8(..30) {
            0 => binary(json!(0), "divide", json!(0)),
            1 => binary(json!(1e308), "multiply", json!(10)),
            2 => json!({"kind": "call", "function": "now", "arguments": []}),
            3 => json!({"kind": "ref", "targetId": format!("s{}", self.random.usize(..STATES))}),
            _ => literal(self.value(declared, 20, true)),
        }
    }

    /// A write to the location or to a part of it.
    fn operation(&mut self, target: Value, declared: &Value) -> Value {
        let selector = json!({"kind": "index", "index": literal(self.random.u8(..2).into())});
        let member = json!({"kind": "collection-item", "collection": target, "selector": selector});
        match (declared["kind"].as_str().unwrap(), self.random.u8(..6)) {
            ("optional", 1..) => self.operation(target, &declared["valueType"]),
            ("entity", 2..) => {
                let field = self.random.usize(..FIELDS);
                let target =
                    json!({"kind": "field", "target": target, "fieldId": format!("f{field}")});
                self.operation(target, &self.fields_of(declared)[field])
            }
            ("collection", 1 | 2) => self.operation(member, &declared["itemType"]),
            ("collection", 3) => json!({"kind": "remove", "target": member}),
            ("collection", 4..) => {
                let (value, position) =
                    (self.expression(&declared["itemType"]), self.pick(json!(["start", "end"])));
                json!({"kind": "insert", "target": target, "value": value, "position": position})
            }
            _ => json!({"kind": "set", "target": target, "value": self.expression(declared)}),
        }
    }

    fn application(&mut self) -> Value {
        let mut entities = Vec::new();
        for entity in ["e0", "e1"] {
            let types: Vec<_> = (0..FIELDS).map(|_| self.any_type(2)).collect();
            let mut fields =
                vec![json!({"id": "id", "valueType": primitive("string"), "required": true})];
            for (position, declared) in types.iter().enumerate() {
                fields.push(
                    json!({"id": format!("f{position}"), "valueType": declared, "required": self.random.u8(..4) == 0}),
                );
            }
            entities.push(json!({"id": entity, "identityFieldId": "id", "fields": fields}));
            self.entities.push(types);
        }
        let record = json!({"kind": "entity", "entityId": "e1"});
        let types = [record.clone(), list_of(record), self.any_type(1), self.any_type(2)];
        let state =
            |(position, declared)| json!({"id": format!("s{position}"), "valueType": declared});
        let mut ir = json!({
            "contract": "axiom.server.v5", "entities": entities, "actions": {},
            "states": types.iter().enumerate().map(state).collect::<Value>(),
        });
        for id in (0..ACTIONS).map(|action| format!("a{action}")) {
            let state = self.random.usize(..STATES);
            let operation = self
                .operation(json!({"kind": "state", "stateId": format!("s{state}")}), &types[state]);
            ir["actions"][&id] = json!({"id": id, "operations": [operation]});
        }
        ir
    }
}

fn admit(ir: &Value) -> Arc<Program> {
    Arc::new(Program::admit(&ir.to_string(), KeyOrder::Written).unwrap())
}

fn sqlite() -> (Arc<dyn Persistence>, TempDir) {
    let (folder, tokio) = (
        tempfile::tempdir().unwrap(),
        tokio::runtime::Builder::new_current_thread().build().unwrap(),
    );
    let context = Context::new(tokio.handle().clone(), folder.path().join("data"));
    (PersistenceConfig::Sqlite {}.open(&context).unwrap(), folder)
}

/// Drives the authority until it answers.
fn answer<T: Send + 'static>(
    authority: &mut Authority,
    ask: impl FnOnce(&mut Authority, Box<dyn FnOnce(T) + Send>),
) -> T {
    let ((sender, answers), start) = (mpsc::channel(), Instant::now());
    ask(authority, Box::new(move |answer| drop(sender.send(answer))));
    loop {
        authority.settle();
        if let Ok(answer) = answers.recv_timeout(Duration::from_millis(1)) {
            return answer;
        }
        assert!(start.elapsed() < crate::support::WAIT_LIMIT, "the authority does not answer");
    }
}

fn start(store: &Arc<dyn Persistence>, program: &Arc<Program>) -> Authority {
    let adapters = Adapters::new(Arc::clone(store), Timers::new(Arc::new(SystemClock::default())));
    let adopted =
        adopt(&adapters, program, Purpose::Deployment, std::path::Path::new("no-blobs")).unwrap();
    let mut authority = Authority::new(Arc::clone(program), adapters, Settings::default()).unwrap();
    authority.preload(adopted.stored);
    answer(&mut authority, |authority, reply| authority.start(reply)).unwrap();
    authority
}

fn commits(authority: &mut Authority, action_id: &str) -> bool {
    let request = InvokeRequest { action_id: action_id.into(), ..InvokeRequest::default() };
    answer(authority, |authority, reply| authority.invoke(request, InvokeOptions::default(), reply))
        .ok
}

/// The debug form shows key order and the sign of zero.
fn states(authority: &mut Authority) -> Vec<String> {
    (0..STATES)
        .map(|state| format!("{:?}", authority.state(&format!("s{state}")).unwrap()))
        .collect()
}

/// Returns how many actions committed, and how many of their rows were members of long lists.
fn restore(seed: u64) -> (usize, usize) {
    let mut author = Author { random: Rng::with_seed(seed), entities: Vec::new() };
    let mut ir = author.application();
    let (program, (store, _folder)) = (admit(&ir), sqlite());
    let (mut authority, mut committed) = (start(&store, &program), 0);
    let mut behind = start(&store, &program);
    let first_version = wait(|done| store.load(done)).unwrap().version;
    for step in 0..60 {
        committed +=
            usize::from(commits(&mut authority, &format!("a{}", author.random.usize(..ACTIONS))));
        if step % 30 == 29 {
            let before = states(&mut authority);
            authority = start(&store, &program);
            assert!(states(&mut authority) == before, "seed {seed}: a restart changed the data");
        }
    }
    let log = wait(|done| store.changes_since(first_version, done)).unwrap().unwrap_or_default();
    let logged_rows =
        log.iter().flat_map(|commit| &commit.states).flat_map(|state| &state.write.rows);
    let members = logged_rows.filter(|(row, _)| row.is_member()).count();

    let (expected, mut stored) = (states(&mut authority), wait(|done| store.load(done)).unwrap());
    assert_eq!(program.odd_rows(&stored).listed, [""; 0], "seed {seed}");
    // Without its seal, which would spare it the rules.
    stored.entries.clear();
    let export = Export::parse(&Export::of(stored).to_json()).unwrap();
    export.check(&program).unwrap_or_else(|error| panic!("seed {seed}: {error:?}"));
    let (copy, _copy_folder) = sqlite();
    export.import(&*copy, &program, Replacing::Nothing, None).unwrap();
    ir["states"][0]["name"] = "Another label".into();
    for store in [&copy, &store] {
        assert!(
            states(&mut start(store, &admit(&ir))) == expected,
            "seed {seed}: the data was not restored"
        );
    }

    // Its first commit conflicts, so it catches up through the log.
    (0..ACTIONS).find(|action| {
        commits(&mut behind, &format!("a{action}")) && behind.revision() >= authority.revision()
    });
    assert!(
        states(&mut behind) == states(&mut start(&store, &program)),
        "seed {seed}: the log misled an instance"
    );
    (committed, members)
}

#[test]
fn whatever_commits_can_be_exported_imported_and_restarted() {
    let seeds = std::env::var("AXIOM_SEEDS").map_or(30, |seeds| seeds.parse().unwrap());
    let (committed, members): (Vec<_>, Vec<_>) = (0..seeds).map(restore).unzip();
    let [committed, members] =
        [committed, members].map(|counts| counts.iter().sum::<usize>() as u64);
    assert!(
        (10 * seeds..55 * seeds).contains(&committed),
        "{committed} actions committed, which shows little"
    );
    assert!(members > 0, "no long list was written");
}

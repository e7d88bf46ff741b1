use std::collections::BTreeMap;
use std::sync::Arc;

use axiom_engine::Table;
use axiom_schema::FieldId;
use serde_json::{Value as Json, json};

use super::*;
use crate::adapter::{Commit, RevisedState};
use crate::{List, RowId, StateWrite};

fn view(revision: u64, limit: usize, states: &[(&str, Value)]) -> View {
    let shown = |(id, value): &(&str, Value)| ShownState {
        id: Id::new(id),
        value: Some(value.clone()),
        written_in: (*id != "derived").then_some(revision),
    };
    View {
        revision,
        subject: Subject::States(states.iter().map(shown).collect()),
        max_frame_bytes: limit,
    }
}

fn parsed(frames: Frames) -> Vec<Json> {
    frames.map(|frame| serde_json::from_slice(&frame.json).unwrap()).collect()
}

/// A client, as the manual describes one.
#[derive(Clone, Default)]
struct Replica {
    values: BTreeMap<String, Json>,
    rows: BTreeMap<String, BTreeMap<i64, Json>>,
}

impl Replica {
    fn follow(&mut self, frames: Frames, view: &View) {
        for Frame { json, id, has_more } in frames {
            assert!(json.len() <= view.max_frame_bytes);
            assert_eq!(id.map(String::from), (!has_more).then(|| view.revision.to_string()));
            let frame: Json = serde_json::from_slice(&json).unwrap();
            assert_eq!((&frame["more"], &frame["stale"]), (&json!(has_more), &json!([])));
            for (id, value) in frame["changes"].as_object().unwrap() {
                self.rows.remove(id);
                self.values.insert(id.clone(), value.clone());
            }
            for (id, change) in frame["rows"].as_object().unwrap() {
                let rows = self.rows.entry(id.clone()).or_default();
                if change["replace"] == true {
                    rows.clear();
                }
                for id in change["delete"].as_array().unwrap().iter() {
                    rows.remove(&id.as_i64().unwrap());
                }
                rows.extend(
                    change["put"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(|it| (it[0].as_i64().unwrap(), it[1].clone())),
                );
            }
        }
        let Subject::States(states) = &view.subject else { unreachable!() };
        for ShownState { id, value, .. } in states {
            let rows = self.rows.get(id.as_str()).map(|rows| rows.values().cloned().collect());
            assert_eq!(
                rows.unwrap_or_else(|| self.values[id.as_str()].clone()),
                json!(value),
                "{id}"
            );
        }
    }
}

#[test]
fn a_listener_that_follows_lags_or_resumes_has_the_state() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (limit, span) =
            ([256, 700, 65_536][seed as usize % 3], [4, 20, 100, 600][seed as usize % 4]);
        let (mut table, mut log, mut earlier) =
            (Table::default(), Vec::new(), Vec::<(View, Replica)>::new());
        for revision in 1..12 {
            let count = if revision == 1 { span as usize } else { random.usize(..20) };
            let mut row = || {
                (
                    RowId(random.i64(-span..span)),
                    (random.u8(..3) > 0).then(|| "é\n".repeat(random.usize(..9)).into()),
                )
            };
            let rows: Vec<(_, Option<Value>)> = (0..count).map(|_| row()).collect();
            for (id, value) in &rows {
                table.put(*id, value.clone());
            }
            let write = StateWrite { state_id: Id::new("stored"), replace: false, rows };
            log.push(Commit {
                states: vec![RevisedState { revision, write }],
                ..Commit::default()
            });

            let stored = Value::from(List::of_table(Arc::new(table.clone())));
            let computed: Vec<_> =
                table.rows().values().take(random.usize(..30)).cloned().collect();
            let derived = [Value::Null, stored.clone(), computed.clone().into(), computed.into()]
                [random.usize(..4)]
            .clone();
            let number = Value::from(f64::from(random.u8(..2)));
            let now = view(
                revision,
                limit,
                &[("stored", stored), ("number", number), ("derived", derived)],
            );
            let mut fresh = Replica::default();
            fresh.follow(now.opening(None, &Touched::default()), &now);
            if let Some((before, replica)) = random.choice(&earlier) {
                replica.clone().follow(now.since(before), &now);
                for touched in [Touched::after(before.revision, &log), Touched::default()] {
                    replica
                        .clone()
                        .follow(now.opening(Some(&before.revision.to_string()), &touched), &now);
                }
            }
            earlier.push((now, fresh));
        }
    }
}

#[test]
fn a_frame_may_be_as_large_as_its_limit_and_no_larger() {
    for wrap in [|text: String| Value::from(text), |text: String| Value::from(vec![text.into()])] {
        let frames = |length, limit| {
            view(1, limit, &[("text", wrap("x".repeat(length)))]).opening(None, &Touched::default())
        };
        let limit = frames(300, 65_536).next().unwrap().json.len();
        assert_eq!(frames(300, limit).map(|frame| frame.json.len()).collect::<Vec<_>>(), [limit]);
        assert!(frames(301, limit).all(|frame| frame.json.len() <= limit));
        assert_eq!(parsed(frames(1_000_000, limit)).last().unwrap()["stale"], json!(["text"]));
    }
    let frames =
        view(1, 256, &[("text", "x".repeat(200).into())]).opening(None, &Touched::default());
    assert_eq!(parsed(frames)[0]["stale"], json!(["text"]));
}

#[test]
fn a_listener_of_events_is_told_when_it_has_missed_some() {
    let mut recent = Recent::new(Some(FieldId::new("id")), 0);
    let mut raise = |ids: std::ops::Range<u32>| {
        for id in ids {
            recent.push(Value::from(&json!({"id": id})));
        }
        View { revision: 0, subject: Subject::Event(recent.clone()), max_frame_bytes: 256 }
    };
    let (first, within, beyond) = (raise(0..1), raise(1..4097), raise(4097..4098));
    assert_eq!(
        parsed(within.since(&first))[0],
        json!({"kind": "event", "id": "1", "payload": {"id": 1}})
    );
    let missed = parsed(beyond.since(&first));
    assert_eq!(
        (&missed[0], &missed[1]["id"], missed.len()),
        (&json!({"kind": "gap"}), &json!("2"), 4097)
    );

    let opening = |last_id| parsed(beyond.opening(last_id, &Touched::default()));
    assert_eq!(
        [None, Some("4097"), Some("4096"), Some("0")].map(|id| opening(id).len()),
        [0, 0, 1, 4097]
    );
    let has_id = |id: &str| recent.id_of(&Value::from(&json!({"id": id}))).is_some();
    assert_eq!(
        [&"x".repeat(128), &"x".repeat(129), "a\ndata: b", ""].map(has_id),
        [true, false, false, false]
    );
}

#[test]
fn a_derivation_that_fails_is_named_and_never_shown_as_a_value() {
    let healthy = view(1, 1000, &[("derived", vec![Value::from(1.0)].into())]);
    let failed = ShownState { id: Id::new("derived"), value: None, written_in: None };
    let failing =
        View { revision: 2, subject: Subject::States(vec![failed]), max_frame_bytes: 1000 };
    let frame = &parsed(failing.since(&healthy))[0];
    assert_eq!(
        (&frame["failed"], &frame["changes"], &frame["rows"]),
        (&json!(["derived"]), &json!({}), &json!({}))
    );
    assert!(failing.since(&failing).is_empty());
    let frame = &parsed(healthy.since(&failing))[0];
    assert_eq!(frame["rows"]["derived"], json!({"replace": true, "put": [[0, 1]], "delete": []}));
    assert_eq!(frame.get("failed"), None);
}

//! Lists inside a row or a record.

use super::support::*;
use crate::{Applied, List, StateWrite, Value};

fn with_parts(holder: &Json, length: usize) -> App {
    let parts = part(holder.clone(), "parts");
    let row = json!({"id": "r", "parts": (0..length).map(|id| json!({"id": id.to_string(), "n": 1})).collect::<Json>()});
    Ir::new()
        .constraint(Some("part"), op(get("part.n"), "gte", lit(0)))
        .transition("part", op(not(get("new")), "or", op(get("new.n"), "gte", get("old.n"))))
        .does("add", [insert(parts.clone(), get("x"))])
        .does("edit", [set(part(by_id(parts.clone(), get("x.id")), "n"), get("x.n"))])
        .does("drop", [remove(by_id(parts, get("x.id")))])
        .does("count", [set(part(holder.clone(), "n"), get("x.n"))])
        .start()
        .holding(
            if *holder == whole("one") { "one" } else { "rows" },
            if *holder == whole("one") { row } else { json!([row]) },
        )
}

fn holders() -> [Json; 2] {
    [by_id(whole("rows"), lit("r")), whole("one")]
}

/// The writes as another instance reads them from the log.
fn logged(applied: &Applied) -> Vec<StateWrite> {
    applied
        .writes
        .iter()
        .map(|write| StateWrite { rows: write.taken_apart(), ..write.clone() })
        .collect()
}

#[test]
fn changing_one_member_takes_the_same_steps_and_writes_as_much_whatever_the_length() {
    for holder in holders() {
        let [few, many] = [10, 3000].map(|length| {
            let (mut app, mut follower) =
                (with_parts(&holder, length), with_parts(&holder, length));
            app.state.settle();
            [("add", "new"), ("edit", "7"), ("drop", "8"), ("count", "")].map(|(action, id)| {
                let mut writes = Vec::new();
                let steps = app.steps(|app| {
                    writes = logged(&app.run(action, json!({"id": id, "n": 2})).unwrap())
                });
                for write in &writes {
                    follower.state.apply(write);
                }
                assert_eq!(
                    [follower.json("rows"), follower.json("one")],
                    [app.json("rows"), app.json("one")]
                );
                let values =
                    writes.iter().flat_map(|write| &write.rows).map(|(_, value)| value.as_ref());
                (steps, values.map(|value| value.map_or(1, Value::weight)).sum::<u64>())
            })
        });
        assert_eq!(few, many);
    }
}

#[test]
fn a_member_is_checked_as_a_row_is() {
    for holder in holders() {
        let mut app = with_parts(&holder, 50);
        for (action, member, code) in [
            ("add", json!({"id": "7", "n": 1}), "DUPLICATE_IDENTITY"),
            ("add", json!({"id": "a", "n": -1}), "CONSTRAINT_VIOLATION"),
            ("add", json!({"n": 1}), "REQUIRED_FIELD_MISSING"),
            ("add", json!(null), "TYPE_MISMATCH"),
            ("edit", json!({"id": "7", "n": 0}), "TRANSITION_CONSTRAINT_VIOLATION"),
        ] {
            assert_eq!(app.codes(action, member), [code]);
        }
        assert_eq!(
            [app.codes("drop", json!({"id": "7"})), app.codes("add", json!({"id": "7", "n": 0}))],
            [NONE, NONE]
        );
    }
}

#[test]
fn an_edited_list_holds_what_a_vector_would() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut list, mut model) = (List::from(Vec::new()), Vec::<Value>::new());
    for _ in 0..5000 {
        let (before, model_before) = (list.clone(), model.clone());
        let (member, position) =
            (Value::from(f64::from(random.u8(..3))), random.usize(..=model.len()));
        let key = list.keyed().nth(position).map(|(key, _)| key);
        if let Some(long) = list.as_long() {
            assert_eq!(long.key_at(position).map(|(key, _)| key), key);
        }
        match (key, random.u8(..5)) {
            (Some(key), 0..=2) => (list, _) = (list.with(key, None), model.remove(position)),
            (Some(key), 3) => {
                (list, model[position]) = (list.with(key, Some(member.clone())), member)
            }
            _ => {
                for at_start in [true, false] {
                    list = list.with_new(member.clone(), at_start);
                    model.insert(if at_start { 0 } else { model.len() }, member.clone());
                }
            }
        }
        assert_eq!(list.iter().cloned().collect::<Vec<_>>(), model);
        assert_eq!(list == before, model == model_before);
        assert_eq!(Value::from(list.clone()).weight(), 1 + model.len() as u64);
    }
}

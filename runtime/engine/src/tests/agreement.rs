//! The engine against a naive one that remembers nothing and rechecks everything.

use std::collections::BTreeMap;

use axiom_schema::Id;

use super::random::{ACTIONS, Author};
use super::support::*;
use crate::{Applied, RowId, StateWrite, Value};

const STORED: [&str; 4] = ["rows", "spare", "one", "limit"];
const OBSERVABLE: [&str; 9] = ["rows", "one", "limit", "v0", "d0", "v1", "d1", "v2", "d2"];

/// What a store would hold, had it seen the commits alone.
#[derive(Clone, Default)]
struct Persisted(BTreeMap<Id, BTreeMap<RowId, Value>>);

impl Persisted {
    fn write(&mut self, write: &StateWrite) {
        let rows = self.0.entry(write.state_id).or_default();
        rows.retain(|_, _| !write.replace);
        for (row, value) in &write.taken_apart() {
            match value {
                Some(value) => rows.insert(*row, value.clone()),
                None => rows.remove(row),
            };
        }
    }

    fn value(&self, state: &str) -> Option<Value> {
        let rows = self.0.get(&Id::new(state))?;
        let rows = rows.iter().map(|(row, value)| (*row, Some(value.clone()))).collect();
        let mut write = StateWrite { state_id: Id::new(state), replace: true, rows };
        write.put_together().unwrap();
        match &write.rows[..] {
            [(RowId::WHOLE, value)] => value.clone(),
            rows => {
                Some(rows.iter().filter_map(|(_, value)| value.clone()).collect::<Vec<_>>().into())
            }
        }
    }
}

/// Returns how many actions committed.
fn hold_equal(seed: u64) -> usize {
    let mut author = Author::new(seed);
    let program = author.application().program();
    let mut apps = [App::of(program.naive()), App::of(program)];
    let mut persisted = Persisted::default();
    let mut unconfirmed: Vec<([Applied; 2], Persisted)> = Vec::new();
    let mut commits = 0;
    for step in 0..40 {
        let at = format!("seed {seed}, step {step}");
        if step % 16 == 0 {
            let write = StateWrite::whole(Id::new("rows"), &(&author.rows()).into());
            for app in apps.iter_mut() {
                app.state.apply(&write);
            }
            persisted.write(&write);
            unconfirmed.clear();
        }
        let (action, argument) = (format!("a{}", author.random.usize(..ACTIONS)), author.row());
        let principal = Value::from(&author.row());
        for app in apps.iter_mut() {
            app.principal = principal.clone();
        }
        let draws_before = apps[0].counter.0;
        let before = OBSERVABLE.map(|state| apps[0].try_read(state));
        apps[1].counter.0 = apps[0].counter.0;
        match apps.each_mut().map(|app| app.run(&action, argument.clone())) {
            [Ok(naive), Ok(real)] => {
                assert_eq!((&naive.writes, &naive.changes), (&real.writes, &real.changes), "{at}");
                assert_eq!(naive.failed, real.failed, "{at}");
                if apps[0].counter.0 == draws_before {
                    let after = OBSERVABLE.map(|state| (Id::new(state), apps[0].try_read(state)));
                    let failed: Vec<_> =
                        after.iter().filter(|(_, value)| value.is_none()).map(|it| it.0).collect();
                    let differing =
                        after.into_iter().zip(before).filter(|(after, before)| after.1 != *before);
                    let changes: Vec<_> =
                        differing.filter_map(|((id, value), _)| Some((id, value?))).collect();
                    assert_eq!((&real.changes, &real.failed), (&changes, &failed), "{at}");
                    apps[1].counter.0 = apps[0].counter.0;
                }
                let earlier = persisted.clone();
                for write in &real.writes {
                    persisted.write(write);
                }
                unconfirmed.push(([naive, real], earlier));
                commits += 1;
            }
            [naive, real] => assert_eq!(naive.err(), real.err(), "{at}"),
        }
        assert_eq!(apps[0].counter.0, apps[1].counter.0, "{at}: draws");
        while author.random.u8(0..6) == 0
            && let Some((applied, earlier)) = unconfirmed.pop()
        {
            for (app, applied) in apps.iter_mut().zip(applied) {
                app.state.undo(applied.undo);
            }
            persisted = earlier;
        }
        for state in STORED {
            let [naive, real] = apps.each_mut().map(|app| app.read(state));
            assert!(naive.is_identical(&real), "{at}: {state}");
            assert!(
                persisted.value(state).is_none_or(|stored| stored.is_identical(&real)),
                "{at}: stored {state}"
            );
        }
    }
    commits
}

#[test]
fn the_engine_agrees_with_one_that_rechecks_everything() {
    let seeds = std::env::var("AXIOM_SEEDS").map_or(300, |seeds| seeds.parse().unwrap());
    let commits: usize = axiom_schema::with_stack(|| (0..seeds).map(hold_equal).sum());
    assert!(commits as u64 > 5 * seeds, "only {commits} actions committed, which shows little");
}

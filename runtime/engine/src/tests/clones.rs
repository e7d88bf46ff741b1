//! A clone of a state behaves as its original would, and neither disturbs the other.

use axiom_schema::{Diagnostic, with_stack};

use super::random::{ACTIONS, Author};
use super::support::*;
use crate::{Applied, Value};

const STATES: [&str; 10] = ["rows", "spare", "one", "limit", "v0", "d0", "v1", "d1", "v2", "d2"];

struct RandomCall {
    action: String,
    argument: Json,
    principal: Value,
}

impl RandomCall {
    fn new(author: &mut Author) -> Self {
        Self {
            action: format!("a{}", author.random.usize(..ACTIONS)),
            argument: author.row(),
            principal: Value::from(&author.row()),
        }
    }

    fn on(&self, app: &mut App) -> Result<Applied, Vec<Diagnostic>> {
        app.principal = self.principal.clone();
        app.run(&self.action, self.argument.clone())
    }
}

fn values(app: &mut App) -> [Option<Value>; STATES.len()] {
    STATES.map(|state| app.try_read(state))
}

/// Runs the same calls on a state that is cloned before each of them, and on a control that is
/// never cloned. Returns how many of the calls committed.
fn compare_with_control(seed: u64) -> usize {
    let mut author = Author::new(seed);
    let (ir, rows) = (author.application(), author.rows());
    let mut control = ir.start().holding("rows", rows.clone());
    let mut app = ir.start().holding("rows", rows);
    let mut left_behind = Vec::new();
    let mut commits = 0;
    for round in 0..20 {
        let at = format!("seed {seed}, round {round}");

        let mut scratch = app.clone();
        for _ in 0..3 {
            _ = RandomCall::new(&mut author).on(&mut scratch);
        }
        let earlier = app.clone();
        let expected = values(&mut control);
        assert_eq!(values(&mut app), expected, "{at}: a clone changed its original");
        left_behind.push((earlier, expected));

        let (call, mut twin) = (RandomCall::new(&mut author), app.clone());
        let outcome = call.on(&mut control);
        assert_eq!(call.on(&mut twin), outcome, "{at}: the clone");
        assert_eq!(call.on(&mut app), outcome, "{at}: the original");
        commits += usize::from(outcome.is_ok());
        if author.random.bool() {
            app = twin;
        }
    }
    for (round, (mut earlier, expected)) in left_behind.into_iter().enumerate() {
        assert_eq!(values(&mut earlier), expected, "seed {seed}: the clone of round {round} moved");
    }
    commits
}

#[test]
fn clones_agree_on_the_same_calls_and_leave_each_other_alone() {
    let seeds = std::env::var("AXIOM_SEEDS").map_or(100, |seeds| seeds.parse().unwrap());
    let commits: usize = with_stack(|| (0..seeds).map(compare_with_control).sum());
    assert!(commits as u64 > 2 * seeds, "only {commits} actions committed, which shows little");
}

//! Runs the simulation over many seeds, and checks that they reached every case.
//! `AXIOM_SEEDS` asks for more runs, and `AXIOM_SEED` for one alone.

use std::collections::BTreeMap;
use std::thread;

use axiom_schema::with_stack;

use super::Call;
use super::crashes::{CALLS, application, simulate};

const SEEDS: u64 = 1000;
/// How many kinds of event the tally names. Each must happen.
const EVENT_KINDS: usize = 22;

#[derive(Debug, Default)]
pub struct Tally {
    /// How often a crash came while a call was on its way, by whether it had taken effect.
    pub crash_points: BTreeMap<(Call, bool), u64>,
    events: BTreeMap<&'static str, usize>,
}

impl Tally {
    pub fn count(&mut self, event: &'static str, count: usize) {
        *self.events.entry(event).or_default() += count;
    }

    fn plus(mut self, other: Self) -> Self {
        other
            .crash_points
            .into_iter()
            .for_each(|(point, count)| *self.crash_points.entry(point).or_default() += count);
        other.events.into_iter().for_each(|(event, count)| self.count(event, count));
        self
    }
}

/// Names the seed of a run that panics.
struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("To repeat this run, set AXIOM_SEED={}.", self.0);
        }
    }
}

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable)
        .ok()
        .map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} should be a number")))
}

fn run(seeds: impl Iterator<Item = u64>) -> Tally {
    let (program, mut tally) = (application().admit().unwrap(), Tally::default());
    // Outside `with_stack`, each call of the engine would map a stack of its own.
    with_stack(|| seeds.map(Seed).for_each(|seed| simulate(seed.0, &program, &mut tally)));
    tally
}

#[test]
fn no_crash_loses_or_repeats_a_delivery_an_effect_an_outcome_a_tick_a_step_or_a_blob() {
    if let Some(seed) = number_in("AXIOM_SEED") {
        return println!("{:?}", run(seed..=seed));
    }
    let seeds = number_in("AXIOM_SEEDS").unwrap_or(0).max(SEEDS);
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let tally = thread::scope(|scope| {
        let shares: Vec<_> = (0..cores as u64)
            .map(|first| scope.spawn(move || run((first..seeds).step_by(cores))))
            .collect();
        shares.into_iter().map(|share| share.join().unwrap()).fold(Tally::default(), Tally::plus)
    });
    println!("{tally:?}");
    let points = CALLS.into_iter().flat_map(|call| [(call, false), (call, true)]);
    let missed: Vec<_> = points.filter(|point| !tally.crash_points.contains_key(point)).collect();
    assert!(missed.is_empty(), "no crash came at {missed:?}");
    let unseen: Vec<_> = tally.events.iter().filter(|(_, count)| **count == 0).collect();
    assert!(
        unseen.is_empty() && tally.events.len() == EVENT_KINDS,
        "the runs were too tame: {:?}",
        tally.events
    );
}

//! Keeps the results of many queries up to date, at a cost that follows the rows that change.
//!
//! A *watch* is one query with one result, which any number of callers may share. Each changed row
//! is routed to the watches whose conditions pin its fields, and tested against those. A watch that
//! it concerns reads its page again, or adds the difference to its totals.

mod routes;
mod sharing;
mod watch;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use axiom_schema::{Diagnostic, with_stack};
use rustc_hash::FxHashMap;

use routes::Routes;
use watch::{Need, Watch, select_of};

use crate::query::{Links, SLICE_STEPS};
use crate::tables::changed_rows;
use crate::{BoundQuery, QueryAnswer, Table, Tables, Value};

/// The steps in which one call may test changed rows against watches, which is about a millisecond.
const MAX_STEPS_OF_TESTS: u64 = if cfg!(test) { 400 } else { 60_000 };
/// What one such test costs besides its expressions.
const STEPS_OF_TEST: u64 = 15;

/// No id is ever used for a second watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WatchId(u64);

#[derive(Clone, Debug)]
pub struct LiveResult {
    /// The revision at which the result became this one.
    pub revision: u64,
    /// The first items, as many as the query gives at once, or all its groups.
    pub answer: Result<Arc<QueryAnswer>, Diagnostic>,
}

/// All its queries and tables must be of one program.
#[derive(Default)]
pub struct LiveQueries {
    watches: FxHashMap<WatchId, Watch>,
    by_key: HashMap<Arc<str>, WatchId>,
    watches_made: u64,
    routes: Routes,
    /// The rows as they were last given, and their revision.
    seen: Vec<Arc<Table>>,
    revision: u64,
    /// The same with their indexes. They are kept only while a watch needs them, because each write
    /// must copy what a snapshot shares.
    newest: Option<Tables>,
    /// The watches that have a need, and no run under way.
    waiting: VecDeque<WatchId>,
    /// Those whose run takes more than one slice.
    running: VecDeque<WatchId>,
    evaluations: u64,
}

impl LiveQueries {
    /// Takes a query from [`BoundQuery::live`]. Those that are bound to have the same result get
    /// the same id. A new one is evaluated on the next tables that are given, if not on the last.
    pub fn watch(&mut self, query: BoundQuery) -> WatchId {
        let key: Arc<str> = sharing::sharing_key(&query, select_of(&query)).into();
        let id = *self.by_key.entry(Arc::clone(&key)).or_insert_with(|| {
            self.watches_made += 1;
            WatchId(self.watches_made)
        });
        let watch = self.watches.entry(id).or_insert_with(|| {
            let watch = Watch::new(query, key, &mut self.routes);
            self.routes.follow(id, &watch.source_routes);
            self.waiting.push_back(id);
            watch
        });
        watch.users += 1;
        id
    }

    /// Undoes one call of [`watch`](Self::watch).
    pub fn unwatch(&mut self, id: WatchId) {
        let Some(watch) = self.watches.get_mut(&id) else { return };
        watch.users -= 1;
        if watch.users > 0 {
            return;
        }
        self.routes.leave(id, &watch.source_routes);
        self.routes.leave(id, &watch.joined_routes);
        self.by_key.remove(&watch.key);
        self.watches.remove(&id);
        if self.watches.is_empty() {
            let Self { watches_made, evaluations, .. } = *self;
            *self = Self { watches_made, evaluations, ..Self::default() };
        }
    }

    /// Marks the watches whose result can differ on these tables. They may be any snapshot, an
    /// earlier one too, and the cost follows their difference from the last.
    pub fn advance_to(&mut self, tables: Tables, revision: u64) {
        if self.watches.is_empty() {
            return;
        }
        let seen = std::mem::replace(&mut self.seen, tables.tables().to_vec());
        let mut steps_left = MAX_STEPS_OF_TESTS;
        with_stack(|| {
            for (position, (old, new)) in seen.iter().zip(tables.tables()).enumerate() {
                if !Arc::ptr_eq(old, new) {
                    self.note_changes(&tables, position, old, &mut steps_left);
                }
            }
        });
        (self.newest, self.revision) = (Some(tables), revision);
        self.release_if_idle();
    }

    /// Each changed row is tested against the watches that follow it, for as long as `steps_left`
    /// lasts. From then on a watch that follows a changed row is simply read anew, which is done in
    /// slices.
    fn note_changes(&mut self, tables: &Tables, table: usize, old: &Table, steps_left: &mut u64) {
        let (mut followers, mut given_up) = (Vec::new(), BTreeSet::new());
        for (row, values) in changed_rows(old, &tables.tables()[table]) {
            let values = values.map(|value| value.filter(|value| value.as_record().is_some()));
            for record in values.into_iter().flatten().filter_map(Value::as_record) {
                for route in self.routes.of_row(table, record) {
                    let mut of_route = self.routes.followers(route).peekable();
                    if of_route.peek().is_some() && (*steps_left > 0 || given_up.insert(route)) {
                        followers.extend(of_route);
                    }
                }
            }
            followers.sort_unstable();
            followers.dedup();
            for (id, role) in followers.drain(..) {
                let watch = self.watches.get_mut(&id).expect("only a watch follows rows");
                let before = watch.need;
                *steps_left = steps_left.saturating_sub(STEPS_OF_TEST);
                if *steps_left == 0 {
                    watch.need = Need::Reading;
                } else if before != Need::Reading {
                    watch.note_change(tables, role, (row, values), steps_left);
                }
                if before == Need::Nothing && watch.need != before && watch.reading.is_none() {
                    self.waiting.push_back(id);
                }
            }
        }
    }

    pub fn has_work(&self) -> bool {
        self.newest.is_some() && !(self.waiting.is_empty() && self.running.is_empty())
    }

    /// Does one slice of the work that is new, and one of a long run. It returns the watches that
    /// got their first result or another one.
    pub fn work(&mut self) -> Vec<WatchId> {
        /// Starting a run costs about as much as this many expressions.
        const STEPS_OF_START: u64 = 100;
        let mut changed = Vec::new();
        let Some(tables) = self.newest.clone() else { return changed };
        let (long_run, mut steps) = (self.running.pop_front(), 0);
        with_stack(|| {
            while steps < SLICE_STEPS
                && let Some(id) = self.waiting.pop_front()
            {
                steps += STEPS_OF_START + self.start(id, &tables, &mut changed);
            }
            if let Some(id) = long_run {
                self.go_on(id, &mut changed);
            }
        });
        self.release_if_idle();
        changed
    }

    /// Returns the steps that it took.
    fn start(&mut self, id: WatchId, tables: &Tables, changed: &mut Vec<WatchId>) -> u64 {
        let Some(watch) = self.watches.get_mut(&id) else { return 0 };
        if std::mem::replace(&mut watch.need, Need::Nothing) == Need::Answer
            && let Some(answer) = watch.answer_of_totals()
        {
            let groups = if let QueryAnswer::Groups(groups) = &answer { groups.len() } else { 0 };
            if watch.set_result(Ok(answer), self.revision) {
                changed.push(id);
            }
            return 10 * groups as u64;
        }
        self.evaluations += 1;
        watch.start_reading(tables, self.revision);
        self.go_on(id, changed)
    }

    /// Does one slice of a run, and returns the steps that the run has taken so far.
    fn go_on(&mut self, id: WatchId, changed: &mut Vec<WatchId>) -> u64 {
        let Some(watch) = self.watches.get_mut(&id) else { return 0 };
        let Some((mut reading, revision)) = watch.reading.take() else { return 0 };
        let answer = reading.advance();
        let steps = reading.steps_spent();
        let Some(answer) = answer else {
            watch.reading = Some((reading, revision));
            self.running.push_back(id);
            // Until it ends, nobody knows which joined rows it will look for.
            self.follow_joined(id, None);
            return steps;
        };
        let links = watch.end_reading(std::mem::take(reading.findings()), answer.is_ok());
        if watch.set_result(answer, revision) {
            changed.push(id);
        }
        if watch.need != Need::Nothing {
            self.waiting.push_back(id);
        }
        self.follow_joined(id, links);
        steps
    }

    fn follow_joined(&mut self, id: WatchId, links: Option<Links>) {
        let watch = self.watches.get_mut(&id).expect("the watch has just worked");
        let routes = watch.routes_to_joined(links, &mut self.routes);
        self.routes.leave(id, &watch.joined_routes);
        self.routes.follow(id, &routes);
        watch.joined_routes = routes;
    }

    fn release_if_idle(&mut self) {
        if !self.has_work() {
            self.newest = None;
        }
    }

    /// `None` until it has been evaluated once.
    pub fn result(&self, id: WatchId) -> Option<&LiveResult> {
        self.watches.get(&id)?.result.as_ref()
    }

    /// Whether its result is that of the tables which were given last.
    pub fn is_current(&self, id: WatchId) -> bool {
        self.watches.get(&id).is_some_and(|it| it.need == Need::Nothing && it.reading.is_none())
    }

    /// How often a watch has read its rows anew.
    pub fn evaluations(&self) -> u64 {
        self.evaluations
    }
}

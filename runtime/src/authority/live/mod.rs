//! Live queries.
//!
//! The engine keeps each result up from the tables of every durable commit, and names the results
//! that changed. Only the streams of those are looked at: each has its caller checked anew, and is
//! then told the difference. All of that is done in slices between turns, so a commit pays only for
//! a snapshot of the tables.

mod bodies;
mod checks;
mod cursor;
mod delta;
mod mailbox;
mod news;
mod opening;
mod stream;
mod ticks;
mod usage;

use std::collections::BTreeSet;

use axiom_engine::{LiveQueries, Tables, WatchId};
use axiom_schema::{Diagnostic, Id};
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use self::bodies::Bodies;
use self::checks::Checks;
pub use self::delta::{apply_live_changes, live_key};
pub use self::mailbox::LiveStream;
pub use self::news::LiveNews;
use self::stream::Stream;
use self::ticks::Ticks;
use self::usage::Usage;
use super::codes::stopped;
use super::core::Core;
use super::{Authority, Settings};
use crate::adapter::Version;

/// An open live query.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LiveStatus {
    pub subscription_id: String,
    /// That of its newest message.
    pub revision: u64,
    /// How many of its messages are unread.
    pub pending: usize,
    pub query_id: Id,
}

/// What live queries take of an authority.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LiveTotals {
    pub streams: usize,
    /// The distinct results that those streams share.
    pub results: usize,
    /// An estimate of the memory that they hold.
    pub bytes: usize,
    /// How often a result has been read since the start.
    pub evaluations: u64,
    /// How many deltas and whole results have been made into messages since the start.
    pub bodies: u64,
}

pub(super) struct Live {
    queries: LiveQueries,
    snapshots: Snapshots,
    /// By a number of their own, since a stream and its resumption share their subscription.
    streams: FxHashMap<u64, Stream>,
    last_number: u64,
    streams_of_watch: FxHashMap<WatchId, BTreeSet<u64>>,
    /// The watches with a stream that waits for the result to catch up with it.
    lagging: FxHashSet<WatchId>,
    checks: Checks,
    ticks: Ticks,
    bodies: Bodies,
    usage: Usage,
}

/// The tables on their way from a commit to the engine.
#[derive(Default)]
struct Snapshots {
    /// A turn of the next commit will add a watch, which needs the tables even if they are the
    /// same.
    is_wanted: bool,
    /// Those of the commit in flight. By the time that it is durable, later turns may have changed
    /// the state.
    sent: Option<(Tables, Version)>,
    /// The newest durable ones, until the next slice takes them.
    durable: Option<Tables>,
    /// The version of the newest durable ones, unless the store has been read anew since.
    version: Option<Version>,
    revision: u64,
}

impl Live {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            queries: LiveQueries::default(),
            snapshots: Snapshots::default(),
            streams: FxHashMap::default(),
            last_number: 0,
            streams_of_watch: FxHashMap::default(),
            lagging: FxHashSet::default(),
            checks: Checks::default(),
            ticks: Ticks::new(settings),
            bodies: Bodies::default(),
            usage: Usage::new(settings),
        }
    }

    /// The state is exactly that of a commit which is about to be sent.
    pub(super) fn note_sent(&mut self, core: &mut Core, version: Version) {
        let snapshots = &mut self.snapshots;
        let is_news = !self.streams.is_empty() && snapshots.version != Some(version);
        let is_needed = std::mem::take(&mut snapshots.is_wanted) || is_news;
        snapshots.sent = is_needed.then(|| (core.state.tables(), version));
    }

    pub(super) fn note_durable(&mut self) {
        let snapshots = &mut self.snapshots;
        if let Some((tables, version)) = snapshots.sent.take() {
            snapshots.durable = Some(tables);
            (snapshots.version, snapshots.revision) = (Some(version), version.revision);
        }
    }

    pub(super) fn note_load(&mut self) {
        self.snapshots.version = None;
    }

    pub(super) fn has_work(&self) -> bool {
        self.snapshots.durable.is_some() || self.checks.can_begin() || self.queries.has_work()
    }

    fn join(&mut self, watch: WatchId, number: u64) {
        self.streams_of_watch.entry(watch).or_default().insert(number);
    }

    fn leave(&mut self, watch: WatchId, number: u64) {
        self.queries.unwatch(watch);
        let Some(numbers) = self.streams_of_watch.get_mut(&watch) else { return };
        numbers.remove(&number);
        if numbers.is_empty() {
            self.streams_of_watch.remove(&watch);
            self.lagging.remove(&watch);
        }
    }

    /// Ends a stream, if it is open. `why` is `None` if its listener has closed it.
    fn end(&mut self, core: &Core, number: u64, why: Option<Diagnostic>) {
        let Some(mut stream) = self.streams.remove(&number) else { return };
        self.leave(stream.view.watch, number);
        self.usage.release(&stream.permit);
        self.ticks.remove(number);
        self.count(
            core,
            Some(stream.shape.query_id),
            if why.is_some() { "ended" } else { "closed" },
        );
        stream.mailbox.last_words = why;
    }

    fn count(&self, core: &Core, query_id: Option<Id>, outcome: &'static str) {
        let telemetry = &core.adapters.telemetry;
        telemetry.count("live.stream", query_id.map_or("", Id::as_str), outcome);
        telemetry.level("live.streams", "", self.streams.len());
    }

    pub(super) fn stop(&mut self, core: &Core) {
        for number in self.streams.keys().copied().collect::<Vec<_>>() {
            self.end(core, number, Some(stopped()));
        }
    }
}

/// One slice: takes in the newest tables, reads what they may have changed, and has the callers of
/// changed results checked.
pub(super) fn work(authority: &mut Authority) {
    let live = &mut authority.live;
    if let Some(tables) = live.snapshots.durable.take() {
        live.queries.advance_to(tables, live.snapshots.revision);
    }
    let mut changed = live.queries.work();
    changed.extend(live.lagging.extract_if(|watch| live.queries.is_current(*watch)));
    for numbers in changed.iter().filter_map(|watch| live.streams_of_watch.get(watch)) {
        for &number in numbers {
            live.checks.add_for_news(&mut live.streams, number);
        }
    }
    checks::begin_some(authority);
}

fn subscription_id(subscription: u64) -> String {
    format!("live_{subscription}")
}

impl Authority {
    /// The open live queries, oldest first.
    pub fn inspect_live_queries(&self) -> Vec<LiveStatus> {
        let mut streams: Vec<_> = self.live.streams.iter().collect();
        streams.sort_unstable_by_key(|(number, _)| **number);
        let status = |(_, stream): (_, &Stream)| LiveStatus {
            subscription_id: subscription_id(stream.subscription),
            revision: stream.told.revision,
            pending: stream.mailbox.len(),
            query_id: stream.shape.query_id,
        };
        streams.into_iter().map(status).collect()
    }

    pub fn live_totals(&self) -> LiveTotals {
        let live = &self.live;
        LiveTotals {
            streams: live.streams.len(),
            results: live.streams_of_watch.len(),
            bytes: live.usage.bytes(),
            evaluations: live.queries.evaluations(),
            bodies: live.bodies.count,
        }
    }

    /// Numbers new subscriptions after those of an authority that this one replaces.
    pub(crate) fn follow_subscriptions_of(&mut self, earlier: &Self) {
        self.live.last_number = earlier.live.last_number;
    }
}

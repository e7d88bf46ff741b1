//! Checks a stream's caller anew, and only then tells it a result.
//!
//! The result is picked before the credential is verified, so no message shows what was committed
//! after a right was taken away. A query's rules see nothing that can change but the principal, so
//! they are judged again only if that differs.

use std::collections::VecDeque;

use axiom_engine::BoundQuery;
use axiom_schema::Diagnostic;
use rustc_hash::FxHashMap;

use super::Live;
use super::cursor::LiveCursor;
use super::stream::{Stream, Untold, View};
use crate::Value;
use crate::authority::Authority;
use crate::authority::codes::as_denial;
use crate::authority::core::{Core, authenticate};
use crate::authority::cursors::Sealer;

/// How many streams one slice looks at.
const STREAMS_PER_SLICE: usize = 32;
/// How many checks may wait for the authenticator. Those of the timer get half of the room, so that
/// they never keep news waiting.
const MAX_UNDER_WAY: usize = 128;

/// The streams that wait for a check, by number.
#[derive(Default)]
pub(super) struct Checks {
    for_news: VecDeque<u64>,
    by_time: VecDeque<u64>,
    under_way: usize,
}

impl Checks {
    pub(super) fn add_for_news(&mut self, streams: &mut FxHashMap<u64, Stream>, number: u64) {
        let Some(stream) = streams.get_mut(&number) else { return };
        if !std::mem::replace(&mut stream.checks.is_due_for_news, true) {
            self.for_news.push_back(number);
        }
    }

    pub(super) fn add_by_time(&mut self, streams: &mut FxHashMap<u64, Stream>, number: u64) {
        let Some(stream) = streams.get_mut(&number) else { return };
        if !std::mem::replace(&mut stream.checks.is_due_by_time, true) {
            self.by_time.push_back(number);
        }
    }

    pub(super) fn can_begin(&self) -> bool {
        (!self.for_news.is_empty() && self.under_way < MAX_UNDER_WAY)
            || (!self.by_time.is_empty() && self.under_way < MAX_UNDER_WAY / 2)
    }
}

pub(super) fn begin_some(authority: &mut Authority) {
    // The timer's checks get one place in each slice, or steady news would put them off for ever.
    for place in 0..STREAMS_PER_SLICE {
        let checks = &mut authority.live.checks;
        if !checks.can_begin() {
            break;
        }
        let is_by_time = checks.for_news.is_empty() || (place == 0 && !checks.by_time.is_empty());
        let queue = if is_by_time { &mut checks.by_time } else { &mut checks.for_news };
        if let Some(number) = queue.pop_front() {
            begin(authority, number, is_by_time);
        }
    }
    let Live { checks, bodies, queries, .. } = &mut authority.live;
    if checks.for_news.is_empty() && checks.under_way == 0 && !queries.has_work() {
        bodies.forget();
    }
}

fn begin(authority: &mut Authority, number: u64, is_by_time: bool) {
    let Authority { core, live, .. } = authority;
    let Some(stream) = live.streams.get_mut(&number) else { return };
    if is_by_time {
        stream.checks.is_due_by_time = false;
    } else {
        stream.checks.is_due_for_news = false;
    }
    // The end of that check looks for news again.
    if stream.checks.is_under_way {
        return;
    }
    if stream.is_ahead_of_result(&live.queries) {
        live.lagging.insert(stream.view.watch);
    }
    let untold = stream.untold(&live.queries, live.snapshots.revision);
    if untold.is_none() && !is_by_time {
        return;
    }
    stream.checks.is_under_way = true;
    live.checks.under_way += 1;
    authenticate(core, stream.credential.as_deref(), move |authority, principal| {
        authority.live.checks.under_way -= 1;
        judge(authority, number, principal, untold);
    });
}

fn judge(
    authority: &mut Authority,
    number: u64,
    principal: Result<Value, Diagnostic>,
    untold: Option<Untold>,
) {
    let Authority { core, live, .. } = authority;
    let Some(stream) = live.streams.get(&number) else { return };
    let query_id = stream.shape.query_id;
    let principal = match principal {
        Ok(principal) if principal == stream.view.principal => {
            return finish(live, core, number, untold);
        }
        Ok(principal) => principal,
        Err(why) => return live.end(core, number, Some(as_denial(why, Some(query_id)))),
    };
    let query = match bind(core, query_id.as_str(), &stream.arguments, principal.clone()) {
        Ok(query) => query,
        Err(why) => return live.end(core, number, Some(why)),
    };
    // A new watch needs tables that are known to be durable, which only a turn can give.
    let decide = |authority: &mut Authority| {
        authority.live.snapshots.is_wanted = true;
        authority.cursors.stage_sealer(&mut authority.core)
    };
    core.queue.chore("live-claims", decide, move |Authority { core, live, .. }, sealer| {
        let Some(subscription) = live.streams.get(&number).map(|it| it.subscription) else {
            return;
        };
        match sealer {
            Ok(sealer) => {
                let view = take_view(live, core, query, principal, &sealer, subscription);
                let is_same_result = change_view(live, number, view);
                finish(live, core, number, untold.filter(|_| is_same_result));
            }
            Err(why) => live.end(core, number, Some(why)),
        }
    });
}

/// Says whether the new view shows the same rows as the old one.
fn change_view(live: &mut Live, number: u64, view: View) -> bool {
    let watch = view.watch;
    let stream = live.streams.get_mut(&number).expect("the stream is open");
    let old_watch = std::mem::replace(&mut stream.view, view).watch;
    live.leave(old_watch, number);
    live.join(watch, number);
    watch == old_watch
}

fn finish(live: &mut Live, core: &Core, number: u64, untold: Option<Untold>) {
    let Some(stream) = live.streams.get_mut(&number) else { return };
    stream.checks.is_under_way = false;
    match untold.map_or(Ok(()), |untold| stream.tell(untold, &mut live.bodies)) {
        Ok(()) => live.checks.add_for_news(&mut live.streams, number),
        Err(why) => live.end(core, number, Some(why)),
    }
}

/// Judges the query's rules for this caller. A stream has room for one diagnostic, so that holds
/// the messages of all.
pub(super) fn bind(
    core: &Core,
    query_id: &str,
    arguments: &Value,
    principal: Value,
) -> Result<BoundQuery, Diagnostic> {
    let caller = core.client(principal);
    BoundQuery::live(&core.program, query_id, arguments, &caller).map_err(|diagnostics| {
        let join = |mut first: Diagnostic, other: Diagnostic| {
            first.message.extend([" ", &other.message]);
            first
        };
        diagnostics.into_iter().reduce(join).expect("a refusal has a diagnostic")
    })
}

/// Adds a watch. Call it only in the conclusion of a turn that has asked for the tables.
pub(super) fn take_view(
    live: &mut Live,
    core: &Core,
    query: BoundQuery,
    principal: Value,
    sealer: &Sealer,
    subscription: u64,
) -> View {
    let cursor = LiveCursor::new(subscription, &core.program, &query).seal(sealer).into();
    let since_revision = core.commits.durable_revision();
    View { principal, watch: live.queries.watch(query), cursor, since_revision }
}

//! Work on every core.

use std::ops::Range;

use axiom_schema::with_stack;
use rayon::prelude::*;

/// Enough that handing a run to another core costs little beside doing it.
pub(crate) const NODES_PER_RUN: usize = 128;

/// `work` for each number, with the results in order. A single piece stays on this thread, so that
/// a small graph never starts the pool.
///
/// Never call this inside a salsa query: a thread that waits here takes on other work, which may
/// query another database.
pub fn map<T: Send>(pieces: Range<usize>, work: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    map_with(pieces, (), |(), piece| work(piece))
}

/// Like [`map`], where each core works with a clone of `state`.
pub fn map_with<S: Clone + Send, T: Send>(
    pieces: Range<usize>,
    state: S,
    work: impl Fn(&S, usize) -> T + Sync + Send,
) -> Vec<T> {
    if pieces.len() < 2 {
        return pieces.map(|piece| work(&state, piece)).collect();
    }
    pieces.into_par_iter().map_with(state, |state, piece| work(state, piece)).collect()
}

/// `work` for each run of `items`, with the results in order.
pub fn map_runs<I: Sync, T: Send>(items: &[I], work: impl Fn(&[I]) -> T + Sync + Send) -> Vec<T> {
    map(0..items.len().div_ceil(NODES_PER_RUN), |run| {
        let start = run * NODES_PER_RUN;
        with_stack(|| work(&items[start..items.len().min(start + NODES_PER_RUN)]))
    })
}

/// Cuts the positions of many nodes into stretches. Where every core's results are gathered and
/// then merged, going stretch by stretch keeps those of a large graph from being held twice.
pub fn batches(count: usize) -> impl Iterator<Item = Range<usize>> {
    const NODES_PER_BATCH: usize = 64 * NODES_PER_RUN;
    (0..count).step_by(NODES_PER_BATCH).map(move |start| start..count.min(start + NODES_PER_BATCH))
}

/// `work` for each share of a job on this many nodes, with its position.
pub fn for_each_share<T: Send>(
    shares: &mut [T],
    nodes: usize,
    work: impl Fn(usize, &mut T) + Sync + Send,
) {
    if nodes <= NODES_PER_RUN {
        shares.iter_mut().enumerate().for_each(|(at, share)| work(at, share));
    } else {
        shares.par_iter_mut().enumerate().for_each(|(at, share)| work(at, share));
    }
}

//! Spreading files over the cores.

use std::thread;

use parking_lot::Mutex;

/// The result of `work` for each item, in their order. A core takes the next item when it is free,
/// since files differ in size.
pub(super) fn map<T: Send, U: Send>(items: Vec<T>, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    let threads =
        if items.len() > 1 { thread::available_parallelism().map_or(1, usize::from) } else { 1 };
    let others = 1..threads.min(items.len());
    let queue = Mutex::new(items.into_iter().enumerate());
    let drain = || {
        std::iter::from_fn(|| queue.lock().next())
            .map(|(at, item)| (at, work(item)))
            .collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        // A thread that cannot start leaves its share to the rest.
        let start = |_| {
            thread::Builder::new().stack_size(crate::STACK_BYTES).spawn_scoped(scope, drain).ok()
        };
        let workers: Vec<_> = others.filter_map(start).collect();
        let mut results = drain();
        for worker in workers {
            results.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

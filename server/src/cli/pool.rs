//! Rayon's global pool, on which files are checked and large graphs are read.

use std::sync::mpsc;
use std::thread;

use axiom_session::HELPER_STACK_BYTES;
use axiom_session::stdio::left_to_map;
use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// Makes the calling thread the first worker, and starts one for each other core. Work that is too
/// small to share therefore never leaves the calling thread.
pub(super) fn start() {
    // Rayon gives up on the whole pool if one thread cannot start. So the threads are started
    // first, and the pool is as large as they allow.
    let mut waiting = Vec::new();
    for _ in 0..helper_count() {
        let (sender, receiver) = mpsc::channel::<ThreadBuilder>();
        let builder = thread::Builder::new().name("worker".into()).stack_size(HELPER_STACK_BYTES);
        if builder.spawn(move || receiver.recv().map(ThreadBuilder::run).is_ok()).is_ok() {
            waiting.push(sender);
        }
    }
    ThreadPoolBuilder::new()
        .num_threads(waiting.len() + 1)
        .use_current_thread()
        .spawn_handler(|worker| {
            waiting[worker.index() - 1].send(worker).expect("the thread waits for its worker");
            Ok(())
        })
        .build_global()
        .expect("nothing has used the pool yet");
}

/// At least one, since the calling thread may be blocked while another thread hands work to the
/// pool.
fn helper_count() -> usize {
    let other_cores = thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
    if other_cores <= 1 {
        return 1;
    }
    // A cap on memory counts a stack in full, so the stacks may take only an eighth of what is
    // left.
    let affordable = left_to_map().map_or(usize::MAX, |bytes| bytes / 8 / HELPER_STACK_BYTES);
    other_cores.min(affordable).max(1)
}

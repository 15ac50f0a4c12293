//! The threads on which an async call waits for the disk or the remote.

use std::{
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, OnceLock},
    task::{Poll, Waker},
};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::{Runtime, sync::Mutex};

/// They wait more than they compute, so the number of processors does not matter.
const THREADS: usize = 16;

/// Started at first use. It is none if the system refused the threads.
#[derive(Default)]
pub(super) struct Pool(OnceLock<Option<ThreadPool>>);

/// Runs `work` off the executor's threads or, where there are no others, at once.
pub(crate) async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let start = || {
        let builder = ThreadPoolBuilder::new().num_threads(THREADS);
        builder.thread_name(|_| "memo-io".into()).build().ok()
    };
    let Some(pool) = Runtime::current().pool.0.get_or_init(start) else { return work() };
    let shared = Arc::new(Mutex::new((None, Waker::noop().clone())));
    let sender = shared.clone();
    pool.spawn_fifo(move || {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let mut state = sender.lock();
        state.0 = Some(outcome);
        let waker = state.1.clone();
        drop(state);
        // A panic in a job would abort the process.
        let _ = catch_unwind(AssertUnwindSafe(move || (waker.wake(), drop(sender))));
    });
    let outcome = poll_fn(|context| {
        let mut state = shared.lock();
        state.1.clone_from(context.waker());
        state.0.take().map_or(Poll::Pending, Poll::Ready)
    });
    outcome.await.unwrap_or_else(|panic| resume_unwind(panic))
}

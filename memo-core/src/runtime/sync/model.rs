//! What the tests under the model checker share.

use std::sync::Arc;

use shuttle::{
    Config, Runner,
    scheduler::{PctScheduler, RandomScheduler},
    thread,
};

const SCHEDULES: usize = 1500;
const SEED: u64 = 1;

/// Runs `test` with its threads in random orders, and in orders with few switches, which find other
/// faults. The orders are the same in every run.
pub(crate) fn check(test: impl Fn() + Clone + Send + Sync + 'static) {
    let random = RandomScheduler::new_from_seed(SEED, SCHEDULES);
    Runner::new(random, Config::new()).run(test.clone());
    Runner::new(PctScheduler::new_from_seed(SEED, 4, SCHEDULES), Config::new()).run(test);
}

/// Runs `work` on `count` threads of the model, and returns what each gave.
pub(crate) fn on_threads<T: Send + 'static>(
    count: usize,
    work: impl Fn(usize) -> T + Send + Sync + 'static,
) -> Vec<T> {
    let work = std::iter::repeat_n(Arc::new(work), count).enumerate();
    let threads = Vec::from_iter(work.map(|(index, work)| thread::spawn(move || work(index))));
    threads.into_iter().map(|thread| thread.join().unwrap()).collect()
}

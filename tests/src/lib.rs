//! What the tests share: temporary roots, counters of runs, and real processes.

#[cfg(unix)]
mod fork;
#[cfg(any(test, doctest))]
mod manual;
mod process;
mod root;

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::{Duration, Instant},
};

#[cfg(unix)]
pub use fork::{Forked, fork};
pub use process::{Finished, Program, Running, argument, note, noted, shared};
pub use root::{Root, age, files, postdate};

/// Counts the runs of a body.
#[derive(Debug, Default)]
pub struct Runs(AtomicUsize);

impl Runs {
    /// No runs yet.
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    /// Counts one run, and returns its number, from 1.
    pub fn add(&self) -> usize {
        self.0.fetch_add(1, SeqCst) + 1
    }

    /// Counts one run, and returns `value`.
    pub fn of<T>(&self, value: T) -> T {
        self.add();
        value
    }

    /// The runs so far.
    pub fn count(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// Waits until `condition` holds. The limit only turns a hang into a failure.
#[track_caller]
pub fn until(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(120), "the condition never held");
        sleep(2);
    }
}

/// Sleeps for so many milliseconds.
pub fn sleep(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

/// Runs `work` on `count` threads at once, and returns what each gave.
pub fn on_threads<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..count).map(|index| scope.spawn(move || work(index))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a thread panicked")).collect()
    })
}

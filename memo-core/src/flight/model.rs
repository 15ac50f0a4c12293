//! The flight, under many orders of its threads. `.ci/steps/model` runs this.
//!
//! No wait times out here, so a wake-up that is lost shows as a deadlock.

use std::{
    future::poll_fn,
    sync::{Arc, LazyLock},
    time::Duration,
};

use super::{Flights, Joined, Run, Superseding, pool::Blocked};
use crate::{
    report::Report,
    runtime::sync::{
        Mutex,
        model::{check, on_threads},
    },
    store::tier::Gate,
};

static REPORT: LazyLock<Report> = LazyLock::new(|| Report::unlisted("model".into()));

/// One key of a cache, which is called in the order that `call` follows.
struct Key {
    name: Arc<[u8]>,
    stored: Mutex<Option<u32>>,
}

impl Key {
    fn new(name: &str) -> Self {
        Self { name: name.as_bytes().into(), stored: Mutex::default() }
    }

    fn get(&self) -> Option<u32> {
        *self.stored.lock()
    }

    /// A body that gives none stands for a panic or a cancellation.
    fn call(&self, is_task: bool, body: impl FnOnce() -> Option<u32>) -> Option<u32> {
        let run = if is_task { Run::in_this_task() } else { Run::on_this_thread() };
        loop {
            let (flight, mut seen) = (Flights::current().register(&REPORT, &self.name), None);
            while flight.is_open() {
                let _lead = match flight.join(&run, &mut seen) {
                    Joined::Leading { lead, .. } => Some(lead),
                    Joined::Cycle => None,
                    Joined::Completed(_) | Joined::Failed { .. } => break,
                    Joined::Waiting(wait) if is_task => {
                        shuttle::future::block_on(poll_fn(|context| wait.poll(context.waker())));
                        continue;
                    }
                    Joined::Waiting(wait) => {
                        wait.block(Duration::MAX, &Blocked::new());
                        continue;
                    }
                };
                if let Some(value) = self.get() {
                    return Some(value);
                }
                let value = body()?;
                flight.pass(&mut || *self.stored.lock() = Some(value));
                flight.complete(None);
                return Some(value);
            }
        }
    }
}

fn count(runs: &Mutex<u32>) -> u32 {
    let mut runs = runs.lock();
    *runs += 1;
    *runs
}

#[test]
fn threads_and_tasks_run_the_body_once_and_leave_no_flight_behind() {
    check(|| {
        let (key, runs) = (Key::new("a"), Mutex::new(0));
        let values = on_threads(3, move |thread| key.call(thread == 0, || Some(count(&runs))));
        assert_eq!(values, [Some(1); 3]);
        assert!(Flights::current().shard(b"a").is_empty());
    });
}

#[test]
fn one_waiter_takes_over_from_a_leader_that_gives_up() {
    check(|| {
        let (key, runs) = (Key::new("a"), Mutex::new(0));
        let mut values = on_threads(3, move |thread| {
            key.call(thread == 0, || Some(count(&runs)).filter(|run| *run > 1))
        });
        values.sort();
        assert_eq!(values, [None, Some(2), Some(2)]);
    });
}

#[test]
fn nothing_that_was_computed_before_an_invalidation_is_stored_after_it() {
    check(|| {
        let (key, source) = (Key::new("a"), Mutex::new(1));
        on_threads(3, move |thread| {
            let call = || key.call(thread == 1, || Some(*source.lock()));
            if thread > 0 {
                return assert!(call().is_some());
            }
            *source.lock() = 2;
            Flights::current().invalidate(&key.name);
            *key.stored.lock() = None;
            assert_eq!([call(), call()], [Some(2); 2]);
        });
    });
}

#[test]
fn no_older_computation_replaces_an_inserted_value() {
    check(|| {
        let key = Arc::new(Key::new("a"));
        let shared = key.clone();
        on_threads(3, move |thread| match thread {
            0 => Superseding { cache: &REPORT, key: &shared.name }
                .pass(&mut || *shared.stored.lock() = Some(2)),
            _ => shared.call(thread == 1, || Some(1)).is_some(),
        });
        assert_eq!(key.get(), Some(2));
    });
}

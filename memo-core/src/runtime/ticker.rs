//! The one thread that keeps time: it ticks the services, and wakes tasks whose timers have run out.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    task::{Context, Poll, Waker},
    thread,
    time::{Duration, Instant},
};

use super::{
    Runtime,
    clock::Period,
    sync::{Condvar, Mutex},
};

pub(crate) const TICK: Period = Period::millis(1000);

/// A deadline, and a number that tells equal deadlines apart.
type TimerId = (Instant, u64);

#[derive(Default)]
pub(super) struct Ticker {
    has_thread: AtomicBool,
    /// When a caller last tried to start the thread.
    last_attempt: Mutex<Option<Instant>>,
    timers: Mutex<BTreeMap<TimerId, Waker>>,
    has_earlier_timer: Condvar,
}

impl Runtime {
    /// Starts the thread unless it runs, and says whether it does. If the system refuses, the
    /// caller ticks in its place, and the next attempt is a tick later.
    pub(super) fn start_ticker(&'static self) -> bool {
        let ticker = &self.ticker;
        if ticker.has_thread.load(SeqCst) {
            return true;
        }
        let mut last_attempt = ticker.last_attempt.lock();
        if !ticker.has_thread.load(SeqCst)
            && last_attempt.is_none_or(|at| at.elapsed() >= TICK.get())
        {
            *last_attempt = Some(Instant::now());
            let has_thread = spawn("memo-ticker", || self.keep_time());
            ticker.has_thread.store(has_thread, SeqCst);
            drop(last_attempt);
            if !has_thread {
                self.tick();
            }
        }
        ticker.has_thread.load(SeqCst)
    }

    fn tick(&self) {
        for service in self.services.values() {
            let _ = catch_unwind(AssertUnwindSafe(|| service.tick()));
        }
    }

    fn keep_time(&self) {
        let mut next_tick = Instant::now() + TICK.get();
        loop {
            let mut timers = self.ticker.timers.lock();
            let next = timers.keys().next().map_or(next_tick, |(due, _)| next_tick.min(*due));
            let pause = next.saturating_duration_since(Instant::now());
            timers = self.ticker.has_earlier_timer.wait_for(timers, pause);
            let now = Instant::now();
            let later = timers.split_off(&(now, u64::MAX));
            let due = std::mem::replace(&mut *timers, later);
            drop(timers);
            let _ = catch_unwind(AssertUnwindSafe(|| due.into_values().for_each(Waker::wake)));
            if now >= next_tick {
                self.tick();
                next_tick = Instant::now() + TICK.get();
            }
        }
    }
}

/// Starts a thread, and says whether the system allowed it.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> bool {
    thread::Builder::new().name(name.into()).spawn(work).is_ok()
}

/// Work that a tick starts and that may block, on a server or in a user's code. It gets a thread
/// for as long as it takes, so that it delays no heartbeat.
#[derive(Default)]
pub(crate) struct Chore {
    is_running: AtomicBool,
}

impl Chore {
    /// Runs `work`, unless its last run has not ended. Without a thread, it runs here.
    pub(crate) fn start(&'static self, name: &str, work: impl FnOnce() + Copy + Send + 'static) {
        let run = move || {
            let _ = catch_unwind(AssertUnwindSafe(work));
            self.is_running.store(false, SeqCst);
        };
        if !self.is_running.swap(true, SeqCst) && !spawn(name, run) {
            run();
        }
    }
}

/// A future that is ready after a while, on any executor.
pub(crate) struct Timer(TimerId);

impl Timer {
    pub(crate) fn after(duration: Duration) -> Self {
        Self((Instant::now() + duration, super::serial()))
    }
}

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let (runtime, left) =
            (Runtime::current(), self.0.0.saturating_duration_since(Instant::now()));
        if left.is_zero() {
            return Poll::Ready(());
        }
        if runtime.start_ticker() {
            let mut timers = runtime.ticker.timers.lock();
            let _dropped_unlocked = timers.insert(self.0, context.waker().clone());
            if timers.keys().next() == Some(&self.0) {
                runtime.ticker.has_earlier_timer.notify_all();
            }
            drop(timers);
        } else {
            // Nobody else can wake the task. A short sleep keeps it from spinning.
            thread::sleep(left.min(Duration::from_micros(200)));
            context.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let waker = Runtime::current().ticker.timers.lock().remove(&self.0);
        drop(waker);
    }
}

//! Waiting for another caller, on a thread or in a task. A wait is short: it ends with the next
//! event or tick, and the lookup then looks at everything again.

use std::{
    future::{Future, poll_fn},
    pin::Pin,
    task::Poll,
    time::{Duration, Instant},
};

use event_listener::Listener;
use futures_timer::Delay;

use super::{
    fetch::Due,
    lookup::{Lookup, Role, Step},
    share::Share,
};
use crate::{
    flight::{
        Run, STALL,
        pool::{Blocked, Suspicion},
    },
    report::Warning,
    store::local::file::process_token,
};

/// How often a waiter in this process checks for a stall.
const TICK: Duration = Duration::from_millis(250);
/// Another process sends no event, so it is polled: often at first, then at this interval.
const SLOWEST_POLL: Duration = Duration::from_millis(50);
/// The same for a lease, since each look at one is a request, which on S3 costs money.
const REMOTE_POLL: [Duration; 2] = [Duration::from_millis(5), Duration::from_millis(500)];
const LONG: Duration = Duration::from_secs(5);

pub(super) struct Waiting {
    since: Instant,
    /// Later than `since` for an item of a batch, which is put off while others are computed.
    idle_since: Option<Instant>,
    cycle_checked: Instant,
    pool: Suspicion,
}

impl Waiting {
    /// Once a second: the claims that stay held until this wait ends. If the waiter's whole rayon
    /// pool stands still, any claim of this process may be buried under it.
    pub(super) fn held_up(&mut self, run: &Run) -> Option<Vec<String>> {
        if self.cycle_checked.elapsed() < Duration::from_secs(1) {
            return None;
        }
        self.cycle_checked = Instant::now();
        let mut held = run.claims_held_up();
        held.extend(self.pool.has_lasted(STALL).then(|| process_token().into()));
        Some(held)
    }
}

impl Lookup {
    pub(super) fn wait_step(&mut self) -> Step {
        if self.waiting.is_none() {
            self.report().counters.waits.add(1);
            let now = Instant::now();
            self.waiting = Some(Waiting {
                since: now,
                idle_since: None,
                cycle_checked: now,
                pool: Suspicion::default(),
            });
        }
        Step::Wait
    }

    fn waited(&self) -> Duration {
        self.waiting.as_ref().map(|waiting| waiting.since.elapsed()).unwrap_or_default()
    }

    /// What is left of the `wait` option.
    pub(super) fn patience(&self) -> Option<Duration> {
        Some(self.policy.wait?.saturating_sub(self.waited()))
    }

    /// How long to wait now. Afterwards, another process's claim is asked for again.
    fn pause(&mut self) -> Duration {
        let (report, name) = (self.report(), &self.source.name);
        let idle = self
            .waiting
            .as_mut()
            .map(|waiting| waiting.idle_since.get_or_insert_with(Instant::now).elapsed())
            .unwrap_or_default();
        let mut pause = TICK;
        if let Some(persistent) = &mut self.persistent
            && let Due::Wait(holder) = &persistent.due
        {
            if idle > LONG {
                report.warn(
                    Warning::LongWait,
                    format_args!("waiting for {holder}, which is computing `{name}` for the same key; `wait` would set a limit"),
                );
            }
            persistent.due = Due::Claim;
            pause = (idle / 8).clamp(Duration::from_micros(200), SLOWEST_POLL);
            if persistent.share.as_ref().is_some_and(Share::is_waiting) {
                pause = (idle / 8).clamp(REMOTE_POLL[0], REMOTE_POLL[1]);
            }
        }
        self.patience().map_or(pause, |left| left.min(pause))
    }

    pub(super) fn wait(&mut self, blocked: &Blocked) {
        let pause = self.pause();
        if let Role::Waiter(wait) = &mut self.role {
            if wait.listener.take().and_then(|listener| listener.wait_timeout(pause)).is_none() {
                blocked.observe(&wait.leader);
            }
        } else {
            std::thread::sleep(pause);
            self.waiting.iter_mut().for_each(|waiting| blocked.observe_pool(&mut waiting.pool));
        }
    }

    pub(super) async fn wait_async(&mut self) {
        let mut delay = Delay::new(self.pause());
        let mut listener =
            if let Role::Waiter(wait) = &mut self.role { wait.listener.take() } else { None };
        poll_fn(|context| {
            match listener.as_mut().map(|listener| Pin::new(listener).poll(context)) {
                Some(Poll::Ready(())) => Poll::Ready(()),
                _ => Pin::new(&mut delay).poll(context),
            }
        })
        .await;
    }
}

//! Notices a leader whose `par_iter` cannot finish because rayon's workers wait for that leader.
//!
//! A waiting worker sends a job to every worker of its pool twice a second. A worker that answers,
//! yet has used no processor time since its last answer, is idle: asleep, or in a `join`. A worker
//! that is only slow, such as one in a download, does not answer.

use std::{
    collections::HashMap,
    sync::Arc,
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

use crate::{
    platform::{self, Activity},
    runtime::{self, clock::Period, sync::Mutex},
};

const PROBE_EVERY: Period = Period::millis(500);
/// What waking up, answering and looking for work may cost an idle worker.
const IDLE_CPU: Duration = Duration::from_millis(2);
/// How many times longer weak evidence must last than strong evidence.
const DOUBT: u32 = 12;

/// A worker's index and the size of its pool. Rayon offers nothing that names the pool itself.
type Seat = (usize, usize);

#[derive(Clone, Copy)]
pub(super) struct Thread {
    id: ThreadId,
    number: i32,
    seat: Option<Seat>,
}

impl Thread {
    pub(super) fn current() -> Self {
        thread_local!(static NAMES: (ThreadId, i32) = (thread::current().id(), platform::thread_number()));
        let (id, number) = NAMES.with(|names| *names);
        // Asking for the size outside a pool would start the global one.
        let seat =
            rayon_core::current_thread_index().map(|i| (i, rayon_core::current_num_threads()));
        Self { id, number, seat }
    }

    pub(super) fn is_worker(&self) -> bool {
        self.seat.is_some()
    }
}

#[derive(Default)]
struct BlockedThreads(Mutex<Vec<Thread>>);

impl runtime::Service for BlockedThreads {}

/// Marks this thread as waiting for some key.
pub(crate) struct Blocked(Thread);

impl Blocked {
    pub(crate) fn new() -> Self {
        let thread = Thread::current();
        runtime::service::<BlockedThreads>().0.lock().push(thread);
        Self(thread)
    }

    /// Gathers evidence on whether a leader waits for this thread's pool. `thread` is the leader's,
    /// unless it is a task.
    pub(super) fn observe(&self, thread: Option<&Thread>, gathered: &mut StallEvidence) {
        let Some(pool) = gathered.probe(&self.0) else { return };
        gathered.weigh(match thread {
            Some(thread) => pool.against(thread),
            None if pool.all_wait() => Sign::Strong,
            None => Sign::None,
        });
    }

    /// Gathers evidence on whether this thread's whole pool stands still.
    pub(crate) fn observe_pool(&self, gathered: &mut StallEvidence) {
        if let Some(pool) = gathered.probe(&self.0) {
            gathered.weigh(if pool.is_still() { Sign::Strong } else { Sign::None });
        }
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        let mut blocked = runtime::service::<BlockedThreads>().0.lock();
        if let Some(at) = blocked.iter().position(|thread| thread.id == self.0.id) {
            blocked.swap_remove(at);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    None,
    /// A deadlock looks like this, but so may a slow computation.
    Weak,
    Strong,
}

struct Answer {
    index: usize,
    at: Instant,
    cpu: Duration,
    is_idle: bool,
}

/// The evidence of a stall so far.
#[derive(Default)]
pub(crate) struct StallEvidence {
    answers: Option<Arc<Mutex<HashMap<ThreadId, Answer>>>>,
    probed: Option<Instant>,
    weak_since: Option<Instant>,
    strong_since: Option<Instant>,
}

impl StallEvidence {
    pub(crate) fn has_lasted(&self, period: Duration) -> bool {
        let lasted = |since: Option<Instant>| Some(self.probed?.saturating_duration_since(since?));
        lasted(self.strong_since) >= Some(period)
            || lasted(self.weak_since) >= Some(period.saturating_mul(DOUBT))
    }

    /// What the last probe showed, if `waiter` is a worker and it is time for the next.
    fn probe(&mut self, waiter: &Thread) -> Option<Pool> {
        let (_, size) = waiter.seat?;
        let now = Instant::now();
        if self.probed.is_some_and(|last| now - last < PROBE_EVERY.get()) {
            return None;
        }
        let last = self.probed.replace(now).filter(|last| now - *last < 10 * PROBE_EVERY.get());
        if last.is_none() {
            self.weigh(Sign::None);
        }
        let answers = self.answers.get_or_insert_default().clone();
        let idle = (answers.lock().iter())
            .filter(|(_, answer)| answer.is_idle && last.is_some_and(|last| answer.at >= last))
            .map(|(thread, answer)| (*thread, answer.index))
            .collect();
        let pool =
            Pool { size, idle, blocked: runtime::service::<BlockedThreads>().0.lock().clone() };
        if !pool.all_wait() {
            rayon_core::spawn_broadcast(move |worker| {
                let (thread, cpu) = (thread::current().id(), platform::thread_cpu_time());
                let mut answers = answers.lock();
                // A worker that works through short sleeps uses no time either, but answers late.
                let is_idle = now.elapsed() < PROBE_EVERY.get() / 5
                    && answers
                        .get(&thread)
                        .is_none_or(|last| cpu.saturating_sub(last.cpu) < IDLE_CPU);
                answers.insert(
                    thread,
                    Answer { index: worker.index(), at: Instant::now(), cpu, is_idle },
                );
            });
        }
        Some(pool)
    }

    fn weigh(&mut self, sign: Sign) {
        let since = |holds: bool, since: Option<Instant>| since.or(self.probed).filter(|_| holds);
        self.weak_since = since(sign != Sign::None, self.weak_since);
        self.strong_since = since(sign == Sign::Strong, self.strong_since);
    }
}

struct Pool {
    size: usize,
    idle: HashMap<ThreadId, usize>,
    blocked: Vec<Thread>,
}

impl Pool {
    fn waits(&self, index: usize) -> bool {
        self.blocked.iter().any(|thread| thread.seat == Some((index, self.size)))
    }

    fn all_wait(&self) -> bool {
        (0..self.size).all(|index| self.waits(index))
    }

    fn is_still(&self) -> bool {
        (0..self.size)
            .all(|index| self.waits(index) || self.idle.values().any(|idle| *idle == index))
    }

    fn against(&self, leader: &Thread) -> Sign {
        if self.blocked.iter().any(|thread| thread.id == leader.id) {
            // It waits for another key, and watches that key's leader itself.
            return Sign::None;
        }
        if self.idle.contains_key(&leader.id) {
            // While another worker is busy, that may be a slow piece of the leader's job.
            return if self.is_still() { Sign::Strong } else { Sign::Weak };
        }
        if !self.is_still() {
            return Sign::None;
        }
        // A thread outside the pool parks while the pool has its job.
        match (platform::activity(leader.number), self.all_wait()) {
            (Activity::Parked, true) => Sign::Strong,
            (Activity::Parked, false) | (Activity::InSystemCall, true) => Sign::Weak,
            _ => Sign::None,
        }
    }
}

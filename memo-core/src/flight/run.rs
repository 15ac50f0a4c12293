//! A run is one call that may compute. Runs nest, and wait for one another; this graph shows
//! when a wait would never end.

use std::{
    cell::RefCell,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use super::{poll_watch::PollWatch, pool};
use crate::{
    config::scope::{self, Entered},
    runtime::{self, clock::Period, sync::Mutex},
    store::locks::StallCheck,
};

/// How long the first leader of a key may be stalled. Each replacement gets twice as long.
pub(crate) const STALL: Period = Period::millis(5000);

pub(crate) struct Run {
    /// The run from whose body this call was made.
    parent: Option<Arc<Run>>,
    driver: Driver,
    pool: Mutex<pool::StallEvidence>,
    /// For each wait on a key that this run leads: the key, and the run whose body waits.
    waiters: Mutex<foldhash::HashMap<u64, (usize, Arc<Run>)>>,
    /// The names of the locks that other processes may be waiting for.
    pub(crate) locks: Mutex<foldhash::HashSet<String>>,
}

enum Driver {
    Thread(pool::Thread),
    Task(Arc<PollWatch>),
}

thread_local! {
    /// The innermost run whose body this thread is in.
    static CURRENT: RefCell<Option<Arc<Run>>> = const { RefCell::new(None) };
}

/// Makes the search for a cycle and the new edge one step.
#[derive(Default)]
struct Graph(Mutex<()>);

impl runtime::Service for Graph {}

impl Run {
    pub(crate) fn on_this_thread() -> Arc<Self> {
        Self::new(Driver::Thread(pool::Thread::current()))
    }

    pub(crate) fn in_this_task() -> Arc<Self> {
        Self::new(Driver::Task(Arc::default()))
    }

    fn new(driver: Driver) -> Arc<Self> {
        Arc::new(Self {
            parent: scope::get(&CURRENT),
            driver,
            pool: Mutex::default(),
            waiters: Mutex::default(),
            locks: Mutex::default(),
        })
    }

    /// Until the result is dropped, this thread is in this run's body.
    pub(crate) fn enter(self: &Arc<Self>) -> Entered<Arc<Self>> {
        scope::enter(&CURRENT, self.clone())
    }

    /// Gathers evidence on whether this run waits for the rayon pool of a `waiter`.
    pub(super) fn observe_from(&self, waiter: &pool::Blocked) {
        let thread = if let Driver::Thread(thread) = &self.driver { Some(thread) } else { None };
        waiter.observe(thread, &mut self.pool.lock());
    }

    /// Whether this run is a task that has been woken, but not polled for `period`.
    fn is_unpolled(&self, period: Duration) -> bool {
        matches!(&self.driver, Driver::Task(watch) if watch.neglected_for() > period)
    }

    /// For a task: says when to give up what other processes wait for. That is later than a waiter
    /// in this process would take over.
    pub(crate) fn stall_check(self: &Arc<Self>) -> Option<StallCheck> {
        let run = matches!(self.driver, Driver::Task(_)).then(|| self.clone())?;
        Some(Arc::new(move || run.is_unpolled(2 * STALL.get())))
    }

    /// Whether `waiter` should replace this run. A stall of the pool is for a worker to end:
    /// anyone else would need the pool too.
    pub(super) fn is_stalled(&self, period: Duration, waiter: &Self) -> bool {
        let is_worker = matches!(&waiter.driver, Driver::Thread(thread) if thread.is_worker());
        self.is_unpolled(period) || (is_worker && self.pool.lock().has_lasted(period))
    }

    /// The runs that cannot finish until this one has.
    fn held_up(&self) -> Vec<Arc<Self>> {
        let mut found = foldhash::HashMap::default();
        let mut next: Vec<_> = self.parent.iter().cloned().collect();
        next.extend(self.waiters.lock().values().map(|(_, run)| run.clone()));
        while let Some(run) = next.pop() {
            if found.insert(Arc::as_ptr(&run), run.clone()).is_none() {
                next.extend(run.parent.clone());
                next.extend(run.waiters.lock().values().map(|(_, run)| run.clone()));
            }
        }
        found.into_values().collect()
    }

    /// The locks that stay held while this run waits.
    pub(crate) fn locks_held_up(&self) -> Vec<String> {
        self.held_up().iter().flat_map(|run| run.locks.lock().clone()).collect()
    }

    /// Notes that this run waits for the key `flight` of `leader`, unless that closes a cycle.
    pub(super) fn wait_for(&self, leader: &Arc<Self>, flight: usize) -> Option<Edge> {
        // A run leads nothing while it waits, so only the bodies around it can be in a cycle.
        let Some(parent) = &self.parent else { return Some(Edge(None)) };
        let _graph = runtime::service::<Graph>().0.lock();
        if self.held_up().iter().any(|run| Arc::ptr_eq(run, leader)) {
            return None;
        }
        let id = runtime::serial();
        leader.waiters.lock().insert(id, (flight, parent.clone()));
        Some(Edge(Some((leader.clone(), id))))
    }

    /// Drops the edges of a key at once: its waiters may wake late, and until then the edges
    /// would show cycles that are none.
    pub(super) fn release_waiters(&self, flight: usize) {
        self.waiters.lock().retain(|_, (key, _)| *key != flight);
    }
}

/// A wait's place in the graph.
pub(super) struct Edge(Option<(Arc<Run>, u64)>);

impl Drop for Edge {
    fn drop(&mut self) {
        if let Some((leader, id)) = &self.0 {
            leader.waiters.lock().remove(id);
        }
    }
}

pin_project_lite::pin_project! {
    /// A future that is polled as part of a run.
    pub struct Watched<F> {
        run: Option<Arc<Run>>,
        #[pin]
        future: F,
    }
}

impl<F> Watched<F> {
    pub(crate) fn new(run: Option<Arc<Run>>, future: F) -> Self {
        Self { run, future }
    }
}

impl<F: Future> Future for Watched<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let _entered = this.run.as_ref().map(Run::enter);
        match this.run.as_ref().map(|run| &run.driver) {
            Some(Driver::Task(watch)) => watch.poll(this.future, context.waker()),
            _ => this.future.poll(context),
        }
    }
}

//! The driver for many keys: it finds the items that are missing and hands them to the body in
//! chunks. It takes keys only just before a chunk runs, and waits only when it holds none.

use std::{
    collections::VecDeque,
    marker::PhantomData,
    ops::ControlFlow::{self, Break, Continue},
    sync::Arc,
    time::Duration,
};

use super::{
    body::{Body, InBody},
    commit::Commit,
    lookup::{Lookup, Step},
    pause::{self, Pause, Paused, Pending, Work},
    request::Request,
    shape::{Shape, rejoin},
    single::{self, Call, advance},
    source::PREFIX,
    typed::{Output, ResultType, Value},
};
use crate::{
    flight::{Run, pool::Blocked},
    memory,
    report::Unstored,
    value::Equality,
};

const DEFAULT_SIZE: usize = 64;
/// How many items are looked up together, unless a chunk is larger.
const WINDOW: usize = 256;

/// One call of a batch function. `R` describes `O`, the result of one item. The struct has no
/// bounds, because a future holds it: see `pause`.
pub struct Batch<R, I, O> {
    /// The key's common part.
    request: Box<Request>,
    run: Option<Arc<Run>>,
    size: usize,
    /// The distinct items so far; each is taken when it goes to the body.
    items: Vec<Option<I>>,
    results: Vec<Option<O>>,
    /// For each of the caller's items, the index of its first occurrence among `items`.
    order: Vec<usize>,
    known: foldhash::HashMap<Box<[u8]>, usize>,
    unseen: std::vec::IntoIter<I>,
    queues: Queues,
    /// The run of the body for the last chunk.
    body: Option<Body>,
    /// The results of the last chunk, until they are stored.
    commits: Vec<Commit>,
    result: PhantomData<fn() -> R>,
}

/// An item moves from the top down, until it has a result.
#[derive(Default)]
struct Queues {
    active: Vec<Pending>,
    fetching: Vec<Pending>,
    missed: VecDeque<Pending>,
    /// Someone else is computing these.
    deferred: VecDeque<Pending>,
    chunk: Vec<Pending>,
    /// How many of `deferred` have not been looked at since the last chunk or wait.
    unvisited: usize,
    has_waited: bool,
}

/// What a batch needs next.
enum Need {
    Fetch,
    Wait,
    Chunk,
    Nothing,
}

impl<R: ResultType, I> Batch<R, I, Output<R>>
where
    Output<R>: Clone,
{
    /// # Panics
    /// If `size` is zero.
    pub fn new(call: Call<R>, items: Vec<I>, size: Option<usize>) -> Self {
        let mut request = call.request;
        assert!(
            size != Some(0),
            "the `batch_size` of `{}` is 0, but must be at least 1",
            request.source.name()
        );
        request.locate::<R>();
        request.began = None;
        Self {
            request,
            run: None,
            size: size.unwrap_or(DEFAULT_SIZE),
            items: Vec::new(),
            results: Vec::new(),
            order: Vec::with_capacity(items.len()),
            known: foldhash::HashMap::default(),
            unseen: items.into_iter(),
            queues: Queues::default(),
            body: None,
            commits: Vec::new(),
            result: PhantomData,
        }
    }

    /// The next items for the body, or none when every item has its result. `key` adds one item
    /// to the common part of the key.
    pub fn next(
        &mut self,
        key: impl Fn(&mut Request, &I),
        valid: impl Fn(&Value<R>) -> bool,
    ) -> Option<Vec<I>> {
        let run = self.run.get_or_insert_with(Run::on_this_thread).clone();
        let mut blocked = None;
        loop {
            match self.plan(&run, &key, &valid) {
                Need::Fetch => pause::fetch(&mut self.queues.fetching),
                Need::Wait => {
                    self.queues.active[0].1.wait(blocked.get_or_insert_with(Blocked::new));
                }
                Need::Chunk => return Some(self.take_chunk()),
                Need::Nothing => return None,
            }
        }
    }

    pub fn next_async(
        &mut self,
        done: Option<Pause>,
        key: impl Fn(&mut Request, &I),
        valid: impl Fn(&Value<R>) -> bool,
    ) -> Paused<Option<Vec<I>>> {
        let run = self.run.get_or_insert_with(Run::in_this_task).clone();
        self.queues.active.extend(done.into_iter().flat_map(Pause::into_pending));
        match self.plan(&run, &key, &valid) {
            Need::Fetch => Continue(Pause(Work::Fetch(std::mem::take(&mut self.queues.fetching)))),
            Need::Wait => Continue(Pause(Work::Wait(std::mem::take(&mut self.queues.active)))),
            Need::Chunk => Break(Some(self.take_chunk())),
            Need::Nothing => Break(None),
        }
    }

    fn plan(
        &mut self,
        run: &Arc<Run>,
        key: &impl Fn(&mut Request, &I),
        valid: &impl Fn(&Value<R>) -> bool,
    ) -> Need {
        self.queues.active.append(&mut self.queues.fetching);
        loop {
            let mut waiter = None;
            for (index, mut lookup) in std::mem::take(&mut self.queues.active) {
                match advance::<R>(&mut lookup, valid) {
                    Break(hit) => self.results[index] = Some(hit),
                    Continue(Step::Fetch) => self.queues.fetching.push((index, lookup)),
                    Continue(Step::Missed) => self.queues.missed.push_back((index, lookup)),
                    Continue(Step::Wait) => self.queues.defer(waiter.replace((index, lookup))),
                    Continue(_) => self.queues.chunk.push((index, lookup)),
                }
            }
            let queues = &mut self.queues;
            let room = self.size - queues.chunk.len();
            let has_work = !(queues.fetching.is_empty()
                && queues.chunk.is_empty()
                && queues.missed.is_empty());
            if waiter.is_some() && !has_work && self.unseen.len() == 0 && queues.unvisited == 0 {
                queues.active.extend(waiter);
                queues.has_waited = true;
                return Need::Wait;
            }
            // What ended the wait for one item, such as its holder's death, may have freed others.
            if queues.fetching.is_empty() && std::mem::take(&mut queues.has_waited) {
                queues.unvisited = usize::MAX;
            }
            queues.defer(waiter);
            if !queues.fetching.is_empty() {
                return Need::Fetch;
            } else if room == 0 {
                return Need::Chunk;
            } else if queues.missed.len() < room && self.unseen.len() > 0 {
                self.admit(run, key, valid);
                self.queues.unvisited = usize::MAX;
            } else if !queues.missed.is_empty() {
                queues.active.extend(queues.missed.drain(..room.min(queues.missed.len())));
            } else if queues.unvisited > 0 && !queues.deferred.is_empty() {
                let count = WINDOW.max(room).min(queues.unvisited).min(queues.deferred.len());
                queues.unvisited = queues.unvisited.min(queues.deferred.len()) - count;
                queues.active.extend(queues.deferred.drain(..count));
            } else if !queues.chunk.is_empty() {
                return Need::Chunk;
            } else if queues.deferred.is_empty() {
                return Need::Nothing;
            } else {
                queues.unvisited = usize::MAX;
            }
        }
    }

    /// Takes in the next window of the caller's items.
    fn admit(
        &mut self,
        run: &Arc<Run>,
        key: &impl Fn(&mut Request, &I),
        valid: &impl Fn(&Value<R>) -> bool,
    ) {
        for item in self.unseen.by_ref().take(WINDOW.max(self.size)) {
            let mut request = Request::clone(&self.request);
            key(&mut request, &item);
            let index = self.items.len();
            let first = request.key.identity().map_or(index, |identity| {
                *self.known.entry(memory::short_key(&identity, PREFIX).into()).or_insert(index)
            });
            self.order.push(first);
            if first != index {
                continue;
            }
            request.choose_intent();
            let hit = request.recall::<R>(valid);
            if hit.is_none() {
                self.queues.active.push((index, Lookup::new(&mut request, run.clone(), true)));
            }
            self.items.push(hit.is_none().then_some(item));
            self.results.push(hit);
        }
    }

    fn take_chunk(&mut self) -> Vec<I> {
        self.queues.chunk.sort_by_key(|(index, _)| *index);
        self.queues.unvisited = usize::MAX;
        self.body = self.queues.chunk.first().map(|(_, lookup)| lookup.begin_body());
        self.queues.chunk.iter().filter_map(|(index, _)| self.items[*index].take()).collect()
    }

    pub fn run<T>(&self, body: impl FnOnce() -> T) -> T {
        let _entered = self.body.as_ref().map(Body::enter);
        body()
    }

    pub fn run_async<F: Future>(&self, body: F) -> InBody<F> {
        InBody::new(self.body.as_ref(), body)
    }

    /// Takes the body's result for the chunk; `store` must follow. `Break` is the failure to
    /// return.
    ///
    /// # Panics
    /// If the body returned another number of results than it was given items.
    pub fn settle<W: Shape<Value = Vec<Output<R>>>>(
        &mut self,
        _whole: W,
        output: W::Output,
        worth_storing: impl Fn(&Value<R>) -> bool,
        ttl_from: impl Fn(&Value<R>) -> Option<Duration>,
        equal: Equality<Value<R>>,
    ) -> ControlFlow<W::Output> {
        let chunk = &mut self.queues.chunk;
        let took = self.body.as_mut().map(|body| body.recording.stop()).unwrap_or_default();
        let took = took / u32::try_from(chunk.len()).unwrap_or(u32::MAX).max(1);
        let outputs = match W::split(output) {
            Ok(outputs) => outputs.unwrap_or_default(),
            Err(failure) => {
                let mut is_covered = true;
                for (index, mut lookup) in chunk.drain(..) {
                    self.results[index] = single::fallback::<R>(&mut lookup);
                    is_covered &= self.results[index].is_some();
                    self.commits.push(lookup.into_commit(Err(Unstored::Failed), took));
                }
                self.store();
                return if is_covered { Continue(()) } else { Break(failure) };
            }
        };
        let (name, returned, given) = (self.request.source.name(), outputs.len(), chunk.len());
        assert!(
            returned == given,
            "`{name}` returned {returned} results for {given} items; a batch function returns one for each item"
        );
        for ((index, lookup), output) in chunk.drain(..).zip(outputs) {
            let (commit, result) =
                single::settle::<R>(lookup, output, took, &worth_storing, &ttl_from, equal);
            self.commits.push(commit);
            self.results[index] = Some(match result {
                Break(output) => output,
                Continue(value) => rejoin::<R::Shape>(value),
            });
        }
        Continue(())
    }

    pub fn store(&mut self) {
        Commit::all(std::mem::take(&mut self.commits), self.body.take());
    }

    pub fn store_async(&mut self, done: Option<Pause>) -> Paused<()> {
        match done {
            Some(_) => Break(()),
            None => {
                Continue(Pause(Work::Commit(std::mem::take(&mut self.commits), self.body.take())))
            }
        }
    }

    /// The results, in the caller's order.
    pub fn finish<W: Shape<Value = Vec<Output<R>>>>(mut self, _whole: W) -> W::Output {
        let mut uses = vec![0_usize; self.results.len()];
        self.order.iter().for_each(|index| uses[*index] += 1);
        let results = self.order.iter().map(|&index| {
            uses[index] -= 1;
            let result = &mut self.results[index];
            if uses[index] == 0 { result.take() } else { result.clone() }
                .expect("every item has a result")
        });
        rejoin::<W>(Some(results.collect()))
    }
}

impl Queues {
    /// Leaves an item for last, without keeping a place in any queue for it.
    fn defer(&mut self, pending: Option<Pending>) {
        if let Some((index, mut lookup)) = pending {
            // It stops again before it takes its key, so many can be looked for in one round trip
            // however little room the chunk has left.
            lookup.step_back();
            self.deferred.push_back((index, lookup));
        }
    }
}

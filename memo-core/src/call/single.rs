//! The drivers for one key: one blocks its thread, the other yields its task.

use std::{
    marker::PhantomData,
    ops::ControlFlow::{self, Break, Continue},
    path::PathBuf,
    sync::Arc,
};

use super::{
    lookup::{Lookup, Step},
    pause::{Chore, Pause, Paused},
    request::Request,
    shape::{Shape, rejoin},
    source::Source,
    tiers::{self, OnDisk, Output, Rules, Value},
};
use crate::{
    cold_box::ColdBox,
    flight::{Run, Watched, pool::Blocked},
    report::Unstored,
    value::Equality,
};

/// One call of a memoized function: fill in the `request`, `begin`, `run` the body, `finish`.
/// Without `begin` nothing is stored. Dropping it, as a panic or a cancellation does, hands the
/// key to a waiter.
pub struct Call<R> {
    pub request: Request,
    lookup: ColdBox<Lookup>,
    rules: PhantomData<fn() -> R>,
}

/// How far a driver goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Compute,
    Look,
}

/// Advances `lookup`, and turns a hit into the caller's result.
pub(super) fn advance<R: Rules>(
    lookup: &mut Lookup,
    loads_once: bool,
    valid: &impl Fn(&Value<R>) -> bool,
) -> ControlFlow<Output<R>, Step> {
    let mut accepted = None;
    let step = lookup.advance(loads_once, &mut |candidate, policy| {
        let (output, shared) = tiers::accept::<R>(candidate, policy, valid)?;
        accepted = Some(output);
        Ok(shared)
    });
    accepted.filter(|_| step == Step::Hit).map_or(Continue(step), Break)
}

impl<R: Rules> Call<R> {
    #[inline(always)]
    pub(crate) fn new(source: &'static Source) -> Self {
        Self { request: Request::new(source), lookup: ColdBox::default(), rules: PhantomData }
    }

    #[inline(always)]
    fn place(&mut self, goal: Goal) {
        if <R::Disk as OnDisk<_>>::IS_USED {
            self.request.locate();
            if goal == Goal::Compute {
                self.request.place = self.request.place.sampled();
            }
        }
    }

    #[inline(always)]
    fn recall(&mut self, goal: Goal, valid: &impl Fn(&Value<R>) -> bool) -> Option<Output<R>> {
        self.place(goal);
        self.request.recall::<R>(valid)
    }

    fn lookup(&mut self, run: Arc<Run>) -> Box<Lookup> {
        Lookup::new(&mut self.request, run, R::Disk::is_array())
    }

    /// The lookup for a call that does not go through `recall`.
    fn located(&mut self, run: Arc<Run>) -> Box<Lookup> {
        self.place(Goal::Look);
        self.lookup(run)
    }

    /// The stored result, after a wait if need be. If there is none, the caller must compute.
    // Unoptimized, what is inlined stays in the frame, and a recursive function runs out of stack.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn begin(&mut self, valid: impl Fn(&Value<R>) -> bool) -> Option<Output<R>> {
        self.recall(Goal::Compute, &valid).or_else(|| self.drive(Goal::Compute, &valid))
    }

    /// As `begin`, where `valid` puts the value to use. So it is also told whether the value is only
    /// to be compared with a new one.
    pub(crate) fn begin_using(
        &mut self,
        valid: impl Fn(&Value<R>, bool) -> bool,
    ) -> Option<Output<R>> {
        self.place(Goal::Compute);
        let verifies = self.request.place.verifies();
        self.drive(Goal::Compute, &|value| valid(value, verifies))
    }

    /// The stored result, without waiting or computing.
    #[inline]
    pub fn peek(&mut self, valid: impl Fn(&Value<R>) -> bool) -> Option<Output<R>> {
        self.recall(Goal::Look, &valid).or_else(|| self.drive(Goal::Look, &valid))
    }

    #[inline(never)]
    fn drive(&mut self, goal: Goal, valid: &impl Fn(&Value<R>) -> bool) -> Option<Output<R>> {
        let mut lookup = self.lookup(Run::on_this_thread());
        let mut blocked = None;
        loop {
            match advance::<R>(&mut lookup, goal == Goal::Compute, valid) {
                Break(hit) => return Some(hit),
                Continue(Step::Fetch) => Lookup::fetch([&mut *lookup]),
                Continue(Step::Wait) => lookup.wait(blocked.get_or_insert_with(Blocked::new)),
                Continue(Step::Missed) if goal == Goal::Compute => {}
                Continue(_) => return self.missed(lookup, goal),
            }
        }
    }

    pub fn begin_async(
        &mut self,
        done: Option<Pause>,
        valid: impl Fn(&Value<R>) -> bool,
    ) -> Paused<Option<Output<R>>> {
        self.drive_async(done, Goal::Compute, &valid)
    }

    pub fn peek_async(
        &mut self,
        done: Option<Pause>,
        valid: impl Fn(&Value<R>) -> bool,
    ) -> Paused<Option<Output<R>>> {
        self.drive_async(done, Goal::Look, &valid)
    }

    #[inline]
    fn drive_async(
        &mut self,
        done: Option<Pause>,
        goal: Goal,
        valid: &impl Fn(&Value<R>) -> bool,
    ) -> Paused<Option<Output<R>>> {
        let mut lookup = match done.and_then(|mut done| done.pending.pop()) {
            Some((_, lookup)) => lookup,
            None => match self.recall(goal, valid) {
                Some(hit) => return Break(Some(hit)),
                None => self.lookup(Run::in_this_task()),
            },
        };
        loop {
            let chore = match advance::<R>(&mut lookup, goal == Goal::Compute, valid) {
                Break(hit) => return Break(Some(hit)),
                Continue(Step::Fetch) => Chore::Fetch,
                Continue(Step::Wait) => Chore::Wait,
                Continue(Step::Missed) if goal == Goal::Compute => continue,
                Continue(_) => return Break(self.missed(lookup, goal)),
            };
            return Continue(Pause::new(chore, vec![(0, lookup)]));
        }
    }

    fn missed(&mut self, mut lookup: Box<Lookup>, goal: Goal) -> Option<Output<R>> {
        match goal {
            Goal::Compute => *self.lookup = Some(lookup),
            Goal::Look => lookup.note_miss(),
        }
        None
    }

    #[inline]
    pub fn run(&self, body: impl FnOnce() -> Output<R>) -> Output<R> {
        match &*self.lookup {
            Some(lookup) => lookup.run.enter(body),
            None => body(),
        }
    }

    pub fn run_async<F: Future>(&self, body: F) -> Watched<F> {
        Watched::new(self.lookup.as_ref().map(|lookup| lookup.run.clone()), body)
    }

    /// Deals with a failure at once, and returns the caller's result. Any other result is made
    /// ready to store, and `store_async` must follow.
    pub fn settle(
        &mut self,
        output: Output<R>,
        worth_storing: impl Fn(&Value<R>) -> bool,
        equal: Equality<Value<R>>,
    ) -> ControlFlow<Output<R>, Option<Value<R>>> {
        let Some(lookup) = &mut *self.lookup else { return Break(output) };
        let took = lookup.started.elapsed();
        match R::Shape::split(output) {
            Ok(value) => {
                lookup
                    .produce(tiers::forms::<R>(lookup, value.as_ref(), worth_storing, equal), took);
                Continue(value)
            }
            Err(failure) => {
                lookup.produce(Err(Unstored::Failed), took);
                Lookup::store([&mut **lookup]);
                Break(tiers::stale::<R>(lookup).unwrap_or(failure))
            }
        }
    }

    #[inline(never)]
    pub fn finish(
        &mut self,
        output: Output<R>,
        worth_storing: impl Fn(&Value<R>) -> bool,
        equal: Equality<Value<R>>,
    ) -> Output<R> {
        match self.settle(output, worth_storing, equal) {
            Break(output) => output,
            Continue(value) => {
                Lookup::store(self.lookup.take().as_deref_mut());
                rejoin::<R::Shape>(value)
            }
        }
    }

    pub fn store_async(&mut self, _done: Option<Pause>) -> Paused<()> {
        self.lookup
            .take()
            .map_or(Break(()), |lookup| Continue(Pause::new(Chore::Store, vec![(0, lookup)])))
    }

    /// The caller's result for the value that `settle` gave.
    pub fn output(&self, value: Option<Value<R>>) -> Output<R> {
        rejoin::<R::Shape>(value)
    }

    /// Stores a result that was computed elsewhere.
    pub(crate) fn insert(&mut self, output: Output<R>) {
        let mut lookup = self.located(Run::on_this_thread());
        lookup.prepare_insert();
        lookup.started = std::time::Instant::now();
        *self.lookup = Some(lookup);
        self.finish(output, |_| true, None);
    }

    pub fn forget(&mut self) -> bool {
        self.located(Run::on_this_thread()).forget()
    }

    pub fn forget_async(&mut self, done: Option<Pause>) -> Paused<bool> {
        match done {
            Some(done) => Break(done.was_there),
            None => {
                Continue(Pause::new(Chore::Forget, vec![(0, self.located(Run::in_this_task()))]))
            }
        }
    }

    /// Where the entry is or would be.
    pub(crate) fn path(&mut self) -> Option<PathBuf> {
        let mut lookup = self.located(Run::on_this_thread());
        lookup.resolve();
        Some(lookup.persistent.take()?.slot.path)
    }
}

//! The one thing that an `async` function awaits of the runtime.
//!
//! A future's type forgets its lifetimes, so if it mentioned the result's type in a bound, the
//! compiler could not prove it `Send` for a result such as `&'static str`. Hence each typed step
//! is a plain function that returns either its answer or a `Pause`, which has no type parameter.
//! The expansion awaits the pause and calls the step again with it.

use std::ops::ControlFlow;

use super::{body::Body, commit::Commit, lookup::Lookup, remove, target::Target};
use crate::{flight::Watched, runtime::pool::unblock};

/// A lookup, and the index of its item if it is one of a batch.
pub(super) type Pending = (usize, Box<Lookup>);

pub(super) fn fetch(pending: &mut [Pending]) {
    Lookup::fetch(&mut Vec::from_iter(pending.iter_mut().map(|(_, lookup)| &mut **lookup)));
}

/// What a step of an `async` function returns.
pub type Paused<T> = ControlFlow<T, Pause>;

pub struct Pause(pub(super) Work);

pub(super) enum Work {
    Fetch(Vec<Pending>),
    /// For the first of them.
    Wait(Vec<Pending>),
    Commit(Vec<Commit>, Option<Body>),
    Resolve(Box<Lookup>),
    Forget(Vec<Target>),
    /// The lookups that can advance again, and how many keys a `Forget` found.
    Done(Vec<Pending>, usize),
}

impl Pause {
    /// Does the work: what blocks, off the executor's threads.
    pub async fn take(mut self) -> Self {
        let (run, blocks) = match &mut self.0 {
            Work::Wait(pending) => {
                let run = pending[0].1.run().clone();
                Watched::new(Some(run), pending[0].1.wait_async()).await;
                (None, false)
            }
            Work::Fetch(pending) => (pending.first().map(|(_, first)| first.run().clone()), true),
            Work::Commit(commits, body) => (
                commits.first().map(|first| first.flight().run().clone()),
                commits.iter().any(|commit| commit.blocks(body.as_ref())),
            ),
            Work::Resolve(_) => (None, true),
            Work::Forget(targets) => (None, !targets.iter().all(Target::is_resolved)),
            Work::Done(..) => (None, false),
        };
        if blocks { Watched::new(run, unblock(move || self.work())).await } else { self.work() }
    }

    /// Does the work on this thread. It must not be a `Wait`.
    pub(super) fn work(self) -> Self {
        Self(match self.0 {
            Work::Fetch(mut pending) => {
                fetch(&mut pending);
                Work::Done(pending, 0)
            }
            Work::Commit(commits, body) => {
                Commit::all(commits, body);
                Work::Done(Vec::new(), 0)
            }
            Work::Resolve(mut lookup) => {
                lookup.resolve();
                Work::Done(vec![(0, lookup)], 0)
            }
            Work::Forget(targets) => Work::Done(Vec::new(), remove::forget(targets)),
            Work::Wait(pending) | Work::Done(pending, _) => Work::Done(pending, 0),
        })
    }

    pub(super) fn into_pending(self) -> Vec<Pending> {
        if let Work::Done(pending, _) = self.0 { pending } else { Vec::new() }
    }
}

//! A small number for each thread, by which threads keep out of each other's cache lines.

use std::{
    cell::Cell,
    ops::Deref,
    sync::atomic::{
        AtomicU64,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use super::Inherited;

/// How many threads can have a slot to themselves at one time: the bits of a word.
pub(crate) const SLOTS: usize = u64::BITS as usize;

const UNASSIGNED: usize = usize::MAX;

/// A bit for each slot that a thread has.
#[derive(Default)]
struct Taken(AtomicU64);

impl Inherited for Taken {}

thread_local! {
    static NUMBER: Cell<usize> = const { Cell::new(UNASSIGNED) };
    static RELEASE: ReleaseAtExit = const { ReleaseAtExit };
}

/// Frees the thread's slot when the thread ends.
struct ReleaseAtExit;

impl Drop for ReleaseAtExit {
    fn drop(&mut self) {
        let number = NUMBER.replace(shared_number());
        if number < SLOTS {
            super::inherited::<Taken>().0.fetch_and(!(1 << number), Release);
        }
    }
}

/// The number of a thread that has no slot to itself.
fn shared_number() -> usize {
    SLOTS + super::serial() as usize % SLOTS
}

/// The calling thread's number. If it is below [`SLOTS`], no other thread has it; until the thread
/// calls [`assigned`], it is above.
#[inline(always)]
pub(crate) fn current() -> usize {
    NUMBER.get()
}

/// As [`current`], after giving the thread a slot if one is free.
pub(crate) fn assigned() -> usize {
    if NUMBER.get() == UNASSIGNED {
        let taken = &super::inherited::<Taken>().0;
        let take = || taken.fetch_update(Acquire, Relaxed, |all| Some(all | all.checked_add(1)?));
        // A thread that is ending could not give its slot back.
        let before = RELEASE.try_with(|_| take().ok()).ok().flatten();
        NUMBER.set(before.map_or_else(shared_number, |all| all.trailing_ones() as usize));
    }
    NUMBER.get()
}

/// The model checker runs all its threads on one, so a test chooses their numbers.
#[cfg(shuttle)]
pub(crate) fn assign(number: usize) {
    NUMBER.set(number);
}

/// A value in a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct CachePadded<T>(T);

impl<T> Deref for CachePadded<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, sync::Barrier, thread};

    use super::*;

    #[test]
    fn a_slot_has_one_thread_at_a_time_and_is_used_again() {
        let threads = SLOTS + 8;
        let all_alive = Barrier::new(threads);
        let slots: Vec<_> = thread::scope(|scope| {
            let spawn = |_| scope.spawn(|| (assigned(), all_alive.wait()).0);
            let handles: Vec<_> = (0..threads).map(spawn).collect();
            handles.into_iter().map(|it| it.join().unwrap()).filter(|&it| it < SLOTS).collect()
        });
        assert_eq!(BTreeSet::from_iter(&slots).len(), slots.len());
        // Other tests may hold every slot for a while.
        assert!((0..100_000).any(|_| thread::spawn(assigned).join().unwrap() < SLOTS));
    }
}

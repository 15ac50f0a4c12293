//! What each thread keeps so that its hits in memory stay cheap.

use std::{
    cell::Cell,
    sync::atomic::{
        AtomicU32,
        Ordering::{Acquire, Release},
    },
};

/// Room for the words of a small key.
pub(crate) type Words = [u64; 32];

/// Counts the changes to the process's mode, from 1.
static EPOCH: AtomicU32 = AtomicU32::new(1);

thread_local! {
    /// An answer, and the epoch in which it holds.
    static ROOT: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
    static ISOLATION: Cell<u32> = const { Cell::new(0) };
    static SPARE: Cell<Option<Box<Words>>> = const { Cell::new(None) };
}

/// What `find` last said on this thread, unless a scope or the mode has changed since.
#[inline(always)]
pub(crate) fn cached_root(find: impl FnOnce() -> u32) -> u32 {
    let ((root, found_in), epoch) = (ROOT.get(), EPOCH.load(Acquire));
    if found_in == epoch {
        return root;
    }
    let root = find();
    ROOT.set((root, epoch));
    root
}

/// The id of the `isolated` scope that this thread is in, or zero.
#[inline(always)]
pub(crate) fn isolation() -> u32 {
    ISOLATION.get()
}

/// Call this when the thread has entered or left a scope.
pub(crate) fn note_scope(isolation: u32) {
    ROOT.set((0, 0));
    ISOLATION.set(isolation);
}

/// Call this after a change to the process's mode.
pub(crate) fn forget_all_roots() {
    EPOCH.fetch_add(1, Release);
}

/// Words on the heap, which go back to the thread for its next key. On the stack they would be most
/// of a recursive function's frame.
pub(crate) struct SpareWords(Option<Box<Words>>);

impl SpareWords {
    #[inline(always)]
    pub(crate) fn take() -> Self {
        Self(SPARE.try_with(Cell::take).ok().flatten())
    }

    #[inline(always)]
    pub(crate) fn get(&mut self) -> &mut Words {
        self.0.get_or_insert_default()
    }
}

impl Drop for SpareWords {
    #[inline(always)]
    fn drop(&mut self) {
        let words = self.0.take();
        let _ = SPARE.try_with(
            #[inline(always)]
            move |spare| spare.set(words),
        );
    }
}

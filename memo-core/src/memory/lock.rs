//! A lock for data that is read far more often than it is written.
//!
//! A reader locks only its thread's slot, which holds a reference to the data: one atomic
//! operation, on a cache line that no other thread needs. A writer takes those references back.
//! A reader whose slot is empty or busy refills one, under an ordinary lock.

use std::sync::Arc;

use crate::runtime::{
    sync::{
        RwLock, RwLockWriteGuard, SpinMutex, SpinMutexGuard,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread_slot::{self, CachePadded, SLOTS},
};

pub(super) struct ShardedLock<T> {
    slots: [CachePadded<SpinMutex<Option<Arc<T>>>>; SLOTS],
    /// A bit for each slot that holds a reference. It changes only under `data`'s lock.
    filled: AtomicU64,
    data: RwLock<Arc<T>>,
}

impl<T> ShardedLock<T> {
    pub(super) fn new(data: T) -> Self {
        let slots = std::array::from_fn(|_| CachePadded::default());
        Self { slots, filled: AtomicU64::new(0), data: RwLock::new(Arc::new(data)) }
    }

    /// A writer spins while `read` runs, so it must be quick.
    #[inline(always)]
    pub(super) fn read<R>(&self, read: impl FnOnce(&T) -> Option<R>) -> Option<R> {
        let own = self.slots[thread_slot::current() % SLOTS].try_lock();
        read(own.filter(|slot| slot.is_some()).unwrap_or_else(|| self.refill()).as_deref()?)
    }

    #[cold]
    #[inline(never)]
    fn refill(&self) -> SpinMutexGuard<'_, Option<Arc<T>>> {
        let (own, data) = (thread_slot::assigned(), self.data.read());
        let (index, mut slot) = (own..own + SLOTS)
            .find_map(|number| Some((number % SLOTS, self.slots[number % SLOTS].try_lock()?)))
            .unwrap_or_else(|| (own % SLOTS, self.slots[own % SLOTS].lock()));
        if slot.is_none() {
            *slot = Some(data.clone());
            self.filled.fetch_or(1 << index, Relaxed);
        }
        slot
    }

    /// Waits for the readers, and keeps out all others until the result is dropped.
    pub(super) fn exclusive(&self) -> RwLockWriteGuard<'_, Arc<T>> {
        let data = self.data.write();
        let mut filled = self.filled.swap(0, Relaxed);
        while filled != 0 {
            *self.slots[filled.trailing_zeros() as usize].lock() = None;
            filled &= filled - 1;
        }
        data
    }

    pub(super) fn write<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        change(Arc::get_mut(&mut self.exclusive()).expect("only slots have other references"))
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::Barrier, thread};

    use super::*;

    #[test]
    fn more_threads_than_slots_each_see_their_own_writes_and_never_half_of_one() {
        let threads = SLOTS + 8;
        let (lock, start) = (ShardedLock::new([0, 0]), Barrier::new(threads));
        let work = || {
            lock.read(|pair| Some(*pair));
            start.wait();
            for _ in 0..20 {
                let written = lock.write(|pair| {
                    *pair = pair.map(|count| count + 1);
                    pair[0]
                });
                let [first, second] = lock.read(|pair| Some(*pair)).unwrap();
                assert!(first == second && first >= written);
            }
        };
        thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
        assert_eq!(lock.read(|pair| Some(*pair)), Some([20 * threads; 2]));
    }

    #[test]
    fn a_reader_may_read_again() {
        let lock = ShardedLock::new(7);
        assert_eq!(lock.read(|outer| lock.read(|inner| Some(outer + inner))), Some(14));
    }
}

//! One function's entries.

use std::{
    any::Any,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{
    Cached, Limits, OwnedWords,
    entries::{Arrival, Entries, Kept, Removed},
    key::{Hashing, StoredKey},
    lock::ShardedLock,
};
use crate::{
    report::Report,
    runtime::{
        self, Inherited, Service,
        clock::{self, Time},
        sync::Mutex,
        ticker::{Chore, TICK},
    },
};

/// How many expired entries go under one hold of the lock, while readers wait.
const SWEEP_STEP: usize = 1024;

pub(crate) struct Table {
    entries: ShardedLock<Entries>,
    /// A copy of theirs, so that a key is hashed before the lock is taken.
    hasher: Hashing,
    /// No entry is due to go before this time.
    next_expiry: AtomicU64,
    report: &'static Report,
}

/// Every table of the process.
#[derive(Default)]
struct Tables(Mutex<Vec<&'static Table>>);

impl Inherited for Tables {
    fn try_freeze(&'static self) -> Option<Box<dyn Any>> {
        let tables = self.0.try_lock()?;
        let locks: Vec<_> = tables.iter().map(|table| table.entries.exclusive()).collect();
        Some(Box::new((locks, tables)))
    }
}

/// Drops the expired and idle values of tables that nobody calls any more.
#[derive(Default)]
struct Sweeper(Chore);

impl Service for Sweeper {
    fn tick(&'static self) {
        // A tick late, so that the call that finds a value expired can say so.
        let overdue = Time(Time::now().0.saturating_sub(clock::nanos(TICK.get())));
        if Table::all().iter().any(|table| table.has_expired(overdue)) {
            let sweep = move || Table::all().iter().for_each(|table| table.sweep(overdue));
            self.0.start("memo-expiry", sweep);
        }
    }
}

impl Table {
    pub(crate) fn new(report: &'static Report) -> &'static Self {
        let hasher = Hashing::default();
        let table = Box::leak(Box::new(Self {
            entries: ShardedLock::new(Entries::new(hasher.clone())),
            hasher,
            next_expiry: Time::NEVER.0.into(),
            report,
        }));
        runtime::inherited::<Tables>().0.lock().push(table);
        table
    }

    fn all() -> Vec<&'static Self> {
        runtime::inherited::<Tables>().0.lock().clone()
    }

    pub(crate) fn of_cache(cache: &'static Report) -> impl Iterator<Item = &'static Self> {
        Self::all().into_iter().filter(move |table| std::ptr::eq(table.report, cache))
    }

    /// `read` runs under the lock, so it must be quick, and must not call the cache.
    #[inline(always)]
    pub(crate) fn read<R>(
        &self,
        key: impl AsRef<[u64]>,
        read: impl FnOnce(Kept<'_>) -> Option<R>,
    ) -> Option<R> {
        let hash = self.hasher.of(key.as_ref());
        self.entries.read(
            #[inline(always)]
            |entries| read(entries.get(hash, key)?),
        )
    }

    /// Keeps the value until it `expires`, if its `weight` is within the limits. Either way, the
    /// key's older value goes.
    pub(crate) fn insert(
        &self,
        key: &[u8],
        cached: Cached,
        weight: u64,
        expires: Time,
        limits: &Limits,
    ) {
        let mut idle_at = Time::NEVER;
        if expires != Time::NEVER || limits.idle.is_some() {
            runtime::ticking::<Sweeper>();
            let now = Time::now();
            self.sweep(now);
            idle_at = limits.idle.map_or(Time::NEVER, |idle| now.plus(idle));
        }
        let words = OwnedWords::new(key);
        let (hash, key) = (self.hasher.of(words.words()), StoredKey::new(words.words()));
        let new = Arrival { hash, key, cached, weight, expires, idle_at };
        let evicted = self.edit(|entries, removed| {
            let old = entries.slab.find(hash, words.words());
            // What was read from the disk may arrive after a newer result.
            let is_newer =
                |old: &Cached| old.created > new.cached.created && old.created <= Time::now();
            if old.is_some_and(|(_, old)| is_newer(old)) {
                removed.push(new.cached);
                return 0;
            }
            entries.insert(new, old.map(|(slot, _)| slot), limits, removed)
        });
        if evicted > 0 {
            self.report.counters.evictions.add(evicted);
        }
    }

    pub(crate) fn remove(&self, key: &[u8]) -> bool {
        let key = OwnedWords::new(key);
        let hash = self.hasher.of(key.words());
        self.edit(|entries, removed| {
            let slot = entries.slab.find(hash, key.words()).map(|(slot, _)| slot);
            slot.map(|slot| entries.remove(slot, removed)).is_some()
        })
    }

    /// `is_doomed` gets the first eight bytes of each key.
    pub(crate) fn remove_if(&self, is_doomed: impl Fn(&[u8]) -> bool) {
        self.edit(|entries, removed| {
            let doomed = entries.slab.keys().filter(|(_, key)| is_doomed(&key.prefix()));
            for slot in Vec::from_iter(doomed.map(|(slot, _)| slot)) {
                entries.remove(slot, removed);
            }
        });
    }

    fn has_expired(&self, now: Time) -> bool {
        self.next_expiry.load(Relaxed) < now.0
    }

    /// Drops what expired or fell idle before `now`.
    pub(crate) fn sweep(&self, now: Time) {
        while self.has_expired(now) {
            self.edit(|entries, removed| entries.sweep(now, SWEEP_STEP, removed));
        }
    }

    fn edit<R>(&self, change: impl FnOnce(&mut Entries, &mut Removed) -> R) -> R {
        let mut dropped_unlocked = Removed::default();
        self.entries.write(|entries| {
            let (before, alarm) = (entries.slab.len(), entries.next_alarm());
            let result = change(entries, &mut dropped_unlocked);
            let after = entries.slab.len();
            if after == 0 {
                // This gives back the memory of the slots.
                *entries = Entries::new(self.hasher.clone());
            }
            // Readers share these cache lines, so they are written only when they change.
            if after != before {
                self.report.counters.entries.add((after as u64).wrapping_sub(before as u64));
            }
            if entries.next_alarm() != alarm {
                self.next_expiry.store(entries.next_alarm().0, Relaxed);
            }
            result
        })
    }
}

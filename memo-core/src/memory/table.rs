//! One function's entries.

use std::{
    any::Any,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use hashbrown::HashTable;

use super::{
    Cached, OwnedWords,
    key::Hashing,
    lock::ShardedLock,
    order::{Order, Position},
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

pub(crate) struct Kept {
    key: OwnedWords,
    pub(crate) cached: Cached,
    /// When no reader so far would accept the value any more.
    expires: AtomicU64,
    used: AtomicBool,
    /// Its place in the order, if it will have to go.
    position: Option<Position>,
}

impl Kept {
    /// Notes a hit by a reader that accepts the value until it is `lifetime` nanoseconds old.
    #[inline(always)]
    pub(crate) fn mark_used(&self, lifetime: u64) {
        if self.position.is_some() {
            let expires = Time(self.cached.created.0.saturating_add(lifetime));
            if !self.used.load(Relaxed) {
                self.used.store(true, Relaxed);
            }
            if self.expires.load(Relaxed) < expires.0 {
                self.expires.fetch_max(expires.0, Relaxed);
            }
        }
    }
}

#[derive(Default)]
struct Entries {
    all: HashTable<Kept>,
    hasher: Hashing,
    order: Order,
    /// What the current edit has removed. It is dropped after the lock is released, because a
    /// value's `Drop` may call this cache.
    removed: Vec<Cached>,
}

pub(crate) struct Table {
    entries: ShardedLock<Entries>,
    /// A copy of theirs, so that a key is hashed before the lock is taken.
    hasher: Hashing,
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

/// Drops the expired values of tables that nobody calls any more.
#[derive(Default)]
struct Expiry(Chore);

impl Service for Expiry {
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
        let entries = Entries::default();
        let table = Box::leak(Box::new(Self {
            hasher: entries.hasher.clone(),
            entries: ShardedLock::new(entries),
            next_expiry: Time::NEVER.0.into(),
            report,
        }));
        runtime::inherited::<Tables>().0.lock().push(table);
        table
    }

    fn all() -> Vec<&'static Self> {
        runtime::inherited::<Tables>().0.lock().clone()
    }

    /// The tables of the cache `name`.
    pub(crate) fn of_cache(name: &str) -> impl Iterator<Item = &'static Self> {
        Self::all().into_iter().filter(move |table| table.report.name == name)
    }

    /// `read` runs under the lock, so it must be quick, and must not call the cache.
    #[inline(always)]
    pub(crate) fn read<R>(
        &self,
        key: impl AsRef<[u64]>,
        read: impl FnOnce(&Kept) -> Option<R>,
    ) -> Option<R> {
        let hash = self.hasher.of(key.as_ref());
        self.entries.read(
            #[inline(always)]
            |entries| read(entries.get(hash, key)?),
        )
    }

    pub(crate) fn insert(&self, key: &[u8], cached: Cached, expires: Time, bound: Option<usize>) {
        if bound == Some(0) {
            return;
        }
        if expires != Time::NEVER {
            runtime::ticking::<Expiry>();
        }
        let key = OwnedWords::new(key);
        let hash = self.hasher.of(key.words());
        let evicted = self.edit(|entries| {
            // What was read from the disk may arrive after a newer result.
            let is_newer = |kept: &Kept| {
                kept.cached.created > cached.created && kept.cached.created <= Time::now()
            };
            if entries.get(hash, key.words()).is_some_and(is_newer) {
                entries.removed.push(cached);
                return 0;
            }
            entries.remove(hash, key.words());
            let evicted = bound.map_or(0, |bound| entries.evict_to(bound - 1));
            let position = (bound.is_some() || expires != Time::NEVER)
                .then(|| entries.order.push(key.clone(), expires));
            let rehash = |kept: &Kept| entries.hasher.of(kept.key.words());
            let kept =
                Kept { key, cached, expires: expires.0.into(), used: false.into(), position };
            entries.all.insert_unique(hash, kept, rehash);
            evicted
        });
        self.report.counters.evictions.add(evicted);
    }

    pub(crate) fn remove(&self, key: &[u8]) -> bool {
        let key = OwnedWords::new(key);
        let hash = self.hasher.of(key.words());
        self.edit(|entries| entries.remove(hash, key.words()))
    }

    pub(crate) fn remove_if(&self, doomed: impl Fn(&[u8]) -> bool) {
        self.edit(|Entries { all, hasher, order, removed }| {
            for kept in all.extract_if(|kept| doomed(kept.key.bytes())) {
                kept.position.map(|position| order.remove(position));
                removed.push(kept.cached);
            }
            all.shrink_to_fit(|kept| hasher.of(kept.key.words()));
        });
    }

    #[inline]
    fn has_expired(&self, now: Time) -> bool {
        self.next_expiry.load(Relaxed) < now.0
    }

    /// Drops what expired before `now`.
    #[inline]
    pub(crate) fn sweep(&self, now: Time) {
        if self.has_expired(now) {
            self.sweep_now(now);
        }
    }

    #[cold]
    fn sweep_now(&self, now: Time) {
        self.edit(|entries| {
            while let Some((_, position)) = entries.order.next_to_expire().filter(|due| due.0 < now)
            {
                entries.reconsider(position, |kept| Time(kept.expires.load(Relaxed)) >= now);
            }
        });
    }

    fn edit<R>(&self, change: impl FnOnce(&mut Entries) -> R) -> R {
        let (result, _dropped_unlocked) = self.entries.write(|entries| {
            let result = change(entries);
            let next_expiry = entries.order.next_to_expire().map_or(Time::NEVER, |due| due.0);
            self.next_expiry.store(next_expiry.0, Relaxed);
            (result, std::mem::take(&mut entries.removed))
        });
        result
    }
}

impl Entries {
    /// It is generic so that an array gets code for its length.
    #[inline(always)]
    fn get(&self, hash: u64, key: impl AsRef<[u64]>) -> Option<&Kept> {
        self.all.find(
            hash,
            #[inline(always)]
            move |kept| kept.key.is(key.as_ref()),
        )
    }

    fn remove(&mut self, hash: u64, key: &[u64]) -> bool {
        let found = self.all.find_entry(hash, |kept| kept.key.is(key));
        let Ok((kept, _)) = found.map(|found| found.remove()) else { return false };
        kept.position.map(|position| self.order.remove(position));
        self.removed.push(kept.cached);
        true
    }

    /// Puts the entry last in the order if it is `spared`; else removes it. Says whether it went.
    fn reconsider(&mut self, position: Position, spared: impl FnOnce(&Kept) -> bool) -> bool {
        let Some(key) = self.order.remove(position) else { return false };
        let hash = self.hasher.of(key.words());
        match self.all.find_mut(hash, |kept| kept.key.is(key.words())) {
            Some(kept) if spared(kept) => {
                kept.position = Some(self.order.push(key, Time(*kept.expires.get_mut())));
                false
            }
            _ => self.remove(hash, key.words()),
        }
    }

    /// Evicts in order of arrival, but gives an entry that was used since its last position another.
    fn evict_to(&mut self, bound: usize) -> u64 {
        let mut evicted = 0;
        while let Some(position) = self.order.first().filter(|_| self.all.len() > bound) {
            evicted += u64::from(self.reconsider(position, |kept| kept.used.swap(false, Relaxed)));
        }
        evicted
    }
}

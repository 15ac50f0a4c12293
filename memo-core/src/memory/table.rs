//! One function's entries.

use std::sync::{
    Once,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use hashbrown::HashTable;
use parking_lot::Mutex;

use super::{
    OwnedWords, Record,
    key::Hashing,
    lock::LaneLock,
    order::{Order, Turn},
};
use crate::{
    report::Report,
    runtime::clock::{self, Time},
};

pub(crate) struct Kept {
    key: OwnedWords,
    pub(crate) record: Record,
    /// When no reader so far would accept the record any more.
    expires: AtomicU64,
    used: AtomicBool,
    /// Its place in the order, if it will have to go.
    turn: Option<Turn>,
}

impl Kept {
    /// Notes a hit by a reader that accepts the record until it is `lifetime` nanoseconds old.
    #[inline(always)]
    pub(crate) fn mark_used(&self, lifetime: u64) {
        if self.turn.is_some() {
            let expires = Time(self.record.created.0.saturating_add(lifetime));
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
    removed: Vec<Record>,
}

pub(crate) struct Table {
    entries: LaneLock<Entries>,
    /// A copy of theirs, so that a key is hashed before the lock is taken.
    hasher: Hashing,
    next_expiry: AtomicU64,
    is_swept: Once,
    report: &'static Report,
}

/// The tables that have had an entry with an expiry.
static EXPIRING: Mutex<Vec<&Table>> = Mutex::new(Vec::new());

impl Table {
    pub(crate) fn new(report: &'static Report) -> Self {
        let entries = Entries::default();
        Self {
            hasher: entries.hasher.clone(),
            entries: LaneLock::new(entries),
            next_expiry: Time::NEVER.0.into(),
            is_swept: Once::new(),
            report,
        }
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

    pub(crate) fn insert(
        &'static self,
        key: &[u8],
        record: Record,
        expires: Time,
        bound: Option<usize>,
    ) {
        if bound == Some(0) {
            return;
        }
        if expires != Time::NEVER {
            self.is_swept.call_once(|| self.sweep_while_idle());
        }
        let key = OwnedWords::new(key);
        let hash = self.hasher.of(key.words());
        let evicted = self.edit(|entries| {
            // What was read from the disk may arrive after a newer result.
            let is_newer = |kept: &Kept| {
                kept.record.created > record.created && kept.record.created <= Time::now()
            };
            if entries.get(hash, key.words()).is_some_and(is_newer) {
                entries.removed.push(record);
                return 0;
            }
            entries.remove(hash, key.words());
            let evicted = bound.map_or(0, |bound| entries.evict_to(bound - 1));
            let turn = (bound.is_some() || expires != Time::NEVER)
                .then(|| entries.order.push(key.clone(), expires));
            let rehash = |kept: &Kept| entries.hasher.of(kept.key.words());
            let kept = Kept { key, record, expires: expires.0.into(), used: false.into(), turn };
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
                kept.turn.map(|turn| order.remove(turn));
                removed.push(kept.record);
            }
            all.shrink_to_fit(|kept| hasher.of(kept.key.words()));
        });
    }

    /// Drops what expired before `now`.
    #[inline]
    pub(crate) fn sweep(&self, now: Time) {
        if self.next_expiry.load(Relaxed) < now.0 {
            self.sweep_now(now);
        }
    }

    #[cold]
    fn sweep_now(&self, now: Time) {
        self.edit(|entries| {
            while let Some((_, turn)) = entries.order.next_to_expire().filter(|due| due.0 < now) {
                entries.reconsider(turn, |kept| Time(kept.expires.load(Relaxed)) >= now);
            }
        });
    }

    /// A table that nobody calls any more must let go of its expired values too.
    fn sweep_while_idle(&'static self) {
        let mut tables = EXPIRING.lock();
        if tables.is_empty() {
            clock::every_second("memo-expiry", || {
                // A second late, so that the call that finds a value expired can say so.
                let overdue = Time(Time::now().0.saturating_sub(1_000_000_000));
                let tables = EXPIRING.lock().clone();
                tables.iter().for_each(|table| table.sweep(overdue));
            });
        }
        tables.push(self);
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
        kept.turn.map(|turn| self.order.remove(turn));
        self.removed.push(kept.record);
        true
    }

    /// Puts the entry last in the order if it is `spared`; else removes it. Says whether it went.
    fn reconsider(&mut self, turn: Turn, spared: impl FnOnce(&Kept) -> bool) -> bool {
        let Some(key) = self.order.remove(turn) else { return false };
        let hash = self.hasher.of(key.words());
        match self.all.find_mut(hash, |kept| kept.key.is(key.words())) {
            Some(kept) if spared(kept) => {
                kept.turn = Some(self.order.push(key, Time(*kept.expires.get_mut())));
                false
            }
            _ => self.remove(hash, key.words()),
        }
    }

    /// Evicts in order of arrival, but gives an entry that was used since its last turn another.
    fn evict_to(&mut self, bound: usize) -> u64 {
        let mut evicted = 0;
        while let Some(turn) = self.order.first().filter(|_| self.all.len() > bound) {
            evicted += u64::from(self.reconsider(turn, |kept| kept.used.swap(false, Relaxed)));
        }
        evicted
    }
}

//! What a table's lock guards: the entries, and the order in which they will have to go.

use std::time::Duration;

use super::{
    Cached, Limits,
    eviction::Eviction,
    expiry::Expiry,
    key::{Hashing, StoredKey},
    slab::{Slab, Slot},
};
use crate::runtime::clock::Time;

pub(super) struct Entries {
    pub(super) slab: Slab,
    /// None until an entry comes with a bound, a `ttl` or an idle time.
    upkeep: Option<Box<Upkeep>>,
}

#[derive(Default)]
struct Upkeep {
    /// None until an entry comes with a bound. From then on it has every entry.
    eviction: Option<Eviction>,
    expiry: Expiry,
}

/// What an edit has removed. It is dropped after the lock is released, because a value's `Drop` may
/// be slow, or call this cache.
#[derive(Default)]
pub(super) struct Removed {
    /// Most edits remove one value, and need not allocate for it.
    last: Option<Cached>,
    earlier: Vec<Cached>,
}

impl Removed {
    pub(super) fn push(&mut self, cached: Cached) {
        self.earlier.extend(self.last.replace(cached));
    }
}

/// An entry, as a reader sees it under the lock.
pub(crate) struct Kept<'a> {
    pub(crate) cached: &'a Cached,
    slot: Slot,
    upkeep: Option<&'a Upkeep>,
}

impl Kept<'_> {
    /// Notes a use by a reader that accepts the value until it `expires`.
    /// Returns false if the entry has been `idle` for too long, and only waits to be dropped.
    #[inline(always)]
    pub(crate) fn mark_used(&self, expires: Time, idle: Option<Duration>) -> bool {
        let Some(Upkeep { eviction, expiry }) = self.upkeep else { return true };
        if let Some(eviction) = eviction {
            eviction.mark_used(self.slot);
        }
        expiry.keep_until(self.slot, expires);
        idle.is_none_or(|idle| expiry.renew(self.slot, idle))
    }
}

/// An entry on its way into a table.
pub(super) struct Arrival {
    pub(super) hash: u64,
    pub(super) key: StoredKey,
    pub(super) cached: Cached,
    pub(super) weight: u64,
    pub(super) expires: Time,
    pub(super) idle_at: Time,
}

impl Entries {
    pub(super) fn new(hasher: Hashing) -> Self {
        Self { slab: Slab::new(hasher), upkeep: None }
    }

    #[inline(always)]
    pub(super) fn get(&self, hash: u64, key: impl AsRef<[u64]>) -> Option<Kept<'_>> {
        let (slot, cached) = self.slab.find(hash, key)?;
        Some(Kept { cached, slot, upkeep: self.upkeep.as_deref() })
    }

    /// Puts the entry in place of the one in the slot `old`, and returns how many others it evicted.
    pub(super) fn insert(
        &mut self,
        new: Arrival,
        old: Option<Slot>,
        limits: &Limits,
        removed: &mut Removed,
    ) -> u64 {
        if limits.is_bounded() {
            self.upkeep.get_or_insert_default().eviction.get_or_insert_with(|| {
                let mut eviction = Eviction::default();
                self.slab.keys().for_each(|(slot, _)| eviction.add(slot, 0, false));
                eviction
            });
        }
        let is_proven = self.eviction().is_some_and(|eviction| {
            old.map_or_else(|| eviction.remembers(new.hash), |old| eviction.has_proven(old))
        });
        if let Some(old) = old {
            self.remove(old, removed);
        }
        if !limits.admits(new.weight) || self.slab.len() == Slot::MAX as usize {
            removed.push(new.cached);
            return 0;
        }
        let evicted = self.make_room(new.weight, limits, removed);
        let slot = self.slab.insert(new.hash, new.key, new.cached);
        if let Some(eviction) = self.eviction() {
            eviction.add(slot, new.weight, is_proven);
        }
        if new.expires.min(new.idle_at) != Time::NEVER {
            self.upkeep.get_or_insert_default().expiry.add(slot, new.expires, new.idle_at);
        }
        evicted
    }

    /// Evicts before the new entry is in, so that it is never its own victim.
    fn make_room(&mut self, weight: u64, limits: &Limits, removed: &mut Removed) -> u64 {
        let mut evicted = 0;
        while let Some(eviction) = self.upkeep.as_mut().and_then(|upkeep| upkeep.eviction.as_mut())
            && !limits.holds(self.slab.len() + 1, eviction.weight() + u128::from(weight))
            && let Some(victim) = eviction.victim()
        {
            eviction.note_eviction(victim, self.slab.hash_of(victim));
            self.remove(victim, removed);
            evicted += 1;
        }
        evicted
    }

    pub(super) fn remove(&mut self, slot: Slot, removed: &mut Removed) {
        let Some(cached) = self.slab.remove(slot) else { return };
        removed.push(cached);
        if let Some(Upkeep { eviction, expiry }) = self.upkeep.as_deref_mut() {
            eviction.iter_mut().for_each(|eviction| eviction.remove(slot));
            expiry.remove(slot);
        }
    }

    /// Removes at most `most` of the entries that were due before `now`.
    pub(super) fn sweep(&mut self, now: Time, most: usize, removed: &mut Removed) {
        for _ in 0..most {
            match self.upkeep.as_mut().and_then(|upkeep| upkeep.expiry.next_due(now)) {
                Some(slot) => self.remove(slot, removed),
                None => break,
            }
        }
    }

    pub(super) fn next_alarm(&self) -> Time {
        self.upkeep.as_ref().map_or(Time::NEVER, |upkeep| upkeep.expiry.next_alarm())
    }

    fn eviction(&mut self) -> Option<&mut Eviction> {
        self.upkeep.as_mut()?.eviction.as_mut()
    }
}

//! Entries by key, in numbered slots. Only the numbers are in the hash table, so its empty buckets
//! cost little, and what only some tables need is kept beside it under the same numbers.

use hashbrown::HashTable;

use super::{
    Cached,
    key::{Hashing, StoredKey},
};

pub(super) type Slot = u32;

/// By how much a full vector grows. Doubling would leave up to half of a large table unused.
pub(super) fn growth(len: usize) -> usize {
    len / 8 + 4
}

/// A slot's element in a vector that is as long as its users have needed.
pub(super) fn cell<T: Default>(cells: &mut Vec<T>, slot: Slot) -> &mut T {
    let at = slot as usize;
    if at >= cells.capacity() {
        cells.reserve_exact(at + growth(at) - cells.len());
    }
    if at >= cells.len() {
        cells.resize_with(at + 1, T::default);
    }
    &mut cells[at]
}

pub(super) struct Slab {
    index: HashTable<Slot>,
    slots: Vec<Option<(StoredKey, Cached)>>,
    vacant: Vec<Slot>,
    hasher: Hashing,
}

impl Slab {
    pub(super) fn new(hasher: Hashing) -> Self {
        Self { index: HashTable::new(), slots: Vec::new(), vacant: Vec::new(), hasher }
    }

    pub(super) fn len(&self) -> usize {
        self.index.len()
    }

    /// It is generic so that an array gets code for its length.
    #[inline(always)]
    pub(super) fn find(&self, hash: u64, key: impl AsRef<[u64]>) -> Option<(Slot, &Cached)> {
        let mut found = None;
        let slot = self.index.find(
            hash,
            #[inline(always)]
            |slot| match self.slots.get(*slot as usize) {
                Some(Some((stored, cached))) if stored.is(key.as_ref()) => {
                    found = Some(cached);
                    true
                }
                _ => false,
            },
        )?;
        Some((*slot, found?))
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = (Slot, &StoredKey)> {
        (0..).zip(&self.slots).filter_map(|(slot, entry)| Some((slot, &entry.as_ref()?.0)))
    }

    pub(super) fn hash_of(&self, slot: Slot) -> u64 {
        hash_of(&self.slots, &self.hasher, slot)
    }

    /// The key must be absent, and the table must have fewer than `Slot::MAX` entries.
    pub(super) fn insert(&mut self, hash: u64, key: StoredKey, cached: Cached) -> Slot {
        let slot = self.vacant.pop().unwrap_or(self.slots.len() as Slot);
        *cell(&mut self.slots, slot) = Some((key, cached));
        self.index.insert_unique(hash, slot, |slot| hash_of(&self.slots, &self.hasher, *slot));
        slot
    }

    pub(super) fn remove(&mut self, slot: Slot) -> Option<Cached> {
        self.index.find_entry(self.hash_of(slot), |other| *other == slot).ok()?.remove();
        self.vacant.push(slot);
        Some(self.slots[slot as usize].take()?.1)
    }
}

fn hash_of(slots: &[Option<(StoredKey, Cached)>], hasher: &Hashing, slot: Slot) -> u64 {
    slots[slot as usize].as_ref().map_or(0, |(key, _)| key.hash(hasher))
}

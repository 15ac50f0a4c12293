//! Chooses the entry that leaves a full table, by S3-FIFO.
//!
//! A new entry waits in a short probation queue, and moves to the main queue only if it is used
//! there, or if its key was evicted a short while ago. So a scan passes through without displacing
//! the entries in use. A hit only raises a counter, and needs no exclusive lock.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::slab::{Slot, cell};

/// The probation queue gets one part in so many, of the entries and of their weight.
const PROBATION_SHARE: u64 = 20;
/// How many rounds of the main queue an entry can earn in advance.
const MOST_USES: u8 = 7;
/// How many places a ghost can be in.
const WAYS: usize = 4;

const PROBATION: usize = 0;
const MAIN: usize = 1;

/// An entry's place in its queue, which is a ring.
#[derive(Default)]
struct Link {
    previous: Slot,
    next: Slot,
    uses: AtomicU8,
    is_in_main: bool,
}

#[derive(Default)]
struct Queue {
    /// It has no meaning while the queue is empty.
    oldest: Slot,
    len: u64,
    weight: u128,
}

#[derive(Default)]
pub(super) struct Eviction {
    links: Vec<Link>,
    /// Empty unless the table has weights.
    weights: Vec<u64>,
    queues: [Queue; 2],
    /// Fingerprints of keys that left probation unused, about one for each entry. A new one takes
    /// a place at random, so that no keys can keep each other out for ever.
    ghosts: Vec<[u16; WAYS]>,
    /// Stands in for a random number.
    ghosts_made: u64,
}

impl Eviction {
    pub(super) fn weight(&self) -> u128 {
        self.queues[PROBATION].weight + self.queues[MAIN].weight
    }

    #[inline(always)]
    pub(super) fn mark_used(&self, slot: Slot) {
        if let Some(Link { uses, .. }) = self.links.get(slot as usize) {
            // A count that is lost in a race does no harm.
            let count = uses.load(Relaxed);
            if count < MOST_USES {
                uses.store(count + 1, Relaxed);
            }
        }
    }

    /// Whether the entry has been used again since it came.
    pub(super) fn has_proven(&self, slot: Slot) -> bool {
        let Link { uses, is_in_main, .. } = &self.links[slot as usize];
        *is_in_main || uses.load(Relaxed) > 0
    }

    /// Whether the key with this hash was evicted from probation a short while ago.
    pub(super) fn remembers(&self, hash: u64) -> bool {
        let (at, fingerprint) = self.ghost(hash);
        self.ghosts.get(at).is_some_and(|places| places.contains(&fingerprint))
    }

    pub(super) fn add(&mut self, slot: Slot, weight: u64, is_proven: bool) {
        *cell(&mut self.links, slot) = Link::default();
        if weight > 0 || !self.weights.is_empty() {
            *cell(&mut self.weights, slot) = weight;
        }
        self.push(slot, is_proven);
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        let (Link { previous, next, is_in_main, .. }, weight) =
            (&self.links[slot as usize], self.weight_of(slot));
        let (previous, next, queue) =
            (*previous, *next, &mut self.queues[usize::from(*is_in_main)]);
        (queue.len, queue.weight) = (queue.len - 1, queue.weight - weight);
        if queue.oldest == slot {
            queue.oldest = next;
        }
        self.links[previous as usize].next = next;
        self.links[next as usize].previous = previous;
    }

    /// The entry to evict next. The caller removes it, after `note_eviction`.
    pub(super) fn victim(&mut self) -> Option<Slot> {
        loop {
            let [probation, main] = &self.queues;
            let is_over_its_share = probation.len * PROBATION_SHARE > probation.len + main.len
                || probation.weight * u128::from(PROBATION_SHARE) > self.weight();
            let queue = if is_over_its_share { probation } else { main };
            let slot = (queue.len > 0).then_some(queue.oldest)?;
            let uses = self.links[slot as usize].uses.get_mut();
            let Some(fewer) = uses.checked_sub(1) else { return Some(slot) };
            *uses = fewer;
            if is_over_its_share {
                self.remove(slot);
                self.push(slot, true);
            } else {
                self.queues[MAIN].oldest = self.links[slot as usize].next;
            }
        }
    }

    pub(super) fn note_eviction(&mut self, slot: Slot, hash: u64) {
        if self.has_proven(slot) {
            return;
        }
        let wanted = self.links.len() / WAYS + 2;
        if self.ghosts.len() < wanted - wanted / 4 {
            self.ghosts = vec![[0; WAYS]; wanted];
        }
        let (at, fingerprint) = self.ghost(hash);
        self.ghosts_made += 1;
        let way = (self.ghosts_made ^ hash).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        self.ghosts[at][way as usize % WAYS] = fingerprint;
    }

    /// Where the ghost of a key would be, and its fingerprint, which is never zero.
    fn ghost(&self, hash: u64) -> (usize, u16) {
        ((((hash >> 32) * self.ghosts.len() as u64) >> 32) as usize, hash as u16 | 1)
    }

    fn weight_of(&self, slot: Slot) -> u128 {
        self.weights.get(slot as usize).map_or(0, |weight| (*weight).into())
    }

    /// Makes the entry the newest of a queue.
    fn push(&mut self, slot: Slot, is_in_main: bool) {
        let weight = self.weight_of(slot);
        let queue = &mut self.queues[usize::from(is_in_main)];
        if queue.len == 0 {
            (queue.oldest, self.links[slot as usize].previous) = (slot, slot);
        }
        (queue.len, queue.weight) = (queue.len + 1, queue.weight + weight);
        let (next, previous) = (queue.oldest, self.links[queue.oldest as usize].previous);
        let link = &mut self.links[slot as usize];
        (link.previous, link.next, link.is_in_main) = (previous, next, is_in_main);
        self.links[previous as usize].next = slot;
        self.links[next as usize].previous = slot;
    }
}

//! The counters of a cache, and their public snapshot.

use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use serde::Serialize;

use super::{Miss, Report, human};
use crate::runtime::{
    per_thread,
    thread_slot::{self, CachePadded, SLOTS},
};

/// What one cache has done in this process. It prints as one line.
///
/// ```
/// let cache = memo::MemoryCache::new("squares", &());
/// for _ in 0..3 {
///     cache.get_or_insert_with(&7, || 49);
/// }
/// let stats = memo::stats("squares");
/// assert_eq!((stats.hits, stats.misses, stats.reasons.new), (2, 1, 1));
/// assert!(stats.to_string().starts_with("2 hits, 1 miss (1 new)"));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Lookups that a stored value answered, after a wait or at once. A batch counts each item.
    pub hits: u64,
    /// Lookups that no stored value answered.
    pub misses: u64,
    /// The misses, by reason.
    pub reasons: MissReasons,
    /// Lookups that waited for another caller's computation.
    pub waits: u64,
    /// Values past their `ttl` that were returned, under `stale_if_error` or `stale_while_refresh`.
    pub stale: u64,
    /// The entries that are in memory now.
    pub entries: u64,
    /// Entries that this process removed to keep within `max_entries`, `max_bytes`, the cap or the
    /// retention.
    pub evictions: u64,
    /// The size of the stored values that hits read from disk.
    pub bytes_read: u64,
    /// The size of the values that were written to disk.
    pub bytes_written: u64,
    /// How long the bodies once took to compute the values that hits returned.
    pub time_saved: Duration,
}

/// The misses of a cache, by reason. `MEMO_LOG=info` tells more about each.
///
/// ```
/// assert_eq!(memo::stats("unused").reasons.expired, 0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MissReasons {
    /// There was no entry: the arguments, input files or code are new, or it was evicted.
    pub new: u64,
    /// The entry was past its `ttl`.
    pub expired: u64,
    /// The entry was recomputed for `Mode::Refresh` or `MEMO_VERIFY_PERCENT`.
    pub refreshed: u64,
    /// The entry was damaged.
    pub damaged: u64,
    /// The entry holds another type, or has a newer format.
    pub incompatible: u64,
    /// `valid_if` refused the entry.
    pub invalid: u64,
    /// The cache was off or skipped, or the call had no usable key.
    pub bypassed: u64,
    /// A file, variable, glob or output that the body or a callee had used has changed.
    pub dependency: u64,
}

/// The statistics of the cache `name` in this process; all zero if it has not been used.
///
/// ```
/// assert_eq!(memo::stats("unused").hits, 0);
/// ```
#[must_use]
pub fn stats(name: &str) -> Stats {
    Report::existing(per_thread::isolation(), name)
        .map(|report| report.counters.snapshot())
        .unwrap_or_default()
}

/// The statistics of every cache that this process has used, in the order of their names.
///
/// ```
/// memo::MemoryCache::new("squares", &()).insert(&7, 49);
/// let all = memo::all_stats();
/// assert!(all.iter().any(|(name, stats)| name == "squares" && stats.entries == 1));
/// ```
#[must_use]
pub fn all_stats() -> Vec<(String, Stats)> {
    Report::all(per_thread::isolation())
        .into_iter()
        .map(|report| (report.name.clone(), report.counters.snapshot()))
        .collect()
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted =
            |n: u64, one: &str, many: &str| format!("{n} {}", if n == 1 { one } else { many });
        let (hits, misses) =
            (counted(self.hits, "hit", "hits"), counted(self.misses, "miss", "misses"));
        write!(f, "{hits}, {misses}")?;
        let MissReasons {
            new,
            expired,
            refreshed,
            damaged,
            incompatible,
            invalid,
            bypassed,
            dependency,
        } = self.reasons;
        let reasons: Vec<_> =
            [new, expired, refreshed, damaged, incompatible, invalid, bypassed, dependency]
                .into_iter()
                .zip(Miss::REASONS)
                .filter(|(count, _)| *count > 0)
                .map(|(count, reason)| format!("{count} {reason}"))
                .collect();
        if !reasons.is_empty() {
            write!(f, " ({})", reasons.join(", "))?;
        }
        for (count, text) in [
            (self.waits, counted(self.waits, "wait", "waits")),
            (self.stale, counted(self.stale, "stale value", "stale values")),
            (self.evictions, counted(self.evictions, "eviction", "evictions")),
            (self.bytes_read, human::size(self.bytes_read) + " read"),
            (self.bytes_written, human::size(self.bytes_written) + " written"),
        ] {
            if count > 0 {
                write!(f, ", {text}")?;
            }
        }
        write!(f, ", {} saved", human::duration(self.time_saved))
    }
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, count: u64) {
        self.0.fetch_add(count, Relaxed);
    }

    /// For a counter that no other thread writes.
    #[inline(always)]
    fn add_alone(&self, count: u64) {
        self.0.store(self.get().wrapping_add(count), Relaxed);
    }

    #[inline(always)]
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// How many stripes the threads without a slot of their own share.
const SHARED: usize = 8;

/// Hits are counted by thread slot, so that two threads that only hit share no cache line.
#[derive(Default)]
struct Stripe {
    hits: Counter,
    /// In microseconds: nanoseconds would overflow after five million hits on an hour's work.
    saved: Counter,
}

struct Stripes([CachePadded<Stripe>; SLOTS + SHARED]);

impl Default for Stripes {
    fn default() -> Self {
        Self(std::array::from_fn(|_| CachePadded::default()))
    }
}

#[derive(Default)]
pub(crate) struct Counters {
    stripes: Stripes,
    misses: [Counter; Miss::REASONS.len()],
    pub(crate) waits: Counter,
    pub(crate) stale: Counter,
    /// It goes down by wrapping around.
    pub(crate) entries: Counter,
    pub(crate) evictions: Counter,
    pub(crate) bytes_read: Counter,
    pub(crate) bytes_written: Counter,
}

impl Counters {
    #[inline(always)]
    pub(crate) fn hit(&self, saved_micros: u64) {
        match self.stripes.0[..SLOTS].get(thread_slot::current()) {
            Some(own) => {
                own.hits.add_alone(1);
                own.saved.add_alone(saved_micros);
            }
            None => self.hit_on_shared_stripe(saved_micros),
        }
    }

    #[inline(never)]
    fn hit_on_shared_stripe(&self, saved_micros: u64) {
        let stripe = &self.stripes.0[SLOTS + thread_slot::assigned() % SHARED];
        stripe.hits.add(1);
        stripe.saved.add(saved_micros);
    }

    pub(crate) fn miss(&self, miss: &Miss) {
        self.misses[miss.index()].add(1);
    }

    fn snapshot(&self) -> Stats {
        let misses = self.misses.each_ref().map(Counter::get);
        let [new, expired, refreshed, damaged, incompatible, invalid, bypassed, dependency] =
            misses;
        let saved = self.stripes.0.iter().map(|stripe| stripe.saved.get());
        Stats {
            hits: self.stripes.0.iter().map(|stripe| stripe.hits.get()).sum(),
            misses: misses.iter().sum(),
            reasons: MissReasons {
                new,
                expired,
                refreshed,
                damaged,
                incompatible,
                invalid,
                bypassed,
                dependency,
            },
            waits: self.waits.get(),
            stale: self.stale.get(),
            entries: self.entries.get(),
            evictions: self.evictions.get(),
            bytes_read: self.bytes_read.get(),
            bytes_written: self.bytes_written.get(),
            time_saved: Duration::from_micros(saved.fold(0, u64::saturating_add)),
        }
    }
}

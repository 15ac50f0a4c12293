//! How a root's space is spread over the times of last use. It says up to which time an eviction
//! must remove, without a list of the entries.

use serde::{Deserialize, Serialize};

use crate::runtime::clock::Time;

/// Compacting leaves between this many bins and twice as many.
const BINS: u64 = 256;

/// Pairs of a time and the bytes that were last used at it. It is exact until it is compacted.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Histogram(Vec<(u64, u64)>);

/// Which entries an eviction removes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Cutoff {
    /// Everything that was last used before this time goes.
    time: u64,
    /// How much must still go of what was last used at that very time.
    tied_bytes: u64,
}

impl Histogram {
    pub(super) fn add(&mut self, used: Time, bytes: u64) {
        self.0.push((used.0, bytes));
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Merges neighbours into bins of about equal size, each at the mean of its times.
    pub(super) fn compact(&mut self) {
        let largest = self.0.iter().map(|(_, bytes)| bytes).sum::<u64>() / BINS;
        self.0.sort_unstable();
        self.0.dedup_by(|(later, more), (time, bytes)| {
            let sum = *bytes + *more;
            let is_merged = sum <= largest || later == time;
            if is_merged {
                let shift = u128::from(*later - *time) * u128::from(*more) / u128::from(sum.max(1));
                (*time, *bytes) = (*time + shift as u64, sum);
            }
            is_merged
        });
    }

    /// The cutoff that frees `needed` bytes, or else all that there are.
    pub(super) fn cutoff(mut self, mut needed: u64) -> Cutoff {
        self.0.sort_unstable();
        let mut cutoff = Cutoff::default();
        for tied in self.0.chunk_by(|a, b| a.0 == b.0) {
            if needed == 0 {
                break;
            }
            cutoff = Cutoff { time: tied[0].0, tied_bytes: needed };
            needed = needed.saturating_sub(tied.iter().map(|(_, bytes)| bytes).sum());
        }
        cutoff
    }
}

impl Cutoff {
    pub(super) fn selects(&self, used: Time) -> bool {
        used.0 < self.time || (used.0 == self.time && self.tied_bytes > 0)
    }

    /// Notes that `bytes` which were last used at `used` have gone.
    pub(super) fn note_freed(&mut self, used: Time, bytes: u64) {
        if used.0 == self.time {
            self.tied_bytes = self.tied_bytes.saturating_sub(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of the one-byte entries go when `needed` bytes must, with a compaction every `step`.
    fn freed(times: &[u64], step: usize, needed: u64) -> u64 {
        let mut histogram = Histogram::default();
        for times in times.chunks(step) {
            histogram.compact();
            assert!(histogram.len() as u64 <= 2 * BINS + 16);
            times.iter().for_each(|time| histogram.add(Time(*time), 1));
        }
        let mut cutoff = histogram.cutoff(needed);
        let goes = |time: &&u64| {
            cutoff.selects(Time(**time)).then(|| cutoff.note_freed(Time(**time), 1)).is_some()
        };
        times.iter().filter(goes).count() as u64
    }

    #[test]
    fn the_cutoff_is_exact_until_compaction_and_within_a_percent_after_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let spreads: [&mut dyn FnMut(u64) -> u64; 4] = [
            &mut |_| random.u64(..),
            &mut |index| index * index,
            &mut |index| (index % 3) << 60,
            &mut |_| 7,
        ];
        for spread in spreads {
            let times: Vec<_> = (0..50_000).map(spread).collect();
            for needed in [0, 7000, 30_000] {
                assert_eq!(freed(&times, times.len(), needed), needed);
                assert!(freed(&times, 500, needed).abs_diff(needed) <= 500);
            }
        }
    }
}

//! The space that costly entries take. No eviction frees it, so a root that they fill stays over its
//! cap. `.state/costly` holds what the last pass measured, so that not every write starts another.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use super::{
    Root,
    file::{self, Locked},
};
use crate::report::{Report, Warning, human};

const RECORD: &str = "costly";
/// Room for the folders and records of the root itself, which no eviction frees either.
const BOOKKEEPING: u64 = 64 << 10;

impl Root {
    /// The count above which a write starts an eviction. It is the cap, unless costly entries leave
    /// less than a sixteenth of that free. Then the root may grow by a sixteenth between evictions.
    pub(super) fn eviction_limit(&self, count: Option<u64>, cap: u64, report: &Report) -> u64 {
        let path = self.state.join(RECORD);
        if count.is_none_or(|count| count <= cap) || !path.exists() {
            return cap;
        }
        let record = Locked::open(&path, Duration::ZERO);
        let costly = record.ok().and_then(|mut record| record.number()).unwrap_or(0);
        self.warn_if_costly_pass_cap(costly, cap, report);
        cap.max(costly.saturating_add(BOOKKEEPING + costly.max(cap) / 16))
    }

    /// If this fails, the next write over the cap only scans the root again.
    pub(super) fn record_costly(&self, bytes: u64) {
        let path = self.state.join(RECORD);
        let _ = match bytes {
            0 => file::remove(&path).map(drop),
            _ => Locked::open(&path, Duration::ZERO).and_then(|mut record| record.set(Some(bytes))),
        };
    }

    pub(super) fn warn_if_costly_pass_cap(&self, costly: u64, cap: u64, report: &Report) {
        if costly > cap && !self.space().has_warned_of_costly.swap(true, Relaxed) {
            let (costly, cap, path) = (human::size(costly), human::size(cap), self.path.display());
            report.warn(
                Warning::CostlyOverCap,
                format_args!(
                    "costly results alone take {costly} of {path}, whose cap is {cap}; they are kept, and other results are evicted; raise MEMO_MAX_SIZE, or see `memo gc --costly`"
                ),
            );
        }
    }
}

//! Wall-clock time, and the periods after which memo acts. Tests can move the one and shorten the
//! others, so that they need not sleep.

use std::{
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use crate::platform;

/// The coarse clock is a few milliseconds behind. This allows for far more.
const COARSE_LAG: Duration = Duration::from_millis(1000);

struct Clock {
    ahead_nanos: AtomicU64,
    period_divisor: AtomicU32,
}

static CLOCK: Clock = Clock { ahead_nanos: AtomicU64::new(0), period_divisor: AtomicU32::new(1) };

/// For tests: puts this process's wall clock ahead. The dates of files do not follow.
pub fn advance_clock(by: Duration) {
    CLOCK.ahead_nanos.fetch_add(nanos(by), Relaxed);
}

/// For tests: makes this process's heartbeats, stalls, leases and retries so many times quicker.
pub fn shorten_periods(divisor: u32) {
    CLOCK.period_divisor.store(divisor.max(1), Relaxed);
}

/// A fixed length of time that [`shorten_periods`] scales.
#[derive(Clone, Copy)]
pub(crate) struct Period(Duration);

impl Period {
    pub(crate) const fn millis(millis: u64) -> Self {
        Self(Duration::from_millis(millis))
    }

    pub(crate) fn get(self) -> Duration {
        self.0 / CLOCK.period_divisor.load(Relaxed)
    }
}

/// Nanoseconds since 1970. Entries outlive processes, so their ages cannot use `Instant`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Time(pub(crate) u64);

impl Time {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) fn now() -> Self {
        Self(Self::from(SystemTime::now()).0.saturating_add(CLOCK.ahead_nanos.load(Relaxed)))
    }

    /// A time that is not before now, and at most about a second after it. It costs a fifth of
    /// `now`, so a hit asks it first.
    #[inline(always)]
    pub(crate) fn upper_bound() -> Self {
        let bound = |coarse: u64| {
            Self(coarse.saturating_add(CLOCK.ahead_nanos.load(Relaxed))).plus(COARSE_LAG)
        };
        platform::coarse_time().map_or_else(Self::now, bound)
    }

    /// Zero if `earlier` is in fact later.
    #[inline]
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    #[inline]
    pub(crate) fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration)))
    }

    pub(crate) fn modified(metadata: &std::fs::Metadata) -> Self {
        metadata.modified().map(Self::from).unwrap_or_default()
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self(time.duration_since(UNIX_EPOCH).map_or(0, nanos))
    }
}

#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

//! Wall-clock time, and chores that run once a second.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Nanoseconds since 1970. Entries outlive processes, so their ages cannot use `Instant`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Time(pub(crate) u64);

impl Time {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) fn now() -> Self {
        SystemTime::now().into()
    }

    /// Zero if `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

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

/// Runs `chore` once a second for the rest of the process, on a thread of its own so that a slow
/// chore delays no other. Every chore is an improvement that calls can do without, so a system
/// that refuses the thread is no error.
pub(crate) fn every_second(name: &str, chore: fn()) {
    let _ = std::thread::Builder::new().name(name.into()).spawn(move || {
        loop {
            std::thread::sleep(Duration::from_secs(1));
            let _ = std::panic::catch_unwind(chore);
        }
    });
}

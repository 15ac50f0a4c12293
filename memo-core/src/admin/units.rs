//! Times, durations and paths, as `--json` spells them.

use std::{
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};

use serde::{Serialize, Serializer};

use crate::runtime::clock::Time;

/// In JSON, RFC 3339 in UTC.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub(super) Time);

impl Moment {
    /// Zero for a moment in the future, which another host's clock can give.
    pub fn age(self) -> Duration {
        Time::now().since(self.0)
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let time = UNIX_EPOCH + Duration::from_nanos(self.0.0);
        serializer.collect_str(&humantime::format_rfc3339_millis(time))
    }
}

/// A sum of durations, which no entry's claim can make overflow.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Seconds(pub(super) f64);

impl Seconds {
    pub fn duration(self) -> Duration {
        Duration::try_from_secs_f64(self.0).unwrap_or(Duration::MAX)
    }
}

/// A path that goes into JSON even if it is not Unicode.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location(pub PathBuf);

impl Serialize for Location {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0.display())
    }
}

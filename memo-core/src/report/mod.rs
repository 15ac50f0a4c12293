//! What memo tells people: statistics, warnings and the reasons for misses.

pub(crate) mod human;
mod log;
mod miss;
pub(crate) mod secrets;
pub(crate) mod stats;

use std::{collections::BTreeMap, fmt};

use crate::runtime::{self, per_thread};
pub(crate) use log::{Level, MissLine, warn_of_setting};
pub(crate) use miss::{Bypass, Miss, Unstored};
use stats::Counters;

/// The kinds of warning. Each is given once per cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Warning {
    Name,
    Key,
    Secret,
    LossyKey,
    /// A message of the macro's. Each distinct one is given.
    Hazard(&'static str),
    Input,
    InputChanged,
    DependencyChanged,
    Pattern,
    Checkpoint,
    Clear,
    CostlyKey,
    Value,
    Disk,
    Damage,
    Locks,
    Cap,
    CostlyOverCap,
    TooLarge,
    TooHeavy,
    OwnEviction,
    SharedNamespace,
    PartialFingerprint,
    LeftBehind,
    Adoption,
    Mismatch,
    NoSources,
    KeyLog,
    Restore,
    LongWait,
    Stall,
    ReadOnly,
    Remote,
    RemoteRefusal,
}

/// The counters and warnings of one cache.
pub(crate) struct Report {
    pub(crate) name: String,
    pub(crate) counters: Counters,
    /// Whether `MEMO_LOG` is `debug`. Every hit asks.
    pub(crate) is_verbose: bool,
}

/// The kinds of warning that each cache has given.
type Warned = BTreeMap<String, Vec<Warning>>;
/// By the id of an `isolated` scope, or zero, and by name.
type Reports = BTreeMap<u32, BTreeMap<&'static str, &'static Report>>;

impl Report {
    /// A report that `stats` cannot ask for.
    pub(crate) fn unlisted(name: String) -> Self {
        Self { name, counters: Counters::default(), is_verbose: Level::Debug.is_on() }
    }

    /// The report of a cache outside any `isolated` scope.
    pub(crate) fn of(name: &str) -> &'static Self {
        Self::in_isolation(0, name)
    }

    /// The report of a cache as this thread sees it.
    pub(crate) fn in_scope(name: &str) -> &'static Self {
        Self::in_isolation(per_thread::isolation(), name)
    }

    fn in_isolation(isolation: u32, name: &str) -> &'static Self {
        Self::existing(isolation, name).unwrap_or_else(|| {
            // Made outside the lock: reading `MEMO_LOG` may warn, and a subscriber may use memo.
            let report: &Self = Box::leak(Box::new(Self::unlisted(name.into())));
            let mut reports = runtime::registry::<Reports>();
            reports.entry(isolation).or_default().entry(&report.name).or_insert(report)
        })
    }

    /// As `unlisted`, for a command that only reads. It logs nothing, so `MEMO_LOG` is not read.
    #[cfg(feature = "__admin")]
    pub(crate) fn for_listing(name: &str) -> &'static Self {
        let (name, counters) = (name.into(), Counters::default());
        Box::leak(Box::new(Self { name, counters, is_verbose: false }))
    }

    fn existing(isolation: u32, name: &str) -> Option<&'static Self> {
        runtime::registry::<Reports>().get(&isolation)?.get(name).copied()
    }

    pub(crate) fn all(isolation: u32) -> Vec<&'static Self> {
        let reports = runtime::registry::<Reports>();
        reports.get(&isolation).into_iter().flat_map(BTreeMap::values).copied().collect()
    }

    pub(crate) fn would_warn(&self, kind: Warning) -> bool {
        Level::Warn.is_on()
            && !runtime::registry::<Warned>()
                .get(&self.name)
                .is_some_and(|given| given.contains(&kind))
    }

    /// `message` names the file or variable, the cause, and what happens next.
    #[cold]
    pub(crate) fn warn(&self, kind: Warning, message: fmt::Arguments<'_>) {
        let mut warned = runtime::registry::<Warned>();
        let given = warned.entry(self.name.clone()).or_default();
        if !given.contains(&kind) {
            given.push(kind);
            drop(warned);
            log::warn(&self.name, kind, message);
        }
    }

    /// A detail that the line about a miss has no room for.
    pub(crate) fn info(&self, function: &str, message: fmt::Arguments<'_>) {
        if Level::Info.is_on() {
            log::info(&self.name, function, message);
        }
    }

    #[inline]
    pub(crate) fn debug(&self, function: &str, message: fmt::Arguments<'_>) {
        if self.is_verbose {
            log::debug(&self.name, function, message);
        }
    }
}

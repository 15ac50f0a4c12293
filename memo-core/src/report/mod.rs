//! What memo tells people: statistics, warnings and the reasons for misses.

pub(crate) mod human;
mod log;
mod miss;
pub(crate) mod stats;

use std::{collections::BTreeMap, fmt};

use parking_lot::Mutex;

pub(crate) use log::{Level, MissLine, warn_of_setting};
pub(crate) use miss::{Miss, Unstored};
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
    Value,
    Disk,
    Damage,
    Locks,
    Cap,
    TooLarge,
    OwnEviction,
    SharedNamespace,
    PartialFingerprint,
    LeftBehind,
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
    warned: Mutex<Vec<Warning>>,
}

static REPORTS: Mutex<BTreeMap<&str, &Report>> = Mutex::new(BTreeMap::new());

impl Report {
    /// A report that `stats` cannot ask for.
    pub(crate) fn unlisted(name: String) -> Self {
        Self { name, counters: Counters::default(), warned: Mutex::default() }
    }

    pub(crate) fn of(name: &str) -> &'static Self {
        let mut reports = REPORTS.lock();
        reports.get(name).copied().unwrap_or_else(|| {
            let report: &Self = Box::leak(Box::new(Self::unlisted(name.into())));
            reports.insert(&report.name, report);
            report
        })
    }

    fn existing(name: &str) -> Option<&'static Self> {
        REPORTS.lock().get(name).copied()
    }

    pub(crate) fn would_warn(&self, kind: Warning) -> bool {
        Level::Warn.is_on() && !self.warned.lock().contains(&kind)
    }

    /// `message` names the file or variable, the cause, and what happens next.
    #[cold]
    pub(crate) fn warn(&self, kind: Warning, message: fmt::Arguments<'_>) {
        let mut warned = self.warned.lock();
        if !warned.contains(&kind) {
            warned.push(kind);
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
        if Level::Debug.is_on() {
            log::debug(&self.name, function, message);
        }
    }
}

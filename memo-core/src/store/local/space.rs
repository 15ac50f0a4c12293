//! The cap on a root, and the running count that says when to evict.
//!
//! The count, in `.state/usage`, only ever errs upwards, and only a scan corrects it. A process
//! adds to it ahead of its writes, in growing steps, so most writes touch no shared file and an
//! exit loses nothing.

use std::{
    collections::HashMap,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::atomic::AtomicU64,
    time::Duration,
};

use parking_lot::Mutex;

use super::{
    Root,
    evict::{self, Rules},
    file::{self, Locked},
};
use crate::{
    config::{Cap, Config},
    platform,
    report::{Report, Warning, human},
    runtime::clock::Time,
};

const DEFAULT_CAP: Cap = Cap::Bytes(32 << 30);
const LONGEST_STEP: u64 = 4 << 20;
const PATIENCE: Duration = Duration::from_millis(200);

/// The cap that is recorded in a `state` folder, or the default if none is.
pub(crate) fn recorded_cap(state: &Path) -> io::Result<Cap> {
    let record = match platform::open_stored(&state.join("cap")) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(DEFAULT_CAP);
        }
        opened => file::read_at_most(&opened?, 64)?,
    };
    let cap = match file::unseal(&record).and_then(|text| std::str::from_utf8(text).ok()) {
        Some("none") => Some(Cap::Unlimited),
        text => text.and_then(|text| text.parse().ok()).map(Cap::Bytes),
    };
    cap.ok_or_else(|| io::Error::new(ErrorKind::InvalidData, "the record is damaged"))
}

pub(crate) fn record_cap(state: &Path, cap: Cap) -> io::Result<()> {
    let path = state.join("cap");
    if path.exists() && recorded_cap(state).is_ok_and(|recorded| recorded == cap) {
        return Ok(());
    }
    let text = match cap {
        Cap::Bytes(bytes) => bytes.to_string(),
        Cap::Unlimited => "none".into(),
    };
    file::write_atomically(&path, &file::seal(text.as_bytes()))
}

/// This process's share of a root's bookkeeping.
#[derive(Default)]
pub(super) struct Space {
    account: Mutex<Account>,
    /// When this process first wrote to each namespace folder.
    first_writes: Mutex<HashMap<PathBuf, Time>>,
    /// When to look again at whether a sweep is due.
    pub(super) next_sweep_check: AtomicU64,
}

#[derive(Default)]
struct Account {
    cap: Option<Cap>,
    /// Counted already, but not yet written.
    credit: u64,
    step: u64,
    /// Stands in for the shared count where that cannot be written.
    private: Option<u64>,
}

impl Root {
    pub(super) fn cap(&self, report: &Report) -> Cap {
        let known = Config::current().cap.or_else(|| self.space.account.lock().cap);
        known.unwrap_or_else(|| self.read_cap(report))
    }

    fn read_cap(&self, report: &Report) -> Cap {
        let cap = Config::current().cap.map_or_else(|| recorded_cap(&self.state), Ok).unwrap_or_else(|cause| {
            // A root that cannot be entered at all gets its warning from the write.
            if self.state.is_dir() {
                let path = self.state.join("cap");
                report.warn(
                    Warning::Cap,
                    format_args!("cannot read the cap from {}: {cause}; nothing is evicted until MEMO_MAX_SIZE sets one", path.display()),
                );
            }
            Cap::Unlimited
        });
        *self.space.account.lock().cap.insert(cap)
    }

    pub(super) fn record_cap(&self, report: &Report) {
        if let Some(cap) = Config::current().cap {
            let _ = self.prepare(report).and_then(|()| record_cap(&self.state, cap));
        }
    }

    pub(super) fn note_write(&self, folder: &Path) {
        let mut first_writes = self.space.first_writes.lock();
        if !first_writes.contains_key(folder) {
            first_writes.insert(folder.into(), Time::now());
        }
    }

    /// Changes the count, which is none if it is unknown, and returns the new one.
    fn count(&self, change: impl Fn(Option<u64>) -> Option<u64>) -> Option<u64> {
        let shared = Locked::open(&self.state.join("usage"), PATIENCE).and_then(|mut ledger| {
            let count = change(ledger.number());
            ledger.set(count).map(|()| count)
        });
        let mut account = self.space.account.lock();
        account.private = shared.unwrap_or_else(|_| change(account.private));
        account.private
    }

    /// Takes off the count what was removed by other means than eviction.
    pub(crate) fn refund(&self, bytes: u64) {
        if bytes > 0 {
            self.count(|count| count.map(|count| count.saturating_sub(bytes)));
        }
    }

    /// Counts the `bytes` of a new file, and evicts others if the root is over its cap.
    pub(super) fn charge(&self, bytes: u64, new: &Path, report: &Report) {
        let mut account = self.space.account.lock();
        if let Some(left) = account.credit.checked_sub(bytes) {
            account.credit = left;
            return;
        }
        let added = bytes - account.credit + account.step;
        let longest = match account.cap {
            Some(Cap::Bytes(cap)) => LONGEST_STEP.min(cap / 128),
            _ => LONGEST_STEP,
        };
        account.credit = account.step;
        account.step = (2 * account.step).max(bytes).min(longest);
        drop(account);

        if !self.state.exists() {
            let _ = self.prepare(report);
        }
        if !self.state.join("cap").exists() {
            self.record_cap(report);
        }
        let count = self.count(|count| Some(count?.saturating_add(added)));
        if let Cap::Bytes(cap) = self.read_cap(report)
            && count.is_none_or(|count| count > cap)
        {
            self.evict(cap, count, new, report);
        }
    }

    fn evict(&self, cap: u64, count: Option<u64>, new: &Path, report: &Report) {
        // Writers go on while another evicts, until they get too far ahead of it.
        let is_far_over = count.is_some_and(|count| count - cap > cap / 32);
        let patience = Duration::from_secs(if is_far_over { 10 } else { 0 });
        let turn = Locked::open(&self.state.join("evict"), patience);
        if !is_far_over && turn.as_ref().is_ok_and(|turn| turn.is_contended) {
            return;
        }
        if self.count(|count| count).is_some_and(|count| count <= cap) {
            return;
        }
        // Freeing a seventh lets one scan serve that many writes, whatever the cache's size. A
        // count that was a little too high evicts too, or the next scan would follow at once.
        let limit = if count.is_some() { cap - cap / 16 } else { cap };
        let rules =
            Rules { cap: Some((limit, cap - cap / 7)), spared: Some(new), ..Rules::configured() };
        let removed = self.collect(&rules).removed;
        let first_writes = self.space.first_writes.lock().clone();
        let is_own = |entry: &super::layout::Found| {
            let first = entry.path.ancestors().nth(2).and_then(|folder| first_writes.get(folder));
            first.is_some_and(|first| entry.used.plus(Duration::from_millis(20)) >= *first)
        };
        if removed.iter().any(is_own) {
            let (path, cap) = (self.path.display(), human::size(cap));
            report.warn(
                Warning::OwnEviction,
                format_args!(
                    "this run has outgrown the cap of {cap} on {path} and evicts its own entries, so it could not resume; raise MEMO_MAX_SIZE"
                ),
            );
        }
    }

    /// Scans the root, removes what `rules` say, and corrects the count.
    pub(crate) fn collect(&self, rules: &Rules<'_>) -> evict::Collected {
        if rules.is_dry_run {
            return evict::collect(self, rules);
        }
        let before = self.count(|count| count);
        let collected = evict::collect(self, rules);
        // What was added during the scan may have been missed by it.
        let added = |count: Option<u64>| count?.checked_sub(before?);
        self.count(|count| Some(collected.usage.saturating_add(added(count).unwrap_or(0))));
        collected
    }
}

//! The upkeep that programs do: the hourly sweep, and eviction for the cap.
//!
//! Both are a round of passes over the root. The first removes what has expired and measures the
//! rest. If that is over the cap, a second evicts. A call does one short step of the round and
//! saves its place in `.state/evict`, where the next call of any process goes on. A small root
//! takes one step.

use std::{
    path::Path,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{
    Root,
    file::Locked,
    layout::StoredFile,
    sweep::{Pass, RemovalCause, Removed, Sweep},
};
use crate::{
    config::{Cap, Config},
    report::{Report, Warning, human},
    runtime::clock::{self, Time},
};

const SWEEP_EVERY: Duration = Duration::from_secs(3600);
/// The work of one step, in files looked at.
const STEP: u64 = 4096;
/// On a slow file system a step ends after this time, once it has done a quarter of its work.
const STEP_TIME: Duration = Duration::from_millis(100);
/// A write of a hundredth of the cap lengthens its step by this many hundredths of the round so
/// far. A round thus ends before the root is a twentieth over the cap, however large the values.
const CATCH_UP: f64 = 64.0;
/// How long a writer that is far over the cap waits for another's step.
const PATIENCE: Duration = Duration::from_secs(10);
/// An eviction that could not remove some files is followed by another, for the next oldest.
pub(super) const MOST_EVICTIONS: u32 = 8;

/// The file whose write led to a step.
#[derive(Clone, Copy)]
pub(super) struct NewFile<'a> {
    pub(super) path: &'a Path,
    pub(super) usage: u64,
}

#[derive(Serialize, Deserialize)]
struct Round {
    pass: Pass,
    /// The root's count when the pass began.
    count_before: Option<u64>,
    evictions: u32,
    /// The cap that an eviction is for.
    cap: u64,
}

/// A root whose count went over the cap is evicted from if it really takes more than this. Were a
/// count that was a little too high only corrected, the next round would follow at once.
fn lower_limit(cap: u64) -> u64 {
    cap - cap / 16
}

impl Root {
    /// A run that only hits does no upkeep, unless its user asked for a retention.
    pub(super) fn sweep_after_hit(&self, report: &Report) {
        if Config::current().retention.is_some() {
            self.sweep_if_due(None, report);
        }
    }

    /// Takes a step if a round is under way or a sweep is due. When there was nothing to do, it
    /// does not look again for ten minutes.
    pub(super) fn sweep_if_due(&self, new: Option<NewFile<'_>>, report: &Report) {
        let (now, next_check) = (Time::now(), &self.space().next_sweep_check);
        let later = now.plus(SWEEP_EVERY / 6);
        let has_come = |time: u64| time <= now.0 || time > later.plus(SWEEP_EVERY).0;
        if has_come(next_check.load(Relaxed)) && has_come(next_check.swap(later.0, Relaxed)) {
            let _ = self.prepare(report);
            self.step(new, Duration::ZERO, report);
        }
    }

    /// Takes a step for a root whose `count` is unknown, or over the `limit` at which it evicts.
    pub(super) fn make_room(
        &self,
        new: NewFile<'_>,
        count: Option<u64>,
        limit: u64,
        report: &Report,
    ) {
        // Writers go on while another takes a step, until they get too far ahead of it.
        let is_far_over = count.is_some_and(|count| count - limit > limit / 32);
        self.step(Some(new), if is_far_over { PATIENCE } else { Duration::ZERO }, report);
    }

    fn step(&self, new: Option<NewFile<'_>>, patience: Duration, report: &Report) {
        let mut saved = Locked::open(&self.state.join("evict"), patience).ok();
        if saved.as_ref().is_some_and(|saved| saved.is_contended) {
            if patience.is_zero() {
                return;
            }
            // The lock's holder is stuck, and each further step would wait for it again.
            saved = None;
        }
        let cap = match self.read_cap(report) {
            Cap::Bytes(cap) => cap,
            Cap::Unlimited => u64::MAX,
        };
        let count = self.count(|count| count);
        let limit = self.eviction_limit(count, cap, report);
        let overflow = new.filter(|_| cap < u64::MAX && count.is_none_or(|count| count > limit));
        let resumed = saved.as_mut().and_then(|saved| Round::load(saved, count, cap));
        let mut round = resumed.or_else(|| {
            let pass = Pass::new(Config::current().retention);
            let is_needed = overflow.is_some() || self.is_sweep_due();
            is_needed.then_some(Round { pass, count_before: count, evictions: 0, cap })
        });

        let share = overflow.map_or(0.0, |new| CATCH_UP * new.usage as f64 / limit as f64);
        let (began, before) = (Instant::now(), round.as_ref().map_or(0, |round| round.pass.work));
        let is_step_over = |work: u64| {
            let done = (work - before).saturating_sub((work as f64 * share) as u64);
            done >= STEP || (done >= STEP / 4 && began.elapsed() > STEP_TIME)
        };
        let spared = new.map(|new| new.path);
        round = round.and_then(|round| self.advance(round, cap, spared, &is_step_over, report));

        let is_saved = saved.is_some_and(|mut saved| Round::save(round.as_mut(), &mut saved));
        match round {
            Some(_) if is_saved => self.space().next_sweep_check.store(0, Relaxed),
            // No other call could go on with it, as on a full disk, so this one finishes it.
            Some(round) => drop(self.advance(round, cap, spared, &|_| false, report)),
            None => {}
        }
    }

    /// Works on the round until it is to pause, and returns it unless it is over.
    fn advance(
        &self,
        mut round: Round,
        cap: u64,
        spared: Option<&Path>,
        should_pause: &dyn Fn(u64) -> bool,
        report: &Report,
    ) -> Option<Round> {
        let mut on_removal = |removed: Result<Removed<'_>, _>| {
            if let Ok(Removed { cache: Some(cache), file: Some(file), entries, cause, .. }) =
                removed
                && entries > 0
            {
                Report::in_scope(cache).counters.evictions.add(entries);
                if cause == RemovalCause::Cap {
                    self.warn_if_own(file, cap, report);
                }
            }
        };
        let mut sweep = Sweep {
            root: self,
            superseded: &[],
            caches: &[],
            takes_costly: false,
            spared,
            is_dry_run: false,
            is_exact: false,
            should_pause,
            on_removal: &mut on_removal,
        };
        while sweep.resume(&mut round.pass) {
            let Round { mut pass, count_before, evictions, .. } = round;
            let was_over = self.count(|count| count).is_some_and(|count| count > cap);
            let count = self.correct_count(count_before, pass.counted());
            self.record_costly(pass.costly);
            self.warn_if_costly_pass_cap(pass.costly, cap, report);
            if evictions == 0 {
                self.note_sweep(pass.retention);
            } else if !pass.has_failed || evictions == MOST_EVICTIONS {
                return None;
            }
            // Freeing a seventh lets one round serve that many writes, whatever the root's size.
            let pass =
                pass.eviction(if was_over { lower_limit(cap) } else { cap }, cap - cap / 7)?;
            round = Round { pass, count_before: count, evictions: evictions + 1, cap };
        }
        Some(round)
    }

    fn warn_if_own(&self, evicted: &StoredFile, cap: u64, report: &Report) {
        if self.has_written(evicted) {
            let (path, cap) = (self.path.display(), human::size(cap));
            report.warn(
                Warning::OwnEviction,
                format_args!(
                    "this run has outgrown the cap of {cap} on {path} and evicts its own entries, so it could not resume; raise MEMO_MAX_SIZE"
                ),
            );
        }
    }

    /// `.state/swept` is dated by the last sweep. It holds that sweep's retention, so that a shorter
    /// one takes effect at once. A root whose record cannot be opened is not swept.
    fn is_sweep_due(&self) -> bool {
        Locked::open(&self.state.join("swept"), Duration::ZERO).is_ok_and(|mut record| {
            let (now, swept) = (Time::now(), record.modified());
            let is_recent = now.since(swept).max(swept.since(now)) < SWEEP_EVERY;
            let retention = Config::current().retention.map_or(u64::MAX, clock::nanos);
            !is_recent || record.number().is_none_or(|last| last > retention)
        })
    }

    fn note_sweep(&self, retention: Option<Duration>) {
        let _ = Locked::open(&self.state.join("swept"), Duration::ZERO)
            .and_then(|mut record| record.set(Some(retention.map_or(u64::MAX, clock::nanos))));
    }
}

impl Round {
    /// The saved round, unless it is damaged or out of date: the clock has been set back, or it
    /// evicts though a removal or a higher cap has made room since.
    fn load(saved: &mut Locked, count: Option<u64>, cap: u64) -> Option<Self> {
        let round: Self = serde_json::from_slice(&saved.read(1 << 20)?).ok()?;
        let has_room = cap > round.cap || count.is_none_or(|count| count <= lower_limit(cap));
        let is_needless = round.evictions > 0 && has_room;
        let is_postdated = Time(round.pass.began).since(Time::now()) > SWEEP_EVERY / 60;
        (!is_needless && !is_postdated).then_some(round)
    }

    /// Saves the round, or that there is none. Returns whether that worked.
    fn save(round: Option<&mut Self>, saved: &mut Locked) -> bool {
        let Some(round) = round else { return saved.clear().is_ok() };
        round.pass.compact();
        serde_json::to_vec(round).is_ok_and(|text| saved.write(&text).is_ok())
    }
}

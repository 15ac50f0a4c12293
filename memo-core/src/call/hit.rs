//! The one probe of memory, and the one exit by which every hit leaves.

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use super::{
    source::Source,
    typed::{Output, Refusal, ResultType, Taken, Value},
};
use crate::{
    deps::{Filter, Record, frame::Callers},
    memory::{Cached, Table},
    policy::{Policy, Verdict, judge},
    report::{Warning, human},
    runtime::clock::{self, Time},
    store::{Meta, entry::Trailer},
};

/// Judges what `table` has under `key`. `take` runs under the table's lock, so it must be quick.
#[inline(always)]
pub(super) fn probe_memory<T>(
    table: Option<&Table>,
    key: impl AsRef<[u64]>,
    policy: &Policy,
    now: Time,
    take: impl FnOnce(&Cached, Verdict) -> Option<T>,
) -> Option<T> {
    table?.read(
        key,
        #[inline(always)]
        |kept| {
            let meta = kept.cached.meta();
            kept.mark_used(policy.keep_until(&meta), policy.limits.idle).then_some(())?;
            take(kept.cached, judge(policy, &meta, now))
        },
    )
}

/// A key of this size takes long enough to write that `Hashed` is worth a warning.
const LARGE_KEY: usize = 64 << 10;

/// What is known of a hit that has not come by the fast path.
#[derive(Default)]
pub(super) struct Occasion<'a> {
    /// When the call began, unless it is an item of a batch, and the length of its compact key.
    pub(super) began: Option<Instant>,
    pub(super) key_len: usize,
    pub(super) callers: Option<&'a Callers>,
    /// What the result depends on, and the call's own outputs.
    pub(super) record: Option<(&'a Record, &'a Filter)>,
    /// Where the value came from, unless that is memory.
    pub(super) entry: Option<&'a Trailer>,
}

/// Counts and logs a hit, and tells the callers what it depends on.
#[inline(always)]
pub(super) fn exit(source: &Source, policy: &Policy, meta: &Meta, occasion: Option<&Occasion<'_>>) {
    let report = source.report();
    let cost = occasion.map_or(0, |occasion| account(source, meta, occasion));
    report.counters.hit(meta.took_micros.saturating_sub(cost));
    if let Some(ttl) = policy.ttl_of(meta).filter(|_| source.aging_callers.exist()) {
        hand_up_age(source, meta.aged_from, ttl, occasion);
    }
    if report.is_verbose {
        log(source, occasion.and_then(|occasion| occasion.entry));
    }
}

/// Returns what the hit has cost, in microseconds.
fn account(source: &Source, meta: &Meta, occasion: &Occasion<'_>) -> u64 {
    let Occasion { began, key_len, callers, record, entry } = *occasion;
    callers.zip(record).inspect(|(callers, (record, own))| callers.hand_up_record(record, own));
    entry.inspect(|entry| source.report().counters.bytes_read.add(entry.payload_len));
    let (cost, took) = (
        began.map(|began| began.elapsed()).unwrap_or_default(),
        Duration::from_micros(meta.took_micros),
    );
    if key_len >= LARGE_KEY
        && cost > took + Duration::from_millis(1)
        && source.costly_hits.fetch_add(1, Relaxed) == 2
    {
        let (name, cost, took, size) = (
            source.name(),
            human::duration(cost),
            human::duration(took),
            human::size(key_len as u64),
        );
        source.report().warn(
            Warning::CostlyKey,
            format_args!("hits of `{name}` keep costing more than its body ({cost}, against {took}), because its arguments take {size} as a key; wrap the large one in `memo::Hashed`"),
        );
    }
    clock::nanos(cost) / 1000
}

#[cold]
fn hand_up_age(source: &Source, from: Time, ttl: Duration, occasion: Option<&Occasion<'_>>) {
    let callers =
        occasion.map_or_else(|| Callers::of(source.callee), |occasion| occasion.callers.cloned());
    callers.inspect(|callers| callers.hand_up_age(from, ttl));
}

#[cold]
fn log(source: &Source, entry: Option<&Trailer>) {
    let (report, name) = (source.report(), source.name());
    match entry.map(|entry| source.subject.shown(&entry.label.key)) {
        Some(key) => report.debug(name, format_args!("hit on disk: {key}")),
        None => report.debug(name, format_args!("hit in memory")),
    }
}

/// When a fresh value was created that the caller has refused, and why it did.
pub(super) type Refused = Option<(Time, Refusal)>;

/// A hit in memory, with no allocation and no lookup. Where the policy is a constant, most of this
/// folds away.
#[inline(always)]
pub(super) fn recall<R: ResultType>(
    source: &Source,
    key: impl AsRef<[u64]>,
    policy: &Policy,
    valid: impl Fn(&Value<R>) -> bool,
    occasion: Option<&Occasion<'_>>,
) -> Result<Output<R>, Refused> {
    let now = match policy.refreshed_at {
        // A refresh doubts a date that is even a moment ahead.
        Some(_) => Time::now(),
        None if policy.reads_clock() => Time::upper_bound(),
        None => Time::default(),
    };
    let (taken, meta) = probe_memory(
        source.table,
        key,
        policy,
        now,
        #[inline(always)]
        |cached, verdict| {
            // What is fresh at the bound is fresh now. Only the rest needs the exact time.
            let is_fresh = match verdict {
                Verdict::Stale(_) => {
                    matches!(judge(policy, &cached.meta(), Time::now()), Verdict::Fresh)
                }
                verdict => matches!(verdict, Verdict::Fresh),
            };
            is_fresh.then_some(())?;
            Some((Taken::<R>::from(cached.value.as_ref())?, cached.meta()))
        },
    )
    .ok_or(None)?;
    let hit = taken.admit(valid).map_err(|why| Some((meta.created, why)))?;
    exit(source, policy, &meta, occasion);
    Ok(hit)
}

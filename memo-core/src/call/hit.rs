//! The one probe of memory, and the one exit by which every hit leaves.

use super::{
    source::Source,
    typed::{Output, Refusal, ResultType, Taken, Value},
};
use crate::{
    memory::Cached,
    policy::{Policy, Verdict, judge},
    runtime::clock::Time,
    store::{Meta, entry::Trailer},
};

/// Judges what memory has under `key`. `take` runs under the table's lock, so it must be quick.
#[inline(always)]
pub(super) fn probe_memory<T>(
    source: &Source,
    key: impl AsRef<[u64]>,
    policy: &Policy,
    now: Time,
    take: impl FnOnce(&Cached, Verdict) -> Option<T>,
) -> Option<T> {
    source.table?.read(
        key,
        #[inline(always)]
        |kept| {
            kept.mark_used(policy.lifetime());
            take(&kept.cached, judge(policy, &kept.cached.meta(), now))
        },
    )
}

/// Counts and logs a hit. `entry` is where the value came from, unless that is memory.
#[inline(always)]
pub(super) fn exit(source: &Source, meta: &Meta, entry: Option<&Trailer>) {
    let report = source.report();
    report.counters.hit(meta.took_micros);
    entry.inspect(|entry| report.counters.bytes_read.add(entry.payload_len));
    if report.is_verbose {
        log(source, entry);
    }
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
) -> Result<Output<R>, Refused> {
    let now = if policy.reads_clock() { Time::now() } else { Time::default() };
    let (taken, meta) = probe_memory(
        source,
        key,
        policy,
        now,
        #[inline(always)]
        |cached, verdict| match verdict {
            Verdict::Fresh => Some((Taken::<R>::from(cached.value.as_ref())?, cached.meta())),
            _ => None,
        },
    )
    .ok_or(None)?;
    let hit = taken.admit(valid).map_err(|why| Some((meta.created, why)))?;
    exit(source, &meta, None);
    Ok(hit)
}

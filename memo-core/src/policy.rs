//! The one rule that says whether a stored result will do for a call.

use std::time::Duration;

use crate::{
    report::Miss,
    runtime::clock::{self, Time},
    store::Meta,
    value::Coding,
};

/// How far ahead another host's clock may be.
const SKEW: Duration = Duration::from_secs(300);

/// A call's options that are no part of its key.
#[derive(Clone, Copy, Default)]
pub(crate) struct Policy {
    pub(crate) ttl: Option<Duration>,
    /// Under `Mode::Refresh`, the time before which results are stale.
    pub(crate) refreshed_at: Option<Time>,
    pub(crate) stale_if_error: bool,
    pub(crate) cache_none: bool,
    pub(crate) is_costly: bool,
    /// Whether a miss must panic.
    pub(crate) is_cache_only: bool,
    pub(crate) wait: Option<Duration>,
    pub(crate) max_entries: Option<usize>,
    pub(crate) coding: Coding,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Fresh,
    /// Fresh, provided that what it depends on is unchanged.
    CheckDependencies,
    /// Too old to answer the call, though `stale_if_error` may fall back on it.
    Stale(Miss),
    /// Of no use to this call.
    Refused(Miss),
}

/// `now` is when the call began, so what was computed while it waited is fresh, however short the
/// `ttl`.
#[inline(always)]
pub(crate) fn judge(policy: &Policy, meta: &Meta, now: Time) -> Verdict {
    if meta.is_none && !policy.cache_none {
        return Verdict::Refused(Miss::New);
    }
    let fresh = if meta.has_dependencies { Verdict::CheckDependencies } else { Verdict::Fresh };
    if policy.reads_clock() && meta.created > now {
        if meta.created <= Time::now() {
            return fresh;
        } else if policy.refreshed_at.is_some() {
            return Verdict::Stale(Miss::Refreshed);
        } else if meta.created > now.plus(SKEW) {
            return Verdict::Stale(Miss::FromTheFuture);
        }
    }
    match policy.ttl {
        Some(_) if meta.aged_from == Time::default() => Verdict::Stale(Miss::BuiltOnStale),
        Some(ttl) if meta.aged_from.plus(ttl) <= now => {
            Verdict::Stale(Miss::Expired { age: now.since(meta.aged_from), ttl })
        }
        _ if policy.refreshed_at.is_some_and(|at| meta.created < at) => {
            Verdict::Stale(Miss::Refreshed)
        }
        _ => fresh,
    }
}

impl Policy {
    /// If not, `judge` ignores its `now`.
    #[inline(always)]
    pub(crate) fn reads_clock(&self) -> bool {
        self.ttl.is_some() || self.refreshed_at.is_some()
    }

    /// How long memory must keep a value, in nanoseconds.
    #[inline(always)]
    pub(crate) fn lifetime(&self) -> u64 {
        self.ttl.filter(|_| !self.stale_if_error).map_or(u64::MAX, clock::nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_from_the_future_is_stale_only_under_a_ttl() {
        let now = Time::now();
        let verdict = |ttl, ahead| {
            let created = now.plus(Duration::from_secs(ahead));
            let meta = Meta {
                created,
                aged_from: created,
                took_micros: 0,
                has_dependencies: false,
                is_none: false,
            };
            judge(&Policy { ttl, ..Policy::default() }, &meta, now)
        };
        let hour = Some(Duration::from_secs(3600));
        assert_eq!(
            [verdict(hour, 299), verdict(hour, 301), verdict(None, 301)],
            [Verdict::Fresh, Verdict::Stale(Miss::FromTheFuture), Verdict::Fresh]
        );
    }
}

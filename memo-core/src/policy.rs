//! The one rule that says whether a stored result will do for a call.

use std::time::Duration;

use crate::{memory::Limits, report::Miss, runtime::clock::Time, store::Meta, value::Coding};

/// How far ahead another host's clock may be.
const SKEW: Duration = Duration::from_secs(300);

/// A call's options that are no part of its key.
#[derive(Clone, Copy, Default)]
pub struct Policy {
    pub(crate) ttl: Option<Duration>,
    /// Whether each value has a `ttl` of its own. With `ttl` too, the shorter counts.
    pub(crate) ttl_from: bool,
    pub(crate) stale_while_refresh: Option<Duration>,
    pub(crate) cache_err: Option<Duration>,
    /// Under `Mode::Refresh`, the time before which results are stale.
    pub(crate) refreshed_at: Option<Time>,
    /// For `NAME_refresh`: the same, whatever the mode.
    pub(crate) refresh_asked_at: Option<Time>,
    /// For `NAME_contains`: a peek that reads no value, and counts neither a hit nor a miss.
    pub(crate) skips_value: bool,
    pub(crate) stale_if_error: bool,
    pub(crate) cache_none: bool,
    pub(crate) is_costly: bool,
    /// Whether a miss must panic.
    pub(crate) is_cache_only: bool,
    pub(crate) wait: Option<Duration>,
    pub(crate) limits: Limits,
    pub(crate) coding: Coding,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Fresh,
    /// Fresh, provided that what it depends on is unchanged.
    CheckDependencies,
    /// Too old to answer the call, though `stale_if_error` or `stale_while_refresh` may use it.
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
    match policy.ttl_of(meta) {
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
        self.ttl.is_some() || self.ttl_from || self.refreshed_at.is_some()
    }

    /// A value that was stored without `ttl_from` has an unknown lifetime, so it counts as expired.
    #[inline(always)]
    pub(crate) fn ttl_of(&self, meta: &Meta) -> Option<Duration> {
        if !self.ttl_from || meta.is_none {
            return self.ttl;
        }
        Some(meta.own_ttl.unwrap_or_default().min(self.ttl.unwrap_or(Duration::MAX)))
    }

    /// Until when memory must keep a result.
    #[inline(always)]
    pub(crate) fn keep_until(&self, meta: &Meta) -> Time {
        self.end_of_grace(meta).filter(|_| !self.stale_if_error).unwrap_or(Time::NEVER)
    }

    /// Whether a stale result may be returned while another caller computes.
    pub(crate) fn is_in_grace(&self, meta: &Meta, now: Time) -> bool {
        self.stale_while_refresh.is_some()
            && self.refreshed_at.is_none()
            && meta.created <= now.plus(SKEW)
            && self.end_of_grace(meta).is_some_and(|end| now < end)
    }

    #[inline(always)]
    fn end_of_grace(&self, meta: &Meta) -> Option<Time> {
        let grace = self.stale_while_refresh.unwrap_or_default();
        Some(meta.aged_from.plus(self.ttl_of(meta)?).plus(grace))
    }

    /// The policy for the errors that `cache_err` keeps.
    pub(crate) fn for_errors(&self) -> Option<Self> {
        let limits = Limits { max_entries: self.limits.max_entries, ..Limits::default() };
        let (ttl, refreshed_at) = (Some(self.cache_err?), self.refreshed_at);
        Some(Self { ttl, refreshed_at, limits, ..Self::default() })
    }
}

/// The methods that an expansion calls, each named as its option is.
macro_rules! setters {
    ($($option:ident($($name:ident: $type:ty)?) { $($field:ident).+ = $value:expr })*) => {
        #[allow(missing_docs, reason = "they are for `__private`")]
        impl Policy {
            $(#[cfg_attr(not(debug_assertions), inline(always))]
            pub fn $option(&mut self $(, $name: $type)?) {
                self.$($field).+ = $value;
            })*
        }
    };
}

setters! {
    ttl(ttl: Duration) { ttl = Some(ttl) }
    ttl_from() { ttl_from = true }
    stale_while_refresh(grace: Duration) { stale_while_refresh = Some(grace) }
    cache_err(ttl: Duration) { cache_err = Some(ttl) }
    wait(wait: Duration) { wait = Some(wait) }
    max_entries(bound: usize) { limits.max_entries = Some(bound) }
    max_bytes(bound: u64) { limits.max_bytes = Some(bound) }
    idle(idle: Duration) { limits.idle = Some(idle) }
    // A coarse clock may have given the stored result this very time.
    refresh() { refresh_asked_at = Some(Time::now().plus(Duration::from_nanos(1))) }
    cache_none() { cache_none = true }
    stale_if_error() { stale_if_error = true }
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
                own_ttl: None,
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

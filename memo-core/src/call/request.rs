//! What a front end asks for: a key, and the options that go with it.

use std::{
    path::{Path, PathBuf},
    sync::atomic::Ordering::Relaxed,
    time::Duration,
};

use serde::Serialize;

use super::{
    source::{self, PREFIX, Source},
    tiers::{InMemory, OnDisk, Output, Refusal, Rules, Taken, Value},
};
use crate::{
    Error,
    cold_box::ColdBox,
    config::{
        Config, parse,
        scope::{self, Access, Mode},
    },
    inputs::{self, Input},
    key::{Compact, Writer},
    memory::{self, OwnedWords, Record},
    report::{Miss, Warning},
    runtime::clock::{self, Time},
    store::local::Root,
};

/// How far ahead another host's clock may be.
const SKEW: Duration = Duration::from_secs(300);

/// The options that are no part of the key.
#[derive(Clone, Copy, Default)]
pub(crate) struct Policy {
    pub(crate) ttl: Option<Duration>,
    pub(crate) wait: Option<Duration>,
    pub(crate) max_entries: Option<usize>,
    pub(crate) stale_if_error: bool,
    pub(crate) cache_none: bool,
    /// Mixed into the value's digest, where the namespace does not imply the value's type.
    pub(crate) salt: u64,
}

impl Policy {
    /// The creation times of the values that are fresh at `now`.
    #[inline]
    fn fresh(&self, now: Time, access: Access) -> (Time, Time) {
        let (oldest, newest) = match self.ttl {
            Some(ttl) => (Time((now.0 + 1).saturating_sub(clock::nanos(ttl))), now.plus(SKEW)),
            None => (Time(0), Time::NEVER),
        };
        access.refreshed_at().map_or((oldest, newest), |since| (oldest.max(since), now))
    }

    /// Why a value from `created` is stale for a call that `began` earlier, if it is. What was
    /// computed while the call waited is fresh, however short the `ttl`.
    pub(super) fn staleness(&self, created: Time, began: Time, access: Access) -> Option<Miss> {
        let (oldest, newest) = self.fresh(began, access);
        if (oldest..=newest).contains(&created) || (began < created && created <= Time::now()) {
            return None;
        }
        let age = began.since(created);
        Some(match self.ttl {
            Some(ttl) if age >= ttl => Miss::Expired { age, ttl },
            _ if access.refreshed_at().is_some() => Miss::Refreshed,
            _ => Miss::FromTheFuture,
        })
    }

    /// How long memory must keep a value, in nanoseconds.
    #[inline(always)]
    pub(super) fn lifetime(&self) -> u64 {
        self.ttl.filter(|_| !self.stale_if_error).map_or(u64::MAX, clock::nanos)
    }
}

/// Where one call's result lives.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Memory,
    Disk(Disk),
    /// Nowhere, for the given reason.
    Bypass(&'static str),
}

#[derive(Clone, Copy)]
pub(super) struct Disk {
    pub(super) root: &'static Root,
    pub(super) access: Access,
    verifies: bool,
    /// Whether the root is the configured one, which alone has the remote behind it.
    pub(super) is_shared: bool,
}

impl Place {
    #[inline]
    pub(super) fn access(&self) -> Access {
        match self {
            Self::Disk(disk) => disk.access,
            _ => Access::ON,
        }
    }

    /// Whether a hit is to be recomputed and compared.
    pub(super) fn verifies(&self) -> bool {
        matches!(self, Self::Disk(disk) if disk.verifies)
    }

    /// Draws this call's lots for `MEMO_SKIP_PERCENT` and `MEMO_VERIFY_PERCENT`.
    pub(super) fn sampled(self) -> Self {
        let Self::Disk(disk) = self else { return self };
        let is_drawn = |percent: f64| percent > 0.0 && fastrand::f64() * 100.0 < percent;
        let config = Config::current();
        if is_drawn(config.skip_percent) {
            return Self::Bypass("MEMO_SKIP_PERCENT");
        }
        Self::Disk(Disk { verifies: is_drawn(config.verify_percent), ..disk })
    }
}

/// A key under construction, and its options. The `namespace` comes first, then the arguments in
/// the order of the source's names.
#[derive(Clone)]
pub struct Request {
    pub(super) source: &'static Source,
    pub(super) key: Writer,
    /// Where the arguments start in `key`.
    pub(super) head: usize,
    pub(crate) policy: Policy,
    pub(super) place: Place,
    dir: Option<&'static Root>,
    /// Why the `dir` that was asked for is no root.
    bad_dir: ColdBox<Error>,
    /// When the value was created that the fast path refused, and why it did.
    pub(super) refused: Option<(Time, Refusal)>,
}

impl Request {
    #[inline(always)]
    pub(crate) fn new(source: &'static Source) -> Self {
        let mut key = Writer::new();
        key.raw(&source::prefix(source, 0));
        Self {
            source,
            key,
            head: PREFIX,
            policy: Policy::default(),
            place: Place::Memory,
            dir: None,
            bad_dir: ColdBox::default(),
            refused: None,
        }
    }

    #[inline]
    pub fn ttl(&mut self, ttl: Duration) {
        self.policy.ttl = Some(ttl);
    }

    #[inline]
    pub fn wait(&mut self, wait: Duration) {
        self.policy.wait = Some(wait);
    }

    #[inline]
    pub fn max_entries(&mut self, bound: usize) {
        self.policy.max_entries = Some(bound);
    }

    #[inline]
    pub fn cache_none(&mut self) {
        self.policy.cache_none = true;
    }

    #[inline]
    pub fn stale_if_error(&mut self) {
        self.policy.stale_if_error = true;
    }

    pub fn dir(&mut self, path: &(impl AsRef<Path> + ?Sized)) {
        self.root(parse::root(path.as_ref()).map(|path| Root::at(&path)));
    }

    pub(crate) fn root(&mut self, root: Result<&'static Root, Error>) {
        self.dir = root.map_err(|error| *self.bad_dir = Some(error.into())).ok();
    }

    #[inline]
    pub fn namespace(&mut self, value: &(impl Serialize + ?Sized)) {
        self.key.value(value);
        self.head = self.key.len();
    }

    /// As `namespace`, for a value that was serialized earlier.
    #[inline]
    pub(crate) fn compact_namespace(&mut self, value: &Result<Compact, Error>) {
        match value {
            Ok((value, inputs)) => {
                self.key.raw(value);
                inputs.iter().for_each(|input| self.key.input(input.afresh()));
            }
            Err(error) => self.key.fail(error.clone()),
        }
        self.head = self.key.len();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn argument(&mut self, value: &(impl Serialize + ?Sized)) {
        self.key.value(value);
    }

    pub fn env(&mut self, names: &[&str]) {
        self.key.value(&inputs::variables(names));
    }

    pub fn files(&mut self, argument: &str, paths: Option<Vec<PathBuf>>) {
        if let Some(paths) = paths {
            self.key.input(Input::of_argument(argument, paths));
        }
    }

    /// Bytes that are equal only for equal keys; none if the key failed to serialize.
    pub(crate) fn key_identity(&self) -> Option<Vec<u8>> {
        self.key.identity()
    }

    /// Settles the mode and the root of a persistent call.
    pub(super) fn locate(&mut self) {
        let access = Access::current();
        let cache = self.source.cache;
        self.place = if access.mode == Mode::Off {
            Place::Bypass("the mode is off")
        } else if self.source.is_contested.load(Relaxed) {
            Place::Bypass("another function has the same namespace")
        } else {
            let own = self.dir.inspect(|root| cache.note_own_root(root)).map(Ok);
            let own = own.or_else(|| self.bad_dir.as_deref().cloned().map(Err));
            match own.unwrap_or_else(Root::current) {
                Ok(root) => {
                    self.key.bytes_mut()[..PREFIX]
                        .copy_from_slice(&source::prefix(self.source, root.id));
                    let is_shared = Config::current().remote.is_some()
                        && self.dir.is_none()
                        && scope::root().is_none();
                    Place::Disk(Disk { root, access, verifies: false, is_shared })
                }
                Err(error) => {
                    cache.report.warn(Warning::Disk, format_args!("{error}; calls run uncached"));
                    Place::Bypass("there is no usable folder")
                }
            }
        };
    }

    /// A hit in memory, without an allocation for a small key. Where the options are constants, most
    /// of this folds away, so they are read before anything that the compiler cannot see through.
    #[inline(always)]
    pub(super) fn recall<R: Rules>(
        &mut self,
        valid: impl Fn(&Value<R>) -> bool,
    ) -> Option<Output<R>> {
        let (source, lifetime, cache_none) =
            (self.source, self.policy.lifetime(), self.policy.cache_none);
        let table = source.table.filter(|_| <R::Memory as InMemory<_>>::IS_USED)?;
        let access = match self.place {
            _ if !<R::Disk as OnDisk<_>>::IS_USED => Access::ON,
            Place::Disk(Disk { access, verifies: false, .. }) => access,
            _ => return None,
        };
        let needs_clock = self.policy.ttl.is_some() || access.refreshed_at().is_some();
        let now = needs_clock.then(Time::now);
        let (oldest, newest) =
            now.map_or((Time(0), Time::NEVER), |now| self.policy.fresh(now, access));
        let mut large = ColdBox::default();
        let key = match self.key.words() {
            Some(small) => small,
            None => large_key(&self.key, &mut large)?,
        };
        let (taken, created, took_micros) = table.read(
            key,
            #[inline(always)]
            |kept| {
                let Record { ref value, created, took_micros } = kept.record;
                if created < oldest || created > newest {
                    return None;
                }
                kept.mark_used(lifetime);
                Some((Taken::<R>::from(value.as_ref())?, created, took_micros))
            },
        )?;
        let hit = taken
            .admit(cache_none, valid)
            .map_err(|why| self.refused = Some((created, why)))
            .ok()?;
        source.note_hit_in_memory(took_micros);
        now.inspect(|now| table.sweep(*now));
        Some(hit)
    }
}

#[cold]
#[inline(never)]
fn large_key<'a>(key: &Writer, place: &'a mut ColdBox<OwnedWords>) -> Option<&'a [u64]> {
    let key = OwnedWords::new(&memory::short_key(key.complete()?, PREFIX));
    Some(place.insert(Box::new(key)).words())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_from_the_future_is_stale_only_under_a_ttl() {
        let now = Time::now();
        let judge = |ttl, ahead| {
            let created = now.plus(Duration::from_secs(ahead));
            Policy { ttl, ..Policy::default() }.staleness(created, now, Access::ON)
        };
        let hour = Some(Duration::from_secs(3600));
        assert_eq!(
            [judge(hour, 299), judge(hour, 301), judge(None, 301)],
            [None, Some(Miss::FromTheFuture), None]
        );
    }
}

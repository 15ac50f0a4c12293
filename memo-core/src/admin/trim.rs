//! Removes entries on request, by the rules that programs evict with.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use serde::Serialize;

use super::{Cache, Identity, Progress, Store, settings, survey::Survey};
use crate::{
    Error,
    store::local::{Freed, RemovalCause, TrimRules},
};

/// What to remove. With no rule at all, the configured cap and retention apply.
pub struct GcOptions {
    pub max_size: Option<u64>,
    pub unused_for: Option<Duration>,
    pub superseded: bool,
    /// Applies the rules to the entries of `costly` functions too.
    pub costly: bool,
    pub dry_run: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Amount {
    pub entries: u64,
    /// As `du` counts them.
    pub bytes: u64,
}

impl Amount {
    pub(super) fn add(&mut self, entries: u64, bytes: u64) {
        self.entries += entries;
        self.bytes += bytes;
    }
}

#[derive(Default, Serialize)]
pub struct Collection {
    pub dry_run: bool,
    pub removed: Amount,
    /// By cache, and then by rule: `superseded`, `unused` or `max_size`.
    pub caches: BTreeMap<String, BTreeMap<&'static str, Amount>>,
    pub superseded: Vec<Identity>,
    /// What dead processes left, and remembered digests of input files.
    pub other_files: u64,
    pub other_bytes: u64,
    /// What the root, or the chosen caches, take afterwards.
    pub remaining_bytes: u64,
    /// The part of that which no rule was applied to, because it is costly.
    pub costly_bytes: u64,
    /// The cap that was applied.
    pub max_bytes: Option<u64>,
    /// What could not be read or removed.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Cleared {
    pub removed: Amount,
    pub caches: BTreeMap<String, Amount>,
    /// Why a cache was not cleared to the end.
    pub errors: Vec<String>,
}

impl Collection {
    fn add(&mut self, freed: Freed<'_>) {
        match freed {
            Freed::Entries { cache, cause, entries, bytes } => {
                let rule = match cause {
                    RemovalCause::Cap => "max_size",
                    RemovalCause::Superseded => "superseded",
                    RemovalCause::Unused | RemovalCause::Leftover => "unused",
                };
                let rules = self.caches.entry(cache.into()).or_default();
                rules.entry(rule).or_default().add(entries, bytes);
                self.removed.add(entries, bytes);
            }
            Freed::WorkingFile { bytes } => {
                self.other_files += 1;
                self.other_bytes += bytes;
            }
        }
    }
}

impl Store {
    /// Applies the rules to `only` these caches, or to the whole root if there are none.
    pub fn collect(
        &self,
        only: &[Cache],
        options: &GcOptions,
        progress: &dyn Progress,
    ) -> Result<Collection, Error> {
        let mut report = Collection { dry_run: options.dry_run, ..Collection::default() };
        let GcOptions { max_size, unused_for, superseded, costly, dry_run } = *options;
        let (cap, retention) = if max_size.is_none() && unused_for.is_none() && !superseded {
            (self.configured_cap(&mut report.warnings)?, settings::configured_retention()?)
        } else {
            (max_size.filter(|cap| *cap < u64::MAX), unused_for.or(Some(Duration::MAX)))
        };
        report.max_bytes = cap;
        if !self.0.exists() {
            return Ok(report);
        }
        let caches = if only.is_empty() { self.caches() } else { only.into() };
        let mut all: Vec<_> =
            caches.iter().flat_map(|cache| self.surveys(cache, &mut report.errors)).collect();
        let mut replaced = HashSet::new();
        if superseded {
            all.iter_mut().for_each(|it| it.scan(&mut report.warnings, |_| progress.advance(1)));
            replaced = self.superseded(&all);
        }
        all.retain(|it| replaced.contains(&it.id()) && (costly || !it.description().costly));
        report.superseded =
            all.iter().filter(|it| !it.is_auxiliary()).map(Survey::identity).collect();
        let superseded: Vec<_> = all.into_iter().map(|survey| survey.namespace).collect();
        let rules = TrimRules {
            max_size: cap,
            retention,
            superseded: &superseded,
            caches: &Vec::from_iter(only.iter().map(|cache| cache.name.clone())),
            takes_costly: costly,
            is_dry_run: dry_run,
        };
        let trimmed = self.0.trim(&rules, &|| progress.advance(1), &mut |freed| report.add(freed));
        (report.remaining_bytes, report.costly_bytes) = (trimmed.usage, trimmed.costly);
        report.errors.extend(trimmed.failures);
        Ok(report)
    }

    /// A cache that cannot be cleared does not keep the others from it.
    pub fn clear(&self, caches: &[Cache], progress: &dyn Progress) -> Cleared {
        let mut report = Cleared::default();
        for Cache { name } in caches {
            let of_cache = report.caches.entry(name.clone()).or_default();
            let cleared = self.0.clear_each(name, &mut |entries, bytes| {
                progress.advance(entries);
                of_cache.add(entries, bytes);
                report.removed.add(entries, bytes);
            });
            report.errors.extend(cleared.err().map(|error| error.to_string()));
        }
        report
    }
}

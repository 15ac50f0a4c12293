//! Removes entries on request, by the rules that programs evict with.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::Serialize;

use super::{
    Cache, Identity, Progress, Store, lineage, settings,
    survey::{self, Namespace},
};
use crate::{
    Error,
    store::local::{
        evict::Rules,
        layout::{self, Found, Kind},
    },
};

/// What to remove. With no rule at all, the configured cap and retention apply.
pub struct Policy {
    pub max_size: Option<u64>,
    pub unused_for: Option<Duration>,
    pub superseded: bool,
    pub dry_run: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Amount {
    pub entries: u64,
    /// As `du` counts them.
    pub bytes: u64,
}

impl Amount {
    fn add(&mut self, found: &Found) {
        self.entries += u64::from(found.kind == Kind::Entry);
        self.bytes += found.usage;
    }
}

#[derive(Default, Serialize)]
pub struct Collection {
    pub dry_run: bool,
    pub removed: Amount,
    /// By cache, and then by rule: `superseded`, `unused` or `max_size`.
    pub caches: BTreeMap<String, BTreeMap<&'static str, Amount>>,
    pub superseded: Vec<Identity>,
    /// Abandoned temporary files, and remembered digests of input files.
    pub other_files: u64,
    pub other_bytes: u64,
    /// What the root takes afterwards.
    pub remaining_bytes: u64,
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

impl Store {
    pub fn collect(&self, policy: &Policy, progress: &dyn Progress) -> Result<Collection, Error> {
        let mut report = Collection { dry_run: policy.dry_run, ..Collection::default() };
        let Policy { max_size, unused_for, superseded, dry_run } = *policy;
        let (cap, retention) = if max_size.is_none() && unused_for.is_none() && !superseded {
            (self.configured_cap(&mut report.warnings)?, settings::configured_retention()?)
        } else {
            (max_size.filter(|cap| *cap < u64::MAX), unused_for.or(Some(Duration::MAX)))
        };
        report.max_bytes = cap;
        if !self.0.version.exists() {
            return Ok(report);
        }
        for cache in self.caches() {
            survey::note_if_unlistable(&cache.folder, &mut report.errors);
        }
        if superseded {
            report.superseded = self.superseded(&mut report.warnings, progress);
        }
        let superseded: Vec<PathBuf> =
            report.superseded.iter().map(|namespace| namespace.path.0.clone()).collect();
        let collected = self.0.collect(&Rules {
            cap: cap.map(|cap| (cap, cap)),
            superseded: &superseded,
            is_dry_run: dry_run,
            tick: &|| progress.advance(1),
            ..Rules::retaining(retention)
        });

        let by_age = collected.removed.len() - collected.for_the_cap;
        for (index, found) in collected.removed.iter().chain(&collected.leftovers).enumerate() {
            let cache = layout::cache_of(&self.0.version, &found.path);
            let Some(cache) = cache.filter(|_| found.kind == Kind::Entry) else {
                report.other_files += 1;
                report.other_bytes += found.usage;
                continue;
            };
            let namespace = found.path.ancestors().nth(2).unwrap_or(&found.path);
            let rule = match superseded.binary_search_by(|path| path.as_path().cmp(namespace)) {
                _ if index >= by_age => "max_size",
                Ok(_) => "superseded",
                Err(_) => "unused",
            };
            report.caches.entry(cache.into()).or_default().entry(rule).or_default().add(found);
            report.removed.add(found);
        }
        report.remaining_bytes = collected.usage;
        report.errors.extend(collected.failures.iter().map(Error::to_string));
        Ok(report)
    }

    /// Sorted by path.
    fn superseded(&self, warnings: &mut Vec<String>, progress: &dyn Progress) -> Vec<Identity> {
        let mut all: Vec<_> = self.caches().iter().flat_map(Namespace::all_in).collect();
        all.iter_mut().for_each(|namespace| namespace.survey(0, warnings, progress));
        let paths = lineage::superseded(&all);
        let superseded = all.iter().filter(|namespace| paths.contains(namespace.path.as_path()));
        let mut superseded: Vec<_> = superseded.map(Namespace::identity).collect();
        superseded.sort_by(|a, b| a.path.cmp(&b.path));
        superseded
    }

    /// A cache that cannot be cleared does not keep the others from it.
    pub fn clear(&self, caches: &[Cache], progress: &dyn Progress) -> Cleared {
        let mut report = Cleared::default();
        for Cache { name, .. } in caches {
            let of_cache = report.caches.entry(name.clone()).or_default();
            let cleared = self.0.clear_each(name, &mut |found| {
                progress.advance(1);
                of_cache.add(found);
                report.removed.add(found);
            });
            match cleared {
                Ok(folders) => {
                    of_cache.bytes += folders;
                    report.removed.bytes += folders;
                }
                Err(error) => report.errors.push(error.to_string()),
            }
        }
        report
    }
}

//! Removes the entries that a selection lists.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Amount, Cache, Entry, Progress, Remote, Selection, Store};
use crate::store::Tier;

#[derive(Default, Serialize)]
pub struct Removal {
    pub cache: String,
    pub dry_run: bool,
    /// The bytes are the entries' lengths.
    pub removed: Amount,
    pub entries: Vec<Entry>,
    /// How many went from the remote, if it was asked.
    pub removed_from_remote: Option<u64>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

impl Store {
    /// The remote goes first, since a program would else download its copy again. If that fails,
    /// the root is left alone, so that the same command can be tried again.
    pub fn remove(
        &self,
        cache: &Cache,
        selection: &Selection<'_>,
        remote: Option<&Remote>,
        dry_run: bool,
        progress: &dyn Progress,
    ) -> Removal {
        let mut report = Removal { cache: cache.name.clone(), dry_run, ..Removal::default() };
        match remote.map(|it| it.remove(&cache.name, selection, dry_run, progress)).transpose() {
            Ok(removed) => report.removed_from_remote = removed,
            Err(error) => return Removal { errors: vec![error.to_string()], ..report },
        }
        let found = self.entries(cache, selection, progress);
        report.warnings = found.warnings;
        let surveys = self.surveys(cache, &mut Vec::new());
        let kinds = surveys.iter().filter_map(|survey| survey.description().auxiliary);
        let kinds: BTreeSet<_> = kinds.filter(|kind| !kind.is_shared()).collect();
        progress.expect(found.entries.len() as u64);
        for entry in found.entries {
            progress.advance(1);
            if !dry_run {
                // As with `_forget`, no earlier result or checkpoint of the key may take its place.
                let beside = |kind: &_| entry.id.in_namespace(&entry.id.namespace.auxiliary(*kind));
                self.0.remove(&Vec::from_iter(kinds.iter().map(beside)));
                if let Err(error) = self.0.discard(&entry.id) {
                    report.errors.push(error.to_string());
                    continue;
                }
            }
            report.removed.add(1, entry.bytes);
            report.entries.push(entry);
        }
        if !dry_run && report.removed.entries > 0 {
            // A length is no more than the space that it takes, so the count still errs upwards.
            self.0.reclaim(&report.entries[0].id.namespace, report.removed.bytes);
        }
        report
    }
}

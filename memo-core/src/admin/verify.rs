//! Checks every byte of every entry, and that each is where it belongs.

use std::{collections::HashMap, fmt, io, path::Path};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use super::{Cache, Location, Progress, Store, survey::Survey};
use crate::{
    Error,
    key::KeyText,
    store::{
        Auxiliary, EntryId, Tier,
        entry::{Codec, Fault, Trailer},
        local::Root,
        tier::{Listed, Stored},
    },
};

#[derive(Default, Serialize)]
pub struct Verification {
    /// The entries that were checked, the damaged ones included.
    pub checked: u64,
    pub bytes: u64,
    pub damaged: Vec<Damage>,
    /// Entries that a later version of memo wrote. This one cannot check them.
    pub newer_format: u64,
    /// What could not be read or removed.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Damage {
    pub cache: String,
    pub path: Location,
    pub problem: &'static str,
    pub removed: bool,
}

pub(super) enum Problem {
    Gone,
    Damaged(&'static str),
    Newer,
    Unreadable(io::Error),
}

impl<T: Into<Fault>> From<T> for Problem {
    fn from(fault: T) -> Self {
        match fault.into() {
            Fault::Absent => Self::Gone,
            Fault::Damaged(how) => Self::Damaged(how),
            Fault::Newer => Self::Newer,
            Fault::Io(cause) => Self::Unreadable(cause),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gone => f.write_str("gone"),
            Self::Damaged(how) => write!(f, "damaged: {how}"),
            Self::Newer => f.write_str("written by a later version of memo"),
            Self::Unreadable(cause) => write!(f, "unreadable: {cause}"),
        }
    }
}

/// Opens an entry whose trailer is sound and fits its id.
pub(super) fn open(tier: &'static dyn Tier, id: &EntryId) -> Result<Box<dyn Stored>, Problem> {
    let stored = tier.get(id)?;
    check_id(stored.trailer(), id)?;
    Ok(stored)
}

fn check_id(Trailer { label, codec, .. }: &Trailer, id: &EntryId) -> Result<(), Problem> {
    if label.namespace != id.namespace.signature {
        return Err(Problem::Damaged("it belongs to another namespace"));
    }
    if KeyText::name_of(&label.key).is_some_and(|name| *name != *id.name) {
        return Err(Problem::Damaged("it is another key's entry"));
    }
    // A stored `None` has the id of the value that it stands for, and a checkpoint never an array's.
    let is_checkpoint = id.namespace.description.auxiliary == Some(Auxiliary::Checkpoints);
    if *codec != Codec::Nothing && !is_checkpoint && id.is_array != (*codec == Codec::Npy) {
        return Err(Problem::Damaged("its extension does not fit its content"));
    }
    Ok(())
}

impl Store {
    /// With `fix`, removes the damaged entries. Once it has a total, `progress` counts bytes.
    pub fn verify(&self, caches: &[Cache], fix: bool, progress: &dyn Progress) -> Verification {
        let mut report = Verification::default();
        report.warnings.extend(self.recorded_cap().err().map(|error| error.to_string()));
        let mut surveys: Vec<_> =
            caches.iter().flat_map(|cache| self.surveys(cache, &mut report.errors)).collect();
        let mut total = 0;
        for survey in &mut surveys {
            survey.scan(&mut report.errors, |listed| {
                progress.advance(1);
                total += listed.len;
            });
        }
        progress.expect(total);
        let mut verifier = Verifier { root: self.0, report, progress };
        for survey in &surveys {
            let damaged = verifier.find_damage(survey);
            let mut freed = 0;
            for entry in &damaged {
                let path = Location(self.0.locate(&entry.listed.id).into());
                let removed = fix && verifier.remove(entry);
                freed += if removed { entry.listed.usage } else { 0 };
                verifier.report.damaged.push(Damage {
                    cache: survey.cache().into(),
                    path,
                    problem: entry.problem,
                    removed,
                });
            }
            if fix && !damaged.is_empty() {
                self.0.reclaim(&survey.namespace, freed);
            }
            verifier.check_packs(survey, fix);
        }
        verifier.report
    }
}

struct Verifier<'a> {
    root: &'static Root,
    report: Verification,
    progress: &'a dyn Progress,
}

struct DamagedEntry {
    listed: Listed,
    /// The trailer that it had when it was checked, if that could be read.
    trailer: Option<Trailer>,
    problem: &'static str,
}

impl Verifier<'_> {
    fn find_damage(&mut self, survey: &Survey) -> Vec<DamagedEntry> {
        let (root, namespace) = (self.root, &survey.namespace);
        if survey.function().is_none() && survey.holdings.entries > 0 {
            self.report.warnings.push(format!(
                "{} is missing or damaged; the entries do not need it, and the next run that uses them writes it again",
                root.locate_description(namespace).display()
            ));
        }
        for path in root.impostors(namespace) {
            let path = path.display();
            let warning = format!("{path} is no file, so its key misses; memo leaves it alone");
            self.report.warnings.push(warning);
        }
        let (mut damaged, mut long_keys) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        root.scan(namespace, usize::MAX, &mut |listed| {
            let (trailer, outcome) = self.check(&listed);
            if let Ok(()) | Err(Problem::Damaged(_)) = outcome {
                self.report.checked += u64::from(!survey.is_auxiliary());
                self.report.bytes += listed.len;
            }
            match outcome {
                Ok(()) => {
                    let key = trailer.map(|trailer| trailer.label.key);
                    if let Some(key) = key.filter(|key| KeyText::name_of(key).is_none()) {
                        long_keys.entry(xxh3_128(key.as_bytes())).or_default().push(listed);
                    }
                }
                Err(Problem::Gone) => {}
                Err(Problem::Damaged(problem)) => {
                    damaged.push(DamagedEntry { listed, trailer, problem });
                }
                Err(Problem::Newer) => self.report.newer_format += 1,
                Err(Problem::Unreadable(cause)) => {
                    let error = Error::io("read", Path::new(&root.locate(&listed.id)), &cause);
                    self.report.errors.push(error.to_string());
                }
            }
        });
        // The name of a long key cannot be worked out from what is kept of it, but it has only one.
        let problem = "it has the key of another entry, so one of them is under the wrong name";
        let is_ambiguous = |same: &Vec<Listed>| same.iter().any(|it| it.id.name != same[0].id.name);
        for listed in long_keys.into_values().filter(is_ambiguous).flatten() {
            damaged.push(DamagedEntry { trailer: self.trailer(&listed.id), listed, problem });
        }
        damaged.sort_by_key(|entry| (entry.listed.id.name.clone(), entry.listed.id.is_array));
        damaged
    }

    /// Damage to a pack outside its entries belongs to no key. To fix it is to rewrite the pack.
    fn check_packs(&mut self, survey: &Survey, fix: bool) {
        let damaged = self.root.damaged_packs(&survey.namespace);
        if fix && !damaged.is_empty() {
            let failure = self.root.repair_packs(&survey.namespace).err();
            self.report.errors.extend(failure.map(|error| error.to_string()));
        }
        self.report.damaged.extend(damaged.into_iter().map(|path| Damage {
            cache: survey.cache().into(),
            removed: fix && !path.exists(),
            path: Location(path),
            problem: "this pack is cut short or altered; its sound entries still hit",
        }));
    }

    /// Reads all of the entry. Returns its trailer, if that is sound, and the outcome.
    fn check(&self, listed: &Listed) -> (Option<Trailer>, Result<(), Problem>) {
        let (root, mut trailer): (&dyn Tier, _) = (self.root, None);
        let opened = root.get(&listed.id).map_err(Problem::from).and_then(|stored| {
            check_id(trailer.insert(stored.trailer().clone()), &listed.id).map(|()| stored)
        });
        let to_read = opened.as_ref().map_or(0, |stored| stored.trailer().payload_len);
        self.progress.advance(listed.len.saturating_sub(to_read));
        let progress = |len| self.progress.advance(len);
        (trailer, opened.and_then(|mut stored| Ok(stored.check_payload(&progress)?)))
    }

    fn trailer(&self, id: &EntryId) -> Option<Trailer> {
        let root: &dyn Tier = self.root;
        root.get(id).ok().map(|stored| stored.trailer().clone())
    }

    /// Returns whether the damaged entry is gone now. A job may have put a sound one in its place,
    /// which stays.
    fn remove(&mut self, entry: &DamagedEntry) -> bool {
        let id = &entry.listed.id;
        let is_replaced = self.trailer(id) != entry.trailer;
        let failed = |error: Error| self.report.errors.push(error.to_string());
        is_replaced || self.root.discard(id).map_err(failed).is_ok()
    }
}

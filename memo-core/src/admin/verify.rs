//! Checks every byte of every entry, and that each is where it belongs.

use std::{collections::HashMap, fmt, io, path::Path};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use super::{
    Cache, Location, Progress, Store,
    survey::{self, Namespace},
};
use crate::{
    Error,
    key::KeyText,
    platform::{self, FileId},
    store::{
        entry::{Codec, Fault, Opened},
        local::{
            file,
            layout::{self, DESCRIPTION, EXTENSIONS, StoredFile},
        },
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

/// Opens an entry whose trailer is sound and fits its path.
pub(super) fn open(path: &Path) -> Result<Opened, Problem> {
    let opened = Opened::open(path)?;
    let (label, codec) = (&opened.trailer.label, opened.trailer.codec);
    let signature = format!("{:016x}", label.namespace);
    if !path.ancestors().nth(2).is_some_and(|namespace| namespace.ends_with(signature)) {
        return Err(Problem::Damaged("it belongs to another namespace"));
    }
    if KeyText::name_of(&label.key).is_some_and(|name| path.file_stem() != Some(name.as_ref())) {
        return Err(Problem::Damaged("it is another key's entry"));
    }
    // A stored `None` has the extension of the value that it stands for.
    let extension = EXTENSIONS[usize::from(codec == Codec::Npy)];
    if codec != Codec::Nothing && path.extension() != Some(extension.as_ref()) {
        return Err(Problem::Damaged("its extension does not fit its content"));
    }
    Ok(opened)
}

impl Store {
    /// With `fix`, removes the damaged entries. Once it has a total, `progress` counts bytes.
    pub fn verify(&self, caches: &[Cache], fix: bool, progress: &dyn Progress) -> Verification {
        let mut found = Verification::default();
        found.warnings.extend(self.recorded_cap().err().map(|error| error.to_string()));
        let mut total = 0;
        let mut namespaces = Vec::new();
        for cache in caches {
            survey::note_if_unlistable(&cache.folder, &mut found.errors);
            namespaces.extend(Namespace::all_in(cache));
        }
        for namespace in &mut namespaces {
            namespace.scan(&mut found.errors, |entry| {
                progress.advance(1);
                total += entry.len;
            });
        }
        progress.expect(total);
        let mut check = Check { found, progress };
        for namespace in &namespaces {
            let mut freed = 0;
            for suspect in check.namespace(namespace) {
                let removed = fix && suspect.remove(&mut check.found.errors);
                freed += if removed { suspect.entry.usage } else { 0 };
                let (cache, path) = (namespace.cache.clone(), Location(suspect.entry.path));
                check.found.damaged.push(Damage { cache, path, problem: suspect.problem, removed });
            }
            if fix && check.found.damaged.last().is_some_and(|last| last.is_in(namespace)) {
                self.0.refund(freed + layout::prune(&namespace.path));
            }
        }
        check.found
    }
}

impl Damage {
    fn is_in(&self, namespace: &Namespace) -> bool {
        self.path.0.starts_with(&namespace.path)
    }
}

struct Check<'a> {
    found: Verification,
    progress: &'a dyn Progress,
}

struct Suspect {
    entry: StoredFile,
    /// The file that was checked.
    id: Option<FileId>,
    problem: &'static str,
}

impl Check<'_> {
    /// Returns the damaged entries.
    fn namespace(&mut self, namespace: &Namespace) -> Vec<Suspect> {
        if namespace.function().is_none() && namespace.holdings.entries > 0 {
            self.found.warnings.push(format!(
                "{} is missing or damaged; the entries do not need it, and the next run that uses them writes it again",
                namespace.path.join(DESCRIPTION).display()
            ));
        }
        for path in layout::shards(&namespace.path).iter().flat_map(|at| layout::impostors(at)) {
            let path = path.display();
            let warning = format!("{path} is no file, so its key misses; memo leaves it alone");
            self.found.warnings.push(warning);
        }
        let (mut damaged, mut long_keys) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for entry in layout::entries(&namespace.path) {
            let id = identify(&entry.path);
            let outcome = self.entry(&entry);
            if let Ok(_) | Err(Problem::Damaged(_)) = outcome {
                self.found.checked += 1;
                self.found.bytes += entry.len;
            }
            match outcome {
                Ok(Some(long_key)) => long_keys.entry(long_key).or_default().push((entry, id)),
                Ok(None) | Err(Problem::Gone) => {}
                Err(Problem::Damaged(problem)) => damaged.push(Suspect { entry, id, problem }),
                Err(Problem::Newer) => self.found.newer_format += 1,
                Err(Problem::Unreadable(cause)) => {
                    self.found.errors.push(Error::io("read", &entry.path, &cause).to_string());
                }
            }
        }
        // The name of a long key cannot be worked out from what is kept of it, but it has only one.
        let problem = "it has the key of another entry, so one of them is under the wrong name";
        let is_ambiguous = |holders: &Vec<(StoredFile, _)>| {
            holders.iter().any(|(entry, _)| entry.path.file_stem() != holders[0].0.path.file_stem())
        };
        let ambiguous = long_keys.into_values().filter(is_ambiguous).flatten();
        damaged.extend(ambiguous.map(|(entry, id)| Suspect { entry, id, problem }));
        damaged.sort_by(|a, b| a.entry.path.cmp(&b.entry.path));
        damaged
    }

    /// Returns a hash of the key, if that is too long to check the entry's name against.
    fn entry(&mut self, entry: &StoredFile) -> Result<Option<u128>, Problem> {
        let mut opened = open(&entry.path).inspect_err(|_| self.progress.advance(entry.len))?;
        self.progress.advance(entry.len.saturating_sub(opened.trailer.payload_len));
        opened.check_payload(|len| self.progress.advance(len))?;
        let key = &opened.trailer.label.key;
        Ok(KeyText::name_of(key).is_none().then(|| xxh3_128(key.as_bytes())))
    }
}

fn identify(path: &Path) -> Option<FileId> {
    path.symlink_metadata().ok().map(|metadata| platform::file_id(&metadata))
}

impl Suspect {
    /// Whether the damaged file is gone now. A job may have put a sound one in its place.
    fn remove(&self, errors: &mut Vec<String>) -> bool {
        let path = &self.entry.path;
        let failed = |cause| errors.push(Error::io("remove", path, &cause).to_string());
        identify(path) != self.id || file::remove(path).map_err(failed).is_ok()
    }
}

//! One pass over a cache: what each namespace holds, from its files' metadata and a sample of
//! their trailers.

use std::{
    collections::{BTreeMap, BinaryHeap},
    iter::Sum,
    path::{Path, PathBuf},
};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::{Cache, Location, Moment, Progress, Seconds};
use crate::{
    runtime::clock::Time,
    store::Description,
    store::entry::Opened,
    store::local::layout::{self, DESCRIPTION, FileKind, StoredFile},
};

/// The most entries of one namespace that a sample has.
pub(super) const LARGEST_SAMPLE: usize = 4096;

/// What a namespace, a function, a cache or a root holds.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Holdings {
    pub entries: u64,
    /// As `du` counts them, folders included.
    pub bytes: u64,
    pub last_used: Option<Moment>,
    /// How long the entries took to compute.
    pub compute_seconds: Seconds,
    pub compute_is_estimate: bool,
}

impl Sum for Holdings {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            entries: a.entries + b.entries,
            bytes: a.bytes + b.bytes,
            last_used: a.last_used.max(b.last_used),
            compute_seconds: Seconds(a.compute_seconds.0 + b.compute_seconds.0),
            compute_is_estimate: a.compute_is_estimate || b.compute_is_estimate,
        })
    }
}

/// Which namespace this is. Without a description, only its `id` and `path` are known.
#[derive(Clone, Serialize)]
pub struct Identity {
    /// The signature, which names its folder.
    pub id: String,
    pub path: Location,
    pub cache: String,
    pub function: Option<String>,
    pub code: Option<String>,
    pub version: Option<String>,
    pub types: Vec<String>,
    /// The key text of the `namespace` value.
    pub parameters: Option<String>,
}

pub(super) struct Namespace {
    pub(super) cache: String,
    pub(super) path: PathBuf,
    /// Empty if it is missing or damaged.
    pub(super) description: Description,
    /// When a process last began to use it.
    pub(super) begun: Time,
    /// Without the compute time, which takes a [`Sample`].
    pub(super) holdings: Holdings,
    pub(super) sample: Sample,
}

impl Namespace {
    /// The namespaces of a cache, with their descriptions but not yet their holdings.
    pub(super) fn all_in(cache: &Cache) -> Vec<Self> {
        let mut paths = layout::namespaces(&cache.folder);
        paths.sort();
        let described = paths.into_iter().map(|path| {
            let (description, begun) = Description::read(&path).unwrap_or_default();
            let (cache, (holdings, sample)) = (cache.name.clone(), Default::default());
            Self { cache, path, description, begun, holdings, sample }
        });
        described.collect()
    }

    pub(super) fn function(&self) -> Option<&str> {
        Some(self.description.function.as_str()).filter(|function| !function.is_empty())
    }

    pub(super) fn identity(&self) -> Identity {
        Identity {
            id: self.path.file_name().unwrap_or_default().to_string_lossy().into(),
            path: Location(self.path.clone()),
            cache: self.cache.clone(),
            function: self.function().map(Into::into),
            code: self.description.code.clone(),
            version: self.description.version.clone(),
            types: self.description.types.clone(),
            parameters: self.description.namespace.clone(),
        }
    }

    /// The latest sign of use: its start, or a later hit or write.
    pub(super) fn last_active(&self) -> Time {
        self.begun.max(self.holdings.last_used.map(|used| used.0).unwrap_or_default())
    }

    /// Works out the holdings, and hands each entry to `each`.
    pub(super) fn scan(&mut self, warnings: &mut Vec<String>, mut each: impl FnMut(StoredFile)) {
        let held = &mut self.holdings;
        held.bytes = layout::usage(&self.path) + layout::usage(&self.path.join(DESCRIPTION));
        let shards = layout::shards(&self.path);
        if shards.is_empty() {
            note_if_unlistable(&self.path, warnings);
        }
        for shard in shards {
            let before = held.entries;
            held.bytes += layout::usage(&shard);
            for found in layout::files(&shard) {
                held.bytes += found.usage;
                if found.kind == FileKind::Entry {
                    held.entries += 1;
                    held.last_used = held.last_used.max(Some(Moment(found.used)));
                    each(found);
                }
            }
            if held.entries == before {
                note_if_unlistable(&shard, warnings);
            }
        }
    }

    /// Works out the holdings, and draws a sample of at most `most` entries.
    pub(super) fn survey(
        &mut self,
        most: usize,
        warnings: &mut Vec<String>,
        progress: &dyn Progress,
    ) {
        let mut sample = Sample::default();
        self.scan(warnings, |found| {
            progress.advance(1);
            sample.offer(found.path, most);
        });
        self.sample = sample;
    }
}

/// Only a folder that seems empty needs this, so a scan pays nothing for it.
pub(super) fn note_if_unlistable(folder: &Path, warnings: &mut Vec<String>) {
    warnings.extend(layout::check_listable(folder, "read").err().map(|error| error.to_string()));
}

/// Namespaces by their function's path. Those without a description come first, together.
pub(super) fn by_function(namespaces: &[Namespace]) -> BTreeMap<Option<&str>, Vec<&Namespace>> {
    let mut functions = BTreeMap::<_, Vec<_>>::new();
    for namespace in namespaces {
        functions.entry(namespace.function()).or_default().push(namespace);
    }
    functions
}

/// The entries whose paths hash lowest. That is as good as a random choice, is the same each
/// time, and lets the samples of several namespaces be merged into one of them all.
#[derive(Default)]
pub(super) struct Sample(BinaryHeap<(u64, PathBuf)>);

impl Sample {
    fn offer(&mut self, path: PathBuf, most: usize) {
        let drawn = (xxh3_64(path.as_os_str().as_encoded_bytes()), path);
        if self.0.len() < most {
            self.0.push(drawn);
        } else if let Some(mut highest) = self.0.peek_mut().filter(|highest| drawn.0 < highest.0) {
            *highest = drawn;
        }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(_, path)| path.as_path())
    }
}

/// What the namespaces hold together, with the compute time from at most `most` of their entries.
pub(super) fn holdings(
    namespaces: &[&Namespace],
    most: usize,
    progress: &dyn Progress,
) -> Holdings {
    let mut held: Holdings = namespaces.iter().map(|namespace| namespace.holdings).sum();
    let mut drawn: Vec<_> = namespaces.iter().flat_map(|namespace| &namespace.sample.0).collect();
    if drawn.len() > most {
        drawn.select_nth_unstable(most);
        drawn.truncate(most);
    }
    let sample = drawn.iter().inspect(|_| progress.advance(1)).map(|(_, path)| path);
    let took = |path: &PathBuf| Opened::open(path).map(|opened| opened.trailer.label.took);
    let seconds: f64 = sample.map(|path| took(path).unwrap_or_default().as_secs_f64()).sum();
    held.compute_seconds = Seconds(seconds * (held.entries as f64 / drawn.len().max(1) as f64));
    held.compute_is_estimate = (drawn.len() as u64) < held.entries;
    held
}

//! One pass over a cache: what each namespace holds, from a scan and a sample of its entries'
//! trailers.

use std::{
    collections::{BTreeMap, BinaryHeap},
    iter::Sum,
    sync::Arc,
};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Cache, Location, Moment, Progress, Seconds, Store};
use crate::{
    report::Report,
    runtime::clock::Time,
    store::{
        Auxiliary, Description, EntryId, Namespace, Tier, entry::Label, local::Root, tier::Listed,
    },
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
    /// The signature, in hex.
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

/// Tells a namespace from the root's others: its cache and its signature.
pub(super) type SurveyId = (&'static str, u64);

/// A namespace of a root, and what is known of it so far.
pub(super) struct Survey {
    root: &'static Root,
    /// Its description is empty if that is missing or damaged.
    pub(super) namespace: Arc<Namespace>,
    /// When a process last began to use it.
    pub(super) begun: Time,
    /// Without the compute time, which takes the sample.
    pub(super) holdings: Holdings,
    /// The entries whose names hash lowest. That is as good as a random choice, is the same each
    /// time, and lets the samples of several namespaces be merged into one of them all.
    sample: BinaryHeap<Sampled>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Sampled {
    hash: u64,
    name: Arc<str>,
    is_array: bool,
}

impl Store {
    /// The namespaces of a cache, sorted, with their descriptions but not yet their holdings.
    pub(super) fn surveys(&self, cache: &Cache, errors: &mut Vec<String>) -> Vec<Survey> {
        errors.extend(self.0.check_cache(&cache.name).err().map(|error| error.to_string()));
        let mut namespaces = self.0.namespaces(Report::for_listing(&cache.name), usize::MAX);
        namespaces.sort_by_key(|(namespace, _)| namespace.signature);
        let begin = |(namespace, begun)| {
            let (holdings, sample) = Default::default();
            Survey { root: self.0, namespace, begun, holdings, sample }
        };
        namespaces.into_iter().map(begin).collect()
    }

    /// Those of the `surveys` that hold results.
    pub(super) fn result_surveys(&self, cache: &Cache, errors: &mut Vec<String>) -> Vec<Survey> {
        let mut surveys = self.surveys(cache, errors);
        surveys.retain(|survey| !survey.is_auxiliary());
        surveys
    }
}

impl Survey {
    pub(super) fn cache(&self) -> &'static str {
        self.namespace.cache()
    }

    pub(super) fn id(&self) -> SurveyId {
        (self.cache(), self.namespace.signature)
    }

    pub(super) fn description(&self) -> &Description {
        &self.namespace.description
    }

    pub(super) fn function(&self) -> Option<&str> {
        Some(self.description().function.as_str()).filter(|function| !function.is_empty())
    }

    pub(super) fn code(&self) -> Option<&str> {
        self.description().code.as_deref()
    }

    /// Whether what it holds is no function's current result, and so counts only by its size.
    pub(super) fn is_auxiliary(&self) -> bool {
        self.description().auxiliary.is_some()
    }

    /// Whether it serves all functions of its cache.
    pub(super) fn is_shared(&self) -> bool {
        self.description().auxiliary.is_some_and(Auxiliary::is_shared)
    }

    /// What a namespace has in common with those that hold its checkpoints and what it set aside.
    pub(super) fn scope(&self) -> (Option<&str>, &[String], Option<&str>) {
        let Description { types, namespace, .. } = self.description();
        (self.code(), types, namespace.as_deref())
    }

    pub(super) fn identity(&self) -> Identity {
        let Description { code, version, types, namespace, .. } = self.description();
        Identity {
            id: format!("{:016x}", self.namespace.signature),
            path: Location(self.root.locate_namespace(&self.namespace)),
            cache: self.cache().into(),
            function: self.function().map(Into::into),
            code: code.clone(),
            version: version.clone(),
            types: types.clone(),
            parameters: namespace.clone(),
        }
    }

    /// The latest sign of use: its start, or a later hit or write.
    pub(super) fn last_active(&self) -> Time {
        self.begun.max(self.holdings.last_used.map(|used| used.0).unwrap_or_default())
    }

    /// Works out the holdings, and hands each entry to `each`.
    pub(super) fn scan(&mut self, errors: &mut Vec<String>, mut each: impl FnMut(Listed)) {
        let mut held = Holdings::default();
        let scanned = self.root.scan(&self.namespace, usize::MAX, &mut |listed| {
            held.bytes += listed.usage;
            held.last_used = held.last_used.max(Some(Moment(listed.used)));
            each(listed);
        });
        let entries = if self.is_auxiliary() { 0 } else { scanned.entries };
        self.holdings = Holdings { entries, bytes: held.bytes + scanned.overhead, ..held };
        errors.extend(scanned.errors.iter().map(ToString::to_string));
    }

    /// Works out the holdings, and draws a sample of at most `most` entries.
    pub(super) fn draw_sample(
        &mut self,
        most: usize,
        errors: &mut Vec<String>,
        progress: &dyn Progress,
    ) {
        let (mut sample, most) = (BinaryHeap::new(), if self.is_auxiliary() { 0 } else { most });
        self.scan(errors, |Listed { id: EntryId { namespace, name, is_array }, .. }| {
            progress.advance(1);
            let hash = xxh3_64_with_seed(name.as_bytes(), namespace.signature);
            let drawn = Sampled { hash, name, is_array };
            if sample.len() < most {
                sample.push(drawn);
            } else if let Some(mut highest) = sample.peek_mut().filter(|top| drawn < **top) {
                *highest = drawn;
            }
        });
        self.sample = sample;
    }

    pub(super) fn sample(&self) -> impl Iterator<Item = EntryId> {
        self.sample.iter().map(|sampled| self.id_of(sampled))
    }

    fn id_of(&self, Sampled { name, is_array, .. }: &Sampled) -> EntryId {
        EntryId { namespace: self.namespace.clone(), name: name.clone(), is_array: *is_array }
    }

    /// The label of the entry that this namespace has for the key of `id`.
    pub(super) fn label(&self, id: &EntryId) -> Option<Label> {
        let root: &dyn Tier = self.root;
        Some(root.get(&id.in_namespace(&self.namespace)).ok()?.trailer().label.clone())
    }
}

/// Namespaces by their function's path. Those without a description come first, together. Those that
/// all functions share are left out.
pub(super) fn by_function(surveys: &[Survey]) -> BTreeMap<Option<&str>, Vec<&Survey>> {
    let mut functions = BTreeMap::<_, Vec<_>>::new();
    for survey in surveys.iter().filter(|survey| !survey.is_shared()) {
        functions.entry(survey.function()).or_default().push(survey);
    }
    functions
}

/// What the namespaces hold together, with the compute time from at most `most` of their entries.
pub(super) fn holdings(surveys: &[&Survey], most: usize, progress: &dyn Progress) -> Holdings {
    let mut held: Holdings = surveys.iter().map(|survey| survey.holdings).sum();
    let samples = surveys.iter().map(|survey| survey.sample.iter().map(move |it| (it, survey)));
    let mut drawn: Vec<_> = samples.flatten().collect();
    if drawn.len() > most {
        drawn.select_nth_unstable_by_key(most, |(sampled, _)| sampled.hash);
        drawn.truncate(most);
    }
    let labels = drawn.iter().filter_map(|(sampled, survey)| {
        progress.advance(1);
        survey.label(&survey.id_of(sampled))
    });
    let seconds = labels.fold(0.0, |sum, label| sum + label.took.as_secs_f64());
    held.compute_seconds = Seconds(seconds * (held.entries as f64 / drawn.len().max(1) as f64));
    held.compute_is_estimate = (drawn.len() as u64) < held.entries;
    held
}

//! What each cache and function holds.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;

use super::{
    Cache, Holdings, Identity, Location, Moment, Progress, Store,
    survey::{self, LARGEST_SAMPLE, Survey, SurveyId},
};

/// Below this, a sample says too little.
const SMALLEST_SAMPLE: usize = 32;

#[derive(Serialize)]
pub struct Listing {
    pub root: Location,
    /// The recorded cap, if there is one and it can be read.
    pub max_bytes: Option<u64>,
    #[serde(flatten)]
    pub holdings: Holdings,
    /// The largest first.
    pub caches: Vec<CacheSummary>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct CacheSummary {
    pub name: String,
    #[serde(flatten)]
    pub holdings: Holdings,
    /// The largest first.
    pub functions: Vec<FunctionSummary>,
}

#[derive(Serialize)]
pub struct FunctionSummary {
    /// None for the namespaces that have no description.
    pub name: Option<String>,
    #[serde(flatten)]
    pub holdings: Holdings,
    pub namespaces: Vec<NamespaceSummary>,
}

#[derive(Serialize)]
pub struct NamespaceSummary {
    #[serde(flatten)]
    pub identity: Identity,
    pub entries: u64,
    /// With its checkpoints, and the entries that were set aside.
    pub bytes: u64,
    pub last_used: Option<Moment>,
    pub superseded: bool,
    pub costly: bool,
    /// The cache and the path of each function that it called.
    #[serde(skip)]
    pub calls: BTreeSet<(String, String)>,
}

impl Store {
    /// Unless it must be exact, the compute time of a large function comes from a sample.
    pub fn list(&self, caches: &[Cache], is_exact: bool, progress: &dyn Progress) -> Listing {
        let mut warnings = Vec::new();
        let kept = if is_exact { usize::MAX } else { LARGEST_SAMPLE };
        let mut surveyed: Vec<_> =
            caches.iter().map(|it| self.surveys(it, &mut warnings)).collect();
        for survey in surveyed.iter_mut().flatten() {
            survey.draw_sample(kept, &mut warnings, progress);
        }
        let functions: Vec<_> = surveyed.iter().map(|all| survey::by_function(all)).collect();
        let counts = functions.iter().flat_map(|of_cache| of_cache.values());
        let counts = counts.map(|all| all.iter().map(|each| each.holdings.entries as usize).sum());
        let most = if is_exact { usize::MAX } else { sample_size(counts.collect()) };

        let superseded = self.superseded(surveyed.iter().flatten());
        let summarize = |(name, namespaces): (Option<&str>, Vec<&Survey>)| FunctionSummary {
            name: name.map(Into::into),
            holdings: survey::holdings(&namespaces, most, progress),
            namespaces: NamespaceSummary::of(&namespaces, &superseded),
        };
        let mut summaries = Vec::new();
        for ((cache, functions), all) in caches.iter().zip(functions).zip(&surveyed) {
            let mut functions: Vec<_> = functions.into_iter().map(summarize).collect();
            functions.sort_by_key(|function| std::cmp::Reverse(function.holdings.bytes));
            let mut holdings: Holdings = functions.iter().map(|function| function.holdings).sum();
            let shared = all.iter().filter(|it| it.is_shared()).map(|it| it.holdings.bytes);
            holdings.bytes += shared.sum::<u64>() + self.0.cache_overhead(&cache.name);
            summaries.push(CacheSummary { name: cache.name.clone(), holdings, functions });
        }
        summaries.sort_by_key(|cache| std::cmp::Reverse(cache.holdings.bytes));
        let cap = self.recorded_cap().map_err(|error| warnings.push(error.to_string()));
        Listing {
            root: Location(self.path().into()),
            max_bytes: cap.unwrap_or(None),
            holdings: summaries.iter().map(|cache| cache.holdings).sum(),
            caches: summaries,
            warnings,
        }
    }
}

impl NamespaceSummary {
    fn of(namespaces: &[&Survey], superseded: &HashSet<SurveyId>) -> Vec<Self> {
        let (auxiliaries, results): (Vec<&Survey>, Vec<_>) =
            namespaces.iter().partition(|it| it.is_auxiliary());
        let mut served = HashMap::<_, u64>::new();
        for auxiliary in auxiliaries {
            *served.entry(auxiliary.scope()).or_default() += auxiliary.holdings.bytes;
        }
        let summaries = results.into_iter().map(|namespace| {
            let Holdings { entries, bytes, last_used, .. } = namespace.holdings;
            Self {
                identity: namespace.identity(),
                entries,
                bytes: bytes + served.get(&namespace.scope()).unwrap_or(&0),
                last_used,
                superseded: superseded.contains(&namespace.id()),
                costly: namespace.description().costly,
                calls: namespace.description().calls.clone(),
            }
        });
        summaries.collect()
    }
}

/// How many entries of each function to open, given how many each has. Opening one costs several
/// times as much as listing it, so the functions share a budget that is a small part of the whole,
/// and what the small ones leave goes to the large.
fn sample_size(mut counts: Vec<usize>) -> usize {
    let mut budget = LARGEST_SAMPLE.max(counts.iter().sum::<usize>() / 40);
    counts.sort_unstable();
    for (done, &count) in counts.iter().enumerate() {
        let share = budget / (counts.len() - done);
        if count > share {
            return share.clamp(SMALLEST_SAMPLE, LARGEST_SAMPLE);
        }
        budget -= count;
    }
    LARGEST_SAMPLE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_functions_leave_their_share_of_the_sample_to_large_ones() {
        assert_eq!(sample_size(vec![4000, 96]), LARGEST_SAMPLE);
        assert_eq!(sample_size(vec![50_000, 96, 50_000]), 2000);
    }

    #[test]
    fn many_functions_share_a_bounded_sample() {
        assert_eq!(sample_size(vec![2000; 100]), 50);
        assert_eq!(sample_size(vec![200; 1000]), SMALLEST_SAMPLE);
    }
}

//! The entries of a cache, one by one.

use serde::Serialize;

use super::{
    Cache, Identity, Location, Moment, Progress, Seconds, Store,
    survey::Survey,
    verify::{self, Problem},
};
use crate::{
    key,
    store::{EntryId, Tier, tier::Listed},
};

/// Which entries to show. An empty text selects all.
pub struct Selection<'a> {
    /// Part of the key.
    pub key: &'a str,
    /// Part of the function's path.
    pub function: &'a str,
    pub limit: usize,
}

#[derive(Serialize)]
pub struct Entries {
    pub cache: String,
    /// How many match, whatever the limit.
    pub total: u64,
    /// How many the cache has, selected or not.
    pub in_cache: u64,
    /// Whether the limit left any out.
    pub truncated: bool,
    /// The most recently used first.
    pub entries: Vec<Entry>,
    /// Those that the entries are in.
    pub namespaces: Vec<Identity>,
    pub warnings: Vec<String>,
}

/// Of an entry whose trailer cannot be read, only what a scan sees and the `problem` are known.
#[derive(Serialize)]
pub struct Entry {
    pub key: Option<String>,
    /// Where `key` is cut short: all of the key, with a hash in place of each long value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_outline: Option<String>,
    pub function: Option<String>,
    /// The id of its namespace.
    pub namespace: String,
    pub created: Option<Moment>,
    pub last_used: Moment,
    /// The entry's length, with its trailer.
    pub bytes: u64,
    pub compute_seconds: Option<Seconds>,
    pub path: Location,
    pub problem: Option<String>,
    #[serde(skip)]
    pub(super) id: EntryId,
}

impl Store {
    /// Past the limit, it opens only the entries whose keys it must search.
    pub fn entries(
        &self,
        cache: &Cache,
        selection: &Selection<'_>,
        progress: &dyn Progress,
    ) -> Entries {
        let (mut candidates, mut warnings) = (Vec::new(), Vec::new());
        let mut namespaces = self.result_surveys(cache, &mut warnings);
        let has_part = selection.key_test();
        for (index, namespace) in namespaces.iter_mut().enumerate() {
            let is_selected = namespace.description().function.contains(selection.function);
            namespace.scan(&mut warnings, |listed| {
                progress.advance(1);
                let is_selected = is_selected && listed.key.as_deref().is_none_or(&has_part);
                candidates.extend(is_selected.then_some((listed, index)));
            });
        }
        candidates.sort_unstable_by(|(a, i), (b, j)| {
            (b.used, i, &a.id.name).cmp(&(a.used, j, &b.id.name))
        });
        progress.expect(candidates.len() as u64);

        let identities: Vec<_> = namespaces.iter().map(Survey::identity).collect();
        let is_selected = |entry: &Entry| {
            let texts =
                [&entry.key, &entry.key_outline].map(|it| it.as_deref().unwrap_or_default());
            texts.iter().any(|text| has_part(text))
        };
        let candidate_count = candidates.len();
        let mut selected = candidates.into_iter().filter_map(|(listed, index)| {
            progress.advance(1);
            Some((Entry::read(self.0, &listed, &identities[index]).filter(is_selected)?, index))
        });
        let (entries, mut shown): (Vec<_>, Vec<_>) =
            selected.by_ref().take(selection.limit).unzip();
        shown.sort_unstable();
        shown.dedup();
        let is_full = entries.len() == selection.limit;
        let total = if is_full && selection.key.is_empty() {
            candidate_count
        } else {
            entries.len() + selected.count()
        };
        Entries {
            cache: cache.name.clone(),
            total: total as u64,
            in_cache: namespaces.iter().map(|namespace| namespace.holdings.entries).sum(),
            truncated: total > entries.len(),
            entries,
            namespaces: shown.into_iter().map(|index| identities[index].clone()).collect(),
            warnings,
        }
    }
}

impl Selection<'_> {
    /// Says whether a key's text, or its outline, is selected.
    pub(super) fn key_test(&self) -> impl Fn(&str) -> bool + use<> {
        let spellings = [self.key.to_owned(), as_in_a_key(self.key)];
        move |key| spellings.iter().any(|part| key.contains(part))
    }
}

/// A key spells `é` as `\u00e9`, which nobody types.
fn as_in_a_key(text: &str) -> String {
    let quoted = key::canonical_json(text).unwrap_or_default();
    quoted.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text).into()
}

impl Entry {
    fn read(root: &'static dyn Tier, listed: &Listed, namespace: &Identity) -> Option<Self> {
        let (label, problem) = match verify::open(root, &listed.id) {
            Ok(stored) => (Some(stored.trailer().label.clone()), None),
            Err(Problem::Gone) => return None,
            Err(problem) => (None, Some(problem.to_string())),
        };
        Some(Self {
            function: namespace.function.clone(),
            namespace: namespace.id.clone(),
            created: label.as_ref().map(|label| Moment(label.created)),
            last_used: Moment(listed.used),
            bytes: listed.len,
            compute_seconds: label.as_ref().map(|label| Seconds(label.took.as_secs_f64())),
            key_outline: label.as_ref().and_then(|label| Some(label.key_outline()?.into())),
            key: label.map(|label| label.key),
            path: Location(root.locate(&listed.id).into()),
            problem,
            id: listed.id.clone(),
        })
    }
}

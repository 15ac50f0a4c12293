//! What differs between a function's newest namespace and the one before.

use serde::Serialize;

use super::{
    Cache, Holdings, Identity, Moment, Progress, Relation, Store, lineage,
    survey::{self, LARGEST_SAMPLE, Survey},
};
use crate::{explain::difference, store::Description};

#[derive(Serialize)]
pub struct Explanation {
    pub cache: String,
    /// The one that a process last began to use comes first.
    pub functions: Vec<Comparison>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Comparison {
    pub function: String,
    pub newest: Side,
    pub previous: Option<Side>,
    pub relation: Option<Relation>,
    pub changes: Changes,
    /// The options that would pin the function to the previous code's entries.
    pub adopt: Option<String>,
    /// What `memo adopt` and `MEMO_ADOPT` take to adopt this one edit.
    pub adopt_argument: Option<String>,
    /// The codes whose entries the newest has adopted, the latest first.
    pub adopted: Vec<String>,
}

#[derive(Serialize)]
pub struct Side {
    #[serde(flatten)]
    pub identity: Identity,
    /// When a process last began to use it.
    pub begun: Moment,
    #[serde(flatten)]
    pub holdings: Holdings,
}

#[derive(Default, Serialize)]
pub struct Changes {
    /// Of the cache, function, version and types.
    pub identity: Vec<Change>,
    /// Of the `namespace` value, each named by its path in it.
    pub parameters: Vec<Change>,
    /// Of what the fingerprint reached. The values are hashes, or facts such as a crate's version.
    pub items: Vec<Change>,
}

#[derive(Serialize)]
pub struct Change {
    pub name: String,
    pub new: Option<String>,
    pub old: Option<String>,
}

impl Store {
    /// Compares the namespaces of each function in `cache` whose path contains `function`.
    pub fn why(&self, cache: &Cache, function: &str, progress: &dyn Progress) -> Explanation {
        let mut warnings = Vec::new();
        let mut all = self.result_surveys(cache, &mut warnings);
        for unknown in all.iter().filter(|namespace| namespace.function().is_none()) {
            let path = unknown.identity().path.0;
            warnings.push(format!(
                "{} is left out: its description is missing or damaged",
                path.display()
            ));
        }
        let own = all.len();
        let elsewhere = self.caches().into_iter().filter(|other| other != cache);
        let relatives: Vec<_> = {
            let newest = newest_of_each(&all, function);
            let is_relative =
                |old: &Survey| newest.iter().any(|new| lineage::relation(new, old).is_some());
            elsewhere
                .flat_map(|other| self.result_surveys(&other, &mut Vec::new()))
                .filter(is_relative)
                .collect()
        };
        all.extend(relatives);
        all.iter_mut().for_each(|each| each.draw_sample(LARGEST_SAMPLE, &mut warnings, progress));

        let newest = newest_of_each(&all[..own], function).into_iter();
        let functions = newest.map(|new| Comparison::of(self, new, &all, progress)).collect();
        Explanation { cache: cache.name.clone(), functions, warnings }
    }
}

pub(super) fn newest_of_each<'a>(namespaces: &'a [Survey], part: &str) -> Vec<&'a Survey> {
    let mut newest: Vec<_> = survey::by_function(namespaces)
        .into_iter()
        .filter(|(name, _)| name.is_some_and(|name| name.contains(part)))
        .filter_map(|(_, all)| all.into_iter().max_by_key(|each| (each.begun, each.last_active())))
        .collect();
    newest.sort_by_key(|namespace| std::cmp::Reverse(namespace.begun));
    newest
}

impl Comparison {
    fn of(store: &Store, new: &Survey, all: &[Survey], progress: &dyn Progress) -> Self {
        let side = |namespace: &Survey| Side {
            identity: namespace.identity(),
            begun: Moment(namespace.begun),
            holdings: survey::holdings(&[namespace], LARGEST_SAMPLE, progress),
        };
        let (old, relation) = lineage::predecessor(new, all).unzip();
        let chain =
            |of: &Survey| of.code().map(|code| store.adopted_by(of, code)).unwrap_or_default();
        let adopted = chain(new);
        let argument = |old: &Survey| {
            let (cache, ours, theirs) = (new.cache(), new.code()?, old.code()?);
            let is_linked =
                adopted.iter().any(|it| it == theirs) || chain(old).iter().any(|it| it == ours);
            (cache == old.cache() && ours != theirs && !is_linked)
                .then(|| format!("{cache}@{ours}:{theirs}"))
        };
        Self {
            function: new.description().function.clone(),
            newest: side(new),
            previous: old.map(side),
            relation,
            changes: old
                .map(|old| Changes::between(new.description(), old.description()))
                .unwrap_or_default(),
            adopt: old.and_then(|old| adoption(new, old)),
            adopt_argument: old.and_then(argument),
            adopted,
        }
    }
}

/// The cache's name is part of the signature, so entries can only be adopted where they are.
fn adoption(new: &Survey, old: &Survey) -> Option<String> {
    let code = old.description().code.as_ref()?;
    let cache = (new.cache() != old.cache()).then(|| format!("cache = \"{}\"", old.cache()));
    let version =
        (new.description().code.as_ref() != Some(code)).then(|| format!("version = \"@{code}\""));
    let options: Vec<_> = cache.into_iter().chain(version).collect();
    (!options.is_empty()).then(|| options.join(", "))
}

impl Changes {
    pub(super) fn between(new: &Description, old: &Description) -> Self {
        let facts = |Description { cache, function, version, types, .. }: &Description| {
            let types = (!types.is_empty()).then(|| types.join(", "));
            [Some(cache.clone()), Some(function.clone()), version.clone(), types]
        };
        let identity = ["cache", "function", "version", "types"]
            .into_iter()
            .zip(facts(new).into_iter().zip(facts(old)))
            .filter(|(_, (new, old))| new != old)
            .map(|(name, (new, old))| Change { name: name.into(), new, old });
        Self {
            identity: identity.collect(),
            parameters: parameters(new, old),
            items: items(new, old),
        }
    }
}

fn parameters(new: &Description, old: &Description) -> Vec<Change> {
    let [new, old] = [new, old].map(|of| of.namespace.as_deref().unwrap_or_default());
    let mut found = Vec::new();
    difference::compare(&mut vec![], new, old, &mut found);
    let present = |text: &str| (!text.is_empty()).then(|| text.into());
    let change = |(path, new, old): (Vec<&str>, _, _)| Change {
        name: [&["namespace"], &path[..]].concat().join("."),
        new: present(new),
        old: present(old),
    };
    found.into_iter().map(change).collect()
}

/// A `version` stands in place of the items, which then cannot be compared.
fn items(new: &Description, old: &Description) -> Vec<Change> {
    if new.version.is_some() || old.version.is_some() {
        return Vec::new();
    }
    let change = |name: &str| {
        let path = new.path_of(old, name).into();
        let [new, old] = [new, old].map(|of| of.items.get(name).cloned());
        Change { name: path, new, old }
    };
    new.changed_items(old).into_iter().map(change).collect()
}

//! How namespaces follow one another. Removing needs certainty; explaining may also guess, as long
//! as it says so.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;

use super::{
    Store,
    survey::{Survey, SurveyId},
};
use crate::{explain::difference, runtime::clock::Time};

impl Store {
    /// The namespaces that have not been used since other code for the very same function, types
    /// and `namespace` value began to run, and that no code in use adopts. Checkpoints and entries
    /// that were set aside share the fate of their code. The namespaces must have been scanned.
    pub(super) fn superseded<'a>(
        &self,
        namespaces: impl IntoIterator<Item = &'a Survey>,
    ) -> HashSet<SurveyId> {
        let mut lines = HashMap::<_, HashMap<_, Vec<_>>>::new();
        for each in namespaces {
            let (code, types, value) = each.scope();
            if let Some((function, code)) = each.function().zip(code) {
                let line = lines.entry((each.cache(), function, types, value)).or_default();
                line.entry(code).or_default().push(each);
            }
        }
        let (mut replaced, mut adopted) = (Vec::<&Survey>::new(), HashSet::new());
        for (&(cache, _, types, value), line) in &lines {
            let began = line.values().flatten().map(|it| it.begun).max().unwrap_or_default();
            let is_idle = |it: &&Survey| it.begun < began && it.last_active() <= began;
            for (code, namespaces) in line {
                if namespaces.iter().all(is_idle) {
                    replaced.extend(namespaces.iter().copied());
                } else {
                    let chain = self.adopted_by(namespaces[0], code).into_iter();
                    adopted.extend(chain.map(|old| (cache, old, types, value)));
                }
            }
        }
        replaced.retain(|old| {
            let (code, types, value) = old.scope();
            !adopted.contains(&(old.cache(), code.unwrap_or_default().to_owned(), types, value))
        });
        replaced.iter().map(|old| old.id()).collect()
    }
}

/// What an earlier namespace is to a function.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    SameFunction,
    /// The same name in another module or cache. It may be a namesake.
    Moved,
    /// Another name with the same arguments. It may be another function.
    Renamed,
}

/// What its name alone says that `old` could be to `new`.
pub(super) fn relation(new: &Survey, old: &Survey) -> Option<Relation> {
    let (ours, theirs) = (new.function()?, old.function()?);
    if new.cache() == old.cache() && ours == theirs {
        return Some(Relation::SameFunction);
    }
    // A run-time cache has no code, and the same "function" as all others.
    new.description().code.as_ref().and(old.description().code.as_ref())?;
    if new.description().is_same_function(old.description()) {
        return Some(Relation::Moved);
    }
    // By default a cache is named after its function, so a new name is also a new cache.
    let is_default =
        |of: &Survey| of.description().function.ends_with(&format!("::{}", of.cache()));
    let is_near = new.cache() == old.cache() || (is_default(new) && is_default(old));
    let is_of_one_crate = ours.split("::").next() == theirs.split("::").next();
    (is_near && is_of_one_crate).then_some(Relation::Renamed)
}

/// The namespace to compare `new` with, among `all` of its function and of its possible earlier
/// names. One for the same types and parameters comes first: it shows what an edit changed.
pub(super) fn predecessor<'a>(new: &Survey, all: &'a [Survey]) -> Option<(&'a Survey, Relation)> {
    let others = all.iter().filter(|old| old.id() != new.id());
    let related: Vec<_> = others.filter_map(|old| Some((old, relation(new, old)?))).collect();
    let own = related.iter().filter(|(_, relation)| *relation == Relation::SameFunction);
    let born = own.map(|(own, _)| *own).chain([new]).map(first_entry).min()?;
    // Two functions that were in use side by side are not one.
    let alive: HashSet<_> = related
        .iter()
        .filter(|(old, _)| old.last_active() > born)
        .map(|(old, _)| (old.cache(), old.function()))
        .collect();
    let is_retired = |old: &Survey| !alive.contains(&(old.cache(), old.function()));
    let plausible = related.iter().filter(|(old, relation)| match relation {
        Relation::SameFunction => true,
        Relation::Moved => is_retired(old),
        Relation::Renamed => is_retired(old) && may_be_renamed(new, old),
    });
    let best = plausible.max_by_key(|(old, relation)| {
        let is_for_the_same = old.description().types == new.description().types
            && old.description().namespace == new.description().namespace;
        let is_own = *relation == Relation::SameFunction;
        (*relation != Relation::Renamed, is_for_the_same, is_own, old.begun)
    });
    best.copied()
}

/// When the oldest of a few of its entries was computed.
pub(super) fn first_entry(namespace: &Survey) -> Time {
    let labels = namespace.sample().take(64).filter_map(|id| namespace.label(&id));
    labels.map(|label| label.created).fold(namespace.begun, Time::min)
}

/// A function's own hash covers its name, so nothing proves a renaming. This rules out what cannot
/// be one, and across caches asks for a key or a callee in common.
fn may_be_renamed(new: &Survey, old: &Survey) -> bool {
    let (ours, theirs) = (new.description(), old.description());
    let arguments = |of: &Survey| {
        let key = of.sample().find_map(|id| of.label(&id))?.key;
        let names = difference::fields(&key).unwrap_or_default().into_keys();
        Some(names.map(str::to_owned).collect::<BTreeSet<_>>())
    };
    let is_called_by_new = |name: &String| theirs.function.ends_with(&format!("::{name}"));
    let shares_something = || {
        ours.items.iter().any(|(name, hash)| theirs.items.get(name) == Some(hash))
            || new.sample().take(64).any(|id| old.label(&id).is_some())
    };
    ours.types == theirs.types
        && !ours.items.keys().any(is_called_by_new)
        && (new.cache() == old.cache() || shares_something())
        && arguments(new).is_some_and(|ours| Some(ours) == arguments(old))
}

//! Whether the names in a key differ from those in the stored keys, as they do after a parameter or
//! a field was renamed, added or removed.

use serde_json::{Map, Value};

use crate::key::FILES;

type Object = Map<String, Value>;

/// What changed, in words. A name that any of the `stored` keys has is no change.
pub(crate) fn changed(key: &Value, stored: &[&Value]) -> Option<String> {
    let stored: Vec<_> = stored.iter().filter_map(|old| old.as_object()).collect();
    let key = key.as_object().filter(|_| !stored.is_empty())?;
    let has_same_names = |old: &&Object| only_in(key, old).chain(only_in(old, key)).count() == 0;
    if stored.iter().any(has_same_names) {
        key.iter().find_map(|(name, value)| within(name, value, &stored))
    } else {
        Some(told(key, stored[0]))
    }
}

/// Below the parameters, names may also be a map's keys or an enum's variants, which vary from call
/// to call. So a difference counts only if the stored keys agree on theirs, and one of them is
/// otherwise equal.
fn nested(value: &Value, stored: &[&Value]) -> Option<String> {
    if let Value::Array(items) = value {
        let stored: Vec<_> = stored.iter().filter_map(|old| old.as_array()).flatten().collect();
        return nested(items.first()?, &stored);
    }
    let stored: Vec<_> = stored.iter().filter_map(|old| old.as_object()).collect();
    let (new, first) = (value.as_object()?, *stored.first()?);
    if stored.iter().any(|old| old.keys().eq(new.keys())) {
        return new.iter().find_map(|(name, value)| within(name, value, &stored));
    }
    let is_same_but_for_names = |old: &&Object| {
        let added: Vec<_> = only_in(new, old).map(|(_, value)| value).collect();
        let removed: Vec<_> = only_in(old, new).map(|(_, value)| value).collect();
        // A lone name may be a variant, which another of equal content replaces.
        let is_of_fields = new.len() > 1
            || (stored.len() > 1 && !new.keys().any(|name| name.starts_with(char::is_uppercase)));
        let is_renamed = is_of_fields
            && added.len() == removed.len()
            && added.iter().all(|it| removed.contains(it));
        // A field that is skipped while it has its default appears with any other value.
        let is_extended = new.len().min(old.len()) > 0
            && (added.is_empty() || removed.is_empty())
            && added.iter().chain(&removed).all(|value| looks_like_a_default(value));
        (is_renamed || is_extended)
            && new.iter().all(|(name, value)| old.get(name).is_none_or(|old| old == value))
    };
    (stored.iter().all(|old| old.keys().eq(first.keys()))
        && stored.iter().any(is_same_but_for_names))
    .then(|| told(new, first))
}

fn within(name: &str, value: &Value, stored: &[&Object]) -> Option<String> {
    let stored: Vec<_> = stored.iter().filter_map(|old| old.get(name)).collect();
    (!name.starts_with('$')).then(|| nested(value, &stored))?
}

fn only_in<'a>(a: &'a Object, b: &'a Object) -> impl Iterator<Item = (&'a String, &'a Value)> {
    // Whether a call has input files may depend on its arguments.
    a.iter().filter(|(name, _)| *name != FILES && !b.contains_key(*name))
}

fn looks_like_a_default(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(is_set) => !is_set,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(looks_like_a_default),
    }
}

fn told(new: &Object, old: &Object) -> String {
    let list = |a, b| Vec::from_iter(only_in(a, b).map(|(name, _)| format!("`{name}`"))).join(", ");
    match (list(new, old), list(old, new)) {
        (added, removed) if removed.is_empty() => format!("its key has gained {added}"),
        (added, removed) if added.is_empty() => format!("its key has lost {removed}"),
        (added, removed) => format!("its key has {added} in place of {removed}"),
    }
}

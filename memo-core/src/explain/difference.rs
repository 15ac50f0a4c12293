//! Says how one key's text differs from another's.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    key::{ENV, FILES},
    report::secrets,
};

const LONGEST: usize = 60;

/// One field that differs: its path, the new text and the old.
type Difference<'a> = (Vec<&'a str>, &'a str, &'a str);

/// How `key` differs from the most similar of `others`; the first wins a tie.
pub(super) fn nearest(
    key: &str,
    others: &[&str],
    has_names: bool,
    hides_values: bool,
) -> Option<String> {
    let differences = others.iter().filter(|other| **other != key).map(|other| {
        let mut found = Vec::new();
        compare(&mut Vec::new(), key, other, &mut found);
        found
    });
    let mut found = differences.min_by_key(Vec::len)?;
    // Another path has other content too, which is no news.
    let is_of_files = |(path, ..): &Difference<'_>| path.first() == Some(&FILES);
    let named: BTreeSet<_> = found
        .iter()
        .filter(|d| !is_of_files(d))
        .filter_map(|(path, ..)| path.first().copied())
        .collect();
    found.retain(|d| {
        !is_of_files(d)
            || !(d.0.get(1).is_some_and(|label| named.contains(label))
                || d.1.is_empty()
                || d.2.is_empty())
    });
    listed(found.iter().map(|difference| tell(difference, key, has_names, hides_values)))
}

/// The first three differences, if there are any, and the number of the rest.
pub(crate) fn listed(mut differences: impl ExactSizeIterator<Item = String>) -> Option<String> {
    let mut told: Vec<_> = differences.by_ref().take(3).collect();
    told.extend((differences.len() > 0).then(|| format!("and {} more", differences.len())));
    (!told.is_empty()).then(|| told.join(", "))
}

fn tell(
    (path, new, old): &Difference<'_>,
    key: &str,
    has_names: bool,
    hides_values: bool,
) -> String {
    let is_hidden = hides_values || path.iter().any(|name| secrets::may_be_secret(name));
    let shown = |text: &str| clipped(&secrets::redacted(text));
    let values =
        if is_hidden { String::new() } else { format!(" ({}, was {})", shown(new), shown(old)) };
    match path[..] {
        [FILES, label, ..] => {
            let path = fields(key).and_then(|fields| fields.get(label).copied());
            let path = path
                .filter(|_| !is_hidden)
                .map(|path| format!(" = {}", shown(path)))
                .unwrap_or_default();
            format!("input file changed (`{}`{path})", label.trim_start_matches('@'))
        }
        [ENV, name, ..] => format!("environment variable `{name}` changed"),
        [] => format!("the key differs{values}"),
        _ if has_names => format!("argument `{}` differs{values}", path.join(".")),
        _ => format!("the key's `{}` differs{values}", path.join(".")),
    }
}

pub(crate) fn clipped(text: &str) -> String {
    match text.char_indices().nth(LONGEST) {
        _ if text.is_empty() => "absent".into(),
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

pub(crate) fn compare<'a>(
    path: &mut Vec<&'a str>,
    new: &'a str,
    old: &'a str,
    found: &mut Vec<Difference<'a>>,
) {
    if new == old {
        return;
    }
    let Some((new, old)) = fields(new).zip(fields(old)).filter(|_| path.len() < 4) else {
        return found.push((path.clone(), new, old));
    };
    for name in new.keys().chain(old.keys()).collect::<BTreeSet<_>>() {
        path.push(name);
        compare(path, new.get(name).unwrap_or(&""), old.get(name).unwrap_or(&""), found);
        path.pop();
    }
}

/// The fields of an object's text. If that was cut short, the last field has all the rest.
pub(crate) fn fields(text: &str) -> Option<BTreeMap<&str, &str>> {
    let inner = text.strip_prefix('{')?;
    let (mut fields, mut start, mut colon) = (BTreeMap::new(), 0, None);
    let mut field = |start: usize, colon: Option<usize>, end: usize| {
        let (name, value) = (inner.get(start..colon?)?, inner.get(colon? + 1..end)?);
        fields.insert(name.trim().trim_matches('"'), value.trim())
    };
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    for (at, byte) in inner.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'[' | b'{' | b'(' => depth += 1,
            b':' if depth == 0 => colon = Some(at),
            b',' | b'}' if depth == 0 => {
                field(start, colon.take(), at);
                start = at + 1;
            }
            b']' | b'}' | b')' => depth -= 1,
            _ => {}
        }
    }
    field(start, colon, inner.len());
    Some(fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(key: &str, others: &[&str]) -> Option<String> {
        nearest(key, others, true, false)
    }

    #[test]
    fn the_key_with_the_fewest_differences_is_compared() {
        let others = [r#"{"a": "y", "rate": 7}"#, r#"{"a": "x, \"}", "rate": 100}"#];
        assert_eq!(
            told(r#"{"a": "x, \"}", "rate": 120}"#, &others).unwrap(),
            "argument `rate` differs (120, was 100)"
        );
    }

    #[test]
    fn a_nested_field_is_named_by_its_path() {
        let told = told(r#"{"c": {"hop": [1, 2], "n": 1}}"#, &[r#"{"c": {"hop": [1], "n": 1}}"#]);
        assert_eq!(told.unwrap(), "argument `c.hop` differs ([1, 2], was [1])");
    }

    #[test]
    fn another_path_is_not_a_changed_file() {
        let key = |digest: &str, path: &str| {
            format!(r#"{{"$files": {{"p": ["{digest}"]}}, "p": "{path}"}}"#)
        };
        assert_eq!(
            told(&key("1", "a"), &[&key("2", "a")]).unwrap(),
            r#"input file changed (`p` = "a")"#
        );
        assert_eq!(
            told(&key("1", "a"), &[&key("2", "b")]).unwrap(),
            r#"argument `p` differs ("a", was "b")"#
        );
    }

    #[test]
    fn a_text_that_was_cut_short_still_names_its_field() {
        let told =
            told(r#"{"a": 1, "b": [1, 2... blake3:aa"#, &[r#"{"a": 1, "b": [1, 2... blake3:bb"#]);
        assert!(told.unwrap().starts_with("argument `b` differs"));
    }
}

//! Says how one key's text differs from another's.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    key::{ENV, FILES, KeyText, outline},
    report::secrets,
};

const LONGEST: usize = 60;

/// One field that differs: its path, the new text and the old.
type Difference<'a> = (Vec<&'a str>, &'a str, &'a str);

/// How `key` differs from the most similar of `others`; the first wins a tie. Each is a key's text
/// or its outline.
pub(super) fn nearest(
    key: &str,
    others: &[&str],
    has_names: bool,
    hides_values: bool,
) -> Option<String> {
    // Parsing hundreds of keys would cost more than most bodies. So those that end in the same
    // arguments go first, and the first that differs in one place ends the search.
    let others = others.iter().filter(|other| **other != key);
    let arguments = arguments_of(key);
    let has_same_arguments = |other: &&&str| other.ends_with(arguments);
    let mut best: Option<Comparison<'_>> = None;
    for other in others.clone().filter(has_same_arguments).chain(others) {
        let next = Comparison::of(key, other);
        let best = match &mut best {
            Some(best) if best.distance() <= next.distance() => best,
            best => best.insert(next),
        };
        if best.distance() <= (1, false, 1) {
            break;
        }
    }
    let Comparison { found, is_vague } = best?;
    let told =
        listed(found.iter().map(|difference| tell(difference, key, has_names, hides_values)))?;
    Some(if is_vague { format!("{told}, or what follows it in the key does") } else { told })
}

/// What follows a key's files and variables, which sort before its arguments.
fn arguments_of(key: &str) -> &str {
    let fields = fields(key).unwrap_or_default();
    let last_input = fields.get(FILES).or(fields.get(ENV));
    last_input.and_then(|input| key.split_once(input)).map_or(key, |(_, arguments)| arguments)
}

struct Comparison<'a> {
    found: Vec<Difference<'a>>,
    /// Whether all that is known is that the one field in `found`, or a later one, differs.
    is_vague: bool,
}

impl<'a> Comparison<'a> {
    fn of(new: &'a str, old: &'a str) -> Self {
        let mut found = Vec::new();
        compare(&mut Vec::new(), new, old, &mut found);
        let is_vague = Self::drop_what_is_past_a_cut(&mut found, new, old);
        // Another path has other content too, which is no news.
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
        Self { found, is_vague }
    }

    /// A text without an outline ends in the hash of all of it, so the field in which it is cut
    /// always seems to differ, and later ones seem absent. Returns true if nothing else is known.
    fn drop_what_is_past_a_cut(found: &mut Vec<Difference<'_>>, new: &str, old: &str) -> bool {
        let (is_new_cut, is_old_cut) = (KeyText::is_cut(new), KeyText::is_cut(old));
        let is_unknown = |(_, new, old): &&Difference<'_>| {
            let is_past_the_cut = |value: &str| value.is_empty() || KeyText::is_cut(value);
            (is_new_cut && is_past_the_cut(new)) || (is_old_cut && is_past_the_cut(old))
        };
        let unknown = found.iter().rev().take_while(is_unknown).count();
        let known = found.len() - unknown;
        found.truncate(known.max(1));
        known == 0 && (unknown > 1 || is_new_cut)
    }

    /// The key with the same arguments is the nearest, however many of its inputs have changed.
    fn distance(&self) -> (usize, bool, usize) {
        let is_of_inputs = |d: &Difference<'_>| is_of_files(d) || d.0.first() == Some(&ENV);
        let arguments = self.found.iter().filter(|d| !is_of_inputs(d)).count();
        (arguments, self.is_vague, self.found.len())
    }
}

fn is_of_files((path, ..): &Difference<'_>) -> bool {
    path.first() == Some(&FILES)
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
    // A digest tells a reader nothing.
    let is_long = |text: &str| {
        outline::is_left_out(text) || KeyText::is_cut(text) || text.contains("\"blake3:")
    };
    let values = if is_hidden || is_long(new) || is_long(old) {
        String::new()
    } else {
        format!(" ({}, was {})", shown(new), shown(old))
    };
    match path[..] {
        [FILES, label, ..] => {
            let path = fields(key).and_then(|fields| fields.get(label).copied());
            let path = path
                .filter(|path| !is_hidden && !is_long(path))
                .map(|path| format!(" = {}", shown(path)))
                .unwrap_or_default();
            format!("input file changed (`{}`{path})", label.trim_start_matches('@'))
        }
        [FILES] => "input file changed".into(),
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
    if outline::is_same(new, old) {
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
    fn nothing_is_claimed_of_what_an_entry_without_an_outline_has_cut_off() {
        let old = [r#"{"a": 1, "b": [1, 2... blake3:aa"#];
        for (key, expected) in [
            (r#"{"a": 2, "b": <00>, "c": 5}"#, "argument `a` differs (2, was 1)"),
            (r#"{"a": 1, "b": <00>}"#, "argument `b` differs"),
            (
                r#"{"a": 1, "b": <00>, "c": 5}"#,
                "argument `b` differs, or what follows it in the key does",
            ),
        ] {
            assert_eq!(told(key, &old).unwrap(), expected);
        }
    }

    #[test]
    fn a_text_that_was_cut_short_still_names_its_field() {
        let told =
            told(r#"{"a": 1, "b": [1, 2... blake3:aa"#, &[r#"{"a": 1, "b": [1, 2... blake3:bb"#]);
        assert!(told.unwrap().starts_with("argument `b` differs"));
    }
}

//! Explains the misses of a build, whose user wrote no attribute and passed no arguments.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    explain::{
        Subject, Wording,
        difference::{clipped, fields, listed},
    },
    report::{Bypass, Miss, Unstored},
};

/// The fields of a build's key that hold a digest for each name, and what such a name is.
const PARTS: [(&str, &str); 3] = [("sources", "source"), ("tools", "tool"), ("env", "variable")];

pub(super) struct BuildWording;

impl Wording for BuildWording {
    fn miss(&self, miss: &Miss) -> String {
        match miss {
            Miss::New => "first build".into(),
            Miss::Invalid => "the stored build cannot be restored here".into(),
            Miss::Bypassed(Bypass::NoKey) => "bypassed (the build has no key)".into(),
            _ => miss.to_string(),
        }
    }

    fn unstored(&self, why: Unstored) -> String {
        match why {
            Unstored::Failed => "the build failed".into(),
            Unstored::Refused => "the build left nothing to restore".into(),
            _ => why.to_string(),
        }
    }

    fn reads_outlines(&self) -> bool {
        false
    }

    /// The first of `others` wins a tie.
    fn nearest(&self, _: &Subject, key: &str, others: &[&str]) -> Option<String> {
        let new = Summary::of(key);
        let differences =
            others.iter().filter(|old| **old != key).map(|old| new.differences(&Summary::of(old)));
        // Where nothing is seen to differ, something unseen does.
        let told = differences.min_by_key(|told| told.len().max(1))?;
        let unseen = "the difference is past the part of the key that is stored; compare key logs";
        Some(listed(told.into_iter()).unwrap_or_else(|| unseen.into()))
    }

    fn other_namespace(&self, _told: String) -> String {
        "the filters or the platform differ".into()
    }
}

/// A field of the key, and a name in it. These sort as the key's text does.
type Place<'a> = (&'a str, &'a str);

/// What the text of a build's key shows.
struct Summary<'a> {
    commands: &'a str,
    digests: BTreeMap<Place<'a>, &'a str>,
    /// If the text is cut short, the place from which nothing is known.
    cut: Option<Place<'a>>,
}

impl<'a> Summary<'a> {
    fn of(text: &'a str) -> Self {
        let parts = fields(text).unwrap_or_default();
        let mut digests = BTreeMap::new();
        for (part, _) in PARTS {
            let named = parts.get(part).and_then(|named| fields(named)).unwrap_or_default();
            digests.extend(named.into_iter().map(|(name, digest)| ((part, name), digest)));
        }
        // What ends a text that is cut short, a digest of the whole, may look like one more name.
        digests.retain(|_, digest| digest.starts_with('"') && digest.ends_with('"'));
        let last = digests.keys().next_back().copied().unwrap_or_default();
        let commands = parts.get("commands").copied().unwrap_or_default();
        Self { commands, digests, cut: (!text.ends_with('}')).then_some(last) }
    }

    fn differences(&self, old: &Self) -> Vec<String> {
        let mut told = Vec::new();
        let is_whole = |of: &Self| of.commands.ends_with(']');
        if self.commands != old.commands && (is_whole(self) || is_whole(old)) {
            let [new, old] = [self.commands, old.commands].map(clipped);
            told.push(format!("the commands differ ({new}, was {old})"));
        }
        let is_known =
            |place: &Place<'_>| [self.cut, old.cut].iter().flatten().all(|cut| place < cut);
        let places = BTreeSet::from_iter(self.digests.keys().chain(old.digests.keys()));
        for (part, noun) in PARTS {
            for place in places.iter().filter(|place| place.0 == part && is_known(place)) {
                let how = match (self.digests.get(place), old.digests.get(place)) {
                    (new, old) if new == old => continue,
                    (_, None) => "is new",
                    (None, _) => "is gone",
                    _ => "differs",
                };
                told.push(format!("{noun} `{}` {how}", unescaped(place.1)));
            }
        }
        told
    }
}

/// A key spells all but ASCII as JSON's escapes.
fn unescaped(name: &str) -> String {
    serde_json::from_str(&format!("\"{name}\"")).unwrap_or_else(|_| name.into())
}

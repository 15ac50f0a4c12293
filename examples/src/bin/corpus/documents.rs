//! Finds the files, cleans each, and drops the near duplicates.

use std::{
    collections::HashSet,
    fs, io,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, ensure};
use memo::{Hashed, memoize};
use memo_examples::{
    pairs,
    signature::{self, Content, Signature},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_128;

use crate::stage::Stage;

/// Stands for a cleaned text in the keys of later stages. An edit that cleaning undoes leaves it
/// as it was, so those stages still hit.
#[derive(Serialize, Deserialize)]
pub struct Document {
    path: PathBuf,
    digest: u128,
}

impl Document {
    pub fn text(&self) -> anyhow::Result<String> {
        let Self { path, digest } = self;
        // The digest is in the caller's key, so the caller need not depend on the file as well.
        let cleaned = memo::untracked(|| clean(path));
        let text = cleaned.with_context(|| format!("cannot read {path:?}"))?.map(|it| it.text);
        text.filter(|text| xxh3_128(text.as_bytes()) == *digest)
            .with_context(|| format!("{path:?} changed during the run; run again"))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Selection {
    pub documents: Hashed<Vec<Document>>,
    pub duplicates: usize,
    pub without_text: usize,
}

/// No file is in this function's key. It depends on the glob, and on each file that `clean` reads,
/// on whichever of rayon's threads that happens.
#[memoize(cache = "corpus-select", disk, skip(stage))]
pub fn select(
    pattern: &Path,
    out: &Path,
    threshold: u8,
    stage: &Stage,
) -> anyhow::Result<Selection> {
    let mut paths = memo::glob(pattern)?;
    paths.retain(|path| !path::absolute(path).is_ok_and(|path| path.starts_with(out)));
    let (files, others): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_file());
    // One of these may become a file, which the glob alone would not show.
    others.iter().for_each(memo::depends_on);

    let matched = files.len();
    stage.begin(matched, 0);
    let summarize = |path: PathBuf| {
        let cleaned = clean(&path).with_context(|| format!("cannot read {path:?}"))?;
        stage.advance(1);
        Ok(cleaned.map(|Cleaned { text, signature }| {
            (Document { path, digest: xxh3_128(text.as_bytes()) }, signature)
        }))
    };
    let texts: Vec<_> = files.into_par_iter().map(summarize).collect::<anyhow::Result<_>>()?;
    let (documents, signatures): (Vec<_>, Vec<_>) = texts.into_iter().flatten().unzip();
    ensure!(
        !documents.is_empty(),
        "no text file matches {pattern:?}; give a glob, as in 'books/**/*.txt'"
    );

    let dropped: HashSet<_> =
        pairs::find(&signatures, threshold).iter().map(|pair| pair.second).collect();
    let kept = documents.into_iter().enumerate().filter(|(at, _)| !dropped.contains(at));
    Ok(Selection {
        documents: Hashed::new(kept.map(|(_, document)| document).collect()),
        duplicates: dropped.len(),
        without_text: matched - signatures.len(),
    })
}

#[derive(Serialize, Deserialize)]
struct Cleaned {
    text: String,
    signature: Signature,
}

/// The text with composed accents and single spaces. None if the file is binary, blank or not UTF-8.
#[memoize(cache = "corpus-clean", disk, files(path), cache_none)]
fn clean(path: &Path) -> io::Result<Option<Cleaned>> {
    let Ok(text) = String::from_utf8(fs::read(path)?) else { return Ok(None) };
    let text: String = text.trim_start_matches('\u{FEFF}').nfc().collect();
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    Ok(match signature::of_reader(text.as_bytes())? {
        Content::Text(signature) => Some(Cleaned { text, signature }),
        Content::Binary | Content::NotUtf8 | Content::Empty => None,
    })
}

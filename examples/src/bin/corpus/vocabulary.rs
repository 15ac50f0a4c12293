//! Finds the commonest words.

use std::{cmp::Reverse, collections::HashMap, time::Duration};

use memo::{Hashed, memoize};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{documents::Document, stage::Stage};

/// In alphabetical order, so that a change in the counts alone changes no token. It is in the key
/// of every shard, and `Hashed` spares each a pass over it.
pub type Vocabulary = Hashed<Vec<String>>;

/// The documents that are read at one time, in parallel.
const STEP: usize = 32;

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    documents: usize,
    counts: HashMap<String, u64>,
}

/// One long body with one result, so it needs a checkpoint to resume.
#[memoize(cache = "corpus-vocabulary", disk, skip(period, stage), checkpoint = saved)]
pub fn count(
    documents: &Hashed<Vec<Document>>,
    size: usize,
    period: Duration,
    stage: &Stage,
) -> anyhow::Result<Vocabulary> {
    let mut tally: Tally = saved.load().unwrap_or_default();
    stage.begin(documents.len(), tally.documents);
    for step in documents[tally.documents..].chunks(STEP) {
        let texts: Vec<_> = step.par_iter().map(Document::text).collect::<anyhow::Result<_>>()?;
        for word in texts.iter().flat_map(|text| words(text)) {
            *tally.counts.entry(word).or_default() += 1;
        }
        tally.documents += step.len();
        saved.save_every(period, &tally);
        stage.advance(step.len());
    }
    let mut ranked = Vec::from_iter(tally.counts.into_iter().map(|(word, n)| (Reverse(n), word)));
    ranked.sort_unstable();
    let mut commonest = Vec::from_iter(ranked.into_iter().take(size).map(|(_, word)| word));
    commonest.sort_unstable();
    Ok(Hashed::new(commonest))
}

/// The runs of letters and digits, in lower case.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

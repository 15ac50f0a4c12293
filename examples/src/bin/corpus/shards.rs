//! Writes the documents as tokens: little-endian `u32`s, each a line of `vocabulary.txt` counted
//! from zero.

use std::{fs, path::Path};

use anyhow::Context;
use memo::memoize;
use rayon::prelude::*;

use crate::{
    documents::Document,
    stage::Stage,
    vocabulary::{Vocabulary, words},
};

const RESERVED: [&str; 2] = ["<end>", "<unknown>"];
const END: u32 = 0;
const UNKNOWN: u32 = 1;

/// Returns the number of tokens.
pub fn write_all(
    documents: &[Document],
    vocabulary: &Vocabulary,
    size: usize,
    out: &Path,
    stage: &Stage,
) -> anyhow::Result<usize> {
    let list = out.join("vocabulary.txt");
    let lines = RESERVED.into_iter().chain(vocabulary.iter().map(String::as_str));
    fs::write(&list, Vec::from_iter(lines).join("\n") + "\n")
        .with_context(|| format!("cannot write {list:?}"))?;

    let count = documents.len().div_ceil(size);
    remove_surplus(out, count).with_context(|| format!("cannot remove old shards in {out:?}"))?;
    stage.begin(count, 0);
    let shards = documents.par_chunks(size).enumerate();
    shards
        .map(|(number, documents)| write(documents, vocabulary, &out.join(name(number))))
        .inspect(|_| stage.advance(1))
        .sum()
}

/// `outputs(path)` makes a hit need the shard as it was written, so one that was deleted or
/// altered is written again.
#[memoize(cache = "corpus-shards", disk, outputs(path))]
fn write(documents: &[Document], vocabulary: &Vocabulary, path: &Path) -> anyhow::Result<usize> {
    let token = |word: String| {
        vocabulary.binary_search(&word).map_or(UNKNOWN, |at| (RESERVED.len() + at) as u32)
    };
    let mut bytes = Vec::new();
    for document in documents {
        let text = document.text()?;
        bytes.extend(words(&text).map(token).chain([END]).flat_map(u32::to_le_bytes));
    }
    fs::write(path, &bytes).with_context(|| format!("cannot write {path:?}"))?;
    Ok(bytes.len() / size_of::<u32>())
}

fn name(number: usize) -> String {
    format!("shard-{number:05}.bin")
}

/// Removes the shards that a larger corpus has left, and no other file.
fn remove_surplus(out: &Path, count: usize) -> anyhow::Result<()> {
    for entry in fs::read_dir(out)? {
        let found = entry?.file_name().into_string().unwrap_or_default();
        let number = found.trim_matches(|c: char| !c.is_ascii_digit()).parse();
        if number.is_ok_and(|number| number >= count && found == name(number)) {
            fs::remove_file(out.join(found))?;
        }
    }
    Ok(())
}

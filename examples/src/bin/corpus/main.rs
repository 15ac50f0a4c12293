//! Prepares a text corpus for training: cleans the files, drops near duplicates, counts a
//! vocabulary and writes token shards. Each stage is a memoized function, so a run that was killed
//! resumes, and a later run computes only what depends on a change.

mod documents;
mod shards;
mod stage;
mod vocabulary;

use std::{
    fs,
    io::{self, Write},
    num::NonZeroUsize,
    path::{self, Path, PathBuf},
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::Context;
use clap::Parser;

use stage::Stage;

/// Cleans text files, drops near duplicates, and writes a vocabulary and token shards.
#[derive(Parser)]
struct Arguments {
    /// The files, as a quoted glob such as 'books/**/*.txt' [default: this repository's sources]
    pattern: Option<PathBuf>,
    /// The folder for the results [default: target/corpus in this repository]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Drop a file that is this similar to an earlier one, from 50 to 100
    #[arg(long, value_name = "PERCENT", default_value_t = 80)]
    #[arg(value_parser = clap::value_parser!(u8).range(50..=100))]
    threshold: u8,
    /// The most words in the vocabulary
    #[arg(long, value_name = "COUNT", default_value_t = 8000)]
    words: usize,
    /// The documents in one shard
    #[arg(long, value_name = "COUNT", default_value = "100")]
    shard_size: NonZeroUsize,
    /// The time between checkpoints while words are counted
    #[arg(long, value_name = "SECONDS", default_value_t = 1)]
    save_every: u64,
}

fn main() -> ExitCode {
    memo_examples::exit_status(run(Arguments::parse()))
}

fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { pattern, out, threshold, words, shard_size, save_every } = arguments;
    let began = Instant::now();
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("no repository")?;
    let pattern = pattern.unwrap_or_else(|| repository.join("*/{src,tests}/**/*.rs"));
    let out = path::absolute(out.unwrap_or_else(|| repository.join("target/corpus")))?;
    let stages = ["clean", "select", "vocabulary", "shards"].map(Stage::new);
    let [cleaning, _, counting, writing] = &stages;

    let selection = documents::select(&pattern, &out, threshold, cleaning)?;
    cleaning.end();
    let documents = &selection.documents;
    let vocabulary =
        vocabulary::count(documents, words, Duration::from_secs(save_every), counting)?;
    counting.end();
    fs::create_dir_all(&out).with_context(|| format!("cannot create {out:?}"))?;
    let tokens = shards::write_all(documents, &vocabulary, shard_size.get(), &out, writing)?;
    writing.end();

    let _ = writeln!(
        io::stdout(),
        "documents: {} kept, {} near duplicates, {} without text\nwords: {}\ntokens: {tokens}",
        documents.len(),
        selection.duplicates,
        selection.without_text,
        vocabulary.len(),
    );
    // On stderr, so that stdout is the same whatever the cache held.
    for stage in &stages {
        let _ = writeln!(io::stderr(), "{stage}");
    }
    let _ = writeln!(io::stderr(), "{} is ready after {:.2?}", out.display(), began.elapsed());
    Ok(())
}

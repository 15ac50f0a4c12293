//! Embeds the lines of a text file and prints those nearest in meaning to a query. Each line's
//! vector is memoized on disk, and the model is loaded only if one is missing.

mod model;
mod source;

use std::{
    fs,
    io::{self, BufWriter, ErrorKind, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, ensure};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use memo::memoize;

use model::Model;
use source::Source;

/// Prints the lines of a text file that are nearest in meaning to a query.
#[derive(Parser)]
struct Arguments {
    /// A UTF-8 text file with one sentence on each line
    file: PathBuf,
    /// What to look for
    query: String,
    /// How many lines to print
    #[arg(long, value_name = "COUNT", default_value_t = 5)]
    top: usize,
    /// A BERT model's folder, with config.json, tokenizer.json and model.safetensors
    /// [default: sentence-transformers/all-MiniLM-L6-v2 from the Hugging Face hub]
    #[arg(long, value_name = "FOLDER")]
    model: Option<PathBuf>,
    /// Also write each sentence and its vector to this file, as JSON lines
    #[arg(long, value_name = "FILE")]
    vectors: Option<PathBuf>,
}

#[memoize(cache = "models")]
fn load_model(source: &Source) -> anyhow::Result<Arc<Model>> {
    Ok(Arc::new(Model::load(&source.files()?)?))
}

/// Each sentence is an entry of its own. The body gets only the missing ones, 32 at a time, and
/// does not run at all if there are none.
#[memoize(cache = "embeddings", disk, batch = sentences, batch_size = 32, skip(progress))]
fn embed(
    source: &Source,
    sentences: &[String],
    progress: &ProgressBar,
) -> anyhow::Result<Vec<Vec<f32>>> {
    let vectors = load_model(source)?.embed(sentences)?;
    progress.inc(sentences.len() as u64);
    Ok(vectors)
}

fn main() -> ExitCode {
    memo_examples::exit_status(run(Arguments::parse()))
}

fn run(arguments: Arguments) -> anyhow::Result<()> {
    let query = arguments.query.trim().to_owned();
    ensure!(!query.is_empty(), "the query is empty");
    let sentences = read_sentences(&arguments.file)?;
    let source = arguments.model.map_or_else(Source::default, |folder| Source::folder(&folder));

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} lines, {eta} left")?;
    let progress = ProgressBar::new(sentences.len() as u64).with_style(style);
    let mut vectors = Vec::new();
    // The body never sees the hits, so the bar catches up with them after each part.
    for part in sentences.chunks(1024) {
        vectors.extend(embed(&source, part, &progress)?);
        progress.set_position(vectors.len() as u64);
    }
    progress.finish_and_clear();
    let query = embed(&source, &[query], &ProgressBar::hidden())?.remove(0);

    if let Some(path) = &arguments.vectors {
        write_vectors(path, &sentences, &vectors)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    // The vectors have length 1, so their dot product is their cosine.
    let cosines = vectors.iter().map(|vector| vector.iter().zip(&query).map(|(a, b)| a * b).sum());
    let mut ranked: Vec<(f32, _)> = cosines.zip(&sentences).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let print = |(cosine, sentence): &(f32, _)| writeln!(io::stdout(), "{cosine:6.3}  {sentence}");
    match ranked.iter().take(arguments.top).try_for_each(print) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        written => written.context("cannot write the nearest lines")?,
    }
    for cache in ["embeddings", "models"] {
        let _ = writeln!(io::stderr(), "{cache}: {}", memo::stats(cache));
    }
    Ok(())
}

/// The lines that are not blank, trimmed, so that how a file was saved is not in the keys.
fn read_sentences(path: &Path) -> anyhow::Result<Vec<String>> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!text.contains('\0'), "{} is not UTF-8 text: it holds zero bytes", path.display());
    let lines = text.trim_start_matches('\u{FEFF}').split(['\n', '\r']).map(str::trim);
    let sentences: Vec<_> = lines.filter(|line| !line.is_empty()).map(str::to_owned).collect();
    ensure!(!sentences.is_empty(), "{} has no lines to search", path.display());
    Ok(sentences)
}

fn write_vectors(path: &Path, sentences: &[String], vectors: &[Vec<f32>]) -> io::Result<()> {
    let mut out = BufWriter::new(fs::File::create(path)?);
    for row in sentences.iter().zip(vectors) {
        serde_json::to_writer(&mut out, &row)?;
        writeln!(out)?;
    }
    out.flush()
}

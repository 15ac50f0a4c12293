//! Spell checkers on many threads share their models. Each model is loaded by one thread while the
//! others wait. Together the models stay under a bound in bytes, and one that nobody uses is
//! unloaded.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, bail};
use memo::memoize;

static LOADED: AtomicUsize = AtomicUsize::new(0);

/// Stands for anything large that is slow to load and cannot be cloned.
struct Model {
    name: String,
    words: BTreeSet<String>,
    weights: Vec<u8>,
}

impl Drop for Model {
    fn drop(&mut self) {
        println!("unloaded {}", self.name);
        LOADED.fetch_sub(1, Relaxed);
    }
}

/// A hit clones the `Arc`, not the model. An `Err` is not stored, so the next caller tries again.
/// A model that leaves the cache lives on until its last user has dropped it.
#[memoize(cache = "models", max_bytes = "10MB", weigh = |model| model.weights.len(), idle = "2s")]
fn load_model(name: &str) -> anyhow::Result<Arc<Model>> {
    let corpus = match name {
        "apache" => include_str!("../../LICENSE-APACHE"),
        "mit" => include_str!("../../LICENSE-MIT"),
        "rust" => include_str!("shared_model.rs"),
        _ => bail!("there is no model named {name:?}; there are \"apache\", \"mit\" and \"rust\""),
    };
    println!("loading {name}");
    LOADED.fetch_add(1, Relaxed);
    let words = corpus.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let words = words.map(str::to_lowercase).collect();
    Ok(Arc::new(Model { name: name.into(), words, weights: vec![1; 4_000_000] }))
}

/// Instances are made freely, and need not know of each other.
struct Checker {
    model: Arc<Model>,
}

impl Checker {
    fn new(model: &str) -> anyhow::Result<Self> {
        Ok(Self { model: load_model(model)? })
    }

    fn unknown_words<'a>(&self, text: &'a str) -> Vec<&'a str> {
        text.split_whitespace().filter(|word| !self.model.words.contains(*word)).collect()
    }
}

fn main() -> anyhow::Result<()> {
    let names = ["apache", "mit"].repeat(4);
    let threads: Vec<_> = names.iter().map(|&name| thread::spawn(|| Checker::new(name))).collect();
    for thread in threads {
        let checker = thread.join().ok().context("a thread panicked")??;
        let unknown = checker.unknown_words("a patent on the sofware");
        println!("{} at {:p} does not know {unknown:?}", checker.model.name, checker.model);
    }
    println!("cache: {}", memo::stats("models"));

    println!("a third model of 4 MB does not fit in 10 MB");
    Checker::new("rust")?;

    println!("from now on, only that one is used");
    while LOADED.load(Relaxed) > 1 {
        Checker::new("rust")?;
        thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

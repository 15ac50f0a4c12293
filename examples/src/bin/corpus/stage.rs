//! A stage's progress bar, and the line that says what the cache did for it.

use std::{
    fmt,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use indicatif::{ProgressBar, ProgressStyle};

pub struct Stage {
    /// Its cache is `corpus-NAME`.
    name: &'static str,
    bar: OnceLock<ProgressBar>,
    resumed_at: AtomicUsize,
}

impl Stage {
    pub fn new(name: &'static str) -> Self {
        Self { name, bar: OnceLock::new(), resumed_at: AtomicUsize::new(0) }
    }

    /// `done` of the `total` items come from a checkpoint.
    pub fn begin(&self, total: usize, done: usize) {
        self.resumed_at.store(done, Relaxed);
        let style = ProgressStyle::with_template("{prefix:11} {wide_bar} {pos}/{len}, {eta} left");
        let bar = ProgressBar::new(total as u64).with_style(style.expect("a valid template"));
        self.bar.get_or_init(|| bar.with_prefix(self.name).with_position(done as u64));
    }

    pub fn advance(&self, items: usize) {
        self.bar.get().inspect(|bar| bar.inc(items as u64));
    }

    pub fn end(&self) {
        self.bar.get().inspect(|bar| bar.finish_and_clear());
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:11} ", self.name)?;
        let memo::Stats { misses, reasons, .. } = memo::stats(&format!("corpus-{}", self.name));
        let total = self.bar.get().and_then(ProgressBar::length).unwrap_or_default();
        match (misses, self.resumed_at.load(Relaxed)) {
            (0, _) => return write!(f, "hit"),
            (_, done @ 1..) => return write!(f, "resumed from a checkpoint at {done} of {total}"),
            _ => write!(f, "computed {misses}: ")?,
        }
        let causes = [
            (reasons.new, "no result for this input and code"),
            (reasons.dependency, "a file that it used has changed"),
            (reasons.damaged + reasons.incompatible, "the stored result is unreadable"),
            (reasons.refreshed, "a refresh was asked for"),
            (reasons.bypassed, "the cache was bypassed"),
        ];
        let causes = causes.into_iter().filter(|(count, _)| *count > 0).map(|(_, cause)| cause);
        f.write_str(&Vec::from_iter(causes).join("; "))
    }
}

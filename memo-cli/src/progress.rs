//! Shows a progress bar for long work. Nothing is shown for short work, or if stderr is not a
//! terminal.

use std::{
    cell::Cell,
    io::IsTerminal,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use memo::__private::admin::Progress;

const DELAY: Duration = Duration::from_millis(300);

/// A count until the total is known, and a bar from then on. Dropping it erases it.
pub struct Bar {
    bar: ProgressBar,
    /// The template for the counts that are shown after the bar.
    counts: &'static str,
    /// When the bar will appear. None once it has, or if it never will.
    due: Cell<Option<Instant>>,
}

impl Bar {
    pub fn of_files(activity: &'static str) -> Self {
        Self::new(activity, "{human_pos}/{human_len} files")
    }

    pub fn of_bytes(activity: &'static str) -> Self {
        Self::new(activity, "{binary_bytes}/{binary_total_bytes}")
    }

    fn new(activity: &'static str, counts: &'static str) -> Self {
        let bar = ProgressBar::hidden()
            .with_message(activity)
            .with_style(style("{spinner} {msg}: {human_pos} files"))
            .with_finish(ProgressFinish::AndClear);
        let due = std::io::stderr().is_terminal().then(|| Instant::now() + DELAY);
        Self { bar, counts, due: due.into() }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

impl Progress for Bar {
    fn expect(&self, total: u64) {
        self.bar.set_length(total);
        self.bar.reset();
        self.bar.set_style(style(&format!("{{msg}} {{wide_bar}} {}, {{eta}} left", self.counts)));
    }

    fn advance(&self, steps: u64) {
        if self.due.get().is_some_and(|due| Instant::now() >= due) {
            self.due.set(None);
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(steps);
    }
}

//! The longest that one call waits for the hourly sweep or for an eviction, among loose files.

use std::{cell::RefCell, fs, path::Path};

use anyhow::{Context, ensure};

use super::{Measured, scale, small::LENGTH};
use crate::{
    bench::Bench,
    line::{Line, beside},
    programs,
    race::Figures,
    worker::{Subject, Worker},
};

const TENTH: &str = "memo at 20,000";

/// Stores new keys from `next_key` on, until the upkeep that the first one starts is over. Returns
/// the seconds of the slowest store, and the peak of memory.
fn slowest_store(
    bench: &Bench,
    root: &Path,
    is_full: bool,
    next_key: &mut usize,
) -> anyhow::Result<(f64, Option<f64>)> {
    let (state, used) = (root.join("v1/.state"), programs::du(root)?);
    let cap = if is_full { used - used / 100 } else { 2 * used };
    let mut command = bench.command(Subject::LooseMemo, LENGTH, root)?;
    let mut worker = Worker::start(command.env("MEMO_MAX_SIZE", cap.to_string()))?;
    fs::remove_file(state.join("swept"))?;
    let mut slowest = 0.0_f64;
    while !state.join("swept").exists() || state.join("evict").metadata()?.len() > 0 {
        slowest = slowest.max(worker.miss([*next_key])?);
        *next_key += 1;
    }
    ensure!(programs::du(root)? <= cap, "the root is still over its cap of {cap}");
    Ok((slowest, worker.peak_memory()))
}

pub fn pause(bench: &Bench) -> Measured {
    let sizes = [("memo", bench.size(200_000)), (TENTH, bench.size(20_000))];
    let mut roots = Vec::new();
    for (name, entries) in sizes {
        roots.push((name, scale::filled_by(bench, Subject::LooseMemo, entries)?, entries));
    }
    let (mut lines, peaks) = (Vec::new(), RefCell::new(Vec::new()));
    // Each eviction frees a seventh, so there are few rounds.
    for (work, is_full) in [("the hourly sweep", false), ("an eviction", true)] {
        let mut race = bench.race(3).cold();
        for (name, root, next_key) in &mut roots {
            let (name, peaks) = (*name, &peaks);
            race = race.with(name, move || {
                let (seconds, peak) = slowest_store(bench, root.path(), is_full, next_key)?;
                peaks.borrow_mut().extend(peak.map(|peak| (name.to_owned(), peak)));
                Ok(seconds)
            });
        }
        let figures = race.medians().with_context(|| format!("during {work}"))?;
        let work = format!("slowest store during {work}, 200,000 entries");
        lines.extend(beside(&work, &figures, &[(TENTH, Some(2.0))]));
    }
    let mut peaks = peaks.into_inner();
    peaks.sort_by(|a, b| b.1.total_cmp(&a.1));
    let memory = Line::new("peak memory during both", &Figures(peaks), "memo", TENTH);
    lines.push(memory.in_bytes().at_most(1.5));
    Ok(lines)
}

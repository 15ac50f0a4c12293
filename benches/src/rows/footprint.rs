//! The memory that one entry takes, as the growth of a new process.

use std::{
    env, fs,
    io::{self, Write},
    process::Command,
};

use anyhow::ensure;

use super::Measured;
use crate::{bench::Bench, line::Line, programs, race::Figures};

const BUDGET: &str = "its budget";

#[memo::memoize(cache = "footprint")]
fn plain(key: u64) -> u64 {
    key
}

#[memo::memoize(cache = "footprint", max_entries = bound, ttl = "1h", skip(bound))]
fn bounded(key: u64, bound: usize) -> u64 {
    key
}

/// Linux only.
fn resident_bytes() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let resident = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
    Some(resident.trim().strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0)
}

/// In the child: prints the bytes for one entry. A bounded table gets twice the keys that it holds.
pub fn fill(entries: usize, is_bounded: bool) -> anyhow::Result<()> {
    let before = resident_bytes();
    for key in 0..entries as u64 * if is_bounded { 2 } else { 1 } {
        let value = if is_bounded { bounded(key, entries) } else { plain(key) };
        ensure!(value == key, "a call gave a wrong value");
    }
    ensure!(memo::stats("footprint").entries == entries as u64, "the table is not full");
    if let Some((before, after)) = before.zip(resident_bytes()) {
        writeln!(io::stdout(), "{}", (after - before) / entries as f64)?;
    }
    Ok(())
}

pub fn entry(bench: &Bench) -> Measured {
    let line = |(work, flag, budget): (&str, Option<&str>, f64)| {
        let mut command = Command::new(env::current_exe()?);
        command.args(["footprint", &bench.size(1_000_000).to_string()]).args(flag);
        let bytes = programs::output(&mut command)?.trim().parse().ok();
        let figures = [("memo", bytes), (BUDGET, Some(budget))].into_iter();
        let figures = Figures(figures.filter_map(|(name, n)| Some((name.into(), n?))).collect());
        Ok(Line::new(work, &figures, "memo", BUDGET).in_bytes().at_most(1.0))
    };
    let works = [
        ("memory for a `u64` entry", None, 128.0),
        ("memory for a `u64` entry with a bound and a `ttl`", Some("--bounded"), 160.0),
    ];
    works.into_iter().map(line).collect()
}

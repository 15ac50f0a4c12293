//! What a cache of 200,000 entries costs.

use std::{path::Path, time::Instant};

use tempfile::TempDir;

use super::{Measured, small::LENGTH};
use crate::{
    bench::Bench,
    line::beside,
    programs,
    worker::{Subject, Worker},
};

const LARGE: usize = 200_000;
const TENTH: &str = "memo at 20,000";

fn open(bench: &Bench, root: &Path) -> anyhow::Result<Worker> {
    Worker::start(&mut bench.command(Subject::Memo, LENGTH, root)?)
}

/// A root with the keys below `entries`.
pub fn filled(bench: &Bench, entries: usize) -> anyhow::Result<TempDir> {
    filled_by(bench, Subject::Memo, entries)
}

pub fn filled_by(bench: &Bench, subject: Subject, entries: usize) -> anyhow::Result<TempDir> {
    let root = bench.folder()?;
    Worker::start(&mut bench.command(subject, LENGTH, root.path())?)?.miss(0..entries)?;
    programs::settle()?;
    Ok(root)
}

fn large_root(bench: &Bench) -> anyhow::Result<&Path> {
    if let Some(root) = bench.large_cache.get() {
        return Ok(root.path());
    }
    let root = filled(bench, bench.size(LARGE))?;
    Ok(bench.large_cache.get_or_init(|| root).path())
}

pub fn hit(bench: &Bench) -> Measured {
    let (entries, count) = (bench.size(LARGE), bench.size(2000));
    let (large, tenth) = (large_root(bench)?, filled(bench, entries / 10)?);
    // Filling takes so long that the system may drop what was written first from the page cache.
    let warmed = |root, entries| -> anyhow::Result<_> {
        let mut worker = open(bench, root)?;
        worker.hit(0..entries)?;
        Ok(worker.hits(count, entries))
    };
    let race = bench.race(21).with("memo", warmed(large, entries)?);
    let figures = race.with(TENTH, warmed(tenth.path(), entries / 10)?).medians()?;
    Ok(beside("disk hit at 200,000 entries", &figures, &[(TENTH, Some(1.7))]))
}

/// It adds to the shared root, so it comes after the other rows that use that.
pub fn miss(bench: &Bench) -> Measured {
    let (entries, count) = (bench.size(LARGE), bench.size(100));
    let tenth = filled(bench, entries / 10)?;
    let figures = bench
        .race(21)
        .with("memo", open(bench, large_root(bench)?)?.misses(count, entries))
        .with(TENTH, open(bench, tenth.path())?.misses(count, entries))
        .medians()?;
    Ok(beside("disk miss and store at 200,000 entries", &figures, &[(TENTH, Some(1.7))]))
}

pub fn start_up(bench: &Bench) -> Measured {
    const SINGLE: &str = "memo with one entry";
    let first_hit = |root: &Path| {
        let began = Instant::now();
        let mut worker = open(bench, root)?;
        worker.hit([0])?;
        Ok(began.elapsed().as_secs_f64())
    };
    let (large, single) = (large_root(bench)?, filled(bench, 1)?);
    let race = bench.race(31).with("memo", || first_hit(large));
    let figures = race.with(SINGLE, || first_hit(single.path())).medians()?;
    Ok(beside("process start to first hit, 200,000 entries", &figures, &[(SINGLE, None)]))
}

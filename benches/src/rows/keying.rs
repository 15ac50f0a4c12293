//! Hits whose cost is all in the key.

use std::{cell::Cell, hint::black_box, time::Instant};

use anyhow::ensure;
use memo::{Hashed, Mode, memoize};
use serde::Serialize;

use super::Measured;
use crate::{bench::Bench, line::Line, worker::Subject};

pub fn floats(bench: &Bench) -> Measured {
    let ours = [
        ("memory hit, key of a million `f32` in a slice", Subject::SliceKeyInMemory),
        ("disk hit, key of a million `f32` in a slice", Subject::SliceKey),
        ("disk hit, key of a million `f32` in an `Array`", Subject::ArrayKey),
    ];
    let mut race = bench.race(9);
    for (name, subject) in ours.into_iter().chain([("joblib", Subject::JoblibKey)]) {
        if let Some(mut worker) = bench.worker(subject, bench.size(1_000_000))? {
            worker.miss([0])?;
            race = race.with(name, worker.hits(2, 1));
        }
    }
    let figures = race.medians()?;
    Ok(ours.map(|(work, _)| Line::new(work, &figures, work, "joblib")).into())
}

#[derive(Clone, Serialize)]
struct Record {
    id: usize,
    name: String,
    score: f64,
    tags: Vec<String>,
    active: bool,
}

#[memoize(cache = "bench", disk, skip(runs))]
fn count(records: &[Record], round: u32, runs: &Cell<u32>) -> usize {
    runs.set(runs.get() + 1);
    black_box(round);
    records.len()
}

#[memoize(cache = "bench", disk, skip(runs))]
fn count_hashed(records: &Hashed<Vec<Record>>, runs: &Cell<u32>) -> usize {
    runs.set(runs.get() + 1);
    records.len()
}

pub fn records(bench: &Bench) -> Measured {
    const JSON: &str = "serde_json::to_vec";
    const PLAIN: &str = "disk hit, key of a million records";
    const FIRST: &str = "disk miss, key of a million records";
    const HASHED: &str = "disk hit, key of a million records in a `Hashed`";
    let mut random = fastrand::Rng::with_seed(0);
    let record = |id| Record {
        id,
        name: format!("record number {id}"),
        score: f64::from(random.u32(..1_000_000)) / 1000.0,
        tags: vec!["alpha".into(), format!("t{}", id % 97)],
        active: random.bool(),
    };
    let records: Hashed<Vec<_>> = (0..bench.size(1_000_000)).map(record).collect();
    let (root, runs) = (bench.folder()?, Cell::new(0));
    let timed = |call: &dyn Fn() -> usize| {
        let began = Instant::now();
        let counted = memo::with_mode(Mode::On, || memo::with_dir(root.path(), call));
        let seconds = began.elapsed().as_secs_f64();
        ensure!(counted == records.len(), "a call gave a wrong value");
        Ok(seconds)
    };
    let json = || {
        let began = Instant::now();
        black_box(serde_json::to_vec(&records)?);
        Ok(began.elapsed().as_secs_f64())
    };
    let misses = Cell::new(0);
    let miss = || count(&records, misses.get() + 1, &misses);
    let figures = bench
        .race(9)
        .with(JSON, json)
        .with(PLAIN, || timed(&|| count(&records, 0, &runs)))
        .with(FIRST, || timed(&miss))
        .with(HASHED, || timed(&|| count_hashed(&records, &runs)))
        .medians()?;
    ensure!(runs.get() == 2, "a call after the warm-up round was no hit");
    let line = |work| Line::new(work, &figures, work, JSON);
    Ok(vec![line(PLAIN).at_most(2.0), line(FIRST), line(HASHED)])
}

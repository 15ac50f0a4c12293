//! A bounded table in memory: what it costs under misses, and what it keeps.

use std::{cell::Cell, hint::black_box, sync::Barrier, thread, time::Instant};

use anyhow::ensure;
use memo::MemoryCache;

use super::Measured;
use crate::{
    bench::Bench,
    line::{Line, Unit, beside},
    race::Figures,
};

const HOT_KEYS: u64 = 1000;
const BOUND: usize = 2000;
const PLACES: usize = 1000;

#[memo::memoize(max_entries = BOUND)]
fn memo_bounded(key: u64) -> u64 {
    key
}

fn quick_cache(
    cache: &quick_cache::sync::Cache<u64, u64>,
    key: u64,
    body: impl FnOnce() -> u64,
) -> u64 {
    let Ok(value) = cache.get_or_insert_with(&key, || Ok::<_, std::convert::Infallible>(body()));
    value
}

/// Gives samples of the seconds for one call on each of two threads. Every tenth key is new.
fn churn(calls: u64, function: impl Fn(u64) -> u64 + Sync) -> impl FnMut() -> anyhow::Result<f64> {
    let mut unused = HOT_KEYS;
    move || {
        let start = Barrier::new(2);
        let sample = |first: u64| {
            start.wait();
            let began = Instant::now();
            for call in 0..calls {
                let key = if call % 10 == 9 { first + call } else { (first + 7 * call) % HOT_KEYS };
                ensure!(function(black_box(key)) == key, "a call gave a wrong value");
            }
            Ok(began.elapsed().as_secs_f64() / calls as f64)
        };
        unused += 2 * calls;
        thread::scope(|scope| {
            let other = scope.spawn(|| sample(unused - calls));
            Ok(sample(unused - 2 * calls)?.midpoint(other.join().expect("no panic")?))
        })
    }
}

pub fn two_threads(bench: &Bench) -> Measured {
    let calls = bench.size(500_000) as u64;
    let (moka, quick) =
        (moka::sync::Cache::new(BOUND as u64), quick_cache::sync::Cache::new(BOUND));
    let figures = bench
        .race(15)
        .with("memo", churn(calls, memo_bounded))
        .with("moka", churn(calls, |key| moka.get_with(key, || key)))
        .with("quick_cache", churn(calls, |key| quick_cache(&quick, key, || key)))
        .medians()?;
    let work = "two threads, bounded, one call in ten a miss";
    Ok(beside(work, &figures, &[("moka", Some(1.0)), ("quick_cache", Some(2.0))]))
}

/// Keys by Zipf's law. With scans, a fifth of the calls come in runs of keys that never come again.
fn trace(calls: usize, has_scans: bool) -> Vec<u64> {
    const KEYS: u32 = 100_000;
    let (mut total, mut random) = (0.0, fastrand::Rng::with_seed(0));
    let up_to = Vec::from_iter((1..=KEYS).map(|rank| {
        total += f64::from(rank).powf(-0.9);
        total
    }));
    let key = |call: usize| {
        let draw = random.f64() * total;
        let is_scan = has_scans && call % 10_000 >= 8000;
        if is_scan { KEYS as usize + call } else { up_to.partition_point(|sum| *sum < draw) }
    };
    (0..calls).map(key).map(|key| key as u64).collect()
}

fn percent_missed(
    trace: &[u64],
    call: impl Fn(u64, &dyn Fn() -> u64) -> u64,
) -> anyhow::Result<f64> {
    let misses = Cell::new(0_u32);
    for &key in trace {
        let body = || {
            misses.set(misses.get() + 1);
            key
        };
        ensure!(call(key, &body) == key, "a call gave a wrong value");
    }
    Ok(100.0 * f64::from(misses.get()) / trace.len() as f64)
}

pub fn zipf(bench: &Bench) -> Measured {
    let mut lines = Vec::new();
    for (name, work, has_scans) in [
        ("zipf", "misses with 1,000 places for 100,000 Zipf keys", false),
        ("scans", "misses on Zipf keys with scans", true),
    ] {
        let trace = trace(bench.size(1_000_000), has_scans);
        let memo = MemoryCache::new(name, &()).max_entries(PLACES);
        let moka = moka::sync::Cache::new(PLACES as u64);
        let quick = quick_cache::sync::Cache::new(PLACES);
        let mut figures = vec![
            ("moka".into(), percent_missed(&trace, |key, body| moka.get_with(key, body))?),
            (
                "quick_cache".into(),
                percent_missed(&trace, |key, body| quick_cache(&quick, key, body))?,
            ),
        ];
        figures.sort_by(|a, b| a.1.total_cmp(&b.1));
        // One point more than the better peer, as a ratio.
        let target = (1000.0 + 1000.0 / figures[0].1).floor() / 1000.0;
        figures.push((
            "memo".into(),
            percent_missed(&trace, |key, body| memo.get_or_insert_with(&key, body))?,
        ));
        let figures = Figures(figures);
        let baselines = [(&*figures.0[0].0, Some(target)), (&*figures.0[1].0, None)];
        let in_percent = |line| Line { unit: Unit::Percent, ..line };
        lines.extend(beside(work, &figures, &baselines).into_iter().map(in_percent));
    }
    Ok(lines)
}

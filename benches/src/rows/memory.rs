//! Hits in memory, on a thousand keys in turn.

use std::{
    cell::Cell,
    hint::black_box,
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use anyhow::ensure;
use cached::macros::{cached, concurrent_cached};
use memo::Mode;
use serde::Serialize;

use super::Measured;
use crate::{
    bench::Bench,
    line::{Line, beside},
};

const KEYS: u64 = 1000;
const PASSES: usize = 500;
const ROUNDS: usize = 21;

thread_local!(static BODIES: Cell<u64> = const { Cell::new(0) });

fn body(value: u64) -> u64 {
    BODIES.set(BODIES.get() + 1);
    value
}

/// The seconds for one hit, on average. The function must give each key's position.
fn hits<K>(passes: usize, keys: &[K], function: impl Fn(&K) -> u64) -> anyhow::Result<f64> {
    let pass = || keys.iter().map(|key| function(black_box(key))).sum::<u64>();
    pass();
    let bodies = BODIES.get();
    let began = Instant::now();
    let total: u64 = (0..passes).map(|_| pass()).sum();
    let seconds = began.elapsed().as_secs_f64();
    ensure!(BODIES.get() == bodies, "a call was no hit");
    ensure!(total == passes as u64 * (0..KEYS).sum::<u64>(), "a hit gave a wrong value");
    Ok(seconds / (passes * keys.len()) as f64)
}

#[memo::memoize]
fn memo_integer(key: u64) -> u64 {
    body(key)
}

#[cached]
fn cached_integer(key: u64) -> u64 {
    body(key)
}

#[concurrent_cached]
fn concurrent_integer(key: u64) -> u64 {
    body(key)
}

#[comemo::memoize]
fn comemo_integer(key: u64) -> u64 {
    body(key)
}

#[memoize::memoize]
fn memoize_integer(key: u64) -> u64 {
    body(key)
}

pub fn integer(bench: &Bench) -> Measured {
    let (passes, keys) = (bench.size(PASSES), Vec::from_iter(0..KEYS));
    let figures = bench
        .race(ROUNDS)
        .with("memo", || hits(passes, &keys, |&key| memo_integer(key)))
        .with("cached", || hits(passes, &keys, |&key| cached_integer(key)))
        .with("comemo", || hits(passes, &keys, |&key| comemo_integer(key)))
        .with("memoize", || hits(passes, &keys, |&key| memoize_integer(key)))
        .medians()?;
    let baselines = [("cached", Some(1.2)), ("comemo", None), ("memoize", None)];
    Ok(beside("memory hit, `u64` key", &figures, &baselines))
}

#[memo::memoize(ttl = "1h")]
fn memo_ttl(key: u64) -> u64 {
    body(key)
}

#[memo::memoize(ttl = black_box(Duration::from_secs(3600)))]
fn memo_ttl_expression(key: u64) -> u64 {
    body(key)
}

#[cached(ttl_secs = 3600)]
fn cached_ttl(key: u64) -> u64 {
    body(key)
}

pub fn ttl(bench: &Bench) -> Measured {
    const CACHED: &str = "cached with a TTL";
    let (passes, keys) = (bench.size(PASSES), Vec::from_iter(0..KEYS));
    let works = ["memory hit with a `ttl`", "memory hit with a `ttl` expression"];
    let figures = bench
        .race(ROUNDS)
        .with(works[0], || hits(passes, &keys, |&key| memo_ttl(key)))
        .with(works[1], || hits(passes, &keys, |&key| memo_ttl_expression(key)))
        .with(CACHED, || hits(passes, &keys, |&key| cached_ttl(key)))
        .medians()?;
    Ok(works.map(|work| Line::new(work, &figures, work, CACHED).at_most(1.0)).into())
}

#[memo::memoize(key = key)]
fn memo_key(key: u64) -> u64 {
    body(key)
}

#[memo::memoize(namespace = black_box("base"))]
fn memo_namespace(key: u64) -> u64 {
    body(key)
}

#[memo::memoize(memory, disk, version = 1)]
fn memo_front(key: u64) -> u64 {
    body(key)
}

pub fn options(bench: &Bench) -> Measured {
    const PLAIN: &str = "memo's plain hit";
    let (passes, keys, root) = (bench.size(PASSES), Vec::from_iter(0..KEYS), bench.folder()?);
    let works =
        ["memory hit with `key`", "memory hit with `namespace`", "memory hit in front of the disk"];
    let race = bench
        .race(ROUNDS)
        .with(works[0], || hits(passes, &keys, |&key| memo_key(key)))
        .with(works[1], || hits(passes, &keys, |&key| memo_namespace(key)))
        .with(works[2], || hits(passes, &keys, |&key| memo_front(key)))
        .with(PLAIN, || hits(passes, &keys, |&key| memo_integer(key)));
    let figures = memo::with_mode(Mode::On, || memo::with_dir(&root, || race.medians()))?;
    Ok(works.map(|work| Line::new(work, &figures, work, PLAIN).at_most(1.3)).into())
}

fn number_in(text: &str) -> u64 {
    body(text.trim_start_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or_default())
}

#[memo::memoize]
fn memo_text(key: &str) -> u64 {
    number_in(key)
}

#[cached(key = "String", convert = "{ key.to_owned() }")]
fn cached_text(key: &str) -> u64 {
    number_in(key)
}

#[comemo::memoize]
fn comemo_text(key: &str) -> u64 {
    number_in(key)
}

#[memoize::memoize]
fn memoize_text(key: String) -> u64 {
    number_in(&key)
}

pub fn text(bench: &Bench) -> Measured {
    let passes = bench.size(PASSES);
    let keys: Vec<_> =
        (0..KEYS).map(|number| format!("recordings/train/speaker-{number:05}")).collect();
    let figures = bench
        .race(ROUNDS)
        .with("memo", || hits(passes, &keys, |key| memo_text(key)))
        .with("comemo", || hits(passes, &keys, |key| comemo_text(key)))
        .with("cached", || hits(passes, &keys, |key| cached_text(key)))
        .with("memoize", || hits(passes, &keys, |key| memoize_text(key.clone())))
        .medians()?;
    let baselines = [("comemo", Some(0.7)), ("cached", None), ("memoize", None)];
    Ok(beside("memory hit, 30-byte `&str`", &figures, &baselines))
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Config {
    model: String,
    sample_rate: u32,
    window: u64,
    normalize: bool,
}

#[memo::memoize]
fn memo_config(key: &Config) -> u64 {
    body(key.window)
}

#[cached(key = "Config", convert = "{ key.clone() }")]
fn cached_config(key: &Config) -> u64 {
    body(key.window)
}

#[comemo::memoize]
fn comemo_config(key: &Config) -> u64 {
    body(key.window)
}

#[memoize::memoize]
fn memoize_config(key: Config) -> u64 {
    body(key.window)
}

pub fn config(bench: &Bench) -> Measured {
    let passes = bench.size(PASSES);
    let key = |window| Config {
        model: "wav2vec2-base".into(),
        sample_rate: 16_000,
        window,
        normalize: true,
    };
    let keys: Vec<_> = (0..KEYS).map(key).collect();
    let figures = bench
        .race(ROUNDS)
        .with("memo", || hits(passes, &keys, memo_config))
        .with("comemo", || hits(passes, &keys, comemo_config))
        .with("cached", || hits(passes, &keys, cached_config))
        .with("memoize", || hits(passes, &keys, |key| memoize_config(key.clone())))
        .medians()?;
    let baselines = [("comemo", Some(0.8)), ("cached", None), ("memoize", None)];
    Ok(beside("memory hit, small config struct", &figures, &baselines))
}

/// The seconds for one hit on one thread, while another hits the same keys.
fn contended(passes: usize, function: impl Fn(u64) -> u64 + Sync) -> anyhow::Result<f64> {
    let (keys, start) = (Vec::from_iter(0..KEYS), Barrier::new(2));
    let sample = || {
        start.wait();
        hits(passes, &keys, |&key| function(key))
    };
    thread::scope(|scope| {
        let other = scope.spawn(sample);
        Ok(sample()?.midpoint(other.join().expect("no panic")?))
    })
}

/// `memoize` is left out, because each of its threads has a cache of its own.
pub fn two_threads(bench: &Bench) -> Measured {
    let passes = bench.size(PASSES);
    let figures = bench
        .race(ROUNDS)
        .with("memo", || contended(passes, memo_integer))
        .with("cached", || contended(passes, cached_integer))
        .with("concurrent_cached", || contended(passes, concurrent_integer))
        .with("comemo", || contended(passes, comemo_integer))
        .medians()?;
    let mut both = ["cached", "concurrent_cached"];
    if figures.of(both[1]) < figures.of(both[0]) {
        both.reverse();
    }
    let [faster, slower] = both;
    let baselines = [(faster, Some(0.8)), (slower, None), ("comemo", None)];
    Ok(beside("memory hit, two threads", &figures, &baselines))
}

//! Single values of hundreds of megabytes.

use super::Measured;
use crate::{
    bench::Bench,
    line::{Line, Unit, beside},
    programs,
    race::Figures,
    worker::{Subject, Worker},
};

fn floats_in(bench: &Bench, megabytes: usize) -> usize {
    bench.size(megabytes * 1_000_000 / size_of::<f32>())
}

/// Races the contenders that can run here on `count` hits of one value of 256 MB.
fn hits(
    bench: &Bench,
    rounds: usize,
    count: usize,
    contenders: &[(&str, Subject)],
) -> anyhow::Result<Figures> {
    let mut race = bench.race(rounds);
    for &(name, subject) in contenders {
        if let Some(mut worker) = bench.worker(subject, floats_in(bench, 256))? {
            worker.miss([0])?;
            race = race.with(name, worker.hits(count, 1));
        }
    }
    programs::settle()?;
    race.medians()
}

pub fn array_hit(bench: &Bench) -> Measured {
    let contenders = [("memo", Subject::MemoArray), ("joblib, mapped", Subject::JoblibMapped)];
    let figures = hits(bench, 15, 50, &contenders)?;
    Ok(beside("256 MB `Array`, hit", &figures, &[("joblib, mapped", Some(0.5))]))
}

pub fn array_store(bench: &Bench) -> Measured {
    const BARE: &str = "bare write and sync";
    let mut race = bench.race(7);
    for (name, subject) in [("memo", Subject::MemoArray), (BARE, Subject::SyncedFile)] {
        // A new folder each time bounds the space that this takes.
        race = race.with(name, move || {
            let folder = bench.folder()?;
            programs::settle()?;
            Worker::start(&mut bench.command(subject, floats_in(bench, 256), folder.path())?)?
                .miss([0])
        });
    }
    Ok(beside("256 MB `Array`, store", &race.medians()?, &[(BARE, Some(1.2))]))
}

pub fn array_memory(bench: &Bench) -> Measured {
    let [miss, hit] = peaks(bench, Subject::MemoArray, 400, "400 MB `Array`")?;
    Ok(vec![miss.at_most(1.15), hit.at_most(0.1)])
}

pub fn nested_memory(bench: &Bench) -> Measured {
    let [miss, hit] = peaks(bench, Subject::MemoArrays, 300, "300 MB of `Array`s in a struct")?;
    Ok(vec![miss.at_most(1.2), hit.at_most(0.1)])
}

pub fn strings_memory(bench: &Bench) -> Measured {
    let [miss, hit] = peaks(bench, Subject::MemoStrings, 200, "200 MB `Vec<String>`")?;
    Ok(vec![miss.at_most(1.3), hit])
}

pub fn vec_hit(bench: &Bench) -> Measured {
    let contenders =
        [("memo", Subject::Memo), ("cached", Subject::Cached), ("joblib", Subject::Joblib)];
    let figures = hits(bench, 5, 1, &contenders)?;
    let mut lines =
        beside("256 MB `Vec<f32>`, hit", &figures, &[("cached", Some(0.5)), ("joblib", None)]);
    let [miss, hit] = peaks(bench, Subject::Memo, 256, "256 MB `Vec<f32>`")?;
    lines.extend([hit.at_most(2.2), miss]);
    Ok(lines)
}

/// The peak memory of a process that misses, and of another that then hits.
fn peaks(
    bench: &Bench,
    subject: Subject,
    megabytes: usize,
    value: &str,
) -> anyhow::Result<[Line; 2]> {
    let (folder, length) = (bench.folder()?, floats_in(bench, megabytes));
    let peak = |call: &str, ask: fn(&mut Worker) -> anyhow::Result<f64>| {
        let mut worker = Worker::start(&mut bench.command(subject, length, folder.path())?)?;
        ask(&mut worker)?;
        anyhow::Ok(Line {
            work: format!("{value}, peak memory of a {call}"),
            unit: Unit::Bytes,
            memo: worker.peak_memory(),
            baseline: "the value".into(),
            baseline_figure: Some((length * size_of::<f32>()) as f64),
            target: None,
        })
    };
    Ok([peak("miss", |worker| worker.miss([0]))?, peak("hit", |worker| worker.hit([0]))?])
}

//! Inserts into caches of loose files that are at their cap.

use anyhow::ensure;

use super::{Measured, scale, small::LENGTH};
use crate::{
    bench::Bench,
    line::beside,
    programs,
    worker::{Subject, Worker},
};

const MIDDLE: &str = "memo, full at 5,000";
const SMALLEST: &str = "memo, full at 1,000";

/// In all, each cache takes 60,000 inserts, in which the largest evicts about four times.
pub fn insert(bench: &Bench) -> Measured {
    let (mut roots, mut race) = (Vec::new(), bench.race(20));
    for (name, entries) in [("memo", 100_000), (MIDDLE, 5000), (SMALLEST, 1000)] {
        let entries = bench.size(entries);
        let root = scale::filled_by(bench, Subject::LooseMemo, entries)?;
        let cap = programs::du(root.path())?;
        let mut command = bench.command(Subject::LooseMemo, LENGTH, root.path())?;
        // memo would warn that this run evicts its own entries, which is the point here.
        command.env("MEMO_MAX_SIZE", cap.to_string()).env("MEMO_LOG", "off");
        race = race.with(name, Worker::start(&mut command)?.misses(bench.size(3000), entries));
        roots.push((name, root, cap));
    }
    let figures = race.means()?;
    for (name, root, cap) in roots {
        let used = programs::du(root.path())?;
        ensure!(
            (cap / 2..=cap + cap / 10).contains(&used),
            "{name} ended at {used} bytes, with a cap of {cap}"
        );
    }
    let work = "insert into a cache that is full at 100,000 entries";
    Ok(beside(work, &figures, &[(MIDDLE, Some(2.0)), (SMALLEST, Some(2.0))]))
}

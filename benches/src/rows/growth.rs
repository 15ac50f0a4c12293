//! What a process costs that meets many values of `namespace`.

use std::cell::RefCell;

use super::{Measured, small::LENGTH};
use crate::{
    bench::Bench,
    line::{Line, beside},
    race::Figures,
    worker::{Subject, Worker},
};

const SILENT: &str = "memo with logging off";
const TENTH: &str = "memo at 200";

pub fn namespaces(bench: &Bench) -> Measured {
    let peaks = RefCell::new(Vec::new());
    let mut race = bench.race(5);
    for (name, count, log) in [("memo", 2000, "warn"), (SILENT, 2000, "off"), (TENTH, 200, "warn")]
    {
        let peaks = &peaks;
        race = race.with(name, move || {
            let root = bench.folder()?;
            let mut command = bench.command(Subject::Namespaced, LENGTH, root.path())?;
            let mut worker = Worker::start(command.env("MEMO_LOG", log))?;
            let seconds = worker.miss(0..bench.size(count))?;
            peaks.borrow_mut().extend(worker.peak_memory().map(|peak| (name.to_owned(), peak)));
            Ok(seconds)
        });
    }
    let (figures, work) = (race.medians()?, "miss and store in each of 2,000 namespaces");
    let mut lines = beside(work, &figures, &[(SILENT, Some(1.5)), (TENTH, Some(1.5))]);
    let mut peaks = peaks.into_inner();
    peaks.sort_by(|a, b| b.1.total_cmp(&a.1));
    let memory = Line::new("peak memory with 2,000 namespaces", &Figures(peaks), "memo", SILENT);
    lines.push(memory.in_bytes().at_most(1.5));
    Ok(lines)
}

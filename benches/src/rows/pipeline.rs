//! What it costs to record dependencies and to check them.

use std::{
    cell::Cell,
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use clap::ValueEnum;
use memo::memoize;
use tempfile::TempDir;

use super::Measured;
use crate::{
    bench::Bench,
    line::{Line, beside},
    programs,
};

const FILES: usize = 20_000;
const TENTH: &str = "memo at 2,000";

/// Each adds up the lengths of the files, which are one byte long.
#[derive(Clone, Copy, ValueEnum)]
pub enum Job {
    Stat,
    Flat,
    Recursive,
}

fn file(number: usize) -> PathBuf {
    format!("files/{number}").into()
}

#[memoize(cache = "bench", disk, skip(bodies))]
fn flat(count: usize, bodies: &Cell<usize>) -> io::Result<u64> {
    bodies.set(bodies.get() + 1);
    let length = |path: PathBuf| {
        memo::depends_on(&path);
        Ok(path.metadata()?.len())
    };
    (0..count).map(file).map(length).sum()
}

#[memoize(cache = "bench", disk, files(file(level)), skip(bodies))]
fn recursive(level: usize, bodies: &Cell<usize>) -> io::Result<u64> {
    bodies.set(bodies.get() + 1);
    let below = if level == 0 { 0 } else { recursive(level - 1, bodies)? };
    Ok(below + file(level).metadata()?.len())
}

/// Does the job in the working folder, and prints the seconds for each file.
pub fn script(job: Job, count: usize, expected_bodies: usize) -> anyhow::Result<()> {
    let measure = move || {
        let (bodies, paths) = (Cell::new(0), Vec::from_iter((0..count).map(file)));
        let began = Instant::now();
        let total = match job {
            Job::Stat => paths.iter().map(|path| path.metadata().map(|file| file.len())).sum(),
            Job::Flat => flat(count, &bodies),
            Job::Recursive => recursive(count - 1, &bodies),
        }?;
        let (seconds, bodies) = (began.elapsed().as_secs_f64(), bodies.get());
        ensure!(total == count as u64, "the result is wrong");
        ensure!(bodies == expected_bodies, "{bodies} bodies ran, not {expected_bodies}");
        Ok(seconds / count as f64)
    };
    let thread = thread::Builder::new().stack_size(1 << 30).spawn(measure)?;
    Ok(writeln!(io::stdout(), "{}", thread.join().expect("no panic")?)?)
}

/// A working folder for the jobs.
struct Inputs(TempDir);

impl Inputs {
    fn new(bench: &Bench) -> anyhow::Result<Self> {
        let folder = bench.folder()?;
        fs::create_dir(folder.path().join("files"))?;
        (0..bench.size(FILES)).try_for_each(|n| fs::write(folder.path().join(file(n)), "a"))?;
        programs::settle()?;
        // A file's times vouch for its content only once they are a tick old, on any file system.
        thread::sleep(Duration::from_millis(2200));
        Ok(Self(folder))
    }

    /// The seconds for each file, in a new process that must run the body `bodies` times.
    fn run(&self, root: &Path, job: Job, count: usize, bodies: usize) -> anyhow::Result<f64> {
        let name = job.to_possible_value().context("a job without a name")?;
        let mut command = programs::with_root(env::current_exe()?, root);
        command.args(["pipeline-script", name.get_name(), &count.to_string(), &bodies.to_string()]);
        Ok(programs::output(command.current_dir(&self.0))?.trim().parse()?)
    }
}

pub fn check(bench: &Bench) -> Measured {
    let (inputs, root, count) = (Inputs::new(bench)?, bench.folder()?, bench.size(FILES));
    let run = |job, bodies| inputs.run(root.path(), job, count, bodies);
    run(Job::Flat, 1)?;
    let race = bench.race(15).with("memo", || run(Job::Flat, 0));
    let figures = race.with("a bare `stat`", || run(Job::Stat, 0)).medians()?;
    Ok(beside("checking one of 20,000 dependencies", &figures, &[("a bare `stat`", Some(1.5))]))
}

pub fn recursion(bench: &Bench) -> Measured {
    let inputs = &Inputs::new(bench)?;
    let depths = [("memo", bench.size(FILES)), (TENTH, bench.size(FILES / 10))];
    let roots = [bench.folder()?, bench.folder()?];
    let (mut misses, mut hits) = (bench.race(3).cold(), bench.race(9));
    for ((name, depth), root) in depths.into_iter().zip(&roots) {
        let run =
            move |root: &TempDir, bodies| inputs.run(root.path(), Job::Recursive, depth, bodies);
        run(root, depth)?;
        misses = misses.with(name, move || run(&bench.folder()?, depth));
        hits = hits.with(name, move || run(root, 0));
    }
    let line = |work, figures| Line::new(work, &figures, "memo", TENTH).at_most(1.5);
    Ok(vec![
        line("miss, per level of 20,000 with a file at each", misses.medians()?),
        line("hit, per level of 20,000 with a file at each", hits.medians()?),
    ])
}

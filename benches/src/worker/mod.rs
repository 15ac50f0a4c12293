//! One memoized function in a process of its own, so that it has its own root, cap and peak of
//! memory, and so that Rust and Python are measured alike.
//!
//! A request is a line: `hit` or `miss`, then keys. The worker calls the function with each,
//! checks that the body ran exactly when it should and that the value is right, and replies with
//! the seconds that the calls took. `peers.py` does the same.

mod serve;
mod subject;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    ops::Range,
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::Context;
use tempfile::TempDir;

pub use serve::serve;
pub use subject::Subject;

pub struct Worker {
    child: Child,
    replies: BufReader<ChildStdout>,
    folder: Option<TempDir>,
}

impl Worker {
    pub fn start(command: &mut Command) -> anyhow::Result<Self> {
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child =
            started.with_context(|| format!("cannot run {:?}", command.get_program()))?;
        let replies = BufReader::new(child.stdout.take().expect("piped"));
        Ok(Self { child, replies, folder: None })
    }

    /// Removes `folder` once the process has ended.
    pub fn owning(mut self, folder: TempDir) -> Self {
        self.folder = Some(folder);
        self
    }

    /// Ends the process, and keeps its folder.
    pub fn into_folder(mut self) -> Option<TempDir> {
        self.folder.take()
    }

    /// The seconds for one hit, on average.
    pub fn hit(&mut self, keys: impl IntoIterator<Item = usize>) -> anyhow::Result<f64> {
        self.ask("hit", keys)
    }

    /// The seconds for one miss and its store, on average.
    pub fn miss(&mut self, keys: impl IntoIterator<Item = usize>) -> anyhow::Result<f64> {
        self.ask("miss", keys)
    }

    /// The seconds of the slowest of these misses. Only a Rust worker knows this request.
    pub fn slowest_miss(&mut self, keys: Range<usize>) -> anyhow::Result<f64> {
        Ok(keys.len() as f64 * self.ask("slowest-miss", keys)?)
    }

    /// Gives samples of `count` hits, at random among the keys below `stored`; the same for all.
    pub fn hits(mut self, count: usize, stored: usize) -> impl FnMut() -> anyhow::Result<f64> {
        let mut random = fastrand::Rng::with_seed(0);
        move || self.hit((0..count).map(|_| random.usize(..stored)))
    }

    /// Gives samples of `count` misses, on keys from `next` upwards.
    pub fn misses(mut self, count: usize, mut next: usize) -> impl FnMut() -> anyhow::Result<f64> {
        move || {
            next += count;
            self.miss(next - count..next)
        }
    }

    /// The most bytes that the process has had resident, mapped files included. Linux only.
    pub fn peak_memory(&self) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(peak.trim().strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0)
    }

    fn ask(&mut self, verb: &str, keys: impl IntoIterator<Item = usize>) -> anyhow::Result<f64> {
        let keys: Vec<_> = keys.into_iter().map(|key| key.to_string()).collect();
        let request = format!("{verb} {}\n", keys.join(" "));
        let mut reply = String::new();
        let requests = self.child.stdin.as_mut().expect("piped");
        let asked = requests
            .write_all(request.as_bytes())
            .and_then(|()| self.replies.read_line(&mut reply));
        let seconds = asked.ok().and_then(|_| reply.trim().parse::<f64>().ok());
        Ok(seconds.context("the worker gave up, for the reason above")? / keys.len() as f64)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // This closes its stdin first, at which it ends.
        let _ = self.child.wait();
    }
}

//! `BuildCache`, with real `make` and `gcc` and with builds that a closure acts out.
#![cfg(unix)]
#![allow(clippy::redundant_closure, reason = "a `Program` takes its test's name from a closure")]

mod artifacts;
mod depfiles;
mod format;
mod host;
mod keys;
mod make;
mod project;
mod reasons;
mod restoring;
mod sequence;
mod symlinks;
mod trees;

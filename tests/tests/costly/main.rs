//! Results that cost money are neither paid for twice unasked, nor frozen stale.
//!
//! Modules stand for the states of one program: a function of one name in each is that function
//! after an edit. Where only its types or names may differ, it has a pinned id.

#![expect(clippy::redundant_closure, reason = "a `Program` finds its test by its closure")]

mod adoption;
mod modes;
mod shapes;

use memo_tests::{Program, Root};

/// Runs the program, checks how often a body said "ran", and returns what it said with "got".
#[track_caller]
fn pays(program: &Program, root: &Root, runs: usize) -> String {
    let finished = program.run(root);
    assert_eq!(finished.lines("ran ").len(), runs, "{}", finished.stderr);
    finished.lines("got ").concat().replace("got ", "")
}

/// Checks that the program panics with all of `parts` before any body has run.
#[track_caller]
fn stops(program: &Program, root: &Root, parts: &[&str]) -> String {
    let mut running = program.env("RUST_BACKTRACE", "0").start(root);
    let (status, said) = (running.end(), running.stderr());
    assert!(!status.success() && !said.contains("ran "), "{said}");
    assert!(parts.iter().all(|part| said.contains(part)), "expected {parts:?}:\n{said}");
    said
}

fn paid<T>(value: T) -> T {
    eprintln!("ran the body");
    value
}

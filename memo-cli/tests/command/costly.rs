//! The cap, retention and `memo gc` against the entries of `costly` functions.

#![expect(clippy::redundant_closure, reason = "a `Program` finds its test by its closure")]

use std::fs;

use memo::memoize;
use memo_tests::{Program, Root, age, argument, note, noted};

use crate::{
    binary::{json, memo},
    snapshot::du,
};

#[memoize(disk, costly)]
fn paid(n: usize, len: usize) -> String {
    note("paid", n);
    "$".repeat(len)
}

#[memoize(disk)]
fn cheap(n: usize, len: usize) -> String {
    "-".repeat(len)
}

/// The argument is "FUNCTION COUNT LENGTH".
fn fill() {
    let argument = argument();
    let [name, count, len] = argument.split(' ').collect::<Vec<_>>()[..] else { panic!() };
    let (function, len) = (if name == "paid" { paid } else { cheap }, len.parse().unwrap());
    (0..count.parse().unwrap()).for_each(|n| assert_eq!(function(n, len).len(), len));
}

fn payments(root: &Root) -> usize {
    noted(root.beside("paid")).len()
}

#[test]
fn they_count_against_the_cap_and_others_make_room() {
    let (program, root) = (Program::new(|| fill()).env("MEMO_MAX_SIZE", "2MiB"), Root::new());
    program.with("paid 10 100000").run(&root).was_quiet();
    root.entries().iter().for_each(|entry| age(entry, 100));
    program.with("cheap 60 100000").env("MEMO_RETENTION", "1h").run(&root);
    assert!(du(&root) < 2300 << 10, "the root takes {}", du(&root));
    program.with("paid 10 100000").run(&root).was_quiet();
    assert_eq!(payments(&root), 10);
}

#[test]
fn when_they_alone_pass_the_cap_there_is_one_warning_and_few_scans() {
    let program = Program::new(|| {
        let swept = memo_tests::shared("root/v1/.state/swept");
        for n in 0..400 {
            // Each scan writes this file anew.
            let _ = fs::File::open(&swept).map(|_| age(&swept, 0));
            let before = swept.metadata().and_then(|it| it.modified()).ok();
            paid(n, 10);
            if swept.metadata().and_then(|it| it.modified()).ok() != before {
                note("scans", n);
            }
        }
    });
    let root = Root::new();
    program.env("MEMO_MAX_SIZE", "256KiB").run(&root).warned_once(&["costly", "MEMO_MAX_SIZE"]);
    assert_eq!((root.entries().len(), payments(&root)), (400, 400));
    let scans = noted(root.beside("scans")).len();
    assert!((2..60).contains(&scans), "{scans} scans");
}

#[test]
fn one_that_is_larger_than_the_cap_is_stored() {
    let (program, root) = (Program::new(|| fill()).env("MEMO_MAX_SIZE", "64KiB"), Root::new());
    program.with("paid 1 100000").run(&root).warned_once(&["costly"]);
    program.with("paid 1 100000").run(&root);
    assert_eq!(payments(&root), 1);
}

#[test]
fn the_cap_holds_again_once_they_are_removed() {
    let program = Program::new(|| fill()).env("MEMO_MAX_SIZE", "1MiB");
    for removal in
        ["clear paid", "gc --costly --unused-for 1ns", "gc paid --costly --max-size 16KiB"]
    {
        let root = Root::new();
        program.with("paid 40 100000").run(&root);
        memo(&root, removal).exits(0);
        assert_eq!(program.with("cheap 30 100000").run(&root).lines("costly"), [""; 0]);
        assert!(du(&root) < 1200 << 10, "after `{removal}`, the root takes {}", du(&root));
    }
}

#[test]
fn gc_takes_them_only_when_told_to() {
    let (program, root) = (Program::new(|| fill()), Root::new());
    program.with("paid 3 10").run(&root);
    for rule in ["--max-size 16KiB", "--unused-for 1ns"] {
        program.with("cheap 2 10").run(&root);
        memo(&root, &format!("gc {rule}"))
            .exits(0)
            .prints(&["Removed 2 entries"])
            .prints(&["--costly"]);
        assert_eq!(json(&root, &format!("gc {rule} --costly --dry-run"))["removed"]["entries"], 3);
    }
    assert_eq!(json(&root, "gc")["costly_bytes"], du(&root.join("v1/paid")) - 4096);
    memo(&root, "gc --costly --unused-for 1ns").exits(0);
    assert_eq!(root.entries().len(), 0);
}

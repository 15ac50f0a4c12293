//! What the modes, the percentages and the cap do to costly results and to others.

use memo::{Mode, memoize};
use memo_tests::{Program, Root, Runs, argument};

use crate::{paid, pays, stops};

fn program() {
    #[memoize(cache = "paid", disk, costly, version = 1)]
    fn dear(n: u64) -> u64 {
        paid(n + 1)
    }
    #[memoize(cache = "free", disk, version = 1)]
    fn cheap(n: u64) -> u64 {
        eprintln!("worked");
        dear(n) * 2
    }
    eprintln!("got {}", cheap(argument().parse().unwrap()));
}

#[test]
fn only_a_refresh_by_name_pays_again() {
    let (program, root) = (Program::new(|| program()).with(1), Root::new());
    assert_eq!(pays(&program, &root, 1), "4");
    for (name, value) in [
        ("MEMO_MODE", "refresh"),
        ("MEMO_REFRESH", "free"),
        ("MEMO_SKIP_PERCENT", "100"),
        ("MEMO_VERIFY_PERCENT", "100"),
    ] {
        let finished = program.env(name, value).run(&root);
        let counts = ["worked", "ran ", "got 4"].map(|line| finished.lines(line).len());
        assert_eq!(counts, [1, 0, 1], "{name}");
    }
    assert_eq!(pays(&program.env("MEMO_REFRESH", "paid"), &root, 0), "4", "the caller hits");
    assert_eq!(pays(&program.env("MEMO_REFRESH", "free,paid"), &root, 1), "4");
}

#[test]
fn in_the_cache_only_mode_a_miss_panics_with_its_key_and_reason() {
    let (program, root) = (Program::new(|| program()), Root::new());
    pays(&program.with(1), &root, 1);
    let program = program.env("MEMO_MODE", "cache-only").env("MEMO_SKIP_PERCENT", "100");
    assert_eq!(pays(&program.with(1), &root, 0), "4");
    let said = stops(&program.with(2), &root, &["cache-only", "cheap", r#"{"n": 2}"#, "was 1"]);
    assert!(!said.contains("worked"));
}

#[test]
fn the_cache_only_mode_spares_memory_and_peeks() {
    static RUNS: Runs = Runs::new();
    #[memoize]
    fn loaded() -> usize {
        RUNS.add()
    }
    #[memoize(disk, controls)]
    fn stored() -> usize {
        RUNS.add()
    }
    let got = Root::new().scope(|| memo::with_mode(Mode::CacheOnly, || (loaded(), stored_peek())));
    assert_eq!((got, RUNS.count()), ((1, None), 1));
    assert_eq!(Root::new().scope(stored), 2);
}

#[test]
fn a_cheap_cache_that_fills_the_cap_evicts_no_costly_result() {
    let program = Program::new(|| {
        #[memoize(disk, costly, version = 1)]
        fn bought(n: u8) -> Vec<u8> {
            paid(vec![n; 4000])
        }
        #[memoize(disk, version = 1)]
        fn filler(n: u32) -> Vec<u32> {
            vec![n; 4000]
        }
        eprintln!("got {}", (0..5).map(|n| bought(n)[0]).sum::<u8>());
        (0..100).for_each(|n| drop(filler(n)));
    });
    let (program, root) = (program.env("MEMO_MAX_SIZE", "256KiB"), Root::new());
    assert_eq!([pays(&program, &root, 5), pays(&program, &root, 0)], ["10", "10"]);
    assert!(root.entries().len() < 50);
}

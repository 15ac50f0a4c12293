//! A call changes nothing that the program around it relies on.

use std::{fs, path::Path};

use memo::{Array, Config, memoize};
use memo_tests::{Program, Root, Runs, note, noted, shared};

#[test]
fn a_call_that_may_be_verified_or_skipped_leaves_a_seeded_generator_alone() {
    #[memoize(memory, disk, version = 1)]
    fn same(n: u8) -> u8 {
        n
    }
    let program = Program::new(|| {
        fastrand::seed(7);
        assert_eq!([1, 1, 2, 1].map(same), [1, 1, 2, 1]);
        assert_eq!(fastrand::u64(..), fastrand::Rng::with_seed(7).u64(..));
    });
    for name in ["MEMO_VERIFY_PERCENT", "MEMO_SKIP_PERCENT"] {
        program.env(name, "50").run(&Root::new()).was_quiet();
    }
}

#[test]
fn config_can_be_installed_after_a_memory_only_call_with_files() {
    static RUNS: Runs = Runs::new();
    #[memoize(files(path))]
    fn read(path: &Path) -> String {
        RUNS.of(fs::read_to_string(path).unwrap())
    }
    #[memoize(disk, version = 1)]
    fn seven() -> u8 {
        7
    }
    let program = Program::new(|| {
        assert_eq!(read(&shared("input")), "text");
        Config::from_env().unwrap().dir(shared("chosen")).install().unwrap();
        assert_eq!((read(&shared("input")), RUNS.count(), seven()), ("text".into(), 1, 7));
    });
    let root = Root::new();
    fs::write(root.beside("input"), "text").unwrap();
    memo_tests::age(&root.beside("input"), 1);
    program.run(&root).was_quiet();
    assert_eq!((root.beside("chosen/v1").exists(), root.exists()), (true, false));
}

#[test]
fn a_batch_that_is_not_enabled_counts_nothing() {
    static RUNS: Runs = Runs::new();
    #[memoize(cache = "disabled-batch", batch = numbers, enabled = false)]
    fn on_a_thread(numbers: &[u8]) -> Vec<u8> {
        RUNS.of(numbers.to_vec())
    }
    #[memoize(cache = "disabled-batch", batch = numbers, enabled = false)]
    async fn in_a_task(numbers: &[u8]) -> Vec<u8> {
        RUNS.of(numbers.to_vec())
    }
    for _ in 0..2 {
        assert_eq!(on_a_thread(&[1, 2]), [1, 2]);
        assert_eq!(futures_executor::block_on(in_a_task(&[1, 2])), [1, 2]);
    }
    let stats = memo::stats("disabled-batch");
    assert_eq!((RUNS.count(), stats.hits, stats.misses), (4, 0, 0));
}

#[test]
fn a_verified_hit_finds_damage_in_an_array_too_large_for_a_plain_hit_to_check() {
    use std::os::unix::fs::FileExt;

    const LEN: usize = 65 << 20;
    #[memoize(disk, version = 1)]
    fn sevens() -> Array<u8> {
        note("runs", "");
        Array::from_vec(vec![7; LEN], &[LEN]).unwrap()
    }
    let program = Program::new(|| assert!(sevens()[..] == vec![7; LEN]));
    let root = Root::new();
    program.run(&root).was_quiet();
    let entry = fs::File::options().write(true).open(root.entry()).unwrap();
    entry.write_all_at(&[8], LEN as u64 / 2).unwrap();
    program.env("MEMO_VERIFY_PERCENT", "100").run(&root).warned_once(&["damaged"]);
    program.run(&root).was_quiet();
    assert_eq!(noted(root.beside("runs")).len(), 2);
}

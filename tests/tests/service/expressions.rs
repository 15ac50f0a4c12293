//! The fast path changes nothing that a user's expression, mode or root can tell.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use futures_executor::block_on;
use memo::{__private::testing::advance_clock, Mode, memoize};
use memo_tests::{Program, Root, Runs};

#[test]
fn each_expression_is_evaluated_once_and_its_guard_is_dropped_at_once() {
    static LOG: Mutex<String> = Mutex::new(String::new());
    fn logged(step: char) -> std::sync::MutexGuard<'static, String> {
        let mut log = LOG.try_lock().expect("no guard is alive");
        log.push(step);
        log
    }
    #[memoize(
        key = logged('k').len().min(n),
        namespace = logged('n').is_empty(),
        max_entries = logged('m').len() + 1,
        ttl = Duration::from_secs(logged('t').len() as u64 + 3600),
    )]
    fn once(n: usize) -> usize {
        drop(logged('B'));
        n
    }
    assert_eq!([once(1), once(1), once(2)], [1, 1, 2]);
    assert_eq!(*LOG.lock().unwrap(), "tmnkBtmnktmnkB");
}

#[test]
fn an_expression_may_await_return_early_and_call_the_function_itself() {
    static RUNS: Runs = Runs::new();
    #[memoize(namespace = async { inner(1) }.await, key = text.parse::<u8>()?)]
    async fn parsed(text: &str) -> Result<u8, std::num::ParseIntError> {
        RUNS.of(text.parse())
    }
    #[memoize(namespace = "inner", key = if n == 0 { 0 } else { inner(n - 1) + 1 })]
    fn inner(n: u8) -> u8 {
        n
    }
    fn sendable<F: Send>(future: F) -> F {
        future
    }
    let results = ["7", "07", "x", "8"].map(|text| block_on(sendable(parsed(text))).ok());
    assert_eq!((results, RUNS.count()), ([Some(7), Some(7), None, Some(8)], 2));
    assert_eq!([inner(3), inner(2), inner(3)], [3, 2, 3]);
}

#[test]
fn a_key_that_outgrows_the_fast_path_at_any_part_is_the_key_of_the_controls() {
    static RUNS: Runs = Runs::new();
    #[memoize(memory, disk, version = 1, controls, namespace = head, key = (tail, map))]
    fn joined(head: &str, tail: &str, map: Option<&HashMap<u8, u8>>) -> (usize, usize, bool) {
        RUNS.of((head.len(), tail.len(), map.is_some()))
    }
    let (map, lengths) = (HashMap::from([(1, 2), (3, 4)]), [0, 7, 120, 225, 246, 300, 2000]);
    Root::new().scope(|| {
        for (head, tail) in lengths.into_iter().flat_map(|head| lengths.map(|tail| (head, tail))) {
            for map in [None, Some(&map)] {
                let (expected, before) = ((head, tail, map.is_some()), RUNS.count());
                let (head, tail) = (&"x".repeat(head), &"x".repeat(tail));
                assert_eq!([joined(head, tail, map), joined(head, tail, map)], [expected; 2]);
                assert_eq!(joined_peek(head, tail, map), Some(expected));
                assert!(joined_forget(head, tail, map));
                assert_eq!((joined(head, tail, map), RUNS.count()), (expected, before + 2));
            }
        }
    });
}

#[test]
fn memory_in_front_of_the_disk_follows_every_change_of_mode_and_root() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(memory, disk, version = 1)]
        fn run() -> usize {
            RUNS.add()
        }
        assert_eq!([run(), run()], [1, 1]);
        assert_eq!(Root::new().scope(|| [run(), run()]), [2, 2]);
        assert_eq!([run(), memo::with_mode(Mode::Off, run), run()], [1, 3, 1]);
        assert_eq!(
            block_on(memo::with_mode_async(Mode::Refresh, async { [run(), run()] })),
            [4, 4]
        );
        assert_eq!(run(), 4);
        std::thread::spawn(|| memo::set_mode(Mode::Off)).join().unwrap();
        assert_eq!([run(), run()], [5, 6]);
    });
    program.run(&Root::new()).was_quiet();
}

#[test]
fn a_ttl_ends_on_time_although_hits_read_a_coarse_clock() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(ttl = "1h")]
        fn run() -> usize {
            RUNS.add()
        }
        for number in 1..200 {
            assert_eq!([run(), run()], [number; 2]);
            advance_clock(Duration::from_secs(3600));
        }
    });
    program.run(&Root::new()).was_quiet();
}

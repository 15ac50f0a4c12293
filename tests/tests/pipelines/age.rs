//! A caller's `ttl` counts from the age of its callees' values.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use memo::{__private::testing::advance_clock, memoize};
use memo_tests::{Program, Root, Runs};

fn pass(minutes: u64) {
    advance_clock(Duration::from_secs(60 * minutes));
}

#[test]
fn two_equal_ttls_never_add_up_and_a_longer_one_keeps_its_length() {
    let program = Program::new(|| {
        static FETCHES: Runs = Runs::new();
        static RUNS: Runs = Runs::new();
        #[memoize(ttl = "1h")]
        fn fetch() -> usize {
            FETCHES.add()
        }
        #[memoize(disk, version = 1, ttl = "1h")]
        fn equal() -> usize {
            fetch()
        }
        #[memoize(ttl = "3h")]
        fn longer() -> usize {
            RUNS.of(fetch())
        }
        #[memoize(ttl = "30m")]
        fn shorter() -> usize {
            fetch()
        }
        #[memoize]
        fn for_ever() -> usize {
            fetch()
        }
        fetch();
        pass(50);
        assert_eq!([equal(), longer(), shorter(), for_ever()], [1; 4]);
        pass(11);
        assert_eq!([equal(), longer(), shorter(), for_ever()], [2, 1, 2, 1]);
        pass(115);
        assert_eq!((longer(), RUNS.count()), (1, 1));
        pass(5);
        assert_eq!((longer(), for_ever()), (3, 1));
    });
    program.run(&Root::new()).was_quiet();
}

#[test]
fn what_was_built_on_a_stale_value_is_stored_as_expired() {
    let program = Program::new(|| {
        static IS_DOWN: AtomicBool = AtomicBool::new(false);
        static FETCHES: Runs = Runs::new();
        #[memoize(disk, version = 1, ttl = "1h", stale_if_error)]
        fn fetch() -> Result<usize, ()> {
            if IS_DOWN.load(SeqCst) { Err(()) } else { Ok(FETCHES.add()) }
        }
        #[memoize(disk, version = 1, ttl = "1h", stale_if_error)]
        fn report() -> Result<usize, ()> {
            fetch()
        }
        assert_eq!(report(), Ok(1));
        pass(61);
        IS_DOWN.store(true, SeqCst);
        assert_eq!(report(), Ok(1));
        IS_DOWN.store(false, SeqCst);
        assert_eq!([report(), report()], [Ok(2); 2]);
    });
    program.run(&Root::new()).was_quiet();
}

//! `ttl_from` and `stale_while_refresh`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use futures_executor::block_on;
use memo::{__private::testing::advance_clock, memoize};
use memo_tests::{Program, Root, Runs, argument, until};

fn hours(count: u64) -> Duration {
    Duration::from_secs(3600 * count)
}

#[test]
fn each_value_lives_as_long_as_ttl_from_says_and_is_then_dropped() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(ttl_from = |token| hours(**token), ttl = "10h")]
        async fn token(lifetime: u64) -> Result<Arc<u64>, ()> {
            RUNS.of(Ok(Arc::new(lifetime)))
        }
        let runs_for = |lifetime| (block_on(token(lifetime)), RUNS.count()).1;
        let short = Arc::downgrade(&block_on(token(1)).unwrap());
        assert_eq!([1, 5, 50, 0, 0].map(runs_for), [1, 2, 3, 4, 5]);
        advance_clock(hours(2));
        until(|| short.strong_count() == 0);
        assert_eq!([5, 50, 1].map(runs_for), [5, 5, 6]);
        advance_clock(hours(9));
        assert_eq!([5, 50].map(runs_for), [7, 8]);
    });
    program.with_periods_divided_by(20).run(&Root::new()).was_quiet();
}

#[test]
fn the_lifetime_of_each_item_is_stored_on_disk() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(disk, version = 1, batch = items, ttl_from = |item| hours(item * scale))]
        fn tokens(items: &[u64], scale: u64) -> Vec<u64> {
            items.iter().map(|item| RUNS.of(*item)).collect()
        }
        let [later, runs] = [0, 1].map(|at| argument()[at..=at].parse().unwrap());
        advance_clock(hours(later));
        assert_eq!((tokens(&[1, 3], 2), RUNS.count() as u64), (vec![1, 3], runs));
    });
    let root = Root::new();
    for hours_later_and_runs in ["02", "10", "31", "72"] {
        program.with(hours_later_and_runs).run(&root).was_quiet();
    }
}

#[test]
fn the_age_rule_holds_where_caller_or_callee_has_ttl_from() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(ttl_from = |_| hours(4))]
        fn inner() -> usize {
            RUNS.add()
        }
        #[memoize(ttl = "4h")]
        fn fixed() -> usize {
            inner()
        }
        #[memoize(ttl_from = |_| hours(length))]
        fn own(length: u64) -> usize {
            inner()
        }
        assert_eq!(inner(), 1);
        advance_clock(hours(3));
        assert_eq!([fixed(), own(4), own(8)], [1; 3]);
        advance_clock(hours(2));
        assert_eq!([fixed(), own(4), own(8)], [2, 2, 1]);
        advance_clock(hours(3));
        assert_eq!(own(8), 2);
    });
    program.run(&Root::new()).was_quiet();
}

#[test]
fn while_one_caller_refreshes_the_others_get_the_old_value_until_the_grace_ends() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        static MAY_END: AtomicBool = AtomicBool::new(true);
        fn body() -> usize {
            let run = RUNS.add();
            until(|| MAY_END.load(SeqCst));
            run
        }
        #[memoize(cache = "price", ttl = "2h", stale_while_refresh = "2h")]
        fn in_memory() -> usize {
            body()
        }
        #[memoize(cache = "price", disk, version = 1, ttl = "2h", stale_while_refresh = "2h")]
        fn on_disk() -> usize {
            body()
        }
        #[memoize(
            cache = "price",
            memory,
            disk,
            version = 1,
            ttl = "2h",
            stale_while_refresh = "2h"
        )]
        fn in_both() -> usize {
            body()
        }
        #[memoize(ttl = "1h", skip(price))]
        fn caller(price: fn() -> usize) -> usize {
            price()
        }
        let price: fn() -> usize = match argument().as_str() {
            "memory" => in_memory,
            "disk" => on_disk,
            _ => in_both,
        };
        let refresh_after = |later| {
            let runs = RUNS.count();
            advance_clock(hours(later));
            MAY_END.store(false, SeqCst);
            (thread::spawn(price), until(|| RUNS.count() > runs)).0
        };
        assert_eq!(price(), 1);
        let leader = refresh_after(3);
        assert_eq!([price(), caller(price), memo::stats("price").stale as usize], [1, 1, 2]);
        MAY_END.store(true, SeqCst);
        assert_eq!([leader.join().unwrap(), price(), caller(price)], [2; 3]);

        let (leader, waiter) = (refresh_after(5), thread::spawn(price));
        until(|| memo::stats("price").waits == 1);
        MAY_END.store(true, SeqCst);
        assert_eq!([leader, waiter].map(|thread| thread.join().unwrap()), [3, 3]);
    });
    for tier in ["memory", "disk", "both"] {
        program.with(tier).run(&Root::new()).was_quiet();
    }
}

#[test]
fn a_refresh_that_fails_gives_its_error_without_stale_if_error() {
    static RUNS: Runs = Runs::new();
    #[memoize(ttl = "1ns", stale_while_refresh = "1h")]
    fn refreshed() -> Result<usize, ()> {
        Some(RUNS.add()).filter(|run| *run != 2).ok_or(())
    }
    assert_eq!([refreshed(), refreshed(), refreshed()], [Ok(1), Err(()), Ok(3)]);
}

//! A failure releases no herd, and `cache_err` keeps it for a while.

use std::{fs, path::Path, time::Duration};

use futures_executor::block_on;
use futures_util::future::join_all;
use memo::{__private::testing::advance_clock, memoize};
use memo_tests::{Program, Root, Runs, on_threads, until};

const TASKS: usize = 500;

/// Lets the other tasks run until `condition` holds.
async fn yield_until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::task::yield_now().await;
    }
}

async fn all_wait(cache: &str) {
    yield_until(|| memo::stats(cache).waits >= TASKS as u64 - 1).await;
}

async fn herd<F: Future<Output: Send> + Send + 'static>(call: fn() -> F) -> Vec<F::Output> {
    let tasks = (0..TASKS).map(|_| tokio::spawn(call()));
    join_all(tasks).await.into_iter().map(Result::unwrap).collect()
}

#[tokio::test]
async fn a_passing_fault_costs_two_runs() {
    static RUNS: Runs = Runs::new();
    #[memoize]
    async fn passing() -> Result<u8, ()> {
        let run = RUNS.add();
        all_wait("passing").await;
        tokio::task::yield_now().await;
        if run == 1 { Err(()) } else { Ok(7) }
    }
    let values = herd(passing).await.into_iter().filter(|result| *result == Ok(7)).count();
    assert_eq!((RUNS.count(), values), (2, TASKS - 1));
}

#[test]
fn after_a_second_failure_all_waiters_run_at_once() {
    static RUNS: Runs = Runs::new();
    #[memoize]
    fn lasting() -> Result<u8, usize> {
        let run = RUNS.add();
        until(|| memo::stats("lasting").waits == 7 && (run <= 2 || RUNS.count() == 8));
        Err(run)
    }
    let mut errors = on_threads(8, |_| lasting().unwrap_err());
    errors.sort_unstable();
    assert_eq!(errors, Vec::from_iter(1..=8));
}

#[tokio::test]
async fn waiters_share_a_none_that_is_not_stored() {
    static RUNS: Runs = Runs::new();
    #[memoize]
    async fn absent() -> Option<u8> {
        all_wait("absent").await;
        RUNS.of(None)
    }
    assert_eq!((herd(absent).await, RUNS.count()), (vec![None; TASKS], 1));
    assert_eq!((absent().await, RUNS.count()), (None, 2));
}

#[test]
fn a_shared_none_hands_up_what_its_body_used() {
    #[memoize(disk, version = 1)]
    fn lookup(path: &Path) -> Option<String> {
        memo::depends_on(path);
        until(|| memo::stats("lookup").waits > 0);
        fs::read_to_string(path).ok()
    }
    #[memoize]
    fn is_there(path: &Path, _caller: usize) -> bool {
        lookup(path).is_some()
    }
    let root = Root::new();
    let path = root.beside("file");
    assert_eq!(on_threads(2, |caller| root.scope(|| is_there(&path, caller))), [false; 2]);
    assert_eq!(memo::stats("lookup").misses, 1);
    fs::write(&path, "text").unwrap();
    assert_eq!(root.scope(|| [is_there(&path, 0), is_there(&path, 1)]), [true; 2]);
}

#[tokio::test]
async fn waiters_share_the_fallback_of_stale_if_error() {
    static RUNS: Runs = Runs::new();
    #[memoize(ttl = "1ns", stale_if_error)]
    async fn flaky() -> Result<u8, ()> {
        if RUNS.add() == 1 {
            return Ok(7);
        }
        all_wait("flaky").await;
        Err(())
    }
    assert_eq!(flaky().await, Ok(7));
    assert_eq!((herd(flaky).await, RUNS.count()), (vec![Ok(7); TASKS], 2));
    assert_eq!(memo::stats("flaky").stale, TASKS as u64);
}

#[tokio::test]
async fn waiters_share_a_kept_error() {
    static RUNS: Runs = Runs::new();
    #[memoize(cache_err = "1h")]
    async fn down() -> Result<u8, &'static str> {
        all_wait("down").await;
        RUNS.of(Err("down"))
    }
    assert_eq!((herd(down).await, RUNS.count()), (vec![Err("down"); TASKS], 1));
}

#[test]
fn an_error_is_kept_in_memory_for_its_time_and_until_it_is_forgotten() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(disk, version = 1, cache_err = "1h", controls)]
        fn fetch() -> Result<Option<u8>, usize> {
            Err(RUNS.add())
        }
        assert_eq!([fetch(), fetch()], [Err(1); 2]);
        advance_clock(Duration::from_secs(3601));
        assert_eq!([fetch(), fetch()], [Err(2); 2]);
        assert_eq!((fetch_peek(), fetch_forget(), fetch()), (None, true, Err(3)));
        memo::clear("fetch").unwrap();
        assert_eq!(fetch(), Err(4));
        assert_eq!(memo::with_mode(memo::Mode::Refresh, fetch), Err(5));
    });
    let root = Root::new();
    program.run(&root).was_quiet();
    assert_eq!(root.entries().len(), 0);
}

#[test]
fn while_an_error_is_kept_the_stale_value_is_served_without_a_run() {
    static RUNS: Runs = Runs::new();
    #[memoize(ttl = "1ns", stale_if_error, cache_err = "1h")]
    async fn quote() -> Result<u8, ()> {
        if RUNS.add() == 1 { Ok(7) } else { Err(()) }
    }
    assert_eq!(([(); 5].map(|()| block_on(quote())), RUNS.count()), ([Ok(7); 5], 2));
}

#[test]
fn a_kept_error_ends_when_its_dependency_changes() {
    static RUNS: Runs = Runs::new();
    #[memoize(cache_err = "1h", batch = paths)]
    fn read(paths: &[&Path]) -> Vec<Result<String, std::io::ErrorKind>> {
        paths.iter().for_each(memo::depends_on);
        paths.iter().map(|path| RUNS.of(fs::read_to_string(path).map_err(|it| it.kind()))).collect()
    }
    let root = Root::new();
    let path = root.beside("late");
    assert!(read(&[&path])[0].is_err() && read(&[&path])[0].is_err());
    fs::write(&path, "here").unwrap();
    assert_eq!((read(&[&path]), RUNS.count()), (vec![Ok("here".into())], 2));
}

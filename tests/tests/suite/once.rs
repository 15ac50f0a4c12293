//! Once per key inside a process: threads, tasks and rayon.

use std::{
    pin::pin,
    sync::{
        Arc, Barrier,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::{FutureExt, future::join_all};
use memo::{DiskCache, MemoryCache, memoize};
use memo_tests::{Program, Root, Runs, on_threads, sleep, until};
use rayon::prelude::*;

fn until_waiting(cache: &str, count: u64) {
    until(|| memo::stats(cache).waits >= count);
}

/// Runs a test in a process of its own, where a stall takes 1.25 s in place of 5.
fn with_short_stalls(test: impl FnOnce()) {
    Program::new(test).with_periods_divided_by(4).run(&Root::new());
}

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

#[test]
fn sixteen_threads_on_one_key_run_the_body_once_in_every_tier() {
    static RUNS: Runs = Runs::new();
    fn body(cache: &str) -> Arc<u8> {
        until_waiting(cache, 15);
        RUNS.of(Arc::new(7))
    }
    #[memoize(cache = "once-m")]
    fn in_memory() -> Arc<u8> {
        body("once-m")
    }
    #[memoize(cache = "once-d", disk, version = 1)]
    fn on_disk() -> Arc<u8> {
        body("once-d")
    }
    #[memoize(cache = "once-b", memory, disk, version = 1, ttl = "1h")]
    fn in_both() -> Arc<u8> {
        body("once-b")
    }
    let root = Root::new();
    for (call, is_shared) in [(in_memory as fn() -> _, true), (on_disk, false), (in_both, true)] {
        let all = on_threads(16, |_| root.scope(call));
        assert!(all.iter().all(|one| **one == 7 && (!is_shared || Arc::ptr_eq(one, &all[0]))));
    }
    assert_eq!(RUNS.count(), 3);
}

#[test]
fn two_keys_overlap() {
    static BOTH: Barrier = Barrier::new(2);
    #[memoize]
    fn meet(n: usize) -> usize {
        BOTH.wait();
        n
    }
    assert_eq!(on_threads(2, meet), [0, 1]);
}

#[test]
fn waiters_get_the_value_however_short_its_life() {
    static RUNS: Runs = Runs::new();
    #[memoize(ttl = "1ns", max_entries = 0)]
    fn fleeting() -> usize {
        until_waiting("fleeting", 3);
        RUNS.add()
    }
    assert_eq!(on_threads(4, |_| fleeting()), [1; 4]);
}

#[test]
fn after_a_panic_one_waiter_takes_over() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk)]
    fn fragile() -> usize {
        let run = RUNS.add();
        until_waiting("fragile", 4);
        assert!(run > 1, "the first run panics");
        sleep(50);
        run
    }
    let root = Root::new();
    let mut results = on_threads(5, |_| std::panic::catch_unwind(|| root.scope(fragile)).ok());
    results.sort();
    assert_eq!(results, [None, Some(2), Some(2), Some(2), Some(2)]);
}

#[test]
fn a_call_that_comes_back_to_its_own_key_computes() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk)]
    fn f(n: u8) -> u8 {
        if RUNS.add() > 1 { 0 } else { g(n) + 1 }
    }
    #[memoize]
    fn g(n: u8) -> u8 {
        f(n) + 1
    }
    Root::new().scope(|| assert_eq!([f(1), f(1)], [2, 2]));
    assert_eq!(RUNS.count(), 2);
}

#[test]
fn a_cycle_of_waits_among_threads_ends() {
    static ALL: Barrier = Barrier::new(3);
    thread_local!(static IS_INSIDE: AtomicBool = const { AtomicBool::new(false) });
    #[memoize]
    fn ring(n: usize) -> usize {
        if !IS_INSIDE.with(|inside| inside.swap(true, SeqCst)) {
            ALL.wait();
            assert_eq!(ring((n + 1) % 3), (n + 1) % 3);
        }
        n
    }
    assert_eq!(on_threads(3, ring), [0, 1, 2]);
    assert_eq!(memo::stats("ring").misses, 4);
}

#[test]
fn what_is_forgotten_or_cleared_while_it_runs_is_computed_again() {
    let root = Root::new();
    let (in_memory, on_disk) = (MemoryCache::new("voided", &()), DiskCache::new("voided", &()));
    let removals: [&(dyn Fn() + Sync); 2] =
        [&|| assert!(!in_memory.remove(&0) && !on_disk.remove(&0)), &|| {
            memo::clear("voided").unwrap()
        }];
    for remove in removals {
        root.scope(|| {
            let old = in_memory.get_or_insert_with(&0, || {
                on_disk.get_or_insert_with(&0, || {
                    on_threads(1, |_| root.scope(remove));
                    "old".to_owned()
                })
            });
            assert_eq!(old, "old");
            assert_eq!((in_memory.get::<String>(&0), on_disk.get::<String>(&0)), (None, None));
        });
    }
}

#[test]
fn a_call_after_a_forget_does_not_wait_for_the_old_computation() {
    let root = Root::new();
    let cache = DiskCache::new("overtaken", &()).dir(&root);
    let old = cache.get_or_insert_with(&0, || {
        cache.remove(&0);
        assert_eq!(on_threads(1, |_| cache.get_or_insert_with(&0, || 2)), [2]);
        1
    });
    assert_eq!((old, cache.get(&0)), (1, Some(2)));
}

#[tokio::test]
async fn tasks_on_one_thread_yield_while_they_wait() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk)]
    async fn slow(n: u8) -> u8 {
        tokio::time::sleep(Duration::from_millis(50)).await;
        RUNS.of(n)
    }
    let root = Root::new();
    let results = memo::with_dir_async(&root, join_all((0..100).map(|n| slow(n % 2)))).await;
    assert_eq!((results, RUNS.count()), ([0, 1].repeat(50), 2));
}

#[tokio::test]
async fn an_aborted_task_is_replaced_by_one_waiter() {
    static RUNS: Runs = Runs::new();
    #[memoize]
    async fn abortable() -> usize {
        let run = RUNS.add();
        tokio::time::sleep(Duration::from_millis(if run == 1 { 600_000 } else { 20 })).await;
        run
    }
    let first = tokio::spawn(abortable());
    let others: Vec<_> = (0..4).map(|_| tokio::spawn(abortable())).collect();
    while memo::stats("abortable").waits < 4 {
        tokio::task::yield_now().await;
    }
    first.abort();
    assert_eq!(join_all(others).await.into_iter().flatten().collect::<Vec<_>>(), [2; 4]);
}

#[tokio::test]
async fn a_task_that_comes_back_to_its_own_key_computes() {
    static RUNS: Runs = Runs::new();
    #[memoize]
    async fn again() -> usize {
        tokio::task::yield_now().await;
        if RUNS.add() < 3 { Box::pin(again()).await + 1 } else { 0 }
    }
    assert_eq!((again().await, again().await, RUNS.count()), (2, 2, 3));
}

#[test]
fn a_future_that_is_woken_but_not_polled_is_replaced_and_a_slow_one_is_not() {
    static RUNS: Runs = Runs::new();
    #[memoize]
    async fn nap(millis: u64) -> u64 {
        RUNS.add();
        tokio::time::sleep(Duration::from_millis(millis)).await;
        millis
    }
    let test = async {
        let mut neglected = pin!(nap(10));
        assert_eq!(neglected.as_mut().now_or_never(), None);
        assert_eq!(join_all([10, 10, 2000, 2000].map(nap)).await, [10, 10, 2000, 2000]);
        assert_eq!((neglected.await, RUNS.count()), (10, 3));
    };
    with_short_stalls(|| tokio::runtime::Runtime::new().unwrap().block_on(test));
}

#[test]
fn a_slow_load_is_done_once_for_all_of_rayons_workers() {
    static RUNS: Runs = Runs::new();
    #[memoize]
    fn model(place: &str) -> Arc<u8> {
        RUNS.add();
        if place == "in a piece" {
            // The leader is idle in `join` while another worker does the slow half.
            rayon::join(|| sleep(300), || sleep(2500));
        } else {
            sleep(2500);
        }
        Arc::new(7)
    }
    let late = |place| {
        sleep(150);
        model(place)
    };
    with_short_stalls(|| {
        let models = on_threads(4, |scenario| match scenario {
            0 => {
                pool(8).install(|| (0..64).into_par_iter().map(|_| model("on a worker")).collect())
            }
            1 => vec![model("outside")],
            2 => pool(5).broadcast(|_| late("outside")),
            _ => pool(3)
                .broadcast(|worker| match worker.index() {
                    0 => Some(model("in a piece")),
                    1 => Some(late("in a piece")),
                    _ => None,
                })
                .into_iter()
                .flatten()
                .collect(),
        });
        assert!(models.iter().all(|same| same.iter().all(|one| Arc::ptr_eq(one, &same[0]))));
        assert_eq!(RUNS.count(), 3);
    });
}

#[test]
fn a_leader_outside_a_pool_whose_workers_all_wait_is_replaced() {
    static RUNS: Runs = Runs::new();
    #[memoize(skip(pool))]
    fn outside(pool: &rayon::ThreadPool) -> u64 {
        RUNS.add();
        until_waiting("outside", 2);
        pool.install(|| (1..=100_u64).into_par_iter().sum())
    }
    with_short_stalls(|| {
        let pool = pool(2);
        let sums = on_threads(2, |n| {
            if n == 0 {
                return vec![outside(&pool)];
            }
            until(|| RUNS.count() == 1);
            pool.broadcast(|_| outside(&pool))
        });
        assert_eq!((sums.concat(), RUNS.count()), (vec![5050; 3], 2));
    });
}

#[test]
fn a_leader_whose_piece_is_buried_under_a_waiter_is_replaced() {
    static RUNS: Runs = Runs::new();
    #[memoize]
    fn buried() -> u8 {
        if RUNS.add() == 1 {
            let piece = || {
                // The thief runs a job that wants the key, on top of the leader's piece.
                rayon::spawn(|| assert_eq!(buried(), 7));
                rayon::yield_local();
            };
            rayon::join(|| until_waiting("buried", 1), piece);
        }
        7
    }
    with_short_stalls(|| {
        assert_eq!((pool(6).install(buried), RUNS.count()), (7, 2));
    });
}

#[test]
fn nested_par_iter_over_shared_keys_ends() {
    #[memoize]
    fn inner(n: u64) -> u64 {
        (0..40)
            .into_par_iter()
            .map(|i| (0..500).into_par_iter().filter(|j| *j == i).map(|_| n).sum::<u64>())
            .sum()
    }
    let total: u64 = pool(7).install(|| (0..400).into_par_iter().map(|n| inner(n % 4)).sum());
    assert_eq!(total, 100 * 40 * (1 + 2 + 3));
}

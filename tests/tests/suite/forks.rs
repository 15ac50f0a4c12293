//! A forked child keeps its parent's settings and values in memory, and is otherwise a new process.
#![cfg(unix)]

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use futures_executor::block_on;
use futures_util::future::join;
use memo::{Config, DiskCache, MemoryCache, Mode, memoize};
use memo_tests::{Forked, Program, Root, argument, fork, note, noted, shared, sleep, until};

#[memoize(disk, version = 1)]
fn double(n: u64) -> u64 {
    note("runs", n);
    sleep(5);
    2 * n
}

#[memoize(disk, version = 1)]
async fn triple(n: u64) -> u64 {
    note("runs", n);
    3 * n
}

fn runs(root: &Root) -> usize {
    noted(root.beside("runs")).len()
}

#[test]
fn a_child_makes_async_disk_calls_and_so_does_its_own_child() {
    let program = Program::new(|| {
        let check = |n| assert_eq!(block_on(join(triple(n), triple(n))), (3 * n, 3 * n));
        check(1);
        let child = fork(|| {
            [1, 2].into_iter().for_each(check);
            fork(|| [2, 3].into_iter().for_each(check)).finish();
        });
        child.finish();
        [3, 4].into_iter().for_each(check);
    });
    let root = Root::new();
    program.run(&root).was_quiet();
    assert_eq!(noted(root.beside("runs")), ["1", "2", "3", "4"]);
}

#[test]
fn four_forked_workers_on_20_keys_run_20_bodies() {
    let program = Program::new(|| {
        assert_eq!(double(100), 200);
        let work = || {
            note("ready", "");
            until(|| noted(shared("ready")).len() == 4);
            (0..20).for_each(|n| assert_eq!(double(n), 2 * n));
        };
        [(); 4].map(|()| fork(work)).into_iter().for_each(Forked::finish);
    });
    let root = Root::new();
    program.run(&root);
    assert_eq!((runs(&root), root.entries().len()), (1 + 20, 1 + 20));
}

#[test]
fn a_child_keeps_the_settings_and_the_values_in_memory() {
    let program = Program::new(|| {
        #[memoize]
        fn first_caller() -> u32 {
            std::process::id()
        }
        Config::from_env().unwrap().dir(shared("chosen")).install().unwrap();
        let parent = first_caller();
        assert_eq!(double(1), 2);
        memo::set_mode(Mode::ReadOnly);
        let child = fork(|| {
            assert_eq!(first_caller(), parent);
            assert_eq!([1, 2, 2].map(double), [2, 4, 4]);
        });
        child.finish();
    });
    let root = Root::new();
    program.run(&root);
    assert_eq!(noted(root.beside("runs")), ["1", "2", "2"]);
    assert!(!root.exists());
}

#[test]
fn a_child_drops_an_expired_value_when_nothing_is_called() {
    let program = Program::new(|| {
        let cache = MemoryCache::new("expiring", &()).ttl(Duration::from_millis(10));
        cache.insert(&1, Arc::new(1));
        let child = fork(|| {
            let value = Arc::downgrade(&cache.get_or_insert_with(&2, || Arc::new(2)));
            until(|| value.strong_count() == 0);
        });
        child.finish();
    });
    program.run(&Root::new());
}

/// A body that goes on until the file `release` exists.
fn held() -> u8 {
    note("runs", "held");
    until(|| shared("release").exists());
    1
}

fn until_held() {
    until(|| shared("runs").exists());
}

#[test]
fn a_child_does_not_wait_for_a_thread_that_only_its_parent_has() {
    let program = Program::new(|| {
        let cache = || MemoryCache::new("held", &());
        let leader = thread::spawn(move || cache().get_or_insert_with(&0, held));
        until_held();
        fork(|| assert_eq!(cache().get_or_insert_with(&0, || 2_u8), 2)).finish();
        note("release", "");
        assert_eq!((leader.join().unwrap(), cache().get(&0)), (1, Some(1_u8)));
    });
    program.run(&Root::new()).was_quiet();
}

#[test]
fn a_child_waits_for_its_parents_claim_which_outlasts_the_exit_of_another_child() {
    let program = Program::new(|| {
        let cache = || DiskCache::new("held", &());
        let leader = thread::spawn(move || cache().get_or_insert_with(&0, held));
        until_held();
        fork(|| assert_eq!(double(1), 2)).finish();
        let waiter = fork(|| {
            thread::spawn(|| {
                until(|| memo::stats("held").waits == 1);
                note("release", "");
            });
            assert_eq!(cache().get_or_insert_with(&0, || 2_u8), 1);
        });
        waiter.finish();
        assert_eq!(leader.join().unwrap(), 1);
    });
    program.run(&Root::new());
}

#[test]
fn a_child_does_not_keep_the_claim_of_its_killed_parent_alive() {
    let program = Program::new(|| {
        let value = DiskCache::new("held", &()).get_or_insert_with(&0, || {
            if argument() == "parent" {
                fork(|| {
                    held();
                    note("ended", "");
                })
                .finish();
            }
            2_u8
        });
        assert_eq!(value, 2);
    });
    let root = Root::new();
    let parent = program.with("parent").start(&root);
    until(|| runs(&root) == 1);
    drop(parent);
    let next = program.run(&root);
    fs::write(root.beside("release"), "").unwrap();
    until(|| root.beside("ended").exists());
    next.was_quiet();
}

#[test]
fn a_child_works_whatever_the_other_threads_were_doing_at_the_fork() {
    #[memoize(max_entries = 8, ttl = "1h")]
    fn in_memory(n: u64) -> Arc<u64> {
        Arc::new(n)
    }
    #[memoize(memory, disk, version = 1, controls, namespace = n % 7)]
    fn in_both(n: u64) -> u64 {
        *in_memory(n)
    }
    #[memoize(disk, version = 1)]
    async fn in_a_task(n: u64) -> u64 {
        n
    }
    const CALLS: [fn(u64) -> u64; 4] = [
        |n| *in_memory(n),
        |n| (in_both_forget(n), in_both(n)).1,
        |n| block_on(in_a_task(n)),
        |n| {
            MemoryCache::new(&format!("named-{}", n % 500), &()).get_or_insert_with(&0, || 0_u64)
                + n
        },
    ];
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let program = Program::new(|| {
        // The first forks meet the first calls, which set up the process's state.
        let threads = CALLS.map(|call| {
            let keys = (0..).take_while(|_| !IS_OVER.load(SeqCst));
            thread::spawn(move || keys.for_each(|n| assert_eq!(call(n), n)))
        });
        for n in 0..40 {
            fork(|| CALLS.iter().for_each(|call| assert_eq!([call(n), call(n)], [n, n]))).finish();
        }
        IS_OVER.store(true, SeqCst);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
    let finished = program.run(&Root::new());
    assert_eq!(finished.lines("memo:"), finished.lines("waiting for process"));
}

//! memo works within the limits that the system sets on a process.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "the standard library cannot set limits")]

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    thread,
};

use futures_executor::block_on;
use futures_util::future::join;
use memo::memoize;
use memo_tests::{Program, Root, Runs, shared, until};

fn limit(most: u64) -> libc::rlimit {
    libc::rlimit { rlim_cur: most, rlim_max: most }
}

fn forbid_threads() {
    fs::set_permissions(shared(""), Permissions::from_mode(0o777)).unwrap();
    // SAFETY: these take integers, and a pointer to a value that outlives the call.
    unsafe {
        // The limit does not bind root.
        assert!(libc::geteuid() != 0 || libc::setuid(4001) == 0);
        assert_eq!(libc::setrlimit(libc::RLIMIT_NPROC, &limit(1)), 0);
    }
    assert!(thread::Builder::new().spawn(|| ()).is_err());
}

#[test]
fn without_threads_async_calls_hit_and_two_tasks_run_one_body() {
    static RUNS: Runs = Runs::new();
    async fn body(cache: &str) -> usize {
        let has_waiter = |context: &mut std::task::Context<'_>| {
            context.waker().wake_by_ref();
            if memo::stats(cache).waits > 0 { ().into() } else { std::task::Poll::Pending }
        };
        std::future::poll_fn(has_waiter).await;
        RUNS.add()
    }
    #[memoize(disk, version = 1)]
    async fn on_disk() -> usize {
        body("on_disk").await
    }
    #[memoize(ttl = "1h")]
    async fn in_memory() -> usize {
        body("in_memory").await
    }
    let program = Program::new(|| {
        forbid_threads();
        for _ in 0..2 {
            assert_eq!(block_on(join(on_disk(), on_disk())), (1, 1));
            assert_eq!(block_on(join(in_memory(), in_memory())), (2, 2));
        }
    });
    let root = Root::new();
    program.run(&root).was_quiet();
    assert_eq!(root.entries().len(), 1);
}

#[test]
fn many_roots_take_few_descriptors_and_unused_ones_take_none() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk, version = 1)]
    fn same(n: usize) -> usize {
        RUNS.of(n)
    }
    let program = Program::new(|| {
        // SAFETY: the pointer is to a value that outlives the call.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit(256)) }, 0);
        let open = || fs::read_dir("/proc/self/fd").unwrap().count();
        let before = open();
        for n in (0..300).chain(0..300) {
            assert_eq!(memo::with_dir(shared(&format!("root-{n}")), || same(n)), n);
            assert!(open() < before + 32, "{} descriptors at root {n}", open());
        }
        File::create(shared("own")).unwrap();
        assert_eq!(RUNS.count(), 300);
        until(|| open() == before);
    });
    program.with_periods_divided_by(5).run(&Root::new()).was_quiet();
}

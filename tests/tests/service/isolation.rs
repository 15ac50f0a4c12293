//! `isolated` scopes share nothing with each other or with the process.

use std::{
    sync::{Arc, Barrier},
    thread,
};

use futures_executor::block_on;
use memo::{CallContext, DiskCache, MemoryCache, isolated, isolated_async, memoize};
use memo_tests::{Program, Root, on_threads};

#[test]
fn parallel_tests_each_get_their_own_mock_bound_and_statistics() {
    #[memoize(max_entries = 1, skip(mock))]
    fn mocked(item: u8, mock: usize) -> usize {
        mock
    }
    assert_eq!(mocked(1, 99), 99);
    let both = Barrier::new(2);
    let seen = on_threads(2, |test| {
        isolated(|| {
            let first = mocked(1, test);
            both.wait();
            let stats = memo::all_stats();
            assert!(stats.len() == 1 && stats[0].1.misses == 1 && stats[0].1.entries == 1);
            let second = mocked(1, 50);
            memo::clear("mocked").unwrap();
            [first, second, mocked(1, 51)]
        })
    });
    assert_eq!(seen, [[0, 0, 51], [1, 1, 51]]);
    assert_eq!((mocked(1, 0), memo::stats("mocked").misses), (99, 1));
}

#[test]
fn a_context_carries_the_scope_which_ends_with_the_last_of_them() {
    let (memory, disk) = (MemoryCache::new("carried", &()), DiskCache::new("carried", &()));
    let value = Arc::new(7);
    let (context, entry) = block_on(isolated_async(async {
        memory.insert(&1, value.clone());
        disk.insert(&1, 8_u8);
        (CallContext::current(), disk.path::<u8>(&1).unwrap())
    }));
    let get = || memory.get::<Arc<i32>>(&1).map(|value| *value);
    let elsewhere = || (get(), context.enter(|| (get(), disk.get::<u8>(&1), isolated(get))), get());
    let seen = thread::scope(|scope| scope.spawn(elsewhere).join().unwrap());
    assert_eq!((seen, entry.exists()), ((None, (Some(7), Some(8), None), None), true));
    drop(context);
    assert_eq!((Arc::strong_count(&value), entry.exists()), (1, false));
}

#[test]
fn a_scope_leaves_the_configured_root_alone() {
    let program = Program::new(|| {
        #[memoize(memory, disk, version = 1, key = ())]
        fn stored(mock: u8) -> u8 {
            mock
        }
        assert_eq!([1, 2].map(|mock| isolated(|| [stored(mock), stored(0)])), [[1, 1], [2, 2]]);
    });
    let root = Root::new();
    program.run(&root).was_quiet();
    assert!(!root.exists());
}

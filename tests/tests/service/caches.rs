//! The run-time caches in a task, their bound, and the statistics of all caches.

use std::time::Duration;

use futures_executor::block_on;
use memo::{DiskCache, MemoryCache};
use memo_tests::{Root, Runs};

#[tokio::test(flavor = "multi_thread")]
async fn tasks_that_ask_a_cache_for_one_key_compute_it_once() {
    static RUNS: Runs = Runs::new();
    async fn slow() -> &'static str {
        tokio::time::sleep(Duration::from_millis(20)).await;
        RUNS.of("value")
    }
    let root = Root::new();
    let tasks = Vec::from_iter((0..20).map(|_| {
        let (memory, disk) =
            (MemoryCache::new("tasks", &()), DiskCache::new("tasks", &()).dir(&root));
        tokio::spawn(async move {
            let stored =
                disk.get_or_insert_with_async("key", async { slow().await.to_owned() }).await;
            (memory.get_or_insert_with_async("key", slow).await, stored)
        })
    }));
    for task in tasks {
        assert_eq!(task.await.unwrap(), ("value", "value".into()));
    }
    assert_eq!((RUNS.count(), root.entries().len()), (2, 1));
}

#[test]
fn an_async_failure_is_not_stored_and_a_hit_runs_no_closure() {
    let cache = MemoryCache::new("async-failures", &());
    let get = |result: Result<u8, &'static str>| {
        block_on(cache.try_get_or_insert_with_async(&1, async || result))
    };
    assert_eq!([get(Err("down")), get(Ok(1)), get(Err("down"))], [Err("down"), Ok(1), Ok(1)]);
    let never = || -> std::future::Ready<u8> { panic!("a hit computes nothing") };
    assert_eq!(block_on(cache.get_or_insert_with_async(&1, never)), 1);
}

#[test]
fn a_handles_bound_counts_the_entries_that_came_before_it() {
    let cache = MemoryCache::new("bounded-late", &());
    (0..50).for_each(|n| cache.insert(&n, n));
    cache.clone().max_entries(5).insert(&50, 50);
    assert_eq!((0..=50).filter(|n| cache.get(n) == Some(*n)).count(), 5);
    let stats = memo::stats("bounded-late");
    assert_eq!((cache.get(&50), stats.entries, stats.evictions), (Some(50), 5, 46));
}

#[test]
fn all_stats_lists_each_cache_and_serializes() {
    let cache = MemoryCache::new("listed", &());
    (0..3).for_each(|n| assert_eq!(cache.get_or_insert_with(&(n % 2), || n % 2), n % 2));
    cache.remove(&0);
    let all = memo::all_stats();
    assert!(all.is_sorted_by_key(|(name, _)| name));
    let (_, stats) = all.iter().find(|(name, _)| name == "listed").unwrap();
    let json = serde_json::to_value(stats).unwrap();
    assert_eq!([&json["hits"], &json["reasons"]["new"], &json["entries"]], [1, 2, 1]);
}

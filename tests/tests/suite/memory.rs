//! The memory tier lets go of what it must, and allocates nothing on a hit.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    sync::Arc,
    time::Duration,
};

use memo::{MemoryCache, memoize};
use memo_tests::{sleep, until};

thread_local!(static ALLOCATED_BYTES: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED_BYTES.set(ALLOCATED_BYTES.get() + layout.size());
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_hit_with_a_small_key_allocates_nothing() {
    #[derive(serde::Serialize)]
    struct Settings {
        name: &'static str,
        rate: f64,
        layers: [u8; 3],
    }
    #[memoize(ttl = "1h", max_entries = 4)]
    fn frames(settings: &Settings, seconds: u64) -> f64 {
        settings.rate * seconds as f64
    }
    let call =
        || frames(&Settings { name: "a name of some length", rate: 2.0, layers: [1, 2, 3] }, 1000);
    assert_eq!([call(), call()], [2000.0; 2]);
    let before = ALLOCATED_BYTES.get();
    assert_eq!((call(), ALLOCATED_BYTES.get()), (2000.0, before));
}

#[test]
fn an_async_hit_reads_and_decodes_a_large_value_off_the_executor() {
    #[memoize(disk, version = 1)]
    async fn floats() -> Vec<f32> {
        vec![0.5; 4 << 20]
    }
    #[memoize(memory, disk, version = 1)]
    async fn texts() -> Option<Arc<Vec<String>>> {
        Some(Arc::new(vec!["x".repeat(1 << 16); 64]))
    }
    let program = memo_tests::Program::new(|| {
        let before = ALLOCATED_BYTES.get();
        let (floats, texts) = futures_executor::block_on(async { (floats().await, texts().await) });
        assert_eq!(
            (floats.len(), floats[1 << 21], texts.unwrap()[63].len()),
            (4 << 20, 0.5, 1 << 16)
        );
        if memo_tests::argument() == "hit" {
            assert_eq!((memo::stats("floats").hits, memo::stats("texts").hits), (1, 1));
            let allocated = ALLOCATED_BYTES.get() - before;
            assert!(allocated < 1 << 20, "the executor allocated {allocated} bytes");
        }
    });
    let root = memo_tests::Root::new();
    ["miss", "hit"].into_iter().for_each(|kind| program.with(kind).run(&root).was_quiet());
}

#[test]
fn keys_on_either_side_of_the_small_size_hit_and_stay_apart() {
    thread_local!(static RUNS: Cell<usize> = const { Cell::new(0) });
    #[memoize]
    fn length(text: &str, zeros: &[u64], wide: u64) -> usize {
        RUNS.set(RUNS.get() + 1);
        text.len() + 1000 * zeros.len() + wide.count_ones() as usize
    }
    for _ in 0..2 {
        for (len, zeros) in (0..300).flat_map(|len| [(len, 0), (len, 1), (len, 27)]) {
            for wide in [0, u64::MAX] {
                let expected = len + 1000 * zeros + wide.count_ones() as usize;
                assert_eq!(length(&"\0".repeat(len), &vec![0; zeros], wide), expected);
            }
        }
        assert_eq!(RUNS.get(), 1800);
    }
    assert_eq!(memo::stats("length").hits, 1800);
}

#[test]
fn a_number_is_no_hit_for_another_type_of_number() {
    let cache = MemoryCache::new("number-types", &());
    cache.insert("key", 7_u64);
    assert_eq!(cache.get::<u64>("key"), Some(7));
    assert_eq!((cache.get::<usize>("key"), cache.get::<i64>("key")), (None, None));
    assert_eq!(cache.get::<u8>("key"), None);
}

#[test]
fn an_expired_value_is_dropped_while_other_keys_are_used() {
    #[memoize(ttl = "30ms")]
    fn large(n: u8) -> Arc<u8> {
        Arc::new(n)
    }
    let first = Arc::downgrade(&large(1));
    sleep(40);
    assert_eq!(*large(2), 2);
    assert_eq!(first.strong_count(), 0);
}

#[test]
fn an_expired_value_is_dropped_when_nothing_is_called() {
    let cache = MemoryCache::new("idle", &()).ttl(Duration::from_millis(10));
    let value = Arc::downgrade(&cache.get_or_insert_with(&1, || Arc::new(1)));
    until(|| value.strong_count() == 0);
    assert_eq!(cache.get::<Arc<i32>>(&1), None);
}

#[test]
fn stale_if_error_keeps_an_expired_value() {
    #[memoize(ttl = "1ms", stale_if_error)]
    fn kept(n: u8) -> Result<Arc<u8>, ()> {
        Ok(Arc::new(n))
    }
    let first = Arc::downgrade(&kept(1).unwrap());
    sleep(5);
    assert_eq!(kept(2), Ok(2.into()));
    assert_eq!(first.strong_count(), 1);
}

#[test]
fn evicted_replaced_and_cleared_values_are_dropped() {
    #[memoize(cache = "dropped", max_entries = 3)]
    fn bounded(n: u8) -> Arc<u8> {
        Arc::new(n)
    }
    let mut all: Vec<_> = (0..50).map(|n| Arc::downgrade(&bounded(n))).collect();
    for n in 0..5 {
        let value = Arc::new(n);
        all.push(Arc::downgrade(&value));
        MemoryCache::new("dropped", &()).insert("one", value);
    }
    let alive = || all.iter().filter(|value| value.strong_count() > 0).count();
    assert_eq!(alive(), 3 + 1);
    let root = memo_tests::Root::new();
    root.scope(|| memo::clear("dropped")).unwrap();
    assert_eq!((alive(), root.exists()), (0, false));
}

#[test]
fn a_values_clone_and_drop_may_use_its_own_cache() {
    struct Meddler;
    impl Clone for Meddler {
        fn clone(&self) -> Self {
            MemoryCache::new("meddled", &()).insert("cloned", true);
            Self
        }
    }
    impl Drop for Meddler {
        fn drop(&mut self) {
            MemoryCache::new("meddled", &()).insert("dropped", true);
        }
    }
    let cache = MemoryCache::new("meddled", &());
    cache.insert("meddler", Meddler);
    cache.insert("meddler", Meddler);
    assert!(cache.get::<Meddler>("meddler").is_some() && cache.remove("meddler"));
    assert_eq!((cache.get("cloned"), cache.get("dropped")), (Some(true), Some(true)));
}

//! What a bounded table keeps, and that it really drops the rest.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_executor::block_on;
use memo::{__private::testing::advance_clock, MemoryCache, memoize};
use memo_tests::{Program, Root, Runs, until};

fn alive<T: ?Sized>(values: &[Weak<T>]) -> Vec<Arc<T>> {
    values.iter().filter_map(Weak::upgrade).collect()
}

#[test]
fn the_values_in_memory_never_outweigh_max_bytes_or_outnumber_max_entries() {
    #[memoize(max_bytes = "1kB", weigh = |value| value.len(), max_entries = 12)]
    fn weighed(len: usize) -> Arc<[u8]> {
        vec![0; len].into()
    }
    let (mut random, mut all) = (fastrand::Rng::with_seed(1), Vec::<Weak<[u8]>>::new());
    for step in 0..3000 {
        let len = random.usize(..if step % 1000 < 500 { 400 } else { 40 });
        let value = weighed(len);
        assert_eq!((value.len(), Arc::strong_count(&value)), (len, 2), "the newest is kept");
        all.retain(|old| old.upgrade().is_some_and(|old| old.len() != len));
        all.push(Arc::downgrade(&value));
        let kept = alive(&all);
        assert!(kept.len() <= 12 && kept.iter().map(|value| value.len()).sum::<usize>() <= 1000);
        assert_eq!(memo::stats("weighed").entries, kept.len() as u64);
    }
    assert_eq!(all.len(), 12);
}

#[test]
fn a_value_over_max_bytes_is_returned_evicts_nothing_and_warns() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(max_bytes = 100, weigh = str::len)]
        async fn text(len: usize) -> Result<String, ()> {
            RUNS.of(Ok("x".repeat(len)))
        }
        for len in [100, 101, 101, 100] {
            assert_eq!(block_on(text(len)).unwrap().len(), len);
        }
        assert_eq!((RUNS.count(), memo::stats("text").evictions), (3, 0));
    });
    program.run(&Root::new()).warned_once(&["text", "101 bytes", "`max_bytes` is 100"]);
}

#[test]
fn a_value_from_the_disk_and_an_item_of_a_batch_are_weighed() {
    static RUNS: Runs = Runs::new();
    const BOUND: usize = 25;
    #[memoize(memory, disk, version = 1, batch = items, max_bytes = BOUND, weigh = |_| 10)]
    fn doubled(items: &[u32]) -> Vec<u32> {
        items.iter().map(|item| RUNS.of(2 * item)).collect()
    }
    Root::new().scope(|| {
        for _ in 0..3 {
            assert_eq!(doubled(&[1, 2, 3, 4]), [2, 4, 6, 8]);
            assert_eq!((RUNS.count(), memo::stats("doubled").entries), (4, 2));
        }
    });
}

#[test]
fn a_bound_of_literals_is_not_cut_to_32_bits() {
    #[memoize(max_bytes = 8 << 30, weigh = |_| 3_u64 << 30)]
    fn huge(n: u8) -> u8 {
        n
    }
    assert_eq!([huge(1), huge(2), huge(3)], [1, 2, 3]);
    assert_eq!(memo::stats("huge").entries, 2);
}

#[test]
fn a_scan_displaces_no_entry_that_is_in_use() {
    static RUNS: Runs = Runs::new();
    #[memoize(max_entries = 100)]
    fn scanned(n: u32) -> u32 {
        RUNS.of(n)
    }
    for n in (0..80).chain(0..80).chain(1000..6000).chain(0..80) {
        assert_eq!(scanned(n), n);
    }
    assert_eq!(RUNS.count(), 80 + 5000);
}

#[test]
fn new_favourites_displace_old_ones() {
    let (cache, runs) = (MemoryCache::new("favourites", &()).max_entries(100), Runs::new());
    let misses_of_pass = |first: u32| {
        let before = runs.count();
        (first..first + 90)
            .for_each(|n| assert_eq!(cache.get_or_insert_with(&n, || runs.of(n)), n));
        runs.count() - before
    };
    for first in [0, 1000, 2000] {
        let misses = Vec::from_iter((0..30).map(|_| misses_of_pass(first)));
        assert_eq!(misses[29], 0);
    }
}

#[test]
fn zipf_keys_with_scans_hit_well_above_what_lru_would() {
    let (mut total, mut random) = (0.0, fastrand::Rng::with_seed(1));
    let up_to = Vec::from_iter((1..=100_000).map(|rank| {
        total += f64::from(rank).powf(-0.9);
        total
    }));
    let (cache, runs) = (MemoryCache::new("zipf", &()).max_entries(1000), Runs::new());
    for call in 0..30_000 {
        let draw = random.f64() * total;
        let is_scan = call % 10_000 >= 8000;
        let key = if is_scan { 100_000 + call } else { up_to.partition_point(|sum| *sum < draw) };
        assert_eq!(cache.get_or_insert_with(&key, || runs.of(key)), key);
    }
    let percent = 100.0 - runs.count() as f64 / 300.0;
    assert!(percent > 31.0, "{percent}% of the calls hit");
}

#[test]
fn an_idle_value_is_dropped_with_no_call_and_one_in_use_stays() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(idle = "10m")]
        fn model(n: u8) -> Arc<u8> {
            RUNS.of(Arc::new(n))
        }
        let [used, unused] = [1, 2].map(|n| Arc::downgrade(&model(n)));
        for _ in 0..5 {
            advance_clock(Duration::from_secs(6 * 60));
            assert_eq!(*model(1), 1);
        }
        until(|| unused.strong_count() == 0);
        assert_eq!((used.strong_count(), RUNS.count()), (1, 2));
        advance_clock(Duration::from_secs(11 * 60));
        assert_eq!((*model(1), RUNS.count(), used.strong_count()), (1, 3, 0));
    });
    program.with_periods_divided_by(20).run(&Root::new()).was_quiet();
}

#[test]
fn idle_frees_what_stale_if_error_keeps_and_what_valid_if_refuses() {
    let program = Program::new(|| {
        #[memoize(ttl = "1s", stale_if_error, idle = "10m")]
        fn kept() -> Result<Arc<u8>, ()> {
            Ok(Arc::new(1))
        }
        #[memoize(valid_if = |_| false, idle = "10m")]
        fn refused() -> Arc<u8> {
            Arc::new(2)
        }
        let values = [kept().unwrap(), refused()].map(|value| Arc::downgrade(&value));
        assert_eq!(alive(&values).len(), 2);
        advance_clock(Duration::from_secs(11 * 60));
        until(|| alive(&values).is_empty());
    });
    program.with_periods_divided_by(20).run(&Root::new()).was_quiet();
}

#[test]
fn each_value_goes_at_its_own_time_although_slots_are_used_again() {
    let program = Program::new(|| {
        let (mut random, mut kept) = (fastrand::Rng::with_seed(1), [const { None }; 40]);
        let cache = |hours: u64| {
            MemoryCache::new("slots", &()).ttl(Duration::from_secs(hours * 3600 - 1800))
        };
        for hour in 0..200 {
            for _ in 0..30 {
                let (key, hours) = (random.usize(..kept.len()), random.u64(1..9));
                let value = Arc::new(key);
                kept[key] = Some((Arc::downgrade(&value), hour + hours));
                cache(hours).insert(&key, value);
            }
            let removed = random.usize(..kept.len());
            cache(1).remove(&removed);
            kept[removed] = None;
            for (value, until) in kept.iter().flatten() {
                assert_eq!(value.strong_count(), usize::from(hour < *until));
            }
            advance_clock(Duration::from_secs(3600));
        }
    });
    program.run(&Root::new()).was_quiet();
}

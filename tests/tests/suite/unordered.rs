//! The sets of other crates: their order counts in a key and a result only where it has a meaning.

use std::{
    collections::BinaryHeap,
    hash::{BuildHasherDefault, DefaultHasher},
    sync::{Arc, RwLock},
};

use dashmap::{DashMap, DashSet};
use memo::{DiskCache, canonical_json, memoize};
use memo_tests::{Root, Runs};
use serde::{Deserialize, Serialize, Serializer, de::DeserializeOwned};

fn numbers() -> std::ops::Range<u32> {
    0..50
}

/// `make` gives equal collections, each with a hasher of its own.
#[track_caller]
fn hits_as_argument_and_as_result<T: Serialize + DeserializeOwned + 'static>(make: fn() -> T) {
    #[memoize(disk, version = 1, skip(runs, make))]
    fn rebuilt<T: Serialize + DeserializeOwned + 'static>(
        _like: &T,
        runs: &Runs,
        make: fn() -> T,
    ) -> T {
        runs.of(make())
    }
    let (runs, text) = (Runs::new(), canonical_json(&make()));
    Root::new().scope(|| {
        for _ in 0..3 {
            assert_eq!(canonical_json(&rebuilt(&make(), &runs, make)), text);
        }
    });
    assert_eq!(runs.count(), 1);
}

#[test]
fn unordered_collections_hit_as_arguments_and_as_results() {
    hits_as_argument_and_as_result(|| numbers().collect::<DashSet<_>>());
    hits_as_argument_and_as_result(|| numbers().zip(numbers()).collect::<DashMap<_, _>>());
    hits_as_argument_and_as_result(|| numbers().collect::<im::HashSet<u32>>());
    hits_as_argument_and_as_result(|| numbers().zip(numbers()).collect::<im::HashMap<u32, u32>>());
    hits_as_argument_and_as_result(|| numbers().collect::<papaya::HashSet<_>>());
    hits_as_argument_and_as_result(|| numbers().collect::<scc::HashSet<_>>());
    hits_as_argument_and_as_result(|| numbers().collect::<BinaryHeap<_>>());
}

#[test]
fn an_unordered_set_is_recognized_inside_other_types() {
    #[derive(Serialize, Deserialize)]
    struct Nested {
        shared: Arc<RwLock<DashSet<u32>>>,
        listed: Vec<Option<Box<DashSet<u32>>>>,
        of_lists: DashSet<im::Vector<u32>>,
    }
    hits_as_argument_and_as_result(|| Nested {
        shared: Arc::new(RwLock::new(numbers().collect())),
        listed: vec![Some(Box::new(numbers().collect()))],
        of_lists: numbers().map(|n| im::vector![n, 0]).collect(),
    });
    let of_lists = DashSet::<_>::from_iter([im::vector![3, 1], im::vector![2, 0]]);
    assert_eq!(canonical_json(&of_lists).unwrap(), "[[2, 0], [3, 1]]");
}

#[test]
fn a_collection_whose_order_repeats_keeps_it_in_its_key() {
    #[track_caller]
    fn keeps_order(collection: impl Serialize) {
        let listed = serde_json::to_string(&collection).unwrap().replace(',', ", ");
        assert_ne!(canonical_json(&Vec::from_iter(numbers())).unwrap(), listed);
        assert_eq!(canonical_json(&collection).unwrap(), listed);
    }
    keeps_order(numbers().rev().collect::<indexmap::IndexSet<_>>());
    keeps_order(numbers().rev().collect::<im::Vector<_>>());
    keeps_order(numbers().collect::<BinaryHeap<_>>());
    keeps_order(numbers().collect::<DashSet<_, BuildHasherDefault<DefaultHasher>>>());
}

#[test]
fn a_set_that_was_stored_with_the_digest_of_a_list_still_hits() {
    /// Hides the set's type, so that its digest is that of a list, as release 0.1.0 took it.
    struct Stored(DashSet<u32>);
    static IS_HIDDEN: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(true);
    impl Serialize for Stored {
        fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            if IS_HIDDEN.load(std::sync::atomic::Ordering::SeqCst) {
                out.serialize_some(&self.0.iter().map(|n| *n).collect::<Vec<_>>())
            } else {
                out.serialize_some(&self.0)
            }
        }
    }
    impl<'de> Deserialize<'de> for Stored {
        fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
            Option::deserialize(input).map(|set| Self(set.unwrap_or_default()))
        }
    }
    let root = Root::new();
    let cache = DiskCache::new("sets", &()).dir(&root);
    cache.insert(&1, Stored(DashSet::from_iter([7])));
    IS_HIDDEN.store(false, std::sync::atomic::Ordering::SeqCst);
    assert!(cache.get::<Stored>(&1).is_some_and(|stored| stored.0.contains(&7)));
}

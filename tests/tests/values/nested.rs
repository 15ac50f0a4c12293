//! Large `Array`s inside other values.
#![cfg(target_os = "linux")]

use std::{
    collections::HashMap,
    fs::{self, File},
    os::unix::fs::FileExt,
    sync::Arc,
};

use futures_executor::block_on;
use memo::{Array, DiskCache, memoize};
use memo_tests::{Program, Root, Runs, argument, note, noted};
use serde::{Deserialize, Serialize};

use crate::{flip_bit, is_mapped};

const MIB: usize = 1 << 20;

fn filled<T: memo::Element>(element: T, len: usize) -> Array<T> {
    Array::from_vec(vec![element; len], &[len]).unwrap()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Model {
    name: String,
    odd: Array<u8>,
    layers: HashMap<String, Array<f64>>,
    list: Vec<Arc<Array<i32>>>,
    small: Array<u8>,
}

fn model(seed: u8) -> Model {
    let layer = |n: u8| (format!("layer {n}"), filled(f64::from(seed + n), MIB / 8));
    Model {
        name: "name".into(),
        odd: filled(seed, MIB + 1),
        layers: (0..4).map(layer).collect(),
        list: vec![filled(-1, MIB / 4).into()],
        small: filled(seed, MIB - 1),
    }
}

#[track_caller]
fn assert_mapped(hit: &Model, root: &Root) {
    assert!(is_mapped(&hit.odd, root) && is_mapped(&hit.list[0], root));
    assert!(hit.layers.values().all(|it| is_mapped(it, root) && it.as_ptr().addr() % 64 == 0));
    assert!(!is_mapped(&hit.small, root));
}

#[test]
fn arrays_from_1_mib_are_mapped_in_structs_maps_vecs_and_arcs() {
    #[memoize(disk, skip(runs))]
    fn plain(seed: u8, runs: &Runs) -> Model {
        runs.of(model(seed))
    }
    #[memoize(disk, skip(runs))]
    async fn awaited(seed: u8, runs: &Runs) -> Result<Arc<Model>, ()> {
        runs.of(Ok(model(seed).into()))
    }
    #[memoize(disk, batch = seeds, skip(runs))]
    fn batched(seeds: &[u8], runs: &Runs) -> Vec<Model> {
        runs.of(seeds.iter().copied().map(model).collect())
    }
    let (root, runs) = (Root::new(), Runs::new());
    let ask = || {
        let awaited = block_on(memo::with_dir_async(&root, awaited(1, &runs))).unwrap();
        let mut all = vec![root.scope(|| plain(0, &runs)), Arc::unwrap_or_clone(awaited)];
        all.extend(root.scope(|| batched(&[2, 3], &runs)));
        all
    };
    let (computed, hits) = (ask(), ask());
    hits.iter().for_each(|hit| assert_mapped(hit, &root));
    fs::remove_dir_all(&root).unwrap();
    assert_eq!((runs.count(), &hits), (3, &computed));
}

#[test]
fn arrays_are_mapped_in_untagged_and_flattened_types() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Number(u8),
        Model {
            #[serde(flatten)]
            model: Model,
        },
    }
    let root = Root::new();
    let cache = DiskCache::new("loose", &()).dir(&root);
    cache.insert(&(), Loose::Model { model: model(1) });
    let Some(Loose::Model { model: hit }) = cache.get(&()) else { panic!("a miss") };
    assert_mapped(&hit, &root);
    assert_eq!(hit, model(1));
}

#[test]
fn arrays_are_mapped_beside_much_other_data() {
    let root = Root::new();
    let cache = DiskCache::new("beside", &()).dir(&root);
    let value = (vec!["x".repeat(1000); 17_000], model(1));
    cache.insert(&(), value.clone());
    let hit: (Vec<String>, Model) = cache.get(&()).unwrap();
    assert_mapped(&hit.1, &root);
    assert!(hit == value);
}

#[test]
fn an_array_that_a_value_holds_twice_is_stored_once() {
    let root = Root::new();
    let cache = DiskCache::new("tied", &()).dir(&root);
    let square = Array::from_vec(vec![1_u8; MIB], &[1024, 1024]).unwrap();
    let value = (filled(1_u8, MIB), filled(1_u8, MIB), square, filled(1_i8, MIB));
    cache.insert(&(), value.clone());
    assert_eq!(cache.get(&()), Some(value));
    assert_eq!(root.entry().metadata().unwrap().len() as usize / MIB, 3);
}

#[test]
fn a_changed_element_type_or_field_name_is_a_miss() {
    macro_rules! editions {
        ($($name:ident { $field:ident: $element:ty })*) => {$(
            mod $name {
                #[derive(serde::Serialize, serde::Deserialize)]
                pub struct Value {
                    #[serde(alias = "weights")]
                    pub $field: memo::Array<$element>,
                }
            }
        )*};
    }
    editions!(first { weights: u32 } same { weights: u32 } float { weights: f32 } renamed { bias: u32 });
    let root = Root::new();
    let cache = DiskCache::new("edited", &()).dir(&root);
    cache.insert(&(), first::Value { weights: filled(7, MIB) });
    assert!(cache.get::<float::Value>(&()).is_none() && cache.get::<renamed::Value>(&()).is_none());
    assert!(is_mapped(&cache.get::<same::Value>(&()).unwrap().weights, &root));
}

#[test]
fn damage_is_a_miss_except_in_the_content_of_arrays_of_over_64_mib_in_all() {
    let root = Root::new();
    let cache = DiskCache::new("nested-damage", &()).dir(&root);
    let mut damaged = 0;
    for (len, content_is_checked) in [(MIB, true), (33 * MIB, false)] {
        cache.insert(&(), (7_u8, filled(1_u8, len), filled(2_u8, len)));
        let file = File::options().read(true).write(true).open(root.entry()).unwrap();
        let mut misses_if_changed_at = |at: u64| {
            let mut old = [0];
            file.read_exact_at(&mut old, at).unwrap();
            file.write_all_at(&[old[0] ^ 1], at).unwrap();
            let is_miss = cache.get::<(u8, Array<u8>, Array<u8>)>(&()).is_none();
            file.write_all_at(&old, at).unwrap();
            damaged += u64::from(is_miss);
            is_miss
        };
        // The entry ends in the footer, the key `null` and the trailer's 69 bytes.
        let footer = file.metadata().unwrap().len() - 16 - 4 - 69;
        assert!([1, 40, footer, footer + 15].into_iter().all(&mut misses_if_changed_at));
        assert_eq!(misses_if_changed_at(len as u64), content_is_checked);
        assert!(cache.get::<(u8, Array<u8>, Array<u8>)>(&()).is_some());
    }
    assert_eq!(damaged, 9);
}

#[test]
fn a_verified_hit_sees_changed_content_but_not_hash_order() {
    let program = Program::new(|| {
        #[memoize(disk, version = 1)]
        fn impure() -> Model {
            note("runs", "");
            Model { odd: filled(argument().parse().unwrap(), MIB), ..model(0) }
        }
        impure();
    });
    let (root, verifying) = (Root::new(), program.env("MEMO_VERIFY_PERCENT", "100"));
    program.with(1).run(&root);
    verifying.with(1).run(&root).was_quiet();
    verifying.with(2).run(&root).warned_once(&["differs from the stored one"]);
    flip_bit(&root.entry(), 2 * MIB);
    program.with(2).run(&root).warned_once(&["damaged"]);
    assert_eq!(noted(root.beside("runs")).len(), 4);
}

#[test]
fn a_hit_that_is_stored_again_keeps_its_arrays() {
    let root = Root::new();
    let cache = DiskCache::new("again", &()).dir(&root);
    cache.insert(&1, model(1));
    cache.insert(&2, (0_u8, cache.get::<Model>(&1).unwrap()));
    assert_eq!(cache.get(&2), Some((0_u8, model(1))));
}

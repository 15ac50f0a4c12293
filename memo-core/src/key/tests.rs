use std::collections::{BTreeMap, HashMap, HashSet};

use proptest::{
    collection::{btree_map, btree_set, vec},
    prelude::*,
};
use serde::Serialize;
use sha1::{Digest, Sha1};

use super::{KeyText, Small, standalone, text_of};
use crate::{seeded, store::hex};

/// Small domains, so that near misses are common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
enum Tree {
    Leaf,
    Number(i128),
    Text(String),
    Maybe(Option<Option<()>>),
    List(Vec<Tree>),
    Pair(Box<Tree>, Box<Tree>),
    Fields { b: Option<Box<Tree>>, a: bool },
    Map(BTreeMap<Tree, Tree>),
    Optional(BTreeMap<Option<String>, ()>),
}

fn trees() -> impl Strategy<Value = Tree> {
    let word =
        || proptest::sample::select(&["", "a", "null", "\", \"", "é"][..]).prop_map(String::from);
    let leaves = prop_oneof![
        Just(Tree::Leaf),
        (-1..2_i128, proptest::sample::select(&[0, 8, 55, 56, 63, 64, 126][..]))
            .prop_map(|(n, by)| Tree::Number(n << by)),
        word().prop_map(Tree::Text),
        any::<Option<Option<()>>>().prop_map(Tree::Maybe),
        btree_map(proptest::option::of(word()), Just(()), ..2).prop_map(Tree::Optional),
    ];
    leaves.prop_recursive(3, 40, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), ..30).prop_map(Tree::List),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| Tree::Pair(a.into(), b.into())),
            (proptest::option::of(inner.clone()), any::<bool>())
                .prop_map(|(b, a)| Tree::Fields { b: b.map(Box::new), a }),
            btree_map(inner.clone(), inner, ..3).prop_map(Tree::Map),
        ]
    })
}

/// The bytes that `Small` writes after its first word, unless it gives up.
fn small(value: &impl Serialize) -> Option<Vec<u8>> {
    let mut room = [0; _];
    let mut key = Small::new(&mut room, [0; _]);
    key.argument(value);
    Some(bytemuck::cast_slice(&key.words()?[1..]).to_vec())
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_small_key_has_the_writers_bytes(
        trees in vec(trees(), 24),
        numbers in any::<(u8, i32, u64, i64, u128, f32, f64, char)>(),
    ) {
        prop_assert_eq!(small(&numbers), standalone(&numbers).ok());
        let written: Vec<_> = trees.iter().filter_map(|tree| Some((tree, small(tree)?))).collect();
        prop_assert!(!written.is_empty());
        for (tree, bytes) in written {
            prop_assert_eq!(bytes, standalone(tree).unwrap());
        }
    }

    #[test]
    fn values_keys_and_texts_are_equal_together(trees in vec(trees(), 24)) {
        let keyed: Vec<_> = trees.iter().map(|tree| {
            let key = standalone(tree).unwrap();
            (tree, text_of(&key), key)
        }).collect();
        for (a, b) in keyed.iter().flat_map(|a| keyed.iter().map(move |b| (a, b))) {
            prop_assert_eq!(a.0 == b.0, a.1 == b.1, "{} and {}", a.1, b.1);
            prop_assert_eq!(a.0 == b.0, a.2 == b.2, "{} and {}", a.1, b.1);
        }
    }

    #[test]
    fn hash_order_changes_no_key(trees in vec(trees(), ..12)) {
        let key = || {
            let set: HashSet<_> = trees.iter().collect();
            let map: HashMap<_, _> = trees.iter().map(|tree| (tree, &set)).collect();
            standalone(&map).unwrap()
        };
        prop_assert_eq!(key(), key());
    }

    #[test]
    fn a_hash_set_has_the_key_of_its_sorted_list(numbers in btree_set(any::<u16>(), ..60)) {
        let set: HashSet<_> = numbers.iter().collect();
        prop_assert_eq!(standalone(&(set, 1)).unwrap(), standalone(&(numbers, 1)).unwrap());
    }

    #[test]
    fn a_float_reads_back_from_its_text(x in any::<f64>(), y in any::<f32>()) {
        prop_assert_eq!(crate::canonical_json(&x).unwrap().parse::<f64>().unwrap().to_bits(), x.to_bits());
        prop_assert_eq!(crate::canonical_json(&y).unwrap().parse::<f32>().unwrap().to_bits(), y.to_bits());
    }
}

#[test]
fn text_of_any_length_is_small_while_it_fits() {
    for len in 0..300 {
        let text: String = ('a'..='z').cycle().take(len).collect();
        assert_eq!(small(&text), standalone(&text).ok().filter(|_| len <= 246), "{len}");
    }
}

#[test]
fn streaming_hashes_the_whole_text_and_keeps_4_kib_of_it() {
    for len in [0, 4094, 4095, 16_382, 16_383, 16_384, 100_000] {
        let key = standalone(&"x".repeat(len)).unwrap();
        let (whole, KeyText { name, text, .. }) = (text_of(&key), KeyText::of(&key));
        assert_eq!(whole.len(), len + 2);
        assert_eq!(name, hex(&Sha1::digest(&whole)));
        let cut = whole.get(..4096).filter(|_| whole.len() > 4096);
        let cut = cut.map(|start| format!("{start}... blake3:{}", blake3::hash(whole.as_bytes())));
        assert_eq!(text, cut.unwrap_or(whole));
    }
}

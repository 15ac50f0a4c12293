//! What comes back from disk, and what is refused.

use std::{collections::HashMap, fmt::Debug, net::IpAddr};

use memo::{DiskCache, memoize};
use memo_tests::{Program, Root, Runs, argument, note, noted};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

#[track_caller]
fn comes_back<V: Serialize + DeserializeOwned + PartialEq + Debug + Clone + 'static>(value: V) {
    let (root, runs) = (Root::new(), Runs::new());
    let cache = DiskCache::new("values", &()).dir(&root);
    for _ in 0..2 {
        assert_eq!(cache.get_or_insert_with(&(), || runs.of(value.clone())), value);
    }
    assert_eq!(runs.count(), 1);
}

#[test]
fn types_that_bincode_cannot_read_come_back_too() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Number(u8),
        Array(memo::Array<i16>),
        Words(Vec<String>),
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Point { x: f32 },
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Sparse {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        first: Option<u8>,
        second: u8,
    }
    comes_back([Untagged::Number(1), Untagged::Words(vec!["a".into()])]);
    comes_back(Untagged::Array(memo::Array::from_vec(vec![-1, 2], &[2]).unwrap()));
    comes_back(Tagged::Point { x: 0.1 });
    comes_back([Sparse { first: None, second: 1 }, Sparse { first: None, second: 0 }]);
    comes_back(serde_json::json!({"a": [1, -2, 0.5, null], "b": {"c": "d"}}));
    comes_back((
        IpAddr::from([127, 0, 0, 1]),
        u128::MAX,
        (0..100).map(|n| (n, ())).collect::<HashMap<u8, ()>>(),
    ));
    comes_back(indexmap::IndexMap::from([(2, None::<u8>), (1, Some(1))]));
}

/// Each pair is one type before and after an edit, under one adopted id.
#[test]
fn a_type_that_changed_under_a_pinned_version_is_a_miss() {
    let program = Program::new(|| {
        macro_rules! editions {
            ($($name:ident { $type:item $value:expr })*) => {$(
                mod $name {
                    #[derive(Debug, serde::Serialize, serde::Deserialize)]
                    $type

                    #[memo::memoize(cache = "pinned", disk, version = "@0123456789abcdef")]
                    pub fn make() -> Value {
                        memo_tests::note("runs", stringify!($name));
                        $value
                    }
                }
                if argument() == stringify!($name) {
                    let fresh = memo::with_mode(memo::Mode::Off, $name::make);
                    assert_eq!(format!("{:?}", $name::make()), format!("{fresh:?}"));
                }
            )*};
        }
        editions! {
            plain { pub struct Value { a: u32, b: u32 } Value { a: 1, b: 2 } }
            same { pub struct Value { a: u32, b: u32 } Value { a: 1, b: 2 } }
            swapped { pub struct Value { b: u32, a: u32 } Value { a: 1, b: 2 } }
            renamed { pub struct Value { a: u32, c: u32 } Value { a: 1, c: 5 } }
            signed { pub struct Value { a: i32, b: u32 } Value { a: -1, b: 2 } }
            float { pub struct Value { a: f32, b: u32 } Value { a: 1.0, b: 2 } }
            merged { pub struct Value { a: u64 } Value { a: 3 } }
            loose { pub struct Value { #[serde(default, skip_serializing_if = "Option::is_none")] a: Option<u8>, b: u8 } Value { a: None, b: 2 } }
            defaulted { pub struct Value { #[serde(default, skip_serializing_if = "Option::is_none")] a: Option<u8>, b: u8, #[serde(default)] c: u8 } Value { a: None, b: 2, c: 3 } }
            ordered { pub enum Value { Up, Down } Value::Up }
            reordered { pub enum Value { Down, Up } Value::Up }
        }
    });
    let edits =
        ["swapped", "renamed", "signed", "float", "merged"].map(|after| ("plain", after, 4));
    for (before, after, runs) in edits.into_iter().chain([
        ("plain", "same", 3),
        ("loose", "defaulted", 4),
        ("ordered", "reordered", 4),
    ]) {
        let root = Root::new();
        program.with(before).run(&root);
        match program.with(after).run(&root) {
            finished if after == "same" => finished.was_quiet(),
            finished => finished.warned_once(&["type of its result changed", "migrate"]),
        }
        assert_eq!(noted(root.beside("runs")).len(), runs, "{before} to {after}");
    }
}

#[test]
fn a_value_that_loses_a_skipped_field_is_returned_but_not_stored() {
    let program = Program::new(|| {
        #[derive(Debug, PartialEq, Serialize, Deserialize)]
        struct Index {
            score: f32,
            #[serde(skip)]
            lookup: u8,
        }
        #[memoize(disk)]
        fn index(score: f32, lookup: u8) -> Index {
            note("runs", format!("{score} {lookup}"));
            Index { score, lookup }
        }
        for _ in 0..2 {
            assert_eq!(
                [index(1.0, 7).lookup, index(1.0, 0).lookup, index(f32::NAN, 0).lookup],
                [7, 0, 0]
            );
        }
    });
    let root = Root::new();
    program.run(&root).warned_once(&["not stored", "#[serde(skip)]"]);
    assert_eq!(noted(root.beside("runs")), ["1 7", "1 0", "NaN 0", "1 7"]);
}

#[test]
fn a_value_that_survives_no_codec_still_stays_in_memory() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[derive(Clone, Serialize, Deserialize)]
        struct Lossy(#[serde(deserialize_with = "zero")] u8);
        fn zero<'a, D: serde::Deserializer<'a>>(from: D) -> Result<u8, D::Error> {
            u8::deserialize(from).map(|_| 0)
        }
        #[memoize(memory, disk)]
        fn lossy() -> Lossy {
            RUNS.of(Lossy(7))
        }
        assert_eq!(([lossy().0, lossy().0], RUNS.count()), ([7, 7], 1));
    });
    let root = Root::new();
    program.run(&root).warned_once(&["decodes to something else"]);
    assert!(root.entries().is_empty());
}

#[test]
fn a_vec_that_is_read_in_pieces_comes_back_whole_or_is_damaged() {
    static RUNS: Runs = Runs::new();
    #[memoize(cache = "pieces", disk)]
    fn ramp(len: u64) -> Vec<u64> {
        RUNS.of((0..len).collect())
    }
    let (root, len) = (Root::new(), (2 << 20) + 3);
    let is_right = || root.scope(|| ramp(len)).into_iter().eq(0..len);
    assert_eq!((is_right(), is_right(), RUNS.count()), (true, true, 1));
    let mut bytes = std::fs::read(root.entry()).unwrap();
    bytes[8 * len as usize - 1] ^= 1;
    std::fs::write(root.entry(), bytes).unwrap();
    assert_eq!((is_right(), is_right(), RUNS.count()), (true, true, 2));
    assert_eq!(memo::stats("pieces").reasons.damaged, 1);
}

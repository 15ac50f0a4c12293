//! A store holds no second copy of a large value.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashSet},
};

use memo::{DiskCache, memoize};
use memo_tests::{Program, Root, Runs, files, note, noted};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{codec_of, flip_bit};

/// This many lines make a large value.
const LINES: usize = 1700;

fn line(n: usize) -> String {
    format!("{n:010}").repeat(1000)
}

thread_local! {
    /// How many `Counted`s are alive, and the most that were.
    static ALIVE: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(from = "String")]
struct Counted(String);

impl From<String> for Counted {
    fn from(text: String) -> Self {
        let (now, most) = ALIVE.get();
        ALIVE.set((now + 1, most.max(now + 1)));
        Self(text)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        ALIVE.set((ALIVE.get().0 - 1, ALIVE.get().1));
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Item {
    text: Counted,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mark: Option<u8>,
}

/// The item at `unmarked` is one that bincode cannot read.
fn corpus(unmarked: usize) -> (Vec<Item>, BTreeMap<usize, Item>, HashSet<usize>) {
    let item = |n| Item { text: line(n).into(), mark: (n != unmarked).then_some(1) };
    let map = (LINES / 2..LINES).map(|n| (n, item(n)));
    ((0..LINES / 2).map(item).collect(), map.collect(), (0..100).collect())
}

/// Returns the codec.
#[track_caller]
fn comes_back<V: Serialize + DeserializeOwned + PartialEq + 'static>(make: impl Fn() -> V) -> u8 {
    let root = Root::new();
    let cache = DiskCache::new("large", &()).dir(&root);
    cache.insert(&(), make());
    assert!(cache.get(&()) == Some(make()));
    codec_of(&root.entry())
}

#[test]
fn a_store_decodes_a_small_share_at_a_time_and_still_checks_every_item() {
    for (unmarked, codec) in [(usize::MAX, 1), (333, 2), (LINES - 1, 2)] {
        let root = Root::new();
        let cache = DiskCache::new("large", &()).dir(&root);
        ALIVE.set((0, 0));
        cache.insert(&(), corpus(unmarked));
        assert!(ALIVE.get().1 < LINES + LINES / 10, "{} were alive", ALIVE.get().1);
        assert_eq!(codec_of(&root.entry()), codec);
        assert!(cache.get(&()) == Some(corpus(unmarked)));
    }
}

#[test]
fn a_type_that_refuses_a_part_of_itself_is_checked_whole() {
    #[derive(PartialEq, Serialize, Deserialize)]
    #[serde(try_from = "(usize, Vec<String>)")]
    struct Table(usize, Vec<String>);
    impl TryFrom<(usize, Vec<String>)> for Table {
        type Error = &'static str;

        fn try_from((len, rows): (usize, Vec<String>)) -> Result<Self, Self::Error> {
            if rows.len() == len { Ok(Self(len, rows)) } else { Err("a wrong length") }
        }
    }
    assert_eq!(comes_back(|| Table(LINES, (0..LINES).map(line).collect())), 1);
}

#[test]
fn one_long_string_comes_back() {
    assert_eq!(comes_back(|| "é€".repeat(3_400_001)), 1);
}

#[test]
fn a_large_value_with_one_item_that_survives_no_codec_is_not_stored() {
    let program = Program::new(|| {
        #[derive(Serialize, Deserialize)]
        struct Lossy(String, #[serde(deserialize_with = "zero")] u8);
        fn zero<'a, D: serde::Deserializer<'a>>(from: D) -> Result<u8, D::Error> {
            u8::deserialize(from).map(|_| 0)
        }
        #[memoize(disk)]
        fn lossy() -> Vec<Lossy> {
            (0..LINES).map(|n| Lossy(line(n), u8::from(n == 777))).collect()
        }
        assert_eq!(lossy()[777].1, 1);
    });
    let root = Root::new();
    program.run(&root).warned_once(&["decodes to something else"]);
    assert!(root.entries().is_empty());
}

#[test]
fn a_streamed_value_leaves_no_other_file_and_its_damage_is_a_miss() {
    #[memoize(cache = "streamed", disk, skip(runs))]
    async fn lines(runs: &Runs) -> Vec<String> {
        runs.of((0..LINES).map(line).collect())
    }
    let (root, runs) = (Root::new(), Runs::new());
    let is_right = || {
        let lines = futures_executor::block_on(memo::with_dir_async(&root, lines(&runs)));
        lines.into_iter().eq((0..LINES).map(line))
    };
    assert_eq!((is_right(), is_right(), runs.count()), (true, true, 1));
    assert!(files(&root).iter().all(|file| file.extension().is_none_or(|it| it != "tmp")));
    flip_bit(&root.entry(), 9 << 20);
    assert_eq!((is_right(), is_right(), runs.count()), (true, true, 2));
    assert_eq!(memo::stats("streamed").reasons.damaged, 1);
}

#[test]
fn a_value_is_stored_though_no_temporary_file_takes_it() {
    let program = Program::new(|| {
        // An insert takes no claim, so the root has no folder for the file yet.
        let cache = DiskCache::new("no-room", &());
        cache.insert(&(), Vec::from_iter((0..LINES).map(line)));
        note("hit", cache.get::<Vec<String>>(&()).unwrap().into_iter().eq((0..LINES).map(line)));
    });
    let root = Root::new();
    program.env("TMPDIR", root.beside("absent")).run(&root).was_quiet();
    assert_eq!(noted(root.beside("hit")), ["true"]);
}

//! What a release stored opens in every later one. `v1` was written by the first release and is
//! never written again: a new format adds a folder beside it.
//!
//! This file is part of that promise, since its crate's name and the paths, code and types of its
//! functions decide where their entries are.

mod dependencies;
mod values;

mod packs;

use std::{collections::HashMap, fs, path::Path};

use memo::{Array, BuildCache, ByteStore, DiskCache, Outcome, memoize};
use memo_tests::{Root, Runs, files};
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Token {
    Word { text: String, weight: f32 },
    Span(i8, u128),
    End,
}

#[memoize(disk, version = 1, namespace = ("rate", 16_000), skip(runs))]
fn bincode(text: &str, runs: &Runs) -> (Vec<Token>, HashMap<u8, Option<char>>) {
    let tokens =
        vec![Token::Word { text: text.into(), weight: 0.5 }, Token::Span(-1, 2), Token::End];
    runs.of((tokens, HashMap::from([(1, Some('é')), (2, None)])))
}

#[memoize(disk, version = "one", files(tree), skip(tree, runs), env("MEMO_TEST_NEVER_SET"))]
fn messagepack(tree: &Path, runs: &Runs) -> serde_json::Value {
    runs.of(serde_json::json!({"files": files(tree).len(), "loose": [0.5, null]}))
}

#[memoize(disk, version = 1, cache_none, skip(runs))]
fn nothing(long: &str, runs: &Runs) -> Option<u8> {
    runs.of(long.parse().ok())
}

#[memoize(disk, version = 1, batch = items, skip(runs))]
fn batch(scale: u8, items: &[u8], runs: &Runs) -> Vec<u8> {
    runs.of(items.iter().map(|item| item * scale).collect())
}

trait Source<T> {
    fn array<const N: usize>(&self, runs: &Runs) -> Array<i16>;
}

#[derive(memo::Key)]
struct Grid<'a>(&'a Array<u8>);

impl<T> Source<T> for Grid<'_> {
    #[memoize(disk, version = 1, skip(runs))]
    fn array<const N: usize>(&self, runs: &Runs) -> Array<i16> {
        runs.of(Array::from_vec(self.0.iter().map(|n| -i16::from(*n)).collect(), &[N, 2]).unwrap())
    }
}

const FACTOR: u32 = 3;

fn scaled(n: u32) -> u32 {
    n * FACTOR
}

#[memoize(disk, skip(run))]
fn fingerprinted(n: u32, run: &dyn Fn()) -> u32 {
    run();
    scaled(n) + 1
}

/// Asks for every value, checks it, and returns how many were computed.
fn ask(root: &Root) -> usize {
    let runs = Runs::new();
    let (tree, project) = (root.beside("tree"), root.beside("project"));
    for (path, content) in
        [(tree.join("a/b"), "1"), (tree.join("c"), ""), (project.join("main.c"), "int x;")]
    {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    root.scope(|| {
        let (tokens, marks) = bincode("café", &runs);
        assert_eq!(
            tokens,
            [Token::Word { text: "café".into(), weight: 0.5 }, Token::Span(-1, 2), Token::End]
        );
        assert_eq!(marks, HashMap::from([(1, Some('é')), (2, None)]));
        assert_eq!(messagepack(&tree, &runs).to_string(), r#"{"files":2,"loose":[0.5,null]}"#);
        assert_eq!(nothing(&"x".repeat(5000), &runs), None);
        assert_eq!(batch(2, &[1, 2], &runs), [2, 4]);
        let grid = Array::from_vec(vec![1, 2, 3, 4], &[4]).unwrap();
        let array = Source::<char>::array::<2>(&Grid(&grid), &runs);
        assert_eq!((array.shape(), &array[..]), (&[2, 2][..], &[-1, -2, -3, -4][..]));
        assert_eq!(fingerprinted(2, &|| runs.of(())), 7);
        let words = DiskCache::new("words", &("model", 2));
        assert_eq!(words.get_or_insert_with("cat", || runs.of(vec![String::from("c")])), ["c"]);
        assert_eq!(words.get_or_insert_with("dog", || runs.of(vec![0.5_f32, -1.0])), [0.5, -1.0]);

        let build = || runs.of(fs::write(project.join("lib.so"), "built"));
        let outcome = BuildCache::new("builds").run(["cc main.c"], &project, build).unwrap();
        assert_eq!(fs::read(project.join("lib.so")).unwrap(), b"built");
        // A build is stored for its platform.
        let is_foreign = !cfg!(all(target_os = "linux", target_arch = "x86_64"));
        let store = ByteStore::open(root.join("store")).unwrap();
        if store.get("key").unwrap().is_none() {
            store.put("key", runs.of(b"bytes")).unwrap();
        }
        assert_eq!((store.get("key"), store.size()), (Ok(Some(b"bytes".into())), Ok(5)));
        runs.count() - usize::from(is_foreign && outcome == Outcome::Built)
    })
}

fn copy_of(fixture: &str) -> Root {
    let root = Root::new();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format").join(fixture);
    for path in files(&stored) {
        let copy = root.join(path.strip_prefix(&stored).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, fs::read(path).unwrap()).unwrap();
    }
    root
}

#[test]
fn every_entry_of_format_1_is_a_hit() {
    assert_eq!(ask(&copy_of("v1")), 0);
}

#[test]
fn every_later_kind_of_entry_is_a_hit() {
    assert_eq!([copy_of("v1-values"), Root::new()].map(|root| values::ask(&root)), [0, 7]);
}

#[test]
fn released_entries_hit_although_features_and_pasted_names_now_count() {
    let runs = Runs::new();
    copy_of("v1-dependencies").scope(|| {
        assert_eq!(dependencies::with_features("memo", &|| runs.of(())), "6d656d6f");
        assert_eq!(dependencies::with_pasted_name(4, &|| runs.of(())), 8);
    });
    assert_eq!(runs.count(), 0);
}

#[test]
fn entries_that_this_version_stored_without_a_feature_are_not_claimed_by_code_with_it() {
    let (runs, root) = (Runs::new(), copy_of("v1-dependencies"));
    for path in memo_tests::files(&root).iter().filter(|path| path.ends_with("namespace.json")) {
        let mut description: serde_json::Value =
            serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        description["base"] = description["code"].clone();
        fs::write(path, description.to_string()).unwrap();
    }
    assert_eq!(root.scope(|| dependencies::with_features("memo", &|| runs.of(()))), "6d656d6f");
    assert_eq!(runs.count(), 1);
}

/// Says which part has moved when the test above fails.
#[test]
fn key_texts_code_ids_and_namespaces_are_as_released() {
    let root = Root::new();
    assert!(ask(&root) >= 8);
    let golden = [
        ("bincode", r#"{"text": "caf\u00e9"}"#, "f50c629913d6a633", "b3691dfaabb64231"),
        (
            "messagepack",
            r#"{"tree": ["8f51139ad3a0994dcb11702aa68d229b"]}"#,
            "352ce974ddc7407a",
            "4889a4223bb000b0",
        ),
        ("array", r#""dtype": "|u1", "shape": [4]}}"#, "2c79626c17b51ac7", "1c3c0478a9eb6939"),
        ("fingerprinted", r#"{"n": 2}"#, "cfdcfd5d37a9c1f8", "e8b15820ada4e6a9"),
    ];
    for (cache, key, code, namespace) in golden {
        let entry = root
            .entries()
            .into_iter()
            .find(|path| path.starts_with(root.join("v1").join(cache)))
            .unwrap();
        assert!(String::from_utf8_lossy(&fs::read(&entry).unwrap()).contains(key), "{cache}");
        let folder = entry.ancestors().nth(2).unwrap();
        let description: serde_json::Value =
            serde_json::from_slice(&fs::read(folder.join("namespace.json")).unwrap()).unwrap();
        assert_eq!(
            (description["code"].as_str(), folder.file_name().unwrap().to_str()),
            (Some(code), Some(namespace))
        );
    }
}

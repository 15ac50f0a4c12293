use std::collections::BTreeMap;

use memo::{Array, memoize};
use memo_tests::Root;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    binary::{command, memo},
    programs::{run, stage},
    snapshot::{edit, snapshot},
};

/// The lines that `memo cat` prints, sorted.
#[track_caller]
fn cat(root: &Root, words: &str) -> Vec<Value> {
    let stdout = memo(root, &format!("cat {words}")).exits(0).stdout;
    let mut lines: Vec<_> = stdout.lines().collect();
    lines.sort_unstable();
    lines.into_iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_entry_that_matches_is_a_line_with_its_key_and_value() {
    let (program, root) = stage!();
    run(&program, &root, "square:3 square:4 cube:3");
    let before = snapshot(&root);
    let [three, four] = [3, 4].map(|n| json!({ "key": { "n": n }, "value": n * n }));
    assert_eq!(cat(&root, "powers --function square"), [three, four.clone()]);
    assert_eq!(cat(&root, "powers --key 4 --json"), [four]);
    assert_eq!((cat(&root, "powers").len(), cat(&root, "powers --key 5").len()), (3, 0));
    assert_eq!(snapshot(&root), before);
}

#[test]
fn a_small_value_is_whole_even_where_json_has_no_such_thing() {
    #[derive(Serialize, Deserialize)]
    struct Odd {
        by_pair: BTreeMap<(u8, u8), f32>,
        limit: f64,
        text: String,
    }
    #[memoize(disk)]
    fn odd(limit: f64) -> Odd {
        Odd { by_pair: [((1, 2), 0.1)].into(), limit, text: "\u{1b}[2J\u{9b}\n".into() }
    }
    let root = Root::new();
    root.scope(|| odd(f64::INFINITY));
    let value = json!({ "by_pair": { "[1,2]": 0.1 }, "limit": "inf", "text": "\u{1b}[2J\u{9b}\n" });
    assert_eq!(cat(&root, "odd"), [json!({ "key": r#"{"limit": Infinity}"#, "value": value })]);
    assert!(!memo(&root, "cat odd").stdout.trim_end().contains(char::is_control));
}

#[test]
fn arrays_and_large_values_are_described() {
    #[memoize(disk)]
    fn halves(len: usize) -> Vec<f32> {
        vec![0.5; len]
    }
    #[memoize(disk)]
    fn grid() -> Array<i16> {
        Array::from_vec(vec![1; 6], &[2, 3]).unwrap()
    }
    let (program, root) = stage!();
    run(&program, &root, "blob:1 absent");
    root.scope(|| (halves(2), halves(100_000), grid()));
    let values = |words| Vec::from_iter(cat(&root, words).iter().map(|line| line["value"].clone()));
    let many = json!({ "kind": "numbers", "dtype": "<f4", "shape": [100_000], "bytes": 400_000 });
    assert_eq!(values("halves"), [many, json!([0.5, 0.5])]);
    let grid = json!({ "kind": "array", "dtype": "<i2", "shape": [2, 3], "bytes": 140 });
    assert_eq!(values("grid"), [grid]);
    assert_eq!(values("blobs"), [json!({ "kind": "bincode", "bytes": 100_008 })]);
    assert_eq!(values("arrays"), [Value::Null]);
}

#[test]
fn raw_writes_the_payload_of_exactly_one_entry() {
    let (program, root) = stage!();
    run(&program, &root, "ramp:5 ramp:2000000");
    for len in [5, 2_000_000] {
        let bytes =
            command(&root, &format!("cat arrays --raw --key {len}")).output().unwrap().stdout;
        assert!(bytes.starts_with(b"\x93NUMPY") && bytes[128..] == vec![7; len]);
    }
    memo(&root, "cat arrays --raw").exits(2).complains("selects 2 entries");
    memo(&root, "cat arrays --raw --key 9").exits(2).complains("selects 0 entries");
}

#[test]
fn a_damaged_value_is_an_error_and_the_others_are_printed() {
    let (program, root) = stage!();
    run(&program, &root, "square:3");
    edit(&root.entry(), |bytes| bytes[0] ^= 1);
    run(&program, &root, "square:4");
    let said = memo(&root, "cat powers").exits(2).complains("damaged");
    assert_eq!(said.json()["value"], 16);
    assert_eq!(memo(&root, "cat powers --raw --key 3").exits(2).stdout, "");
}

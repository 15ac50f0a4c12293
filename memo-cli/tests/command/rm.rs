use std::{fs, path::Path};

use memo::memoize;
use memo_tests::{Root, Runs};

use crate::{
    binary::{Said, column, command, json, memo},
    programs::{run, stage},
    snapshot::snapshot,
};

#[test]
fn it_removes_what_show_lists_and_nothing_else() {
    let (program, root) = stage!();
    run(&program, &root, "square:1 square:21 square:3 cube:1");
    let listed = json(&root, "show powers --key 1 --function square")["entries"].take();
    let before = snapshot(&root);
    memo(&root, "rm powers --key 1 --dry-run").exits(0).prints(&["Would remove 3 entries"]);
    assert_eq!(snapshot(&root), before);

    let done = json(&root, "rm powers --key 1 --function square");
    assert_eq!(column(&done["entries"], "key"), column(&listed, "key"));
    assert_eq!(done["removed"]["entries"], 2);
    assert_eq!(run(&program, &root, "square:3 cube:1"), 0);
    assert_eq!(run(&program, &root, "square:1 square:21"), 2);
}

#[test]
fn it_needs_a_selection_that_leaves_something_out() {
    let (program, root) = stage!();
    run(&program, &root, "square:1");
    memo(&root, "rm powers").exits(2).complains("--key");
    Said::by(command(&root, "rm powers --key").arg("")).exits(2).complains("memo clear");
    memo(&root, "rm power --key 1").exits(2).complains("did you mean `powers`");
    memo(&root, "rm powers --key 1 --remote").exits(2).complains("MEMO_REMOTE");
    memo(&root, "rm powers --key 7").exits(0).prints(&["Removed 0 entries"]);
    assert_eq!(run(&program, &root, "square:1"), 0);
}

#[test]
fn an_earlier_result_of_the_key_does_not_come_back() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk)]
    fn read(path: &Path) -> String {
        memo::depends_on(path);
        RUNS.of(fs::read_to_string(path).unwrap())
    }
    let root = Root::new();
    let path = root.beside("input");
    let read_as = |text: &str| {
        fs::write(&path, text).unwrap();
        assert_eq!(root.scope(|| read(&path)), text);
    };
    ["a", "bb", "a"].into_iter().for_each(read_as);
    assert_eq!(RUNS.count(), 2);
    assert_eq!(json(&root, "rm read --key input")["removed"]["entries"], 1);
    ["bb", "a"].into_iter().for_each(read_as);
    assert_eq!(RUNS.count(), 4);
}

#[test]
fn packed_entries_are_read_and_removed_like_loose_ones() {
    #[memoize(disk, batch = numbers, batch_size = 5000)]
    fn doubles(numbers: &[u32]) -> Vec<u32> {
        numbers.iter().map(|n| RUNS.of(2 * n)).collect()
    }
    static RUNS: Runs = Runs::new();
    let (root, numbers) = (Root::new(), Vec::from_iter(0..4500));
    root.scope(|| doubles(&numbers));
    memo(&root, "gc").exits(0);
    assert!(root.entries().len() < 100, "they are not packed");

    assert_eq!(memo(&root, "cat doubles --key 4321").exits(0).json()["value"], 8642);
    assert_eq!(json(&root, "rm doubles --key 4321")["removed"]["entries"], 1);
    assert_eq!(json(&root, "ls")["entries"], 4499);
    assert!(root.scope(|| doubles(&numbers)).into_iter().eq(numbers.iter().map(|n| 2 * n)));
    assert_eq!(RUNS.count(), 4501);
}

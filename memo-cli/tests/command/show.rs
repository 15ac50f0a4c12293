use memo_tests::age;

use crate::{
    binary::{Said, column, command, json, memo},
    programs::{run, stage},
    snapshot::edit,
};

#[test]
fn an_entry_is_shown_with_its_key_size_and_path() {
    let (program, root) = stage!();
    run(&program, &root, "square:12");
    let (path, shown) = (root.entry(), json(&root, "show powers"));
    assert_eq!(shown["entries"][0]["bytes"], path.metadata().unwrap().len());
    assert_eq!(shown["entries"][0]["path"], path.to_str().unwrap());
    let said = memo(&root, "show powers").prints(&["programs::square"]);
    said.prints(&[" B ", r#"{"n": 12}"#]).prints(&[path.to_str().unwrap()]);
}

#[test]
fn the_limit_keeps_the_most_recently_used_of_those_that_match() {
    let (program, root) = stage!();
    run(&program, &root, "square:1 square:21 square:22 square:3");
    root.entries().iter().for_each(|entry| age(entry, 5));
    run(&program, &root, "square:22");
    run(&program, &root, "square:3");
    let keys = |words| column(&json(&root, words)["entries"], "key");
    assert_eq!(keys("show powers --limit 2"), [r#"{"n": 3}"#, r#"{"n": 22}"#]);
    assert_eq!(keys("show powers --limit 1 --key 2"), [r#"{"n": 22}"#]);
    memo(&root, "show powers -n 1").prints(&["1 of 4 entries", "--limit"]);
    assert_eq!(json(&root, "show powers -n 2 --key 2")["truncated"], false);
}

#[test]
fn a_filter_takes_text_as_it_is_typed() {
    let (program, root) = stage!();
    run(&program, &root, r"length:café length:a\b length:-1");
    for part in ["café", r"\u00e9", r"a\b", "-1", r#""text": "c"#] {
        let said = Said::by(command(&root, "show texts --key").arg(part));
        said.exits(0).prints(&["1 of 3 entries"]);
    }
    memo(&root, "show texts --key tea").exits(0).prints(&["0 of 3 entries"]);
}

#[test]
fn one_function_can_be_chosen() {
    let (program, root) = stage!();
    run(&program, &root, "square:1 cube:2");
    let entries = &json(&root, "show powers --function cube")["entries"];
    assert_eq!(column(entries, "key"), [r#"{"base": 2}"#]);
}

#[test]
fn a_damaged_entry_is_shown_as_one() {
    let (program, root) = stage!();
    run(&program, &root, "square:1 square:2");
    edit(&root.entries()[0], |bytes| bytes.truncate(9));
    memo(&root, "show powers").exits(0).prints(&["damaged", "cut short"]).prints(&["{\"n\""]);
}

#[test]
fn an_argument_after_a_large_one_is_found_and_shown() {
    #[memo::memoize(cache = "kept", disk)]
    fn keep(records: &[u32], threshold: u32) -> usize {
        records.iter().filter(|record| **record < threshold).count()
    }
    let (root, records) = (memo_tests::Root::new(), Vec::from_iter(0..2000));
    assert_eq!(root.scope(|| [5, 7].map(|threshold| keep(&records, threshold))), [5, 7]);
    let said = Said::by(command(&root, "show kept --key").arg(r#""threshold": 7"#));
    said.exits(0).prints(&["1 of 2 entries"]).prints(&[r#"{"records": <"#, r#""threshold": 7}"#]);
}

#[test]
fn the_total_counts_what_matched_whatever_the_limit() {
    let (program, root) = stage!();
    run(&program, &root, "square:1 square:21 square:22 square:23 cube:2");
    for (words, total) in [("", 5), ("--key 2", 4), ("--function square", 4), ("--key 9", 0)] {
        let shown = json(&root, &format!("show powers -n 1 {words}"));
        assert_eq!((&shown["total"], &shown["in_cache"]), (&total.into(), &5.into()), "{words}");
    }
    memo(&root, "show powers -n 1 --key 2").prints(&["1 of 5 entries", "4 match"]);
}

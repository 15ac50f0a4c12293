//! Changes to the result's type and to the names in the key, under one id.

use memo_tests::{Program, Root, argument};
use serde::{Deserialize, Serialize};

use crate::{paid, pays, stops};

#[derive(Debug, Serialize, Deserialize)]
struct Answer {
    score: u64,
}

#[derive(Debug, Serialize, Deserialize)]
struct Reply {
    score: u64,
    #[serde(default)]
    is_checked: bool,
}

#[derive(Serialize)]
struct Query {
    n: u64,
}

#[derive(Serialize)]
struct LongerQuery {
    n: u64,
    hint: String,
}

macro_rules! states {
    ($($state:ident: ($($option:tt)*) $name:ident: $argument:ty => $result:ty = $body:expr, $make:expr;)*) => {
        /// The argument is the state of the code, and the numbers to ask about.
        fn program() {
            let argument = argument();
            let mut words = argument.split(' ');
            let state = words.next().unwrap();
            let numbers = words.map(|word| word.parse::<u64>().unwrap());
            $(if state == stringify!($state) {
                #[memo::memoize(cache = "answers", disk, version = "@0123456789abcdef", $($option)*)]
                fn ask($name: $argument) -> $result {
                    paid($body)
                }
                return eprintln!("got {:?}", Vec::from_iter(numbers.map($make).map(ask)));
            })*
        }
    };
}

states! {
    first: (costly) query: Query => Answer = Answer { score: query.n }, |n| Query { n };
    retyped: (costly) query: Query => Reply = Reply { score: query.n, is_checked: true }, |n| Query { n };
    migrated: (costly, migrate = |old: Answer| Reply { score: old.score + 100, is_checked: false })
        query: Query => Reply = Reply { score: query.n, is_checked: true }, |n| Query { n };
    renamed: (costly) request: Query => Answer = Answer { score: request.n }, |n| Query { n };
    longer: (costly) query: LongerQuery => Answer = Answer { score: query.n }, |n| LongerQuery { n, hint: String::new() };
    cheap: () query: Query => Reply = Reply { score: query.n, is_checked: true }, |n| Query { n };
}

const FIRST: &str = "[Answer { score: 1 }, Answer { score: 2 }]";

#[test]
fn another_type_stops_old_and_new_keys_and_loses_nothing_once_it_is_paid_for() {
    let (program, root) = (Program::new(|| program()), Root::new());
    assert_eq!(pays(&program.with("first 1 2"), &root, 2), FIRST);
    for keys in ["retyped 1", "retyped 9"] {
        stops(&program.with(keys), &root, &["type of its result", "2 stored", "migrate"]);
    }
    pays(&program.env("MEMO_REFRESH", "answers").with("retyped 1"), &root, 1);
    assert!(pays(&program.with("retyped 1 2"), &root, 1).contains("score: 2, is_checked: true"));
    assert_eq!(pays(&program.with("first 1 2"), &root, 0), FIRST);
}

#[test]
fn migrate_converts_each_result_once_and_keeps_the_old_one() {
    let (program, root) = (Program::new(|| program()), Root::new());
    pays(&program.with("first 1 2"), &root, 2);
    let converted = "[Reply { score: 101, is_checked: false }]";
    let entries = root.entries();
    assert_eq!(
        pays(&program.env("MEMO_MODE", "cache-only").with("migrated 1"), &root, 0),
        converted
    );
    assert_eq!(root.entries(), entries);
    assert!(pays(&program.with("migrated 3 1"), &root, 1).contains("score: 101"));
    assert_eq!(pays(&program.with("retyped 1"), &root, 0), converted);
    assert_eq!(pays(&program.with("first 1 2"), &root, 0), FIRST);
}

#[test]
fn other_names_in_the_key_stop() {
    let (program, root) = (Program::new(|| program()), Root::new());
    pays(&program.with("first 1 2"), &root, 2);
    stops(&program.with("renamed 9"), &root, &["`request` in place of `query`", "rename("]);
    stops(&program.with("longer 1"), &root, &["gained `hint`", "skip_if_default"]);
    pays(&program.env("MEMO_REFRESH", "answers").with("renamed 1"), &root, 1);
    assert_eq!(pays(&program.with("renamed 1 2"), &root, 1), FIRST);
}

#[test]
fn without_costly_another_type_warns_and_undoing_it_hits() {
    let (program, root) = (Program::new(|| program()), Root::new());
    pays(&program.with("first 1 2"), &root, 2);
    let finished = program.with("cheap 1 2").run(&root);
    finished.warned_once(&["type of its result", "migrate"]);
    assert_eq!(finished.lines("ran ").len(), 2);
    assert_eq!(pays(&program.with("first 1 2"), &root, 0), FIRST);
}

#[test]
fn keys_of_maps_and_variants_of_enums_are_no_change_of_names() {
    use std::collections::BTreeMap;
    #[derive(Serialize)]
    enum Source {
        Text(u64),
        Image(u64),
    }
    let program = Program::new(|| {
        #[memo::memoize(disk, costly, version = 1)]
        fn varied(source: Source, options: BTreeMap<String, u64>) -> usize {
            paid(options.len() + usize::from(matches!(source, Source::Image(_))))
        }
        let (text, options) = (argument(), |name: &str| BTreeMap::from([(name.to_owned(), 1)]));
        let got = match text.as_str() {
            "image" => varied(Source::Image(1), options("depth")),
            name => varied(Source::Text(1), options(name)),
        };
        eprintln!("got {got}");
    });
    for (next, got) in [("image", "2"), ("width", "1")] {
        let root = Root::new();
        pays(&program.with("depth"), &root, 1);
        assert_eq!(pays(&program.with(next), &root, 1), got);
    }
}

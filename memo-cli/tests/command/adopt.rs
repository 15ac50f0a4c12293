use memo::memoize;
use memo_tests::{Root, argument, note};
use serde_json::Value;

use crate::{
    binary::{column, json, memo},
    programs::run,
    snapshot::snapshot,
};

/// As `programs::stage`, for the calls of this file.
macro_rules! stage {
    () => {
        (memo_tests::Program::new(|| calls()), Root::new())
    };
}

/// Makes calls such as `a:1`. The letters `a` to `c` are editions of one function, and `x` and `y`
/// of another in the same cache. `r` is the first under a new name, and `p` and `q` are costly.
fn calls() {
    macro_rules! edition {
        ($name:ident, $edit:literal $(, $option:ident)?) => {{
            #[memoize(cache = "sums", disk $(, $option)?)]
            fn $name(n: u64) -> u64 {
                note("runs", $edit);
                n + 1
            }
            $name
        }};
    }
    for call in argument().split(' ') {
        let (edition, n) = call.split_once(':').unwrap();
        let function: fn(u64) -> u64 = match edition {
            "a" => edition!(sum, "a"),
            "b" => edition!(sum, "b"),
            "c" => edition!(sum, "c"),
            "r" => edition!(total, "a"),
            "x" => edition!(other, "x"),
            "y" => edition!(other, "y"),
            "p" => edition!(paid, "p", costly),
            _ => edition!(paid, "q", costly),
        };
        let n = n.parse().unwrap();
        assert_eq!(function(n), n + 1);
    }
}

fn why(root: &Root) -> Value {
    json(root, "why sums")["functions"][0].take()
}

#[test]
fn an_adoption_covers_one_edit_and_can_be_undone() {
    let (program, root) = stage!();
    run(&program, &root, "a:1 a:2 a:3");
    run(&program, &root, "b:1");
    memo(&root, "adopt sums")
        .exits(0)
        .prints(&["::sum", "now adopts", "3 entries"])
        .prints(&["edited"]);
    assert_eq!(run(&program, &root, "b:2 b:4"), 1);
    memo(&root, "adopt sums").exits(0).prints(&["already adopts"]);

    assert_eq!(run(&program, &root, "c:2"), 1);
    memo(&root, "adopt sums").exits(0);
    assert_eq!(run(&program, &root, "c:3"), 0);
    memo(&root, "adopt sums --undo").exits(0).prints(&["no longer adopts"]);
    assert_eq!((run(&program, &root, "c:3 c:4"), run(&program, &root, "b:3")), (2, 0));
}

#[test]
fn why_prints_the_command_and_then_the_link() {
    let (program, root) = stage!();
    run(&program, &root, "a:1 a:2");
    run(&program, &root, "b:1");
    let before = why(&root);
    let command = format!("adopt {}", before["adopt_argument"].as_str().unwrap());
    memo(&root, "why sums").prints(&[&format!("memo {command}")]);
    memo(&root, &command).exits(0);
    assert_eq!(run(&program, &root, "b:2"), 0);

    let (after, old) = (why(&root), &before["previous"]["code"]);
    assert_eq!(after["newest"]["code"], before["newest"]["code"]);
    assert_eq!((&after["adopted"][0], &after["adopt_argument"]), (old, &Value::Null));
    memo(&root, "why sums").prints(&["adopts", old.as_str().unwrap()]);
}

#[test]
fn a_renamed_function_needs_both_ids() {
    let (program, root) = stage!();
    run(&program, &root, "a:1 a:2");
    run(&program, &root, "r:1");
    memo(&root, "adopt sums").exits(2).complains("memo why sums");
    memo(&root, &format!("adopt {}", why(&root)["adopt_argument"].as_str().unwrap())).exits(0);
    assert_eq!(run(&program, &root, "r:2"), 0);
}

#[test]
fn adopted_entries_are_not_superseded_until_their_adopter_is() {
    let (program, root) = stage!();
    run(&program, &root, "a:1 a:2");
    run(&program, &root, "b:3");
    memo(&root, "adopt sums").exits(0);
    for calls in ["b:3", "b:3 b:1"] {
        assert_eq!(run(&program, &root, calls), 0);
        assert!(!memo(&root, "ls").stdout.contains("Superseded"));
        memo(&root, "gc --superseded").exits(0).prints(&["Nothing to remove"]);
    }
    run(&program, &root, "c:1");
    assert_eq!(json(&root, "gc --superseded")["removed"]["entries"], 3);
}

#[test]
fn an_earlier_edit_of_another_function_is_adopted_only_by_name() {
    let (program, root) = stage!();
    for calls in ["a:1 x:1 x:2", "a:2 y:1", "a:3 y:1", "b:1 y:1"] {
        run(&program, &root, calls);
    }
    let said = memo(&root, "adopt sums --json").exits(0).complains("--function");
    assert_eq!(column(&said.json()["links"], "function"), ["command::adopt::calls::sum"]);
    memo(&root, "adopt sums --function other").exits(0);
    assert_eq!(run(&program, &root, "b:2 y:2"), 0);
}

#[test]
fn one_edit_of_two_functions_is_adopted_for_both() {
    let (program, root) = stage!();
    run(&program, &root, "a:1 a:2 x:1 x:2");
    run(&program, &root, "b:1 y:1");
    assert_eq!(column(&json(&root, "adopt sums")["links"], "entries"), [2, 2]);
    assert_eq!(run(&program, &root, "b:2 y:2"), 0);
}

#[test]
fn a_stop_can_be_adopted_and_its_results_need_costly_to_be_collected() {
    let (program, root) = stage!();
    run(&program, &root, "p:1 p:2");
    assert!(!program.with("q:1").start(&root).end().success());
    assert_eq!(json(&root, "gc --superseded")["removed"]["entries"], 0);
    assert_eq!(json(&root, "gc --superseded --costly --dry-run")["removed"]["entries"], 2);
    memo(&root, "adopt sums").exits(0);
    assert_eq!(json(&root, "ls")["entries"], 2);
    memo(&root, "verify").exits(0);
    memo(&root, "gc --unused-for 1ns").exits(0);
    assert_eq!(run(&program, &root, "q:1 q:2"), 0);
}

#[test]
fn code_that_was_refreshed_at_its_stop_is_adopted_only_by_its_id() {
    let (program, root) = stage!();
    run(&program, &root, "p:1 p:2");
    run(&program.env("MEMO_REFRESH", "sums"), &root, "q:1");
    memo(&root, "adopt sums").exits(2).complains("run the edited program");
    memo(&root, &format!("adopt sums@{}", why(&root)["newest"]["code"].as_str().unwrap())).exits(0);
    assert_eq!(run(&program, &root, "q:2"), 0);
}

#[test]
fn where_there_is_nothing_to_adopt_it_says_why_and_changes_nothing() {
    let (program, root) = stage!();
    run(&program, &root, "a:1");
    memo(&root, "adopt sums").exits(2).complains("run the edited program");
    run(&program, &root, "b:1");
    let [new, old] =
        ["newest", "previous"].map(|side| why(&root)[side]["code"].as_str().unwrap().to_owned());
    let (before, unknown) = (snapshot(&root), "0".repeat(16));
    for (words, cause) in [
        ("sums sum".into(), "did you mean `sums`"),
        ("sums --undo".into(), "no adoption"),
        ("sums --function product".into(), "no function"),
        ("sums@12".into(), "16 hex digits"),
        (format!("sums sums@{unknown}"), "no code"),
        (format!("sums@{new}:{unknown}"), "no code"),
        (format!("sums@{new}:{new}"), "itself"),
    ] {
        memo(&root, &format!("adopt {words}")).exits(2).complains(cause);
        assert_eq!(snapshot(&root), before, "{words}");
    }
    memo(&root, "adopt sums").exits(0);
    memo(&root, &format!("adopt sums@{old}:{new}")).exits(2).complains("already adopts");
}

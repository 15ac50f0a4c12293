use std::fs;

use memo_tests::age;

use crate::{
    binary::{Said, command, json, memo},
    programs::{run, stage},
    snapshot::{description_of, du, snapshot},
};

#[test]
fn max_size_removes_the_least_recently_used_and_no_more() {
    let (program, root) = stage!();
    for calls in ["blob:1", "blob:2", "blob:3", "blob:4", "blob:1"] {
        run(&program, &root, calls);
    }
    let cap = du(&root) - 150_000;
    let report = json(&root, &format!("gc --max-size {cap}"));
    assert_eq!(report["caches"]["blobs"]["max_size"]["entries"], 2);
    assert_eq!(report["remaining_bytes"], du(&root));
    assert_eq!(run(&program, &root, "blob:1 blob:4"), 0);
    assert_eq!(json(&root, "ls")["max_bytes"], 32_u64 << 30, "the cap is not recorded");
}

#[test]
fn what_killed_writers_left_goes_before_any_entry() {
    let (program, root) = stage!();
    run(&program, &root, "blob:1 blob:2");
    let (cap, entry) = (du(&root), root.entries().remove(0));
    for token in ["a", "b", "c"].map(|digit| digit.repeat(16)) {
        fs::write(entry.with_file_name(format!("{token}-1.tmp")), [1; 400_000]).unwrap();
        fs::write(root.join(format!("v1/.state/{token}-0.holder")), token + "\nname\n").unwrap();
    }
    let mut foretold = json(&root, &format!("gc --max-size {cap} --dry-run"));
    foretold["dry_run"] = false.into();
    assert_eq!(json(&root, &format!("gc --max-size {cap}")), foretold);
    assert_eq!((&foretold["other_files"], du(&root)), (&6.into(), cap));
    assert_eq!(run(&program, &root, "blob:1 blob:2"), 0);
}

#[test]
fn the_folders_of_an_emptied_cache_count_as_freed() {
    let (program, root) = stage!();
    run(&program, &root, "length:a");
    run(&program, &root, "square:1");
    let cap = du(&root) - du(&root.join("v1/texts"));
    let freed = serde_json::json!({ "entries": 1, "bytes": du(&root) - cap });
    assert_eq!(json(&root, &format!("gc --max-size {cap}"))["removed"], freed);
    assert_eq!(du(&root), cap);
}

#[test]
fn unused_for_goes_by_last_use() {
    let (program, root) = stage!();
    run(&program, &root, "square:1 square:2");
    root.entries().iter().for_each(|entry| age(entry, 50));
    run(&program, &root, "square:2");
    memo(&root, "gc --unused-for 3d").exits(0).prints(&["Nothing to remove"]);
    Said::by(command(&root, "gc --unused-for").arg(" 2 Days")).prints(&["powers", "unused", " 1 "]);
    assert_eq!(run(&program, &root, "square:2"), 0);
}

#[test]
fn superseded_removes_the_code_that_ran_before_the_last() {
    let (program, root) = stage!();
    for calls in ["old:1 v1:1", "new:1 v2:1", "v1:1"] {
        run(&program, &root, calls);
    }
    memo(&root, "ls").prints(&["Superseded: 2 entries"]);
    memo(&root, "gc --superseded").prints(&["price, version 2"]).prints(&["Removed 2 entries"]);
    assert_eq!(run(&program, &root, "new:1 v1:1"), 0);
    assert_eq!(fs::read_dir(root.join("v1/words")).unwrap().count(), 1);
}

#[test]
fn superseded_spares_other_parameters_types_and_functions() {
    let (program, root) = stage!();
    run(&program, &root, "old:1 width:u8 left:1 square:1 named:a");
    run(&program, &root, "old:2 width:u16 right:1 cube:1 named:b");
    run(&program, &root, "new:3");
    memo(&root, "gc --superseded").exits(0).prints(&["Nothing to remove"]);
    assert_eq!(root.entries().len(), 11);
}

#[test]
fn superseded_spares_what_an_older_job_still_uses() {
    let (program, root) = stage!();
    run(&program, &root, "v1:1");
    let old = root.entry();
    run(&program, &root, "v2:1");
    // A hit by a process that began before the newer code did.
    age(&old, 0);
    memo(&root, "gc --superseded").prints(&["Nothing to remove"]);
}

#[test]
fn superseded_spares_a_namespace_without_a_description() {
    let (program, root) = stage!();
    run(&program, &root, "v1:1");
    fs::write(description_of(&root.entry()), "{}").unwrap();
    run(&program, &root, "v2:1");
    memo(&root, "gc --superseded").prints(&["Nothing to remove"]);
}

#[test]
fn a_dry_run_changes_nothing_and_says_what_the_real_one_does() {
    let (program, root) = stage!();
    run(&program, &root, "square:1");
    let (unused, leftover) = (root.entry(), root.entry().with_file_name("0123456789abcdef-1.tmp"));
    fs::write(&leftover, "half").unwrap();
    [unused, leftover].iter().for_each(|path| age(path, 50));
    for calls in ["v1:1", "v2:1", "blob:1", "blob:2"] {
        run(&program, &root, calls);
    }
    let rules = format!("gc --superseded --unused-for 1d --max-size {}", du(&root) - 100_000);
    let before = snapshot(&root);
    memo(&root, &format!("{rules} --dry-run")).prints(&["Would remove", "1 working file"]);
    let mut foretold = json(&root, &format!("{rules} --dry-run"));
    assert_eq!(snapshot(&root), before);
    foretold["dry_run"] = false.into();
    assert_eq!(json(&root, &rules), foretold);
    assert_eq!(root.entries().len(), 1);
}

#[test]
fn the_settings_apply_only_when_no_rule_is_given() {
    let (program, root) = stage!();
    run(&program, &root, "square:1");
    age(&root.entry(), 50);
    run(&program, &root, "blob:1");
    let with = |words, name, value| Said::by(command(&root, words).env(name, value));
    with("gc --superseded", "MEMO_RETENTION", "1h").prints(&["Nothing to remove"]);
    with("gc", "MEMO_RETENTION", "soon").exits(2).complains("MEMO_RETENTION");
    with("gc", "MEMO_RETENTION", "1h").prints(&["powers", "unused"]);
    with("gc", "MEMO_MAX_SIZE", "50k").prints(&["blobs", "max size"]);
}

#[test]
fn build_artifacts_keep_their_own_retention_when_no_rule_is_given() {
    let (program, root) = stage!();
    run(&program, &root, "build square:1");
    root.entries().iter().for_each(|entry| age(entry, 80));
    memo(&root, "gc --max-size 1G").prints(&["Nothing to remove"]);
    memo(&root, "gc").prints(&["kernels", "unused"]).prints(&["Removed 1 entry"]);
}

#[test]
fn a_bad_rule_says_what_it_takes() {
    let root = memo_tests::Root::new();
    for size in ["0", "-1g", "ten"] {
        memo(&root, &format!("gc --max-size {size}")).exits(2).complains("a size above zero");
    }
    memo(&root, "gc --unused-for 12").exits(2).complains("such as 90m");
}

#[test]
fn a_rule_or_a_root_that_is_likely_a_mistake_removes_nothing() {
    let (program, root) = stage!();
    run(&program, &root, "square:1");
    memo_tests::age(&root.entry(), 24);
    memo(&root, "gc --unused-for 6M").exits(2).complains("ambiguous");
    memo(&root, "gc --max-size 500").exits(2).complains("MiB");
    memo(&root, "gc --root 'cache'").exits(2).complains("quote");
    for (name, value) in [("MEMO_RETENTION", "6M"), ("MEMO_MAX_SIZE", "500"), ("MEMO_DIR", "'a'")] {
        Said::by(command(&root, "gc").env(name, value)).exits(2).complains(name);
    }
    assert_eq!(run(&program, &root, "square:1"), 0);
}

#[test]
fn named_caches_are_trimmed_alone_and_max_size_is_theirs() {
    let (program, root) = stage!();
    for calls in ["old:1 square:1 blob:1", "new:1 blob:2", "blob:3"] {
        run(&program, &root, calls);
    }
    let cap = du(&root.join("v1/blobs")) - 50_000;
    let report = json(&root, &format!("gc blobs --superseded --max-size {cap}"));
    assert_eq!(report["removed"]["entries"], 1);
    assert_eq!(report["remaining_bytes"], du(&root.join("v1/blobs")));
    memo(&root, "gc powers word --unused-for 1ns").exits(2).complains("did you mean `words`");
    assert_eq!(run(&program, &root, "old:1 square:1 blob:2 blob:3"), 0);
}

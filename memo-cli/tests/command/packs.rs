//! The commands on a root whose entries are in packs.

use std::{fs, path::PathBuf};

use memo_tests::{Root, age, files};

use crate::{
    binary::{column, json, memo},
    programs::{run, stage},
};

fn packs(root: &Root) -> Vec<PathBuf> {
    files(root).into_iter().filter(|path| path.extension().is_some_and(|it| it == "pack")).collect()
}

#[test]
fn gc_packs_a_root_of_loose_files_and_a_dry_run_does_not() {
    let (program, root) = stage!();
    run(&program, &root, "never-pack squares:4100 many:5");
    memo(&root, "gc --dry-run").exits(0);
    assert_eq!(root.entries().len(), 4105);
    let report = json(&root, "gc");
    assert!(
        report["removed"]["entries"] == 0 && report["remaining_bytes"].as_u64() < Some(1 << 20)
    );
    assert!(root.entries().len() <= 5 + 3 && !packs(&root).is_empty());
    assert_eq!(json(&root, "ls")["entries"], 4105);
    assert_eq!(run(&program, &root, "squares:4100"), 0);
}

#[test]
fn ls_show_gc_and_clear_count_the_entries_in_packs() {
    let (program, root) = stage!();
    run(&program, &root, "pack-early squares:30 finish-packing");
    assert_eq!(root.entries().len(), 0);
    assert_eq!(json(&root, "ls")["entries"], 30);
    let shown = json(&root, "show powers --key 17");
    assert_eq!(column(&shown["entries"], "key"), [r#"{"n": 17}"#]);
    assert!(packs(&root).contains(&shown["entries"][0]["path"].as_str().unwrap().into()));
    assert_eq!(json(&root, "verify")["checked"], 30);
    packs(&root).iter().for_each(|pack| age(pack, 48));
    assert_eq!(json(&root, "gc --unused-for 1d --dry-run")["removed"]["entries"], 30);
    assert_eq!(json(&root, "clear powers")["removed"]["entries"], 30);
    assert!(!root.join("v1/powers").exists());
    assert_eq!(run(&program, &root, "squares:30"), 30);
}

#[test]
fn verify_finds_damage_in_a_pack_and_fixing_it_keeps_the_sound_entries() {
    let (program, root) = stage!();
    run(&program, &root, "pack-early squares:9 finish-packing");
    let [pack] = packs(&root).try_into().unwrap();
    let mut bytes = fs::read(&pack).unwrap();
    // One byte of the index, and the last of the last entry.
    for at in [300, bytes.len() - 1] {
        bytes[at] ^= 1;
    }
    fs::write(&pack, bytes).unwrap();
    let report = memo(&root, "verify --json").exits(1).json();
    assert_eq!(column(&report["damaged"], "path"), [pack.to_str().unwrap(); 2]);
    assert_eq!(column(&memo(&root, "verify --fix --json").json()["damaged"], "removed"), [true; 2]);
    assert_eq!(json(&root, "verify")["checked"], 8);
    assert_eq!(run(&program, &root, "squares:9"), 1);
}

use std::fs;

use crate::{
    binary::{column, json, memo},
    programs::{run, stage},
    snapshot::{description_of, edit},
};

#[test]
fn every_kind_of_entry_passes() {
    let (program, root) = stage!();
    run(&program, &root, "square:1 blob:1 ramp:9 absent long:a long:b length:é named:a old:1");
    memo(&root, "verify").exits(0).prints(&["9 entries", "no damage"]);
}

#[test]
fn nested_arrays_and_compressed_and_custom_entries_are_checked() {
    let (root, fixture) = (memo_tests::Root::new(), "/../tests/tests/format/v1-values");
    let fixture = std::path::PathBuf::from(env!("CARGO_MANIFEST_DIR").to_owned() + fixture);
    for path in memo_tests::files(&fixture) {
        let copy = root.join(path.strip_prefix(&fixture).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(path, copy).unwrap();
    }
    memo(&root, "verify").exits(0).prints(&["7 entries", "no damage"]);
    for entry in root.entries() {
        let mut bytes = fs::read(&entry).unwrap();
        let in_payload = if bytes.len() > 1 << 20 { 1 << 19 } else { 4 };
        bytes[in_payload] ^= 1;
        fs::write(entry, bytes).unwrap();
    }
    memo(&root, "verify --fix").exits(0);
    assert!(root.entries().is_empty());
}

#[test]
fn any_altered_byte_is_damage() {
    let (program, root) = stage!();
    run(&program, &root, "square:1");
    let entry = root.entry();
    for at in 0..entry.metadata().unwrap().len() as usize {
        edit(&entry, |bytes| bytes[at] ^= 4);
        memo(&root, "verify").exits(1).prints(&["damaged", entry.to_str().unwrap()]);
        edit(&entry, |bytes| bytes[at] ^= 4);
    }
}

#[test]
fn fix_removes_the_damaged_entries_alone() {
    let (program, root) = stage!();
    run(&program, &root, "blob:1 square:1 square:2");
    let entries = root.entries();
    edit(&entries[0], Vec::clear);
    edit(&entries[1], |bytes| bytes.push(0));
    memo(&root, "verify powers").exits(1).prints(&["2 entries", "1 damaged"]);
    assert_eq!(column(&json(&root, "verify --fix")["damaged"], "removed"), [true, true]);
    assert_eq!(root.entries(), entries[2..]);
    assert!(!root.join("v1/blobs").exists());
    memo(&root, "verify").exits(0);
}

#[test]
fn the_content_of_an_array_that_a_hit_trusts_is_checked() {
    let (program, root) = stage!();
    run(&program, &root, "ramp:68000000");
    edit(&root.entry(), |bytes| bytes[67_000_000] ^= 1);
    memo(&root, "verify").exits(1).prints(&["content does not match"]);
}

#[test]
fn an_entry_under_another_name_or_namespace_is_damage() {
    let (program, root) = stage!();
    run(&program, &root, "v1:1 v1:2");
    let old = root.entries();
    run(&program, &root, "v2:1 v2:2");
    let new: Vec<_> = root.entries().into_iter().filter(|entry| !old.contains(entry)).collect();
    fs::copy(&old[0], &old[1]).unwrap();
    fs::copy(&old[0], &new[0]).unwrap();
    fs::rename(&new[1], new[1].with_extension("npy")).unwrap();
    let said = memo(&root, "verify").exits(1).prints(&["3 damaged"]).prints(&[".npy", "extension"]);
    let said = said.prints(&[old[1].to_str().unwrap(), "another key"]);
    said.prints(&[new[0].to_str().unwrap(), "another namespace"]);
}

#[test]
fn a_long_key_under_two_names_is_damage() {
    let (program, root) = stage!();
    run(&program, &root, "long:a long:b");
    fs::copy(&root.entries()[0], &root.entries()[1]).unwrap();
    memo(&root, "verify").exits(1).prints(&["wrong name"]);
}

#[test]
fn a_newer_format_and_a_lost_description_are_not_damage() {
    let (program, root) = stage!();
    run(&program, &root, "square:1");
    let entry = root.entry();
    edit(&entry, |bytes| {
        let version = bytes.len() - 8;
        bytes[version..][..4].copy_from_slice(&[9, 0, !9, !0]);
    });
    fs::remove_file(description_of(&entry)).unwrap();
    memo(&root, "verify")
        .exits(0)
        .prints(&["1 entry in a newer format"])
        .complains("namespace.json");
    memo(&root, "verify --fix").exits(0);
    assert!(entry.exists());
}

#[test]
fn a_folder_in_an_entrys_place_is_pointed_out_and_left() {
    let (program, root) = stage!();
    run(&program, &root, "square:1");
    let entry = root.entry();
    fs::remove_file(&entry).and_then(|()| fs::create_dir(&entry)).unwrap();
    memo(&root, "verify --fix").exits(0).complains("is no file");
    assert!(entry.is_dir());
}

#[test]
fn the_artifacts_of_a_build_are_checked() {
    let (program, root) = stage!();
    run(&program, &root, "build");
    memo(&root, "verify").exits(0).prints(&["1 entry"]);
    edit(&root.entry(), |bytes| bytes[20] ^= 1);
    memo(&root, "verify").exits(1).prints(&["content does not match"]);
}

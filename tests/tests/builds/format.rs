//! The key and the archive, as the manual fixes them.

use std::fs;

use memo::Outcome::{Built, Restored};
use memo_tests::Root;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::project::{Project, cache};

/// The values were worked out in Python from the manual's description.
#[test]
fn key_and_entry_name_are_pinned() {
    let root = Root::new();
    let project = Project::new(&root, "a").with("main/x.h", "two");
    let commands = [format!("make -C {}", project.display())];
    let key = cache(&root).key(commands, &project).unwrap();
    assert_eq!(key.to_string(), "d4c652d341b0aefe589536a895a40b4c3d437da0c0959e146b0cee7742fbaccd");
    project.compile();
    assert!(cache(&root).store(&key));
    assert!(root.entry().ends_with("77df1cef9a6c4dfd1d67c28051ee6ea5136cfc15.memo"));
}

/// An entry's manifest, the rest of its payload, and its trailer.
pub fn parts(root: &Root) -> (Value, Vec<u8>, Vec<u8>) {
    let bytes = fs::read(root.entry()).unwrap();
    let number = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize;
    let (manifest_end, payload_end) = (8 + number(0), number(bytes.len() - 69));
    let manifest = serde_json::from_slice(&bytes[8..manifest_end]).unwrap();
    (manifest, bytes[manifest_end..payload_end].into(), bytes[payload_end..].into())
}

/// Gives the entry another manifest, with checksums to match.
pub fn replace_manifest(root: &Root, manifest: &Value) {
    let ((_, content, mut trailer), text) = (parts(root), manifest.to_string());
    let payload = [&(text.len() as u64).to_le_bytes(), text.as_bytes(), &content].concat();
    let (fields, seal) = (trailer.len() - 69, trailer.len() - 16);
    trailer[fields..][..8].copy_from_slice(&(payload.len() as u64).to_le_bytes());
    trailer[fields + 8..][..8].copy_from_slice(&xxh3_64(&payload).to_le_bytes());
    let sum = xxh3_64(&trailer[..seal]);
    trailer[seal..][..8].copy_from_slice(&sum.to_le_bytes());
    fs::write(root.entry(), [payload, trailer].concat()).unwrap();
}

#[test]
fn archive_is_a_manifest_and_then_the_files() {
    let root = Root::new();
    Project::new(&root, "a").with("vendor.a", "one").run(&cache(&root));
    let one = blake3::hash(b"one").to_string();
    let member = |path| json!([{ "path": path, "size": 3, "executable": false, "blake3": one }]);
    let expected = json!({
        "files": member("app"), "links": [], "requires": member("vendor.a"),
        "requires_links": [], "not_sources": [], "not_artifacts": [],
    });
    let (manifest, content, trailer) = parts(&root);
    assert_eq!((manifest, &content[..], trailer[trailer.len() - 17]), (expected, &b"one"[..], 5));
}

#[test]
fn manifest_with_a_bad_path_writes_nothing() {
    let root = Root::new();
    Project::new(&root, "a").run(&cache(&root));
    let (good, ..) = parts(&root);
    let edited = |field: &str, value: Value| {
        let mut manifest = good.clone();
        *manifest.pointer_mut(field).unwrap() = value;
        manifest
    };
    let outside = root.beside("escaped");
    let paths =
        ["../escaped", outside.to_str().unwrap(), "", "main.c", "README", ".git/HEAD", "a.txt"];
    let mut bad = Vec::from_iter(paths.map(|path| edited("/files/0/path", json!(path))));
    for (path, target) in [("up", ".."), ("up", "x/../.."), ("up", "/"), ("app/inner", "x")] {
        bad.push(edited("/links", json!([{ "path": path, "target": target }])));
    }
    bad.extend([4, u64::MAX].map(|size| edited("/files/0/size", json!(size))));

    let project = Project::new(&root, "b").with("README", "mine");
    for manifest in bad {
        replace_manifest(&root, &manifest);
        assert_eq!(project.run_with(&cache(&root), |_| {}), Built, "{manifest}");
        assert_eq!(project.names(), ["README", "main.c"]);
        assert!(project.read("README") == "mine" && !outside.exists());
    }
    replace_manifest(&root, &good);
    assert_eq!(project.run(&cache(&root)), Restored);
}

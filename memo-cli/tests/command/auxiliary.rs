//! Checkpoints, attachments and entries that are set aside take space, but are no entries.

#![expect(clippy::redundant_closure, reason = "a `Program` finds its test by its closure")]

use std::fs;

use memo::memoize;
use memo_tests::{Program, Root, argument, shared, sleep};
use serde_json::Value;

use crate::{
    binary::{column, json},
    snapshot::du,
};

/// Leaves one result, one that is set aside, their attachments, and the checkpoint of another key.
fn work() {
    macro_rules! edition {
        ($version:literal) => {{
            #[memoize(cache = "stages", disk, version = $version, checkpoint = saved, restore)]
            fn stage(fails: bool) -> Result<(), ()> {
                memo::depends_on(shared("input"));
                if fails {
                    saved.save(&7_u8);
                    return Err(());
                }
                memo::produces(shared("output"));
                fs::copy(shared("input"), shared("output")).map(drop).map_err(drop)
            }
            stage
        }};
    }
    let stage: fn(bool) -> _ = if argument() == "new" { edition!(2) } else { edition!(1) };
    for text in ["a", "bb"] {
        fs::write(shared("input"), text).unwrap();
        sleep(15);
        stage(false).unwrap();
    }
    stage(true).unwrap_err();
}

/// What kind of auxiliary each namespace of the cache is, sorted.
fn kinds(root: &Root) -> Vec<String> {
    let read = |folder: fs::DirEntry| fs::read(folder.path().join("namespace.json")).unwrap();
    let texts = fs::read_dir(root.join("v1/stages")).unwrap().flatten().map(read);
    let kind =
        |text: Vec<u8>| serde_json::from_slice::<Value>(&text).unwrap()["auxiliary"].to_string();
    let mut kinds: Vec<_> = texts.map(kind).collect();
    kinds.sort();
    kinds
}

const KINDS: [&str; 4] = ["\"attachments\"", "\"checkpoints\"", "null", "{\"set_aside\":0}"];

#[test]
fn every_command_counts_their_bytes_and_not_their_entries() {
    let (program, root) = (Program::new(|| work()), Root::new());
    program.run(&root);
    assert_eq!(kinds(&root), KINDS);

    let cache = json(&root, "ls")["caches"][0].take();
    assert_eq!(
        (&cache["entries"], &cache["bytes"]),
        (&1.into(), &du(&root.join("v1/stages")).into())
    );
    assert_eq!(column(&cache["functions"], "entries"), [1]);
    assert_eq!(
        column(&cache["functions"][0]["namespaces"], "bytes"),
        [cache["functions"][0]["bytes"].clone()]
    );
    let shown = json(&root, "show stages");
    assert_eq!(column(&shown["entries"], "key"), [r#"{"fails": false}"#]);
    assert_eq!(column(&shown["entries"], "compute_seconds"), [cache["compute_seconds"].clone()]);
    assert_eq!(column(&json(&root, "why stages")["functions"], "previous"), [Value::Null]);
    assert_eq!(json(&root, "verify")["checked"], 1);
    assert_eq!(json(&root, "gc --unused-for 1ns --dry-run")["removed"]["entries"], 1);
    let cleared = json(&root, "clear stages")["removed"].take();
    assert_eq!((&cleared["entries"], &cleared["bytes"]), (&1.into(), &cache["bytes"]));
}

#[test]
fn they_go_with_their_superseded_code() {
    let (program, root) = (Program::new(|| work()), Root::new());
    program.run(&root);
    sleep(15);
    program.with("new").run(&root);
    assert_eq!(kinds(&root).len(), 7);
    let done = json(&root, "gc --superseded");
    assert_eq!(column(&done["superseded"], "version"), ["1"]);
    assert_eq!(
        (&done["removed"]["entries"], kinds(&root)),
        (&1.into(), KINDS.map(String::from).into())
    );
}

//! What cannot be read or removed is said, never passed over.

use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    },
    path::Path,
    process::Command,
};

use memo_tests::Root;

use crate::{
    binary::{BINARY, Said, command_at},
    programs::{run, stage},
    snapshot::edit,
};

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Modes do not bind the superuser, so the binary then runs as nobody, from where nobody can.
fn unprivileged(root: &Root, words: &str) -> Said {
    const NOBODY: u32 = 65_534;
    if root.metadata().unwrap().uid() != 0 {
        return Said::by(&mut command_at(BINARY.as_ref(), root, words));
    }
    let copy = root.beside("memo");
    if !copy.exists() {
        set_mode(&root.beside(""), 0o755);
        // Another test's child could inherit a file that this process writes, and keep it busy.
        assert!(Command::new("cp").arg(BINARY).arg(&copy).status().unwrap().success());
    }
    Said::by(command_at(&copy, root, words).uid(NOBODY).gid(NOBODY))
}

#[test]
fn what_cannot_be_read_is_neither_sound_nor_damaged() {
    let (program, root) = stage!();
    run(&program, &root, "square:1");
    let entry = root.entry();
    for closed in entry.ancestors().take(4) {
        set_mode(closed, 0o000);
        let said = ["verify", "ls", "show powers"].map(|words| unprivileged(&root, words));
        set_mode(closed, 0o755);
        let [verify, ls, show] = said;
        verify.exits(2).complains(closed.to_str().unwrap()).complains("denied");
        if closed == entry {
            show.exits(0).prints(&["unreadable"]);
        } else {
            ls.exits(0).complains("denied");
        }
    }
}

#[test]
fn what_cannot_be_removed_is_an_error() {
    let (program, root) = stage!();
    run(&program, &root, "square:1");
    let entry = root.entry();
    edit(&entry, Vec::clear);
    set_mode(entry.parent().unwrap(), 0o555);
    let commands = ["verify --fix", "gc --max-size 1B", "clear powers"];
    let said = commands.map(|words| unprivileged(&root, words));
    set_mode(entry.parent().unwrap(), 0o755);
    for said in said {
        said.exits(2).complains("cannot remove").complains(entry.to_str().unwrap());
    }
}

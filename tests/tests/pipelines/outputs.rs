//! A hit needs a body's outputs as it left them, and `restore` puts them back.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use memo::memoize;
use memo_tests::{Program, Root, Runs, files, on_threads, shared};

use crate::{number, text, tick, write};

#[test]
fn an_output_that_another_call_has_overwritten_is_written_again() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk, version = 1, outputs(out))]
    fn head(n: usize, out: &Path) {
        write(out, "line\n".repeat(n));
        RUNS.add();
    }
    #[memoize]
    fn head_caller(n: usize, out: &Path) {
        head(n, out);
    }
    let root = Root::new();
    for (n, runs) in [(2, 1), (2, 1), (5, 2), (2, 3)] {
        root.scope(|| head_caller(n, &root.beside("out")));
        assert_eq!((text(root.beside("out")).lines().count(), RUNS.count()), (n, runs));
    }
}

#[test]
fn outputs_are_left_out_of_input_folders_and_any_other_write_there_stores_nothing() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(disk, version = 1, files(folder), outputs(folder.join("new/index")))]
        fn index(folder: &Path, name: &str) -> usize {
            write(folder.join(name), RUNS.count());
            RUNS.add()
        }
        #[memoize]
        fn index_caller(folder: &Path) -> usize {
            index(folder, "new/index")
        }
        write(shared("data/a"), 1);
        let data = shared("data");
        assert_eq!([index_caller(&data), index_caller(&data), index(&data, "new/index")], [1; 3]);
        assert_eq!([index(&data, "stray"), index(&data, "stray")], [2, 3]);
    });
    program.run(&Root::new()).warned_once(&["index", "changed while it ran"]);
}

#[test]
fn a_caller_may_change_or_remove_what_its_callee_produced() {
    static RUNS: Runs = Runs::new();
    #[memoize]
    fn draft(path: &Path) {
        memo::produces(path);
        write(path, 1);
    }
    #[memoize(files(path))]
    fn read_draft(path: &Path) -> u64 {
        number(path)
    }
    #[memoize]
    fn finish(folder: &Path) {
        let (kept, dropped) = (folder.join("kept"), folder.join("dropped"));
        tick();
        [&kept, &dropped].into_iter().for_each(|path| draft(path));
        write(&kept, read_draft(&kept) + read_draft(&dropped));
        fs::remove_file(dropped).unwrap();
        RUNS.add();
    }
    let root = Root::new();
    for (edit, runs) in [(false, 1), (false, 1), (true, 2)] {
        edit.then(|| write(root.beside("kept"), 99));
        finish(&root.beside(""));
        assert_eq!((number(root.beside("kept")), RUNS.count()), (2, runs));
    }
}

#[test]
fn a_file_that_is_read_and_then_written_stays_an_input() {
    #[memoize(disk, version = 1, outputs(path), restore)]
    fn increment(path: &Path) {
        memo::depends_on(path);
        write(path, number(path) + 1);
    }
    let root = Root::new();
    write(root.beside("count"), 0);
    for expected in 1..4 {
        root.scope(|| increment(&root.beside("count")));
        assert_eq!(number(root.beside("count")), expected);
    }
}

#[test]
fn a_restore_gives_back_files_folders_modes_and_symlinks_at_the_outputs_position() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk, memory, version = 1, skip(out), outputs(out), restore)]
    fn site(out: &Path) -> u8 {
        write(out.join("deep/page"), "text");
        write(out.join("run"), "#!/bin/sh");
        fs::set_permissions(out.join("run"), Permissions::from_mode(0o750)).unwrap();
        fs::create_dir_all(out.join("empty")).unwrap();
        let _ = symlink("deep/page", out.join("link"));
        RUNS.of(7)
    }
    let root = Root::new();
    let check = |out: &Path, runs| {
        assert_eq!((root.scope(|| site(out)), RUNS.count()), (7, runs));
        assert_eq!((text(out.join("link")), out.join("link").is_symlink()), ("text".into(), true));
        assert_eq!(out.join("run").metadata().unwrap().permissions().mode() & 0o777, 0o750);
        assert!(out.join("empty").is_dir());
    };
    let out = root.beside("out");
    check(&out, 1);
    write(out.join("deep/page"), "altered");
    check(&out, 1);
    fs::set_permissions(out.join("run"), Permissions::from_mode(0o640)).unwrap();
    check(&out, 1);
    fs::remove_dir_all(&out).unwrap();
    on_threads(4, |_| check(&out, 1));
    assert_eq!(files(&out).len(), 3);
    check(&root.beside("some/other"), 1);
    write(out.join("stray"), "the user's");
    check(&out, 2);
    assert_eq!(text(out.join("stray")), "the user's");
}

#[test]
fn a_restore_never_overwrites_what_the_body_did_not_write() {
    #[memoize(disk, version = 1, outputs(folder), restore)]
    fn double(folder: &Path) {
        write(folder.join("out"), 2 * number(folder.join("settings")));
    }
    let root = Root::new();
    for setting in [1, 22] {
        write(root.beside("work/settings"), setting);
        tick();
        root.scope(|| double(&root.beside("work")));
        assert_eq!(
            ["settings", "out"].map(|name| number(root.beside("work").join(name))),
            [setting, 2 * setting]
        );
    }
}

#[test]
fn a_caller_restores_what_its_callees_produced() {
    static RUNS: Runs = Runs::new();
    #[memoize]
    async fn shard(path: &Path) {
        memo::produces(path);
        write(path, "tokens");
        RUNS.add();
    }
    #[memoize(disk, version = 1, restore)]
    async fn shards(folder: &Path) {
        for n in 0..20 {
            shard(&folder.join(n.to_string())).await;
        }
    }
    let root = Root::new();
    for _ in 0..2 {
        futures_executor::block_on(memo::with_dir_async(&root, shards(&root.beside("out"))));
        assert_eq!((files(&root.beside("out")).len(), RUNS.count()), (20, 20));
        fs::remove_dir_all(root.beside("out")).unwrap();
    }
}

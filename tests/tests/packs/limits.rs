//! Packs under the cap, the retention, a full disk and the limits of a process.

#![allow(unsafe_code, reason = "a process limits its file sizes and mounts a file system")]

use std::{fs, os::unix::fs::MetadataExt, path::Path, process::Command};

use memo::{
    __private::testing::{finish_packing, set_pack_thresholds},
    memoize,
};
use memo_tests::{Program, Root, Runs, age, argument, files, shared, until};

use crate::{fill, forget, loose, packs, peek, replace, squares, with_extension};

#[memoize(disk, skip(runs))]
fn page(n: usize, runs: &Runs) -> String {
    runs.of(format!("{n:08}").repeat(1000))
}

/// Asks for the pages, checks them, and returns how many were computed.
fn pages(numbers: std::ops::Range<usize>) -> usize {
    let runs = Runs::new();
    numbers.for_each(|n| assert_eq!(page(n, &runs), format!("{n:08}").repeat(1000)));
    runs.count()
}

fn usage(root: &Path) -> u64 {
    files(root).iter().map(|path| path.metadata().unwrap().blocks() * 512).sum()
}

#[test]
fn the_cap_evicts_the_oldest_packs_and_each_is_a_small_share_of_it() {
    const CAP: u64 = 8 << 20;
    let program = Program::new(|| {
        set_pack_thresholds(8, 8);
        for first in (0..1600).step_by(100) {
            assert_eq!(pages(first..first + 100), 100);
            finish_packing();
        }
        assert_eq!(pages(1400..1600), 0);
        assert!(memo::stats("page").evictions >= 500);
    });
    let root = Root::new();
    program.env("MEMO_MAX_SIZE", CAP.to_string()).run(&root).warned_once(&["evicts its own"]);
    assert!((CAP / 2..CAP + CAP / 16).contains(&usage(&root)), "{}", usage(&root));
    assert!(packs(&root).iter().all(|pack| pack.metadata().unwrap().len() < CAP / 50));
}

#[test]
fn a_hit_keeps_a_pack_from_the_retention_and_nothing_takes_a_costly_one() {
    let program = Program::new(|| match &*argument() {
        "fill" => {
            set_pack_thresholds(8, 8);
            assert_eq!(pages(0..9), 9);
            fill(0..9);
        }
        "hit" => assert_eq!(squares(0..9), 0),
        _ => assert_eq!(squares(9..10), 1),
    });
    for is_costly in [false, true] {
        let root = Root::new();
        program.with("fill").run(&root);
        packs(&root).iter().for_each(|pack| age(pack, 48));
        for description in with_extension(&root.join("v1/page"), "json") {
            fs::write(description, format!(r#"{{"costly": {is_costly}}}"#)).unwrap();
        }
        program.with("hit").run(&root);
        program.env("MEMO_RETENTION", "1d").run(&root).was_quiet();
        assert_eq!(root.join("v1/page").exists(), is_costly);
        assert_eq!(packs(&root.join("v1/page")).is_empty(), !is_costly);
        program.with("hit").run(&root);
    }
}

#[test]
#[ignore = "needs root, to mount a small file system"]
#[cfg(target_os = "linux")]
fn a_disk_that_is_too_full_to_pack_or_merge_loses_nothing_and_still_forgets() {
    let program = Program::new(|| {
        let root = shared("root");
        // The mount is for this thread and those that it starts, and ends with them.
        // SAFETY: it takes an integer.
        assert_eq!(unsafe { libc::unshare(libc::CLONE_NEWNS) }, 0);
        for arguments in [
            &["--make-rprivate", "/"][..],
            &["-t", "tmpfs", "-o", "size=2m", "tmpfs", root.to_str().unwrap()],
        ] {
            assert!(Command::new("mount").args(arguments).status().unwrap().success());
        }
        set_pack_thresholds(8, 8);
        fill(0..20);
        set_pack_thresholds(4096, 1024);
        assert_eq!(pages(0..40), 40);
        fs::write(root.join("ballast"), vec![1; 2 << 20]).unwrap_err();
        let ballast = fs::File::options().write(true).open(root.join("ballast")).unwrap();
        let room: u64 = argument().parse().unwrap();
        ballast.set_len(ballast.metadata().unwrap().len() - room).unwrap();
        set_pack_thresholds(8, 8);
        assert_eq!(pages(0..40), 0);
        finish_packing();
        assert!(forget(3));
        assert_eq!((pages(0..40), peek(3), squares(4..20)), (0, None, 0));
        assert!(with_extension(&root, "tmp").is_empty());
    });
    // With no room, packing fails. With a little, that works and merging fails.
    for room in [0, 100_000] {
        let root = Root::new();
        fs::create_dir(&root).unwrap();
        let finished = program.with(room).run(&root);
        if room == 0 || !finished.lines("memo:").is_empty() {
            finished.warned_once(&["cannot pack", "No space left"]);
        }
    }
}

#[test]
fn a_pack_that_cannot_be_written_to_is_hidden_by_a_replacement_and_removed_by_a_forget() {
    let program = Program::new(|| {
        if argument() == "fill" {
            set_pack_thresholds(199, 8);
            return fill(0..200);
        }
        // The index alone is longer.
        let limit = libc::rlimit { rlim_cur: 2000, rlim_max: 2000 };
        // SAFETY: `limit` outlives the call.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
        if argument() == "replace" {
            replace(1, 7);
            assert_eq!([peek(1), peek(2)], [Some(7), Some(4)]);
        } else {
            assert!(forget(1));
            assert_eq!(peek(1), None);
        }
    });
    let root = Root::new();
    program.with("fill").run(&root);
    assert!(loose(&root).is_empty());
    program.with("replace").run(&root).warned_once(&["too large", "may be served again"]);
    program.run(&root).warned_once(&["too large", "the whole pack is removed"]);
}

#[test]
#[cfg(target_os = "linux")]
fn many_packs_take_few_descriptors_and_unused_ones_take_none() {
    let program = Program::new(|| {
        set_pack_thresholds(2, 2);
        let roots = || (0..50).map(|number| shared(&format!("root{number}")));
        let open_packs = || {
            let targets = files("/proc/self/fd".as_ref()).into_iter().flat_map(fs::read_link);
            targets.filter(|path| path.to_string_lossy().contains(".pack")).count()
        };
        roots().for_each(|root| memo::with_dir(root, || fill(0..3)));
        assert!(roots().all(|root| loose(&root).is_empty()));
        roots().for_each(|root| assert_eq!(memo::with_dir(root, || squares(0..3)), 0));
        assert!(open_packs() <= 32);
        until(|| open_packs() == 0);
    });
    program.with_periods_divided_by(4).run(&Root::new()).was_quiet();
}

//! What a callee or a helper uses becomes a dependency of its callers.

use std::{
    fs,
    panic::catch_unwind,
    path::{Path, PathBuf},
};

use memo::{DiskCache, MemoryCache, Mode, memoize};
use memo_tests::{Program, Root, Runs, argument, shared, sleep};

use crate::{number, text, tick, write};

#[test]
fn an_edited_file_reruns_its_callers_and_only_its_own_callee() {
    static LEAVES: Runs = Runs::new();
    static SUMS: Runs = Runs::new();
    #[memoize(disk, version = 1, files(path))]
    fn leaf(path: &Path) -> u64 {
        LEAVES.of(number(path))
    }
    #[memoize]
    fn middle(path: &Path) -> u64 {
        leaf(path)
    }
    #[memoize(disk, version = 1)]
    fn sum(folder: &Path, count: u64) -> u64 {
        SUMS.of((0..count).map(|n| middle(&folder.join(n.to_string()))).sum())
    }
    // Few dependencies stand in the entry; many are stored beside it.
    for (round, count) in [2, 50].into_iter().enumerate() {
        let (root, leaves) = (Root::new(), LEAVES.count());
        (0..count).for_each(|n| write(root.beside(&n.to_string()), 1));
        let call = || root.scope(|| sum(&root.beside(""), count));
        assert_eq!([call(), call()], [count; 2]);
        write(root.beside("1"), 3);
        assert_eq!([call(), call()], [count + 2; 2]);
        assert_eq!((LEAVES.count() - leaves, SUMS.count()), (count as usize + 1, 2 * round + 2));
    }
}

#[test]
fn a_callee_hands_up_its_files_however_it_ends() {
    #[memoize(disk, version = 1, files(path), enabled = how != "disabled", controls)]
    fn ends(path: &Path, how: &str) -> Result<Option<u64>, u64> {
        memo::depends_on(path.with_extension("more"));
        let sum = number(path) + number(path.with_extension("more"));
        match how {
            "none" => Ok(None),
            "err" => Err(sum),
            "panic" => std::panic::resume_unwind(Box::new(())),
            _ => Ok(Some(sum)),
        }
    }
    static RUNS: Runs = Runs::new();
    #[memoize]
    fn swallows(path: &Path, how: &str) -> usize {
        match how {
            "off" => drop(memo::with_mode(Mode::Off, || ends(path, how))),
            "peek" => drop(ends_peek(path, how).unwrap()),
            _ => drop(catch_unwind(|| ends(path, how))),
        }
        RUNS.add()
    }
    for how in ["value", "hit", "none", "err", "panic", "disabled", "off", "peek"] {
        let root = Root::new();
        let (path, more) = (root.beside("a"), root.beside("a.more"));
        write(&path, 1);
        write(&more, 1);
        let call = || {
            root.scope(|| {
                ["hit", "peek"].contains(&how).then(|| ends(&path, how));
                swallows(&path, how)
            })
        };
        let first = call();
        assert_eq!(call(), first, "{how}");
        write(&path, 22);
        assert_eq!([call(), call()], [first + 1; 2], "{how}");
        write(&more, 33);
        assert_eq!([call(), call()], [first + 2; 2], "{how}");
    }
}

#[test]
fn the_run_time_caches_record_and_hand_up() {
    #[memoize]
    fn through_caches(path: &Path, root: &Path) -> u64 {
        let read = || {
            memo::depends_on(path);
            number(path)
        };
        let on_disk = || DiskCache::new("flow", &()).dir(root).get_or_insert_with(path, read);
        MemoryCache::new("flow", &()).get_or_insert_with(path, on_disk)
    }
    let root = Root::new();
    for value in [1, 22, 1] {
        write(root.beside("a"), value);
        assert_eq!(through_caches(&root.beside("a"), &root), value);
    }
}

#[test]
fn each_item_of_a_batch_takes_the_record_of_its_chunk() {
    static ITEMS: Runs = Runs::new();
    #[memoize(disk, version = 1, batch = paths, batch_size = 2)]
    fn read_all(paths: &[PathBuf]) -> Vec<u64> {
        paths
            .iter()
            .inspect(|path| memo::depends_on(path))
            .map(|path| ITEMS.of(number(path)))
            .collect()
    }
    let root = Root::new();
    let paths = ["a", "b", "c", "d"].map(|name| root.beside(name));
    paths.iter().for_each(|path| write(path, 1));
    assert_eq!(root.scope(|| read_all(&paths)), [1; 4]);
    write(&paths[3], 22);
    assert_eq!((root.scope(|| read_all(&paths)), ITEMS.count()), (vec![1, 1, 1, 22], 6));
}

#[test]
fn a_glob_is_sorted_and_its_matches_are_a_dependency() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk, version = 1)]
    fn names(folder: &Path, pattern: &str) -> Vec<String> {
        let found = memo::glob(folder.join(pattern)).unwrap();
        RUNS.of(found
            .iter()
            .map(|path| path.strip_prefix(folder).unwrap().display().to_string())
            .collect())
    }
    let root = Root::new();
    ["b.txt", "a.txt", "c.md", "sub/d.txt", "sub/deep/e.txt"]
        .iter()
        .for_each(|name| write(root.beside(name), ""));
    let call = |pattern| root.scope(|| names(&root.beside(""), pattern));
    assert_eq!(call("*.txt"), ["a.txt", "b.txt"]);
    assert_eq!(call("*/*.txt"), ["sub/d.txt"]);
    assert_eq!(call("**/*.{md,json}"), ["c.md"], "the cache root is left out");
    assert_eq!(call("sub/**/*.txt"), ["sub/d.txt", "sub/deep/e.txt"]);
    assert_eq!(call("absent/*"), [""; 0]);
    write(root.beside("a.txt"), "other content");
    write(root.beside("f.md"), "");
    assert_eq!((call("*.txt").len(), RUNS.count()), (2, 5));
    write(root.beside("absent/now"), "");
    fs::remove_file(root.beside("b.txt")).unwrap();
    assert_eq!([call("*.txt"), call("absent/*")], [["a.txt"], ["absent/now"]]);
    assert!(memo::glob("a[").unwrap_err().to_string().contains("a["));
}

#[test]
fn callers_follow_a_variable_unless_it_is_named_like_a_secret() {
    let program = Program::new(|| {
        #[memoize(disk, version = 1, env("FLOW_MODEL"))]
        fn ask() {
            ["FLOW_LANGUAGE", "FLOW_API_KEY"].into_iter().for_each(memo::depends_on_env);
            eprintln!("ran ask");
        }
        #[memoize(disk, version = 1)]
        fn report() {
            ask();
            eprintln!("ran report");
        }
        report();
    });
    let (program, root) = (program.env("MEMO_LOG", "info"), Root::new());
    assert_eq!(program.run(&root).lines("ran ").len(), 2);
    assert!(program.env("FLOW_API_KEY", "new").run(&root).lines("ran ").is_empty());
    for name in ["FLOW_MODEL", "FLOW_LANGUAGE"] {
        let root = Root::new();
        program.run(&root);
        let run = program.env(name, "new").run(&root);
        assert_eq!(
            run.lines(&format!("report: miss: environment variable `{name}` changed")).len(),
            1,
            "{}",
            run.stderr
        );
    }
}

#[test]
fn files_takes_expressions_and_ignore_leaves_names_out() {
    #[derive(serde::Serialize)]
    struct Config {
        input: PathBuf,
    }
    static RUNS: Runs = Runs::new();
    #[memoize(files(config.input, config.input.with_extension("toml")), ignore(".git", "*.pyc", "top/only"))]
    fn scan(config: &Config) -> usize {
        RUNS.add()
    }
    #[memoize]
    fn scan_caller(input: PathBuf) -> usize {
        scan(&Config { input })
    }
    let root = Root::new();
    write(root.beside("in/a"), 1);
    let call = || scan_caller(root.beside("in"));
    assert_eq!(call(), 1);
    ["in/.git/FETCH_HEAD", "in/a.pyc"].iter().for_each(|name| write(root.beside(name), 1));
    assert_eq!(call(), 1);
    for (runs, name) in [
        (2, "in.toml"),
        (3, "in/top/a"),
        (3, "in/top/only"),
        (3, "in/top/b.pyc"),
        (4, "in/b/top/only"),
    ] {
        write(root.beside(name), 1);
        assert_eq!(call(), runs, "{name}");
    }
}

#[test]
fn a_pattern_in_files_warns_and_points_to_glob() {
    let program = Program::new(|| {
        #[memoize(files("data/*.csv"))]
        fn rows() {}
        rows();
    });
    program.run(&Root::new()).warned_once(&["data/*.csv", "memo::glob"]);
}

#[test]
fn what_the_callers_own_files_cover_is_not_recorded_so_moved_data_hits() {
    static RUNS: Runs = Runs::new();
    #[memoize(files(path))]
    fn covered(path: &Path) -> u64 {
        number(path)
    }
    #[memoize(disk, version = 1, files(folder), skip(folder), ignore("*.skip"))]
    fn data_set(folder: &Path, names: &[String]) -> u64 {
        RUNS.of(names.iter().map(|name| covered(&folder.join(name))).sum())
    }
    let root = Root::new();
    let mut names = Vec::from_iter((0..20).map(|n| n.to_string()));
    names.iter().for_each(|name| write(root.beside("old").join(name), 1));
    assert_eq!(root.scope(|| data_set(&root.beside("old"), &names)), 20);
    fs::rename(root.beside("old"), root.beside("new")).unwrap();
    assert_eq!((root.scope(|| data_set(&root.beside("new"), &names)), RUNS.count()), (20, 1));
    names.extend(["a.skip".into(), "../outside".into()]);
    for (skipped, outside) in [(1, 1), (22, 1), (22, 33)] {
        write(root.beside("new/a.skip"), skipped);
        write(root.beside("outside"), outside);
        assert_eq!(root.scope(|| data_set(&root.beside("new"), &names)), 20 + skipped + outside);
    }
}

#[test]
fn scratch_is_not_recorded_but_any_other_change_during_the_body_stores_nothing() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(files(path))]
        fn looked_at(path: &Path) -> u64 {
            number(path)
        }
        #[memoize(disk, version = 1)]
        fn meddles(path: &Path, how: &str) {
            RUNS.add();
            match how {
                "scratch" => write(path, 5),
                "declared" => memo::depends_on(path),
                _ => {}
            }
            if how == "untracked" {
                memo::untracked(|| looked_at(path))
            } else {
                looked_at(path)
            };
            match how {
                "scratch" | "consumed" => fs::remove_file(path).unwrap(),
                // The second write undoes the first.
                "declared" => [7, 1].into_iter().for_each(|value| write(path, value)),
                _ => write(path, 7),
            }
        }
        let (path, how) = (shared("a"), argument());
        for _ in 0..2 {
            (how != "scratch").then(|| write(&path, 1));
            tick();
            meddles(&path, &how);
        }
        eprintln!("runs {}", RUNS.count());
    });
    for how in ["scratch", "untracked"] {
        let run = program.with(how).run(&Root::new());
        run.was_quiet();
        assert_eq!(run.lines("runs"), ["runs 1"], "{how}");
    }
    for how in ["edited", "consumed", "declared"] {
        let run = program.with(how).run(&Root::new());
        run.warned_once(&["meddles", "/a`", "memo::untracked"]);
        assert_eq!(run.lines("runs"), ["runs 2"], "{how}");
    }
}

#[test]
fn a_callee_whose_input_has_no_digest_keeps_its_callers_from_storing() {
    static RUNS: Runs = Runs::new();
    #[memoize(files(path))]
    fn device(path: &Path) {}
    #[memoize]
    fn inner_user() {
        device(Path::new("/dev/null"));
    }
    #[memoize]
    fn outer_user() -> usize {
        inner_user();
        RUNS.add()
    }
    assert_eq!([outer_user(), outer_user()], [1, 2]);
}

#[test]
fn the_last_three_results_that_a_dependency_displaced_hit_when_it_comes_back() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk, version = 1, controls)]
    fn branch(path: &Path) -> String {
        memo::depends_on(path);
        RUNS.of(text(path))
    }
    let root = Root::new();
    let path = root.beside("a");
    let runs_for = |content: &str| {
        write(&path, content);
        let before = RUNS.count();
        assert_eq!(root.scope(|| branch(&path)), content);
        RUNS.count() - before
    };
    assert_eq!(["a", "b", "c", "d", "e"].map(runs_for), [1; 5]);
    assert_eq!(["b", "e", "c", "d", "a"].map(runs_for), [0, 0, 0, 0, 1]);
    assert!(root.scope(|| branch_forget(&path)));
    assert_eq!(["a", "d"].map(runs_for), [1, 1], "nothing that was forgotten comes back");
    assert_eq!(memo::with_mode(Mode::Refresh, || runs_for("d")), 1);
    assert_eq!(runs_for("a"), 1, "nor what a refresh has superseded");
}

#[test]
fn a_result_of_another_type_is_set_aside_and_hits_when_the_type_comes_back() {
    let (root, runs) = (Root::new(), Runs::new());
    let cache = DiskCache::new("types", &()).dir(&root);
    for _ in 0..2 {
        assert_eq!(cache.get_or_insert_with("key", || runs.of(7_u8)), 7);
        assert_eq!(cache.get_or_insert_with("key", || runs.of("seven".to_owned())), "seven");
    }
    assert_eq!(runs.count(), 2);
}

#[test]
fn a_recursion_with_a_file_at_each_level_takes_linear_space_and_a_lost_list_is_a_miss() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk, version = 1)]
    fn level(folder: &Path, n: u64) -> u64 {
        let path = folder.join(n.to_string());
        memo::depends_on(&path);
        RUNS.of(number(path) + if n == 0 { 0 } else { level(folder, n - 1) })
    }
    let root = Root::new();
    (0..=400).for_each(|n| write(root.beside(&n.to_string()), 1));
    let call = || root.scope(|| level(&root.beside(""), 400));
    assert_eq!(call(), 401);
    let bytes: u64 = root.entries().iter().map(|entry| entry.metadata().unwrap().len()).sum();
    assert!(bytes < 400 * 1000, "{bytes}");
    write(root.beside("300"), 22);
    assert_eq!((call(), call(), RUNS.count()), (422, 422, 401 + 101));

    let is_attachment = |entry: &PathBuf| {
        text(entry.ancestors().nth(2).unwrap().join("namespace.json")).contains("attachments")
    };
    let attachments: Vec<_> = root.entries().into_iter().filter(is_attachment).collect();
    attachments.iter().step_by(10).for_each(|entry| fs::write(entry, "damaged").unwrap());
    assert_eq!(call(), 422);
    let repaired = RUNS.count();
    assert!(repaired > 502);
    assert_eq!((call(), RUNS.count()), (422, repaired));
}

#[test]
fn a_callers_own_time_leaves_out_that_of_its_callees() {
    #[memoize]
    fn slow_inner() {
        sleep(400);
    }
    #[memoize]
    fn quick_outer() {
        slow_inner();
    }
    for _ in 0..2 {
        quick_outer();
    }
    slow_inner();
    let [inner, outer] = ["slow_inner", "quick_outer"].map(|name| memo::stats(name).time_saved);
    assert!(inner.as_millis() >= 390 && outer < inner / 2, "{inner:?}, {outer:?}");
}

#[test]
fn hits_that_keep_costing_more_than_the_body_point_to_hashed() {
    let program = Program::new(|| {
        #[memoize]
        fn count(records: &[(u64, String)]) -> usize {
            records.len()
        }
        let records = vec![(7, "a record".to_owned()); 300_000];
        assert_eq!([(); 6].map(|()| count(&records)), [300_000; 6]);
    });
    program.run(&Root::new()).warned_once(&["count", "memo::Hashed"]);
}

//! A miss's reason is true however long the key and however large the cache.

use std::{
    fs,
    path::{Path, PathBuf},
};

use memo::memoize;
use memo_tests::{Program, Root, argument, files, shared};
use serde::Serialize;

fn misses(program: &Program, root: &Root) -> Vec<String> {
    let run = program.env("MEMO_LOG", "info").run(root);
    run.stderr.lines().filter_map(|line| Some(line.split_once(": miss: ")?.1.into())).collect()
}

fn records(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("record {index}")).collect()
}

#[test]
fn a_small_argument_is_named_beside_a_large_one() {
    let program = Program::new(|| {
        #[memoize(disk)]
        fn keep(at_least: u8, records: &[String], threshold: u8) -> usize {
            records.len() + usize::from(at_least + threshold)
        }
        #[memoize]
        fn in_memory(records: &[String], threshold: u8) -> usize {
            records.len() + usize::from(threshold)
        }
        match argument().split(' ').flat_map(str::parse).collect::<Vec<usize>>()[..] {
            [a, count, b] => assert_eq!(keep(a as u8, &records(count), b as u8), a + count + b),
            _ => assert_eq!([5, 7].map(|it| in_memory(&records(1000), it)), [1005, 1007]),
        }
    });
    let after_first = |arguments| {
        let root = Root::new();
        program.with("0 1000 5").run(&root).was_quiet();
        misses(&program.with(arguments), &root)
    };
    assert_eq!(after_first("0 1000 5"), [""; 0]);
    assert_eq!(after_first("0 1000 7"), ["argument `threshold` differs (7, was 5)"]);
    assert_eq!(after_first("1 1000 5"), ["argument `at_least` differs (1, was 0)"]);
    assert_eq!(after_first("0 1001 5"), ["argument `records` differs"]);
    assert_eq!(after_first("0 2 5"), ["argument `records` differs"]);
    assert_eq!(after_first(""), ["first call", "argument `threshold` differs (7, was 5)"]);
}

#[test]
fn a_field_is_named_beside_a_large_one() {
    let program = Program::new(|| {
        #[derive(Serialize)]
        struct Job {
            threshold: u8,
            records: Vec<String>,
        }
        #[memoize(disk)]
        fn run(job: Option<&Job>) -> u8 {
            job.map_or(0, |job| job.threshold)
        }
        let job = Job { threshold: argument().parse().unwrap(), records: records(1000) };
        assert_eq!(run(Some(&job)), job.threshold);
    });
    let root = Root::new();
    program.with(5).run(&root);
    assert_eq!(misses(&program.with(7), &root), ["argument `job.threshold` differs (7, was 5)"]);
}

#[test]
fn only_a_cut_key_of_several_values_needs_the_second_trailer_version() {
    #[memoize(disk)]
    fn one(records: &[String]) -> usize {
        records.len()
    }
    #[memoize(disk)]
    fn two(records: &[String], more: usize) -> usize {
        records.len() + more
    }
    let version = |call: &dyn Fn() -> usize| {
        let root = Root::new();
        root.scope(call);
        fs::read(root.entry()).unwrap().into_iter().nth_back(7).unwrap()
    };
    assert_eq!(version(&|| one(&records(1000))), 1);
    assert_eq!(version(&|| two(&records(200), 1)), 1);
    assert_eq!(version(&|| two(&records(1000), 1)), 2);
}

const INPUTS: usize = 966;

fn write_inputs(root: &Root) -> Vec<PathBuf> {
    fs::create_dir(root.beside("inputs")).unwrap();
    (0..INPUTS).for_each(|it| fs::write(root.beside(&format!("inputs/{it}")), "same").unwrap());
    files(&root.beside("inputs"))
}

#[test]
fn an_edited_file_is_named_among_many_entries() {
    let program = Program::new(|| {
        #[memoize(disk, files(path))]
        fn size(path: &Path) -> u64 {
            path.metadata().unwrap().len()
        }
        for path in files(&shared("inputs")) {
            assert_eq!(size(&path), path.metadata().unwrap().len());
        }
    });
    let root = Root::new();
    let inputs = write_inputs(&root);
    program.run(&root).was_quiet();
    assert!(files(&root.beside("root")).len() < INPUTS + 20, "no further file for each entry");
    inputs.iter().step_by(100).for_each(|path| fs::write(path, "edited").unwrap());
    let reasons = misses(&program, &root);
    assert_eq!(reasons.len(), 10);
    assert!(reasons.iter().all(|it| it.starts_with("input file changed (`path`")), "{reasons:?}");

    // Damage to the hints costs no entry, and makes up no reason.
    for hints in files(&root.beside("root/v1/.state/digests")) {
        fs::write(hints, [7; 99_999]).unwrap();
    }
    fs::write(root.beside("inputs/new"), "same").unwrap();
    let reasons = misses(&program, &root);
    assert!(reasons.len() == 1 && reasons[0].starts_with("argument `path` differs"), "{reasons:?}");
}

#[test]
fn an_edited_file_is_named_among_many_results_in_memory() {
    let program = Program::new(|| {
        #[memoize(files(path))]
        fn size(path: &Path) -> u64 {
            path.metadata().unwrap().len()
        }
        let inputs = &files(&shared("inputs"))[..200];
        assert!(inputs.iter().all(|path| size(path) == 4));
        fs::write(&inputs[0], "edited").unwrap();
        assert_eq!(size(&inputs[0]), 6);
    });
    let root = Root::new();
    write_inputs(&root);
    assert!(misses(&program, &root)[200].starts_with("input file changed (`path`"));
}

#[test]
fn an_edited_file_is_named_in_a_long_list_of_inputs() {
    let program = Program::new(|| {
        #[memoize(disk, files(paths))]
        fn size(paths: &[PathBuf], unit: u64) -> u64 {
            paths.iter().map(|path| path.metadata().unwrap().len() / unit).sum()
        }
        assert!(size(&files(&shared("inputs")), argument().parse().unwrap()) > 0);
    });
    let root = Root::new();
    let inputs = write_inputs(&root);
    program.with(1).run(&root);
    assert_eq!(misses(&program.with(2), &root), ["argument `unit` differs (2, was 1)"]);
    fs::write(&inputs[900], "edited").unwrap();
    assert_eq!(misses(&program.with(1), &root), ["input file changed (`paths`)"]);
}

#[test]
fn hints_stay_a_small_share_of_the_cap() {
    const CAP: u64 = 128 << 10;
    let program = Program::new(|| {
        #[memoize(disk, files(path))]
        fn size(path: &Path) -> u64 {
            path.metadata().unwrap().len()
        }
        assert!(files(&shared("inputs"))[..400].iter().all(|path| size(path) == 4));
    });
    let root = Root::new();
    write_inputs(&root);
    program.env("MEMO_MAX_SIZE", "128KiB").run(&root);
    let hints = files(&root.beside("root/v1/.state/digests"));
    let len: u64 = hints.iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!((1..=CAP / 16).contains(&len), "{len}");
}

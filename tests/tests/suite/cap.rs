//! The cap on a root, retention, and the sweep of leftovers.

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    path::PathBuf,
    process::Command,
    time::{Duration, SystemTime},
};

use memo::memoize;
use memo_tests::{
    Program, Root, Running, age, argument, files, note, noted, postdate, shared, until,
};

const MIB: u64 = 1 << 20;

#[memoize(disk)]
fn block(id: u64, len: usize) -> String {
    note("runs", id);
    id.to_string() + &" ".repeat(len)
}

fn check_block(id: u64, len: usize) {
    let block = block(id, len);
    assert!(block.trim_end() == id.to_string() && block.len() > len);
}

/// The argument is "FIRST COUNT LENGTH".
fn write_blocks() {
    let numbers: Vec<u64> = argument().split(' ').map(|n| n.parse().unwrap()).collect();
    (numbers[0]..numbers[0] + numbers[1]).for_each(|id| check_block(id, numbers[2] as usize));
}

fn du(root: &Root) -> u64 {
    let output = Command::new("du").arg("-sk").arg(&**root).output().unwrap().stdout;
    1024 * String::from_utf8(output)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse::<u64>()
        .unwrap()
}

#[track_caller]
fn is_near(root: &Root, cap: u64) {
    let percent = du(root) * 100 / cap;
    assert!((70..=110).contains(&percent), "the root takes {percent}% of its cap");
}

#[test]
fn four_processes_write_ten_times_the_cap_while_a_fifth_reads() {
    let program = Program::new(|| {
        let Ok(writer) = argument().parse::<u64>() else {
            return until(|| {
                check_block(0, 100);
                shared("done").exists()
            });
        };
        for id in 0..640 {
            check_block(1000 * writer + id, 30_000);
            check_block(0, 100);
        }
    });
    let (root, program) = (Root::new(), program.env("MEMO_MAX_SIZE", "8 MiB"));
    let reader = program.start(&root);
    until(|| root.entries().len() == 1);
    let outside = root.beside("outside/0123456789abcdef/ab").join("ab".repeat(20) + ".memo");
    let mine = [
        root.join("notes.txt"),
        root.join("v1/block/notes.memo"),
        root.entry().with_file_name("mine.tmp"),
        outside,
    ];
    for path in &mine {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "mine").unwrap();
        age(path, 1000);
    }
    symlink(root.beside("outside"), root.join("v1/linked")).unwrap();

    for writer in [1, 2, 3, 4].map(|n| program.with(n).start(&root)).map(Running::finish) {
        assert_eq!(writer.lines("memo:"), writer.lines("evicts its own entries"));
    }
    fs::write(root.beside("done"), "").unwrap();
    reader.finish().was_quiet();
    is_near(&root, 8 * MIB);
    assert_eq!(
        noted(root.beside("runs")).iter().filter(|id| *id == "0").count(),
        1,
        "the entry in use"
    );
    assert!(mine.iter().all(|path| path.exists()));
}

#[test]
fn the_cap_holds_for_tiny_entries_and_for_many_short_runs() {
    let program = Program::new(|| write_blocks()).env("MEMO_MAX_SIZE", "1MiB");
    let (tiny, short) = (Root::new(), Root::new());
    program.with("0 1500 1").run(&tiny).warned_once(&["evicts its own entries", "MEMO_MAX_SIZE"]);
    is_near(&tiny, MIB);
    (0..40).for_each(|id| drop(program.with(format!("{id} 1 60000")).run(&short)));
    is_near(&short, MIB);
}

#[test]
fn the_least_recently_used_go_first() {
    let program = Program::new(|| write_blocks()).env("MEMO_MAX_SIZE", "1MiB");
    let root = Root::new();
    program.with("0 8 100000").run(&root).was_quiet();
    root.entries().iter().for_each(|entry| age(entry, 1));
    program.with("0 2 100000").run(&root);
    program.with("100 4 100000").run(&root).was_quiet();
    assert!(root.entries().len() < 12);
    program.with("0 2 100000").run(&root);
    assert_eq!(noted(root.beside("runs")).len(), 12);
}

#[test]
fn the_recorded_cap_outlasts_its_variable_and_a_damaged_record_evicts_nothing() {
    let program = Program::new(|| write_blocks());
    let root = Root::new();
    program.env("MEMO_MAX_SIZE", "1MiB").with("0 1 50000").run(&root);
    program.with("1 60 50000").run(&root);
    is_near(&root, MIB);
    fs::write(root.join("v1/.state/cap"), "1").unwrap();
    let before = root.entries().len();
    program.with("100 30 50000").run(&root).warned_once(&["damaged", "nothing is evicted"]);
    program.env("MEMO_MAX_SIZE", "None").with("200 1 50000").run(&root).was_quiet();
    program.with("300 1 50000").run(&root).was_quiet();
    assert_eq!(root.entries().len(), before + 32);
}

#[test]
fn a_value_as_large_as_the_cap_is_not_stored_and_evicts_nothing() {
    let program = Program::new(|| write_blocks()).env("MEMO_MAX_SIZE", "200k");
    let root = Root::new();
    program.with("0 3 10").run(&root);
    program.with("10 2 200000").run(&root).warned_once(&["not stored", "cap"]);
    assert_eq!(root.entries().len(), 3);
}

#[test]
fn retention_and_leftovers_are_swept_at_most_hourly() {
    let program = Program::new(|| write_blocks());
    let root = Root::new();
    program.with("0 3 1").run(&root);
    let entries = root.entries();
    let [old, young] =
        ["0", "1"].map(|n| entries[0].with_file_name(format!("0123456789abcdef-{n}.tmp")));
    [&old, &young].into_iter().for_each(|path| fs::write(path, "").unwrap());
    [&old, &entries[0]].into_iter().for_each(|path| age(path, 50));

    program.with("10 1 1").run(&root);
    assert!(old.exists() && entries[0].exists(), "the first run has swept");
    let retaining = program.env("MEMO_RETENTION", "2 Days");
    retaining.with("10 1 1").run(&root).was_quiet();
    assert_eq!(
        [&old, &young, &entries[0], &entries[1]].map(|path| path.exists()),
        [false, true, false, true]
    );

    age(&entries[1], 50);
    retaining.with("11 1 1").run(&root);
    assert!(entries[1].exists());
    files(&root.join("v1/.state")).iter().for_each(|path| age(path, 2));
    retaining.with("12 1 1").run(&root);
    assert!(!entries[1].exists());
}

fn runs(root: &Root) -> usize {
    noted(root.beside("runs")).len()
}

/// Makes a file that looks like another process's.
fn plant(path: PathBuf, content: impl AsRef<[u8]>) -> PathBuf {
    fs::write(&path, content).unwrap();
    path
}

fn locked(path: &PathBuf) -> File {
    let file = File::open(path).unwrap();
    file.lock().unwrap();
    file
}

#[test]
fn what_dead_processes_left_goes_before_any_entry() {
    let program = Program::new(|| write_blocks()).env("MEMO_MAX_SIZE", "2MiB");
    let root = Root::new();
    program.with("0 20 50000").run(&root);
    let (entry, state) = (root.entries().remove(0), root.join("v1/.state"));
    let temporary = |name| plant(entry.with_file_name(name), vec![1; MIB as usize]);
    let holder = |token| plant(state.join(format!("{token}-0.holder")), format!("{token}\nname\n"));
    let dead = [
        temporary("aaaaaaaaaaaaaaaa-1.tmp"),
        temporary("bbbbbbbbbbbbbbbb-001.tmp"),
        holder("aaaaaaaaaaaaaaaa"),
        state.join("key.claim"),
    ];
    fs::hard_link(&dead[2], &dead[3]).unwrap();
    // One writer locks its temporary file, and one, of an earlier version, only its holder file.
    let live = [
        temporary("cccccccccccccccc-001.tmp"),
        holder("dddddddddddddddd"),
        temporary("dddddddddddddddd-1.tmp"),
    ];
    let _locks = [&live[0], &live[1]].map(locked);

    fs::remove_file(state.join("usage")).unwrap();
    program.with("0 21 50000").run(&root).was_quiet();
    assert_eq!(dead.map(|path| path.exists()), [false; 4]);
    assert_eq!(live.map(|path| path.exists()), [true; 3]);
    assert_eq!((root.entries().len(), runs(&root)), (21, 21));
}

#[test]
fn a_date_in_the_future_is_no_shield_against_the_cap() {
    let program = Program::new(|| write_blocks()).env("MEMO_MAX_SIZE", "1MiB");
    let root = Root::new();
    program.with("0 8 100000").run(&root);
    root.entries().iter().for_each(|entry| postdate(entry, 24));
    for _ in 0..2 {
        program.with("100 6 100000").run(&root).was_quiet();
    }
    assert_eq!(runs(&root), 14);
    is_near(&root, MIB);
}

#[test]
fn a_date_in_the_future_is_no_shield_against_the_sweep() {
    let program = Program::new(|| write_blocks());
    let root = Root::new();
    program.with("0 2 1").run(&root);
    let [far, near] = root.entries().try_into().unwrap();
    let leftovers = [
        far.with_file_name("0123456789abcdef-1.tmp"),
        root.join("v1/.state/0123456789abcdef-2.edge"),
        root.join("v1/.state/key.waiting"),
    ];
    leftovers.iter().for_each(|path| postdate(&plant(path.clone(), ""), 24));
    postdate(&far, 1000);
    postdate(&near, 1);
    program.env("MEMO_RETENTION", "2d").with("10 1 1").run(&root).was_quiet();
    assert_eq!(leftovers.map(|path| path.exists()), [false; 3]);
    assert_eq!((far.exists(), near.exists()), (false, true));
}

/// More files than one step of upkeep looks at.
const MANY: u64 = 9000;

/// Fills another cache in the root with entries of one block, and returns them, the oldest first.
/// They are days old, and their order is not that of their names.
fn plant_many(root: &Root) -> Vec<PathBuf> {
    let (mut random, then) = (fastrand::Rng::with_seed(3), SystemTime::now());
    let plant_one = |index| {
        let name = format!("{:032x}00000000", random.u128(..));
        let shard = root.join(format!("v1/many/{:016x}/{}", index % 2, &name[..2]));
        fs::create_dir_all(&shard).unwrap();
        let path = plant(shard.join(name + ".memo"), [1; 4096]);
        let used = then - Duration::from_secs(500_000 - index);
        File::open(&path).unwrap().set_modified(used).unwrap();
        path
    };
    (0..MANY).map(plant_one).collect()
}

fn remaining(paths: &[PathBuf]) -> usize {
    paths.iter().filter(|path| path.exists()).count()
}

#[test]
fn short_runs_share_a_large_sweep_in_steps() {
    let program = Program::new(|| write_blocks()).env("MEMO_RETENTION", "1d");
    let root = Root::new();
    let old = plant_many(&root);
    program.with("0 1 1").run(&root).was_quiet();
    assert!((old.len() / 2..old.len()).contains(&remaining(&old)), "one call takes one step");
    // These runs only hit.
    until(|| {
        program.with("0 1 1").run(&root).was_quiet();
        !root.join("v1/many").exists()
    });
    assert_eq!((root.entries().len(), runs(&root)), (1, 1));
}

/// Starts runs that store one small entry each, until `is_done`.
fn store_until(program: &Program, root: &Root, is_done: impl Fn() -> bool) {
    until(|| {
        program.with(format!("{} 1 1", runs(root))).run(root).was_quiet();
        is_done()
    });
}

#[test]
fn short_runs_share_a_large_eviction_in_steps_and_take_the_oldest() {
    let program = Program::new(|| write_blocks()).env("MEMO_MAX_SIZE", "32MiB");
    let root = Root::new();
    let old = plant_many(&root);
    store_until(&program, &root, || true);
    assert_eq!(remaining(&old), old.len(), "one call takes one step");
    store_until(&program, &root, || root.join("v1/.state/evict").metadata().unwrap().len() == 0);
    assert!((84..=87).contains(&(du(&root) * 100 / (32 * MIB))), "{}", du(&root));
    let (gone, kept) = old.split_at(old.len() - remaining(&old));
    assert_eq!((remaining(gone), remaining(kept)), (0, kept.len()));
}

#[test]
fn raising_the_cap_ends_an_eviction_that_is_under_way() {
    let program = Program::new(|| write_blocks());
    let root = Root::new();
    let old = plant_many(&root);
    store_until(&program.env("MEMO_MAX_SIZE", "16MiB"), &root, || remaining(&old) < old.len());
    let left = remaining(&old);
    assert!(left > old.len() / 2);
    program.env("MEMO_MAX_SIZE", "1GiB").with("1000 20 1").run(&root).was_quiet();
    assert_eq!(remaining(&old), left);
}

#[test]
fn large_values_do_not_outrun_an_eviction_in_steps() {
    let program = Program::new(|| write_blocks()).env("MEMO_MAX_SIZE", "40MiB");
    let root = Root::new();
    plant_many(&root);
    for id in 0..4 {
        program.with(format!("{id} 1 4000000")).run(&root).was_quiet();
        is_near(&root, 40 * MIB);
    }
}

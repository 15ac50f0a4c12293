//! Packing while processes are killed, files are deleted, and others read, write and remove.

use std::{collections::BTreeMap, fs, time::Duration};

use memo::__private::testing::{finish_packing, set_pack_thresholds};
use memo_tests::{Program, Root, argument, files, note, noted, on_threads, shared, until};

use crate::{fill, forget, item, loose, packs, peek, replace, squares, with_extension};

/// Values tell their key, and grow with each step.
fn value(key: u64, step: u64) -> u64 {
    step * 1000 + key
}

fn set_or_forget(key: u64, value: Option<u64>) {
    match value {
        Some(value) => replace(key, value),
        None => _ = forget(key),
    }
}

#[test]
fn a_process_that_is_killed_200_times_while_it_packs_and_merges_loses_and_revives_nothing() {
    const KEYS: u64 = 32;
    let program = Program::new(|| {
        set_pack_thresholds(4, 2);
        // A line `KEY VALUE?` begins a change, and one without the question mark ends it.
        let mut allowed = BTreeMap::<u64, Vec<Option<u64>>>::new();
        for line in noted(shared("changes")) {
            let (key, value) = line.split_once(' ').unwrap();
            let values = allowed.entry(key.parse().unwrap()).or_insert_with(|| vec![None]);
            values.retain(|_| value.ends_with('?'));
            values.push(value.trim_end_matches('?').parse().ok());
        }
        let mut found = String::new();
        for key in 0..KEYS {
            let value = peek(key);
            assert!(
                allowed.get(&key).unwrap_or(&vec![None]).contains(&value),
                "key {key} has {value:?}"
            );
            found += &format!("{key} {}\n", value.map_or("none".into(), |it| it.to_string()));
        }
        fs::write(shared("changes"), found).unwrap();
        let Ok(round) = argument().parse::<u64>() else { return };
        let mut random = fastrand::Rng::with_seed(round);
        for step in 0.. {
            if step == 4 {
                note("rounds", round);
            }
            let key = random.u64(..KEYS);
            let value = (random.u8(..5) > 0).then(|| value(key, round * 100_000 + step));
            let line = format!("{key} {}", value.map_or("none".into(), |it| it.to_string()));
            note("changes", format!("{line}?"));
            set_or_forget(key, value);
            note("changes", line);
        }
    });
    let (root, mut random, mut interrupted) = (Root::new(), fastrand::Rng::with_seed(1), 0);
    let is_staged = |pack: &std::path::PathBuf| fs::read(pack).unwrap().starts_with(b"staged");
    for round in 0..200 {
        let running = program.with(round).start(&root);
        until(|| {
            assert!(!running.stderr().contains("panicked"), "{}", running.stderr());
            noted(root.beside("rounds")).len() > round
        });
        std::thread::sleep(Duration::from_micros(random.u64(..12_000)));
        drop(running);
        // A pack is written in its namespace's folder, and a loose entry one level down.
        let mut temporary = with_extension(&root, "tmp");
        temporary.retain(|path| path.ancestors().nth(2).unwrap().ends_with("item"));
        interrupted += usize::from(!temporary.is_empty() || packs(&root).iter().any(is_staged));
        temporary.iter().for_each(|path| fs::remove_file(path).unwrap());
    }
    program.run(&root).was_quiet();
    assert!(interrupted > 0 && !packs(&root).is_empty(), "no kill met the packer");
}

/// Changes the keys of `owner` at random, and checks after each change that one of them is as it was
/// left. Also reads the keys of all owners, whose values must never go back.
fn churn(owner: u64, owners: u64, steps: u64, may_lose: bool) {
    const EACH: u64 = 12;
    let mut random = fastrand::Rng::with_seed(owner);
    let (mut own, mut latest) = ([None; EACH as usize], BTreeMap::new());
    let check = |own: &[Option<u64>], at: u64| {
        let (found, expected) = (peek(owner * EACH + at), own[at as usize]);
        assert!(found == expected || (may_lose && found.is_none()), "{found:?}, not {expected:?}");
    };
    for step in 0..steps {
        let at = random.u64(..EACH);
        let key = owner * EACH + at;
        own[at as usize] = (random.u8(..3) > 0).then(|| value(key, step));
        set_or_forget(key, own[at as usize]);
        check(&own, random.u64(..EACH));
        let key = random.u64(..owners * EACH);
        if let Some(found) = peek(key) {
            assert!(found % 1000 == key && latest.insert(key, found) <= Some(found), "{found}");
        }
    }
    finish_packing();
    (0..EACH).for_each(|at| check(&own, at));
}

#[test]
fn eight_processes_read_write_forget_and_pack_at_once() {
    let program = Program::new(|| {
        set_pack_thresholds(4, 2);
        churn(argument().parse().unwrap(), 8, 300, false);
    });
    let root = Root::new();
    let running: Vec<_> = (0..8).map(|owner| program.with(owner).start(&root)).collect();
    running.into_iter().for_each(|running| running.finish().was_quiet());
    assert!(!packs(&root).is_empty());
}

#[test]
fn deleting_any_file_at_any_time_while_packing_causes_only_misses() {
    let program = Program::new(|| {
        set_pack_thresholds(4, 2);
        on_threads(2, |owner| churn(owner as u64, 2, 800, true));
        note("done", "");
    });
    let (root, mut random, mut deleted) = (Root::new(), fastrand::Rng::with_seed(1), 0);
    let running = program.start(&root);
    until(|| {
        let from = if random.u8(..4) == 0 { packs(&root) } else { files(&root) };
        if let Some(path) = random.choice(from).filter(|path| fs::remove_file(path).is_ok()) {
            deleted += usize::from(path.extension() == Some("pack".as_ref()));
        }
        root.beside("done").exists() || running.stderr().contains("panicked")
    });
    running.finish();
    assert!(deleted > 0);
}

#[test]
fn what_is_cleared_while_it_is_being_packed_does_not_come_back() {
    let program = Program::new(|| {
        set_pack_thresholds(4, 2);
        for round in 0..80 {
            let keys = 0..8 + round % 24;
            keys.clone().for_each(|key| assert_eq!(item(key, &|| round), round));
            memo::clear("item").unwrap();
            finish_packing();
            assert_eq!(keys.filter_map(peek).count(), 0);
        }
    });
    program.run(&Root::new()).was_quiet();
}

#[test]
fn a_reader_never_misses_an_entry_that_is_being_packed_or_merged() {
    let program = Program::new(|| {
        set_pack_thresholds(4, 2);
        fill(0..2);
        for next in 2..400 {
            assert_eq!(squares(next..next + 1), 1);
            for key in [next, next - 1, next - 2, next / 2, next * 7 / 8] {
                assert_eq!(peek(key), Some(key * key));
            }
        }
        finish_packing();
        assert!(loose(&shared("root")).is_empty());
    });
    program.run(&Root::new()).was_quiet();
}

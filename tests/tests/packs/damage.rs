//! Damage to a pack costs the records that it touches, and brings none back.

use std::{fs, ops::Range, path::Path};

use memo::__private::testing::{finish_packing, set_pack_thresholds};
use memo_tests::{Program, Root, argument, shared};

use crate::{copy_all, fill, forget, loose, packs, peek, squares};

const KEYS: u64 = 4;
const FORGOTTEN: u64 = 2;

/// Makes a root with one pack, in which one record is killed. Returns where each key's record is.
fn one_pack(root: &Path) -> Vec<Range<usize>> {
    set_pack_thresholds(KEYS as usize - 1, 1);
    fill(0..KEYS);
    set_pack_thresholds(4096, 1024);
    let [pack] = packs(root).try_into().unwrap();
    let bytes = fs::read(pack).unwrap();
    // The header and the index take a block each, and the records have equal lengths.
    let len = (bytes.len() - 512) / KEYS as usize;
    let record = |key| {
        let text = format!(r#"{{"key": {key}}}"#);
        let at = bytes.windows(text.len()).position(|it| it == text.as_bytes()).unwrap();
        let start = at - (at - 512) % len;
        start..start + len
    };
    assert!(forget(FORGOTTEN) && loose(root).is_empty());
    (0..KEYS).map(record).collect()
}

/// Each case gets a root of its own, since a process keeps what it has read of an index.
fn for_every_position(damage: impl Fn(&mut Vec<u8>, usize) -> Range<usize>) {
    let root = shared("root");
    let records = one_pack(&root);
    let pack = packs(&root).remove(0);
    let sound = fs::read(&pack).unwrap();
    for at in 0..sound.len() {
        let (case, mut bytes) = (shared(&format!("case{at}")), sound.clone());
        let damaged = damage(&mut bytes, at);
        let copy = case.join(pack.strip_prefix(&root).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(&copy, bytes).unwrap();
        memo::with_mode(memo::Mode::ReadOnly, || {
            for (key, record) in (0..).zip(&records) {
                let is_touched = record.start < damaged.end && damaged.start < record.end;
                let expected = (key != FORGOTTEN && !is_touched).then_some(key * key);
                assert_eq!(memo::with_dir(&case, || peek(key)), expected, "key {key}, byte {at}");
            }
        });
        // A removal must find its record too, or a repair of the index would bring it back.
        memo::with_dir(&case, || forget(0));
        let left = fs::read(copy).unwrap();
        assert!(
            !left.windows(10).any(|it| it == br#"{"key": 0}"#) || records[0].contains(&at),
            "byte {at}"
        );
    }
}

#[test]
fn every_truncation_of_a_pack_costs_only_the_records_after_it() {
    let program = Program::new(|| {
        for_every_position(|bytes, at| {
            bytes.truncate(at);
            at..usize::MAX
        });
    });
    program.run(&Root::new());
}

#[test]
fn every_changed_byte_of_a_pack_and_its_index_costs_at_most_its_record() {
    let program = Program::new(|| {
        for_every_position(|bytes, at| {
            bytes[at] ^= [1, 0x80, 0xff, 0xa7][at % 4];
            at..at + 1
        });
    });
    program.run(&Root::new());
}

#[test]
fn a_damaged_index_is_rebuilt_and_a_damaged_record_is_computed_again() {
    let program = Program::new(|| match &*argument() {
        "fill" => drop(one_pack(&shared("root"))),
        runs => {
            assert_eq!((squares(0..2) + squares(3..KEYS)).to_string(), runs);
            finish_packing();
            assert_eq!(peek(FORGOTTEN), None);
        }
    });
    let (index, record) = (Root::new(), Root::new());
    program.with("fill").run(&index);
    copy_all(&index, &record);
    let alter = |root: &Root, change: fn(&mut [u8])| {
        let pack = packs(root).remove(0);
        let mut bytes = fs::read(&pack).unwrap();
        change(&mut bytes);
        fs::write(&pack, bytes).unwrap();
        pack
    };
    let damaged = alter(&index, |bytes| bytes[..512].fill(0xff));
    program.with(0).run(&index).was_quiet();
    assert!(!damaged.exists() && packs(&index).len() == 1);
    program.with(0).run(&index).was_quiet();

    let damaged = alter(&record, |bytes| {
        let at = bytes.windows(10).position(|it| it == br#"{"key": 3}"#).unwrap();
        bytes[at - 1] ^= 1;
    });
    program.with(1).run(&record).warned_once(&[damaged.to_str().unwrap(), "damaged"]);
    program.with(0).run(&record).was_quiet();
}

#[test]
fn a_pack_that_is_cut_short_while_it_is_open_is_a_miss() {
    let program = Program::new(|| {
        let root = shared("root");
        one_pack(&root);
        assert_eq!(peek(0), Some(0));
        fs::write(&packs(&root)[0], "").unwrap();
        assert_eq!((squares(0..KEYS), squares(0..KEYS)), (KEYS, 0));
    });
    program.run(&Root::new());
}

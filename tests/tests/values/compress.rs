//! The option `compress`.

use std::fs;

use futures_executor::block_on;
use memo::{Array, memoize};
use memo_tests::{Program, Root, Runs, argument, note, noted};

use crate::{flip_bit, is_mapped};

const ZSTD: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

fn text(len: usize) -> String {
    "word ".repeat(len / 5)
}

#[test]
fn every_kind_of_function_stores_a_small_zstd_frame_and_hits() {
    #[memoize(disk, compress, cache_none, skip(runs))]
    fn plain(len: usize, runs: &Runs) -> Option<String> {
        runs.of((len > 0).then(|| text(len)))
    }
    #[memoize(disk, compress, skip(runs))]
    async fn awaited(len: usize, runs: &Runs) -> Vec<u32> {
        runs.of(vec![7; len / 4])
    }
    #[memoize(disk, compress, batch = lens, skip(runs))]
    fn batched(lens: &[usize], runs: &Runs) -> Vec<serde_json::Value> {
        runs.of(lens.iter().map(|len| text(*len).into()).collect())
    }
    for len in [50_000, 1 << 20, 17 << 20] {
        let (root, runs) = (Root::new(), Runs::new());
        for _ in 0..2 {
            assert!(root.scope(|| plain(len, &runs)) == Some(text(len)));
            assert!(block_on(memo::with_dir_async(&root, awaited(len, &runs))) == vec![7; len / 4]);
            assert!(root.scope(|| batched(&[len], &runs)) == [text(len)]);
        }
        for entry in root.entries().iter().map(|entry| fs::read(entry).unwrap()) {
            assert!(entry.starts_with(&ZSTD) && entry.len() < len / 100);
        }
        assert_eq!(root.scope(|| [plain(0, &runs), plain(0, &runs)]), [None, None]);
        assert_eq!((runs.count(), root.entries().len()), (4, 4));
    }
}

#[test]
fn entries_of_both_kinds_hit_and_verify_with_and_without_the_option() {
    let program = Program::new(|| {
        mod with {
            #[memo::memoize(cache = "both", disk, compress, version = "@0123456789abcdef")]
            pub fn numbers() -> Vec<u16> {
                memo_tests::note("runs", "");
                vec![7; 1000]
            }
        }
        #[memoize(cache = "both", disk, version = "@0123456789abcdef")]
        fn numbers() -> Vec<u16> {
            note("runs", "");
            vec![7; 1000]
        }
        assert_eq!(if argument() == "with" { with::numbers() } else { numbers() }, [7; 1000]);
    });
    for [first, second] in [["with", "without"], ["without", "with"]] {
        let root = Root::new();
        program.with(first).run(&root);
        assert_eq!(fs::read(root.entry()).unwrap().starts_with(&ZSTD), first == "with");
        program.with(second).run(&root).was_quiet();
        assert_eq!(noted(root.beside("runs")).len(), 1);
        program.with(second).env("MEMO_VERIFY_PERCENT", "100").run(&root).was_quiet();
        assert_eq!(noted(root.beside("runs")).len(), 2);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn arrays_that_a_hit_maps_are_not_compressed() {
    #[memoize(disk, compress)]
    fn whole() -> Array<u8> {
        Array::from_vec(vec![0; 1 << 20], &[1 << 20]).unwrap()
    }
    #[memoize(disk, compress)]
    fn nested() -> (Array<u8>,) {
        (whole(),)
    }
    let root = Root::new();
    root.scope(nested);
    assert!(root.scope(|| is_mapped(&whole(), &root) && is_mapped(&nested().0, &root)));
}

#[test]
fn every_changed_byte_of_a_compressed_entry_is_a_miss() {
    #[memoize(disk, compress, controls)]
    fn words() -> String {
        text(1000)
    }
    let root = Root::new();
    root.scope(words);
    let entry = root.entry();
    for at in 0..entry.metadata().unwrap().len() as usize {
        flip_bit(&entry, at);
        assert_eq!(root.scope(words_peek), None, "byte {at}");
        flip_bit(&entry, at);
    }
    assert_eq!(root.scope(words_peek), Some(text(1000)));
}

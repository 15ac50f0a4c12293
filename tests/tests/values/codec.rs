//! The option `codec`.

use std::{collections::BTreeMap, fs};

use futures_executor::block_on;
use memo::memoize;
use memo_tests::{Program, Root, Runs, argument, note, noted};

use crate::flip_bit;

/// It has no serde code.
#[derive(Clone, Debug, PartialEq)]
struct Weights(BTreeMap<String, Vec<u8>>);

fn weights(len: usize) -> Weights {
    Weights([("bias".into(), vec![1, 2]), ("kernel".into(), vec![7; len])].into())
}

mod tensors {
    use std::io::{self, Read, Write};

    use safetensors::{Dtype, SafeTensors, tensor::TensorView};

    use super::Weights;

    pub(super) fn write(weights: &Weights, out: &mut dyn Write) -> io::Result<()> {
        let views = weights.0.iter().map(|(name, data)| {
            (name, TensorView::new(Dtype::U8, vec![data.len()], data).expect("the shape fits"))
        });
        out.write_all(&safetensors::serialize(views, None).map_err(io::Error::other)?)
    }

    pub(super) fn read(input: &mut dyn Read) -> io::Result<Weights> {
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes)?;
        let file = SafeTensors::deserialize(&bytes).map_err(io::Error::other)?;
        Ok(Weights(file.iter().map(|(name, view)| (name.into(), view.data().into())).collect()))
    }
}

#[test]
fn safetensors_come_back_from_every_kind_of_function() {
    #[memoize(disk, codec = tensors, controls, skip(runs))]
    fn plain(len: usize, runs: &Runs) -> std::io::Result<Option<Weights>> {
        runs.of(Ok(Some(weights(len))))
    }
    #[memoize(disk, codec = self::tensors, compress, skip(runs))]
    async fn awaited(len: usize, runs: &Runs) -> Weights {
        runs.of(weights(len))
    }
    #[memoize(disk, codec = tensors, batch = lens, skip(runs))]
    fn batched(lens: &[usize], runs: &Runs) -> Vec<Weights> {
        runs.of(lens.iter().copied().map(weights).collect())
    }
    #[memoize(disk, codec = tensors, skip(runs))]
    fn generic<T: Into<usize> + serde::Serialize>(len: T, runs: &Runs) -> Weights {
        runs.of(weights(len.into()))
    }
    fn sendable<F: Send>(future: F) -> F {
        future
    }
    for len in [3, 17 << 20] {
        let (root, runs) = (Root::new(), Runs::new());
        for _ in 0..2 {
            assert!(root.scope(|| plain(len, &runs)).unwrap() == Some(weights(len)));
            let future = sendable(memo::with_dir_async(&root, awaited(len, &runs)));
            assert!(block_on(future) == weights(len));
            assert!(root.scope(|| batched(&[len, 1], &runs)) == [weights(len), weights(1)]);
            assert!(root.scope(|| generic(len, &runs)) == weights(len));
        }
        assert!(root.scope(|| plain_peek(len, &runs)).is_some());
        assert_eq!(runs.count(), 4);
    }
}

#[test]
fn the_entry_starts_with_the_modules_bytes_and_is_checksummed() {
    #[memoize(cache = "checksummed", disk, codec = tensors, cache_none, skip(runs))]
    fn stored(is_some: bool, runs: &Runs) -> Option<Weights> {
        runs.of(is_some.then(|| weights(100)))
    }
    let (root, runs, mut file) = (Root::new(), Runs::new(), Vec::new());
    root.scope(|| stored(true, &runs));
    tensors::write(&weights(100), &mut file).unwrap();
    let entry = fs::read(root.entry()).unwrap();
    assert!(
        entry.starts_with(&file) && String::from_utf8_lossy(&entry).contains("tensors Weights")
    );
    flip_bit(&root.entry(), file.len() - 1);
    assert_eq!(root.scope(|| stored(true, &runs)), Some(weights(100)));
    assert_eq!(root.scope(|| [stored(false, &runs), stored(false, &runs)]), [None, None]);
    assert_eq!((runs.count(), memo::stats("checksummed").reasons.damaged), (3, 1));
}

/// Stores one byte, and fails as the child's argument says.
mod byte {
    use std::io::{self, Read, Write};

    fn obey(function: &str) -> io::Result<()> {
        match memo_tests::argument().strip_prefix(function) {
            Some(" fails") => Err(io::Error::other("out of ink")),
            Some(" panics") => panic!("out of ink"),
            _ => Ok(()),
        }
    }

    pub(super) fn write<T: Copy + Into<u64>>(value: &T, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&[(*value).into() as u8])?;
        obey("write")
    }

    pub(super) fn read<T: From<u8>>(input: &mut dyn Read) -> io::Result<T> {
        let mut byte = [0];
        input.read_exact(&mut byte)?;
        obey("read").map(|()| byte[0].into())
    }
}

#[test]
fn another_module_or_type_under_a_pinned_version_is_a_miss() {
    let program = Program::new(|| {
        macro_rules! editions {
            ($($name:ident($($option:tt)*) -> $type:ty;)*) => {$(
                #[memoize(cache = "pinned", disk, version = "@0123456789abcdef", $($option)*)]
                fn $name() -> $type {
                    note("runs", stringify!($name));
                    7
                }
                if argument() == stringify!($name) {
                    assert_eq!($name(), 7);
                }
            )*};
        }
        use byte as other;
        editions! {
            first(codec = byte) -> u16;
            same(codec = byte) -> u16;
            wider(codec = byte) -> u32;
            other_module(codec = other) -> u16;
            by_serde() -> u16;
        }
    });
    let edits = ["wider", "other_module", "by_serde"].map(|after| ("first", after, 2));
    for (before, after, runs) in
        [("first", "same", 1), ("by_serde", "first", 2)].into_iter().chain(edits)
    {
        let root = Root::new();
        program.with(before).run(&root);
        match program.with(after).run(&root) {
            finished if after == "same" => finished.was_quiet(),
            finished => finished.warned_once(&["type of its result changed"]),
        }
        assert_eq!(noted(root.beside("runs")).len(), runs, "{before} to {after}");
    }
}

#[test]
fn a_module_that_fails_costs_a_miss_and_a_warning_that_names_it() {
    let program = Program::new(|| {
        #[memoize(disk, codec = byte)]
        fn number(n: u16) -> u16 {
            note("runs", "");
            n
        }
        let n = if argument() == "loses" { 300 } else { 7 };
        assert_eq!(number(n), n);
    });
    for (argument, cause) in [
        ("write fails", "`byte::write` failed: out of ink"),
        ("write panics", "`byte::write` panicked"),
        ("read fails", "`byte::read` failed: out of ink"),
        ("loses", "`byte::read` gives back another value"),
    ] {
        let root = Root::new();
        program.with(argument).run(&root).warned_once(&["not stored", cause]);
        assert!(root.entries().is_empty());
    }
    for (argument, cause) in [("read fails", "out of ink"), ("read panics", "panicked")] {
        let root = Root::new();
        program.run(&root).was_quiet();
        let finished = program.with(argument).env("MEMO_LOG", "info").run(&root);
        finished.warned_once(&["`byte::read`", cause]);
        assert_eq!(finished.lines("its `codec` could not read it").len(), 1, "{}", finished.stderr);
        assert_eq!(noted(root.beside("runs")).len(), 2);
    }
}

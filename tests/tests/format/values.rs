//! One function for each kind of entry that came after the first release. Their entries are in
//! `v1-values`.

use half::{bf16, f16};
use memo::{Array, memoize};
use memo_tests::{Root, Runs};
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Layer {
    weights: Array<u16>,
    /// MessagePack cannot tell `Some(None)` from `None`.
    rank: Option<Option<u8>>,
}

fn layer(rank: Option<u8>) -> Layer {
    Layer { weights: Array::from_vec(vec![7; 1 << 19], &[512, 1024]).unwrap(), rank: Some(rank) }
}

#[memoize(disk, version = 1, skip(runs))]
fn nested(rank: Option<u8>, runs: &Runs) -> Layer {
    runs.of(layer(rank))
}

fn pair<T: memo::Element>(elements: [T; 2]) -> Array<T> {
    Array::from_vec(elements.into(), &[2]).unwrap()
}

#[memoize(disk, version = 1, skip(runs))]
fn bools(runs: &Runs) -> Array<bool> {
    runs.of(pair([true, false]))
}

#[memoize(disk, version = 1, skip(runs))]
fn halves(runs: &Runs) -> Array<f16> {
    runs.of(pair([f16::ONE, f16::PI]))
}

#[memoize(disk, version = 1, skip(runs))]
fn bfloats(array: &Array<bf16>, runs: &Runs) -> Array<bf16> {
    runs.of(array.clone())
}

mod utf8 {
    use std::io::{self, Read, Write};

    pub(super) fn write(text: &str, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(text.as_bytes())
    }

    pub(super) fn read(input: &mut dyn Read) -> io::Result<String> {
        io::read_to_string(input)
    }
}

#[memoize(disk, version = 1, codec = utf8, skip(runs))]
fn custom(runs: &Runs) -> String {
    runs.of("café".into())
}

/// The tests in `edits` ask for this entry from a program without the feature `zstd`.
#[memoize(disk, version = "@0123456789abcdef", compress, skip(runs))]
fn compressed(runs: &Runs) -> String {
    runs.of("word ".repeat(100))
}

/// Asks for every value, checks it, and returns how many were computed.
pub fn ask(root: &Root) -> usize {
    let (runs, bfloat) = (Runs::new(), pair([bf16::ONE, bf16::PI]));
    root.scope(|| {
        assert_eq!([nested(Some(1), &runs), nested(None, &runs)], [layer(Some(1)), layer(None)]);
        assert_eq!(
            (&bools(&runs)[..], &halves(&runs)[..]),
            (&[true, false][..], &[f16::ONE, f16::PI][..])
        );
        assert_eq!(bfloats(&bfloat, &runs), bfloat);
        assert_eq!([custom(&runs), compressed(&runs)], ["café".into(), "word ".repeat(100)]);
    });
    runs.count()
}

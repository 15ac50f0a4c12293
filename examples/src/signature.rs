//! The MinHash signature of a file: the work that is worth remembering.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use memo::memoize;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

/// The places in a signature.
pub const HASHES: usize = 128;

/// For each of [`HASHES`] hash functions, its least value over all 16-byte pieces of a text. Two
/// signatures agree in about the share of places that their texts share pieces.
pub type Signature = Vec<u32>;

/// That a file is no text is a result like any other. As an `Err` it would not be stored, and
/// every run would find it out again.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// UTF-8 text.
    Text(Signature),
    /// It has a zero byte.
    Binary,
    /// It has another encoding.
    NotUtf8,
    /// It has only white space.
    Empty,
}

/// `files(path)` puts the file's content in the key. The code below is in it too: change
/// [`HASHES`] or `MinHash`, and every signature is computed again.
#[memoize(cache = "signatures", disk, files(path))]
pub fn of_file(path: &Path) -> io::Result<Content> {
    of_reader(BufReader::new(File::open(path)?))
}

/// As [`of_file`], without the cache.
pub fn of_reader(mut reader: impl BufRead) -> io::Result<Content> {
    // A disk image may run for gigabytes without a line end, so look before reading a line.
    match reader.fill_buf()? {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => return Ok(Content::NotUtf8),
        start if start.contains(&0) => return Ok(Content::Binary),
        _ => {}
    }
    let mut hash = MinHash::new();
    for line in reader.split(b'\n') {
        let line = line?;
        if line.contains(&0) {
            return Ok(Content::Binary);
        }
        let Ok(line) = str::from_utf8(&line) else { return Ok(Content::NotUtf8) };
        let line: String = line.trim_start_matches('\u{FEFF}').nfc().collect();
        for word in line.split_whitespace() {
            word.bytes().chain([b' ']).for_each(|byte| hash.push(byte));
        }
    }
    Ok(hash.finish().map_or(Content::Empty, Content::Text))
}

/// Pieces are bytes rather than words, because not every script puts spaces between words.
struct MinHash {
    /// The last 16 bytes; zero before the first.
    piece: u128,
    /// Each hash function is `factor * x + offset`, a permutation because the factor is odd.
    factors: [u32; HASHES],
    offsets: [u32; HASHES],
    least: [u32; HASHES],
}

impl MinHash {
    fn new() -> Self {
        let seeds: [u64; HASHES] = std::array::from_fn(|i| xxh3_64(&(i as u64).to_le_bytes()));
        Self {
            piece: 0,
            factors: seeds.map(|seed| seed as u32 | 1),
            offsets: seeds.map(|seed| (seed >> 32) as u32),
            least: [u32::MAX; HASHES],
        }
    }

    fn push(&mut self, byte: u8) {
        self.piece = self.piece << 8 | u128::from(byte);
        let x = xxh3_64(&self.piece.to_le_bytes()) as u32;
        for ((least, factor), offset) in self.least.iter_mut().zip(&self.factors).zip(&self.offsets)
        {
            *least = factor.wrapping_mul(x).wrapping_add(*offset).min(*least);
        }
    }

    fn finish(self) -> Option<Signature> {
        (self.piece != 0).then(|| self.least.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agreement_estimates_the_share_of_common_pieces() {
        let mut random = fastrand::Rng::with_seed(1);
        let text: String = (0..8000).map(|_| random.alphabetic()).collect();
        let signature = |text: &str| match of_reader(text.as_bytes()) {
            Ok(Content::Text(signature)) => signature,
            other => panic!("{other:?}"),
        };
        let whole = signature(&text);
        for share in [0.25, 0.5, 0.9] {
            let part = signature(&text[..(8000.0 * share) as usize]);
            let agreeing = whole.iter().zip(&part).filter(|(a, b)| a == b).count();
            // Three standard deviations of an estimate from 128 samples.
            assert!((agreeing as f64 / HASHES as f64 - share).abs() < 0.13, "{share}: {agreeing}");
        }
    }
}

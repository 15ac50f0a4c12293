//! Values of every size and format on their way to the disk and back.

mod codec;
mod compress;
mod elements;
mod large;
mod nested;
mod readable;

use std::{fs, path::Path};

/// The number of the codec in an entry's trailer.
fn codec_of(entry: &Path) -> u8 {
    let bytes = fs::read(entry).unwrap();
    bytes[bytes.len() - 17]
}

fn flip_bit(entry: &Path, at: usize) {
    let mut bytes = fs::read(entry).unwrap();
    bytes[at] ^= 1;
    fs::write(entry, bytes).unwrap();
}

/// Whether `data` lies in a mapping of a file below `root`.
fn is_mapped<T>(data: &[T], root: &Path) -> bool {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    maps.lines().filter(|line| line.contains(root.to_str().unwrap())).any(|line| {
        let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
        let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).unwrap());
        (start..end).contains(&data.as_ptr().addr())
    })
}

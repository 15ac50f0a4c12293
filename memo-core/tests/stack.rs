//! A level of a recursion takes little stack. This is a binary of its own, since an overflow ends
//! the process and `.ci/run` also builds it for release.

use std::{hint::black_box, sync::OnceLock, thread};

const LEVELS: u64 = if cfg!(debug_assertions) { 15_000 } else { 50_000 };

static DEEPEST: OnceLock<usize> = OnceLock::new();

#[inline(never)]
fn stack_address() -> usize {
    let local = 0_u8;
    black_box(&raw const local).addr()
}

#[inline(never)]
fn bottom() -> u64 {
    DEEPEST.get_or_init(stack_address);
    0
}

#[memo::memoize]
fn depth(n: u64) -> u64 {
    if n == 0 { bottom() } else { depth(n - 1) + 1 }
}

#[test]
fn a_deep_recursion_fits_in_8_mib() {
    let thread = thread::Builder::new().stack_size(8 << 20);
    let (top, levels) = thread.spawn(|| (stack_address(), depth(LEVELS))).unwrap().join().unwrap();
    assert_eq!((levels, depth(LEVELS)), (LEVELS, LEVELS));
    let stats = memo::stats("depth");
    assert_eq!((stats.misses, stats.hits), (LEVELS + 1, 1));
    println!("a level takes {} bytes", top.abs_diff(*DEEPEST.wait()) as u64 / LEVELS);
}

//! A level of a recursion takes little stack. This is a binary of its own, since an overflow ends
//! the process and `.ci/run` also builds it for release.

#[memo::memoize]
fn depth(n: u64) -> u64 {
    if n == 0 { 0 } else { depth(n - 1) + 1 }
}

#[test]
fn a_deep_recursion_fits_in_8_mib() {
    const LEVELS: u64 = if cfg!(debug_assertions) { 15_000 } else { 50_000 };
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(|| depth(LEVELS));
    assert_eq!((thread.unwrap().join().unwrap(), depth(LEVELS)), (LEVELS, LEVELS));
    let stats = memo::stats("depth");
    assert_eq!((stats.misses, stats.hits), (LEVELS + 1, 1));
}

//! `packs` holds a pack as it was first released, and is never written again.

use std::{fs, path::Path};

use memo::memoize;
use memo_tests::{Root, Runs, files};

#[memoize(disk, version = 1, controls, skip(runs))]
fn packed(n: usize, runs: &Runs) -> String {
    runs.of("ab".repeat(n))
}

#[test]
fn every_record_of_the_first_pack_format_is_a_hit_but_the_killed_one() {
    let (root, runs) = (Root::new(), Runs::new());
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format/packs");
    for path in files(&stored) {
        let copy = root.join(path.strip_prefix(&stored).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, fs::read(path).unwrap()).unwrap();
    }
    let pack = files(&root).pop().unwrap();
    assert!(root.entries().is_empty() && pack.extension() == Some("pack".as_ref()));
    root.scope(|| {
        assert_eq!(packed_peek(7, &runs), None);
        (0..30).filter(|n| *n != 7).for_each(|n| assert_eq!(packed(n, &runs), "ab".repeat(n)));
    });
    assert_eq!(runs.count(), 0);
    // A pack whose index could not be read would have been written anew.
    memo::__private::testing::finish_packing();
    assert!(pack.exists());
}

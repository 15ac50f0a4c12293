//! The shortcuts for large keys change no text, no name and no result.

use std::fs;

use memo::{Mode, canonical_json, memoize};
use memo_tests::{Root, Runs, files};
use serde::Serialize;

#[test]
fn records_of_many_layouts_have_the_text_of_their_sorted_maps() {
    #[derive(Serialize)]
    struct Record {
        #[serde(skip_serializing_if = "Option::is_none")]
        z: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        a_name_that_is_longer_than_one_block_of_text: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none", rename = "é\"")]
        escaped: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        a: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        ab: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        inner: Option<Box<Record>>,
    }
    fn record(bits: u32) -> Record {
        let field = |bit: u8| (bits >> bit & 1 == 1).then_some(bit);
        Record {
            z: field(0),
            a_name_that_is_longer_than_one_block_of_text: field(1),
            escaped: field(2),
            a: field(3),
            ab: field(4),
            inner: field(5).map(|_| record(bits >> 6).into()),
        }
    }
    let mut random = fastrand::Rng::with_seed(1);
    let records: Vec<_> = (0..500).map(|_| record(random.u32(..))).collect();
    let maps = serde_json::to_value(&records).unwrap();
    assert_eq!(canonical_json(&records).unwrap(), canonical_json(&maps).unwrap());
}

#[test]
fn a_remembered_key_leads_only_to_its_own_entry() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk)]
    fn last(text: &str, more: u8) -> u8 {
        RUNS.of(text.as_bytes()[text.len() - 1] + more)
    }
    let (root, long) = (Root::new(), "x".repeat(2 << 20));
    let (a, b) = (format!("{long}a"), format!("{long}b"));
    let all = || root.scope(|| [last(&a, 0), last(&b, 0), last(&a, 2)]);
    let records = || files(&root.beside("root/v1/.state/digests"));
    assert_eq!((memo::with_mode(Mode::ReadOnly, all), records().len()), (*b"abc", 0));
    assert_eq!(([all(), all()], RUNS.count(), records().len()), ([*b"abc"; 2], 6, 3));

    let name = memo::signature(&serde_json::json!({"text": a, "more": 0})).unwrap();
    assert!(root.entries().iter().any(|path| path.to_string_lossy().contains(&name)));

    // Another key's entry in its place is a miss, and a damaged record costs no entry.
    fs::copy(&root.entries()[0], &root.entries()[1]).unwrap();
    assert_eq!((all(), RUNS.count()), (*b"abc", 7));
    records().iter().for_each(|record| fs::write(record, "damaged").unwrap());
    assert_eq!((all(), RUNS.count()), (*b"abc", 7));
}

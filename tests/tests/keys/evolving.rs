//! `rename` and `skip_if_default` keep a key as it was before its type changed.

use std::{collections::HashMap, fs, path::PathBuf};

use memo::{DiskCache, Key, Keyed, canonical_json, memoize};
use memo_tests::{Root, Runs};

fn text(key: &impl Key) -> String {
    canonical_json(&Keyed(key)).unwrap()
}

#[test]
fn entries_outlive_a_renamed_and_an_added_field() {
    #[derive(Key)]
    struct Before {
        prompt: &'static str,
        temp: u8,
    }
    #[derive(Key)]
    struct After {
        prompt: &'static str,
        #[memo(rename = "temp")]
        heat: u8,
        #[memo(skip_if_default)]
        seed: Option<u32>,
    }
    let (root, runs) = (Root::new(), Runs::new());
    root.scope(|| {
        let cache = DiskCache::new("evolving", &());
        let before = Before { prompt: "a", temp: 3 };
        assert_eq!(cache.get_or_insert_with(&Keyed(&before), || runs.of(1)), 1);
        let after = |heat, seed, value| {
            let key = After { prompt: "a", heat, seed };
            cache.get_or_insert_with(&Keyed(&key), || runs.of(value))
        };
        assert_eq!((after(3, None, 2), runs.count()), (1, 1));
        assert_eq!((after(4, None, 3), after(3, Some(0), 4), runs.count()), (3, 4, 3));
    });
}

#[test]
fn the_options_work_in_variants_and_generics_and_beside_with() {
    #[derive(Key)]
    enum Job<T> {
        Run {
            #[memo(rename = "n", skip_if_default)]
            count: T,
            #[memo(skip_if_default, with = String::len)]
            note: String,
        },
    }
    assert_eq!(text(&Job::Run { count: 0, note: String::new() }), r#"{"Run": {}}"#);
    assert_eq!(text(&Job::Run { count: 2, note: "abc".into() }), r#"{"Run": {"n": 2, "note": 3}}"#);
}

#[test]
fn a_field_is_default_only_if_its_key_is_the_defaults() {
    #[derive(Key, Default)]
    struct Fields {
        #[memo(skip_if_default)]
        sign: f64,
        #[memo(skip_if_default)]
        names: HashMap<u8, u8>,
        #[memo(skip_if_default)]
        long: Vec<u8>,
    }
    assert_eq!(text(&Fields::default()), "{}");
    assert_eq!(text(&Fields { sign: -0.0, ..Fields::default() }), r#"{"sign": -0.0}"#);
    let names = HashMap::from([(1, 2)]);
    assert_eq!(text(&Fields { names, ..Fields::default() }), r#"{"names": {"1": 2}}"#);
    assert!(
        text(&Fields { long: vec![0; 999], ..Fields::default() }).starts_with(r#"{"long": [0"#)
    );
}

#[test]
fn a_file_field_that_is_not_default_counts_by_its_content() {
    static RUNS: Runs = Runs::new();
    #[derive(Key)]
    struct Rules {
        #[memo(file, skip_if_default)]
        extra: Option<PathBuf>,
    }
    #[memoize]
    fn read(rules: &Rules) -> String {
        RUNS.of(fs::read_to_string(rules.extra.as_ref().unwrap()).unwrap())
    }
    assert_eq!(text(&Rules { extra: None }), "{}");
    let root = Root::new();
    let rules = Rules { extra: Some(root.beside("extra")) };
    for content in ["one", "one", "three"] {
        fs::write(root.beside("extra"), content).unwrap();
        assert_eq!(root.scope(|| read(&rules)), content);
    }
    assert_eq!(RUNS.count(), 2);
}

//! A size, a duration or a folder that is likely a mistake is refused, and destroys nothing.

use memo::{BuildCache, ByteStore, Config, DiskCache, memoize};
use memo_tests::{Program, Root, Runs, age, argument, files, shared};

fn store(keys: std::ops::Range<u32>) {
    let cache = DiskCache::new("blocks", &());
    keys.for_each(|key| cache.insert(&key, vec![7_u8; 20_000]));
}

#[test]
fn a_capital_m_is_refused_as_a_retention_and_evicts_nothing() {
    let program = Program::new(|| match argument().as_str() {
        "first" => store(0..3),
        "config" => assert!(Config::from_env().unwrap_err().to_string().contains("ambiguous")),
        _ => store(3..4),
    });
    let root = Root::new();
    program.with("first").run(&root);
    root.entries().iter().for_each(|entry| age(entry, 24));
    for text in ["6M", " 6 M ", "1y6M"] {
        let program = program.env("MEMO_RETENTION", text);
        program.run(&root).warned_once(&["MEMO_RETENTION", "ambiguous", "6min", "6months"]);
        program.with("config").run(&root);
        assert_eq!(root.entries().len(), 4, "{text}");
    }
    program.env("MEMO_RETENTION", "6 MONTHS").run(&root).was_quiet();
    assert_eq!(root.entries().len(), 4);
    program.env("MEMO_RETENTION", "6m").run(&root).was_quiet();
    assert_eq!(root.entries().len(), 1);
}

#[test]
fn a_refused_retention_does_not_fall_back_on_the_72_hours_of_builds() {
    let program = Program::new(|| {
        if argument() == "build" {
            let folder = shared("build");
            std::fs::create_dir(&folder).unwrap();
            std::fs::write(folder.join("a.c"), "int a;").unwrap();
            let build = || std::fs::write(folder.join("a.so"), "built");
            BuildCache::new("kernels").run(["cc", "a.c"], &folder, build).unwrap();
        } else {
            store(0..1);
        }
    });
    let root = Root::new();
    program.with("build").run(&root);
    let built = root.entry();
    files(&root).iter().for_each(|file| age(file, 100));
    program.env("MEMO_RETENTION", "forever").run(&root).warned_once(&["MEMO_RETENTION"]);
    assert!(built.exists());
    files(&root).iter().for_each(|file| age(file, 100));
    program.run(&root);
    assert!(!built.exists());
}

#[test]
fn a_refused_size_is_not_recorded_and_no_other_cap_evicts_in_its_place() {
    let program = Program::new(|| {
        let first = argument().parse().unwrap();
        store(first..first + 10);
    });
    let root = Root::new();
    program.env("MEMO_MAX_SIZE", "400000").with(0).run(&root).was_quiet();
    let record = || std::fs::read(root.join("v1/.state/cap")).unwrap();
    let recorded = record();
    for (text, first) in [("500", 10), ("1.5", 20), ("\"10G\"", 30)] {
        let finished = program.env("MEMO_MAX_SIZE", text).with(first).run(&root);
        finished.warned_once(&["MEMO_MAX_SIZE", "MB", "GiB", "nothing is evicted"]);
        assert_eq!((root.entries().len(), record()), (first + 10, recorded.clone()), "{text}");
    }
    program.with(40).run(&root);
    assert!(root.entries().len() < 20);
}

#[test]
fn a_cap_in_code_that_holds_no_entry_is_an_error() {
    let program = Program::new(|| {
        let error = Config::from_env().unwrap().max_size(500).install().unwrap_err();
        assert!(error.to_string().contains("500 bytes"), "{error}");
        assert!(ByteStore::with_max_size(shared("root"), 0).is_err());
    });
    let root = Root::new();
    program.run(&root);
    assert!(!root.exists());
}

/// Each with a part of its message.
const BAD_FOLDERS: [(&str, &str); 6] = [
    ("\"/data/cache\"", "quote"),
    ("'cache'", "quote"),
    ("$HOME/cache", "variable"),
    ("caches/${USER}", "variable"),
    ("%TEMP%/cache", "variable"),
    ("s3://bucket/cache", "URL"),
];

#[test]
fn a_refused_memo_dir_runs_uncached_and_creates_nothing() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(disk, version = 1)]
        fn counted() -> usize {
            RUNS.add()
        }
        std::env::set_current_dir(shared("")).unwrap();
        assert!(Config::from_env().unwrap_err().to_string().contains("MEMO_DIR"));
        assert_eq!([counted(), counted()], [1, 2]);
    });
    for (folder, cause) in BAD_FOLDERS {
        let root = Root::new();
        let program = program.env("HOME", root.beside("home")).env("XDG_CACHE_HOME", "");
        program.env("MEMO_DIR", folder).run(&root).warned_once(&["MEMO_DIR", cause, "uncached"]);
        assert_eq!(root.beside("").read_dir().unwrap().count(), 0, "{folder}");
    }
}

#[test]
fn every_way_to_name_a_folder_refuses_the_same_mistakes() {
    let program = Program::new(|| {
        #[memoize(disk, version = 1, dir = folder)]
        fn in_folder(folder: &str) -> usize {
            folder.len()
        }
        std::env::set_current_dir(shared("")).unwrap();
        for (folder, cause) in BAD_FOLDERS {
            let install = Config::from_env().unwrap().dir(folder).install();
            for error in [install.unwrap_err(), ByteStore::open(folder).unwrap_err()] {
                assert!(error.to_string().contains(cause), "{error}");
            }
        }
        for (folder, _) in BAD_FOLDERS {
            assert_eq!(in_folder(folder), folder.len());
            memo::with_dir(folder, || store(0..1));
            DiskCache::new("own", &()).dir(folder).insert(&1, 1);
        }
        assert_eq!(std::fs::read_dir(".").unwrap().count(), 0);

        std::fs::create_dir("$real").unwrap();
        in_folder("$real/cache");
        ByteStore::open("~/bytes").unwrap();
    });
    let root = Root::new();
    program.env("HOME", root.beside("home")).run(&root);
    assert!(root.beside("$real/cache/v1").is_dir() && root.beside("home/bytes").is_dir());
}

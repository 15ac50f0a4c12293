//! An argument under `secret` counts, and shows nowhere.

use memo::memoize;
use memo_tests::{Program, Root, Runs, argument, files};

#[test]
fn a_secret_counts_across_runs_and_is_in_no_file_or_message() {
    let program = Program::new(|| {
        static RUNS: Runs = Runs::new();
        #[memoize(memory, disk, version = 1, secret(password, pins), batch = pins)]
        fn login(user: &str, password: &str, pins: &[&str]) -> Vec<usize> {
            pins.iter().map(|pin| RUNS.of(user.len() + password.len() + pin.len())).collect()
        }
        #[memoize(secret(word), controls)]
        fn check(word: &str) -> usize {
            word.len()
        }
        for _ in 0..2 {
            assert_eq!(login("ann", "zebra-1", &["zebra", "zebra-pin"]), [15, 19]);
            assert_eq!(login("ann", "zebra-22", &["zebra"]), [16]);
        }
        assert_eq!([check("zebra"), check("zebras")], [5, 6]);
        assert_eq!((check_peek("zebra"), RUNS.count().to_string()), (Some(5), argument()));
    });
    let root = Root::new();
    for runs in [3, 0] {
        let log = program.env("MEMO_LOG", "debug").with(runs).run(&root).stderr;
        assert!(
            log.contains("miss") && !log.contains("zebra") && !log.contains("in clear"),
            "{log}"
        );
    }
    assert_eq!(root.entries().len(), 3);
    for file in files(root.as_ref()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("zebra"));
    }
}

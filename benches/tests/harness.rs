//! Runs the benchmark at a hundredth of its size. Nothing here depends on a figure.

use std::{fs, process::Command};

use tempfile::TempDir;

/// Every row but `commands` and `cold-build`, which compile other programs.
const ROWS: &str = "memory-u64 memory-str memory-struct memory-threads memory-ttl \
    memory-options memory-bounded memory-zipf memory-entry disk-hit disk-miss \
    disk-usage array-hit array-store array-memory vec-hit scale-hit start-up scale-miss \
    packed million full-insert upkeep-pause namespaces batch keying keying-records remote \
    nested-memory strings-memory dependencies recursion";

/// The table that it prints, having left nothing behind.
fn table(arguments: &str) -> String {
    let folder = TempDir::new().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_memo-benches"));
    command
        .args(["--quick", "--rounds", "2", "--dir"])
        .arg(folder.path())
        .args(arguments.split(' '));
    // The user's settings must not reach a worker: with these, none would hit.
    command.env("MEMO_MODE", "off").env("MEMO_DIR", folder.path().join("root"));
    let output = command.env_remove("MEMO_REMOTE").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_rows_pass_their_own_checks() {
    let table = table(ROWS);
    for row in ROWS.split(' ') {
        assert!(table.contains(&format!("| `{row}` |")), "no {row} in:\n{table}");
    }
}

#[test]
fn without_python_its_peers_are_listed_as_not_measured() {
    let table = table("--python ./absent disk-hit");
    let unmeasured = table.lines().filter(|line| line.ends_with("| not measured |"));
    let baselines: Vec<_> = unmeasured.filter_map(|line| line.split(" | ").nth(3)).collect();
    assert_eq!(baselines, ["joblib", "diskcache"], "{table}");
    assert!(!table.contains("disk-miss"), "{table}");
}

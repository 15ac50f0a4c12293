use std::{
    fs,
    process::{Command, Stdio},
};

use memo_tests::{files, until};

use crate::sandbox::{Sandbox, fails, succeeds};

fn prepare(sandbox: &Sandbox, out: &str) -> Command {
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_corpus"));
    command.args(["data/**/*.txt", "--shard-size", "4", "--save-every", "0", "--out", out]);
    command
}

/// Forty of a hundred words, so that a few texts use nearly all of them.
fn text(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..40).map(|_| format!("w{} ", random.u8(..100))).collect()
}

fn with_documents(count: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    (0..count).for_each(|n| sandbox.write(format!("data/{n:03}.txt"), text(n)));
    sandbox
}

fn contents(sandbox: &Sandbox, out: &str) -> Vec<(String, Vec<u8>)> {
    let named = |path: &std::path::PathBuf| {
        (path.file_name().unwrap().display().to_string(), fs::read(path).unwrap())
    };
    files(&sandbox.path(out)).iter().map(named).collect()
}

/// Runs the job, checks that it gives what an uncached run does, and returns each stage's outcome.
#[track_caller]
fn outcomes(sandbox: &Sandbox) -> Vec<String> {
    let cached = succeeds(&mut prepare(sandbox, "out"));
    let plain = succeeds(prepare(sandbox, "plain").env("MEMO_MODE", "off"));
    assert_eq!(cached.stdout, plain.stdout);
    assert_eq!(contents(sandbox, "out"), contents(sandbox, "plain"));
    fs::remove_dir_all(sandbox.path("plain")).unwrap();
    assert_eq!(cached.stderr.lines().count(), 5, "{}", cached.stderr);
    let outcome = |line: &str| line[12..].split(':').next().unwrap().to_owned();
    cached.stderr.lines().take(4).map(outcome).collect()
}

#[test]
fn shards_hold_the_tokens_of_the_distinct_texts() {
    let sandbox = Sandbox::new();
    sandbox.write("data/a.txt", "The cat, the dog.");
    sandbox.write("data/b.txt", "\u{FEFF}The  cat,\r\nthe dog.\n");
    sandbox.write("data/deep.txt/c.txt", "one cat");
    sandbox.write("data/d.txt", b"\0binary");
    let stdout = succeeds(prepare(&sandbox, "out").args(["--words", "2"])).stdout;
    assert_eq!(
        stdout,
        "documents: 2 kept, 1 near duplicates, 1 without text\nwords: 2\ntokens: 8\n"
    );
    let shard = [3_u32, 2, 3, 1, 0, 1, 2, 0].map(u32::to_le_bytes).concat();
    let list = b"<end>\n<unknown>\ncat\nthe\n".to_vec();
    assert_eq!(
        contents(&sandbox, "out"),
        [("shard-00000.bin".into(), shard), ("vocabulary.txt".into(), list)]
    );
}

#[test]
fn only_what_depends_on_a_change_is_computed() {
    let sandbox = with_documents(24);
    let one = "computed 1";
    assert_eq!(outcomes(&sandbox), ["computed 24", one, one, "computed 6"]);
    assert_eq!(outcomes(&sandbox), ["hit"; 4]);

    sandbox.write("data/005.txt", text(5).replace(' ', "\n\n"));
    assert_eq!(outcomes(&sandbox), [one, one, "hit", "hit"]);
    sandbox.write("data/005.txt", text(5) + &text(6)[..text(6).find(' ').unwrap()]);
    assert_eq!(outcomes(&sandbox), [one; 4]);

    sandbox.write("data/024.txt", text(0).split(' ').next().unwrap());
    assert_eq!(outcomes(&sandbox), [one; 4]);
    fs::remove_file(sandbox.path("data/024.txt")).unwrap();
    assert_eq!(outcomes(&sandbox), ["hit"; 4]);

    fs::remove_file(sandbox.path("out/shard-00001.bin")).unwrap();
    sandbox.write("out/shard-00002.bin", "altered");
    assert_eq!(outcomes(&sandbox), ["hit", "hit", "hit", "computed 2"]);
}

#[test]
fn a_run_that_is_killed_while_it_counts_resumes() {
    let has_checkpoint = |sandbox: &Sandbox| {
        let cache = fs::read_dir(sandbox.path("cache/v1/corpus-vocabulary"));
        cache.into_iter().flatten().flatten().map(|folder| folder.path()).any(|folder| {
            fs::read_to_string(folder.join("namespace.json"))
                .is_ok_and(|description| description.contains("\"checkpoints\""))
                && walkdir::WalkDir::new(folder).into_iter().flatten().any(|file| {
                    file.path().extension().is_some_and(|extension| extension == "memo")
                })
        })
    };
    // On a busy machine, the count may be over before the kill arrives.
    let resumes = |count| {
        let sandbox = with_documents(count);
        let mut command = prepare(&sandbox, "out");
        let mut job = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        until(|| has_checkpoint(&sandbox) || job.try_wait().unwrap().is_some());
        job.kill().unwrap();
        job.wait().unwrap();
        let outcomes = outcomes(&sandbox);
        assert_eq!(outcomes[..2], ["hit"; 2]);
        outcomes[2].starts_with("resumed from a checkpoint")
    };
    assert!([300, 600, 1200, 2400].into_iter().any(resumes));
}

#[test]
fn results_among_the_inputs_are_not_read() {
    let sandbox = with_documents(3);
    let [first, second] = [(); 2].map(|()| succeeds(&mut prepare(&sandbox, "data/out")).stdout);
    assert!(first.starts_with("documents: 3 kept"), "{first}");
    assert_eq!(first, second);
}

#[test]
fn a_glob_without_matches_is_an_error() {
    let sandbox = Sandbox::new();
    fails(&mut prepare(&sandbox, "out"), &["no text file matches", "data/**/*.txt"]);
    assert!(!sandbox.path("out").exists());
}

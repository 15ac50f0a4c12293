use std::{fs, path::Path};

use memo::memoize;
use memo_tests::{Root, Runs};

#[test]
fn a_renamed_parameter_keeps_its_entries() {
    static RUNS: Runs = Runs::new();
    // One id gives both functions the same namespace, so each runs in a process of its own.
    fn before() {
        #[memoize(cache = "renamed", disk, version = "@00000000000000aa", secret(token))]
        fn plain(text: &str, token: &str) -> String {
            format!("old {text} {token}")
        }
        #[memoize(cache = "inputs", disk, version = "@00000000000000bb", files(path, dir.join("x"), format!("{dir:?}").trim_matches('"')))]
        fn inputs(path: &Path, dir: &Path) -> String {
            format!("old {} {}", path.exists(), dir.exists())
        }
        let dir = memo_tests::shared("data");
        fs::create_dir_all(&dir).unwrap();
        fs::write(dir.join("x"), "x").unwrap();
        assert_eq!([plain("a", "t"), inputs(&dir.join("x"), &dir)], ["old a t", "old true true"]);
    }
    fn after() {
        #[memoize(
            cache = "renamed",
            disk,
            version = "@00000000000000aa",
            secret(pass),
            rename(prompt = "text", pass = "token")
        )]
        fn plain(prompt: &str, pass: &str) -> String {
            RUNS.of(format!("new {prompt} {pass}"))
        }
        #[memoize(cache = "inputs", disk, version = "@00000000000000bb", files(file, join.join("x"), format!("{join:?}").trim_matches('"')), rename(file = "path", join = "dir"))]
        fn inputs(file: &Path, join: &Path) -> String {
            RUNS.of(format!("new {} {}", file.exists(), join.exists()))
        }
        let dir = memo_tests::shared("data");
        assert_eq!([plain("a", "t"), inputs(&dir.join("x"), &dir)], ["old a t", "old true true"]);
        assert_eq!((RUNS.count(), plain("b", "t")), (0, "new b t".into()));
    }
    let program = memo_tests::Program::new(|| match &*memo_tests::argument() {
        "before" => before(),
        _ => after(),
    });
    let root = Root::new();
    program.with("before").run(&root);
    program.with("after").run(&root);
}

//! The warning for a static that other code sets.

use super::scratch::Scratch;

fn warns(options: &str, declared: &str, body: &str, main: &str) -> bool {
    let project = format!(
        "static {declared} = make(); fn current() -> u8 {{ *S.get().unwrap() }}
        #[memoize(disk, {options})] fn root() {{ {body} }} fn main() {{ {main} }}
        mod other {{ static S: Cell = make(); fn reset() {{ S.set(0) }} }}"
    );
    let warnings = Scratch::new(&project).fingerprint().warnings;
    assert!(warnings.iter().all(|text| text.contains("`root` reads the static `S`")));
    !warnings.is_empty()
}

#[test]
fn a_static_that_other_code_sets_warns() {
    for (declared, body, main) in [
        ("S: OnceLock<u8>", "current()", "S.set(1);"),
        ("S: OnceLock<u8>", "current()", ""),
        ("S: OnceLock<u8>", "S.get_or_init(|| 1)", "S.set(2);"),
        ("S: AtomicU8", "S.load(Relaxed)", "S.store(1, Relaxed)"),
        ("S: Mutex<String>", "S.lock().unwrap().replace('a', \"b\")", "*S.lock().unwrap() = text;"),
        ("S: RwLock<Config>", "S.read()?.model", "let mut config = S.write()?;"),
        ("mut S: u8", "unsafe { S }", "unsafe { S = 1 }"),
    ] {
        assert!(warns("", declared, body, main), "{declared}: {body}");
    }
}

#[test]
fn a_static_that_cannot_make_a_result_stale_does_not_warn() {
    for (options, declared, body, main) in [
        ("", "S: OnceLock<u8>", "S.get_or_init(|| 1)", "S.get_or_init(|| 1);"),
        ("", "S: AtomicU8", "S.fetch_add(1, Relaxed);", "S.store(0, Relaxed)"),
        ("", "S: Mutex<Vec<u8>>", "S.lock().unwrap().push(1)", "S.lock().unwrap().clear()"),
        ("", "S: LazyLock<u8>", "*S", "let mut copy = *S;"),
        ("", "S: [u8; 2]", "S[0]", "let mut first = S[0];"),
        ("", "S: memo::MemoryCache<u8, u8>", "S.get(&1)", "S.clear()"),
        ("enabled = S.load(Relaxed)", "S: AtomicBool", "1", "S.store(true, Relaxed)"),
        ("namespace = S.get()", "S: OnceLock<u8>", "current()", "S.set(1);"),
        ("namespace = current()", "S: OnceLock<u8>", "current()", "S.set(1);"),
    ] {
        assert!(!warns(options, declared, body, main), "{declared}: {body}");
    }
}

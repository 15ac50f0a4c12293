//! Changes that neither the manifests nor the names in the code show.
//!
//! To spare builds, a program has one function for each case, and one round of edits changes all.

use std::process::Command;
use std::time::SystemTime;

use crate::MAIN;
use crate::scratch::{Run, Scratch};

/// A project with these further dependencies and items, and a memoized function for each body.
fn project(dependencies: &str, items: &str, bodies: &[&str]) -> Scratch {
    let mut scratch = Scratch::new();
    scratch.replace("Cargo.toml", "[dependencies]", &format!("[dependencies]\n{dependencies}"));
    scratch.write(MAIN, &program(items, bodies));
    scratch
}

fn program(items: &str, bodies: &[&str]) -> String {
    let (mut functions, mut calls) = (String::new(), String::new());
    for (i, body) in bodies.iter().enumerate() {
        functions += &format!(
            "#[memo::memoize(disk)]
            fn case_{i}() -> String {{ eprintln!(\"computed\"); format!(\"{{:?}}\", {body}) }}\n"
        );
        calls += &format!("println!(\"{{}}\", case_{i}());");
    }
    format!("{items}\n{functions}fn main() {{ {calls} }}")
}

/// Writes a library whose function `value` has this body.
fn library(scratch: &Scratch, folder: &str, name: &str, more_manifest: &str, body: &str) {
    let manifest = format!(
        "[package]\nname = \"{name}\"\nversion = \"1.0.0\"\nedition = \"2024\"\n{more_manifest}"
    );
    scratch.create(&format!("{folder}/Cargo.toml"), &manifest);
    scratch
        .create(&format!("{folder}/src/lib.rs"), &format!("pub fn value() -> usize {{ {body} }}"));
}

/// Adds a package to the project's registry, with the feature `wide`.
fn publish(scratch: &Scratch, name: &str) {
    let (folder, body) = (format!("vendor/{name}"), r#"cfg!(feature = "wide").into()"#);
    library(scratch, &folder, name, "[features]\nwide = []", body);
    scratch.create(&format!("{folder}/.cargo-checksum.json"), r#"{"files":{},"package":null}"#);
}

fn from_registry(names: &[&str]) -> String {
    let line = |name| format!("{name} = {{ version = \"1\", registry = \"shelf\" }}\n");
    names.iter().map(line).collect()
}

/// Checks that every case gave another value.
#[track_caller]
fn assert_all_changed(before: &Run, after: &Run) {
    assert!(!before.output.is_empty());
    for (i, (old, new)) in before.output.lines().zip(after.output.lines()).enumerate() {
        assert_ne!(old, new, "case {i}");
    }
}

/// Compiles the program again, unchanged, and checks that it hits.
#[track_caller]
fn assert_rebuild_hits(scratch: &Scratch) {
    scratch.date(MAIN, SystemTime::now());
    assert!(!scratch.run().computed);
}

#[test]
fn a_folder_that_overrides_a_dependency_is_followed() {
    let names = ["patched", "replaced", "redirected", "indirect"];
    let dependencies = from_registry(&names[..3]) + "middle.path = \"middle\"";
    let bodies =
        ["patched::value()", "replaced::value()", "redirected::value()", "middle::value()"];
    let mut scratch = project(&dependencies, "", &bodies);
    let manifest = format!("[dependencies]\n{}", from_registry(&["indirect"]));
    library(&scratch, "middle", "middle", &manifest, "indirect::value()");
    names.iter().for_each(|name| publish(&scratch, name));
    let mut before = scratch.run();

    let replace = r#"[replace]
        "registry+file:///shelf#replaced@1.0.0" = { path = "forks/replaced", registry = "shelf" }
        [profile.dev]"#;
    scratch.replace("Cargo.toml", "[profile.dev]", replace);
    scratch.replace(".cargo/config.toml", "[env]", "paths = [\"forks/redirected\"]\n[env]");
    for name in ["patched", "indirect"] {
        scratch.pass_to_cargo(&["--config", &format!("patch.shelf.{name}.path='forks/{name}'")]);
    }
    for body in ["10", "20"] {
        names.iter().for_each(|name| library(&scratch, &format!("forks/{name}"), name, "", body));
        let after = scratch.run();
        assert_all_changed(&before, &after);
        before = after;
    }
    assert_rebuild_hits(&scratch);
}

#[test]
fn a_feature_counts_whoever_turns_it_on() {
    let names = ["by_flag", "by_other", "in_library"];
    let dependencies = from_registry(&names) + "other.path = \"other\"\nserde_json = \"1\"";
    let bodies = [
        r#"serde_json::json!({"b": 1, "a": 2}).to_string()"#,
        "by_flag::value()",
        "by_other::value()",
        "other::value()",
        "app::kept()",
    ];
    let mut scratch = project(&dependencies, "", &bodies);
    names.iter().for_each(|name| publish(&scratch, name));
    let manifest =
        format!("[features]\nwide = []\n[dependencies]\n{}", from_registry(&["by_other"]));
    library(&scratch, "other", "other", &manifest, r#"cfg!(feature = "wide").into()"#);
    // Cargo starts a library before its dependencies are complete.
    let kept = "#[memo::memoize(disk)] pub fn kept() -> usize { in_library::value() }";
    scratch.write("src/lib.rs", kept);
    let before = scratch.run();

    let ordered = r#"serde_json = { version = "1", features = ["preserve_order"] }"#;
    scratch.replace("Cargo.toml", "serde_json = \"1\"", ordered);
    scratch.replace("other/Cargo.toml", "\"shelf\"", "\"shelf\", features = [\"wide\"]");
    scratch.pass_to_cargo(&["--features", "by_flag/wide,other/wide,in_library/wide"]);
    assert_all_changed(&before, &scratch.run());
    scratch.date("src/lib.rs", SystemTime::now());
    assert_rebuild_hits(&scratch);
}

#[test]
fn the_version_that_cargo_install_builds_counts() {
    let mut scratch = project("", "", &["scale::FACTOR"]);
    let locked = scratch.run();
    scratch.replace("Cargo.toml", "=1.0.0", "1");
    assert_eq!(scratch.run(), Run { computed: false, output: locked.output.clone() });
    scratch.cargo(&["install", "--path", ".", "--root", "installed"]);
    assert_all_changed(&locked, &scratch.run_file("installed/bin/app"));
}

#[test]
fn a_manifest_with_a_date_is_read() {
    let date = "[package.metadata]\nreleased = 2024-01-01\n";
    let mut scratch = project("dated.path = \"dated\"", "", &["dated::value()"]);
    for is_own_dated in [false, true] {
        if is_own_dated {
            scratch.replace("Cargo.toml", "[features]", &format!("{date}[features]"));
        }
        let [before, after] = ["1", "2"].map(|body| {
            library(&scratch, "dated", "dated", date, body);
            scratch.run()
        });
        assert_all_changed(&before, &after);
    }
}

#[test]
fn without_cargo_a_dependency_counts_by_its_library_and_warns() {
    let scratch = project("", "", &["1"]);
    let messages = String::from_utf8(scratch.cargo(&["build", "--message-format=json"]).stdout);
    let memo = messages.unwrap().lines().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).unwrap();
        let file = (message["target"]["name"] == "memo").then(|| &message["filenames"][0])?;
        file.as_str().map(std::path::PathBuf::from)
    });
    let memo = memo.unwrap();
    let rustc = |arguments: &[&str]| {
        let mut rustc = Command::new("rustc");
        rustc.env_remove("CARGO_MANIFEST_DIR").args(["--edition", "2024"]).args(arguments);
        rustc
            .arg(format!("--extern=memo={}", memo.display()))
            .arg("-L")
            .arg(memo.parent().unwrap());
        scratch.succeed(&mut rustc);
    };
    scratch.create("plain.rs", &program("", &["helper::value()"]));
    let [before, after] = ["1", "2"].map(|body| {
        scratch.create("helper.rs", &format!("pub fn value() -> u8 {{ {body} }}"));
        rustc(&["--crate-type", "lib", "helper.rs"]);
        rustc(&["plain.rs", "--extern", "helper=libhelper.rlib"]);
        scratch.run_file("plain")
    });
    assert_all_changed(&before, &after);
    assert_eq!(scratch.messages("plain").matches("the crate `helper`, whose sources").count(), 1);
}

#[test]
fn a_folder_that_is_newer_than_the_library_that_embeds_it_shares_no_entries() {
    let scratch = project("texts.path = \"texts\"", "", &["texts::value()"]);
    let body = r#"static ALL: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/data");
        ALL.files().count()"#;
    library(&scratch, "texts", "texts", "[dependencies]\ninclude_dir = \"0.7\"", body);
    scratch.create("texts/data/a.txt", "a");
    let before = scratch.run();

    scratch.create("texts/data/b.txt", "b");
    scratch.date(MAIN, SystemTime::now());
    assert_eq!(scratch.run().output, before.output, "cargo rebuilt the library");
    scratch.date("texts/src/lib.rs", SystemTime::now());
    assert_all_changed(&before, &scratch.run());
    assert_rebuild_hits(&scratch);
}

#[test]
fn code_that_is_used_without_its_name_counts() {
    let items = r#"
        macro_rules! step { ($name:ident) => { paste::paste! { [<step_ $name>]() } } }
        fn step_one() -> u32 { 100 }

        struct Rule(u32);
        const RULE: Rule = Rule(200);
        inventory::collect!(Rule);
        inventory::submit!(RULE);

        #[derive(serde::Serialize)]
        struct Row { #[serde(rename = "old")] cell: u8 }
        #[memo::memoize(disk, skip(row))]
        fn json<T: serde::Serialize>(row: T) -> String { serde_json::to_string(&row).unwrap() }"#;
    let bodies = [
        "step!(one)",
        "inventory::iter::<Rule>().map(|rule| rule.0).sum::<u32>()",
        "json(Row { cell: 1 })",
    ];
    let mut scratch =
        project("paste = \"1\"\ninventory = \"0.3\"\nserde_json = \"1\"", items, &bodies);
    let before = scratch.run();
    // One at a time, since the first case also reaches the macro calls of the second.
    for (old, new) in [("100", "101"), ("200", "201"), ("\"old\"", "\"new\"")] {
        scratch.replace(MAIN, old, new);
        assert!(scratch.run().computed);
    }
    assert_all_changed(&before, &scratch.run());
    assert_rebuild_hits(&scratch);
}

#[test]
fn a_static_that_main_sets_warns_once_unless_the_namespace_reads_it() {
    let mut scratch = Scratch::new();
    let program = r#"
        static PROMPT: std::sync::OnceLock<&str> = std::sync::OnceLock::new();
        #[memo::memoize(disk)]
        fn exposed(n: u8) -> String { format!("{:?} {n}", PROMPT.get()) }
        #[memo::memoize(disk, namespace = PROMPT.get())]
        fn cured(n: u8) -> String { format!("{:?} {n}", PROMPT.get()) }
        fn main() {
            PROMPT.set("Label").unwrap();
            println!("{:?}", [exposed(1), exposed(2), cured(1)]);
        }"#;
    scratch.write(MAIN, program);
    let said = scratch.reasons();
    assert_eq!(said.matches("reads the static").count(), 1, "{said}");
    assert!(said.contains("`exposed` reads the static `PROMPT`"), "{said}");
}

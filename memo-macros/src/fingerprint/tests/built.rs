//! Dependencies as they were built, where the manifests say less or something else.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use super::scratch::Scratch;

/// A function that uses `scale`, which is locked at 1.0.0 and compiled from the root file `ROOT`.
const APP: &str = r#"
    #[memoize(disk)] fn root() { scale::factor() }
    //- Cargo.toml
    package = { name = "app", version = "0.1.0", edition = "2024" }
    dependencies.scale = "1"
    //- Cargo.lock
    package = [
        { name = "app", version = "0.1.0", dependencies = ["scale"] },
        { name = "scale", version = "1.0.0", source = "registry" },
    ]
    //- rustc --extern scale=$BASE/out/deps/libscale-1.rlib
    //- out/deps/scale-1.d
    scale-1.d: ROOT
    //- out/.fingerprint/scale-1/lib-scale.json
    {"features":"[FEATURES]","declared_features":"[\"wide\"]"}
"#;

fn app(root: &str, features: &str) -> String {
    let mut project = APP.replace("ROOT", root).replace("FEATURES", features);
    for version in ["1.0.0", "1.1.0"] {
        for file in [".cargo-ok", "Cargo.toml", "src/lib.rs"] {
            project += &format!("//- registry/src/index/scale-{version}/{file}\n");
        }
    }
    project
}

const DOWNLOADED: &str = "$BASE/registry/src/index/scale-1.0.0/src/lib.rs";

edits! { Extra;
    the_version_that_was_built_counts: &app(&DOWNLOADED.replace("1.0.0", "«1.0.0→1.1.0»"), ""),
    the_features_that_were_built_count: &app(DOWNLOADED, r#"«→\"wide\"»"#),
    a_folder_that_replaces_a_dependency_counts: &(app("fork/src/lib.rs", "") + r#"
        //- fork/.cargo-ok
        //- fork/Cargo.toml
        package = { name = "scale", version = "1.0.0" }
        //- fork/src/lib.rs
        pub fn factor() { «1→2» }"#),
    a_dependency_of_a_path_dependency_counts_as_it_was_built: r#"
        #[memoize(disk)] fn root() { units::convert() }
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        dependencies.units.path = "units"
        //- units/Cargo.toml
        package = { name = "units", edition = "2024" }
        dependencies.scale = "1"
        //- units/src/lib.rs
        pub fn convert() { scale::factor(); cfg!(feature = "wide") }
        //- fork/Cargo.toml
        package.name = "scale"
        //- fork/src/lib.rs
        pub fn factor() { «1→2» }
        //- rustc --extern units=$BASE/out/deps/libunits-1.rlib -L dependency=$BASE/out/deps
        //- out/deps/units-1.d
        units-1.d: units/src/lib.rs
        //- out/.fingerprint/units-1/lib-units.json
        {"features":"[«→\"wide\"»]"}
        //- out/deps/libunits-1.rmeta
        scale-«2→3»
        //- out/deps/scale-2.d
        scale-2.d: fork/src/lib.rs"#,
    any_manifest_that_cargo_accepts_is_read: r#"
        #[memoize(disk)] fn root() { units::convert() }
        //- Cargo.toml
        package = { name = "app", edition = "2024", metadata.released = 2024-01-01 }
        dependencies.units = {
            path = "units",
        }
        //- units/Cargo.toml
        project.name = "units"
        //- units/src/lib.rs
        pub fn convert() { «1→2» }"#,
    a_crate_that_no_manifest_lists_counts_by_its_library: "
        #[memoize(disk)] fn root() { helper::run() }
        //- rustc --extern=helper=$BASE/libhelper.rlib
        //- libhelper.rlib
        «1→2»",
}

#[test]
fn a_dependency_that_is_built_as_listed_adds_only_its_features() {
    let fingerprint = Scratch::new(&app(DOWNLOADED, r#"\"default\", \"std\""#)).fingerprint();
    assert_eq!(Vec::from_iter(fingerprint.extra), [("features of scale".into(), "[std]".into())]);
    assert!(fingerprint.warnings.is_empty());
}

#[test]
fn what_cannot_be_found_warns() {
    let plain = |code: &str, flags: &str| {
        format!(
            "{code} #[memoize(disk)] fn root() {{ scale::f() }}\n//- Cargo.toml\n//- rustc {flags}"
        )
    };
    for (project, expected) in [
        (plain("", "--extern scale=$BASE/libscale.rlib\n//- libscale.rlib"), "whose sources"),
        (plain("", "--extern scale"), "which memo cannot find"),
        (plain("extern crate scale;", "-L ."), "which memo cannot find"),
        (app(DOWNLOADED, "").replace("lib-scale.json", "other"), "whose features"),
    ] {
        let warnings = Vec::from_iter(Scratch::new(&project).fingerprint().warnings);
        let expected = format!("the crate `scale`, {expected}");
        assert!(matches!(&warnings[..], [only] if only.contains(&expected)), "{warnings:?}");
    }
    let unused = plain("", "--extern memo=libmemo.rlib --extern other=libother.rlib");
    let unused = unused.replace("scale::f()", "memo::depends_on(\"a\")");
    assert!(Scratch::new(&unused).fingerprint().warnings.is_empty());
}

#[test]
fn features_that_cargo_has_yet_to_record_are_awaited() {
    let mut scratch = Scratch::new(&app(DOWNLOADED, r#"\"wide\""#));
    scratch.compilation.is_pipelined = true;
    let (record, early) =
        (scratch.path("out/.fingerprint/scale-1/lib-scale.json"), scratch.path("a"));
    fs::rename(&record, &early).unwrap();
    let cargo = std::thread::spawn(|| {
        std::thread::sleep(Duration::from_millis(200));
        fs::rename(early, record).unwrap();
    });
    assert_eq!(scratch.fingerprint().extra["features of scale"], "[wide]");
    cargo.join().unwrap();
}

/// Only Unix opens a folder as a file, to set its time.
#[cfg(unix)]
#[test]
fn an_input_that_is_newer_than_what_read_it_marks_the_build() {
    let marks = |changed_late: &str| {
        let scratch = Scratch::new(
            r#"#[memoize(disk)] fn root() { texts::all(); include_proto!("api") }
            //- Cargo.toml
            package = { name = "app", edition = "2024" }
            dependencies.texts.path = "texts"
            //- build.rs
            fn main() { compile("api.proto") }
            //- api.proto
            //- env OUT_DIR=$BASE/script/out
            //- script/root-output
            //- texts/Cargo.toml
            package.name = "texts"
            //- texts/src/lib.rs
            pub fn all() { include_dir!("data") }
            //- texts/data/a.txt
            //- rustc --extern texts=$BASE/deps/libtexts-1.rlib
            //- deps/texts-1.d
            texts-1.d: texts/src/lib.rs"#,
        );
        let date = |name: &str, seconds| {
            let file = fs::File::open(scratch.path(name)).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        };
        for name in ["api.proto", "texts/data", "texts/data/a.txt"] {
            date(name, if name == changed_late { 300 } else { 100 });
        }
        date("deps/texts-1.d", 200);
        date("script/root-output", 200);
        scratch.fingerprint().extra.keys().filter(|name| name.contains("changed after")).count()
    };
    assert_eq!(["api.proto", "texts/data", "texts/data/a.txt", ""].map(marks), [1, 1, 1, 0]);
}

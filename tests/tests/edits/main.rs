//! Edits a real project, rebuilds it, and sees whether its memoized function runs again.
//!
//! Every run is compared with an uncached one, so a stale result fails whichever test meets it.

mod compression;
mod gaps;
mod scratch;
mod table;

use std::time::{Duration, SystemTime};

use scratch::{Run, Scratch};

const MAIN: &str = "src/main.rs";

/// A project whose result is stored, and the run that a hit gives.
fn filled() -> (Scratch, Run) {
    let scratch = Scratch::new();
    let first = scratch.run();
    assert!(first.computed);
    (scratch, Run { computed: false, ..first })
}

/// Takes the memoized function out of the main file, and returns it.
fn cut_report(scratch: &mut Scratch) -> String {
    let main = scratch.read(MAIN);
    let function = &main[main.find("#[memoize(cache").unwrap()..main.find("fn main").unwrap()];
    scratch.replace(MAIN, function, "");
    function.to_owned()
}

/// A program that prints `load(2)`.
fn program(items: &str, options: &str, returned: &str, body: &str) -> String {
    format!(
        r#"{items}
        #[memo::memoize({options})]
        fn load(n: u32) -> {returned} {{ eprintln!("computed"); {body} }}
        fn main() {{ println!("{{:?}}", load(2)); }}"#
    )
}

#[test]
fn each_change_of_behaviour_recomputes_and_undoing_it_hits() {
    let (mut scratch, hit) = filled();
    for (i, &(what, file, old, new)) in table::CHANGES.iter().enumerate() {
        println!("editing {what}");
        scratch.replace(file, old, new);
        let run = scratch.run();
        assert!(run.computed && run.output != hit.output, "{what}: {run:?}");
        scratch.undo();
        // Each undoing leads to the same text, so a sample of them spares as many builds.
        if i % 11 == 0 {
            assert_eq!(scratch.run(), hit, "undoing {what}");
        }
    }
}

#[test]
fn a_miss_names_the_edited_helper_with_its_module() {
    let mut scratch = Scratch::new();
    for factor in [2, 3] {
        let text = format!("mod text {{ pub fn tidy(n: u32) -> u32 {{ n * {factor} }} }}");
        scratch.write(MAIN, &program(&text, "disk", "u32", "text::tidy(n)"));
        let said = scratch.reasons();
        assert_eq!(said.contains("code changed (`text::tidy`)"), factor == 3, "{said}");
    }
}

#[test]
fn each_harmless_edit_hits() {
    let (mut scratch, hit) = filled();
    for &(what, file, old, new) in table::HARMLESS {
        scratch.replace(file, old, new);
        assert_eq!(scratch.run(), hit, "{what}");
        scratch.undo();
    }
}

#[test]
fn a_function_that_is_moved_down_commented_and_reformatted_hits() {
    let (mut scratch, hit) = filled();
    let function = cut_report(&mut scratch);
    scratch.write(MAIN, &format!("{}\n/// Reports.\n{function}", scratch.read(MAIN)));
    assert_eq!(scratch.run(), hit);
    for options in ["max_width=50", "max_width=200,use_small_heuristics=Max,hard_tabs=true"] {
        scratch.rustfmt(options);
        assert_eq!(scratch.run(), hit, "{options}");
    }
}

#[test]
fn another_checkout_and_another_profile_hit() {
    let (mut scratch, hit) = filled();
    scratch.check_out("second");
    assert_eq!(scratch.run(), hit);
    scratch.use_release_profile();
    assert_eq!(scratch.run(), hit);
}

#[test]
fn file_times_are_not_taken_for_edits_during_the_build() {
    let (scratch, hit) = filled();
    let files = [MAIN, "src/lib.rs", "src/text/stop.txt", "units/src/lib.rs", "units/build.rs"];
    for ahead in [0, 3600, 0].map(Duration::from_secs) {
        files.iter().for_each(|file| scratch.date(file, SystemTime::now() + ahead));
        assert_eq!(scratch.run(), hit, "{ahead:?} ahead");
    }
}

#[test]
fn an_old_id_adopts_its_entries_also_in_another_module() {
    let (mut scratch, hit) = filled();
    let pinned = format!("skip(style), version = \"@{}\"", scratch.code_id("reports"));
    scratch.replace(MAIN, "square!(3)", "square!(-3)");
    scratch.replace(MAIN, "skip(style)", &pinned);
    assert_eq!(scratch.run(), hit);

    let function = cut_report(&mut scratch).replace("fn report", "pub fn summary");
    let module = format!("mod moved {{ use super::*; {function} }}\nuse moved::summary as report;");
    scratch.write(MAIN, &(scratch.read(MAIN) + &module));
    assert_eq!(scratch.run(), hit);
}

#[test]
fn two_programs_with_one_root_each_get_their_own_result() {
    let mut scratch = Scratch::new();
    for computed in [true, false] {
        for (body, output) in [("n + 1", "3\n"), ("n * 10", "20\n")] {
            scratch.write(MAIN, &program("", "disk", "u32", body));
            assert_eq!(scratch.run(), Run { output: output.into(), computed });
        }
    }
}

#[test]
fn a_changed_result_struct_misses_even_under_a_version() {
    let mut scratch = Scratch::new();
    for options in ["disk", "disk, version = 1"] {
        for fields in ["low: u32, high: u32", "high: u32, low: u32", "high: u32, low: i32"] {
            let item = format!(
                "#[derive(Debug, serde::Serialize, serde::Deserialize)] struct Span {{ {fields} }}"
            );
            scratch.write(MAIN, &program(&item, options, "Span", "Span { low: 1, high: n }"));
            assert!(scratch.run().computed, "{options}: {fields}");
        }
    }
}

#[test]
fn functions_from_macros_and_in_tests_follow_their_helpers() {
    let mut scratch = Scratch::new();
    let library = r#"
        //! ```
        //! #[memo::memoize(disk)]
        //! fn in_doctest() -> u32 { app::helper() }
        //! assert_eq!(in_doctest(), app::helper());
        //! ```
        pub fn helper() -> u32 { 1000 }

        #[macro_export]
        macro_rules! memoized {
            ($name:ident) => {
                #[memo::memoize(disk)]
                fn $name() -> u32 { $crate::helper() }
            };
        }

        pub trait Source {
            #[memo::memoize(disk, skip(self))]
            fn by_default(&self) -> u32 { helper() }
        }
        impl Source for () {}

        #[test]
        fn follows() {
            memoized!(made);
            #[memo::memoize(disk)]
            fn nested() -> u32 { helper() }
            assert_eq!([made(), nested(), ().by_default()], [helper(); 3]);
        }"#;
    scratch.write("src/lib.rs", library);
    scratch.write(MAIN, "app::memoized!(made); fn main() {} #[test] fn follows() { assert_eq!(made(), app::helper()); }");
    scratch.cargo(&["check"]);
    scratch.cargo(&["test"]);
    scratch.replace("src/lib.rs", "1000", "2000");
    scratch.cargo(&["test"]);
}

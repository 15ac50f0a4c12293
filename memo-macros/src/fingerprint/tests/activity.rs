//! Whether a function fans out, and which memoized functions it names.

use super::scratch::Scratch;
use crate::fingerprint::activity::Activity;

const MANIFEST: &str = r#"
//- Cargo.toml
package = { name = "app", edition = "2024" }
[dependencies]
memo-core = "0.1"
rayon = "1"
tokio = "1"
threadpool = "1"
crossbeam = "0.8"
smol = "2"
glob = "0.3"
rusqlite = "0.30"
text-tools.path = "tools"
//- tools/Cargo.toml
package = { name = "text-tools", edition = "2024" }
dependencies = { rayon = "1", memo-core = "0.1" }
//- tools/src/lib.rs
use rayon::prelude::*;
pub fn clean_all(texts: &[String]) { texts.par_iter().for_each(|text| clean(text)) }
#[memo::memoize] pub fn clean(text: &str) {}
//- env CARGO_CRATE_NAME=app"#;

fn activity(project: &str) -> Activity {
    let scratch = Scratch::new(&format!("{project}{MANIFEST}"));
    Activity::of(&scratch.function, &scratch.compilation)
}

fn names(project: &str) -> Vec<String> {
    Vec::from_iter(activity(project).names)
}

/// Checks each pair of a helper's body and other items, behind every kind of memoized function.
fn check_fans_out(cases: &[(&str, &str)], expected: bool) {
    for options in ["", "disk", "disk, version = 1"] {
        for (body, items) in cases {
            let project = format!(
                "#[memoize({options})] fn root() {{ helper() }} fn helper() {{ {body} }} {items}"
            );
            assert_eq!(activity(&project).fans_out, expected, "{project}");
        }
    }
}

#[test]
fn work_on_another_thread_or_task_fans_out() {
    let cases = [
        ("files.par_iter().count()", ""),
        ("(0..9).into_par_iter().sum()", ""),
        ("words.par_sort_by_key(key)", ""),
        ("rayon::join(a, b)", ""),
        ("both(a, b)", "use rayon::join as both;"),
        ("join(a, b)", "use rayon::*;"),
        ("t::scope(work)", "use std::thread as t;"),
        ("jobs.map(std::thread::spawn)", ""),
        ("std::thread::Builder::new().spawn(job)", ""),
        ("tokio::spawn(job())", ""),
        ("tokio::task::JoinSet::new()", ""),
        ("handle.spawn_blocking(job)", ""),
        ("smol::unblock(job)", ""),
        ("crossbeam::scope(work)", ""),
        ("pool.execute(move || job())", ""),
        ("pool.join(a, b)", ""),
        ("App::get().pool.execute(job)", "struct App { pool: threadpool::ThreadPool }"),
        ("each!(files)", "macro_rules! each { ($x:expr) => { $x.par_iter() } }"),
        ("start!(job)", "macro_rules! start { ($x:expr) => { pool().spawn($x) } }"),
        ("call!(par_iter)", "macro_rules! call { ($m:ident) => { FILES.$m() } }"),
        ("println!(\"{}\", files.par_iter().map(size).count())", ""),
        ("text_tools::clean_all(&[])", ""),
        ("total(rows)", "#[memoize(key = rows.par_iter().count())] fn total(rows: &[u8]) {}"),
        ("total()", "#[memoize(valid_if = check)] fn total() {} fn check() { rayon::join(a, b) }"),
        ("optional()", "#[cfg_attr(unix, memoize)] fn optional() { rayon::join(a, b) }"),
        (
            "load().run()",
            "#[memoize] fn load() -> Data { todo!() }
             struct Data; impl Data { fn run(&self) { rayon::join(a, b); } }",
        ),
    ];
    check_fans_out(&cases, true);
}

#[test]
fn a_function_that_starts_nothing_does_not_fan_out() {
    let cases = [
        ("folder.join(name); words.join(\", \"); std::path::Path::join(a, b)", ""),
        ("std::process::Command::new(\"ls\").spawn()", ""),
        ("rusqlite::Connection::open(path).execute(query, [])", ""),
        ("std::thread::sleep(pause); tokio::join!(a(), b())", ""),
        ("rayon::current_num_threads(); text.shout()", "use rayon::prelude::*;"),
        ("let (spawn, scope) = (1, 2); spawn + scope + bond.par_value", ""),
        ("spawn_enemy()", "fn spawn_enemy() {} fn unreached() { rayon::join(a, b); }"),
        ("App::get().name", "struct App { name: String, pool: rayon::ThreadPool }"),
        ("par_total()", "#[memoize] fn par_total() { inner() } fn inner() { rayon::join(a, b); }"),
        ("total()", "use memo::memoize as kept; #[kept] fn total() { rayon::join(a, b); }"),
        ("text_tools::clean(\"\")", ""),
    ];
    check_fans_out(&cases, false);
}

#[test]
fn memoized_functions_are_named_at_any_depth() {
    let project = "
        #[memoize(disk, version = 1)] fn root() { helper(); parse_peek(); Store.size_contains() }
        fn helper() { pinned() }
        #[memoize(disk, version = 2)] fn pinned() { r#type(); text_tools::clean_all(&[]) }
        #[memoize] fn r#type() {}
        #[memoize(controls)] fn parse() {}
        #[memoize] fn unreached() {}
        struct Store;
        impl Store { #[memoize(controls(contains))] fn size(&self) {} }";
    let found = activity(project);
    assert_eq!(Vec::from_iter(found.names), ["clean", "parse", "pinned", "size", "type"]);
    assert_eq!(Vec::from_iter(found.crates), ["app", "text_tools"]);
    assert!(found.is_complete && !found.fans_out);
}

#[test]
fn a_function_names_itself_only_if_it_is_recursive() {
    assert_eq!(names("#[memoize] fn root() { helper() } fn helper() { root() }"), ["root"]);
    let method = "struct Tree; impl Tree { #[memoize] fn root(&self) { self.left().root() } }";
    assert_eq!(names(method), ["root"]);
    assert_eq!(names("#[memoize] fn root() { helper() } fn helper() {}"), [""; 0]);
}

#[test]
fn the_run_time_api_is_named_memo() {
    for body in ["memo::depends_on(path)", "find(\"*\")", "CACHE.get(1)"] {
        let items = "use memo::glob as find; static CACHE: memo::MemoryCache<u8, u8> = make();";
        assert_eq!(names(&format!("#[memoize] fn root() {{ {body} }} {items}")), ["memo"]);
    }
    assert_eq!(names("#[memoize] fn root() { glob::glob(\"*\"); memo::stats(\"a\"); }"), [""; 0]);
}

#[test]
fn code_from_outside_makes_the_names_incomplete() {
    for project in [
        "#[memoize] fn root(step: impl Fn(u8)) {}",
        "#[memoize] fn root(step: fn(u8)) {}",
        "#[memoize] fn root<I: Iterator>(items: I) {}",
        "#[memoize] fn root(stage: &dyn Stage) {} trait Stage {}",
        "#[memoize] fn root(job: &Job) {} struct Job { step: Box<dyn Fn()> }",
        "#[memoize] fn root() { HOOK.get() } static HOOK: OnceLock<fn()> = OnceLock::new();",
        "struct Job<F>(F); impl<F: Fn()> Job<F> { #[memoize] fn root(&self) {} }",
        "#[memoize] fn root() { made() } make!(made);
         macro_rules! make { ($name:ident) => { #[memoize] fn $name() {} } }",
    ] {
        assert!(!activity(project).is_complete, "{project}");
    }
    let plain = "
        #[memoize] fn root(path: impl AsRef<Path>) -> Outcome { each(|| ()) }
        type Outcome = Result<u8, Box<dyn std::error::Error + Send>>;
        fn each(step: impl Fn()) {}";
    assert!(activity(plain).is_complete);
}

#[test]
fn without_sources_any_unknown_call_fans_out() {
    for (body, expected) in [
        ("text.trim().len() + usize::from(text.is_empty())", false),
        ("helper(text)", true),
        ("text.lines().map(helper).count()", true),
        ("text.shout()", true),
        ("std::thread::scope(|_| 1)", true),
    ] {
        let mut scratch = Scratch::new(&format!("#[memoize] fn root(text: &str) {{ {body} }}"));
        (scratch.function.attribute, scratch.function.name_position) = (None, None);
        let found = Activity::of(&scratch.function, &scratch.compilation);
        assert_eq!((found.fans_out, found.is_complete), (expected, false), "{body}");
    }
}

//! Items that code uses without naming them. They count beside the id.

use super::scratch::Scratch;

edits! { Extra;
    a_pasted_name_counts: r#"
        macro_rules! run { ($kind:ident) => { paste::paste! {
            [<run_ $kind:snake>](); steps::[<$kind:snake:upper _LIMIT>]; Tool.[<use_ $kind:lower>]();
            [<$kind:snake _steps>]::first(); [<my_ $kind:snake>]!(); [<Run $kind:snake:camel>]::new()
        } } }
        macro_rules! my_big_job { () => { paste::paste! { [<in ner>]() } } }
        #[memoize(disk)] fn root() { run!(BigJob); paste::paste! { [<plain _ "name" 2>]() } }
        fn run_big_job() { deeper() } fn deeper() { «1→2» } fn plain_name2() { «1→2» }
        fn inner() { «1→2» }
        mod steps { pub const BIG_JOB_LIMIT: u8 = «1→2»; }
        mod big_job_steps { pub fn first() { «1→2» } }
        struct Tool; impl Tool { fn use_bigjob(&self) { «1→2» } }
        struct RunBigJob; impl RunBigJob { fn new() { «1→2» } }"#,
    a_name_pasted_in_a_generated_function_counts: "
        macro_rules! wrap { ($name:ident) => { fn $name() { paste::paste! { [<$name _inner>]() } } } }
        wrap!(load);
        #[memoize(disk)] fn root() { load() } fn load_inner() { «1→2» }",
    other_ways_to_make_a_name_count: r#"
        #[memoize(disk)] fn root() {
            concat_idents!(name = read_, text { name() }); seq!(N in 0..2 { step~N(); })
        }
        fn read_text() { «1→2» } fn step1() { «1→2» }"#,
    a_pasted_name_that_cannot_be_worked_out_may_be_any: r#"
        #[memoize(disk)] fn root() { paste::paste! { [<run_ env!("KIND")>]() } }
        fn other() { «1→2» }"#,
    a_condition_behind_a_pasted_name_counts: r#"
        #[memoize(disk)] fn root() { paste::paste! { [<ru n>]() } } fn run() { cfg!(«unix→windows») }"#,
    what_is_submitted_to_an_inventory_counts: r#"
        use inventory::submit as add;
        #[memoize(disk)] fn root() { inventory::iter::<Rule>().count() }
        struct Rule(u8);
        const A: Rule = Rule(«1→2»); const B: Rule = Rule(«1→2»); const C: Rule = Rule(«1→2»);
        inventory::submit!(A); «→inventory::submit!(UNUSED);» add!(B);
        macro_rules! register { ($rule:expr) => { inventory::submit!($rule); } }
        register!(C);
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        dependencies = { inventory = "0.3", rules.path = "rules" }
        //- rules/Cargo.toml
        package = { name = "rules", edition = "2024" }
        //- rules/src/lib.rs
        const D: u8 = «1→2»; inventory::submit!(D);"#,
    serde_attributes_count_behind_a_bound: r#"
        #[memoize(disk, key = id)] fn root<T: serde::Serialize>(id: u8, row: &T) { serde_json::to_string(row) }
        #[derive(Serialize)] struct Row { «→#[serde(rename = "b")]» a: u8 }
        struct Cell; impl serde::Serialize for Cell { fn serialize(&self) { «1→2» } }
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        dependencies = { serde = "1", serde_json = "1" }"#,
}

edits! { Nothing;
    a_name_that_cannot_be_pasted_does_not_count: "
        macro_rules! run { ($kind:ident) => { paste::paste! { [<run_ $kind>]() } } }
        #[memoize(disk)] fn root() { run!(fast) } fn run_fast() {} fn run_slow() { «1→2» }",
    an_inventory_that_is_not_read_does_not_count: "
        #[memoize(disk)] fn root() {} const A: u8 = «1→2»; inventory::submit!(A);",
    a_bound_that_only_serves_the_key_opens_nothing: "
        #[memoize(disk)] fn root<T: Serialize>(row: &T) {}
        #[derive(Serialize)] struct Other { «a→b»: u8 }",
}

#[test]
fn plain_code_has_nothing_extra() {
    let project = "#[memoize(disk)] fn root() { helper(); [<u8>::MAX] } fn helper() {}";
    let fingerprint = Scratch::new(project).fingerprint();
    assert!(fingerprint.extra.is_empty() && fingerprint.warnings.is_empty(), "{fingerprint:?}");
}

//! What derives and attribute macros read, call and add.

edits! { Id;
    a_type_that_serde_is_pointed_at_counts_with_its_methods: r#"
        #[memoize(disk)] fn root(_: S) {} struct S { #[serde(with = "Hex")] a: u8, #[wire(tag = TAG)] b: u8 }
        struct Hex; impl Hex { fn serialize() { «1→2» } fn deserialize() { «1→2» } } const TAG: u8 = «1→2»;"#,
    an_attribute_may_give_a_method_another_name: "
        #[memoize(disk)] fn root() { S::builder().build(); make().load_peek(); make().begin() } struct S;
        #[bon] impl S { #[builder] fn new() { «1→2» } #[builder(start_fn = begin)] fn run(&self) { «1→2» } }
        impl S { #[memoize(controls)] fn load(&self) { «1→2» } }",
    an_attribute_may_name_the_item_that_it_adds: r#"
        #[memoize(disk)] fn root() { Kind::COUNT; Setup::new() }
        #[derive(EnumDiscriminants)] #[strum_discriminants(name(Kind))] enum Shape { A «→, B» }
        #[derive(Builder)] #[builder(name = "Setup")] struct Config { #[builder(default = «1→2»)] a: u8 }"#,
    an_unknown_derive_may_lead_to_the_methods_of_a_field: "
        #[memoize(disk)] fn root(w: Wrapper) { w.size() } #[derive(Shrinkwrap)] struct Wrapper(S);
        struct S; impl S { fn size(&self) { «1→2» } }",
    an_attribute_may_make_an_impl_an_extension: "
        #[memoize(disk)] fn root(all: &[S]) { all.total() } struct S; #[ext] impl [S] { fn total(&self) { «1→2» } }",
    attributes_of_modules_and_extern_blocks_count: r#"
        #[memoize(disk)] fn root() { m::f(); native() } #[precision(«32→64»)] mod m { pub fn f() {} }
        #[link(name = "«old→new»")] unsafe extern "C" { fn native(); }"#,
    a_file_that_an_attribute_names_counts: r#"
        #[memoize(disk)] fn root(_: Csv, _: Page, _: Assets) {} #[derive(Parser)] #[grammar = "csv.pest"] struct Csv;
        #[derive(Template)] #[template(path = "page.html")] struct Page; #[derive(Embed)] #[folder = "assets/"] struct Assets;
        //- src/csv.pest
        «1→2»
        //- templates/page.html
        {% extends "base.html" %} «1→2»
        //- templates/base.html
        «1→2»
        //- assets/a.txt
        «1→2»"#,
    doc_comments_count_where_they_become_values: r#"
        #[memoize(disk)] fn root(_: Answer, _: Tool, _: Step) {}
        /** First,
            «a→b» */

        #[derive(JsonSchema)] struct Answer {
            /// «a→b»
            text: String }
        /// «a→b»
        #[derive(derives::Describe)] struct Tool;
        macro_rules! steps { ($(#[doc = $text:literal] $name:ident)*) => { enum Step { $($name),* } } }
        steps! {
            /// «a→b»
            Clean }
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        dependencies.derives.path = "derives"
        //- derives/Cargo.toml
        package = { name = "derives", edition = "2024" }
        lib.proc-macro = true
        //- derives/src/lib.rs
        #[proc_macro_derive(Describe)] pub fn describe() { path.is_ident("doc") }"#,
}

edits! { Nothing;
    deriving_debug_does_not_count: r#"
        use std::fmt::Debug; use rayon::prelude::*; #[memoize(disk)] fn root(_: A, _: B, _: C, _: D, _: E) {}
        #[derive(«→Debug, »Clone, Serialize)] #[serde(default)] struct A; «→#[derive(std::fmt::Debug)]» struct B;
        «→#[cfg_attr(test, derive(Debug))]» struct C; «→#[derive(Debug)]» pub enum D { X }
        #[derive(Clone«→, Debug»)] struct E<T>(T);"#,
    a_path_that_is_only_a_default_value_is_not_read: r#"
        #[memoize(disk)] fn root(_: S) {} #[derive(Parser)] #[route(path = ".")] struct S { #[arg(default_value = "data")] a: u8 }
        //- data/a.txt
        «1→2»"#,
    a_method_with_an_attribute_counts_only_if_it_is_called: "
        #[memoize(disk)] fn root(s: S) { s.size() } #[pyclass] struct S;
        #[pymethods] impl S { fn size(&self) {} #[getter] fn name(&self) { «1→2» } #[memoize(disk)] fn size_of(&self) { «1→2» } }",
}

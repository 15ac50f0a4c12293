//! The package's library, path dependencies and locked versions.

edits! { Id;
    a_path_dependency_with_a_carriers_name_counts: r#"
        #[memoize(disk)] fn root() { log::parse() }
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        dependencies.log.path = "log"
        //- log/Cargo.toml
        package.name = "log"
        //- log/src/lib.rs
        pub fn parse() { «1→2» }"#,
    editions_count: r#"
        #[memoize(disk)] fn root() { [1].into_iter(); dep::f() }
        //- Cargo.toml
        package = { name = "app", edition.workspace = true }
        workspace.package.edition = "«2018→2021»"
        dependencies.dep.path = "dep"
        //- dep/Cargo.toml
        package = { name = "dep", edition = "«2021→2024»" }
        //- dep/src/lib.rs
        pub fn f() {}"#,
    what_decides_a_path_dependencys_conditions_counts: r#"
        #[memoize(disk)] fn root() { dep::f() }
        //- rustc --cfg feature="«plain→turbo»"
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        features = { plain = [«→"via"»], turbo = ["dep/b"] }
        workspace.dependencies.dep = { path = "dep", features = [«→"a"»] «→, default-features = false» }
        dependencies.dep = { workspace = true, features = [«→"b"»] }
        dependencies.via = { path = "via", optional = true }
        dev-dependencies.dep = { path = "dep", default-features = false, features = ["a" «→, "b"»] }
        //- via/Cargo.toml
        package.name = "via"
        dependencies.dep = { path = "../dep", features = ["b"] }
        //- dep/Cargo.toml
        package = { name = "dep", edition = "2024" }
        features = { default = ["c"], a = [], b = [], c = [«→"a"»] }
        //- dep/build.rs
        fn main() { «→println!("cargo::rustc-cfg=fast");» println!("cargo:rustc-env=A=«1→2»"); }
        //- dep/src/lib.rs
        #[cfg(any(feature = "a", feature = "b"))] pub fn f() { cfg!(feature = "c"); cfg!(fast) }"#,
    doc_comments_count_where_a_derive_reads_them: r#"
        use displaydoc::Display; #[memoize(disk)] fn root(_: S, _: E) {}
        /// «a→b»
        #[derive(Display)] struct S;
        #[derive(strum::EnumMessage)] enum E {
            /// «a→b»
            A }
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        dependencies = { displaydoc = "1", strum = "1" }"#,
    the_packages_library_counts: "
        use app::prelude::*; #[memoize(disk)] fn root() { app::f(); 1.ext(); app::m!() }
        //- src/lib.rs
        pub fn f() { «1→2» } fn g() { «1→2» } #[macro_export] macro_rules! m { () => { $crate::g() } }
        pub mod prelude { pub trait Ext { fn ext(&self) { «1→2» } } }",
    impls_behind_a_bound_count_in_a_crate_that_is_not_named: "
        #[memoize(disk)] fn root<T: FromStr, U: DeserializeOwned>() {}
        //- src/lib.rs
        pub struct A; impl FromStr for A { fn from_str() { «1→2» } }
        #[derive(Deserialize)] pub struct B { «→#[serde(default)]» b: u8 }",
    a_macro_from_a_glob_may_write_impls: "
        use app::*; extend!(); #[memoize(disk)] fn root() { 1.ext() }
        //- src/lib.rs
        pub trait Ext { fn ext(&self); }
        #[macro_export] macro_rules! extend { () => { impl Ext for u8 { fn ext(&self) { «1→2» } } } }",
    path_dependencies_count: r#"
        #[macro_use] extern crate old as renamed;
        #[memoize(disk)] fn root() { alias::f(); shared_lib::make().get(); patched::f(); legacy!(); renamed::f() }
        //- Cargo.toml
        package = { name = "app", version = "0.1.0", edition = "2024" }
        workspace.dependencies.shared = { path = "libs/shared" }
        patch.crates-io.patched.path = "libs/patched"
        [dependencies]
        alias = { package = "real", path = "libs/real" }
        patched = "1"
        old.path = "libs/old"
        [target.'cfg(unix)'.dev-dependencies]
        shared.workspace = true
        //- Cargo.lock
        package = [{ name = "app", version = "0.1.0", dependencies = ["patched"] }, { name = "patched", version = "1.0.0" }]
        //- libs/real/Cargo.toml
        package = { name = "real", edition = "2024", version = "«1→2».0.0" }
        //- libs/real/src/lib.rs
        pub fn f() { env!("CARGO_PKG_VERSION"); «1→2» } pub struct S; impl S { pub fn get(&self) { «1→2» } }
        //- libs/shared/Cargo.toml
        package = { name = "shared", edition = "2024" }
        lib = { name = "shared_lib", path = "top.rs" }
        dependencies.real.path = "../real"
        //- libs/shared/top.rs
        pub fn make() -> real::S { «1→2» }
        //- libs/patched/Cargo.toml
        package.name = "patched"
        //- libs/patched/src/lib.rs
        pub fn f() { «1→2» }
        //- libs/old/Cargo.toml
        package.name = "old"
        //- libs/old/src/lib.rs
        macro_rules! legacy { () => { «1→2» } } pub fn f() { «1→2» }"#,
    a_procedural_macro_counts_with_what_it_emits: r#"
        use derives::{Describe, traced}; #[derive(Describe)] struct S; fn emitted() { «1→2» }
        #[traced] fn helper() {} #[memoize(disk)] fn root(s: S) { helper() }
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        dependencies.derives.path = "derives"
        //- derives/Cargo.toml
        package = { name = "derives", edition = "2024" }
        lib.proc-macro = true
        //- derives/src/lib.rs
        #[proc_macro_derive(Describe)] pub fn describe() { write() } fn write() { quote!(crate::emitted(«1→2»)) }
        #[proc_macro_attribute] pub fn traced() { «1→2» }"#,
    a_dependencys_generated_code_counts_by_its_build_script: r#"
        #[memoize(disk)] fn root() { made::f() }
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        dependencies.made.path = "made"
        //- made/Cargo.toml
        package = { name = "made", edition = "2024" }
        //- made/src/lib.rs
        include!(concat!(env!("OUT_DIR"), "/made.rs")); fn used_by_it() { «1→2» }
        //- made/build.rs
        fn main() { println!("cargo::rerun-if-changed=schema"); write(«1→2») }
        //- made/schema/a.proto
        «1→2»"#,
    locked_versions_of_named_crates_count: r#"
        use itertools::Itertools; use nd::prelude::*; use regex::Regex;
        #[memoize(disk)] fn root() { Regex::new(); x.sorted(); md5::compute(); git::f() }
        //- Cargo.toml
        package = { name = "app", version = "0.1.0", edition = "2024" }
        dependencies = { regex = "1", itertools = "1", md-5 = "1", nd = { package = "ndarray", version = "1" }, git.git = "url" }
        //- Cargo.lock
        package = [
            { name = "app", version = "0.1.0", dependencies = ["regex", "itertools", "md-5", "ndarray", "git"] },
            { name = "regex", version = "1.0.«0→1»", source = "registry" },
            { name = "itertools", version = "1.0.«0→1»", source = "registry" },
            { name = "md-5", version = "1.0.«0→1»", source = "registry" },
            { name = "ndarray", version = "1.0.«0→1»", source = "registry" },
            { name = "git", version = "1.0.0", source = "git+url#«aaa→bbb»" },
        ]"#,
    instructions_to_cargo_count_in_a_build_dependency: r#"
        unsafe extern "C" { fn native(); } #[memoize(disk)] fn root() { native() }
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        build-dependencies.setup.path = "setup"
        //- build.rs
        fn main() { setup::link() }
        //- setup/Cargo.toml
        package = { name = "setup", edition = "2024" }
        //- setup/src/lib.rs
        pub fn link() { println!("cargo::rustc-link-lib=«old→new»"); }"#,
}

edits! { Nothing;
    features_that_reached_code_does_not_name_do_not_count: r#"
        #[memoize(disk)] fn root() { dep::f() }
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        dependencies.dep = { path = "dep", features = ["a" «→, "b"»] }
        //- dep/Cargo.toml
        package = { name = "dep", edition = "2024" }
        features = { default = [«→"a"»], a = [], b = [] }
        //- dep/build.rs
        fn main() { «1→2» }
        //- dep/src/lib.rs
        #[cfg(all(unix, feature = "a"))] pub fn f() {} #[cfg(feature = "b")] pub fn g() {}"#,
    an_imported_trait_does_not_count_for_standard_methods: r#"
        «→use rand::Rng; #[macro_use] extern crate log;» #[derive(Default)] enum E { #[default] One } impl E { fn own() {} }
        #[memoize(disk)] fn root() { x.iter().sum(); x.sin(); s.strip_prefix(p); E::One; E::own() }
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        dependencies = { rand = "1", log = "1" }"#,
    other_crates_and_carriers_do_not_count: r#"
        use clap::{Parser, Command}; #[derive(Parser)] struct Arguments; fn main() { Command::new() }
        #[memoize(disk)] fn root() -> anyhow::Result<()> { regex::f().go(); app::f() }
        //- src/lib.rs
        pub fn f() {} pub fn g() { «1→2» }
        //- Cargo.toml
        package = { name = "app", version = "0.1.0", edition = "2024", description = "«a→b»" }
        dependencies = { regex = "«1→1.0»", anyhow = "1", clap = "1" }
        //- Cargo.lock
        package = [
            { name = "app", version = "0.1.0", dependencies = ["regex 1.0.0", "anyhow", "clap"] },
            { name = "regex", version = "1.0.0", source = "registry" },
            { name = "regex", version = "0.2.«0→1»", source = "registry" },
            { name = "anyhow", version = "1.0.«0→1»", source = "registry" },
            { name = "clap", version = "1.0.«0→1»", source = "registry" },
        ]"#,
}

//! Modules, imports and scopes.

edits! { Id;
    functions_constants_and_types_count: r#"
        #[memoize(disk)] fn root(a: Alias) { f(); [1].map(g); match 1 { LIMIT => {} _ => {} } format!("{NAME:>WIDTH$}"); ..END; }
        fn f() { h() } fn g() { «1→2» } fn h() { TABLE } static TABLE: [u8; N] = [«1→2»]; const N: usize = «1→2»;
        const LIMIT: u8 = «1→2»; const NAME: u8 = «1→2»; const WIDTH: usize = «1→2»; const END: u8 = «1→2»;
        type Alias = Outer; struct Outer { inner: Vec<Inner> } enum Inner { A = «1→2», B(Leaf) } struct Leaf(«u8→i8»);"#,
    module_files_are_found: r#"
        mod flat; mod folder; mod inline { pub mod deep; } #[path = "x/other.rs"] mod moved; mod r#type;
        #[memoize(disk)] fn root() { flat::child::f(); flat::near::f(); folder::child::f(); inline::deep::f(); moved::child::f(); r#type::f() }
        //- src/flat.rs
        pub mod child; #[path = "near.rs"] pub mod near;
        //- src/near.rs
        pub fn f() { «1→2» }
        //- src/flat/child.rs
        pub fn f() { super::super::folder::g(«1→2») }
        //- src/folder/mod.rs
        pub mod child; pub fn g() { «1→2» }
        //- src/folder/child.rs
        pub fn f() { «1→2» }
        //- src/inline/deep.rs
        pub fn f() { «1→2» }
        //- src/x/other.rs
        pub mod child;
        //- src/x/child.rs
        pub fn f() { «1→2» }
        //- src/type.rs
        pub fn f() { «1→2» }"#,
    every_cfg_alternative_counts: r#"
        #[cfg_attr(«unix→windows», path = "a.rs")] mod os;
        #[cfg(«feature = "x"→feature = "y"»)] use a::f; #[cfg(not(feature = "x"))] use b::*;
        mod a { pub fn f() { «1→2» } } mod b { pub fn f() { «1→2» } }
        #[memoize(disk)] fn root() { os::g(); f() }
        //- src/a.rs
        pub fn g() { «1→2» }
        //- src/os.rs
        pub fn g() { «1→2» }"#,
    what_an_import_binds_counts: "
        use «a→b»::f; use std::cmp::«min→max» as pick; use std::«f32→f64»::consts::*; use E::«A→B» as V;
        use «a::{x, y}→a::{x as y, y as x}»; use «a→b»::inner::*; «→use a::Vec;»
        mod a { pub fn f() {} pub fn x() { 1 } pub fn y() { 2 } pub mod inner { pub fn g() {} } pub struct Vec; }
        mod b { pub fn f() {} pub mod inner { pub fn g() { 1 } } } enum E { A, B }
        #[memoize(disk)] fn root() { f(); a::f(); b::f(); pick(1, 2); PI; V; x() - y(); g(); Vec::new() }",
    reexports_and_chains_of_globs_are_followed: "
        mod a { pub use crate::b::*; pub use super::c::{self as see, deep as renamed}; }
        mod b { pub use crate::a::*; pub mod m { pub mod n { pub fn f() { «1→2» } } } pub enum E { X = «1→2» } }
        mod c { pub fn deep() { «1→2» } pub fn other() { «1→2» } }
        mod user { use n::*; use m::*; use E::*; use super::a::*;
            #[memoize(disk)] fn root() { f(); renamed(); see::other(); X; } }",
    blocks_have_imports_and_items: "
        mod a { pub fn f() { «1→2» } pub fn g() { «1→2» } } mod b { pub fn f() { «1→2» } }
        fn outer() { use a::g; fn sibling() { «1→2» }
            #[memoize(disk)] fn root(f: u8) { { use «a→b»::f; f() } { use b::f; f() } g(); sibling() } }",
    a_variable_hides_a_function_only_in_its_scope: "
        #[memoize(disk)] fn root() { let a = a(); { let b = 1; } b(); x.map(|c| c); c();
            if let Some(d) = d() {} match x { Some(e) => 1, None => e() } for f in f() {}
            #[cfg(any())] let g = 1; g(); if let Some(h) = x {} else { h() } let S { i: _ } = x; i();
            match x { _ if p::<A, B>(j) => 1 } }
        fn a() { «1→2» } fn b() { «1→2» } fn c() { «1→2» } fn d() { «1→2» } fn e() { «1→2» } fn f() { «1→2» }
        fn g() { «1→2» } fn h() { «1→2» } fn i() { «1→2» } fn j() { «1→2» }",
    names_in_attributes_count: r#"
        #[memoize(disk)] fn root(_: S, _: E) {}
        #[derive(Serialize)] #[serde(from = "Raw")] struct S {
            #[serde(with = "codec")] a: u8, #[serde(default = "defaults::b", rename = «"x"→"y"»)] b: u8,
            #[cfg_attr(unix, serde(skip_serializing_if = "Raw::is_bad"))] c: u8, #[memo(with = short)] d: u8 }
        #[derive(Error)] enum E { #[error("over {MAX}: {}", show(.0))] A(u8) }
        struct Raw(«u8→i8»); impl Raw { fn is_bad() { «1→2» } } const MAX: u8 = «1→2»; fn show() { «1→2» } fn short() { «1→2» }
        mod codec { pub fn serialize() { «1→2» } pub fn deserialize() { «1→2» } } mod defaults { pub fn b() { «1→2» } }"#,
    test_code_counts_in_a_test_build: "
        #[cfg(test)] mod tests { use super::*; #[memoize(disk)] fn root() { fake(); real() } fn fake() { «1→2» } }
        fn real() { «1→2» }
        //- test",
    a_module_counts_where_it_tells_namesakes_apart: "
        use «a→b»::f; use «a→b»::paid; use «a→b»::STATE; #[memoize(disk)] fn root() { f(); a::f(); b::f(); paid(); STATE }
        mod a { pub fn f() { 1 } #[memoize(disk, version = 1)] pub fn paid() { 1 } pub static STATE: Cell = Cell::new(); }
        mod b { pub fn f() { 2 } #[memoize(disk, version = 1)] pub fn paid() { 2 } pub static STATE: Cell = Cell::new(); }",
    a_module_counts_where_code_asks_for_its_name: "
        use «a→b»::f; #[memoize(disk)] fn root() { f() } macro_rules! here { () => { module_path!() } }
        mod a { pub fn f() { here!() } } mod b { pub fn f() { here!() } }",
    a_module_counts_where_privacy_picks_the_method: "
        use «a→b»::f; #[memoize(disk)] fn root() { f() } mod b { use crate::a::S; pub fn f(s: S) { s.len() } }
        mod a { pub fn f(s: S) { s.len() } pub struct S; impl S { fn len(&self) {} } impl Deref for S { fn deref() {} } }",
    a_module_counts_where_privacy_picks_the_field: "
        use «a→b»::f; #[memoize(disk)] fn root() { f() } mod b { use crate::a::S; pub fn f(s: S) { s.n } }
        mod a { pub fn f(s: S) { s.n } #[derive(Deref)] pub struct S { n: u8 } }",
    the_first_edition_imports_from_the_root: r#"
        mod a { use b::f; #[memoize(disk)] fn root() { f(); ::b::g() } } mod b { pub fn f() { «1→2» } pub fn g() { «1→2» } }
        //- Cargo.toml
        package.name = "app""#,
}

edits! { Nothing;
    unreached_code_does_not_count: "
        «→use std::io::Write; use std::io::prelude::*; use rayon::prelude::*; use std::fmt::*;»
        #[memoize(disk)] fn root(s: S) -> Option<u8> { a::f(); s.n.max(1); Some(1) } fn main() { root(«1→2») } struct S { n: u8 }
        mod a { pub fn f() {} pub fn g() { «1→2» } } mod b { pub fn f() { «1→2» } } fn f() { «1→2» }
        #[test] fn works() { «1→2» } #[cfg(test)] mod tests { impl Drop for super::S { fn drop(&mut self) { «1→2» } } }",
    the_module_of_a_function_or_a_constant_does_not_count: "
        #[memoize(disk)] fn root(s: S) { tidy(LIMIT) } struct S; fn shared() {}
        «fn tidy() { shared() }→use text::tidy; mod text { use super::*; pub fn tidy() { shared() } }»
        «const LIMIT: u8 = 1;→use a::b::*; mod a { pub mod b { pub const LIMIT: u8 = 1; } }»",
    how_an_import_is_written_does_not_count: "
        «use a::{f, g};→use a::g; use crate::a::f;» «use a::h;→use a::*;» «use std::cmp::{self, min};→use core::cmp::min;»
        mod a { pub fn f() {} pub fn g() {} pub fn h() {} }
        #[memoize(disk)] fn root() { f(); g(); h(); min(1, 2) }",
    variables_fields_and_variants_are_not_functions: r#"
        #[memoize(disk)] fn root(a: u8, k: Kind) { let b = a; x.map(|c| c + b); for d in x { d; } x.e; S { e: 1 };
            if let Some(f) = x { f } match x { Some(g) if g > 1 => g, S { h, .. } => h } format!("{b}"); }
        fn a() { «1→2» } fn b() { «1→2» } fn c() { «1→2» } fn d() { «1→2» } fn e() { «1→2» } fn f() { «1→2» }
        fn g() { «1→2» } fn h() { «1→2» } enum Kind { Other } struct Other(«u8→i8»);"#,
    hidden_and_private_names_do_not_count: "
        use a::*; use b::*; fn f() {} mod a { pub fn f() { «1→2» } fn g() { «1→2» } } mod b { pub fn g() {} }
        #[memoize(disk)] fn root() { f(); g() }",
    the_body_around_a_nested_function_does_not_count: "
        fn main() {
            #[memoize(disk)] fn root() {}
            root(«1→2»); }",
}

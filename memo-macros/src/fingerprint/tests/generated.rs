//! Imports, modules and items that come out of macros, and macros that are handed to others.

edits! { Id;
    imports_that_a_macro_writes_are_followed: "
        macro_rules! flat { ($($m:ident),*) => { $(mod $m; pub use self::$m::*;)* } } flat!(a);
        macro_rules! pick { ($b:ident) => { use crate::engines::$b as engine; } } pick!(«fast→slow»);
        macro_rules! imports { () => { use crate::text::Shout; «→use std::cmp::max;» } } imports!(); app::prelude!();
        mod engines { pub mod fast { pub fn run() { «1→2» } } pub mod slow { pub fn run() {} } }
        mod text { pub trait Shout { fn shout(&self) { «1→2» } } impl Shout for str {} }
        #[memoize(disk)] fn root(s: &str) { f(); engine::run(); s.shout(); g(); max() }
        //- src/a.rs
        pub fn f() { «1→2» }
        //- src/lib.rs
        #[macro_export] macro_rules! prelude { () => { use $crate::tools::*; } } pub mod tools { pub fn g() { «1→2» } }",
    a_macro_may_write_imports_in_a_body: "
        macro_rules! imports { () => { use $crate::tools::*; } } mod tools { pub fn f() { «1→2» } }
        #[memoize(disk)] fn root() { imports!(); f() }",
    a_macros_own_imports_bring_traits_and_macros: "
        macro_rules! loud { ($s:expr) => {{ use $crate::text::*; use app::twice; twice!($s.shout()) }} }
        mod text { pub trait Shout { fn shout(&self) { «1→2» } } impl Shout for str {} }
        #[memoize(disk)] fn root(s: &str) { let x = loud!(s); }
        //- src/lib.rs
        #[macro_export] macro_rules! twice { ($e:expr) => { «1→2» } }",
    a_macro_that_is_handed_to_another_counts: "
        macro_rules! each { ($m:ident) => { $m!(u8); $m!(u16); } } macro_rules! apply { ($m:ident) => { $m!(1) } }
        macro_rules! ext { ($t:ty) => { impl Ext for $t { fn ext(&self) { «1→2» } } } } trait Ext { fn ext(&self); } each!(ext);
        macro_rules! fixed { ($v:expr) => { fn made() { «1→2» } } } apply!(fixed); macro_rules! double { ($v:expr) => { «1→2» } }
        #[memoize(disk)] fn root() { 1.ext(); made(); let x = apply!(double); }",
    a_macro_finds_the_macros_of_its_own_crate: "
        #[memoize(disk)] fn root() { let x = app::outer!(); }
        //- src/lib.rs
        #[macro_export(local_inner_macros)] macro_rules! outer { () => { inner!() } }
        #[macro_export] macro_rules! inner { () => { «1→2» } }",
    items_among_other_arguments_count: "
        macro_rules! gated { ($c:meta => $($i:item)*) => { $(#[cfg($c)] $i)* } } struct S;
        gated!(unix => fn f() { «1→2» }); gated!(unix => impl Drop for S { fn drop(&mut self) { «1→2» } });
        gated!(unix => use a::*;); mod a { pub fn g() { «1→2» } }
        #[memoize(disk)] fn root(s: S) { f(); g() }",
    a_condition_that_is_handed_to_a_macro_counts: r#"
        macro_rules! when { (#![$c:meta] $($i:item)*) => { $(#[cfg($c)] $i)* } }
        when! { #![feature = "«a→b»"] fn f() {} } #[memoize(disk)] fn root() { f() }"#,
    the_branches_of_cfg_select_are_read: r#"
        cfg_select! { feature = "«a→b»" => { mod fast; pub use fast::*; } _ => { fn f() { «1→2» } } }
        #[memoize(disk)] fn root() { f() }
        //- src/fast.rs
        pub fn f() { «1→2» }"#,
    another_crates_macro_may_declare_modules: "
        app::modules!(a); #[memoize(disk)] fn root() { a::f() }
        //- src/a.rs
        pub fn f() { «1→2» }
        //- src/lib.rs
        #[macro_export] macro_rules! modules { ($m:ident) => { mod $m; } }",
    what_a_macro_passes_to_another_counts: "
        macro_rules! constant { ($n:ident, $v:expr) => { const $n: u8 = $v; } }
        macro_rules! ops { ($t:ty) => { impl Add for $t { fn add() { «1→2» } } } } struct S;
        macro_rules! limits { () => { constant!(LIMIT, «1→2»); } } limits!();
        macro_rules! all { () => { const _: () = { ops!(S); }; } } all!();
        #[memoize(disk)] fn root(s: S) { LIMIT }",
    a_macro_around_a_module_is_found_outside_of_it: "
        use app::wrap; wrap! { mod m { pub fn f() {} } } #[memoize(disk)] fn root() { m::f() }
        //- src/lib.rs
        #[macro_export] macro_rules! wrap { ($i:item) => { #[cfg(«unix→windows»)] $i } }",
}

edits! { Nothing;
    calls_of_a_macro_with_an_inner_rule_stay_apart: "
        macro_rules! unit { (@inner $(#[$a:meta])* $n:ident $t:ty) => { $(#[$a])* struct $n($t); };
            ($n:ident, $t:ty) => { unit!(@inner #[wire(packed)] $n $t); } }
        unit!(A, u8); unit!(B, «u8→i8»); #[memoize(disk)] fn root(a: A) {}",
    a_module_on_a_path_that_a_macro_is_given_is_not_declared_by_it: "
        macro_rules! constant { ($n:ident, $v:expr) => { const $n: u8 = $v; } }
        constant!(LIMIT, tools::MAX + «1→2»); mod a { pub mod tools { pub fn f() {} } } use a::*;
        #[memoize(disk)] fn root() { tools::f() }",
    a_type_in_a_function_that_a_macro_passes_on_does_not_lead_to_the_call: "
        macro_rules! emit { ($($t:tt)*) => { $($t)* } } struct S; struct T;
        macro_rules! ops { () => { emit!(impl Neg for T { fn neg() { S; «1→2» } }); } } ops!();
        #[memoize(disk)] fn root(s: S) {}",
}

#[test]
fn the_value_of_a_condition_in_a_macros_input_is_asked_for() {
    let project = r#"
        macro_rules! when { (#![$c:meta] $($i:item)*) => { $(#[cfg($c)] $i)* } } when! { #![feature = "a"] fn f() {} }
        macro_rules! has { ($f:literal) => { cfg!(feature = $f) } } macro_rules! fast { () => { has!("b") } }
        cfg_select! { feature = "c" => { fn g() {} } _ => { fn g() {} } }
        #[memoize(disk)] fn root() { f(); g(); let x = fast!(); cfg_select! { feature = "d" => 1, feature = "e" => { 2 } _ => 3 } }"#;
    let asked = super::scratch::Scratch::new(project).fingerprint().conditions;
    for feature in ["a", "b", "c", "d", "e"] {
        assert!(asked.contains(&format!("feature = \"{feature}\"")), "{feature}: {asked:?}");
    }
}

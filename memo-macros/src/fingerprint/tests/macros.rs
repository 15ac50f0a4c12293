//! `macro_rules!`, and items that macros generate.

edits! { Id;
    spelling_counts_where_a_macro_quotes_it: r#"
        macro_rules! name { ($e:expr) => { stringify!($e) } }
        #[memoize(disk)] fn root() { name!(«1000→1_000»); name!(f(a«→,»)); name!(«|x| x→|x| { x }») }"#,
    an_attribute_may_run_code_or_name_types: "
        #[memoize(disk)] fn root(e: E) { e.go(); h() } #[tracing::instrument(«→fields(n = next())»)] fn h() {}
        #[enum_dispatch(T)] enum E { A } trait T { fn go(&self); } struct A; impl T for A { fn go(&self) { «1→2» } }",
    elements_of_a_distributed_slice_count: "
        #[memoize(disk)] fn root() { ALL.len() } #[distributed_slice] static ALL: [u8];
        mod a { #[distributed_slice(crate::ALL)] static ONE: u8 = «1→2»; }",
    the_place_of_a_macro_among_its_namesakes_counts: "
        macro_rules! m { () => { 1 } } «→#[macro_use]» mod a { macro_rules! m { () => { 2 } } }
        «#[macro_use] mod b; #[macro_use] mod c;→#[macro_use] mod c; #[macro_use] mod b;»
        «fn f() { m!() } macro_rules! m { () => { 3 } }→macro_rules! m { () => { 3 } } fn f() { m!() }»
        #[memoize(disk)] fn root() { f(); n!() }
        //- src/b.rs
        macro_rules! n { () => { 1 } }
        //- src/c.rs
        macro_rules! n { () => { 2 } }",
    a_macro_and_what_it_names_count: "
        #[macro_use] mod m { macro_rules! outer { ($x:expr) => { inner!($x) + local() + $crate::m::own(«1→2») } }
            macro_rules! inner { ($x:expr) => { «1→2» } } pub fn own() { «1→2» } }
        #[memoize(disk)] fn root() { outer!(argument()) } fn local() { «1→2» } fn argument() { «1→2» }",
    a_macro_may_join_what_it_is_given: "
        macro_rules! call { ($s:expr, $m:ident, $module:ident, $t:ty, $f:ident) => { $s.$m(); $module::f(); <$t>::new(); b::$f(); { use c::*; h() } } }
        #[memoize(disk)] fn root(s: S) { call!(s, method, a, S, g) }
        struct S; impl S { fn method(&self) { «1→2» } fn new() { «1→2» } }
        mod a { pub fn f() { «1→2» } } mod b { pub fn g() { «1→2» } } mod c { pub fn h() { «1→2» } }",
    the_condition_of_a_macro_counts: "
        #[cfg(«unix→windows»)] macro_rules! m { ($a:expr «→,») => { 1 } } #[memoize(disk)] fn root() { m!() }",
    a_generated_impl_opens_its_bounds: "
        macro_rules! make { ($root:ident) => { impl<T: Shape> S<T> {
            #[memoize(disk)] fn $root(&self) { self.0.area() }
        } } }
        make!(root); struct S<T>(T); trait Shape { fn area(&self); } struct A; impl Shape for A { fn area(&self) { «1→2» } }",
    the_order_of_macros_of_one_name_counts: "
        «macro_rules! m { () => { 1 } }
        macro_rules! m { () => { 2 } }→macro_rules! m { () => { 2 } }
        macro_rules! m { () => { 1 } }»
        #[memoize(disk)] fn root() { m!() }",
    items_given_to_a_macro_count: r#"
        thread_local! { static A: u8 = «1→2» } lazy_static::lazy_static! { pub static ref B: u8 = seed(); } fn seed() { «1→2» }
        cfg_if::cfg_if! { if #[cfg(«unix→windows»)] { fn f() { «1→2» } } else { mod other; use other::f; } }
        bitflags! { struct Flags: u8 { const X = «1→2»; } }
        macro_rules! wrap { ($($i:item)*) => { $(#[cfg(«unix→windows»)] $i)* } } wrap! { fn g() { «1→2» } }
        #[memoize(disk)] fn root() { A.with(); *B; f(); Flags::X; g() }
        //- src/other.rs
        pub fn f() { «1→2» }"#,
    generated_items_count: "
        macro_rules! constant { ($n:ident, $v:expr) => { const $n: u8 = $v «→+ 1»; } } constant!(LIMIT, «1→2»);
        macro_rules! fixed { ($v:expr) => { fn fixed() { $v } } } mod m { fixed!(«1→2»); }
        macro_rules! getter { ($n:ident) => { paste! { fn [<get_ $n>]() { «1→2» } } } } getter!(x);
        macro_rules! module { ($n:ident) => { mod $n { pub fn f() { super::up() } } } } module!(made); fn up() { «1→2» }
        macro_rules! file { ($n:ident) => { mod $n; } } file!(apart); foreign::declare!(Thing, «1→2»);
        macro_rules! define { ($n:ident, $v:expr) => { macro_rules! $n { () => { $v } } } } define!(seven, «7→8»);
        #[derive(Builder)] struct Config { #[builder(default = «1→2»)] a: u8 }
        #[memoize(disk)] fn root() { LIMIT; m::fixed(); get_x(); made::f(); apart::f(); Thing; seven!(); ConfigBuilder::new() }
        //- src/apart.rs
        pub fn f() { «1→2» }",
    generated_impls_count: "
        struct S; macro_rules! ops { ($t:ty, $v:expr) => { impl Add for $t { fn add() { $v; «1→2» } } } } ops!(S, «1→2»);
        trait Ext { fn ext(&self); } macro_rules! ext { ($($t:ty),*) => { $(impl Ext for $t { fn ext(&self) { «1→2» } })* } } ext!(u8, u16);
        macro_rules! get { ($n:ident) => { fn $n(&self) { «1→2» } } } impl S { get!(size); }
        impl_op!(- |a: S| «1→2»); macro_rules! nested { ($t:ty) => { impl_op!(* |a: $t| «1→2»); } } nested!(S);
        #[memoize(disk)] fn root(s: S) { s + s; 1.ext(); s.size() }",
    a_function_made_by_a_macro_reaches_from_the_call: "
        macro_rules! make { ($root:ident, $k:expr) => {
            #[memoize(disk)] fn $root() { helper() * $k «→+ 1» }
        } }
        mod a { make!(root, «1→2»); fn helper() { «1→2» } }",
    statements_may_declare_items: "
        macro_rules! helper { () => { fn made() { «1→2» } } }
        fn main() { thread_local!(static A: u8 = «1→2»); helper!();
            #[memoize(disk)] fn root() { A; made() }
        }",
}

edits! { Nothing;
    unused_macros_and_generated_items_do_not_count: r#"
        macro_rules! unused { () => { «1→2» } } thread_local! { static A: u8 = 1; static B: u8 = «1→2»; }
        macro_rules! ops { ($t:ty, $v:expr) => { impl Add for $t { fn add() { $v } } } } struct S; struct T; ops!(S, 1); ops!(T, «1→2»);
        macro_rules! constant { ($n:ident, $v:expr) => { const $n: u8 = $v; } } constant!(X, helper()); constant!(Y, helper() + «1→2»);
        fn helper() {} fn main() { log::info!("{}", S::«A→B»); json!({ "a": S, "b": «1→2» }); } fn expr() { «1→2» }
        #[memoize(disk)] fn root(s: S) { A; X; helper() }"#,
    a_name_given_to_a_macro_is_no_method_unless_the_macro_makes_it_one: "
        macro_rules! sum { ($a:expr, $b:expr) => { $a + $b } }
        #[memoize(disk)] fn root(s: S) { sum!(size, text) } struct S; impl S { fn size(&self) { «1→2» } }
        mod text { pub fn size() { «1→2» } }",
    a_macro_body_is_canonical_too: r#"
        macro_rules! make { ($root:ident) => {
            #[memoize(disk, ttl = «"1h"→"2h"»)] fn $root() { «→println!("a");» f(1«→,») }
        } }
        make!(root); fn main() { «1→2» }"#,
}

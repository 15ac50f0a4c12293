//! Methods, impls and traits.

edits! { Id;
    privacy_counts_where_it_picks_the_method: "
        #[memoize(disk)] fn root(s: a::S, t: a::T) { s.len(); t.go() } trait Go { fn go(&self) {} }
        mod a { pub struct S; impl S { «→pub» fn len(&self) {} } impl Deref for S { fn deref() {} }
            pub struct T; impl T { «→pub» fn go(&self) {} } }",
    called_methods_count: "
        #[memoize(disk)] fn root(p: &P) { make().a(); S::b(); S::<u8>::C; <S>::d(); Al::e(); p.s.f(); x.map(S::g); }
        fn make() -> S { todo!() } struct S; type Al = S; struct P { s: Box<S> }
        impl S { fn a(&self) { self.h(«1→2») } fn b() { Self::i() } const C: u8 = «1→2»; fn d() { «1→2» } fn e() { «1→2» } }
        mod far { impl super::Al { fn f(&self) { «1→2» } fn g() { «1→2» } fn h(&self) { «1→2» } fn i() { «1→2» } } }",
    a_memoized_method_reaches_its_type: "
        struct S(«u8→i8»); impl S { #[memoize(disk)] fn root(&self) { self.a() } fn a(&self) { «1→2» } }",
    impls_of_foreign_traits_count: "
        #[memoize(disk)] fn root(s: S, e: E) {} struct S; struct E; struct Offset;
        impl Drop for S { fn drop(&mut self) { «1→2» } } impl std::ops::Add<Offset> for &S { fn add() { «1→2» } }
        impl From<S> for u8 { fn from() { «1→2» } } impl From<S> for E { fn from() { «1→2» } }
        impl Iterator for S { type Item = «u8→i8»; «→fn count(self) {}» }
        fn main() { impl Display for S { fn fmt() { «1→2» } } } const _: () = { impl Ord for S { fn cmp() { «1→2» } } };",
    methods_behind_deref_count: "
        #[memoize(disk)] fn root(a: A, c: C, g: MutexGuard<B>) { a.x(); a.inner.y(); c.z(); g.w() }
        struct A(B); impl Deref for A { type Target = B; fn deref(&self) {} } #[derive(Deref)] struct C(B);
        struct B { inner: D } struct D; impl D { fn y(&self) { «1→2» } }
        impl B { fn x(&self) { «1→2» } fn z(&self) { «1→2» } fn w(&self) { «1→2» } }",
    a_rebound_variable_loses_its_type: "
        #[memoize(disk)] fn root(a: &str, b: &str, c: &str, d: &str, s: S) { let a = s; a.a();
            x.map(|b| b.b()); match x { Some(c) => c.c() } bind!(d); d.d(); }
        struct S; impl S { fn a(&self) { «1→2» } fn b(&self) { «1→2» } fn c(&self) { «1→2» } fn d(&self) { «1→2» } }",
    extension_traits_and_blanket_impls_count: r#"
        use «one→two»::Ext as _; use one::prelude::*;
        #[memoize(disk)] fn root(s: &str) { s.shout(); 1.twice(); u8::zero(); String::ONE }
        mod one { pub trait Ext { fn shout(&self) { self.part(«1→2») } fn part(&self); } impl Ext for str { fn part(&self) { «1→2» } «→fn shout(&self) {}» }
            pub mod prelude { pub trait All { fn twice(&self); fn zero(); const ONE: u8; }
                impl<T: Copy> All for T { fn twice(&self) { «1→2» } fn zero() { «1→2» } const ONE: u8 = «1→2»; } } }
        mod two { pub trait Ext { fn shout(&self) {} } impl Ext for str {} }"#,
    impls_behind_a_bound_count: "
        #[memoize(disk)] fn root<T: Shape, U>(t: T, u: U, i: impl Into<u8>) where U: Display + Default { t.area(); t.name(); T::Unit::scale() }
        trait Shape: Named { type Unit: Scale; fn area(&self); } trait Named { fn name(&self); } trait Scale { fn scale(); } trait Inner { fn get(); }
        struct A; impl Shape for A { type Unit = «B→C»; fn area(&self) { «1→2» } } struct F; impl Named for F { fn name(&self) { «1→2» } }
        struct B; struct G; impl Scale for G { fn scale() { «1→2» } } struct C; impl Display for C { fn fmt() { «1→2» } }
        #[derive(Default)] enum D { «#[default] X, Y→X, #[default] Y» } struct E; impl From<E> for u8 { fn from() { «1→2» } }
        impl<T: Inner> Shape for Vec<T> { fn area(&self) { T::get() } } struct H; impl Inner for H { fn get() { «1→2» } }",
    impls_behind_dyn_count: "
        #[memoize(disk)] fn root(p: &Pipeline) { p.steps[0].run(); p.steps[0].extra() }
        struct Pipeline { steps: Vec<Box<dyn Step>>, label: Box<dyn std::fmt::Display> } trait Step { fn run(&self); }
        struct A; impl Step for A { fn run(&self) { self.own() } } impl A { fn own(&self) { «1→2» } }
        impl dyn Step { fn extra(&self) { «1→2» } } struct B; impl fmt::Display for B { fn fmt() { «1→2» } }",
    a_memoized_default_method_reaches_every_impl: "
        trait T { #[memoize(disk)] fn root(&self) { self.part() } fn part(&self); }
        struct A; impl T for A { fn part(&self) { «1→2» } }",
    a_generic_callee_reaches_the_impls_of_reached_types: "
        #[memoize(disk)] fn root() { a::run::<a::A>() }
        mod a { pub fn run<T: Tr>() { T::new(); <T as Tr>::N } trait Tr { fn new(); const N: u8; }
            pub struct A; impl Tr for A { fn new() { «1→2» } const N: u8 = «1→2»; } }",
    privacy_counts_where_it_picks_the_field: "
        #[memoize(disk)] fn root(s: a::S) { s.size }
        mod a { pub struct S { «→pub» size: u8, inner: T } impl Deref for S { fn deref() {} } }",
    a_trait_with_generated_members_counts_under_any_method_name: "
        macro_rules! more { () => { fn last(&self) { «1→2» } } } use a::{Ext, More};
        #[memoize(disk)] fn root(s: &str) { s.first(); s.last() }
        mod a { pub trait Ext { other!(); fn first(&self) { «1→2» } } impl Ext for str {}
            pub trait More { more!(); } impl More for str {} }",
    another_crates_macro_may_forward_methods: "
        #[memoize(disk)] fn root(s: S) { s.size(); s.top() } struct S { inner: T } struct T;
        impl S { delegate::delegate! { to self.inner { fn size(&self) -> u8; #[call(peak)] fn top(&self); } } }
        impl T { fn size(&self) { «1→2» } fn peak(&self) { «1→2» } }",
}

edits! { Nothing;
    a_method_nobody_calls_does_not_count: "
        #[memoize(disk)] fn root(s: S) { s.used(); s.required() } struct S; trait T { fn required(&self); «→fn more(&self) {}» }
        impl S { fn used(&self) {} fn unused(&self) { «1→2» } «→fn added() {}» }
        impl T for S { fn required(&self) {} fn other(&self) { «1→2» } } «→trait U { fn u(); } impl U for S { fn u() {} }»",
    common_names_stay_with_their_types: "
        #[memoize(disk)] fn root(a: A, b: &B, v: &[u8]) { A::new(); Vec::<u8>::new(); String::new(); v.len(); a.len(); a.words.len(); f().get();
            let m: std::collections::HashMap<u8, u8> = todo!(); m.len(); }
        struct A { words: Vec<String> } impl A { fn new() {} fn len(&self) {} }
        struct B; impl B { fn new() { «1→2» } fn len(&self) { «1→2» } } struct C; impl C { fn get(&self) { «1→2» } }",
    impls_of_unreached_types_do_not_count: "
        #[memoize(disk)] fn root<K: Serialize + Clone>(k: K) -> Result<A, Box<dyn Error>> { run(A) } fn run(t: impl T) { t.go() }
        trait T { fn go(&self); } struct A; impl T for A { fn go(&self) {} }
        #[derive(Serialize, Clone)] struct B(«u8→i8»); impl T for B { fn go(&self) { «1→2» } } impl Error for B { fn source() { «1→2» } }
        impl From<B> for A { fn from() { «1→2» } } impl From<A> for B { fn from() { «1→2» } }",
    a_memoized_impl_does_not_reach_its_neighbours: "
        trait T { fn root(&self); } struct A; struct B;
        impl T for A { #[memoize(disk)] fn root(&self) {} }
        impl T for B { #[memoize(disk)] fn root(&self) { «1→2» } }",
    an_impl_for_one_cfg_alternative_needs_its_type: "
        #[memoize(disk)] fn root() {} #[cfg(unix)] struct N; #[cfg(windows)] type N = String;
        #[cfg(unix)] impl Hash for N { fn hash() { «1→2» } }",
    a_trait_out_of_scope_does_not_count: "
        #[memoize(disk)] fn root() { f().len() }
        mod a { trait Ext { fn len(&self); } impl Ext for u8 { fn len(&self) { «1→2» } } }",
}

//! Types that come from outside, behind a bound or `dyn`.

edits! { Id;
    a_bound_counts_however_it_is_written: "
        #[memoize(disk)] fn root<T, U: for<'a> Parse<'a>>(t: T) where f64: From<T>, [T]: Total, (T, U): Pair { U::parse(); x.total(); x.pair() }
        trait Parse<'a> { fn parse(); } trait Total { fn total(&self); } trait Pair { fn pair(&self); }
        struct A; impl<'a> Parse<'a> for A { fn parse() { «1→2» } } struct B; impl From<B> for f64 { fn from() { «1→2» } }
        struct C; impl Total for [C] { fn total(&self) { «1→2» } } struct D; impl Pair for (D, D) { fn pair(&self) { «1→2» } }",
    an_object_counts_however_it_is_written: "
        #[memoize(disk)] fn root(p: P) { p.a.run(); p.b.visit(); p.c.stop() }
        struct P { a: Box<dyn Send + Sync + Run>, b: Box<dyn for<'a> Visit<'a>>, c: Box<dyn 'static + m::Stop> }
        trait Run { fn run(&self); } trait Visit<'a> { fn visit(&self); } mod m { pub trait Stop { fn stop(&self); } }
        struct A; impl Run for A { fn run(&self) { «1→2» } } struct B; impl Visit<'_> for B { fn visit(&self) { «1→2» } }
        struct C; impl m::Stop for C { fn stop(&self) { «1→2» } }",
    a_derive_need_not_have_the_name_of_its_trait: r#"
        #[memoize(disk)] fn root<T: Display + AsRef<str> + FromStr + Default + Score>(t: T) { t.score() } trait Score { fn score(&self); }
        #[derive(thiserror::Error)] enum Fault { #[error("«a→b»")] X } #[derive(AsRefStr)] enum Colour { «X→Y» }
        #[derive(EnumString)] enum Level { «X→Y» } #[derive(SmartDefault)] struct Limit(#[default = «1→2»] u8);
        #[derive(Educe)] #[educe(Default)] struct Width(«u8→i8»); #[derive(derives::Weighted)] #[weight(«1→2»)] struct Heavy;
        //- Cargo.toml
        package = { name = "app", edition = "2024" }
        dependencies.derives.path = "derives"
        //- derives/Cargo.toml
        package = { name = "derives", edition = "2024" }
        lib.proc-macro = true
        //- derives/src/lib.rs
        #[proc_macro_derive(Weighted)] pub fn weighted() { quote!(impl crate::Score for #name {}) }"#,
    a_macro_may_put_the_function_under_a_bound: "
        macro_rules! methods { ($($i:item)*) => { impl<T: Shape> S<T> { $($i)* } } } methods! {
            #[memoize(disk)] fn root(&self) { self.0.area() }
        } struct S<T>(T); trait Shape { fn area(&self); } struct A; impl Shape for A { fn area(&self) { «1→2» } }",
    a_macro_may_write_the_impl_behind_a_bound: "
        #[memoize(disk)] fn root<T: app::Shape, U: Default>() { T::area() } struct A; app::shape!(A, «1→2»);
        macro_rules! unit { ($n:ident, $t:ty) => { #[derive(Default)] struct $n($t); } } unit!(B, «u8→bool»);
        //- src/lib.rs
        pub trait Shape { fn area(); }
        #[macro_export] macro_rules! shape { ($t:ty, $v:expr) => { impl $crate::Shape for $t { fn area() { $v } } } }",
}

edits! { Nothing;
    a_derive_of_another_trait_stays_out_of_a_bound: r#"
        #[memoize(disk)] fn root(path: impl AsRef<Path>, n: Count) {} struct Count;
        #[derive(clap::Parser)] struct Arguments { #[arg(default_value = "«1→2»")] jobs: u8 }"#,
}

//! Spellings, log lines and options.

edits! { Nothing;
    the_names_of_variables_do_not_count: r#"
        #[memoize(disk)] fn root(a: u8) { «let x = a; x * x→let y = a; y * y»; v.map(«|n| n.n→|m| m.n»); h(1);
            «for i in v { f(i) }→for j in v { f(j) }» match a { «Some(p) => vec![p]→Some(q) => vec![q]» } }
        fn h«(b: u8) -> u8 { b }→(c: u8) -> u8 { c }» fn y() {}"#,
    the_spelling_of_literals_does_not_count: r##"
        #[memoize(disk)] fn root() { «1000→1_000»; «0xff→0xFF»; «1u8→1_u8»; «"a"→r"a"»; «"\"\\"→r#""\"#» }"##,
    log_lines_that_compute_without_effects_do_not_count: r#"
        #[memoize(disk)] fn root(v: &[u8]) { «→println!("{}", v.iter().copied().sum::<u8>());»
            «→println!("{} {}", "-".repeat(9), names.join(","));» «→println!("{}", s.trim().chars().count());»
            «→println!("{} {:?}", std::process::id(), thread::current().id());» «→println!("{}", a.min(b));»
            «→println!("{}", v.iter().filter(|x| **x > 1).count());» println!("«a→b» {}", f()); 1 }"#,
    statements_around_log_lines_do_not_count: r#"
        #[memoize(disk)] fn root(v: &[u8]) { «→#[cfg(debug_assertions)] println!("a");»
            «→if a { println!("a") } else if b { println!("b") } else { println!("c") }»
            «→for x in &s.items { println!("{x}"); }» «→for (i, x) in v.iter().enumerate() { println!("{x}"); }»
            «→let _span = tracing::info_span!("a", n = v.len()).entered();»
            «f();→let t = std::time::Instant::now(); f(); let took = t.elapsed(); println!("{took:?}");» 1 }"#,
    a_macro_that_only_logs_does_not_count: r#"
        macro_rules! say { ($($t:tt)*) => {{ if VERBOSE { eprintln!($($t)*); } }} }
        #[memoize(disk)] fn root() { say!("«a→b»"); «→say!("{}", v.len());» 1 }"#,
    comments_and_inert_attributes_do_not_count: r#"
        «→/// Doubles.» «→/* a /* nested */ comment */»
        #[memoize(disk)] «→#[allow(unused)] #[inline] #[must_use] #[cfg_attr(docsrs, doc = "x")]»
        «→pub(crate)» fn root(x: u8) -> u8 { «→// it's "quoted {
            » «→#[rustfmt::skip]» let y = x; helper(y) }
        «→#[tracing::instrument(skip(x), fields(n = x.len(), id = %x))]» fn helper(x: u8) -> u8 { x }"#,
    trailing_commas_do_not_count: "
        #[memoize(disk«→,»)] fn root<T«→,»>(a: T«→,») -> S where T: Tr«→,» {
            f(a«→,»); [1, 2«→,»]; (1, 2«→,»); a.m::<u8«→,»>(1«→,»); vec![1«→,»]; g()(1«→,»);
            (a < b, c > d«→,»); match a { 1 => 2«→,» } S { a«→,» } }
        struct S { a: u8«→,» }",
    braces_around_closures_do_not_count: "
        #[memoize(disk)] fn root() {
            a.map(«|x| x + 1→|x| { x + 1 }»); f(«move || g()→move || { g() }», 2);
            let c = «|a: u8, b: u8| a * b→|a: u8, b: u8| { a * b }»;
            h(«|x| |y: u8| x→|x| { |y: u8| x }»); i(«|x| match x { 1 => 2 }→|x| { match x { 1 => 2, } }»);
            j(«|x| S { x }→|x| { S { x } }»); }",
    braces_around_arms_do_not_count: "
        #[memoize(disk)] fn root() { match x {
            «A => f(),→A => { f() }» «B => { g(); }→B => { g(); },»
            «C => return 1,→C => { return 1; }» «D | E→| D | E» => 0,
            «F => if a { 1 } else { 2 },→F => { if a { 1 } else { 2 } }»
            «G => match y { _ => 1 }→G => match y { _ => 1, },» (H, _) => 1,
            «I => S { a: 1 },→I => { S { a: 1 } }» «_ => 3→_ => { 3 }» } }",
    other_changes_of_rustfmt_do_not_count: r#"
        #[memoize(disk)] fn root(_: S) { «use b::y; use a::{z, x};→use a::x; use a::z; use b::y;»
            let v: Vec<Vec<u8«>>→> >» = «vec!(1)→vec![1]»; let n = «((1 + 2))→(1 + 2)» * 3;«→;»
            let s = "a \
            «→    »b"; if a { return«→;» } }
        «#[derive(Clone)] #[derive(Debug)]→#[derive(Debug, Clone)]» struct S;"#,
    rustfmts_changes_to_headers_and_rules_do_not_count: "
        #[memoize(disk)] fn root(s: S) { m!(); for a in b {}«→;» s.f() }
        macro_rules! m { «{} => (1)→() => { 1 };» } struct S; impl<T> S where T: Copy«→,» { fn f(&self) {} }",
    order_of_items_does_not_count: "
        «→fn b() {} impl S { fn y(&self) {} }»
        #[memoize(disk)] fn root(s: S) { a(); s.x(); }
        «fn a() {} struct S;→struct S; fn a() {}» impl S { «→fn z() {} } impl S {» fn x(&self) {} }",
    log_lines_do_not_count: r#"
        «→use log::debug;» use tracing::info; const NOISE: u8 = «1→2»; struct S; impl S { fn len(&self) {} }
        #[memoize(disk)] fn root(p: &Path, v: &[u8]) -> u8 {
            «→println!("{NOISE} {}", v.len());» «→eprintln!("{} {x}", p.display(), x = v[0] + 1);»
            «→log::warn!(target: "a", "{}", v.len() >= 2);» «→info!(n = v.len(), ?p, a.b = %p.display(), "go");»
            «→dbg!(&v);» «→use log::trace; trace!("x");» v.len(); S; for x in v { f(x); «→println!("{x}")» }
            match v { «[] => 0,→[] => { println!("none"); 0 }» _ => 1 };
            match v { [] => «{}→println!("none"),» _ => {} } 1 }"#,
    what_only_serves_a_log_line_does_not_count: r#"
        #[memoize(disk)] fn root(s: S) { «→if s.n % 100 == 0 && !quiet { println!("{s:?}"); }»
            r.map_err(«|e| eprintln!("a")→|e| { eprintln!("b {e}") }») }
        «→#[derive(Debug)]» struct S;"#,
    options_that_leave_entries_alone_do_not_count: r#"
        #[memoize(«disk, skip(a), files(b)→files(b), disk, skip(a)», ttl = «"1h"→TTL» «→, wait = "1s", memory, controls»)]
        fn root(a: u8, b: &Path) { helper() }
        «→#[memoize(disk, ttl = "2h")]» fn helper() {} fn skip() { «1→2» } fn files() { «1→2» }"#,
    a_renamed_attribute_is_recognised: r#"
        use memo::memoize as cached;
        #[cached(disk, ttl = «"1h"→"2h"»)] fn root() {}"#,
    a_versioned_callee_hides_its_body: "
        #[memoize(disk)] fn root() -> u8 { paid() }
        #[memoize(disk, version = 1)] fn paid() -> u8 { «1→2» + helper() } fn helper() -> u8 { «1→2» }",
}

edits! { Id;
    a_name_counts_where_it_is_more_than_a_variables: r#"
        #[memoize(disk)] fn root«(a: u8, b: u8) { a - b;→(b: u8, a: u8) { b - a;» f(); g(); h(); i(); j() }
        fn f() { «let x = 1; let y = 2; S { x, y }→let y = 1; let x = 2; S { y, x }»; let S { «p, .. } = s; p→q, .. } = s; q» }
        fn g() { «let x = 1; let y = 2; x - y→let x = 1; let y = 2; y - x»; let «n = 1; m!(n)→k = 1; m!(k)» }
        fn h() { «let x = 1; let y = 2; x - y;→let y = 1; let x = 2; y - x;» format!("{x}"); let E::A { «p } = e; p→q } = e; q» }
        fn i() { «let u = u(); u→let w = w(); w»; match c { «red => 1, blue→blue => 1, red» => 2 } } fn u() {} fn w() {}
        fn j() { «let f32 = 1; f32 as f32→let f64 = 1; f64 as f64»; «r"\n"→"\n"» }"#,
    the_guard_of_an_empty_arm_counts: "
        #[memoize(disk)] fn root() { match e { E::V { n } if n > «1→2» => {} _ => f() } }",
    a_log_line_in_a_macro_may_evaluate_what_it_is_given: r#"
        macro_rules! step { ($e:expr) => { «→println!("{:?}", $e);» $e } }
        macro_rules! say { ($e:expr) => { println!("{:?}", $e) } }
        macro_rules! noted { ($e:expr) => { println!("{:?}", $e); bump() } }
        #[memoize(disk)] fn root() { step!(it.next()); «→say!(it.next());» «→say!(n = 1);» «→noted!(1);» «→dbg!(n = 1);» }"#,
    a_method_that_is_only_named_like_a_getter_counts: r#"
        use std::sync::mpsc; struct S; impl S { fn round(&mut self) {} fn len(&self) { self.0.set(1) } }
        #[memoize(disk)] fn root() { «→println!("{}", s.round());» «→println!("{}", s.len());»
            «→println!("{}", jobs.iter().count());» «→println!("{}", it.count());» «→println!("{:?}", thread.join());»
            «→println!("{:?}", it.max());» «→println!("{}", s.chars().map(bump).count());» }"#,
    what_serves_more_than_a_log_line_counts: r#"
        #[memoize(disk)] fn root() { «→for x in it { println!("{x}") }» «→for x in &mut it {}»
            if «a→b» { println!("a") } else { f() } if a { f() } else if «a→b» { g() } else {}
            «→if next() {} else {}» «→if a {} else if next() {}» let v = if «a→b» {} else {};
            «#[cfg(windows)] println!("a"); f();→#[cfg(windows)] f();» log::«info→debug»!("{}", f());
            «→let t = Instant::now();» «→let u = Instant::now();» g(t); format!("{u:?}") }"#,
    every_token_counts: r##"
        #[memoize(disk)] fn root() { «1→2»; "«a b→a  b»"; r#"«"//→"/»"#; '«"→\'»'; «1.5→1.6»; «1e-3→1e3»;
            a «&&→& &» b; a «..→..=» b; "// «a→b»"; b'«/→*»'; 'l: loop { «break 'l→break» } }"##,
    punctuation_that_means_something_counts: "
        #[memoize(disk)] fn root() { let a = (1«→,»); f((1«→,»)); f(«(1, 2)→1, 2»);
            let b = a | «{ b == c }→b == c»; g(|| { h()«→;» }); let t: (Map<A, B>«→,»);
            match x { A => { f()«→;» } } stringify!(a«→,»); for x in (1«→,») {} }",
    log_lines_with_effects_count: r#"
        #[memoize(disk)] fn root() { «→println!("{}", next());» «→println!("{:?}", it.next());»
            «→println!("{}", x?);» «→println!("{}", { n += 1; n });» «→println!("{}", m!());»
            «→println!("{}", f.await);» «→writeln!(out, "a");» «→println!("{:?}", n <<= 1);»
            «→println!("{}", f::<u8>());» let y = «1→dbg!(2)»; }"#,
    conditions_with_effects_count: r#"
        #[memoize(disk)] fn root() { «→if set.insert(1) { println!("new"); }» if «a→b» {} else { f() }
            if a { f() } else if «b→c» {} g(); if x { «→if let Some(_) = it.next() {}» } }"#,
    another_crates_debug_counts: "
        mod a { use rayon::Debug; «→#[derive(Debug)]» pub struct S; } #[memoize(disk)] fn root(_: a::S) {}",
    a_macro_that_is_only_named_like_a_log_counts: r#"
        macro_rules! warn { ($m:expr) => { return «1→2» } } use other::error;
        #[memoize(disk)] fn root() -> u8 { warn!(«"a"→"b"»); «→error!("a");» 0 }"#,
    options_that_shape_entries_count: "
        #[memoize(disk, key = short(a) «→, skip(b)» «→, cache_none», cache_if = good, namespace = «1→2»)]
        fn root(a: u8, b: u8) {}
        fn short(a: u8) -> u8 { a «→/ 2» } fn good(_: &()) -> bool { «true→false» }",
    a_versioned_callee_counts_by_version_and_types: "
        #[memoize(disk)] fn root() -> u8 { paid().get() }
        #[memoize(disk, version = «1→2»)] fn paid() -> S { todo!() }
        struct S; impl S { fn get(&self) -> u8 { «1→2» } }",
    quoted_code_counts_as_it_is_written: r#"
        #[memoize(disk)] fn root() { quote! { «→#[derive(Debug)]» «→pub» struct S; };
            syn::parse_quote!({ println!("«a→b»"); }) }"#,
}

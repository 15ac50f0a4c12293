//! Generated code, on which a walk that recursed or searched too much would crash or never end.

use super::scratch::{Change, check_edits};

/// Checks that an edit at the far end of `items` counts.
fn reaches_through(call: &str, items: &str) {
    check_edits(&format!("#[memoize(disk)] fn root() {{ {call} }}\n{items}"), Change::Id);
}

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn a_thousand_macro_calls_in_one_module_do_not_overflow_the_stack() {
    let calls = repeated(1000, |i| format!("other::declare!(S{i}, shared);\n"));
    reaches_through("S0", &format!("{calls} other::declare!(Last, shared, «1→2»);"));
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let nested = format!("{}g(){}", "[(".repeat(3000), ")]".repeat(3000));
    reaches_through("f()", &format!("fn f() {{ {nested} }} fn g() {{ «1→2» }}"));
}

#[test]
fn imports_with_exponentially_many_routes_are_followed() {
    let steps = repeated(40, |i| {
        format!("#[cfg(a)] use m{0} as m{i}; #[cfg(b)] use m{0} as m{i};\n", i + 1)
    });
    reaches_through("m0::f()", &format!("{steps} mod m40 {{ pub fn f() {{ «1→2» }} }}"));

    let modules =
        repeated(20, |i| format!("pub use m{i}::*; mod m{i} {{ pub use crate::Map; }}\n"));
    reaches_through("Map::new()", &format!("{modules} pub use std::«a→b»::Map;"));
}

#[test]
fn a_long_chain_of_methods_is_followed_to_its_end() {
    let chain = repeated(1000, |i| {
        format!("struct S{i}; impl S{i} {{ fn go(&self) {{ S{}.go() }} }}\n", i + 1)
    });
    let end = "struct S1000; impl S1000 { fn go(&self) { «1→2» } }";
    reaches_through("S0.go()", &format!("{chain} {end}"));
}

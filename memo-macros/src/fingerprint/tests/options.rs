//! Which options of the attribute count.

use super::scratch::Scratch;

edits! { Id;
    options_that_shape_an_entry_count: r#"
        #[memoize(disk «→, ignore("*.pyc")» «→, outputs(out)» «→, secret(token)» «→, codec = png»)]
        fn root(out: &Path, token: &str) {}"#,
    what_counted_options_reach_counts: r#"
        #[memoize(disk, files(input(), "«a→b».toml"), outputs(output()), codec = png)] fn root() {}
        fn input() { «1→2» } fn output() { «1→2» }
        mod png { pub fn write() { «1→2» } pub fn read() { «1→2» } }"#,
}

edits! { Nothing;
    options_that_only_manage_entries_do_not_count: r#"
        #[memoize(disk «→, restore» «→, checkpoint = saved» «→, costly» «→, controls(peek, set)»
            «→, migrate = |old: Old<u8, u8>| helper(old)» «→, max_bytes = "1GiB"»
            «→, weigh = |value| helper(value)» «→, idle = "1m"» «→, ttl_from = helper»
            «→, stale_while_refresh = "1s"» «→, cache_err = "1s"» «→, compress» «→, remote»)]
        fn root() {}
        fn helper() {} struct Old<A, B>(A, B);"#,
}

/// Whether renaming the parameter `NAME` from `old` to `new` keeps the ids of a function and of its
/// caller.
fn keeps_ids(old_body: &str, new_body: &str) -> bool {
    let ids = |name: &str, option: &str, body: &str| {
        let function = |own: &str| {
            format!("#[memoize(disk, files(NAME){option})] fn {own}(NAME: &str) {{ {body} }}")
        };
        let caller = format!("#[memoize(disk)] fn root() {{ callee() }} {}", function("callee"));
        [function("root"), caller]
            .map(|project| Scratch::new(&project.replace("NAME", name)).fingerprint().items)
    };
    ids("old", "", old_body) == ids("new", r#", rename(new = "old")"#, new_body)
}

#[test]
fn a_renamed_parameter_keeps_the_id() {
    for body in [
        "NAME.len()",
        r#"format!("Label {NAME}, {NAME:?}, {{new}}")"#,
        r#"write!(out, "{NAME}"); NAME.len()"#,
    ] {
        assert!(keeps_ids(body, body), "{body}");
    }
}

#[test]
fn a_rename_hides_no_other_edit() {
    for (old, new) in [
        ("Query { old, ..base() }", "Query { new, ..base() }"),
        (r#"fill("{old}", old)"#, r#"fill("{new}", new)"#),
        (r#"format!("{{old}} {old}")"#, r#"format!("{{new}} {new}")"#),
        ("stringify!(old)", "stringify!(new)"),
        (r#"let old = 1; format!("{old}")"#, r#"let old = 1; format!("{new}")"#),
    ] {
        assert!(!keeps_ids(old, new), "{new}");
    }
}

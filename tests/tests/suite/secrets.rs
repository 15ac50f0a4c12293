//! What is named like a secret appears in no message.
#![allow(unused_variables, reason = "the arguments are there to be keys")]

use memo::{DiskCache, MemoryCache, memoize};
use memo_tests::{Finished, Program, Root, argument};
use serde::Serialize;

const PASSWORDS: [&str; 2] = ["hunter2-first", "hunter2-\"second\", }"];

#[derive(Serialize)]
struct Login<'a> {
    user: &'a str,
    password: &'a str,
}

#[derive(Serialize)]
struct Request<'a> {
    logins: Vec<Login<'a>>,
}

fn request(password: &str) -> Request<'_> {
    Request { logins: vec![Login { user: "ann", password }] }
}

/// Calls twice with each password. Its results differ from one process to the next.
fn log_in(call: impl Fn(&str) -> String) {
    for password in PASSWORDS.repeat(2) {
        assert_eq!(call(password), argument());
    }
}

#[track_caller]
fn assert_hidden(finished: &Finished, shown: &str) {
    let stderr = &finished.stderr;
    assert!(stderr.contains(shown) && !stderr.contains("hunter2"), "{stderr}");
    assert!(!stderr.contains("second"), "{stderr}");
}

/// Reads the log of misses and hits, and the warning of a verification that fails.
#[track_caller]
fn check_messages(program: &Program) {
    for level in ["info", "debug"] {
        let (root, program) = (Root::new(), program.env("MEMO_LOG", level));
        assert_hidden(&program.with("old").run(&root), "miss");
        let shown = if level == "debug" { "hit on disk" } else { "miss" };
        assert_hidden(&program.with("old").run(&root), shown);
        let verifying = program.with("new").env("MEMO_VERIFY_PERCENT", "100");
        assert_hidden(&verifying.run(&root), "differs from the stored one");
    }
}

#[test]
fn an_argument_is_hidden() {
    #[memoize]
    fn in_memory(user: &str, password: &str) -> String {
        argument()
    }
    #[memoize(disk, version = 1)]
    fn on_disk(user: &str, password: &str) -> String {
        argument()
    }
    check_messages(&Program::new(|| {
        log_in(|password| in_memory("ann", password));
        log_in(|password| on_disk("ann", password));
    }));
}

#[test]
fn a_nested_field_is_hidden() {
    #[memoize]
    fn in_memory(request: &Request<'_>) -> String {
        argument()
    }
    #[memoize(disk, version = 1)]
    fn on_disk(request: &Request<'_>) -> String {
        argument()
    }
    check_messages(&Program::new(|| {
        log_in(|password| in_memory(&request(password)));
        log_in(|password| on_disk(&request(password)));
    }));
}

#[test]
fn an_argument_in_a_key_expression_is_hidden() {
    #[memoize(key = (user, password))]
    fn in_memory(user: &str, password: &str) -> String {
        argument()
    }
    #[memoize(key = (user, password), disk, version = 1)]
    fn on_disk(user: &str, password: &str) -> String {
        argument()
    }
    check_messages(&Program::new(|| {
        log_in(|password| in_memory("ann", password));
        log_in(|password| on_disk("ann", password));
    }));
}

#[test]
fn a_field_in_a_key_expression_is_hidden() {
    #[memoize(key = (login.user, login.password))]
    fn in_memory(login: &Login<'_>) -> String {
        argument()
    }
    #[memoize(key = (login.user, login.password), disk, version = 1)]
    fn on_disk(login: &Login<'_>) -> String {
        argument()
    }
    check_messages(&Program::new(|| {
        log_in(|password| in_memory(&Login { user: "ann", password }));
        log_in(|password| on_disk(&Login { user: "ann", password }));
    }));
}

#[test]
fn an_argument_in_a_namespace_is_hidden() {
    #[memoize(namespace = api_key, skip(api_key))]
    fn in_memory(user: &str, api_key: &str) -> String {
        argument()
    }
    #[memoize(namespace = api_key, skip(api_key), disk, version = 1)]
    fn on_disk(user: &str, api_key: &str) -> String {
        argument()
    }
    check_messages(&Program::new(|| {
        log_in(|password| in_memory("ann", password));
        log_in(|password| on_disk("ann", password));
    }));
}

#[test]
fn a_field_of_a_namespace_is_hidden() {
    #[memoize(namespace = request, skip(request))]
    fn in_memory(user: &str, request: &Request<'_>) -> String {
        argument()
    }
    #[memoize(namespace = request, skip(request), disk, version = 1)]
    fn on_disk(user: &str, request: &Request<'_>) -> String {
        argument()
    }
    check_messages(&Program::new(|| {
        log_in(|password| in_memory("ann", &request(password)));
        log_in(|password| on_disk("ann", &request(password)));
    }));
}

#[test]
fn a_field_in_the_key_or_namespace_of_a_run_time_cache_is_hidden() {
    check_messages(&Program::new(|| {
        log_in(|it| MemoryCache::new("a", &()).get_or_insert_with(&request(it), argument));
        log_in(|it| MemoryCache::new("b", &request(it)).get_or_insert_with(&0, argument));
        log_in(|it| DiskCache::new("c", &()).get_or_insert_with(&request(it), argument));
        log_in(|it| DiskCache::new("d", &request(it)).get_or_insert_with(&0, argument));
    }));
}

#[test]
fn the_other_arguments_are_still_shown() {
    #[memoize]
    fn greet(user: &str, password: &str) -> usize {
        user.len()
    }
    let program = Program::new(|| {
        assert_eq!([greet("ann", PASSWORDS[0]), greet("bertha", PASSWORDS[0])], [3, 6]);
    });
    assert_hidden(&program.env("MEMO_LOG", "info").run(&Root::new()), "bertha");
}

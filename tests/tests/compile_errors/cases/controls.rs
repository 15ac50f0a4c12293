#![allow(unused_variables)]
use memo::memoize;
#[memoize(controls(peek, remove))]
fn unknown_control() {}

#[memoize(controls(peek, peek))]
fn repeated_control() {}

#[memoize(controls())]
fn no_control() {}

#[memoize(controls(refresh))]
fn copied_static() -> &'static str {
    static TEXT: &str = "";
    TEXT
}

#[memoize(rename(promt = "text"))]
fn unknown_argument(prompt: u8) {}

#[memoize(rename(prompt = text))]
fn unquoted(prompt: u8) {}

#[memoize(rename(prompt = "text"))]
fn clash(prompt: u8, text: u8) {}

#[memoize(rename(prompt = "text", prompt = "input"))]
fn renamed_twice(prompt: u8) {}

#[memoize(key = 1, files(path), rename(path = "key"))]
fn clash_with_key(path: &str) {}

fn main() {}

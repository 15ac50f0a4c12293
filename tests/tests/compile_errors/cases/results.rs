// Each function gets one error.

use memo::memoize;

struct Connection;

#[memoize(controls)]
async fn not_clone() -> Result<Vec<Connection>, ()> {
    Err(())
}

#[memoize]
fn not_send() -> std::rc::Rc<u8> {
    1.into()
}

#[derive(Clone)]
struct Model;

#[memoize(memory, disk, version = 1, controls)]
fn not_serialize() -> Option<Model> {
    None
}

#[memoize(disk, version = 1, batch = items)]
fn items_not_serialize(items: &[u8]) -> Vec<Model> {
    vec![Model; items.len()]
}

#[memoize(batch = items)]
fn items_not_clone(items: &[u8]) -> Vec<Connection> {
    items.iter().map(|_| Connection).collect()
}

#[memoize]
async fn already_async() -> impl std::fmt::Display {
    1
}

#[memoize]
fn not_yet_async() -> impl Future<Output = u8> {
    async { 1 }
}

fn main() {}

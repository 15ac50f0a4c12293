//! The functions that `controls` adds, and `rename`.

mod batches;
mod clear;
mod contains;
mod rename;
mod replace;

/// Runs a future that must be `Send`.
fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    futures_executor::block_on(future)
}

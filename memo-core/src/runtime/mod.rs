//! The state of the process. Other modules keep theirs here, by type, and have no statics.
//!
//! State is of two kinds. A [`Service`] belongs to this process's threads, locks and connections,
//! so a forked child starts with new ones. What is [`Inherited`], such as the settings and the
//! values in memory, stays with the child.

pub(crate) mod clock;
mod fork;
pub(crate) mod per_thread;
pub(crate) mod pool;
pub(crate) mod sync;
pub(crate) mod thread_slot;
pub(crate) mod ticker;
mod type_map;

use std::{
    any::Any,
    hash::{BuildHasher, RandomState},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use crate::platform::Replaceable;
pub(crate) use fork::{Inherited, inherited, registry};
use type_map::TypeMap;

/// State that a forked child must not take over from its parent.
pub(crate) trait Service: Any + Send + Sync {
    /// Called about once a second after [`ticking`]. It must not block: see [`ticker::Chore`].
    fn tick(&'static self) {}

    /// Called when `main` returns or `process::exit` is called.
    fn at_exit(&self) {}

    /// Called in a forked child, which never uses this value again. Any lock may be held.
    fn abandon(&self) {}
}

struct Runtime {
    /// Tells this process from every other, on any host.
    token: String,
    serial: AtomicU64,
    services: TypeMap<dyn Service>,
    ticker: ticker::Ticker,
    pool: pool::Pool,
}

static CURRENT: Replaceable<Runtime> = Replaceable::new();

impl Runtime {
    fn current() -> &'static Self {
        CURRENT.get_or_init(|| {
            fork::install_hooks();
            let token = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
            let (serial, ticker, pool) = Default::default();
            Self { token, serial, services: TypeMap::new(), ticker, pool }
        })
    }
}

/// This process's `T`.
pub(crate) fn service<T: Service + Default>() -> &'static T {
    Runtime::current().services.get_or_insert(|service: &'static T| service)
}

/// As [`service`], and from now on its `tick` is called. Where no thread can be started, a tick
/// that is due runs here, so the caller must hold no lock.
pub(crate) fn ticking<T: Service + Default>() -> &'static T {
    let service = service();
    Runtime::current().start_ticker();
    service
}

/// Sixteen hex digits that no other process has, on any host.
pub(crate) fn process_token() -> &'static str {
    &Runtime::current().token
}

/// A number that this process has not been given before.
pub(crate) fn serial() -> u64 {
    Runtime::current().serial.fetch_add(1, Relaxed)
}

/// A name that no other file or lease has or had.
pub(crate) fn unique_name() -> String {
    format!("{}-{:x}", process_token(), serial())
}

/// True `percent` times in a hundred. It draws on no generator that the program may have seeded.
pub(crate) fn chance(percent: f64) -> bool {
    let draw = || RandomState::new().hash_one(process_token()) >> 11;
    percent > 0.0 && (draw() as f64) < percent / 100.0 * (1_u64 << 53) as f64
}

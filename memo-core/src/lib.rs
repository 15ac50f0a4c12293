//! Memoization in memory and on disk: never wrong, never in the way, once per key, and it
//! explains itself.
//!
//! ```
//! #[memo::memoize(cache = "fibonacci")]
//! fn fibonacci(n: u64) -> u64 {
//!     if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
//! }
//!
//! assert_eq!(fibonacci(80), 23_416_728_348_467_685);
//! assert_eq!(memo::stats("fibonacci").misses, 81);
//! ```
//!
//! [`memoize`] lists the options. [`MemoryCache`], [`DiskCache`] and [`ByteStore`] take keys that
//! are chosen at run time. The manual is the `docs` folder of the repository.

// The map. Each layer uses only those below it.
//
//   front    what the macros call, and the run-time caches
//   inspect  what the `memo` command asks of a root
//   call     the one sequence, and its drivers for threads, tasks and batches
//   parts    key, inputs (file digests), value (codecs, Array), memory, flight (waits in a process)
//   store    bytes only: the entry format, the disk with its claims and its cap, and the remote
//   leaves   config, report, error, clock, lane, platform, rare
//
// One call: `front::function` finds the function's source, and `key` writes the arguments. A hit
// in `memory` ends there. Otherwise `call::lookup` adds the digests of `inputs`, reads the entry
// from `store::local` and has `value` decode it; failing that, it leads or waits in `flight`, then
// claims the key across processes. With a remote, `call::share` follows each of those steps on the
// disk with its like on the server. The body runs, and `call::finish` stores and releases.
#[allow(missing_docs, reason = "what is `pub` here is for `__private`")]
mod call;

#[allow(missing_docs, reason = "what is `pub` here is for `__private`")]
mod admin;
mod config;
mod error;
mod flight;
mod front;
mod inputs;
mod key;

mod cold_box;
mod memory;
mod pattern;
mod platform;
mod report;
mod runtime;
mod store;
mod value;

pub use call::source::clear;
pub use config::{
    Config,
    scope::{Mode, set_mode, with_dir, with_dir_async, with_mode, with_mode_async},
};
pub use error::Error;
pub use front::{
    build::{BuildCache, BuildKey, Outcome},
    byte_store::ByteStore,
    caches::{DiskCache, MemoryCache},
};
pub use key::{
    canonical_json,
    keyed::{Key, Keyed},
    signature,
};
pub use memo_macros::{Key, memoize};
pub use report::stats::{MissReasons, Stats, stats};
pub use value::array::{Array, Element};

/// What the macros' expansions call. It is no part of the API, and changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use serde;

    /// For `memo run`.
    pub mod run {
        pub use crate::front::build::command::{check_cache_name, exit_code, find_program};
        #[cfg(unix)]
        pub use crate::platform::signal::{is_ignored, terminate_with_parent};
    }

    /// For the `memo` command.
    pub mod admin {
        pub use crate::admin::*;
    }

    pub use crate::{
        call::{Request, batch::Batch, shape::fallible, tiers::No},
        front::{
            function::{Code, Function, Instances},
            lossy::{SeenHashes, hashable},
            paths::{One, Optional, Several},
            probe::{
                Nothing, argument, copy, each, item, never, require_disk, require_memory, result,
                tiers, value,
            },
        },
        key::keyed::WithFiles,
    };
}

/// Property tests are the same in every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

//! The measurements, by the names that select them.

pub mod batch;
mod bounded;
mod build;
mod eviction;
pub mod footprint;
mod growth;
mod keying;
mod large;
mod memory;
pub mod packs;
pub mod pipeline;
mod remote;
mod scale;
mod small;
mod upkeep;

use crate::{bench::Bench, line::Line};

pub type Measured = anyhow::Result<Vec<Line>>;

type Row = (&'static str, fn(&Bench) -> Measured);

pub const ROWS: [Row; 34] = [
    ("memory-u64", memory::integer),
    ("memory-str", memory::text),
    ("memory-struct", memory::config),
    ("memory-threads", memory::two_threads),
    ("memory-ttl", memory::ttl),
    ("memory-options", memory::options),
    ("memory-bounded", bounded::two_threads),
    ("memory-zipf", bounded::zipf),
    ("memory-entry", footprint::entry),
    ("disk-hit", small::hit),
    ("disk-miss", small::miss),
    ("disk-usage", small::usage),
    ("array-hit", large::array_hit),
    ("array-store", large::array_store),
    ("array-memory", large::array_memory),
    ("nested-memory", large::nested_memory),
    ("strings-memory", large::strings_memory),
    ("vec-hit", large::vec_hit),
    ("scale-hit", scale::hit),
    ("start-up", scale::start_up),
    ("scale-miss", scale::miss),
    ("packed", packs::embeddings_row),
    ("million", packs::million),
    ("commands", packs::commands),
    ("full-insert", eviction::insert),
    ("upkeep-pause", upkeep::pause),
    ("namespaces", growth::namespaces),
    ("batch", batch::four_copies),
    ("keying", keying::floats),
    ("keying-records", keying::records),
    ("dependencies", pipeline::check),
    ("recursion", pipeline::recursion),
    ("remote", remote::hit),
    ("cold-build", build::cold),
];

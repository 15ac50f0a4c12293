//! The search for near duplicates, which the programs `corpus` and `near_duplicates` share.

pub mod pairs;
pub mod signature;

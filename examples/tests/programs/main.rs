//! Runs the examples as their users would.

mod async_fetch;
mod build_cache;
mod corpus;
#[cfg(feature = "embeddings")]
mod embeddings;
mod near_duplicates;
mod paid_labels;
mod sandbox;
mod shared_model;

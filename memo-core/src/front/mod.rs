//! The ways in: what the macros call, and the run-time caches.

pub(crate) mod build;
pub(crate) mod byte_store;
pub(crate) mod caches;
pub(crate) mod codec;
mod computation;
pub(crate) mod context;
pub(crate) mod declare;
#[allow(missing_docs, reason = "what is `pub` here is for `__private`")]
pub(crate) mod function;
#[allow(missing_docs, reason = "likewise")]
pub(crate) mod isolation;
pub(crate) mod lossy;
#[allow(missing_docs, reason = "likewise")]
pub(crate) mod paths;
#[allow(missing_docs, reason = "likewise")]
pub(crate) mod probe;
mod type_name;

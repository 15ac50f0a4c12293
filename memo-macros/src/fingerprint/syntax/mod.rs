//! Rust source as token trees, and the analyses that need no name resolution.
//!
//! This works on tokens and not on `syn`'s trees, for three reasons. The hashed text is a stored
//! format, which an upgrade of a parser must not change. Macro arguments and bodies exist only as
//! tokens. And the compiler's tokens are invalid after each macro call, whereas these are cached
//! for the next.

pub(super) mod access;
pub(super) mod attribute;
mod bodies;
pub(super) mod bounds;
pub(super) mod canonical;
pub(super) mod concurrency;
pub(super) mod condition;
pub(super) mod declaration;
pub(super) mod import;
pub(super) mod lex;
mod literal;
mod logging;
pub(super) mod meanings;
pub(super) mod mentions;
pub(super) mod pasting;
mod pattern;
pub(super) mod prelude;
mod purity;
pub(super) mod renames;
pub(super) mod rules;
pub(super) mod token;
pub(super) mod variables;

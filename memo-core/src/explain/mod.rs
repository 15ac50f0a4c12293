//! Puts into words what happened to a call. Nothing here decides anything.
//!
//! Apart from one look for results that changed code leaves behind, this runs only at
//! `MEMO_LOG=info`, and reads a bounded number of entries.

pub(crate) mod difference;
mod earlier_inputs;
pub(crate) mod names;
mod narration;
mod past;
mod subject;

pub(crate) use earlier_inputs::leave_hint;
pub(crate) use narration::Narration;
pub(crate) use past::{COSTLY, Past, Site, code_change, how_to_adopt};
pub(crate) use subject::{FunctionWording, Subject, Wording};

/// How many calls are remembered, how many entries are sampled, and how many other namespaces.
const MOST: usize = 128;

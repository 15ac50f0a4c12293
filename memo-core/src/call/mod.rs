//! The one sequence that every front end follows. Each file uses only those listed before it.
//!
//! | file | job |
//! |---|---|
//! | `shape`, `failure`, `weight`, `typed` | the result's Rust type: where its value is, and how it is weighed, copied and encoded |
//! | `migration` | converts an entry of the result's old type |
//! | `lineage`, `survey` | the code that a namespace has adopted, and the changes that it shows |
//! | `source` | a function, as the runtime knows it |
//! | `place` | where a call's result lives: the mode, the root and the remote |
//! | `hit` | the one probe of memory, and the one exit for hits |
//! | `request`, `target` | a key while it is written, and once it is whole |
//! | `stop` | stops a `costly` function at a change that would leave results behind |
//! | `set_aside` | keeps entries that may fit again |
//! | `search` | looks in memory and in the tiers for a result that will do |
//! | `single_flight` | joins the other callers of the key, here and in other processes |
//! | `checkpoint`, `body` | what a body runs with |
//! | `commit`, `remove` | stores what a body gave; forgets and clears |
//! | `lookup` | the order of all that, as steps that never block |
//! | `pause`, `single`, `batch`, `controls` | the drivers, which take those steps on a thread or in a task |
//! | `fast_path` | answers the plainest hits ahead of all this |

pub(crate) mod batch;
mod body;
mod checkpoint;
mod commit;
pub(crate) mod controls;
pub(crate) mod failure;
mod fast_path;
mod hit;
mod lineage;
mod lookup;
mod migration;
mod pause;
mod place;
mod remove;
mod request;
mod search;
mod set_aside;
pub(crate) mod shape;
mod single;
mod single_flight;
mod source;
mod stop;
mod survey;
mod target;
pub(crate) mod typed;
pub(crate) mod weight;

pub use checkpoint::Checkpoint;
pub(crate) use fast_path::Callee;
pub use remove::clear;
pub(crate) use remove::{Owner, clear_function, end_isolation};
pub use request::Request;
pub use single::Call;
pub(crate) use source::Source;

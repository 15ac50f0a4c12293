//! The memory tier as a service needs it: bounds, lifetimes, failures, secrets and isolation.

mod bounds;
mod caches;
mod expressions;
mod failures;
mod isolation;
mod lifetimes;
mod secrets;

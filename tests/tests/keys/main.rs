//! Keys of large arguments, keys that outlive a change to their type, and the reasons for misses
//! among many or long keys.

mod evolving;
mod hashed;
mod large;
mod reasons;

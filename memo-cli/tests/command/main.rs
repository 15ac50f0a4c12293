//! Drives the real `memo` binary on caches that real processes have filled.

mod auxiliary;
mod binary;
mod clear;
mod gc;
mod graph;
mod ls;
mod manners;
mod packs;
#[cfg(unix)]
mod permissions;
mod programs;
mod rm;
mod run;
mod show;
mod snapshot;
mod verify;
mod why;

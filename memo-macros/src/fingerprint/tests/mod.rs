//! Small projects, each with edits that must, or must not, change the fingerprint of `root`.
//!
//! A project is one text. `//- path` starts a file, and what comes before any is `src/main.rs`.
//! `«old→new»` marks an edit; each is tried by itself.

/// Declares a test for each project, in which every edit makes the given `Change`.
macro_rules! edits {
    ($change:ident; $($name:ident: $project:expr,)*) => {$(
        #[test]
        fn $name() {
            super::scratch::check_edits($project, super::scratch::Change::$change);
        }
    )*};
}

mod activity;
mod attributes;
mod bounds;
mod built;
mod crates;
mod embedded;
mod extra;
mod formatting;
mod generated;
mod macros;
mod methods;
mod names;
mod options;
mod record;
mod scale;
mod scratch;
mod statics;

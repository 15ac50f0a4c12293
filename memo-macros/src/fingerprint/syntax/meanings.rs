//! The facts about names that the canonical form needs, and that tokens alone do not give.

use super::import::Path;
use super::prelude::takes_expressions;

/// Answers questions about the names in an item's scope.
pub(crate) trait NameInfo {
    /// Whether `path` is a logging macro of the standard library, `log` or `tracing`.
    fn only_logs(&mut self, path: &Path) -> bool;
    /// Whether `path` is a project macro that does nothing but call logging macros.
    fn wraps_logs(&mut self, path: &Path) -> bool;
    /// Whether a method that is named like a getter may have side effects in this crate.
    fn has_effects(&mut self, method: &str) -> bool;
    /// Whether a macro's variables are known to stand for code without effects.
    fn has_pure_arguments(&self) -> bool;
    /// Whether `path` is the prelude's macro, and is not shadowed.
    fn is_builtin(&mut self, path: &Path) -> bool;
    fn is_memoize(&mut self, path: &Path) -> bool;
}

/// Assumes that every name has its usual meaning, for code that has no scope.
pub(crate) struct UsualNames;

impl NameInfo for UsualNames {
    fn only_logs(&mut self, path: &Path) -> bool {
        takes_expressions(path.last())
    }

    fn wraps_logs(&mut self, _: &Path) -> bool {
        false
    }

    fn has_effects(&mut self, method: &str) -> bool {
        method == "iter"
    }

    fn has_pure_arguments(&self) -> bool {
        false
    }

    fn is_builtin(&mut self, _: &Path) -> bool {
        false
    }

    fn is_memoize(&mut self, path: &Path) -> bool {
        path.last() == "memoize"
    }
}

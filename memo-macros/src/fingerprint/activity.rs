//! Whether a function starts work on other threads, and which memoized functions it reaches.
//!
//! With these, the runtime decides which running calls a use on another thread may belong to. They
//! are no part of the code id.

use std::collections::BTreeSet;

use super::build::Build;
use super::locate::{Located, MemoizedFunction, locate};
use super::program::{ItemId, Program, Trait};
use super::project::Compilation;
use super::reach::{Executed, executed};
use super::syntax::attribute::Attribute;
use super::syntax::canonical::canonical;
use super::syntax::concurrency::{
    calls_pool_method, has_callback_type, is_data_trait, path_starts_work,
};
use super::syntax::declaration::{ItemKind, Signature};
use super::syntax::meanings::UsualNames;
use super::syntax::mentions::{Mentions, PathRole};
use super::syntax::prelude::{is_builtin, is_standard_method, takes_expressions};
use super::syntax::token::contains;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Activity {
    /// Whether the body may start work on another thread or task. Its memoized callees do not count.
    pub(super) fans_out: bool,
    /// False if `names` may lack something.
    pub(super) is_complete: bool,
    /// The crates whose sources were walked.
    pub(super) crates: BTreeSet<String>,
    /// The memoized functions that are reached, and `memo` if its run-time API is.
    pub(super) names: BTreeSet<String>,
}

impl Activity {
    pub(super) fn of(function: &MemoizedFunction, compilation: &Compilation) -> Self {
        // Only an editor names no root file, and it runs nothing.
        let found = compilation.root.as_ref().and_then(|_| {
            Build::with(function, compilation, false, |build| {
                let (program, _) = build.built();
                locate(program, function).map(|located| Self::of_located(program, &located))
            })
        });
        found.flatten().unwrap_or_else(|| Self::alone(function))
    }

    fn of_located(program: &mut Program, located: &Located) -> Self {
        let Executed { own, all, crates, is_recursive } = executed(program, located);
        let fans_out = own.iter().any(|effects| effects.starts_work)
            || own.iter().any(|effects| effects.names_pool)
                && own.iter().any(|effects| effects.may_call_pool);
        let mut activity = Self {
            fans_out,
            is_complete: !takes_code(program, located),
            crates: crates.into_iter().filter_map(|krate| program.crate_name(krate)).collect(),
            names: BTreeSet::new(),
        };
        for (id, effects) in all {
            activity.is_complete &= !hides_code(program, id);
            activity.names.extend(effects.uses_runtime.then(|| "memo".to_owned()));
            let item = program.item(id);
            if (id != located.function || is_recursive)
                && program.memoize_attribute(&item).is_some()
            {
                let name = item.name.as_deref().unwrap_or_default();
                activity.names.insert(name.trim_start_matches("r#").to_owned());
            }
        }
        activity
    }

    /// Judges by the function's own tokens, where anything unknown may start work.
    pub(super) fn alone(function: &MemoizedFunction) -> Self {
        let tokens = canonical(&function.tokens, &mut UsualNames);
        let mentions = Mentions::of_code(&tokens);
        let has_unknown_path = mentions.paths.iter().any(|(path, role)| {
            let head = path.segments.first().map_or("", |head| head);
            match role {
                PathRole::Variable => false,
                PathRole::Macro => !takes_expressions(path.last()),
                _ if matches!(head, "std" | "core") => path_starts_work("std", &path.segments),
                // A name with a capital is a type or a constant.
                _ => {
                    !path.last().starts_with(char::is_uppercase)
                        && (head == "Self" || !is_builtin(head))
                }
            }
        });
        let fans_out = has_unknown_path
            || calls_pool_method(&tokens)
            || mentions.methods.iter().any(|(name, _)| !is_standard_method(name));
        Self { fans_out, ..Self::default() }
    }
}

/// Whether the function's caller can pass it code: a closure, or a type with its own impls.
fn takes_code(program: &mut Program, located: &Located) -> bool {
    let function = program.item(located.function);
    let owner = function.owner.map(|owner| program.item(owner));
    let header = &function.tokens[Attribute::leading(&function.tokens).1..];
    let mut bounds = program.bounds(located.function);
    bounds.extend(function.owner.into_iter().flat_map(|owner| program.bounds(owner)));
    Signature::of(header).is_none_or(|signature| has_callback_type(signature.parameters))
        || owner.is_some_and(|o| o.form == ItemKind::Trait || has_callback_type(&o.tokens))
        || bounds.iter().any(|bound| !matches!(bound, Trait::Foreign(name) if is_data_trait(name)))
}

/// Whether an item may hold code from elsewhere, or generate memoized functions of unknown names.
fn hides_code(program: &Program, id: ItemId) -> bool {
    let item = program.item(id);
    let header = &item.tokens[Attribute::leading(&item.tokens).1..];
    match item.form {
        ItemKind::Type | ItemKind::Alias => has_callback_type(header),
        ItemKind::Value => header.iter().any(|t| t.is("static")) && has_callback_type(header),
        ItemKind::Invocation | ItemKind::MacroRules => {
            contains(header, "memoize") || contains(header, "static") && has_callback_type(header)
        }
        ItemKind::Function => program.is_proc_macro(item.krate) && contains(header, "memoize"),
        _ => false,
    }
}

//! The code fingerprint: what a disk function's result depends on, as named hashes.
//!
//! | module | job |
//! |---|---|
//! | `syntax` | source text to tokens, their canonical form, and the names in them |
//! | `project` | the compiler's command line, manifests, the lock file and compiled dependencies |
//! | `program` | crates as scopes and items; what a name means; what one item depends on |
//! | `build` | the crates as the manifests list them, and as they were built |
//! | `locate` | which item the memoized function is |
//! | `reach` | all that it depends on |
//! | `record` | those items as names and hashes |
//! | `extra` | what counts beside the id, and warnings for what cannot be hashed |
//! | `activity` | whether they start work on other threads, and which are memoized |
//!
//! Only this file talks to the compiler, so the rest runs in ordinary tests.

mod activity;
mod build;
mod digest;
mod extra;
mod locate;
mod program;
mod project;
mod reach;
mod record;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;

use self::activity::Activity;
use self::locate::{MemoizedFunction, Position};
use self::project::{Compilation, normalize};
use self::record::Fingerprint;

/// The function to fingerprint, as the attribute received it.
pub(crate) struct Target<'a> {
    /// The function, without its `#[memoize]` attribute.
    pub(crate) function: &'a syn::ItemFn,
    /// What stands between the attribute's parentheses.
    pub(crate) options: &'a TokenStream,
    /// Where the attribute stands.
    pub(crate) span: Span,
}

/// Returns a constant expression of the type `#runtime::__private::Code`, and adds to `hazards`
/// the warnings for the function's first use.
pub(crate) fn expand(
    target: &Target<'_>,
    runtime: &syn::Path,
    hazards: &mut Vec<String>,
) -> TokenStream {
    let function = describe(target);
    // A fault here must not stop the user's build.
    let Fingerprint { items, paths, conditions, extra, extra_conditions, warnings, partial } =
        catch_unwind(AssertUnwindSafe(|| Fingerprint::of(&function, &Compilation::current())))
            .unwrap_or_else(|_| {
                Fingerprint::alone(&function, "memo failed to read the crate's sources")
            });

    hazards.extend(warnings);
    let paths = paths.iter().map(|(name, path)| quote!((#name, #path)));
    let list = constant_list(entries(&items, &conditions), &conditions);
    let mut extra = entries(&extra, &extra_conditions);
    extra.sort_by(|a, b| a.0.cmp(&b.0));
    let extra = constant_list(extra, &extra_conditions);
    let partial = match partial {
        Some(reason) => quote!(::core::option::Option::Some(#reason)),
        None => quote!(::core::option::Option::None),
    };
    quote!(#runtime::__private::Code::Fingerprint { items: #list, paths: &[#(#paths),*], extra: #extra, partial: #partial })
}

/// The name and the value of each item, and then of each condition, which the compiler evaluates.
fn entries(
    items: &BTreeMap<String, String>,
    conditions: &BTreeSet<String>,
) -> Vec<(String, TokenStream)> {
    let known = items.iter().map(|(name, value)| (name.clone(), quote!(#value)));
    let asked = conditions.iter().filter_map(|text| {
        let predicate = text.parse::<TokenStream>().ok()?;
        Some((format!("cfg({text})"), quote!(if ::core::cfg!(#predicate) { "on" } else { "off" })))
    });
    known.chain(asked).collect()
}

fn constant_list(
    entries: Vec<(String, TokenStream)>,
    conditions: &BTreeSet<String>,
) -> TokenStream {
    let entries = entries.iter().map(|(name, value)| quote!((#name, #value)));
    let list = quote!(&[#(#entries),*]);
    if conditions.is_empty() {
        return list;
    }
    // The predicates were checked where they are written, maybe in another crate.
    quote!({
        #[allow(unexpected_cfgs)]
        const ITEMS: &[(&::core::primitive::str, &::core::primitive::str)] = #list;
        ITEMS
    })
}

/// Returns a constant expression of the type `#runtime::__private::Reach`.
pub(crate) fn reach_of(target: &Target<'_>, runtime: &syn::Path) -> TokenStream {
    let function = describe(target);
    let Activity { fans_out, is_complete, crates, names } =
        catch_unwind(AssertUnwindSafe(|| Activity::of(&function, &Compilation::current())))
            .unwrap_or_else(|_| Activity { fans_out: true, ..Activity::default() });
    quote!(#runtime::__private::Reach {
        fans_out: #fans_out,
        is_complete: #is_complete,
        crates: &[#(#crates),*],
        names: &[#(#names),*],
    })
}

fn describe(target: &Target<'_>) -> MemoizedFunction {
    let Target { function, options, span } = *target;
    MemoizedFunction {
        name: function.sig.ident.unraw().to_string(),
        tokens: syntax::lex::from_stream(quote!(#[memoize(#options)] #function)),
        attribute: position(span),
        name_position: position(function.sig.ident.span()),
    }
}

fn position(span: Span) -> Option<Position> {
    // The attribute's own tests run outside of the compiler.
    let span = proc_macro::is_available().then(|| span.unwrap())?;
    Some(Position { file: normalize(&span.local_file()?), line: span.line() })
}

//! The options that are no part of the key. Each value is evaluated once, into a local, from which
//! both the fast path and the request take it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, Ident, Pat};

use super::Expansion;
use crate::memoize::options::{Size, ungrouped};

/// An option that the policy's method of the same name sets.
struct PolicyOption {
    name: Ident,
    /// The type and the expression, unless the option is a flag.
    value: Option<(TokenStream, TokenStream)>,
}

impl Expansion<'_> {
    fn policy_options(&self) -> impl Iterator<Item = PolicyOption> {
        let Self { options, private, .. } = self;
        let duration =
            |value: &dyn ToTokens| Some((quote!(::core::time::Duration), quote!(#value)));
        let max_bytes = options.max_bytes.value().map(|size| match size {
            Size::Constant(bytes) => bytes.clone(),
            Size::Expression(bytes) => quote!(#private::bytes(#bytes).unwrap_or(0)),
        });
        let max_entries = options.max_entries.value().to_token_stream();
        [
            (options.ttl.name(), duration(&options.ttl.value())),
            (options.wait.name(), duration(&options.wait.value())),
            (options.max_entries.name(), Some((quote!(::core::primitive::usize), max_entries))),
            (options.max_bytes.name(), Some((quote!(::core::primitive::u64), quote!(#max_bytes)))),
            (options.idle.name(), duration(&options.idle.value())),
            (options.stale_while_refresh.name(), duration(&options.stale_while_refresh.value())),
            (options.cache_err.name(), duration(&options.cache_err.value())),
            (options.ttl_from.name(), None),
            (options.cache_none.name(), None),
            (options.stale_if_error.name(), None),
        ]
        .into_iter()
        .filter_map(|(name, value)| {
            Some(PolicyOption { name: Ident::new(&name?.to_string(), Span::mixed_site()), value })
        })
    }

    /// The statements that evaluate the options' values.
    pub(super) fn evaluate_settings(&self) -> TokenStream {
        let evaluate = |PolicyOption { name, value }| {
            let local = local_for(&name);
            value.map(|(ty, value)| quote!(let #local: #ty = #value;))
        };
        self.policy_options().filter_map(evaluate).collect()
    }

    /// The statements that give `policy` the values from `evaluate_settings`.
    pub(super) fn settings(&self, policy: &TokenStream) -> TokenStream {
        let set = |PolicyOption { name, value }| {
            let local = value.map(|_| local_for(&name));
            quote!(#policy.#name(#local);)
        };
        self.policy_options().map(set).collect()
    }

    /// The closure that gives a value's own `ttl`, if it has one.
    pub(super) fn ttl_from(&self) -> TokenStream {
        let (private, ttl_from) = (&self.private, self.options.ttl_from.value().map(of_value));
        match ttl_from {
            Some(ttl_from) => hygienic!(|value| #private::own_ttl(value, #ttl_from)),
            None => quote!(|_| ::core::option::Option::None),
        }
    }

    /// The statement that tells `call` how to weigh a value.
    pub(super) fn weigher(&self) -> Option<TokenStream> {
        let (private, weigh) = (&self.private, of_value(self.options.weigh.value()?));
        Some(hygienic!(call.weigh(|value| #private::weight(value, #weigh));))
    }
}

/// Hygiene does not keep a local apart from a constant or a unit struct, so the name is odd.
fn local_for(option: &Ident) -> Ident {
    format_ident!("memo_{option}", span = Span::mixed_site())
}

/// The closure for an option that is a function of the value. An untyped closure is passed as it
/// is, and gets its argument's type from the runtime. Anything else is called, so that a `fn(&str)`
/// can take a `String`.
pub(super) fn of_value(function: &Expr) -> TokenStream {
    match ungrouped(function) {
        Expr::Closure(closure) if !matches!(closure.inputs.first(), Some(Pat::Type(_))) => {
            quote!(#closure)
        }
        function => hygienic!(|value| (#function)(value)),
    }
}

//! The user's own code in the expansion: the body, the predicates, and the arguments they see.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Expr, Ident, Pat, Type};

use super::Expansion;
use crate::{
    memoize::{
        function::{Argument, Flavour, Function, plain},
        options::{Setting, ungrouped},
    },
    syntax,
};

/// The closure for a predicate option. An untyped closure is passed as it is, and gets its
/// argument's type from the runtime. Anything else is called, so that a `fn(&str)` can judge a
/// `String`.
pub(super) fn predicate(option: &Setting<Expr>) -> TokenStream {
    match option.value().map(ungrouped) {
        None => quote!(|_| true),
        Some(Expr::Closure(closure)) if !matches!(closure.inputs.first(), Some(Pat::Type(_))) => {
            quote!(#closure)
        }
        Some(predicate) => hygienic!(|value| (#predicate)(value)),
    }
}

impl Expansion<'_> {
    /// The statements before and after the body that let `cache_if` see the owned arguments as the
    /// caller passed them, although the body may change or consume them.
    pub(super) fn kept_for_cache_if(&self) -> (TokenStream, TokenStream) {
        let (private, cache_if) = (&self.private, self.options.cache_if.value());
        let is_kept = |argument: &&Argument| {
            argument.ident != "self"
                && argument.reference().is_none()
                && syntax::mentions(&cache_if, &|word| *word == argument.ident)
        };
        let kept = self.function.arguments.iter().filter(is_kept).enumerate();
        kept.map(|(index, Argument { ident, cfgs, .. })| {
            let copy = format_ident!("kept{index}", span = Span::mixed_site());
            let keep = quote!(#(#cfgs)* let #copy = #private::copy(&#ident).take(););
            (keep, quote!(#(#cfgs)* #[allow(unused_variables)] let #ident = #copy;))
        })
        .unzip()
    }

    /// Runs the user's body as a closure or a future. It owns its arguments as the plain function
    /// would, so that it is `Send` when that is, unless they are needed after it.
    pub(super) fn run(&self, receiver: &TokenStream) -> TokenStream {
        let Function { output, body, arguments, flavour, .. } = self.function;
        let is_argument = |word: &Ident| arguments.iter().any(|argument| argument.ident == *word);
        let is_needed_later = self
            .options
            .cache_if
            .value()
            .is_some_and(|after| syntax::mentions(after, &is_argument));
        let owns_self = |argument: &Argument| {
            argument.ident == "self" && argument.reference().is_none_or(|r| r.mutability.is_some())
        };
        let runs_again = self.options.batch.is_given() && arguments.iter().any(owns_self);
        let capture = (!is_needed_later && !runs_again).then(|| quote!(move));
        let (private, statements) = (&self.private, &body.stmts);
        // Else a closure that assigns to one field would capture only that, and rustc would warn.
        let captures = arguments
            .iter()
            .filter(|argument| argument.is_mut)
            .map(|Argument { ident, cfgs, .. }| quote!(#(#cfgs)* let _ = &#ident;));
        match flavour {
            Flavour::Sync => {
                quote!(#receiver.run(#capture || -> #output { #(#captures)* { #(#statements)* } }))
            }
            _ => hygienic!(#receiver.run_async(async #capture {
                if let ::core::option::Option::Some(output) = #private::never::<#output>() {
                    return output;
                }
                #(#captures)*
                { #(#statements)* }
            }).await),
        }
    }
}

/// Gives one run of a batch's body its own binding of an argument.
pub(super) fn rebinding(private: &TokenStream, argument: &Argument, is_items: bool) -> TokenStream {
    let Argument { ident, ty, cfgs, .. } = argument;
    let value = match (argument.reference(), is_items) {
        _ if ident == "self" => return quote!(),
        (Some(reference), true) if matches!(plain(&reference.elem), Type::Slice(_)) => {
            hygienic!(chunk.as_slice())
        }
        (Some(_), true) => hygienic!(&chunk),
        (None, true) => hygienic!(chunk.into_iter().collect::<#ty>()),
        (Some(reference), false) if reference.mutability.is_some() => quote!(&mut *#ident),
        (Some(_), false) => quote!(#ident),
        (None, false) => quote!(#private::copy(&#ident).take()),
    };
    let mutability = argument.is_mut.then(|| quote!(mut));
    quote!(#(#cfgs)* #[allow(unused_variables, clippy::used_underscore_binding)] let #mutability #ident = #value;)
}

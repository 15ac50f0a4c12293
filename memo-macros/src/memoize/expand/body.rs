//! The user's own code in the expansion: the body, the predicates, and the arguments they see.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Expr, Ident, Type};

use super::{Expansion, settings::of_value};
use crate::{
    memoize::{
        function::{Argument, Flavour, Function, plain},
        options::Setting,
    },
    syntax,
};

/// The closure for a predicate option.
pub(super) fn predicate(option: &Setting<Expr>) -> TokenStream {
    option.value().map_or(quote!(|_| true), of_value)
}

impl Expansion<'_> {
    /// The user's expressions that are evaluated after the body.
    fn after_body(&self) -> TokenStream {
        let (cache_if, ttl_from) = (self.options.cache_if.value(), self.options.ttl_from.value());
        quote!(#cache_if #ttl_from)
    }

    /// The statements before and after the body that let those expressions see the owned arguments as the
    /// caller passed them, although the body may change or consume them.
    pub(super) fn kept_for_after_body(&self) -> (TokenStream, TokenStream) {
        let (private, after) = (&self.private, self.after_body());
        let is_kept = |argument: &&Argument| {
            argument.ident != "self"
                && argument.reference().is_none()
                && syntax::mentions(&after, &|word| *word == argument.ident)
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
        let is_needed_later = syntax::mentions(&self.after_body(), &is_argument);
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

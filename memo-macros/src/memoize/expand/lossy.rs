//! The debug build's check for arguments that share a key although they differ by `Hash`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

use super::Expansion;
use crate::memoize::function::Argument;

impl Expansion<'_> {
    /// The statement that checks the finished key in `request`. In a batch, it belongs in the
    /// closure that adds `item` to the key.
    pub(super) fn hash_check(&self, request: &TokenStream) -> TokenStream {
        let hashes = self.for_each_hash(|name, hash| hygienic!(_hashes.add(#name, #hash);));
        let function = self.function.item.sig.ident.to_string();
        hygienic! {
            #[cfg(debug_assertions)]
            __MEMO_FUNCTION.check_hashes(#function, #request, &|_hashes| { #hashes });
        }
    }

    /// The statements that make the fast path give up on `key` if there is a hash to check.
    pub(super) fn leave_fast_path_for_hash_check(&self, key: &TokenStream) -> TokenStream {
        self.for_each_hash(
            |_, hash| quote!(#[cfg(debug_assertions)] if #hash.is_some() { #key.give_up(); }),
        )
    }

    /// Calls `statement` with the name of each keyed argument, and an `Option` of its hash.
    fn for_each_hash(&self, statement: impl Fn(String, TokenStream) -> TokenStream) -> TokenStream {
        let Self { private, options, function, .. } = self;
        let statement = |argument: &Argument| {
            let Argument { ident, cfgs, .. } = argument;
            let value = if argument.is_among(options.batch.value()) {
                hygienic!(item)
            } else {
                quote!(&#ident)
            };
            let statement =
                statement(argument.name(), quote!(#private::hashable(#value).memo_hash()));
            let allow = argument.allow_underscore();
            quote!(#(#cfgs)* #allow { #statement };)
        };
        function
            .arguments
            .iter()
            .filter(|argument| argument.is_keyed(options))
            .map(statement)
            .collect()
    }
}

//! Helpers that both macros use to read their input and to report errors in it.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;

/// The path of the runtime, unless `crate = …` gives another.
pub(crate) fn default_runtime() -> syn::Path {
    syn::parse_quote!(::memo)
}

/// A span that reports errors at `node`, but that lints still see as the macro's.
pub(crate) fn at(node: &impl Spanned) -> Span {
    Span::mixed_site().located_at(node.span())
}

/// Whether any of the tokens, at any depth, is an identifier that `is_wanted`.
pub(crate) fn mentions(node: &impl ToTokens, is_wanted: &impl Fn(&syn::Ident) -> bool) -> bool {
    node.to_token_stream().into_iter().any(|token| match token {
        TokenTree::Ident(ident) => is_wanted(&ident),
        TokenTree::Group(group) => mentions(&group.stream(), is_wanted),
        _ => false,
    })
}

/// The identifiers among the tokens, at any depth.
pub(crate) fn words(tokens: &TokenStream) -> Vec<String> {
    let words_of = |token| match token {
        TokenTree::Ident(ident) => vec![ident.to_string()],
        TokenTree::Group(group) => words(&group.stream()),
        _ => Vec::new(),
    };
    tokens.clone().into_iter().flat_map(words_of).collect()
}

/// The error "unknown `what` `name`". It suggests the nearest of `known`, or else lists them all.
pub(crate) fn unknown(what: &str, name: &syn::Ident, known: &[&str]) -> syn::Error {
    let given = name.to_string();
    let distance =
        |candidate: &&&str| strsim::damerau_levenshtein(&given.to_lowercase(), candidate);
    let is_near = |candidate: &&&str| {
        distance(candidate) <= candidate.len().div_ceil(3)
            || candidate.starts_with(&given)
            || given.starts_with(**candidate)
    };
    let advice = match known.iter().filter(is_near).min_by_key(distance) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "there are none".into(),
        None => format!("expected one of `{}`", known.join("`, `")),
    };
    syn::Error::new(name.span(), format!("unknown {what} `{given}`; {advice}"))
}

/// An expression for the paths in `value`, which is a reference.
pub(crate) fn paths(runtime: &syn::Path, value: &TokenStream, span: Span) -> TokenStream {
    let paths = quote_spanned!(span=> (#value).memo_paths());
    quote!({
        use #runtime::__private::{One as _, Optional as _, Several as _};
        #paths
    })
}

/// An expression for `value`, which is a reference, as a part of a key.
pub(crate) fn key_part(
    runtime: &syn::Path,
    value: &TokenStream,
    fallback: Option<TokenStream>,
    span: Span,
) -> TokenStream {
    let fallback = fallback.unwrap_or_else(|| quote!(#runtime::__private::Nothing));
    let part = syn::Ident::new("part", span);
    quote!(#runtime::__private::argument(#value, #fallback).#part())
}

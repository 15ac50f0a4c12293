//! The functions that `controls` puts beside the memoized one.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{GenericArgument, Ident, ItemFn, PathArguments, Type, ext::IdentExt, parse_quote};

use super::{Expansion, body, with_body};
use crate::{
    memoize::{
        function::{Function, cfgs, plain},
        options::Control,
    },
    syntax,
};

impl Expansion<'_> {
    pub(super) fn control(&self, control: Control) -> TokenStream {
        let name = self.function.item.sig.ident.unraw();
        let is_batch = self.options.batch.is_given();
        let each = if is_batch { "each of these items" } else { "these arguments" };
        let summary = match control {
            Control::Peek => {
                format!("What `{name}` has stored for {each}. It neither waits nor computes.")
            }
            Control::Forget if is_batch => {
                format!(
                    "Removes what `{name}` has stored for {each}, and counts those that had anything."
                )
            }
            Control::Forget => {
                format!(
                    "Removes what `{name}` has stored for {each}, and says whether there was anything."
                )
            }
            Control::Contains => {
                format!("Whether `{name}` has a fresh result for {each}. It reads no value.")
            }
            Control::Set => {
                format!("Stores the last argument as the result of `{name}` for the others.")
            }
            Control::Refresh => {
                format!("Computes `{name}` for {each}, and replaces what is stored.")
            }
            Control::Clear => {
                format!("Removes all that `{name}` has stored in memory and on the local disk.")
            }
        };
        let (suffix, mut item) = (&format!("_{}", control.name()), self.function.item.clone());
        item.attrs = cfgs(&item.attrs);
        item.attrs.push(parse_quote!(#[doc = #summary]));
        // Nobody need call a control, and its signature is not the user's to change.
        item.attrs.push(parse_quote!(#[allow(dead_code, unused_mut, unused_variables, clippy::all, clippy::pedantic)]));
        item.sig.ident = format_ident!("{name}{suffix}", span = name.span());
        let (output, statements) = match control {
            Control::Peek => self.peek(),
            Control::Forget => self.forget(),
            Control::Contains => self.contains(),
            Control::Set => self.set(&mut item),
            Control::Refresh => return self.refresh(item, suffix),
            Control::Clear => return self.clear(&item, suffix),
        };
        item.sig.output = parse_quote!(-> #output);
        let (description, callee) = (self.description(suffix), self.callee(&quote!()));
        with_body(item, hygienic!(#description let mut call = #callee.call(); #statements))
    }

    /// Statements that give the answer of the method `name` of `Keys`. Without `batch`, there is
    /// one key. `rest` is what the method takes after the closure for an item's key.
    fn for_keys(&self, name: &str, rest: &TokenStream) -> TokenStream {
        let (items, key) = match self.items_argument() {
            Some(items) => {
                let (name, key) =
                    (&items.ident, self.argument(items, &hygienic!(request), &hygienic!(item)));
                (quote!(#name.iter().cloned().collect()), hygienic!(|request, item| { #key }))
            }
            None => (quote!(::std::vec![()]), quote!(|_, _| ())),
        };
        let (private, step) =
            (&self.private, self.step(&hygienic!(keys), name, &quote!(#key, #rest)));
        hygienic!(let mut keys = #private::Keys::new(call, #items); #step)
    }

    /// The control's result type and its statements, as from `forget`, `contains` and `set`.
    fn peek(&self) -> (TokenStream, TokenStream) {
        let (private, output, request) = (&self.private, &self.function.output, self.request());
        let valid_if = body::predicate(&self.options.valid_if);
        if self.options.batch.is_given() {
            let (request, peek) =
                (self.if_enabled(&request, quote!()), self.for_keys("peek", &valid_if));
            let item = quote!(<#output as #private::PerItem>::Item);
            return (
                quote!(::std::vec::Vec<::core::option::Option<#item>>),
                quote!(#request #peek),
            );
        }
        let peek = self.step(&hygienic!(call), "peek", &valid_if);
        let peek = self.if_enabled(
            &request,
            hygienic!(if let hit @ ::core::option::Option::Some(_) = #peek { return hit; }),
        );
        (quote!(::core::option::Option<#output>), quote!(#peek ::core::option::Option::None))
    }

    fn forget(&self) -> (TokenStream, TokenStream) {
        let request = self.request();
        let (output, forget) = if self.options.batch.is_given() {
            (quote!(usize), self.for_keys("forget", &quote!()))
        } else {
            (quote!(bool), self.step(&hygienic!(call), "forget", &quote!()))
        };
        (output, quote!(#request #forget))
    }

    fn contains(&self) -> (TokenStream, TokenStream) {
        let request = self.if_enabled(&self.request(), quote!());
        let contains = self.for_keys("contains", &quote!());
        if self.options.batch.is_given() {
            (quote!(::std::vec::Vec<bool>), quote!(#request #contains))
        } else {
            (quote!(bool), hygienic!(#request let answers = { #contains }; answers[0]))
        }
    }

    /// Whether `set` takes its value as `impl Trait`, which is a generic argument of its own.
    pub(super) fn sets_any_type(&self) -> bool {
        may_be_alias(inside_ok_and_some(&self.function.output))
    }

    /// Adds the parameter for the value to `item`.
    fn set(&self, item: &mut ItemFn) -> (TokenStream, TokenStream) {
        let (private, output, value) = (&self.private, &self.function.output, hygienic!(new_value));
        let inner = inside_ok_and_some(output);
        // A named type, unlike `impl Trait`, lets the caller write `"text".into()`.
        item.sig.inputs.push(if self.sets_any_type() {
            parse_quote!(#value: impl #private::ValueOf<#inner>)
        } else {
            parse_quote!(#value: #inner)
        });
        let (begin, store, ttl_from) = (
            self.step(&hygienic!(call), "begin_set", &quote!()),
            self.step(&hygienic!(call), "store", &quote!()),
            self.ttl_from(),
        );
        let set = hygienic! {
            #begin;
            let equality = #private::value(&call).equality();
            let _ = call.settle(
                #private::ValueOf::<#output>::wrap(#private::ValueOf::<#inner>::wrap(#value)),
                |_| true,
                #ttl_from,
                equality,
            );
            #store;
        };
        (quote!(()), self.if_enabled(&self.request(), set))
    }

    /// It has a copy of the body. It cannot call the function, since an attribute cannot tell a free
    /// function from an associated one.
    fn refresh(&self, mut item: ItemFn, suffix: &str) -> TokenStream {
        let attributes = self.function.item.attrs.iter();
        item.attrs.extend(attributes.filter(|it| it.path().is_ident("allow")).cloned());
        // The function's own copy gets the warnings.
        item.attrs.push(parse_quote!(#[allow(warnings)]));
        with_body(item, self.computing(Some(suffix)))
    }

    fn clear(&self, item: &ItemFn, suffix: &str) -> TokenStream {
        let (ItemFn { attrs, vis, sig, .. }, private) = (item, &self.private);
        let (name, description) = (&sig.ident, self.description(suffix));
        let on_disk = self.options.disk.is_given();
        let dir = self.options.dir.value().filter(|dir| stands_alone(dir, self.function));
        let dir = match dir {
            Some(dir) => quote!(::core::option::Option::Some(#private::as_path(&(#dir)))),
            None => quote!(::core::option::Option::None),
        };
        hygienic! {
            #(#attrs)*
            #vis fn #name() {
                #description
                __MEMO_FUNCTION.clear(|| (), #on_disk, #dir);
            }
        }
    }
}

/// Whether the expression compiles in a sync function without arguments, generics or a result.
fn stands_alone(expression: &syn::Expr, function: &Function) -> bool {
    fn has_question_mark(tokens: TokenStream) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Punct(mark) => mark.as_char() == '?',
            TokenTree::Group(group) => has_question_mark(group.stream()),
            _ => false,
        })
    }
    let generics = &function.item.sig.generics;
    let mut names = Vec::from_iter(function.arguments.iter().map(|argument| &argument.ident));
    names.extend(generics.type_params().map(|parameter| &parameter.ident));
    names.extend(generics.const_params().map(|parameter| &parameter.ident));
    let is_local = |word: &Ident| names.contains(&word) || word == "await" || word == "return";
    let text = expression.to_token_stream().to_string();
    let is_formatted = |name: &&Ident| text.contains(&format!("{{{}", name.unraw()));
    !syntax::mentions(expression, &is_local)
        && !names.iter().any(is_formatted)
        && !has_question_mark(expression.to_token_stream())
}

fn last_segment(ty: &Type) -> Option<&syn::PathSegment> {
    if let Type::Path(path) = plain(ty) { path.path.segments.last() } else { None }
}

/// What is inside a `Result`, an `Option`, or one of each, as far as the names tell.
fn inside_ok_and_some(output: &Type) -> &Type {
    fn inside<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
        let segment = last_segment(ty).filter(|segment| segment.ident == wrapper)?;
        let PathArguments::AngleBracketed(generic) = &segment.arguments else { return None };
        generic.args.iter().find_map(|argument| match argument {
            GenericArgument::Type(ty) => Some(ty),
            _ => None,
        })
    }
    let peeled = |outer, inner| inside(output, outer).map(|ty| inside(ty, inner).unwrap_or(ty));
    peeled("Result", "Option").or_else(|| peeled("Option", "Result")).unwrap_or(output)
}

/// Whether the type may be a `Result` or an `Option` under another name.
fn may_be_alias(ty: &Type) -> bool {
    const KNOWN: &str = "bool char u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 \
        String PathBuf Vec Box Rc Arc Cow HashMap HashSet BTreeMap BTreeSet VecDeque";
    last_segment(ty).is_some_and(|segment| !KNOWN.split(' ').any(|name| segment.ident == name))
}

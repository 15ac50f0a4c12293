//! `#[derive(Key)]`: shows a type to the key serializer as plain `#[derive(Serialize)]` would.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Attribute, Data, DeriveInput, Error, Expr, Field, Fields, Ident, Result, ext::IdentExt,
    parse_quote,
};

use crate::syntax;

/// How a field counts.
enum FieldRule {
    Whole,
    Skip,
    File,
    With(Expr),
}

pub(crate) fn expand(input: &DeriveInput) -> TokenStream {
    let mut derive = Derive { runtime: syntax::default_runtime(), counted: Vec::new() };
    // After an error the impl is still emitted, so that the type's users raise none of their own.
    let body = derive.body(input).unwrap_or_else(Error::into_compile_error);
    let Derive { runtime, counted } = derive;
    let mut generics = input.generics.clone();
    for parameter in input.generics.type_params() {
        let name = &parameter.ident;
        let is_marker = |ty: &&syn::Type| matches!(ty, syn::Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "PhantomData"));
        let is_counted = counted
            .iter()
            .filter(|ty| !is_marker(ty))
            .any(|ty| syntax::mentions(ty, &|word| word == name));
        if is_counted && !has_deciding_bound(input, parameter) {
            generics.make_where_clause().predicates.push(parse_quote!(#name: #runtime::Key));
        }
    }
    let (name, (parameters, arguments, bounds)) = (&input.ident, generics.split_for_impl());
    quote_spanned! {Span::mixed_site()=>
        #[automatically_derived]
        impl #parameters #runtime::Key for #name #arguments #bounds {
            fn __memo_key<__S: #runtime::__private::serde::Serializer>(&self, out: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                #body
            }
        }
    }
}

fn has_deciding_bound(input: &DeriveInput, parameter: &syn::TypeParam) -> bool {
    let decides = |word: &Ident| word == "Key" || word == "Serialize";
    let mut predicates = input.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    syntax::mentions(&parameter.bounds, &decides)
        || predicates.any(|bound| {
            syntax::mentions(bound, &|word| *word == parameter.ident)
                && syntax::mentions(bound, &decides)
        })
}

struct Derive {
    runtime: syn::Path,
    /// The types of the fields that count as they are.
    counted: Vec<syn::Type>,
}

impl Derive {
    fn body(&mut self, input: &DeriveInput) -> Result<TokenStream> {
        for_each_option(&input.attrs, |name, meta| {
            if name != "crate" {
                return Err(meta.error(format!(
                    "on a type, write only `#[memo(crate = path)]`; `{name}` would go on a field"
                )));
            }
            self.runtime = meta.value()?.call(syn::Path::parse_mod_style)?;
            Ok(())
        })?;
        let name = input.ident.unraw().to_string();
        let arms = match &input.data {
            Data::Struct(data) => vec![self.arm(&quote!(Self), &data.fields, &name, None)?],
            Data::Enum(data) => {
                let arms = data.variants.iter().zip(0_u32..).map(|(variant, index)| {
                    for_each_option(&variant.attrs, |_, meta| {
                        Err(meta.error("`#[memo]` goes on a field, not on a variant"))
                    })?;
                    let ident = &variant.ident;
                    self.arm(
                        &quote!(Self::#ident),
                        &variant.fields,
                        &name,
                        Some((index, ident.unraw().to_string())),
                    )
                });
                arms.collect::<Result<_>>()?
            }
            Data::Union(data) => {
                return Err(Error::new_spanned(
                    data.union_token,
                    "a union cannot be a key; wrap it in a struct, and use `#[memo(with = function)]`",
                ));
            }
        };
        Ok(quote_spanned!(Span::mixed_site()=> match *self { #(#arms)* }))
    }

    fn arm(
        &mut self,
        path: &TokenStream,
        fields: &Fields,
        name: &str,
        variant: Option<(u32, String)>,
    ) -> Result<TokenStream> {
        let (mut bindings, mut parts) = (Vec::new(), Vec::new());
        for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
            let binding = format_ident!("field{index}", span = Span::mixed_site());
            if let Some(part) = self.part(field, &quote!(#binding))? {
                let label = field.ident.iter().map(|ident| ident.unraw().to_string());
                bindings.push(quote!(#member: ref #binding));
                parts.push(quote!(#(#label,)* &#part));
            }
        }
        let (serde, len) = (&self.runtime, parts.len());
        let serde = quote!(#serde::__private::serde);
        let (names, ending) = match variant {
            Some((index, variant)) => (quote!(#name, #index, #variant), "Variant"),
            None => (quote!(#name), "Struct"),
        };
        let method = |form: &str| {
            format_ident!(
                "serialize_{}",
                format!("{form}_{ending}").to_lowercase().replace("struct_struct", "struct")
            )
        };
        let (unit, newtype) = (method("unit"), method("newtype"));
        let form = if matches!(fields, Fields::Named(_)) { "Struct" } else { "Tuple" };
        let (open, by) = (
            method(form),
            format_ident!(
                "Serialize{}",
                format!("{form}{ending}").replace("StructStruct", "Struct")
            ),
        );
        let body = match (fields, &parts[..]) {
            (Fields::Unit, _) => {
                quote_spanned!(Span::mixed_site()=> #serde::Serializer::#unit(out, #names))
            }
            (Fields::Unnamed(_), [part]) if fields.len() == 1 => {
                quote_spanned!(Span::mixed_site()=> #serde::Serializer::#newtype(out, #names, #part))
            }
            _ => quote_spanned! {Span::mixed_site()=>
                let mut fields = #serde::Serializer::#open(out, #names, #len)?;
                #(#serde::ser::#by::serialize_field(&mut fields, #parts)?;)*
                #serde::ser::#by::end(fields)
            },
        };
        Ok(quote!(#path { #(#bindings,)* .. } => { #body }))
    }

    /// The field as a part of the key, unless it is skipped. `value` is a reference to it.
    fn part(&mut self, field: &Field, value: &TokenStream) -> Result<Option<TokenStream>> {
        let (runtime, span) = (&self.runtime, syntax::at(&field.ty));
        let whole = syntax::key_part(runtime, value, None, span);
        Ok(Some(match rule(field)? {
            FieldRule::Skip => return Ok(None),
            FieldRule::With(function) => syntax::key_part(
                runtime,
                &quote!(&(#function)(#value)),
                None,
                syntax::at(&function),
            ),
            FieldRule::Whole => {
                self.counted.push(field.ty.clone());
                whole
            }
            FieldRule::File => {
                self.counted.push(field.ty.clone());
                let paths = syntax::paths(runtime, value, span);
                quote!(#runtime::__private::WithFiles(#paths.given().unwrap_or_default(), #whole))
            }
        }))
    }
}

fn rule(field: &Field) -> Result<FieldRule> {
    let mut rule = FieldRule::Whole;
    for_each_option(&field.attrs, |name, meta| {
        let has_value = meta.input.peek(syn::Token![=]);
        let chosen = match name.to_string().as_str() {
            "skip" | "file" if has_value => {
                return Err(meta.error(format!("write this option as `#[memo({name})]`")));
            }
            "skip" => FieldRule::Skip,
            "file" => FieldRule::File,
            "with" => match has_value.then(|| meta.value()?.parse()).transpose()? {
                None | Some(Expr::Lit(_)) => {
                    return Err(meta
                        .error("write this option as `#[memo(with = function)]`, without quotes"));
                }
                Some(function) => FieldRule::With(function),
            },
            _ => return Err(syntax::unknown("option", name, &["skip", "file", "with"])),
        };
        match std::mem::replace(&mut rule, chosen) {
            FieldRule::Whole => Ok(()),
            _ => Err(meta.error("a field takes only one of `skip`, `file` and `with`; remove one")),
        }
    })?;
    Ok(rule)
}

fn for_each_option(
    attributes: &[Attribute],
    mut read: impl FnMut(&Ident, &syn::meta::ParseNestedMeta<'_>) -> Result<()>,
) -> Result<()> {
    let mut ours = attributes.iter().filter(|attribute| attribute.path().is_ident("memo"));
    ours.try_for_each(|attribute| {
        attribute.parse_nested_meta(|meta| read(meta.path.require_ident()?, &meta))
    })
}

//! `#[derive(Key)]`: shows a type to the key serializer as plain `#[derive(Serialize)]` would.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Attribute, Data, DeriveInput, Error, Expr, ExprLit, Field, Fields, Ident, Lit, LitStr, Result,
    ext::IdentExt, parse_quote,
};

use crate::syntax;

/// What a field's `#[memo]` attributes say.
#[derive(Default)]
struct FieldOptions {
    rule: FieldRule,
    rename: Option<LitStr>,
    /// The option's own token, for errors.
    skip_if_default: Option<Ident>,
}

/// How a field counts.
#[derive(Default)]
enum FieldRule {
    #[default]
    Whole,
    Skip,
    File,
    With(Expr),
}

pub(crate) fn expand(input: &DeriveInput) -> TokenStream {
    let mut derive =
        Derive { runtime: syntax::default_runtime(), counted: Vec::new(), defaulted: Vec::new() };
    // After an error the impl is still emitted, so that the type's users raise none of their own.
    let body = derive.body(input).unwrap_or_else(Error::into_compile_error);
    let Derive { runtime, counted, defaulted } = derive;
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
    let is_parameter = |word: &Ident| input.generics.type_params().any(|it| it.ident == *word);
    for ty in defaulted.iter().filter(|ty| syntax::mentions(ty, &is_parameter)) {
        generics.make_where_clause().predicates.push(parse_quote!(#ty: ::core::default::Default));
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
    /// The types of the fields with `skip_if_default`.
    defaulted: Vec<syn::Type>,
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
        let (mut bindings, mut parts, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        // For each part, the variable that says whether it is left out, if it ever is.
        let (mut skips, mut skip_tests) = (Vec::new(), Vec::new());
        for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
            let options = FieldOptions::of(field)?;
            let binding = format_ident!("field{index}", span = Span::mixed_site());
            let Some(part) = self.part(field, &options.rule, &quote!(#binding)) else { continue };
            let label = options.label(field);
            if let Some(label) = &label {
                check_unique(label, &mut labels)?;
            }
            let skip = format_ident!("skip{index}", span = Span::mixed_site());
            if options.skip_if_default.is_some() {
                let is_default = self.is_default(field, &options.rule, &part);
                skip_tests.push(quote!(let #skip = #is_default;));
            }
            skips.push(options.skip_if_default.map(|_| skip));
            bindings.push(quote!(#member: ref #binding));
            let label = label.iter();
            parts.push(quote!(#(#label,)* &#part));
        }
        let (serde, most, skipped) = (&self.runtime, parts.len(), skips.iter().flatten());
        let len = quote!(#most #(- #skipped as usize)*);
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
        let writes = parts.iter().zip(&skips).map(|(part, skip)| {
            let write = quote_spanned!(Span::mixed_site()=> #serde::ser::#by::serialize_field(&mut fields, #part)?;);
            skip.as_ref().map_or(write.clone(), |skip| quote!(if !#skip { #write }))
        });
        let body = match (fields, &parts[..]) {
            (Fields::Unit, _) => {
                quote_spanned!(Span::mixed_site()=> #serde::Serializer::#unit(out, #names))
            }
            (Fields::Unnamed(_), [part]) if fields.len() == 1 => {
                quote_spanned!(Span::mixed_site()=> #serde::Serializer::#newtype(out, #names, #part))
            }
            _ => quote_spanned! {Span::mixed_site()=>
                #(#skip_tests)*
                let mut fields = #serde::Serializer::#open(out, #names, #len)?;
                #(#writes)*
                #serde::ser::#by::end(fields)
            },
        };
        Ok(quote!(#path { #(#bindings,)* .. } => { #body }))
    }

    /// The field as a part of the key, unless it is skipped. `value` is a reference to it.
    fn part(
        &mut self,
        field: &Field,
        rule: &FieldRule,
        value: &TokenStream,
    ) -> Option<TokenStream> {
        let (runtime, span) = (&self.runtime, syntax::at(&field.ty));
        let whole = syntax::key_part(runtime, value, None, span);
        Some(match rule {
            FieldRule::Skip => return None,
            FieldRule::With(function) => {
                syntax::key_part(runtime, &quote!(&(#function)(#value)), None, syntax::at(function))
            }
            FieldRule::Whole => {
                self.counted.push(field.ty.clone());
                whole
            }
            FieldRule::File => {
                self.counted.push(field.ty.clone());
                let paths = syntax::paths(runtime, value, span);
                quote!(#runtime::__private::WithFiles(#paths.given().unwrap_or_default(), #whole))
            }
        })
    }

    /// An expression that says whether `part` is what the default of the field's type would give.
    fn is_default(&mut self, field: &Field, rule: &FieldRule, part: &TokenStream) -> TokenStream {
        let ty = &field.ty;
        self.defaulted.push(ty.clone());
        let value = quote_spanned!(syntax::at(ty)=> &<#ty as ::core::default::Default>::default());
        let (default, runtime) = (self.part(field, rule, &value), &self.runtime);
        quote!(#runtime::__private::has_same_key(&#part, &#default))
    }
}

/// Two fields of one name could swap values, or stand in for each other, under one key.
fn check_unique(label: &LitStr, taken: &mut Vec<String>) -> Result<()> {
    let name = label.value();
    if taken.contains(&name) {
        let message =
            format!("two fields would be named `{name}` in the key; `rename` one of them");
        return Err(Error::new_spanned(label, message));
    }
    taken.push(name);
    Ok(())
}

impl FieldOptions {
    fn of(field: &Field) -> Result<Self> {
        let mut options = Self::default();
        for_each_option(&field.attrs, |name, meta| options.read(name, meta))?;
        let error = |span, message: &str| Err(Error::new(span, message));
        let rename = options.rename.as_ref().map(LitStr::span);
        let skip_if_default = options.skip_if_default.as_ref().map(Ident::span);
        match (rename, skip_if_default, &options.rule) {
            (Some(span), _, FieldRule::Skip) | (_, Some(span), FieldRule::Skip) => error(
                span,
                "a field with `skip` is never in the key; remove this option, or `skip`",
            ),
            (Some(span), ..) if field.ident.is_none() => error(
                span,
                "this field counts by its position, and has no name in the key; remove `rename`",
            ),
            (_, Some(span), _) if field.ident.is_none() => error(
                span,
                "`skip_if_default` needs a named field: without this one, the next would take its position",
            ),
            _ => Ok(options),
        }
    }

    fn read(&mut self, name: &Ident, meta: &syn::meta::ParseNestedMeta<'_>) -> Result<()> {
        let has_value = meta.input.peek(syn::Token![=]);
        let value = || has_value.then(|| meta.value()?.parse::<Expr>()).transpose();
        let once = |is_repeated: bool| match is_repeated {
            true => Err(Error::new_spanned(name, format!("`{name}` is given twice; remove one"))),
            false => Ok(()),
        };
        let chosen = match name.to_string().as_str() {
            "skip" | "file" | "skip_if_default" if has_value => {
                return Err(meta.error(format!("write this option as `#[memo({name})]`")));
            }
            "skip_if_default" => return once(self.skip_if_default.replace(name.clone()).is_some()),
            "rename" => {
                let Some(Expr::Lit(ExprLit { lit: Lit::Str(old), .. })) = value()? else {
                    return Err(meta.error("write this option as `#[memo(rename = \"old_name\")]`"));
                };
                return once(self.rename.replace(old).is_some());
            }
            "skip" => FieldRule::Skip,
            "file" => FieldRule::File,
            "with" => match value()? {
                None | Some(Expr::Lit(_)) => {
                    return Err(meta
                        .error("write this option as `#[memo(with = function)]`, without quotes"));
                }
                Some(function) => FieldRule::With(function),
            },
            _ => {
                let known = ["skip", "file", "with", "rename", "skip_if_default"];
                return Err(syntax::unknown("option", name, &known));
            }
        };
        match std::mem::replace(&mut self.rule, chosen) {
            FieldRule::Whole => Ok(()),
            _ => Err(meta.error("a field takes only one of `skip`, `file` and `with`; remove one")),
        }
    }

    /// The field's name in the key, unless it counts by its position.
    fn label(&self, field: &Field) -> Option<LitStr> {
        let own = |ident: &Ident| LitStr::new(&ident.unraw().to_string(), ident.span());
        self.rename.clone().or_else(|| field.ident.as_ref().map(own))
    }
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

//! Parsers for the values that options take.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Error, Expr, Ident, Lit, LitStr, Result, ext::IdentExt, parse::ParseStream};

use crate::syntax;

/// Looks through the invisible group that `macro_rules!` puts around a fragment.
pub(crate) fn ungrouped(expression: &Expr) -> &Expr {
    match expression {
        Expr::Group(group) => ungrouped(&group.expr),
        other => other,
    }
}

pub(crate) fn literal(expression: &Expr) -> Option<&Lit> {
    match ungrouped(expression) {
        Expr::Lit(literal) => Some(&literal.lit),
        _ => None,
    }
}

pub(crate) fn fits_a_cache_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-".contains(c)
}

pub(super) fn cache_name(input: ParseStream<'_>) -> Result<String> {
    let expression: &Expr = &input.parse()?;
    let Some(Lit::Str(name)) = literal(expression) else {
        return Err(Error::new_spanned(
            expression,
            "expected a string literal, as in `cache = \"name\"`; for a run-time value, add `namespace = expr`",
        ));
    };
    let name = name.value();
    if (1..=64).contains(&name.len())
        && !name.starts_with('.')
        && name.chars().all(fits_a_cache_name)
    {
        return Ok(name);
    }
    Err(Error::new_spanned(
        expression,
        "a cache name is 1 to 64 of A-Z, a-z, 0-9, `_`, `.` and `-`, with no leading dot",
    ))
}

pub(super) fn version(input: ParseStream<'_>) -> Result<String> {
    let expression: &Expr = &input.parse()?;
    let text = match literal(expression) {
        Some(Lit::Int(number)) => number.base10_digits().into(),
        Some(Lit::Str(text)) => text.value(),
        _ => {
            let message = "expected an integer or a string literal, as in `version = 3`; for a run-time value, add `namespace = expr`";
            return Err(Error::new_spanned(expression, message));
        }
    };
    let is_id =
        |id: &str| id.len() == 16 && id.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    if text.strip_prefix('@').is_some_and(|id| !is_id(id)) {
        return Err(Error::new_spanned(
            expression,
            "after `@`, write the 16 hex digits of the code id that `memo why` shows",
        ));
    }
    Ok(text)
}

pub(super) fn expression(input: ParseStream<'_>) -> Result<Expr> {
    input.parse()
}

pub(super) fn module_path(input: ParseStream<'_>) -> Result<syn::Path> {
    syn::Path::parse_mod_style(input).map_err(|error| {
        Error::new(error.span(), "expected a path without quotes, as in `crate = path`")
    })
}

pub(super) fn codec_module(input: ParseStream<'_>) -> Result<syn::Path> {
    syn::Path::parse_mod_style(input).map_err(|error| {
        let message = "expected a module that has `write` and `read`, as in `codec = parquet`";
        Error::new(error.span(), message)
    })
}

pub(super) fn argument_name(input: ParseStream<'_>) -> Result<Ident> {
    Ident::parse_any(input)
        .map_err(|error| Error::new(error.span(), "expected the name of an argument"))
}

pub(crate) fn bare_name(expression: &Expr) -> Option<&Ident> {
    if let Expr::Path(path) = ungrouped(expression) { path.path.get_ident() } else { None }
}

pub(super) fn local_name(input: ParseStream<'_>) -> Result<Ident> {
    input.parse().map_err(|error| {
        Error::new(error.span(), "expected a name for the body to use, as in `checkpoint = saved`")
    })
}

pub(super) fn glob(input: ParseStream<'_>) -> Result<LitStr> {
    let message = "to leave out an argument, write `skip`; `ignore` takes globs for input folders";
    let glob: LitStr = input.parse().map_err(|error| Error::new(error.span(), message))?;
    let text = glob.value();
    if text.split('/').next() == Some("") || text.split('/').any(|part| part == "..") {
        return Err(Error::new(glob.span(), "expected a name, or a path inside the folder"));
    }
    Ok(glob)
}

pub(super) fn variable_name(input: ParseStream<'_>) -> Result<LitStr> {
    let name: LitStr = input.parse()?;
    if name.value().is_empty() || name.value().contains(['=', '\0']) {
        return Err(Error::new(name.span(), "expected the name of a variable"));
    }
    Ok(name)
}

/// The value of an option that takes a duration. Its tokens are a `Duration` expression.
pub(crate) enum Duration {
    Literal { text: String, value: std::time::Duration },
    Expression(Box<Expr>),
}

impl ToTokens for Duration {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Literal { value, .. } => {
                let (seconds, nanos) = (value.as_secs(), value.subsec_nanos());
                tokens.extend(quote!(::core::time::Duration::new(#seconds, #nanos)));
            }
            Self::Expression(expression) => expression.to_tokens(tokens),
        }
    }
}

pub(super) fn duration(input: ParseStream<'_>) -> Result<Duration> {
    let expression: Expr = input.parse()?;
    let text = match literal(&expression) {
        None => return Ok(Duration::Expression(expression.into())),
        Some(Lit::Str(text)) => text.value(),
        Some(_) => String::new(),
    };
    let value = humantime::parse_duration(&text.trim().to_lowercase()).map_err(|_| {
        let message = "this is not a duration: write a number and a unit, such as \"90s\", \"12h\" or \"7 days\", or a `Duration` expression";
        Error::new_spanned(&expression, message)
    })?;
    Ok(Duration::Literal { text, value })
}

/// The value of an option that takes a number of bytes.
pub(crate) enum Size {
    /// A `u64` expression.
    Constant(TokenStream),
    /// An integer of any type.
    Expression(Box<Expr>),
}

pub(super) fn size(input: ParseStream<'_>) -> Result<Size> {
    let expression: Expr = input.parse()?;
    let bytes = match literal(&expression) {
        // Such as `4 << 30`, which would be an `i32` if it were left to choose its type.
        None if syntax::words(&quote!(#expression)).is_empty() => {
            return Ok(Size::Constant(quote!(#expression)));
        }
        None => return Ok(Size::Expression(expression.into())),
        Some(Lit::Int(number)) => number.base10_parse().ok(),
        Some(Lit::Str(text)) => {
            text.value().trim().parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64())
        }
        Some(_) => None,
    };
    let message = "this is not a size: write a number and a unit, such as \"500MB\" or \"4GiB\", or a number of bytes";
    let bytes: u64 = bytes.ok_or_else(|| Error::new_spanned(&expression, message))?;
    Ok(Size::Constant(quote!(#bytes)))
}

/// A function that `controls` can add.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Control {
    Peek,
    Forget,
    Contains,
    Set,
    Refresh,
    Clear,
}

impl Control {
    const ALL: [Self; 6] =
        [Self::Peek, Self::Forget, Self::Contains, Self::Set, Self::Refresh, Self::Clear];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Peek => "peek",
            Self::Forget => "forget",
            Self::Contains => "contains",
            Self::Set => "set",
            Self::Refresh => "refresh",
            Self::Clear => "clear",
        }
    }
}

pub(super) fn control(input: ParseStream<'_>) -> Result<(Control, Ident)> {
    let name = Ident::parse_any(input)
        .map_err(|error| Error::new(error.span(), "expected the name of a control"))?;
    if let Some(control) = Control::ALL.into_iter().find(|control| name == control.name()) {
        return Ok((control, name));
    }
    let known = Control::ALL.map(Control::name).join("`, `");
    Err(Error::new(name.span(), format!("unknown control `{name}`; expected some of `{known}`")))
}

/// An argument that counts in the key under an earlier name.
pub(crate) struct Rename {
    pub(crate) new: Ident,
    pub(crate) old: Ident,
}

pub(super) fn rename(input: ParseStream<'_>) -> Result<Rename> {
    let new = argument_name(input)?;
    input.parse::<syn::Token![=]>()?;
    let expression: Expr = input.parse()?;
    let old = match literal(&expression) {
        Some(Lit::Str(old)) => old.parse_with(Ident::parse_any).ok(),
        _ => None,
    };
    let message = "expected the argument's old name in quotes";
    Ok(Rename { new, old: old.ok_or_else(|| Error::new_spanned(&expression, message))? })
}

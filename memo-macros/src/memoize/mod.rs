//! `#[memoize]`, a file for each stage: `options` and `function` read the input, `check` refuses
//! what cannot be right, `hazards` words warnings for what is suspect but must compile, and
//! `expand` writes the calls into the runtime.

mod check;
mod expand;
mod function;
mod hazards;
mod options;

use proc_macro2::TokenStream;

pub(crate) fn expand(written: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let options = syn::parse2(written.clone())?;
    let function = function::Function::parse(item)?;
    check::check(&options, &function)?;
    Ok(expand::Expansion::new(&options, &written, &function).items())
}

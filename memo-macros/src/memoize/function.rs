//! Reads the function: its arguments, its result and its body.

use proc_macro2::TokenStream;
use syn::{
    Attribute, Block, Error, Expr, FnArg, Ident, ItemFn, ReceiverKind, Result, ReturnType, Stmt,
    Type,
    ext::IdentExt,
    parse_quote,
    visit::{self, Visit},
};

use super::options::Options;
use crate::syntax;

pub(super) struct Function {
    pub(super) item: ItemFn,
    pub(super) arguments: Vec<Argument>,
    /// What the body evaluates to.
    pub(super) output: Type,
    pub(super) body: Block,
    pub(super) flavour: Flavour,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flavour {
    Sync,
    Async,
    /// An `async fn` that `#[async_trait]` has turned into `Box::pin(async move { … })`.
    Boxed,
}

/// A name that the signature binds. The body sees only the bound names of a pattern, so only they
/// are in the key.
pub(super) struct Argument {
    pub(super) ident: Ident,
    /// The type of the whole parameter.
    pub(super) ty: Type,
    /// Whether the name is the whole parameter, and not a part of a pattern.
    pub(super) is_whole: bool,
    pub(super) is_mut: bool,
    pub(super) cfgs: Vec<Attribute>,
}

impl Argument {
    pub(super) fn name(&self) -> String {
        self.ident.unraw().to_string()
    }

    pub(super) fn is_among<'a>(&self, names: impl IntoIterator<Item = &'a Ident>) -> bool {
        names.into_iter().any(|name| name.unraw() == self.ident.unraw())
    }

    /// Whether the argument's own value is part of the key. `key = …` replaces all arguments but
    /// `self` and input files.
    pub(super) fn is_keyed(&self, options: &Options) -> bool {
        let is_replaced =
            options.key.is_given() && self.ident != "self" && !self.is_among(options.file_names());
        !is_replaced && !self.is_among(options.skip.items())
    }

    /// The attribute that lets generated code use an argument whose name marks it as unused.
    pub(super) fn allow_underscore(&self) -> Option<Attribute> {
        self.name()
            .starts_with('_')
            .then(|| parse_quote!(#[allow(clippy::used_underscore_binding)]))
    }

    pub(super) fn reference(&self) -> Option<&syn::TypeReference> {
        match plain(&self.ty) {
            Type::Reference(reference) if self.is_whole => Some(reference),
            _ => None,
        }
    }
}

/// Looks through parentheses, and the invisible group around a `macro_rules!` fragment.
pub(super) fn plain(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => plain(&group.elem),
        Type::Paren(parenthesized) => plain(&parenthesized.elem),
        other => other,
    }
}

pub(super) fn cfgs(attributes: &[Attribute]) -> Vec<Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("cfg")).cloned().collect()
}

impl Function {
    pub(super) fn parse(tokens: TokenStream) -> Result<Self> {
        let item: ItemFn = syn::parse2(tokens.clone()).map_err(|error| {
            match syn::parse2::<syn::Item>(tokens) {
                Ok(_) => {
                    Error::new(error.span(), "`#[memoize]` goes on a function that has a body")
                }
                Err(_) => error,
            }
        })?;
        let arguments = item.sig.inputs.iter().flat_map(arguments).collect();
        let declared = match &item.sig.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => (**ty).clone(),
        };
        let (flavour, output, body) = match boxed(&declared, &item.block) {
            Some((output, body)) => (Flavour::Boxed, output, body),
            None if item.sig.asyncness.is_some() => {
                (Flavour::Async, declared, (*item.block).clone())
            }
            None => (Flavour::Sync, declared, (*item.block).clone()),
        };
        Ok(Self { item, arguments, output, body, flavour })
    }
}

fn arguments(parameter: &FnArg) -> Vec<Argument> {
    struct Bindings(Vec<syn::PatIdent>);
    impl Visit<'_> for Bindings {
        fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
            self.0.push(binding.clone());
            visit::visit_pat_ident(self, binding);
        }
    }
    match parameter {
        FnArg::Receiver(receiver) => {
            let ty = match &receiver.kind {
                ReceiverKind::Reference(and, lifetime, mutability) => {
                    parse_quote!(#and #lifetime #mutability Self)
                }
                ReceiverKind::Typed(_, ty) => (**ty).clone(),
                _ => parse_quote!(Self),
            };
            let ident = Ident::new("self", receiver.self_token.span);
            vec![Argument {
                ident,
                ty,
                is_whole: true,
                is_mut: receiver.mutability.is_some(),
                cfgs: Vec::new(),
            }]
        }
        FnArg::Typed(typed) => {
            let mut bindings = Bindings(Vec::new());
            bindings.visit_pat(&typed.pat);
            let argument = |binding: syn::PatIdent| Argument {
                is_whole: matches!(&*typed.pat, syn::Pat::Ident(whole) if whole.ident == binding.ident && whole.by_ref.is_none()),
                is_mut: binding.mutability.is_some(),
                ident: binding.ident,
                ty: (*typed.ty).clone(),
                cfgs: cfgs(&typed.attrs),
            };
            bindings.0.into_iter().map(argument).collect()
        }
    }
}

/// The output and the body of a method that `#[async_trait]` has rewritten.
fn boxed(declared: &Type, block: &Block) -> Option<(Type, Block)> {
    struct Output(Option<Type>);
    impl Visit<'_> for Output {
        fn visit_assoc_type(&mut self, binding: &syn::AssocType) {
            self.0.get_or_insert_with(|| binding.ty.clone());
        }
    }
    let [Stmt::Expr(Expr::Call(pin), None)] = &block.stmts[..] else { return None };
    let Expr::Async(future) =
        pin.args.first().filter(|_| syntax::mentions(declared, &|name| name == "async_trait"))?
    else {
        return None;
    };
    let mut output = Output(None);
    output.visit_type(declared);
    Some((output.0?, future.block.clone()))
}

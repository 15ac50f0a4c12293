//! Where each item starts and ends, and the parts of its header.

use super::attribute::Attribute;
use super::import::Path;
use super::prelude::takes_expressions;
use super::token::{
    Name, Token, TokenKind, after_angles, find, find_outside_angles, split_types, text_at,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ItemKind {
    Function,
    /// A `const` or a `static`.
    Value,
    /// A struct, an enum or a union.
    Type,
    Alias,
    Trait,
    Impl,
    Module,
    Use,
    ExternCrate,
    ExternBlock,
    MacroRules,
    /// A macro call where an item may stand.
    Invocation,
}

pub(crate) struct Declaration<'a> {
    pub(crate) form: ItemKind,
    pub(crate) name: Option<Name>,
    pub(crate) attributes: Vec<Attribute<'a>>,
    pub(crate) public: bool,
    /// All of it, with its attributes.
    pub(crate) tokens: &'a [Token],
    /// From the keyword on, or from the path of a macro call.
    pub(crate) rest: &'a [Token],
}

impl<'a> Declaration<'a> {
    /// The item that `tokens` start with.
    pub(crate) fn leading(tokens: &'a [Token]) -> Option<Self> {
        let (attributes, mut at) = Attribute::leading(tokens);
        let public = text_at(tokens, at) == "pub";
        if public {
            at += 1 + usize::from(text_at(tokens, at + 1) == "(");
        }
        while is_qualifier(tokens, at) {
            at += 1;
        }
        let rest = tokens.get(at..)?;
        let (form, name, length) = outline(rest)?;
        let length = length.min(rest.len());
        let name = name.map(|index| rest[index].text.clone());
        let (tokens, rest) = (&tokens[..at + length], &rest[..length]);
        Some(Self { form, name, attributes, public, tokens, rest })
    }

    /// The items of a file or a body, and whether it held nothing else.
    pub(crate) fn all(mut tokens: &'a [Token]) -> (Vec<Self>, bool) {
        let (mut declarations, mut complete) = (Vec::new(), true);
        while !tokens.is_empty() {
            let length = if text_at(tokens, 0) == "#" && text_at(tokens, 1) == "!" {
                3
            } else if let Some(declaration) = Self::leading(tokens) {
                let length = declaration.tokens.len();
                declarations.push(declaration);
                length
            } else {
                complete &= tokens[0].is(";");
                1
            };
            tokens = &tokens[length.min(tokens.len())..];
        }
        (declarations, complete)
    }

    /// The content of the item's last pair of braces, or the arguments of a macro call.
    pub(crate) fn body(&self) -> Option<&'a [Token]> {
        let last = match self.form {
            ItemKind::Invocation | ItemKind::MacroRules => self.rest.iter().rfind(|t| t.is_group()),
            _ => self.rest.last().filter(|token| token.is("{")),
        };
        last.map(Token::inner)
    }

    /// Every attribute that may apply, those under `cfg_attr` included.
    pub(crate) fn possible_attributes(&self) -> impl Iterator<Item = Attribute<'a>> {
        self.attributes.iter().flat_map(|attribute| attribute.unconditional())
    }
}

fn is_qualifier(tokens: &[Token], at: usize) -> bool {
    let Some(next) = tokens.get(at + 1) else {
        return false;
    };
    match &*tokens[at].text {
        "async" | "unsafe" | "safe" | "default" | "auto" => next.kind == TokenKind::Keyword,
        "const" => matches!(&*next.text, "fn" | "unsafe" | "async" | "extern"),
        "extern" => next.is("fn") || text_at(tokens, at + 2) == "fn",
        _ => tokens[at].kind == TokenKind::Literal && next.is("fn"),
    }
}

/// The form of the item at the start of `tokens`, the index of its name, and its length.
fn outline(tokens: &[Token]) -> Option<(ItemKind, Option<usize>, usize)> {
    let named = |index: usize| tokens.get(index).is_some_and(Token::is_ident).then_some(index);
    let to_semicolon = || find(tokens, 0, &[";"]) + 1;
    let to_body = || find_outside_angles(tokens, 0, &[";", "{"]) + 1;
    Some(match text_at(tokens, 0) {
        "fn" => (ItemKind::Function, Some(named(1)?), to_body()),
        "struct" | "enum" => (ItemKind::Type, Some(named(1)?), to_body()),
        "union" if named(1).is_some() => (ItemKind::Type, Some(1), to_body()),
        "trait" => (ItemKind::Trait, Some(named(1)?), to_body()),
        "mod" => (ItemKind::Module, Some(named(1)?), to_body()),
        "impl" => (ItemKind::Impl, None, to_body()),
        "type" => (ItemKind::Alias, Some(named(1)?), to_semicolon()),
        "use" => (ItemKind::Use, None, to_semicolon()),
        "const" | "static" => {
            let name = 1 + usize::from(matches!(text_at(tokens, 1), "mut" | "ref"));
            (text_at(tokens, name + 1) == ":")
                .then(|| (ItemKind::Value, Some(name), to_semicolon()))?
        }
        "extern" if text_at(tokens, 1) == "crate" => {
            (ItemKind::ExternCrate, Some(named(2)?), to_semicolon())
        }
        "extern" => (ItemKind::ExternBlock, None, to_body()),
        "macro_rules" if text_at(tokens, 1) == "!" => (ItemKind::MacroRules, Some(named(2)?), 4),
        _ => {
            let (_, bang) = Path::leading(tokens);
            if bang == 0 || text_at(tokens, bang) != "!" || !tokens.get(bang + 1)?.is_group() {
                return None;
            }
            (ItemKind::Invocation, None, bang + 2)
        }
    })
}

/// The parts of `impl Implemented for Subject`.
pub(crate) struct ImplHeader<'a> {
    pub(crate) implemented: Option<&'a [Token]>,
    pub(crate) subject: &'a [Token],
}

impl<'a> ImplHeader<'a> {
    pub(crate) fn of(tokens: &'a [Token]) -> Self {
        let tokens = tokens.get(find(tokens, 0, &["impl"]) + 1..).unwrap_or_default();
        let start = if text_at(tokens, 0) == "<" { after_angles(tokens, 0) } else { 0 };
        let end = find_outside_angles(tokens, start, &["where", "{"]);
        let (implemented, subject) = match find_outside_angles(&tokens[..end], start, &["for"]) {
            keyword if keyword < end => (Some(&tokens[start..keyword]), keyword + 1),
            _ => (None, start),
        };
        Self { implemented, subject: &tokens[subject..end] }
    }
}

/// The parts of a function's signature.
pub(crate) struct Signature<'a> {
    pub(crate) generics: &'a [Token],
    pub(crate) parameters: &'a [Token],
    pub(crate) output: &'a [Token],
    pub(crate) bounds: &'a [Token],
}

impl<'a> Signature<'a> {
    pub(crate) fn of(tokens: &'a [Token]) -> Option<Self> {
        let name = find(tokens, 0, &["fn"]) + 1;
        // Without a name it is a function pointer's type.
        let tokens = tokens.get(name + 1..).filter(|_| tokens[name].is_ident())?;
        let list = find_outside_angles(tokens, 0, &["("]);
        let parameters = tokens.get(list)?.inner();
        let body = find_outside_angles(tokens, list, &["{", ";"]);
        let bounds = find(&tokens[..body], list, &["where"]);
        Some(Self {
            generics: &tokens[..list],
            parameters,
            output: &tokens[list + 1..bounds],
            bounds: &tokens[bounds..body],
        })
    }
}

/// The generic parameters that an item declares.
pub(crate) fn generic_names(item: &[Token]) -> Vec<Name> {
    let keyword = find(item, 0, &["impl", "fn", "struct", "enum", "union", "trait", "type"]);
    let open = keyword + if text_at(item, keyword) == "impl" { 1 } else { 2 };
    if text_at(item, open) != "<" {
        return Vec::new();
    }
    let list = item.get(open + 1..after_angles(item, open) - 1).unwrap_or_default();
    let parameters = split_types(list).into_iter().filter_map(|parameter| {
        parameter.get(usize::from(text_at(parameter, 0) == "const")).filter(|t| t.is_ident())
    });
    parameters.map(|token| token.text.clone()).collect()
}

/// The written type of a struct's named field, once for each `cfg` alternative.
pub(crate) fn field_types<'a>(item: &'a [Token], field: &str) -> Vec<&'a [Token]> {
    let fields = item.last().filter(|body| body.is("{")).map_or(&[][..], Token::inner);
    let typed = split_types(fields).into_iter().filter_map(|tokens| {
        let colon = find(tokens, 0, &[":"]);
        tokens.get(colon + 1..).filter(|_| text_at(tokens, colon.wrapping_sub(1)) == field)
    });
    typed.collect()
}

/// Collects the items declared in the blocks of a body, but not those within such items.
pub(crate) fn find_nested<'a>(
    tokens: &'a [Token],
    is_block: bool,
    found: &mut Vec<Declaration<'a>>,
) {
    let (mut i, mut starts_statement) = (0, is_block);
    while i < tokens.len() {
        let token = &tokens[i];
        let may_be_item = starts_statement
            && match token.kind {
                TokenKind::Keyword => !matches!(token.text.as_bytes(), b"let" | b"if" | b"match"),
                TokenKind::Ident => {
                    matches!(text_at(tokens, i + 1).as_bytes(), b"!" | b"::") || token.is("union")
                }
                _ => matches!(token.text.as_bytes(), b"#" | b"::"),
            };
        if may_be_item && let Some(declaration) = Declaration::leading(&tokens[i..]) {
            i += declaration.tokens.len();
            let is_call = declaration.form == ItemKind::Invocation;
            let arguments = declaration.body().unwrap_or_default();
            if is_call && !Declaration::all(arguments).1 {
                find_nested(arguments, true, found);
            }
            if !is_call || !takes_expressions(Path::leading(declaration.rest).0.last()) {
                found.push(declaration);
            }
            continue;
        }
        if token.is_group() {
            find_nested(token.inner(), token.is("{"), found);
        }
        starts_statement = is_block && matches!(token.text.as_bytes(), b";" | b"{");
        i += 1;
    }
}

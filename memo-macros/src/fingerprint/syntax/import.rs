//! `use` trees, flattened.

use super::token::{Name, Token, TokenKind, split_types, text_at};

/// A path without its generic arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Path {
    /// It starts with `::`.
    pub(crate) global: bool,
    pub(crate) segments: Vec<Name>,
}

impl Path {
    /// The path that `tokens` start with, and its length in tokens.
    pub(crate) fn leading(tokens: &[Token]) -> (Self, usize) {
        let global = text_at(tokens, 0) == "::";
        let mut path = Self { global, segments: Vec::new() };
        let (mut i, mut length) = (usize::from(global), 0);
        while i < tokens.len() {
            if tokens[i].is_ident() {
                path.segments.push(tokens[i].text.clone());
            } else if tokens[i].is("$") && text_at(tokens, i + 1) == "crate" {
                path.segments.push("$crate".into());
                i += 1;
            } else {
                break;
            }
            length = i + 1;
            if text_at(tokens, length) != "::" {
                break;
            }
            i = length + 1;
        }
        (path, length)
    }

    pub(crate) fn last(&self) -> &str {
        self.segments.last().map_or("", |segment| segment)
    }

    pub(crate) fn text(&self) -> String {
        self.segments.join("::")
    }
}

/// One leaf of a `use` tree.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Import {
    pub(crate) path: Path,
    /// The name that it binds, `_`, or `*` for a glob.
    pub(crate) name: Name,
}

impl Import {
    /// The leaves of the tree between `use` and `;`. None if the tree has macro variables in it.
    pub(crate) fn flatten(tree: &[Token]) -> Option<Vec<Self>> {
        let mut imports = Vec::new();
        flatten_into(tree, &Path::default(), &mut imports)?;
        Some(imports)
    }

    /// A `use` statement for this leaf alone.
    pub(crate) fn to_tokens(&self) -> Vec<Token> {
        let mut tokens = vec![Token::new(TokenKind::Keyword, "use", 0)];
        for (i, segment) in self.path.segments.iter().enumerate() {
            if i > 0 || self.path.global {
                tokens.push(Token::punct("::"));
            }
            tokens.push(Token::ident(segment));
        }
        tokens.push(Token::new(TokenKind::Keyword, "as", 0));
        tokens.push(Token::new(TokenKind::Literal, &self.name, 0));
        tokens.push(Token::punct(";"));
        tokens
    }
}

fn flatten_into(tree: &[Token], prefix: &Path, imports: &mut Vec<Import>) -> Option<()> {
    let (own, length) = Path::leading(tree);
    let mut path = prefix.clone();
    path.global |= own.global;
    path.segments.extend(own.segments);
    if path.segments.len() > 1 && path.last() == "self" {
        path.segments.pop();
    }
    let rest = &tree[length + usize::from(text_at(tree, length) == "::")..];
    let name = match rest {
        [] => path.segments.last()?.clone(),
        [star] if star.is("*") => star.text.clone(),
        [keyword, name] if keyword.is("as") => name.text.clone(),
        [group] if group.is("{") => {
            let mut branches = split_types(group.inner()).into_iter();
            return branches.try_for_each(|branch| flatten_into(branch, &path, imports));
        }
        _ => return None,
    };
    imports.push(Import { path, name });
    Some(())
}

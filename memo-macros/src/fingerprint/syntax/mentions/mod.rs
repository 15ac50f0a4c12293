//! What a piece of code names: paths, methods, macros, conditions and files.
//!
//! When in doubt, the scan reports too much. A name is dismissed as a local variable only where
//! that variable is certainly in scope, and a variable's type is trusted only if nothing else may
//! bind the name.

mod bindings;
mod strings;

use std::collections::{BTreeMap, BTreeSet};

use super::attribute::Attribute;
use super::bounds::object_traits;
use super::condition::select_arms;
use super::declaration::Signature;
use super::import::Path;
use super::pattern::parameters;
use super::prelude::takes_expressions;
use super::token::{Name, Token, TokenKind, after_angles, closure_bar, find, text_at, walk};

/// How a path is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PathRole {
    Plain,
    /// A variable of this name is in scope.
    Variable,
    /// A trait of a `dyn` type.
    Object,
    /// A macro, a derive or an attribute.
    Macro,
    /// The path is given to a macro, which decides what it means and may add segments.
    Loose,
    /// Segments will be added: `path::$name`, `use path::*`.
    Prefix,
}

/// A macro call or an attribute's setting that reads a file or a variable.
#[derive(Clone)]
pub(crate) struct Embed {
    pub(crate) reader: Name,
    pub(crate) arguments: Vec<Token>,
}

#[derive(Default)]
pub(crate) struct Mentions {
    pub(crate) paths: BTreeSet<(Path, PathRole)>,
    /// Each method, with its receiver if that is a variable and fields of it.
    pub(crate) methods: BTreeSet<(Name, Vec<Name>)>,
    /// The names that a macro may use in any way.
    pub(crate) loose_names: BTreeSet<Name>,
    /// Whether this macro body may put an argument before a `::`.
    pub(crate) fills_prefixes: bool,
    /// Whether this macro body may put an argument after a `.` or a `::`.
    pub(crate) fills_members: bool,
    /// Whether this macro body reads doc comments.
    pub(crate) reads_docs: bool,
    pub(crate) conditions: Vec<Vec<Token>>,
    pub(crate) embeds: Vec<Embed>,
    /// The variables, with their type where it is written and they are bound only once.
    pub(crate) variables: BTreeMap<Name, Option<Vec<Token>>>,
}

impl Mentions {
    /// Scans an item or an expression in canonical form.
    pub(crate) fn of_code(tokens: &[Token]) -> Self {
        let mut scanner = Scanner::default();
        if let Some(signature) = Signature::of(tokens) {
            let parameters = scanner.declare(parameters(signature.parameters));
            scanner.in_scope = parameters;
        }
        scanner.list(tokens, ScanMode::Code);
        scanner.mentions
    }

    /// Scans a macro's body.
    pub(crate) fn of_template(tokens: &[Token]) -> Self {
        let mut scanner = Scanner::default();
        scanner.list(tokens, ScanMode::Loose);
        let mut mentions = scanner.mentions;
        walk(tokens, &mut |list, i| {
            if matches!(list[i].text.as_bytes(), b"$" | b"#")
                && !matches!(text_at(list, i + 1), "crate" | "[")
            {
                let before = text_at(list, i.wrapping_sub(1));
                mentions.fills_prefixes |= text_at(list, i + 2) == "::" || before == "use";
                mentions.fills_members |= matches!(before, "." | "::");
            }
        });
        mentions
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ScanMode {
    Code,
    /// The arguments of a well-known macro: code, with names inside its strings.
    Formatted,
    /// A macro's body, or the arguments of any other macro.
    Loose,
}

#[derive(Default)]
struct Scanner {
    mentions: Mentions,
    in_scope: Vec<Name>,
}

impl Scanner {
    fn list(&mut self, tokens: &[Token], mode: ScanMode) {
        let outer = self.in_scope.len();
        let mut i = 0;
        while i < tokens.len() {
            i = self.step(tokens, i, mode);
        }
        self.in_scope.truncate(outer);
    }

    /// Scans what starts at `i`, and returns the index after it.
    fn step(&mut self, tokens: &[Token], i: usize, mode: ScanMode) -> usize {
        let token = &tokens[i];
        match token.kind {
            TokenKind::Ident => return self.name(tokens, i, mode),
            TokenKind::Group => self.list(token.inner(), mode),
            TokenKind::Literal if mode != ScanMode::Code => self.format_string(token),
            TokenKind::Keyword if token.is("dyn") => {
                let traits = object_traits(tokens, i).into_iter();
                self.mentions.paths.extend(traits.map(|path| (path, PathRole::Object)));
            }
            TokenKind::Keyword if mode != ScanMode::Loose => return self.keyword(tokens, i, mode),
            TokenKind::Punct => return self.punctuation(tokens, i, mode),
            _ => {}
        }
        i + 1
    }

    fn punctuation(&mut self, tokens: &[Token], i: usize, mode: ScanMode) -> usize {
        match tokens[i].text.as_bytes() {
            b"#" => {
                if let Some((attribute, end)) = Attribute::at(tokens, i) {
                    self.attribute(attribute);
                    return end;
                }
            }
            b"$" if text_at(tokens, i + 1) == "crate" => return self.path(tokens, i, mode),
            b"$" if tokens.get(i + 1).is_some_and(Token::is_ident) => {
                let is_matcher = text_at(tokens, i + 2) == ":"
                    && is_fragment(text_at(tokens, i + 3))
                    && !matches!(text_at(tokens, i + 4), "(" | "::");
                return i + if is_matcher { 4 } else { 2 };
            }
            b"::" if tokens.get(i + 1).is_some_and(Token::is_ident) => {
                // After `<T as Trait>` or `$module`, this continues a path; elsewhere it starts
                // one.
                if i > 0
                    && (tokens[i - 1].is(">")
                        || !matches!(tokens[i - 1].kind, TokenKind::Punct | TokenKind::Keyword))
                {
                    for name in Path::leading(&tokens[i..]).0.segments {
                        self.mentions.methods.insert((name, Vec::new()));
                    }
                }
                return self.path(tokens, i, mode);
            }
            b"|" if mode != ScanMode::Loose => {
                if let Some(close) = closure_bar(tokens, i) {
                    let bound = self.declare(parameters(&tokens[i + 1..close]));
                    let end = find(tokens, close, &[",", ";", "=>"]);
                    self.with(&bound, &tokens[i + 1..close], mode);
                    // After `<` or another bar, that comma may not be the closure's end.
                    if find(tokens, close + 1, &["<", "|"]) >= end {
                        self.with(&bound, &tokens[close + 1..end], mode);
                        return end;
                    }
                    return close + 1;
                }
            }
            _ => {}
        }
        i + 1
    }

    fn name(&mut self, tokens: &[Token], i: usize, mode: ScanMode) -> usize {
        let name = &tokens[i].text;
        let next = text_at(tokens, i + 1);
        match text_at(tokens, i.wrapping_sub(1)).as_bytes() {
            b"." if mode == ScanMode::Loose || matches!(next, "(" | "::") => {
                let mut receiver = receiver(&tokens[..i - 1]);
                let is_known = |name: &Name| &**name == "self" || self.in_scope.contains(name);
                if mode == ScanMode::Loose || !receiver.first().is_some_and(is_known) {
                    receiver.clear();
                }
                self.mentions.methods.insert((name.clone(), receiver));
                i + 1
            }
            b"." | b"fn" => i + 1,
            _ if next == ":" && mode != ScanMode::Loose => i + 1,
            _ if &**name == "macro_rules" && next == "!" => {
                self.list(tokens.get(i + 3).map_or(&[], Token::inner), ScanMode::Loose);
                i + 4
            }
            _ => self.path(tokens, i, mode),
        }
    }

    fn path(&mut self, tokens: &[Token], start: usize, mode: ScanMode) -> usize {
        let (mut path, length) = Path::leading(&tokens[start..]);
        let mut end = start + length;
        while text_at(tokens, end) == "::" && text_at(tokens, end + 1) == "<" {
            let close = after_angles(tokens, end + 1);
            self.list(&tokens[end + 1..close], mode);
            end = close;
            if text_at(tokens, end) == "::" {
                let (more, length) = Path::leading(&tokens[end..]);
                path.segments.extend(more.segments);
                end += length;
            }
        }
        if text_at(tokens, end) == "!"
            && let Some(arguments) = tokens.get(end + 1).filter(|token| token.is_group())
        {
            self.macro_call(path, arguments.inner(), mode);
            return end + 2;
        }
        if mode == ScanMode::Loose {
            self.mentions.loose_names.extend(path.segments.iter().cloned());
            self.forget_types(&tokens[start..end]);
        }
        let role = match path.segments.as_slice() {
            [name] if !path.global && self.in_scope.contains(name) => PathRole::Variable,
            _ if mode == ScanMode::Loose && matches!(text_at(tokens, end), "::" | "as") => {
                PathRole::Prefix
            }
            _ if mode == ScanMode::Loose => PathRole::Loose,
            _ => PathRole::Plain,
        };
        self.mentions.paths.insert((path, role));
        end.max(start + 1)
    }

    fn macro_call(&mut self, path: Path, arguments: &[Token], mode: ScanMode) {
        let name = path.last();
        if name == "cfg" {
            self.mentions.conditions.push(arguments.to_vec());
            return;
        }
        if name == "cfg_select" {
            let arms = select_arms(arguments).into_iter();
            self.mentions.conditions.extend(arms.map(|(predicate, _)| predicate.to_vec()));
        }
        if matches!(name, "env" | "option_env")
            || name.contains("include")
            || name.split('_').skip(1).any(|word| word == "file")
        {
            self.mentions.embeds.push(Embed { reader: name.into(), arguments: arguments.to_vec() });
        }
        let is_known = mode != ScanMode::Loose && takes_expressions(name);
        self.list(arguments, if is_known { ScanMode::Formatted } else { ScanMode::Loose });
        self.mentions.paths.insert((path, PathRole::Macro));
    }
}

/// The variable and fields that `tokens` end with, such as `self.words`.
fn receiver(tokens: &[Token]) -> Vec<Name> {
    let mut chain = Vec::new();
    let mut end = tokens.len();
    while end > 0 && tokens[end - 1].is_ident() {
        chain.insert(0, tokens[end - 1].text.clone());
        match text_at(tokens, end.wrapping_sub(2)) {
            "." => end -= 2,
            "::" | "$" => break,
            _ => return chain,
        }
    }
    Vec::new()
}

fn is_fragment(name: &str) -> bool {
    matches!(
        name,
        "block"
            | "expr"
            | "ident"
            | "item"
            | "lifetime"
            | "literal"
            | "meta"
            | "pat"
            | "pat_param"
            | "path"
            | "stmt"
            | "tt"
            | "ty"
            | "vis"
    )
}

//! Attributes: which of them can change a result, and which options of `#[memoize]` can.

use super::import::Path;
use super::logging::only_reads;
use super::meanings::UsualNames;
use super::prelude::is_builtin_derive;
use super::token::{Name, Token, spell, split_expressions, text_at, walk};

/// One attribute, as the tokens between its brackets.
#[derive(Clone, Copy)]
pub(crate) struct Attribute<'a>(pub(crate) &'a [Token]);

impl<'a> Attribute<'a> {
    /// The outer or inner attribute that starts at `index`, and the index after it.
    pub(crate) fn at(tokens: &'a [Token], index: usize) -> Option<(Self, usize)> {
        if text_at(tokens, index) != "#" {
            return None;
        }
        let group = index + 1 + usize::from(text_at(tokens, index + 1) == "!");
        (text_at(tokens, group) == "[").then(|| (Self(tokens[group].inner()), group + 1))
    }

    /// The attributes that `tokens` start with, and the index after them.
    pub(crate) fn leading(tokens: &'a [Token]) -> (Vec<Self>, usize) {
        let (mut attributes, mut index) = (Vec::new(), 0);
        while let Some((attribute, next)) = Self::at(tokens, index) {
            attributes.push(attribute);
            index = next;
        }
        (attributes, index)
    }

    /// As `leading`, but only for inner attributes, `#![…]`.
    pub(crate) fn inner(tokens: &'a [Token]) -> (Vec<Self>, usize) {
        let count = (0..).take_while(|i| text_at(tokens, i * 3 + 1) == "!").count();
        Self::leading(&tokens[..tokens.len().min(count * 3)])
    }

    /// Every attribute that may apply to an item, those under `cfg_attr` included.
    pub(crate) fn possible(item: &'a [Token]) -> impl Iterator<Item = Self> {
        Self::leading(item).0.into_iter().flat_map(Self::unconditional)
    }

    pub(crate) fn path(self) -> &'a [Token] {
        let length = self.0.iter().take_while(|token| token.is_ident() || token.is("::")).count();
        &self.0[..length]
    }

    /// The last segment of the path.
    pub(crate) fn name(self) -> &'a str {
        self.path().last().map_or("", |token| &token.text)
    }

    pub(crate) fn arguments(self) -> &'a [Token] {
        self.0.get(self.path().len()).map_or(&[], Token::inner)
    }

    /// The string in `name = "string"`.
    pub(crate) fn value(self) -> Option<String> {
        self.0.get(self.path().len() + 1)?.string()
    }

    /// The condition of a `cfg_attr`, and the attributes that it guards.
    pub(crate) fn conditional(self) -> Option<(&'a [Token], Vec<Self>)> {
        if self.name() != "cfg_attr" {
            return None;
        }
        let mut parts = split_expressions(self.arguments()).into_iter();
        Some((parts.next()?, parts.map(Self).collect()))
    }

    /// The attributes that this one may stand for, whatever the conditions.
    pub(crate) fn unconditional(self) -> Vec<Self> {
        match self.conditional() {
            Some((_, guarded)) => guarded.into_iter().flat_map(Self::unconditional).collect(),
            None => vec![self],
        }
    }

    /// The macros of a `derive`.
    pub(crate) fn derives(self) -> impl Iterator<Item = Path> {
        let list = if self.name() == "derive" { self.arguments() } else { &[] };
        split_expressions(list).into_iter().map(|derive| Path::leading(derive).0)
    }

    /// Whether the attribute may be a macro, or a macro's setting, that adds items or methods.
    pub(crate) fn decorates(self) -> bool {
        match self.name() {
            "cfg" | "repr" | "serde" | "path" | "macro_use" | "track_caller" | "target_feature"
            | "no_mangle" | "export_name" | "unsafe" => false,
            "derive" => self.derives().any(|path| {
                !is_builtin_derive(path.last())
                    && !matches!(path.last(), "Serialize" | "Deserialize" | "Error" | "Key")
            }),
            _ => !self.is_inert(),
        }
    }

    /// The attribute's identifiers and strings. A macro may use any of them to name what it adds.
    pub(crate) fn words(self) -> Vec<Name> {
        let mut words = Vec::new();
        walk(self.0, &mut |tokens, i| {
            words.extend(tokens[i].is_ident().then(|| tokens[i].text.clone()));
            words.extend(tokens[i].string().map(Name::from));
        });
        words
    }

    /// Whether the attribute affects only documentation, lints, optimization or logging.
    pub(crate) fn is_inert(self) -> bool {
        match text_at(self.0, 0) {
            "doc"
            | "allow"
            | "warn"
            | "deny"
            | "forbid"
            | "expect"
            | "deprecated"
            | "must_use"
            | "inline"
            | "cold"
            | "non_exhaustive"
            | "automatically_derived"
            | "rustfmt"
            | "clippy"
            | "diagnostic"
            | "coverage"
            | "macro_export" => true,
            "instrument" | "tracing" => {
                let mut options = split_expressions(self.arguments()).into_iter();
                let fields = options.find(|option| text_at(option, 0) == "fields");
                let fields = fields.and_then(<[Token]>::last).map_or(&[][..], Token::inner);
                self.name() == "instrument" && only_reads(fields, &mut UsualNames)
            }
            _ => self
                .conditional()
                .is_some_and(|(_, guarded)| guarded.into_iter().all(Self::is_inert)),
        }
    }

    pub(crate) fn to_tokens(self) -> [Token; 2] {
        [Token::punct("#"), Token::group("[", self.0.to_vec())]
    }
}

/// `#[name(arguments)]`.
pub(crate) fn attribute(name: &str, arguments: Vec<Token>) -> [Token; 2] {
    Attribute(&[Token::ident(name), Token::group("(", arguments)]).to_tokens()
}

/// The attributes that may rewrite the content of their item.
pub(crate) fn decorations(attributes: &[Attribute<'_>]) -> Vec<Token> {
    let decorates = |each: &&Attribute<'_>| each.unconditional().iter().any(|a| a.decorates());
    attributes.iter().filter(decorates).flat_map(|each| each.to_tokens()).collect()
}

/// The options of `#[memoize]` that shape the key or decide what is stored, in a fixed order.
///
/// The code lists the options that do not count, so that a new option counts by default.
pub(crate) fn significant_options(options: &[Token]) -> Vec<&[Token]> {
    let mut options = split_expressions(options);
    options.retain(|option| {
        !matches!(
            text_at(option, 0),
            "cache"
                | "memory"
                | "disk"
                | "ttl"
                | "stale_if_error"
                | "valid_if"
                | "enabled"
                | "dir"
                | "max_entries"
                | "wait"
                | "batch_size"
                | "controls"
                | "crate"
                | "restore"
                | "checkpoint"
                | "costly"
                | "migrate"
                | "rename"
                | "max_bytes"
                | "weigh"
                | "idle"
                | "ttl_from"
                | "stale_while_refresh"
                | "cache_err"
                | "compress"
                | "remote"
        )
    });
    options.sort_by_cached_key(|option| spell(option));
    options
}

/// The value of the `version` option.
pub(crate) fn pinned_version(options: &[Token]) -> Option<&[Token]> {
    let options = split_expressions(options);
    options.into_iter().find(|option| text_at(option, 0) == "version")?.get(2..)
}

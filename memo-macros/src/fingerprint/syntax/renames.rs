//! Undoes `rename(new = "old")`, so that a renamed parameter leaves the function's hash as it was.
//!
//! The hashed text must mean what the real text means. So a name is replaced only if every use of
//! it is certainly the variable, and nothing else in the function has the old name.

use super::attribute::Attribute;
use super::declaration::Signature;
use super::mentions::Mentions;
use super::token::{Name, Token, TokenKind, split_expressions, text_at, walk};

/// The pairs of a new and an old name in the `rename` option of a function's attributes.
pub(crate) fn renames(memoize: Option<Attribute<'_>>) -> Vec<(Name, Name)> {
    let options = split_expressions(memoize.map_or(&[], Attribute::arguments));
    let lists = options.into_iter().filter(|option| text_at(option, 0) == "rename");
    let pairs = lists.filter_map(|option| option.get(1)).flat_map(|l| split_expressions(l.inner()));
    pairs
        .filter_map(|pair| Some((pair.first()?.text.clone(), pair.get(2)?.string()?.into())))
        .collect()
}

/// A function in canonical form with `old` for the variable `new`, if that means the same.
pub(crate) fn with_old_name(function: &[Token], new: &Name, old: &str) -> Option<Vec<Token>> {
    let mentions = Mentions::of_code(function);
    let attributes = Attribute::leading(function).0;
    // An attribute's macro, an included file or an unknown macro may use any name in any way.
    let mut is_safe = attributes.iter().all(|each| matches!(each.name(), "cfg" | "memoize"))
        && mentions.embeds.iter().all(|embed| &*embed.reader != "include")
        && !mentions.loose_names.contains(new)
        && Signature::of(function).is_some();
    walk(function, &mut |list, i| {
        let is_name = list[i].is(old) && text_at(list, i.wrapping_sub(1)) != ".";
        is_safe &= !is_name && !list[i].may_format(old);
    });
    is_safe.then(|| Renamer { new, old }.list(function, false))?
}

struct Renamer<'a> {
    new: &'a str,
    old: &'a str,
}

impl Renamer<'_> {
    fn list(&self, tokens: &[Token], may_be_fields: bool) -> Option<Vec<Token>> {
        (0..tokens.len()).map(|i| self.token(tokens, i, may_be_fields)).collect()
    }

    fn token(&self, tokens: &[Token], i: usize, may_be_fields: bool) -> Option<Token> {
        let back = |distance: usize| text_at(tokens, i.wrapping_sub(distance));
        let (token, next) = (&tokens[i], text_at(tokens, i + 1));
        if token.is_group() {
            let follows_type = back(1).starts_with(char::is_uppercase) || back(1) == ">";
            let is_struct = token.is("{") && (follows_type || token.inner().len() > 1);
            let inner = self.list(token.inner(), is_struct)?;
            let called = if back(1) == "!" { back(2) } else { "" };
            return Some(Token::group(&token.text, self.arguments(called, inner)?));
        }
        if !token.is(self.new) || back(1) == "." {
            return Some(token.clone());
        }
        let before = (1..).map(back).find(|text| !matches!(*text, "ref" | "mut"));
        let is_field = may_be_fields
            && matches!(before, Some("" | "," | "["))
            && matches!(next, "" | "," | ":");
        let is_item = matches!(back(1), "::" | "as" | "use" | "fn") || matches!(next, "::" | "!");
        (!is_field && !is_item).then(|| Token::ident(self.old))
    }

    /// Renames in the format string among the arguments of the macro `called`.
    fn arguments(&self, called: &str, mut arguments: Vec<Token>) -> Option<Vec<Token>> {
        let position = match called {
            "format" | "format_args" | "print" | "println" | "eprint" | "eprintln" | "panic"
            | "unreachable" | "anyhow" | "bail" => 0,
            "write" | "writeln" => split_expressions(&arguments).first()?.len() + 1,
            "" | "vec" => return Some(arguments),
            // Other macros may quote their arguments, or take a format string anywhere.
            _ => {
                let mut is_used = false;
                walk(&arguments, &mut |list, i| {
                    is_used |= list[i].is(self.old) || list[i].may_format(self.new);
                });
                return (!is_used).then_some(arguments);
            }
        };
        if let Some(literal) = arguments.get_mut(position).filter(|t| t.may_format(self.new)) {
            *literal = Token::new(TokenKind::Literal, &self.format_string(&literal.text)?, 0);
        }
        Some(arguments)
    }

    fn format_string(&self, mut text: &str) -> Option<String> {
        let mut renamed = String::new();
        while let Some(open) = text.find('{') {
            let is_escape = text[open + 1..].starts_with('{');
            let (before, rest) = text.split_at(open + 1 + usize::from(is_escape));
            renamed.push_str(before);
            text = rest;
            let placeholder = if is_escape { "" } else { &rest[..rest.find('}')?] };
            let (argument, format) = placeholder.split_once(':').unwrap_or((placeholder, ""));
            if format.contains(&format!("{}$", self.new)) || before.ends_with("\\u{") {
                return None;
            }
            if argument.trim_end() == self.new {
                renamed.push_str(self.old);
                text = &rest[self.new.len()..];
            }
        }
        Some(renamed + text)
    }
}

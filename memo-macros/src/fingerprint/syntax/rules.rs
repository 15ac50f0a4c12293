//! The parts of a `macro_rules!`.

use super::prelude::takes_expressions;
use super::token::{Name, Token, find, text_at, walk};

/// All the rules of a macro: what stands within its outer delimiters.
pub(crate) fn rule_list(definition: &[Token]) -> &[Token] {
    definition.last().map_or(&[], Token::inner)
}

/// The matcher and the body of each rule.
fn rules(definition: &[Token]) -> impl Iterator<Item = (&[Token], &[Token])> {
    let rules = rule_list(definition);
    rules.windows(3).filter(|rule| rule[1].is("=>")).map(|rule| (rule[0].inner(), rule[2].inner()))
}

/// What each rule of a macro expands to.
pub(crate) fn rule_bodies(definition: &[Token]) -> impl Iterator<Item = &[Token]> {
    rules(definition).map(|(_, body)| body)
}

/// The top-level tokens that a macro expands to, with each repetition taken once.
pub(crate) fn top_level(definition: &[Token]) -> Vec<Token> {
    rule_bodies(definition).flat_map(unrepeated).collect()
}

fn unrepeated(tokens: &[Token]) -> Vec<Token> {
    let (mut out, mut i) = (Vec::new(), 0);
    while let Some(token) = tokens.get(i) {
        if token.is("$") && text_at(tokens, i + 1) == "(" {
            out.extend(unrepeated(tokens[i + 1].inner()));
            i = find(tokens, i + 2, &["*", "+", "?"]);
        } else if token.is_group() {
            out.push(Token::group(&token.text, unrepeated(token.inner())));
        } else {
            out.push(token.clone());
        }
        i += 1;
    }
    out
}

/// The literal words in a macro's matchers, such as `inner` in `(@inner $name:ident)`.
pub(crate) fn keywords(definition: &[Token]) -> Vec<Name> {
    let mut keywords = Vec::new();
    for (matcher, _) in rules(definition) {
        walk(matcher, &mut |list, i| {
            let back = |distance: usize| text_at(list, i.wrapping_sub(distance));
            let is_variable = back(1) == "$" || back(1) == ":" && back(3) == "$";
            keywords.extend((list[i].is_ident() && !is_variable).then(|| list[i].text.clone()));
        });
    }
    keywords
}

/// The parts of macro call arguments, outside functions, that may name a declared item. They
/// exclude `keywords` and attributes, and end at the first function or impl.
pub(crate) fn passed_on(tokens: &[Token], keywords: &[Name]) -> Vec<Token> {
    let (mut passed, mut i) = (Vec::new(), 0);
    while let Some(token) = tokens.get(i) {
        let back = |distance: usize| text_at(tokens, i.wrapping_sub(distance));
        let inner = token.inner();
        if token.is_group() && back(1) == "!" && !takes_expressions(back(2)) {
            let names = &inner[..find(inner, 0, &["fn", "impl"])];
            let is_name = |&at: &usize| {
                text_at(names, at.wrapping_sub(1)) != "#" && !keywords.contains(&names[at].text)
            };
            let names = (0..names.len()).filter(is_name).map(|at| names[at].clone());
            passed.push(Token::group("(", names.collect()));
        }
        passed.extend(passed_on(inner, keywords));
        i = 1 + if token.is("fn") { find(tokens, i, &["{", ";"]) } else { i };
    }
    passed
}

/// The name of the first `$variable`.
pub(crate) fn first_variable(tokens: &[Token]) -> Option<&str> {
    let mut first = None;
    walk(tokens, &mut |list, i| first = first.or(list[i].is("$").then(|| text_at(list, i + 1))));
    first
}

/// Replaces each `$variable` that has a value.
pub(crate) fn fill<'a>(
    tokens: &[Token],
    value: &dyn Fn(&str) -> Option<&'a [Token]>,
) -> Vec<Token> {
    let (mut filled, mut i) = (Vec::new(), 0);
    while let Some(token) = tokens.get(i) {
        if let Some(value) = token.is("$").then(|| value(text_at(tokens, i + 1))).flatten() {
            filled.extend_from_slice(value);
            i += 1;
        } else if token.is_group() {
            filled.push(Token::group(&token.text, fill(token.inner(), value)));
        } else {
            filled.push(token.clone());
        }
        i += 1;
    }
    filled
}

/// Whether the name at `i` is a whole argument, and so may name a macro that another macro will
/// call.
pub(crate) fn stands_alone(tokens: &[Token], i: usize) -> bool {
    matches!(text_at(tokens, i + 1), "" | "," | ";" | "=>")
        && !matches!(text_at(tokens, i.wrapping_sub(1)), "$" | ".")
}

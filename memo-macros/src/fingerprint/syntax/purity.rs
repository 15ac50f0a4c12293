//! Which expressions plainly have no side effects.

use super::meanings::NameInfo;
use super::token::{Token, TokenKind, find, text_at};

/// Methods that, by firm convention, only read their receiver.
const GETTERS: &str = "abs as_bytes as_deref as_micros as_millis as_nanos as_path as_ref as_secs \
    as_secs_f32 as_secs_f64 as_slice as_str capacity ceil clone contains contains_key dim display \
    elapsed ends_with extension file_name file_stem first floor is_empty is_err is_nan is_none \
    is_ok is_some len ncols nrows round shape sqrt starts_with to_lowercase to_owned to_str \
    to_string to_string_lossy to_uppercase to_vec trim unwrap_or unwrap_or_default";
/// Methods that only read their receiver if they have an argument. Without one, they consume a
/// thread or an iterator.
const PURE_WITH_ARGUMENT: &str = "join max min repeat";
/// Getters that make a new iterator, which may then be used up.
const ITERATOR_GETTERS: &str = "chars iter keys split_whitespace values";
const ADAPTERS: &str =
    "cloned collect copied count enumerate last max min next product rev skip sum take";
/// Adapters that call their argument, so the argument must be visibly pure too.
const CLOSURE_ADAPTERS: &str = "all any filter map";

pub(super) fn is_pure(tokens: &[Token], meanings: &mut dyn NameInfo) -> bool {
    tokens.iter().enumerate().all(|(i, token)| {
        let before = |distance: usize| text_at(tokens, i.wrapping_sub(distance));
        match token.kind {
            TokenKind::Keyword => {
                matches!(&*token.text, "_" | "as" | "true" | "false" | "if" | "else")
            }
            TokenKind::Punct if token.is("=") => {
                matches!(before(1), "<" | ">") && before(2) != before(1)
            }
            TokenKind::Punct if token.is("$") => meanings.has_pure_arguments(),
            TokenKind::Punct => !token.is("?"),
            TokenKind::Group => {
                let is_applied = i > 0
                    && (matches!(tokens[i - 1].kind, TokenKind::Ident | TokenKind::Group)
                        || before(1) == ">");
                let allowed = if before(1) == "!" && i > 1 && tokens[i - 2].is_ident() {
                    matches!(before(2), "format" | "format_args" | "line" | "file" | "module_path")
                } else {
                    !(token.is("(") && is_applied) || is_pure_call(&tokens[..=i], meanings)
                };
                allowed && is_pure(token.inner(), meanings)
            }
            _ => true,
        }
    })
}

/// Whether a `for` loop over this expression leaves it unchanged.
pub(super) fn is_pure_to_iterate(tokens: &[Token], meanings: &mut dyn NameInfo) -> bool {
    let is_new = text_at(tokens, 0) == "&" && !meanings.has_effects("iter")
        || find(tokens, 0, &["..", "..="]) < tokens.len()
        || is_new_iterator(tokens);
    is_new && is_pure(tokens, meanings)
}

/// Whether the call at the end of `tokens` has no side effects. Its arguments are not checked.
fn is_pure_call(tokens: &[Token], meanings: &mut dyn NameInfo) -> bool {
    let Some((receiver, method, arguments)) = last_method(tokens) else {
        let back = |distance: usize| text_at(tokens, tokens.len().wrapping_sub(distance));
        return matches!(
            (back(4), back(3), back(2)),
            ("process", "::", "id") | ("thread", "::", "current") | ("Instant", "::", "now")
        );
    };
    if lists(ADAPTERS, method) && is_new_iterator(receiver) {
        return true;
    }
    if lists(CLOSURE_ADAPTERS, method) {
        return text_at(arguments, 0) == "|" && is_new_iterator(receiver);
    }
    let is_getter = lists(GETTERS, method)
        || lists(ITERATOR_GETTERS, method)
        || lists(PURE_WITH_ARGUMENT, method) && !arguments.is_empty()
        || method == "id" && text_at(receiver, receiver.len().wrapping_sub(2)) == "current";
    is_getter && !meanings.has_effects(method)
}

fn is_new_iterator(tokens: &[Token]) -> bool {
    last_method(tokens).is_some_and(|(receiver, method, _)| {
        lists(ITERATOR_GETTERS, method)
            || (lists(ADAPTERS, method) || lists(CLOSURE_ADAPTERS, method))
                && is_new_iterator(receiver)
    })
}

/// The receiver, the name and the arguments of the method call that `tokens` end with.
fn last_method(tokens: &[Token]) -> Option<(&[Token], &str, &[Token])> {
    let (arguments, mut callee) = tokens.split_last().filter(|(last, _)| last.is("("))?;
    if callee.last()?.is(">") {
        let turbofish = callee.windows(2).rposition(|pair| pair[0].is("::") && pair[1].is("<"))?;
        callee = Some(&callee[..turbofish])
            .filter(|_| !callee[turbofish..].iter().any(|token| token.is("(")))?;
    }
    match callee {
        [receiver @ .., dot, name] if dot.is(".") => {
            Some((receiver, &name.text, arguments.inner()))
        }
        _ => None,
    }
}

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

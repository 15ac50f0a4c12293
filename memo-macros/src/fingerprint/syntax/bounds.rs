//! Recognizes trait bounds, where a path can only name a trait.

use super::import::Path;
use super::prelude::is_plain_type;
use super::token::{Token, after_angles, find_outside_angles, text_at, walk};

/// Whether the path at `i` is a bound: `T: Path`, `dyn Path`, `A + Path`.
pub(crate) fn is_bound(tokens: &[Token], i: usize) -> bool {
    let back = |distance: usize| text_at(tokens, i.wrapping_sub(distance));
    match back(1) {
        // A colon starts a bound if it follows a type. After a variable, a field or a constant, it
        // starts a type.
        ":" => {
            let is_type = back(2).starts_with(char::is_uppercase)
                || is_plain_type(back(2))
                || matches!(back(2), ">" | "[" | "(")
                || back(3) == "$";
            is_type && !matches!(back(3), "const" | "static" | "ref" | "mut")
        }
        // An `impl` that starts an item is followed by the implemented trait or type, which is not
        // a bound.
        "impl" => !matches!(back(2), "" | "unsafe" | ";" | "{"),
        "dyn" | "+" => true,
        // `for<'a> Path`
        ">" => {
            let open = tokens[..i].iter().rposition(|token| token.is("<"));
            open.is_some_and(|open| text_at(tokens, open.wrapping_sub(1)) == "for")
        }
        _ => false,
    }
}

/// The traits that a header or a signature uses as bounds.
pub(crate) fn bound_paths(tokens: &[Token]) -> Vec<Path> {
    let mut paths = Vec::new();
    walk(tokens, &mut |list, i| {
        let path = Path::leading(&list[i..]).0;
        if path.last().starts_with(char::is_uppercase) && is_bound(list, i) {
            paths.push(path);
        }
    });
    paths
}

/// The traits of the object whose `dyn` stands at `i`.
pub(super) fn object_traits(tokens: &[Token], mut i: usize) -> Vec<Path> {
    let mut paths = Vec::new();
    while matches!(text_at(tokens, i), "dyn" | "+") {
        i = if text_at(tokens, i + 1) == "for" { after_angles(tokens, i + 2) } else { i + 1 };
        let (path, length) = Path::leading(tokens.get(i..).unwrap_or_default());
        paths.extend((length > 0).then_some(path));
        i = find_outside_angles(tokens, i, &["+", ",", ">", ";", "=", "{", "|", "where"]);
    }
    paths
}

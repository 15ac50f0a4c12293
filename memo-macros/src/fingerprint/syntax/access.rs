//! Whether code reads a static or changes it, judging by the methods that it calls on it.

use super::token::{Token, contains, split_expressions, text_at, walk};

#[derive(Clone, Copy, Default)]
pub(crate) struct Access {
    pub(crate) reads: bool,
    pub(crate) writes: bool,
    /// Whether it calls `get`, as on a cell that something else has filled.
    pub(crate) gets: bool,
    /// Whether it fills the cell if that is empty.
    pub(crate) initializes: bool,
}

impl Access {
    /// Adds what `tokens` do with the static `name`.
    pub(crate) fn add(&mut self, tokens: &[Token], name: &str) {
        walk(tokens, &mut |list, i| {
            if list[i].is(name) && text_at(list, i + 1) != ":" {
                self.add_use(&list[..i], &list[i + 1..]);
            }
        });
    }

    fn add_use(&mut self, before: &[Token], after: &[Token]) {
        let is_locked = matches!(text_at(after, 1), "lock" | "write" | "borrow_mut");
        let after = after_guards(after);
        let method = if text_at(after, 0) == "." { text_at(after, 1) } else { "" };
        let arguments = after.get(2).map_or(&[][..], Token::inner);
        let writes = match method {
            "set" | "store" | "swap" | "with_borrow_mut" | "insert" | "push" | "push_str"
            | "extend" | "clear" | "remove" | "clone_from" => true,
            // A string's `replace` takes two arguments, and changes nothing.
            "replace" => split_expressions(arguments).len() == 1,
            "with" => contains(arguments, "borrow_mut") || contains(arguments, "set"),
            "" => {
                let mut statement = before.iter().rev().take_while(|t| !t.is(";") && !t.is("{"));
                matches!(text_at(after, 0), "=" | "+=" | "-=" | "*=" | "|=")
                    || before.last().is_some_and(|token| token.is("mut"))
                    || is_locked && statement.any(|token| token.is("mut"))
            }
            _ => method.starts_with("fetch_"),
        };
        self.writes |= writes;
        self.reads |= !writes;
        self.gets |= matches!(method, "get" | "wait");
        self.initializes |= method.starts_with("get_or_") || method == "try_insert";
    }
}

/// Skips the locks, unwrappings, fields and indices that lead to the value.
fn after_guards(mut tokens: &[Token]) -> &[Token] {
    loop {
        let is_call = text_at(tokens, 2) == "(";
        let length = match (text_at(tokens, 0), text_at(tokens, 1)) {
            ("?" | "[", _) => 1,
            (".", _) if !is_call && text_at(tokens, 2) != "::" => 2,
            (".", "unwrap" | "expect" | "unwrap_or_else" | "lock" | "write" | "borrow_mut") => 3,
            _ => return tokens,
        };
        tokens = tokens.get(length..).unwrap_or_default();
    }
}

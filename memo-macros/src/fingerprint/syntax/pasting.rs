//! The names that `paste!` and its like put together.

use super::token::{Token, TokenKind, find, text_at, walk};

/// One name that is put together from pieces.
pub(crate) struct Pasted<'a> {
    pieces: &'a [Token],
    /// Whether it follows a `.` or a `::`.
    pub(crate) is_member: bool,
    /// Whether a `::` follows it.
    pub(crate) is_prefix: bool,
}

/// Finds `[<a $b>]` and `concat_idents!(name = a, $b { … })`.
pub(crate) fn pasted(tokens: &[Token]) -> Vec<Pasted<'_>> {
    let mut found = Vec::new();
    walk(tokens, &mut |list, i| {
        let (inner, back) = (list[i].inner(), |n: usize| text_at(list, i.wrapping_sub(n)));
        match inner {
            [open, pieces @ .., close] if list[i].is("[") && open.is("<") && close.is(">") => {
                let is_prefix = text_at(list, i + 1) == "::";
                found.push(Pasted { pieces, is_member: matches!(back(1), "." | "::"), is_prefix });
            }
            _ if back(2) == "concat_idents" && back(1) == "!" => {
                let start = if text_at(inner, 1) == "=" { 2 } else { 0 };
                let pieces = &inner[start..find(inner, start, &["{"])];
                found.push(Pasted { pieces, is_member: true, is_prefix: true });
            }
            _ => {}
        }
    });
    found
}

/// The starts of the names to which `seq!` adds a number, as in `step~N`.
pub(crate) fn numbered_stems(tokens: &[Token]) -> Vec<&str> {
    let mut stems = Vec::new();
    walk(tokens, &mut |list, i| {
        stems.extend((list[i].is_ident() && text_at(list, i + 1) == "~").then_some(&*list[i].text));
    });
    stems
}

impl Pasted<'_> {
    /// The names that may result, with each of `fillers` for each macro variable. None if they
    /// cannot be listed.
    pub(crate) fn names(&self, fillers: &[String]) -> Option<Vec<String>> {
        const MAX_COMBINATIONS: usize = 4096;
        let (mut names, mut i) = (vec![String::new()], 0);
        while let Some(piece) = self.pieces.get(i) {
            i += 1;
            let mut texts = match piece.kind {
                _ if piece.is(",") => continue,
                _ if piece.is("$") => {
                    i += 1;
                    fillers.to_vec()
                }
                TokenKind::Group | TokenKind::Punct => return None,
                _ => vec![piece.string().unwrap_or_else(|| piece.text.to_string())],
            };
            for text in &mut texts {
                *text = text.trim_start_matches("r#").trim_matches('\'').replace('-', "_");
            }
            while text_at(self.pieces, i) == ":" {
                let case = text_at(self.pieces, i + 1);
                texts = texts.iter().map(|text| with_case(text, case)).collect::<Option<_>>()?;
                i += 2;
            }
            if names.len() * texts.len() > MAX_COMBINATIONS {
                return None;
            }
            let longer = names.iter().flat_map(|a| texts.iter().map(move |b| format!("{a}{b}")));
            names = longer.collect();
        }
        Some(names)
    }
}

fn with_case(text: &str, case: &str) -> Option<String> {
    let with_previous = text.chars().zip("_".chars().chain(text.chars()));
    Some(match case {
        "lower" => text.to_lowercase(),
        "upper" => text.to_uppercase(),
        "snake" => {
            let split = with_previous.flat_map(|(letter, previous)| {
                (letter.is_uppercase() && previous != '_')
                    .then_some('_')
                    .into_iter()
                    .chain([letter])
            });
            String::from_iter(split).to_lowercase()
        }
        "camel" => {
            let letters = with_previous.filter(|(letter, _)| *letter != '_');
            let letters = letters.map(|(letter, previous)| match previous {
                '_' => letter.to_uppercase().to_string(),
                _ if previous.is_uppercase() => letter.to_lowercase().to_string(),
                _ => letter.to_string(),
            });
            letters.collect()
        }
        _ => return None,
    })
}

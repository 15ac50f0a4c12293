//! Reads what `type_name` says: a function's path and generic arguments from a closure in it, and
//! the identity of a value's type.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use crate::runtime::{self, sync::RwLock};

/// `<app::Image<'_, u8> as app::Load<i8>>::load<u16>::{{closure}}`, taken apart.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct FunctionPath {
    /// For people: `<app::Image as app::Load>::load`.
    pub(super) name: String,
    /// For the code's id, which is the same for every type: `app::Load::load`.
    pub(super) path: String,
    /// `app::Image<u8>`, `i8`, `u16`.
    pub(super) types: Vec<String>,
}

impl FunctionPath {
    /// `suffix` is what the function's name has beyond the memoized one's, such as `_peek`.
    pub(super) fn of(closure: &str, suffix: &str) -> Self {
        let mut text = without_lifetimes(closure);
        while text.ends_with("::{{closure}}") {
            text.truncate(text.len() - "::{{closure}}".len());
        }
        let finish = |plain: String| plain.strip_suffix(suffix).map(str::to_owned).unwrap_or(plain);
        let name = finish(without_arguments(&text, &mut Vec::new()));
        let mut types = Vec::new();
        if let Some((own, rest)) = qualified(&text) {
            types.push(own.into());
            text = rest;
        }
        let path = finish(without_arguments(&text, &mut types));
        Self { name, path, types }
    }

    /// Drops the function's last generic argument, which it must have.
    pub(super) fn drop_last_type(&mut self) {
        let list = self.types.pop().unwrap_or_default();
        let mut nesting = 0;
        let commas = depths(&list).filter(|&(_, c, depth)| {
            nesting += i32::from("([".contains(c)) - i32::from(")]".contains(c));
            c == ',' && depth == 0 && nesting == 0
        });
        self.types.extend(commas.last().map(|(at, ..)| list[..at].to_owned()));
    }
}

/// Compilers differ in whether they print lifetimes, and all that they print are erased.
fn without_lifetimes(name: &str) -> String {
    let spellings = ["<'_>", "'_, ", ", '_", " + '_"];
    spellings
        .iter()
        .fold(name.to_owned(), |name, lifetime| name.replace(lifetime, ""))
        .replace("<'_>", "")
        .replace("&'_ ", "&")
}

/// The positions in `text`, each with how deep in angle brackets it is. A bracket is inside itself.
fn depths(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let mut depth = 0_usize;
    text.char_indices().map(move |(at, c)| {
        depth += usize::from(c == '<');
        let here = depth;
        if c == '>' && !text[..at].ends_with('-') {
            depth = depth.saturating_sub(1);
        }
        (at, c, here)
    })
}

/// The end of the bracket that `text` starts with.
fn closing(text: &str) -> Option<usize> {
    depths(text)
        .find(|&(at, c, depth)| c == '>' && depth == 1 && !text[..at].ends_with('-'))
        .map(|(at, ..)| at)
}

/// Splits `<Own as Trait>::rest` into `Own` and `Trait::rest`.
fn qualified(text: &str) -> Option<(&str, String)> {
    let end = closing(text).filter(|_| text.starts_with('<'))?;
    let (at, ..) = depths(&text[..end])
        .find(|&(at, _, depth)| depth == 1 && text[at..].starts_with(" as "))?;
    Some((&text[1..at], format!("{}{}", &text[at + " as ".len()..end], &text[end + 1..])))
}

/// Moves each list of generic arguments, which follows a name, from `text` to `types`.
fn without_arguments(mut text: &str, types: &mut Vec<String>) -> String {
    let mut plain = String::new();
    while let Some(open) = text.find('<') {
        plain.push_str(&text[..open]);
        text = &text[open..];
        match closing(text).filter(|_| plain.ends_with(|c: char| c.is_alphanumeric() || c == '_')) {
            Some(close) => {
                types.push(text[1..close].into());
                text = &text[close + 1..];
            }
            None => {
                plain.push('<');
                text = &text[1..];
            }
        }
    }
    plain + text
}

/// The checksum of a type's name without its modules, so that two programs agree on it.
pub(super) fn checksum(name: &'static str) -> u64 {
    #[derive(Default)]
    struct Checksums(RwLock<BTreeMap<&'static str, u64>>);
    impl runtime::Service for Checksums {}

    let checksums = &runtime::service::<Checksums>().0;
    let known = checksums.read().get(name).copied();
    known.unwrap_or_else(|| {
        *checksums.write().entry(name).or_insert(xxh3_64(without_modules(name).as_bytes()))
    })
}

pub(super) fn without_modules(name: &str) -> String {
    let name = without_lifetimes(name);
    let words = name.split_inclusive(|c: char| !(c.is_alphanumeric() || "_:{}".contains(c)));
    words.filter_map(|word| word.rsplit("::").next()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(closure: &str) -> (String, Vec<String>) {
        let FunctionPath { path, types, .. } = FunctionPath::of(closure, "");
        (path, types)
    }

    #[test]
    fn generic_arguments_and_self_leave_the_path() {
        for (closure, path, types) in [
            ("a::f::{{closure}}::{{closure}}", "a::f", &[][..]),
            ("a::f<&'_ str, fn(u8) -> u8, 3>::{{closure}}", "a::f", &["&str, fn(u8) -> u8, 3"]),
            ("a::S<'_, u8>::m<u16>::{{closure}}", "a::S::m", &["u8", "u16"]),
            ("a::S<'_, '_>::m::{{closure}}", "a::S::m", &[]),
            ("<a::S<'_, u8> as a::T<i8>>::d::{{closure}}", "a::T::d", &["a::S<u8>", "i8"]),
            (
                "a::z::<impl a::T<u8> for V<i8>>::e::{{closure}}",
                "a::z::<impl a::T for V>::e",
                &["u8", "i8"],
            ),
        ] {
            assert_eq!(
                parts(closure),
                (path.into(), types.iter().map(ToString::to_string).collect())
            );
        }
    }

    #[test]
    fn a_control_has_its_functions_path() {
        assert_eq!(
            FunctionPath::of("<a::S as a::T>::f_peek<u8>::{{closure}}", "_peek"),
            FunctionPath::of("<a::S as a::T>::f<u8>::{{closure}}", ""),
        );
    }

    #[test]
    fn short_names_keep_the_structure() {
        assert_eq!(
            without_modules(std::any::type_name::<Vec<(String, Option<[u8; 2]>)>>()),
            "Vec<(String, Option<[u8; 2]>)>"
        );
    }
}

//! Tells secrets by their names, and keeps their values out of messages.

const WORDS: [&str; 13] = [
    "secret",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "apikey",
    "accesskey",
    "privatekey",
    "apitoken",
    "authtoken",
    "accesstoken",
    "bearertoken",
    "refreshtoken",
];

/// What stands in a message for a secret's value.
pub(crate) const HIDDEN: &str = "<hidden>";

fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}

/// Whether the name is surely a secret's. A bare `token` or `key` is too often a word of a text, or
/// a map's key.
pub(crate) fn is_secret(name: &str) -> bool {
    let name = plain(name);
    WORDS.iter().any(|word| name.contains(word))
}

/// As [`is_secret`], for an environment variable, where a token is rarely anything else.
pub(crate) fn is_secret_variable(name: &str) -> bool {
    is_secret(name) || name.to_lowercase().ends_with("_token")
}

/// As [`is_secret`], where a mistake only makes a message say less.
pub(crate) fn may_be_secret(name: &str) -> bool {
    let endings = ["token", "pwd", "auth", "authorization", "bearer", "cookie", "jwt"];
    is_secret(name) || endings.iter().any(|ending| plain(name).ends_with(ending))
}

/// A key's text, or a piece of it, without the value of any field that may be a secret.
pub(crate) fn redacted(text: &str) -> String {
    let (mut shown, mut rest) = (String::new(), text);
    while let Some(open) = rest.find('"') {
        let (before, after) = rest.split_at(open + value_len(&rest[open..], true));
        shown.push_str(before);
        rest = after;
        if let Some(value) =
            after.strip_prefix(": ").filter(|_| may_be_secret(before[open..].trim_matches('"')))
        {
            shown.extend([": ", HIDDEN]);
            rest = &value[value_len(value, false)..];
        }
    }
    shown + rest
}

/// The length of the value that `text` starts with; all of it, if it was cut short.
fn value_len(text: &str, is_string: bool) -> usize {
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' if is_quoted && is_string => return at + 1,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b',' | b']' | b'}' | b')' if depth == 0 => return at,
            b'[' | b'{' | b'(' => depth += 1,
            b']' | b'}' | b')' => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_field_is_hidden_at_any_depth_and_when_cut_short() {
        for (text, shown) in [
            (
                r#"{"password": "a\", b", "user": "password"}"#,
                r#"{"password": <hidden>, "user": "password"}"#,
            ),
            (r#"[{"X-Api-Key": {"a": [1, 2]}}, 3]"#, r#"[{"X-Api-Key": <hidden>}, 3]"#),
            (r#"{"n": 1, "hf_token": "abc... blake3:00"#, r#"{"n": 1, "hf_token": <hidden>"#),
        ] {
            assert_eq!(redacted(text), shown);
        }
    }
}

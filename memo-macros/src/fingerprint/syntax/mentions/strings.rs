//! The names in attributes and format strings, where text may hold code.

use super::{Embed, PathRole, ScanMode, Scanner};
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::lex::lex;
use crate::fingerprint::syntax::token::{Token, split_expressions, text_at};

impl Scanner {
    pub(super) fn attribute(&mut self, attribute: Attribute<'_>) {
        if let Some((condition, guarded)) = attribute.conditional() {
            self.mentions.conditions.push(condition.to_vec());
            guarded.into_iter().for_each(|guarded| self.attribute(guarded));
            return;
        }
        match attribute.name() {
            "cfg" => self.mentions.conditions.push(attribute.arguments().to_vec()),
            "derive" => {
                self.mentions.paths.extend(attribute.derives().map(|path| (path, PathRole::Macro)));
            }
            "memoize" => {
                for option in split_expressions(attribute.arguments()) {
                    let value = option.get(1..).unwrap_or_default();
                    self.list(value, ScanMode::Code);
                    if text_at(option, 0) == "codec" {
                        for function in ["::write", "::read"] {
                            self.list(&[value, &lex(function)].concat(), ScanMode::Code);
                        }
                    }
                }
            }
            "repr" | "link" => {}
            name => {
                self.mentions.paths.insert((Path::leading(attribute.path()).0, PathRole::Macro));
                self.settings(attribute.0, name == "serde");
            }
        }
    }

    /// Scans an attribute's `key = value` and `key(…)`, where strings may hold code.
    fn settings(&mut self, tokens: &[Token], is_serde: bool) {
        for setting in split_expressions(tokens) {
            match (text_at(setting, 0), text_at(setting, 1)) {
                (
                    "rename" | "rename_all" | "rename_all_fields" | "alias" | "tag" | "content",
                    _,
                ) if is_serde || setting.iter().any(|token| token.string().is_some()) => {}
                (key, "=") => {
                    self.list(&setting[2..], ScanMode::Loose);
                    if !is_serde && names_file(key, &setting[2..]) {
                        let arguments = setting[2..].to_vec();
                        self.mentions.embeds.push(Embed { reader: "attribute".into(), arguments });
                    }
                    for mut code in setting.iter().filter_map(Token::string) {
                        if key == "with" {
                            code = format!("{code}::serialize, {code}::deserialize");
                        }
                        self.list(&lex(&code), ScanMode::Loose);
                    }
                }
                (_, "(") if setting.len() == 2 => {
                    if !is_serde {
                        self.list(&setting[..1], ScanMode::Code);
                    }
                    self.settings(setting[1].inner(), is_serde);
                }
                _ if is_serde => {}
                _ => self.list(setting, ScanMode::Loose),
            }
        }
    }

    /// Finds the names in `{name}` and `{:width$}`.
    pub(super) fn format_string(&mut self, literal: &Token) {
        let Some(text) = literal.string().filter(|text| text.contains('{')) else {
            return;
        };
        for placeholder in text.replace("{{", "").split('{').skip(1) {
            let placeholder = placeholder.split('}').next().unwrap_or_default();
            let (argument, format) = placeholder.split_once(':').unwrap_or((placeholder, ""));
            let counts = format.split_inclusive('$').filter_map(|part| {
                part.strip_suffix('$')?.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()
            });
            for name in counts.map(|name| name.trim_start_matches('0')).chain([argument]) {
                self.list(&lex(name), ScanMode::Code);
            }
        }
    }
}

/// Whether a setting gives its macro a file or a folder to read, and not, say, a route.
fn names_file(key: &str, value: &[Token]) -> bool {
    let text = value.first().and_then(Token::string).unwrap_or_default();
    matches!(key.rsplit('_').next(), Some("path" | "file" | "folder" | "dir" | "grammar"))
        && !text.starts_with('/')
        && text.contains(char::is_alphanumeric)
}

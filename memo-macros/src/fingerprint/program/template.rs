//! Finds the names that a macro's output may use.

use std::rc::Rc;

use super::{CrateId, ItemId, Program};
use crate::fingerprint::syntax::declaration::ItemKind;
use crate::fingerprint::syntax::lex::lex;
use crate::fingerprint::syntax::mentions::Mentions;
use crate::fingerprint::syntax::rules::rule_list;
use crate::fingerprint::syntax::token::{Token, contains, text_at, walk};

impl Program {
    pub(super) fn template(&mut self, id: ItemId) -> Rc<Mentions> {
        if let Some(known) = self.templates.get(&id) {
            return known.clone();
        }
        let writer = self.item(id);
        let mentions = Rc::new(if writer.form == ItemKind::Function {
            let mut items = self.krate(writer.krate).items.iter();
            let reads_docs = items.any(|id| contains(&self.items[id.0].tokens, "\"doc\""));
            Mentions { reads_docs, ..Mentions::of_template(&self.quotations(writer.krate)) }
        } else {
            let tokens = self.canonical(&writer.tokens, writer.scope);
            let rules = rule_list(&tokens);
            Mentions { reads_docs: matches_docs(rules), ..Mentions::of_template(rules) }
        });
        self.templates.insert(id, mentions.clone());
        mentions
    }

    /// The code that a procedural macro's crate may emit: its `quote!` bodies and its string
    /// literals.
    fn quotations(&self, krate: CrateId) -> Vec<Token> {
        let mut code = Vec::new();
        for &id in &self.krate(krate).items {
            walk(&self.items[id.0].tokens, &mut |tokens, i| {
                if tokens[i].text.contains("quote") && text_at(tokens, i + 1) == "!" {
                    code.extend(tokens.get(i + 2).cloned());
                } else if let Some(text) = tokens[i].string() {
                    code.push(Token::group("{", lex(&text)));
                }
            });
        }
        code
    }
}

/// Whether a rule's matcher has `#[doc = $text:literal]`.
fn matches_docs(rules: &[Token]) -> bool {
    let mut matches = false;
    walk(rules, &mut |tokens, i| {
        matches |=
            tokens[i].is("doc") && text_at(tokens, i + 2) == "$" && text_at(tokens, i + 4) == ":";
    });
    matches
}

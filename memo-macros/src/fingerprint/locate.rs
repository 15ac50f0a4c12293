//! Finds the memoized function among the items of the crate being compiled.

use std::path::PathBuf;

use super::program::{ItemId, Program};
use super::syntax::attribute::Attribute;
use super::syntax::declaration::ItemKind;
use super::syntax::token::{Token, walk};

/// A line of a source file.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Position {
    pub(super) file: PathBuf,
    pub(super) line: usize,
}

/// The memoized function, as the attribute received it.
pub(super) struct MemoizedFunction {
    pub(super) name: String,
    /// With its `#[memoize]` attribute.
    pub(super) tokens: Vec<Token>,
    /// The position of the attribute. None in an editor that does not provide it.
    pub(super) attribute: Option<Position>,
    /// The position of the function's name. It is somewhere else if the name was passed to a macro.
    pub(super) name_position: Option<Position>,
}

/// The function's item, and the macro calls or enclosing items that generate it.
pub(super) struct Located {
    pub(super) function: ItemId,
    pub(super) hosts: Vec<ItemId>,
    /// The macro calls that enclose the function, which may add bounds to it.
    pub(super) wrappers: Vec<ItemId>,
}

pub(super) fn locate(program: &mut Program, function: &MemoizedFunction) -> Option<Located> {
    let positions = [function.name_position.as_ref(), function.attribute.as_ref()];
    let mut around = positions.into_iter().flatten().map(|position| items_at(program, position));
    let (by_name, by_attribute) = (around.next()?, around.next().unwrap_or_default());

    let mut wrappers = [&by_name[..], &by_attribute].concat();
    wrappers.retain(|&id| program.item(id).form == ItemKind::Invocation);

    // The source is preferred to the tokens, which other attributes may have rewritten.
    let written: Vec<_> =
        by_name.iter().copied().filter(|&id| is_written_out(program, id, function)).collect();
    if let Some((&first, others)) = written.split_first() {
        return Some(Located { function: first, hosts: others.to_vec(), wrappers });
    }

    let is_rules = |program: &Program, id: ItemId| program.item(id).form == ItemKind::MacroRules;
    let mut hosts: Vec<_> =
        by_name.into_iter().chain(by_attribute).filter(|&id| !is_rules(program, id)).collect();
    // If a macro call generates the function, the body around that call need not count.
    if hosts.iter().any(|&id| program.item(id).form == ItemKind::Invocation) {
        hosts.retain(|&id| program.item(id).form == ItemKind::Invocation);
    }
    if hosts.is_empty() {
        hosts = calls_of_rules_at(program, function.attribute.as_ref()?);
    }
    let host = program.item(*hosts.first()?);
    let detached = program.index_detached(&function.tokens, host.scope, &host.file)?;
    Some(Located { function: detached, hosts, wrappers })
}

fn is_written_out(program: &Program, id: ItemId, function: &MemoizedFunction) -> bool {
    let item = program.item(id);
    let name = item.name.as_deref().unwrap_or_default().trim_start_matches("r#");
    let is_here =
        |token: &Token| Some(token.line) == function.name_position.as_ref().map(|at| at.line);
    let header = &item.tokens[Attribute::leading(&item.tokens).1..];
    item.form == ItemKind::Function && name == function.name && header.iter().any(is_here)
}

fn items_at(program: &Program, position: &Position) -> Vec<ItemId> {
    let items = program.krate(Program::CURRENT).items.iter().copied();
    items.filter(|&id| is_at(program, id, position)).collect()
}

fn is_at(program: &Program, id: ItemId, position: &Position) -> bool {
    let item = program.item(id);
    let mut last = 0;
    if item.tokens[0].line <= position.line && item.file.as_os_str() == position.file.as_os_str() {
        walk(&item.tokens[item.tokens.len().saturating_sub(2)..], &mut |tokens, i| {
            last = last.max(tokens[i].line)
        });
    }
    position.line <= last
}

/// The calls of the macro whose body holds `position`, in this crate or a path dependency.
fn calls_of_rules_at(program: &mut Program, position: &Position) -> Vec<ItemId> {
    let items = program.krate(Program::CURRENT).items.clone();
    let calls = items.into_iter().filter(|&id| {
        program.item(id).form == ItemKind::Invocation && {
            let rules = program.expansion(id).rules.clone();
            rules.into_iter().any(|rule| is_at(program, rule, position))
        }
    });
    calls.collect()
}

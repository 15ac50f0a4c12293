//! Finds the memoized function among the items of the crate being compiled.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::program::{ItemId, Program};
use super::project::{Compilation, Project};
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

thread_local! {
    /// The crate is read once and reused, which works because the compiler expands all its
    /// attributes on one thread.
    static LAST: RefCell<Option<Program>> = const { RefCell::new(None) };
}

/// Runs `work` on the crate that holds the function. None if the function's file is unknown.
///
/// With `recheck`, sources that were read for an earlier function are compared with their files.
pub(super) fn with_program<T>(
    function: &MemoizedFunction,
    compilation: &Compilation,
    recheck: bool,
    work: impl FnOnce(&mut Program) -> T,
) -> Option<T> {
    let position = function.name_position.as_ref().or(function.attribute.as_ref())?;
    // An editor keeps the macro loaded while files change and other crates are checked.
    let is_current = |program: &Program| {
        program.project.compilation == *compilation
            && (compilation.root.is_some() || has_file(program, &position.file))
            && (!recheck || program.project.sources.are_unchanged())
    };
    let mut program =
        LAST.take().filter(is_current).unwrap_or_else(|| load(compilation, &position.file));
    let outcome = work(&mut program);
    LAST.set(Some(program));
    Some(outcome)
}

/// Reads the crate that `file` belongs to.
fn load(compilation: &Compilation, file: &Path) -> Program {
    let open = || Project::open(compilation.clone());
    if let Some(root) = &compilation.root {
        return Program::load(open(), root);
    }
    let mut roots = Vec::new();
    if let Some(package) = open().package {
        let folders = file.ancestors().skip(1).take_while(|f| f.starts_with(&package.folder));
        roots.extend(folders.map(|folder| folder.join("main.rs")));
        roots.extend(package.declared_roots.iter().cloned());
        let is_library = compilation.variable("CARGO_BIN_NAME").is_none();
        roots.insert(if is_library { 0 } else { roots.len() }, package.library.clone());
    }
    let programs =
        roots.iter().filter(|root| root.is_file()).map(|root| Program::load(open(), root));
    let mut programs = programs.filter(|program| has_file(program, file));
    programs.next().unwrap_or_else(|| Program::load(open(), file))
}

fn has_file(program: &Program, file: &Path) -> bool {
    program.krate(Program::CURRENT).files.iter().any(|own| **own == *file)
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

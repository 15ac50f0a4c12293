//! Walks from the memoized function to every item that it reaches.
//!
//! Paths lead straight to items. Methods need types, and the rule for those is that a value's type
//! is named somewhere in the code that makes it: in a body, a signature or a field. So a method
//! counts once its name is called *and* its type is reached. The exception is a value that comes
//! from outside through a bound or `dyn`. Such a trait is *open*, and all its impls count.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::locate::Located;
use super::program::{BuildInput, CrateId, Effects, Extent, ItemId, Program, Summary, Trait};
use super::syntax::declaration::ItemKind;
use super::syntax::token::Name;

/// Every item that the function reaches, together with the items that generate it.
pub(super) fn reach(program: &mut Program, located: &Located, extent: Extent) -> Reached {
    let mut walk = Walk::from(program, located, extent);
    // The key shows what `Serialize` does only for arguments that it holds that way. Another crate
    // may serialize any other.
    let may_serialize = walk.calls.contains_key("serialize")
        || walk.visited.iter().any(|(_, summary)| !summary.crates.is_empty());
    if extent == Extent::Extended && walk.has_serialize_bound && may_serialize {
        walk.open_all_impls(Trait::Foreign("Serialize".into()));
        walk.admit_candidates();
        walk.finish();
    }
    walk.outcome
}

/// Every item whose code may run during a call of the function, whatever has a `version`.
pub(super) fn executed(program: &mut Program, located: &Located) -> Executed {
    let mut walk = Walk::from(program, located, Extent::Signature);
    let own = walk.visited.iter().filter(|(id, _)| !walk.is_in_build_script(*id));
    let own = own.map(|(_, summary)| summary.effects).collect();
    walk.extent = Extent::Whole;
    walk.queue = std::mem::take(&mut walk.unentered);
    walk.finish();

    let function = walk.program.item(located.function);
    let name = function.name.as_deref().unwrap_or_default();
    let is_recursive = walk.visited.iter().any(|(_, s)| s.items.contains(&located.function))
        || function.owner.is_some_and(|owner| {
            // An operator calls a trait's method without naming it.
            let is_in_impl = walk.program.item(owner).form == ItemKind::Impl;
            is_in_impl && !walk.program.impl_targets(owner).traits.is_empty()
                || walk.calls.keys().any(|called| called.starts_with(name))
        });
    let all = walk.visited.iter().map(|(id, summary)| (*id, summary.effects)).collect();
    Executed { own, all, crates: walk.outcome.crates, is_recursive }
}

pub(super) struct Executed {
    /// The effects of the code that runs outside of any other memoized function.
    pub(super) own: Vec<Effects>,
    pub(super) all: Vec<(ItemId, Effects)>,
    pub(super) crates: Vec<CrateId>,
    pub(super) is_recursive: bool,
}

#[derive(Default)]
pub(super) struct Reached {
    pub(super) items: Vec<ItemId>,
    pub(super) facts: BTreeSet<BuildInput>,
    /// The crates that were searched for impls. An impl in any other involves no reached type or
    /// trait.
    pub(super) crates: Vec<CrateId>,
}

/// An item that counts only once certain types or traits have been reached.
enum Candidate {
    Impl(ItemId),
    /// A member, and the name by which it is called.
    Member(ItemId, Name),
    /// A macro call, and the types for which it may write impls.
    Invocation(ItemId, Rc<[ItemId]>),
}

struct Walk<'a> {
    program: &'a mut Program,
    function: ItemId,
    /// How much of each item is read. `Signature` holds only for the other memoized functions.
    extent: Extent,
    /// The memoized functions of which only the signature was read.
    unentered: Vec<ItemId>,
    visited: Vec<(ItemId, Rc<Summary>)>,
    reached: Vec<bool>,
    queue: Vec<ItemId>,
    outcome: Reached,

    /// The names of the members that are called. The flag is true if the callee may be an inherent
    /// member of any type.
    calls: HashMap<Name, bool>,
    open: HashSet<Trait>,
    has_serialize_bound: bool,
    waiting: Vec<Candidate>,
    /// Candidates that need no further check until a trait is opened, or until the type that they
    /// are filed under is reached.
    parked: HashMap<Option<ItemId>, Vec<Candidate>>,
}

impl<'a> Walk<'a> {
    /// Walks from the function as far as `extent` allows.
    fn from(program: &'a mut Program, located: &Located, extent: Extent) -> Self {
        let Located { function, hosts, wrappers } = located;
        let mut walk = Walk {
            program,
            function: *function,
            extent,
            unentered: Vec::new(),
            visited: Vec::new(),
            reached: Vec::new(),
            queue: Vec::new(),
            outcome: Reached::default(),
            calls: HashMap::new(),
            open: HashSet::new(),
            has_serialize_bound: false,
            waiting: Vec::new(),
            parked: HashMap::new(),
        };
        walk.add(*function);
        hosts.iter().for_each(|&host| walk.add(host));
        for &id in hosts.iter().chain(wrappers).chain([function]) {
            let item = walk.program.item(id);
            let mut headers = Vec::from_iter([id].into_iter().chain(item.owner));
            if item.form == ItemKind::Invocation {
                headers.extend(&walk.program.expansion(id).rules);
            }
            headers.into_iter().for_each(|header| walk.open_bounds(header));
        }
        walk.finish();
        walk
    }

    fn finish(&mut self) {
        while !self.queue.is_empty() {
            while let Some(id) = self.queue.pop() {
                self.visit(id);
            }
            self.admit_candidates();
        }
    }

    fn is_in_build_script(&self, id: ItemId) -> bool {
        let krate = self.program.item(id).krate;
        self.program.is_build_tool(krate) && !self.program.is_proc_macro(krate)
    }

    fn summary(&mut self, id: ItemId) -> Rc<Summary> {
        let mut extent = self.extent;
        if extent == Extent::Signature {
            let item = self.program.item(id);
            let is_memoized = self.program.memoize_attribute(&item).is_some_and(|found| found.1);
            if is_memoized && id != self.function {
                self.unentered.push(id);
            } else {
                extent = Extent::Whole;
            }
        }
        let summary = self.program.summary_of(id, extent);
        self.visited.push((id, summary.clone()));
        summary
    }

    fn has(&self, id: ItemId) -> bool {
        id.0 < self.reached.len() && self.reached[id.0]
    }

    fn has_any(&self, alternatives: &[ItemId]) -> bool {
        alternatives.iter().any(|&id| self.has(id))
    }

    fn add(&mut self, id: ItemId) {
        if !self.has(id) {
            self.reached.resize(self.reached.len().max(id.0 + 1), false);
            self.reached[id.0] = true;
            self.queue.push(id);
            self.waiting.extend(self.parked.remove(&Some(id)).into_iter().flatten());
            self.outcome.items.push(id);
        }
    }

    fn visit(&mut self, id: ItemId) {
        let item = self.program.item(id);
        self.enter(item.krate);
        let summary = self.summary(id);
        summary.items.iter().for_each(|&other| self.add(other));
        self.outcome.facts.extend(summary.facts.iter().cloned());
        for (name, any_type) in &summary.calls {
            self.call(name, *any_type);
        }
        for object in &summary.objects {
            // A trait object of another crate's trait can come from outside only through a field or
            // a static.
            let is_kept = matches!(item.form, ItemKind::Type | ItemKind::Value | ItemKind::Alias);
            match object {
                Trait::Foreign(name) if !is_kept || matches!(&**name, "Error" | "Any") => {}
                _ => self.open(object.clone()),
            }
        }
        // Another crate's code is not read, and may call any member of its own trait.
        let is_foreign = item.form == ItemKind::Impl
            && self
                .program
                .impl_targets(id)
                .traits
                .iter()
                .any(|each| matches!(each, Trait::Foreign(_)));
        for &member in &item.members {
            if is_foreign
                || matches!(self.program.item(member).form, ItemKind::Alias | ItemKind::Invocation)
            {
                self.add(member);
            }
        }
    }

    fn enter(&mut self, id: CrateId) {
        if self.outcome.crates.contains(&id) {
            return;
        }
        self.outcome.crates.push(id);
        let krate = self.program.krate(id);
        self.waiting.extend(krate.impls.iter().copied().map(Candidate::Impl));
        for name in self.calls.keys() {
            let called = krate.members.get(name).into_iter().flatten();
            self.waiting.extend(called.map(|&id| Candidate::Member(id, name.clone())));
        }
        for call in krate.invocations.clone() {
            let types = self.program.implemented_by(call);
            self.waiting.push(Candidate::Invocation(call, types));
        }
    }

    fn call(&mut self, name: &Name, any_type: bool) {
        if let Some(known) = self.calls.get_mut(name) {
            *known |= any_type;
            return;
        }
        self.calls.insert(name.clone(), any_type);
        let members =
            self.outcome.crates.iter().filter_map(|&id| self.program.krate(id).members.get(name));
        self.waiting.extend(members.flatten().map(|&id| Candidate::Member(id, name.clone())));
    }

    fn open_bounds(&mut self, id: ItemId) {
        for bound in self.program.bounds(id) {
            self.open(bound);
        }
        if self.program.item(id).form == ItemKind::Trait {
            self.open(Trait::Local(id));
        }
    }

    fn open(&mut self, opened: Trait) {
        match &opened {
            Trait::Foreign(name) if is_neutral_bound(name) => {
                self.has_serialize_bound |= &**name == "Serialize";
            }
            _ => self.open_all_impls(opened),
        }
    }

    fn open_all_impls(&mut self, opened: Trait) {
        if !self.open.insert(opened.clone()) {
            return;
        }
        self.waiting.extend(self.parked.drain().flat_map(|(_, parked)| parked));
        // The caller may pass a type from any crate that it can name.
        if self.open.len() == 1 {
            self.program.all_libraries().into_iter().for_each(|krate| self.enter(krate));
        }
        match opened {
            Trait::Local(id) => {
                self.open_bounds(id);
                self.program.item(id).members.iter().for_each(|&member| {
                    if self.program.item(member).form == ItemKind::Alias {
                        self.open_bounds(member);
                    }
                });
            }
            Trait::Foreign(name) => {
                implied_by(&name).iter().for_each(|&other| self.open(Trait::Foreign(other.into())));
            }
        }
    }

    fn admit_candidates(&mut self) {
        for waiting in std::mem::take(&mut self.waiting) {
            let (id, counts) = match &waiting {
                Candidate::Impl(id) => (*id, self.has(*id) || self.impl_counts(*id)),
                Candidate::Member(id, name) => {
                    (*id, self.has(*id) || self.member_counts(*id, name))
                }
                Candidate::Invocation(id, types) => {
                    (*id, self.has_any(types) || self.generates_open(*id))
                }
            };
            if counts {
                self.add(id);
            }
            if !counts {
                match self.missing_type(&waiting) {
                    Some(missing) => self.parked.entry(Some(missing)).or_default().push(waiting),
                    None => self.waiting.push(waiting),
                }
            } else if matches!(waiting, Candidate::Impl(_)) && !self.opens_bounds(id) {
                // The impl's trait may be opened later, and then its bounds must be opened too.
                self.parked.entry(None).or_default().push(waiting);
            }
        }
        for opened in self.open.clone() {
            let name = self.name_of(&opened);
            for krate in self.outcome.crates.clone() {
                self.program.deriving(krate, &name).iter().for_each(|&id| self.add(id));
            }
        }
    }

    /// The one unreached type that keeps an impl or its member from counting.
    fn missing_type(&mut self, waiting: &Candidate) -> Option<ItemId> {
        let block = match *waiting {
            Candidate::Impl(id) => id,
            Candidate::Member(id, _) => self.program.item(id).owner?,
            Candidate::Invocation(..) => return None,
        };
        if self.program.item(block).form != ItemKind::Impl {
            return None;
        }
        let impl_targets = self.program.impl_targets(block);
        let is_open = impl_targets.traits.iter().any(|each| self.open.contains(each));
        match impl_targets.subject[..] {
            [subject] if !is_open && !self.has(subject) => Some(subject),
            _ => None,
        }
    }

    fn name_of(&self, of: &Trait) -> Name {
        match of {
            Trait::Local(id) => self.program.item(*id).name.clone().unwrap_or_default(),
            Trait::Foreign(name) => name.clone(),
        }
    }

    /// Whether a macro call may write an impl of an open trait.
    fn generates_open(&mut self, call: ItemId) -> bool {
        let expansion = self.program.expansion(call);
        self.open.iter().any(|opened| expansion.may_implement(&self.name_of(opened)))
    }

    /// If the impl's trait is open, opens its bounds, since its type parameters also come from
    /// outside. Returns whether the trait is open.
    fn opens_bounds(&mut self, id: ItemId) -> bool {
        let is_open =
            self.program.impl_targets(id).traits.iter().any(|each| self.open.contains(each));
        if is_open {
            let known = self.open.len();
            self.open_bounds(id);
            // Queue the impl again, so that the main loop checks all candidates once more.
            self.queue.extend((self.open.len() > known).then_some(id));
        }
        is_open
    }

    fn impl_counts(&mut self, id: ItemId) -> bool {
        let impl_targets = self.program.impl_targets(id);
        let has_subject = impl_targets.subject.is_empty() || self.has_any(&impl_targets.subject);
        let has_argument = impl_targets.argument.is_empty() || self.has_any(&impl_targets.argument);
        if impl_targets.traits.is_empty() {
            return has_subject && self.has_generated_members(id);
        }
        let is_conversion = impl_targets.implements("From") || impl_targets.implements("TryFrom");
        impl_targets.traits.iter().any(|each| match each {
            Trait::Local(own) => {
                self.has(*own)
                    && (has_subject || self.open.contains(each) && self.has_generated_members(id))
            }
            // Code that uses a conversion always names its target type.
            Trait::Foreign(_) if is_conversion => {
                has_subject && (has_argument || self.open.contains(each))
            }
            Trait::Foreign(_) if self.open.contains(each) => true,
            // For any other trait, the compiler may infer the argument when there is only one impl.
            Trait::Foreign(_) => has_subject && (has_argument || !impl_targets.subject.is_empty()),
        })
    }

    fn has_generated_members(&self, id: ItemId) -> bool {
        self.program
            .item(id)
            .members
            .iter()
            .any(|&m| self.program.item(m).form == ItemKind::Invocation)
    }

    fn member_counts(&mut self, id: ItemId, name: &Name) -> bool {
        let member = self.program.item(id);
        let Some(owner) = member.owner else {
            return false;
        };
        if self.program.item(owner).form == ItemKind::Trait {
            return self.has(owner);
        }
        let impl_targets = self.program.impl_targets(owner);
        let has_subject = impl_targets.subject.is_empty() || self.has_any(&impl_targets.subject);
        if impl_targets.traits.is_empty() {
            return impl_targets.subject.is_empty()
                || has_subject && (self.calls[name] || self.program.extends_plain_type(&member));
        }
        impl_targets.traits.iter().any(|each| {
            matches!(each, Trait::Local(own) if self.has(*own))
                && (has_subject || self.open.contains(each))
        })
    }
}

/// Bounds that have no impls to read, or whose effect the key already shows. Most types have them.
fn is_neutral_bound(bound: &str) -> bool {
    matches!(
        bound,
        "Clone"
            | "Copy"
            | "Send"
            | "Sync"
            | "Sized"
            | "Unpin"
            | "Fn"
            | "FnMut"
            | "FnOnce"
            | "Serialize"
            | "Key"
    )
}

/// The standard traits through which a type may implement this one, or that it must also have.
fn implied_by(bound: &str) -> &'static [&'static str] {
    match bound {
        "Into" => &["From"],
        "TryInto" => &["TryFrom", "From"],
        "DeserializeOwned" => &["Deserialize"],
        "ToString" => &["Display"],
        "Error" => &["Display", "Debug"],
        "IntoIterator" | "ExactSizeIterator" | "DoubleEndedIterator" => &["Iterator"],
        "IntoFuture" => &["Future"],
        "BufRead" => &["Read"],
        "Ord" => &["PartialOrd"],
        "Eq" | "PartialOrd" => &["PartialEq"],
        _ => &[],
    }
}

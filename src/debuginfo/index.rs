//! Finds functions, variables, types and constants by name.
//!
//! A look-up by address needs the outline of one unit; the first look-up by name makes them all, on every core.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::dwarf::{DebugInfo, Die, Entry, Language, MAX_REFERENCE_DEPTH, Unit};
use super::functions::{Function, Variable};
use super::origin::is_system_source;
use super::outline::Role;
use super::spelling::{canonical, without_template_arguments};
use super::types::TypeRef;
use crate::os::workers;

/// Something that has a name, found in the index.
#[derive(Clone)]
pub struct Named {
    pub(super) die: Die,
    pub(super) role: Role,
    /// With the namespaces, classes or module around it: `mesh::Cell`.
    pub qualified: Arc<str>,
    pub name: &'static str,
}

impl Named {
    fn read(die: Die, role: Role) -> Option<Self> {
        let entry = die.load()?;
        Some(Self { die: entry.die(), role, name: entry.name()?, qualified: entry.qualified_name()?.into() })
    }

    pub fn unit(&self) -> &'static Unit {
        self.die.unit
    }

    pub fn as_global(&self) -> Option<Variable> {
        Variable::read(&self.die.load().filter(|_| self.role == Role::Global)?)
    }

    pub fn as_local(&self) -> Option<Variable> {
        Variable::read(&self.die.load().filter(|_| self.role == Role::Local)?)
    }

    pub fn as_type(&self) -> Option<TypeRef> {
        (self.role == Role::Type).then(|| TypeRef::of(Some(self.die)))
    }

    /// The function that this is, or that an inlined copy of it or a local lies in.
    pub fn function(&self) -> Option<&'static Function> {
        let is_function = |die: &Die| die.load().is_some_and(|entry| entry.tag() == gimli::DW_TAG_subprogram);
        std::iter::successors(Some(self.die), |die| die.parent()).find(is_function)?.function()
    }

    pub fn is_function(&self) -> bool {
        self.role == Role::Code
    }

    /// The same under the name that programs use: `std::string` is really in `std::__cxx11`.
    fn without_inline_namespaces(&self) -> Option<Self> {
        let inline = self.die.load()?.surroundings().filter(|scope| scope.flag(gimli::DW_AT_export_symbols));
        let short = inline
            .filter_map(|scope| scope.name())
            .fold(self.qualified.to_string(), |name, scope| name.replacen(&format!("{scope}::"), "", 1));
        Some(Self { qualified: short.into(), ..self.clone() })
    }

    /// Whether `wanted`, which may leave out outer scopes and template arguments, names this.
    fn answers_to(&self, wanted: &str) -> bool {
        let fold = |text: &str| match self.die.unit.language() {
            Language::Fortran => text.to_ascii_lowercase(),
            _ => canonical(text),
        };
        let own = fold(&if wanted.contains('<') {
            self.qualified.to_string()
        } else {
            without_template_arguments(&self.qualified)
        });
        match fold(wanted).strip_prefix("::") {
            Some(absolute) => own == absolute,
            None => own.strip_suffix(&fold(wanted)).is_some_and(|outer| outer.is_empty() || outer.ends_with("::")),
        }
    }
}

impl Entry {
    /// What surrounds this entry's declaration, innermost first.
    pub fn surroundings(&self) -> impl Iterator<Item = Entry> + use<> {
        let outward = |entry: &Entry| entry.lineage().last()?.die().parent()?.load();
        std::iter::successors(outward(self), outward).take(MAX_REFERENCE_DEPTH)
    }

    pub(super) fn qualified_name(&self) -> Option<String> {
        Some(format!("{}{}", self.qualifier(), self.name()?))
    }

    /// `mesh::Cell::` for a member of that class. Functions and plain enumerations add nothing.
    pub fn qualifier(&self) -> String {
        if self.unit.language() == Language::C {
            return String::new();
        }
        let is_named_scope =
            |entry: &Entry| entry.tag() != gimli::DW_TAG_enumeration_type || entry.flag(gimli::DW_AT_enum_class);
        let scopes =
            self.surroundings().take_while(|entry| entry.tag() != gimli::DW_TAG_subprogram).filter(is_named_scope);
        scopes.filter_map(|entry| entry.name()).fold(String::new(), |inner, name| format!("{name}::{inner}"))
    }
}

impl DebugInfo {
    fn outlined_units(&self) -> impl Iterator<Item = &'static Unit> {
        let units = self.units();
        // Each unit keeps its own outline.
        self.indexed.get_or_init(|| _ = workers::map(&Vec::from_iter(units), 1, |unit| _ = unit.full().outline()));
        units.iter().map(Unit::full)
    }

    /// Everything that `wanted` may name, in the order of the units.
    pub fn lookup(&self, wanted: &str) -> Arc<[Named]> {
        self.names.get_or(wanted.to_owned(), || {
            let plain = without_template_arguments(wanted);
            let unqualified = plain.rsplit("::").next().unwrap_or_default();
            let answers = |named: &Named| {
                named.answers_to(wanted)
                    || named.without_inline_namespaces().is_some_and(|short| short.answers_to(wanted))
            };
            let candidates = self.outlined_units().flat_map(|unit| unit.candidates(unqualified));
            candidates.filter_map(|(role, die)| Named::read(die, role)).filter(answers).collect()
        })
    }

    /// Names of functions, or else of globals, that start with `prefix` and are declared in the user's files.
    pub fn complete(&self, prefix: &str, functions: bool, limit: usize) -> BTreeSet<&'static str> {
        let role = if functions { Role::Code } else { Role::Global };
        let entries = self.outlined_units().flat_map(|unit| unit.named_entries(role)).filter_map(Die::load);
        let matching = entries.filter(|entry| entry.name().is_some_and(|name| name.starts_with(prefix)));
        let own = matching.filter(|entry| entry.declared_at().is_some_and(|at| !is_system_source(&at.path)));
        own.filter_map(|entry| entry.name()?.split('<').next()).take(limit).collect()
    }
}

//! What is needed to call a function: its parameters, its result, and where its code is, if it has any.

use std::sync::OnceLock;

use gimli::AttributeValue;

use super::SourceLine;
use super::dwarf::{DebugInfo, Die, Entry, Language};
use super::expression::expression_at;
use super::functions::{Function, Variable};
use super::index::Named;
use super::outline::Role;
use super::type_names::type_name;
use super::types::TypeRef;

/// The declaration, definition or type of a function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Routine(pub(super) Die);

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Option<&'static str>,
    pub ty: TypeRef,
    /// Like `this`, or the length that Fortran passes with a string.
    pub is_artificial: bool,
    /// It is a reference through which nothing is changed, so a temporary will do.
    pub is_const_reference: bool,
    pub is_rvalue_reference: bool,
}

/// What a call asks of a routine again and again, in each of thousands of ranks.
pub(super) struct Description {
    declaration: Routine,
    qualified_name: String,
    parameters: Vec<Parameter>,
    is_variadic: bool,
    is_const_method: OnceLock<bool>,
    definitions: OnceLock<Vec<&'static Function>>,
}

impl Parameter {
    fn read(entry: &Entry) -> Self {
        let tags: Vec<_> = std::iter::successors(Some(entry.clone()), |it| it.reference(gimli::DW_AT_type)?.load())
            .map(|it| it.tag())
            .filter(|tag| *tag != gimli::DW_TAG_typedef)
            .take(4)
            .collect();
        let reference = [gimli::DW_TAG_reference_type, gimli::DW_TAG_const_type];
        Self {
            name: entry.name(),
            ty: TypeRef::of(entry.reference(gimli::DW_AT_type)),
            is_artificial: entry.flag(gimli::DW_AT_artificial),
            is_const_reference: tags.windows(2).any(|pair| pair == reference),
            is_rvalue_reference: tags.contains(&gimli::DW_TAG_rvalue_reference_type),
        }
    }
}

impl Routine {
    fn lineage(self) -> impl Iterator<Item = Entry> {
        self.0.load().into_iter().flat_map(|entry| entry.lineage())
    }

    fn description(self) -> &'static Description {
        self.0.unit.routines.get_or(self.0.offset.0, || {
            let (entries, name) = (self.parameter_entries(), self.0.load().and_then(|entry| entry.qualified_name()));
            let parameters = entries.iter().filter(|it| it.tag() == gimli::DW_TAG_formal_parameter);
            Box::leak(Box::new(Description {
                declaration: self.lineage().last().map_or(self, |entry| Self(entry.die())),
                qualified_name: name.unwrap_or_else(|| "the function".to_owned()),
                parameters: parameters.map(Parameter::read).collect(),
                is_variadic: entries.iter().any(|entry| entry.tag() == gimli::DW_TAG_unspecified_parameters),
                is_const_method: OnceLock::new(),
                definitions: OnceLock::new(),
            }))
        })
    }

    /// The entry that all copies and definitions of it lead back to.
    pub fn declaration(self) -> Self {
        self.description().declaration
    }

    /// Without its class, its namespaces and its template arguments.
    pub fn name(self) -> String {
        super::spelling::without_template_arguments(self.0.load().and_then(|entry| entry.name()).unwrap_or_default())
    }

    pub fn qualified_name(self) -> String {
        self.description().qualified_name.clone()
    }

    /// Such as `int (int, double *)`.
    pub fn type_name(self) -> String {
        type_name(Some(self.described_by().map_or(self.0, |entry| entry.die())))
    }

    pub fn language(self) -> Language {
        self.declaration().0.unit.language()
    }

    pub fn linkage_name(self) -> Option<&'static str> {
        self.0.load()?.text(gimli::DW_AT_linkage_name)
    }

    /// Whether other files can call it by its symbol.
    pub fn is_external(self) -> bool {
        self.0.load().is_some_and(|entry| entry.flag(gimli::DW_AT_external))
    }

    /// The executable or library that describes it.
    pub fn module_path(self) -> &'static std::path::Path {
        self.0.unit.info.module.path()
    }

    pub fn is_only_declared(self) -> bool {
        self.0.load().is_none_or(|entry| entry.is_declaration())
    }

    pub fn is_in_unit_of(self, function: &Function) -> bool {
        std::ptr::eq(self.0.unit, function.unit())
    }

    pub fn result(self) -> TypeRef {
        TypeRef::of(self.0.load().and_then(|entry| entry.reference(gimli::DW_AT_type)))
    }

    /// A concrete copy may lack parameters or have them in another order, so this is the entry that it is a copy of.
    fn described_by(self) -> Option<Entry> {
        self.lineage().find(|entry| entry.own(gimli::DW_AT_abstract_origin).is_none())
    }

    fn parameter_entries(self) -> Vec<Entry> {
        let children = self.described_by().map(|entry| entry.die().children()).unwrap_or_default();
        let unpacked = children.into_iter().flat_map(|child| match child.tag() {
            gimli::DW_TAG_GNU_formal_parameter_pack => child.die().children(),
            _ => vec![child],
        });
        unpacked.collect()
    }

    pub fn parameters(self) -> Vec<Parameter> {
        self.description().parameters.clone()
    }

    pub fn is_variadic(self) -> bool {
        self.description().is_variadic
    }

    /// Whether it takes an object as `this`.
    pub fn is_method(self) -> bool {
        self.language() == Language::Cpp && self.parameters().first().is_some_and(|first| first.is_artificial)
    }

    pub fn is_const_method(self) -> bool {
        *self.description().is_const_method.get_or_init(|| {
            let this = self.parameters().first().filter(|_| self.is_method()).and_then(|this| this.ty.resolve().ok());
            this.is_some_and(|pointer| pointer.name.starts_with("const "))
        })
    }

    /// Whether it is a method that is declared with `&&`.
    pub fn is_for_temporaries(self) -> bool {
        self.0.load().is_some_and(|entry| entry.flag(gimli::DW_AT_rvalue_reference))
    }

    /// Its index in the virtual table of its class.
    pub fn virtual_slot(self) -> Option<u64> {
        self.0.load()?.inherited(gimli::DW_AT_vtable_elem_location, |entry, value| {
            match value.exprloc_value()?.operations(entry.unit.raw.encoding()).next().ok()?? {
                gimli::Operation::UnsignedConstant { value } => Some(value),
                _ => None,
            }
        })
    }

    /// The lines at which its text may start, the likeliest first.
    pub fn declared_at(self) -> Vec<SourceLine> {
        let copies = self.copies().flat_map(Self::lineage);
        let mut lines: Vec<_> = self.lineage().chain(copies).filter_map(|entry| entry.declared_at()).collect();
        lines.sort();
        lines.dedup();
        lines
    }

    /// The constants that its template, or that of its class, was given.
    pub fn template_constants(self) -> Vec<Variable> {
        let own = self.declaration().0.load();
        let holders = self
            .lineage()
            .chain(own.iter().flat_map(Entry::surroundings).take_while(|it| it.tag() != gimli::DW_TAG_namespace));
        let parameters = holders.flat_map(|entry| entry.die().children());
        parameters
            .filter(|it| it.tag() == gimli::DW_TAG_template_value_parameter)
            .filter_map(|it| Variable::read(&it))
            .collect()
    }

    /// Its definitions and inlined copies, in any unit.
    fn copies(self) -> impl Iterator<Item = Self> {
        let (declaration, symbol) = (self.declaration(), self.declaration().linkage_name());
        let found = self.0.unit.info.lookup(&self.qualified_name());
        let is_same = move |other: &Self| {
            other.declaration() == declaration || symbol.is_some() && other.declaration().linkage_name() == symbol
        };
        Vec::from_iter(found.iter().filter_map(Named::as_routine).filter(is_same)).into_iter()
    }

    /// Its code, where that is a whole function which takes its arguments as the declaration says.
    pub fn definitions(self) -> impl Iterator<Item = &'static Function> {
        let is_function = |it: &Self| it.0.load().is_some_and(|entry| entry.tag() == gimli::DW_TAG_subprogram);
        let find = || {
            let all = std::iter::once(self).chain(self.copies()).filter(is_function);
            all.filter_map(|it| it.0.function()).filter(|function| function.keeps_convention()).collect()
        };
        self.description().definitions.get_or_init(find).iter().copied()
    }
}

impl Function {
    pub fn routine(&self) -> Routine {
        Routine(self.scopes[0].die)
    }

    /// Whether its code takes its arguments as its declaration says.
    pub fn keeps_convention(&self) -> bool {
        const CLONES: [&str; 6] = [".isra", ".constprop", ".part", ".cold", ".specialized", ".argprom"];
        let is_changed = self.scopes[0].die.load().and_then(|entry| entry.own(gimli::DW_AT_calling_convention))
            == Some(AttributeValue::CallingConvention(gimli::DW_CC_nocall));
        let symbol = self.unit().info.module.symbols().at(self.entry);
        !is_changed
            && !self.may_be_rewritten()
            && !symbol.is_some_and(|symbol| CLONES.iter().any(|mark| symbol.name.contains(mark)))
    }

    /// When clang optimises a function that is private to its file, it may drop parameters or the result with no sign.
    fn may_be_rewritten(&self) -> bool {
        let producer = self.unit().root().load().and_then(|root| root.text(gimli::DW_AT_producer));
        // clang describes call sites only in optimised code.
        let is_optimised = self.scopes[0].die.load().is_some_and(|entry| {
            entry.flag(gimli::DW_AT_call_all_calls) || entry.flag(gimli::DW_AT_GNU_all_call_sites)
        });
        is_optimised && producer.is_some_and(|it| it.contains("clang")) && !self.routine().is_external()
    }

    /// Whether a Fortran dummy argument has VALUE. DWARF shows that only by where the procedure finds it.
    pub fn takes_value_of(&self, parameter: &str) -> bool {
        let operations = || {
            let variable = self.scopes[0].variables.iter().find(|it| it.is_parameter && it.name == parameter)?;
            let entry = variable.die.load()?;
            let at = |pc| expression_at(&entry, entry.own(gimli::DW_AT_location)?, Some(pc)).ok();
            let expression = at(self.entry).or_else(|| at(self.body()))?;
            Some(Vec::from_iter(expression.operations(entry.unit.raw.encoding()).map_while(Result::ok)))
        };
        use gimli::Operation::{FrameOffset, Piece, Register, StackValue};
        matches!(
            operations().as_deref(),
            Some([FrameOffset { .. }] | [.., Register { .. } | StackValue | Piece { .. }])
        )
    }

    /// Whether it is a nested function that is told where its host's variables are.
    pub fn takes_static_chain(&self) -> bool {
        self.scopes[0].die.load().is_some_and(|entry| entry.own(gimli::DW_AT_static_link).is_some())
    }
}

impl Named {
    /// A function, an inlined copy of one, or one that is only declared.
    pub fn as_routine(&self) -> Option<Routine> {
        matches!(self.role, Role::Code | Role::Prototype).then_some(Routine(self.die))
    }
}

impl DebugInfo {
    pub fn has(&self, function: &Function) -> bool {
        std::ptr::eq(self, function.unit().info)
    }

    /// The functions that `name` names, each once.
    pub fn routines(&self, name: &str) -> Vec<Routine> {
        let (found, mut seen) = (self.lookup(name), std::collections::HashSet::new());
        let routines = found.iter().filter_map(Named::as_routine);
        let key = |routine: Routine| (std::ptr::from_ref(routine.0.unit), routine.0.offset.0);
        routines.filter(|routine| seen.insert(key(routine.declaration()))).collect()
    }
}

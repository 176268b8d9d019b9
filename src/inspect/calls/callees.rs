//! Finds the functions that a name or a member can mean, and where the code of one starts.

use std::sync::Arc;

use super::libraries;
use crate::debuginfo::{Function, Kind, Language, Routine, Type};
use crate::inspect::context::Context;
use crate::inspect::expr::{Expr, Name};
use crate::inspect::names::Meaning;
use crate::inspect::object::Object;
use crate::inspect::operand::Operand;
use crate::inspect::{InspectError, Result, fail};
use crate::target::Address;

#[derive(Clone, Default)]
pub(super) struct Callee<'a> {
    pub name: String,
    /// `None` for a function with no debug information.
    pub routine: Option<Routine>,
    /// The part of the object that has the method.
    pub this: Option<Object<'a>>,
    /// The object's virtual table chooses the code.
    pub is_virtual: bool,
    /// Where its code is, if that is known already.
    pub entry: Option<Entry>,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub address: Address,
    /// The code there only returns the address of the real function.
    pub is_indirect: bool,
    pub function: Option<&'static Function>,
}

pub(super) struct Overloads<'a> {
    pub name: String,
    pub candidates: Vec<Callee<'a>>,
}

type Evaluate<'e, 'a> = &'e dyn Fn(&Expr) -> Result<Operand<'a>>;

impl Callee<'_> {
    fn of(routine: Routine) -> Self {
        Self { name: routine.qualified_name(), routine: Some(routine), ..Self::default() }
    }

    /// `assumed` serves if nothing else tells.
    pub fn result_type(&self, assumed: Option<Arc<Type>>) -> Result<Arc<Type>> {
        let known = || libraries::prototype(&self.name).map(|prototype| prototype.result);
        match (self.routine, assumed) {
            (Some(routine), _) => Ok(routine.result().resolve()?),
            (None, assumed) => known().or(assumed).ok_or_else(|| {
                let name = &self.name;
                format!("{name} has no debug information, so its result needs a cast, as in (int){name}(...); call needs none").into()
            }),
        }
    }
}

/// Whether two entries describe one function, as those of different units may.
fn is_same_function(a: Routine, b: Routine) -> bool {
    let has_one_symbol = a.is_external() && b.is_external() && a.linkage_name() == b.linkage_name();
    a.qualified_name() == b.qualified_name()
        && (has_one_symbol || a.type_name() == b.type_name() && a.declared_at() == b.declared_at())
}

impl<'a> Context<'a> {
    pub(in crate::inspect) fn is_variable(&self, name: &Name) -> bool {
        self.bindings.as_ref().is_some_and(|bindings| bindings.has(self, name))
            || self.meaning(name).is_ok_and(|meaning| !matches!(meaning, Meaning::Function { .. }))
    }

    pub(super) fn overloads(&self, callee: &Expr, evaluate: Evaluate<'_, 'a>) -> Result<Overloads<'a>> {
        let (name, candidates) = match callee {
            Expr::Name(name) if !self.is_variable(name) => (name.symbol.clone(), self.functions_named(name)?),
            Expr::Member(base, name) if let Some(methods) = self.methods_of(evaluate(base)?, name)? => {
                (name.clone(), methods)
            }
            _ => self.callable_value(evaluate(callee)?)?,
        };
        Ok(Overloads { name, candidates })
    }

    /// `None` if there is none of that name, so that it may be a data member.
    fn methods_of(&self, base: Operand<'a>, name: &str) -> Result<Option<Vec<Callee<'a>>>> {
        let Operand::Object(mut object) = base else { return Ok(None) };
        if matches!(object.ty.kind, Kind::Pointer(_)) {
            object = object.referent()?;
        }
        let in_whole = || object.most_derived().map(|whole| self.methods(&whole, name)).unwrap_or_default();
        let methods = Some(self.methods(&object, name)).filter(|it| !it.is_empty()).unwrap_or_else(in_whole);
        Ok(Some(methods).filter(|methods| !methods.is_empty()))
    }

    /// Those of the first class that has any, among the object's own and its bases. `Base::name` picks the base.
    pub(super) fn methods(&self, object: &Object<'a>, name: &str) -> Vec<Callee<'a>> {
        let (class, name) = name.rsplit_once("::").map_or((None, name), |(class, name)| (Some(class), name));
        let of_part = |part: Object<'a>| {
            let record = part.ty.record()?;
            let plain = format!("::{}", record.name.split('<').next()?);
            class.is_none_or(|class| plain.ends_with(&format!("::{class}"))).then_some(())?;
            let callee = |&routine: &Routine| Callee {
                this: routine.is_method().then(|| part.clone()),
                is_virtual: class.is_none() && routine.virtual_slot().is_some(),
                ..Callee::of(routine)
            };
            let found: Vec<_> = record.methods.iter().filter(|method| method.name() == name).map(callee).collect();
            Some(found).filter(|found| !found.is_empty())
        };
        object.with_bases().into_iter().find_map(of_part).unwrap_or_default()
    }

    /// A function, a pointer to one, or an object with `operator()`.
    fn callable_value(&self, value: Operand<'a>) -> Result<(String, Vec<Callee<'a>>)> {
        let candidates = match (&value, self.pointee(&value)?) {
            (_, Some(code)) if let Kind::Function(routine) = code.ty.kind => {
                let address = code.address_if_any().map(Address);
                let function = address.and_then(|address| self.function_at(address));
                let name =
                    address.and_then(|it| self.thread.target.modules().name_of(it)).unwrap_or("the function".into());
                let entry = address.map(|address| Entry { address, is_indirect: false, function });
                vec![Callee { name, routine: function.map(Function::routine).or(routine), entry, ..Callee::default() }]
            }
            (Operand::Object(object), None) => self.methods(object, "operator()"),
            _ => Vec::new(),
        };
        match (candidates.first(), self.language) {
            (Some(first), _) => Ok((first.name.clone(), candidates)),
            (None, Language::Fortran) => fail(format!("a value of type {} is not an array", value.type_name())),
            (None, _) => {
                fail(format!("a value of type {} cannot be called; index an array with []", value.type_name()))
            }
        }
    }

    fn function_at(&self, address: Address) -> Option<&'static Function> {
        let mapped = self.thread.target.modules().own().find(|mapped| mapped.contains(address))?;
        mapped.debug()?.function_at(mapped.to_file(address)).filter(|it| it.entry == mapped.to_file(address))
    }

    fn this_object(&self) -> Option<Object<'a>> {
        let Operand::Object(this) = self.named(&Name::plain("this")).ok()? else { return None };
        this.referent().ok()
    }

    fn functions_named(&self, name: &Name) -> Result<Vec<Callee<'a>>> {
        let this = (self.language == Language::Cpp && !name.is_qualified()).then(|| self.this_object()).flatten();
        let methods = this.map(|this| self.methods(&this, &name.symbol)).unwrap_or_default();
        let scoped = self.bindings.iter().flat_map(|bindings| bindings.spellings(&name.symbol));
        let is_in_file = |callee: &Callee<'a>| {
            let lines = || callee.routine.into_iter().flat_map(Routine::declared_at);
            name.file
                .as_ref()
                .is_none_or(|file| lines().any(|it| crate::debuginfo::Location::is_same_file(&it.path, file)))
        };
        let described = scoped
            .chain(self.spellings(name))
            .map(|spelling| self.functions_spelled(&spelling).into_iter().filter(is_in_file).collect::<Vec<_>>());
        let described = described.filter(|_| name.module.as_ref().is_none_or(|it| self.is_own_module(it)));
        if let Some(found) = [methods].into_iter().chain(described).find(|found| !found.is_empty()) {
            return Ok(found);
        }
        let fortran = (self.language == Language::Fortran).then(|| format!("{}_", name.symbol.to_ascii_lowercase()));
        let mut symbols = fortran.into_iter().chain([name.symbol.clone()]);
        let found = symbols.find_map(|symbol| Some((self.symbol_entry(&symbol, name.module.as_deref())?, symbol)));
        match (found, self.meaning(name)) {
            (Some((entry, name)), _) => Ok(vec![Callee { name, entry: Some(entry), ..Callee::default() }]),
            (None, Err(error)) if !matches!(error, InspectError::Undeclared(_)) => Err(error),
            (None, _) => fail(format!(
                "the program has nothing called {}, and hpd has no such function; help expressions lists those it has",
                name.symbol
            )),
        }
    }

    fn is_own_module(&self, name: &str) -> bool {
        self.thread.target.modules().own().any(|mapped| mapped.file.is_called(name))
    }

    /// The functions that are no methods, each once. One that is private to the current file hides the others'.
    pub(super) fn functions_spelled(&self, spelling: &str) -> Vec<Callee<'a>> {
        let described = self.thread.target.modules().own().filter_map(|mapped| mapped.debug());
        let mut found: Vec<_> =
            described.flat_map(|debug| debug.routines(spelling)).filter(|it| !it.is_method()).collect();
        let is_here =
            |routine: &Routine| self.source().is_some_and(|(source, _)| routine.is_in_unit_of(source.function));
        // A declaration may say less than the definition does, and Fortran's says nothing.
        found.retain(|routine| routine.language() != Language::Fortran || !routine.is_only_declared());
        found.sort_by_cached_key(|routine| (routine.is_only_declared(), !is_here(routine)));
        let mut distinct: Vec<Routine> = Vec::new();
        for routine in found {
            let hides = |known: &Routine| {
                let is_private_here = !known.is_external() && is_here(known) && !is_here(&routine);
                is_private_here && known.type_name() == routine.type_name() || is_same_function(*known, routine)
            };
            if !distinct.iter().any(hides) {
                distinct.push(routine);
            }
        }
        distinct.into_iter().map(Callee::of).collect()
    }

    /// The definition that the loader would bind a call to. What hpd preloads comes before the libraries.
    pub(super) fn symbol_entry(&self, name: &str, module: Option<&str>) -> Option<Entry> {
        let modules = self.thread.target.modules();
        let ordered = modules.executable().into_iter().chain(modules.recorder().filter(|_| name.starts_with("MPI_")));
        let ordered = ordered.chain(modules.heap_checker().filter(|_| !name.contains("MPI_")));
        let mut searched = ordered.chain(modules.0.iter().filter(|mapped| !mapped.file.is_recorder()));
        searched.find_map(|mapped| {
            module.is_none_or(|module| mapped.file.is_called(module)).then_some(())?;
            let symbol = mapped.file.module()?.symbols().named(name).filter(|symbol| symbol.is_function)?;
            Some(Entry { address: mapped.to_loaded(symbol.address), is_indirect: symbol.is_indirect, function: None })
        })
    }

    /// `None` if it has no code of its own.
    pub(super) fn entry_of(&self, callee: &Callee<'a>) -> Option<Entry> {
        let (target, routine) = (self.thread.target, callee.routine.filter(|_| callee.entry.is_none()));
        let Some(routine) = routine else { return callee.entry };
        if let Some((this, slot)) = callee.this.as_ref().filter(|_| callee.is_virtual).zip(routine.virtual_slot()) {
            let table = Address(target.read_word(this.address().ok()?).ok()?);
            let address = Address(target.read_word(table.plus(slot.wrapping_mul(8) as i64)).ok()?);
            return Some(Entry { address, is_indirect: false, function: None });
        }
        // Of a constructor's and a destructor's forms, the first serves a whole object and frees nothing.
        let form = |function: &&Function| match function.routine().linkage_name().unwrap_or_default() {
            name if name.ends_with("D0Ev") => None,
            name => Some(!name.contains("C1E") && !name.ends_with("D1Ev")),
        };
        let defined = routine.definitions().filter(|it| form(it).is_some()).min_by_key(form).and_then(|function| {
            let mapped =
                target.modules().own().find(|mapped| mapped.debug().is_some_and(|debug| debug.has(function)))?;
            Some(Entry { address: mapped.to_loaded(function.entry), is_indirect: false, function: Some(function) })
        });
        defined.or_else(|| {
            let plain = (routine.is_external() && !callee.name.contains("::")).then_some(&*callee.name);
            let entry = self.symbol_entry(routine.linkage_name().or(plain)?, None)?;
            self.function_at(entry.address).is_none_or(Function::keeps_convention).then_some(entry)
        })
    }

    /// The method that a virtual call comes to, found by the object's real type.
    pub(super) fn overridden(&self, callee: Callee<'a>) -> Callee<'a> {
        let found = || {
            let (whole, routine) =
                (callee.this.as_ref().filter(|_| callee.is_virtual)?.most_derived()?, callee.routine?);
            let types = |it: Routine| {
                Vec::from_iter(it.parameters().iter().skip(1).map(|it| it.ty.resolve().ok().map(|it| it.name.clone())))
            };
            let mut methods = whole.with_bases().into_iter().flat_map(|part| self.methods(&part, &routine.name()));
            methods.find(|it| {
                it.routine
                    .is_some_and(|it| types(it) == types(routine) && it.is_const_method() == routine.is_const_method())
            })
        };
        found().unwrap_or(callee)
    }
}

//! Functions, the blocks and inlined calls inside them, and their variables.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::dwarf::{DebugInfo, Die, Entry, Language, Unit};
use super::origin::is_system_source;
use super::outline::Role;
use super::regions::{self, GNU_MARK, Region};
use super::types::TypeRef;
use super::{FileAddress, SourceLine};

/// Damaged DWARF can make functions each other's hosts.
const MAX_HOSTS: usize = 8;

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: &'static str,
    pub is_parameter: bool,
    /// Made by the compiler, like `this`.
    pub is_artificial: bool,
    /// The debug information gives it a place that the code does not keep it in.
    pub(super) is_misplaced: bool,
    pub(super) die: Die,
}

/// A C++ `using` or a Fortran `USE`.
#[derive(Clone, Debug)]
pub enum Import {
    /// All of a namespace or module, except the names that it renames.
    Everything {
        from: String,
        except: Vec<&'static str>,
    },
    One {
        local_name: &'static str,
        qualified: String,
    },
}

/// The function itself, a block, or an inlined call.
#[derive(Debug)]
pub struct Scope {
    pub parent: Option<usize>,
    ranges: Vec<Range<u64>>,
    pub variables: Vec<Variable>,
    pub imports: Vec<Import>,
    /// For the function and for an inlined call: its qualified name.
    pub routine: Option<Arc<str>>,
    pub(super) call_site: Option<SourceLine>,
    pub(super) die: Die,
}

/// A function that has code of its own.
#[derive(Debug)]
pub struct Function {
    pub entry: FileAddress,
    /// Parents come before their children; the first is the function.
    pub scopes: Vec<Scope>,
    /// C's `main` or Fortran's main program.
    pub is_main: bool,
    pub(super) call_sites: Vec<Die>,
    pub(super) region: OnceLock<Option<Region>>,
}

/// One routine that is active at an address: the function, or a call inlined into it.
#[derive(Clone, Debug)]
pub struct SourceFrame {
    pub function: &'static Function,
    /// The routine's own scope, and the innermost block of it that is active.
    pub routine: usize,
    pub block: usize,
    pub line: Option<SourceLine>,
}

impl Entry {
    pub(super) fn declared_at(&self) -> Option<SourceLine> {
        let line = self.number(gimli::DW_AT_decl_line)?;
        let in_file = |entry: &Entry, _| entry.unit.source_line(entry.number(gimli::DW_AT_decl_file)?, line);
        self.inherited(gimli::DW_AT_decl_file, in_file)
    }

    fn as_imports(&self) -> Vec<Import> {
        self.imports_within(&mut Vec::new())
    }

    /// What the Fortran modules that this USE names have themselves taken from others, and so pass on.
    fn passed_on(&self, visited: &mut Vec<Die>) -> Vec<Import> {
        let name = self.reference(gimli::DW_AT_import).and_then(|module| module.load()?.name());
        let found = name.filter(|_| self.unit.language() == Language::Fortran).map(|name| self.unit.info.lookup(name));
        let module = found.and_then(|found| Some(found.iter().find(|named| named.role == Role::Module)?.die));
        let Some(module) = module.filter(|module| !visited.contains(module)) else { return Vec::new() };
        visited.push(module);
        module
            .children()
            .iter()
            .filter(|entry| entry.is_import())
            .flat_map(|entry| entry.imports_within(visited))
            .collect()
    }

    fn imports_within(&self, visited: &mut Vec<Die>) -> Vec<Import> {
        let target = |entry: &Entry| entry.reference(gimli::DW_AT_import)?.load();
        let one = |entry: &Entry| {
            let target = target(entry)?;
            Some(Import::One { local_name: entry.name().or(target.name())?, qualified: target.qualified_name()? })
        };
        if self.tag() == gimli::DW_TAG_imported_declaration {
            return one(self).into_iter().collect();
        }
        let renames = self.die().children();
        let except = renames.iter().filter_map(|entry| target(entry)?.name()).collect();
        let everything =
            target(self).and_then(|from| from.qualified_name()).map(|from| Import::Everything { from, except });
        renames.iter().filter_map(one).chain(everything).chain(self.passed_on(visited)).collect()
    }

    fn is_import(&self) -> bool {
        matches!(self.tag(), gimli::DW_TAG_imported_module | gimli::DW_TAG_imported_declaration)
    }
}

impl Variable {
    pub(super) fn read(entry: &Entry) -> Option<Self> {
        let (is_parameter, is_artificial) =
            (entry.tag() == gimli::DW_TAG_formal_parameter, entry.flag(gimli::DW_AT_artificial));
        Some(Self { name: entry.name()?, is_parameter, is_artificial, is_misplaced: false, die: entry.die() })
    }

    /// One that an expression or a type refers to.
    pub(super) fn unnamed(die: Die) -> Self {
        Self { name: "", is_parameter: false, is_artificial: true, is_misplaced: false, die }
    }

    pub fn ty(&self) -> TypeRef {
        match self.die.load() {
            Some(entry) if entry.tag() == gimli::DW_TAG_enumerator => super::type_reader::enumerator_type(&entry),
            entry => TypeRef::of(entry.and_then(|entry| entry.reference(gimli::DW_AT_type))),
        }
    }

    pub fn declared_at(&self) -> Option<SourceLine> {
        self.die.load()?.declared_at()
    }

    /// The symbol by which the linker knows it, unless it is private to its file.
    pub fn exported_as(&self) -> Option<&'static str> {
        let entry = self.die.load().filter(|entry| entry.flag(gimli::DW_AT_external))?;
        entry.text(gimli::DW_AT_linkage_name).or(Some(self.name))
    }
}

impl Scope {
    fn read(entry: &Entry, parent: Option<usize>) -> Self {
        let is_routine = entry.tag() != gimli::DW_TAG_lexical_block;
        // clang's function for an OpenMP task has only a symbol.
        let task = || entry.text(gimli::DW_AT_linkage_name).filter(|it| regions::is_region_name(it)).map(str::to_owned);
        let call_site =
            || entry.unit.source_line(entry.number(gimli::DW_AT_call_file)?, entry.number(gimli::DW_AT_call_line)?);
        Self {
            parent,
            ranges: entry.ranges(),
            variables: Vec::new(),
            imports: Vec::new(),
            routine: is_routine.then(|| entry.qualified_name().or_else(task).unwrap_or_else(|| "??".to_owned()).into()),
            call_site: call_site(),
            die: entry.die(),
        }
    }

    pub fn contains(&self, address: FileAddress) -> bool {
        self.ranges.iter().any(|range| range.contains(&address.0))
    }

    /// Where an inlined call is entered.
    pub(super) fn entry(&self) -> Option<FileAddress> {
        let stated =
            self.die.load()?.address(gimli::DW_AT_entry_pc).filter(|&address| self.contains(FileAddress(address)));
        stated.or(self.ranges.iter().map(|range| range.start).min()).map(FileAddress)
    }

    /// Adds what only the abstract form of a routine lists: variables that were optimised away, and imports.
    fn inherit(&mut self) {
        let origin = self.die.load().and_then(|entry| entry.follow(entry.own(gimli::DW_AT_abstract_origin)?));
        let mut declared = Vec::new();
        for entry in origin.map(Die::children).unwrap_or_default() {
            match entry.tag() {
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter if !entry.is_declaration() => {
                    declared.extend(Variable::read(&entry))
                }
                _ if entry.is_import() => self.imports.extend(entry.as_imports()),
                _ => {}
            }
        }
        for variable in std::mem::take(&mut self.variables) {
            match declared.iter_mut().find(|known| known.name == variable.name) {
                Some(known) => *known = variable,
                None => declared.push(variable),
            }
        }
        self.variables = declared;
    }
}

impl Die {
    pub(super) fn function(self) -> Option<&'static Function> {
        self.unit.functions.get_or(self.offset.0, || Some(&*Box::leak(Box::new(Function::read(self)?))))
    }
}

impl Function {
    fn read(die: Die) -> Option<Self> {
        let root = die.load()?;
        let scope = Scope::read(&root, None);
        let entry = FileAddress(scope.ranges.first()?.start);
        let is_main = root.flag(gimli::DW_AT_main_subprogram) || scope.routine.as_deref() == Some("main");
        let mut function =
            Self { entry, scopes: vec![scope], is_main, call_sites: Vec::new(), region: OnceLock::new() };
        let mut unread = vec![(die, 0)];
        while let Some((parent, index)) = unread.pop() {
            for entry in parent.children() {
                match entry.tag() {
                    gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter | gimli::DW_TAG_constant
                        if !entry.is_declaration() =>
                    {
                        function.scopes[index].variables.extend(Variable::read(&entry));
                    }
                    gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine => {
                        unread.push((entry.die(), function.scopes.len()));
                        function.scopes.push(Scope::read(&entry, Some(index)));
                    }
                    gimli::DW_TAG_common_block | gimli::DW_TAG_GNU_formal_parameter_pack => {
                        unread.push((entry.die(), index))
                    }
                    gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site => function.call_sites.push(entry.die()),
                    _ if entry.is_import() => function.scopes[index].imports.extend(entry.as_imports()),
                    _ => {}
                }
            }
        }
        function.scopes.iter_mut().for_each(Scope::inherit);
        if function.is_openmp_region() && !function.name().contains(regions::GNU_MARK) {
            function.scopes.iter_mut().for_each(|scope| regions::correct_clang_variables(&mut scope.variables));
        }
        Some(function)
    }

    pub fn unit(&self) -> &'static Unit {
        self.scopes[0].die.unit
    }

    pub fn name(&self) -> &str {
        self.scopes[0].routine.as_deref().unwrap_or_default()
    }

    pub fn contains(&self, address: FileAddress) -> bool {
        self.scopes[0].contains(address)
    }

    pub fn code(&self) -> impl Iterator<Item = Range<FileAddress>> {
        self.scopes[0].ranges.iter().map(|range| FileAddress(range.start)..FileAddress(range.end))
    }

    pub fn return_type(&self) -> TypeRef {
        TypeRef::of(self.scopes[0].die.load().and_then(|entry| entry.reference(gimli::DW_AT_type)))
    }

    /// The function whose variables this one can see: a Fortran host, or the one around an OpenMP region.
    pub fn host(&self) -> Option<&'static Function> {
        let own = self.scopes[0].die;
        let nested_in =
            own.parent().filter(|parent| parent.load().is_some_and(|entry| entry.tag() == gimli::DW_TAG_subprogram));
        nested_in.and_then(Die::function).or_else(|| {
            let around = own.load()?.surroundings().next()?.name();
            let host = self.name().split_once(GNU_MARK).map(|(host, _)| host).or(around)?;
            let is_host = |named: &&super::Named| named.is_function() && std::ptr::eq(named.unit(), own.unit);
            own.unit.info.lookup(host).iter().find(is_host)?.function().filter(|host| !std::ptr::eq(*host, self))
        })
    }

    /// Its host, that one's host, and so on.
    pub fn hosts(&self) -> impl Iterator<Item = &'static Function> + use<> {
        std::iter::successors(self.host(), |host| host.host()).take(MAX_HOSTS)
    }

    /// Where the prologue ends and the arguments can be read.
    pub fn body(&self) -> FileAddress {
        let statements = self.unit().lines().starting_at(self.entry.0);
        let mut own = statements.iter().take_while(|statement| self.scopes[0].ranges[0].contains(&statement.address));
        let marked = own.clone().find(|statement| statement.ends_prologue);
        // gcc marks nothing, but starts a second statement after the prologue. Code that sets up a stack
        // protector or array bounds follows, and lies no further into the source than the opening brace.
        let opening = own.next().map_or((0, 0), |statement| (statement.line, statement.column));
        let second = own.clone().next();
        let may_set_up = opening.1 > 0 && second.is_some_and(|second| second.address != self.entry.0);
        let first_of_body = own.find(|statement| may_set_up && (statement.line, statement.column) > opening);
        marked.or(first_of_body).or(second).map_or(self.entry, |statement| FileAddress(statement.address))
    }

    /// The scopes around `address`, innermost first.
    pub fn scopes_at(&self, address: FileAddress) -> impl Iterator<Item = usize> + '_ {
        self.outward_from(self.scopes.iter().rposition(|scope| scope.contains(address)).unwrap_or(0))
    }

    pub fn outward_from(&self, scope: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(scope), |&index| self.scopes[index].parent)
    }

    /// The routines active at `address`, innermost first, given the innermost one's line.
    pub fn frames_at(&'static self, address: FileAddress, mut line: Option<SourceLine>) -> Vec<SourceFrame> {
        let (mut frames, mut block) = (Vec::new(), None);
        for index in self.scopes_at(address) {
            let innermost = *block.get_or_insert(index);
            if self.scopes[index].routine.is_some() {
                frames.push(SourceFrame { function: self, routine: index, block: innermost, line });
                (line, block) = (self.scopes[index].call_site.clone(), None);
            }
        }
        frames
    }
}

impl SourceFrame {
    pub fn name(&self) -> Arc<str> {
        self.function.scopes[self.routine].routine.clone().unwrap_or_default()
    }

    pub fn language(&self) -> Language {
        self.function.scopes[self.routine]
            .die
            .load()
            .and_then(|entry| entry.lineage().last())
            .map_or(self.function.unit(), |entry| entry.unit)
            .language()
    }

    /// Whether it has a line, in a file that is not one of the system's headers.
    pub fn is_own_source(&self) -> bool {
        self.line.as_ref().is_some_and(|line| !is_system_source(&line.path))
    }

    /// The active scopes of this routine, innermost first.
    pub fn scopes(&self) -> impl Iterator<Item = &'static Scope> + use<> {
        let (function, routine) = (self.function, self.routine);
        function
            .outward_from(self.block)
            .take_while(move |&index| index >= routine)
            .map(move |index| &function.scopes[index])
    }

    /// Imports that hold in the whole unit, and in the module or namespaces around the routine.
    pub fn outer_imports(&self) -> Vec<Import> {
        let routine = self.function.scopes[self.routine].die;
        let around = routine.load().into_iter().flat_map(|entry| entry.surroundings()).map(|entry| entry.die());
        let entries = around.chain([routine.unit.root()]).flat_map(Die::children);
        entries.filter(Entry::is_import).flat_map(|entry| entry.as_imports()).collect()
    }
}

impl DebugInfo {
    pub fn function_at(&self, address: FileAddress) -> Option<&'static Function> {
        self.unit_at(address)?.function_die_at(address.0)?.function()
    }

    /// The routines active at `address`, innermost first. Empty where there is no debug information.
    pub fn frames_at(&self, address: FileAddress) -> Arc<[SourceFrame]> {
        self.frames.get_or(address, || {
            self.function_at(address)
                .map(|function| function.frames_at(address, self.line_at(address)))
                .unwrap_or_default()
                .into()
        })
    }
}

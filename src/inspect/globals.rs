//! Finds what a name means outside any routine: through imports, namespaces and modules, or in a symbol table.

use super::context::Context;
use super::names::{Meaning, is_same_name};
use super::{InspectError, Result, fail};
use crate::debuginfo::{Import, Language, Location, Named, Origin};
use crate::inspect::expr::Name;
use crate::target::{Mapped, ModuleFile};

type Candidate = (Named, Meaning);

fn global_meaning(named: &Named, file: &'static ModuleFile) -> Option<Meaning> {
    if !named.is_function() {
        return Some(Meaning::Global { variable: named.as_global()?, qualified: named.qualified.clone(), file });
    }
    // An inlined copy lies in a function of another name.
    let function = named.function().filter(|function| function.name() == &*named.qualified)?;
    Some(Meaning::Function { name: named.qualified.clone(), function: Some(function), entry: function.entry, file })
}

/// The variables and functions outside any routine that `wanted` names in these modules.
fn globals(wanted: &str, modules: &[Mapped]) -> Vec<Candidate> {
    let mut found = Vec::new();
    for mapped in modules {
        let Some(debug) = mapped.debug() else { continue };
        let candidate = |named: &Named| Some((named.clone(), global_meaning(named, mapped.file)?));
        found.extend(debug.lookup(wanted).iter().filter_map(candidate));
    }
    found
}

fn is_in_file((named, meaning): &Candidate, file: &str) -> bool {
    let declared = || if let Meaning::Global { variable, .. } = meaning { variable.declared_at() } else { None };
    Location::is_same_file(named.unit().name(), file)
        || declared().is_some_and(|at| Location::is_same_file(&at.path, file))
}

impl Context<'_> {
    /// The modules with this name, or else the user's.
    pub(super) fn searched_modules(&self, named: Option<&str>) -> Result<Vec<Mapped>> {
        let modules = self.thread.target.modules();
        let Some(named) = named else { return Ok(modules.own().copied().collect()) };
        let found: Vec<_> = modules.0.iter().filter(|mapped| mapped.file.is_called(named)).copied().collect();
        if found.is_empty() {
            Err(InspectError::OutOfScope(format!("this process has no executable or library called {named}")))
        } else {
            Ok(found)
        }
    }

    /// The qualified names that imports give `wanted`.
    fn imported(&self, imports: impl Iterator<Item = Import>, wanted: &str) -> Vec<String> {
        let names = imports.filter_map(|import| match import {
            Import::One { local_name, qualified } => {
                is_same_name(self.language, local_name, wanted).then(|| format!("::{qualified}"))
            }
            Import::Everything { from, except } => {
                (!except.iter().any(|name| is_same_name(self.language, name, wanted)))
                    .then(|| format!("::{from}::{wanted}"))
            }
        });
        names.collect()
    }

    /// Whether one of `imports` brings in something called `wanted`.
    pub(super) fn is_imported(&self, imports: impl Iterator<Item = Import>, wanted: &str) -> bool {
        let own: Vec<_> = self.thread.target.modules().own().copied().collect();
        self.imported(imports, wanted).iter().any(|name| !globals(name, &own).is_empty())
    }

    pub(super) fn outside_functions(&self, name: &Name) -> Result<Meaning> {
        let (wanted, modules) = (name.symbol.as_str(), self.searched_modules(name.module.as_deref())?);
        for spelling in self.spellings(name) {
            let mut found = globals(&spelling, &modules);
            found.retain(|candidate| name.file.as_ref().is_none_or(|file| is_in_file(candidate, file)));
            if !found.is_empty() {
                return self.choose(found, wanted);
            }
        }
        let mut described = modules.iter().filter_map(Mapped::debug);
        if described.any(|debug| debug.lookup(wanted).iter().any(|named| named.as_local().is_some())) {
            return Err(InspectError::OutOfScope(format!(
                "{wanted} is not in scope here; `what {wanted} -all` shows where it is"
            )));
        }
        self.in_symbol_tables(name)
    }

    /// What `name` may stand for, nearest scope first, and last any namespace or module at all.
    pub(super) fn spellings(&self, name: &Name) -> Vec<String> {
        let (wanted, mut spellings) = (name.symbol.as_str(), Vec::new());
        if wanted.starts_with("::") {
            return vec![wanted.to_owned()];
        }
        if let Some((source, _)) = self.source().filter(|_| self.language != Language::C && !name.is_qualified()) {
            let hosts: Vec<_> = source.function.hosts().collect();
            let scopes = source.scopes().chain(hosts.iter().map(|host| &host.scopes[0]));
            spellings = self.imported(scopes.flat_map(|scope| scope.imports.clone()), wanted);
            let this = source.scopes().flat_map(|scope| &scope.variables).find(|variable| variable.name == "this");
            let classes =
                this.and_then(|this| Some(self.frame_home().variable(this).ok()?.referent().ok()?.class_names()));
            spellings.extend(classes.into_iter().flatten().map(|class| format!("::{class}::{wanted}")));
            for routine in
                [source.name().to_string()].into_iter().chain(hosts.iter().map(|host| host.name().to_owned()))
            {
                spellings
                    .extend(routine.rmatch_indices("::").map(|(end, _)| format!("::{}::{wanted}", &routine[..end])));
            }
            spellings.push(format!("::{wanted}"));
            spellings.extend(self.imported(source.outer_imports().into_iter(), wanted));
        }
        spellings.extend([format!("::{wanted}"), wanted.to_owned()]);
        spellings
    }

    /// Prefers this file's own, then one that the linker shares, and refuses to guess among the rest.
    fn choose(&self, mut found: Vec<Candidate>, wanted: &str) -> Result<Meaning> {
        let is_here =
            |named: &Named| self.source().is_some_and(|(source, _)| std::ptr::eq(source.function.unit(), named.unit()));
        let is_exported =
            |meaning: &Meaning| matches!(meaning, Meaning::Global { variable, .. } if variable.exported_as().is_some());
        let is_variable = |meaning: &Meaning| matches!(meaning, Meaning::Global { .. });
        let preferences: [&dyn Fn(&Candidate) -> bool; 3] =
            [&|(named, _)| is_here(named), &|(_, meaning)| is_exported(meaning), &|(_, meaning)| is_variable(meaning)];
        let has_one_name = found.iter().all(|(named, _)| named.qualified == found[0].0.qualified);
        for is_preferred in preferences {
            if has_one_name && found.iter().any(is_preferred) {
                found.retain(is_preferred);
            }
        }
        let mut names: Vec<String> = found
            .iter()
            .map(|(_, meaning)| self.declaration(meaning))
            .map(|found| format!("{} ({})", found.name, found.ty))
            .collect();
        names.sort();
        names.dedup();
        if names.len() > 1 && !(has_one_name && is_exported(&found[0].1)) {
            names.truncate(16);
            return fail(format!("{wanted} is ambiguous: {}", names.join(", ")));
        }
        Ok(found.swap_remove(0).1)
    }

    /// The last resort: the libraries, and code without debug information.
    fn in_symbol_tables(&self, name: &Name) -> Result<Meaning> {
        let (wanted, modules) = (name.symbol.as_str(), self.thread.target.modules());
        // With no debug information, a library's `step` or `time` may well hide a variable of the user's.
        let is_blind = modules.own().all(|mapped| mapped.debug().is_none());
        let is_searched = |mapped: &&Mapped| match &name.module {
            _ if name.file.is_some() => false,
            Some(module) => mapped.file.is_called(module),
            None => !is_blind || mapped.file.origin == Origin::User,
        };
        // Its `free` is the one that the program's blocks are for.
        let preloaded =
            modules.executable().into_iter().chain(modules.heap_checker().filter(|_| !wanted.contains("MPI_")));
        for mapped in preloaded.chain(&modules.0).filter(is_searched) {
            let file = mapped.file;
            let Some(symbol) = file.module().and_then(|module| module.symbols().named(wanted)) else { continue };
            if symbol.is_function {
                return Ok(Meaning::Function { name: wanted.into(), function: None, entry: symbol.address, file });
            }
            return match globals(&format!("::{wanted}"), &[*mapped]).into_iter().next() {
                Some((_, meaning)) if file.origin != Origin::User => Ok(meaning),
                _ => fail(format!(
                    "{wanted} is at {} in {}, which has no debug information for it; cast that address",
                    mapped.to_loaded(symbol.address),
                    file.name
                )),
            };
        }
        if let Some(executable) = modules.executable().filter(|_| is_blind) {
            let executable = &executable.file.name;
            return fail(format!("cannot look up {wanted}: {executable} has no debug information; compile it with -g"));
        }
        let place = name.file.as_ref().map(|file| format!(" in {file}")).unwrap_or_default();
        Err(InspectError::Undeclared(format!("{wanted}{place}")))
    }
}

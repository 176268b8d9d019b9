//! Finds what a name means, looking outward from the current frame.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::evaluate::Context;
use super::home::Home;
use super::object::{Object, Place};
use super::stack::{Frame, Stance, ThreadView};
use super::{InspectError, Result, fail};
use crate::debuginfo::{
    FileAddress, Function, Import, Kind, Language, Location, Named, Origin, SourceFrame, Spot, Type, Variable,
};
use crate::expr::Name;
use crate::target::{Mapped, ModuleFile};

#[derive(Clone)]
pub(super) enum Meaning {
    /// A variable of a routine, which may be an inlined one, in `function`.
    Local {
        variable: Variable,
        function: &'static Function,
        routine: usize,
        file: &'static ModuleFile,
    },
    /// A member of the object that `this` points to, or a lambda's capture.
    Member {
        this: Variable,
        path: Vec<String>,
    },
    Global {
        variable: Variable,
        qualified: Arc<str>,
        file: &'static ModuleFile,
    },
    Function {
        name: Arc<str>,
        function: Option<&'static Function>,
        entry: FileAddress,
        file: &'static ModuleFile,
    },
}

type Candidate = (Named, Meaning);

/// A name in one block of one function, among so many modules of one program.
type Question = (Name, usize, usize, Option<&'static ModuleFile>, usize);

thread_local! {
    /// Thousands of ranks ask the same question, and so does a condition at every hit.
    static ANSWERS: RefCell<HashMap<Question, Meaning>> = RefCell::default();
}

fn is_same(language: Language, declared: &str, wanted: &str) -> bool {
    declared == wanted || language == Language::Fortran && declared.eq_ignore_ascii_case(wanted)
}

fn local(function: &'static Function, block: usize, file: &'static ModuleFile, wanted: &str) -> Option<Meaning> {
    let language = function.unit().language();
    let routine = function.outward_from(block).find(|&index| function.scopes[index].routine.is_some())?;
    let scopes = function.outward_from(block).take_while(|&index| index >= routine);
    let variable = scopes
        .flat_map(|index| &function.scopes[index].variables)
        .find(|variable| is_same(language, variable.name, wanted))?;
    Some(Meaning::Local { variable: variable.clone(), function, routine, file })
}

/// A local in any block of the routine with this scope.
fn local_anywhere(
    function: &'static Function,
    routine: usize,
    file: &'static ModuleFile,
    wanted: &str,
) -> Option<Meaning> {
    let found = (routine..function.scopes.len()).filter_map(|block| local(function, block, file, wanted));
    found.into_iter().find(|meaning| matches!(meaning, Meaning::Local { routine: own, .. } if *own == routine))
}

impl<'a> Context<'a> {
    fn source(&self) -> Option<(&SourceFrame, &'static ModuleFile)> {
        let frame = self.frame.as_ref()?;
        Some((frame.source.as_ref()?, frame.mapped?.file))
    }

    pub(super) fn meaning(&self, name: &Name) -> Result<Meaning> {
        let modules = self.thread.target.modules();
        let place =
            self.source().map_or((0, 0), |(source, _)| (std::ptr::from_ref(source.function) as usize, source.block));
        let question =
            (name.clone(), place.0, place.1, modules.executable().map(|mapped| mapped.file), modules.0.len());
        if let Some(known) = ANSWERS.with_borrow(|answers| answers.get(&question).cloned()) {
            return Ok(known);
        }
        let inner = match &name.scope {
            Some(spot) => self.in_named_scope(name, spot)?,
            None if name.is_qualified() => None,
            None => self.in_frame(&name.symbol),
        };
        let meaning = match inner {
            Some(meaning) => meaning,
            None => self.outside_functions(name)?,
        };
        // Which activation a named scope means depends on the stack, and a member on the object.
        if name.scope.is_none() && !matches!(meaning, Meaning::Member { .. }) {
            ANSWERS.with_borrow_mut(|answers| answers.insert(question, meaning.clone()));
        }
        Ok(meaning)
    }

    fn in_frame(&self, wanted: &str) -> Option<Meaning> {
        let (source, file) = self.source()?;
        local(source.function, source.block, file, wanted).or_else(|| self.through_this(source, wanted)).or_else(|| {
            let is_imported = self
                .imported(source.scopes().flat_map(|scope| scope.imports.clone()), wanted)
                .iter()
                .any(|name| !self.globals(name, None).is_empty());
            let mut hosts =
                std::iter::successors(source.function.host(), |host| host.host()).take(8).filter(|_| !is_imported);
            hosts.find_map(|host| {
                let active =
                    self.activation(host, 0).and_then(|(_, frame)| local(host, frame.source?.block, file, wanted));
                active.or_else(|| local_anywhere(host, 0, file, wanted))
            })
        })
    }

    fn through_this(&self, source: &SourceFrame, wanted: &str) -> Option<Meaning> {
        let variables = source.scopes().flat_map(|scope| &scope.variables);
        let mut objects =
            variables.filter(|variable| variable.is_artificial && ["this", "__closure"].contains(&variable.name));
        objects.find_map(|this| {
            let object =
                self.frame_home().object(this.ty().resolve().ok()?, Place::Absent(super::Absence::OptimisedOut));
            let paths = [
                vec![wanted.to_owned()],
                vec![format!("__{wanted}")],
                vec!["__this".to_owned(), wanted.to_owned()],
                vec!["this".to_owned(), wanted.to_owned()],
            ];
            // An ambiguous member is still what the name means; reading it then says so.
            let is_declared = |path: &Vec<String>| {
                follow(object.clone(), path).map_or_else(|error| error.to_string().contains("ambiguous"), |_| true)
            };
            let path = paths.into_iter().find(is_declared)?;
            Some(Meaning::Member { this: this.clone(), path })
        })
    }

    /// `None` if the scope is a line outside every function.
    fn in_named_scope(&self, name: &Name, spot: &Spot) -> Result<Option<Meaning>> {
        let here = || Some(self.source()?.0.line.as_ref()?.path.to_string()).filter(|_| matches!(spot, Spot::Line(_)));
        let location = Location { module: None, file: name.file.clone().or_else(here), spot: spot.clone() };
        let (mut candidates, mut is_known) = (Vec::new(), false);
        for mapped in self.searched_modules(name.module.as_deref())? {
            let Some(debug) = mapped.debug() else { continue };
            let resolution = debug.resolve(&location);
            is_known |= !resolution.places.is_empty() || matches!(spot, Spot::Line(_)) && !resolution.files.is_empty();
            for place in &resolution.places {
                let Some(frame) = debug.frames_at(place.address).get(place.hidden_inlines).cloned() else { continue };
                candidates.extend(match spot {
                    Spot::Procedure(_) => local_anywhere(frame.function, frame.routine, mapped.file, &name.symbol),
                    Spot::Line(line) => {
                        let starts_before = frame
                            .function
                            .place(frame.routine)
                            .and_then(|place| place.extent)
                            .is_some_and(|extent| extent.0 <= *line);
                        local(frame.function, frame.block, mapped.file, &name.symbol).filter(|_| starts_before)
                    }
                });
            }
        }
        if !is_known {
            return fail(format!("the program has no {location}"));
        }
        let active = candidates.iter().find_map(|meaning| {
            let Meaning::Local { function, routine, file, .. } = *meaning else { return None };
            let block = self.activation(function, routine)?.1.source?.block;
            local(function, block, file, &name.symbol)
                .filter(|_| matches!(spot, Spot::Procedure(_)))
                .or(Some(meaning.clone()))
        });
        Ok(active.or(candidates.into_iter().next()))
    }

    fn searched_modules(&self, named: Option<&str>) -> Result<Vec<Mapped>> {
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
                is_same(self.language, local_name, wanted).then(|| format!("::{qualified}"))
            }
            Import::Everything { from, except } => {
                (!except.iter().any(|name| is_same(self.language, name, wanted))).then(|| format!("::{from}::{wanted}"))
            }
        });
        names.collect()
    }

    /// The variables and functions outside any routine that `wanted` names, in the user's modules or else in `modules`.
    fn globals(&self, wanted: &str, modules: Option<&[Mapped]>) -> Vec<Candidate> {
        let own: Vec<_> = self.thread.target.modules().own().copied().collect();
        let mut found = Vec::new();
        for (mapped, debug) in modules.unwrap_or(&own).iter().filter_map(|mapped| Some((mapped, mapped.debug()?))) {
            found.extend(debug.lookup(wanted).iter().filter_map(|named| {
                let global = named.as_global().map(|variable| Meaning::Global {
                    variable,
                    qualified: named.qualified.clone(),
                    file: mapped.file,
                });
                let function = || {
                    named
                        .is_function()
                        .then(|| named.function())
                        .flatten()
                        .filter(|function| function.name() == &*named.qualified)
                };
                let function = || {
                    function().map(|function| Meaning::Function {
                        name: named.qualified.clone(),
                        function: Some(function),
                        entry: function.entry,
                        file: mapped.file,
                    })
                };
                Some((named.clone(), global.or_else(function)?))
            }));
        }
        found
    }

    fn outside_functions(&self, name: &Name) -> Result<Meaning> {
        let (wanted, modules) = (name.symbol.as_str(), self.searched_modules(name.module.as_deref())?);
        let in_file = |(named, meaning): &Candidate| {
            let declared =
                || if let Meaning::Global { variable, .. } = meaning { variable.declared_at() } else { None };
            name.file.as_ref().is_none_or(|file| {
                Location::is_same_file(named.unit().name(), file)
                    || declared().is_some_and(|at| Location::is_same_file(&at.path, file))
            })
        };
        for spelling in self.spellings(name) {
            let mut found = self.globals(&spelling, Some(&modules));
            found.retain(in_file);
            if !found.is_empty() {
                return self.choose(found, wanted);
            }
        }
        if modules
            .iter()
            .filter_map(Mapped::debug)
            .any(|debug| debug.lookup(wanted).iter().any(|named| named.as_local().is_some()))
        {
            return Err(InspectError::OutOfScope(format!(
                "{wanted} is not in scope here; `what {wanted} -all` shows where it is"
            )));
        }
        self.in_symbol_tables(name)
    }

    /// What `name` may stand for, nearest scope first, and last any namespace or module at all.
    fn spellings(&self, name: &Name) -> Vec<String> {
        let (wanted, mut spellings) = (name.symbol.as_str(), Vec::new());
        if wanted.starts_with("::") {
            return vec![wanted.to_owned()];
        }
        if let Some((source, _)) = self.source().filter(|_| self.language != Language::C && !name.is_qualified()) {
            let hosts: Vec<_> = std::iter::successors(source.function.host(), |host| host.host()).take(8).collect();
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
        for mapped in modules.0.iter().filter(|mapped| {
            name.file.is_none() && name.module.as_ref().is_none_or(|module| mapped.file.is_called(module))
        }) {
            let Some(symbol) = mapped.file.module().and_then(|module| module.symbols().named(wanted)) else { continue };
            if symbol.is_function {
                return Ok(Meaning::Function {
                    name: wanted.into(),
                    function: None,
                    entry: symbol.address,
                    file: mapped.file,
                });
            }
            let described = self
                .globals(&format!("::{wanted}"), Some(&[*mapped]))
                .into_iter()
                .next()
                .filter(|_| mapped.file.origin != Origin::User);
            let untyped = || {
                format!(
                    "{wanted} is at {} in {}, which has no debug information for it; cast that address",
                    mapped.to_loaded(symbol.address),
                    mapped.file.name
                )
            };
            return described.map(|(_, meaning)| meaning).ok_or_else(|| untyped().into());
        }
        match modules.executable().filter(|_| modules.own().all(|mapped| mapped.debug().is_none())) {
            Some(executable) => fail(format!(
                "cannot look up {wanted}: {} has no debug information; compile it with -g",
                executable.file.name
            )),
            None => fail(format!(
                "the program has nothing called {wanted}{}",
                name.file.as_ref().map(|file| format!(" in {file}")).unwrap_or_default()
            )),
        }
    }

    /// The nearest frame of a routine: the current one, a caller or callee, or one of the main thread, for OpenMP.
    pub(super) fn activation(
        &self,
        function: &'static Function,
        routine: usize,
    ) -> Option<(std::rc::Rc<ThreadView<'a>>, Frame)> {
        let is_it = |frame: &Frame| {
            frame
                .source
                .as_ref()
                .is_some_and(|source| std::ptr::eq(source.function, function) && source.routine == routine)
        };
        let depth = self.frame.as_ref().map_or(0, |frame| frame.depth);
        let own = self
            .frame
            .clone()
            .filter(is_it)
            .or_else(|| self.thread.frames().filter(|frame| frame.depth >= depth).find(is_it));
        own.or_else(|| self.thread.frames().find(is_it)).map(|frame| (self.thread.clone(), frame)).or_else(|| {
            let is_region = self.source()?.0.function.name().contains("._omp_fn.");
            let main = ThreadView::new(self.thread.target, self.identity.main_thread, Stance::default());
            let frame = main.frames().take_while(|_| is_region).find(is_it)?;
            Some((main, frame))
        })
    }

    pub(super) fn mapped(&self, file: &'static ModuleFile) -> Result<Mapped> {
        let found = self.thread.target.modules().0.iter().find(|mapped| mapped.file == file);
        found.copied().ok_or_else(|| InspectError::OutOfScope(format!("{} is not loaded", file.name)))
    }

    pub(super) fn object_of(&self, meaning: &Meaning) -> Result<Object<'a>> {
        match meaning {
            Meaning::Local { variable, function, routine, file } => match self.activation(function, *routine) {
                Some((thread, frame)) => {
                    let object = Home::new(thread, Some(frame.depth), frame.mapped).variable(variable)?;
                    // In an OpenMP region, gfortran gives a shared automatic array a bound that it never sets.
                    let is_suspect = function.name().contains("._omp_fn.")
                        && matches!(&object.ty.kind, Kind::Array(array) if array.data.is_none())
                        && object.ty.size.is_none();
                    let outer = function
                        .host()
                        .filter(|_| is_suspect)
                        .and_then(|host| self.object_of(&local_anywhere(host, 0, file, variable.name)?).ok());
                    Ok(outer.filter(|outer| outer.address_if_any() == object.address_if_any()).unwrap_or(object))
                }
                // A static local needs no frame.
                None => Home::new(self.thread.clone(), None, Some(self.mapped(file)?))
                    .variable(variable)
                    .ok()
                    .filter(|object| !matches!(object.place, Place::Absent(_)))
                    .ok_or_else(|| {
                        InspectError::OutOfScope(format!(
                            "{} is not in scope: {} is not active in this thread",
                            variable.name,
                            function.scopes[*routine].routine.as_deref().unwrap_or_default()
                        ))
                    }),
            },
            Meaning::Member { this, path } => follow(self.frame_home().variable(this)?, path),
            Meaning::Global { variable, file, .. } => {
                let mut object = Home::new(self.thread.clone(), None, Some(self.mapped(file)?)).variable(variable)?;
                // When the executable uses a library's variable, the loader moves it there.
                let executable =
                    self.thread.target.modules().executable().filter(|executable| executable.file != *file);
                if let Some(copy) = executable.and_then(|executable| executable.symbol(variable.exported_as()?)) {
                    object.place = Place::Memory(copy);
                }
                Ok(object)
            }
            Meaning::Function { entry, file, .. } => {
                let ty = Arc::new(Type { name: self.declaration(meaning).ty.into(), size: None, kind: Kind::Function });
                Ok(self.frame_home().object(ty, Place::Memory(self.mapped(file)?.to_loaded(*entry))))
            }
        }
    }
}

/// From a pointer, through members that are pointers, to the last member.
fn follow<'a>(pointer: Object<'a>, path: &[String]) -> Result<Object<'a>> {
    path.iter().try_fold(pointer, |pointer, name| {
        pointer.referent()?.member(name, false)?.ok_or_else(|| format!("there is no member {name}").into())
    })
}

//! Finds what a name means, looking outward from the current frame.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::context::Context;
use super::object::{Object, Place};
use super::{Absence, Result, fail};
use crate::debuginfo::{FileAddress, Function, Language, Location, SourceFrame, Spot, Variable};
use crate::inspect::expr::Name;
use crate::target::ModuleFile;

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

/// All that the meaning of a name depends on.
#[derive(PartialEq, Eq, Hash)]
struct Question {
    name: Name,
    function_and_block: Option<(*const Function, usize)>,
    executable: Option<&'static ModuleFile>,
    module_count: usize,
}

thread_local! {
    /// Thousands of ranks ask the same question, and so does a condition at every hit.
    static ANSWERS: RefCell<HashMap<Question, Meaning>> = RefCell::default();
}

pub(super) fn is_same_name(language: Language, declared: &str, wanted: &str) -> bool {
    declared == wanted || language == Language::Fortran && declared.eq_ignore_ascii_case(wanted)
}

fn local(function: &'static Function, block: usize, file: &'static ModuleFile, wanted: &str) -> Option<Meaning> {
    let language = function.unit().language();
    let routine = function.outward_from(block).find(|&index| function.scopes[index].routine.is_some())?;
    let scopes = function.outward_from(block).take_while(|&index| index >= routine);
    let variable = scopes
        .flat_map(|index| &function.scopes[index].variables)
        .find(|variable| is_same_name(language, variable.name, wanted))?;
    Some(Meaning::Local { variable: variable.clone(), function, routine, file })
}

/// A local in any block of the routine with this scope.
pub(super) fn local_anywhere(
    function: &'static Function,
    routine: usize,
    file: &'static ModuleFile,
    wanted: &str,
) -> Option<Meaning> {
    let mut found = (routine..function.scopes.len()).filter_map(|block| local(function, block, file, wanted));
    found.find(|meaning| matches!(meaning, Meaning::Local { routine: own, .. } if *own == routine))
}

impl Context<'_> {
    pub(super) fn source(&self) -> Option<(&SourceFrame, &'static ModuleFile)> {
        let frame = self.frame.as_ref()?;
        Some((frame.source.as_ref()?, frame.mapped?.file))
    }

    pub(super) fn meaning(&self, name: &Name) -> Result<Meaning> {
        let modules = self.thread.target.modules();
        let question = Question {
            name: name.clone(),
            function_and_block: self.source().map(|(source, _)| (std::ptr::from_ref(source.function), source.block)),
            executable: modules.executable().map(|mapped| mapped.file),
            module_count: modules.0.len(),
        };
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
        let own = local(source.function, source.block, file, wanted).or_else(|| self.through_this(source, wanted));
        // What the routine imports hides its hosts' variables.
        if own.is_some() || self.is_imported(source.scopes().flat_map(|scope| scope.imports.clone()), wanted) {
            return own;
        }
        let in_hosts = source.function.hosts().find_map(|host| {
            let active = self.activation(host, 0).and_then(|(_, frame)| local(host, frame.source?.block, file, wanted));
            active.or_else(|| local_anywhere(host, 0, file, wanted))
        });
        in_hosts.or_else(|| self.in_opener(source, file, wanted))
    }

    /// clang does not say what a region lies in, so its host's variables are found by the stack.
    fn in_opener(&self, source: &SourceFrame, file: &'static ModuleFile, wanted: &str) -> Option<Meaning> {
        let (region, depth) = (source.function.region()?, self.frame.as_ref()?.depth);
        let mut callers = self.thread.frames().filter(|frame| frame.depth > depth).filter_map(|frame| frame.source);
        let host = callers.find(|caller| caller.name() == region.host)?;
        local(host.function, host.block, file, wanted)
    }

    fn through_this(&self, source: &SourceFrame, wanted: &str) -> Option<Meaning> {
        let variables = source.scopes().flat_map(|scope| &scope.variables);
        let mut objects =
            variables.filter(|variable| variable.is_artificial && ["this", "__closure"].contains(&variable.name));
        objects.find_map(|this| {
            let object = self.frame_home().object(this.ty().resolve().ok()?, Place::Absent(Absence::OptimisedOut));
            // A closure keeps the object of the method around it as a capture called `this`.
            let paths = [vec![wanted.to_owned()], vec!["this".to_owned(), wanted.to_owned()]];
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
}

/// From a pointer, through members that are pointers, to the last member.
pub(super) fn follow<'a>(pointer: Object<'a>, path: &[String]) -> Result<Object<'a>> {
    path.iter().try_fold(pointer, |pointer, name| {
        pointer.referent()?.member(name, false)?.ok_or_else(|| format!("there is no member {name}").into())
    })
}

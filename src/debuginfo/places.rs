//! Turns a location as the user writes it into the addresses of its code.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::dwarf::{DebugInfo, Language, Unit};
use super::functions::Function;
use super::index::Named;
use super::lines::Statement;
use super::origin::is_system_source;
use super::{FileAddress, SourceLine};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Spot {
    Line(u32),
    Procedure(String),
}

/// `[#executable#][file#]{line|procedure}`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub module: Option<String>,
    pub file: Option<String>,
    pub spot: Spot,
}

/// One copy of a location's code.
#[derive(Clone, Debug)]
pub struct Place {
    pub address: FileAddress,
    pub line: Option<SourceLine>,
    /// Inlined calls that start at this address, and that a thread stopped here has not entered yet.
    pub hidden_inlines: usize,
    /// For a procedure: its first and last lines.
    pub extent: Option<(u32, u32)>,
}

#[derive(Debug, Default)]
pub struct Resolution {
    pub places: Vec<Place>,
    /// The source files that the location's file name matches.
    pub files: BTreeSet<Arc<str>>,
}

impl Location {
    pub fn procedure(name: &str) -> Self {
        Self { module: None, file: None, spot: Spot::Procedure(name.to_owned()) }
    }

    /// Whether `path` is the file that the user means by `wanted`, which may leave out directories.
    pub fn is_same_file(path: &str, wanted: &str) -> bool {
        let mut wanted = wanted;
        while let Some(rest) = wanted.strip_prefix("./").or(wanted.strip_prefix("../")) {
            wanted = rest;
        }
        Path::new(path).ends_with(wanted)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(module) = &self.module {
            write!(f, "#{module}#")?;
        }
        match (&self.file, &self.spot) {
            (Some(file), Spot::Line(line)) if self.module.is_none() => write!(f, "{file}:{line}"),
            (Some(file), Spot::Line(line)) => write!(f, "{file}#{line}"),
            (Some(file), Spot::Procedure(name)) => write!(f, "{file}#{name}"),
            (None, Spot::Line(line)) => write!(f, "{line}"),
            (None, Spot::Procedure(name)) => f.write_str(name),
        }
    }
}

impl DebugInfo {
    pub fn resolve(&self, location: &Location) -> Arc<Resolution> {
        self.places.get_or(location.clone(), || {
            let wanted = location.file.as_deref();
            let matches = |path: &&Arc<str>| wanted.is_some_and(|wanted| Location::is_same_file(path, wanted));
            let files: BTreeSet<_> = wanted.iter().flat_map(|_| self.source_files()).filter(matches).cloned().collect();
            let mut places = match &location.spot {
                Spot::Line(line) => files.iter().flat_map(|file| self.line_places(file, *line)).collect(),
                Spot::Procedure(name) => self.procedure_places(name),
            };
            places
                .retain(|place| wanted.is_none() || place.line.as_ref().is_some_and(|line| files.contains(&line.path)));
            // `break swap` means the user's own, if there is one, and not every std::swap too.
            let is_own = |place: &Place| place.line.as_ref().is_some_and(|line| !is_system_source(&line.path));
            if places.iter().any(is_own) {
                places.retain(is_own);
            }
            places.sort_by_key(|place| place.address);
            places.dedup_by_key(|place| place.address);
            Arc::new(Resolution { places, files })
        })
    }

    /// Every source path, once for each unit that uses it.
    fn source_files(&self) -> impl Iterator<Item = &'static Arc<str>> {
        self.units().iter().flat_map(Unit::files).flatten()
    }

    pub fn own_source_files(&self) -> BTreeSet<&'static str> {
        self.source_files().map(|path| &**path).filter(|path| !is_system_source(path) && !path.ends_with('>')).collect()
    }

    /// Only the first units are tried, since a library may have thousands.
    pub(super) fn has_source_of_a_unit(&self) -> bool {
        let is_there = |unit: &'static Unit| {
            let mut paths = unit.files().iter().flatten();
            paths.any(|path| Location::is_same_file(path, unit.name()) && Path::new(&**path).is_file())
        };
        self.units().iter().take(8).any(is_there)
    }

    /// The statements of `file` on `line` and after it.
    fn statements_from(&self, file: &Arc<str>, line: u32) -> Vec<&'static Statement> {
        let mut found = Vec::new();
        for unit in self.units() {
            let numbered = (0..).zip(unit.files()).filter(|(_, path)| path.as_ref() == Some(file));
            let numbers: Vec<u32> = numbered.map(|(number, _)| number).collect();
            if !numbers.is_empty() {
                found.extend(unit.lines().0.iter().filter(|it| it.line >= line && numbers.contains(&it.file)));
            }
        }
        found
    }

    /// The first statement of `line`, or of the next line that has code, in each routine that has a copy.
    fn line_places(&self, file: &Arc<str>, line: u32) -> Vec<Place> {
        let candidates = self.statements_from(file, line);
        let Some(nearest) = candidates.iter().map(|statement| statement.line).min() else { return Vec::new() };
        // A line that only calls an inlined function may have no statement of its own.
        let functions = candidates.iter().filter(|statement| statement.line == nearest && nearest > line);
        let functions = functions.filter_map(|statement| self.function_at(FileAddress(statement.address)));
        let calls: Vec<Place> = functions.flat_map(|function| function.inlined_calls_at(file, line)).collect();
        if !calls.is_empty() {
            return calls;
        }
        let wanted = SourceLine { path: file.clone(), line: nearest };
        let mut seen = HashSet::new();
        let place = |statement: &Statement| {
            let mut address = FileAddress(statement.address);
            let function = self.function_at(address)?;
            let frames = function.frames_at(address, None);
            let hidden_inlines =
                frames.iter().position(|frame| function.routine_has_line(frame.routine, &wanted)).unwrap_or(0);
            let (mut line, body) = (Some(wanted.clone()), function.body());
            if (function.entry..body).contains(&address) {
                (address, line) = (body, self.line_at(body));
            }
            seen.insert((function.entry, frames.get(hidden_inlines)?.routine)).then_some(Place {
                address,
                line,
                hidden_inlines,
                extent: None,
            })
        };
        candidates.into_iter().filter(|statement| statement.line == nearest).filter_map(place).collect()
    }

    fn procedure_places(&self, name: &str) -> Vec<Place> {
        let found = self.lookup(name);
        let places = found.iter().filter(|named| named.is_function());
        let fortran_main = |named: &Named| {
            // gfortran's `main` only calls the main program.
            let program = self
                .module
                .symbols()
                .named("MAIN__")
                .filter(|_| name == "main" && named.unit().language() == Language::Fortran)?;
            self.function_at(program.address)?.place(0)
        };
        let own = |named: &Named| {
            let function = named.function()?;
            function.place(function.scopes.iter().position(|scope| scope.die == named.die)?)
        };
        places.filter_map(|named| fortran_main(named).or_else(|| own(named))).collect()
    }
}

impl Function {
    /// Where a breakpoint on the routine with this scope goes.
    pub fn place(&'static self, routine: usize) -> Option<Place> {
        let scope = &self.scopes[routine];
        let address = if routine == 0 { self.body() } else { scope.entry()? };
        let frames = self.frames_at(address, self.unit().info.line_at(address));
        let hidden_inlines = frames.iter().position(|frame| frame.routine == routine).unwrap_or(0);
        let line = frames.get(hidden_inlines)?.line.clone();
        let extent = scope.die.load()?.declared_at().map(|start| (start.line, self.last_line(routine, &start)));
        Some(Place { address, line, hidden_inlines, extent })
    }

    /// Of the routine that is declared at `start`, leaving out what is inlined into it.
    fn last_line(&self, routine: usize, start: &SourceLine) -> u32 {
        let is_own = |statement: &&Statement| {
            let address = FileAddress(statement.address);
            self.scopes[routine].contains(address)
                && self.scopes_at(address).find(|&index| self.scopes[index].routine.is_some()) == Some(routine)
        };
        let lines = self.unit().lines().0.iter().filter(is_own).filter_map(|statement| self.unit().line_of(statement));
        lines.filter(|line| line.path == start.path).map(|line| line.line).fold(start.line, u32::max)
    }

    fn inlined_calls_at(&'static self, file: &Arc<str>, line: u32) -> impl Iterator<Item = Place> + use<> {
        let wanted = Some(SourceLine { path: file.clone(), line });
        (1..self.scopes.len()).filter_map(move |index| {
            let place = Some(index)
                .filter(|&index| self.scopes[index].call_site == wanted)
                .and_then(|index| self.place(index))?;
            Some(Place { line: wanted.clone(), hidden_inlines: place.hidden_inlines + 1, extent: None, ..place })
        })
    }

    /// Whether `line` can be part of a routine's own text, as far as its file and first line tell.
    fn routine_has_line(&self, routine: usize, line: &SourceLine) -> bool {
        let start_of = |scope: usize| {
            self.scopes[scope]
                .die
                .load()?
                .declared_at()
                .filter(|start| start.path == line.path && start.line <= line.line)
        };
        let outer = self.outward_from(routine).skip(1).filter(|&scope| self.scopes[scope].routine.is_some());
        let starts_closer = |own: &SourceLine| outer.filter_map(start_of).any(|start| start.line > own.line);
        start_of(routine).is_some_and(|own| !starts_closer(&own))
    }
}

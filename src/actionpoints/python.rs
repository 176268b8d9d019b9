//! What a location means in Python, where it has no address: which events of the interpreter are arrivals at it.

use std::path::Path;

use super::located::{Located, THROW};
use crate::debuginfo::python::{Definition, Outline, Statement};
use crate::debuginfo::{Location, SourceLine, Spot};
use crate::inspect::Context;
use crate::inspect::expr::is_source_file;
use crate::inspect::python::{EventKind, Python, PythonFrame, TraceEvent};

/// The function that a script's own statements are in.
pub const SCRIPT: &str = "<module>";

/// Where a line of a file leads.
pub enum PythonPlace<'o> {
    Statement(Statement),
    /// The line is inside a comprehension, and stands for each pass over it.
    Inner(u32),
    /// The line is in a function's head, and so stands for each call of it.
    Entry(&'o Definition),
}

impl<'o> PythonPlace<'o> {
    /// `outline` is `None` if the file cannot be read.
    pub fn of_line(outline: Option<&'o Outline>, line: u32) -> Option<Self> {
        let Some(outline) = outline else { return Some(Self::Statement(Statement::alone(line))) };
        let statement = outline.statement_from(line)?;
        if statement.inner_lines.contains(&line) {
            return Some(Self::Inner(line));
        }
        Some(outline.function_headed(*statement.lines.start()).map_or(Self::Statement(statement.clone()), Self::Entry))
    }
}

/// `step` for `Solver.step`.
pub fn bare_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// The name may have those of the module and its packages in front.
fn is_meant(definition: &Definition, path: &str, name: &str) -> bool {
    let module = name.strip_suffix(&definition.name).and_then(|module| module.strip_suffix('.'));
    let file = path.trim_end_matches(".py").trim_end_matches("/__init__");
    definition.is_called(name) || module.is_some_and(|module| Path::new(file).ends_with(module.replace('.', "/")))
}

/// The path without its links.
pub fn real_path(path: &str) -> Option<String> {
    std::fs::canonicalize(path).ok()?.into_os_string().into_string().ok()
}

/// As `Location::is_same_file`, but Python and the user may each name the file through other links.
pub fn is_same_source(path: &str, wanted: &str) -> bool {
    let is_linked = |real: String| Location::is_same_file(&real, wanted) || real_path(wanted) == Some(real);
    Location::is_same_file(path, wanted) || real_path(path).is_some_and(is_linked)
}

/// Whether it could be in Python at all. A script's name need not end in `.py`.
pub fn may_be_in_python(location: &Location, python: &Python<'_>) -> bool {
    let is_compiled = location.file.as_ref().is_some_and(|file| is_source_file(file) && !file.ends_with(".py"));
    let is_elsewhere = location.module.as_ref().is_some_and(|name| !python.mapped.file.is_called(name));
    !is_compiled && !is_elsewhere && *location != Location::procedure(THROW)
}

/// What the user's Python files have of a location.
pub fn locate(location: &Location, context: &Context<'_>) -> Located {
    let Some(python) = context.thread.python() else { return Located::default() };
    let mut located = Located { may_load_more: true, ..Located::default() };
    if !may_be_in_python(location, python) {
        return located;
    }
    let mut sources = context.python_sources();
    let is_named =
        |path: &Path| location.file.as_ref().is_none_or(|file| is_same_source(&path.to_string_lossy(), file));
    sources.retain(|(path, _)| is_named(path));
    if let (Some(file), true) = (location.file.as_ref().filter(|file| file.ends_with(".py")), sources.is_empty()) {
        sources.extend(std::path::absolute(file).ok().and_then(|path| Some((path.clone(), Outline::read(&path)?))));
    }
    for (path, outline) in sources {
        let path: std::sync::Arc<str> = path.to_string_lossy().into();
        let at = |line| SourceLine { path: path.clone(), line };
        match &location.spot {
            Spot::Line(line) => {
                located.lines.extend(PythonPlace::of_line(Some(&outline), *line).map(|place| match place {
                    PythonPlace::Statement(statement) => (at(*statement.lines.start()), None),
                    PythonPlace::Inner(line) => (at(line), None),
                    PythonPlace::Entry(function) => (at(function.body), None),
                }))
            }
            Spot::Procedure(name) if name == SCRIPT => {
                let is_meant = location.file.is_some()
                    || context.python_script().is_some_and(|script| script == Path::new(&*path));
                located
                    .lines
                    .extend(outline.statement_from(1).filter(|_| is_meant).map(|it| (at(*it.lines.start()), None)));
            }
            Spot::Procedure(name) => {
                let functions = outline.functions.iter().filter(|function| is_meant(function, &path, name));
                located.lines.extend(functions.map(|it| (at(it.body), Some((*it.head.start(), it.end)))));
            }
        }
        located.has_debug_information = true;
        located.files.extend(location.file.is_some().then_some(path));
    }
    located
}

/// Whether a line event within `statement` is the start of it, and not a return to it from one of its own parts.
fn begins(statement: &Statement, frame: &PythonFrame, python: &Python<'_>) -> bool {
    let (first, last) = (*statement.lines.start(), *statement.lines.end());
    let before =
        (statement.has_several_events || statement.is_returned_to).then(|| python.line_before(frame)).flatten();
    match before {
        Some(line) if line > last => !(statement.is_returned_to && line <= statement.end),
        // A lambda starts at a line of the statement that it is in.
        Some(line) if line >= first && statement.has_several_events => {
            frame.first_line >= first && &*frame.function == "<lambda>"
                || python.starts_copy(frame, &statement.lines) == Some(true)
        }
        _ => true,
    }
}

/// If the event is an arrival at the location: the line at which the thread is then shown.
pub fn arrival(location: &Location, event: &TraceEvent, outline: Option<&Outline>, python: &Python<'_>) -> Option<u32> {
    let frame = &event.frame;
    // A generator that goes on is past its first line.
    let is_called = event.kind == EventKind::Call && frame.line == frame.first_line;
    let is_entry_of = |function: &Definition| {
        is_called && function.head.contains(&frame.first_line) && bare_name(&function.name) == &*frame.function
    };
    let line = match &location.spot {
        Spot::Procedure(name) => {
            match outline.and_then(|it| it.function_headed(frame.first_line)).filter(|it| is_entry_of(it)) {
                Some(function) => is_meant(function, &frame.file, name).then_some(function.body),
                // The file is gone, or has been edited since it was imported.
                None => (is_called && bare_name(name) == &*frame.function).then_some(frame.line),
            }
        }
        Spot::Line(line) => match PythonPlace::of_line(outline, *line)? {
            PythonPlace::Inner(line) => (event.kind == EventKind::Line && frame.line == line).then_some(line),
            PythonPlace::Entry(function) => is_entry_of(function).then_some(function.body),
            PythonPlace::Statement(statement) => {
                let is_there =
                    event.kind == EventKind::Line && statement.lines.contains(&frame.line) && !frame.is_expression();
                (is_there && begins(&statement, frame, python)).then_some(*statement.lines.start())
            }
        },
    };
    line.filter(|_| location.file.as_ref().map_or(frame.is_own(), |file| is_same_source(&frame.file, file)))
}

//! What a location means in Python, where it has no address: which events of the interpreter are arrivals at it.

use std::path::Path;

use super::located::{Located, THROW};
use crate::debuginfo::python::{Definition, Outline, Statement};
use crate::debuginfo::{Location, SourceLine, Spot};
use crate::inspect::Context;
use crate::inspect::expr::is_source_file;
use crate::inspect::python::{EventKind, Python, PythonFrame, TraceEvent};

/// Where a line of a file leads.
pub enum PythonPlace<'o> {
    Statement(Statement),
    /// The line is in a function's head, and so stands for each call of it.
    Entry(&'o Definition),
}

impl<'o> PythonPlace<'o> {
    /// `outline` is `None` if the file cannot be read.
    pub fn of_line(outline: Option<&'o Outline>, line: u32) -> Option<Self> {
        let Some(outline) = outline else { return Some(Self::Statement(Statement::alone(line))) };
        let statement = outline.statement_from(line)?;
        Some(outline.function_headed(*statement.lines.start()).map_or(Self::Statement(statement.clone()), Self::Entry))
    }
}

/// `step` for `Solver.step`.
pub fn bare_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// The name may have that of the module in front.
fn is_meant(definition: &Definition, path: &str, name: &str) -> bool {
    let module = Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    definition.is_called(name)
        || name.strip_prefix(module).and_then(|rest| rest.strip_prefix('.')) == Some(&definition.name)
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
        |path: &Path| location.file.as_ref().is_none_or(|file| Location::is_same_file(&path.to_string_lossy(), file));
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
                    PythonPlace::Entry(function) => (at(function.body), None),
                }))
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
    location.file.as_ref().map_or(frame.is_own(), |file| Location::is_same_file(&frame.file, file)).then_some(())?;
    // A generator that goes on is past its first line.
    let is_called = event.kind == EventKind::Call && frame.line == frame.first_line;
    let is_entry_of = |function: &Definition| {
        is_called && function.head.contains(&frame.first_line) && bare_name(&function.name) == &*frame.function
    };
    match (&location.spot, outline) {
        (Spot::Procedure(name), None) => (is_called && *name == *frame.function).then_some(frame.line),
        (Spot::Procedure(name), Some(outline)) => {
            let function = outline.function_headed(frame.first_line)?;
            (is_entry_of(function) && is_meant(function, &frame.file, name)).then_some(function.body)
        }
        (Spot::Line(line), _) => match PythonPlace::of_line(outline, *line)? {
            PythonPlace::Entry(function) => is_entry_of(function).then_some(function.body),
            PythonPlace::Statement(statement) => {
                let is_there =
                    event.kind == EventKind::Line && statement.lines.contains(&frame.line) && !frame.is_expression();
                (is_there && begins(&statement, frame, python)).then_some(*statement.lines.start())
            }
        },
    }
}

//! The outline of a Python file: its statements, functions and imports.
//!
//! A code object exists only once its file is imported, so this is what places a breakpoint before then.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::SystemTime;

use crate::debuginfo::Sources;

/// A simple statement, or the head of a compound one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    pub lines: RangeInclusive<u32>,
    /// The last line of its block, or its own.
    pub end: u32,
    /// The interpreter comes to its lines more than once each time that it runs.
    pub has_several_events: bool,
    /// It is a `with`, to which the interpreter comes back at the end of the block.
    pub is_returned_to: bool,
    /// If it has a comprehension: those of its further lines that have a name on them.
    pub inner_lines: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// With the classes and functions that it is in, as in `Solver.step`.
    pub name: String,
    /// From its first decorator to the colon.
    pub head: RangeInclusive<u32>,
    /// Of its first statement.
    pub body: u32,
    pub end: u32,
}

#[derive(Debug, Default)]
pub struct Outline {
    /// Those that have code, in order.
    statements: Vec<Statement>,
    pub functions: Vec<Definition>,
    /// `from a import b` counts as `a.b`.
    pub(super) imports: Vec<String>,
}

/// Lines that brackets, quotes or backslashes join.
struct LogicalLine {
    lines: RangeInclusive<u32>,
    indent: usize,
    /// Without comments, and with each string as one `"`.
    code: String,
    named_lines: Vec<u32>,
}

fn logical_lines<'t>(lines: impl Iterator<Item = &'t str>) -> Vec<LogicalLine> {
    let (mut all, mut depth, mut quote, mut is_continued) = (Vec::<LogicalLine>::new(), 0usize, None::<&str>, false);
    for (number, line) in (1..).zip(lines) {
        let mut rest = line.trim_start();
        let is_new = depth == 0 && quote.is_none() && !is_continued;
        if is_new && (rest.is_empty() || rest.starts_with('#')) {
            continue;
        } else if is_new {
            all.push(LogicalLine {
                lines: number..=number,
                indent: line.len() - rest.len(),
                code: String::new(),
                named_lines: Vec::new(),
            });
        }
        let Some(current) = all.last_mut() else { continue };
        (current.lines, is_continued) = (*current.lines.start()..=number, false);
        let start = current.code.len();
        while let Some(first) = rest.chars().next() {
            let mut length = first.len_utf8();
            match (quote, first) {
                (_, '\\') => {
                    let escaped = rest[1..].chars().next();
                    (length, is_continued) = (1 + escaped.map_or(0, char::len_utf8), escaped.is_none());
                }
                (Some(open), _) if rest.starts_with(open) => (quote, length) = (None, open.len()),
                (Some(_), _) => {}
                (None, '#') => break,
                (None, '"' | '\'') => {
                    quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|open| rest.starts_with(open));
                    length = quote.map_or(1, str::len);
                    current.code.push('"');
                }
                (None, _) => {
                    depth = (depth + usize::from("([{".contains(first))).saturating_sub(")]}".contains(first).into());
                    current.code.push(first);
                }
            }
            rest = &rest[length..];
        }
        quote = quote.filter(|open| open.len() == 3 || is_continued);
        current.named_lines.extend((!is_new && current.code[start..].contains(char::is_alphabetic)).then_some(number));
        current.code.push(' ');
    }
    all
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn imported_by(statement: &str) -> Vec<String> {
    let names = |list: &str| {
        let each = list.split(',').filter_map(|item| item.split([' ', '\t', '(', ')']).find(|word| !word.is_empty()));
        Vec::from_iter(each.map(str::to_owned))
    };
    match statement.trim().split_once(char::is_whitespace) {
        Some(("import", list)) => names(list),
        Some(("from", rest)) if let Some((package, list)) = rest.split_once(" import") => {
            let (package, dot) = (package.trim(), if package.trim().ends_with('.') { "" } else { "." });
            names(list).into_iter().map(|name| format!("{package}{dot}{name}")).collect()
        }
        _ => Vec::new(),
    }
}

impl LogicalLine {
    /// The first word that is not `async`, and the one after it.
    fn opening(&self) -> (&str, &str) {
        let is_word = self.code.starts_with(char::is_alphabetic);
        let mut words = words(&self.code).filter(|_| is_word).skip_while(|&word| word == "async");
        (words.next().unwrap_or_default(), words.next().unwrap_or_default())
    }

    fn has_code(&self) -> bool {
        let is_text = self.code.trim_start_matches(['r', 'R', 'u', 'U']).chars().all(|c| c == '"' || c == ' ');
        match self.opening() {
            ("global" | "nonlocal", _) => false,
            ("else" | "finally" | "try", "") => false,
            ("else" | "finally" | "try" | "except", _) => true,
            // A name with only its type.
            (name, _) if self.code.strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with(':')) => {
                self.code.contains('=')
            }
            _ => !is_text,
        }
    }
}

impl Outline {
    /// `None` if the file cannot be read. Each version of it is read once.
    pub fn read(path: &Path) -> Option<Arc<Self>> {
        type Known = HashMap<PathBuf, (Option<SystemTime>, Arc<Outline>)>;
        static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
        let modified = path.metadata().ok()?.modified().ok();
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if known.get(path).is_none_or(|(then, _)| *then != modified) {
            let file = Sources::default().open(path.to_str()?, &[]).ok()?;
            known.insert(path.to_owned(), (modified, Self::of(file.lines.iter().map(String::as_str)).into()));
        }
        Some(known.get(path)?.1.clone())
    }

    pub(super) fn of<'t>(lines: impl Iterator<Item = &'t str>) -> Self {
        /// Python itself allows no deeper blocks.
        const MAX_DEPTH: usize = 100;
        let (lines, mut outline) = (logical_lines(lines), Self::default());
        // The blocks that are open: each one's head, and the indices of its statement and its function.
        let mut open: Vec<(&LogicalLine, Option<usize>, Option<usize>)> = Vec::new();
        let mut decorated_from = None;
        for line in &lines {
            let (first, last, (keyword, name)) = (*line.lines.start(), *line.lines.end(), line.opening());
            open.truncate(open.iter().take(MAX_DEPTH).take_while(|(head, ..)| head.indent < line.indent).count());
            for &(_, statement, function) in &open {
                statement.into_iter().for_each(|index| outline.statements[index].end = last);
                let Some(function) = function.map(|index| &mut outline.functions[index]) else { continue };
                if line.has_code() && function.head.contains(&function.body) {
                    function.body = first;
                }
                function.end = last;
            }
            let function = (keyword == "def").then(|| {
                let owners = open.iter().map(|(head, ..)| head.opening()).filter(|it| ["def", "class"].contains(&it.0));
                let name = owners.map(|it| it.1).chain([name]).collect::<Vec<_>>().join(".");
                let head = decorated_from.unwrap_or(first)..=last;
                outline.functions.push(Definition { name, head, body: last, end: last });
                outline.functions.len() - 1
            });
            decorated_from = line.code.starts_with('@').then(|| decorated_from.unwrap_or(first));
            let statement = line.has_code().then(|| {
                let loops_inside =
                    words(&line.code).filter(|&word| word == "for").count() > usize::from(keyword == "for");
                let (has_several_events, is_returned_to) = (first < last || loops_inside, keyword == "with");
                outline.statements.push(Statement {
                    lines: first..=last,
                    end: last,
                    has_several_events,
                    is_returned_to,
                    inner_lines: if loops_inside { line.named_lines.clone() } else { Vec::new() },
                });
                outline.statements.len() - 1
            });
            outline.imports.extend(line.code.split([';', ':']).flat_map(imported_by));
            open.push((line, statement, function));
        }
        outline
    }

    /// The statement that `line` is part of, or else the next one that has code.
    pub fn statement_from(&self, line: u32) -> Option<&Statement> {
        self.statements.get(self.statements.partition_point(|statement| *statement.lines.end() < line))
    }

    /// The function whose head has `line`.
    pub fn function_headed(&self, line: u32) -> Option<&Definition> {
        self.functions
            .get(self.functions.partition_point(|it| *it.head.end() < line))
            .filter(|it| it.head.contains(&line))
    }
}

impl Statement {
    /// For a line of which nothing more is known.
    pub fn alone(line: u32) -> Self {
        Self {
            lines: line..=line,
            end: line,
            has_several_events: false,
            is_returned_to: false,
            inner_lines: Vec::new(),
        }
    }
}

impl Definition {
    /// `wanted` may leave out the outer classes and functions.
    pub fn is_called(&self, wanted: &str) -> bool {
        self.name.strip_suffix(wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"import os, a.b as c  # 1 (
from . import (x,
    y)
class Solver:
    @cached
    async def step(self,
                   n):
        '''Not code: def f(): "
        '''
        global g
        text = "a \" (" \
            'b'
        return [i for i in n]

def short(): return 1
"#;

    #[test]
    fn statements_functions_and_imports_are_found() {
        let outline = Outline::of(TEXT.lines());
        assert_eq!(outline.imports, ["os", "a.b", ".x", ".y"]);
        let step = Definition { name: "Solver.step".into(), head: 5..=7, body: 11, end: 13 };
        assert_eq!(outline.functions, [step, Definition { name: "short".into(), head: 15..=15, body: 15, end: 15 }]);
        let from = |line| outline.statement_from(line).map(|it| (it.lines.clone(), it.has_several_events));
        assert_eq!(
            [1, 8, 13, 16].map(from),
            [Some((1..=1, false)), Some((11..=12, true)), Some((13..=13, true)), None]
        );
    }
}

//! Line tables: where statements start, and which line an address belongs to.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, PoisonError};

use super::dwarf::{DebugInfo, Unit};
use super::{FileAddress, SourceLine, static_text};
use crate::os::OrLog;

/// A place that the compiler recommends for a breakpoint.
#[derive(Clone, Copy, Debug)]
pub(super) struct Statement {
    pub address: u64,
    pub file: u32,
    pub line: u32,
    /// 0 if the compiler gave none.
    pub column: u16,
    pub ends_prologue: bool,
}

/// Statements in address order. Optimised code can have several at one address, in source order.
#[derive(Default)]
pub(super) struct LineTable(pub Vec<Statement>);

impl LineTable {
    pub fn starting_at(&self, address: u64) -> &[Statement] {
        &self.0[self.0.partition_point(|statement| statement.address < address)..]
    }
}

/// Removes `.` and `..` by the text alone, so that one file has one spelling.
fn tidy(path: &Path) -> Arc<str> {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => {
                tidy.pop();
            }
            part => tidy.push(part),
        }
    }
    tidy.to_string_lossy().into()
}

impl Unit {
    /// Source paths by file number.
    pub(super) fn files(&'static self) -> &'static [Option<Arc<str>>] {
        let unit = self.with_lines();
        unit.files.get_or_init(|| {
            let Some(header) = unit.raw.line_program.as_ref().map(|program| program.header()) else {
                return Vec::new();
            };
            let text = |value| Some(static_text(unit.refer().attr_string(value).ok()?.slice()));
            let compiled_in = Path::new(unit.raw.comp_dir.map_or("", |directory| static_text(directory.slice())));
            let path = |number: u64| {
                let file = header.file(number)?;
                let directory = file.directory(header).filter(|_| file.directory_index() != 0).and_then(text);
                Some(tidy(&compiled_in.join(directory.unwrap_or("")).join(text(file.path_name())?)))
            };
            (0..=header.file_names().len() as u64).map(path).collect()
        })
    }

    pub(super) fn source_line(&'static self, file: u64, line: u64) -> Option<SourceLine> {
        let path = self.files().get(usize::try_from(file).ok()?)?.clone()?;
        Some(SourceLine { path, line: u32::try_from(line).ok().filter(|&line| line > 0)? })
    }

    pub(super) fn line_of(&'static self, statement: &Statement) -> Option<SourceLine> {
        self.source_line(statement.file.into(), statement.line.into())
    }

    pub(super) fn lines(&'static self) -> &'static LineTable {
        let unit = self.with_lines();
        unit.lines.get_or_init(|| {
            let Some(mut rows) = unit.raw.line_program.clone().map(|program| program.rows()) else {
                return LineTable::default();
            };
            let (mut statements, mut is_live) = (Vec::<Statement>::new(), None);
            while let Ok(Some((_, row))) = rows.next_row() {
                let address = row.address();
                if row.end_sequence() {
                    // A row at the very end covers no code; its address belongs to the next function.
                    while statements.pop_if(|last| last.address == address).is_some() {}
                    is_live = None;
                } else if *is_live.get_or_insert_with(|| unit.info.module.is_code(FileAddress(address)))
                    && row.is_stmt()
                {
                    let (file, ends_prologue) = (row.file_index() as u32, row.prologue_end());
                    let column = match row.column() {
                        gimli::ColumnType::Column(column) => column.get().try_into().unwrap_or(u16::MAX),
                        gimli::ColumnType::LeftEdge => 0,
                    };
                    statements.extend(row.line().map(|line| Statement {
                        address,
                        file,
                        line: line.get() as u32,
                        column,
                        ends_prologue,
                    }));
                }
            }
            statements.sort_by_key(|statement| statement.address);
            LineTable(statements)
        })
    }

    /// The line of the last statement that starts exactly at `address`.
    pub fn statement_at(&'static self, address: FileAddress) -> Option<SourceLine> {
        self.line_of(
            self.lines().starting_at(address.0).iter().take_while(|statement| statement.address == address.0).last()?,
        )
    }
}

impl DebugInfo {
    pub(super) fn line_at(&self, address: FileAddress) -> Option<SourceLine> {
        let unit = self.unit_at(address)?;
        unit.statement_at(address).or_else(|| self.line_covering(address)).or_else(|| {
            // Code that the compiler made up has line 0; it serves the statement before it.
            let table = unit.lines();
            unit.line_of(table.0.get((table.0.len() - table.starting_at(address.0).len()).checked_sub(1)?)?)
        })
    }

    fn line_covering(&self, address: FileAddress) -> Option<SourceLine> {
        let mut finder = self.line_finder.lock().unwrap_or_else(PoisonError::into_inner);
        if finder.is_none() {
            *finder =
                addr2line::Context::from_arc_dwarf(self.main_file()?.dwarf.clone()).or_log("read the line tables");
        }
        let found = finder.as_ref()?.find_location(address.0).ok()??;
        Some(SourceLine { path: tidy(Path::new(found.file?)), line: found.line? })
    }
}

//! The interpreter's threads, and the frames of each.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::memory::Python;
use crate::debuginfo::SourceLine;
use crate::debuginfo::python::shared::{ENTRY_OWNER, library_mark};
use crate::debuginfo::python::{FrameChain, LineRange};
use crate::inspect::Result;
use crate::target::Tid;

const MAX_FRAMES: usize = 50_000;
const MAX_THREADS: usize = 1 << 16;
const MAX_LINE_TABLE: u64 = 16 << 20;
const NEXT_THREAD: u64 = 8;
const INTERPRETER_OF_THREAD: u64 = 16;
const NEXT_TRACEBACK: u64 = 16;
const TRACEBACK_FRAME: u64 = 24;
const TRACEBACK_INSTRUCTION: u64 = 32;

#[derive(Clone, Debug, Default)]
pub struct PythonFrame {
    /// 0 for a frame that is long gone.
    pub address: u64,
    pub(super) code: u64,
    /// In bytes. It is negative before the first instruction.
    pub offset: i64,
    pub file: Arc<str>,
    pub function: Arc<str>,
    /// That of the `def`, or of its first decorator.
    pub first_line: u32,
    pub line: u32,
    /// An address in the machine's frame of the evaluation loop that runs it.
    pub(in crate::inspect) anchor: Option<u64>,
    /// Counts the thread's Python frames below it.
    pub(in crate::inspect) index: usize,
}

impl PythonFrame {
    /// Whether it is the script's or a module's of the user's, and not the standard library's or a package's.
    pub fn is_own(&self) -> bool {
        // Cython adds frames to a traceback that have no variables.
        library_mark(self.file.as_bytes()).is_none()
            && ![".pyx", ".pxi", ".pxd"].iter().any(|it| self.file.ends_with(it))
    }

    /// It is a comprehension or a generator expression, which is part of a statement of its caller's.
    pub fn is_expression(&self) -> bool {
        self.function.starts_with('<') && !["<module>", "<lambda>"].contains(&&*self.function)
    }

    /// Python's own tracebacks leave these out too.
    pub fn is_import_machinery(&self) -> bool {
        self.file.starts_with("<frozen importlib")
    }

    /// Whether it is a caller of `other`, which is of the same thread.
    pub fn is_beyond(&self, other: &Self) -> bool {
        self.index > other.index
    }

    pub fn source_line(&self) -> SourceLine {
        SourceLine { path: self.file.clone(), line: self.line }
    }
}

/// What frames with one code object have in common.
type Codes = HashMap<u64, (PythonFrame, Vec<LineRange>)>;

impl Python<'_> {
    /// Each `PyThreadState`, with its interpreter. There is none before Python has started.
    pub fn thread_states(&self) -> impl Iterator<Item = (u64, u64)> {
        let first = self.word(self.mapped.to_loaded(self.interpreter.runtime).0, self.layout.first_interpreter);
        let states = self.list(first, self.layout.next_interpreter, MAX_THREADS).flat_map(move |interpreter| {
            let states = self.list(self.word(interpreter, self.layout.first_thread), NEXT_THREAD, MAX_THREADS);
            states
                .take_while(move |&state| self.word(state, INTERPRETER_OF_THREAD) == Ok(interpreter))
                .zip(std::iter::repeat(interpreter))
        });
        states.take(MAX_THREADS)
    }

    /// Those of one thread, which has one for each interpreter that it has entered.
    pub fn states_of(&self, tid: Tid) -> Vec<u64> {
        let Ok(registers) = self.target.registers(tid) else { return Vec::new() };
        let is_its = |&state: &u64| self.word(state, self.layout.thread_id).is_ok_and(|id| registers.is_pthread(id));
        self.thread_states().map(|(state, _)| state).filter(is_its).collect()
    }

    pub(super) fn code_ranges(&self, code: u64) -> Result<Vec<LineRange>> {
        let table = self.table(self.word(code, self.layout.line_table)?, MAX_LINE_TABLE)?;
        Ok(self.layout.line_format.ranges(&table, self.int(code, self.layout.first_line)? as u32))
    }

    /// Without `offset`, it is where the frame stands now.
    fn frame_at(&self, address: u64, offset: Option<i64>, codes: &mut Codes) -> Result<PythonFrame> {
        let (layout, code) = (self.layout, self.reference(address, self.layout.code)?);
        let offset = match (offset, layout.instruction_unit) {
            (Some(offset), _) => offset,
            (None, Some(unit)) => i64::from(self.int(address, layout.instruction)?) * unit as i64,
            (None, None) => {
                self.word(address, layout.instruction)?.wrapping_sub(code.wrapping_add(layout.bytecode)) as i64
            }
        };
        if let Entry::Vacant(place) = codes.entry(code) {
            let [file, function] =
                [layout.file, layout.name].map(|field| self.name(self.word(code, field)?).map(Arc::from));
            let first_line = self.int(code, layout.first_line)? as u32;
            let common = PythonFrame { code, file: file?, function: function?, first_line, ..PythonFrame::default() };
            place.insert((common, self.code_ranges(code)?));
        }
        let (common, ranges) = &codes[&code];
        // An instruction that the compiler has added counts with the line before it.
        let begun = &ranges[..ranges.partition_point(|range| range.bytes.start as i64 <= offset)];
        let line = begun.iter().rev().find_map(|range| range.line).filter(|&line| line > 0);
        Ok(PythonFrame { address, offset, line: line.unwrap_or(common.first_line), ..common.clone() })
    }

    pub(super) fn frame_of_object(&self, object: u64, offset: Option<i64>) -> Result<PythonFrame> {
        let address = self.layout.frame_of_object.map_or(Ok(object), |field| self.word(object, field))?;
        self.frame_at(address, offset, &mut Codes::new())
    }

    /// Innermost first. They end early where one cannot be read.
    pub fn frames_of(&self, tid: Tid) -> Vec<PythonFrame> {
        let mut all = self.states_of(tid).into_iter().filter_map(|state| self.frames_in(state).ok());
        all.find(|frames| !frames.is_empty()).unwrap_or_default()
    }

    fn frames_in(&self, state: u64) -> Result<Vec<PythonFrame>> {
        let (layout, mut frames, mut codes) = (self.layout, Vec::<PythonFrame>::new(), Codes::new());
        let (mut record, holder) = match layout.chain {
            FrameChain::RecordForEachFrame { record, .. } => (self.word(state, record)?, state),
            FrameChain::RecordForEachEntry { record, .. } | FrameChain::EntryFrames { record: Some(record) } => {
                (self.word(state, record)?, self.word(state, record)?)
            }
            FrameChain::Unmarked | FrameChain::EntryFrames { record: None } => (0, state),
        };
        let mut anchored = 0;
        for address in self.list(self.word(holder, layout.current_frame), layout.previous, MAX_FRAMES) {
            if matches!(layout.chain, FrameChain::EntryFrames { .. })
                && self.byte(address, layout.owner)? >= ENTRY_OWNER
            {
                frames[anchored..].iter_mut().for_each(|frame| frame.anchor = Some(address));
                anchored = frames.len();
                continue;
            }
            let Ok(frame) = self.frame_at(address, None, &mut codes) else { break };
            frames.push(PythonFrame {
                anchor: Some(record).filter(|&record| record != 0),
                index: frames.len(),
                ..frame
            });
            record = match layout.chain {
                FrameChain::RecordForEachEntry { is_entry, .. } if self.byte(address, is_entry)? == 0 => record,
                FrameChain::RecordForEachEntry { previous, .. } | FrameChain::RecordForEachFrame { previous, .. } => {
                    self.word(record, previous).unwrap_or(0)
                }
                FrameChain::Unmarked | FrameChain::EntryFrames { .. } => 0,
            };
        }
        Ok(frames)
    }

    /// The frames that an exception has left, from the one that raised it. Each still has its variables.
    pub fn traceback_frames(&self, traceback: u64) -> Vec<PythonFrame> {
        let frame = |entry| {
            self.frame_of_object(
                self.word(entry, TRACEBACK_FRAME)?,
                Some(self.int(entry, TRACEBACK_INSTRUCTION)?.into()),
            )
        };
        let frames =
            Vec::from_iter(self.list(Ok(traceback), NEXT_TRACEBACK, MAX_FRAMES).map_while(|it| frame(it).ok()));
        frames.into_iter().rev().enumerate().map(|(index, frame)| PythonFrame { index, ..frame }).collect()
    }
}

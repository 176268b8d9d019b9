//! The events that the interpreter gives a trace function, and the terms by which a process tests them itself.

use std::ops::RangeInclusive;

use super::frames::PythonFrame;
use super::memory::{BYTES_TEXT, Python};
use crate::debuginfo::python::shared::{ASCII, COMPACT, REFERENCE_TAGS, STRING_LENGTH, STRING_STATE};
use crate::debuginfo::python::{Layout, Yields};
use crate::debuginfo::{Node, Operator, Term};
use crate::target::arch::{ARGUMENTS, Registers};

/// Of a text, only so many characters at its end are compared.
const MAX_COMPARED: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// Also when a generator goes on.
    Call = 0,
    Line = 2,
    /// Also at a `yield`, and when an exception leaves the frame.
    Return = 3,
}

pub struct TraceEvent {
    pub kind: EventKind,
    pub frame: PythonFrame,
    /// What a frame returns, or 0 for an exception.
    pub result: u64,
}

impl TraceEvent {
    /// The event that the same frame would have at the start of `line`.
    pub fn at_line(&self, line: u32) -> Self {
        Self { kind: EventKind::Line, frame: PythonFrame { line, offset: 0, ..self.frame.clone() }, result: 0 }
    }
}

/// Why a frame that has not ended gives a return event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Suspension {
    Yield,
    Await,
}

impl Python<'_> {
    pub fn suspension(&self, event: &TraceEvent) -> Option<Suspension> {
        const GENERATOR: i32 = 0x20;
        const COROUTINE: i32 = 0x80 | 0x100 | 0x200;
        let (frame, layout) = (&event.frame, self.layout);
        let flags = self
            .int(frame.code, layout.flags)
            .ok()
            .filter(|flags| flags & (GENERATOR | COROUTINE) != 0 && event.result != 0)?;
        let opcode = self.instruction(frame, frame.offset.max(0) as u64)? as u8;
        let is_suspended = match layout.yields {
            Yields::AllBut(return_value) => opcode != return_value,
            Yields::By(opcodes) => opcodes.contains(&opcode),
        };
        is_suspended.then_some(if flags & COROUTINE != 0 { Suspension::Await } else { Suspension::Yield })
    }

    /// Its opcode, and its argument in the upper byte.
    fn instruction(&self, frame: &PythonFrame, offset: u64) -> Option<u16> {
        let start = match self.layout.instruction_unit {
            Some(_) => self.word(frame.code, self.layout.bytecode).ok()?.wrapping_add(BYTES_TEXT),
            None => frame.code.wrapping_add(self.layout.bytecode),
        };
        Some(u16::from_le_bytes([self.byte(start, offset).ok()?, self.byte(start, offset.wrapping_add(1)).ok()?]))
    }

    /// For a thread at the first instruction of the trace function. `None` if it is there for another purpose.
    pub fn trace_event(&self, registers: &Registers) -> Option<TraceEvent> {
        let [own_object, frame_object, what, result] = [0, 1, 2, 3].map(|index| registers.argument(index));
        let kinds = [EventKind::Call, EventKind::Line, EventKind::Return];
        let kind = kinds.into_iter().find(|&kind| own_object == 0 && what as u32 == kind as u32)?;
        let mut frame = self.frame_of_object(frame_object, None).ok()?;
        if kind == EventKind::Line {
            frame.line = self.int(frame_object, self.layout.event_line).ok()? as u32;
        }
        Some(TraceEvent { kind, frame, result })
    }

    /// The line of the instruction that lies before the frame's own in the bytecode.
    pub fn line_before(&self, frame: &PythonFrame) -> Option<u32> {
        let before = u64::try_from(frame.offset).ok()?.checked_sub(1)?;
        self.code_ranges(frame.code).ok()?.into_iter().find(|range| range.bytes.contains(&before))?.line
    }

    /// Whether the frame is at the start of a second copy of the code that comes just before, as 3.9 and 3.10 have for
    /// a `finally`. `lines` are those of the statement.
    pub fn starts_copy(&self, frame: &PythonFrame, lines: &RangeInclusive<u32>) -> Option<bool> {
        self.layout.instruction_unit?;
        let ranges = self.code_ranges(frame.code).ok()?;
        let before = ranges.iter().rev().skip_while(|range| range.bytes.start as i64 >= frame.offset);
        let first = before.take_while(|range| range.line.is_some_and(|line| lines.contains(&line))).last()?;
        let instruction = |offset| self.instruction(frame, offset);
        Some(first.line == Some(frame.line) && instruction(first.bytes.start) == instruction(frame.offset as u64))
    }
}

/// Makes terms over the arguments of the trace function.
#[derive(Clone, Copy)]
pub struct EventFilter(pub &'static Layout);

fn argument(index: usize) -> Term {
    Node::Register(ARGUMENTS[index]).into()
}

fn load(base: Term, offset: u64, size: u8) -> Term {
    Node::Load(base.plus(offset as i64), size).into()
}

impl EventFilter {
    /// Whether the call is an event at all.
    pub fn is_event(self) -> Term {
        argument(0).negated()
    }

    pub fn is_kind(self, kind: EventKind) -> Term {
        argument(2).wrapped(32, false).apply(Operator::Equal, kind as u64)
    }

    fn frame(self) -> Term {
        self.0.frame_of_object.map_or(argument(1), |field| load(argument(1), field, 8))
    }

    fn of_code(self, field: u64) -> Term {
        load(load(self.frame(), self.0.code, 8).apply(Operator::And, !REFERENCE_TAGS), field, 8)
    }

    pub fn is_in_frame(self, address: u64) -> Term {
        self.frame().apply(Operator::Equal, address)
    }

    /// For a line event.
    pub fn is_within(self, lines: &RangeInclusive<u32>) -> Term {
        let distance = load(argument(1), self.0.event_line, 4).apply(Operator::Subtract, u64::from(*lines.start()));
        distance.apply(Operator::Less { signed: false }, u64::from(lines.end() - lines.start()) + 1)
    }

    fn length(string: &Term) -> Term {
        load(string.clone(), STRING_LENGTH, 8)
    }

    /// Whether `text` is in the string, with its end at `end`. It gives up on a string of four bytes to a character.
    fn has_before(self, string: &Term, end: Term, text: &str) -> Term {
        let units = Vec::from_iter(text.chars().map(u32::from));
        let (count, units) = (units.len() as u64, &units[units.len().saturating_sub(MAX_COMPARED)..]);
        let matches = |start: u64, size: usize| {
            let bytes = Vec::from_iter(units.iter().flat_map(|unit| unit.to_le_bytes().into_iter().take(size)));
            let end = end.clone().apply(Operator::ShiftLeft, size as u64 - 1).apply(Operator::Add, string.clone());
            // A word that begins before the text still lies within the object.
            let word = |(index, part): (usize, &[u8])| {
                let wanted = part.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                let found = load(end.clone(), start.wrapping_sub(8 * (index as u64 + 1)), 8);
                found
                    .apply(Operator::ShiftRight { signed: false }, 64 - 8 * part.len() as u64)
                    .apply(Operator::Equal, wanted)
            };
            bytes.rchunks(8).enumerate().map(word).reduce(Term::and).unwrap_or(1.into())
        };
        let form = load(string.clone(), STRING_STATE, 1).apply(Operator::And, u64::from(COMPACT | ASCII | 0x1c));
        let is = |bits: u8| form.clone().apply(Operator::Equal, u64::from(bits));
        let wide = is(COMPACT | 8).choose(matches(self.0.compact_text, 2), Node::GiveUp.into());
        let other = is(COMPACT | 4).choose(matches(self.0.compact_text, 1), wide);
        let is_long_enough = end.clone().apply(Operator::Less { signed: false }, count).negated();
        is_long_enough.and(is(COMPACT | ASCII | 4).choose(matches(self.0.ascii_text, 1), other))
    }

    fn is_text(self, string: &Term, text: &str) -> Term {
        let length = text.chars().count() as u64;
        Self::length(string).apply(Operator::Equal, length).and(self.has_before(string, length.into(), text))
    }

    pub fn is_in_file(self, path: &str) -> Term {
        self.is_text(&self.of_code(self.0.file), path)
    }

    /// It is cheaper than `is_in_file`, and holds whenever that does.
    pub fn may_be_in_file(self, path: &str) -> Term {
        Self::length(&self.of_code(self.0.file)).apply(Operator::Equal, path.chars().count() as u64)
    }

    pub fn file_ends_with(self, text: &str) -> Term {
        let file = self.of_code(self.0.file);
        self.has_before(&file, Self::length(&file), text)
    }

    /// `end` counts characters.
    pub fn file_has(self, text: &str, end: u64) -> Term {
        let file = self.of_code(self.0.file);
        Self::length(&file).apply(Operator::Less { signed: false }, end).negated().and(self.has_before(
            &file,
            end.into(),
            text,
        ))
    }

    pub fn is_in_function(self, name: &str) -> Term {
        self.is_text(&self.of_code(self.0.name), name)
    }

    /// As `PythonFrame::is_expression`. `<module>` and `<lambda>` are the only such names of their length.
    pub fn is_in_expression(self) -> Term {
        let name = self.of_code(self.0.name);
        let is_odd = load(name.clone(), self.0.ascii_text, 1).apply(Operator::Equal, u64::from(b'<'));
        let is_ascii = load(name.clone(), STRING_STATE, 1).apply(Operator::And, u64::from(ASCII));
        is_ascii.and(is_odd).and(Self::length(&name).apply(Operator::Equal, 8).negated())
    }
}

//! The memory of one interpreter, and the strings and tuples that everything else in it is made of.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::debuginfo::python::shared::{ASCII, COMPACT, REFERENCE_TAGS, STRING_LENGTH, STRING_STATE, character_size};
use crate::debuginfo::python::{Interpreter, Layout};
use crate::inspect::{InspectError, Result, fail};
use crate::target::{Address, Mapped, Target};

/// Objects are small and lie close together, so they are read in blocks.
const BLOCK: u64 = 1024;
const MAX_BLOCKS: usize = 4096;
/// Of a name or a path.
const MAX_NAME: u64 = 4096;
/// In an object of variable size: how many items it has.
pub(super) const ITEM_COUNT: u64 = 16;
pub(super) const BYTES_TEXT: u64 = 32;

/// Good for as long as the process stands still.
pub struct Python<'a> {
    pub target: &'a dyn Target,
    pub mapped: Mapped,
    pub interpreter: &'static Interpreter,
    pub layout: &'static Layout,
    blocks: RefCell<HashMap<u64, Box<[u8; BLOCK as usize]>>>,
}

pub(super) fn damaged<T>() -> Result<T> {
    Err(InspectError::Unreadable("this is no Python object, or one that is being changed".to_owned()))
}

impl<'a> Python<'a> {
    /// `None` if the process has no Python that hpd knows.
    pub fn of(target: &'a dyn Target) -> Option<Self> {
        let mapped = *target.modules().python()?;
        let interpreter = mapped.file.python.as_ref()?.as_ref().ok()?;
        Some(Self { target, mapped, interpreter, layout: &interpreter.layout, blocks: RefCell::default() })
    }

    pub(super) fn read(&self, address: u64, buffer: &mut [u8]) -> Result<()> {
        let (start, within, mut blocks) =
            (address / BLOCK * BLOCK, (address % BLOCK) as usize, self.blocks.borrow_mut());
        let fits = within + buffer.len() <= BLOCK as usize;
        if fits && !blocks.contains_key(&start) {
            if blocks.len() >= MAX_BLOCKS {
                blocks.clear();
            }
            let mut block = Box::new([0; BLOCK as usize]);
            blocks.extend(self.target.read(Address(start), &mut *block).is_ok().then_some((start, block)));
        }
        match blocks.get(&start).filter(|_| fits) {
            Some(block) => buffer.copy_from_slice(&block[within..][..buffer.len()]),
            None => self.target.read(Address(address), buffer)?,
        }
        Ok(())
    }

    fn field<const N: usize>(&self, base: u64, offset: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read(base.wrapping_add(offset), &mut bytes).map(|()| bytes)
    }

    pub fn word(&self, base: u64, offset: u64) -> Result<u64> {
        self.field(base, offset).map(u64::from_le_bytes)
    }

    pub fn int(&self, base: u64, offset: u64) -> Result<i32> {
        self.field(base, offset).map(i32::from_le_bytes)
    }

    pub(super) fn byte(&self, base: u64, offset: u64) -> Result<u8> {
        self.field(base, offset).map(u8::from_le_bytes)
    }

    /// A frame's reference to an object, or 0.
    pub(super) fn reference(&self, base: u64, offset: u64) -> Result<u64> {
        let word = self.word(base, offset)?;
        // With both tags it is a small integer of the interpreter's own.
        Ok(if word & REFERENCE_TAGS == REFERENCE_TAGS { 0 } else { word & !REFERENCE_TAGS })
    }

    /// The caller bounds `length`.
    pub(super) fn bytes(&self, address: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    /// At most `limit` characters of a `str`.
    pub(super) fn text(&self, string: u64, limit: u64) -> Result<String> {
        let (length, state) = (self.word(string, STRING_LENGTH)?.min(limit), self.byte(string, STRING_STATE)?);
        let size @ (1 | 2 | 4) = character_size(state) else { return damaged() };
        let start = match (state & COMPACT != 0, state & ASCII != 0) {
            (true, true) => string.wrapping_add(self.layout.ascii_text),
            (true, false) => string.wrapping_add(self.layout.compact_text),
            (false, _) => self.word(string, self.layout.compact_text)?,
        };
        let character = |bytes: &[u8]| {
            let code = bytes.iter().rev().fold(0, |code, &byte| code << 8 | u32::from(byte));
            char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        Ok(self.bytes(start, length * u64::from(size))?.chunks(size.into()).map(character).collect())
    }

    /// A `str` that is a name or a path.
    pub(super) fn name(&self, string: u64) -> Result<String> {
        self.text(string, MAX_NAME)
    }

    pub(super) fn c_name(&self, address: u64) -> Result<String> {
        let bytes = (0..256).map(|offset| self.byte(address, offset)).take_while(|byte| !matches!(byte, Ok(0)));
        Ok(String::from_utf8_lossy(&bytes.collect::<Result<Vec<_>>>()?).into_owned())
    }

    /// The contents of one of the interpreter's own `bytes`, which is no longer than `limit`.
    pub(super) fn table(&self, object: u64, limit: u64) -> Result<Vec<u8>> {
        match self.word(object, ITEM_COUNT)? {
            length if length > limit => fail(format!("hpd reads a table of Python's of at most {limit} bytes")),
            length => self.bytes(object.wrapping_add(BYTES_TEXT), length),
        }
    }

    /// The items of a linked list, each of which has the address of the next at `next`.
    pub(super) fn list(&self, first: Result<u64>, next: u64, limit: usize) -> impl Iterator<Item = u64> {
        let item = |word: Result<u64>| word.ok().filter(|&item| item != 0);
        std::iter::successors(item(first), move |&last| item(self.word(last, next))).take(limit)
    }

    /// At most `limit` items of a tuple.
    pub(super) fn tuple(&self, tuple: u64, limit: u64) -> Result<Vec<u64>> {
        (0..self.word(tuple, ITEM_COUNT)?.min(limit))
            .map(|index| self.word(tuple, self.layout.tuple_items + 8 * index))
            .collect()
    }
}

//! Memory with no regard for its type: as instructions, or as a row of numbers or strings.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::number::Number;
use super::operand::Operand;
use super::stack::ThreadView;
use super::strings;
use super::value::{Real, Value};
use super::{InspectError, Result, fail};
use crate::debuginfo::{Origin, RealFormat, SourceLine, Type};
use crate::inspect::expr::Expr;
use crate::target::arch::{Instruction, SMALLEST_PAGE};
use crate::target::{Address, Target, TargetError};

/// A longer function is shown only around the place that was asked for.
const MAX_INSTRUCTIONS: usize = 2000;
/// Where no symbol says how long the code is.
const SOME_INSTRUCTIONS: usize = 20;
/// The bytes that may lie between two functions.
const MAX_PADDING: i64 = 64;
/// No more of one function is decoded.
const MAX_DECODED: usize = 1 << 20;

/// One instruction, with no address in it that differs from rank to rank.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CodeLine {
    /// Such as `solve+28`.
    pub place: String,
    pub text: String,
    pub line: Option<SourceLine>,
    /// The current frame goes on here.
    pub is_current: bool,
}

/// One instruction, where one process has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PlacedInstruction {
    pub address: Address,
    pub bytes: Vec<u8>,
    pub code: CodeLine,
}

/// How `x` reads each item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    Integer { size: u8, signed: bool },
    Real(RealFormat),
    Pointer,
    Text,
    Instruction,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Examined {
    /// Such as `grid+16`, or else the address.
    pub start: std::result::Result<String, Address>,
    /// Each with its distance from the start.
    pub items: Vec<(u64, Value)>,
}

fn instruction_text(target: &dyn Target, instruction: &Instruction) -> String {
    let imported = instruction.import(target).map(crate::debuginfo::demangled);
    let name = imported.or_else(|| target.modules().name_of(instruction.referred_to()?));
    let text = instruction.text();
    // A branch's address gives way to its name, which is the same in every rank.
    let address = instruction.referred_to().map(|address| format!("{:#x}", address.0)).unwrap_or_default();
    match (name, text.strip_suffix(&address)) {
        (Some(name), Some(mnemonic)) if !address.is_empty() => format!("{mnemonic}<{name}>"),
        (Some(name), _) => format!("{text}  <{name}>"),
        (None, _) => text,
    }
}

fn place_of(target: &dyn Target, address: Address) -> String {
    target.modules().name_of(address).unwrap_or_else(|| address.to_string())
}

fn instructions_from(target: &dyn Target, start: Address) -> impl Iterator<Item = Instruction> {
    std::iter::successors(Instruction::read(target, start), |it| Instruction::read(target, it.next()))
}

fn function_around(target: &dyn Target, address: Address) -> Option<Range<Address>> {
    let mapped = target.modules().at(address)?;
    let symbol = mapped.file.module()?.symbols().at(mapped.to_file(address)).filter(|it| it.size > 0)?;
    Some(mapped.to_loaded(symbol.address).span(symbol.size as usize))
}

/// Up to `count` instructions that end at `end`. Only the start of a function tells where instructions begin.
fn instructions_before(target: &dyn Target, mut end: Address, count: usize) -> Vec<Instruction> {
    let mut found = Vec::new();
    while found.len() < count
        && let Some(function) = (1..=MAX_PADDING).find_map(|back| function_around(target, end.plus(-back)))
    {
        let code = instructions_from(target, function.start).take_while(|it| it.address() < end).take(MAX_DECODED);
        let code: Vec<_> = code.collect();
        if code.last().is_none_or(|last| last.next() != end) {
            break;
        }
        found.splice(0..0, code);
        end = function.start;
    }
    found.split_off(found.len().saturating_sub(count))
}

impl ThreadView<'_> {
    /// `solve+28: add $1,%eax`, for the instruction that is to run next.
    pub fn next_instruction(&self) -> String {
        let Ok(pc) = self.target.registers(self.tid).map(|registers| registers.pc()) else { return String::new() };
        let text = Instruction::read(self.target, pc).map(|it| instruction_text(self.target, &it));
        format!("{}: {}", place_of(self.target, pc), text.as_deref().unwrap_or("(no instruction)"))
    }
}

impl Context<'_> {
    /// The function around `address`, or around the current frame's pc.
    pub fn disassemble(&self, address: Option<Address>) -> Result<Vec<CodeLine>> {
        let (target, pc) = (self.thread.target, self.frame.as_ref().map(|frame| frame.pc));
        let Some(wanted) = address.or(pc) else { return Err(InspectError::NotStarted) };
        // A return address may lie just past the end of its function.
        let inside = wanted.plus(-i64::from(address.is_none() && self.frame.as_ref().is_some_and(|it| it.depth > 0)));
        let all: Vec<_> = match function_around(target, inside) {
            Some(extent) => instructions_from(target, extent.start)
                .take_while(|it| it.address() < extent.end)
                .take(MAX_DECODED)
                .collect(),
            None => instructions_from(target, wanted).take(SOME_INSTRUCTIONS).collect(),
        };
        let middle = all.partition_point(|it| it.address() < wanted);
        let first = middle.saturating_sub(MAX_INSTRUCTIONS / 2).min(all.len().saturating_sub(MAX_INSTRUCTIONS));
        let shown = all[first..].iter().take(MAX_INSTRUCTIONS).map(|instruction| self.code_line(instruction));
        if all.is_empty() { fail(format!("there is no code at {wanted}")) } else { Ok(shown.collect()) }
    }

    fn code_line(&self, instruction: &Instruction) -> CodeLine {
        let (target, address) = (self.thread.target, instruction.address());
        let own = target.modules().at(address).filter(|mapped| mapped.file.origin == Origin::User);
        CodeLine {
            place: place_of(target, address),
            text: instruction_text(target, instruction),
            line: own.and_then(|mapped| mapped.debug()?.frames_at(mapped.to_file(address)).first()?.line.clone()),
            is_current: self.frame.as_ref().is_some_and(|frame| frame.pc == address),
        }
    }

    /// Up to so many instructions before `address`, and from it on.
    pub fn instructions_around(&self, address: Address, before: usize, after: usize) -> Vec<PlacedInstruction> {
        let target = self.thread.target;
        let all = instructions_before(target, address, before).into_iter();
        let placed = |it: Instruction| PlacedInstruction {
            address: it.address(),
            bytes: self.readable_bytes(it.address(), it.next().0.wrapping_sub(it.address().0) as usize),
            code: self.code_line(&it),
        };
        all.chain(instructions_from(target, address).take(after)).map(placed).collect()
    }

    /// Stops short at the first page that cannot be read.
    pub fn readable_bytes(&self, address: Address, count: usize) -> Vec<u8> {
        let (mut bytes, mut done) = (vec![0; count], 0);
        while done < count {
            let start = address.plus(done as i64);
            let end = count.min(done + (SMALLEST_PAGE - start.0 % SMALLEST_PAGE) as usize);
            if self.thread.target.read(start, &mut bytes[done..end]).is_err() {
                break;
            }
            done = end;
        }
        bytes.truncate(done);
        bytes
    }

    /// What a pointer holds, where an array or a function starts, or a plain number.
    pub fn address_in(&self, expr: &Expr) -> Result<Address> {
        let operand = self.evaluate(expr)?;
        match (self.array(&operand)?, self.number(&operand)) {
            (Some(array), _) => array.element_at(0)?.address(),
            (None, Ok(Number::Integer { value, .. })) => Ok(Address(value as u64)),
            (None, Err(error)) if !matches!(error, InspectError::Failed(_)) => Err(error),
            _ => fail(format!("a value of type {} is not an address; put & before it", operand.type_name())),
        }
    }

    pub fn examine(&self, expr: &Expr, count: usize, unit: Unit) -> Result<Examined> {
        let (start, mut items, mut offset) = (self.address_in(expr)?, Vec::new(), 0);
        for _ in 0..count {
            match self.item_at(start.plus(offset as i64), unit) {
                Ok((value, size)) => {
                    items.push((offset, value));
                    offset += size;
                }
                Err(InspectError::Unreadable(why)) if !items.is_empty() => {
                    items.push((offset, Value::Unreadable(why)));
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Examined { start: self.thread.target.modules().name_of(start).ok_or(start), items })
    }

    /// With its size.
    fn item_at(&self, address: Address, unit: Unit) -> Result<(Value, u64)> {
        let target = self.thread.target;
        let read = |size: u64| {
            let mut bytes = [0; 16];
            target.read(address, &mut bytes[..size as usize]).map(|()| bytes)
        };
        Ok(match unit {
            Unit::Integer { size, signed } => {
                let size = size.clamp(1, 8);
                (Number::integer(i128::from_le_bytes(read(size.into())?), size, signed).to_value(), size.into())
            }
            Unit::Real(format) => (Value::Real(Real::from_bytes(format, &read(format.size())?)), format.size()),
            Unit::Pointer => {
                let address = target.read_word(address)?;
                let symbol = target.modules().name_of(Address(address));
                (Value::Pointer { address: Some(address), symbol, target: None }, 8)
            }
            Unit::Text => {
                read(1)?;
                let Operand::Object(pointer) = self.pointer_to(Type::char(), address) else { return fail("no string") };
                let text = strings::c_string(&pointer)?;
                let size =
                    if let Value::Text { bytes, is_cut } = &text { bytes.len() + usize::from(!is_cut) } else { 1 };
                (text, size as u64)
            }
            Unit::Instruction => {
                let instruction = Instruction::read(target, address).ok_or(TargetError::Unreadable(address))?;
                let bytes = instruction_text(target, &instruction).into_bytes();
                (Value::Text { bytes, is_cut: false }, instruction.next().0 - address.0)
            }
        })
    }
}

//! Turns DWARF location expressions into terms, for one address in the code. `None` is what has no such form.

use gimli::{Expression, Operation};

use super::dwarf::Unit;
use super::expression::{encoding_of, expression_at, frame_base_expression};
use super::functions::{Function, Variable};
use super::property::{Property, Rule, holder};
use super::term::{Node, Operator, Term};
use super::{FileAddress, Module, Reader};

/// The module that an expression is from, and the frame that it is about.
#[derive(Clone, Copy)]
pub struct Setting {
    pub module: &'static Module,
    pub bias: u64,
    pub is_executable: bool,
    pub position: Option<(&'static Function, FileAddress)>,
}

#[derive(Clone)]
pub enum Whereabouts {
    Memory(Term),
    /// Above the value's own size the word holds rubbish.
    Value(Term),
}

impl Whereabouts {
    /// Without a sign.
    pub fn read(self, size: u64) -> Option<Term> {
        match self {
            Self::Memory(address) => address.load(size),
            Self::Value(word) => (1..=8).contains(&size).then(|| word.wrapped(8 * size, false)),
        }
    }

    fn word(self) -> Term {
        let (Self::Memory(word) | Self::Value(word)) = self;
        word
    }
}

fn operator(operation: &Operation<Reader>) -> Option<Operator> {
    Some(match operation {
        Operation::Plus => Operator::Add,
        Operation::Minus => Operator::Subtract,
        Operation::Mul => Operator::Multiply,
        Operation::Div => Operator::Divide { signed: true },
        Operation::And => Operator::And,
        Operation::Or => Operator::Or,
        Operation::Xor => Operator::Xor,
        Operation::Eq => Operator::Equal,
        Operation::Lt => Operator::Less { signed: true },
        Operation::Shl => Operator::ShiftLeft,
        Operation::Shr => Operator::ShiftRight { signed: false },
        Operation::Shra => Operator::ShiftRight { signed: true },
        _ => return None,
    })
}

impl Setting {
    fn frame_address(self) -> Option<Term> {
        let row = self.module.unwind_row(self.position?.1)?;
        match row.frame_address_rule()? {
            Ok((register, offset)) => Some(Term::from(Node::Register(register)).plus(offset)),
            Err(expression) => Some(Self { position: None, ..self }.run(expression, None, None)?.word()),
        }
    }

    fn frame_base(self) -> Option<Term> {
        let (function, pc) = self.position?;
        let expression = frame_base_expression(function, pc).ok()?;
        match expression.0.slice() {
            [only] if *only == gimli::DW_OP_call_frame_cfa.0 => self.frame_address(),
            _ => Some(Self { position: None, ..self }.run(expression, Some(function.unit()), None)?.word()),
        }
    }

    fn thread_local(self, offset: Term) -> Option<Term> {
        let distance = self.module.tls_block_offset().filter(|_| self.is_executable)?;
        let offset = self.module.tls_offset(offset.as_constant()?)?.wrapping_add_signed(distance);
        Some(Term::from(Node::ThreadPointer).plus(offset as i64))
    }

    fn run(
        self,
        expression: Expression<Reader>,
        unit: Option<&'static Unit>,
        object: Option<&Term>,
    ) -> Option<Whereabouts> {
        const MAX_LENGTH: usize = 200;
        if expression.0.len() > MAX_LENGTH {
            return None;
        }
        let (mut operations, mut stack) = (expression.operations(encoding_of(unit)), Vec::<Term>::new());
        while let Some(operation) = operations.next().ok()? {
            let mut last = |word: Term| operations.next().ok()?.is_none().then_some(Whereabouts::Value(word));
            let pushed = match operation {
                Operation::Register { register } => return last(Node::Register(register.0).into()),
                Operation::StackValue => return last(stack.pop()?),
                Operation::RegisterOffset { register, offset, base_type } if base_type.0 == 0 => {
                    Term::from(Node::Register(register.0)).plus(offset)
                }
                Operation::FrameOffset { offset } => self.frame_base()?.plus(offset),
                Operation::Address { address } => address.wrapping_add(self.bias).into(),
                Operation::AddressIndex { index } => unit?.refer().address(index).ok()?.wrapping_add(self.bias).into(),
                Operation::UnsignedConstant { value } => value.into(),
                Operation::SignedConstant { value } => (value as u64).into(),
                Operation::PushObjectAddress => object?.clone(),
                Operation::Pick { index } => stack.iter().rev().nth(index.into())?.clone(),
                Operation::Deref { size, base_type, space: false } if base_type.0 == 0 => {
                    stack.pop()?.load(size.into())?
                }
                Operation::PlusConstant { value } => stack.pop()?.plus(value as i64),
                Operation::Neg => Term::from(0).apply(Operator::Subtract, stack.pop()?),
                Operation::Not => stack.pop()?.apply(Operator::Xor, u64::MAX),
                Operation::Ne => stack.pop()?.apply(Operator::Equal, stack.pop()?).negated(),
                Operation::TLS => self.thread_local(stack.pop()?)?,
                other => {
                    let (operator, mut right) = (operator(&other)?, stack.pop()?);
                    if matches!(operator, Operator::ShiftLeft | Operator::ShiftRight { .. }) {
                        right = right.apply(Operator::Within, 64);
                    }
                    stack.pop()?.apply(operator, right)
                }
            };
            stack.push(pushed);
        }
        stack.pop().map(Whereabouts::Memory)
    }

    pub fn locate(self, variable: &Variable) -> Option<Whereabouts> {
        if let Some(offset) = variable.thread_local_by_symbol() {
            return self.thread_local(offset.into()).map(Whereabouts::Memory);
        }
        variable.die.load().filter(|_| !variable.is_misplaced)?.inherited(gimli::DW_AT_location, |entry, value| {
            let expression = expression_at(entry, value, self.position.map(|(_, pc)| pc)).ok();
            Some(expression.and_then(|expression| self.run(expression, Some(entry.unit), None)))
        })?
    }

    /// A bound, a stride, or the address of an array's elements. `object` is the address of its descriptor.
    pub fn property(self, property: &Property, object: &Term) -> Option<Term> {
        let (entry, name) = match property.0 {
            Rule::Constant(value) => return Some((value as u64).into()),
            Rule::Attribute(die, name) => (die.load()?, name),
        };
        let value = entry.own(name)?;
        if let Some(die) = entry.follow(value) {
            let (holder, size) = holder(die);
            return Some(self.locate(&holder)?.read(size)?.wrapped(8 * size, true));
        }
        let expression = expression_at(&entry, value, self.position.map(|(_, pc)| pc)).ok()?;
        Some(self.run(expression, Some(entry.unit), Some(object))?.word())
    }
}

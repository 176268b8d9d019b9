//! Machine code that computes a term, and traps unless that gives 0.
//!
//! It leaves every register and flag as it was. It has no other effect, so a thread that stops inside it can be put back to
//! where it began.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, dynasm};

use super::assembler::{Assembler, FPCR, FPSR, NZCV, Scalable, THREAD_POINTER, has_sve, load_constant, move_scalable};
use super::registers::SP;
use super::vectors::{FIRST_VECTOR, MAX_LENGTH, STATUS_AND_CONTROL, is_in_use, vector_place};
use crate::debuginfo::{Conversion, Node, Operator, Term};
use crate::target::Target;
use crate::target::arch::test_stages::{Refusal, Stage, with_vectors_if_needed};
use crate::target::arch::{ExtendedRegisters, FloatRegisters, RegisterSet, Registers};

const MAX_BYTES: usize = 6000;
/// Offsets from the lowered stack pointer. The two vector registers that it uses come first.
const GENERAL: u32 = MAX_LENGTH as u32 * 2;
const FLAGS: u32 = GENERAL + 24;
/// `fpsr` and then `fpcr`, as the kernel has them.
const FLOAT_STATUS: u32 = FLAGS + 8;
/// d0 and d1 once more, since where v1 lies depends on the vector length.
const REALS: u32 = FLOAT_STATUS + 8;
const SPILLS: u32 = REALS + 16;
const FRAME: u32 = SPILLS + 8 * 25;

#[derive(Clone)]
pub struct TestCode {
    /// They run at any address.
    pub bytes: Vec<u8>,
    /// Each with the offset from which it holds.
    stages: Vec<(usize, Stage)>,
}

/// Computes into x0, with the right operand in x1.
struct Emitter {
    code: Assembler,
    trap: DynamicLabel,
    has_vectors: bool,
}

macro_rules! emit {
    ($emitter:expr; $($code:tt)*) => { dynasm!($emitter.code; .arch aarch64; $($code)*) };
}

impl Emitter {
    fn enter_vectors(&mut self) -> Result<(), Refusal> {
        if !self.has_vectors {
            return Err(Refusal::NeedsVectors);
        }
        emit!(self; fmov d0, x0; fmov d1, x1);
        Ok(())
    }

    fn register(&mut self, number: u16) -> Result<(), Refusal> {
        let (index, real) = (number as u8, number.wrapping_sub(FIRST_VECTOR) as u8);
        match number {
            0..3 => emit!(self; ldr x0, [sp, GENERAL + 8 * u32::from(index)]),
            3..SP => emit!(self; mov x0, X(index)),
            SP => emit!(self; add x0, sp, FRAME),
            64..66 if self.has_vectors => emit!(self; ldr x0, [sp, REALS + 8 * u32::from(real)]),
            64..96 => emit!(self; fmov x0, D(real)),
            _ => return Err(Refusal::Impossible),
        }
        Ok(())
    }

    /// `spill` is the first place that no outer term is using.
    fn term(&mut self, term: &Term, spill: u32) -> Result<(), Refusal> {
        if self.code.offset().0 > MAX_BYTES || spill >= FRAME {
            return Err(Refusal::Impossible);
        }
        match term.node() {
            Node::Constant(value) => load_constant(&mut self.code, 0, *value),
            Node::Register(number) => self.register(*number)?,
            Node::ThreadPointer => emit!(self; mrs x0, THREAD_POINTER),
            Node::GiveUp => emit!(self; b =>self.trap),
            Node::Load(address, size) => {
                self.term(address, spill)?;
                match size {
                    1 => emit!(self; ldrb w0, [x0]),
                    2 => emit!(self; ldrh w0, [x0]),
                    4 => emit!(self; ldr w0, [x0]),
                    _ => emit!(self; ldr x0, [x0]),
                }
            }
            Node::Convert(conversion, operand) => self.term(operand, spill).and_then(|()| self.convert(*conversion))?,
            Node::Apply(operator, left, right) => {
                self.term(left, spill)?;
                match right.as_constant() {
                    Some(value) => load_constant(&mut self.code, 1, value),
                    None => {
                        emit!(self; str x0, [sp, spill]);
                        self.term(right, spill + 8)?;
                        emit!(self; mov x1, x0; ldr x0, [sp, spill]);
                    }
                }
                self.apply(*operator)?;
            }
            Node::If(test, unless_zero, otherwise) => {
                let (second, end) = (self.code.new_dynamic_label(), self.code.new_dynamic_label());
                self.term(test, spill)?;
                emit!(self; cbz x0, =>second);
                self.term(unless_zero, spill)?;
                emit!(self; b =>end; =>second);
                self.term(otherwise, spill)?;
                emit!(self; =>end);
            }
        }
        Ok(())
    }

    fn convert(&mut self, conversion: Conversion) -> Result<(), Refusal> {
        if conversion != Conversion::NonZero {
            self.enter_vectors()?;
        }
        match conversion {
            Conversion::NonZero => emit!(self; cbz x0, =>self.trap),
            // The processor gives 0 for a NaN and the greatest integer for too much, so those are left to the agent.
            Conversion::RealToSigned => {
                emit!(self; fcmp d0, d0; b.vs =>self.trap; fcvtzs x0, d0; cmn x0, 1; b.vs =>self.trap)
            }
            Conversion::SquareRoot => emit!(self; fsqrt d0, d0; fmov x0, d0),
            Conversion::SignedToDouble => emit!(self; scvtf d0, x0; fmov x0, d0),
            Conversion::SignedToSingle => emit!(self; scvtf s0, x0; fcvt d0, s0; fmov x0, d0),
            Conversion::RoundToSingle => emit!(self; fcvt s0, d0; fcvt d0, s0; fmov x0, d0),
            Conversion::FromSingleBits => emit!(self; fcvt d0, s0; fmov x0, d0),
        }
        Ok(())
    }

    fn apply(&mut self, operator: Operator) -> Result<(), Refusal> {
        match operator {
            Operator::Add => emit!(self; add x0, x0, x1),
            Operator::Subtract => emit!(self; sub x0, x0, x1),
            Operator::Multiply => emit!(self; mul x0, x0, x1),
            Operator::And => emit!(self; and x0, x0, x1),
            Operator::Or => emit!(self; orr x0, x0, x1),
            Operator::Xor => emit!(self; eor x0, x0, x1),
            Operator::ShiftLeft => emit!(self; lsl x0, x0, x1),
            Operator::ShiftRight { signed: true } => emit!(self; asr x0, x0, x1),
            Operator::ShiftRight { signed: false } => emit!(self; lsr x0, x0, x1),
            Operator::Divide { signed } | Operator::Remainder { signed } => {
                emit!(self; cbz x1, =>self.trap);
                match signed {
                    true => emit!(self; sdiv x2, x0, x1),
                    false => emit!(self; udiv x2, x0, x1),
                }
                match operator {
                    Operator::Remainder { .. } => emit!(self; msub x0, x2, x1, x0),
                    _ => emit!(self; mov x0, x2),
                }
            }
            Operator::Within => emit!(self; tbnz x0, 63, =>self.trap; cmp x0, x1; b.ge =>self.trap),
            Operator::Equal => emit!(self; cmp x0, x1; cset x0, eq),
            Operator::Less { signed: true } => emit!(self; cmp x0, x1; cset x0, lt),
            Operator::Less { signed: false } => emit!(self; cmp x0, x1; cset x0, lo),
            _ => return self.apply_to_reals(operator),
        }
        Ok(())
    }

    /// Each of the three conditions is false for a NaN.
    fn apply_to_reals(&mut self, operator: Operator) -> Result<(), Refusal> {
        self.enter_vectors()?;
        match operator {
            Operator::RealAdd => emit!(self; fadd d0, d0, d1; fmov x0, d0),
            Operator::RealSubtract => emit!(self; fsub d0, d0, d1; fmov x0, d0),
            Operator::RealMultiply => emit!(self; fmul d0, d0, d1; fmov x0, d0),
            Operator::RealDivide => emit!(self; fdiv d0, d0, d1; fmov x0, d0),
            Operator::RealLess => emit!(self; fcmp d0, d1; cset x0, mi),
            Operator::RealLessOrEqual => emit!(self; fcmp d0, d1; cset x0, ls),
            _ => emit!(self; fcmp d0, d1; cset x0, eq),
        }
        Ok(())
    }

    fn move_vectors(&mut self, stores: bool) {
        match (has_sve(), stores) {
            (true, _) => (0..2).for_each(|index| move_scalable(&mut self.code, Scalable::Vector, index, index, stores)),
            (false, true) => emit!(self; stp q0, q1, [sp]),
            (false, false) => emit!(self; ldp q0, q1, [sp]),
        }
    }

    /// Returns the stages by their first instructions.
    fn save(&mut self) -> Vec<(usize, Stage)> {
        let mut stages = vec![(0, Stage::Untouched)];
        emit!(self; sub sp, sp, FRAME);
        stages.push((self.code.offset().0, Stage::StackLowered));
        emit!(self; str x0, [sp, GENERAL]; str x1, [sp, GENERAL + 8]; str x2, [sp, GENERAL + 16]);
        stages.push((self.code.offset().0, Stage::RegistersSaved));
        emit!(self; mrs x0, NZCV; str x0, [sp, FLAGS]);
        stages.push((self.code.offset().0, Stage::FlagsSaved));
        if self.has_vectors {
            self.move_vectors(true);
            emit!(self; str d0, [sp, REALS]; str d1, [sp, REALS + 8]);
            emit!(self; mrs x0, FPSR; str w0, [sp, FLOAT_STATUS]; mrs x0, FPCR; str w0, [sp, FLOAT_STATUS + 4]);
            stages.push((self.code.offset().0, Stage::VectorsSaved));
            // Zero rounds to nearest and keeps subnormals, as the evaluator does. Writing the register is slow.
            emit!(self; cbz x0, >plain; msr FPCR, xzr; plain:);
        }
        stages
    }

    fn restore(&mut self) {
        if self.has_vectors {
            emit!(self; ldr w0, [sp, FLOAT_STATUS + 4]; cbz x0, >plain; msr FPCR, x0; plain:);
            emit!(self; ldr w0, [sp, FLOAT_STATUS]; msr FPSR, x0);
            self.move_vectors(false);
        }
        emit!(self; ldr x0, [sp, FLAGS]; msr NZCV, x0);
        emit!(self; ldr x0, [sp, GENERAL]; ldr x1, [sp, GENERAL + 8]; ldr x2, [sp, GENERAL + 16]; add sp, sp, FRAME);
    }
}

/// `saved` is a test's frame.
fn restore_vectors(saved: &[u8], floats: &mut FloatRegisters, whole: Option<&mut ExtendedRegisters>) {
    let mut whole = whole.map(|whole| &mut whole.bytes).filter(|state| is_in_use(state));
    let length = whole.as_ref().and_then(|state| vector_place(state, 0)).map_or(16, |place| place.len());
    for (index, vector) in saved.chunks(length).take(2).enumerate() {
        floats.bytes[16 * index..][..16].copy_from_slice(&vector[..16]);
        if let Some((place, state)) = whole.as_mut().and_then(|state| Some((vector_place(state, index)?, state))) {
            state[place].copy_from_slice(vector);
        }
    }
    floats.bytes[STATUS_AND_CONTROL].copy_from_slice(&saved[FLOAT_STATUS as usize..][..8]);
}

impl TestCode {
    /// `None` if the term is too large, or names a register that this cannot read.
    pub fn new(term: &Term) -> Option<Self> {
        with_vectors_if_needed(|has_vectors| Self::emit(term, has_vectors))
    }

    fn emit(term: &Term, has_vectors: bool) -> Result<Self, Refusal> {
        let mut code = Assembler::new(0);
        let mut emitter = Emitter { trap: code.new_dynamic_label(), code, has_vectors };
        let stages = emitter.save();
        emitter.term(term, SPILLS)?;
        emit!(emitter; cbz x0, >done; =>emitter.trap; brk 0; done:);
        emitter.restore();
        Ok(Self { bytes: emitter.code.finalize().map_err(|_| Refusal::Impossible)?, stages })
    }

    /// Undoes what a thread has done up to this offset, apart from its pc. `vectors` changes its vector registers.
    pub fn undo(
        &self,
        offset: u64,
        registers: &mut Registers,
        target: &dyn Target,
        vectors: impl FnOnce(&dyn Fn(&mut FloatRegisters, Option<&mut ExtendedRegisters>)),
    ) {
        let Registers::Aarch64(registers) = registers else { return };
        let stage = Stage::at(&self.stages, offset);
        let (frame, mut saved) = (registers.sp(), [0u64; SPILLS as usize / 8]);
        if stage >= Stage::StackLowered {
            registers.set_sp(frame.plus(FRAME.into()));
        }
        if stage >= Stage::RegistersSaved && target.read(frame, bytemuck::cast_slice_mut(&mut saved)).is_ok() {
            (0..3).zip(&saved[GENERAL as usize / 8..]).for_each(|(number, word)| registers.set(number, *word));
            if stage >= Stage::FlagsSaved {
                registers.set_condition_flags(saved[FLAGS as usize / 8]);
            }
            if stage >= Stage::VectorsSaved {
                vectors(&|floats, whole| restore_vectors(bytemuck::cast_slice(&saved), floats, whole));
            }
        }
    }
}

const _: () = assert!(FRAME.is_multiple_of(16), "the stack pointer must stay aligned");

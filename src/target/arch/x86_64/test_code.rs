//! Machine code that computes a term, and traps unless that gives 0.
//!
//! It leaves every register, flag and byte of the red zone as it was. It has no other effect, so a thread that
//! stops inside it can be put back to where it began.

use iced_x86::BlockEncoderOptions;
use iced_x86::code_asm::*;

use super::vectors;
use crate::debuginfo::{Conversion, Node, Operator, Processor, Term};
use crate::target::arch::test_stages::{Refusal, Stage, with_vectors_if_needed};
use crate::target::arch::{ExtendedRegisters, FloatRegisters, RED_ZONE, RegisterSet, Registers};
use crate::target::{Address, Target};

const SP: u16 = Processor::X86_64.sp();
const MAX_INSTRUCTIONS: usize = 1500;
/// Offsets from the lowered stack pointer. rax, rdx and rcx come first, in the order of their DWARF numbers.
const FLAGS: i32 = 24;
const VECTORS: i32 = 32;
const MXCSR: i32 = 64;
const SPILLS: i32 = 72;
const FRAME: i32 = SPILLS + 8 * 24;
const DEPTH: i32 = FRAME + RED_ZONE as i32;
/// All traps masked, rounding to nearest, and subnormals kept, as in the evaluator.
const PLAIN_MXCSR: i32 = 0x1f80;
const MXCSR_FLAGS: i32 = 0x3f;

#[derive(Clone)]
pub struct TestCode {
    /// They run at any address.
    pub bytes: Vec<u8>,
    /// Each with the offset from which it holds.
    stages: Vec<(usize, Stage)>,
}

impl From<IcedError> for Refusal {
    fn from(_: IcedError) -> Self {
        Self::Impossible
    }
}

/// Computes into rax, with the right operand in rcx.
struct Emitter {
    code: CodeAssembler,
    trap: CodeLabel,
    has_vectors: bool,
}

impl Emitter {
    fn vectors(&mut self) -> Result<&mut CodeAssembler, Refusal> {
        if !self.has_vectors {
            return Err(Refusal::NeedsVectors);
        }
        self.code.movq(xmm0, rax)?;
        self.code.movq(xmm1, rcx)?;
        Ok(&mut self.code)
    }

    fn register(&mut self, number: u16) -> Result<(), Refusal> {
        const GENERAL: [AsmRegister64; 13] = [rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15];
        const VECTOR: [AsmRegisterXmm; 16] =
            [xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7, xmm8, xmm9, xmm10, xmm11, xmm12, xmm13, xmm14, xmm15];
        Ok(match number {
            0..3 => self.code.mov(rax, rsp + 8 * i32::from(number)),
            SP => self.code.lea(rax, rsp + DEPTH),
            3..=15 => self.code.mov(rax, GENERAL[usize::from(number - 3)]),
            17..19 if self.has_vectors => self.code.mov(rax, rsp + VECTORS + 16 * i32::from(number - 17)),
            17..33 => self.code.movq(rax, VECTOR[usize::from(number - 17)]),
            _ => return Err(Refusal::Impossible),
        }?)
    }

    /// `spill` is the first place that no outer term is using.
    fn term(&mut self, term: &Term, spill: i32) -> Result<(), Refusal> {
        if self.code.instructions().len() > MAX_INSTRUCTIONS || spill >= FRAME {
            return Err(Refusal::Impossible);
        }
        match term.node() {
            Node::Constant(value) => self.code.mov(rax, *value)?,
            Node::Register(number) => self.register(*number)?,
            Node::ThreadPointer => self.code.mov(rax, qword_ptr(0).fs())?,
            Node::GiveUp => self.code.jmp(self.trap)?,
            Node::Load(address, size) => {
                self.term(address, spill)?;
                match size {
                    1 => self.code.movzx(eax, byte_ptr(rax)),
                    2 => self.code.movzx(eax, word_ptr(rax)),
                    4 => self.code.mov(eax, dword_ptr(rax)),
                    _ => self.code.mov(rax, qword_ptr(rax)),
                }?;
            }
            Node::Convert(conversion, operand) => {
                self.term(operand, spill)?;
                self.convert(*conversion)?;
            }
            Node::Apply(operator, left, right) => {
                self.term(left, spill)?;
                if let Some(value) = right.as_constant() {
                    self.code.mov(rcx, value)?;
                } else {
                    self.code.mov(rsp + spill, rax)?;
                    self.term(right, spill + 8)?;
                    self.code.mov(rcx, rax)?;
                    self.code.mov(rax, rsp + spill)?;
                }
                self.apply(*operator)?;
            }
            Node::If(test, unless_zero, otherwise) => {
                let (mut second, mut end) = (self.code.create_label(), self.code.create_label());
                self.term(test, spill)?;
                self.code.test(rax, rax)?;
                self.code.jz(second)?;
                self.term(unless_zero, spill)?;
                self.code.jmp(end)?;
                self.code.set_label(&mut second)?;
                self.term(otherwise, spill)?;
                self.code.set_label(&mut end)?;
                self.code.zero_bytes()?;
            }
        }
        Ok(())
    }

    fn convert(&mut self, conversion: Conversion) -> Result<(), Refusal> {
        if conversion == Conversion::NonZero {
            self.code.test(rax, rax)?;
            return Ok(self.code.jz(self.trap)?);
        }
        let code = self.vectors()?;
        match conversion {
            Conversion::RealToSigned => return Ok(code.cvttsd2si(rax, xmm0)?),
            Conversion::SquareRoot => code.sqrtsd(xmm0, xmm0)?,
            Conversion::SignedToDouble => code.cvtsi2sd(xmm0, rax)?,
            Conversion::SignedToSingle => code.cvtsi2ss(xmm0, rax)?,
            Conversion::RoundToSingle => code.cvtsd2ss(xmm0, xmm0)?,
            Conversion::FromSingleBits | Conversion::NonZero => {}
        }
        if !matches!(conversion, Conversion::SquareRoot | Conversion::SignedToDouble) {
            code.cvtss2sd(xmm0, xmm0)?;
        }
        Ok(code.movq(rax, xmm0)?)
    }

    fn apply(&mut self, operator: Operator) -> Result<(), Refusal> {
        let (code, trap) = (&mut self.code, self.trap);
        Ok(match operator {
            Operator::Add => code.add(rax, rcx),
            Operator::Subtract => code.sub(rax, rcx),
            Operator::Multiply => code.imul_2(rax, rcx),
            Operator::And => code.and(rax, rcx),
            Operator::Or => code.or(rax, rcx),
            Operator::Xor => code.xor(rax, rcx),
            Operator::ShiftLeft => code.shl(rax, cl),
            Operator::ShiftRight { signed: true } => code.sar(rax, cl),
            Operator::ShiftRight { signed: false } => code.shr(rax, cl),
            Operator::Divide { signed } | Operator::Remainder { signed } => {
                // The processor would fault on 0, and might on -1.
                code.lea(rdx, rcx + 1)?;
                code.cmp(rdx, 1)?;
                code.jbe(trap)?;
                if signed {
                    code.cqo().and_then(|()| code.idiv(rcx))
                } else {
                    code.xor(edx, edx).and_then(|()| code.div(rcx))
                }?;
                if matches!(operator, Operator::Remainder { .. }) { code.mov(rax, rdx) } else { Ok(()) }
            }
            Operator::Within => {
                code.test(rax, rax)?;
                code.js(trap)?;
                code.cmp(rax, rcx)?;
                code.jge(trap)
            }
            Operator::Equal | Operator::Less { .. } => {
                code.cmp(rax, rcx)?;
                match operator {
                    Operator::Less { signed: true } => code.setl(al),
                    Operator::Less { signed: false } => code.setb(al),
                    _ => code.sete(al),
                }?;
                code.movzx(eax, al)
            }
            _ => return self.apply_to_reals(operator),
        }?)
    }

    fn apply_to_reals(&mut self, operator: Operator) -> Result<(), Refusal> {
        let code = self.vectors()?;
        match operator {
            Operator::RealAdd => code.addsd(xmm0, xmm1),
            Operator::RealSubtract => code.subsd(xmm0, xmm1),
            Operator::RealMultiply => code.mulsd(xmm0, xmm1),
            Operator::RealDivide => code.divsd(xmm0, xmm1),
            Operator::RealLess => code.cmpltsd(xmm0, xmm1),
            Operator::RealLessOrEqual => code.cmplesd(xmm0, xmm1),
            _ => code.cmpeqsd(xmm0, xmm1),
        }?;
        code.movq(rax, xmm0)?;
        if matches!(operator, Operator::RealEqual | Operator::RealLess | Operator::RealLessOrEqual) {
            code.and(eax, 1)?;
        }
        Ok(())
    }

    /// Returns the stages by their first instructions. `pushf` would be slower, and is not needed.
    fn save(&mut self) -> Result<Vec<(usize, Stage)>, IcedError> {
        let (code, mut stages) = (&mut self.code, vec![(0, Stage::Untouched)]);
        code.lea(rsp, rsp - DEPTH)?;
        stages.push((code.instructions().len(), Stage::StackLowered));
        (0..).zip([rax, rdx, rcx]).try_for_each(|(number, register)| code.mov(rsp + 8 * number, register))?;
        stages.push((code.instructions().len(), Stage::RegistersSaved));
        code.lahf()?;
        code.seto(al)?;
        code.mov(rsp + FLAGS, rax)?;
        stages.push((code.instructions().len(), Stage::FlagsSaved));
        if self.has_vectors {
            code.movups(rsp + VECTORS, xmm0)?;
            code.movups(rsp + VECTORS + 16, xmm1)?;
            code.stmxcsr(rsp + MXCSR)?;
            stages.push((code.instructions().len(), Stage::VectorsSaved));
            // With the program's own flags, since loading a value that differs is slow.
            code.mov(eax, rsp + MXCSR)?;
            code.and(eax, MXCSR_FLAGS)?;
            code.or(eax, PLAIN_MXCSR)?;
            code.mov(rsp + MXCSR + 4, eax)?;
            code.ldmxcsr(rsp + MXCSR + 4)?;
        }
        Ok(stages)
    }

    fn restore(&mut self) -> Result<(), IcedError> {
        let code = &mut self.code;
        if self.has_vectors {
            code.ldmxcsr(rsp + MXCSR)?;
            code.movups(xmm0, rsp + VECTORS)?;
            code.movups(xmm1, rsp + VECTORS + 16)?;
        }
        code.mov(rax, rsp + FLAGS)?;
        // Overflows exactly if `seto` gave 1.
        code.add(al, 0x7f)?;
        code.sahf()?;
        (0..).zip([rax, rdx, rcx]).try_for_each(|(number, register)| code.mov(register, rsp + 8 * number))?;
        code.lea(rsp, rsp + DEPTH)
    }
}

impl TestCode {
    /// `None` if the term is too large, or names a register that this cannot read.
    pub fn new(term: &Term) -> Option<Self> {
        with_vectors_if_needed(|has_vectors| Self::emit(term, has_vectors))
    }

    fn emit(term: &Term, has_vectors: bool) -> Result<Self, Refusal> {
        let mut code = CodeAssembler::new(64)?;
        let (trap, mut done) = (code.create_label(), code.create_label());
        let mut emitter = Emitter { code, trap, has_vectors };
        let stages = emitter.save()?;
        emitter.term(term, SPILLS)?;
        emitter.code.test(rax, rax)?;
        emitter.code.jz(done)?;
        emitter.code.set_label(&mut emitter.trap)?;
        emitter.code.int3()?;
        emitter.code.set_label(&mut done)?;
        emitter.restore()?;
        let encoded = emitter.code.assemble_options(0, BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS)?.inner;
        let stages =
            stages.into_iter().map(|(index, stage)| (encoded.new_instruction_offsets[index] as usize, stage)).collect();
        Ok(Self { bytes: encoded.code_buffer, stages })
    }

    /// Undoes what a thread has done up to this offset, apart from its pc. `vectors` changes its vector registers.
    pub fn undo(
        &self,
        offset: u64,
        registers: &mut Registers,
        target: &dyn Target,
        vectors: impl FnOnce(&dyn Fn(&mut FloatRegisters, Option<&mut ExtendedRegisters>)),
    ) {
        let Registers::X86_64(registers) = registers else { return };
        let (stage, mut saved) = (Stage::at(&self.stages, offset), [0; SPILLS as usize]);
        let frame: Address = registers.sp();
        if stage >= Stage::StackLowered {
            registers.set(SP, frame.plus(DEPTH.into()).0);
        }
        if stage < Stage::RegistersSaved || target.read(frame, &mut saved).is_err() {
            return;
        }
        let (words, at) = (saved.as_chunks::<8>().0, |offset: i32| &saved[offset as usize..]);
        (0..3).zip(words).for_each(|(number, word)| registers.set(number, u64::from_le_bytes(*word)));
        if stage >= Stage::FlagsSaved {
            registers.set_status_flags(at(FLAGS)[1], at(FLAGS)[0] != 0);
        }
        if stage >= Stage::VectorsSaved {
            vectors(&|floats, _| {
                floats.bytes[vectors::LOW_QUARTERS..][..32].copy_from_slice(&at(VECTORS)[..32]);
                floats.bytes[vectors::MXCSR..][..4].copy_from_slice(&at(MXCSR)[..4]);
            });
        }
    }
}

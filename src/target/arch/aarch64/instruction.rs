//! Decodes one instruction, says where it can go, and moves it to another address.

use std::ops::Range;

use capstone::Capstone;
use capstone::arch::{BuildsCapstone, arm64};

use super::assembler::branch;
use super::atomics::sequence_around;
use super::encoding::Word;
use super::registers::{FRAME_POINTER, LINK, PC, SP};
use super::transfers::Offset;
use crate::debuginfo::FrameRegisters;
use crate::target::arch::decoded::{AtomicSequence, Decoded, Flow, MemoryAccess, OwnTrap, Relocated};
use crate::target::arch::{ExtendedRegisters, RegisterSet};
use crate::target::{Address, Target};

/// Where a nested function finds the variables of its host.
pub(super) const STATIC_CHAIN: u16 = 18;

#[derive(Clone, Copy)]
pub struct Instruction(pub(super) Word);

/// The address in its own frame that an unoptimised function with this code passes to its nested functions.
pub fn static_chain(target: &dyn Target, code: Range<Address>, frame: &FrameRegisters) -> Option<u64> {
    let mut taken: Option<(u16, u64)> = None;
    for word in Word::all_from(target, code.start).take_while(|word| word.address < code.end) {
        let earlier = |register| taken.filter(|(own, _)| *own == register).map(|(_, address)| address);
        let base = || if [SP, FRAME_POINTER].contains(&word.rn()) { frame.get(word.rn()) } else { earlier(word.rn()) };
        let added = word.added_constant().and_then(|amount| Some(base()?.wrapping_add_signed(amount)));
        taken = added.or_else(|| earlier(word.moved_register()?)).map(|address| (word.rd(), address));
        if let Some((STATIC_CHAIN, address)) = taken {
            return Some(address);
        }
    }
    None
}

/// Nothing here needs tables.
pub fn build_instruction_tables() {}

impl Instruction {
    pub fn decode(bytes: &[u8], address: Address) -> Option<Self> {
        Word::decode(bytes, address).map(Self)
    }

    pub fn read(target: &dyn Target, address: Address) -> Option<Self> {
        Word::read(target, address).map(Self)
    }

    /// The place of a literal that it loads.
    fn literal(&self) -> Option<Address> {
        let transfer = self.0.transfer().filter(|transfer| transfer.base == PC)?;
        if let Offset::Fixed(offset) = transfer.offset { Some(self.address().plus(offset)) } else { None }
    }
}

impl Decoded for Instruction {
    fn address(&self) -> Address {
        self.0.address
    }

    fn next(&self) -> Address {
        self.0.next()
    }

    fn flow(&self) -> Flow {
        self.0.flow()
    }

    fn text(&self) -> String {
        thread_local! {
            static DISASSEMBLER: Option<Capstone> = Capstone::new().arm64().mode(arm64::ArchMode::Arm).build().ok();
        }
        let text = DISASSEMBLER.with(|disassembler| {
            let all = disassembler.as_ref()?.disasm_count(&self.0.bits.to_le_bytes(), self.address().0, 1).ok()?;
            Some(format!("{:<6} {}", all.first()?.mnemonic()?, all.first()?.op_str()?).trim_end().to_owned())
        });
        let text = text.unwrap_or_else(|| format!(".inst  {:#010x}", self.0.bits));
        // An address differs from rank to rank, so `adrp` shows its distance, as x86-64 does.
        let shown = match (self.referred_to(), self.0.taken_address()) {
            (Some(address), _) => address.to_string(),
            (None, Some(page)) => match page.0.wrapping_sub(self.address().0 & !0xfff) as i64 {
                distance @ ..0 => format!(".-{:#x}", -distance),
                distance => format!(".+{distance:#x}"),
            },
            (None, None) => return text,
        };
        text.rsplit_once('#').map_or(text.clone(), |(start, _)| format!("{start}{shown}"))
    }

    fn referred_to(&self) -> Option<Address> {
        match self.flow() {
            Flow::Jump(address) | Flow::Branch(address) | Flow::Call(address) => Some(address),
            _ => self.0.taken_address().filter(|_| !self.0.bit(31)).or_else(|| self.literal()),
        }
    }

    fn slot(&self) -> Option<Address> {
        None
    }

    /// `adrp`, a load through that page, and a jump soon after.
    fn stub_slot(&self, target: &dyn Target) -> Option<Address> {
        let mut code = Word::all_from(target, self.address()).take(6).skip_while(|word| word.does_nothing());
        let first = code.next()?;
        let (page, load) = (first.taken_address()?, code.next()?.transfer()?);
        let Offset::Fixed(offset) = load.offset else { return None };
        let jump = code.find(|word| word.flow() != Flow::Next).filter(|word| word.flow() == Flow::IndirectJump)?;
        (!load.is_write && load.base == first.rd() && load.moved[0] == Some(jump.rn())).then_some(page.plus(offset))
    }

    fn destination(&self, registers: &dyn RegisterSet, _: &dyn Target) -> Option<Address> {
        match self.flow() {
            Flow::IndirectCall | Flow::IndirectJump | Flow::Return => {
                Some(Address(registers.get(self.0.branch_register())? & !registers.signature_bits()))
            }
            Flow::Jump(address) | Flow::Branch(address) | Flow::Call(address) => Some(address),
            Flow::Next | Flow::SystemCall | Flow::End => None,
        }
    }

    fn memory_accesses(&self, registers: &dyn RegisterSet) -> Vec<MemoryAccess> {
        Vec::from_iter(self.0.transfer().map(|transfer| transfer.access(self.0, registers)))
    }

    fn writes_one_place(&self) -> bool {
        !self.is_masked()
    }

    fn is_masked(&self) -> bool {
        self.0.transfer().is_some_and(|transfer| transfer.size == 0)
    }

    fn can_be_single_stepped(&self) -> bool {
        !self.0.is_exclusive() && !self.is_masked() && self.flow() != Flow::SystemCall
    }

    fn emulate(&self, registers: &mut dyn RegisterSet, target: &dyn Target) -> Option<Option<Address>> {
        let is_plain_call = self.0.is(0xffff_fc1f, 0xd63f_0000);
        let (pc, result) = match (self.flow(), self.0.taken_address()) {
            (Flow::Jump(to), _) => (to, None),
            (Flow::Call(to), _) => (to, Some((LINK, self.next()))),
            _ if is_plain_call => (Address(registers.get(self.0.rn())?), Some((LINK, self.next()))),
            (_, Some(address)) => (self.next(), Some((self.0.rd(), address)).filter(|_| self.0.rd() != SP)),
            _ if self.0.does_nothing() => (self.next(), None),
            // A load of a 64-bit literal.
            _ if self.0.is(0xff00_0000, 0x5800_0000) && self.0.rd() != SP => {
                (self.next(), Some((self.0.rd(), Address(target.read_word(self.literal()?).ok()?))))
            }
            _ => return None,
        };
        result.into_iter().for_each(|(number, value)| registers.set(number, value.0));
        registers.set_pc(pc);
        Some(None)
    }

    fn must_be_emulated(&self) -> bool {
        let is_literal = self.0.is(0x3b00_0000, 0x1800_0000);
        is_literal || self.flow() == Flow::IndirectCall
    }

    /// Each instruction of the copy does either all that the original does or nothing, so each has a real pc.
    fn relocate(&self, start: Address) -> Option<Relocated> {
        // `ldr`, from the two words behind the next instruction.
        let load = |register: u16| 0x5800_0040 | u32::from(register);
        let (first, then, literal) = match (self.flow(), self.0.taken_address(), self.0.distance_width()) {
            _ if self.must_be_emulated() => return None,
            (Flow::Jump(to), ..) => (branch(start, to)?, vec![], None),
            (Flow::Call(to), ..) => (load(LINK), vec![to], Some(self.next())),
            (Flow::Branch(to), _, Some(width)) => {
                (self.0.bits & !(((1 << width) - 1) << 5) | 2 << 5, vec![self.next(), to], None)
            }
            (_, Some(address), _) => (load(self.0.rd()), vec![self.next()], Some(address)),
            _ => (self.0.bits, vec![self.next()], None),
        };
        let (mut words, mut real_pcs) = (vec![first], vec![(start, self.address())]);
        for to in then {
            let here = start.plus(4 * words.len() as i64);
            words.push(branch(here, to)?);
            real_pcs.push((here, to));
        }
        let code = words.into_iter().flat_map(u32::to_le_bytes).chain(literal.iter().flat_map(|it| it.0.to_le_bytes()));
        Some(Relocated { code: code.collect(), real_pcs })
    }

    /// `brk #0` is what people write, and `brk #0xf000` is `__builtin_debugtrap`.
    fn own_trap(&self) -> Option<OwnTrap> {
        let kind = if [0, 0xf000].contains(&self.0.field(5, 16)) { OwnTrap::ForDebugger } else { OwnTrap::Fatal };
        self.0.is(0xffe0_001f, 0xd420_0000).then_some(kind)
    }

    fn is_landing_pad(&self) -> bool {
        self.0.is_landing_pad()
    }

    fn unmasked_accesses(&self, registers: &dyn RegisterSet, vectors: &ExtendedRegisters) -> Option<Vec<MemoryAccess>> {
        super::scalable::accesses(self.0, registers, vectors.stored())
    }

    fn atomic_sequence(&self, target: &dyn Target) -> Option<AtomicSequence> {
        sequence_around(self.0, target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moved(bits: u32) -> Vec<String> {
        let original = Instruction::decode(&bits.to_le_bytes(), Address(0x40_0000)).unwrap();
        let Relocated { code, real_pcs } = original.relocate(Address(0x10_0000)).unwrap();
        let text = |&(at, real): &(Address, Address)| {
            format!("{real}: {}", Instruction::decode(&code[at.0 as usize - 0x10_0000..], at).unwrap().text())
        };
        let literal = code.get(4 * real_pcs.len()..).and_then(|rest| rest.first_chunk());
        real_pcs.iter().map(text).chain(literal.map(|word| format!("{:#x}", u64::from_le_bytes(*word)))).collect()
    }

    #[test]
    fn a_moved_instruction_reaches_the_same_places_and_comes_back() {
        assert_eq!(moved(0x9100_0400), ["0x400000: add    x0, x0, #1", "0x400004: b      0x400004"]);
        // tbnz w2, #2, .-8
        let branch = ["0x400000: tbnz   w2, #2, 0x100008", "0x400004: b      0x400004", "0x3ffff8: b      0x3ffff8"];
        assert_eq!(moved(0x3717_ffc2), branch);
        // adrp x3, .+0x2000
        assert_eq!(moved(0xd000_0003), ["0x400000: ldr    x3, 0x100008", "0x400004: b      0x400004", "0x402000"]);
        // bl .+0x40
        assert_eq!(moved(0x9400_0010), ["0x400000: ldr    x30, 0x100008", "0x400040: b      0x400040", "0x400004"]);
    }

    #[test]
    fn the_text_has_sve_and_no_address_of_a_page() {
        let text = |bits: u32| Instruction::decode(&bits.to_le_bytes(), Address(0x40_0010)).unwrap().text();
        assert_eq!([text(0xa400_a020), text(0xd000_0003)], ["ld1b   {z0.b}, p0/z, [x1]", "adrp   x3, .+0x2000"]);
    }
}

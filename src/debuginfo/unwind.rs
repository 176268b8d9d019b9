//! Call frame information: how to get from one frame's registers to its caller's.

use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, Expression, RegisterRule, UnwindSection,
};
use object::{Object, ObjectSection};

use super::arch::{FrameRegisters, Processor};
use super::expression::{Machine, Unavailable, evaluate_value};
use super::module::{Module, section_bytes};
use super::{FileAddress, Memo, Reader, reader};

enum Rule {
    Undefined,
    Same,
    RegisterPlus(u16, i64),
    FramePlus(i64),
    SavedAtFramePlus(i64),
    Value(Expression<Reader>),
    SavedAt(Expression<Reader>),
}

/// The rules that hold at one address.
pub struct UnwindRow {
    frame_address: Rule,
    registers: Vec<(u16, Rule)>,
    processor: Processor,
    /// The caller was interrupted by a signal, so its pc is not a return address.
    pub is_signal_frame: bool,
}

type Fde = gimli::FrameDescriptionEntry<Reader>;

pub(super) struct UnwindTables {
    processor: Processor,
    bases: BaseAddresses,
    eh_frame: EhFrame<Reader>,
    header: Option<gimli::ParsedEhFrameHdr<Reader>>,
    debug_frame: DebugFrame<Reader>,
    /// For sections that come without a search table.
    sorted_eh: OnceLock<Vec<Fde>>,
    sorted_debug: OnceLock<Vec<Fde>>,
    rows: Memo<FileAddress, Option<&'static UnwindRow>>,
}

impl Module {
    pub fn unwind_row(&self, address: FileAddress) -> Option<&'static UnwindRow> {
        let tables = self.unwind.get_or_init(|| {
            let start = |name| self.elf.section_by_name(name).map_or(0, |section| section.address());
            let bases = BaseAddresses::default()
                .set_eh_frame_hdr(start(".eh_frame_hdr"))
                .set_eh_frame(start(".eh_frame"))
                .set_text(start(".text"));
            let section = |name| reader(section_bytes(&self.elf, name));
            let (mut eh_frame, mut debug_frame) =
                (EhFrame::from(section(".eh_frame")), DebugFrame::from(section(".debug_frame")));
            eh_frame.set_vendor(self.processor.vendor());
            debug_frame.set_vendor(self.processor.vendor());
            UnwindTables {
                processor: self.processor,
                header: EhFrameHdr::from(section(".eh_frame_hdr")).parse(&bases, 8).ok(),
                eh_frame,
                debug_frame,
                bases,
                sorted_eh: OnceLock::new(),
                sorted_debug: OnceLock::new(),
                rows: Memo::default(),
            }
        });
        tables.rows.get_or(address, || Some(&*Box::leak(Box::new(tables.row(address.0)?))))
    }
}

impl UnwindTables {
    fn row(&self, address: u64) -> Option<UnwindRow> {
        let from_eh = match self.header.as_ref().and_then(|header| header.table()) {
            Some(table) => table.fde_for_address(&self.eh_frame, &self.bases, address, EhFrame::cie_from_offset).ok(),
            None => self.search(&self.eh_frame, &self.sorted_eh, address),
        };
        match from_eh {
            Some(fde) => self.convert(&self.eh_frame, &fde, address),
            None => {
                self.convert(&self.debug_frame, &self.search(&self.debug_frame, &self.sorted_debug, address)?, address)
            }
        }
    }

    fn search<S: UnwindSection<Reader>>(&self, section: &S, sorted: &OnceLock<Vec<Fde>>, address: u64) -> Option<Fde> {
        let sorted = sorted.get_or_init(|| {
            let (mut all, mut entries) = (Vec::new(), section.entries(&self.bases));
            while let Ok(Some(entry)) = entries.next() {
                if let CieOrFde::Fde(partial) = entry {
                    all.extend(partial.parse(S::cie_from_offset).ok());
                }
            }
            all.sort_by_key(Fde::initial_address);
            all
        });
        sorted.get(sorted.partition_point(|fde| fde.initial_address() <= address).checked_sub(1)?).cloned()
    }

    fn convert<S: UnwindSection<Reader>>(&self, section: &S, fde: &Fde, address: u64) -> Option<UnwindRow> {
        let mut context = gimli::UnwindContext::new();
        let row = fde.unwind_info_for_address(section, &self.bases, &mut context, address).ok()?;
        let frame_address = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => Rule::RegisterPlus(register.0, *offset),
            CfaRule::Expression(expression) => Rule::Value(expression.get(section).ok()?),
        };
        let rule = |rule: &RegisterRule<usize>| match *rule {
            RegisterRule::SameValue => Rule::Same,
            RegisterRule::Offset(offset) => Rule::SavedAtFramePlus(offset),
            RegisterRule::ValOffset(offset) => Rule::FramePlus(offset),
            RegisterRule::Register(register) => Rule::RegisterPlus(register.0, 0),
            RegisterRule::Expression(expression) => expression.get(section).map_or(Rule::Undefined, Rule::SavedAt),
            RegisterRule::ValExpression(expression) => expression.get(section).map_or(Rule::Undefined, Rule::Value),
            _ => Rule::Undefined,
        };
        let registers = row.registers().map(|(register, found)| (register.0, rule(found))).collect();
        Some(UnwindRow {
            frame_address,
            registers,
            processor: self.processor,
            is_signal_frame: fde.is_signal_trampoline(),
        })
    }
}

impl UnwindRow {
    pub fn frame_address(&self, machine: &dyn Machine) -> Option<u64> {
        self.frame_address.apply(0, None, machine).ok()
    }

    /// A register and an offset, or else an expression.
    pub(super) fn frame_address_rule(&self) -> Option<Result<(u16, i64), Expression<Reader>>> {
        match self.frame_address {
            Rule::RegisterPlus(register, offset) => Some(Ok((register, offset))),
            Rule::Value(expression) => Some(Err(expression)),
            _ => None,
        }
    }

    fn rule(&self, register: u16) -> Option<&Rule> {
        self.registers.iter().find(|(number, _)| *number == register).map(|(_, rule)| rule)
    }

    /// A thread's first function says so by leaving its return address undefined. One in a register needs no rule.
    pub fn ends_stack(&self) -> bool {
        let is_on_stack = self.processor.return_address() == self.processor.pc();
        self.rule(self.processor.return_address()).map_or(is_on_stack, |rule| matches!(rule, Rule::Undefined))
    }

    /// Whether it takes the return address to be still in its register, which it cannot be once the function has called.
    pub fn is_of_leaf(&self) -> bool {
        self.rule(self.processor.return_address()).is_none() && !self.ends_stack()
    }

    /// No frame reaches above its address, so this is a mistake. glibc's lazy binding has it on AArch64.
    pub fn has_return_address_above_frame(&self) -> bool {
        let rule = self.rule(self.processor.return_address());
        !self.is_signal_frame && matches!(rule, Some(Rule::SavedAtFramePlus(1..)))
    }

    /// The stack pointer, for a frame that has saved its caller's `register` at `place`.
    pub fn stack_pointer_from(&self, register: u16, place: u64) -> Option<u64> {
        match (&self.frame_address, self.rule(register)?) {
            (&Rule::RegisterPlus(base, size), &Rule::SavedAtFramePlus(offset)) if base == self.processor.sp() => {
                Some(place.wrapping_add_signed(offset.wrapping_add(size).wrapping_neg()))
            }
            _ => None,
        }
    }

    /// The caller's registers. `machine` has those of `callee`.
    pub fn caller(&self, callee: &FrameRegisters, frame_address: u64, machine: &dyn Machine) -> FrameRegisters {
        let (mut caller, column) = (callee.of_caller(Some(frame_address)), self.processor.return_address());
        for (number, rule) in &self.registers {
            caller.set(*number, rule.apply(*number, Some(frame_address), machine).ok());
        }
        caller.return_to(
            if self.rule(column).is_some() { &caller } else { callee }.get(column).filter(|_| !self.ends_stack()),
        );
        caller
    }
}

impl Rule {
    fn apply(&self, register: u16, frame: Option<u64>, machine: &dyn Machine) -> Result<u64, Unavailable> {
        let load = |address| {
            let mut word = [0; 8];
            machine.read(address, &mut word).map(|()| u64::from_le_bytes(word))
        };
        let frame_plus = |offset| frame.map(|frame| frame.wrapping_add_signed(offset)).ok_or(Unavailable::OptimisedOut);
        match *self {
            Self::Undefined => Err(Unavailable::OptimisedOut),
            Self::Same => Ok(machine.register(register)? as u64),
            Self::RegisterPlus(other, offset) => Ok((machine.register(other)? as u64).wrapping_add_signed(offset)),
            Self::FramePlus(offset) => frame_plus(offset),
            Self::SavedAtFramePlus(offset) => load(frame_plus(offset)?),
            Self::Value(expression) => evaluate_value(expression, None, machine, None, frame),
            Self::SavedAt(expression) => load(evaluate_value(expression, None, machine, None, frame)?),
        }
    }
}

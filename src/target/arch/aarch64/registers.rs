//! The general registers, and what is known of the system call that a thread is in.

use std::ops::Range;

use object::elf::{self, NoteType};

use crate::debuginfo::Processor;
use crate::target::arch::register_set::{ERESTART_RESTARTBLOCK, ERESTARTNOHAND, RegisterSet, names_of_set};
use crate::target::{Address, Target};

/// DWARF numbers, which are also the indices in `user_pt_regs`.
pub const ARGUMENTS: [u16; 8] = [0, 1, 2, 3, 4, 5, 6, 7];
pub(super) const FRAME_POINTER: u16 = 29;
pub(super) const LINK: u16 = 30;
pub(super) const SP: u16 = 31;
pub(super) const PC: u16 = 32;
const CALL_NUMBER: usize = 8;
/// At a stop for a system call the kernel shows here which stop it is, and undoes any change.
const HIDDEN: u16 = 7;
const STATE: usize = 33;
/// In the state: the kind of indirect branch that has led to the pc, which the next instruction must accept.
const BRANCH_TYPE: u64 = 3 << 10;

pub(super) const SIGNATURE_NOTE: NoteType = NoteType(0x406);
const FUTEX: i64 = 98;
const RESTART_SYSCALL: i64 = 128;
const CLONES: [i64; 2] = [220, 435];
/// `nanosleep`, `clock_nanosleep`, and the two above.
const MAY_RESUME_BY_RECORD: [i64; 4] = [101, 115, FUTEX, RESTART_SYSCALL];
/// The C library's record of a thread lies below the thread pointer, and takes no more than this.
const THREAD_DATA: i64 = 2048;

/// A call's result takes the place of its first argument, so that is kept here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Call {
    None,
    /// The kernel knows of it.
    Current {
        number: i64,
        first_argument: u64,
    },
    /// The kernel has forgotten it, and the pc is behind it.
    Finished {
        first_argument: u64,
    },
    /// The kernel has forgotten it, and the pc is on it.
    Rewound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    /// `user_pt_regs`.
    general: [u64; 34],
    pub(super) thread_pointer: u64,
    pub(super) signature_bits: u64,
    call: Call,
}

impl Registers {
    pub fn new(general: [u64; 34]) -> Self {
        // Unless the kernel says more, since it gives out no address with these bits unasked.
        Self { general, thread_pointer: 0, signature_bits: u64::MAX << 48, call: Call::None }
    }

    pub fn read_note(&mut self, kind: NoteType, bytes: &[u8]) {
        match (kind, bytes.as_chunks().0) {
            (elf::NT_ARM_TLS, [pointer, ..]) => self.thread_pointer = u64::from_le_bytes(*pointer),
            (SIGNATURE_NOTE, [_, of_code]) => self.signature_bits |= u64::from_le_bytes(*of_code),
            _ => {}
        }
    }

    pub fn notes(&self) -> Vec<(NoteType, Vec<u8>)> {
        let signature = self.signature_bits.to_le_bytes().repeat(2);
        vec![(elf::NT_ARM_TLS, self.thread_pointer.to_le_bytes().into()), (SIGNATURE_NOTE, signature)]
    }

    /// The number that the kernel has for the thread's call, or -1.
    pub(super) fn current_call(&self) -> i32 {
        if let Call::Current { number, .. } = self.call { number as i32 } else { -1 }
    }

    pub(super) fn set_current_call(&mut self, number: i32) {
        self.call = match number {
            ..0 => Call::None,
            _ => Call::Current { number: number.into(), first_argument: self.general[0] },
        };
    }

    /// As `mrs` reads them from `nzcv`.
    pub(super) fn set_condition_flags(&mut self, flags: u64) {
        const NZCV: u64 = 0xf << 28;
        self.general[STATE] = self.general[STATE] & !NZCV | flags & NZCV;
    }

    /// Puts the pc back on a call that has ended.
    fn rewind(&mut self) {
        if let Call::Current { first_argument, .. } | Call::Finished { first_argument } = self.call {
            self.set_pc(self.pc().plus(-4));
            (self.general[0], self.call) = (first_argument, Call::Rewound);
        }
    }
}

impl RegisterSet for Registers {
    fn processor(&self) -> Processor {
        Processor::Aarch64
    }

    fn stored(&self) -> &[u64] {
        &self.general
    }

    fn get(&self, number: u16) -> Option<u64> {
        self.general[..STATE].get(usize::from(number)).copied()
    }

    fn set(&mut self, number: u16, value: u64) {
        if number == PC && value != self.general[usize::from(PC)] {
            self.general[STATE] &= !BRANCH_TYPE;
        }
        self.general[..STATE].get_mut(usize::from(number)).into_iter().for_each(|slot| *slot = value);
    }

    fn flags(&self) -> u64 {
        self.general[STATE]
    }

    fn flag_names(&self) -> Vec<&'static str> {
        names_of_set(self.flags(), &[(31, "N"), (30, "Z"), (29, "C"), (28, "V")])
    }

    fn thread_pointer(&self) -> Address {
        Address(self.thread_pointer)
    }

    fn thread_data(&self) -> Range<Address> {
        Address(self.thread_pointer.saturating_sub(THREAD_DATA as u64))..self.thread_pointer().span(16).end
    }

    fn argument_registers(&self) -> &'static [u16] {
        &ARGUMENTS
    }

    fn stack_arguments(&self) -> Address {
        self.sp()
    }

    fn return_address(&self, _: &dyn Target) -> Option<Address> {
        Some(Address(self.get(LINK)? & !self.signature_bits))
    }

    fn set_return_address(&mut self, address: Address) -> Option<Address> {
        self.set(LINK, address.0);
        None
    }

    fn leave_for(&mut self, pc: Address) {
        self.cancel_system_call();
        self.set_pc(pc);
    }

    fn system_call(&self) -> Option<i64> {
        match self.call {
            Call::None => None,
            Call::Current { number, .. } => Some(number),
            Call::Finished { .. } | Call::Rewound => Some(self.general[CALL_NUMBER] as i64),
        }
    }

    fn system_call_arguments(&self) -> [u64; 6] {
        std::array::from_fn(|index| match self.call {
            Call::Current { first_argument, .. } | Call::Finished { first_argument } if index == 0 => first_argument,
            _ => self.general[index],
        })
    }

    fn system_call_result(&self) -> i64 {
        if self.call == Call::Rewound { -ERESTARTNOHAND } else { self.general[0] as i64 }
    }

    fn set_system_call_argument(&mut self, index: usize, value: u64) {
        self.general[index] = value;
    }

    fn futex_number(&self) -> i64 {
        FUTEX
    }

    fn is_parent_in_clone(&self) -> bool {
        self.system_call().is_some_and(|number| CLONES.contains(&number)) && self.system_call_result() != 0
    }

    fn cancel_system_call(&mut self) {
        self.call = Call::None;
    }

    fn prepare_system_call(&mut self, instruction: Address, number: i64, arguments: [u64; 6]) {
        self.leave_for(instruction);
        self.general[CALL_NUMBER] = number as u64;
        self.general[..arguments.len()].copy_from_slice(&arguments);
    }

    fn restart_unless_handled(&mut self) {
        self.rewind();
    }

    fn resumes_by_record(&self) -> bool {
        match self.call {
            Call::Rewound => MAY_RESUME_BY_RECORD.contains(&(self.general[CALL_NUMBER] as i64)),
            _ => self.system_call().is_some() && self.system_call_result() == -ERESTART_RESTARTBLOCK,
        }
    }

    fn restart_as(&mut self, number: i64) {
        self.rewind();
        self.general[CALL_NUMBER] = number as u64;
    }

    #[cfg(test)]
    fn enter_system_call(&mut self, number: i64, first_argument: u64) {
        (self.general[0], self.call) = (first_argument, Call::Current { number, first_argument });
    }

    fn note_rewound_call(&mut self) {
        self.call = Call::Rewound;
    }

    fn note_finished_call(&mut self, first_argument: u64) {
        self.call = match self.call {
            Call::Current { number, .. } => Call::Current { number, first_argument },
            _ => Call::Finished { first_argument },
        };
    }

    fn rewind_call(&mut self) {
        if self.call != Call::Rewound && self.resumes_by_record() {
            self.general[CALL_NUMBER] = RESTART_SYSCALL as u64;
        }
        self.rewind();
    }

    fn fail_rewound_call(&mut self) {
        self.leave_for(self.pc().plus(4));
        self.set_system_call_result(-i64::from(libc::EINTR));
    }

    fn recover_hidden(&mut self, later: &dyn RegisterSet) {
        self.set(HIDDEN, later.get(HIDDEN).unwrap_or(0));
    }

    fn signature_bits(&self) -> u64 {
        self.signature_bits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupted_sleep_goes_on_by_the_kernels_record_with_its_first_argument() {
        let mut registers = Registers::new([0; 34]);
        registers.set_pc(Address(0x1004));
        registers.enter_system_call(115, 7);
        registers.set_system_call_result(-ERESTART_RESTARTBLOCK);
        registers.rewind_call();
        assert_eq!((registers.pc(), registers.get(0), registers.current_call()), (Address(0x1000), Some(7), -1));
        assert_eq!(registers.system_call(), Some(RESTART_SYSCALL));
        registers.fail_rewound_call();
        assert_eq!((registers.pc(), registers.result() as i64), (Address(0x1004), -4));
    }
}

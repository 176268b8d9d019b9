//! The general registers.

use std::ops::Range;

use crate::debuginfo::Processor;
use crate::target::arch::register_set::{ERESTART_RESTARTBLOCK, ERESTARTNOHAND, RESULT, RegisterSet, names_of_set};
use crate::target::{Address, Target};

/// DWARF numbers.
pub const ARGUMENTS: [u16; 6] = [5, 4, 1, 2, 8, 9];
pub(super) const FRAME_POINTER: u16 = 6;

/// By DWARF number: the name, and the index in `user_regs_struct`.
const GENERAL: [(&str, usize); 17] = [
    ("rax", 10),
    ("rdx", 12),
    ("rcx", 11),
    ("rbx", 5),
    ("rsi", 13),
    ("rdi", 14),
    ("rbp", 4),
    ("rsp", 19),
    ("r8", 9),
    ("r9", 8),
    ("r10", 7),
    ("r11", 6),
    ("r12", 3),
    ("r13", 2),
    ("r14", 1),
    ("r15", 0),
    ("rip", 16),
];
const SYSTEM_CALL_NUMBER: usize = 15;
const FLAGS: usize = 18;
const THREAD_POINTER: usize = 21;
const SYSTEM_CALL_ARGUMENTS: [u16; 6] = [5, 4, 1, 10, 8, 9];

const FUTEX: i64 = 202;
const CLONES: [i64; 2] = [56, 435];
/// More than the C library's record of a thread takes.
const THREAD_DATA: usize = 4096;

pub(super) fn register_number(name: &str) -> Option<u16> {
    GENERAL.iter().position(|general| general.0 == name).map(|number| number as u16)
}

/// `user_regs_struct`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers(pub [u64; 27]);

impl Registers {
    /// As `sahf` takes them, and the overflow flag.
    pub(super) fn set_status_flags(&mut self, low: u8, has_overflowed: bool) {
        const LOW: u64 = 0xd5;
        self.0[FLAGS] = self.0[FLAGS] & !(LOW | 1 << 11) | u64::from(low) & LOW | u64::from(has_overflowed) << 11;
    }
}

impl RegisterSet for Registers {
    fn processor(&self) -> Processor {
        Processor::X86_64
    }

    fn stored(&self) -> &[u64] {
        &self.0
    }

    fn get(&self, number: u16) -> Option<u64> {
        GENERAL.get(usize::from(number)).map(|&(_, index)| self.0[index])
    }

    fn set(&mut self, number: u16, value: u64) {
        if let Some(&(_, index)) = GENERAL.get(usize::from(number)) {
            self.0[index] = value;
        }
    }

    fn flags(&self) -> u64 {
        self.0[FLAGS]
    }

    fn flag_names(&self) -> Vec<&'static str> {
        let named = [(0, "CF"), (2, "PF"), (4, "AF"), (6, "ZF"), (7, "SF"), (9, "IF"), (10, "DF"), (11, "OF")];
        names_of_set(self.flags(), &named)
    }

    fn thread_pointer(&self) -> Address {
        Address(self.0[THREAD_POINTER])
    }

    fn thread_data(&self) -> Range<Address> {
        self.thread_pointer().span(THREAD_DATA)
    }

    fn argument_registers(&self) -> &'static [u16] {
        &ARGUMENTS
    }

    fn stack_arguments(&self) -> Address {
        self.sp().plus(8)
    }

    fn return_address(&self, target: &dyn Target) -> Option<Address> {
        target.read_word(self.sp()).ok().map(Address)
    }

    fn set_return_address(&mut self, address: Address) -> Option<Address> {
        Some(address)
    }

    fn leave_for(&mut self, pc: Address) {
        const DIRECTION: u64 = 1 << 10;
        self.cancel_system_call();
        self.0[FLAGS] &= !DIRECTION;
        self.set_pc(pc);
    }

    fn system_call(&self) -> Option<i64> {
        Some(self.0[SYSTEM_CALL_NUMBER] as i64).filter(|&number| number >= 0)
    }

    fn system_call_arguments(&self) -> [u64; 6] {
        SYSTEM_CALL_ARGUMENTS.map(|number| self.get(number).unwrap_or(0))
    }

    fn system_call_result(&self) -> i64 {
        self.result() as i64
    }

    fn set_system_call_argument(&mut self, index: usize, value: u64) {
        self.set(SYSTEM_CALL_ARGUMENTS[index], value);
    }

    fn futex_number(&self) -> i64 {
        FUTEX
    }

    fn is_parent_in_clone(&self) -> bool {
        self.system_call().is_some_and(|number| CLONES.contains(&number)) && self.system_call_result() != 0
    }

    fn cancel_system_call(&mut self) {
        self.0[SYSTEM_CALL_NUMBER] = u64::MAX;
    }

    fn prepare_system_call(&mut self, instruction: Address, number: i64, arguments: [u64; 6]) {
        self.cancel_system_call();
        self.set_pc(instruction);
        self.set(RESULT, number as u64);
        SYSTEM_CALL_ARGUMENTS.into_iter().zip(arguments).for_each(|(register, value)| self.set(register, value));
    }

    fn restart_unless_handled(&mut self) {
        self.set_system_call_result(-ERESTARTNOHAND);
    }

    fn resumes_by_record(&self) -> bool {
        self.system_call().is_some() && self.system_call_result() == -ERESTART_RESTARTBLOCK
    }

    fn restart_as(&mut self, number: i64) {
        self.0[SYSTEM_CALL_NUMBER] = number as u64;
        self.restart_unless_handled();
    }

    #[cfg(test)]
    fn enter_system_call(&mut self, number: i64, first_argument: u64) {
        self.0[SYSTEM_CALL_NUMBER] = number as u64;
        self.set_system_call_argument(0, first_argument);
    }
}

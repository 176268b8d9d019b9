//! The register sets, as ptrace and core files lay them out.

use crate::debuginfo::FrameRegisters;
use crate::target::{Address, SystemCall};

/// DWARF numbers.
pub const SP: u16 = 7;
pub const PC: u16 = 16;
pub const ARGUMENTS: [u16; 6] = [5, 4, 1, 2, 8, 9];
pub const RESULTS: [u16; 2] = [0, 1];
pub const VECTOR_RESULTS: [u16; 2] = [17, 18];
pub const X87_RESULT: u16 = 33;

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

/// The kernel's private results for a call that is to start again.
const RESTARTS: [i64; 4] = [512, 513, ERESTARTNOHAND, ERESTART_RESTARTBLOCK];
const ERESTART_RESTARTBLOCK: i64 = 516;
const ERESTARTNOHAND: i64 = 514;

/// The general registers, in the order in which they are listed.
pub const SHOWN_REGISTERS: [&str; 17] = [
    "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rip",
];

/// For `eax` or `r8d`: the register whose lower half it is.
pub fn narrow_register(name: &str) -> Option<u16> {
    let numbered = name.strip_suffix('d').filter(|whole| whole.ends_with(|c: char| c.is_ascii_digit()));
    let whole = name.strip_prefix('e').filter(|rest| rest.chars().all(char::is_alphabetic)).map(|it| format!("r{it}"));
    register_number(whole.as_deref().or(numbered)?).filter(|&number| number < PC)
}

pub fn register_number(name: &str) -> Option<u16> {
    let name = match name {
        "pc" => "rip",
        "sp" => "rsp",
        "fp" => "rbp",
        other => other,
    };
    let vector = || name.strip_prefix("xmm")?.parse::<u16>().ok().filter(|&index| index < 16).map(|index| 17 + index);
    GENERAL.iter().position(|general| general.0 == name).map(|number| number as u16).or_else(vector)
}

/// `user_regs_struct`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Registers(pub [u64; 27]);

impl Registers {
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let words: Vec<u64> = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        Some(Self(*words.first_chunk()?))
    }

    pub fn get(&self, number: u16) -> Option<u64> {
        GENERAL.get(usize::from(number)).map(|&(_, index)| self.0[index])
    }

    pub fn set(&mut self, number: u16, value: u64) {
        if let Some(&(_, index)) = GENERAL.get(usize::from(number)) {
            self.0[index] = value;
        }
    }

    pub fn pc(&self) -> Address {
        Address(self.0[GENERAL[PC as usize].1])
    }

    pub fn set_pc(&mut self, pc: Address) {
        self.set(PC, pc.0);
    }

    pub fn sp(&self) -> Address {
        Address(self.0[GENERAL[SP as usize].1])
    }

    /// As `sahf` takes them, and the overflow flag.
    pub(super) fn set_status_flags(&mut self, low: u8, has_overflowed: bool) {
        const LOW: u64 = 0xd5;
        self.0[FLAGS] = self.0[FLAGS] & !(LOW | 1 << 11) | u64::from(low) & LOW | u64::from(has_overflowed) << 11;
    }

    pub fn flags(&self) -> u64 {
        self.0[FLAGS]
    }

    /// The names of the flags that are set.
    pub fn flag_names(&self) -> Vec<&'static str> {
        let named = [(0, "CF"), (2, "PF"), (4, "AF"), (6, "ZF"), (7, "SF"), (9, "IF"), (10, "DF"), (11, "OF")];
        named.into_iter().filter(|(bit, _)| self.flags() >> bit & 1 == 1).map(|(_, name)| name).collect()
    }

    /// Gives up whatever the thread was in the middle of, so that it can go on at `pc`.
    pub fn leave_for(&mut self, pc: Address) {
        const DIRECTION: u64 = 1 << 10;
        self.cancel_system_call();
        self.0[FLAGS] &= !DIRECTION;
        self.set_pc(pc);
    }

    /// Whether the kernel is to go on with the call by a record of its own, which any other timed wait overwrites.
    pub fn resumes_by_record(&self) -> bool {
        self.interrupted_call().is_some() && self.system_call_result() == -ERESTART_RESTARTBLOCK
    }

    /// Has the kernel start this call from its beginning in place of the one that was interrupted.
    pub fn restart_as(&mut self, number: i64) {
        self.0[SYSTEM_CALL_NUMBER] = number as u64;
        self.restart_unless_handled();
    }

    pub fn thread_pointer(&self) -> Address {
        Address(self.0[THREAD_POINTER])
    }

    /// What `pthread_self` gives.
    pub fn pthread(&self) -> u64 {
        self.thread_pointer().0
    }

    /// An integer argument, at the first instruction of a function.
    pub fn argument(&self, index: usize) -> u64 {
        self.get(ARGUMENTS[index]).unwrap_or(0)
    }

    /// Any of the integer arguments, at a function's first instruction. The later ones follow the return address.
    pub fn argument_at_entry(&self, index: usize, target: &dyn crate::target::Target) -> Option<u64> {
        match index.checked_sub(ARGUMENTS.len()) {
            None => Some(self.argument(index)),
            Some(on_stack) => target.read_word(self.sp().plus(8 * (on_stack as i64 + 1))).ok(),
        }
    }

    /// An integer result, just after a function has returned.
    pub fn result(&self) -> u64 {
        self.get(RESULTS[0]).unwrap_or(0)
    }

    pub fn for_unwinding(&self) -> FrameRegisters {
        GENERAL.map(|(_, index)| Some(self.0[index]))
    }

    /// The system call that the thread is in, or has just left.
    pub fn system_call(&self) -> Option<i64> {
        Some(self.0[SYSTEM_CALL_NUMBER] as i64).filter(|&number| number >= 0)
    }

    pub fn is_parent_in_clone(&self) -> bool {
        matches!(self.system_call(), Some(libc::SYS_clone | libc::SYS_clone3)) && self.system_call_result() != 0
    }

    pub fn system_call_arguments(&self) -> [u64; 6] {
        SYSTEM_CALL_ARGUMENTS.map(|number| self.get(number).unwrap_or(0))
    }

    pub fn system_call_result(&self) -> i64 {
        self.result() as i64
    }

    /// The call that the thread was in when it was stopped, if the kernel is to start it again.
    pub fn interrupted_call(&self) -> Option<SystemCall> {
        let number = self.system_call().filter(|_| RESTARTS.contains(&-self.system_call_result()))?;
        Some(SystemCall { number, arguments: self.system_call_arguments() })
    }

    /// At a call's entry, skips it; elsewhere, keeps the kernel from restarting it.
    pub fn cancel_system_call(&mut self) {
        self.0[SYSTEM_CALL_NUMBER] = u64::MAX;
    }

    /// Makes the system call instruction at `instruction` the next thing to run.
    pub fn prepare_system_call(&mut self, instruction: Address, number: i64, arguments: [u64; 6]) {
        self.cancel_system_call();
        self.set_pc(instruction);
        self.set(RESULTS[0], number as u64);
        SYSTEM_CALL_ARGUMENTS.into_iter().zip(arguments).for_each(|(register, value)| self.set(register, value));
    }

    pub fn set_system_call_result(&mut self, result: i64) {
        self.set(RESULTS[0], result as u64);
    }

    pub fn set_system_call_argument(&mut self, index: usize, value: u64) {
        self.set(SYSTEM_CALL_ARGUMENTS[index], value);
    }

    /// Has the kernel start the call again, or fail it with EINTR if a signal handler runs first.
    pub fn restart_unless_handled(&mut self) {
        self.set_system_call_result(-ERESTARTNOHAND);
    }
}

/// The FXSAVE area.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct FloatRegisters(pub [u8; 512]);

impl Default for FloatRegisters {
    fn default() -> Self {
        Self([0; 512])
    }
}

/// The floating-point traps that hpd may unmask, as their mask bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum FloatTraps {
    None = 0,
    InvalidOperation = 1 << 7,
    /// Division by zero and overflow too.
    NanAndInfinity = 1 << 7 | 1 << 9 | 1 << 10,
}

const MXCSR: usize = 24;
const VECTORS: usize = 160;

impl FloatRegisters {
    fn offset(number: u16) -> Option<usize> {
        match number {
            17..=32 => Some(VECTORS + 16 * usize::from(number - 17)),
            33..=40 => Some(32 + 16 * usize::from(number - 33)),
            _ => None,
        }
    }

    pub fn get(&self, number: u16) -> Option<u128> {
        Some(u128::from_le_bytes(*self.0[Self::offset(number)?..].first_chunk()?))
    }

    pub fn bytes_mut(&mut self, number: u16) -> Option<&mut [u8]> {
        self.0[Self::offset(number)?..].get_mut(..16)
    }

    /// As every function expects it.
    pub(super) fn empty_x87_stack(&mut self) {
        // The status word and the tags.
        self.0[2..5].fill(0);
    }

    /// xmm0 and xmm1, and the control register.
    pub(super) fn restore_first_two(&mut self, vectors: &[u8], control: &[u8]) {
        self.0[VECTORS..][..vectors.len()].copy_from_slice(vectors);
        self.0[MXCSR..][..control.len()].copy_from_slice(control);
    }

    /// Which of `traps` are masked.
    pub fn masked_traps(&self, traps: FloatTraps) -> u32 {
        self.control() & traps as u32
    }

    /// Those that the program has asked for. `feenableexcept` and gfortran unmask them in the x87 too, as hpd never does.
    pub fn programs_traps(&self) -> u32 {
        u32::from(!self.0[0] & 0x3f) << 7
    }

    pub fn mask_traps(&mut self, traps: u32, masked: bool) {
        self.set_control(if masked {
            self.control() | traps & !self.programs_traps()
        } else {
            self.control() & !traps
        });
    }

    /// The flags that are set among those whose traps are not masked.
    pub fn trapping_flags(&self) -> u32 {
        self.control() & (!self.control() >> 7) & 0x3f
    }

    pub fn set_flags(&mut self, flags: u32, are_set: bool) {
        self.set_control(if are_set { self.control() | flags } else { self.control() & !flags });
    }

    fn set_control(&mut self, control: u32) {
        self.0[MXCSR..MXCSR + 4].copy_from_slice(&control.to_le_bytes());
    }

    fn control(&self) -> u32 {
        self.0[MXCSR..].first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes))
    }
}

//! x86-64, with the System V calling convention.

use core::arch::{asm, global_asm};

pub const REGISTER_ARGUMENTS: usize = 6;
pub const LARGEST_PAGE: usize = 4096;
/// `long double` is the x87's 10 bytes.
pub const HAS_EXTENDED_REALS: bool = true;
/// The word of `struct stat` whose lower half is the file's mode.
pub const MODE_WORD: usize = 3;

/// DWARF's numbers.
pub const FRAME_POINTER: u64 = 6;
pub const STACK_POINTER: u64 = 7;
pub const RETURN_ADDRESS: u64 = 16;

/// The kinds of relocation that give a function's address.
pub mod relocation {
    pub const CALL: u32 = 7;
    pub const ALL: [u32; 3] = [1, 6, CALL];
}

pub mod number {
    pub const READ: usize = 0;
    pub const WRITE: usize = 1;
    pub const CLOSE: usize = 3;
    pub const FSTAT: usize = 5;
    pub const MMAP: usize = 9;
    pub const MPROTECT: usize = 10;
    pub const MUNMAP: usize = 11;
    pub const PWRITE: usize = 18;
    pub const MSYNC: usize = 26;
    pub const MADVISE: usize = 28;
    pub const GETRLIMIT: usize = 97;
    pub const FSTATFS: usize = 138;
    pub const CLOCK_GETTIME: usize = 228;
    pub const OPENAT: usize = 257;
    pub const UNLINKAT: usize = 263;
    pub const READLINKAT: usize = 267;
    pub const MEMBARRIER: usize = 324;
}

#[inline(always)]
pub fn enter_kernel(number: usize, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let mut result = number as isize;
    // SAFETY: the caller passes what the call takes.
    unsafe {
        asm!("syscall", inout("rax") result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            out("rcx") _, out("r11") _, options(nostack));
    }
    result
}

#[inline(always)]
pub fn page_size() -> usize {
    LARGEST_PAGE
}

pub fn thread_pointer() -> usize {
    let pointer: usize;
    // SAFETY: the first word of a thread's control block is its own address.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, pure, readonly)) };
    pointer
}

macro_rules! load_thread_offset {
    ($symbol:literal, $offset:ident) => {
        core::arch::asm!(
            concat!("mov {}, [rip + ", $symbol, "@gottpoff]"),
            out(reg) $offset, options(nostack, pure, readonly),
        )
    };
}

/// The address in a return address that a function has saved.
#[inline(always)]
pub fn without_signature(saved: usize) -> usize {
    saved
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: it never faults.
    unsafe { asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// The kernel's name for the counter of `ticks`.
pub const CLOCK_SOURCE: &[u8] = b"tsc";

pub fn ticks() -> u64 {
    // SAFETY: it only reads a register.
    unsafe { core::arch::x86_64::_rdtsc() }
}

/// Right to within a factor of two.
#[inline(always)]
pub fn ticks_each_second() -> u64 {
    1 << 31
}

/// The general registers of a variadic call. The vector registers follow.
pub type SavedRegisters = &'static [usize; REGISTER_ARGUMENTS];

/// C's `va_list`, which a function takes by its address.
#[repr(C)]
pub struct ArgumentList {
    next_word: u32,
    next_real: u32,
    on_stack: usize,
    in_registers: SavedRegisters,
}

impl ArgumentList {
    /// It starts after the `fixed` arguments, which are words.
    pub fn new(in_registers: SavedRegisters, on_stack: usize, fixed: usize) -> Self {
        Self { next_word: 8 * fixed as u32, next_real: 48, on_stack, in_registers }
    }
}

macro_rules! function_body {
    ([$($line:expr),* $(,)?] $($operands:tt)*) => {
        core::arch::naked_asm!(".cfi_startproc", $($line,)* ".cfi_endproc" $($operands)*)
    };
}

macro_rules! save_arguments {
    () => {
        "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx
        mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9"
    };
}

/// Calls `$function` with the address of `$data` and a `Frame`.
macro_rules! call_with_frame {
    ($data:ident, $function:path) => {
        $crate::arch::function_body!([
            "sub rsp, 56", ".cfi_adjust_cfa_offset 56", $crate::arch::save_arguments!(),
            "lea rdi, [rip + {0}]", "mov rsi, rsp", "call {1}",
            "add rsp, 56", ".cfi_adjust_cfa_offset -56", "ret",
        ], sym $data, sym $function)
    };
}

/// The same for `dispatch`, in less code and with one more call.
macro_rules! call_dispatch {
    ($entry:ident) => {
        $crate::arch::function_body!(["lea r11, [rip + {}]", "call {}", "ret"], sym $entry, sym $crate::arch::enter)
    };
}

/// Its own return address is the reserved word of the `Frame`.
#[cfg(recorder)]
#[unsafe(naked)]
pub extern "C" fn enter() {
    function_body!([
        "sub rsp, 48", ".cfi_adjust_cfa_offset 48", save_arguments!(),
        "mov rdi, r11", "mov rsi, rsp", "call {0}",
        "add rsp, 48", ".cfi_adjust_cfa_offset -48", "ret",
    ], sym crate::dispatch::dispatch)
}

macro_rules! jump_with_data {
    ($data:ident, $enter:path) => {
        $crate::arch::function_body!(["lea r11, [rip + {}]", "jmp {}"], sym $data, sym $enter)
    };
}

/// Calls `$function` with the data of `jump_with_data!` and a `Frame`. Then it goes on to the address that this
/// returns, with the arguments as they have been left in the `Frame`.
macro_rules! pass_on_after {
    ($function:path) => {
        function_body!([
            "sub rsp, 56", ".cfi_adjust_cfa_offset 56", save_arguments!(),
            "mov rdi, r11", "mov rsi, rsp", "call {0}",
            "mov rdi, [rsp]", "mov rsi, [rsp + 8]", "mov rdx, [rsp + 16]",
            "mov rcx, [rsp + 24]", "mov r8, [rsp + 32]", "mov r9, [rsp + 40]",
            "add rsp, 56", ".cfi_adjust_cfa_offset -56", "jmp rax",
        ], sym $function)
    };
}

macro_rules! jump_to_value {
    ($variable:ident) => {
        $crate::arch::function_body!(["jmp [rip + {}]"], sym $variable)
    };
}

macro_rules! jump_with_caller {
    (first, $function:ident) => { $crate::arch::function_body!(["mov rdi, [rsp]", "jmp {}"], sym $function) };
    (fourth, $function:ident) => { $crate::arch::function_body!(["mov rcx, [rsp]", "jmp {}"], sym $function) };
    (sixth, $function:ident) => { $crate::arch::function_body!(["mov r9, [rsp]", "jmp {}"], sym $function) };
}

macro_rules! call_with_all_registers {
    ($function:ident) => {
        $crate::arch::function_body!([
            "sub rsp, 184", ".cfi_adjust_cfa_offset 184", $crate::arch::save_arguments!(),
            "movups [rsp + 48], xmm0", "movups [rsp + 64], xmm1", "movups [rsp + 80], xmm2",
            "movups [rsp + 96], xmm3", "movups [rsp + 112], xmm4", "movups [rsp + 128], xmm5",
            "movups [rsp + 144], xmm6", "movups [rsp + 160], xmm7",
            "mov rdi, rsp", "lea rsi, [rsp + 192]", "call {0}",
            "add rsp, 184", ".cfi_adjust_cfa_offset -184", "ret",
        ], sym $function)
    };
}

macro_rules! serve_or_jump {
    ($handler:path) => {
        $crate::arch::function_body!([
            "sub rsp, 40", ".cfi_adjust_cfa_offset 40",
            "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx", "mov [rsp + 32], rbp",
            "mov rdi, rsp", "call {}", "test rdx, rdx", "jnz 2f",
            "add rsp, 40", ".cfi_adjust_cfa_offset -40", "ret", ".cfi_adjust_cfa_offset 40",
            "2:", "mov rax, rdx", "mov rdi, [rsp]", "mov rsi, [rsp + 8]", "mov rdx, [rsp + 16]",
            "add rsp, 40", ".cfi_adjust_cfa_offset -40", "jmp rax",
        ], sym $handler)
    };
}

pub(crate) use {
    call_dispatch, call_with_all_registers, call_with_frame, function_body, jump_to_value, jump_with_caller,
    jump_with_data, load_thread_offset, pass_on_after, save_arguments, serve_or_jump,
};

/// Calls `visit` with `data`, and with the caller's registers as `unwind::frames` takes them.
#[cfg(checker)]
#[unsafe(naked)]
pub extern "C" fn with_own_frame<T>(data: &mut T, visit: extern "C" fn(&mut T, usize, usize)) {
    function_body!(["mov rax, rsi", "lea rsi, [rsp + 8]", "mov rdx, rbp", "jmp rax"])
}

// `alloc` comes compiled with clean-ups for unwinding, which nothing here does. This tells an unwinder to pass them by.
#[cfg(any(checker, replayer))]
global_asm!(
    ".globl rust_eh_personality, _Unwind_Resume",
    ".hidden rust_eh_personality, _Unwind_Resume",
    "rust_eh_personality: mov eax, 8",
    "ret",
    "_Unwind_Resume: ud2",
);

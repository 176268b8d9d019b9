//! AArch64, with the standard calling convention.
//!
//! The linker's veneers may change x16 and x17, so data goes from one function to the next in x9. Indirect jumps go
//! through x16, since `bti c` accepts those. No return address is signed here.

use core::arch::{asm, global_asm};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const REGISTER_ARGUMENTS: usize = 8;
pub const LARGEST_PAGE: usize = 64 << 10;
/// `long double` is IEEE's binary128.
pub const HAS_EXTENDED_REALS: bool = false;
/// The word of `struct stat` whose lower half is the file's mode.
pub const MODE_WORD: usize = 2;

/// DWARF's numbers.
pub const FRAME_POINTER: u64 = 29;
pub const STACK_POINTER: u64 = 31;
pub const RETURN_ADDRESS: u64 = 30;

/// The kinds of relocation that give a function's address.
pub mod relocation {
    pub const CALL: u32 = 1026;
    pub const ALL: [u32; 3] = [257, 1025, CALL];
}

pub mod number {
    pub const UNLINKAT: usize = 35;
    pub const FSTATFS: usize = 44;
    pub const OPENAT: usize = 56;
    pub const CLOSE: usize = 57;
    pub const READ: usize = 63;
    pub const WRITE: usize = 64;
    pub const PWRITE: usize = 68;
    pub const READLINKAT: usize = 78;
    pub const FSTAT: usize = 80;
    pub const CLOCK_GETTIME: usize = 113;
    pub const GETRLIMIT: usize = 163;
    pub const MUNMAP: usize = 215;
    pub const MMAP: usize = 222;
    pub const MPROTECT: usize = 226;
    pub const MSYNC: usize = 227;
    pub const MADVISE: usize = 233;
    pub const MEMBARRIER: usize = 283;
}

#[inline(always)]
pub fn enter_kernel(number: usize, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result;
    // SAFETY: the caller passes what the call takes.
    unsafe {
        asm!("svc 0", in("x8") number, inout("x0") a => result, in("x1") b, in("x2") c, in("x3") d, in("x4") e,
            in("x5") f, options(nostack));
    }
    result
}

/// 4, 16 or 64 KiB, as the kernel was built.
#[inline(always)]
pub fn page_size() -> usize {
    #[link(name = "c")]
    unsafe extern "C" {
        safe fn getpagesize() -> i32;
    }
    static KNOWN: AtomicUsize = AtomicUsize::new(0);
    #[cold]
    fn ask() -> usize {
        let size = getpagesize() as usize;
        KNOWN.store(size, Relaxed);
        size
    }
    Some(KNOWN.load(Relaxed)).filter(|&size| size != 0).unwrap_or_else(ask)
}

pub fn thread_pointer() -> usize {
    let pointer: usize;
    // SAFETY: it only reads a register.
    unsafe { asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, pure, nomem, preserves_flags)) };
    pointer
}

macro_rules! load_thread_offset {
    ($symbol:literal, $offset:ident) => {
        core::arch::asm!(
            concat!("adrp {0}, :gottprel:", $symbol),
            concat!("ldr {0}, [{0}, :gottprel_lo12:", $symbol, "]"),
            out(reg) $offset, options(nostack, pure, nomem, preserves_flags),
        )
    };
}

/// The address in a return address that a function has saved.
#[inline(always)]
pub fn without_signature(mut saved: usize) -> usize {
    // SAFETY: it changes only that register, and does nothing on a processor that cannot sign.
    unsafe { asm!("xpaclri", inout("x30") saved, options(nostack, pure, nomem, preserves_flags)) };
    saved
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: it never faults.
    unsafe { asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// The kernel's name for the counter of `ticks`.
pub const CLOCK_SOURCE: &[u8] = b"arch_sys_counter";

pub fn ticks() -> u64 {
    let count;
    // SAFETY: it only reads a register, which Linux lets every program do.
    unsafe { asm!("mrs {}, cntvct_el0", out(reg) count, options(nostack, preserves_flags)) };
    count
}

/// From 24 million to a billion.
#[inline(always)]
pub fn ticks_each_second() -> u64 {
    let rate;
    // SAFETY: as above.
    unsafe { asm!("mrs {}, cntfrq_el0", out(reg) rate, options(nostack, nomem, preserves_flags)) };
    rate
}

/// The general registers of a variadic call. The vector registers follow.
pub type SavedRegisters = &'static [usize; REGISTER_ARGUMENTS];

/// C's `va_list`, which a function takes by its address.
#[repr(C)]
pub struct ArgumentList {
    on_stack: usize,
    words_end: usize,
    reals_end: usize,
    /// Both count back from their end.
    next_word: i32,
    next_real: i32,
}

impl ArgumentList {
    /// It starts after the `fixed` arguments, which are words.
    pub fn new(in_registers: SavedRegisters, on_stack: usize, fixed: usize) -> Self {
        let words_end = in_registers.as_ptr_range().end as usize;
        Self { on_stack, words_end, reals_end: words_end + 128, next_word: 8 * fixed as i32 - 64, next_real: -128 }
    }
}

macro_rules! function_body {
    ([$($line:expr),* $(,)?] $($operands:tt)*) => {
        core::arch::naked_asm!(".cfi_startproc", "bti c", $($line,)* ".cfi_endproc" $($operands)*)
    };
}

/// Takes so many bytes of stack, with a frame record in the last 16.
macro_rules! open_frame {
    ($size:literal) => {
        concat!(
            concat!("sub sp, sp, ", $size, "; .cfi_def_cfa_offset ", $size, "\n"),
            concat!("stp x29, x30, [sp, ", $size, " - 16]; .cfi_offset x29, -16; .cfi_offset x30, -8\n"),
            concat!("add x29, sp, ", $size, " - 16"),
        )
    };
}

macro_rules! close_frame {
    ($size:literal) => {
        concat!(
            concat!("ldp x29, x30, [sp, ", $size, " - 16]; .cfi_restore x29; .cfi_restore x30\n"),
            concat!("add sp, sp, ", $size, "; .cfi_def_cfa_offset 0"),
        )
    };
}

macro_rules! save_arguments {
    () => {
        "stp x0, x1, [sp]; stp x2, x3, [sp, 16]; stp x4, x5, [sp, 32]; stp x6, x7, [sp, 48]"
    };
}

/// Calls `$function` with the address of `$data` and a `Frame`.
macro_rules! call_with_frame {
    ($data:ident, $function:path) => {
        $crate::arch::function_body!([
            $crate::arch::open_frame!(80), $crate::arch::save_arguments!(),
            "adrp x0, {0}", "add x0, x0, :lo12:{0}", "mov x1, sp", "bl {1}",
            $crate::arch::close_frame!(80), "ret",
        ], sym $data, sym $function)
    };
}

/// The same for `dispatch`.
macro_rules! call_dispatch {
    ($entry:ident) => {
        $crate::arch::call_with_frame!($entry, $crate::dispatch::dispatch)
    };
}

macro_rules! jump_with_data {
    ($data:ident, $enter:path) => {
        $crate::arch::function_body!(["adrp x9, {0}", "add x9, x9, :lo12:{0}", "b {1}"], sym $data, sym $enter)
    };
}

/// Calls `$function` with the data of `jump_with_data!` and a `Frame`. Then it goes on to the address that this
/// returns, with the arguments as they have been left in the `Frame`.
macro_rules! pass_on_after {
    ($function:path) => {
        function_body!([
            open_frame!(80), save_arguments!(),
            "mov x0, x9", "mov x1, sp", "bl {0}", "mov x16, x0",
            "ldp x0, x1, [sp]", "ldp x2, x3, [sp, 16]", "ldp x4, x5, [sp, 32]", "ldp x6, x7, [sp, 48]",
            close_frame!(80), "br x16",
        ], sym $function)
    };
}

macro_rules! jump_to_value {
    ($variable:ident) => {
        $crate::arch::function_body!(["adrp x16, {0}", "ldr x16, [x16, :lo12:{0}]", "br x16"], sym $variable)
    };
}

macro_rules! jump_with_caller {
    (first, $function:ident) => { $crate::arch::function_body!(["mov x0, x30", "b {}"], sym $function) };
    (fourth, $function:ident) => { $crate::arch::function_body!(["mov x3, x30", "b {}"], sym $function) };
    (sixth, $function:ident) => { $crate::arch::function_body!(["mov x5, x30", "b {}"], sym $function) };
}

macro_rules! call_with_all_registers {
    ($function:ident) => {
        $crate::arch::function_body!([
            $crate::arch::open_frame!(208), $crate::arch::save_arguments!(),
            "stp q0, q1, [sp, 64]", "stp q2, q3, [sp, 96]", "stp q4, q5, [sp, 128]", "stp q6, q7, [sp, 160]",
            "mov x0, sp", "add x1, sp, 208", "bl {0}",
            $crate::arch::close_frame!(208), "ret",
        ], sym $function)
    };
}

macro_rules! serve_or_jump {
    ($handler:path) => {
        $crate::arch::function_body!([
            $crate::arch::open_frame!(48), "stp x0, x1, [sp]", "str x2, [sp, 16]",
            "mov x0, sp", "bl {0}", "cbnz x1, 2f",
            ".cfi_remember_state", $crate::arch::close_frame!(48), "ret", ".cfi_restore_state",
            "2:", "mov x16, x1", "ldp x0, x1, [sp]", "ldr x2, [sp, 16]",
            $crate::arch::close_frame!(48), "br x16",
        ], sym $handler)
    };
}

pub(crate) use {
    call_dispatch, call_with_all_registers, call_with_frame, close_frame, function_body, jump_to_value,
    jump_with_caller, jump_with_data, load_thread_offset, open_frame, pass_on_after, save_arguments, serve_or_jump,
};

/// Calls `visit` with `data`, and with the caller's registers as `unwind::frames` takes them.
#[cfg(checker)]
#[unsafe(naked)]
pub extern "C" fn with_own_frame<T>(data: &mut T, visit: extern "C" fn(&mut T, usize, usize)) {
    function_body!(["mov x9, x1", "mov x1, sp", "mov x2, x29", open_frame!(16), "blr x9", close_frame!(16), "ret"])
}

// `alloc` comes compiled with clean-ups for unwinding, which nothing here does. This tells an unwinder to pass them by.
#[cfg(any(checker, replayer))]
global_asm!(
    ".balign 4",
    ".globl rust_eh_personality, _Unwind_Resume",
    ".hidden rust_eh_personality, _Unwind_Resume",
    "rust_eh_personality: bti c",
    "mov w0, 8",
    "ret",
    "_Unwind_Resume: udf 0",
);

//! Everything that is specific to x86-64: the exported entry points, storage for each thread, and system calls.

use core::arch::{asm, global_asm, naked_asm};

use crate::layout::ThreadRecord;

/// What `enter` leaves on the stack.
#[repr(C)]
pub struct Frame {
    pub in_registers: [usize; 6],
    entry_point: usize,
    pub caller: usize,
    /// As many as the call has.
    pub on_stack: [usize; 0],
}

#[repr(C)]
pub struct Thread {
    /// Set on the way through a Fortran binding or a wrapper, whose own return address would be of no use.
    pub real_caller: usize,
    /// The address of the table's row for that binding's call, or 0 for a wrapper.
    pub bound_call: usize,
    pub record: ThreadRecord,
    /// The tracer's.
    pub stream: usize,
    /// How many MPI calls the thread is in, if a tool counts them.
    pub depth: usize,
    /// It holds the checker's lock.
    #[cfg(checker)]
    pub is_in_checker: bool,
    /// The lowest and the highest address of its stack, once the checker has needed them.
    #[cfg(checker)]
    pub stack: [usize; 2],
    #[cfg(replayer)]
    pub replay: ReplayThread,
}

#[cfg(replayer)]
#[repr(C)]
pub struct ReplayThread {
    /// The address of its `Logs`. It is 0 until they are needed, and 1 if it has none.
    pub logs: usize,
    /// The stack pointer at which it entered the replayer or MPI, or 0.
    pub frame: usize,
    /// A `timespec` that stands in for the program's own.
    pub deadline: [i64; 2],
}

// Stable Rust has no thread-local storage without the standard library.
global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".balign 8",
    ".globl hpd_thread",
    ".hidden hpd_thread",
    "hpd_thread: .zero {size}",
    ".popsection",
    size = const size_of::<Thread>(),
);

fn thread_offset() -> isize {
    let offset;
    // SAFETY: reads a word that the loader filled in.
    unsafe { asm!("mov {}, [rip + hpd_thread@gottpoff]", out(reg) offset, options(nostack, pure, readonly)) };
    offset
}

pub fn thread_pointer() -> usize {
    let pointer: usize;
    // SAFETY: the first word of a thread's control block is its own address.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, pure, readonly)) };
    pointer
}

pub fn this_thread() -> *mut Thread {
    thread_pointer().wrapping_add_signed(thread_offset()) as *mut Thread
}

pub fn call_offset() -> i64 {
    (thread_offset() + core::mem::offset_of!(Thread, record) as isize) as i64
}

/// Defines a function with the call's name, which stays on the stack to show what the thread is in.
macro_rules! c_entry_point {
    ($symbol:expr, $entry:ident) => {
        #[unsafe(naked)]
        #[unsafe(export_name = $symbol)]
        extern "C" fn entry_point() {
            core::arch::naked_asm!(
                ".cfi_startproc", "lea r11, [rip + {}]", "call {}", "ret", ".cfi_endproc",
                sym $entry, sym $crate::arch::enter,
            )
        }
    };
    // It builds the `Frame` itself, which saves each message a call.
    ($symbol:expr, $entry:ident, $dispatch:path) => {
        #[unsafe(naked)]
        #[unsafe(export_name = $symbol)]
        extern "C" fn entry_point() {
            core::arch::naked_asm!(
                ".cfi_startproc", "sub rsp, 56", ".cfi_adjust_cfa_offset 56",
                "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9",
                "lea rdi, [rip + {}]", "mov rsi, rsp", "call {}",
                "add rsp, 56", ".cfi_adjust_cfa_offset -56", "ret", ".cfi_endproc",
                sym $entry, sym $dispatch,
            )
        }
    };
}

/// Defines a function that only notes its caller. The binding behind it comes back through a C entry point.
macro_rules! fortran_entry_point {
    ($symbol:expr, $next:ident) => {
        $crate::arch::passing_entry_point!($symbol, $next, $crate::arch::enter_from_fortran);
    };
}

/// Defines a function that jumps to `$enter` with the address of `$data` in r11.
macro_rules! passing_entry_point {
    ($symbol:expr, $data:ident, $enter:path) => {
        #[unsafe(naked)]
        #[unsafe(export_name = $symbol)]
        extern "C" fn entry_point() {
            core::arch::naked_asm!(
                ".cfi_startproc", "lea r11, [rip + {}]", "jmp {}", ".cfi_endproc",
                sym $data, sym $enter,
            )
        }
    };
}

/// Defines a function that goes on to the address in a variable.
macro_rules! jump_through {
    ($symbol:expr, $variable:ident) => {
        #[unsafe(naked)]
        #[unsafe(export_name = $symbol)]
        extern "C" fn entry_point() {
            core::arch::naked_asm!(".cfi_startproc", "jmp [rip + {}]", ".cfi_endproc", sym $variable)
        }
    };
}

/// Defines a function that passes its return address to `$function`.
macro_rules! caller_entry_point {
    ($symbol:expr, $function:ident) => {
        #[unsafe(naked)]
        #[unsafe(export_name = $symbol)]
        extern "C" fn entry_point() {
            core::arch::naked_asm!(".cfi_startproc", "mov rdi, [rsp]", "jmp {}", ".cfi_endproc", sym $function)
        }
    };
}

/// Defines a function of at most five arguments, which passes its return address to `$function` as the sixth.
macro_rules! sited_entry_point {
    ($symbol:expr, $function:ident) => {
        #[unsafe(naked)]
        #[unsafe(export_name = $symbol)]
        extern "C" fn entry_point() {
            core::arch::naked_asm!(".cfi_startproc", "mov r9, [rsp]", "jmp {}", ".cfi_endproc", sym $function)
        }
    };
}

pub(crate) use {
    c_entry_point, caller_entry_point, fortran_entry_point, jump_through, passing_entry_point, sited_entry_point,
};

/// Builds a `Frame`, and calls `$function` with r11 and that.
macro_rules! call_with_frame {
    ($padding:literal, $function:path, $($then:literal),*) => {
        naked_asm!(
            ".cfi_startproc",
            concat!("sub rsp, 48 + ", $padding), concat!(".cfi_adjust_cfa_offset 48 + ", $padding),
            "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9",
            "mov rdi, r11", "mov rsi, rsp", "call {}",
            $($then,)*
            ".cfi_endproc",
            sym $function,
        )
    };
}

#[unsafe(naked)]
pub extern "C" fn enter() {
    call_with_frame!("0", crate::dispatch::dispatch, "add rsp, 48", ".cfi_adjust_cfa_offset -48", "ret")
}

/// Goes on to the address that `$function` returns, with the arguments as that has left them in the `Frame`.
macro_rules! pass_on_after {
    ($function:path) => {
        call_with_frame!(
            "8",
            $function,
            "mov rdi, [rsp]",
            "mov rsi, [rsp + 8]",
            "mov rdx, [rsp + 16]",
            "mov rcx, [rsp + 24]",
            "mov r8, [rsp + 32]",
            "mov r9, [rsp + 40]",
            "add rsp, 56",
            ".cfi_adjust_cfa_offset -56",
            "jmp rax"
        )
    };
}

#[unsafe(naked)]
pub extern "C" fn enter_from_fortran() {
    pass_on_after!(crate::dispatch::note_fortran_caller)
}

#[cfg(replayer)]
#[unsafe(naked)]
pub extern "C" fn enter_with_deadline() {
    pass_on_after!(crate::replay::move_deadline)
}

/// The agent puts a trap here, and serves the request that `replay::layout` describes.
#[cfg(replayer)]
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub extern "C" fn hpd_replay_request(_what: usize, _argument: usize, _answer: &mut u64) {
    naked_asm!(".cfi_startproc", "ret", ".cfi_endproc")
}

/// The agent puts a trap here, to read the record before the rank ends.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub extern "C" fn hpd_recorder_finalizing() {
    naked_asm!(".cfi_startproc", "ret", ".cfi_endproc")
}

/// The agent puts a trap here, if it has ignored the loader during MPI's start or end.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub extern "C" fn hpd_recorder_plugins_settled() {
    naked_asm!(".cfi_startproc", "ret", ".cfi_endproc")
}

/// The agent puts a trap here, and serves the request that `strict::layout` describes.
#[cfg(checker)]
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub extern "C" fn hpd_strict_request(_what: usize, _argument: usize, _number: usize) {
    naked_asm!(".cfi_startproc", "ret", ".cfi_endproc")
}

/// DWARF's numbers.
pub const FRAME_POINTER: u64 = 6;
pub const STACK_POINTER: u64 = 7;
pub const RETURN_ADDRESS: u64 = 16;

/// Calls `visit` with `data`, and with the caller's stack pointer and frame pointer.
#[cfg(checker)]
#[unsafe(naked)]
pub extern "C" fn with_own_frame<T>(data: &mut T, visit: extern "C" fn(&mut T, usize, usize)) {
    naked_asm!(".cfi_startproc", "mov rax, rsi", "lea rsi, [rsp + 8]", "mov rdx, rbp", "jmp rax", ".cfi_endproc")
}

/// The kinds of relocation that give a function's address.
pub mod relocation {
    pub const CALL: u32 = 7;
    pub const ALL: [u32; 3] = [1, 6, CALL];
}

pub mod number {
    pub const READ: usize = 0;
    pub const WRITE: usize = 1;
    pub const OPEN: usize = 2;
    pub const CLOSE: usize = 3;
    pub const FSTAT: usize = 5;
    pub const MMAP: usize = 9;
    pub const MPROTECT: usize = 10;
    pub const MUNMAP: usize = 11;
    pub const PWRITE: usize = 18;
    pub const MSYNC: usize = 26;
    pub const MADVISE: usize = 28;
    pub const UNLINK: usize = 87;
    pub const READLINK: usize = 89;
    pub const GETRLIMIT: usize = 97;
    pub const FSTATFS: usize = 138;
    pub const CLOCK_GETTIME: usize = 228;
    pub const MEMBARRIER: usize = 324;
}

/// The processor's time-stamp counter.
#[cfg(tracer)]
pub fn ticks() -> u64 {
    // SAFETY: it only reads a register.
    unsafe { core::arch::x86_64::_rdtsc() }
}

/// Returns an error's number negated.
pub fn system_call<const N: usize>(number: usize, arguments: [usize; N]) -> isize {
    let [a, b, c, d, e, f] = core::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    let mut result = number as isize;
    // SAFETY: the caller passes what the call takes.
    unsafe {
        asm!("syscall", inout("rax") result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            out("rcx") _, out("r11") _, options(nostack));
    }
    result
}

/// C's `va_list`.
#[repr(C)]
pub struct ArgumentList {
    next_word: u32,
    next_real: u32,
    on_stack: usize,
    /// The vector registers follow.
    pub in_registers: &'static [usize; 6],
}

impl ArgumentList {
    pub fn new(in_registers: &'static [usize; 6], on_stack: usize) -> Self {
        Self { next_word: 0, next_real: 48, on_stack, in_registers }
    }

    pub fn skip(&mut self, words: usize) {
        self.next_word += 8 * words as u32;
    }
}

/// Defines a function with a variable number of arguments. `$function` gets what `ArgumentList::new` takes.
#[cfg(tracer)]
macro_rules! variadic_entry_point {
    ($symbol:literal, $function:ident) => {
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            extern "C" fn entry_point() {
                core::arch::naked_asm!(
                    ".cfi_startproc", "sub rsp, 184", ".cfi_adjust_cfa_offset 184",
                    "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
                    "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9",
                    "movups [rsp + 48], xmm0", "movups [rsp + 64], xmm1", "movups [rsp + 80], xmm2",
                    "movups [rsp + 96], xmm3", "movups [rsp + 112], xmm4", "movups [rsp + 128], xmm5",
                    "movups [rsp + 144], xmm6", "movups [rsp + 160], xmm7",
                    "mov rdi, rsp", "lea rsi, [rsp + 192]", "call {}",
                    "add rsp, 184", ".cfi_adjust_cfa_offset -184", "ret", ".cfi_endproc",
                    sym $function,
                )
            }
        };
    };
}
#[cfg(tracer)]
pub(crate) use variadic_entry_point;

// `alloc` comes compiled with clean-ups for unwinding, which nothing here does. This tells an unwinder to pass them by.
#[cfg(any(checker, replayer))]
global_asm!(
    ".globl rust_eh_personality, _Unwind_Resume",
    ".hidden rust_eh_personality, _Unwind_Resume",
    "rust_eh_personality: mov eax, 8",
    "ret",
    "_Unwind_Resume: ud2",
);

//! Everything that is specific to x86-64: the exported entry points, storage for each thread, and DWARF's registers.

use core::arch::{asm, global_asm, naked_asm};

pub const FRAME_POINTER: u64 = 6;
pub const STACK_POINTER: u64 = 7;
pub const RETURN_ADDRESS: u64 = 16;

/// What an entry point leaves on the stack.
#[repr(C)]
pub struct Call {
    pub arguments: [usize; 4],
    pub frame_pointer: usize,
    pub caller: usize,
}

impl Call {
    /// As the caller has it.
    pub fn stack_pointer(&self) -> usize {
        (&raw const *self) as usize + size_of::<Self>()
    }
}

/// An entry point returns `result`, unless it is to jump to another definition with the same arguments.
#[repr(C)]
pub struct Outcome {
    pub result: usize,
    pub jump_to: usize,
}

#[repr(C)]
pub struct Thread {
    /// The address of its `ThreadCache`, or 0.
    pub cache: usize,
    /// It is in the checker, which must not be entered again.
    pub is_inside: bool,
    /// Its destructors have begun, so nothing would give a cache back.
    pub is_ending: bool,
    pub is_forking: bool,
}

// Stable Rust has no thread-local storage without the standard library.
global_asm!(
    ".pushsection .tbss,\"awT\",@nobits", ".balign 8", ".globl hpd_heap_thread", ".hidden hpd_heap_thread",
    "hpd_heap_thread: .zero {size}", ".popsection",
    size = const size_of::<Thread>(),
);

pub fn this_thread() -> *mut Thread {
    let address;
    // SAFETY: adds an offset that the loader filled in to the thread's control block, which starts with its address.
    unsafe {
        asm!("mov {0}, [rip + hpd_heap_thread@gottpoff]", "add {0}, fs:0", out(reg) address, options(nostack, pure, readonly))
    };
    address
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: it never faults.
    unsafe { asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// The jump leaves no frame behind, so `operator new` can throw from there.
macro_rules! entry_point {
    ($symbol:expr, $handler:path) => {
        #[unsafe(naked)]
        #[unsafe(export_name = $symbol)]
        extern "C" fn entry_point() {
            core::arch::naked_asm!(
                ".cfi_startproc", "sub rsp, 40", ".cfi_adjust_cfa_offset 40",
                "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx", "mov [rsp + 32], rbp",
                "mov rdi, rsp", "call {}", "test rdx, rdx", "jnz 2f",
                "add rsp, 40", ".cfi_adjust_cfa_offset -40", "ret", ".cfi_adjust_cfa_offset 40",
                "2:", "mov rax, rdx", "mov rdi, [rsp]", "mov rsi, [rsp + 8]", "mov rdx, [rsp + 16]",
                "add rsp, 40", ".cfi_adjust_cfa_offset -40", "jmp rax", ".cfi_endproc",
                sym $handler,
            )
        }
    };
}
pub(crate) use entry_point;

/// The agent has a trap here. Its arguments are described by `layout::report`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub extern "C" fn hpd_heap_report(what: usize, address: usize, family: usize) {
    naked_asm!(".cfi_startproc", "nop", "ret", ".cfi_endproc")
}

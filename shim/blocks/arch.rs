//! What is specific to x86-64.

/// Defines a function of at most three arguments, which passes its return address to `$function` as the fourth.
macro_rules! sited_entry_point {
    ($symbol:ident, $function:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $symbol() {
            core::arch::naked_asm!(".cfi_startproc", "mov rcx, [rsp]", "jmp {}", ".cfi_endproc", sym $function)
        }
    };
}
pub(crate) use sited_entry_point;

/// The agent puts a trap here.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub extern "C" fn hpd_block_born(_name: u64, _start: u64) {
    core::arch::naked_asm!(".cfi_startproc", "ret", ".cfi_endproc")
}

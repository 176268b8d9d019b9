//! Everything that depends on the processor: entry points, storage for each thread, and the kernel's interface.
//!
//! Each processor's file has the same names. The recorder, `blocks/` and `heap/` all compile this module.

#![allow(dead_code, unused_imports, unused_macros, reason = "each library has a part in use")]

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod processor;

pub(crate) use processor::*;

/// Every page size is a multiple of it.
pub const SMALLEST_PAGE: usize = 4096;

/// What the entry point of an MPI call leaves on the stack.
#[repr(C)]
pub struct Frame {
    pub in_registers: [usize; REGISTER_ARGUMENTS],
    reserved: usize,
    pub caller: usize,
    /// As many as the call has. Their address is the caller's stack pointer.
    pub on_stack: [usize; 0],
}

impl Frame {
    /// One word at a time: a wider load of what was just stored waits for every earlier store, MPI's slow ones too.
    ///
    /// # Safety
    /// The argument is in a register, or the call has it.
    #[inline(always)]
    pub unsafe fn argument(frame: *const Self, index: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            match index.checked_sub(REGISTER_ARGUMENTS) {
                None => (&raw const (*frame).in_registers[index]).read_volatile(),
                Some(further) => (&raw const (*frame).on_stack).cast::<usize>().add(further).read_volatile(),
            }
        }
    }
}

/// What an entry point of the heap checker leaves on the stack.
#[repr(C)]
pub struct Call {
    /// The last is only padding.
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

/// Such an entry point returns `result`, unless it is to jump to another definition with the same arguments.
#[repr(C)]
pub struct Outcome {
    pub result: usize,
    pub jump_to: usize,
}

/// Exports a function whose body is one of the processor's macros.
macro_rules! entry_point {
    ($symbol:expr, $body:ident!($($argument:tt)*)) => {
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            extern "C" fn entry_point() {
                $crate::arch::$body!($($argument)*)
            }
        };
    };
}

/// Defines a function with the call's name, which stays on the stack to show what the thread is in.
macro_rules! c_entry_point {
    ($symbol:expr, $entry:ident) => {
        $crate::arch::entry_point!($symbol, call_dispatch!($entry));
    };
    ($symbol:expr, $entry:ident, $dispatch:path) => {
        $crate::arch::entry_point!($symbol, call_with_frame!($entry, $dispatch));
    };
}

/// Defines a function that only notes its caller. The binding behind it comes back through a C entry point.
macro_rules! fortran_entry_point {
    ($symbol:expr, $next:ident) => {
        $crate::arch::passing_entry_point!($symbol, $next, $crate::arch::enter_from_fortran);
    };
}

/// Defines a function that jumps to `$enter`, whose body is `pass_on_after!`, with the address of `$data`.
macro_rules! passing_entry_point {
    ($symbol:expr, $data:ident, $enter:path) => {
        $crate::arch::entry_point!($symbol, jump_with_data!($data, $enter));
    };
}

/// Defines a function that goes on to the address in a variable.
macro_rules! jump_through {
    ($symbol:expr, $variable:ident) => {
        $crate::arch::entry_point!($symbol, jump_to_value!($variable));
    };
}

/// Defines a function that passes its return address to `$function`.
macro_rules! caller_entry_point {
    ($symbol:expr, $function:ident) => {
        $crate::arch::entry_point!($symbol, jump_with_caller!(first, $function));
    };
}

/// Defines a function of at most three arguments, which passes its return address to `$function` as the fourth.
macro_rules! allocating_entry_point {
    ($symbol:expr, $function:ident) => {
        $crate::arch::entry_point!($symbol, jump_with_caller!(fourth, $function));
    };
}

/// Defines a function of at most five arguments, which passes its return address to `$function` as the sixth.
macro_rules! sited_entry_point {
    ($symbol:expr, $function:ident) => {
        $crate::arch::entry_point!($symbol, jump_with_caller!(sixth, $function));
    };
}

/// Defines a function with a variable number of arguments. `$function` gets what `ArgumentList::new` takes.
macro_rules! variadic_entry_point {
    ($symbol:literal, $function:ident) => {
        $crate::arch::entry_point!($symbol, call_with_all_registers!($function));
    };
}

/// Defines a function that gives `$handler` a `Call`, and acts on its `Outcome`. The jump leaves no frame behind, so
/// `operator new` can throw from there.
macro_rules! heap_entry_point {
    ($symbol:expr, $handler:path) => {
        $crate::arch::entry_point!($symbol, serve_or_jump!($handler));
    };
}

/// Defines an exported function that does nothing, for the agent to put a trap on.
macro_rules! trap_function {
    ($(#[$attribute:meta])* $name:ident($($parameter:ident: $type:ty),*)) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        pub extern "C" fn $name($($parameter: $type),*) {
            $crate::arch::function_body!(["nop", "ret"])
        }
    };
}

/// Defines `this_thread`, which gives each thread a zeroed `$type`, and `thread_offset`, which is that one's distance
/// from the thread pointer. Stable Rust has no thread-local storage without the standard library.
macro_rules! thread_storage {
    ($symbol:literal, $type:ty) => {
        core::arch::global_asm!(
            ".pushsection .tbss,\"awT\",@nobits",
            ".balign 8",
            concat!(".globl ", $symbol),
            concat!(".hidden ", $symbol),
            concat!($symbol, ": .zero {size}"),
            ".popsection",
            size = const size_of::<$type>(),
        );

        fn thread_offset() -> isize {
            let offset;
            // SAFETY: reads a word that the loader filled in.
            unsafe { $crate::arch::load_thread_offset!($symbol, offset) };
            offset
        }

        pub fn this_thread() -> *mut $type {
            $crate::arch::thread_pointer().wrapping_add_signed(thread_offset()) as *mut $type
        }
    };
}

pub(crate) use {
    allocating_entry_point, c_entry_point, caller_entry_point, entry_point, fortran_entry_point, heap_entry_point,
    jump_through, passing_entry_point, sited_entry_point, thread_storage, trap_function, variadic_entry_point,
};

#[cfg(recorder)]
#[unsafe(naked)]
pub extern "C" fn enter_from_fortran() {
    pass_on_after!(crate::dispatch::note_fortran_caller)
}

#[cfg(replayer)]
#[unsafe(naked)]
pub extern "C" fn enter_with_deadline() {
    pass_on_after!(crate::replay::move_deadline)
}

/// Returns an error's number negated.
pub fn system_call<const N: usize>(number: usize, arguments: [usize; N]) -> isize {
    enter_kernel(number, core::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0)))
}

//! What the general registers of every processor tell, and what can be done to them.

use std::ops::Range;

use crate::debuginfo::{FrameRegisters, Processor};
use crate::target::{Address, SystemCall, Target};

/// The kernel's private results for a call that is to start again.
pub(super) const RESTARTS: [i64; 4] = [512, 513, ERESTARTNOHAND, ERESTART_RESTARTBLOCK];
pub(super) const ERESTART_RESTARTBLOCK: i64 = 516;
pub(super) const ERESTARTNOHAND: i64 = 514;
/// The DWARF number of the register for an integer result, on every processor.
pub(super) const RESULT: u16 = 0;

/// Registers go by their DWARF numbers.
pub trait RegisterSet {
    fn processor(&self) -> Processor;
    /// As a core file has them.
    fn stored(&self) -> &[u64];
    fn get(&self, number: u16) -> Option<u64>;
    fn set(&mut self, number: u16, value: u64);
    fn flags(&self) -> u64;
    /// The names of the flags that are set.
    fn flag_names(&self) -> Vec<&'static str>;
    fn thread_pointer(&self) -> Address;
    /// Where the C library's record of the thread lies. The kernel writes there whenever it schedules the thread.
    fn thread_data(&self) -> Range<Address>;

    fn argument_registers(&self) -> &'static [u16];
    /// At a function's first instruction: where its arguments on the stack begin, which is its frame address.
    fn stack_arguments(&self) -> Address;
    /// At a function's first instruction.
    fn return_address(&self, target: &dyn Target) -> Option<Address>;
    /// At a function's first instruction. Returns a word that must be stored at the stack pointer for that.
    fn set_return_address(&mut self, address: Address) -> Option<Address>;
    /// Gives up whatever the thread was in the middle of, so that it can go on at `pc`.
    fn leave_for(&mut self, pc: Address);

    /// The system call that the thread is in, or has just left.
    fn system_call(&self) -> Option<i64>;
    fn system_call_arguments(&self) -> [u64; 6];
    fn system_call_result(&self) -> i64;
    /// Not for the first, which may share its register with the result.
    fn set_system_call_argument(&mut self, index: usize, value: u64);
    /// This processor's number for `futex`, which is the one call that matters in a core file.
    fn futex_number(&self) -> i64;
    /// Whether the thread is in the part of `clone` that glibc leaves out of its unwind table.
    fn is_parent_in_clone(&self) -> bool;
    /// At a call's entry, skips it; elsewhere, keeps the kernel from restarting it.
    fn cancel_system_call(&mut self);
    /// Makes the system call instruction at `instruction` the next thing to run.
    fn prepare_system_call(&mut self, instruction: Address, number: i64, arguments: [u64; 6]);
    /// Has the call start again, or fail with EINTR if a signal handler runs first.
    fn restart_unless_handled(&mut self);
    /// Whether the kernel may go on with the call by a record of its own, which any other timed wait overwrites.
    fn resumes_by_record(&self) -> bool;
    /// Has this call start from its beginning in place of the one that was interrupted.
    fn restart_as(&mut self, number: i64);
    /// For tests: puts the thread at the entry of a call.
    #[cfg(test)]
    fn enter_system_call(&mut self, number: i64, first_argument: u64);

    // The rest of those without a body are for a kernel that `FORGETS_SYSTEM_CALLS`.

    /// The pc is on a system call instruction, to which the kernel may have put it back.
    fn note_rewound_call(&mut self) {}
    /// The pc is just behind one, which was given this.
    fn note_finished_call(&mut self, _first_argument: u64) {}
    /// Puts the pc back on an interrupted call, as the kernel would have.
    fn rewind_call(&mut self) {}
    /// Has a call that was put back fail with EINTR.
    fn fail_rewound_call(&mut self) {}
    /// These were read at a stop for a system call, which hides a register that `later` has.
    fn recover_hidden(&mut self, _later: &dyn RegisterSet) {}

    /// The bits of a return address that may hold a signature.
    fn signature_bits(&self) -> u64 {
        0
    }

    fn pc(&self) -> Address {
        Address(self.get(self.processor().pc()).unwrap_or(0))
    }

    fn set_pc(&mut self, pc: Address) {
        self.set(self.processor().pc(), pc.0);
    }

    fn sp(&self) -> Address {
        Address(self.get(self.processor().sp()).unwrap_or(0))
    }

    fn set_sp(&mut self, sp: Address) {
        self.set(self.processor().sp(), sp.0);
    }

    /// Whether `pthread_self` gives this in the thread.
    fn is_pthread(&self, id: u64) -> bool {
        self.thread_data().contains(&Address(id))
    }

    /// One of the first six integer arguments, at the first instruction of a function.
    fn argument(&self, index: usize) -> u64 {
        self.get(self.argument_registers()[index]).unwrap_or(0)
    }

    /// Any of the integer arguments, at a function's first instruction.
    fn argument_at_entry(&self, index: usize, target: &dyn Target) -> Option<u64> {
        match index.checked_sub(self.argument_registers().len()) {
            None => Some(self.argument(index)),
            Some(on_stack) => target.read_word(self.stack_arguments().plus(8 * on_stack as i64)).ok(),
        }
    }

    /// An integer result, just after a function has returned.
    fn result(&self) -> u64 {
        self.get(RESULT).unwrap_or(0)
    }

    /// Makes a thread that stands at the start of a function return `result` from it at once.
    fn return_at_entry(&mut self, return_address: Address, result: u64) {
        self.set_sp(self.stack_arguments());
        self.set(RESULT, result);
        self.leave_for(return_address);
    }

    /// Makes a thread that stands at the start of a function enter another in its place.
    fn redirect_at_entry(&mut self, function: Address, arguments: &[u64]) {
        self.argument_registers().iter().zip(arguments).for_each(|(number, value)| self.set(*number, *value));
        self.leave_for(function);
    }

    /// `real` reads a vector register. It is asked only for those that outlive a call.
    fn for_unwinding(&self, real: &dyn Fn(u16) -> Option<u128>) -> FrameRegisters {
        let (processor, mut frame) = (self.processor(), FrameRegisters::unknown(self.processor()));
        frame.signature_bits = self.signature_bits();
        (0..=processor.pc()).for_each(|number| frame.set(number, self.get(number)));
        for &number in processor.callee_saved().iter().filter(|&&number| number > processor.pc()) {
            frame.set(number, real(number).map(|bits| bits as u64));
        }
        frame
    }

    fn set_system_call_result(&mut self, result: i64) {
        self.set(RESULT, result as u64);
    }

    /// The call that the thread was in when it was stopped, if it is to start again. Its number is this machine's.
    fn interrupted_call(&self) -> Option<SystemCall> {
        let number =
            match self.system_call().filter(|_| RESTARTS.contains(&self.system_call_result().wrapping_neg()))? {
                number if self.processor() == Processor::HOST => number,
                number if number == self.futex_number() => libc::SYS_futex,
                _ => -1,
            };
        Some(SystemCall { number, arguments: self.system_call_arguments() })
    }
}

/// The names of those of `flags` whose bits are set.
pub(super) fn names_of_set(flags: u64, named: &[(u32, &'static str)]) -> Vec<&'static str> {
    named.iter().filter(|(bit, _)| flags >> bit & 1 == 1).map(|(_, name)| *name).collect()
}

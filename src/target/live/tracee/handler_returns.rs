//! A signal handler that is entered at a trap returns to that trap, which must not count a second time.

use crate::target::Address;
use crate::target::arch::Registers;

/// A handler may leave by `longjmp`, so its return is awaited only for so many system calls.
const MAX_CALLS: u32 = 1000;

/// The pc and stack pointer at each trap that a thread has taken and not yet passed, the innermost last.
#[derive(Default)]
pub(super) struct UnfinishedArrivals {
    places: Vec<(Address, Address)>,
    calls_left: u32,
}

impl UnfinishedArrivals {
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn suspend(&mut self, registers: &Registers) {
        let place = (registers.pc(), registers.sp());
        self.places.retain(|earlier| *earlier != place);
        self.places.push(place);
        self.calls_left = MAX_CALLS;
    }

    /// Whether the system call that has just ended was the `sigreturn` to such a trap. No other call can end at the
    /// trap's address with the same stack.
    pub fn has_returned(&mut self, registers: &Registers) -> bool {
        self.calls_left = self.calls_left.saturating_sub(1);
        let index = self.places.iter().position(|earlier| *earlier == (registers.pc(), registers.sp()));
        let index = index.filter(|_| registers.system_call().is_none());
        match index {
            Some(index) => self.places.truncate(index),
            None if self.calls_left == 0 => self.places.clear(),
            None => {}
        }
        index.is_some()
    }
}

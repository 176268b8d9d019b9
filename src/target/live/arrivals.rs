//! A signal handler that is entered at a trap returns to that trap, which must not count a second time.

use super::threads::Thread;
use crate::target::Address;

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
}

impl Thread {
    fn place(&self) -> (Address, Address) {
        (self.registers.pc(), self.registers.sp())
    }

    /// Call before it enters a handler from the trap that it has taken.
    pub fn suspend_arrival(&mut self) {
        let (place, unfinished) = (self.place(), &mut self.unfinished_arrivals);
        unfinished.places.retain(|earlier| *earlier != place);
        unfinished.places.push(place);
        unfinished.calls_left = MAX_CALLS;
    }

    /// Call at the exit of each system call. Only `sigreturn` can end at a trap's address with the same stack.
    pub fn resume_arrival(&mut self) {
        let (place, unfinished) = (self.place(), &mut self.unfinished_arrivals);
        unfinished.calls_left = unfinished.calls_left.saturating_sub(1);
        match unfinished.places.iter().position(|earlier| *earlier == place) {
            Some(index) if self.registers.system_call().is_none() => {
                unfinished.places.truncate(index);
                self.arrived_at = Some(place.0);
            }
            _ if unfinished.calls_left == 0 => unfinished.places.clear(),
            _ => {}
        }
    }
}

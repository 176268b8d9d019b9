//! Requests that were complete from the start, and that the program has not yet waited for.
//!
//! They share a handle, so they are told apart by the variable that received it. If the program has copied a handle
//! elsewhere, only their number is known, and none is named until all have been waited for.

use crate::layout::{Operation, kind};
use crate::state::State;

const MAX_NAMED: usize = 32;

pub struct Unwaited {
    count: usize,
    is_mixed_up: bool,
    /// The first of them, each with the address of its variable.
    named: [(usize, Operation); MAX_NAMED],
    named_count: usize,
}

impl Unwaited {
    pub fn add(&mut self, variable: usize, operation: &Operation) {
        self.count += 1;
        if let Some(free) = self.named.get_mut(self.named_count) {
            *free = (variable, *operation);
            self.named_count += 1;
        }
    }

    pub fn remove(&mut self, variable: usize) {
        self.count = self.count.saturating_sub(1);
        match self.named[..self.named_count].iter().rposition(|(known, _)| *known == variable) {
            Some(index) => {
                self.named_count -= 1;
                self.named[index] = self.named[self.named_count];
            }
            None => self.is_mixed_up = true,
        }
        if self.count == 0 {
            (self.named_count, self.is_mixed_up) = (0, false);
        }
    }
}

impl State {
    /// Lists the sends among them with the other requests, as ones that wait for nobody.
    pub fn list_unwaited(&mut self) {
        for index in 0..if self.unwaited.is_mixed_up { 0 } else { self.unwaited.named_count } {
            let operation = self.unwaited.named[index].1;
            // No handle is so large.
            if operation.is_send()
                && let Some(slot) = self.requests().get_or_add(!(index as u64))
            {
                *slot = Operation { kind: kind::BUFFERED_SEND, ..operation };
            }
        }
    }
}

//! The monotonic clock, read cheaply. The kernel's reading waits for every earlier instruction, which delays a
//! message; so for a short while after one, the time is worked out from the processor's counter.

use crate::arch::{CLOCK_SOURCE, ticks, ticks_each_second};
use crate::kernel::{self, Text};

/// In half nanoseconds, as is the next. The fastest slewing of the clock, 0.05%, moves it by about 30 ns in this time.
const MAX_WINDOW: u64 = 1 << 17;
/// A reading that took longer was interrupted, and is not built on. This bounds how far the time can run ahead.
const MAX_READING: u64 = 256;

fn ticks_in(half_nanoseconds: u64) -> u64 {
    (half_nanoseconds * ticks_each_second()).div_ceil(1 << 31)
}

#[derive(Clone, Copy)]
struct Reading {
    ticks: u64,
    time: u64,
}

pub struct Stopwatch {
    /// The kernel itself counts with the ticks, so they are steady, and equal on all cores.
    is_steady: bool,
    first: Option<Reading>,
    last: Reading,
    /// Nanoseconds in 2^32 ticks.
    rate: u64,
    /// For so many ticks after `last`.
    window: u64,
}

impl Stopwatch {
    pub fn new() -> Self {
        let source = Text::read(c"/sys/devices/system/clocksource/clocksource0/current_clocksource");
        let is_steady = source.bytes().trim_ascii() == CLOCK_SOURCE;
        Self { is_steady, first: None, last: Reading { ticks: 0, time: 0 }, rate: 0, window: 0 }
    }

    #[inline(always)]
    pub fn now(&mut self) -> u64 {
        if !self.is_steady {
            return kernel::now();
        }
        let ticks = ticks();
        let passed = ticks.wrapping_sub(self.last.ticks);
        if passed < self.window { self.last.time + ((passed * self.rate) >> 32) } else { self.ask_the_kernel(ticks) }
    }

    #[inline(never)]
    fn ask_the_kernel(&mut self, before: u64) -> u64 {
        (self.last, self.window) = (Reading { ticks: before, time: kernel::now() }, 0);
        if ticks().wrapping_sub(before) <= ticks_in(MAX_READING) {
            let first = self.first.get_or_insert(self.last);
            let (ticks, time) = (before.wrapping_sub(first.ticks), self.last.time.saturating_sub(first.time));
            if time >> 30 != 0 || ticks >> 40 != 0 {
                // The rate is measured anew each second, so that a change of it, or a suspension, is soon forgotten.
                *first = self.last;
            } else if let Some(rate) = (time << 32).checked_div(ticks) {
                (self.rate, self.window) = (rate, ticks_in(MAX_WINDOW).min(ticks / 1024));
            }
        }
        self.last.time
    }
}

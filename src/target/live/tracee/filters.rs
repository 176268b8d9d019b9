//! A filter takes the place of a trap: a jump to a test inside the process, which traps only if it has to.
//!
//! The address stays planted meanwhile. Whatever else touches the bytes under the jump first makes it a trap again.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Tracee;
use super::threads::Motion;
use crate::os::OrLog;
use crate::target::arch::{
    self, Detour, ExtendedRegisters, JUMP_LENGTH, MAX_COVERED, MAX_RELOCATED_LENGTH, Relocated, TRAP, TestCode,
};
use crate::target::live::waiter::Waiter;
use crate::target::{Address, Target, Tid};

#[derive(Clone)]
struct Filter {
    test: TestCode,
    span: Range<Address>,
    original: [u8; JUMP_LENGTH],
    jump: [u8; JUMP_LENGTH],
    /// Where each moved instruction runs, by its real address.
    moved: Vec<(Address, Address)>,
}

#[derive(Default)]
pub(super) struct Filters {
    /// By the address of their tests. Like copies, they stay when no longer in use.
    made: BTreeMap<Address, Filter>,
    /// The test that each site jumps to.
    in_use: BTreeMap<Address, Address>,
}

impl Filters {
    fn over(&self, bytes: Range<Address>) -> impl Iterator<Item = &Filter> {
        let near = self.in_use.range(Address(bytes.start.0.saturating_sub(MAX_COVERED as u64))..bytes.end);
        near.map(|(_, test)| &self.made[test]).filter(move |filter| filter.span.end > bytes.start)
    }

    /// The program's own bytes under every jump.
    pub fn originals(&self) -> impl Iterator<Item = (Address, u8)> + '_ {
        let filters = self.in_use.values().map(|test| &self.made[test]);
        filters.flat_map(|filter| (filter.span.start.0..).map(Address).zip(filter.original))
    }

    pub fn covers(&self, address: Address) -> bool {
        self.over(address..address.plus(1)).next().is_some()
    }

    pub fn hide(&self, start: Address, buffer: &mut [u8]) {
        for filter in self.over(start..Address(start.0.saturating_add(buffer.len() as u64))) {
            for (address, original) in (filter.span.start.0..).zip(filter.original) {
                if let Some(byte) = buffer.get_mut(address.wrapping_sub(start.0) as usize) {
                    *byte = original;
                }
            }
        }
    }

    /// Where a thread goes on that has had its turn at `site`.
    pub fn past_test(&self, site: Address) -> Option<Address> {
        Some(self.made[self.in_use.get(&site)?].moved[0].0)
    }

    pub fn forget(&mut self, range: Range<Address>) {
        self.made.retain(|_, filter| !range.contains(&filter.span.start));
        self.in_use.retain(|site, _| !range.contains(site));
    }
}

impl Tracee {
    pub fn is_filtered(&self, site: Address) -> bool {
        self.filters.in_use.contains_key(&site)
    }

    /// Only on `TraceeEvent::Quiet`, and while no signal handler can return into the detour. Returns whether it worked.
    pub fn filter(&mut self, detour: &Detour, test: &TestCode, waiter: &mut Waiter) -> bool {
        let span = detour.span();
        let is_alone =
            self.patches.planted_in(span.clone()).eq([span.start]) && self.filters.over(span.clone()).next().is_none();
        if !is_alone || self.threads.values().any(|thread| thread.is_vfork_child) {
            return false;
        }
        let known = self.filters.made.iter().find(|(_, it)| it.span == span && it.test.bytes == test.bytes);
        let Some(start) = known.map(|(&start, _)| start).or_else(|| self.make_filter(detour, test, waiter)) else {
            return false;
        };
        // Mapping the area ran a thread, which may have come back with something else to report.
        if self.threads.values().any(|thread| thread.motion != Motion::Stopped) {
            return false;
        }
        let Filter { jump, moved, .. } = self.filters.made[&start].clone();
        self.leave_displaced(span.start.plus(-MAX_COVERED)..span.end);
        if self.write_patched(span.start, &jump).is_err() {
            return false;
        }
        self.filters.in_use.insert(span.start, start);
        for thread in self.threads.values_mut() {
            let inside = moved
                .iter()
                .find(|(_, real)| *real == thread.registers.pc() && (span.start.plus(1)..span.end).contains(real));
            if let Some(&(copy, _)) = inside {
                thread.move_to(copy);
            }
        }
        true
    }

    fn make_filter(&mut self, detour: &Detour, test: &TestCode, waiter: &mut Waiter) -> Option<Address> {
        let (span, mut original) = (detour.span(), [0; JUMP_LENGTH]);
        self.read(span.start, &mut original).ok()?;
        let start =
            self.reserve(self.any_tid(), span.start, test.bytes.len() as u64 + 2 * MAX_RELOCATED_LENGTH, waiter)?;
        let Relocated { code, real_pcs: moved } = detour.relocate(start.plus(test.bytes.len() as i64))?;
        self.write_patched(start, &[&test.bytes[..], &code].concat()).ok()?;
        self.copies.note(&moved);
        let jump = arch::jump(span.start, start)?;
        self.filters.made.insert(start, Filter { test: test.clone(), span, original, jump, moved });
        Some(start)
    }

    /// Safe while threads run: the trap comes first, so none can see half of a jump.
    pub fn unfilter(&mut self, bytes: Range<Address>) {
        for Filter { span, original, .. } in self.filters.over(bytes).cloned().collect::<Vec<_>>() {
            self.write_patched(span.start, &TRAP).or_log("replace a jump with a trap");
            self.write_patched(span.start.plus(TRAP.len() as i64), &original[TRAP.len()..])
                .or_log("restore the code under a jump");
            self.filters.in_use.remove(&span.start);
            self.leave_displaced(span);
        }
    }

    /// Takes the jumps out of a child, which may have been forked before one of them went.
    pub(super) fn unfilter_child(&self, child: &Self) {
        for Filter { span, original, jump, .. } in self.filters.made.values() {
            let mut present = [0; JUMP_LENGTH];
            let is_readable = child.read_patched(span.start, &mut present).is_ok();
            let (first, rest) = present.split_at(TRAP.len());
            if is_readable && (present == *jump || first == TRAP && jump.ends_with(rest)) {
                child.write_patched(span.start, original).or_log("take a jump out of a child");
            }
        }
    }

    /// If a stopped thread is inside a test, puts it back to before the jump, and returns where that is.
    pub(super) fn back_out_of_test(&mut self, tid: Tid) -> Option<Address> {
        let mut registers = self.threads.get(&tid).filter(|thread| thread.motion == Motion::Stopped)?.registers;
        let (start, filter) = self.filters.made.range(..=registers.pc()).next_back()?;
        let offset = Some(registers.pc().0 - start.0).filter(|&offset| offset < filter.test.bytes.len() as u64)?;
        filter.test.undo(offset, &mut registers, self, |restore| {
            if let Ok(mut floats) = self.kernel.float_registers(tid) {
                let whole = self.kernel.extended_registers(tid).ok();
                let mut whole = whole.filter(ExtendedRegisters::are_lost_in_system_call);
                restore(&mut floats, whole.as_mut());
                whole.and_then(|whole| self.kernel.set_extended_registers(tid, &whole).or_log("set vector registers"));
                self.kernel.set_float_registers(tid, &floats).or_log("set floating-point registers");
            }
        });
        let (site, thread) = (filter.span.start, self.threads.get_mut(&tid)?);
        thread.registers = registers;
        thread.move_to(site);
        Some(site)
    }
}

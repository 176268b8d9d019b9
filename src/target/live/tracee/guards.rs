//! Pages that are protected so that the owner hears of each access before it happens.
//!
//! They give way to the user's watchpoints, and are open while the process is stopped.

use std::ops::Range;

use super::threads::ExclusiveStep;
use super::{ProcessState, Tracee};
use crate::os::page_size;
use crate::target::arch::{Instruction, MemoryAccess};
use crate::target::live::kernel::Resume;
use crate::target::live::waiter::Waiter;
use crate::target::{Address, Tid};

/// Whole pages, and what the program may still do there.
pub(super) type Guard = (Range<Address>, i32);

fn whole_pages(bytes: &Range<Address>) -> Range<Address> {
    bytes.start.page()..bytes.end.plus(page_size() as i64 - 1).page()
}

/// In order, with those that touch joined.
fn joined(ranges: impl Iterator<Item = Range<Address>>) -> Vec<Range<Address>> {
    let mut all: Vec<_> = ranges.collect();
    all.sort_by_key(|range| range.start);
    all.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    all
}

impl Tracee {
    /// Each range comes with whether reads count too. Returns false, and does nothing, if the user watches memory.
    pub fn guard(&mut self, ranges: &[(Range<Address>, bool)]) -> bool {
        if self.watching.has_watchpoints() {
            return false;
        }
        // The stricter ones come last, and so win on a page that has both.
        let guards = [(false, libc::PROT_READ), (true, libc::PROT_NONE)].into_iter().flat_map(|(reads, allowed)| {
            let pages = joined(ranges.iter().filter(|it| it.1 == reads).map(|it| whole_pages(&it.0)));
            pages.into_iter().map(move |pages| (pages, allowed))
        });
        let guards = guards.collect();
        self.change_watching(|watching| watching.set_guards(guards));
        true
    }

    /// It takes effect before any thread runs on.
    pub fn unguard(&mut self) {
        if !self.watching.guards.is_empty() {
            self.change_watching(|watching| watching.set_guards(Vec::new()));
        }
    }

    pub(super) fn follow_state_with_guards(&mut self) {
        if !self.watching.guards.is_empty() {
            self.watching.apply_again();
        }
    }

    /// How many bytes from `address` on lie in guarded pages.
    pub fn guarded_from(&self, address: Address) -> u64 {
        let holding = self.watching.guards.iter().filter(|(pages, _)| pages.contains(&address));
        holding.map(|(pages, _)| pages.end.0 - address.0).max().unwrap_or(0)
    }

    /// For a thread that has just given `TraceeEvent::Guarded`, whose instruction makes these `accesses`. Runs that at
    /// once if it can, with only its own pages open. Other threads run on, and may slip through those meanwhile.
    pub fn pass_guard(&mut self, tid: Tid, instruction: &Instruction, accesses: &[MemoryAccess], waiter: &mut Waiter) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        let Some(ExclusiveStep::Write(fault)) = thread.exclusive_step else { return };
        if self.watching.guards.is_empty() {
            return thread.exclusive_step = None;
        }
        let pages = joined(accesses.iter().map(|it| whole_pages(&it.address.span(it.size.max(1) as usize))));
        let is_plain = instruction.can_be_single_stepped() && pages.iter().any(|it| it.contains(&fault));
        let is_quiet =
            self.state == ProcessState::Running && self.watching.openers == 0 && !self.watching.is_unapplied();
        if !is_plain || !is_quiet || self.patches.is_planted(instruction.address()) {
            return;
        }
        thread.exclusive_step = None;
        self.unfilter(instruction.address().span(1));
        let opened = self.watching.protected_among(&pages);
        if self.protect(tid, &opened, false, waiter) {
            self.run_undisturbed(tid, Resume::Step, waiter);
        }
        if !self.protect(tid, &opened, true, waiter) {
            self.watching.apply_again();
        }
    }
}

//! Follows the libraries that a process loads and unloads.
//!
//! MPI's start and end load dozens of plug-ins, and each costs several traps. While no actionpoint could lie in one, the
//! loader is ignored until that call is over or something happens to the process.

use super::Process;
use crate::actionpoints::Reason;
use crate::agent::outbox::Outbox;
use crate::agent::rules::Rules;
use crate::mpi::Recording;
use crate::target::{Address, Target, Tid, procfs};

/// Where `struct r_debug` says whether the list of libraries is settled, with 0.
const LOADER_STATE: i64 = 24;

#[derive(Default)]
pub(super) struct Loader {
    /// The process's `mapped_pages` when the loader last finished a change, unless that has begun another.
    settled_size: Option<u64>,
    /// While the loader is ignored: the signals that had handlers before, as a mask.
    ignored_since: Option<u64>,
}

fn is_loaders(reason: &Reason) -> bool {
    matches!(reason, Reason::Loader | Reason::PluginsSettled)
}

impl Process {
    pub(super) fn loader_site(&self) -> Option<(Address, Reason)> {
        // `r_debug` is empty at exec, so find the loader's hook by its name.
        Some((self.tracee.modules().named("ld-")?.symbol("_dl_debug_state")?, Reason::Loader))
    }

    pub(super) fn is_ignoring_loader(&self) -> bool {
        self.loader.ignored_since.is_some()
    }

    /// Only for a thread in MPI's start or end. `None` if the loader still matters.
    pub(super) fn ignore_loader(&mut self, tid: Tid, rules: &Rules) -> Option<()> {
        (rules.enabled_in(self.info.id).next().is_none() && !self.is_stepping() && !self.is_calling()).then_some(())?;
        let end = self.tracee.modules().recorder()?.symbol("hpd_recorder_plugins_settled")?;
        self.set_sites(is_loaders, vec![(end, Reason::PluginsSettled)]);
        self.loader = Loader { settled_size: None, ignored_since: Some(procfs::handled_signals(tid)) };
        Some(())
    }

    /// The trap comes back first, since the process may be running.
    pub(super) fn heed_loader(&mut self) {
        if let Some(handled) = self.loader.ignored_since.take() {
            self.set_sites(is_loaders, Vec::from_iter(self.loader_site()));
            self.tracee.reload_modules();
            self.note_handlers_before_ucx(|| handled);
        }
    }

    /// Call before anything that looks at a stack or at the libraries.
    pub fn catch_up_on_libraries(&mut self, rules: &Rules, outbox: &mut Outbox) {
        if self.is_ignoring_loader() {
            self.follow_rules(rules, outbox);
        }
    }

    pub(super) fn on_libraries_changed(&mut self, tid: Tid, rules: &Rules, outbox: &mut Outbox) {
        let is_in_init = |pointer| Recording::is_in_init(&self.tracee, pointer);
        if self.tracee.thread_pointer(tid).is_some_and(is_in_init) && self.ignore_loader(tid, rules).is_some() {
            return;
        }
        let state = self.tracee.modules().named("ld-").and_then(|loader| loader.symbol("_r_debug"));
        if state.is_some_and(|state| self.tracee.read_word(state.plus(LOADER_STATE)).is_ok_and(|word| word as u32 != 0))
        {
            return self.loader.settled_size = None;
        }
        // UCX opens each loaded library again, and the loader reports that with no change begun. A change in another
        // namespace seems so too, but shows in the size.
        let size = procfs::mapped_pages(self.tracee.any_tid());
        if std::mem::replace(&mut self.loader.settled_size, size) == size && size.is_some() {
            return;
        }
        tracing::debug!(process = %self.info.id, "the libraries have changed");
        self.tracee.reload_modules();
        self.note_handlers_before_ucx(|| procfs::handled_signals(tid));
        self.watchpoints.is_loading = false;
        self.follow_rules(rules, outbox);
    }
}

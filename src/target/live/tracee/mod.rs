//! One traced process and its threads. Each file below adds one of its abilities.

mod attach;
mod calls;
mod children;
mod displaced;
mod events;
mod filters;
mod frozen;
mod guards;
mod handler_returns;
mod memory;
mod restarts;
mod resume;
mod signal_state;
mod single_step;
mod statuses;
mod system_calls;
mod threads;
mod timeouts;
mod watching;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

pub use self::attach::TraceError;
use self::displaced::DisplacedInstructions;
pub use self::events::TraceeEvent;
use self::filters::Filters;
use self::frozen::{FrozenProcess, Readers};
use self::memory::Patches;
use self::signal_state::Actions;
use self::threads::{ExclusiveStep, Motion, Thread, Threads};
use self::watching::Watching;
pub use self::watching::{Mechanism, WatchId};
use crate::os::OrLog;
use crate::target::arch::{
    ExtendedRegisters, FloatRegisters, FloatTraps, HAS_FLOAT_TRAPS, Instruction, OwnTrap, Registers,
};
use crate::target::live::kernel::Kernel;
use crate::target::live::waiter::Waiter;
use crate::target::{Address, Control, Mapped, ModuleMap, Pid, Signal, Target, TargetError, Tid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ProcessState {
    /// A thread that stops is resumed by the next `advance`.
    Running,
    /// The owner has asked for a stop, and some thread is still moving.
    Stopping,
    /// The owner has had `TraceeEvent::Stopped`.
    Stopped,
}

pub struct Tracee {
    kernel: &'static dyn Kernel,
    pid: Pid,
    threads: Threads,
    kept: BTreeSet<Tid>,
    actions: Actions,
    patches: Patches,
    copies: DisplacedInstructions,
    literals: BTreeMap<Vec<u8>, Address>,
    filters: Filters,
    watching: Watching,
    modules: OnceLock<ModuleMap>,
    readers: Readers,
    state: ProcessState,
    wants_quiet: bool,
    is_leaving: bool,
    /// Rises when `Thread::settings` must be applied again.
    settings: u32,
    wanted_traps: FloatTraps,
    /// The floating-point traps that hpd, not the program, unmasked.
    unmasked_traps: u32,
    borrowed_system_call: Option<Address>,
}

impl Tracee {
    fn new(kernel: &'static dyn Kernel, pid: Pid) -> Self {
        let mut threads = Threads::default();
        threads.insert(pid.main_thread(), Thread::default());
        Self {
            kernel,
            pid,
            threads,
            kept: BTreeSet::new(),
            actions: Actions::default(),
            patches: Patches::default(),
            copies: DisplacedInstructions::default(),
            literals: BTreeMap::new(),
            filters: Filters::default(),
            wants_quiet: false,
            is_leaving: false,
            watching: Watching::default(),
            modules: OnceLock::new(),
            readers: Readers::default(),
            state: ProcessState::Running,
            settings: 0,
            wanted_traps: FloatTraps::None,
            unmasked_traps: 0,
            borrowed_system_call: None,
        }
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Every thread whose statuses belong to this tracee.
    pub fn tids(&self) -> impl Iterator<Item = Tid> + '_ {
        self.threads.iter().map(|(tid, _)| tid)
    }

    /// The threads that may have a status to report.
    pub fn moving_tids(&self) -> impl Iterator<Item = Tid> + '_ {
        let moving = self.threads.iter().filter(|(_, thread)| thread.motion != Motion::Stopped).map(|(tid, _)| tid);
        moving.chain(self.threads.is_empty().then_some(self.pid.main_thread()))
    }

    /// A thread through which the process can be reached; the main one may have ended.
    pub fn any_tid(&self) -> Tid {
        let own = || self.threads.iter().find(|(_, thread)| !thread.is_vfork_child).map(|(tid, _)| tid);
        if self.threads.get(&self.pid.main_thread()).is_some() {
            self.pid.main_thread()
        } else {
            own().unwrap_or(self.pid.main_thread())
        }
    }

    /// As of the thread's last stop, so it may run meanwhile.
    pub fn thread_pointer(&self, tid: Tid) -> Option<Address> {
        Some(self.threads.get(&tid)?.registers.thread_pointer())
    }

    pub fn is_stopped(&self) -> bool {
        self.state == ProcessState::Stopped
    }

    /// Whether its last thread is on its way out, and not because it was killed.
    pub fn is_leaving(&self) -> bool {
        self.is_leaving
    }

    pub fn is_stopping(&self) -> bool {
        self.state == ProcessState::Stopping
    }

    /// Interrupts every thread. `advance` gives `TraceeEvent::Stopped` once they all stand still.
    pub fn request_stop(&mut self) {
        if self.state == ProcessState::Running {
            self.state = ProcessState::Stopping;
            self.follow_state_with_guards();
        }
        self.interrupt_all();
    }

    /// Has `advance` give `TraceeEvent::Quiet` before any thread runs on.
    pub fn request_quiet(&mut self) {
        self.wants_quiet = true;
    }

    /// These threads stay where they are when the others run. One that is not kept already must be stopped.
    pub fn keep_only(&mut self, kept: BTreeSet<Tid>) {
        for tid in self.kept.symmetric_difference(&kept) {
            self.threads.get_mut(tid).into_iter().for_each(|thread| thread.is_kept = kept.contains(tid));
        }
        self.kept = kept;
    }

    pub fn kept(&self) -> &BTreeSet<Tid> {
        &self.kept
    }

    /// Lets the next `advance` resume every thread that is not kept.
    pub fn request_resume(&mut self) {
        self.readers.cancel();
        self.state = ProcessState::Running;
        self.follow_state_with_guards();
    }

    fn interrupt_all(&mut self) {
        for tid in self.threads.index().running.keys().copied().collect::<Vec<_>>() {
            self.kernel.interrupt(tid).or_log("interrupt a thread");
            self.threads.get_mut(&tid).into_iter().for_each(|thread| thread.motion = Motion::Stopping);
        }
    }

    /// Whether a trap at the thread's pc is behind it.
    pub fn has_taken_trap(&self, tid: Tid) -> bool {
        self.threads.get(&tid).is_some_and(|thread| thread.arrived_at == Some(thread.registers.pc()))
    }

    /// Makes a thread take the trap that it stands at once more when it is resumed.
    pub fn postpone_trap(&mut self, tid: Tid) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.arrived_at = None;
        }
    }

    /// Drops the SIGTRAP that this thread was about to receive, unless the program cannot go on behind that trap.
    pub fn discard_trap_signal(&mut self, tid: Tid) -> Option<()> {
        let instruction = Instruction::read(self, self.threads.get(&tid)?.registers.pc());
        let trap = instruction.and_then(|it| Some((it.own_trap()?, it.next())));
        let thread = self.threads.get_mut(&tid).filter(|_| !matches!(trap, Some((OwnTrap::Fatal, _))))?;
        thread.signal = 0;
        trap.map(|(_, next)| thread.move_to(next))
    }

    pub fn set_float_traps(&mut self, wanted: FloatTraps) {
        if HAS_FLOAT_TRAPS && std::mem::replace(&mut self.wanted_traps, wanted) != wanted {
            self.settings += 1;
        }
    }

    /// Whether it was hpd that unmasked the floating-point trap this thread took. If so, it will go on as if nobody had.
    pub fn undo_nan_trap(&mut self, tid: Tid, code: i32, waiter: &mut Waiter) -> bool {
        let mask = FloatTraps::mask_of_signal(code);
        let programs = || self.kernel.float_registers(tid).map_or(0, |registers| registers.programs_traps());
        let is_ours = self.unmasked_traps & mask != 0 && programs() & mask == 0;
        let thread = self.threads.get_mut(&tid).filter(|_| is_ours);
        let Some(thread) = thread else { return false };
        (thread.signal, thread.exclusive_step) = (0, Some(ExclusiveStep::StepMasked));
        self.undo_forced_signal(tid, Signal(libc::SIGFPE), waiter);
        true
    }

    /// Has a thread that has faulted at `address` carry on as if that page were not protected. It is protected again
    /// after that one instruction, unless it `stays_open`.
    pub fn pass_fault(&mut self, tid: Tid, address: Address, stays_open: bool, waiter: &mut Waiter) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            (thread.signal, thread.exclusive_step) = (0, Some(ExclusiveStep::Unprotected { address, stays_open }));
            self.undo_forced_signal(tid, Signal(libc::SIGSEGV), waiter);
        }
    }

    /// For a thread that has stopped with `Status::Exiting`, before `absorb`: lets its stack be read one last time.
    pub fn hold_for_last_look(&mut self, tid: Tid) {
        if let Some((thread, registers)) = self.threads.get_mut(&tid).zip(self.kernel.registers(tid).ok()) {
            (thread.registers, thread.motion) = (registers, Motion::Stopped);
        }
    }

    /// The loader has changed the list of libraries. Forgets the patches in those that have gone.
    pub fn reload_modules(&mut self) {
        let Some(before) = self.modules.take().filter(|_| self.patches.were_ever_made()) else { return };
        // Not by where it ends, which changes when a file is mapped into a hole between its segments.
        let is_there = |old: &Mapped| self.modules().0.iter().any(|now| (now.start, now.file) == (old.start, old.file));
        let gone: Vec<_> = before.0.into_iter().filter(|old| !is_there(old)).collect();
        for mapped in gone {
            self.patches.forget(mapped.start..mapped.end);
            self.copies.forget(mapped.start..mapped.end);
            self.filters.forget(mapped.start..mapped.end);
        }
    }

    /// For another thread to read. If the process is not stopped, every read is cancelled from the start.
    pub fn freeze(&self) -> FrozenProcess {
        let vectors = |tid| self.extended_registers(tid).map(|registers| registers.only_vectors());
        let registers = |tid| Some((tid, (self.registers(tid).ok()?, self.float_registers(tid).ok(), vectors(tid))));
        let nobody = Readers::default();
        let readers = if self.is_stopped() { &self.readers } else { &nobody };
        FrozenProcess {
            kernel: self.kernel,
            stop: readers.share(self.patches.original_bytes().chain(self.filters.originals())),
            any_tid: self.any_tid(),
            threads: self.tids().filter_map(registers).collect(),
            modules: self.modules().clone(),
            copies: self.copies.clone(),
        }
    }

    fn stopped(&self, tid: Tid) -> Result<&Thread, TargetError> {
        self.threads.get(&tid).filter(|thread| thread.motion == Motion::Stopped).ok_or(TargetError::NoRegisters)
    }
}

impl Target for Tracee {
    fn read(&self, address: Address, buffer: &mut [u8]) -> Result<(), TargetError> {
        self.read_patched(address, buffer)?;
        self.patches.hide(address, buffer);
        self.filters.hide(address, buffer);
        Ok(())
    }

    fn registers(&self, tid: Tid) -> Result<Registers, TargetError> {
        let mut registers = self.stopped(tid)?.registers;
        let pc = self.real_pc(registers.pc());
        registers.set_pc(pc);
        Ok(registers)
    }

    fn float_registers(&self, tid: Tid) -> Result<FloatRegisters, TargetError> {
        self.kernel.float_registers(tid).map_err(|_| TargetError::NoRegisters)
    }

    fn extended_registers(&self, tid: Tid) -> Option<ExtendedRegisters> {
        self.kernel.extended_registers(tid).ok()
    }

    fn threads(&self) -> Vec<Tid> {
        self.tids().collect()
    }

    fn modules(&self) -> &ModuleMap {
        self.modules
            .get_or_init(|| ModuleMap::of_process(self.any_tid(), |address, buffer| self.read(address, buffer).is_ok()))
    }

    fn real_pc(&self, pc: Address) -> Address {
        self.copies.real_pc(pc)
    }

    fn live_thread(&self) -> Option<Tid> {
        Some(self.any_tid())
    }
}

impl Control for Tracee {
    fn write(&mut self, address: Address, bytes: &[u8]) -> Result<(), TargetError> {
        self.readers.cancel();
        self.unfilter(address.span(bytes.len()));
        let bytes = self.patches.keep_traps(address, bytes);
        self.write_patched(address, &bytes)
    }

    fn redirect(&mut self, tid: Tid, registers: Registers, floats: &FloatRegisters) -> Result<(), TargetError> {
        self.readers.cancel();
        self.stopped(tid)?;
        self.kernel.set_float_registers(tid, floats).map_err(|_| TargetError::NoRegisters)?;
        let thread = self.threads.get_mut(&tid).ok_or(TargetError::NoRegisters)?;
        (thread.registers, thread.registers_changed) = (registers, true);
        (thread.arrived_at, thread.exclusive_step, thread.timed_call, thread.sleep) = Default::default();
        if single_step::FAULTS.contains(&thread.signal) || thread.signal == libc::SIGABRT {
            thread.signal = 0;
        }
        self.unfilter(registers.pc().span(1));
        Ok(())
    }

    fn set_register(&mut self, tid: Tid, number: u16, bytes: &[u8]) -> Result<(), TargetError> {
        self.readers.cancel();
        let overwrite = |old: &mut [u8]| old.iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
        if let Some(old) = self.stopped(tid)?.registers.get(number) {
            let mut word = old.to_le_bytes();
            overwrite(&mut word);
            let thread = self.threads.get_mut(&tid).ok_or(TargetError::NoRegisters)?;
            thread.registers.set(number, u64::from_le_bytes(word));
            thread.registers_changed = true;
            let pc = thread.registers.pc();
            self.unfilter(pc.span(1));
            return Ok(());
        }
        let mut registers = self.float_registers(tid)?;
        overwrite(registers.bytes_mut(number).ok_or(TargetError::NoRegisters)?);
        self.kernel.set_float_registers(tid, &registers).map_err(|_| TargetError::NoRegisters)
    }
}

//! For tests: a kernel with one process, whose threads move only when the test says so.
//!
//! The program is a row of instructions as long as a trap at `CODE`, and endless zeros from `ZEROS` on.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard};

use nix::errno::Errno;

use super::kernel::{Kernel, RawSignal, ReadError, Resume};
use super::status::{Exit, Status};
use crate::target::arch::{
    DebugSlots, ExtendedRegisters, FloatRegisters, PC_AFTER_TRAP, PLAIN_INSTRUCTION, Registers, TRAP, TRAP_CODE,
};
use crate::target::{Address, Pid, Signal, SignalInfo, Tid};

/// Above the kernel's highest, so that /proc knows nothing of it.
pub const PID: Pid = Pid(5_000_000);
pub const CODE: Address = Address(0x1000);
pub const ZEROS: Address = Address(1 << 32);
const CODE_SIZE: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Running,
    Stopped,
    /// Stopped on its way out.
    Exiting(Exit),
    Ended(Exit),
    Detached,
}

#[derive(Clone, Default)]
pub struct Thread {
    pub state: State,
    pub registers: Registers,
    pub mask: u64,
    /// Signals, each with its `si_code`.
    pub pending: VecDeque<(i32, i32)>,
    /// The signals that the program has received.
    pub delivered: Vec<i32>,
    /// The program's own instructions that have run.
    pub executed: Vec<Address>,
    is_interrupted: bool,
    is_stepping: bool,
    stopped_for: (i32, i32),
    child: Option<Tid>,
}

/// What the test does to the process while hpd waits for one thread.
type Interference = Box<dyn FnOnce(&mut Machine) + Send>;

pub struct Machine {
    pub threads: BTreeMap<Tid, Thread>,
    pub code: [u8; CODE_SIZE],
    /// In the order in which `wait` gives them.
    pub statuses: VecDeque<(Tid, Status)>,
    pub during_next_wait: Option<Interference>,
}

pub struct FakeKernel(Mutex<Machine>);

pub fn plain_code() -> [u8; CODE_SIZE] {
    std::array::from_fn(|index| PLAIN_INSTRUCTION[index % PLAIN_INSTRUCTION.len()])
}

/// The id of the process's nth thread.
pub fn tid(number: i32) -> Tid {
    Tid(PID.0 + number)
}

impl Machine {
    pub fn thread(&mut self, tid: Tid) -> &mut Thread {
        self.threads.get_mut(&tid).unwrap()
    }

    fn stop(&mut self, tid: Tid, status: Status) {
        // Any stop takes the place of one that an interrupt has asked for.
        (self.thread(tid).state, self.thread(tid).is_interrupted) = (State::Stopped, false);
        self.statuses.push_back((tid, status));
    }

    fn stopped(&mut self, tid: Tid) -> nix::Result<&mut Thread> {
        self.threads.get_mut(&tid).filter(|thread| thread.state == State::Stopped).ok_or(Errno::ESRCH)
    }

    /// Runs one instruction, before the thread notices any interrupt or signal.
    pub fn execute(&mut self, tid: Tid) {
        let thread = self.threads.get_mut(&tid).unwrap();
        assert_eq!(thread.state, State::Running);
        let pc = thread.registers.pc();
        if self.code[(pc.0 - CODE.0) as usize..].starts_with(&TRAP) {
            thread.registers.set_pc(pc.plus(PC_AFTER_TRAP));
            return thread.pending.push_front((libc::SIGTRAP, TRAP_CODE));
        }
        thread.registers.set_pc(pc.plus(TRAP.len() as i64));
        thread.executed.push(pc);
        if thread.is_stepping {
            thread.pending.push_front((libc::SIGTRAP, libc::TRAP_TRACE));
        }
    }

    /// A running thread stops for an interrupt, or else for a signal, if it has either.
    pub fn notice(&mut self, tid: Tid) {
        let thread = self.thread(tid);
        let is_due = |&(signal, _): &(i32, i32)| signal == libc::SIGSTOP || thread.mask & Signal(signal).bit() == 0;
        match thread.pending.iter().position(is_due) {
            _ if thread.state != State::Running => {}
            _ if thread.is_interrupted => self.stop(tid, Status::Paused),
            Some(index) => {
                thread.stopped_for = thread.pending.remove(index).unwrap();
                let signal = thread.stopped_for.0;
                self.stop(tid, Status::Signal(signal));
            }
            None => {}
        }
    }

    /// Until it stops.
    pub fn run(&mut self, tid: Tid) {
        self.notice(tid);
        while self.thread(tid).state == State::Running {
            self.execute(tid);
            self.notice(tid);
        }
    }

    pub fn send(&mut self, tid: Tid, signal: i32) {
        self.thread(tid).pending.push_back((signal, libc::SI_TKILL));
    }

    /// The parent's status comes first.
    pub fn clone_thread(&mut self, parent: Tid, child: Tid) {
        let maker = self.thread(parent);
        let born = Thread { registers: maker.registers, ..Thread::default() };
        let flags = (libc::CLONE_VM | libc::CLONE_THREAD) as u64;
        maker.registers.enter_system_call(libc::SYS_clone, flags);
        maker.child = Some(child);
        self.threads.insert(child, born);
        self.stop(parent, Status::Cloned);
        self.stop(child, Status::Paused);
    }

    pub fn exit_thread(&mut self, tid: Tid, exit: Exit) {
        self.thread(tid).state = State::Exiting(exit);
        self.statuses.push_back((tid, Status::Exiting));
    }

    pub fn exit_process(&mut self, exit: Exit) {
        let alive = self.threads.iter().filter(|(_, thread)| matches!(thread.state, State::Running | State::Stopped));
        alive.map(|(&tid, _)| tid).collect::<Vec<_>>().into_iter().for_each(|tid| self.exit_thread(tid, exit));
    }

    /// The main thread's end is reported only after all the others.
    fn end(&mut self, tid: Tid, exit: Exit) {
        self.thread(tid).state = State::Ended(exit);
        self.statuses.extend((tid != PID.main_thread()).then_some((tid, Status::Ended(exit))));
        if self.threads.values().all(|thread| matches!(thread.state, State::Ended(_))) {
            self.statuses.push_back((PID.main_thread(), Status::Ended(exit)));
        }
    }

    fn take_status(&mut self, tid: Tid) -> Option<(Tid, Status)> {
        self.statuses.remove(self.statuses.iter().position(|(own, _)| tid == Tid(-1) || *own == tid)?)
    }

    fn code_at(&mut self, address: Address, length: usize) -> Option<&mut [u8]> {
        self.code.get_mut(address.0.checked_sub(CODE.0)? as usize..)?.get_mut(..length)
    }
}

impl FakeKernel {
    /// Every thread runs, and is at `CODE`.
    pub fn with_threads(count: i32) -> &'static Self {
        let mut thread = Thread::default();
        thread.registers.set_pc(CODE);
        thread.registers.cancel_system_call();
        let threads = (0..count).map(|number| (tid(number), thread.clone())).collect();
        let machine = Machine { threads, code: plain_code(), statuses: VecDeque::new(), during_next_wait: None };
        Box::leak(Box::new(Self(Mutex::new(machine))))
    }

    pub fn machine(&self) -> MutexGuard<'_, Machine> {
        self.0.lock().unwrap()
    }
}

fn raw_signal((signal, code): (i32, i32)) -> RawSignal {
    RawSignal::new(signal, code)
}

impl Kernel for FakeKernel {
    fn threads(&self, _: Pid) -> Vec<Tid> {
        self.machine().threads.keys().copied().collect()
    }

    fn seize(&self, _: Tid, _: bool) -> nix::Result<()> {
        Ok(())
    }

    fn interrupt(&self, tid: Tid) -> nix::Result<()> {
        self.machine().thread(tid).is_interrupted = true;
        Ok(())
    }

    fn resume(&self, how: Resume, tid: Tid, signal: i32) -> nix::Result<()> {
        let mut machine = self.machine();
        if let State::Exiting(exit) = machine.thread(tid).state {
            // The kernel refuses requests for a thread that has been killed, until its new stop has been waited for.
            let is_known = !machine.statuses.contains(&(tid, Status::Exiting));
            return is_known.then(|| machine.end(tid, exit)).ok_or(Errno::ESRCH);
        }
        let thread = machine.stopped(tid)?;
        thread.delivered.extend((signal != 0).then_some(signal));
        thread.registers.cancel_system_call();
        thread.is_stepping = how == Resume::Step;
        thread.state = if how == Resume::Detach { State::Detached } else { State::Running };
        Ok(())
    }

    fn wait(&self, tid: Tid, blocks: bool) -> Option<(Tid, Status)> {
        let mut machine = self.machine();
        if blocks {
            if let Some(interfere) = machine.during_next_wait.take() {
                interfere(&mut machine);
            }
            machine.run(tid);
        }
        let status = machine.take_status(tid);
        assert!(status.is_some() || !blocks, "hpd would wait for ever for {tid}");
        status
    }

    fn new_child(&self, parent: Tid) -> nix::Result<Tid> {
        self.machine().stopped(parent)?.child.ok_or(Errno::EINVAL)
    }

    fn coming_exit(&self, tid: Tid) -> Option<Exit> {
        if let State::Exiting(exit) = self.machine().thread(tid).state { Some(exit) } else { None }
    }

    fn registers(&self, tid: Tid) -> nix::Result<Registers> {
        self.machine().stopped(tid).map(|thread| thread.registers)
    }

    fn set_registers(&self, tid: Tid, registers: &Registers) -> nix::Result<()> {
        self.machine().stopped(tid).map(|thread| thread.registers = *registers)
    }

    fn float_registers(&self, tid: Tid) -> nix::Result<FloatRegisters> {
        self.machine().stopped(tid).map(|_| FloatRegisters::default())
    }

    fn extended_registers(&self, _: Tid) -> nix::Result<ExtendedRegisters> {
        Err(Errno::ENODEV)
    }

    fn set_extended_registers(&self, _: Tid, _: &ExtendedRegisters) -> nix::Result<()> {
        Err(Errno::ENODEV)
    }

    fn set_float_registers(&self, _: Tid, _: &FloatRegisters) -> nix::Result<()> {
        Err(Errno::EIO)
    }

    fn first_argument(&self, _: Tid) -> Option<u64> {
        None
    }

    fn set_debug_slots(&self, _: Tid, _: &DebugSlots) -> nix::Result<()> {
        Err(Errno::EIO)
    }

    fn triggered_slots(&self, _: Tid) -> Option<u64> {
        None
    }

    fn signal(&self, tid: Tid) -> nix::Result<RawSignal> {
        self.machine().stopped(tid).map(|thread| raw_signal(thread.stopped_for))
    }

    fn set_signal(&self, tid: Tid, signal: RawSignal) -> nix::Result<()> {
        let info = signal.info().ok_or(Errno::EINVAL)?;
        self.machine().stopped(tid).map(|thread| thread.stopped_for = (info.signal.0, info.code))
    }

    fn pending_signal(&self, tid: Tid, index: u64) -> Option<SignalInfo> {
        raw_signal(*self.machine().stopped(tid).ok()?.pending.get(index as usize)?).info()
    }

    fn signal_mask(&self, tid: Tid) -> nix::Result<u64> {
        self.machine().stopped(tid).map(|thread| thread.mask)
    }

    fn set_signal_mask(&self, tid: Tid, mask: u64) -> nix::Result<()> {
        self.machine().stopped(tid).map(|thread| thread.mask = mask)
    }

    fn has_handler(&self, _: Tid, _: Signal) -> bool {
        false
    }

    fn signal_thread(&self, _: Pid, tid: Tid, signal: i32) -> nix::Result<()> {
        self.machine().send(tid, signal);
        Ok(())
    }

    fn signal_process(&self, _: Pid, signal: Signal) -> nix::Result<()> {
        match signal.0 {
            libc::SIGKILL => self.machine().exit_process(Exit::Killed(signal)),
            other => self.machine().send(PID.main_thread(), other),
        }
        Ok(())
    }

    fn read_memory(&self, tid: Tid, address: Address, buffer: &mut [u8]) -> Result<(), ReadError> {
        if matches!(self.machine().thread(tid).state, State::Ended(_)) {
            return Err(ReadError::ThreadEnded);
        }
        if address >= ZEROS {
            buffer.fill(0);
        } else {
            buffer.copy_from_slice(self.machine().code_at(address, buffer.len()).ok_or(ReadError::Unmapped(address))?);
        }
        Ok(())
    }

    fn write_memory(&self, _: Tid, address: Address, bytes: &[u8]) -> std::io::Result<()> {
        self.machine().code_at(address, bytes.len()).ok_or(Errno::EIO)?.copy_from_slice(bytes);
        Ok(())
    }

    fn write_as_program(&self, _: Tid, _: Address, _: &[u8]) -> bool {
        false
    }

    fn poke(&self, _: Tid, _: Address, _: u64) -> nix::Result<()> {
        Err(Errno::EIO)
    }

    fn robust_list(&self, _: Tid) -> Option<Address> {
        None
    }
}

//! Stops, resumes, steps, kills and lets go of processes, and acts on each wait status.

use super::Agent;
use super::process::explain;
use super::process::{Phase, Process, StepError};
use super::run_state::{Goal, Next};
use super::shared_memory::shared_memory_of;
use crate::inspect::InspectError;
use crate::os::OrLog;
use crate::protocol::{Cause, Notice, Outcomes, StepKind};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::live::{Status, TraceeEvent};
use crate::target::{Target, Tid, procfs};

impl Agent {
    pub(super) fn admit(&mut self, process: Process) {
        tracing::debug!(process = %process.info.id, pid = %process.info.pid, process.is_attached, "tracing a process");
        self.owners.extend(
            process.tracee.tids().chain([process.tracee.pid().main_thread()]).map(|tid| (tid, process.info.id)),
        );
        self.live.insert(process.info.id, process);
    }

    fn dismiss(&mut self, id: ProcessId) -> Option<Process> {
        let process = self.live.remove(&id)?;
        for tid in process.tracee.tids().chain([process.tracee.pid().main_thread()]) {
            self.owners.remove(&tid);
        }
        self.output.close_input(id);
        Some(process)
    }

    pub(super) fn on_status(&mut self, tid: Tid, status: Status) {
        tracing::trace!(%tid, ?status, "wait status");
        self.reaper.note(tid, status);
        let Some((id, process)) = self.owners.get(&tid).and_then(|&id| Some((id, self.live.get_mut(&id)?))) else {
            return self.waiter.stray(tid, status);
        };
        // An exec ends the other threads, whose last statuses then come as strays.
        if status == Status::Exec && tid == process.tracee.pid().main_thread() {
            for other in process.tracee.tids().filter(|&other| other != tid) {
                self.owners.remove(&other);
            }
        }
        if let Some(event) = process.tracee.absorb(tid, status, &mut self.waiter) {
            self.react(id, event);
        }
        self.advance(id);
    }

    pub(super) fn advance(&mut self, id: ProcessId) {
        while let Some(event) = self.live.get_mut(&id).and_then(|process| process.tracee.advance(&mut self.waiter)) {
            self.react(id, event);
        }
    }

    fn react(&mut self, id: ProcessId, event: TraceeEvent) {
        let Some(process) = self.live.get_mut(&id) else { return };
        match event {
            TraceeEvent::Trap(tid, address) => process.on_trap(tid, address, &mut self.rules, &mut self.outbox),
            TraceeEvent::Wrote(tid, ranges) => process.on_write(tid, &ranges, &mut self.rules),
            TraceeEvent::LeftKernel(tid) => process.on_kernel_exit(tid),
            TraceeEvent::Signal(tid, info) => {
                tracing::debug!(process = %id, %tid, signal = %info.signal, info.code, "signal");
                process.on_signal(tid, info, &self.rules, &mut self.waiter, &mut self.outbox)
            }
            TraceeEvent::ThreadBorn { parent, child } => {
                tracing::debug!(process = %id, %parent, %child, "a thread was born");
                process.on_thread_born(parent, child);
                process.arm_thread_locals(&self.rules, &mut self.outbox);
                self.owners.insert(child, id);
                self.reaper.expect(child);
            }
            TraceeEvent::VforkChildBorn(tid) => {
                tracing::debug!(process = %id, %tid, "a vfork child was born");
                self.owners.insert(tid, id);
            }
            TraceeEvent::ThreadEnded(tid) => {
                tracing::debug!(process = %id, %tid, "a thread has ended");
                process.info.threads.remove(&tid);
                process.run.on_thread_ended(tid);
                process.drop_returned_watchpoints(tid);
                process.drop_thread_locals(tid);
                process.end_step_with_thread(tid);
                process.end_maths_call(tid);
                if process.tracee.is_leaving() {
                    self.exit_order.note_leaving(id);
                }
                if tid != process.tracee.pid().main_thread() {
                    self.owners.remove(&tid);
                }
            }
            TraceeEvent::Forked(child) => {
                tracing::debug!(process = %id, child = %child.pid(), "fork");
                self.owners.remove(&child.pid().main_thread());
                if self.rules.policy.follows_fork && process.run.goal() != Goal::Detach {
                    self.outbox.post(Notice::Forked {
                        parent: id,
                        pid: child.pid(),
                        executable: procfs::executable(child.pid()).unwrap_or_default(),
                    });
                    self.unnamed.insert(child.pid(), (child, id));
                } else {
                    child.detach(&mut self.waiter);
                }
            }
            TraceeEvent::Exec => {
                tracing::debug!(process = %id, "exec");
                process.on_exec(&self.rules, &mut self.outbox);
            }
            TraceeEvent::Quiet => {
                process.catch_up_on_signal_calls(&mut self.waiter);
                process.install_filters(&mut self.waiter);
            }
            TraceeEvent::Stopped => self.on_stopped(id),
            TraceeEvent::Trouble(message) => self.outbox.warnings.add_process(id.0, message),
            TraceeEvent::Exited(exit) => {
                tracing::debug!(process = %id, ?exit, "exited");
                self.output.drain(id, true, &mut self.outbox);
                for (id, exit) in self.exit_order.note_end(id, exit) {
                    self.outbox.exits.add_process(id.0, exit);
                }
                self.dismiss(id);
            }
        }
    }

    /// Call when every thread of the process stands still.
    fn on_stopped(&mut self, id: ProcessId) {
        let Some(process) = self.live.get_mut(&id) else { return };
        if !process.run.is_decided() {
            if matches!(process.phase, Phase::Attaching) {
                process.phase = Phase::Running;
                process.info.number_threads(&process.tracee, process.tracee.tids());
                process.follow_rules(&self.rules, &mut self.outbox);
            }
            process.arm_thread_locals(&self.rules, &mut self.outbox);
            process.report_unexplained_changes(&mut self.rules);
        }
        match process.run.next() {
            Next::Resume => process.tracee.request_resume(),
            Next::Wait => {}
            Next::Report(causes) => self.report_stop(id, causes),
            Next::Detach => {
                tracing::debug!(process = %id, "detaching");
                if let Some(process) = self.dismiss(id) {
                    process.tracee.detach(&mut self.waiter);
                }
                self.outbox.detached.insert(id.0);
            }
        }
    }

    fn report_stop(&mut self, id: ProcessId, mut causes: Vec<(Tid, Cause)>) {
        let Some(process) = self.live.get_mut(&id) else { return };
        tracing::debug!(process = %id, threads = ?Vec::from_iter(causes.iter().map(|(tid, _)| tid.0)), "stopped");
        process.cancel_step();
        self.output.drain(id, false, &mut self.outbox);
        for (tid, cause) in &mut causes {
            if let Cause::Failed(failure) = cause {
                explain(failure, &process.info.view(&process.tracee, *tid), &self.output.last_errors(id));
            }
        }
        process.info.report(&process.tracee, causes, &mut self.outbox.stops);
    }

    pub(super) fn on_verdict(&mut self, id: ProcessId, fires: bool) {
        let Some(process) = self.live.get_mut(&id).filter(|process| process.run.awaits_verdict()) else { return };
        process.on_verdict(fires, &self.rules, &mut self.outbox);
        if process.tracee.is_stopped() {
            self.on_stopped(id);
        }
        self.advance(id);
    }

    /// Interrupts all before waiting for any: ranks that spin in MPI would starve this thread.
    pub(super) fn halt(&mut self, processes: &IdSet) {
        for id in self.live_among(processes) {
            match self.live.get_mut(&id) {
                Some(process) if process.run.goal() == Goal::Paused => {
                    process.run.aim_for(Goal::Halt);
                    self.on_stopped(id);
                }
                Some(process) if !process.is_at_rest() => process.stop_to(Goal::Halt),
                _ => {}
            }
        }
    }

    /// Every process is planned before any runs, so that none spins in MPI while we work.
    pub(super) fn step(&mut self, set: &PtSet, kind: StepKind, count: u32) -> Outcomes {
        let (mut answers, mut moving) = (Outcomes::default(), Vec::new());
        for id in self.live_among(&set.processes()) {
            let Some(process) = self.live.get_mut(&id).filter(|process| process.tracee.is_stopped()) else { continue };
            let thread = set.threads_of(id.0).and_then(|threads| process.info.representative(threads));
            let started = thread.ok_or(StepError::NoThread).and_then(|(_, tid)| process.start_step(tid, kind, count));
            match started {
                Ok(true) => moving.push(id),
                Ok(false) => self.on_stopped(id),
                Err(_) => {}
            }
            answers.add_process(id.0, started.map(drop).map_err(|error| InspectError::Failed(error.to_string())));
        }
        for id in moving {
            self.live.entry(id).and_modify(Process::resume);
            self.advance(id);
        }
        answers
    }

    pub(super) fn kill(&mut self, processes: &IdSet) {
        let (mut segments, family) = (Vec::new(), procfs::Family::now());
        for id in self.live_among(processes) {
            let Some(process) = self.live.get_mut(&id) else { continue };
            if process.has_program() && process.tracee.modules().mpi().is_some() {
                segments.extend(shared_memory_of(process.tracee.any_tid()));
            }
            process.run.end_pause();
            process.tracee.kill(&family);
        }
        for segment in segments {
            std::fs::remove_file(segment).or_log("remove the shared memory of a killed rank");
        }
    }

    pub(super) fn detach(&mut self, processes: &IdSet) {
        for id in self.live_among(processes) {
            let Some(process) = self.live.get_mut(&id) else { continue };
            process.run.aim_for(Goal::Detach);
            if process.tracee.is_stopped() { self.on_stopped(id) } else { process.tracee.request_stop() }
        }
    }
}

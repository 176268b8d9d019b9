//! Stops, resumes, steps, kills and lets go of processes, and acts on each wait status.

use super::Agent;
use super::process::explain;
use super::process::{Phase, Process, StepError};
use super::run_state::{Goal, Next};
use super::shared_memory::shared_memory_of;
use crate::inspect::InspectError;
use crate::os::OrLog;
use crate::protocol::{Cause, Notice, Outcomes, asks};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::live::{Exit, Status, TraceeEvent};
use crate::target::{Signal, Target, Tid, procfs};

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
        if status == Status::Exiting
            && self.waiter.kernel().coming_exit(tid) == Some(Exit::Killed(Signal(libc::SIGKILL)))
        {
            let has_run_out = || procfs::out_of_memory_kills() > self.out_of_memory_kills;
            if let Some(seen) = process.last_look(tid, has_run_out) {
                self.outbox.post(Notice::Killed(id, seen.into()));
            }
        }
        // An exec ends the other threads, whose last statuses then come as strays.
        if status == Status::Exec && tid == process.tracee.pid().main_thread() {
            for other in process.tracee.tids().filter(|&other| other != tid) {
                self.owners.remove(&other);
            }
        }
        if let Some(event) = process.tracee.absorb(tid, status, &mut self.waiter) {
            self.react(id, event);
        }
        self.follow_calls(id);
        self.advance(id);
    }

    pub(super) fn advance(&mut self, id: ProcessId) {
        while let Some(event) = self.live.get_mut(&id).and_then(|process| process.tracee.advance(&mut self.waiter)) {
            self.react(id, event);
        }
    }

    fn react(&mut self, id: ProcessId, event: TraceeEvent) {
        self.rules.process_count = self.live.len();
        let Some(process) = self.live.get_mut(&id) else { return };
        if matches!(event, TraceeEvent::Signal(..) | TraceeEvent::Guarded(_) | TraceeEvent::Stopped) {
            process.catch_up_on_libraries(&self.rules, &mut self.outbox);
        }
        match event {
            TraceeEvent::Trap(tid, address) => {
                process.on_trap(tid, address, &mut self.rules, &mut self.waiter, &mut self.outbox);
                if let Some((pid, copy)) = process.take_cut_in_other() {
                    self.on_cut_copy(pid, copy);
                } else if let Some((copy, answer)) = process.take_kernel_copy() {
                    self.finish_kernel_copy(id, copy, answer);
                } else if let Some((ranks, answer)) = process.take_question_about_others() {
                    self.answer_about_others(id, &ranks, answer);
                }
            }
            TraceeEvent::Guarded(tid) => {
                process.on_guarded_access(tid, &self.rules, &mut self.waiter, &mut self.outbox);
            }
            TraceeEvent::Accessed { tid, written, read } => {
                process.on_write(tid, &written, &mut self.rules, &mut self.outbox);
                process.on_read(tid, [&read, &written], &mut self.rules, &mut self.outbox);
                process.end_event(tid, None, &mut self.rules, &mut self.outbox);
            }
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
                process.fail_call(tid, "ended its thread, or the process");
                process.info.threads.remove(&tid);
                process.info.still.remove(&tid);
                process.run.on_thread_ended(tid);
                process.drop_returned_watchpoints(tid);
                process.drop_thread_locals(tid);
                process.end_step_with_thread(tid, self.rules.policy.stops_single);
                process.on_threads_gone(&self.rules, &mut self.outbox);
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
                self.collect_outcomes(id, "has replaced the program");
            }
            TraceeEvent::Quiet => {
                process.catch_up_on_signal_calls(&mut self.waiter);
                process.switch_python_tracing(&mut self.waiter);
                process.install_filters(&mut self.waiter);
            }
            TraceeEvent::Stopped => self.on_stopped(id),
            TraceeEvent::Trouble(message) => self.outbox.warnings.add_process(id.0, message),
            TraceeEvent::Exited(exit) => {
                tracing::debug!(process = %id, ?exit, "exited");
                if matches!(exit, Exit::Status(_)) {
                    process.report_missed_scan(&mut self.outbox);
                }
                if exit == Exit::Status(0) {
                    process.finish_comparing(&mut self.outbox);
                }
                process.give_up_search(&mut self.outbox);
                self.output.drain(id, true, &mut self.outbox);
                for (id, exit) in self.exit_order.note_end(id, exit) {
                    self.outbox.exits.add_process(id.0, exit);
                }
                self.dismiss(id);
                self.collect_outcomes(id, "has ended the process");
            }
        }
    }

    /// Call when every thread of the process stands still.
    pub(super) fn on_stopped(&mut self, id: ProcessId) {
        if self.live.get(&id).is_some_and(Process::is_calling) && !self.on_stopped_in_call(id) {
            return;
        }
        let Some(process) = self.live.get_mut(&id) else { return };
        if !process.run.is_decided() {
            if matches!(process.phase, Phase::Attaching) {
                process.phase = Phase::Running;
                process.info.number_threads(&process.tracee, process.tracee.tids());
                process.follow_rules(&self.rules, &mut self.outbox);
            }
            process.arm_thread_locals(&self.rules, &mut self.outbox);
            process.report_unexplained_changes(&mut self.rules, &mut self.outbox);
        }
        process.report_heap_counts(&mut self.outbox);
        process.report_cut_copies(&self.rules, &mut self.outbox);
        let goal = process.run.goal();
        match process.run.next(process.is_stepping()) {
            Next::Resume => {
                process.answer_halts(&mut self.outbox);
                process.run_on();
            }
            Next::Wait if process.run.awaits_scan() => self.scan_heap(id),
            Next::Wait if process.run.awaits_verdict() => {}
            Next::Wait => process.answer_halts(&mut self.outbox),
            Next::Report(causes) => self.report_stop(id, causes, goal),
            Next::Detach => {
                tracing::debug!(process = %id, "detaching");
                if let Some(mut process) = self.dismiss(id) {
                    process.stop_python_tracing(&mut self.waiter);
                    process.warn_of_saved_traps(&mut self.outbox);
                    process.tracee.detach(&mut self.waiter);
                }
                self.outbox.detached.insert(id.0);
            }
        }
    }

    /// `goal` is what the session wanted of the process before it stood still.
    fn report_stop(&mut self, id: ProcessId, mut causes: Vec<(Tid, Cause)>, goal: Goal) {
        let Some(process) = self.live.get_mut(&id) else { return };
        tracing::debug!(process = %id, threads = ?Vec::from_iter(causes.iter().map(|(tid, _)| tid.0)), "stopped");
        process.on_report(&causes, &mut self.outbox);
        let goes_on = process.stop_threads(&mut causes, goal == Goal::Halt, &self.rules);
        self.output.drain(id, false, &mut self.outbox);
        for (tid, cause) in &mut causes {
            if let Cause::Failed(failure) = cause {
                explain(failure, &process.info.view(&process.tracee, *tid), &self.output.last_errors(id));
            }
        }
        if !goes_on {
            return process.info.report(&process.tracee, causes, &mut self.outbox.stops);
        }
        process.info.report(&process.tracee, causes, &mut self.outbox.threads.stops);
        process.answer_halts(&mut self.outbox);
        process.tell_of_threads(&mut self.outbox);
        if goal == Goal::Run { process.run_on() } else { process.run.aim_for(Goal::Paused) }
    }

    pub(super) fn on_verdict(&mut self, id: ProcessId, fires: bool) {
        let Some(process) = self.live.get_mut(&id).filter(|process| process.run.awaits_verdict()) else { return };
        process.on_verdict(fires, &mut self.rules, &mut self.outbox);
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

    pub(super) fn halt_threads(&mut self, set: &PtSet) {
        for id in self.live_among(&set.processes()) {
            let process = self.live.get_mut(&id).filter(|process| !process.is_stopped());
            let Some((process, threads)) = process.zip(set.threads_of(id.0)) else { continue };
            process.halt_threads(threads, &mut self.outbox);
            if process.is_at_rest() {
                self.on_stopped(id);
            }
            self.advance(id);
        }
    }

    /// Call when a barrier's members have changed.
    pub(super) fn recheck_thread_barriers(&mut self, processes: &IdSet) {
        for id in self.live_among(processes) {
            if self.live.get_mut(&id).is_some_and(|process| process.recheck_thread_barriers(&self.rules)) {
                self.report_without_moving(id);
            }
        }
    }

    /// For a process that has got something to report while those threads stood still.
    fn report_without_moving(&mut self, id: ProcessId) {
        let Some(process) = self.live.get_mut(&id) else { return };
        if process.is_stopped() {
            process.run.aim_for(Goal::Halt);
        }
        if process.is_at_rest() {
            self.on_stopped(id);
        }
        self.advance(id);
    }

    /// Every process is planned before any runs, so that none spins in MPI while we work.
    pub(super) fn step(&mut self, asks::Step { set, moving, kind, count, each_thread }: &asks::Step) -> Outcomes {
        let (mut answers, mut planned) = (Outcomes::default(), Vec::new());
        for id in self.live_among(&set.processes()) {
            let Some((process, wanted)) = self.live.get_mut(&id).zip(set.threads_of(id.0)) else { continue };
            let mut resumed = moving.threads_of(id.0).cloned().unwrap_or_default();
            let (is_single, mut has_started) = (*each_thread, false);
            let threads = process.stepping_threads(wanted, is_single);
            if threads.is_empty() {
                answers.add_process(id.0, Err(InspectError::Failed(StepError::NoThread.to_string())));
            }
            for (number, tid) in threads {
                let started = process.start_step(tid, kind, *count);
                has_started |= started.is_ok();
                if started.is_err() && is_single {
                    resumed = resumed.difference(&IdSet::one(number));
                }
                let is_alone = is_single || self.rules.policy.stops_single;
                let label = if is_alone { process.info.label(IdSet::one(number)) } else { IdSet::all() };
                answers.add(id.0, label, started.map_err(|error| InspectError::Failed(error.to_string())));
            }
            match (has_started, process.is_stepping()) {
                (true, true) => planned.push((id, resumed)),
                (true, false) => self.report_without_moving(id),
                (false, _) => {}
            }
        }
        for (id, threads) in planned {
            self.live.entry(id).and_modify(|process| process.resume(&threads, &mut self.outbox));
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
            process.is_being_killed = true;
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

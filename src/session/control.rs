//! Resuming, stopping, stepping and ending processes.

use std::time::Duration;

use super::processes::State;
use super::{ProcessEvent, Result, Session, unexpected_reply};
use crate::protocol::{Reply, Request, StepKind, asks};
use crate::pt_set::{IdSet, ProcessId, PtSet};

/// Only a thread in uninterruptible sleep takes this long to stop or die.
const PATIENCE: Duration = Duration::from_secs(30);

impl Session {
    pub fn runnable(&self) -> IdSet {
        self.processes.stopped.difference(&self.processes.cores).difference(&self.held())
    }

    pub(super) fn mark_running(&mut self, processes: &IdSet) {
        self.flush_events();
        self.processes.set_state(processes, State::Running);
        self.events.failures.retain(|(set, ..)| set.within(processes).is_empty());
        for set in [&mut self.events.settling, &mut self.events.halted_aloud, &mut self.events.killed] {
            *set = set.difference(processes);
        }
    }

    /// Resumes those that are runnable.
    pub fn resume(&mut self, processes: &IdSet) {
        let runnable = processes.intersection(&self.runnable());
        self.mark_running(&runnable);
        self.tell(Request::Resume(runnable));
    }

    /// Starts a step in each runnable process. The answers say which could not.
    pub fn step(&mut self, set: &PtSet, kind: StepKind, count: u32) -> Result<crate::protocol::Outcomes> {
        let set = set.within(&self.runnable());
        self.mark_running(&set.processes());
        // Giving up on this reply would leave those that never moved marked as running.
        let answers = self.uninterrupted(|session| session.ask_for(asks::Step { set, kind, count }))?;
        self.processes.set_state(
            &answers.clone().split().1.members().processes().intersection(&self.processes.running),
            State::Runnable,
        );
        Ok(answers)
    }

    pub(super) fn uninterrupted<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let flag = std::mem::take(&mut self.doorbell.interrupted);
        let result = work(self);
        self.doorbell.interrupted = flag;
        result
    }

    /// Whether a blocking command is over: no target runs, or with `any` one has stopped.
    pub fn has_settled(&self, targets: &IdSet, any: bool) -> bool {
        let running = targets.intersection(&self.processes.running);
        (running.is_empty() || any && running != *targets) && !self.events.settling.intersects(&self.processes.running)
    }

    fn wait_until_not_running(&mut self, processes: &IdSet) -> Result<()> {
        if !self.pump_until(PATIENCE, |session| session.has_settled(processes, false))? {
            self.warn(format!(
                "{} has not stopped yet; it may be stuck in the kernel",
                processes.intersection(&self.processes.running)
            ));
        }
        self.flush_events();
        Ok(())
    }

    /// Returns once they have stopped. The user is told where.
    pub fn halt(&mut self, processes: &IdSet) -> Result<()> {
        let running = processes.intersection(&self.processes.running);
        self.events.halted_aloud = self.events.halted_aloud.union(&running);
        self.tell(Request::Halt(running.clone()));
        self.wait_until_not_running(&running)
    }

    pub fn assign(
        &mut self,
        set: &PtSet,
        each_thread: bool,
        text: &str,
        force: bool,
    ) -> Result<crate::protocol::Outcomes> {
        self.ask_for(asks::Assign { set: set.clone(), each_thread, text: text.to_owned(), force })
    }

    /// Ends the processes and their children without a word, and returns when they are gone.
    pub(super) fn kill_quietly(&mut self, processes: &IdSet) -> Result<()> {
        // Or the first to go would seem to release the others.
        self.events.barriers.forget(processes);
        let reachable = self.processes.all.difference(&self.processes.unreachable);
        self.give_up(|node, _| {
            node.processes.intersects(processes) && node.processes.difference(&reachable).is_subset(processes)
        });
        self.events.killed = self.events.killed.union(processes);
        self.launches.mute(processes);
        self.tell(Request::Kill(processes.clone()));
        let left = |session: &Self| processes.intersection(&session.processes.live());
        if !self.pump_until(PATIENCE, |session| left(session).is_empty())? {
            return Err(
                format!("{} was killed but has not ended yet; it may be stuck in the kernel", left(self)).into()
            );
        }
        Ok(())
    }

    pub fn kill(&mut self, processes: &IdSet) -> Result<()> {
        for (launcher, others) in self.launches.dependants(processes) {
            self.warn(format!("{launcher} ends a job that loses a rank, so {others} will end too"));
        }
        self.kill_quietly(processes)?;
        self.events.add(&PtSet::whole(processes), ProcessEvent::Killed);
        self.flush_events();
        Ok(())
    }

    /// Lets live processes go, closes cores, and forgets them all.
    pub fn detach(&mut self, processes: &IdSet) -> Result<()> {
        self.tell(Request::Detach(processes.clone()));
        let is_gone = self.pump_until(PATIENCE, |session| !processes.intersects(&session.processes.live()))?;
        self.processes.forget(&processes.difference(&self.processes.live()));
        let all = self.processes.all.clone();
        self.dismiss(|node| node.launch.is_none() && !node.processes.intersects(&all));
        self.see_nodes_out(PATIENCE);
        self.flush_events();
        if is_gone {
            Ok(())
        } else {
            Err(format!(
                "{} has not stopped yet; it is let go when it does",
                processes.intersection(&self.processes.live())
            )
            .into())
        }
    }

    /// Queues bytes for a process's standard input, and returns how many are still waiting.
    pub fn feed(&mut self, process: u32, bytes: Vec<u8>) -> Result<usize> {
        match self.ask(Request::Feed(asks::Feed { process: ProcessId(process), bytes }))? {
            Reply::Feed(waiting) => Ok(waiting),
            _ => Err(unexpected_reply()),
        }
    }

    pub fn close_input(&mut self, process: u32) {
        self.tell(Request::CloseInput(ProcessId(process)));
    }

    /// Shows output that has no newline yet, such as a prompt of the program's.
    pub fn flush_output(&mut self, process: u32) {
        self.tell(Request::FlushOutput(ProcessId(process)));
    }
}

//! Resuming, stopping and stepping processes, and their standard input.

use std::time::Duration;

use super::Session;
use super::error::Result;
use super::operation::Operation;
use super::run_state::Transition;
use crate::protocol::{AgentRequest, Outcomes, Policy, StepKind, asks};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::Signal;

/// Only a thread in uninterruptible sleep takes this long to stop or die.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

impl Session {
    /// Resumes those that are runnable. Returns those that now run, which a wait can take as its targets.
    pub fn resume(&mut self, processes: &IdSet) -> IdSet {
        let runnable = processes.intersection(&self.run_state.runnable());
        self.coordinate(Transition::Resumed(runnable.clone()));
        self.tell(AgentRequest::Resume(runnable));
        processes.intersection(&self.table().running())
    }

    pub fn pass_signal(&mut self, signal: Signal) {
        self.tell(AgentRequest::PassSignal(signal));
    }

    pub fn close_input(&mut self, process: ProcessId) {
        self.tell(AgentRequest::CloseInput(process));
    }

    pub fn flush_output(&mut self, process: ProcessId) {
        self.tell(AgentRequest::FlushOutput(process));
    }
}

impl Operation {
    /// Starts a step in each runnable process. The answers say which could not.
    pub async fn step(&self, set: &PtSet, kind: StepKind, count: u32) -> Result<Outcomes> {
        let set = set.within(&self.session().run_state.runnable());
        self.session().coordinate(Transition::Resumed(set.processes()));
        // Giving up on this reply would leave those that never moved marked as running.
        let outcomes = self.uninterrupted().ask(asks::Step { set, kind, count }).await?;
        self.session().coordinate(Transition::NotResumed(outcomes.clone().split().1.members().processes()));
        Ok(outcomes)
    }

    /// Returns once they have stopped. Events tell where.
    pub async fn halt(&self, processes: &IdSet) -> Result<()> {
        let running = processes.intersection(&self.session().table().running());
        self.session().coordinate(Transition::Halt(running.clone()));
        let has_stopped = self.until(PATIENCE, |session| session.run_state.has_settled(&running, false)).await?;
        let mut session = self.session();
        if !has_stopped {
            let late = running.intersection(&session.table().running());
            session.warn(format!("{late} has not stopped yet; it may be stuck in the kernel"));
        }
        session.flush_events();
        Ok(())
    }

    /// `counts_centrally` is the session's own decision, and stays as it is.
    pub async fn set_policy(&self, policy: Policy) -> Result<()> {
        let policy = Policy { counts_centrally: self.session().policy.counts_centrally, ..policy };
        let old = std::mem::replace(&mut self.session().policy, policy.clone());
        if policy == old { Ok(()) } else { self.ask(asks::Configure { policy }).await }
    }
}

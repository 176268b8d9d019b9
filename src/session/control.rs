//! Resuming, stopping and stepping processes, and their standard input.

use std::time::Duration;

use super::Session;
use super::error::{Error, Result};
use super::operation::{Lock, Operation};
use super::run_state::Transition;
use crate::protocol::{AgentRequest, Outcomes, Policy, StepKind, asks};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::Signal;
use crate::target::arch::HAS_FLOAT_TRAPS;

/// Only a thread in uninterruptible sleep takes this long to stop or die.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

impl Session {
    /// Resumes those that are wholly runnable. Returns those that now run.
    pub(super) fn resume(&mut self, processes: &IdSet) -> IdSet {
        let runnable = processes.intersection(&self.run_state.runnable().whole_processes());
        self.coordinate(Transition::Resumed(runnable.clone()));
        self.tell(AgentRequest::Resume(runnable));
        processes.intersection(&self.table().running())
    }

    /// The threads that a resume or a step of `set` moves.
    fn moved_by(&self, set: &PtSet, is_exact: bool) -> PtSet {
        let widened = if is_exact || self.policy.starts_single { set.clone() } else { PtSet::whole(&set.processes()) };
        widened.intersection(&self.run_state.runnable())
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
    /// Resumes those that are runnable. Returns those that now run, which a wait can take as its targets.
    pub async fn resume(&self, set: &PtSet, is_exact: bool) -> Result<PtSet> {
        let _lock = self.lock(Lock::Calls).await?;
        let moving = self.session().moved_by(set, is_exact);
        let whole = moving.whole_processes();
        self.session().resume(&whole);
        let single = moving.without(&whole);
        if !single.is_empty() {
            self.uninterrupted().ask(asks::ResumeThreads { set: single }).await?;
        }
        let session = self.session();
        let table = session.table();
        Ok(match session.policy.stops_single {
            true => set.intersection(&table.running_threads()),
            false => PtSet::whole(&set.processes().intersection(&table.running())),
        })
    }

    /// Starts a step in each runnable process, or with `is_exact` or START_MODEL = SINGLE in each runnable thread.
    /// The answers say which could not.
    pub async fn step(&self, set: &PtSet, kind: StepKind, count: u32, is_exact: bool) -> Result<Outcomes> {
        let each_thread = is_exact || self.session().policy.starts_single;
        let _lock = self.lock(Lock::Calls).await?;
        let moving = self.session().moved_by(set, each_thread);
        let (set, whole) = (set.intersection(&moving), moving.whole_processes());
        self.session().coordinate(Transition::Resumed(whole.clone()));
        // Giving up on this reply would leave those that never moved marked as running.
        let outcomes = self.uninterrupted().ask(asks::Step { set, moving, kind, count, each_thread }).await?;
        let (started, failed) = outcomes.clone().split();
        let unmoved = failed.members().processes().difference(&started.members().processes());
        self.session().coordinate(Transition::NotResumed(unmoved.intersection(&whole)));
        Ok(outcomes)
    }

    /// Returns once they have stopped. Events tell where.
    pub async fn halt(&self, set: &PtSet) -> Result<()> {
        if self.session().going_back.as_mut().map(|it| it.is_halted = true).is_some() {
            return self.until(Duration::MAX, |session| session.going_back.is_none()).await.map(drop);
        }
        let threads = if self.session().policy.stops_single { set.clone() } else { PtSet::whole(&set.processes()) };
        self.halt_threads(threads).await
    }

    /// Those that run are stopped, whatever STOP_MODEL is. They ignore resumes until they are released.
    pub async fn hold(&self, threads: PtSet, is_held: bool) -> Result<()> {
        let threads = threads.within(&self.session().table().live());
        self.session().coordinate(Transition::Hold { threads: threads.clone(), is_held });
        if is_held { self.halt_threads(threads).await } else { Ok(()) }
    }

    pub(super) async fn halt_threads(&self, threads: PtSet) -> Result<()> {
        let running = threads.within(&self.session().table().running());
        let whole = PtSet::whole(&running.whole_processes());
        self.session().coordinate(Transition::Halt(running.clone()));
        let has_stopped = self.until(PATIENCE, |session| session.run_state.has_settled(&whole, false)).await?;
        let mut session = self.session();
        if !has_stopped {
            let late = running.intersection(&session.table().running_threads());
            session.warn(format!("{late} has not stopped yet; it may be stuck in the kernel"));
        }
        session.flush_events();
        Ok(())
    }

    /// `counts_centrally` is the session's own decision, and stays as it is.
    pub async fn set_policy(&self, policy: Policy) -> Result<()> {
        if policy.traps_nan && !HAS_FLOAT_TRAPS {
            return Err(Error::NoFloatTraps);
        }
        let policy = Policy { counts_centrally: self.session().policy.counts_centrally, ..policy };
        let old = std::mem::replace(&mut self.session().policy, policy.clone());
        if policy == old { Ok(()) } else { self.ask(asks::Configure { policy }).await }
    }
}

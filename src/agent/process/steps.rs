//! The steps that the threads of one process are taking. Each counts only its own thread's traps.

use super::Process;
use super::stepping::{Step, StepError, StepProgress};
use crate::actionpoints::Reason;
use crate::agent::run_state::Goal;
use crate::inspect::python::TraceEvent;
use crate::inspect::{OpenRegions, StopPosition, ThreadView};
use crate::protocol::StepKind;
use crate::pt_set::IdSet;
use crate::target::{Address, Tid};

impl Process {
    pub fn is_stepping(&self) -> bool {
        !self.steps.is_empty()
    }

    /// The thread that stands for `wanted`, or with `each` all of them. Idle OpenMP workers come last.
    pub fn stepping_threads(&self, wanted: &IdSet, each: bool) -> Vec<(u32, Tid)> {
        let standing = self.standing(wanted);
        let is_busy = |(_, tid): &(u32, Tid)| !self.info.view(&self.tracee, *tid).is_bystander();
        let one_of = |threads: &[(u32, Tid)]| self.info.representative(&threads.iter().map(|it| it.0).collect());
        if !each && let Some(usual) = one_of(&standing).filter(is_busy) {
            return vec![usual];
        }
        let busy = Vec::from_iter(standing.iter().copied().filter(is_busy));
        let chosen = if busy.is_empty() { standing } else { busy };
        if each { chosen } else { Vec::from_iter(one_of(&chosen)) }
    }

    /// It may end at once: entering an inlined call needs no instruction.
    pub fn start_step(&mut self, tid: Tid, kind: &StepKind, count: u32) -> Result<(), StepError> {
        self.note_start_of_step();
        let position = self.info.position(tid);
        let mut step = Step::new(kind.clone(), count, position.line.is_some() && !self.tracee.has_taken_trap(tid));
        if let Some(chosen) = self.info.threads.get(&tid).and_then(|thread| thread.frame) {
            let frame = self.info.joined_view(&self.tracee, tid, &OpenRegions::default()).numbered_frame(chosen);
            if matches!(kind, StepKind::Finish | StepKind::Until(_)) && frame.is_some_and(|frame| frame.tid != tid) {
                return Err(StepError::OtherThread);
            }
        }
        let progress = step.plan_first(&self.info.context(&self.tracee, tid), &position)?;
        if step.python.is_in_python() && self.has_foreign_tracing() {
            return Err(StepError::ForeignTracing);
        }
        self.continue_step(tid, step, progress);
        Ok(())
    }

    pub fn on_step_trap(&mut self, tid: Tid, address: Address) {
        let Some(mut step) = self.steps.remove(&tid) else { return };
        let progress = step.on_trap(&ThreadView::new(&self.tracee, tid, StopPosition::default()), address);
        self.continue_step(tid, step, progress);
    }

    pub fn on_step_event(&mut self, tid: Tid, event: &TraceEvent) {
        let Some(step) = self.steps.get_mut(&tid) else { return };
        // A step in Python has no trap that another run could find again.
        self.trail.is_at_landmark = false;
        let Some(progress) = step.on_python_event(&self.tracee, tid, event) else { return };
        self.steps.remove(&tid).into_iter().for_each(|step| self.continue_step(tid, step, progress.clone()));
    }

    fn continue_step(&mut self, tid: Tid, mut step: Step, mut progress: StepProgress) {
        loop {
            let position = match progress {
                StepProgress::Going => break,
                // It must go on to the end of the region, where the others will wait for it.
                StepProgress::Idle if self.is_stepping() => return,
                StepProgress::Idle => {
                    step.remaining = 0;
                    StopPosition::default()
                }
                StepProgress::Arrived(position) => position,
            };
            step.remaining = step.remaining.saturating_sub(1);
            if step.remaining == 0 {
                self.info.threads.entry(tid).and_modify(|thread| (thread.position, thread.frame) = (position, None));
                let cause = step.cause(&self.info.context(&self.tracee, tid));
                return self.stop_for(tid, cause);
            }
            progress = step.begin(&ThreadView::new(&self.tracee, tid, position.clone()), &position);
        }
        self.steps.insert(tid, step);
        self.plant_steps();
    }

    fn plant_steps(&mut self) {
        let sites = self.steps.values().flat_map(Step::addresses).map(|address| (address, Reason::Step));
        self.set_sites(|reason| *reason == Reason::Step, sites.collect());
        self.has_step_sites = self.is_stepping();
        self.update_python();
    }

    pub fn cancel_steps(&mut self, is_over: impl Fn(&Self, Tid) -> bool) {
        let over: Vec<Tid> = self.steps.keys().copied().filter(|&tid| is_over(self, tid)).collect();
        self.steps.retain(|tid, _| !over.contains(tid));
        if self.has_step_sites {
            self.plant_steps();
        }
    }

    pub fn end_step_with_thread(&mut self, tid: Tid, stops_single: bool) {
        if self.steps.remove(&tid).is_some() && !self.is_stepping() {
            self.plant_steps();
            if stops_single { self.tracee.request_stop() } else { self.stop_to(Goal::Halt) }
        }
    }
}

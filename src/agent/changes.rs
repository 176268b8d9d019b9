//! Changes a process for `assign`, `return` and `jump`.

use super::Agent;
use super::meter::Meter;
use super::subjects::{Subject, Subjects};
use crate::actionpoints;
use crate::inspect::{Assignment, Context, InspectError};
use crate::protocol::{Change, Outcomes, asks};
use crate::pt_set::ProcessId;

pub(super) fn plan(change: &Change, context: &Context<'_>) -> Result<Assignment, InspectError> {
    match change {
        Change::Assign { text, force } => context.assignment(text, *force),
        Change::Write(address, bytes) => Ok(Assignment::of_bytes(*address, bytes.clone())),
        Change::Return(value) => context.forced_return(value.as_ref().map(|it| it.read(context.language)).transpose()?),
        Change::Jump(location) => {
            let places = actionpoints::resolve(location, context.thread.target.modules());
            context.jump(&places.into_iter().map(|(address, _)| address).collect::<Vec<_>>())
        }
    }
}

impl Agent {
    /// Everything is planned before anything is changed, so that each thread's value comes from the old state.
    pub(super) fn change(&mut self, ask: &asks::Change) -> Outcomes {
        let asks::Change { set, each_thread, change, fetched, is_trial } = ask;
        let (mut plans, mut answers, meter) = (Vec::new(), Outcomes::default(), Meter::default());
        let (present, named) = (self.present(&set.processes()), self.present(&change.processes_named()));
        let subjects = Subjects::new(present, named, &meter, self.rules.policy.counts_centrally.then_some(fetched));
        let mut plan = |subject: &Subject<'_>, tid| {
            if !subject.has_stopped(tid) {
                return Err(InspectError::Running);
            }
            plans.push((subject.info.id, subject.offering_calls(tid, &subjects, |context| plan(change, context))?));
            Ok(())
        };
        subjects.ask_each((set, *each_thread), &mut answers, |_, outcome| outcome, |it, tid| Some(plan(it, tid)));
        for (id, plan) in plans.into_iter().filter(|_| !is_trial) {
            self.apply(id, plan).unwrap_or_else(|error| answers.add_process(id.0, Err(error)));
        }
        answers
    }

    pub(super) fn apply(&mut self, id: ProcessId, plan: Assignment) -> Result<(), InspectError> {
        let Some(process) = self.live.get_mut(&id) else {
            return self.cores.get_mut(&id).map_or(Ok(()), |(info, _)| plan.apply(None, &mut info.variables));
        };
        let redirected = plan.redirected();
        let outcome = plan.apply(Some(&mut process.tracee), &mut process.info.variables);
        if let Some((tid, thread)) = redirected.and_then(|tid| Some((tid, process.info.threads.get_mut(&tid)?))) {
            (thread.position, thread.frame) = Default::default();
            process.drop_returned_watchpoints(tid);
        }
        process.refresh_watchpoints();
        outcome
    }
}

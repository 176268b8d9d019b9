//! Why each thread of a process stands still, and what is to happen once they all do. Nothing here touches the process.

use crate::actionpoints::ActionpointId;
use crate::inspect::StopPosition;
use crate::protocol::Cause;
use crate::target::Tid;

/// Why one thread has made its process stop.
#[derive(Clone, Debug, PartialEq)]
enum StopReason {
    /// The session is to hear of it.
    Report(Cause),
    /// It is at a breakpoint with a count, and the session has not yet said whether this hit fires.
    AwaitsVerdict(ActionpointId, StopPosition),
    /// A watched value changed during its system call. Another thread's trap may still explain that.
    SuspectedWrite,
    /// It is at MPI_Finalize or exit, and the heap has not been scanned yet.
    AwaitsScan,
}

/// What the session wants of the whole process. A later variant overrides an earlier one, never the reverse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Goal {
    /// It runs on unless a thread has something to report.
    #[default]
    Run,
    /// It is to stand still for a moment, with no notice.
    Pause,
    /// It does so now, and for no other reason.
    Paused,
    /// It is to be reported as stopped, even if no thread has a reason.
    Halt,
    Detach,
}

/// What to do with a process whose threads all stand still.
#[derive(Debug, PartialEq)]
pub(super) enum Next {
    Resume,
    /// For a verdict or a scan, or for the end of a pause.
    Wait,
    /// With no causes, it was simply halted.
    Report(Vec<(Tid, Cause)>),
    Detach,
}

#[derive(Default)]
pub(super) struct RunState {
    goal: Goal,
    /// In the order in which they came. Threads that trap together all add to this before anything is reported.
    reasons: Vec<(Tid, StopReason)>,
}

impl RunState {
    pub fn goal(&self) -> Goal {
        self.goal
    }

    pub fn aim_for(&mut self, goal: Goal) {
        self.goal = self.goal.max(goal);
    }

    /// Returns whether the process stood still only for the pause.
    pub fn end_pause(&mut self) -> bool {
        let was_paused = self.goal == Goal::Paused;
        if was_paused || self.goal == Goal::Pause {
            self.goal = Goal::Run;
        }
        was_paused
    }

    pub fn add_cause(&mut self, tid: Tid, cause: Cause) {
        self.reasons.push((tid, StopReason::Report(cause)));
    }

    pub fn has_cause(&self, wanted: &Cause) -> bool {
        self.reasons.iter().any(|(_, reason)| matches!(reason, StopReason::Report(cause) if cause == wanted))
    }

    /// Whether a thread stands still for a hit of this actionpoint.
    pub fn is_stopping_for(&self, wanted: ActionpointId) -> bool {
        self.reasons.iter().any(|(_, reason)| match reason {
            StopReason::Report(Cause::Barrier(id) | Cause::ThreadBarrier { id, .. } | Cause::BadCondition(id, _))
            | StopReason::AwaitsVerdict(id, _) => *id == wanted,
            StopReason::Report(cause) => cause.fired().contains(&wanted),
            StopReason::SuspectedWrite | StopReason::AwaitsScan => false,
        })
    }

    pub fn await_verdict(&mut self, tid: Tid, id: ActionpointId, position: StopPosition) {
        self.reasons.push((tid, StopReason::AwaitsVerdict(id, position)));
    }

    pub fn awaits_verdict(&self) -> bool {
        self.reasons.iter().any(|(_, reason)| matches!(reason, StopReason::AwaitsVerdict(..)))
    }

    pub fn await_scan(&mut self, tid: Tid) {
        self.reasons.push((tid, StopReason::AwaitsScan));
    }

    pub fn awaits_scan(&self) -> bool {
        self.scan_asker().is_some()
    }

    pub fn scan_asker(&self) -> Option<Tid> {
        self.reasons.iter().find(|(_, reason)| *reason == StopReason::AwaitsScan).map(|&(tid, _)| tid)
    }

    /// Returns a thread that was waiting for it.
    pub fn end_scan(&mut self) -> Option<Tid> {
        self.reasons.extract_if(.., |(_, reason)| *reason == StopReason::AwaitsScan).last().map(|(tid, _)| tid)
    }

    /// Whether nothing can be reported before a verdict or a scan.
    pub fn is_held_up(&self) -> bool {
        self.awaits_verdict() || self.awaits_scan()
    }

    /// Verdicts come in the order of the hits.
    pub fn take_oldest_hit(&mut self) -> Option<(Tid, ActionpointId, StopPosition)> {
        match self.reasons.extract_if(.., |(_, reason)| matches!(reason, StopReason::AwaitsVerdict(..))).next()? {
            (tid, StopReason::AwaitsVerdict(id, position)) => Some((tid, id, position)),
            _ => None,
        }
    }

    /// The breakpoint replaces a step that ended at the same place.
    pub fn fire(&mut self, tid: Tid, id: ActionpointId) {
        self.reasons.retain(|reason| *reason != (tid, StopReason::Report(Cause::Stepped)));
        self.add_cause(tid, Cause::Breakpoints(vec![id]));
    }

    /// Only the first thread to be suspected counts.
    pub fn suspect_write(&mut self, tid: Tid) {
        if self.reasons.iter().all(|(_, reason)| *reason != StopReason::SuspectedWrite) {
            self.reasons.push((tid, StopReason::SuspectedWrite));
        }
    }

    pub fn take_suspect(&mut self) -> Option<Tid> {
        self.reasons.extract_if(.., |(_, reason)| *reason == StopReason::SuspectedWrite).next().map(|(tid, _)| tid)
    }

    /// Its verdicts are still to come, and must not be given to other threads.
    pub fn on_thread_ended(&mut self, tid: Tid) {
        self.reasons.retain(|(thread, reason)| *thread != tid || !matches!(reason, StopReason::Report(_)));
    }

    /// As when every thread has ended.
    pub fn on_exec(&mut self) {
        self.reasons.retain(|(_, reason)| matches!(reason, StopReason::AwaitsVerdict(..)));
    }

    /// Whether `next` is certain to give `Detach`, or to be held up.
    pub fn is_decided(&self) -> bool {
        self.goal == Goal::Detach || self.is_held_up()
    }

    pub fn has_news(&self) -> bool {
        self.reasons.iter().any(|(_, reason)| matches!(reason, StopReason::Report(cause) if !cause.is_end_of_step()))
    }

    /// The threads that have something to report.
    pub fn threads_with_causes(&self) -> impl Iterator<Item = Tid> {
        self.reasons.iter().filter(|(_, reason)| matches!(reason, StopReason::Report(_))).map(|(tid, _)| *tid)
    }

    /// Call when every thread stands still. The end of a step is not reported while `others_step`.
    pub fn next(&mut self, others_step: bool) -> Next {
        match self.goal {
            Goal::Detach => return Next::Detach,
            _ if self.is_held_up() => return Next::Wait,
            _ => {}
        }
        let can_wait =
            |(_, reason): &(Tid, StopReason)| matches!(reason, StopReason::Report(cause) if cause.is_end_of_step());
        let is_due = !others_step || self.goal == Goal::Halt || !self.reasons.iter().all(can_wait);
        let reported = self.reasons.extract_if(.., |(_, reason)| is_due && matches!(reason, StopReason::Report(_)));
        let cause = |(tid, reason)| if let StopReason::Report(cause) = reason { Some((tid, cause)) } else { None };
        let causes: Vec<_> = reported.filter_map(cause).collect();
        let next;
        (self.goal, next) = match self.goal {
            _ if !causes.is_empty() || self.goal == Goal::Halt => (Goal::Run, Next::Report(causes)),
            Goal::Pause | Goal::Paused => (Goal::Paused, Next::Wait),
            _ => (Goal::Run, Next::Resume),
        };
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hit(id: u32) -> Cause {
        Cause::Breakpoints(vec![ActionpointId(id)])
    }

    #[test]
    fn a_halt_outlasts_a_pause_that_comes_and_goes_in_either_order() {
        for goals in [[Goal::Halt, Goal::Pause], [Goal::Pause, Goal::Halt]] {
            let mut state = RunState::default();
            goals.into_iter().for_each(|goal| state.aim_for(goal));
            assert!(!state.end_pause());
            assert_eq!([state.next(false), state.next(false)], [Next::Report(Vec::new()), Next::Resume]);
        }
    }

    #[test]
    fn the_verdict_for_a_thread_that_has_ended_goes_to_no_other() {
        let mut state = RunState::default();
        state.await_verdict(Tid(1), ActionpointId(7), StopPosition::default());
        state.add_cause(Tid(1), Cause::Stepped);
        state.await_verdict(Tid(2), ActionpointId(8), StopPosition::default());
        state.on_thread_ended(Tid(1));
        assert_eq!(state.take_oldest_hit().map(|(tid, ..)| tid), Some(Tid(1)));
        assert_eq!(state.next(false), Next::Wait);
        assert_eq!(state.take_oldest_hit().map(|(tid, ..)| tid), Some(Tid(2)));
        assert_eq!(state.next(false), Next::Resume);
    }

    #[test]
    fn a_breakpoint_that_fires_replaces_only_its_own_threads_step() {
        let mut state = RunState::default();
        state.add_cause(Tid(1), Cause::Stepped);
        state.add_cause(Tid(2), hit(3));
        state.fire(Tid(1), ActionpointId(7));
        assert_eq!(state.next(false), Next::Report(vec![(Tid(2), hit(3)), (Tid(1), hit(7))]));
    }

    #[test]
    fn a_finished_step_waits_for_the_others_but_not_past_a_hit() {
        let mut state = RunState::default();
        state.add_cause(Tid(1), Cause::Stepped);
        assert_eq!(state.next(true), Next::Resume);
        assert_eq!(Vec::from_iter(state.threads_with_causes()), [Tid(1)]);
        state.add_cause(Tid(2), hit(3));
        assert_eq!(state.next(true), Next::Report(vec![(Tid(1), Cause::Stepped), (Tid(2), hit(3))]));
    }

    #[test]
    fn a_detach_waits_for_no_verdict() {
        let mut state = RunState::default();
        state.await_verdict(Tid(1), ActionpointId(7), StopPosition::default());
        [Goal::Detach, Goal::Halt].into_iter().for_each(|goal| state.aim_for(goal));
        assert_eq!(state.next(false), Next::Detach);
    }
}

//! Each test gives the coordinator the transitions of one race, in the order that would go wrong.

use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;

use super::partition::Partition;
use super::*;
use crate::actionpoints::{Actionpoint, ActionpointId, Kind};
use crate::debuginfo::{Location, Spot};
use crate::inspect::FrameInfo;
use crate::protocol::{Cause, Fault, Stop};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::Signal;
use crate::target::live::Exit;

const BREAK: ActionpointId = ActionpointId(0);
const BARRIER: ActionpointId = ActionpointId(1);

/// A job of processes 0 to 3.
struct Job {
    coordinator: Coordinator,
    actionpoints: BTreeMap<ActionpointId, Actionpoint>,
}

fn ids<const N: usize>(processes: [u32; N]) -> IdSet {
    processes.into_iter().collect()
}

fn all() -> IdSet {
    IdSet::range(0, 3)
}

fn stop(cause: Cause) -> Stop {
    Stop { cause, frame: FrameInfo::default(), is_in_mpi: false }
}

fn hit() -> Cause {
    Cause::Breakpoints(vec![BREAK])
}

fn crash() -> Cause {
    Cause::Failed(Fault::Abort(1).into())
}

fn report(processes: IdSet, event: ProcessEvent) -> Decision {
    Decision::Report(PtSet::whole(&processes), event.into())
}

fn stopped(processes: IdSet, cause: Cause) -> Decision {
    report(processes, ProcessEvent::Stopped(stop(cause)))
}

fn satisfied(processes: IdSet) -> Decision {
    report(processes, ProcessEvent::BarrierSatisfied(BARRIER, FrameInfo::default()))
}

impl Job {
    fn starting() -> Self {
        let mut job = Self { coordinator: Coordinator::default(), actionpoints: BTreeMap::new() };
        job.coordinator.table.set_executable(&all(), Path::new("app"));
        job.give(Transition::Launched(all()));
        job.define(BREAK, IdSet::default());
        job.define(BARRIER, IdSet::default());
        job
    }

    fn running() -> Self {
        let mut job = Self::starting();
        job.give(Transition::Started(all()));
        job
    }

    /// The coordinator reads only an actionpoint's sets.
    fn define(&mut self, id: ActionpointId, stop_set: IdSet) {
        let location = Location { module: None, file: None, spot: Spot::Line(1) };
        let (kind, everyone) = (Kind::Barrier { location, holds_threads: false }, PtSet::whole(&all()));
        let stop_set = PtSet::whole(&stop_set);
        self.actionpoints.insert(
            id,
            Actionpoint {
                id,
                kind,
                reaction: Default::default(),
                trigger: everyone.clone(),
                enabled: everyone,
                stop_set,
            },
        );
    }

    fn give(&mut self, transition: Transition) -> Vec<Decision> {
        self.coordinator
            .handle(transition, &Definitions { actionpoints: &self.actionpoints, jobs: &[all()], stops_single: false })
    }

    fn stop(&mut self, processes: IdSet, cause: Cause) -> Vec<Decision> {
        self.give(Transition::Stopped([(PtSet::whole(&processes), stop(cause))].into_iter().collect()))
    }

    fn exit(&mut self, processes: IdSet, exit: Exit) -> Vec<Decision> {
        self.give(Transition::Exited([(PtSet::whole(&processes), exit)].into_iter().collect()))
    }

    /// Thread 0 of process 0 arrives at the barrier, while its thread 1 hits the breakpoint.
    fn arrive_and_hit(&mut self) -> Vec<Decision> {
        let stops = [(thread(0), stop(Cause::Barrier(BARRIER))), (thread(1), stop(hit()))];
        self.give(Transition::Stopped(stops.into_iter().collect()))
    }
}

fn thread(number: u32) -> PtSet {
    PtSet::product(&ids([0]), &ids([number]))
}

#[test]
fn a_hit_that_crosses_a_halt_is_told_as_a_hit() {
    let mut job = Job::running();
    assert_eq!(job.give(Transition::Halt(PtSet::whole(&all()))), [Decision::Halt(all())]);
    assert_eq!(job.stop(ids([1]), hit()), [stopped(ids([1]), hit())]);
    assert_eq!(job.stop(ids([0, 2, 3]), Cause::Halted), [stopped(ids([0, 2, 3]), Cause::Halted)]);
    assert!(job.coordinator.has_settled(&PtSet::whole(&all()), false));
}

#[test]
fn a_halt_that_a_hit_overtook_does_not_make_the_next_stop_the_users() {
    let mut job = Job::running();
    job.give(Transition::Halt(PtSet::whole(&ids([1]))));
    job.stop(ids([1]), hit());
    job.give(Transition::Resumed(ids([1])));
    assert_eq!(job.stop(ids([0]), crash())[0], Decision::Halt(ids([1, 2, 3])));
    assert_eq!(job.stop(ids([1]), Cause::Halted), [report(ids([1]), ProcessEvent::StoppedAlong(FrameInfo::default()))]);
}

#[test]
fn a_wait_outlasts_the_stop_set_even_if_a_member_exits_instead() {
    let mut job = Job::running();
    job.define(BREAK, ids([0, 1, 2]));
    assert_eq!(job.stop(ids([0]), hit()), [Decision::Halt(ids([1, 2])), stopped(ids([0]), hit())]);
    job.stop(ids([1]), Cause::Halted);
    assert!(!job.coordinator.has_settled(&PtSet::whole(&ids([0])), false));
    assert_eq!(job.exit(ids([2]), Exit::Status(0)), [report(ids([2]), ProcessEvent::Exited(Exit::Status(0)))]);
    assert!(job.coordinator.has_settled(&PtSet::whole(&ids([0])), false));
}

#[test]
fn a_second_failure_halts_nobody_twice_and_is_merged_with_the_first() {
    let mut job = Job::running();
    job.stop(ids([2]), crash());
    assert_eq!(job.stop(ids([0]), crash()), [stopped(ids([0]), crash())]);
    let failures: Vec<_> = job.coordinator.failures().iter().map(|failure| failure.0.processes()).collect();
    assert_eq!(failures, [ids([0, 2])]);
}

#[test]
fn a_stub_is_halted_only_once_it_runs_its_program() {
    let mut job = Job::starting();
    job.give(Transition::Started(ids([0, 1])));
    assert_eq!(job.stop(ids([0]), crash())[0], Decision::Halt(ids([1])));
    job.stop(ids([1]), Cause::Halted);
    assert!(!job.coordinator.has_settled(&PtSet::whole(&ids([0])), false));
    assert_eq!(job.give(Transition::Started(ids([2, 3]))), [Decision::Halt(ids([2, 3]))]);
}

#[test]
fn the_users_halt_during_a_launch_is_not_lost() {
    let mut job = Job::starting();
    assert_eq!(job.give(Transition::Halt(PtSet::whole(&ids([3])))), []);
    assert_eq!(job.give(Transition::Started(all())), [Decision::Halt(ids([3]))]);
    assert_eq!(job.stop(ids([3]), Cause::Halted), [stopped(ids([3]), Cause::Halted)]);
}

#[test]
fn a_kill_stays_quiet_across_a_stop_and_a_resume_but_not_into_the_next_run() {
    let (mut job, killed) = (Job::running(), Exit::Killed(Signal(libc::SIGKILL)));
    job.give(Transition::Kill(all()));
    job.stop(ids([1]), hit());
    job.give(Transition::Resumed(ids([1])));
    assert_eq!(job.exit(all(), killed), []);
    assert_eq!(job.coordinator.exits(), []);
    job.give(Transition::Launched(all()));
    assert_eq!(job.exit(ids([1]), killed), [report(ids([1]), ProcessEvent::Exited(killed))]);
}

#[test]
fn killing_a_job_at_a_barrier_does_not_satisfy_it() {
    let mut job = Job::running();
    job.stop(ids([0, 1, 2]), Cause::Barrier(BARRIER));
    job.give(Transition::Kill(all()));
    assert_eq!(job.exit(ids([3]), Exit::Killed(Signal(libc::SIGKILL))), []);
}

#[test]
fn the_exit_of_the_last_member_satisfies_a_barrier() {
    let mut job = Job::running();
    assert_eq!(job.stop(ids([0, 1, 2]), Cause::Barrier(BARRIER)), []);
    assert_eq!(job.coordinator.runnable().processes(), IdSet::default());
    let decisions = job.exit(ids([3]), Exit::Status(0));
    assert_eq!(decisions[1..], [Decision::BarrierShrank(BARRIER, ids([3])), satisfied(ids([0, 1, 2]))]);
    assert_eq!(job.coordinator.runnable().processes(), ids([0, 1, 2]));
}

#[test]
fn an_arrival_that_crosses_the_barriers_deletion_is_not_held() {
    let mut job = Job::running();
    job.actionpoints.remove(&BARRIER);
    job.give(Transition::ActionpointsChanged);
    assert_eq!(job.stop(ids([2]), Cause::Barrier(BARRIER)), []);
    assert_eq!(job.coordinator.runnable().processes(), ids([2]));
}

#[test]
fn each_thread_keeps_its_reason_and_a_held_hit_fires_at_the_release() {
    let mut job = Job::running();
    assert_eq!(job.arrive_and_hit(), []);
    let reasons = &job.coordinator.table.record(ProcessId(0)).unwrap().reasons;
    assert_eq!(*reasons, [(ids([0]), StopReason::Barrier), (ids([1]), StopReason::Breakpoint)]);
    let decisions = job.stop(ids([1, 2, 3]), Cause::Barrier(BARRIER));
    assert_eq!(decisions.last(), Some(&Decision::Report(thread(1), ProcessEvent::Stopped(stop(hit())).into())));
}

#[test]
fn a_held_hit_of_a_deleted_breakpoint_does_not_fire() {
    let mut job = Job::running();
    job.arrive_and_hit();
    job.actionpoints.remove(&BREAK);
    let decisions = job.stop(ids([1, 2, 3]), Cause::Barrier(BARRIER));
    assert_eq!(
        decisions,
        [Decision::Report(
            thread(0).union(&PtSet::whole(&ids([1, 2, 3]))),
            ProcessEvent::BarrierSatisfied(BARRIER, FrameInfo::default()).into()
        )]
    );
}

#[test]
fn a_barrier_waits_for_a_lost_node_until_that_is_given_up() {
    let mut job = Job::running();
    job.give(Transition::NodeLost(ids([3])));
    assert_eq!(job.stop(ids([0, 1, 2]), Cause::Barrier(BARRIER)), []);
    assert!(job.coordinator.has_settled(&PtSet::whole(&all()), false));
    assert_eq!(job.give(Transition::NodeGivenUp(ids([3]))).last(), Some(&satisfied(ids([0, 1, 2]))));
    assert_eq!(job.give(Transition::NodeBack(ids([3]))), []);
    assert_eq!(job.coordinator.table.ready(), ids([3]));
}

#[test]
fn a_node_that_comes_back_has_its_states_again() {
    let mut job = Job::running();
    job.stop(ids([2]), hit());
    job.give(Transition::NodeLost(ids([2, 3])));
    assert_eq!(job.coordinator.table.live(), ids([0, 1]));
    assert_eq!(job.give(Transition::NodeBack(ids([2, 3]))), [report(ids([2, 3]), ProcessEvent::Rejoined)]);
    assert_eq!((job.coordinator.table.running(), job.coordinator.runnable().processes()), (ids([0, 1, 3]), ids([2])));
}

#[test]
fn a_stop_that_comes_before_its_process_has_a_number_is_kept() {
    let mut job = Job::running();
    assert_eq!(job.stop(ids([4]), Cause::Halted), []);
    job.coordinator.table.set_executable(&ids([4]), Path::new("app"));
    assert_eq!(job.give(Transition::CoresOpened(ids([4]))), [stopped(ids([4]), Cause::Halted)]);
    assert_eq!((job.coordinator.table.cores(), job.coordinator.table.live()), (ids([4]), all()));
}

#[test]
fn a_stop_that_crosses_a_detach_brings_no_process_back() {
    let mut job = Job::running();
    job.give(Transition::Detached(ids([3])));
    assert_eq!(job.stop(ids([3]), hit()), []);
    assert_eq!(job.coordinator.table.all(), ids([0, 1, 2]));
}

#[test]
fn a_refused_step_does_not_revive_a_process_that_has_exited() {
    let mut job = Job::running();
    job.exit(ids([0]), Exit::Status(0));
    job.give(Transition::NotResumed(ids([0, 1])));
    assert_eq!((job.coordinator.table.ready(), job.coordinator.runnable().processes()), (ids([0]), ids([1])));
}

#[test]
fn a_forked_childs_failure_stops_its_parents_job() {
    let mut job = Job::running();
    job.coordinator.table.set_executable(&ids([4]), Path::new("app"));
    job.give(Transition::Forked { parent: ProcessId(2), child: ProcessId(4) });
    assert_eq!(job.stop(ids([4]), crash())[0], Decision::Halt(all()));
}

proptest! {
    #[test]
    fn a_partition_agrees_with_a_map(steps in prop::collection::vec((0..3, 0..12u32, 0..12u32, 0..4u8), 0..40)) {
        let (mut partition, mut map) = (Partition::default(), BTreeMap::new());
        for (step, first, last, value) in steps {
            let set = IdSet::range(first, last);
            match step {
                0 => {
                    partition.set(&set, value);
                    map.extend(set.iter().map(|id| (id, value)));
                }
                1 => {
                    partition.update(&set, |old| (old + value) % 4);
                    map.iter_mut().filter(|(id, _)| set.contains(**id)).for_each(|(_, old)| *old = (*old + value) % 4);
                }
                _ => {
                    partition.remove(&set);
                    map.retain(|id, _| !set.contains(*id));
                }
            }
            let members = |value| map.iter().filter(|entry| *entry.1 == value).map(|entry| *entry.0).collect::<IdSet>();
            let expected: Vec<_> = (0..4).map(|value| (members(value), value)).filter(|it| !it.0.is_empty()).collect();
            let mut parts = partition.parts().to_vec();
            parts.sort_by_key(|part| part.1);
            prop_assert_eq!(parts, expected);
        }
    }
}

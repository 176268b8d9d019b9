//! Acts on the agent's notices, and holds events back a moment so that ranks that do the same print once.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::processes::State;
use super::{ProcessEvent, Session, SessionEvent};
use crate::actionpoints::{ActionpointId, Barriers, Kind};
use crate::inspect::FrameInfo;
use crate::protocol::network::NodeId;
use crate::protocol::{Cause, Failure, Fault, Notice, Request, Stop, Stream};
use crate::pt_set::{Classes, IdSet, PtSet};
use crate::target::SignalInfo;
use crate::target::live::Exit;

/// While ranks are running, events wait for this much quiet, but never longer than the second.
const QUIET: Duration = Duration::from_millis(200);
const LONGEST_HOLD: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Events {
    pending: Classes<ProcessEvent>,
    /// When the first and the last of them came.
    times: Option<(Instant, Instant)>,
    pub barriers: Barriers,
    /// Where each held process stands, and the breakpoints there, which fire when it is let go.
    held_at: Classes<FrameInfo>,
    deferred: Classes<Stop>,
    /// For each barrier, the members whose exits have been mentioned.
    dropped: HashMap<ActionpointId, IdSet>,
    /// Being halted by hpd's own decision. A blocking command waits for them too.
    pub settling: IdSet,
    /// Being halted by the user, who is told where they stop.
    pub halted_aloud: IdSet,
    /// Being killed by the user.
    pub killed: IdSet,
    /// Of the processes that are still stopped for them, in order.
    pub failures: Vec<(PtSet, Failure, FrameInfo)>,
    /// Since the last `run`, in order.
    pub exits: Vec<(IdSet, Exit)>,
    /// Since the last `run`, at the breakpoints that the session counts for.
    pub arrivals: HashMap<ActionpointId, u64>,
}

impl Events {
    pub fn add(&mut self, set: &PtSet, happening: ProcessEvent) {
        if !set.is_empty() {
            self.pending.add_set(set, happening);
            self.times = Some((self.times.map_or_else(Instant::now, |times| times.0), Instant::now()));
        }
    }

    /// Messages may differ in a number that is each rank's own, so the first stands for all.
    fn add_failure(&mut self, set: &PtSet, failure: &Failure, frame: &FrameInfo) {
        let kind = |failure: &Failure| match &failure.fault {
            Fault::Signal(info) => Fault::Signal(SignalInfo { address: None, ..*info }),
            other => other.clone(),
        };
        match self.failures.iter_mut().find(|known| kind(&known.1) == kind(failure) && known.2 == *frame) {
            Some(known) => known.0 = known.0.union(set),
            None => self.failures.push((set.clone(), failure.clone(), frame.clone())),
        }
    }

    pub fn time_until_due(&self) -> Duration {
        self.times.map_or(LONGEST_HOLD, |(first, last)| {
            (last + QUIET).min(first + LONGEST_HOLD).saturating_duration_since(Instant::now())
        })
    }
}

/// Takes the part of `classes` that lies in these processes.
fn take_part<T: Clone + Eq + std::hash::Hash>(classes: &mut Classes<T>, processes: &IdSet) -> Vec<(PtSet, T)> {
    let all = std::mem::take(classes).into_sorted();
    let rest = all.iter().map(|(set, answer)| (set.difference(&PtSet::whole(processes)), answer.clone()));
    *classes = rest.filter(|(set, _)| !set.is_empty()).collect();
    all.into_iter().map(|(set, answer)| (set.within(processes), answer)).filter(|(set, _)| !set.is_empty()).collect()
}

fn reason(cause: &Cause) -> String {
    match cause {
        Cause::Halted => "halt".to_owned(),
        Cause::Breakpoints(_) | Cause::BadCondition(..) => "breakpoint".to_owned(),
        Cause::Barrier(_) => "barrier".to_owned(),
        Cause::Watchpoint { .. } => "watchpoint".to_owned(),
        Cause::Stepped | Cause::Returned { .. } => "step".to_owned(),
        Cause::Failed(failure) => match failure.fault {
            Fault::Signal(info) => info.signal.to_string(),
            Fault::Abort(_) => "MPI_Abort".to_owned(),
            Fault::MpiError(_) | Fault::FortranError(_) => "error".to_owned(),
        },
    }
}

impl Session {
    pub fn held(&self) -> IdSet {
        self.events.barriers.held()
    }

    /// The processes with events that are being held back.
    pub fn untold(&self) -> IdSet {
        self.events.pending.members().processes()
    }

    pub fn flush_events(&mut self) {
        if self.events.times.take().is_some() {
            let mut events = std::mem::take(&mut self.events.pending).into_sorted();
            events.sort_by_key(|(set, happening)| (happening.order(), set.first()));
            self.announce(SessionEvent::Events(events));
        }
    }

    /// `node` is `None` for the local agent.
    pub(super) fn on_notice(&mut self, notice: Notice, node: Option<NodeId>) {
        match notice {
            Notice::Progress { .. } => {}
            Notice::Arrived { hello, pid, failure } => self.on_arrival(&hello, pid, failure, node),
            Notice::Counted { process, id } => self.on_counted(process.0, id),
            Notice::Started(processes) => self.on_started(&processes),
            Notice::Replaced { process, executable } => {
                self.processes.set_executable(&IdSet::one(process.0), &executable);
                self.events.add(&PtSet::process(process.0), ProcessEvent::Replaced(executable));
            }
            Notice::WrongMpi(process, flavour) => self.on_wrong_mpi(process.0, flavour),
            Notice::Unstartable(process, why) => self.on_unstartable(process.0, why),
            Notice::Alone(process) => self.on_alone(process.0),
            Notice::Finalizing(process, survey) => _ = self.probing.finalized.insert(process.0, *survey),
            Notice::Forked { parent, pid, executable } => self.on_fork(parent.0, pid, &executable, node),
            Notice::Stopped(stops) => self.on_stops(stops),
            Notice::Exited(exits) => self.on_exits(exits),
            Notice::Detached(processes) => self.on_detached(&processes),
            Notice::Output { process, stream, lines } => {
                let is_redirected =
                    node.is_some() && stream == Stream::Out && self.launches.redirect(process.0, &lines);
                if !is_redirected {
                    self.announce(SessionEvent::Output { process: process.0, stream, lines });
                }
            }
            Notice::Logged { set, id, value, language } => {
                if let Some(Kind::Break { log: Some(log), .. }) =
                    self.actionpoints.get(&id).map(|actionpoint| &actionpoint.kind)
                {
                    self.announce(SessionEvent::Logged { set, id, expression: log.text.clone(), value, language });
                }
            }
            Notice::Warnings(warnings) => {
                warnings.into_sorted().into_iter().for_each(|(set, warning)| self.warn(format!("{set} {warning}")))
            }
        }
    }

    fn on_stops(&mut self, stops: Classes<Stop>) {
        self.processes.set_state(&stops.members().processes(), State::Runnable);
        let (stops, mut arrived) = (stops.into_sorted(), IdSet::default());
        for (set, stop) in &stops {
            self.processes.add_reason(set, &reason(&stop.cause));
            if let Cause::Barrier(id) = stop.cause {
                arrived = arrived.union(&set.processes());
                self.events.barriers.arrive(id, &set.processes());
                self.events.held_at.add_set(set, stop.frame.clone());
            }
            if let Cause::Failed(failure) = &stop.cause {
                self.events.add_failure(set, failure, &stop.frame);
            }
        }
        for (set, stop) in stops {
            let waiting =
                if matches!(stop.cause, Cause::Breakpoints(_)) { set.within(&arrived) } else { PtSet::default() };
            self.events.deferred.add_set(&waiting, stop.clone());
            self.fire(&set.difference(&waiting), stop);
        }
        self.settle_barriers();
    }

    /// Tells of a stop, and stops whatever must stop with it.
    fn fire(&mut self, set: &PtSet, stop: Stop) {
        let others = match &stop.cause {
            _ if set.is_empty() => return,
            Cause::Barrier(_) => return,
            Cause::Halted => {
                let aloud = set.within(&self.events.halted_aloud);
                self.events.add(&set.difference(&aloud), ProcessEvent::StoppedAlong(stop.frame.clone()));
                return self.events.add(&aloud, ProcessEvent::Stopped(stop));
            }
            Cause::Breakpoints(ids) => self.stop_sets(ids),
            Cause::BadCondition(id, _) | Cause::Watchpoint { id, .. } => self.stop_sets(&[*id]),
            // The failing rank is held before it dies, so the launcher has not noticed anything.
            Cause::Failed(_) => self.whole_job_of(&set.processes()),
            _ => IdSet::default(),
        };
        self.stop_along(&others);
        self.events.add(set, ProcessEvent::Stopped(stop));
    }

    fn stop_sets(&self, ids: &[ActionpointId]) -> IdSet {
        ids.iter()
            .filter_map(|id| self.actionpoints.get(id))
            .fold(IdSet::default(), |all, actionpoint| all.union(&actionpoint.stop_set.processes()))
    }

    fn stop_along(&mut self, processes: &IdSet) {
        let running = processes.intersection(&self.processes.running).difference(&self.events.settling);
        if !running.is_empty() {
            self.events.settling = self.events.settling.union(&running);
            self.tell(Request::Halt(running.difference(&self.launches.unstarted())));
        }
    }

    /// A stub that stopped would never start, so a rank that was to stop before it ran its program does so now.
    fn on_started(&mut self, processes: &IdSet) {
        self.launches.on_started(processes);
        let late = processes.intersection(&self.events.settling);
        if !late.is_empty() {
            self.tell(Request::Halt(late));
        }
    }

    /// Call whenever a barrier's members or its arrivals may have changed.
    pub(super) fn settle_barriers(&mut self) {
        let (live, ended) = (self.processes.live().union(&self.processes.unreachable), self.processes.ready());
        let members = |id| self.actionpoints.get(&id).map(|barrier| barrier.enabled.processes()).unwrap_or_default();
        let dropped: Vec<_> = self.events.barriers.in_use().map(|id| (id, members(id).intersection(&ended))).collect();
        let releases = self.events.barriers.settle(|id| members(id).intersection(&live));
        for (id, dropped) in dropped {
            let new = dropped.difference(&self.events.dropped.insert(id, dropped.clone()).unwrap_or_default());
            if !new.is_empty() {
                self.warn(format!("{new} has ended, so barrier {id} no longer waits for it"));
            }
        }
        for release in releases {
            self.processes.changed = self.processes.changed.union(&release.processes);
            for (set, frame) in
                take_part(&mut self.events.held_at, &release.processes).into_iter().filter(|_| release.is_satisfied)
            {
                self.events.add(&set, ProcessEvent::BarrierSatisfied(release.id, frame));
                self.stop_along(&self.stop_sets(&[release.id]));
            }
            for (set, mut stop) in take_part(&mut self.events.deferred, &release.processes) {
                if let Cause::Breakpoints(ids) = &mut stop.cause {
                    ids.retain(|id| self.actionpoints.contains_key(id));
                }
                if stop.cause != Cause::Breakpoints(Vec::new()) {
                    self.fire(&set, stop);
                }
            }
        }
    }

    fn on_exits(&mut self, exits: Classes<Exit>) {
        // A stub that was never released leaves without a word.
        let (gone, live) = (exits.members().processes(), self.processes.live());
        self.launches.on_exited(&gone);
        self.processes.set_state(&gone, State::Ready);
        let mut exits = exits.into_sorted();
        exits.sort_by_key(|(_, exit)| exit.may_be_from_launcher());
        for (set, exit) in exits {
            let (set, killed) = (set.within(&live), set.within(&live).within(&self.events.killed));
            self.processes.add_reason(&set, if matches!(exit, Exit::Status(_)) { "exited" } else { "killed" });
            let own = set.difference(&killed);
            if matches!(exit, Exit::Killed(_)) {
                self.explain_end_after_loss(&own.processes());
            }
            self.events.exits.extend((!own.is_empty()).then(|| (own.processes(), exit)));
            self.events.add(&own, ProcessEvent::Exited(exit));
        }
        self.on_gone(&gone);
    }

    fn on_detached(&mut self, processes: &IdSet) {
        self.events.add(&PtSet::whole(processes), ProcessEvent::Detached);
        self.processes.forget(processes);
        self.on_gone(processes);
    }

    pub(super) fn on_gone(&mut self, processes: &IdSet) {
        self.events.barriers.forget(processes);
        self.events.failures.retain(|(set, ..)| set.within(processes).is_empty());
        take_part(&mut self.events.held_at, processes);
        take_part(&mut self.events.deferred, processes);
        self.settle_barriers();
    }

    pub(super) fn on_agent_lost(&mut self) {
        self.agent.is_lost = true;
        let live = self.processes.live();
        self.processes.set_state(&live, State::Ready);
        self.launches.on_exited(&IdSet::all());
        self.on_gone(&live);
        if !self.agent.is_closing {
            self.announce(SessionEvent::Error(
                "hpd's agent ended unexpectedly, and with it the processes that it launched".to_owned(),
            ));
        }
    }
}

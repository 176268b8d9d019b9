//! Acts on each message and on the passing of time, and carries out what the coordinator decides.

use std::time::{Duration, Instant};

use crossbeam::channel::Receiver;

use super::Session;
use super::events::{Outgoing, Receipt, SessionEvent};
use super::inbox::Incoming;
use super::run_state::{Decision, Definitions, ProcessEvent, Transition};
use crate::actionpoints::Reaction;
use crate::protocol::network::{Down, NodeId};
use crate::protocol::{AgentRequest, FromAgent, Notice, Stream};
use crate::pt_set::{IdSet, PtSet};
use crate::target::live::Exit;

const TICK: Duration = Duration::from_millis(200);

impl Session {
    /// What comes on it goes to `on_message`.
    pub fn messages(&self) -> Receiver<Incoming> {
        self.inbox.receiver.clone()
    }

    pub fn on_message(&mut self, message: Incoming) {
        match message {
            Incoming::Agent(Some(FromAgent::Reply(number, reply))) => {
                let messages = self.cluster.hub.on_own_reply(number, reply);
                self.on_messages_from_below(messages);
            }
            Incoming::Agent(Some(FromAgent::Notice(notice))) => {
                let bytes = notice.window_share();
                self.on_notice(notice, None);
                self.events.ready.extend((bytes > 0).then_some(Outgoing::Receipt(Receipt::Local { bytes })));
            }
            Incoming::Agent(None) => self.on_agent_lost(),
            Incoming::Hub(event) => self.on_hub_event(event),
            Incoming::Launcher(launch, report) => self.on_report(launch, report),
            Incoming::Submission(event) => self.on_submission_event(event),
        }
        self.on_time();
    }

    pub fn acknowledge(&mut self, receipt: Receipt) {
        match receipt {
            Receipt::Local { bytes } => self.agent.acknowledge(bytes),
            Receipt::Node { node, notices } => drop(self.cluster.hub.pass_down(&Down::Seen { node, notices })),
        }
    }

    /// Does what is due. Call it at `next_due`, if no message has come by then.
    pub fn on_time(&mut self) {
        let now = Instant::now();
        if now >= self.inbox.next_tick {
            self.inbox.next_tick = now + TICK;
            self.give_up_overdue();
        }
        if self.events.due().is_some_and(|due| now >= due || !self.table().is_any_running()) {
            self.flush_events();
        }
    }

    pub fn next_due(&self) -> Instant {
        self.events.due().map_or(self.inbox.next_tick, |due| due.min(self.inbox.next_tick))
    }

    /// The only way to start, stop or end a process in the table.
    pub(super) fn coordinate(&mut self, transition: Transition) {
        tracing::debug!(?transition);
        if matches!(
            transition,
            Transition::Launched(_) | Transition::Attached(_) | Transition::Resumed(_) | Transition::Forked { .. }
        ) {
            // An earlier stop must not be merged with the next one.
            self.flush_events();
        }
        if let (Transition::Launched(moving) | Transition::Resumed(moving), Some(going_back)) =
            (&transition, &mut self.going_back)
        {
            going_back.forget(moving);
        }
        if matches!(transition, Transition::Launched(_)) && self.table().live().is_empty() {
            self.forget_findings();
        }
        let definitions = Definitions {
            actionpoints: &self.actionpoints.all,
            jobs: &self.job_members(),
            stops_single: self.policy.stops_single,
        };
        for decision in self.run_state.handle(transition, &definitions) {
            match decision {
                Decision::Halt(processes) => self.tell(AgentRequest::Halt(processes)),
                Decision::HaltThreads(threads) => self.tell(AgentRequest::HaltThreads(threads)),
                Decision::Fired(id, threads) => self.on_fired(id, threads),
                Decision::Kill(processes) => self.tell(AgentRequest::Kill(processes)),
                Decision::Report(set, event) => {
                    if matches!(*event, ProcessEvent::Exited(Exit::Killed(_))) {
                        self.explain_end_after_loss(&set.processes());
                        self.tell_of_first_killed(&set.processes());
                    }
                    match &mut self.going_back {
                        Some(going_back) => going_back.keep(set, *event),
                        None => self.events.hold(&set, *event),
                    }
                }
                Decision::BarrierShrank(id, ended) => {
                    self.warn(format!("{ended} has ended, so barrier {id} no longer waits for it"));
                }
            }
        }
    }

    /// `node` is `None` for the local agent.
    pub(super) fn on_notice(&mut self, notice: Notice, node: Option<NodeId>) {
        match notice {
            Notice::Progress { request, done, total } => self.requests.on_progress(request, node, done, total),
            Notice::Arrived { hello, pid, failure } => self.on_arrival(&hello, pid, failure, node),
            Notice::Counted { process, id } => self.on_counted(process, id),
            Notice::Started(processes) => {
                self.launches.on_started(&processes);
                self.coordinate(Transition::Started(processes));
            }
            Notice::Replaced { process, executable } => {
                self.run_state.table.set_executable(&process.into(), &executable);
                self.events.hold(&PtSet::process(process.0), ProcessEvent::Replaced(executable));
            }
            Notice::WrongMpi(process, flavour) => self.on_wrong_mpi(process, flavour),
            Notice::Unstartable(process, why) => self.on_unstartable(process, why),
            Notice::Alone(process) => self.on_alone(process),
            Notice::Finalizing(process, state) => drop(self.hang_checks.finalized.insert(process, *state)),
            Notice::Forked { parent, pid, executable } => self.on_fork(parent, pid, &executable, node),
            Notice::Spawned { hello, pid } => self.on_spawned(&hello, pid, node),
            Notice::SpawnStarted { process, executable } => self.on_spawn_started(process, executable),
            Notice::Threads(states) => self.coordinate(Transition::Threads(states)),
            Notice::Stopped(stops) => self.coordinate(Transition::Stopped(stops)),
            Notice::Exited(exits) => {
                self.launches.on_exited(&exits.members().processes());
                self.coordinate(Transition::Exited(exits));
            }
            Notice::Detached(processes) => self.coordinate(Transition::Detached(processes)),
            Notice::Output { process, stream, lines } => {
                let is_redirected = node.is_some() && stream == Stream::Out && self.launches.redirect(process, &lines);
                if !is_redirected {
                    self.announce(SessionEvent::Output { process, stream, lines });
                }
            }
            Notice::Logged { set, id, value, language } => {
                let reaction = self.actionpoints.all.get(&id).map(|it| it.reaction.clone());
                if let Some(Reaction { log: Some(log), printf, .. }) = reaction {
                    let (expression, threads) = (log.text, set.clone());
                    self.announce(SessionEvent::Logged { set, id, expression, printf, value, language });
                    self.on_fired(id, threads);
                }
            }
            Notice::Findings(findings) => self.on_findings(*findings),
            Notice::AtEndOfRecording(process) => self.replaying.at_end.insert(process.0),
            Notice::Differs(difference) => self.on_difference(*difference),
            Notice::CannotRecord(process, cause) => self.replaying.news.unrecorded.add_process(process.0, cause),
            Notice::Found(process, found) => _ = self.going_back.as_mut().map(|it| it.found.insert(process, *found)),
            Notice::Order(sample) => self.on_order_sample(*sample),
            Notice::Killed(process, seen) => drop(self.findings.last_seen.insert(process, *seen)),
            Notice::Warning(warning) => self.warn(warning),
            Notice::Warnings(warnings) => {
                warnings.into_sorted().into_iter().for_each(|(set, warning)| self.warn(format!("{set} {warning}")))
            }
        }
    }

    fn on_agent_lost(&mut self) {
        self.agent.is_lost = true;
        self.launches.on_exited(&IdSet::all());
        self.coordinate(Transition::AgentLost);
        if !self.agent.is_closing {
            self.announce(SessionEvent::Error(
                "hpd's agent ended unexpectedly, and with it the processes that it launched".to_owned(),
            ));
        }
    }
}

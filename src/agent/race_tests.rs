//! A whole agent on a fake kernel. Each test forces the order of events that a real kernel produces only by chance.

use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::Agent;
use super::stubs::Stubs;
use crate::actionpoints::{Actionpoint, ActionpointId, Kind, Reason};
use crate::debuginfo::Location;
use crate::inspect::expr::Source;
use crate::inspect::{InspectError, StopPosition};
use crate::protocol::{self, AgentReply, AgentRequest, Cause, FromAgent, Notice, Policy, asks, queries};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::arch::{RESULT_REGISTER, TRAP};
use crate::target::live::Exit;
use crate::target::live::fake::{CODE, FakeKernel, Machine, PID, State, ZEROS, plain_code, tid};
use crate::target::{Address, Signal, Target, TargetError, Tid};

const PROCESS: ProcessId = ProcessId(0);
const BREAKPOINT: ActionpointId = ActionpointId(7);
/// The length of each instruction.
const STEP: i64 = TRAP.len() as i64;
/// The second instruction.
const SITE: Address = Address(CODE.0 + STEP as u64);
const KILLED: Exit = Exit::Killed(Signal(libc::SIGKILL));

/// What the session hears.
#[derive(Debug, PartialEq)]
enum Heard {
    /// With the threads that caused it, or none if that is all of them.
    Stop(Cause, Vec<u32>),
    LastSeen,
    Exit(Exit),
    Detached,
    Counted,
    Paused(u64),
    Progress(u64),
    /// The one outcome of a query, without its value.
    Answer(u64, Result<(), InspectError>),
}

fn hit_by(threads: &[u32]) -> Heard {
    Heard::Stop(Cause::Breakpoints(vec![BREAKPOINT]), threads.to_vec())
}

fn halted() -> Heard {
    Heard::Stop(Cause::Halted, Vec::new())
}

struct Rig {
    agent: Agent,
    kernel: &'static FakeKernel,
    session: UnixStream,
    requests: u64,
}

impl Rig {
    /// So many running threads, each one instruction before a breakpoint.
    fn new(threads: i32) -> Self {
        Self::with_count(threads, None)
    }

    fn with_count(threads: i32, every: Option<u64>) -> Self {
        let (kernel, (link, session)) = (FakeKernel::with_threads(threads), UnixStream::pair().unwrap());
        session.set_nonblocking(true).unwrap();
        let agent = Agent::new(kernel, link, Stubs::new(None).unwrap(), false).unwrap();
        let mut rig = Self { agent, kernel, session, requests: 0 };
        rig.request(asks::Configure { policy: Policy { counts_centrally: true, ..Policy::default() } });
        rig.request(asks::Attach { pids: vec![PID], variables: Default::default(), taken: IdSet::default() });
        assert_eq!(rig.settle(), [halted()]);
        let kind = Kind::Break { location: Location::procedure("f") };
        let reaction = crate::actionpoints::Reaction { every, ..Default::default() };
        let all = PtSet::whole(&IdSet::all());
        let actionpoint =
            Actionpoint { id: BREAKPOINT, kind, reaction, trigger: all.clone(), enabled: all.clone(), stop_set: all };
        rig.request(asks::Define { actionpoint: actionpoint.into() });
        rig.plant(&[SITE]);
        rig.resume();
        rig
    }

    /// The program has no debug information by which the agent could find the places itself.
    fn plant(&mut self, sites: &[Address]) {
        let sites = sites.iter().map(|&site| (site, Reason::Actionpoint(BREAKPOINT, StopPosition::default())));
        assert_eq!(self.agent.live.get_mut(&PROCESS).unwrap().set_sites(|_| true, sites.collect()), []);
    }

    /// Returns its number.
    fn request(&mut self, request: impl Into<AgentRequest>) -> u64 {
        self.requests += 1;
        self.agent.on_request(self.requests, request.into());
        self.agent.finish_turn();
        self.requests
    }

    fn halt(&mut self) {
        self.request(AgentRequest::Halt(IdSet::all()));
    }

    fn resume(&mut self) {
        self.request(AgentRequest::Resume(IdSet::all()));
    }

    fn machine<T>(&self, act: impl FnOnce(&mut Machine) -> T) -> T {
        act(&mut self.kernel.machine())
    }

    /// The thread executes the trap, and the kernel has not yet stopped it for that.
    fn take_trap(&self, tid: Tid) {
        self.machine(|machine| (0..2).for_each(|_| machine.execute(tid)));
    }

    /// The agent takes the statuses that there are. No thread notices anything meanwhile.
    fn reap(&mut self) -> Vec<Heard> {
        while let Some((tid, status)) = self.agent.waiter.poll(Tid(-1)) {
            self.agent.on_status(tid, status);
            self.agent.finish_turn();
        }
        self.heard()
    }

    /// Threads notice their interrupts and signals, and the agent acts, until neither has more to do.
    fn settle(&mut self) -> Vec<Heard> {
        let mut heard = self.reap();
        for _ in 0..100 {
            self.machine(|machine| machine.threads.clone().into_keys().for_each(|tid| machine.notice(tid)));
            if self.machine(|machine| machine.statuses.is_empty()) {
                return heard;
            }
            heard.extend(self.reap());
        }
        panic!("the process never settles");
    }

    fn heard(&self) -> Vec<Heard> {
        let mut heard = Vec::new();
        while let Ok(message) = protocol::receive(&self.session) {
            match message {
                FromAgent::Notice(Notice::Stopped(stops)) => {
                    for (set, stop) in stops.into_sorted() {
                        let threads = set.threads_of(PROCESS.0).filter(|threads| !threads.is_all());
                        heard.push(Heard::Stop(stop.cause, threads.map_or(Vec::new(), |it| it.iter().collect())));
                    }
                }
                FromAgent::Notice(Notice::Exited(exits)) => heard.push(Heard::Exit(exits.into_sorted()[0].1)),
                FromAgent::Notice(Notice::Killed(..)) => heard.push(Heard::LastSeen),
                FromAgent::Notice(Notice::Detached(_)) => heard.push(Heard::Detached),
                FromAgent::Notice(Notice::Counted { .. }) => heard.push(Heard::Counted),
                FromAgent::Notice(Notice::Progress { request, .. }) => heard.push(Heard::Progress(request)),
                FromAgent::Notice(other) => panic!("unexpected {other:?}"),
                FromAgent::Reply(number, AgentReply::Pause(())) => heard.push(Heard::Paused(number)),
                FromAgent::Reply(number, AgentReply::Inspect(answers)) => {
                    heard.extend(answers.into_sorted().into_iter().map(|(_, it)| Heard::Answer(number, it.map(drop))));
                }
                FromAgent::Reply(..) => {}
            }
        }
        heard
    }

    fn hits(&self) -> u64 {
        self.agent.rules.hits_among(BREAKPOINT, &IdSet::all())
    }

    fn states(&self) -> Vec<State> {
        self.machine(|machine| machine.threads.values().map(|thread| thread.state).collect())
    }

    fn shown_pc(&self, tid: Tid) -> Address {
        self.agent.live[&PROCESS].tracee.registers(tid).unwrap().pc()
    }

    /// The thread has run each instruction up to the breakpoint's once, and has received exactly these signals.
    #[track_caller]
    fn assert_passed(&self, tid: Tid, signals: &[i32]) {
        let thread = self.machine(|machine| machine.thread(tid).clone());
        assert_eq!((thread.state, thread.registers.pc(), thread.mask), (State::Running, SITE.plus(STEP), 0));
        assert_eq!((&thread.executed[..], &thread.delivered[..]), (&[CODE, SITE][..], signals));
        assert_eq!(thread.pending, []);
    }

    /// A process that stands at its breakpoint.
    fn at_breakpoint() -> Self {
        let mut rig = Self::new(1);
        rig.take_trap(tid(0));
        assert_eq!(rig.settle(), [hit_by(&[])]);
        rig
    }

    /// It would take days.
    fn start_long_read(&mut self) -> u64 {
        let expression = Source::new(&format!("((double *){ZEROS})[0:9999999999999]"));
        let question = queries::Summarise { expression }.into();
        let number = self.request(asks::Inspect {
            fetched: Default::default(),
            set: PtSet::whole(&IdSet::all()),
            each_thread: false,
            samples: false,
            question,
        });
        assert_eq!(self.heard(), []);
        number
    }

    fn await_long_read(&mut self) -> Vec<Heard> {
        let source = PollFd::new(self.agent.long_reads.as_fd(), PollFlags::POLLIN);
        assert_eq!(poll(&mut [source], PollTimeout::from(60_000u16)), Ok(1), "the read goes on");
        self.agent.answer_finished_reads();
        self.heard()
    }
}

#[test]
fn an_interrupt_that_crosses_a_trap_reports_the_breakpoint() {
    let mut rig = Rig::new(1);
    rig.take_trap(tid(0));
    rig.halt();
    assert_eq!(rig.settle(), [hit_by(&[])]);
    assert_eq!(rig.shown_pc(tid(0)), SITE);
    rig.resume();
    assert_eq!((rig.settle(), rig.hits()), (vec![], 1));
    rig.assert_passed(tid(0), &[]);
}

#[test]
fn a_detach_that_crosses_a_trap_leaves_no_trap_and_no_signal() {
    let mut rig = Rig::new(2);
    rig.take_trap(tid(1));
    rig.request(AgentRequest::Detach(IdSet::all()));
    assert_eq!(rig.settle(), [Heard::Detached]);
    assert_eq!(rig.states(), [State::Detached; 2]);
    let (thread, code) = rig.machine(|machine| (machine.thread(tid(1)).clone(), machine.code));
    assert_eq!((thread.registers.pc(), thread.pending.len(), thread.delivered.len()), (SITE, 0, 0));
    assert_eq!(code, plain_code());
}

#[test]
fn a_trap_that_was_lifted_after_it_was_taken_does_not_reach_the_program() {
    let mut rig = Rig::new(1);
    rig.take_trap(tid(0));
    rig.plant(&[]);
    assert_eq!((rig.settle(), rig.hits()), (vec![], 0));
    rig.machine(|machine| machine.execute(tid(0)));
    rig.assert_passed(tid(0), &[]);
}

#[test]
fn two_threads_that_hit_at_once_are_reported_together_and_both_pass() {
    let mut rig = Rig::new(3);
    rig.machine(|machine| machine.run(tid(0)));
    // The agent hears of the first, and interrupts the second just after that has taken the trap too.
    rig.take_trap(tid(2));
    assert_eq!(rig.reap(), []);
    assert_eq!(rig.settle(), [hit_by(&[0, 2])]);
    rig.resume();
    assert_eq!((rig.settle(), rig.hits()), (vec![], 2));
    [0, 2].into_iter().for_each(|number| rig.assert_passed(tid(number), &[]));
}

#[test]
fn a_thread_that_hits_while_another_is_to_step_over_is_not_missed() {
    let mut rig = Rig::new(2);
    rig.take_trap(tid(1));
    assert_eq!(rig.settle(), [hit_by(&[1])]);
    // The first thread is resumed before the agent finds that the second needs the trap lifted.
    rig.resume();
    rig.take_trap(tid(0));
    assert_eq!((rig.settle(), rig.hits()), (vec![hit_by(&[0])], 2));
    rig.resume();
    assert_eq!((rig.settle(), rig.hits()), (vec![], 2));
    [0, 1].into_iter().for_each(|number| rig.assert_passed(tid(number), &[]));
}

#[test]
fn a_halt_does_not_wait_for_a_thread_that_exits_instead() {
    for leaver in [0, 1] {
        let mut rig = Rig::new(2);
        rig.halt();
        rig.machine(|machine| machine.notice(tid(1 - leaver)));
        assert_eq!(rig.reap(), []);
        rig.machine(|machine| machine.exit_thread(tid(leaver), Exit::Status(0)));
        assert_eq!(rig.settle(), [halted()]);
        assert_eq!(Vec::from_iter(rig.agent.live[&PROCESS].info.threads.keys().copied()), [tid(1 - leaver)]);
    }
}

#[test]
fn a_halt_waits_for_a_thread_that_is_born_meanwhile() {
    for is_child_first in [false, true] {
        let mut rig = Rig::new(1);
        rig.halt();
        rig.machine(|machine| machine.clone_thread(tid(0), tid(1)));
        if is_child_first {
            rig.machine(|machine| machine.statuses.swap(0, 1));
            assert_eq!(rig.reap(), []);
        } else {
            let late = rig.machine(|machine| machine.statuses.pop_back());
            assert_eq!(rig.settle(), []);
            rig.machine(|machine| machine.statuses.extend(late));
        }
        assert_eq!(rig.settle(), [halted()]);
        assert_eq!((rig.states(), rig.shown_pc(tid(1))), (vec![State::Stopped; 2], CODE));
        rig.resume();
        assert_eq!((rig.settle(), rig.states()), (vec![], vec![State::Running; 2]));
    }
}

#[test]
fn a_signal_during_a_step_over_arrives_once_and_the_hit_counts_once() {
    // The second cannot be blocked for the step.
    for signal in [libc::SIGUSR1, libc::SIGSTOP] {
        let mut rig = Rig::at_breakpoint();
        rig.machine(|machine| machine.during_next_wait = Some(Box::new(move |machine| machine.send(tid(0), signal))));
        rig.resume();
        assert_eq!((rig.settle(), rig.hits()), (vec![], 1));
        rig.assert_passed(tid(0), &[signal]);
    }
}

#[test]
fn a_kill_during_a_step_over_is_reported() {
    let mut rig = Rig::at_breakpoint();
    rig.machine(|machine| machine.during_next_wait = Some(Box::new(|machine| machine.exit_process(KILLED))));
    rig.resume();
    assert_eq!(rig.settle(), [Heard::LastSeen, Heard::Exit(KILLED)]);
}

#[test]
fn a_signal_that_crosses_a_halt_is_delivered_on_resuming_or_detaching() {
    for request in [AgentRequest::Resume, AgentRequest::Detach] {
        let mut rig = Rig::new(1);
        rig.machine(|machine| machine.send(tid(0), libc::SIGUSR1));
        rig.machine(|machine| machine.notice(tid(0)));
        rig.halt();
        assert_eq!(rig.settle(), [halted()]);
        assert_eq!(rig.machine(|machine| machine.thread(tid(0)).delivered.len()), 0);
        rig.request(request(IdSet::all()));
        rig.settle();
        assert_eq!(rig.machine(|machine| machine.thread(tid(0)).delivered.clone()), [libc::SIGUSR1]);
    }
}

#[test]
fn a_process_that_exits_during_a_detach_is_reported_as_exited() {
    let mut rig = Rig::new(2);
    rig.request(AgentRequest::Detach(IdSet::all()));
    rig.machine(|machine| machine.notice(tid(0)));
    rig.machine(|machine| machine.exit_process(Exit::Status(3)));
    assert_eq!(rig.settle(), [Heard::Exit(Exit::Status(3))]);
    assert!(rig.agent.live.is_empty() && rig.agent.owners.is_empty());
}

#[test]
fn a_process_that_exits_when_one_thread_has_stopped_for_a_detach_is_not_left_traced() {
    let mut rig = Rig::new(2);
    rig.request(AgentRequest::Detach(IdSet::all()));
    rig.machine(|machine| machine.notice(tid(0)));
    assert_eq!(rig.reap(), []);
    // The second thread calls `exit`, which kills the first where it stands.
    rig.machine(|machine| [1, 0].into_iter().for_each(|number| machine.exit_thread(tid(number), Exit::Status(3))));
    assert_eq!(rig.settle(), [Heard::Detached]);
    assert_eq!(rig.states(), [State::Ended(Exit::Status(3)); 2]);
}

#[test]
fn a_resume_that_crosses_a_hit_does_not_lose_it() {
    let mut rig = Rig::new(2);
    rig.machine(|machine| machine.run(tid(0)));
    assert_eq!(rig.reap(), []);
    rig.resume();
    assert_eq!(rig.settle(), [hit_by(&[0])]);
}

#[test]
fn a_hit_that_crosses_a_pause_is_reported_and_stays_stopped() {
    let mut rig = Rig::new(1);
    rig.take_trap(tid(0));
    let pause = rig.request(asks::Pause { processes: IdSet::all() });
    assert_eq!(rig.settle(), [hit_by(&[]), Heard::Paused(pause)]);
    rig.request(AgentRequest::Unpause);
    assert_eq!((rig.settle(), rig.states()), (vec![], vec![State::Stopped]));
}

#[test]
fn overlapping_pauses_are_each_answered_and_a_halt_outlasts_them() {
    let mut rig = Rig::new(1);
    let pauses = [(); 2].map(|()| Heard::Paused(rig.request(asks::Pause { processes: IdSet::all() })));
    assert_eq!(rig.settle(), pauses);
    rig.halt();
    rig.request(AgentRequest::Unpause);
    assert_eq!((rig.settle(), rig.states()), (vec![halted()], vec![State::Stopped]));
}

#[test]
fn a_halt_that_crosses_a_verdict_is_reported_once() {
    for (fires, stop) in [(true, hit_by(&[])), (false, halted())] {
        let mut rig = Rig::with_count(1, Some(2));
        rig.take_trap(tid(0));
        assert_eq!(rig.settle(), [Heard::Counted]);
        rig.halt();
        assert_eq!(rig.settle(), []);
        rig.request(AgentRequest::Verdict { process: PROCESS, fires });
        assert_eq!(rig.settle(), [stop]);
    }
}

#[test]
fn a_long_read_reports_progress_and_lets_later_requests_pass_until_it_is_cancelled() {
    let mut rig = Rig::at_breakpoint();
    let read = rig.start_long_read();
    let question = queries::Test { condition: Source::new("1") }.into();
    let short = rig.request(asks::Inspect {
        set: PtSet::whole(&IdSet::all()),
        each_thread: false,
        samples: false,
        question,
        fetched: Default::default(),
    });
    let mut heard = rig.heard();
    if heard.is_empty() {
        // On a busy machine even this one may outlast its time on the ptrace thread.
        heard = rig.await_long_read();
    }
    assert_eq!(heard, [Heard::Answer(short, Ok(()))]);
    heard.clear();
    while heard.is_empty() {
        std::thread::sleep(rig.agent.long_reads.report_progress(&mut rig.agent.outbox).unwrap());
        heard = rig.heard();
    }
    assert_eq!(heard, [Heard::Progress(read)]);
    rig.request(AgentRequest::Cancel(read));
    assert_eq!(rig.await_long_read(), [Heard::Answer(read, Err(InspectError::Cancelled))]);
}

#[test]
fn a_long_read_is_cancelled_when_its_process_is_resumed_changed_killed_or_let_go() {
    let (set, text) = (PtSet::whole(&IdSet::all()), format!("${RESULT_REGISTER} = 1"));
    let others = [AgentRequest::Resume, AgentRequest::Kill, AgentRequest::Detach].map(|request| request(IdSet::all()));
    for request in others.into_iter().chain([asks::Change {
        fetched: Default::default(),
        is_trial: false,
        set,
        each_thread: false,
        change: crate::protocol::Change::Assign { text, force: false },
    }
    .into()])
    {
        let mut rig = Rig::at_breakpoint();
        let read = rig.start_long_read();
        rig.request(request);
        assert_eq!(rig.await_long_read().pop(), Some(Heard::Answer(read, Err(InspectError::Cancelled))));
    }
}

#[test]
fn a_frozen_process_shows_no_trap_and_is_not_read_at_a_later_stop() {
    let (mut rig, mut code) = (Rig::at_breakpoint(), plain_code().map(|_| 0));
    let frozen = rig.agent.live[&PROCESS].tracee.freeze();
    rig.plant(&[SITE, SITE.plus(2 * STEP)]);
    assert_eq!((frozen.read(CODE, &mut code), code), (Ok(()), plain_code()));
    rig.resume();
    let running = rig.agent.live[&PROCESS].tracee.freeze();
    rig.halt();
    assert_eq!(rig.settle(), [halted()]);
    assert_eq!([frozen, running].map(|it| it.read(CODE, &mut code)), [Err(TargetError::Cancelled); 2]);
}

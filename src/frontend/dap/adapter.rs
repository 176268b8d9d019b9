//! The adapter while it has a job: its state, its loop, and how it waits for the service.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::{never, select};
use emmy_dap_types::events::{CapabilitiesEventBody, Event};
use emmy_dap_types::types::Capabilities;

use super::configuration::Configuration;
use super::editor::Editor;
use super::error::{Refusal, Result};
use super::framing::Request;
use super::handles::Handles;
use super::own_breakpoints::OwnBreakpoints;
use super::rows::Rows;
use super::shell_link::{GRACE, ShellLink};
use super::source_paths::SourcePaths;
use super::stop_reasons::StopReasons;
use crate::os::OrLog;
use crate::protocol::Query;
use crate::pt_set::{IdSet, PtSet, SetExpr};
use crate::service::{
    self, Call, Inspect, Overview, RemoteClient, Replies, ServiceEvent, SessionEvent, Ticket, requests,
};
use crate::target::live::Exit;

/// A long one of the first kind gives way to any of the second, since a watch may call a function that never returns.
const READS: [&str; 3] = ["evaluate", "variables", "completions"];
const MOVES: [&str; 6] = ["pause", "continue", "next", "stepIn", "stepOut", "restart"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// The editor is setting its breakpoints.
    Configuring,
    /// A job that was resumed before any run.
    Unstarted,
    Debugging,
    /// Every rank has ended, and the shell is writing their last output.
    Draining,
    Ended,
}

#[derive(Default)]
pub struct Console {
    /// The `evaluate` whose command the shell is running.
    pub request: Option<Request>,
    pub is_interrupted: bool,
    pub reply: String,
    pub has_failed: bool,
    /// The shell is to quit at its next prompt.
    pub quits: bool,
    pub completions: Option<(usize, Vec<String>)>,
    /// The names of the commands and the aliases.
    pub verbs: BTreeSet<String>,
    /// The handle of the frame that was last made the current one for a command.
    pub frame: Option<i64>,
}

/// A pending wait is what makes the service look for deadlocks.
#[derive(Default)]
pub struct Waits {
    pub for_job: Option<(Ticket<requests::Wait>, IdSet)>,
    pub for_steps: Vec<(Ticket<requests::Wait>, PtSet)>,
    pub going_back: Option<Ticket<requests::GoBack>>,
    /// These wait only for stopped ranks, so there is nothing to look for until something moves.
    pub held_up: Option<IdSet>,
    pub last_note: String,
}

/// The part of an overview that decides the rows.
#[derive(PartialEq, Eq)]
pub struct RunState {
    pub stopped: PtSet,
    /// With those whose stops have not been told yet.
    pub running: PtSet,
    pub unreachable: IdSet,
    pub focus: SetExpr,
}

pub struct Adapter<'e> {
    pub editor: &'e mut Editor,
    pub shell: ShellLink,
    pub service: RemoteClient,
    pub configuration: Configuration,
    /// The job was loaded for this editor, and not resumed.
    pub is_new: bool,
    pub phase: Phase,
    /// The events that have come and have not been acted on.
    pub news: Vec<SessionEvent>,
    /// What `rows` was made from. `None` has them made anew.
    pub shown: Option<RunState>,
    pub rows: Rows,
    pub reasons: StopReasons,
    pub handles: Handles,
    pub breakpoints: OwnBreakpoints,
    pub sources: SourcePaths,
    pub console: Console,
    pub waits: Waits,
    /// The threads whose current frame may not be the one that they stopped in.
    pub reframed: PtSet,
    /// The one that stands for the job's: the first that is bad, and if possible not a launcher's doing.
    pub exit: Option<Exit>,
    /// Calls are cancelled at this time.
    pub deadline: Option<Instant>,
    pub has_lost_shell: bool,
    has_lost_service: bool,
    /// The number of the request that is being served, and whether that only reads.
    serving: Option<(i64, bool)>,
    /// A message has been taken in since the job was last followed.
    is_behind: bool,
}

impl<'e> Adapter<'e> {
    pub fn new(
        editor: &'e mut Editor,
        (shell, service): (ShellLink, RemoteClient),
        configuration: Configuration,
        is_new: bool,
    ) -> Self {
        Self {
            editor,
            shell,
            service,
            configuration,
            is_new,
            phase: Phase::Configuring,
            news: Vec::new(),
            shown: None,
            rows: Rows::default(),
            reasons: StopReasons::default(),
            handles: Handles::default(),
            breakpoints: OwnBreakpoints::default(),
            sources: SourcePaths::default(),
            console: Console::default(),
            waits: Waits::default(),
            reframed: PtSet::default(),
            exit: None,
            deadline: None,
            has_lost_shell: false,
            has_lost_service: false,
            serving: None,
            is_behind: false,
        }
    }

    /// Returns when the job is ended or let go, with the request that asked for that if there was one.
    pub fn serve(mut self) -> Option<Request> {
        // The first overview may be from before the job was loaded, and a reply brings a current one.
        self.call(requests::FlushEvents {}).or_log("bring the overview up to date");
        if self.overview().is_replay {
            let capabilities = Capabilities { supports_step_back: Some(true), ..Default::default() };
            self.editor.event(Event::Capabilities(CapabilitiesEventBody { capabilities }));
        }
        let last = loop {
            self.is_behind = false;
            match self.follow_job() {
                Ok(()) | Err(Refusal::Cancelled | Refusal::Service(service::Error::SessionEnded)) => {}
                Err(refusal) => self.editor.note(&format!("error: {refusal}")),
            }
            match (!self.has_lost_shell).then(|| self.editor.next_request()) {
                None => break None,
                Some(Some(request)) if self.leaves_job(&request) => break Some(request),
                Some(Some(request)) => {
                    self.serving = Some((request.seq, READS.contains(&request.command.as_str())));
                    self.answer(request);
                    self.serving = None;
                }
                Some(None) if self.editor.is_gone => break None,
                Some(None) if self.is_behind => {}
                Some(None) => self.take_message(Duration::MAX),
            }
        };
        self.end_command(true);
        if self.shell.is_kept && !self.has_lost_service {
            self.remove_own_breakpoints().unwrap_or_else(|refusal| self.editor.note(&format!("error: {refusal}")));
        }
        drop(self.service);
        self.shell.close(self.editor);
        if self.has_lost_shell && self.phase != Phase::Ended {
            self.editor.event(Event::Terminated(None));
        }
        last
    }

    /// Takes in one message from the editor, the shell or the service. It makes no call.
    pub fn take_message(&mut self, patience: Duration) {
        let (no_text, no_events) = (never(), never());
        select! {
            recv(self.editor.incoming) -> message => {
                self.editor.take_in(message.ok());
                self.interrupt_cancelled_command();
            }
            recv(if self.has_lost_shell { &no_text } else { &self.shell.incoming }) -> message => {
                self.on_shell_message(message.ok());
            }
            recv(if self.has_lost_service { &no_events } else { &self.service.incoming }) -> message => {
                match message.map(|message| self.service.take_in(message)) {
                    Ok(Some(ServiceEvent::Session(event))) => self.news.push(event),
                    Ok(Some(ServiceEvent::Missed(_))) => self.reasons.may_be_unknown = true,
                    Ok(_) => {}
                    Err(_) => self.has_lost_service = true,
                }
            }
            default(patience) => return,
        }
        self.is_behind = true;
    }

    /// Whether to give up on what was begun at `start`.
    pub fn is_interrupted(&self, start: Instant) -> bool {
        let (seq, only_reads) = self.serving.unzip();
        let is_in_the_way =
            || self.editor.wants_to_end() || only_reads == Some(true) && self.editor.has_waiting(&MOVES);
        seq.is_some_and(|seq| self.editor.has_cancelled(seq))
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
            || start.elapsed() > GRACE && is_in_the_way()
    }

    /// Other requests wait meanwhile, but output flows and the editor can cancel.
    pub fn call<C: Call>(&mut self, request: C) -> Result<C::Reply> {
        let (ticket, start, mut is_cancelled) = (self.service.submit(request), Instant::now(), false);
        loop {
            match self.service.take_reply(&ticket) {
                Some(reply) => return Ok(reply?),
                None if self.has_lost_service => return Err(service::Error::SessionEnded.into()),
                None if !is_cancelled && self.is_interrupted(start) => {
                    self.service.cancel(&ticket);
                    is_cancelled = true;
                }
                None => self.take_message(GRACE),
            }
        }
    }

    pub fn query<Q: Query>(&mut self, set: &PtSet, each_thread: bool, query: Q) -> Result<Replies<Q::Answer>> {
        let replies = self.call(Inspect { set: set.clone(), each_thread, pauses: false, query })?;
        if replies.failures.has(&crate::inspect::InspectError::Cancelled) {
            Err(Refusal::Cancelled)
        } else {
            Ok(replies)
        }
    }

    /// Asks only the first member, for what differs from process to process, such as addresses.
    pub fn query_first<Q: Query>(&mut self, set: &PtSet, query: Q) -> Result<Q::Answer> {
        let first = set.first().ok_or(Refusal::Stale("thread"))?;
        let Replies { mut answers, failures } = self.query(&set.within(&IdSet::one(first.process)), false, query)?;
        let failure = || failures.into_sorted().pop().map_or(Refusal::Stale("thread"), |(_, error)| error.into());
        answers.pop().map(|(_, answer)| answer).ok_or_else(failure)
    }

    /// As of the last message.
    pub fn overview(&self) -> Arc<Overview> {
        self.service.overview().clone()
    }
}
